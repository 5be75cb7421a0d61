"""Finds the floor, where a recording shows one, and keeps the body on it."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.rotations import dot, length, rotate, unit
from kinematics.model.tree import Tree
from kinematics.recovery.noise import Sample
from kinematics.recovery.setup import Setup
from kinematics.runtime.xla import adjugate, ramp

# Someone stands straight if ankles and shoulders are this share of their bones' length apart.
_STRAIGHT = 0.93
_FEWEST_STANDING = 2
# Quantiles of the standing ankle's height: the floor's level, and a low one that shows unevenness.
_SHARES = np.array([0.75, 0.2], np.float32)
# How much the standing body's own axis counts against the ankles' spread in placing the plane, m^2.
_AXIS_WEIGHT = 0.02
# Past these, standing feet are on no one level, as on stairs or a box, or the body is not upright.
_UNEVENNESS, _GREATEST_TILT = (0.1, 0.14), np.radians((12, 20))
# Hips that move less than these metres are held at the origin, and then the floor moves.
HIPS_HELD = (0.015, 0.025)


class Floor(NamedTuple):
    up: Float[Array, "... 3"]
    level: Float[Array, "..."]
    """The height of a standing person's ankles."""
    certainty: Float[Array, "..."]
    """0 where there is no evidence of a floor."""


def find_floor(sample: Sample, tree: Tree) -> Floor:
    """A plane through the lower ankle, in the frames in which the person stands. Where the ankles
    do not show its slope, it is square to the standing body."""
    chain = [tree.joints(name) for name in ("ankle", "knee", "hip", "shoulder")]
    ankles, knees, hips, shoulders = (sample.points[..., pair, :] for pair in chain)
    clips, whole = sample.clips, sample.seen[..., np.concatenate(chain)].all(-1)
    bones = (length(knees - ankles) + length(hips - knees)).mean(-1)
    bones += length((shoulders - hips).mean(-2))
    long_axis = (shoulders - ankles).mean(-2)
    standing = whole & (length(long_axis) > _STRAIGHT * clips.quantile(bones, whole, 0.5))
    axis = unit(clips.quantile(long_axis, standing[..., None], 0.5))
    # Someone who lies straight is not standing.
    standing &= dot(unit(long_axis), axis) > np.cos(_GREATEST_TILT[1])
    left, right = ankles[..., 0, :], ankles[..., 1, :]
    lower = jnp.where(dot(left - right, axis)[..., None] < 0, left, right)

    # Ridge regression of the ankle's height on its place across the axis.
    offsets = lower - clips.mean(lower, standing[..., None])
    rise = dot(offsets, axis)[..., None]
    across = offsets - rise * axis
    scatter = clips.mean(across[..., None] * across[..., None, :], standing[..., None, None])
    cofactors, determinant = adjugate((scatter + _AXIS_WEIGHT * np.eye(3, dtype=np.float32)).T)
    slope = rotate((cofactors / determinant).T, clips.mean(across * rise, standing[..., None]))
    up = unit(axis - slope)
    # A tracker that fails puts feet under the floor, not over it, so the higher ones count.
    heights = jnp.stack([dot(lower, up)] * 2, -1)
    level, low = jnp.unstack(clips.quantile(heights, standing[..., None], _SHARES), axis=-1)
    is_even = 1 - ramp(level - low, *_UNEVENNESS)
    is_flat = 1 - ramp(length(slope), *np.tan(_GREATEST_TILT).tolist())
    return Floor(up, level, is_even * is_flat * (clips.sum(standing) >= _FEWEST_STANDING))


def travels(sample: Sample, tree: Tree) -> Float[Array, "blocks 1"]:
    """From 0, where the tracker holds the hips in one place, to 1."""
    hips = tree.joints("hip")
    centres, shown = sample.points[..., hips, :].mean(-2), sample.seen[..., hips].all(-1)
    offsets = centres - sample.clips.mean(centres, shown[..., None])
    return ramp(jnp.sqrt(2 * sample.clips.mean(dot(offsets, offsets), shown) + 1e-12), *HIPS_HELD)


def height_above(
    positions: Float[Array, "*batch joints 3"], floor: Floor, setup: Setup
) -> Float[Array, "*batch joints"]:
    """Over the lowest place that each joint can reach."""
    clearance = jnp.where(
        setup.tree.mask("ankle"), setup.config.ankle_give, setup.config.floor_depth
    )
    return dot(positions, floor.up[..., None, :]) - floor.level[..., None] + clearance


def is_stooping(
    positions: Float[Array, "*batch joints 3"],
    bone_lengths: Float[Array, "*batch joints"],
    tree: Tree,
) -> Float[Array, " *batch"]:
    """From 0 to 1. Someone who stands at full height under the floor has stepped down from it."""
    shoulders, ankles = (positions[..., tree.joints(name), :] for name in ("shoulder", "ankle"))
    extent = length(shoulders.mean(-2, keepdims=True) - ankles).max(-1)
    legs, spine = (
        bone_lengths[..., tree.joints(*names)].sum(-1)
        for names in (("knee", "ankle"), ("spine_mid", "spine_shoulder"))
    )
    return 1 - ramp(extent / (legs / 2 + spine), _STRAIGHT - 0.05, _STRAIGHT)


def in_stance(
    positions: Float[Array, "*batch joints 3"],
    velocity: Float[Array, "*batch joints 3"],
    floor: Floor,
    setup: Setup,
) -> Float[Array, "*batch joints"]:
    """From 0 to 1, for ankles and feet that are low and slow. A treadmill's are never slow."""
    config = setup.config
    is_low = 1 - ramp(
        height_above(positions, floor, setup), config.floor_depth, 2 * config.floor_depth
    )
    is_slow = jnp.exp(-dot(velocity, velocity) / config.planted_speed**2)
    return floor.certainty[..., None] * setup.tree.mask("ankle", "foot") * is_low * is_slow
