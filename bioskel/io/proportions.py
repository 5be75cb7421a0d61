"""Works out, from the body itself, what a file does not say: joint order, units, mirroring."""

import numpy as np
from jaxtyping import Float

from bioskel.errors import FileFault
from kinematics import JOINT_NAMES, Joint, joints, knees_bend_forward, median
from kinematics.model.rotations import dot

Positions = Float[np.ndarray, "frames 23 3"]

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_HIPS, _SHOULDERS, _ANKLES = joints("hip"), joints("shoulder"), joints("ankle")

# For each distance between joints: its ends, an adult's length in metres, and the range of shares
# of that length which trackers give.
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
_LIMBS = ({"upper arm", "forearm", "hand"}, {"thigh", "shank", "foot"})
# Sizes, as shares of an adult's, that settle the unit. A small one in inches could be an infant's
# in centimetres, or an animation rig's in no unit.
_CERTAIN_SIZES = dict.fromkeys(("m", "cm", "mm"), (0.5, 1.45)) | {"in": (0.7, 1.27)}
_POSSIBLE_SIZES = (0.15, 3.0)
# More joints than this out of place mean that the columns are misnamed.
_SUSPECTS, _MOST_MISPLACED = joints("head", "hand", "foot", "wrist", "ankle", "elbow", "knee"), 2
_THINNEST = 0.01  # of a body's height
_ARM_EVIDENCE = -0.25
_MIRROR_EVIDENCE = -0.15


def sample_frames(values: Float[np.ndarray, "bodies frames joints 3"]) -> np.ndarray:
    """Up to 200 poses, spread over the bodies and frames that show one."""
    body, frame = np.nonzero(np.isfinite(values[..., 0]).any(-1))
    stride = 1 + len(frame) // 200
    return values[body[::stride], frame[::stride]]


def span_sizes(positions: Positions) -> Float[np.ndarray, "spans 2"]:
    """Each span's median length, left and right, over an adult's in metres."""
    spans = positions[:, _STARTS] - positions[:, _ENDS]
    return median(np.sqrt(dot(spans, spans))) / _ADULT[:, None]


def body_size(sizes: Float[np.ndarray, "spans 2"]) -> float:
    size = float(median(sizes[_LONG_SPANS].ravel()))
    if not size > 0:
        raise FileFault("no body in any frame")
    return size


def _excess(sizes: Float[np.ndarray, "spans 2"], size: float) -> Float[np.ndarray, "spans 2"]:
    shares = sizes / size
    return np.nan_to_num(np.maximum(_SHARES[:, :1] - shares, shares - _SHARES[:, 1:]), nan=-1)


def implausibility(sizes: Float[np.ndarray, "spans 2"]) -> str | None:
    """Why these are not a person's proportions, if they are not."""
    if not (size := float(median(sizes[_LONG_SPANS].ravel()))) > 0:
        return "no limb has a length"
    if (excess := _excess(sizes, size)).max() <= 0:
        return None
    span, side = np.unravel_index(excess.argmax(), excess.shape)
    share = sizes[span, side] / size
    return f"the {list(_SPANS)[span]} is {share:.1f} times as long as it should be"


def has_one_bad_limb(sizes: Float[np.ndarray, "spans 2"]) -> bool:
    """Whether all that is out of proportion lies in one arm or leg. A tracker does that to a hidden
    limb, while a wrong order of joints shows on both sides."""
    if not (size := float(median(sizes[_LONG_SPANS].ravel()))) > 0:
        return False
    spans, sides = np.nonzero(_excess(sizes, size) > 0)
    names = {list(_SPANS)[span] for span in spans}
    other_side_is_seen = np.isfinite(sizes[spans]).all()
    return (
        len(set(sides)) == 1 and bool(other_side_is_seen) and any(names <= limb for limb in _LIMBS)
    )


def misplaced_joints(sizes: Float[np.ndarray, "spans 2"]) -> list[str]:
    """The few joints without which the rest have a person's proportions, if there are such."""
    wrong, found = _excess(sizes, body_size(sizes)) > 0, list[str]()
    spans = [(joint == _STARTS) | (joint == _ENDS) for joint in _SUSPECTS]
    while wrong.any() and len(found) < _MOST_MISPLACED:
        best = int(np.argmax([(wrong & own).sum() for own in spans]))
        found.append(JOINT_NAMES[_SUSPECTS[best]])
        wrong &= ~spans[best]
    return [] if wrong.any() else found


