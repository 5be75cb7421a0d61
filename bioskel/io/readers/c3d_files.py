"""C3D files whose points are joints."""

import warnings
from pathlib import Path

import numpy as np

from bioskel.errors import FileFault, parsing
from bioskel.io.clock import Clock
from bioskel.io.marks import INFERRED, confidence_of
from bioskel.io.readers.headings import UNIT_WORDS
from bioskel.io.tracks import Tracks, check_size

_RESIDUAL = 3


def read_c3d(path: Path) -> Tracks:
    import c3d

    # The library warns of every optional section that a file lacks.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"), parsing():
        reader = c3d.Reader(file)
        frames, count, first = (
            int(reader.frame_count),
            int(reader.point_used),
            int(reader.first_frame),
        )
        check_size(1, frames, count)
        if not count:
            raise FileFault("holds no points")
        names = tuple(str(label).strip() for label in np.ravel(reader.point_labels)[:count])
        rows = [points for _, points, _ in reader.read_frames(analog_transform=False)]
        rate, unit = float(reader.point_rate), reader.get("POINT:UNITS")
        is_own = reader.get("MANUFACTURER:ASSUMPTIONS") is not None
        units = (
            UNIT_WORDS.get(unit.string_value.strip().lower()) if unit and unit.dimensions else None
        )
    if not 0 < frames <= len(rows) or len(names) < count:
        raise FileFault(f"truncated: it has {len(rows)} of the {frames} frames in its header")
    values = np.array(rows)[None]
    points = np.where(values[..., _RESIDUAL, None] < 0, np.nan, values[..., :3])
    numbers = np.arange(len(rows), dtype=float) + max(first - 1, 0)
    clock = Clock(numbers, 1 / rate) if rate > 0 else None
    # Other programs give every filtered point a residual of zero, so it says nothing there.
    confidence = confidence_of(INFERRED * (values[..., _RESIDUAL] == 0)) if is_own else None
    return Tracks(
        points, names=names, units=units, clock=clock, confidence=confidence, level_up="+z"
    )
