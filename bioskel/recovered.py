"""Recovered motion, and its `.npz` file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from jaxtyping import Bool, Float, Int

from bioskel.assumptions import Assumptions
from bioskel.errors import FileFault, InputError, blaming
from bioskel.io.clock import DEFAULT_FPS
from bioskel.io.readers.arrays import load_npz
from bioskel.io.vertical import axis_name
from bioskel.measured import ANGLE_NAMES, measured_angles, observed_joints
from bioskel.recording import Recording
from kinematics import ANGLE_INDEX, AXES, JOINT_NAMES, PARENTS, REST_DIRECTIONS, Limits, Motion

if TYPE_CHECKING:
    from bioskel.analysis.angles import BodyAngles
    from bioskel.analysis.gravity import Gravity

FORMAT_VERSION = 1
ALREADY_RECOVERED = "already recovered"
NO_ZERO = np.full(len(ANGLE_NAMES), np.nan)
# A step between frames is a pause if it is longer than both of these.
_HOLE_SECONDS, _HOLE_STEPS = 0.25, 3.5
_FRAMES_IN_MEMORY = 1 << 14
_ANGLE_NAMES = np.full(AXES.shape[:2], "", f"U{max(map(len, ANGLE_INDEX))}")
for _name, _index in ANGLE_INDEX.items():
    _ANGLE_NAMES[_index] = _name
# With these a file can be rebuilt without bioskel.
_MODEL = {
    "format_version": np.array(FORMAT_VERSION),
    "parents": PARENTS,
    "joint_names": np.array(JOINT_NAMES),
    "angle_names": _ANGLE_NAMES,
    "axes": AXES,
    "rest_directions": REST_DIRECTIONS,
}


@dataclass(frozen=True)
class Recovered:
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

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.root_rotation[0, 0]) < 0)

    @cached_property
    def holes(self) -> Bool[np.ndarray, " steps"]:
        """The steps between frames in which the recording paused."""
        steps = np.diff(self.times)
        is_long = steps > _HOLE_SECONDS
        return is_long & (steps > _HOLE_STEPS * np.median(steps)) if is_long.any() else is_long

    @property
    def fps(self) -> float:
        """The mean rate while the tracker ran."""
        steps = np.diff(self.times)[~self.holes]
        return float(1 / steps.mean()) if len(steps) else DEFAULT_FPS

    @cached_property
    def gravity(self) -> "Gravity":
        """Which way is up, how surely, and from what evidence."""
        from bioskel.analysis.gravity import find_gravity

        return find_gravity(self)

    @cached_property
    def body_angles(self) -> "list[BodyAngles]":
        """Every named angle, as a clinician reads it, with the body upright on the floor."""
        from bioskel.analysis.angles import read_angles

        return read_angles(self)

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


_ADDED_FIELDS = ("observed", "angle_measured", "angle_uncertainty", "standing_zero")
_FIELDS = [each.name for each in fields(Recovered) if each.name != "assumptions"]


@lru_cache(4096)
def npy_header(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    description = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header := BytesIO(), description)
    return header.getvalue()


def write_npz(recovered: Recovered, file: IO[bytes]) -> None:
    """As `np.savez` would, which takes longer over a short clip than its recovery does."""
    arrays = {name: np.asarray(getattr(recovered, name)) for name in _FIELDS} | _MODEL
    arrays["assumptions"] = np.array(recovered.assumptions.to_text())
    target = BytesIO() if recovered.present.size < _FRAMES_IN_MEMORY else file
    # Held poses shrink to nothing; moving ones hardly shrink.
    compression = ZIP_DEFLATED if recovered.present.mean() < 0.5 else ZIP_STORED
    with ZipFile(target, "w") as archive:
        for name, array in arrays.items():
            content = b"".join([npy_header(array.dtype, array.shape), array.ravel().data])
            archive.writestr(ZipInfo(f"{name}.npy"), content, compression)
    if isinstance(target, BytesIO) and target is not file:
        file.write(target.getbuffer())


def load_recovered(path: Path | str) -> Recovered:
    with blaming(path):
        arrays = load_npz(Path(path))
        if (
            version := arrays.get("format_version", np.zeros(0))
        ).shape or version.dtype.kind != "i":
            raise FileFault("was not written by bioskel recover")
        if version > FORMAT_VERSION:
            raise FileFault(f"has format {version}; upgrade bioskel to read it")
        if missing := [name for name in _FIELDS if name not in (*arrays, *_ADDED_FIELDS)]:
            raise FileFault(f"was not written by bioskel recover: it has no {missing[0]}")
        assumptions = Assumptions(up=axis_name(arrays["up"]))  # All that 0.2.0 stored of them.
        if "assumptions" in arrays:
            assumptions = Assumptions.from_text(str(arrays["assumptions"]))
    if "observed" not in arrays:  # Version 0.1.0 stored only what was valid.
        ever = arrays["valid"].any(1, keepdims=True)
        arrays["observed"] = ever & arrays["present"][..., None]
    if "angle_measured" not in arrays:
        arrays["angle_measured"] = measured_angles(arrays["observed"])
    arrays.setdefault("angle_uncertainty", np.full_like(arrays["angles"], np.nan))
    arrays.setdefault("standing_zero", NO_ZERO.copy())
    return Recovered(**{name: arrays[name] for name in _FIELDS}, assumptions=assumptions)
