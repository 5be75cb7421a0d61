"""Runs many files through recovery: resumable, and carrying on past the bad ones."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import jax

from bioskel.cli.pool import Pool, worker_pool
from bioskel.cli.tasks import (
    MOST_FRAMES_SENT,
    Companion,
    Job,
    Opened,
    Outputs,
    Reader,
    Stager,
    Written,
)
from bioskel.errors import InputError, blaming
from bioskel.io.files import option_files, settings_digest, taking_turns, text_digest
from bioskel.io.finding import find_recordings
from bioskel.io.journal import Journal, stage
from bioskel.io.packed import is_packed
from bioskel.io.reading import check_options
from bioskel.io.writers.packed import write_recovered
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.recovery.pipeline import Recoverer, recover_recordings
from bioskel.runtime import hosts
from bioskel.runtime.console import progress, say, warn
from kinematics import Motion
from kinematics.runtime.workers import chunks

# What a worker is handed at once, to read and to write.
_GROUP_BYTES, _GROUP_FRAMES, _MOST_IN_GROUP = 1 << 23, 1 << 12, 48

Staging = list[Written | InputError]


@dataclass
class Tally:
    written: int = 0
    skipped: int = 0
    failed: int = 0

    def fail(self, error: InputError) -> None:
        self.failed += 1
        warn(f"error: {error}")

    def finish(self) -> int:
        """Prints the counts, and returns the exit status."""
        say(f"{self.written} written, {self.skipped} already up to date, {self.failed} failed")
        return int(self.failed > 0)


def process_files(
    inputs: Sequence[Path | str],
    out: Path,
    outputs: Outputs,
    suffixes: tuple[str, ...],
    read: ReadOptions,
    recovery: RecoveryOptions,
    companion: Companion | None = None,
    variant: str = "",
    rewrites_packed: bool = False,
    levelled: bool = False,
) -> Tally:
    """Writes `outputs` for each input whose files are missing or outdated.

    Their names end in `suffixes`, the main one's first. `companion` finds a second file that an
    input's outputs depend on, and `variant` names any other choice that they do. With
    `rewrites_packed`, a file of many clips is written again in its own form. Outputs that are
    `levelled` depend on gravity, so their lines name its source.
    """
    check_options(read)
    recoverer, tally = Recoverer.of(recovery, None), Tally()
    paths = find_recordings(inputs, out, option_files(read, recovery).values())
    settings = partial(settings_digest, read, recovery, suffixes, variant)
    reader = Reader(read, settings(), companion)
    with ExitStack() as stack:
        pool = stack.enter_context(worker_pool(len(paths)))
        stack.enter_context(hosts.joined())
        hosts.check_same_work(text_digest(paths, out, reader.settings))
        host = jax.process_index()
        # The first host goes ahead, to wait for earlier commands on behalf of all.
        for is_my_turn in (host == 0, host > 0):
            if is_my_turn:
                stack.enter_context(taking_turns(out, host))
            hosts.meet("the folder is free")
        journal = Journal(out, host)
        journal.clear_partial()
        stack.callback(journal.clear_partial)
        stack.callback(pool.stop)
        packed = {path for path in paths if rewrites_packed and is_packed(path)}
        jobs = _own_jobs(paths, packed, suffixes, journal)
        hosts.part()

        def commit(group: Staging, endings: tuple[str, ...]) -> None:
            # Code or a settings file that was edited meanwhile may have been used in part.
            is_current = settings() == reader.settings
            for written in group:
                _commit(written, is_current, endings, journal, tally)

        for job in (job for job in jobs if job.path in packed):
            commit(_rewrite(job, reader, recovery, out, journal.tag, tally), ())
        opened = _open_all([job for job in jobs if job.path not in packed], reader, pool, tally)
        solved = recoverer.with_motions(opened, lambda each: each.recording.observations())
        stager = Stager(outputs, out, suffixes[0], journal.tag, recoverer.assemble, levelled)
        for group in _stage_all(solved, stager, pool):
            commit(group, suffixes)
    return tally


def _own_jobs(
    paths: list[Path], packed: set[Path], suffixes: tuple[str, ...], journal: Journal
) -> list[Job]:
    """Every host names all the outputs before any writes, and then takes its own share."""
    # A packed output looks like its input, so only the journal tells that it is one.
    paths = [path for path in paths if path not in packed or not journal.wrote(path)]
    endings = [(path.suffix.lower(),) if path in packed else suffixes for path in paths]
    named, jobs = list(zip(paths, journal.assign_stems(paths, endings), endings, strict=True)), []
    for path, stem, own in named[jax.process_index() :: jax.process_count()]:
        with blaming(path):
            for changed in journal.changed(path, own):
                warn(f"note: {changed} is not as bioskel wrote it, and is kept; see {stem}{own[0]}")
            jobs.append(Job(path, stem, journal.finished(stem)))
    return jobs


def _size(job: Job) -> int:
    with suppress(OSError):
        return job.path.stat().st_size
    return 0


def _open_all(jobs: list[Job], reader: Reader, pool: Pool, tally: Tally) -> Iterator[Opened]:
    results: Iterable[Any] = jobs
    if pool.size:
        groups = chunks(
            jobs, lambda job: max(_size(job), _GROUP_BYTES // _MOST_IN_GROUP), _GROUP_BYTES
        )
        results = chain.from_iterable(pool.map(reader.open_small, groups))
    for result in progress(results, "Recovering", len(jobs)):
        if isinstance(result := reader.open(result) if isinstance(result, Job) else result, Opened):
            yield result
        elif result is None:
            tally.skipped += 1
        else:
            tally.fail(result)


def _stage_all(
    solved: Iterable[tuple[Opened, list[Motion]]], stager: Stager, pool: Pool
) -> Iterator[Staging]:
    least = _GROUP_FRAMES // _MOST_IN_GROUP
    groups = chunks(solved, lambda pair: max(pair[0].frames, least), _GROUP_FRAMES)
    return pool.map(stager.write_all, groups, lambda group: group[-1][0].frames > MOST_FRAMES_SENT)


def _commit(
    written: Written | InputError,
    is_current: bool,
    suffixes: tuple[str, ...],
    journal: Journal,
    tally: Tally,
) -> None:
    """Files that are not `is_current` are kept, but the next run makes them again."""
    if isinstance(written, InputError):
        return tally.fail(written)
    origin = written.origin if is_current else written.origin._replace(settings="unknown")
    try:
        with blaming(origin.source):
            journal.commit(origin, written.parts)
            journal.remove_outdated(origin, suffixes)
    except InputError as error:
        return tally.fail(error)
    tally.written += 1
    say(written.line)


def _rewrite(
    job: Job, reader: Reader, recovery: RecoveryOptions, out: Path, tag: str, tally: Tally
) -> Staging:
    ending, failed = job.path.suffix.lower(), tally.failed
    recover = partial(recover_recordings, options=recovery)
    write = partial(write_recovered, job.path, reader.options, recover, tally.fail)
    try:
        if (origin := reader.origin(job)) is None:
            tally.skipped += 1
            return []
        part = stage(out / (job.stem + ending), write, tag)
    except InputError as error:
        return [error]
    kept = f"; {tally.failed - failed} clips are as they were" * (tally.failed > failed)
    line = f"{job.path.name} -> {job.stem}{ending}: recovered in the same layout{kept}"
    return [Written(origin, {ending: part}, line)]
