"""Cuts a validation or test set from the training side."""

from collections.abc import Iterable
from dataclasses import replace

from bioskel.datasets.examples import Example, Listing, Split
from bioskel.errors import FileFault, InputError
from bioskel.io.files import text_digest

MIXED_SUBJECTS = "mixed-subjects"
"""The protocol that ignores who performs, as a test of new cameras or days does."""

_ONE_IN = 5
_OR_MIX = f"or give --protocol {MIXED_SUBJECTS} if people may be both trained and tested on"


def _whole_groups(training: list[Example], groups: list[str]) -> set[Example]:
    """A group is skipped if holding it out would leave a class with no training clip."""
    classes, chosen = {example.label for example in training}, set[str]()
    for group in dict.fromkeys(groups[::_ONE_IN] + groups):
        left = {example.label for example in training if example.group not in {group, *chosen}}
        if left == classes and len(chosen) < len(groups[::_ONE_IN]):
            chosen.add(group)
    if not chosen:
        raise InputError(
            "no subject can be held out, since each is the only one to perform some class; "
            f"record more people, {_OR_MIX}"
        )
    return {example for example in training if example.group in chosen}


def hold_out(examples: list[Example], split: Split) -> list[Example]:
    """Moves a fifth of the groups to `split`, or a fifth of each class where there is only one
    group or none. The cut depends on names alone, not on the seed."""
    training = [example for example in examples if example.split == "train"]
    groups = sorted({example.group for example in training if example.group}, key=text_digest)
    if len(groups) == 1 and len({example.group for example in examples}) > 1:
        raise InputError(
            f"no subject can be held out as {split}, since only {groups[0]} is left to train on; "
            f"record more people, {_OR_MIX}"
        )
    held = _whole_groups(training, groups) if len(groups) > 1 else set()
    for label in () if held else {example.label for example in training}:
        clips = [example for example in training if example.label == label]
        held.update(sorted(clips, key=lambda clip: text_digest(clip.name))[1::_ONE_IN])
    return [replace(example, split=split) if example in held else example for example in examples]


def on_two_sides(groups: Iterable[str | None], splits: Iterable[Split]) -> dict[str, list[Split]]:
    """The groups that are in more than one split, with those splits."""
    sides: dict[str, dict[Split, None]] = {}
    for group, split in zip(groups, splits, strict=True):
        if group:
            sides.setdefault(group, {})[split] = None
    return {group: list(own) for group, own in sides.items() if len(own) > 1}


def with_test_clips(examples: list[Example], source: str | None = None) -> Listing:
    """A user's own clips, with the test clips that they mark, or else with some cut from them.
    `source` says where their subjects were found."""
    groups = [example.group for example in examples]
    has_subjects = len(set(groups)) > 1
    if has_subjects and (crossing := on_two_sides(groups, (each.split for each in examples))):
        (subject, sides), *others = crossing.items()
        raise FileFault(
            f"subject {subject}, from {source}, is in both {sides[0]} and {sides[1]}"
            + f", and {len(others)} more are on two sides" * bool(others)
            + f"; keep each subject on one side, {_OR_MIX}"
        )
    notes = [f"Subjects are taken from {source}."] if source else []
    if not has_subjects:
        notes.append("No subjects are told apart, so one person may be on both sides.")
    if any(example.split == "test" for example in examples):
        marked = "The test clips are those that the data marks."
        return Listing(examples, notes=notes, test_note=marked)
    share = "the subjects" if has_subjects else "each class"
    cut = f"No clip is marked test, so a fifth of {share} is."
    return Listing(hold_out(examples, "test"), notes=notes, test_note=cut, is_cut=True)
