"""A user's own labelled recordings: `labels.csv`, or one subfolder for each class."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from bioskel.data.joint_names import plain
from bioskel.datasets.examples import SPLIT_WORDS, Example, Listing
from bioskel.datasets.folds import is_fold_heading
from bioskel.datasets.groupings import find_subjects, is_subject_folder
from bioskel.datasets.holdout import MIXED_SUBJECTS, with_test_clips
from bioskel.datasets.label_table import LabelTable, read_label_table
from bioskel.datasets.subjects import folded
from bioskel.errors import InputError, blaming
from bioskel.io.finding import LABEL_TABLES, files_below, is_recovered
from bioskel.io.readers.frame_folders import frame_files, recording_digest


def user_folder(folder: Path, protocol: str) -> Listing:
    tables = sorted(path for path in folder.iterdir() if path.name.lower() in LABEL_TABLES)
    everything = [path for path in files_below(folder) if path != folder]
    # Recovered motion beside the raw recordings would duplicate them.
    recordings = [path for path in everything if not is_recovered(path)] or everything
    with_subjects = protocol != MIXED_SUBJECTS
    with blaming(tables[0] if tables else folder):
        if tables:
            table = read_label_table(tables[0], recordings, with_subjects)
        else:
            table = LabelTable(_from_subfolders(folder, recordings), None, {})
        if not table.examples:
            raise InputError(f"{folder}: has no labels.csv rows, and no subfolders of recordings")
        examples = [_with_digest(each) for each in _under_one_spelling(table.examples)]
        for heading in filter(is_fold_heading, table.unused):
            marks = zip(examples, table.unused[heading], strict=True)
            examples = [replace(example, fold=folded(mark)) for example, mark in marks]
        source = table.subject_heading and f"the column {table.subject_heading!r}"
        if (
            with_subjects
            and not source
            and (found := find_subjects(examples, folder, table.unused))
        ):
            source, subjects = found
            examples = [replace(e, group=who) for e, who in zip(examples, subjects, strict=True)]
        listing = with_test_clips(examples, source)
    listed = {example.path for example in examples}
    reason = f"not in {tables[0].name}" if tables else "not in a class's subfolder"
    reasons = dict.fromkeys(everything, "recovered by bioskel") | dict.fromkeys(recordings, reason)
    dropped = [
        f"{path.relative_to(folder)}: {why}" for path, why in reasons.items() if path not in listed
    ]
    unused = [heading for heading in table.unused if source != f"the column {heading!r}"]
    return replace(listing, dropped=dropped, unused_columns=unused)


def _from_subfolders(folder: Path, recordings: list[Path]) -> list[Example]:
    """CLASS/, SPLIT/CLASS/ or CLASS/SPLIT/, with or without a subject's folder at any level."""
    homes = {path: path.relative_to(folder).parts[:-1] for path in recordings}
    bare = {
        path: tuple(name for name in home if not is_subject_folder(name))
        for path, home in homes.items()
    }
    # If nothing else is left to name a class, then folders such as p1 and p2 do.
    if all(set(map(plain, bare[path])) - set(SPLIT_WORDS) for path in homes if homes[path]):
        homes = bare
    examples = []
    for depth in (0, 1):
        splits = {
            path: SPLIT_WORDS.get(plain("".join(home[depth:][:1]))) for path, home in homes.items()
        }
        if "train" in splits.values() and all(splits[x] for x in homes if len(homes[x]) > 1):
            for path, home in homes.items():
                if len(home) > 1 and (split := splits[path]):
                    examples.append(Example(path, home[1 - depth], split))
            return examples
    if {"train", "test"} <= {SPLIT_WORDS.get(plain(home[0])) for home in homes.values() if home}:
        raise InputError(
            f"{folder}: has other folders of recordings beside train and test; move them"
        )
    return [Example(path, home[0], "train") for path, home in homes.items() if home]


def _with_digest(example: Example) -> Example:
    """A clip that is a folder of frames has no file to take one from."""
    if not frame_files(example.path):
        return example
    return replace(example, content=recording_digest(example.path))


def _under_one_spelling(examples: list[Example]) -> list[Example]:
    """ "Wave" and "wave" are one class, under its commonest spelling."""
    spellings = Counter(example.label for example in examples).most_common()
    usual = {folded(label): label for label, _ in reversed(spellings)}
    return [replace(example, label=usual[folded(example.label)]) for example in examples]
