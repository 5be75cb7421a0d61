"""Deals a data set's subjects into folds, for cross-validation."""

from collections import defaultdict
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

from bioskel.datasets.examples import Example, Listing, Split
from bioskel.errors import InputError
from bioskel.io.files import text_digest


class Fold(NamedTuple):
    """The fold that is held out, counted from 1, of how many."""

    number: int
    of: int


def _marked(examples: list[Example], count: int) -> list[int] | None:
    """The folds that the data marks itself, if there are `count` of them."""
    marks = sorted({example.fold for example in examples}, key=lambda mark: (len(mark), mark))
    if len(marks) != count or "" in marks:
        return None
    return [marks.index(example.fold) + 1 for example in examples]


def _dealt(examples: list[Example], units: list[str], count: int) -> list[int]:
    """Units with the same classes are dealt in turn, so that each fold gets its share of, say,
    the patients. The order depends on names alone, not on the seed."""
    classes = defaultdict(set)
    for example, unit in zip(examples, units, strict=True):
        classes[unit].add(example.label)
    order = sorted(classes, key=lambda unit: (sorted(classes[unit]), text_digest(unit)))
    numbers = dict(zip(order, cycle(range(1, count + 1))))
    return [numbers[unit] for unit in units]


def hold_out_fold(listing: Listing, fold: Fold, side: Split) -> Listing:
    """One fold is `side`, and the others train. For `val`, the test clips take no part."""
    reserved = [each for each in listing.examples if side == "val" and each.split == "test"]
    examples = [each for each in listing.examples if side == "test" or each.split != "test"]
    subjects = [example.subject or example.group or "" for example in examples]
    has_subjects = len(set(subjects)) > 1
    units = subjects if has_subjects else [f"{each.label}/{each.name}" for each in examples]
    what = "subjects" if has_subjects else "clips"
    if fold.of > len(set(units)):
        raise InputError(f"--folds {fold.of}: there are only {len(set(units))} {what}")
    marked = _marked(examples, fold.of)
    numbers = marked or _dealt(examples, units, fold.of)
    first = dict(zip(units, numbers, strict=True))
    if crossing := [unit for unit, k in zip(units, numbers, strict=True) if first[unit] != k]:
        raise InputError(
            f"--folds: the column 'fold' puts subject {crossing[0]} in two folds; "
            "correct it, or remove it"
        )
    cut = [
        replace(example, split=side if k == fold.number else "train", group=subject or None)
        for example, subject, k in zip(examples, subjects, numbers, strict=True)
    ]
    source = "as the column 'fold' marks it" if marked else f"dealt by {what}"
    notes = [*listing.notes, f"Fold {fold.number} of {fold.of} is held out, {source}."]
    trained = {example.label for example in cut if example.split == "train"}
    if unseen := sorted({example.label for example in cut} - trained):
        notes.append(f"No other fold has {', '.join(unseen)}, so those clips count as wrong.")
    return replace(
        listing,
        examples=cut + [replace(each, group=each.subject or each.group) for each in reserved],
        notes=notes,
        test_note=listing.test_note if side == "val" else "",
        group_kind="subject",
        unused_columns=[x for x in listing.unused_columns if not (marked and is_fold_heading(x))],
    )


def is_fold_heading(heading: str) -> bool:
    return heading.strip().casefold() == "fold"
