"""From a data set's files to a finished run folder."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

from bioskel import hosts
from bioskel.console import say, warn
from bioskel.datasets import Listing, list_dataset
from bioskel.datasets.holdout import hold_out
from bioskel.errors import InputError, blaming
from bioskel.io.calibration import load_limits
from bioskel.io.files import option_files, taking_turns
from bioskel.io.reading import check_options
from bioskel.io.text import read_text
from bioskel.options import ReadOptions, RecoveryOptions, TrainOptions
from bioskel.recognition.evaluate import Metrics, measure, scored_split, summarise, with_depth
from bioskel.recognition.lesson import Lesson, Recogniser
from bioskel.recognition.presets import choose_settings, make_recogniser
from bioskel.recognition.report import write_curves, write_report
from bioskel.recognition.run_folder import Run, earlier_run, save_run
from bioskel.recognition.store import Store, data_digest


def _listing(options: TrainOptions) -> Listing:
    listing = list_dataset(options.dataset, options.data, options.protocol)
    examples = listing.examples
    if options.validate and all(example.split != "val" for example in examples):
        examples = hold_out(examples, "val")
    if options.validate:
        examples = [example for example in examples if example.split != "test"]
    return replace(listing, examples=examples)


def train(
    options: TrainOptions,
    read: ReadOptions,
    recovery: RecoveryOptions,
    when_alone: Callable[[], None] = lambda: None,
) -> Metrics:
    """Resumes if `options.out` holds this same run. Test clips are scored once, at the end.

    `when_alone` is called once this host needs the others no more.
    """
    check_options(read)
    settings, limits, folder = choose_settings(options), load_limits(recovery.limits), options.out
    listing = _listing(options)
    classes = sorted({example.label for example in listing.examples if example.split == "train"})
    if len(classes) < 2:
        raise InputError(f"{options.data}: training needs two classes or more; it has {classes}")
    recogniser = make_recogniser(settings, len(classes), limits, options.seed)
    examples = with_depth(listing.examples) if recogniser.needs_depth else listing.examples
    with blaming(options.data):
        run = Run(
            dataset=options.dataset,
            protocol=options.protocol,
            data_digest=data_digest(examples),
            validate=options.validate,
            seed=options.seed,
            settings=settings,
            classes=classes,
            read=read,
            recovery=recovery,
            option_files={
                name: read_text(path) for name, path in option_files(read, recovery).items()
            },
            data=str(options.data.absolute()),
        )
    earlier_run(run, folder)  # A stranger's folder is refused before a lock is put in it.
    with taking_turns(folder) if jax.process_index() == 0 else nullcontext():
        hosts.meet("the folder is free")
        return _complete(run, recogniser, replace(listing, examples=examples), folder, when_alone)


def _complete(
    run: Run, recogniser: Recogniser, listing: Listing, folder: Path, when_alone: Callable[[], None]
) -> Metrics:
    earlier, classes = earlier_run(run, folder), run.classes
    finished = earlier if earlier and earlier.learned is not None else None
    if finished is None:
        recogniser.prepare()
    store = Store(
        listing.examples, recogniser.extract, recogniser.feature_kind, run.read, run.recovery
    )
    for note in (*listing.notes, *sorted({note for each in store.entries for note in each.notes})):
        say(f"note: {note}")
    sides = {
        split: np.array([k for k, each in enumerate(store.examples) if each.split == split], int)
        for split in ("train", "val", "test")
    }
    for split in ("train", scored_split(run)):
        if not len(sides[split]):
            cause = f"; the first failure is {store.failures[0]}" if store.failures else ""
            raise InputError(f"{run.data}: has no usable {split} clips{cause}")

    if finished is None:
        seconds = [store.entries[k].seconds for k in sides["train"]]
        run = replace(
            run,
            clip_seconds=[float(np.median(seconds)), max(seconds)],
            training_digests=sorted({store.entries[k].coordinates for k in sides["train"]}),
        )
        save_run(run, folder)
        labels = np.array(
            [classes.index(e.label) if e.label in classes else -1 for e in store.examples]
        )
        outcome = recogniser.fit(Lesson(store, labels, sides["train"], sides["val"]), folder)
        write_curves(outcome.curves, folder)
        save_run(run := replace(run, learned=outcome.learned), folder)
    else:
        warn(f"{folder}: this run has already finished")
        run, recogniser = finished, finished.recogniser(folder)
    when_alone()
    metrics = measure(run, recogniser, store, listing.dropped)
    write_report(metrics, folder)
    summarise(metrics)
    return metrics
