"""TRC marker files whose markers are joints."""

from itertools import islice
from pathlib import Path

import numpy as np

from bioskel.data.joint_names import plain
from bioskel.errors import FileFault
from bioskel.io.clock import Clock
from bioskel.io.marks import confidence_in
from bioskel.io.readers import tables
from bioskel.io.readers.headings import UNIT_WORDS
from bioskel.io.text import read_text
from bioskel.io.tracks import Tracks, check_size

# In the files that we write: the name in the first line, and the decimals of each marker's x.
OWN_NAME, OWN_DECIMALS = "bioskel.trc", 7


def read_trc(path: Path) -> Tracks:
    text = read_text(path)
    keys = tables.find_start(text, lambda cells: "numframes" in map(plain, cells))
    start = tables.find_start(text, lambda cells: [*map(plain, cells[:2])] == ["frame", "time"])
    if keys is None or start is None:
        raise FileFault("no TRC header with NumFrames, and Frame# and Time")
    line = next(islice(tables.lines_of(text), keys.line + 1, None), "")
    header = dict(
        zip(map(plain, keys.cells), tables.split_line(line, keys.delimiter), strict=False)
    )
    claimed = header.get("numframes", "").partition(".")[0]
    if not claimed.isdecimal() or len(claimed) > 20:
        raise FileFault(f"NumFrames is {claimed[:30]!r}, which is no count")
    names, frames = [cell for cell in start.cells[2:] if cell], int(claimed)
    check_size(1, frames, len(names))
    width = 2 + 3 * len(names)
    start = start._replace(cells=["value"] * width)
    tables.check_complete(start)
    table = tables.read_rows(start._replace(cells=[*start.cells, ""]), skip=2)
    if not names or len(table) < max(frames, 1):
        raise FileFault(f"truncated: it has {len(table)} of the {frames} frames in its header")
    values = np.stack([tables.numbers(table, column, start) for column in range(1, width)], -1)
    points = values[:, 1:].reshape(1, len(values), -1, 3)
    is_own = f"\t{OWN_NAME} " in next(iter(tables.lines_of(text)))
    return Tracks(
        points,
        names=tuple(names),
        units=UNIT_WORDS.get(header.get("units", "").lower()),
        clock=Clock(values[:, 0], 1.0, table.index.to_numpy()),
        confidence=confidence_in(points[..., 0], OWN_DECIMALS) if is_own else None,
        level_up="+y",
    )
