"""A standing body's posture seen from the side, read straight from its joints' positions."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from kinematics.model.body import REST_DIRECTIONS, Joint, joints
from kinematics.model.clinical import axes_from

Points = Float[np.ndarray, "frames 23 3"]

_FOOT, _CLAVICLE = REST_DIRECTIONS[[Joint.FOOT_LEFT, Joint.SHOULDER_LEFT]]
_FOOT_PITCH, _CLAVICLE_RISE = np.degrees([np.arccos(_FOOT[2]), np.arcsin(_CLAVICLE[2])])


class Posture(NamedTuple):
    """Degrees, as the mean of both sides. All are 0 for a straight body with the model's feet and
    clavicles. The trunk is the line from between the hips to the base of the neck."""

    pelvis: float = 0.0
    """How far the line from the hips to mid-spine leans forward of the trunk."""
    spine_flexion: float = 0.0
    neck_flexion: float = 0.0
    head_flexion: float = 0.0
    girdle_elevation: float = 0.0
    girdle_protraction: float = 0.0
    ankle_dorsiflexion: float = 0.0
    knee_flexion: float = 0.0
    legs: float = 0.0
    """How far the line from the ankles to the hips leans forward of the trunk."""


def posture_of(positions: Points) -> Posture:
    """The median over frames, on right-handed axes. What needs a NaN joint is NaN."""

    def middle(name: str) -> Float[np.ndarray, "frames 3"]:
        return positions[:, joints(name)].mean(1)

    across = np.subtract(*positions[:, joints("hip")].swapaxes(0, 1))
    axes = axes_from(across, middle("spine_shoulder") - middle("hip"))

    def pitch(start: str, end: str) -> Float[np.ndarray, " frames"]:
        forward, _, up = np.einsum("fi,fik->kf", middle(end) - middle(start), axes)
        return np.degrees(np.arctan2(forward, up))

    pelvis, chest = pitch("hip", "spine_mid"), pitch("spine_mid", "spine_shoulder")
    neck, shank = pitch("spine_shoulder", "neck"), pitch("ankle", "knee")
    shoulders = positions[:, joints("shoulder")]
    half_width = np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=-1) / 2
    chest_axes = axes_from(across, middle("spine_shoulder") - middle("spine_mid"))
    ahead, _, above = np.einsum(
        "fi,fik->kf", middle("shoulder") - middle("spine_shoulder"), chest_axes
    )
    courses = (
        pelvis,
        chest - pelvis,
        neck - chest,
        pitch("neck", "head") - neck,
        np.degrees(np.arctan2(above, half_width)) - _CLAVICLE_RISE,
        np.degrees(np.arctan2(ahead, half_width)),
        shank + _FOOT_PITCH - pitch("ankle", "foot"),
        shank - pitch("knee", "hip"),
        pitch("ankle", "hip"),
    )
    return Posture._make(np.median(courses, -1).tolist())
