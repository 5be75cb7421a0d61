"""A recording as a file holds it, and as the pipeline uses it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int

from bioskel.assumptions import Assumptions
from bioskel.errors import FileFault
from bioskel.io.clock import Clock
from kinematics import ADULT_BONE_LENGTHS, Joint, Observation, joints

MOST_BODIES = 16
# Frames times bodies: over four hours of one person at 120 Hz.
MOST_FRAMES = 2_000_000
MOST_JOINTS = 1000
MOST_VALUES = MOST_FRAMES * 33 * 4
MOST_FILE_BYTES = 2 << 30
_ASSUMED = 0.4  # a confidence, under the half that makes a joint valid
_REFLECTION = np.array([1.0, 1.0, -1.0])


def check_size(bodies: int, frames: int, joints: int) -> None:
    """Readers call this on a header's claims, before they allocate anything."""
    total = bodies * frames
    if bodies > MOST_BODIES or total > MOST_FRAMES or joints > MOST_JOINTS:
        raise FileFault(
            f"{bodies:,} bodies x {frames:,} frames x {joints:,} joints is past the limit of "
            f"{MOST_BODIES} bodies, {MOST_FRAMES:,} frames in all and {MOST_JOINTS:,} joints"
        )
    if total * joints * 3 > MOST_VALUES:
        raise FileFault(f"{total * joints * 3:,} coordinates is past the limit of {MOST_VALUES:,}")


@dataclass(frozen=True)
class Tracks:
    """What every reader returns: a file's own joints and units. None is what it does not say."""

    points: Float[np.ndarray, "bodies frames joints 3"]
    names: tuple[str, ...] | None = None
    joints: tuple[str, ...] | None = None
    """Our names for `names`, where the format tells more than their spelling does."""
    layout: str | None = None
    """Set by formats that fix their joints, and with them their up axis and handedness."""
    units: str | None = None
    """m, cm, mm or in, or "any" for a format whose files have arbitrary scales."""
    clock: Clock | None = None
    counter: Clock | None = None
    """Frame numbers."""
    confidence: Float[np.ndarray, "bodies frames joints"] | None = None
    """Zero for a lost joint."""
    identities: Int[np.ndarray, "bodies frames"] | None = None
    """The tracker's id for what each slot holds. Without them, each slot is one id."""
    keeps_order: bool = False
    """People come in the order of their ids' first rows, and not the most seen first."""
    has_ghosts: bool = False
    may_be_batch: bool = False
    """Nothing says that the first axis counts people."""
    hand_states: Int[np.ndarray, "bodies frames 2"] | None = None
    level_up: str | None = None
    """For a format that holds a calibrated world's axes, the one that is usually vertical."""
    rest_pose: Float[np.ndarray, "joints 3"] | None = None
    """A rig's."""
    notes: tuple[str, ...] = ()
    rivals: tuple["Tracks", ...] = ()
    """Other ways to read the same numbers, to be tried in order if this one shows no body."""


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
    assumptions: Assumptions = field(default_factory=Assumptions)
    """The part of that on which results depend."""

    @property
    def to_right_handed(self) -> Float[np.ndarray, "3"]:
        """Signs that turn the input's axes right-handed, and back again."""
        return _REFLECTION if self.mirrored else np.ones(3)

    def observations(self) -> list[Observation]:
        return [
            Observation(
                positions * self.to_right_handed if self.mirrored else positions,
                self.times,
                confidence,
            )
            for positions, confidence in (
                _with_trunk(*body, self.up)
                for body in zip(self.positions, self.confidence, strict=True)
            )
        ]


def _with_trunk(
    positions: Float[np.ndarray, "frames 23 3"],
    confidence: Float[np.ndarray, "frames 23"],
    up: Float[np.ndarray, "3"],
) -> tuple[Float[np.ndarray, "frames 23 3"], Float[np.ndarray, "frames 23"]]:
    """Half a body does not show how its trunk leans, so that is taken to be upright."""
    seen = np.isfinite(positions[..., 0]).any(0)
    hips, shoulders = joints("hip"), joints("shoulder")
    if seen[Joint.SPINE_MID] or seen[hips].all() == seen[shoulders].all():
        return positions, confidence
    positions, confidence = positions.copy(), confidence.copy()
    lower, upper = ADULT_BONE_LENGTHS[joints("spine_mid", "spine_shoulder")]
    if seen[hips].all():
        waist = positions[:, hips].mean(1) + lower * up
        positions[:, Joint.SPINE_SHOULDER] = waist + upper * up
        confidence[:, Joint.SPINE_SHOULDER] = _ASSUMED
    else:
        waist = positions[:, Joint.SPINE_SHOULDER] - upper * up
    positions[:, Joint.SPINE_MID], confidence[:, Joint.SPINE_MID] = waist, _ASSUMED
    return positions, confidence
