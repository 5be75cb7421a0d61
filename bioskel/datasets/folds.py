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


def _marked(examples: list[Example], units: list[str]) -> list[int]:
    """The folds that the data marks itself, if any. An empty cell goes with its subject's other
    clips."""
    marks: dict[str, str] = {}
    for example, unit in zip(examples, units, strict=True):
        if example.fold and marks.setdefault(unit, example.fold) != example.fold:
            raise InputError(
                f"--folds: the column 'fold' puts subject {unit} in two folds, {marks[unit]} and "
                f"{example.fold}; correct it, or remove it"
            )
    if not marks:
        return []
    for example, unit in zip(examples, units, strict=True):
        if unit not in marks:
            raise InputError(f"--folds: the column 'fold' is empty for {example.name}")
    order = sorted(set(marks.values()), key=lambda mark: (len(mark), mark))
    return [order.index(marks[unit]) + 1 for unit in units]


def _dealt(examples: list[Example], units: list[str], count: int) -> list[int]:
    """Units with the same classes are dealt in turn, so that each fold gets its share of, say,
    the patients. The order does not depend on the seed."""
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
    units = subjects if has_subjects else [str(k) for k in range(len(examples))]
    what = "subjects" if has_subjects else "clips"
    if fold.of > len(set(units)):
        raise InputError(f"--folds {fold.of}: there are only {len(set(units))} {what}")
    numbers, source = _marked(examples, units), "as the column 'fold' marks it"
    count = len(set(numbers))
    if not (is_marked := count == fold.of):
        source = f"dealt by {what}" + f", since the column 'fold' has {count} folds" * bool(count)
        numbers = _dealt(examples, units, fold.of)
    cut = [
        replace(example, split=side if k == fold.number else "train", group=subject or None)
        for example, subject, k in zip(examples, subjects, numbers, strict=True)
    ]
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
        unused_columns=[
            x for x in listing.unused_columns if not (is_marked and is_fold_heading(x))
        ],
    )


def is_fold_heading(heading: str) -> bool:
    return heading.strip().casefold() == "fold"
