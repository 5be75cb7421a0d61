"""Works out, from the body itself, what a file does not say: joint order, units, axes."""

import numpy as np
from jaxtyping import Float

from kinematics import joints, knees_bend_forward, median

Positions = Float[np.ndarray, "frames 23 3"]

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_HIPS, _SHOULDERS, _ANKLES = joints("hip"), joints("shoulder"), joints("ankle")

# Span: its ends, an adult's length in metres, and the shares of that which trackers give.
_SPANS = {
    "upper arm": (_SHOULDERS, joints("elbow"), 0.27, (0.4, 1.7)),
    "forearm": (joints("elbow"), joints("wrist"), 0.24, (0.4, 1.7)),
    "thigh": (_HIPS, joints("knee"), 0.43, (0.4, 1.7)),
    "shank": (joints("knee"), _ANKLES, 0.40, (0.25, 1.7)),
    "trunk": (_HIPS, _SHOULDERS, 0.46, (0.4, 1.7)),
    "hand": (joints("wrist"), joints("hand"), 0.08, (0.0, 3.0)),
    "foot": (_ANKLES, joints("foot"), 0.12, (0.0, 2.5)),
    "span from shoulder to head": (_SHOULDERS, joints("head", "head"), 0.27, (0.2, 2.2)),
    "span from hip to head": (_HIPS, joints("head", "head"), 0.66, (0.4, 1.6)),
    "span between the hips": (_HIPS, _HIPS[::-1], 0.18, (0.1, 2.5)),
}
_STARTS, _ENDS, _ADULT, _SHARES = (
    np.array(column) for column in zip(*_SPANS.values(), strict=True)
)
_LONG_SPANS = slice(5)
# Sizes, as shares of an adult's, that settle the unit. Inches would read as 0.39 in centimetres.
_CERTAIN_SIZES, _POSSIBLE_SIZES = (0.5, 1.45), (0.15, 3.0)
_UPRIGHT = np.cos(np.radians(35))
_MIRROR_EVIDENCE = -0.15


def sample_frames(values: Float[np.ndarray, "bodies frames joints 3"]) -> np.ndarray:
    """Up to 200 frames of the first body, spread over those in which it shows."""
    shown = np.flatnonzero(np.isfinite(values[0, ..., 0]).any(-1))
    return values[0, shown[:: 1 + len(shown) // 200]]


def span_sizes(positions: Positions) -> Float[np.ndarray, "spans 2"]:
    """Each span's median length, left and right, over an adult's in metres."""
    spans = positions[:, _STARTS] - positions[:, _ENDS]
    return median(np.sqrt(np.einsum("...k,...k", spans, spans))) / _ADULT[:, None]


def body_size(sizes: Float[np.ndarray, "spans 2"]) -> float:
    size = float(median(sizes[_LONG_SPANS].ravel()))
    if not size > 0:
        raise ValueError("no body in any frame")
    return size


def implausibility(sizes: Float[np.ndarray, "spans 2"]) -> str | None:
    """Why these are not a person's proportions, if they are not."""
    shares = sizes / body_size(sizes)
    excess = np.nan_to_num(np.maximum(_SHARES[:, :1] - shares, shares - _SHARES[:, 1:]), nan=-1)
    if excess.max() <= 0:
        return None
    span, side = np.unravel_index(excess.argmax(), excess.shape)
    return f"the {list(_SPANS)[span]} is {shares[span, side]:.1f} times as long as it should be"


def check_three_dimensional(positions: Positions) -> None:
    seen = positions[np.isfinite(positions[..., 0])]
    for axis, spread in zip("xyz", np.ptp(seen, axis=0), strict=True):
        # A still figure can be flat, but no tracker in 3D puts it exactly on the camera's plane.
        if spread == 0:
            raise ValueError(
                f"every {axis} is {seen[0, 'xyz'.index(axis)]:g}: the joints are not 3D"
            )
    hips = median(positions[:, _HIPS].mean(1))
    in_picture = ((seen[:, :2] > -0.05) & (seen[:, :2] < 1.5)).mean() > 0.95
    at_zero_depth = median(np.abs(positions[:, _HIPS, 2].mean(1))) < 0.01
    if in_picture and at_zero_depth and 0.05 < hips[0] < 0.95 and 0.05 < hips[1] < 1.2:
        raise ValueError(
            "these look like image-normalised landmarks, not metres; "
            "with MediaPipe, save pose_world_landmarks"
        )


def find_scale(size: float, stated: str | None) -> tuple[float, str | None]:
    """Metres to the file's unit, and a note if that was worked out."""
    if stated in METRES:
        if not _POSSIBLE_SIZES[0] < size * METRES[stated] < _POSSIBLE_SIZES[1]:
            height = 1.75 * size * METRES[stated]
            raise ValueError(f"in {stated} the body is about {height:.3g} m tall; check --units")
        return METRES[stated], None
    for unit, scale in METRES.items():
        if _CERTAIN_SIZES[0] < size * scale < _CERTAIN_SIZES[1]:
            return scale, f"units {unit}"
    if stated == "any":
        return 1 / size, "arbitrary units, scaled to an adult's size"
    raise ValueError(
        f"the body is about {1.75 * size:.3g} units tall, which is no usual size in m, cm or mm; "
        "give --units"
    )


def axis_vector(axis: str) -> Float[np.ndarray, "3"]:
    return np.eye(3)["xyz".index(axis[-1])] * (-1 if axis[0] == "-" else 1) + 0.0


def find_up(positions: Positions, usual: str | None) -> tuple[str, str]:
    """The axis along which the body mostly stands, and a note."""
    base = positions[:, _ANKLES].mean(1)
    base = np.where(np.isfinite(base), base, positions[:, _HIPS].mean(1))
    long_axis = positions[:, _SHOULDERS].mean(1) - base
    long_axis = long_axis[np.linalg.norm(long_axis, axis=-1) > 0]
    long_axis /= np.linalg.norm(long_axis, axis=-1, keepdims=True)
    for axis in ("+x", "+y", "+z", "-x", "-y", "-z"):
        if 2 * (long_axis @ axis_vector(axis) > _UPRIGHT).sum() > len(long_axis):
            doubt = f" (if the person is lying down, give --up={usual})"
            return axis, f"up {axis}" + (doubt if usual not in (None, axis) else "")
    if usual is None:
        raise ValueError("the body does not stand along any one axis; give --up")
    return usual, f"up {usual} assumed (the posture does not show it; see --up)"


def is_mirrored(positions: Positions) -> bool:
    """Whether knees and toes point backwards, given the joints' left and right labels."""
    return bool(knees_bend_forward(positions).mean() < _MIRROR_EVIDENCE)
