"""Which frame each row of a table belongs to. Frames come in the order that the file has them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Int

from bioskel.errors import FileFault
from bioskel.io.clock import Clock
from bioskel.io.readers.stamps import (
    choose_clock,
    find_frame_key,
    stated_unit,
    time_keys,
    written_seconds,
)
from bioskel.io.readers.tables import TableStart, numbers, texts

if TYPE_CHECKING:
    import pandas as pd

Rows = Int[np.ndarray, " rows"]


class RowFrames(NamedTuple):
    """The frame of each row of a table, and the frames' times and numbers."""

    of_row: Rows
    clock: Clock | None
    counter: Clock | None
    notes: tuple[str, ...] = ()


def _clock(table: "pd.DataFrame", start: TableStart, key: str) -> Clock:
    column, lines = start.cells.index(key), table.index.to_numpy()
    try:
        return Clock(numbers(table, column, start), stated_unit(key), lines)
    except FileFault as fault:
        seconds = written_seconds(texts(table, column))
        return Clock(seconds, 1.0, lines, str(fault) if np.isnan(seconds).all() else None)


def find_frames(table: "pd.DataFrame", start: TableStart, series: Rows, is_long: bool) -> RowFrames:
    """`series` tells each row's body and joint. One series has one row in a frame."""
    candidates = ((_clock(table, start, key), sure) for key, sure in time_keys(start.cells))
    clock, frame_key = choose_clock(candidates, series), find_frame_key(start.cells)
    counter = None if frame_key is None else _clock(table, start, frame_key)
    keys = [each.values for each in (counter, clock) if each is not None]
    notes: tuple[str, ...] = ()
    if np.ptp(series) == 0:
        frame = np.arange(len(series))
    elif (key := next((k for k in keys if _marks_frames(k, series, is_long)), None)) is not None:
        frame = np.unique(key, return_inverse=True)[1]
    elif is_long and counter is not None and _is_complete(counter.values, series):
        frame = np.unique(counter.values, return_inverse=True)[1]
        notes = ("rows placed by their frame numbers",)
    else:
        frame = _in_file_order(series, [k for k in keys if not is_long or _is_shared(k)])
    first = np.unique(frame, return_index=True)[1]

    def by_frame(each: Clock | None) -> Clock | None:
        return each and each._replace(
            values=each.values[first], lines=table.index.to_numpy()[first]
        )

    return RowFrames(frame, by_frame(clock), by_frame(counter), notes)


def _is_shared(key: np.ndarray) -> bool:
    """Some programs stamp each joint's row as they write it."""
    return 4 * len(np.unique(key)) <= len(key)


def _marks_frames(key: np.ndarray, series: Rows, is_long: bool) -> bool:
    order = np.argsort(series, kind="stable")
    rises = (np.diff(key[order]) > 0) | (np.diff(series[order]) > 0)
    return bool(np.isfinite(key).all() and rises.all() and (not is_long or _is_shared(key)))


def _is_complete(numbers: np.ndarray, series: Rows) -> bool:
    """Whether frames are numbered in a row, each once: then no counter has wrapped or restarted."""
    pairs = np.unique(np.c_[numbers, series], axis=0)
    return len(pairs) == len(series) and bool((np.diff(np.unique(numbers)) == 1).all())


def _in_file_order(series: Rows, keys: list[np.ndarray]) -> Rows:
    """For times that repeat or step back, or none at all."""
    key = np.nan_to_num(keys[0]) if keys else np.zeros(len(series))
    order, counts = np.argsort(series, kind="stable"), np.unique(series, return_counts=True)[1]
    frame = np.zeros(len(series), int)
    if np.ptp(counts) == 0 and (np.ptp(key[order].reshape(len(counts), -1), axis=0) == 0).all():
        frame[order] = np.arange(len(series)) % counts[0]
        return frame
    seen: set[int] = set()
    for row, (each, is_new) in enumerate(
        zip(series.tolist(), np.r_[False, np.diff(key) != 0], strict=True)
    ):
        if is_new or each in seen:
            frame[row] = 1
            seen.clear()
        seen.add(each)
    return frame.cumsum()
