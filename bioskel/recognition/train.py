"""From a data set's files to a finished run folder."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path

import jax
import numpy as np

from bioskel.datasets import Clips, Listing, list_dataset
from bioskel.datasets.folds import Fold
from bioskel.errors import InputError, blaming
from bioskel.io.calibration import load_limits
from bioskel.io.files import file_digest, option_files, taking_turns, text_digest
from bioskel.io.reading import check_options
from bioskel.io.text import read_text
from bioskel.options import ReadOptions, RecoveryOptions, TrainOptions
from bioskel.recognition.curves import CurveLog
from bioskel.recognition.evaluate import (
    Metrics,
    as_trained,
    measure,
    scored_split,
    summarise,
    with_depth,
)
from bioskel.recognition.interface import Recogniser, TrainingData
from bioskel.recognition.plugins import Plugins, load_plugins, plugin_digests
from bioskel.recognition.presets import choose_settings
from bioskel.recognition.repeats import Summary, train_repeats
from bioskel.recognition.report import write_report
from bioskel.recognition.run_folder import Run, earlier_run, load_run, save_run
from bioskel.recognition.settings import MtslSettings, Settings
from bioskel.recognition.split_record import describe_split, save_split
from bioskel.recognition.store import Store, data_digest
from bioskel.runtime import hosts
from bioskel.runtime.console import say, warn


def train(
    options: TrainOptions,
    read: ReadOptions,
    recovery: RecoveryOptions,
    plugins: Plugins | None = None,
    clips: Clips | None = None,
    when_alone: Callable[[], None] = lambda: None,
) -> Metrics | Summary:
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
    listed = list_dataset(options.dataset, clips or options.data, options.protocol)

    @cache
    def plan(fold: Fold | None) -> tuple[Run, Listing, Listing, list[str]]:
        """The run; all its clips; those that it reads; and notes on its split."""
        listing = whole = as_trained(listed, options.validate, fold)
        if options.validate:
            listing = replace(whole, examples=[e for e in whole.examples if e.split != "test"])
        classes = sorted({each.label for each in listing.examples if each.split == "train"})
        if len(classes) < 2:
            raise InputError(
                f"{options.data}: training needs two classes or more; it has {classes}"
            )
        if isinstance(settings, MtslSettings):
            listing = replace(listing, examples=with_depth(listing.examples))
        with blaming(options.data):
            run = Run(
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
                fold=fold,
            )
        hosts.check_same_work(text_digest(replace(run, data=""), options.seeds, options.out))
        for note in (notes := describe_split(whole)):
            say(f"note: {note}")
        return run, whole, listing, notes

    def train_one(folder: Path, fold: Fold | None, seed: int, is_last: bool) -> Metrics:
        planned, whole, listing, notes = plan(fold)
        run = replace(planned, seed=seed)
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

    return train_repeats(options, train_one)


def _store(run: Run, recogniser: Recogniser, listing: Listing) -> Store:
    store = Store(
        listing.examples,
        recogniser.extract,
        recogniser.feature_kind,
        run.read,
        run.recovery,
        is_shared=True,
    )
    noted = defaultdict(list)
    for example, entry in zip(store.examples, store.entries, strict=True):
        for note in entry.notes:
            noted[note].append(example.path.name)
    for note, names in sorted(noted.items()):
        say(f"note: {note}" + f" ({names[0]})" * (len(set(names)) == 1))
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
