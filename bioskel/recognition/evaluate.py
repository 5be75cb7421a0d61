"""Scores a run on held-out clips, and looks for leaks."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bioskel.datasets import Clips, Example, Listing, list_dataset
from bioskel.datasets.examples import Split
from bioskel.datasets.folds import Fold, hold_out_fold
from bioskel.datasets.holdout import MIXED_SUBJECTS, hold_out
from bioskel.errors import InputError
from bioskel.io.depth import find_depth
from bioskel.options import ReadOptions, override
from bioskel.recognition.interface import Recogniser, Scores, Verdicts
from bioskel.recognition.plugins import Plugins
from bioskel.recognition.run_folder import Run, load_run
from bioskel.recognition.split_record import clip_name, load_split, name_groups
from bioskel.recognition.store import Store, data_digest
from bioskel.runtime.console import say, warn
from kinematics.reprs import short_repr

_DROPPED_SHOWN = 10


@dataclass(frozen=True)
class Metrics:
    """Accuracies are top-1 percentages, for each stream and for `fused`."""

    split: str
    clips: int
    accuracy: dict[str, float]
    accuracy_without_duplicates: dict[str, float]
    duplicates: list[str]
    """Scored clips that have the same coordinates as a training clip."""
    per_class_accuracy: dict[str, float]
    classes: list[str]
    confusion: list[list[int]]
    """A row for each true class, and a column for each predicted one."""
    dropped: list[str]
    """Left out by the protocol."""
    unreadable: list[str]
    split_notes: list[str] = field(default_factory=list)
    """How the scored clips were chosen, and which columns of the labels were not used."""

    def __repr__(self) -> str:
        return short_repr(self)


class Scored(NamedTuple):
    """The metrics, and each clip that went into them."""

    metrics: Metrics
    names: list[str]
    labels: np.ndarray
    leaked: np.ndarray
    verdicts: Verdicts

    def __repr__(self) -> str:
        return short_repr(self)


def with_depth(examples: list[Example]) -> list[Example]:
    return [replace(e, depth=find_depth(e.path)) if e.path.exists() else e for e in examples]


def _accuracy(scores: Scores, labels: np.ndarray, chosen: np.ndarray) -> dict[str, float]:
    if not chosen.any():
        return {}
    return {
        name: round(100 * float(np.mean(each.argmax(-1)[chosen] == labels[chosen])), 2)
        for name, each in scores.items()
    }


def scored_split(run: Run) -> Split:
    return "val" if run.validate else "test"


def _is_the_runs_own(run: Run, recogniser: Recogniser, examples: list[Example]) -> bool:
    """Wherever it has been moved to."""
    read = [example for example in examples if not (run.validate and example.split == "test")]
    return data_digest(with_depth(read) if recogniser.needs_depth else read) == run.data_digest


def measure(
    run: Run, recogniser: Recogniser, store: Store, dropped: list[str], notes: list[str]
) -> Scored:
    split = scored_split(run)
    if not len(clips := store.side(split)):
        cause = f"; the first failure is {store.failures[0]}" if store.failures else ""
        raise InputError(f"no usable {split} clips{cause}")
    verdicts = recogniser.judge(store[k] for k in clips)
    scores, names = verdicts.scores, [store.examples[k].name for k in clips]
    # A class that training never saw counts as wrong, and gets its own row.
    classes = run.classes + sorted({store.examples[k].label for k in clips} - set(run.classes))
    labels = np.array([classes.index(store.examples[k].label) for k in clips])
    trained_on = set(run.training_digests)
    leaked = np.array([store.entries[k].coordinates in trained_on for k in clips])
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (labels, scores["fused"].argmax(-1)), 1)
    metrics = Metrics(
        split=split,
        clips=len(clips),
        accuracy=_accuracy(scores, labels, np.ones_like(leaked)),
        accuracy_without_duplicates=_accuracy(scores, labels, ~leaked),
        duplicates=[names[k] for k in np.flatnonzero(leaked)],
        per_class_accuracy={
            classes[k]: _accuracy(scores, labels, labels == k)["fused"] for k in np.unique(labels)
        },
        classes=classes,
        confusion=confusion.tolist(),
        dropped=dropped + store.known_gaps,
        unreadable=store.failures,
        split_notes=notes,
    )
    return Scored(metrics, names, labels, leaked, verdicts)


def _listings(run: Run, data: Path | Clips) -> list[Listing]:
    """Under the run's protocol, and for a user's own data without regard to subjects too. That is
    how version 0.2.0 split some data, and clips that are only scored need no subjects."""
    # A run on arrays in memory has no layout on disk, so a folder is taken for one of classes.
    is_classes = not run.data and isinstance(data, Path) and data.is_dir()
    name = "folder" if is_classes else run.dataset
    if name != "folder" and not (name == "arrays" and isinstance(data, Clips)):
        return [list_dataset(name, data, run.protocol)]
    mixed = list_dataset(name, data, MIXED_SUBJECTS)
    with suppress(InputError):
        return [list_dataset(name, data, run.protocol), mixed]
    return [mixed]


def as_trained(listing: Listing, validate: bool, fold: Fold | None) -> Listing:
    """With the sides that training under those options gives it."""
    if fold:
        return hold_out_fold(listing, fold, "val" if validate else "test")
    if validate and all(example.split != "val" for example in listing.examples):
        return replace(listing, examples=hold_out(listing.examples, "val"))
    return listing


def _as_in_training(listing: Listing, validate: bool, fold: Fold | None) -> list[Example]:
    with suppress(InputError):  # Then this is not the run's own data.
        return as_trained(listing, validate, fold).examples
    return listing.examples


def _clips_to_score(
    run: Run, folder: Path, recogniser: Recogniser, data: Path | Clips | None
) -> tuple[Listing, list[str]]:
    """With any notes on how they were chosen."""
    listings, split = _listings(run, data or Path(run.data)), scored_split(run)

    def only(examples: list[Example], listing: Listing) -> Listing:
        return replace(listing, examples=[each for each in examples if each.split == split])

    for listing in listings:
        examples = _as_in_training(listing, run.validate, run.fold)
        if _is_the_runs_own(run, recogniser, examples):
            return only(examples, listing), []
    listing, sides, notes = listings[0], load_split(folder), []
    examples = _as_in_training(listing, run.validate, None)
    if data is None and sides:
        # A new cut of changed data could hold out a subject who was trained on.
        names = set(sides[split].clips)
        examples = [
            replace(each, split=split if clip_name(each, Path(run.data)) in names else "train")
            for each in examples
        ]
        notes.append(
            f"The data has changed since training; the run's own {split} clips are scored."
        )
    elif data is None:
        notes.append("The data or its split has changed since training, so these clips may leak.")
    elif listing.is_cut:
        examples = [replace(each, split=split) for each in examples]
    listing = only(examples, listing)
    scored = {example.group for example in listing.examples}
    if seen := [group for group in sides["train"].groups if group in scored] if sides else []:
        notes.append(f"Training also had {name_groups(seen, listing.group_kind)}.")
    return listing, notes


def evaluate(
    folder: Path, data: Path | Clips | None, read: ReadOptions, plugins: Plugins
) -> Scored:
    """On the run's own data, or on `data` laid out in the same way: all of it, unless it marks
    its test clips. The folder is not changed."""
    run = load_run(folder)
    if data is None and not run.data:
        raise InputError(f"{folder}: was trained on arrays in memory, so name the data to score")
    recogniser, (trained_read, recovery) = run.recogniser(folder, plugins), run.options(folder)
    listing, notes = _clips_to_score(run, folder, recogniser, data)
    for note in notes:
        say(f"note: {note}")
    examples = with_depth(listing.examples) if recogniser.needs_depth else listing.examples
    read = override(trained_read, read)
    store = Store(examples, recogniser.extract, recogniser.feature_kind, read, recovery)
    return measure(run, recogniser, store, listing.dropped, notes)


def summarise(metrics: Metrics) -> None:
    for failure in metrics.unreadable:
        warn(f"error: {failure}")
    if count := len(metrics.dropped):
        more = ", ... (all are in metrics.json)" if count > _DROPPED_SHOWN else ""
        say(f"{count} clips dropped: {', '.join(metrics.dropped[:_DROPPED_SHOWN])}{more}")
    say(f"Top-1 accuracy on {metrics.clips} {metrics.split} clips:")
    for name, accuracy in metrics.accuracy.items():
        clean = metrics.accuracy_without_duplicates.get(name) if metrics.duplicates else None
        say(
            f"  {name:16} {accuracy:6.2f}%"
            + ("" if clean is None else f"  ({clean:.2f}% without duplicates)")
        )
    say(f"{len(metrics.duplicates)} of them duplicate a training clip.")
