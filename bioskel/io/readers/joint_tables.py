"""Tables of joints: wide (a row a frame), long (a row a joint), or bare numbers."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bioskel.data.joint_names import holds_positions, plain
from bioskel.errors import FileFault
from bioskel.io.readers import headings, tables
from bioskel.io.readers.bare_numbers import read_bare_numbers
from bioskel.io.readers.bodies import assign_slots
from bioskel.io.readers.confidence import as_confidence, level_of
from bioskel.io.readers.headings import LEVEL, SCORE, find_column
from bioskel.io.readers.rows import Frames, find_frames
from bioskel.io.readers.stamps import find_frame_key, time_keys
from bioskel.io.readers.tables import Start, numbers
from bioskel.io.tracks import Tracks, check_size
from kinematics import median

if TYPE_CHECKING:
    import pandas as pd

_BODY_KEYS = tuple(
    who + end
    for who in ("body", "person", "skeleton", "tracking", "track", "user", "player", "pose")
    for end in ("", "id", "index", "idx")
    if end or who in ("body", "person")
)
_TRUTH = {"true": 1.0, "false": 0.0}


def find_joint_table(text: str) -> Start | None:
    def is_start(cells: list[str]) -> bool:
        return headings.is_numeric(cells) or headings.is_header(cells)

    start = tables.find_start(text, is_start)
    rewritten = headings.with_plain_header(text, start.line if start else None)
    return start if rewritten is text else tables.find_start(rewritten, is_start)


def read_joint_table(path: Path) -> Tracks:
    for sheet, text in tables.sheets(path):
        if start := find_joint_table(text):
            tables.check_complete(start)
            tracks = _bare(start) if headings.is_numeric(start.cells) else _headed(start)
            said = (f"sheet {sheet}",) if sheet else ()
            rivals = tuple(replace(each, notes=said + each.notes) for each in tracks.rivals)
            return replace(tracks, notes=said + tracks.notes, rivals=rivals)
    raise FileFault("no header such as knee_left_x or joint,x,y,z, and no row of numbers alone")


def _bare(start: Start) -> Tracks:
    table = tables.read_rows(start, skip=0)
    if table.empty:
        raise FileFault("no body in any frame")
    table = tables.with_lost_frames(table, start)
    values = np.stack([numbers(table, column, start) for column in table], -1)
    if not start.cells[-1] and np.isnan(values[:, -1]).all():
        values = values[:, :-1]
    lines = table.index.to_numpy()
    # pandas heads columns that have no names with their numbers.
    if np.array_equal(named := values[0, np.isfinite(values[0])], np.arange(len(named))):
        values, lines = values[1:], lines[1:]
    if not len(values):
        raise FileFault("no rows below the header")
    # With no header to mark the start, a damaged first row would pass for a title.
    notes = (f"the numbers start on line {lines[0]}",) if lines[0] > 1 else ()
    return read_bare_numbers(values, lines, notes)


def _headed(start: Start) -> Tracks:
    table, joints = tables.read_rows(start), headings.joint_columns(start.cells)
    is_long, body_column = joints.joint_column is not None, find_column(start.cells, _BODY_KEYS)
    has_time = any(sure for _, sure in time_keys(start.cells)) or find_frame_key(start.cells)
    if table.empty:
        raise FileFault("no rows below the header")
    if not has_time and not is_long:
        table = tables.with_lost_frames(table, start)
    values = np.stack([_values(table, start, fields) for fields in joints.columns.values()], 1)
    filled = np.isfinite(values[..., :3]).any((1, 2))
    if not filled.any():
        raise FileFault("no body in any frame")
    joint, names = np.zeros(len(table), int), list(joints.columns)
    if is_long:
        joint, names = _groups(table, joints.joint_column, filled)
    check_size(1, 1, len(names))
    body, _ = _groups(table, body_column, filled)
    frames = find_frames(table, start, body * len(names) + joint, is_long)
    # "id" is as often a row's number, so it is a body's only where rows share their times.
    other = find_column(start.cells, ("id",))
    if (
        body_column is None
        and other not in (None, joints.joint_column)
        and _shared_times(frames).any()
    ):
        body, _ = _groups(table, other, filled)
        frames = find_frames(table, start, body * len(names) + joint, is_long)

    count, frame = int(frames.of_row.max()) + 1, frames.of_row[filled]
    slot, identities = assign_slots(frame, body[filled], count, len(names))
    placed = np.full((len(identities), count, len(names), 4), np.nan)
    placed[slot, frame, joint[filled] if is_long else slice(None)] = values[
        filled, 0 if is_long else slice(None)
    ]
    _refuse_unnamed_people(placed[0, ..., :3], frames)
    order, joint_names = _joint_order(names)
    has_levels = any(LEVEL in fields for fields in joints.columns.values())
    return Tracks(
        placed[:, :, order, :3],
        names=joint_names,
        units=joints.units,
        clock=frames.clock,
        counter=frames.counter,
        confidence=as_confidence(placed[:, :, order, 3], has_levels),
        identities=identities,
        keeps_order=True,
        notes=frames.notes,
    )


def _values(table: "pd.DataFrame", start: Start, fields: dict[int, int]) -> np.ndarray:
    """One joint's x, y, z and confidence in each row."""

    def word(text: str) -> float:
        return _TRUTH.get(text.lower(), level_of(text))

    column = fields.get(LEVEL, fields.get(SCORE))
    stated = np.full(len(table), np.nan) if column is None else numbers(table, column, start, word)
    return np.stack([*(numbers(table, fields[axis], start) for axis in range(3)), stated], -1)


