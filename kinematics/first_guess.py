"""A pose read off the joint positions in closed form: the torso, then the five chains."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.rotations import compose, dot, frame_from, from_euler, length, unit, unrotate
from kinematics.skeleton import (
    AXES,
    JOINT_COUNT,
    MOVABLE,
    PARENT_OR_SELF,
    PARENTS,
    PELVIS_OPENING,
    REST_DIRECTIONS,
    Joint,
    Pose,
    joints,
)
from kinematics.tiles import map_tiles

_HIPS, _SHOULDERS = joints("hip"), joints("shoulder")
_BALLS = joints("shoulder", "hip")
# The limb's bend, as a sine, at which half of its apparent twist is believed.
_TWIST_DOUBT = 0.15


def _child(pivots: np.ndarray) -> np.ndarray:
    return np.array([np.flatnonzero(pivot == PARENTS)[0] for pivot in pivots])


def _wrap(angle: Array, limits: Float[Array, "*j 2"]) -> Array:
    """The whole turn of `angle` that is nearest its range, clipped into the range."""
    turns = jnp.round((angle - limits.mean(-1)) / (2 * np.pi))
    return jnp.clip(angle - 2 * np.pi * turns, limits[..., 0], limits[..., 1])


def _angle_about(axis: np.ndarray, start: np.ndarray, end: Array) -> Array:
    flat = start - axis * (axis * start).sum(-1, keepdims=True)
    return jnp.arctan2(dot(end, jnp.asarray(np.cross(axis, start))), dot(end, jnp.asarray(flat)))


def _swing(pivots: np.ndarray, bone: Array, limits: Float[Array, "23 3 2"]) -> Array:
    """The first two angles of joints that point their bones along `bone`; the third is zero."""
    first, second = AXES[pivots, 0], AXES[pivots, 1]
    rest = REST_DIRECTIONS[_child(pivots)]
    sideways = jnp.asarray(np.cross(second, rest))
    along = jnp.clip(
        dot(bone, jnp.asarray(first)) / dot(sideways, jnp.asarray(first) + 1e-9), -1, 1
    )
    a = _wrap(_angle_about(first, rest, bone), limits[pivots, 0])
    b = jnp.clip(jnp.arcsin(along), limits[pivots, 1, 0], limits[pivots, 1, 1])
    return jnp.stack([a, b, jnp.zeros_like(a)], -1)


def first_guess(
    positions: Float[Array, "*batch 23 3"],
    known: Bool[Array, "*batch 23"],
    limits: Float[Array, "23 3 2"],
) -> Pose:
    """Points every bone along its observed direction. A bone with an unknown end stays at rest."""
    return map_tiles(lambda p, k: _guess(p, k, limits), (positions, known), positions.ndim - 2)


def _guess(
    positions: Float[Array, "frames 23 3"],
    known: Bool[Array, "frames 23"],
    limits: Float[Array, "23 3 2"],
) -> Pose:
    hips, shoulders = positions[..., _HIPS, :], positions[..., _SHOULDERS, :]
    waist, collar = positions[..., Joint.SPINE_MID, :], positions[..., Joint.SPINE_SHOULDER, :]
    hip_line, hip_centre = hips[..., 0, :] - hips[..., 1, :], hips.mean(-2)
    shoulder_line = shoulders[..., 0, :] - shoulders[..., 1, :]
    # A torso with lost joints borrows from the part that is seen.
    has_hips = known[..., _HIPS].all(-1, keepdims=True)
    has_shoulders = known[..., _SHOULDERS].all(-1, keepdims=True)
    collar = jnp.where(known[..., Joint.SPINE_SHOULDER, None], collar, shoulders.mean(-2))
    hip_line = jnp.where(has_hips, hip_line, shoulder_line / 2)
    shoulder_line = jnp.where(has_shoulders, shoulder_line, hip_line)
    hip_centre = jnp.where(has_hips, hip_centre, 2 * waist - collar)
    waist = jnp.where(known[..., Joint.SPINE_MID, None], waist, (hip_centre + collar) / 2)

    pelvis = frame_from(hip_line, waist - hip_centre)
    setback = length(hip_line)[..., None] / 2 / np.tan(PELVIS_OPENING / 2)
    root = hip_centre - pelvis[..., 0] * setback

    bones = unit(positions - positions[..., PARENT_OR_SELF, :])
    bones = bones.at[..., Joint.SPINE_SHOULDER, :].set(unit(collar - waist))
    usable = known & known[..., PARENT_OR_SELF]
    usable = usable.at[..., Joint.SPINE_SHOULDER].set(True)
    bones = bones.at[..., _SHOULDERS, :].set(unit(shoulders - collar[..., None, :]))
    usable = usable.at[..., _SHOULDERS].set(known[..., _SHOULDERS])
    solved: list[tuple[np.ndarray, Array]] = []

    def local_bone(pivots: np.ndarray, frames: Array) -> Array:
        child = _child(pivots)
        local = unrotate(frames, bones[..., child, :])
        return jnp.where(usable[..., child, None], local, REST_DIRECTIONS[child])

    def turned(pivots: np.ndarray, frames: Array, angles: Array) -> Array:
        return compose(frames, from_euler(angles, AXES[pivots]))

    def settle(pivots: np.ndarray, frames: Array, angles: Array) -> Array:
        solved.append((pivots, angles))
        return turned(pivots, frames, angles)

    def with_twist(pivots: np.ndarray, angles: Array, twist: Array) -> Array:
        twist = jnp.clip(twist, limits[pivots, 2, 0], limits[pivots, 2, 1])
        return jnp.where(np.arange(3) == 2, twist[..., None], angles)

    pivots, frames = joints("spine_mid"), pelvis[..., None, :, :]
    angles = _swing(pivots, local_bone(pivots, frames), limits)
    across = unrotate(turned(pivots, frames, angles), shoulder_line[..., None, :])
    twist = _angle_about(AXES[pivots, 2], np.array([[0.0, 1.0, 0.0]]), across)
    chest = settle(pivots, frames, with_twist(pivots, angles, twist))

    pivots = joints("girdle", "spine_shoulder")
    frames = settle(pivots, chest, _swing(pivots, local_bone(pivots, chest), limits))
    neck = frames[..., 2:, :, :]

    frames = jnp.concatenate([frames[..., :2, :, :], *[pelvis[..., None, :, :]] * 2], -3)
    angles, hinges = _swing(_BALLS, local_bone(_BALLS, frames), limits), _child(_BALLS)
    lower = local_bone(hinges, turned(_BALLS, frames, angles))
    bend = lower[..., 0] ** 2 + lower[..., 1] ** 2
    twist = _angle_about(AXES[_BALLS, 2], np.cross(AXES[hinges, 0], REST_DIRECTIONS[hinges]), lower)
    # A twist far outside the range is better read as a slight overextension.
    reach = jnp.clip(twist, limits[_BALLS, 2, 0], limits[_BALLS, 2, 1])
    belief = bend / (bend + _TWIST_DOUBT**2) * jnp.maximum(jnp.cos(twist - reach), 0.0)
    frames = settle(_BALLS, frames, with_twist(_BALLS, angles, belief * reach))

    flexion = _angle_about(AXES[hinges, 0], REST_DIRECTIONS[hinges], local_bone(hinges, frames))
    flexion = _wrap(flexion, limits[hinges, 0])
    frames = settle(hinges, frames, flexion[..., None] * np.array([1.0, 0.0, 0.0]))

    pivots, frames = joints("wrist", "ankle", "neck"), jnp.concatenate([frames, neck], -3)
    solved.append((pivots, _swing(pivots, local_bone(pivots, frames), limits)))

    order = np.concatenate([pivots for pivots, _ in solved])
    place = (np.arange(JOINT_COUNT)[:, None] == order).argmax(-1)
    angles = jnp.concatenate([angles for _, angles in solved], -2)[..., place, :]
    angles = jnp.clip(jnp.where(MOVABLE, angles, 0.0), limits[..., 0], limits[..., 1])
    return Pose(root, pelvis, angles)
