"""Scores a run on held-out clips, and looks for leaks."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bioskel.console import say, warn
from bioskel.datasets import Clips, Example, list_dataset
from bioskel.datasets.examples import Split
from bioskel.datasets.holdout import hold_out
from bioskel.errors import InputError
from bioskel.io.depth import find_depth
from bioskel.options import ReadOptions, override
from bioskel.recognition.lesson import Recogniser, Scores, Verdicts
from bioskel.recognition.plugins import Plugins
from bioskel.recognition.run_folder import Run, load_run
from bioskel.recognition.store import Store, data_digest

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


class Scored(NamedTuple):
    """The metrics, and each clip that went into them."""

    metrics: Metrics
    names: list[str]
    labels: np.ndarray
    leaked: np.ndarray
    verdicts: Verdicts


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


def measure(run: Run, recogniser: Recogniser, store: Store, dropped: list[str]) -> Scored:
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
    )
    return Scored(metrics, names, labels, leaked, verdicts)


def evaluate(
    folder: Path, data: Path | Clips | None, read: ReadOptions, plugins: Plugins
) -> Scored:
    """On the run's own data, or on `data` laid out in the same way: all of it, unless it marks
    its test clips. The folder is not changed."""
    run = load_run(folder)
    if data is None and not run.data:
        raise InputError(f"{folder}: was trained on arrays in memory, so name the data to score")
    recogniser, (trained_read, recovery) = run.recogniser(folder, plugins), run.options(folder)
    # A run on arrays in memory has no layout on disk, so a folder is taken for one of classes.
    is_classes = not run.data and isinstance(data, Path) and data.is_dir()
    listing = list_dataset(
        "folder" if is_classes else run.dataset, data or Path(run.data), run.protocol
    )
    examples, split = listing.examples, scored_split(run)
    if all(example.split != split for example in examples) and run.validate:
        examples = hold_out(examples, "val")
    if listing.is_cut and data is not None and not _is_the_runs_own(run, recogniser, examples):
        examples = [replace(example, split=split) for example in examples]
    examples = [example for example in examples if example.split == split]
    examples = with_depth(examples) if recogniser.needs_depth else examples
    read = override(trained_read, read)
    store = Store(examples, recogniser.extract, recogniser.feature_kind, read, recovery)
    return measure(run, recogniser, store, listing.dropped)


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
