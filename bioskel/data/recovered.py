"""Recovered motion, and the measures that are read from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from bioskel.data.assumptions import Assumptions
from bioskel.data.clinical.angles import BodyAngles, read_angles
from bioskel.data.clinical.gravity import Gravity, find_gravity
from bioskel.data.measured import ANGLE_NAMES, measured_angles, observed_joints
from bioskel.data.recording import Recording
from bioskel.data.recovered_arrays import RecoveredArrays
from bioskel.errors import InputError
from kinematics import Limits, Motion

ALREADY_RECOVERED = "already recovered"


@dataclass(frozen=True)
class Recovered(RecoveredArrays):
    """Metres and radians, on the input's own axes, frame for frame with the input."""

    @classmethod
    def assemble(
        cls,
        recording: Recording,
        motions: Sequence[Motion],
        limits: Limits,
        standing_zero: np.ndarray,
        assumptions: Assumptions,
    ) -> "Recovered":
        """Takes over the motions' arrays."""
        bodies = Motion._make(
            np.stack(x) if x[1:] else x[0][None] for x in zip(*motions, strict=True)
        )
        if recording.mirrored:
            bodies.positions[:] *= recording.to_right_handed
            bodies.root_rotation[:] *= recording.to_right_handed[:, None]
        valid, seen = bodies.valid & recording.tracked, np.isfinite(recording.positions[..., 0])
        # Trackers such as MediaPipe guess at limbs that are out of the picture throughout.
        vouched = (recording.confidence >= 0.5).any(1) | valid.any(1)
        observed = (
            observed_joints(seen & vouched[:, None], recording.times) & bodies.present[..., None]
        )
        return cls(
            positions=bodies.positions,
            angles=bodies.angles,
            root_rotation=bodies.root_rotation,
            valid=valid,
            present=bodies.present,
            bone_lengths=bodies.bone_lengths,
            limits=limits,
            times=recording.times,
            up=recording.up,
            hand_states=recording.hand_states,
            observed=observed,
            angle_uncertainty=bodies.angle_uncertainty,
            angle_measured=measured_angles(observed & recording.tracked),
            standing_zero=standing_zero,
            assumptions=assumptions,
        )

    @cached_property
    def gravity(self) -> Gravity:
        """Which way is up, how surely, and from what evidence."""
        return find_gravity(self)

    @cached_property
    def body_angles(self) -> list[BodyAngles]:
        """Every named angle, as a clinician reads it, with the body upright on the floor."""
        return read_angles(self, self.gravity)

    def _by_frame(self, name: str, what: str, absent: float) -> np.ndarray:
        if name not in ANGLE_NAMES:
            raise InputError(f"no angle is named {name!r}; the angles are {', '.join(ANGLE_NAMES)}")
        column, values = ANGLE_NAMES.index(name), np.full(self.present.shape, absent)
        for own, body in zip(values, self.body_angles, strict=True):
            course = getattr(body, what)[:, column]
            own[body.upright.frames] = np.where(body.tracked[:, column], course, absent)
        return values

    def degrees(self, name: str) -> Float[np.ndarray, "bodies frames"]:
        """One angle by its name, such as `knee_flexion_left`. NaN where it is not tracked."""
        return self._by_frame(name, "degrees", np.nan)

    def uncertainty(self, name: str) -> Float[np.ndarray, "bodies frames"]:
        """One standard deviation of `degrees`, with the doubt of its zero and of gravity."""
        return self._by_frame(name, "uncertainty", np.nan)

    def measured(self, name: str) -> Bool[np.ndarray, "bodies frames"]:
        """False where `degrees` is inferred, or not tracked."""
        return self._by_frame(name, "measured", False)

    def as_recording(self, path: Path) -> Recording:
        """Stands in for the raw recording, where only this was kept."""
        positions = np.where(self.observed[..., None], self.positions, np.nan)
        tracked, confidence = self.valid.max((0, 1)), self.observed.astype(np.float32)
        notes = (ALREADY_RECOVERED, *self.assumptions.notes.values())
        return Recording(
            path,
            positions,
            self.times,
            confidence,
            tracked,
            self.hand_states,
            self.up,
            self.mirrored,
            notes,
            self.assumptions,
        )
