"""From a data set's files to a finished run folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bioskel.calibration import load_limits
from bioskel.console import say, warn
from bioskel.datasets import Listing, list_dataset
from bioskel.datasets.holdout import hold_out
from bioskel.errors import InputError, blaming
from bioskel.options import ReadOptions, RecoveryOptions, TrainOptions
from bioskel.reading import check_options
from bioskel.recognition.evaluate import Metrics, measure, summarise, with_depth
from bioskel.recognition.lesson import Lesson
from bioskel.recognition.presets import choose_settings, make_recogniser
from bioskel.recognition.report import write_curves, write_report
from bioskel.recognition.run_folder import Run, earlier_run, save_run
from bioskel.recognition.settings import ResNetSettings
from bioskel.recognition.store import Store, data_digest


def _listing(options: TrainOptions, needs_validation: bool) -> Listing:
    listing = list_dataset(options.dataset, options.data, options.protocol)
    examples = listing.examples
    if needs_validation and all(example.split != "val" for example in examples):
        examples = hold_out(examples, "val")
    if options.validate:
        examples = [example for example in examples if example.split != "test"]
    return replace(listing, examples=examples)


def _option_files(read: ReadOptions, recovery: RecoveryOptions) -> dict[str, str]:
    named = {"layout": read.layout, "limits": recovery.limits, "calibration": recovery.calibration}
    files = {option: Path(name) for option, name in named.items() if name and Path(name).is_file()}
    return {option: path.read_text(encoding="utf-8-sig") for option, path in files.items()}


def train(options: TrainOptions, read: ReadOptions, recovery: RecoveryOptions) -> Metrics:
    """Resumes if `options.out` holds this same run. Test clips are scored once, at the end."""
    check_options(read)
    settings, limits, folder = choose_settings(options), load_limits(recovery.limits), options.out
    is_weighted = isinstance(settings, ResNetSettings) and settings.fusion == "weighted"
    listing = _listing(options, options.validate or is_weighted)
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
            option_files=_option_files(read, recovery),
            data=str(options.data.absolute()),
        )
    earlier = earlier_run(run, folder)
    finished = earlier if earlier and earlier.learned is not None else None
    if finished is None:
        recogniser.prepare()
    store = Store(examples, recogniser.extract, recogniser.feature_kind, read, recovery)
    for note in (*listing.notes, *sorted({note for each in store.entries for note in each.notes})):
        say(f"note: {note}")
    sides = {
        split: np.array([k for k, each in enumerate(store.examples) if each.split == split], int)
        for split in ("train", "val", "test")
    }
    for split in ("train", "val" if options.validate else "test", *["val"] * is_weighted):
        if not len(sides[split]):
            cause = f"; the first failure is {store.failures[0]}" if store.failures else ""
            raise InputError(f"{options.data}: has no usable {split} clips{cause}")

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
    metrics = measure(run, recogniser, store, listing.dropped)
    write_report(metrics, folder)
    summarise(metrics)
    return metrics
