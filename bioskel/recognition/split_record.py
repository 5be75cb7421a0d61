"""Says which clips a run put on which side, in words and in its `split.json`."""

from pathlib import Path
from typing import NamedTuple, get_args

from bioskel.datasets import Example, Listing
from bioskel.datasets.examples import Split
from bioskel.errors import blaming, parsing
from bioskel.io.text import read_json
from bioskel.recognition.run_folder import write_json

_FILE = "split.json"
_GROUPS_SHOWN = 12


class SplitMembers(NamedTuple):
    """The subjects and clips of one split."""

    groups: list[str]
    """Its subjects, or under some protocols its cameras."""
    clips: list[str]


def clip_name(example: Example, data: Path) -> str:
    """The same wherever the data is moved to."""
    path = example.path.with_name(example.name)
    return (path.relative_to(data) if path.is_relative_to(data) else path).as_posix()


def _groups(examples: list[Example]) -> list[str]:
    groups = {example.group for example in examples if example.group}
    return sorted(groups, key=lambda group: (len(group), group))


def _by_side(listing: Listing) -> dict[Split, list[Example]]:
    sides = {side: [e for e in listing.examples if e.split == side] for side in get_args(Split)}
    return {side: examples for side, examples in sides.items() if examples}


def name_groups(groups: list[str], kind: str) -> str:
    more = f" and {len(groups) - _GROUPS_SHOWN} more" * (len(groups) > _GROUPS_SHOWN)
    return f"{kind}{'s' * (len(groups) > 1)} {', '.join(groups[:_GROUPS_SHOWN])}{more}"


def describe_split(listing: Listing) -> list[str]:
    lines = [note for note in (listing.notes + [listing.test_note]) if note]
    for side, examples in _by_side(listing).items():
        groups = _groups(examples)
        whose = f" of {name_groups(groups, listing.group_kind)}" if groups else ""
        lines.append(f"The {side} side has {len(examples)} clips{whose}.")
    if listing.unused_columns:
        lines.append(f"Columns not used: {', '.join(map(repr, listing.unused_columns))}.")
    return lines


def save_split(listing: Listing, data: Path, folder: Path) -> None:
    sides = {
        side: SplitMembers(
            _groups(examples), [clip_name(each, data) for each in examples]
        )._asdict()
        for side, examples in _by_side(listing).items()
    }
    about = {"group_kind": listing.group_kind, "unused_columns": listing.unused_columns}
    write_json(folder / _FILE, about | {"sides": sides})


def load_split(folder: Path) -> dict[Split, SplitMembers]:
    """Empty for a run of version 0.2.0 or earlier."""
    if not (folder / _FILE).is_file():
        return {}
    with blaming(folder / _FILE), parsing():
        return {
            side: SplitMembers(**each) for side, each in read_json(folder / _FILE)["sides"].items()
        }