def _groups(
    table: "pd.DataFrame", column: int | None, filled: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Each row's group, and their names. Only a row with no coordinates may name none."""
    if column is None:
        return np.zeros(len(table), int), [""]
    codes, cells = table[column].factorize()
    if (unnamed := (codes < 0) & filled).any():
        raise FileFault(f"line {table.index[unnamed.argmax()]}, column {column + 1} is empty")
    written = [f"{cell:.0f}" if isinstance(cell, float) else str(cell) for cell in cells]
    first: dict[str, int] = {}
    merged = np.array([first.setdefault(plain(name), len(first)) for name in written])
    return merged[np.maximum(codes, 0)], [
        written[k] for k in np.unique(merged, return_index=True)[1]
    ]


def _shared_times(frames: Frames) -> np.ndarray:
    """For each frame but the first, whether it has the number and time of the one before."""
    stamps = [np.diff(each.values) == 0 for each in (frames.counter, frames.clock) if each]
    return np.all(stamps, 0) if stamps else np.zeros(frames.of_row.max(), bool)


def _refuse_unnamed_people(points: np.ndarray, frames: Frames) -> None:
    """Rows with one time are a coarse clock's, unless they leap to and fro between people."""
    shared = np.flatnonzero(_shared_times(frames)[:-1])
    shared = shared[:: 1 + len(shared) // 200]
    if len(shared) < 3:
        return
    rows = points[shared + np.arange(3)[:, None]]
    rows[(rows == 0).all(-1) | np.isinf(rows).any(-1)] = np.nan
    size, step, back = (
        median(np.linalg.norm(rows[0] - other, axis=-1).ravel())
        for other in (np.roll(rows[0], rows.shape[2] // 2, axis=1), rows[1], rows[2])
    )
    if step > size / 2 or (step > size / 20 and step > 4 * back):
        raise FileFault(
            "rows with the same time show different people; add a column 'body' with their ids"
        )


def _joint_order(names: list[str]) -> tuple[list[int], tuple[str, ...] | None]:
    """Joints called 0, 1, 2 or joint1, joint2 have an order, but no names. Of several such sets,
    the one with positions is taken."""
    parts = [re.fullmatch(r"(\D*)(\d+)(\D*)", plain(name)) for name in names]
    sets: dict[str, dict[int, int]] = {}
    for index, part in enumerate(parts):
        if part:
            sets.setdefault(part[1] + part[3], {})[int(part[2])] = index
    if 0.9 * len(names) > sum(map(len, sets.values())) or max(map(len, sets.values())) < 6:
        return list(range(len(names))), tuple(names)
    best = max(sets, key=lambda label: (holds_positions(label), len(sets[label])))
    return [index for _, index in sorted(sets[best].items())], None
