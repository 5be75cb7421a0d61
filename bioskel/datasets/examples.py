"""What every data set is reduced to: labelled clips on one side of a split."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bioskel.data.recording import Recording
from bioskel.errors import InputError
from bioskel.options import ReadOptions

Split = Literal["train", "val", "test"]
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class Example:
    """One labelled clip of a data set, not yet read."""

    path: Path
    label: str
    split: Split
    group: str | None = None
    """What the test set differs in, a person or a camera. Validation holds out whole groups."""
    span: tuple[float, float] | None = None
    """Seconds on the recording's clock, if the clip is only a part of it."""
    depth: Path | None = None
    is_known_gap: bool = False
    """Usual copies of the data set lack this clip or its depth, so that is no failure."""
    read: Callable[[ReadOptions], Recording] | None = field(default=None, compare=False)
    """For a clip that is no file of its own. Its `path` is then only a name."""
    content: str | None = None
    """A digest of such a clip, or of one that is a folder of frames."""
    subject: str | None = None
    """Who performs it, where `group` is something else."""
    fold: str = ""
    """The fold that the data puts it in, if any."""

    @property
    def name(self) -> str:
        return self.path.name + (f" at {sum(self.span) / 2:.1f} s" if self.span else "")


@dataclass(frozen=True)
class Listing:
    """A data set's clips, with notes on how they were found and split."""

    examples: list[Example]
    dropped: list[str] = field(default_factory=list)
    """Clips that the protocol leaves out, each with its reason."""
    notes: list[str] = field(default_factory=list)
    test_note: str = ""
    """How the test clips were chosen."""
    is_cut: bool = False
    """The data marks no test clips, so we chose them."""
    group_kind: str = "subject"
    """What the examples' groups are."""
    unused_columns: list[str] = field(default_factory=list)


def matching(folder: Path, pattern: str, example: str) -> Iterator[tuple[Path, list[int]]]:
    """The files below `folder` whose names match, with the numbers that the pattern captures."""
    found: dict[str, tuple[Path, list[int]]] = {}
    for path in sorted(folder.rglob("*")):
        if match := re.fullmatch(pattern, path.name, re.IGNORECASE):
            found.setdefault(path.name.lower(), (path, [int(n) for n in match.groups()]))
    if not found:
        raise InputError(f"{folder}: holds no files named like {example}")
    return iter(found.values())


def odd_subjects_train(subject: int) -> Split:
    return "train" if subject % 2 else "test"
