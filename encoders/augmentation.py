"""Other ways in which a training clip might have been performed, cut and tracked."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from jaxtyping import Array, Bool, Float

from encoders.clip import Clip, Place, resample_at, unpack
from kinematics import ANGLE_INDEX, DISTINCT_JOINTS, HUMAN, MIRROR, Joint, joints
from kinematics.model.rotations import from_small_turn, rotate
from kinematics.model.skeleton import LEFT_TO_RIGHT
from kinematics.runtime.xla import stored

# Limbs' angles mean the same on both sides; the midline's sideways angles change sign.
_ANGLE_SIGNS = np.ones((len(Joint), 3))
for _name, _index in ANGLE_INDEX.items():
    _ANGLE_SIGNS[_index] = -1 if _name.endswith(("_bend", "spine_rotation")) else 1
_HOLD_CHANCE = 0.4
# Pairs go together: one arm of another take could turn a one-handed movement into a two-handed one.
_LIMB_PAIRS = (joints("shoulder", "elbow", "wrist", "hand"), joints("hip", "knee", "ankle", "foot"))
_IS_IN_PAIR = np.array([np.isin(list(Joint), pair) for pair in _LIMB_PAIRS])
_LIMB_ROOTS = np.where(_IS_IN_PAIR[0, :DISTINCT_JOINTS], Joint.SPINE_SHOULDER, Joint.SPINE_BASE)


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


def retimed(key: Array, amounts: Augmentation, frames: int) -> Float[Array, " frames"]:
    """Where to sample a clip, as shares of its length: cropped, waiting at its ends, and at an
    uneven pace."""
    draws = jax.random.uniform(key, (4, 2), minval=1e-6)
    (cut, place), wait_lengths, wait_chances, paces = draws
    length = 1 - cut * (1 - amounts.shortest_crop)
    waits = amounts.hold * wait_lengths * (wait_chances < _HOLD_CHANCE)
    even, waves = np.linspace(0, 1, frames), np.pi * np.array([[1], [2]])
    warps = amounts.time_warp * ndtri(paces)[:, None] * (np.sin(waves * even) / waves)
    return place * (1 - length) - waits[0] + (length + waits.sum()) * (even + warps.sum(0))


def with_limbs_of(clip: Clip, donor: Clip, pairs: Bool[Array, "2"]) -> Clip:
    """`clip` with its arms, its legs, both or neither moving as they do in `donor`."""
    taken = (pairs[:, None] & _IS_IN_PAIR).any(0)[:, None]

    def grafted(points: Array, given: Array, scale: Array) -> Array:
        reach = (given - given[..., _LIMB_ROOTS, :]) * scale[..., None, None]
        return jnp.where(taken[:DISTINCT_JOINTS], points[..., _LIMB_ROOTS, :] + reach, points)

    return clip._replace(
        angles=jnp.where(taken, donor.angles, clip.angles),
        positions=grafted(clip.positions, donor.positions, clip.height / donor.height),
        raw_positions=grafted(
            clip.raw_positions, donor.raw_positions, clip.raw_height / donor.raw_height
        ),
    )


def sample(
    rows: Float[Array, "rows columns"],
    own: Place,
    donor: Place,
    key: Array,
    amounts: Augmentation,
    bodies: int,
    frames: int,
) -> Clip:
    """One training sample of the table at `own`, which may get limbs from the table at `donor`."""
    time_key, limb_key, error_key = jax.random.split(key, 3)
    shares = stored(retimed(time_key, amounts, frames))
    clip, other = (stored(unpack(resample_at(rows, at, shares, bodies))) for at in (own, donor))
    pairs = jax.random.bernoulli(limb_key, amounts.limb_swap, (len(_LIMB_PAIRS),))
    return stored(disturb(stored(with_limbs_of(clip, other, pairs)), error_key, amounts))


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
    flip_key, noise_key = jax.random.split(key)
    chances = jnp.array([amounts.mirror, amounts.back_to_front])
    left_to_right, back_to_front = jax.random.bernoulli(flip_key, chances)
    # One draw for all, since each takes a while to compile.
    noise = stored(jax.random.normal(noise_key, (3 + DISTINCT_JOINTS + len(Joint), 3)))
    (turn, stretch, lean), shift, bend = jnp.split(noise, [3, 3 + DISTINCT_JOINTS])
    clip = stored(jax.tree.map(partial(jnp.where, left_to_right), mirrored(clip), clip))
    warp = from_small_turn(turn * jnp.array([amounts.tilt, amounts.tilt, amounts.turn]))
    warp = stored(warp * (1 + amounts.stretch * stretch) * (1 - 2 * back_to_front * np.eye(3)[0]))
    return clip._replace(
        positions=rotate(warp, clip.positions) + amounts.joint_shift * shift,
        raw_positions=rotate(warp, clip.raw_positions) + amounts.joint_shift * shift,
        angles=clip.angles + amounts.angle_shift * bend * HUMAN.tree.movable,
        gravity=clip.gravity + amounts.tilt * lean,
    )
