"""The 23-joint body: its tree, rest pose and hinge axes (Nie et al., section III-A).

At rest the body faces +x, with +y to its left and +z up, and the arms hang.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float


class Joint(IntEnum):
    """Joints 0-20 are numbered as in Kinect v2; the girdles coincide with SPINE_SHOULDER."""

    SPINE_BASE = 0
    SPINE_MID = 1
    NECK = 2
    HEAD = 3
    SHOULDER_LEFT = 4
    ELBOW_LEFT = 5
    WRIST_LEFT = 6
    HAND_LEFT = 7
    SHOULDER_RIGHT = 8
    ELBOW_RIGHT = 9
    WRIST_RIGHT = 10
    HAND_RIGHT = 11
    HIP_LEFT = 12
    KNEE_LEFT = 13
    ANKLE_LEFT = 14
    FOOT_LEFT = 15
    HIP_RIGHT = 16
    KNEE_RIGHT = 17
    ANKLE_RIGHT = 18
    FOOT_RIGHT = 19
    SPINE_SHOULDER = 20
    GIRDLE_LEFT = 21
    GIRDLE_RIGHT = 22


class Pose(NamedTuple):
    """Where the pelvis is (metres), how it is turned, and every joint's Euler angles (radians)."""

    root_position: Float[Array, "*batch 3"]
    root_rotation: Float[Array, "*batch 3 3"]
    angles: Float[Array, "*batch 23 3"]


JOINT_COUNT = len(Joint)
JOINT_NAMES = tuple(joint.name.lower() for joint in Joint)
# JAX remembers a constant's converted type, so int64 tables break when `enable_x64` is switched.
INDEX = np.int32
PELVIS_OPENING = np.radians(150.0)


def joints(*names: str) -> np.ndarray:
    """Indices of the named joints; a name without its side gives the left, then the right.

    >>> joints("head", "knee").tolist()
    [3, 13, 17]
    """
    sided = [[name] if name in JOINT_NAMES else [f"{name}_left", f"{name}_right"] for name in names]
    return np.array([JOINT_NAMES.index(name) for group in sided for name in group], INDEX)


_X, _Y, _Z = np.eye(3)
_HIP = np.cos(PELVIS_OPENING / 2) * _X + np.sin(PELVIS_OPENING / 2) * _Y
_CLAVICLE = np.cos(np.radians(10)) * _Y - np.sin(np.radians(10)) * _Z
_FOOT = np.cos(np.radians(25)) * _X - np.sin(np.radians(25)) * _Z

# Joint: its parent, the bone's direction at rest (left side), and an adult's length in metres.
_BONES = {
    "spine_mid": ("spine_base", _Z, 0.27),
    "spine_shoulder": ("spine_mid", _Z, 0.21),
    "neck": ("spine_shoulder", _Z, 0.07),
    "head": ("neck", _Z, 0.14),
    "girdle": ("spine_mid", _Z, 0.21),
    "shoulder": ("girdle", _CLAVICLE, 0.17),
    "elbow": ("shoulder", -_Z, 0.27),
    "wrist": ("elbow", -_Z, 0.24),
    "hand": ("wrist", -_Z, 0.07),
    "hip": ("spine_base", _HIP, 0.08),
    "knee": ("hip", -_Z, 0.43),
    "ankle": ("knee", -_Z, 0.40),
    "foot": ("ankle", _FOOT, 0.12),
}

# Joint: its hinges in the order they apply, as (anatomical name, axis on the left side).
# Every order puts gimbal lock where a body cannot go. For the shoulder that takes axes turned 45
# degrees: it then locks with a level arm 45 degrees behind the body or 45 degrees across it.
_HINGES = {
    "spine_mid": (("spine_flexion", _Y), ("spine_bend", -_X), ("spine_rotation", _Z)),
    "spine_shoulder": (("neck_flexion", _Y), ("neck_bend", -_X)),
    "neck": (("head_flexion", _Y), ("head_bend", -_X)),
    "girdle": (("girdle_elevation", _X), ("girdle_protraction", -_Z)),
    "shoulder": (
        ("shoulder_elevation", (_X - _Y) / np.sqrt(2)),
        ("shoulder_horizontal_adduction", -(_X + _Y) / np.sqrt(2)),
        ("shoulder_internal_rotation", -_Z),
    ),
    "elbow": (("elbow_flexion", -_Y),),
    "wrist": (("wrist_flexion", -_X), ("wrist_radial_deviation", -_Y)),
    "hip": (("hip_flexion", -_Y), ("hip_abduction", _X), ("hip_internal_rotation", -_Z)),
    "knee": (("knee_flexion", _Y),),
    "ankle": (("ankle_dorsiflexion", -_Y), ("ankle_adduction", -_Z)),
}
_REFLECT = np.array([1.0, -1.0, 1.0])


def _bone_tables() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    parents, mirror = np.full(JOINT_COUNT, -1, INDEX), np.arange(JOINT_COUNT, dtype=INDEX)
    directions, lengths = np.zeros((JOINT_COUNT, 3)), np.zeros(JOINT_COUNT)
    for name, (parent, direction, length) in _BONES.items():
        pair = joints(name)
        parents[pair], mirror[pair], lengths[pair] = joints(parent), pair[::-1], length
        directions[pair] = [direction, direction * _REFLECT][: len(pair)]
    return parents, mirror, directions, lengths


def _hinge_tables() -> tuple[np.ndarray, dict[str, tuple[int, int]]]:
    axes = np.tile(np.eye(3), (JOINT_COUNT, 1, 1))
    index = {}
    for name, hinges in _HINGES.items():
        pair = joints(name)
        for joint, side in zip(pair, ("_left", "_right") if len(pair) == 2 else ("",), strict=True):
            for slot, (angle, axis) in enumerate(hinges):
                # An axis is a pseudovector: mirrored so, an angle means the same on both sides.
                axes[joint, slot] = -axis * _REFLECT if side == "_right" else axis
                index[angle + side] = (int(joint), slot)
    return axes, index


PARENTS, MIRROR, REST_DIRECTIONS, ADULT_BONE_LENGTHS = _bone_tables()
AXES, ANGLE_INDEX = _hinge_tables()

MOVABLE = np.zeros((JOINT_COUNT, 3), bool)
MOVABLE[tuple(np.transpose(list(ANGLE_INDEX.values())))] = True

# The entry of `bone_lengths` that each joint reads: the triple joint has one length.
BONE_OF = np.arange(JOINT_COUNT, dtype=INDEX)
BONE_OF[joints("girdle")] = Joint.SPINE_SHOULDER

# The parents with the root as its own, for indexing.
PARENT_OR_SELF = np.maximum(PARENTS, 0)


def _depth(joint: int) -> int:
    return 0 if PARENTS[joint] < 0 else 1 + _depth(PARENTS[joint])


DEPTHS = np.array([_depth(joint) for joint in Joint])
