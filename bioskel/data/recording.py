"""A recording, mapped onto the model's joints and ready for recovery."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int

from bioskel.data.assumptions import Assumptions
from kinematics import ADULT_BONE_LENGTHS, Joint, Observation, joints

_ASSUMED = 0.4  # a confidence, under the half that makes a joint valid
REFLECTION = np.array([1.0, 1.0, -1.0])


def describe_extent(bodies: int, times: Float[np.ndarray, " frames"]) -> str:
    people = "1 body" if bodies == 1 else f"{bodies} bodies"
    return f"{people}, {len(times)} frames in {times[-1] - times[0]:.2f} s"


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

    def __repr__(self) -> str:
        return (
            f"Recording({str(self.path)!r}: {describe_extent(len(self.positions), self.times)}, "
            f"{self.tracked.sum()} of {len(self.tracked)} joints tracked)"
        )

    @property
    def to_right_handed(self) -> Float[np.ndarray, "3"]:
        """Signs that turn the input's axes right-handed, and back again."""
        return REFLECTION if self.mirrored else np.ones(3)

    def observations(self) -> list[Observation]:
        return [
            Observation(
                positions * self.to_right_handed if self.mirrored else positions,
                self.times,
                confidence,
                self.assumptions.tracker_kind,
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
