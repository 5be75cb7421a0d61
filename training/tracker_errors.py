"""Simulates the slow errors of real trackers on clean motion, to train the prior on.

The constants follow what Kinect v2 and MediaPipe do against Vicon: errors last about a second, have
heavy tails, pull limbs toward an ordinary pose, and for video lie mostly along the camera's axis.
Each has a wide range, so that the network must read a tracker's faults off the recording.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from kinematics.model.rotations import dot, frame_from, length, rotate, unit, unrotate
from kinematics.recovery import prior
from kinematics.recovery.prior import (
    HIPS,
    LIMBS,
    LINES,
    LOWER,
    SHOULDERS,
    TRUNK,
    UPPER,
    LimbStatistics,
)

FRAMES, STEP = 40, 4 / 30
LAGS = STEP * (np.arange(FRAMES)[:, None] - np.arange(FRAMES))
LENGTHS = np.array([0.27, 0.27, 0.24, 0.24, 0.42, 0.42, 0.41, 0.41, 0.17, 0.33, 0.5])
# Forward, left and up: arms hang with bent elbows, and knees are a little bent.
ORDINARY = np.array(
    [[0.1, 0.25, -0.9], [0.1, -0.25, -0.9], [0.6, 0, -0.5], [0.6, 0, -0.5]]
    + [[0.25, 0, -0.95]] * 2
    + [[-0.2, 0, -0.95]] * 2
)
LIMB_OF_LINE = np.array([0, 1, 0, 1, 2, 3, 2, 3])


class Example(NamedTuple):
    view: prior.TrunkView
    truth: jax.Array
    is_online: jax.Array


def averaging(is_online: jax.Array) -> prior.Average:
    """Along a window's frames. Online, only the past is there to average."""

    def average(values: jax.Array, seconds: float) -> jax.Array:
        fade = np.exp(-np.abs(LAGS) / seconds) * ((LAGS >= 0) | ~is_online[..., None, None])
        return fade / fade.sum(-1, keepdims=True) @ values

    return average


class Dice:
    """Draws everything at once, which compiles far faster than a key for each draw."""

    def __init__(self, key: jax.Array) -> None:
        self._values, self._used = jax.random.normal(key, (6000,)), 0

    def normal(self, *shape: int) -> jax.Array:
        self._used += (count := int(np.prod(shape)))
        return self._values[self._used - count : self._used].reshape(shape)

    def between(self, low: float, high: float, *shape: int) -> jax.Array:
        return low + (high - low) * jax.scipy.stats.norm.cdf(self.normal(*shape))

    def chance(self, share: float, *shape: int) -> jax.Array:
        return self.between(0, 1, *shape) < share

    def slow(self, seconds: float, *shape: int) -> jax.Array:
        """Unit noise that is correlated over `seconds`."""
        root = np.linalg.cholesky(np.exp(-(np.abs(LAGS / seconds) ** 1.3)))
        return jnp.tensordot(root, self.normal(FRAMES, *shape), 1)


def trunk_axes(lines: jax.Array) -> jax.Array:
    return frame_from(lines[:, HIPS] + lines[:, SHOULDERS], lines[:, TRUNK])[:, None]


def vary(lines: jax.Array, other: jax.Array, dice: Dice) -> jax.Array:
    """Unit lines of someone less ordinary. Limbs are borrowed from `other`, stiffened and bent
    more or less, so that the prior cannot expect the two sides to agree, or any joint to move."""
    axes = trunk_axes(lines)
    own, borrowed = (unit(unrotate(trunk_axes(x), x[:, LIMBS])) for x in (lines, other))
    limbs = jnp.where(dice.chance(0.2, 4)[LIMB_OF_LINE, None], borrowed, own)
    kept = jnp.where(dice.chance(0.15, 4), dice.between(0, 0.7, 4), 1.0)[LIMB_OF_LINE, None]
    limbs = unit(limbs.mean(0) + kept * (limbs - limbs.mean(0)))
    upper, lower = limbs[:, UPPER], limbs[:, LOWER]
    cos = dot(upper, lower)[..., None]
    scale, offset = dice.between(0.6, 1.35, 4, 1), dice.between(-0.45, 0.15, 4, 1)
    bend = jnp.arccos(cos.clip(-1, 1))
    bend = jnp.where(dice.chance(0.5, 4, 1), jnp.abs(bend * scale + offset).clip(0, 2.7), bend)
    limbs = limbs.at[:, LOWER].set(
        jnp.cos(bend) * upper + jnp.sin(bend) * unit(lower - cos * upper)
    )
    trunk = lines[:, HIPS:] / jnp.median(length(lines[:, HIPS:]), 0)[:, None]
    return jnp.concatenate([rotate(axes, limbs), trunk], 1)