def check_three_dimensional(points: Float[np.ndarray, "frames joints 3"]) -> None:
    """On the tracker's own joints, since a flat body's proportions may be anything."""
    # NumPy reduces long rows many times faster than columns of three.
    by_axis = np.ascontiguousarray(points.T)
    lows, highs = np.fmin.reduce(by_axis, 1), np.fmax.reduce(by_axis, 1)
    low, high = np.fmin.reduce(lows, 1), np.fmax.reduce(highs, 1)
    spreads = high - low
    # A still figure can be flat, but no tracker in 3D puts it exactly on the camera's plane.
    if (spreads == 0).any():
        axis = int(spreads.argmin())
        raise FileFault(f"every {'xyz'[axis]} is {low[axis]:g}: the joints are 2D, not 3D")
    extent = median((highs - lows).T)
    height, is_score = extent[:2].max(), low[2] >= 0 and high[2] <= 1.2
    in_pixels = height > 20 and (is_score or extent[2] < _THINNEST * height)
    in_unit_square = low[:2].min() >= 0 and high[:2].max() <= 1 and is_score
    if in_pixels or in_unit_square:
        raise FileFault(
            f"the third values, from {low[2]:.3g} to {high[2]:.3g}, are no depth on the scale of "
            "x and y: these look like 2D picture coordinates, not 3D"
        )


def check_not_normalised(positions: Positions) -> None:
    """MediaPipe's other landmarks lie in the picture, with y down and the hips at depth 0."""
    picture = positions[..., :2]
    if not (picture > -0.05).sum() > 0.95 * (count := np.isfinite(picture).sum()):
        return
    centres = positions[:, _HIPS].mean(1)
    hips, hip_depth = median(centres), median(np.abs(centres[:, 2]))
    trunk = hips[1] - median(positions[:, _SHOULDERS, 1].mean(1))
    in_picture = (
        (picture < 1.5).sum() > 0.95 * count and 0.05 < hips[0] < 0.95 and 0.05 < hips[1] < 1.2
    )
    in_pixels = trunk > 5 and hip_depth < trunk / 100
    if in_pixels or (in_picture and (hip_depth < 0.01 or (0 < trunk < 0.25 and hip_depth < 0.5))):
        raise FileFault(
            "these look like image-normalised landmarks or pixels, not metres; "
            "with MediaPipe, save pose_world_landmarks"
        )


def find_scale(size: float, stated: str | None) -> tuple[float, str | None]:
    """Metres to the file's unit, and a note if that was worked out."""
    if stated in METRES:
        if not _POSSIBLE_SIZES[0] < size * METRES[stated] < _POSSIBLE_SIZES[1]:
            height = 1.75 * size * METRES[stated]
            raise FileFault(f"in {stated} the body is about {height:.3g} m tall; check --units")
        return METRES[stated], None
    for unit, scale in METRES.items():
        if _CERTAIN_SIZES[unit][0] < size * scale < _CERTAIN_SIZES[unit][1]:
            return scale, f"units {unit}"
    if stated == "any":
        return 1 / size, "arbitrary units, scaled to an adult's size"
    raise FileFault(
        f"the body is about {1.75 * size:.3g} units tall, which is no usual size in m, cm, mm or "
        "inches; give --units"
    )


def shows_trunk(positions: Positions) -> bool:
    seen = np.isfinite(positions[..., 0]).any(0)
    return bool(seen[Joint.SPINE_MID] or (seen[_HIPS].all() and seen[_SHOULDERS].all()))


def is_mirrored(positions: Positions, up: Float[np.ndarray, "3"]) -> bool:
    """Whether knees and toes point backwards, given the joints' left and right labels. Without
    legs, whether the hands are mostly behind the back."""
    if np.isfinite(positions[:, joints("knee")]).any():
        # Where hips and shoulders disagree about left, one pair is swapped, and that is no mirror.
        hips, shoulders = (positions[:, a] - positions[:, b] for a, b in (_HIPS, _SHOULDERS))
        agree = ~((hips * shoulders).sum(-1) < 0)
        return bool(
            knees_bend_forward(positions[agree] if agree.any() else positions).mean()
            < _MIRROR_EVIDENCE
        )
    forward = np.cross(positions[:, _SHOULDERS[0]] - positions[:, _SHOULDERS[1]], up)[:, None]
    forearms = positions[:, joints("wrist")] - positions[:, joints("elbow")]
    sizes = np.linalg.norm(forward, axis=-1) * np.linalg.norm(forearms, axis=-1) + 1e-12
    return bool(median(((forward * forearms).sum(-1) / sizes).ravel()) < _ARM_EVIDENCE)
