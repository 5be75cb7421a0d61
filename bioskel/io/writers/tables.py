"""CSV for spreadsheets. What was not measured is left blank."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from bioskel.data.clinical.zero import describe_zero
from bioskel.data.measured import ANGLE_NAMES
from bioskel.data.recovered import Recovered
from kinematics import ANGLE_INDEX, DISTINCT_JOINTS, JOINT_NAMES

DISTINCT = JOINT_NAMES[:DISTINCT_JOINTS]
_ROWS_AT_ONCE = 4096


def write_rows(
    file: IO[bytes],
    rows: np.ndarray,
    formats: list[str],
    delimiter: str,
    blank: str,
    remark: str = "",
) -> None:
    """`remark` ends the first row."""
    line = delimiter.join(formats) + "\n"
    text = "".join(line % tuple(row) for row in rows.tolist()).replace("nan", blank)
    file.write(text.replace("\n", f"{remark}\n", 1).encode())


def blocks(frames: int) -> Iterator[np.ndarray]:
    return (np.arange(k, min(k + _ROWS_AT_ONCE, frames)) for k in range(0, frames, _ROWS_AT_ONCE))


def write_csv(recovered: Recovered, file: IO[bytes]) -> None:
    """A row for each body and frame. The first row's last cell says what was assumed."""
    own, further = ANGLE_NAMES[: len(ANGLE_INDEX)], ANGLE_NAMES[len(ANGLE_INDEX) :]
    formats = {"body": "%d", "frame": "%d", "time_s": "%.6f"} | dict.fromkeys(own, "%.3f")
    formats |= {f"{joint}_{axis}": "%.5f" for joint in DISTINCT for axis in "xyz"}
    formats |= {f"{joint}_valid": "%d" for joint in DISTINCT}
    formats |= {f"{angle}_uncertainty": "%.2f" for angle in own} | dict.fromkeys(further, "%.3f")
    formats |= {f"{angle}_uncertainty": "%.2f" for angle in further}
    formats |= {f"{angle}_measured": "%d" for angle in ANGLE_NAMES} | {"assumptions": ""}
    file.write(",".join(formats).encode() + b"\n")
    statement = recovered.assumptions.to_text(describe_zero(recovered), str(recovered.gravity))
    for number, body in enumerate(recovered.body_angles):
        for frames in blocks(len(recovered.times)):
            rows, at = body.upright.nearest(frames), (number, frames, slice(len(DISTINCT)))
            present = recovered.present[number, frames, None]
            degrees, doubt = (
                np.split(np.where(body.tracked[rows] & present, x[rows], np.nan), [len(own)], -1)
                for x in (body.degrees, body.uncertainty)
            )
            points = np.where(recovered.observed[at][..., None], recovered.positions[at], np.nan)
            start = np.c_[np.full(len(frames), number + 1), frames, recovered.times[frames]]
            joints = np.c_[points.reshape(len(frames), -1), recovered.valid[at]]
            cells = np.c_[start, degrees[0], joints, doubt[0], degrees[1], doubt[1]]
            cells = np.c_[cells, body.measured[rows] & present]
            write_rows(file, cells, list(formats.values()), ",", "", statement)
            statement = ""
