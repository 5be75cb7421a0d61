"""Which joint, and which of its values, each column of a table holds."""

import re
from itertools import islice, zip_longest
from typing import NamedTuple

from bioskel.data.joint_names import canonical_names, holds_positions, plain, words_of
from bioskel.errors import FileFault
from bioskel.io.readers.confidence import LEVEL_KEYS, SCORE_KEYS
from bioskel.io.readers.tables import DELIMITERS, lines_of, split_line

SCORE, LEVEL = 3, 4
_FIELDS = (
    {"x": 0, "y": 1, "z": 2} | dict.fromkeys(SCORE_KEYS, SCORE) | dict.fromkeys(LEVEL_KEYS, LEVEL)
)
UNIT_WORDS = {"m": "m", "cm": "cm", "mm": "mm", "in": "in", "inch": "in", "inches": "in"}
_JOINT_KEYS = (
    *("joint", "jointname", "jointtype", "landmark", "landmarkname", "keypoint", "keypointname"),
    *("marker", "bone", "bonename", "bodypart", "name"),
    *(
        part + end
        for part in ("joint", "landmark", "keypoint", "lm")
        for end in ("id", "index", "idx")
    ),
    *("index", "idx", "id"),
)
_FEWEST_JOINTS, _FEWEST_NAMED = 4, 6
_HEADER_LINES = 30
_NUMBER = re.compile(r"([-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|)", re.IGNORECASE)
_AXIS = re.compile(r"((?:(?:position|orientation|rotation)\W*)?[xyz])\d*", re.IGNORECASE)


class Heading(NamedTuple):
    joint: str
    field: int
    unit: str | None


class Joints(NamedTuple):
    columns: dict[str, dict[int, int]]
    """For each joint, the column of each field. A long table has one, whatever its label."""
    units: str | None
    joint_column: int | None
    """In a long table, the column that names each row's joint."""


def parse_heading(heading: str) -> Heading | None:
    """Reads "LeftKnee.X (mm)", "x_12" and the like; in a long table the joint is empty."""
    words = words_of(heading[:200])
    unit = UNIT_WORDS[words.pop()] if len(words) > 1 and words[-1] in UNIT_WORDS else None
    for count in (2, 1):
        for field, rest in ((words[-count:], words[:-count]), (words[:count], words[count:])):
            if "".join(field) in _FIELDS:
                return Heading(" ".join(rest), _FIELDS["".join(field)], unit)
    # "KNEELEFTX": with no separator and one case, only the last letters can tell.
    for ending in ("x", "y", "z", *(key for key in _FIELDS if len(key) > 4)):
        if words and words[-1].endswith(ending):
            return Heading(" ".join(words).removesuffix(ending), _FIELDS[ending], unit)
    return None


def find_column(cells: list[str], keys: tuple[str, ...]) -> int | None:
    names = [plain(cell) for cell in cells]
    return next((names.index(key) for key in keys if key in names), None)


def _headings(cells: list[str]) -> dict[str, list[tuple[int, Heading]]]:
    """The columns of each joint. "hip position x" and "hip state" are one joint's."""
    found: dict[str, list[tuple[int, Heading]]] = {}
    for index, cell in enumerate(cells):
        if heading := parse_heading(cell):
            words = [w for w in heading.joint.split() if w not in ("pos", "position", "camera")]
            found.setdefault("".join(words), []).append((index, heading))
    return found


def _with_coordinates(found: dict[str, list[tuple[int, Heading]]], *fields: int) -> list[str]:
    return [joint for joint, own in found.items() if set(fields) <= {h.field for _, h in own}]


def is_header(cells: list[str]) -> bool:
    count = len(_with_coordinates(_headings(cells), 0, 1))
    return count >= _FEWEST_JOINTS or (count > 0 and find_column(cells, _JOINT_KEYS) is not None)


def is_numeric(cells: list[str]) -> bool:
    filled = sum(map(bool, cells))
    return filled >= 3 * _FEWEST_JOINTS and all(_NUMBER.fullmatch(cell[:64]) for cell in cells)


def joint_columns(cells: list[str]) -> Joints:
    found = _headings(cells)
    flat, solid = _with_coordinates(found, 0, 1), _with_coordinates(found, 0, 1, 2)
    joint_column = find_column(cells, _JOINT_KEYS)
    if joint_column is not None and (len(flat) < _FEWEST_JOINTS or "" in solid):
        best = max(solid or flat, key=holds_positions)
        about = [(k, h) for k, h in found.get("", ()) if h.field > 2 and best]
        found, names = {best: found[best] + about}, [best]
    else:
        # Pixels may stand beside the joints, but a joint of the model must not lack its depth.
        known = [joint for joint, name in zip(flat, _known(flat), strict=True) if name]
        names = [joint for joint in flat if joint in solid or joint in known or not solid]
        joint_column = None
    columns: dict[str, dict[int, int]] = {}
    for joint in names:
        fields = [heading.field for _, heading in found[joint]]
        if 2 not in fields or any(fields.count(axis) > 1 for axis in range(3)):
            fault = "has a column twice" if 2 in fields else "has no z column: it is not 3D"
            raise FileFault(f"{joint or 'the table'} {fault}")
        name = next(heading.joint for _, heading in found[joint] if heading.field == 0)
        columns[name] = {heading.field: index for index, heading in reversed(found[joint])}
    units = {h.unit for joint in names for _, h in found[joint] if h.field < 3} - {None}
    if len(units) > 1:
        raise FileFault("the columns are in different units")
    return Joints(columns, units.pop() if units else None, joint_column)


