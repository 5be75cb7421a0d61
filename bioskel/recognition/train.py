"""From a data set's files to a finished run folder."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

from bioskel.datasets import Clips, Listing, list_dataset
from bioskel.datasets.holdout import hold_out
from bioskel.errors import InputError, blaming
from bioskel.io.calibration import load_limits
from bioskel.io.files import file_digest, option_files, taking_turns, text_digest
from bioskel.io.reading import check_options
from bioskel.io.text import read_text
from bioskel.options import ReadOptions, RecoveryOptions, TrainOptions
from bioskel.recognition.curves import CurveLog
from bioskel.recognition.evaluate import Metrics, measure, scored_split, summarise, with_depth
from bioskel.recognition.interface import Recogniser, TrainingData
from bioskel.recognition.plugins import Plugins, load_plugins, plugin_digests
from bioskel.recognition.presets import choose_settings
from bioskel.recognition.report import write_report
from bioskel.recognition.run_folder import Run, earlier_run, load_run, save_run
from bioskel.recognition.seeds import SeedSummary, train_seeds
from bioskel.recognition.settings import MtslSettings, Settings
from bioskel.recognition.split_record import describe_split, save_split
from bioskel.recognition.store import Store, data_digest
from bioskel.runtime import hosts
from bioskel.runtime.console import say, warn


def _listing(options: TrainOptions, clips: Clips | None) -> Listing:
    listing = list_dataset(options.dataset, clips or options.data, options.protocol)
    if options.validate and all(example.split != "val" for example in listing.examples):
        return replace(listing, examples=hold_out(listing.examples, "val"))
    return listing


def train(
    options: TrainOptions,
    read: ReadOptions,
    recovery: RecoveryOptions,
    plugins: Plugins | None = None,
    clips: Clips | None = None,
    when_alone: Callable[[], None] = lambda: None,
) -> Metrics | SeedSummary:
    """Resumes if `options.out` holds this same run. Test clips are scored once, at the end.

    `clips` stand in for `options.data`. `when_alone` is called once this host needs the others
    no more.
    """
    check_options(read)
    known = {**load_plugins(options.plugins), **(plugins or {})}
    origin = load_run(options.start_from) if options.start_from else None
    settings = choose_settings(options, origin.settings if origin else None)
    digests, limits = plugin_digests(settings, known), load_limits(recovery.limits)
    start = origin.recogniser(options.start_from, known) if origin and options.start_from else None
    listing = whole = _listing(options, clips)
    if options.validate:
        listing = replace(whole, examples=[each for each in whole.examples if each.split != "test"])
    classes = sorted({example.label for example in listing.examples if example.split == "train"})
    if len(classes) < 2:
        raise InputError(f"{options.data}: training needs two classes or more; it has {classes}")
    if isinstance(settings, MtslSettings):
        listing = replace(listing, examples=with_depth(listing.examples))
    with blaming(options.data):
        planned = Run(
            dataset=options.dataset,
            protocol=options.protocol,
            data_digest=data_digest(listing.examples),
            validate=options.validate,
            seed=options.seed,
            settings=settings,
            classes=classes,
            read=read,
            recovery=recovery,
            option_files={
                name: read_text(path) for name, path in option_files(read, recovery).items()
            },
            limits=origin.limits if origin else limits.tolist(),
            data="" if clips else str(options.data.absolute()),
            training_digests=origin.training_digests if origin else [],
            plugins=digests,
            start_from=_starting_point(origin, settings),
        )

    hosts.check_same_work(text_digest(replace(planned, data=""), options.seeds, options.out))

    for note in (notes := describe_split(whole)):
        say(f"note: {note}")

    def train_one(own: TrainOptions, is_last: bool) -> Metrics:
        run, folder = replace(planned, seed=own.seed), own.out
        # A stranger's folder is refused before a lock is put in it.
        if earlier := earlier_run(run, folder):
            run = replace(run, limits=earlier.limits)
        recogniser = run.untrained(known)
        with taking_turns(folder) if jax.process_index() == 0 else nullcontext():
            hosts.meet("the folder is free")
            earlier = earlier_run(run, folder)
            if earlier and earlier.learned is not None:
                warn(f"{folder}: this run has already finished")
                run, recogniser = earlier, earlier.recogniser(folder, known)
            else:
                recogniser.prepare(start)
            store = _store(run, recogniser, listing)
            if run.learned is None:
                run = _with_training_clips(run, store)
                save_run(run, folder)
                save_split(whole, options.data, folder)
                run = _fit(run, recogniser, store, folder)
            if is_last:
                when_alone()
            scored = measure(run, recogniser, store, listing.dropped, notes)
            write_report(scored, folder)
        summarise(scored.metrics)
        return scored.metrics

    return train_seeds(options, train_one) if options.seeds else train_one(options, True)


def _store(run: Run, recogniser: Recogniser, listing: Listing) -> Store:
    store = Store(
        listing.examples,
        recogniser.extract,
        recogniser.feature_kind,
        run.read,
        run.recovery,
        is_shared=True,
    )
    for note in sorted({note for each in store.entries for note in each.notes}):
        say(f"note: {note}")
    for split in ("train", scored_split(run)):
        if not len(store.side(split)):
            cause = f"; the first failure is {store.failures[0]}" if store.failures else ""
            raise InputError(f"{run.data or 'Clips'}: has no usable {split} clips{cause}")
    return store


def _with_training_clips(run: Run, store: Store) -> Run:
    entries = [store.entries[k] for k in store.side("train")]
    seconds = [entry.seconds for entry in entries]
    return replace(
        run,
        clip_seconds=[float(np.median(seconds)), max(seconds)],
        training_digests=sorted({*run.training_digests, *(each.coordinates for each in entries)}),
    )


def _fit(run: Run, recogniser: Recogniser, store: Store, folder: Path) -> Run:
    numbers = {name: number for number, name in enumerate(run.classes)}
    labels = np.array([numbers.get(example.label, -1) for example in store.examples])
    training_data = TrainingData(store, labels, store.side("train"), store.side("val"))
    with closing(CurveLog(folder)) as log:
        run = replace(run, learned=recogniser.fit(training_data, folder, log))
    log.draw()
    save_run(run, folder)
    return run


def _starting_point(origin: Run | None, settings: Settings) -> str | None:
    """A digest of the run that is fine-tuned, or of weights that lie in a folder of the user's."""
    if origin is not None:
        return text_digest(replace(origin, data=""))
    folder = getattr(settings, "weights", None)
    files = sorted(Path(folder).glob("*.safetensors")) if folder else []
    return text_digest(*map(file_digest, files)) if files else None
