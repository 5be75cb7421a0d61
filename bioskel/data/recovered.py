"""Recovered motion, and the measures that are read from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from bioskel.checking import checked
from bioskel.data.assumptions import Assumptions
from bioskel.data.clinical.angles import BodyAngles, read_angles
from bioskel.data.clinical.gravity import Gravity, find_gravity
from bioskel.data.measured import ANGLE_NAMES, measured_angles, observed_joints
from bioskel.data.recording import REFLECTION, Recording, describe_extent
from bioskel.data.recovered_arrays import RecoveredArrays
from bioskel.errors import InputError
from kinematics import (
    DE_LEVA,
    HUMAN,
    Limits,
    Motion,
    Pose,
    Segment,
    TrackerKind,
    centre_of_mass,
    velocities,
)
from kinematics.model.mass import mass_shares

ALREADY_RECOVERED = "already recovered"
# The centre of mass is unknown while the joints that were not observed carry more of the mass than
# this. That allows for a tracker that has no hands or feet.
_MOST_UNOBSERVED_MASS = 0.05


@dataclass(frozen=True, repr=False)
class Recovered(RecoveredArrays):
    """Metres and radians, on the input's own axes, frame for frame with the input."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({describe_extent(len(self.positions), self.times)})"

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
            assumptions=replace(assumptions, tracker_kind=TrackerKind(bodies.tracker_kind[0])),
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

    def degrees_per_second(self, name: str) -> Float[np.ndarray, "bodies frames"]:
        """The velocity of `degrees`."""
        return velocities(self.degrees(name), self.times, -1, self.longest_step)

    def velocities(self) -> Float[np.ndarray, "bodies frames 23 3"]:
        """Each joint's, in metres a second on the input's axes. NaN where it is not `observed`."""
        observed = np.where(self.observed[..., None], self.positions, np.nan)
        return velocities(observed, self.times, longest_step=self.longest_step)

    def centre_of_mass(
        self, segments: Sequence[Segment] = DE_LEVA["average"]
    ) -> Float[np.ndarray, "bodies frames 3"]:
        """By default from assumed population averages. NaN where joints that carry over 5% of the
        mass are not `observed`."""
        is_known = ~self.observed @ abs(mass_shares(segments, HUMAN)) <= _MOST_UNOBSERVED_MASS
        return np.where(is_known[..., None], centre_of_mass(self.positions, segments), np.nan)

    @property
    def pose(self) -> Pose:
        """For `kinematics`, whose axes are right-handed: z is negated if the input is mirrored."""
        signs = REFLECTION if self.mirrored else np.ones(3)
        root = self.positions[..., 0, :] * signs, self.root_rotation * signs[:, None]
        return Pose._make([*root, self.angles])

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


def check_pair(recording: Recording, recovered: Recovered) -> None:
    """For the functions that take a recording with its own recovery."""
    checked("recording", recording, Recording)
    checked("recovered", recovered, Recovered)
    if recovered.positions.shape != recording.positions.shape:
        raise InputError(
            f"recovered: its positions have shape {recovered.positions.shape}; expected "
            f"{recording.positions.shape}, as in {recording.path}"
        )