def _known(names: list[str]) -> tuple[str, ...]:
    try:
        return canonical_names(names)
    except FileFault:  # Two sets of joints; a mapping file may yet choose one.
        return ("",) * len(names)


def with_plain_header(text: str, start: int | None) -> str:
    """If the header that was found on line `start`, if any, needs a row above it, the text with one
    heading for each column. Every line keeps its number."""
    lines = list(islice(lines_of(text), _HEADER_LINES + 10))
    for number, line in enumerate(
        lines[: _HEADER_LINES if start is None else min(start, _HEADER_LINES)]
    ):
        for delimiter in DELIMITERS:
            names, joins = split_line(line, delimiter), []
            if _FEWEST_NAMED <= len(names) <= 10_000 and _names_joints(names):
                joins = [_join_axis_row, _expand_names]
            elif "position" in map(plain, names) and number + 1 == start and not all(names):
                joins = [_join_axis_row]
            for join in joins:
                rest = "".join(text.split("\n", number + 1)[number + 1 :])
                if joined := join(names, delimiter, lines[number + 1 :], rest):
                    return "\n" * number + joined
    return text


def _names_joints(cells: list[str]) -> bool:
    try:
        return sum(map(bool, canonical_names(list(dict.fromkeys(cells))))) >= _FEWEST_NAMED
    except FileFault:
        return True


def _row(headings: list[str], delimiter: str) -> str:
    return delimiter.join(re.sub(r"[^\w()]+", "_", heading) for heading in headings)


def _join_axis_row(names: list[str], delimiter: str, below: list[str], rest: str) -> str | None:
    """Names over a row of X, Y and Z, as Vicon's, Motive's and pandas' exports have them."""

    def is_axis_row(row: list[str]) -> bool:
        return sum(bool(_AXIS.fullmatch(cell)) for cell in row) >= max(3, sum(map(bool, names)) / 3)

    rows = [*(split_line(line, delimiter) for line in below[:6]), []]
    at = next((k for k, row in enumerate(rows) if is_axis_row(row)), None)
    if at is None:
        return None
    has_units = sum(cell in UNIT_WORDS for cell in rows[at + 1]) >= 3
    units = rows[at + 1] if has_units else []
    headings, name = [], ""
    for own, cell, unit, *between in zip_longest(names, rows[at], units, *rows[:at], fillvalue=""):
        name, axis = own or name, _AXIS.fullmatch(cell)
        if any(re.search("rot|quat|ori|vel|acc", word, re.IGNORECASE) for word in between):
            headings.append("")
        elif axis or plain(cell) in _FIELDS:
            headings.append(f"{name}_{axis[1] if axis else cell}_{unit}")
        else:
            headings.append(cell or own)
    used = at + 1 + has_units
    return "\n" * used + _row(headings, delimiter) + "\n" + "".join(rest.split("\n", used)[used:])


def _expand_names(names: list[str], delimiter: str, below: list[str], rest: str) -> str | None:
    """One name for each joint's run of numbers, which may share a cell: "(0.1, 0.2, 0.3)"."""
    first = next((line for line in below if line.strip()), "")
    is_packed = any(
        len(re.split(r"[\s;]+|, ?(?=.*[.,])", c)) > 2 for c in split_line(first, delimiter)
    )
    if is_packed or re.search(r"[(\[]", first):
        marks = r'[()\[\]"; \t|' + ("," if "." in first else "") + "]+"
        rest, delimiter = re.sub(marks, " ", rest), " "
        first = re.sub(marks, " ", first)
    values = len(split_line(first.rstrip(delimiter), delimiter))
    names = [name for k, name in enumerate(names) if name and name not in names[k - 1 : k]]
    # Columns such as the time come first, with one number each.
    for lead in range(4):
        size, left = divmod(values - lead, len(names) - lead)
        if not left and size >= 3 and not any(_known(names)[:lead]):
            fields = ["x", "y", "z", "confidence"] if size == 4 else [*"xyz", *"w" * (size - 3)]
            headings = names[:lead] + [f"{name}_{f}" for name in names[lead:] for f in fields]
            return f"{_row(headings, delimiter)}\n{rest}"
    return None
