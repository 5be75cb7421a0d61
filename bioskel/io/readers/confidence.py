"""What trackers say of their own joints, as a confidence from 0 to 1. Zero is a lost joint."""

import numpy as np
from jaxtyping import Float

from bioskel.data.joint_names import plain

Confidence = Float[np.ndarray, "bodies frames joints"]

# Kinect's tracking states and Azure Kinect's confidence levels agree: lost, inferred, seen.
_BY_LEVEL = np.array([0.0, 0.3, 1.0, 1.0])
_LEVEL_WORDS = {
    **dict.fromkeys(("nottracked", "untracked", "lost", "none", "outofrange", "noconfidence"), 0),
    **dict.fromkeys(("inferred", "low", "notobserved"), 1),
    **dict.fromkeys(("tracked", "medium"), 2),
    "high": 3,
}
LEVEL_KEYS = ("trackingstate", "trackstate", "state", "status", "confidencelevel", "level")
SCORE_KEYS = (
    *("v", "vis", "visibility", "c", "conf", "confidence", "score", "likelihood"),
    *("valid", "tracked"),
)
# A tracker that gives coordinates has not lost the joint, however little it vouches for them.
_LEAST_SCORE = 0.1


def level_of(text: str) -> float:
    """Reads `Inferred`, `TrackingState.Tracked`, `K4ABT_JOINT_CONFIDENCE_LOW` and the like."""
    word = plain(text)
    return next((level for key, level in _LEVEL_WORDS.items() if key in word), np.nan)


def _are_levels(values: np.ndarray) -> bool:
    return bool(np.isin(values[np.isfinite(values)], range(len(_BY_LEVEL))).all())


def from_levels(levels: np.ndarray) -> np.ndarray:
    return _BY_LEVEL[np.nan_to_num(levels, nan=2).clip(0, len(_BY_LEVEL) - 1).astype(int)]


def as_confidence(values: Confidence, named_as_levels: bool = False) -> Confidence | None:
    """None if the tracker left the values unset. NaN is no statement, and so full confidence."""
    top = np.max(values, initial=0, where=np.isfinite(values))
    if not top > 0:
        return None
    if (named_as_levels or top > 1) and _are_levels(values):
        return from_levels(values)
    return np.nan_to_num(values / max(top, 1.0), nan=1.0).clip(_LEAST_SCORE, 1.0)


def unnamed_confidence(
    extras: Float[np.ndarray, "bodies frames joints extras"],
) -> tuple[Confidence | None, tuple[str, ...]]:
    """From values beside x, y and z that have no name, with a note on how they were taken."""
    count = extras.shape[-1]
    for values in np.moveaxis(extras, -1, 0):
        if (values >= 2).any() and _are_levels(values):
            return from_levels(values), ("a tracking state follows each joint",)
    # More than two are an orientation or pixels; MediaPipe gives visibility, then presence.
    is_score = 0 < count <= 2 and not ((extras[..., 0] < 0) | (extras[..., 0] > 1)).any()
    if is_score and (confidence := as_confidence(extras[..., 0])) is not None:
        return confidence, ("a confidence follows each joint",)
    return None, ("other values follow each joint, and are left out",) if count else ()
