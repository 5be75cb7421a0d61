"""Other ways in which a training clip might have been performed, cut and tracked."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from encoders.clip import Clip, unpack
from kinematics import ANGLE_INDEX, DISTINCT_JOINTS, HUMAN, MIRROR, Joint, joints
from kinematics.model.rotations import from_small_turn, rotate
from kinematics.model.skeleton import LEFT_TO_RIGHT

# Limbs' angles mean the same on both sides; the midline's sideways angles change sign.
_ANGLE_SIGNS = np.ones((len(Joint), 3))
for _name, _index in ANGLE_INDEX.items():
    _ANGLE_SIGNS[_index] = -1 if _name.endswith(("_bend", "spine_rotation")) else 1
_HOLD_CHANCE = 0.4
# Pairs go together: one arm of another take could turn a one-handed movement into a two-handed one.
LIMB_PAIRS = (
    (Joint.SPINE_SHOULDER, joints("shoulder", "elbow", "wrist", "hand")),
    (Joint.SPINE_BASE, joints("hip", "knee", "ankle", "foot")),
)


@dataclass(frozen=True)
class Augmentation:
    """None by default. bioskel's TrainOptions describe each amount."""

    shortest_crop: float = 1.0
    hold: float = 0.0
    time_warp: float = 0.0
    limb_swap: float = 0.0
    mirror: float = 0.0
    back_to_front: float = 0.0
    tilt: float = 0.0
    turn: float = 0.0
    stretch: float = 0.0
    joint_shift: float = 0.0
    angle_shift: float = 0.0


def retimed(
    rng: np.random.Generator, amounts: Augmentation, clips: int, frames: int
) -> Float[np.ndarray, "clips frames"]:
    """Where to sample each clip, as shares of its length: cropped, waiting at its ends, and at an
    uneven pace."""
    length = rng.uniform(amounts.shortest_crop, 1, (clips, 1))
    start = rng.uniform(0, 1 - length)
    waits = rng.uniform(0, amounts.hold, (2, clips, 1)) * (rng.random((2, clips, 1)) < _HOLD_CHANCE)
    even, waves = np.linspace(0, 1, frames), np.pi * np.array([[1], [2]])
    uneven = even + rng.normal(0, amounts.time_warp, (clips, 2)) @ (np.sin(waves * even) / waves)
    return start - waits[0] + (length + waits.sum(0)) * uneven


def with_limbs_of(
    table: Float[np.ndarray, "bodies frames columns"],
    donor: Float[np.ndarray, "bodies frames columns"],
    pair: int,
) -> Float[np.ndarray, "bodies frames columns"]:
    """`table` with one of LIMB_PAIRS moving as it does in `donor`."""
    (root, limbs), mixed = LIMB_PAIRS[pair], table.copy()
    own, other = unpack(mixed), unpack(donor)
    own.angles[..., limbs, :] = other.angles[..., limbs, :]
    for points, given, scale in (
        (own.positions, other.positions, own.height / other.height),
        (own.raw_positions, other.raw_positions, own.raw_height / other.raw_height),
    ):
        reach = (given[..., limbs, :] - given[..., [root], :]) * scale[..., None, None]
        points[..., limbs, :] = points[..., [root], :] + reach
    return mixed


def mirrored(clip: Clip) -> Clip:
    """The same movement done with the other side of the body."""
    twins = MIRROR[:DISTINCT_JOINTS]
    return clip._replace(
        positions=clip.positions[..., twins, :] * LEFT_TO_RIGHT,
        raw_positions=clip.raw_positions[..., twins, :] * LEFT_TO_RIGHT,
        angles=clip.angles[..., MIRROR, :] * _ANGLE_SIGNS,
        gravity=clip.gravity * LEFT_TO_RIGHT,
        hand_states=clip.hand_states[..., ::-1],
    )


def disturb(clip: Clip, key: Array, amounts: Augmentation) -> Clip:
    """Errors that last the whole clip."""
    keys = iter(jax.random.split(key, 7))

    def noise(scale: float | np.ndarray, *shape: int) -> Array:
        return scale * jax.random.normal(next(keys), shape)

    if amounts.mirror:
        flip = jax.random.bernoulli(next(keys), amounts.mirror)
        clip = jax.tree.map(lambda a, b: jnp.where(flip, a, b), mirrored(clip), clip)
    warp = from_small_turn(noise(np.array([amounts.tilt, amounts.tilt, amounts.turn]), 3))
    warp *= 1 + noise(amounts.stretch, 3)
    warp *= 1 - 2 * jax.random.bernoulli(next(keys), amounts.back_to_front) * np.eye(3)[0]
    shift = noise(amounts.joint_shift, DISTINCT_JOINTS, 3)
    return clip._replace(
        positions=rotate(warp, clip.positions) + shift,
        raw_positions=rotate(warp, clip.raw_positions) + shift,
        angles=clip.angles + noise(amounts.angle_shift, len(Joint), 3) * HUMAN.tree.movable,
        gravity=clip.gravity + noise(amounts.tilt, 3),
    )
