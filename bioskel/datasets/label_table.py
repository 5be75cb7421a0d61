"""Reads a folder's `labels.csv`."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bioskel.data.joint_names import plain
from bioskel.datasets.examples import SPLIT_WORDS, Example, Split
from bioskel.datasets.subjects import folded, read_subjects, subject_column
from bioskel.errors import FileFault
from bioskel.io.readers.tables import check_complete, find_start, read_rows, sheets

# Each column's headings, the best first.
_HEADINGS = {
    "file": "file filename filepath path recording clip",
    "label": "label class action activity exercise gesture category",
    "split": "split set subset partition",
}


class LabelTable(NamedTuple):
    examples: list[Example]
    subject_heading: str | None
    unused: dict[str, list[str]]
    """The cells of each other column, by its heading."""


def _find_columns(cells: list[str]) -> dict[str, int]:
    headings = [plain(cell) for cell in cells]
    return {
        column: headings.index(spelling)
        for column, spellings in _HEADINGS.items()
        for spelling in reversed(spellings.split())
        if spelling in headings
    }


def _read_columns(path: Path) -> tuple[list[int], dict[str, list[str]]]:
    """The rows' lines, and the cells under each heading."""

    def is_header(cells: list[str]) -> bool:
        return {"file", "label"} <= set(_find_columns(cells))

    start = next(filter(None, (find_start(text, is_header) for _, text in sheets(path))), None)
    if start is None:
        raise FileFault("no header row with the columns file and label")
    check_complete(start)
    table = read_rows(start, as_text=True).fillna("")
    needed = [*_find_columns(start.cells).values(), subject_column(start.cells)]
    table = table[(table[[place for place in needed if place is not None]] != "").any(axis=1)]
    columns: dict[str, list[str]] = {}
    for place, heading in enumerate(start.cells):
        cells = [cell.strip() for cell in table[place]]
        if heading or any(cells):
            columns[heading if heading and heading not in columns else f"#{place + 1}"] = cells
    return table.index.tolist(), columns


def _split_heading(columns: dict[str, list[str]], named: str | None) -> str | None:
    """The column named for it, or any that holds only splits."""
    if named:
        # In a gym, a "set" is a count.
        is_count = all(folded(cell).isdecimal() for cell in columns[named] if cell)
        if plain(named) != "set" or not is_count:
            return named
    for heading, cells in columns.items():
        words = set(map(plain, cells))
        if "test" in map(SPLIT_WORDS.get, words) and words <= {"", *SPLIT_WORDS}:
            return heading
    return None


def _splits(cells: Sequence[str], subjects: Sequence[str | None], lines: list[int]) -> list[Split]:
    """An empty cell goes with its subject's other clips, or else trains."""
    for line, cell in zip(lines, cells, strict=True):
        if cell and plain(cell) not in SPLIT_WORDS:
            raise FileFault(f"line {line}: split is {cell!r}, not train, val or test")
    rows = [(who, SPLIT_WORDS.get(plain(cell))) for who, cell in zip(subjects, cells, strict=True)]
    usual = {who: split for who, split in rows if split} if len(set(subjects)) > 1 else {}
    return [split or usual.get(who, "train") for who, split in rows]


def _files(names: list[str], lines: list[int], folder: Path, recordings: list[Path]) -> list[Path]:
    by_name: dict[str, list[Path]] = {}
    for recording in recordings:
        relative = recording.relative_to(folder)
        for name in {relative.as_posix(), relative.with_suffix("").as_posix(), relative.name}:
            by_name.setdefault(folded(name), []).append(recording)
    files: dict[Path, None] = {}
    for line, written in zip(lines, names, strict=True):
        name = os.path.normpath(written.replace("\\", "/"))
        file, alike = folder / name, by_name.get(folded(name), [])
        if not os.path.exists(file) and len(alike) == 1:
            file = alike[0]
        if file in files:
            raise FileFault(f"line {line} lists {written} a second time")
        files[file] = None
    return list(files)


def read_label_table(path: Path, recordings: list[Path], with_subjects: bool) -> LabelTable:
    lines, columns = _read_columns(path)
    headings = list(columns)
    named = {column: headings[place] for column, place in _find_columns(headings).items()}
    names, labels = columns.pop(named["file"]), columns.pop(named["label"])
    for line, name, label in zip(lines, names, labels, strict=True):
        if not name or not label:
            raise FileFault(f"line {line} lacks its file or its label")

    filled = [heading for heading, cells in columns.items() if any(cells)]
    place = subject_column(filled) if with_subjects else None
    subject_heading = None if place is None else filled[place]
    subjects: Sequence[str | None] = [None] * len(lines)
    if subject_heading:
        subjects = read_subjects(columns.pop(subject_heading), [f"line {line}" for line in lines])
    split_heading = _split_heading(columns, named.get("split"))
    marks = columns.pop(split_heading) if split_heading else [""] * len(lines)
    splits = _splits(marks, subjects, lines)
    files = _files(names, lines, path.parent, recordings)
    examples = [
        Example(file, unicodedata.normalize("NFC", label), split, subject)
        for file, label, split, subject in zip(files, labels, splits, subjects, strict=True)
    ]
    return LabelTable(examples, subject_heading, columns)
