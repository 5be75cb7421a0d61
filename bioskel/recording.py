"""A recording as a file holds it, and as the pipeline uses it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int

from kinematics import Observation

MOST_BODIES = 16
# Frames times bodies: over four hours of one person at 120 Hz.
MOST_FRAMES = 2_000_000
MOST_JOINTS = 1000
MOST_VALUES = MOST_FRAMES * 33 * 4
MOST_FILE_BYTES = 2 << 30
_REFLECTION = np.array([1.0, 1.0, -1.0])


def check_size(bodies: int, frames: int, joints: int) -> None:
    """Readers call this on a header's claims, before they allocate anything."""
    total = bodies * frames
    if bodies > MOST_BODIES or total > MOST_FRAMES or joints > MOST_JOINTS:
        raise ValueError(
            f"{bodies:,} bodies x {frames:,} frames x {joints:,} joints is past the limit of "
            f"{MOST_BODIES} bodies, {MOST_FRAMES:,} frames in all and {MOST_JOINTS:,} joints"
        )
    if total * joints * 3 > MOST_VALUES:
        raise ValueError(f"{total * joints * 3:,} coordinates is past the limit of {MOST_VALUES:,}")


@dataclass(frozen=True)
class Tracks:
    """What every reader returns: a file's own joints and units. None is what it does not say."""

    points: Float[np.ndarray, "bodies frames joints 3"]
    names: tuple[str, ...] | None = None
    layout: str | None = None
    """Set by formats that fix their joints, and with them their up axis and handedness."""
    units: str | None = None
    """m, cm or mm, or "any" for a format whose files have arbitrary scales."""
    times: Float[np.ndarray, " frames"] | None = None
    frame_numbers: Float[np.ndarray, " frames"] | None = None
    confidence: Float[np.ndarray, "bodies frames joints"] | None = None
    hand_states: Int[np.ndarray, "bodies frames 2"] | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recording:
    """Tracked joints on the model's 23, in metres on the input's own axes; NaN where lost."""

    path: Path
    positions: Float[np.ndarray, "bodies frames 23 3"]
    times: Float[np.ndarray, " frames"]
    confidence: Float[np.ndarray, "bodies frames 23"]
    tracked: Bool[np.ndarray, "23"]
    """False for joints that the tracker lacks."""
    hand_states: Int[np.ndarray, "bodies frames 2"]
    """Left then right, as in Kinect v2: 0 unknown, 1 untracked, 2 open, 3 closed, 4 lasso."""
    up: Float[np.ndarray, "3"]
    mirrored: bool
    notes: tuple[str, ...] = ()
    """What was worked out or assumed, for the user to check."""

    @property
    def to_right_handed(self) -> Float[np.ndarray, "3"]:
        """Signs that turn the input's axes right-handed, and back again."""
        return _REFLECTION if self.mirrored else np.ones(3)

    def observations(self) -> list[Observation]:
        return [
            Observation(positions * self.to_right_handed, self.times, confidence)
            for positions, confidence in zip(self.positions, self.confidence, strict=True)
        ]
