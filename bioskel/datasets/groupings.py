"""Looks for the subjects where no heading names them: in other columns, and in the clips' paths."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bioskel.data.joint_names import plain, words_of
from bioskel.datasets.examples import SPLIT_WORDS, Example
from bioskel.datasets.holdout import MIXED_SUBJECTS, on_two_sides
from bioskel.datasets.subjects import SUBJECT_WORDS, filled_down, same_spelling
from bioskel.errors import FileFault

# Each possible source of subjects, in words for the user, and its value for each clip.
Groupings = dict[str, list[str]]

# These words in a heading or a name say that it is about something other than who performs.
_OTHER_WORDS = frozenset(
    word + ending
    for line in (
        "trial take rep repeat repetition run attempt set session day date time visit fold",
        "camera cam view angle sensor device tracker fps rate frame duration length start end",
        "side left right front back speed fast slow normal condition quality score correct",
        "age sex gender height weight mass bmi diagnosis site location room note comment remark",
        "description label class action activity exercise file clip recording video sample",
        "skeleton keypoint pose data raw",
    )
    for word in line.split()
    for ending in ("", "s")
)
# As in a01_s01_e02_v03: an action, an episode, a gesture, a movement, a repeat, a trial, a view.
_OTHER_LETTERS = "aegmrtv"
_NUMBERED = re.compile(rf"(?<![^\W\d_])({'|'.join(SUBJECT_WORDS)}|s|p)[-_ ]?(\d+)")
_NTU_SETUP = re.compile(r"s\d{3}(?=c\d{3}p\d{3}r\d{3}a\d{3})")
_LONGEST_CODE = 2  # letters, as in HC03; the number after a longer word counts takes
_FEWEST_SURE_GROUPS = 3
_FIX = (
    "name each clip's person in a column of labels.csv headed subject, "
    f"or give --protocol {MIXED_SUBJECTS} if people may be both trained and tested on"
)


def is_subject_folder(name: str) -> bool:
    return bool(_NUMBERED.fullmatch(name.casefold()))


def find_subjects(
    examples: Sequence[Example], folder: Path, columns: Mapping[str, Sequence[str]]
) -> tuple[str, list[str]] | None:
    """Where the subjects are, and each clip's. Holding out whole groups cannot leak, so the only
    grouping is taken for the subjects. Between several, the user must choose."""
    paths = [_below(example.path, folder) for example in examples]
    labels = [example.label for example in examples]
    numbered = _varying(_numbered_subjects(paths), labels)
    if sure := {source: values for source, values in numbered.items() if all(values)}:
        found = {source: values for source, values in sure.items() if not _is_letter(values)}
        found = found or sure | _repeating(_in_columns(columns), labels)
    else:
        found = _repeating(_in_columns(columns) | _in_names(paths, labels), labels) or numbered
    found = _distinct(found)
    splits = [example.split for example in examples]
    if len(set(splits)) > 1:  # A grouping that the user's own split keeps apart is the likely one.
        apart = {s: values for s, values in found.items() if not on_two_sides(values, splits)}
        found = apart or found
    if not found:
        return None
    (source, values), *others = found.items()
    if others or (source not in sure and len(set(values)) < _FEWEST_SURE_GROUPS):
        sources = " or ".join(f"{s} ({_some(each)})" for s, each in list(found.items())[:3])
        raise FileFault(f"the subjects may be in {sources}; {_FIX}")
    if not all(values):
        raise FileFault(
            f"the subjects seem to be in {source} ({_some(values)}), "
            f"but {paths[values.index('')]} has none; {_FIX}"
        )
    return source, values


def _below(path: Path, folder: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path


def _some(values: Iterable[str]) -> str:
    distinct = sorted(set(values) - {""})
    return ", ".join(distinct[:3] + ["..."] * (len(distinct) > 3))


def _is_letter(values: Sequence[str]) -> bool:
    """s1 may be a session, and p1 a pose."""
    return all(re.fullmatch(r"[sp]\d+", value) for value in values)


def _numbered_subjects(paths: Sequence[Path]) -> Groupings:
    """Such as subject03, sub-03 and s03. A path with two of a kind gives two groupings."""
    found: dict[tuple[str, int], list[str]] = defaultdict(lambda: [""] * len(paths))
    for clip, path in enumerate(paths):
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.as_posix()).casefold()
        numbers: dict[str, dict[int, str]] = defaultdict(dict)
        for word, number in _NUMBERED.findall(_NTU_SETUP.sub("", spaced)):
            numbers[word[0]].setdefault(int(number), word + number)
        for initial, subjects in numbers.items():
            for place, subject in enumerate(subjects.values()):
                found[initial, place][clip] = subject
    return {
        f"the names, as {next(filter(None, values))}": same_spelling(values)
        for values in found.values()
    }


def _in_columns(columns: Mapping[str, Sequence[str]]) -> Groupings:
    return {
        f"the column {heading!r}": same_spelling(filled_down(cells))
        for heading, cells in columns.items()
        if _OTHER_WORDS.isdisjoint(words_of(heading))
        and not any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", cell) for cell in cells)  # a measurement
    }


def _in_names(paths: Sequence[Path], labels: Sequence[str]) -> Groupings:
    """Each level of folders, and each word of the files' names, that tells no class or split."""
    known = {word for label in set(labels) for word in (plain(label), *words_of(label))}
    known |= _OTHER_WORDS | set(SPLIT_WORDS)

    def is_new(text: str) -> bool:
        words = [word for word in words_of(text) if not word.isdecimal()]
        return plain(text) not in known and not (words and known.issuperset(words))

    def words(stem: str) -> Iterable[str]:
        for word in re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", stem):
            if (match := re.fullmatch(r"([^\W\d_]+)(\d*)", word)) and is_new(word):
                if len(match[1]) > _LONGEST_CODE:
                    yield match[1]
                elif match[1].lower() not in _OTHER_LETTERS if match[2] else len(word) > 1:
                    yield word

    found: Groupings = {}
    for kind, parts in (
        ("folders' names", [list(filter(is_new, path.parts[:-1])) for path in paths]),
        ("files' names", [list(words(path.stem)) for path in paths]),
    ):
        for place, values in enumerate(zip(*parts, strict=False), 1):
            source = f"the {kind}" + f", part {place}" * (place > 1)
            found[source] = same_spelling([value.casefold() for value in values])
    return found


def _varying(groupings: Groupings, labels: Sequence[str]) -> Groupings:
    """Those that most clips have, and that are not just another name for the class."""

    def varies(values: list[str]) -> bool:
        pairs = [(value, label) for value, label in zip(values, labels, strict=True) if value]
        return 2 * len(pairs) > len(labels) and len(set(pairs)) > len({x for _, x in pairs})

    return {source: values for source, values in groupings.items() if varies(values)}


def _repeating(groupings: Groupings, labels: Sequence[str]) -> Groupings:
    """Those whose values repeat, unlike a clip's own number."""
    return {
        source: values
        for source, values in _varying(groupings, labels).items()
        if 4 * len(set(values)) <= 3 * len(values)
    }


def _distinct(groupings: Groupings) -> Groupings:
    """One of each set of groupings that divide the clips alike, such as a name and a number."""
    kept: Groupings = {}
    for source, values in groupings.items():
        if not any(
            len(set(zip(values, other, strict=True))) == len(set(values)) == len(set(other))
            for other in kept.values()
        ):
            kept[source] = values
    return kept
