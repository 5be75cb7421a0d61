"""CSV for spreadsheets, and TRC for OpenSim. An absent person's cells are empty."""

from collections.abc import Sequence
from typing import IO

import numpy as np
from jaxtyping import Float

from bioskel.recovered import Recovered
from kinematics import ANGLE_INDEX, JOINT_NAMES, Joint

_DISTINCT = JOINT_NAMES[: Joint.GIRDLE_LEFT]
_ROWS_AT_ONCE = 4096


def upright_axes(recovered: Recovered) -> Float[np.ndarray, "3 3"]:
    """Rows that take the input's axes to right-handed ones with y up."""
    up = recovered.up
    across = np.array([1.0, 0.0, 0.0]) if abs(up[0]) < 0.5 else np.array([0.0, -up[0], 0.0])
    return np.stack([across, up, np.cross(across, up) * (-1 if recovered.mirrored else 1)])


def _write_rows(file: IO[bytes], rows: np.ndarray, formats: list[str], delimiter: str) -> None:
    line = delimiter.join(formats) + "\n"
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        text = "".join(line % tuple(row) for row in rows[start : start + _ROWS_AT_ONCE].tolist())
        file.write(text.replace("nan", "").encode())


def write_csv(recovered: Recovered, file: IO[bytes]) -> None:
    """A row for each body and frame: angles in degrees, positions in metres, then `valid`."""
    positions = [f"{joint}_{axis}" for joint in _DISTINCT for axis in "xyz"]
    flags = [f"{joint}_valid" for joint in _DISTINCT]
    header = ["body", "frame", "time_s", *ANGLE_INDEX, *positions, *flags]
    formats = ["%d", "%d", "%.6f"] + ["%.3f"] * len(ANGLE_INDEX) + ["%.5f"] * len(positions)
    file.write(",".join(header).encode() + b"\n")
    frames = np.arange(len(recovered.times))
    angles = np.stack([recovered.degrees(name) for name in ANGLE_INDEX], -1)
    for body, present in enumerate(recovered.present):
        pose = np.c_[
            angles[body], recovered.positions[body, :, : len(_DISTINCT)].reshape(len(frames), -1)
        ]
        pose[~present] = np.nan
        valid = recovered.valid[body, :, : len(_DISTINCT)]
        rows = np.c_[np.full(len(frames), body + 1), frames, recovered.times, pose, valid]
        _write_rows(file, rows, formats + ["%d"] * len(flags), ",")


def write_trc(recovered: Recovered, body: int, file: IO[bytes]) -> None:
    """Joints as markers, in metres, turned so that y is up as OpenSim expects."""
    frames, rate = len(recovered.times), f"{recovered.fps:.6g}"
    header: list[Sequence[object]] = [
        ["PathFileType", 4, "(X/Y/Z)", "bioskel.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"]
        + ["OrigDataRate", "OrigDataStartFrame", "OrigNumFrames"],
        [rate, rate, frames, len(_DISTINCT), "m", rate, 1, frames],
        ["Frame#", "Time", *(cell for joint in _DISTINCT for cell in (joint, "", ""))],
        ["", "", *(f"{axis}{k + 1}" for k in range(len(_DISTINCT)) for axis in "XYZ")],
        [],
    ]
    file.write("".join("\t".join(map(str, cells)) + "\n" for cells in header).encode())
    markers = recovered.positions[body, :, : len(_DISTINCT)] @ upright_axes(recovered).T
    markers[~recovered.present[body]] = np.nan
    rows = np.c_[np.arange(frames) + 1, recovered.times, markers.reshape(frames, -1)]
    _write_rows(file, rows, ["%d"] + ["%.6f"] * (rows.shape[1] - 1), "\t")
