"""Recovered motion, and its `.npz` file."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import IO

import numpy as np
from jaxtyping import Bool, Float, Int

from bioskel.errors import blaming
from bioskel.formats.arrays import load_npz
from bioskel.recording import Recording
from kinematics import ANGLE_INDEX, AXES, JOINT_NAMES, PARENTS, REST_DIRECTIONS, Limits, Motion

FORMAT_VERSION = 1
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

    @classmethod
    def assemble(
        cls, recording: Recording, motions: Sequence[Motion], limits: Limits
    ) -> "Recovered":
        bodies = Motion(*map(np.stack, zip(*motions, strict=True)))
        signs = recording.to_right_handed.astype(np.float32)
        return cls(
            positions=bodies.positions * signs,
            angles=bodies.angles,
            root_rotation=bodies.root_rotation * signs[:, None],
            valid=bodies.valid & recording.tracked,
            present=bodies.present,
            bone_lengths=bodies.bone_lengths,
            limits=limits,
            times=recording.times,
            up=recording.up,
            hand_states=recording.hand_states,
        )

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.root_rotation[0, 0]) < 0)

    @property
    def fps(self) -> float:
        duration = self.times[-1] - self.times[0]
        return float((len(self.times) - 1) / duration) if duration else 30.0

    def degrees(self, name: str) -> Float[np.ndarray, "bodies frames"]:
        """One angle by its anatomical name, such as `knee_flexion_left`."""
        if name not in ANGLE_INDEX:
            raise ValueError(f"no angle is named {name!r}; the angles are {', '.join(ANGLE_INDEX)}")
        return np.degrees(self.angles[:, :, *ANGLE_INDEX[name]])


def write_npz(recovered: Recovered, file: IO[bytes]) -> None:
    np.savez(file, **vars(recovered), **_MODEL, allow_pickle=False)


def load_recovered(path: Path | str) -> Recovered:
    with blaming(path):
        arrays = load_npz(Path(path))
        if "format_version" not in arrays:
            raise ValueError("was not written by bioskel recover")
        if arrays["format_version"] > FORMAT_VERSION:
            raise ValueError(f"has format {arrays['format_version']}; upgrade bioskel to read it")
        return Recovered(**{field.name: arrays[field.name] for field in fields(Recovered)})
