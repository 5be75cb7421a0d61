"""CSV of joints: wide (a row a frame), long (a row a joint), or bare numbers as in MSRC-12."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float

from bioskel.formats.tables import Start, check_complete, find_start, numbers, read_rows
from bioskel.formats.timestamps import find_time_key, to_seconds
from bioskel.joint_names import plain
from bioskel.recording import Tracks, check_size

if TYPE_CHECKING:
    import pandas as pd

_FIELDS = {"x": 0, "y": 1, "z": 2} | dict.fromkeys(
    ("v", "vis", "visibility", "c", "conf", "confidence", "score", "likelihood"), 3
)
_UNITS = ("m", "cm", "mm")
_FRAME_KEYS = ("frame", "frames", "frameid", "frameindex", "frameidx", "framenumber", "frameno")
_JOINT_KEYS = ("joint", "jointname", "landmark", "landmarkname", "keypoint", "marker", "name")
_JOINT_NUMBER_KEYS = ("jointid", "jointindex", "landmarkid", "landmarkindex")
_BODY_KEYS = ("body", "bodyid", "person", "personid")
_REPEATED = -1
_MSRC_COLUMNS = 81
_FEWEST_COORDINATES = 12


class _Column(NamedTuple):
    joint: str
    field: int
    unit: str | None


def _parse_heading(heading: str) -> _Column | None:
    """Reads "LeftKnee.X (mm)", "x_12" and the like; in a long table the joint is empty."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", heading)
    words = [plain(word) for word in re.split(r"[\s_.:/()\[\]-]+", spaced) if plain(word)]
    unit = words.pop() if len(words) > 1 and words[-1] in _UNITS else None
    for place in (-1, 0):
        if words and words[place] in _FIELDS:
            field = _FIELDS[words.pop(place)]
            return _Column("".join(words), field, unit)
    # "KNEELEFTX": with no separator and one case, only the last letter can tell.
    if words and words[-1][-1] in "xyz":
        return _Column("".join(words)[:-1], _FIELDS[words[-1][-1]], unit)
    return None


def _joint_columns(cells: list[str]) -> dict[str, dict[int, int]]:
    """For each joint that has x and y, the column of each field."""
    found: dict[str, dict[int, int]] = {}
    for index, cell in enumerate(cells):
        if column := _parse_heading(cell):
            fields = found.setdefault(column.joint, {})
            fields[_REPEATED if column.field in fields else column.field] = index
    return {joint: fields for joint, fields in found.items() if {0, 1} <= fields.keys()}


def _is_numeric(cells: list[str]) -> bool:
    number = r"([-+]?\d*[.,]?\d+(e[-+]?\d+)?|nan|)"
    filled = sum(map(bool, cells))
    return filled >= _FEWEST_COORDINATES and all(re.fullmatch(number, c, re.I) for c in cells)


def _find_column(cells: list[str], keys: tuple[str, ...]) -> int | None:
    names = [plain(cell) for cell in cells]
    return next((names.index(key) for key in keys if key in names), None)


def _is_header(cells: list[str]) -> bool:
    joints = _joint_columns(cells)
    is_long = "" in joints and _find_column(cells, _JOINT_KEYS + _JOINT_NUMBER_KEYS) is not None
    return is_long or 3 * len(joints) >= _FEWEST_COORDINATES


def read_joint_table(path: Path) -> Tracks:
    start = find_start(path, lambda cells: _is_numeric(cells) or _is_header(cells))
    if start is None:
        raise ValueError(
            "no header such as knee_left_x or joint,x,y,z, and no row of numbers alone"
        )
    check_complete(path, start)
    if _is_numeric(start.cells):
        return _bare_numbers(_with_lost_frames(read_rows(path, start, skip=0), path, start), start)
    table, columns = read_rows(path, start), _joint_columns(start.cells)
    if table.empty:
        raise ValueError("no rows below the header")
    if find_time_key(start.cells) is None and _find_column(start.cells, _FRAME_KEYS) is None:
        table = _with_lost_frames(table, path, start)
    for joint, fields in columns.items():
        if 2 not in fields or _REPEATED in fields:
            fault = "has a column twice" if _REPEATED in fields else "has no z column: it is not 3D"
            raise ValueError(f"{joint or 'the table'} {fault}")
    frame, times, frame_numbers = _frames(table, start, is_long="" in columns)
    filled, names = _arrange(table, start, columns, frame)
    order, joint_names = _joint_order(names)
    confidence = filled[..., order, 3]
    units = {c.unit for cell in start.cells if (c := _parse_heading(cell)) and c.field < 3} - {None}
    if len(units) > 1:
        raise ValueError("the columns are in different units")
    return Tracks(
        filled[:, :, order, :3],
        names=joint_names,
        units=units.pop() if units else None,
        times=times,
        frame_numbers=frame_numbers,
        confidence=confidence / np.nanmax(confidence, initial=1.0),
    )


