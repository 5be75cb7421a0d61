"""The 23-joint body (Nie et al., section III-A), with its arms hanging at rest.

docs/model.md gives the sources of its limits.
"""

from enum import IntEnum

import numpy as np

from kinematics.model.skeleton import Skeleton
from kinematics.model.tree import Indices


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


JOINT_NAMES = tuple(joint.name.lower() for joint in Joint)
DISTINCT_JOINTS = int(Joint.GIRDLE_LEFT)
"""The first so many joints lie in different places."""
PELVIS_OPENING = np.radians(150.0)

_X, _Y, _Z = np.eye(3)
_HIP = np.cos(PELVIS_OPENING / 2) * _X + np.sin(PELVIS_OPENING / 2) * _Y
_CLAVICLE = np.cos(np.radians(10)) * _Y - np.sin(np.radians(10)) * _Z
_FOOT = np.cos(np.radians(25)) * _X - np.sin(np.radians(25)) * _Z

# Joint, parent, the bone's direction at rest on the left side, and an adult's length in metres.
_BONES = (
    Skeleton.rooted_at("spine_base")
    .with_joint("spine_mid", "spine_base", _Z, 0.27)
    .with_joint("spine_shoulder", "spine_mid", _Z, 0.21)
    .with_joint("neck", "spine_shoulder", _Z, 0.07)
    .with_joint("head", "neck", _Z, 0.14)
    .with_joint("girdle", "spine_mid", _Z, 0.21, paired=True, length_of="spine_shoulder")
    .with_joint("shoulder", "girdle", _CLAVICLE, 0.17)
    .with_joint("elbow", "shoulder", -_Z, 0.27)
    .with_joint("wrist", "elbow", -_Z, 0.24)
    .with_joint("hand", "wrist", -_Z, 0.07)
    .with_joint("hip", "spine_base", _HIP, 0.08, paired=True)
    .with_joint("knee", "hip", -_Z, 0.43)
    .with_joint("ankle", "knee", -_Z, 0.40)
    .with_joint("foot", "ankle", _FOOT, 0.12)
    .ordered(JOINT_NAMES)
)

# Angle: its joint, its axis on the left side, and its degrees in healthy movement and by AAOS.
# Every order puts gimbal lock where a body cannot go. For the shoulder that takes axes turned 45
# degrees: it then locks with a level arm 45 degrees behind the body or 45 degrees across it.
_ANGLES = {
    "spine_flexion": ("spine_mid", _Y, (-45, 90), (-25, 80)),
    "spine_bend": ("spine_mid", -_X, (-50, 50), (-35, 35)),
    "spine_rotation": ("spine_mid", _Z, (-70, 70), (-45, 45)),
    "neck_flexion": ("spine_shoulder", _Y, (-65, 70), (-25, 25)),
    "neck_bend": ("spine_shoulder", -_X, (-50, 50), (-25, 25)),
    "head_flexion": ("neck", _Y, (-40, 40), (-20, 20)),
    "head_bend": ("neck", -_X, (-30, 30), (-20, 20)),
    "girdle_elevation": ("girdle", _X, (-25, 50), (-15, 45)),
    "girdle_protraction": ("girdle", -_Z, (-35, 35), (-30, 30)),
    "shoulder_elevation": ("shoulder", _X - _Y, (-90, 215), (-60, 180)),
    "shoulder_horizontal_adduction": ("shoulder", -_X - _Y, (-88, 88), (-88, 88)),
    "shoulder_internal_rotation": ("shoulder", -_Z, (-150, 135), (-135, 120)),
    "elbow_flexion": ("elbow", -_Y, (-25, 160), (0, 150)),
    "wrist_flexion": ("wrist", -_X, (-85, 85), (-70, 80)),
    "wrist_radial_deviation": ("wrist", -_Y, (-80, 80), (-30, 20)),
    "hip_flexion": ("hip", -_Y, (-70, 170), (-30, 120)),
    "hip_abduction": ("hip", _X, (-55, 85), (-30, 45)),
    "hip_internal_rotation": ("hip", -_Z, (-85, 70), (-45, 45)),
    "knee_flexion": ("knee", _Y, (-25, 165), (0, 135)),
    "ankle_dorsiflexion": ("ankle", -_Y, (-80, 65), (-50, 20)),
    "ankle_adduction": ("ankle", -_Z, (-60, 60), (-15, 35)),
}


def _with_angles(body: Skeleton) -> Skeleton:
    for name, (joint, axis, healthy, _) in _ANGLES.items():
        body = body.with_hinge(joint, name, axis, healthy)
    return body


HUMAN = _with_angles(_BONES)
HEALTHY_LIMITS = np.asarray(HUMAN.limits)
AAOS_LIMITS = np.asarray(HUMAN.with_ranges({name: row[3] for name, row in _ANGLES.items()}).limits)
ADULT_BONE_LENGTHS = np.array(HUMAN.bone_lengths)
AXES, REST_DIRECTIONS = np.asarray(HUMAN.axes), np.asarray(HUMAN.rest_directions)
PARENTS, MIRROR = HUMAN.tree.parents, HUMAN.tree.mirror
# Joint by joint from the spine outwards, left before right: the order of a CSV file's columns.
ANGLE_INDEX = {
    name: HUMAN.tree.angle_index[name]
    for joint in HUMAN.joints(*dict.fromkeys(row[0] for row in _ANGLES.values()))
    for name in HUMAN.tree.angle_names[joint]
}


def joints(*names: str) -> Indices:
    """Indices of the body's joints; a name without its side gives the left, then the right.

    >>> joints("head", "knee").tolist()
    [3, 13, 17]
    """
    return HUMAN.joints(*names)
