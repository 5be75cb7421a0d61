"""Each tracker's convention: where it puts the spine, neck, shoulders and toes of people who stand
normally. That is the angles' zero. `training/measure_conventions.py` measures a row."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bioskel.data.clinical.travel import is_hip_centred
from bioskel.data.layouts import LAYOUTS, Layout
from kinematics import TrackerKind, joints, median
from kinematics.model.posture import Posture, posture_of
from kinematics.model.rotations import length
from kinematics.recovery.kinect import is_kinect_v2, off_spine_line


class Convention(NamedTuple):
    """The posture that a tracker reports for someone who stands normally."""

    standing: Posture
    spread: Posture
    """One standard deviation, between recordings."""


_ANATOMICAL = Posture(girdle_elevation=5, ankle_dorsiflexion=5)
RIG_SPREAD = Posture(3.1, 6.4, 9.4, 8.7, 3.4, 7.2, 7.0, 4.6, 5.3)
"""That of motion capture, which stands in where a row has no spread of its own."""
# docs/angles.md gives each row's source.
CONVENTIONS = {
    "anatomical": Convention(_ANATOMICAL, RIG_SPREAD),
    "kinect-v1": Convention(
        Posture(-1.7, 4.9, 2.9, 6.2, -5.9, 2.1, -15.8, 0.9, 10.6),
        Posture(2.5, 7.0, 14.9, 7.2, 5.9, 6.9, 8.4, 5.6, 5.0),
    ),
    "kinect-v2": Convention(
        Posture(-4.1, 9.6, 1.7, 3.4, -5.4, 5.0, -5.9, 6.7, 5.4),
        Posture(0.6, 1.4, 1.0, 8.7, 8.4, 5.3, 8.4, 4.2, 3.6),
    ),
    "msr-action3d": Convention(
        Posture(-32.4, 70.7, -9.3, -30.5, -6.5, -6.6, 25.1, 6.7, 4.9),
        Posture(3.1, 6.1, 6.3, 7.2, 2.9, 2.8, 2.2, 4.3, 4.9),
    ),
    "mediapipe": Convention(
        Posture(-2.1, 4.2, 21.4, -0.3, 10.2, -0.1, 11.2, 10.0, 1.4),
        Posture(1.6, 3.1, 25.4, 5.0, 0.8, 2.7, 8.0, 3.6, 5.7),
    ),
    "smpl": Convention(Posture(-0.4, 0.7, 20.1, 21.4, -0.1, -1.1, 8.5, 6.4, 7.3), RIG_SPREAD),
}
# An unknown tracker's spread is the measured trackers' mean offset from anatomy.
_OFFSETS = np.subtract([each.standing for each in CONVENTIONS.values()][1:], _ANATOMICAL)
CONVENTIONS["unknown"] = Convention(
    _ANATOMICAL, Posture._make(np.maximum(abs(_OFFSETS).mean(0), RIG_SPREAD))
)
CAMERAS = ("kinect-v1", "kinect-v2", "msr-action3d", "mediapipe")
"""Those whose axes are a camera's, which is seldom level."""

_BY_LAYOUT = {"mediapipe33": "mediapipe", "azure32": "unknown", "msr20": "msr-action3d"}
_BY_LAYOUT |= {name: "smpl" for name in LAYOUTS if name.startswith("smpl")}
# A file that names exactly one tracker's joints comes from it. MSR-Action3D's are too common.
_BY_JOINTS = {
    frozenset(LAYOUTS[name].joints) - {""}: tracker
    for name, tracker in _BY_LAYOUT.items()
    if name != "msr20"
}
# Kinect v1's first bone of the spine is 0.14 to 0.17 of the trunk, and others' over 0.25.
_SHORT_SPINE = 0.21
# Degrees by which a rig's rest pose may differ from standing, and still be taken for it.
_REST_SLACK = Posture(45, 90, 45, 45, 45, 30, 40, 20, 20)


def _shows_kinect_v1(points: Float[np.ndarray, "frames joints 3"], layout: Layout) -> bool:
    names = ("spine_base", "spine", "shoulder_centre", "hip_left", "hip_right")
    if not set(names) <= set(layout.joints):
        return False
    base, spine, top, left, right = (points[:, layout.joints.index(name)] for name in names)
    return bool(median(length(spine - base) / length(top - (left + right) / 2)) < _SHORT_SPINE)


def _shows_kinect_v2(positions: Float[np.ndarray, "frames 23 3"]) -> bool:
    offsets = off_spine_line(positions)
    usual = median(offsets)
    return bool(is_kinect_v2(usual, 1.48 * median(abs(offsets - usual))))


def find_tracker(layout: Layout, points: Float[np.ndarray, "frames joints 3"]) -> str:
    """A key of CONVENTIONS, from the tracker's own joints in metres. Many programs borrow a
    Kinect's order of joints, so a Kinect is known by how it places them."""
    if tracker := _BY_LAYOUT.get(layout.name) or _BY_JOINTS.get(frozenset(layout.joints) - {""}):
        return tracker
    if "spine_shoulder" in layout.joints and _shows_kinect_v2(layout.to_model(points)):
        return "kinect-v2"
    return "kinect-v1" if _shows_kinect_v1(points, layout) else "anatomical"


def kind_of(tracker: str, positions: Float[np.ndarray, "frames 23 3"]) -> TrackerKind:
    """What a key of CONVENTIONS says of how the tracker errs. Recovery settles the rest."""
    if tracker == "mediapipe":
        # Its landmarks are also triangulated from several cameras, and then err in another way.
        whole = positions[np.isfinite(positions[:, joints("hip")]).all((1, 2))]
        return TrackerKind.MEDIAPIPE if len(whole) and is_hip_centred(whole) else TrackerKind.AUTO
    if tracker == "kinect-v2":
        return TrackerKind.KINECT_V2
    return TrackerKind.DEPTH_CAMERA if tracker in CAMERAS else TrackerKind.AUTO


def rig_posture(rest_pose: Float[np.ndarray, "23 3"]) -> Posture | None:
    """A rig's convention is its rest pose, if that is a standing one. On right-handed axes."""
    found = np.array(posture_of(rest_pose[None]))
    found = np.where(np.isfinite(found), found, _ANATOMICAL).round(1)
    if (abs(found) > _REST_SLACK).any():
        return None
    # CMU's rigs rest with the neck 20 degrees from where their actors hold it.
    return Posture._make(found.tolist())._replace(neck_flexion=0.0, head_flexion=0.0)
