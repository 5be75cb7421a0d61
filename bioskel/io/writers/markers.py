"""Joints as markers, in TRC and C3D: x forward, y up and z to the right, as in OpenSim."""

import warnings
from collections.abc import Sequence
from typing import IO

import numpy as np
from jaxtyping import Float, Int

from bioskel.io.marks import MEASURED, UNTRACKED, marked
from bioskel.io.readers.trc import OWN_DECIMALS, OWN_NAME
from bioskel.io.writers.exported import ExportedBody
from bioskel.io.writers.tables import DISTINCT, blocks, write_rows
from kinematics import joints

TO_OPENSIM = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
"""From forward, left and up."""


# In the pelvis of OpenSim's generic model, in metres: the right hip, and the iliac spines. Two hips
# alone hold that pelvis too loosely, so these four are made from ours.
RIGHT_HIP = np.array([-0.0563, -0.0785, 0.0773])
PELVIS_MARKERS = {
    "RASI": (0.0095, 0.0181, 0.1285),
    "LASI": (0.0095, 0.0181, -0.1285),
    "RPSI": (-0.155, 0.035, 0.045),
    "LPSI": (-0.155, 0.035, -0.045),
}
NAMES = (*DISTINCT, *PELVIS_MARKERS)
# C3D holds text in rows of under 256 letters.
_C3D_ROW = 200


def _markers(
    export: ExportedBody, frames: np.ndarray
) -> tuple[Float[np.ndarray, "frames 25 3"], Int[np.ndarray, "frames 25"]]:
    """Their places, NaN where not tracked, and their states."""
    upright, rows, states = export.body.upright, export.rows_at(frames), export.states(frames)
    points, pelvis = (export.between(x, rows) for x in (upright.positions, export.body.pelvis))
    hips, width = points[:, joints("hip")], np.ptp(upright.positions[0, joints("hip")], axis=0)
    spines = np.array(list(PELVIS_MARKERS.values())) - RIGHT_HIP * [1, 1, 0]
    spines[:, 2] *= np.linalg.norm(width) / 2 / RIGHT_HIP[2]
    spines = hips.mean(1, keepdims=True) + spines @ TO_OPENSIM @ pelvis.mT
    of_hips = states[:, joints("hip")].max(-1, keepdims=True).repeat(len(PELVIS_MARKERS), -1)
    states = np.c_[states[:, : len(DISTINCT)], of_hips]
    places = np.concatenate([points[:, : len(DISTINCT)], spines], 1) @ TO_OPENSIM.T
    return np.where(states[..., None] == UNTRACKED, np.nan, places), states


def write_trc(export: ExportedBody, file: IO[bytes]) -> None:
    times, rate = export.recovered.times, f"{export.recovered.fps:.6g}"
    header: list[Sequence[object]] = [
        ["PathFileType", 4, "(X/Y/Z)", f"{OWN_NAME} {export.statement}"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"]
        + ["OrigDataRate", "OrigDataStartFrame", "OrigNumFrames"],
        [rate, rate, len(times), len(NAMES), "m", rate, 1, len(times)],
        ["Frame#", "Time", *(cell for joint in NAMES for cell in (joint, "", ""))],
        ["", "", *(f"{axis}{k + 1}" for k in range(len(NAMES)) for axis in "XYZ")],
        [],
    ]
    file.write("".join("\t".join(map(str, cells)) + "\n" for cells in header).encode())
    formats = ["%d", "%.6f", *[f"%.{OWN_DECIMALS}f", "%.6f", "%.6f"] * len(NAMES)]
    for block in blocks(len(times)):
        places, states = _markers(export, block)
        places[..., 0] = marked(places[..., 0], states, OWN_DECIMALS)
        rows = np.c_[block + 1, times[block], places.reshape(len(block), -1)]
        # OpenSim refuses a row whose last cells are empty.
        write_rows(file, rows, formats, "\t", "NaN")


def write_c3d(export: ExportedBody, file: IO[bytes]) -> None:
    """In millimetres. As the format has it, a point's residual is positive where it was measured,
    zero where it was inferred, and negative where it is missing."""
    import c3d

    rate, frames = export.even_frames()
    writer, no_analog = c3d.Writer(point_rate=rate, point_units="mm"), np.zeros((0, 0))
    maker, count = writer.get_create("MANUFACTURER"), 1 + len(export.statement) // _C3D_ROW
    maker.add_str("SOFTWARE", "", "bioskel", len("bioskel"))
    maker.add_str("ASSUMPTIONS", "", export.statement.ljust(count * _C3D_ROW), _C3D_ROW, count)
    writer.set_point_labels(NAMES)
    writer.set_screen_axis("+X", "+Y")
    for block in blocks(len(frames)):
        places, states = _markers(export, frames[block])
        residuals = np.select([states == MEASURED, states == UNTRACKED], [1.0, -1.0])[..., None]
        points = np.concatenate([np.nan_to_num(1000 * places), residuals, 0 * residuals], -1)
        for frame in points.astype(np.float32):
            writer.add_frames((frame, no_analog))
    # The library warns that there is no analog data.
    with warnings.catch_warnings(action="ignore"):
        writer.write(file)