def track(truth: jax.Array, dice: Dice) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The tracker's lines, its confidence, and its camera's axis as far as that shows."""
    is_video, level = dice.chance(0.75), jnp.exp(dice.between(-0.9, 0.6))
    heading, pitch = dice.between(0, 2 * np.pi), dice.between(-0.1, 0.45)
    camera = jnp.array([jnp.cos(heading), -jnp.tan(pitch), jnp.sin(heading)]) * jnp.cos(pitch)
    axes, lengths = trunk_axes(truth), LENGTHS * jnp.exp(0.05 * dice.normal(LINES))

    trouble = 0.45 * dice.slow(0.8, 4)[:, LIMB_OF_LINE] + 0.25 * dice.slow(0.5, 8)
    trouble = jnp.pad(trouble, ((0, 0), (0, 3)), constant_values=-0.3)[..., None]
    pull = level * dice.between(0, 0.2) * jnp.exp(trouble[:, LIMBS])
    lines = truth.at[:, LIMBS].add(pull.clip(0, 0.7) * (rotate(axes, ORDINARY) - truth[:, LIMBS]))
    flatness = (
        is_video
        * level
        * dice.between(0, 1)
        * (dice.between(0.1, 1.1, LINES) + 0.25 * dice.slow(1.0, LINES))
    )
    flatness = flatness * np.r_[np.ones(4), np.full(4, 0.55), np.full(3, 0.3)]
    lines -= (1 - jnp.exp(-flatness))[..., None] * dot(lines, camera)[..., None] * camera
    lines *= lengths[:, None] * jnp.exp(level * dice.between(0, 0.06) * dice.slow(1.5, 1, 1))

    lasting = 0.7 * dice.slow(0.7, LINES, 3) + 0.6 * prior.to_lines(dice.slow(0.4, 12, 3))
    lines += level * 0.021 * jnp.exp(trouble) * lasting
    lines += level * 0.014 * rotate(axes, prior.to_lines(dice.normal(12, 3)))
    depth = dice.slow(0.8, LINES) + 0.4 * dice.normal(LINES)
    depth = depth.at[:, HIPS : SHOULDERS + 1].set(depth[:, HIPS, None] * np.array([0.6, 1]))
    lines += (
        is_video
        * level
        * dice.between(0.03, 0.075)
        * (jnp.exp(trouble / 2) * depth[..., None])
        * camera
    )

    # A picture cannot show whether a limb points toward the camera or away, or how a body leans.
    flipped = jax.nn.sigmoid(4 * (dice.slow(0.6, 8) + trouble[:, LIMBS, 0] - 1.9))
    flipped = 2 * is_video * jnp.pad(flipped, ((0, 0), (0, 3)))
    leans = 0.12 * dice.normal(2)
    lean = leans[0] * (np.arange(LINES) == TRUNK) + leans[1] * np.isin(range(LINES), range(4, 8))
    lines += (is_video * lean * lines[..., 1] - flipped * dot(lines, camera))[..., None] * camera

    # Trackers know how long limbs are better than where they point.
    kept = dice.between(0.25, 0.8)
    lines *= ((lengths / length(lines)) ** (1 - kept))[..., None]

    vouched = jax.nn.sigmoid(2 - 3 * trouble[..., 0] + 1.5 * dice.slow(1.0, LINES)).clip(0.1, 1)
    shows = jnp.where(
        dice.chance(jnp.where(is_video, 0.85, 0.25)), dice.between(0.5, 2.5).clip(0, 1), 0.0
    )
    return (
        lines,
        jnp.where(dice.chance(0.5), vouched, 1.0),
        shows * unit(camera + 0.07 * dice.normal(3)),
    )


def example(points: jax.Array, other: jax.Array, key: jax.Array) -> Example:
    """From two windows of clean joints, (FRAMES, 12, 3) with y up."""
    dice = Dice(key)
    truth = vary(prior.to_lines(points), prior.to_lines(other), dice)
    lines, confidence, depth_axis = track(truth, dice)
    lengths = jnp.median(length(lines), 0)
    scatter = 1.4826 * jnp.median(jnp.abs(length(lines) - lengths), 0)[LIMBS]
    flattening = prior.flattening(
        lines, jnp.ones((FRAMES, LINES)), lengths, depth_axis, lambda x: x.sum(0)
    )
    sensor = LimbStatistics(lengths, jnp.sqrt((scatter**2).mean()), depth_axis, flattening)
    sensor = jax.tree.map(lambda x: jnp.broadcast_to(x, (FRAMES, *x.shape)), sensor)
    is_online = dice.chance(0.2)
    return Example(
        prior.on_trunk_axes(lines, confidence, sensor, averaging(is_online)), truth, is_online
    )
