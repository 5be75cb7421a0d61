"""Who performs each clip, from a column of subjects as people write one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from bioskel.data.joint_names import plain, words_of
from bioskel.errors import FileFault

# In plain spelling. Of several such columns, the one whose word comes first is used.
SUBJECT_WORDS = [
    plain(word)
    for line in (
        "subject participant person patient performer user actor volunteer individual athlete",
        "player dancer signer child student client subj sub sbj pid",
        "proband teilnehmer teilnehmende versuchsperson vp proefpersoon deelnemer persoon",
        "sujet personne volontaire sujeto participante persona paciente voluntario usuario",
        "sujeito pessoa soggetto partecipante paziente deltagare deltager osoba uczestnik pacjent",
        "denek katılımcı испытуемый участник пациент субъект",
        "被试 受试者 受試者 参与者 患者 被験者 参加者 피험자 참가자 대상자",
    )
    for word in line.split()
]
_NUMBER_WORDS = (
    "(?:id|identifier|index|idx|key|code|name|label|initials|number|num|nr|no|n|test|study|of|the"
    "|nummer|numero|nombre|nom|codigo|de|del|du|do|des|номер|编号|番号)*"
)
_HEADING = re.compile(f"{_NUMBER_WORDS}({'|'.join(SUBJECT_WORDS)})(?:s|en|in)?{_NUMBER_WORDS}")
_DITTO_MARKS = ('"', "''", "〃", "”", "„", "^", "ditto", "same", "idem")
_UNKNOWN = ("na", "nan", "none", "null", "unknown", "missing", "tbd")
_UNFINISHED = 3


def folded(text: str) -> str:
    """Without case or extra spaces. A spreadsheet may also write a whole number as 1.0."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def subject_column(headings: Sequence[str]) -> int | None:
    """
    >>> subject_column(["file", "Subject age", "Volunteer #"])
    2
    """
    matches = {place: _HEADING.fullmatch(plain(text)[:80]) for place, text in enumerate(headings)}
    ranks = {place: SUBJECT_WORDS.index(match[1]) for place, match in matches.items() if match}
    return min(ranks, key=ranks.__getitem__, default=None)


def _is_merged(values: Sequence[str]) -> bool:
    """Whether the blanks belong to the value above them, and are not values left out."""
    starts = [row for row, value in enumerate(values) if value]
    if not starts or any(value and value == after for value, after in pairwise(values)):
        return False
    *blocks, last = [stop - start for start, stop in pairwise([*starts, len(values)])]
    # A far longer last block is a column that was filled in only part of the way down.
    is_unfinished = bool(blocks) and last >= _UNFINISHED * max(blocks)
    return 2 * sum(size > 1 for size in (*blocks, last)) >= len(starts) and not is_unfinished


def filled_down(cells: Sequence[str]) -> list[str]:
    """Merged cells leave a value on the first row of its block alone. A blank elsewhere, or a
    word for "unknown", comes back empty.

    >>> filled_down(["s1", "", "s2", '"']), filled_down(["s1", "s1", "", "n/a"])
    (['s1', 's1', 's2', 's2'], ['s1', 's1', '', ''])
    """
    values = [folded(cell) for cell in cells]
    is_merged = _is_merged(["" if value in _DITTO_MARKS else value for value in values])
    repeats = (*_DITTO_MARKS, "") if is_merged else _DITTO_MARKS
    for row in range(1, len(values)):
        values[row] = values[row - 1] if values[row] in repeats else values[row]
    return [value if plain(value) not in ("", *_UNKNOWN) else "" for value in values]


def _parts(subject: str) -> tuple[str, tuple[str, ...]]:
    """The letters before any number, and the rest. "Subject 01" has the parts of "s1"."""
    spelled = re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words_of(subject)))
    letters, *rest = re.split(r" ?(\d+)", spelled)
    if rest and (match := _HEADING.fullmatch(letters[:80])):
        letters = match[1][0]
    return letters, tuple(part.lstrip("0") for part in rest)


def same_spelling(subjects: Sequence[str]) -> list[str]:
    """Each subject under their commonest spelling. A bare number has the commonest prefix.

    >>> same_spelling(["s01", "subject 1", "1", "c01", "s01", "s10"])
    ['s01', 's01', 's01', 'c01', 's01', 's10']
    """
    spellings = Counter(subjects)
    parts = {subject: _parts(subject) for subject in spellings}
    prefixes = [letters for letters, rest in parts.values() if letters and rest]
    usual_prefix = Counter(prefixes or [""]).most_common(1)[0][0]
    keys = {subject: (letters or usual_prefix, rest) for subject, (letters, rest) in parts.items()}
    usual = {keys[subject]: subject for subject, _ in reversed(spellings.most_common())}
    return [usual[keys[subject]] for subject in subjects]


def read_subjects(cells: Sequence[str], places: Sequence[str]) -> list[str]:
    """A subject for each cell. `places` say where each stands, for the error."""
    subjects = filled_down(cells)
    if "" in subjects:
        raise FileFault(
            f"{places[subjects.index('')]} names no subject, so that person could be both trained "
            "and tested on; name one for every clip"
        )
    return same_spelling(subjects)
