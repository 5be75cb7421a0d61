"""What recovery takes in and gives back, for one body."""

from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from kinematics.skeleton import Joint, joints

_HIPS, _GIRDLES = joints("hip"), joints("girdle")
# These follow from the hips and from SPINE_SHOULDER, so observing them would count those twice.
_OBSERVABLE = ~np.isin(list(Joint), joints("spine_base", "girdle"))
_FEWEST_JOINTS = 4


class Observation(NamedTuple):
    """A tracker's joints, mapped onto the model's."""

    positions: Float[np.ndarray, "frames 23 3"]
    """Metres, right-handed; NaN for a lost joint."""
    times: Float[np.ndarray, " frames"]
    """Seconds, increasing."""
    confidence: Float[np.ndarray, "frames 23"] | None = None
    """From 0 to 1. Under one half, a joint counts as the tracker's guess."""


class Motion(NamedTuple):
    """An anatomically valid motion, frame for frame with its observation."""

    positions: Float[np.ndarray, "frames 23 3"]
    angles: Float[np.ndarray, "frames 23 3"]
    root_rotation: Float[np.ndarray, "frames 3 3"]
    valid: Bool[np.ndarray, "frames 23"]
    """The joint was observed and believed; elsewhere it is inferred."""
    present: Bool[np.ndarray, " frames"]
    """False during a long absence, when the nearest pose is held."""
    bone_lengths: Float[np.ndarray, "23"]


def shows_body(positions: Float[np.ndarray, "*b 23 3"]) -> Bool[np.ndarray, " *b"]:
    """Whether a frame has enough joints to place a body."""
    return (np.isfinite(positions[..., 0]) & _OBSERVABLE).sum(-1) >= _FEWEST_JOINTS


def mask_lost(
    positions: Float[ArrayLike, "*b 23 3"], confidence: Float[np.ndarray, "*b 23"] | None
) -> tuple[Float[np.ndarray, "*b 23 3"], Float[np.ndarray, "*b 23"]]:
    """Copies in which a lost joint has both a NaN position and no confidence."""
    points = np.array(positions, float)
    seen = np.isfinite(points @ np.ones(3)) & _OBSERVABLE
    weights = np.where(seen, 1.0 if confidence is None else np.nan_to_num(confidence), 0.0)
    points[weights <= 0] = np.nan
    points[..., _GIRDLES, :] = points[..., Joint.SPINE_SHOULDER, None, :]
    return points, weights.clip(0, 1)


def with_derived(valid: Bool[np.ndarray, "*b 23"]) -> Bool[np.ndarray, "*b 23"]:
    """Fills in, in place, the joints that are as valid as those they follow from."""
    valid[..., Joint.SPINE_BASE] = valid[..., _HIPS].all(-1)
    valid[..., _GIRDLES] = valid[..., Joint.SPINE_SHOULDER, None]
    return valid