def _arrange(
    table: "pd.DataFrame", start: Start, columns: dict[str, dict[int, int]], frame: np.ndarray
) -> tuple[Float[np.ndarray, "bodies frames joints 4"], list[str]]:
    """Each joint's x, y, z and confidence, and the joints' names."""

    def values(fields: dict[int, int]) -> np.ndarray:
        ones = np.ones(len(table))
        return np.stack(
            [numbers(table, fields[k], start) if k in fields else ones for k in range(4)], -1
        )

    body = _groups(table, _find_column(start.cells, _BODY_KEYS))[0]
    if "" in columns:
        joint, names = _groups(table, _find_column(start.cells, _JOINT_KEYS + _JOINT_NUMBER_KEYS))
        joint, rows = joint[:, None], values(columns[""])[:, None]
    else:
        names, joint = list(columns), np.arange(len(columns))[None]
        rows = np.stack([values(fields) for fields in columns.values()], 1)
    bodies, frames = int(body.max()) + 1, int(frame.max()) + 1
    check_size(bodies, frames, len(names))
    place = (body * frames + frame)[:, None] * len(names) + joint
    _, first = np.unique(place[:, 0], return_index=True)
    if len(first) < len(place):
        line = table.index[np.setdiff1d(np.arange(len(place)), first)[0]]
        raise ValueError(f"line {line} repeats an earlier row's frame or time")
    filled = np.full((bodies, frames, len(names), 4), np.nan)
    filled.reshape(-1, 4)[place] = rows
    return filled, names


def _with_lost_frames(table: "pd.DataFrame", path: Path, start: Start) -> "pd.DataFrame":
    """Where only its place gives a row's time, a row of empty cells is a lost frame."""
    with path.open(encoding="utf-8-sig") as file:
        rows = [number for number, line in enumerate(file, 1) if start.delimiter in line.strip(" ")]
    # Spreadsheets pad a sheet's end with empty rows, so those are no frames.
    return table.reindex([row for row in rows if table.index[0] <= row <= table.index[-1]])


def _groups(table: "pd.DataFrame", column: int | None) -> tuple[np.ndarray, list[str]]:
    if column is None:
        return np.zeros(len(table), int), [""]
    codes, cells = table[column].factorize()
    if (codes < 0).any():
        raise ValueError(f"line {table.index[codes.argmin()]}, column {column + 1} is empty")
    spelled = [plain(f"{cell:.0f}" if isinstance(cell, float) else str(cell)) for cell in cells]
    names = list(dict.fromkeys(spelled))
    return np.array([names.index(name) for name in spelled])[codes], names


def _joint_order(names: list[str]) -> tuple[list[int], tuple[str, ...] | None]:
    """Joints called 0, 1, 2 or joint1, joint2 have an order, but no names."""
    parts = [re.fullmatch(r"(\D*)(\d+)", name) for name in names]
    matched = [part for part in parts if part]
    if len(matched) == len(names) and len({part[1] for part in matched}) == 1:
        return np.argsort([int(part[2]) for part in matched]).tolist(), None
    return list(range(len(names))), tuple(names)


def _frames(
    table: "pd.DataFrame", start: Start, is_long: bool
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Each row's frame, then each frame's time and number where the table has them."""
    time_key, number_column = find_time_key(start.cells), _find_column(start.cells, _FRAME_KEYS)
    time_column = None if time_key is None else start.cells.index(time_key)
    key_column = time_column if number_column is None else number_column
    if key_column is None:
        if is_long:
            raise ValueError("a table with a row for each joint needs a frame or time column")
        return np.arange(len(table)), None, None
    keys = numbers(table, key_column, start)
    if not np.isfinite(keys).all():
        raise ValueError(f"line {table.index[np.isfinite(keys).argmin()]} has no frame or time")
    distinct, first, frame = np.unique(keys, return_index=True, return_inverse=True)
    times = None
    if time_key is not None and time_column is not None:
        times = to_seconds(numbers(table, time_column, start)[first], time_key)
    return frame, times, None if number_column is None else distinct


def _bare_numbers(table: "pd.DataFrame", start: Start) -> Tracks:
    values = np.stack([numbers(table, column, start) for column in table], -1)
    if not start.cells[-1] and np.isnan(values[:, -1]).all():
        values = values[:, :-1]
    # With no header to mark the start, a damaged first row would pass for a title.
    notes = (f"the numbers start on line {start.line + 1}",) if start.line else ()
    # MSRC-12 has microseconds, then x, y, z and a w that is no confidence.
    if values.shape[1] == _MSRC_COLUMNS:
        points = values[:, 1:].reshape(1, len(values), -1, 4)[..., :3]
        return Tracks(points, layout="kinect20", units="m", times=values[:, 0] / 1e6, notes=notes)
    if values.shape[1] % 3:
        raise ValueError(f"has no header, and {values.shape[1]} columns are not x, y, z of joints")
    return Tracks(values.reshape(1, len(values), -1, 3), notes=notes)
