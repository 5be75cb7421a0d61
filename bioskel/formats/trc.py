"""TRC marker files whose markers are joints."""

from pathlib import Path

import numpy as np

from bioskel.formats.tables import check_complete, find_start, numbers, read_rows, split_line
from bioskel.joint_names import plain
from bioskel.recording import Tracks, check_size


def read_trc(path: Path) -> Tracks:
    keys = find_start(path, lambda cells: "numframes" in map(plain, cells))
    start = find_start(path, lambda cells: [plain(cell) for cell in cells[:2]] == ["frame", "time"])
    if keys is None or start is None:
        raise ValueError("no TRC header with NumFrames, and Frame# and Time")
    with path.open(encoding="utf-8-sig") as file:
        line = [file.readline() for _ in range(keys.line + 2)][-1]
    header = dict(zip(map(plain, keys.cells), split_line(line, keys.delimiter), strict=False))
    names, frames = [cell for cell in start.cells[2:] if cell], int(header["numframes"])
    check_size(1, frames, len(names))
    width = 2 + 3 * len(names)
    start = start._replace(cells=["value"] * width)
    check_complete(path, start)
    table = read_rows(path, start._replace(cells=[*start.cells, ""]), skip=2)
    if len(table) < frames:
        raise ValueError(f"truncated: it has {len(table)} of the {frames} frames in its header")
    values = np.stack([numbers(table, column, start) for column in range(1, width)], -1)
    return Tracks(
        values[:, 1:].reshape(1, len(values), -1, 3),
        names=tuple(names),
        units=header.get("units", "").lower() or None,
        times=values[:, 0],
    )
