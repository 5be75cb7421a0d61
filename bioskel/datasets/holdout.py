"""Cuts a validation or test set from the training side."""

from dataclasses import replace

from bioskel.datasets.examples import Example, Listing, Split
from bioskel.errors import InputError
from bioskel.io.files import text_digest

_ONE_IN = 5


def _whole_groups(training: list[Example], groups: list[str]) -> set[Example]:
    """A group is passed over if it would take the last of a class along."""
    classes, chosen = {example.label for example in training}, set[str]()
    for group in dict.fromkeys(groups[::_ONE_IN] + groups):
        left = {example.label for example in training if example.group not in {group, *chosen}}
        if left == classes and len(chosen) < len(groups[::_ONE_IN]):
            chosen.add(group)
    if not chosen:
        raise InputError(
            "no subject can be held out, since each is the only one to perform some class; "
            "give the clips a split"
        )
    return {example for example in training if example.group in chosen}


def hold_out(examples: list[Example], split: Split) -> list[Example]:
    """Moves a fifth of the groups to `split`, or a fifth of each class where there is only one
    group or none. The cut depends on names alone, not on the seed."""
    training = [example for example in examples if example.split == "train"]
    groups = sorted({example.group for example in training if example.group}, key=text_digest)
    held = _whole_groups(training, groups) if len(groups) > 1 else set()
    for label in () if held else {example.label for example in training}:
        clips = [example for example in training if example.label == label]
        held.update(sorted(clips, key=lambda clip: text_digest(clip.name))[1::_ONE_IN])
    return [replace(example, split=split) if example in held else example for example in examples]


def with_test_clips(examples: list[Example]) -> Listing:
    """A user's own clips, with the test clips that they mark, or else with some cut from them."""
    train, test = ({x.group for x in examples if x.split == side} for side in ("train", "test"))
    if not test:
        note = "No clip is marked test, so a fifth of the subjects, or else of each class, is."
        return Listing(hold_out(examples, "test"), notes=[note], is_cut=True)
    both = ", ".join(sorted(filter(None, train & test)))
    return Listing(
        examples, notes=[f"Both training and test clips show subject {both}."] * bool(both)
    )
