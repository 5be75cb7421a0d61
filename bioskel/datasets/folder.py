"""A user's own labelled recordings: `labels.csv`, or one subfolder for each class."""

import os
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

from bioskel.datasets.examples import Example, Listing, Split
from bioskel.datasets.holdout import hold_out
from bioskel.errors import InputError, blaming
from bioskel.files import find_recordings
from bioskel.formats.tables import check_complete, find_start, read_rows
from bioskel.joint_names import plain

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_COLUMNS = ("file", "label", "subject", "split")


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def user_folder(folder: Path, protocol: str) -> Listing:
    tables = [path for path in folder.iterdir() if path.name.lower() == "labels.csv"]
    recordings = [path for path in find_recordings([folder]) if path != folder]
    if tables:
        with blaming(tables[0]):
            examples = _from_table(tables[0], recordings)
        reason = "not in labels.csv"
    else:
        nested = (path for path in recordings if path.parent != folder)
        examples = [Example(path, path.relative_to(folder).parts[0], "train") for path in nested]
        reason = "not in a class's subfolder"
    if not examples:
        raise InputError(f"{folder}: has no labels.csv rows, and no subfolders of recordings")
    listed = {example.path for example in examples}
    dropped = [f"{path.relative_to(folder)}: {reason}" for path in recordings if path not in listed]
    if any(example.split == "test" for example in examples):
        return Listing(examples, dropped)
    note = "No clip is marked test, so a fifth of the subjects, or else of each class, is."
    return Listing(hold_out(examples, "test"), dropped, [note])


def _from_table(path: Path, recordings: list[Path]) -> list[Example]:
    start = find_start(path, lambda cells: {"file", "label"} <= set(map(plain, cells)))
    if start is None:
        raise ValueError("no header row with the columns file and label")
    check_complete(path, start)
    headings, table = [plain(cell) for cell in start.cells], read_rows(path, start, as_text=True)
    by_name: dict[str, list[Path]] = {}
    for recording in recordings:
        relative = recording.relative_to(path.parent)
        for name in {relative.as_posix(), relative.with_suffix("").as_posix(), relative.name}:
            by_name.setdefault(_folded(name), []).append(recording)

    examples: dict[Path, Example] = {}
    for line, *cells in table.fillna("").itertuples():
        row = {name: cells[headings.index(name)].strip() for name in _COLUMNS if name in headings}
        if not any(row.values()):
            continue
        if not row["file"] or not row["label"]:
            raise ValueError(f"line {line} lacks its file or its label")
        split = _SPLITS.get(plain(row.get("split") or "train"))
        if split is None:
            raise ValueError(f"line {line}: split is {row['split']!r}, not train, val or test")
        name = os.path.normpath(row["file"].replace("\\", "/"))
        file, alike = path.parent / name, by_name.get(_folded(name), [])
        if not file.exists() and len(alike) == 1:
            file = alike[0]
        if file in examples:
            raise ValueError(f"line {line} lists {row['file']} a second time")
        label = unicodedata.normalize("NFC", row["label"])
        examples[file] = Example(file, label, split, _folded(row.get("subject", "")) or None)

    # "Wave" and "wave" are one class, under its commonest spelling.
    spellings = Counter(example.label for example in examples.values()).most_common()
    usual = {_folded(label): label for label, _ in reversed(spellings)}
    return [replace(example, label=usual[_folded(example.label)]) for example in examples.values()]
