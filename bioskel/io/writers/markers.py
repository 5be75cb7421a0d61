"""Joints as markers, in TRC and C3D: x forward, y up and z to the right, as in OpenSim."""

import warnings
from collections.abc import Sequence
from typing import IO

import numpy as np
from jaxtyping import Float

from bioskel.analysis.angles import BodyAngles
from bioskel.io.writers.tables import DISTINCT, blocks, write_rows
from bioskel.recovered import Recovered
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


def _markers(
    recovered: Recovered, number: int, body: BodyAngles, frames: np.ndarray
) -> Float[np.ndarray, "frames 25 3"]:
    rows, observed = body.upright.nearest(frames), recovered.observed[number, frames]
    points = np.where(observed[..., None], body.upright.positions[rows], np.nan)
    hips, width = points[:, joints("hip")], np.ptp(body.upright.positions[0, joints("hip")], axis=0)
    spines = np.array(list(PELVIS_MARKERS.values())) - RIGHT_HIP * [1, 1, 0]
    spines[:, 2] *= np.linalg.norm(width) / 2 / RIGHT_HIP[2]
    spines = hips.mean(1, keepdims=True) + spines @ TO_OPENSIM @ body.pelvis[rows].mT
    return np.concatenate([points[:, : len(DISTINCT)], spines], 1) @ TO_OPENSIM.T


def write_trc(recovered: Recovered, number: int, body: BodyAngles, file: IO[bytes]) -> None:
    frames, rate = len(recovered.times), f"{recovered.fps:.6g}"
    header: list[Sequence[object]] = [
        ["PathFileType", 4, "(X/Y/Z)", "bioskel.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"]
        + ["OrigDataRate", "OrigDataStartFrame", "OrigNumFrames"],
        [rate, rate, frames, len(NAMES), "m", rate, 1, frames],
        ["Frame#", "Time", *(cell for joint in NAMES for cell in (joint, "", ""))],
        ["", "", *(f"{axis}{k + 1}" for k in range(len(NAMES)) for axis in "XYZ")],
        [],
    ]
    file.write("".join("\t".join(map(str, cells)) + "\n" for cells in header).encode())
    for block in blocks(recovered):
        markers = _markers(recovered, number, body, block).reshape(len(block), -1)
        rows = np.c_[block + 1, recovered.times[block], markers]
        # OpenSim refuses a row whose last cells are empty.
        write_rows(file, rows, ["%d"] + ["%.6f"] * (rows.shape[1] - 1), "\t", "NaN")


def write_c3d(recovered: Recovered, number: int, body: BodyAngles, file: IO[bytes]) -> None:
    """In millimetres. A negative residual marks a joint that was not observed."""
    import c3d

    writer, no_analog = c3d.Writer(point_rate=recovered.fps, point_units="mm"), np.zeros((0, 0))
    writer.get_create("MANUFACTURER").add_str("SOFTWARE", "", "bioskel", len("bioskel"))
    writer.set_point_labels(NAMES)
    writer.set_screen_axis("+X", "+Y")
    for block in blocks(recovered):
        markers = 1000 * _markers(recovered, number, body, block)
        residuals = -np.isnan(markers[..., :1]).astype(float)
        points = np.concatenate([np.nan_to_num(markers), residuals, 0 * residuals], -1)
        for frame in points.astype(np.float32):
            writer.add_frames((frame, no_analog))
    # The library warns that there is no analog data.
    with warnings.catch_warnings(action="ignore"):
        writer.write(file)
