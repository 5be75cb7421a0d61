"""Works out which of a file's axes points up. Its tilt is found after recovery."""

import numpy as np
from jaxtyping import Float

from bioskel.errors import FileFault
from kinematics import joints, median

Positions = Float[np.ndarray, "frames 23 3"]
Direction = Float[np.ndarray, "3"]

AXES = ("+y", "+z", "-y", "-z", "+x", "-x")
_HIPS, _SHOULDERS, _ANKLES = joints("hip"), joints("shoulder"), joints("ankle")
# From top to base, the surest first. The later ones are for half a body.
_LONG_AXES = (
    (_SHOULDERS, _ANKLES),
    (_SHOULDERS, _HIPS),
    (_HIPS, _ANKLES),
    (joints("head"), _SHOULDERS),
    (joints("neck"), _SHOULDERS),
    (_SHOULDERS, joints("elbow")),
    (_HIPS, joints("knee")),
)
_HALVES = joints("head", "shoulder", "elbow", "wrist"), joints("hip", "knee", "ankle", "foot")
# Cosines of two angles: within the first a body lies along an axis, and within the second its legs
# are upright enough to balance on.
_ALONG, _BALANCED = np.cos(np.radians((35, 10)))
# In metres: the lowest joint's height above a floor, how far what rests on it may wander, and how
# far the hips must move to be seen to.
_ON_FLOOR, _STEADY, _TRAVEL = (-0.08, 0.11), 0.08, 0.25
# An origin lies on the floor, in the body or at a camera. So it is at most this many metres under
# the feet or over the head.
_FARTHEST = 0.5


def axis_vector(axis: str) -> Direction:
    return np.eye(3)["xyz".index(axis[-1])] * (-1 if axis[0] == "-" else 1) + 0.0


def axis_name(vector: Direction) -> str:
    return max(AXES, key=lambda axis: axis_vector(axis) @ vector)


def _share_along(spans: Float[np.ndarray, "frames 3"], axis: str, cosine: float) -> float:
    lengths = np.linalg.norm(spans, axis=-1)
    return (spans @ axis_vector(axis) > cosine * lengths).sum() / max((lengths > 0).sum(), 1)


def _body_axis(positions: Positions) -> str | None:
    """The axis along which the body is stretched out in most frames."""
    spans = np.full(positions[:, 0].shape, np.nan)
    for top, base in _LONG_AXES:
        span = positions[:, top].mean(1) - positions[:, base].mean(1)
        spans = np.where(np.isfinite(spans), spans, span)
        if base is _HIPS and np.isfinite(spans).any():
            break
    return next((axis for axis in AXES if _share_along(spans, axis, _ALONG) > 0.5), None)


def _lowest(positions: Float[np.ndarray, "frames joints 3"], axis: str) -> np.ndarray:
    return np.fmin.reduce(positions @ axis_vector(axis), 1)


def _is_steady(heights: Float[np.ndarray, " frames"]) -> bool:
    return bool(median(abs(heights - median(heights))) < _STEADY / 2)


def _has_floor_at_origin(positions: Positions, axis: str) -> bool:
    lowest, hips = _lowest(positions, axis), positions[:, _HIPS].mean(1)
    is_low = _ON_FLOOR[0] < median(lowest) < _ON_FLOOR[1] and _is_steady(lowest)
    return bool(is_low and median(np.linalg.norm(hips, axis=-1)) > _STEADY / 2)


def _is_lying(positions: Positions, along: str, up: str, floors: list[str]) -> bool:
    """Whether a body that is stretched out `along` one axis rests on a floor square to `up`.
    `floors` are the axes whose zero is at the lowest joint."""
    if along[1] == up[1]:
        return False
    upper, lower = (_lowest(positions[:, half], up) for half in _HALVES)
    feet, hips = _lowest(positions, along), positions[:, _HIPS].mean(1)
    could_lie = median(abs(upper - lower)) < np.ptp(_ON_FLOOR) and _is_steady(np.fmin(upper, lower))
    if could_lie and up in floors:
        is_balanced = _share_along(hips - positions[:, _ANKLES].mean(1), along, _BALANCED) > 0.5
        return not (along in floors and is_balanced)
    # Feet that keep their level while the hips squat or travel are being stood on.
    if not could_lie or (_is_steady(feet) and (abs(hips - median(hips)) > _TRAVEL).any()):
        return False
    # No program in common use has x up.
    is_far = median(feet) > _FARTHEST or median(_lowest(-positions, along)) > _FARTHEST
    return bool(along[1] == "x" or is_far)


def find_up(positions: Positions, usual: str | None, is_level: bool) -> tuple[str, str]:
    """The axis and a note, from joints in metres. `usual` is the tracker's or the format's. A
    format that `is_level` mostly has its origin on the floor."""
    along = _body_axis(positions)
    # Someone on a box or a treadmill is above the origin's floor, but nobody stands under it.
    if (
        along
        and along == usual
        and not (is_level and median(_lowest(positions, along)) < _ON_FLOOR[0])
    ):
        return along, f"up {along}"
    floors = [axis for axis in AXES[:2] if is_level and _has_floor_at_origin(positions, axis)]
    for axis in sorted(filter(None, {usual, *floors}), key=lambda x: (x not in floors, x != usual)):
        if along is None or _is_lying(positions, along, axis, floors):
            return axis, f"up {axis} assumed (the person does not stand; see --up)"
    if along is None:
        raise FileFault("the body does not stand along any one axis; give --up")
    is_sure = usual is None or along[1] == usual[1] or floors == [along]
    return along, f"up {along}" + ("" if is_sure else " (see --up if the person is lying down)")
