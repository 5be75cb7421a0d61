"""What recovery stores. `Recovered` adds what is worked out from it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from bioskel.data.assumptions import Assumptions
from bioskel.data.measured import ANGLE_NAMES
from bioskel.options import DEFAULT_FPS
from kinematics import Limits

NO_ZERO = np.full(len(ANGLE_NAMES), np.nan)
# A step between frames is a pause if it is longer than both of these.
_HOLE_SECONDS, _HOLE_STEPS = 0.25, 3.5
# Recovery slows an angle down as it nears a limit, and may leave it these radians short.
_TOUCHING = 1e-3


@dataclass(frozen=True)
class RecoveredArrays:
    """Metres and radians, on the input's own axes, frame for frame with the input."""

    positions: Float[np.ndarray, "bodies frames 23 3"]
    angles: Float[np.ndarray, "bodies frames 23 3"]
    root_rotation: Float[np.ndarray, "bodies frames 3 3"]
    """From the pelvis's axes to the input's. It includes the reflection if those are mirrored."""
    valid: Bool[np.ndarray, "bodies frames 23"]
    """The joint was observed and believed; elsewhere it is inferred."""
    present: Bool[np.ndarray, "bodies frames"]
    """False during a long absence, when the nearest pose is held."""
    bone_lengths: Float[np.ndarray, "bodies 23"]
    limits: Limits
    times: Float[np.ndarray, " frames"]
    up: Float[np.ndarray, "3"]
    hand_states: Int[np.ndarray, "bodies frames 2"]
    observed: Bool[np.ndarray, "bodies frames 23"]
    """The tracker gave the joint, here or across a short gap. Elsewhere its place is made up."""
    angle_measured: Bool[np.ndarray, "bodies frames 23 3"]
    """The joints that show the angle were observed. Elsewhere it is only a guess."""
    angle_uncertainty: Float[np.ndarray, "bodies frames 23 3"]
    """One standard deviation. NaN in files from before it was estimated."""
    standing_zero: Float[np.ndarray, " named_angles"] = field(
        default_factory=NO_ZERO.copy, kw_only=True
    )
    """What each named angle read in a calibration's standing trial. NaN without one."""
    assumptions: Assumptions = field(default_factory=Assumptions, kw_only=True)

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.root_rotation[0, 0]) < 0)

    def at_limit(self, frames: Any) -> Bool[np.ndarray, "*frames 23 3"]:
        """Where a limit holds an angle back, so that the person may have gone farther. `frames`
        index the bodies and frames."""
        angles, low, high = self.angles[frames], self.limits[..., 0], self.limits[..., 1]
        return (angles <= low + _TOUCHING) | (angles >= high - _TOUCHING)

    @cached_property
    def longest_step(self) -> float:
        """Frames that are more seconds apart have a pause between them."""
        steps = np.diff(self.times)
        if not (steps > _HOLE_SECONDS).any():
            return _HOLE_SECONDS
        return max(_HOLE_SECONDS, _HOLE_STEPS * float(np.median(steps)))

    @cached_property
    def holes(self) -> Bool[np.ndarray, " steps"]:
        """The steps between frames in which the recording paused."""
        return np.diff(self.times) > self.longest_step

    @property
    def fps(self) -> float:
        """The mean rate while the tracker ran."""
        steps = np.diff(self.times)[~self.holes]
        return float(1 / steps.mean()) if len(steps) else DEFAULT_FPS
