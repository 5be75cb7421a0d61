"""A user's own labelled recordings: `labels.csv`, or one subfolder for each class."""

import os
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

from bioskel.datasets.examples import Example, Listing, Split
from bioskel.datasets.holdout import with_test_clips
from bioskel.errors import FileFault, InputError, blaming
from bioskel.io.finding import LABEL_TABLES, files_below, is_recovered
from bioskel.io.joint_names import plain
from bioskel.io.readers.tables import check_complete, find_start, read_rows, sheets

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# Each column's headings, the best first.
_COLUMNS = {
    "file": "file filename filepath path recording clip",
    "label": "label class action activity exercise gesture category",
    "subject": "subject subjectid participant participantid person personid patient patientid "
    "performer performerid user userid actor",
    "split": "split set subset partition",
}


def _folded(text: str) -> str:
    """A spreadsheet may also write a whole number as 1.0."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def user_folder(folder: Path, protocol: str) -> Listing:
    tables = sorted(path for path in folder.iterdir() if path.name.lower() in LABEL_TABLES)
    everything = list(files_below(folder))
    # Recovered motion beside the raw recordings would be their twins.
    recordings = [path for path in everything if not is_recovered(path)] or everything
    if tables:
        with blaming(tables[0]):
            examples = _from_table(tables[0], recordings)
        reason = f"not in {tables[0].name}"
    else:
        examples, reason = _from_subfolders(folder, recordings), "not in a class's subfolder"
    if not examples:
        raise InputError(f"{folder}: has no labels.csv rows, and no subfolders of recordings")
    examples = _under_one_spelling(examples)
    listed = {example.path for example in examples}
    reasons = dict.fromkeys(everything, "recovered by bioskel") | dict.fromkeys(recordings, reason)
    dropped = [
        f"{path.relative_to(folder)}: {why}" for path, why in reasons.items() if path not in listed
    ]
    return replace(with_test_clips(examples), dropped=dropped)


def _from_subfolders(folder: Path, recordings: list[Path]) -> list[Example]:
    """CLASS/, SPLIT/CLASS/ or CLASS/SPLIT/."""
    homes = {path: path.relative_to(folder).parts[:-1] for path in recordings}
    examples = []
    for depth in (0, 1):
        splits = {
            path: _SPLITS.get(plain("".join(home[depth:][:1]))) for path, home in homes.items()
        }
        if "train" in splits.values() and all(splits[x] for x in homes if len(homes[x]) > 1):
            for path, home in homes.items():
                if len(home) > 1 and (split := splits[path]):
                    examples.append(Example(path, home[1 - depth], split))
            return examples
    if {"train", "test"} <= {_SPLITS.get(plain(home[0])) for home in homes.values() if home}:
        raise InputError(
            f"{folder}: has other folders of recordings beside train and test; move them"
        )
    return [Example(path, home[0], "train") for path, home in homes.items() if home]


def _under_one_spelling(examples: list[Example]) -> list[Example]:
    """ "Wave" and "wave" are one class, under its commonest spelling."""
    spellings = Counter(example.label for example in examples).most_common()
    usual = {_folded(label): label for label, _ in reversed(spellings)}
    return [replace(example, label=usual[_folded(example.label)]) for example in examples]


def _find_columns(cells: list[str]) -> dict[str, int]:
    headings = [plain(cell) for cell in cells]
    return {
        column: headings.index(spelling)
        for column, spellings in _COLUMNS.items()
        for spelling in reversed(spellings.split())
        if spelling in headings
    }


def _from_table(path: Path, recordings: list[Path]) -> list[Example]:
    def is_header(cells: list[str]) -> bool:
        return {"file", "label"} <= set(_find_columns(cells))

    start = next(filter(None, (find_start(text, is_header) for _, text in sheets(path))), None)
    if start is None:
        raise FileFault("no header row with the columns file and label")
    check_complete(start)
    places, table = _find_columns(start.cells), read_rows(start, as_text=True)
    by_name: dict[str, list[Path]] = {}
    for recording in recordings:
        relative = recording.relative_to(path.parent)
        for name in {relative.as_posix(), relative.with_suffix("").as_posix(), relative.name}:
            by_name.setdefault(_folded(name), []).append(recording)

    examples: dict[Path, Example] = {}
    for line, *cells in table.fillna("").itertuples():
        row = {name: cells[place].strip() for name, place in places.items()}
        if not any(row.values()):
            continue
        if not row["file"] or not row["label"]:
            raise FileFault(f"line {line} lacks its file or its label")
        # In a gym, a "set" is a count and no split.
        is_count = plain(start.cells[places.get("split", 0)]) == "set" and row["split"].isdecimal()
        split = "train" if is_count else _SPLITS.get(plain(row.get("split") or "train"))
        if split is None:
            raise FileFault(f"line {line}: split is {row['split']!r}, not train, val or test")
        name = os.path.normpath(row["file"].replace("\\", "/"))
        file, alike = path.parent / name, by_name.get(_folded(name), [])
        if not os.path.exists(file) and len(alike) == 1:
            file = alike[0]
        if file in examples:
            raise FileFault(f"line {line} lists {row['file']} a second time")
        label = unicodedata.normalize("NFC", row["label"])
        examples[file] = Example(file, label, split, _folded(row.get("subject", "")) or None)
    return list(examples.values())
