"""Rows of numbers with no header. Where the joints lie in a row is left to their proportions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from bioskel.errors import FileFault
from bioskel.io.clock import Clock
from bioskel.io.readers.confidence import unnamed_confidence
from bioskel.io.tracks import MOST_JOINTS, Tracks

_MSRC_COLUMNS = 81
_MOST_LEADING, _MOST_TRAILING, MOST_PER_JOINT, _FEWEST_JOINTS = 4, 3, 14, 6
# Whole numbers that rise by no more than this count frames; by more, they are a clock.
_LARGEST_FRAME_STEP = 5

Table = Float[np.ndarray, "rows columns"]


def read_bare_numbers(
    values: Table, lines: np.ndarray | None = None, notes: tuple[str, ...] = ()
) -> Tracks:
    """The simplest reading, with the others as its rivals."""
    # MSRC-12 has microseconds, then x, y, z and a w that is no confidence.
    if values.shape[1] == _MSRC_COLUMNS and (len(values) < 2 or 1e4 < _step(values[:, 0]) < 1e5):
        points = values[:, 1:].reshape(1, len(values), -1, 4)[..., :3]
        clock = Clock(values[:, 0], 1e-6, lines)
        return Tracks(points, layout="kinect20", units="m", clock=clock, notes=notes)
    readings = list(_readings(values, lines, notes))
    if not readings:
        raise FileFault(f"has no header, and {values.shape[1]} columns are not x, y, z of joints")
    return replace(readings[0], rivals=tuple(readings[1:]))


def _step(column: np.ndarray) -> float:
    steps = np.diff(column[np.isfinite(column)])
    return float(np.median(steps)) if len(steps) else 0.0


def _is_no_coordinate(column: np.ndarray) -> bool:
    """A time or a number of some kind: it hardly ever falls."""
    return bool((np.diff(column[np.isfinite(column)]) < 0).sum() <= len(column) // 25)


def _timing(leading: Table, lines: np.ndarray | None) -> tuple[Clock | None, Clock | None]:
    clock = counter = None
    for column in leading.T:
        known = column[np.isfinite(column)]
        if len(np.unique(known)) < 3:
            continue
        if (known == known.round()).all() and 0 < _step(column) <= _LARGEST_FRAME_STEP:
            counter = counter or Clock(column, None, lines)
        elif _step(column) > 0 or known[0] > 1e9:
            clock = clock or Clock(column, None, lines)
    return clock, counter


def _readings(values: Table, lines: np.ndarray | None, notes: tuple[str, ...]) -> Iterator[Tracks]:
    rows, columns = values.shape
    leading = next(
        k
        for k in range(_MOST_LEADING + 1)
        if k == _MOST_LEADING or not _is_no_coordinate(values[:, k])
    )
    for trail in range(_MOST_TRAILING + 1):
        for lead in range(leading + 1):
            for size in range(3, MOST_PER_JOINT + 1):
                count, left = divmod(columns - lead - trail, size)
                if left or not _FEWEST_JOINTS <= count <= MOST_JOINTS:
                    continue
                cells = values[None, :, lead : columns - trail].reshape(1, rows, count, size)
                ends = (*range(lead), *range(columns - trail, columns))
                timing = [k for k in ends if _is_no_coordinate(values[:, k])]
                clock, counter = _timing(values[:, timing], lines)
                place = (f"the joints are in columns {lead + 1} to {columns - trail}",) * bool(ends)
                for tracks in split_joints(cells):
                    all_notes = (*notes, *place, *tracks.notes)
                    yield replace(tracks, clock=clock, counter=counter, notes=all_notes)


def split_joints(cells: Float[np.ndarray, "bodies frames joints values"]) -> Iterator[Tracks]:
    """x, y and z come first among a joint's values, or last, or after its number."""
    size = cells.shape[-1]
    for offset in dict.fromkeys((0, size - 3, min(1, size - 3))):
        points = cells[..., offset : offset + 3]
        extras = np.delete(cells, range(offset, offset + 3), -1) if offset else cells[..., 3:]
        some = points[:, :: 1 + points.shape[1] // 200]
        # A tracking state or a joint's number could pass for a flat body's depth.
        is_label = ((some == some.round()) & (some >= 0) & (some < 100) | np.isnan(some)).all(
            (0, 1, 2)
        )
        if size == 3 or not is_label.any():
            confidence, notes = unnamed_confidence(extras)
            yield Tracks(points, confidence=confidence, notes=notes)
