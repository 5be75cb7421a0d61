"""Runs many files through recovery: resumable, and carrying on past the bad ones."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jax

from bioskel import hosts
from bioskel.analysis.quality import quality_line
from bioskel.console import progress, say, warn
from bioskel.errors import InputError, blaming
from bioskel.io.calibration import load_options
from bioskel.io.files import file_digest, option_files, settings_digest, taking_turns
from bioskel.io.finding import find_recordings
from bioskel.io.journal import Journal, Origin, Writer
from bioskel.io.packed import is_packed
from bioskel.io.readers import check_file
from bioskel.io.reading import check_options, read_file
from bioskel.io.writers.packed import write_recovered
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.pipeline import recover_recordings
from bioskel.recording import Recording
from bioskel.recovered import Recovered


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
    outputs: Callable[[Recording, Recovered], dict[str, Writer]],
    suffixes: tuple[str, ...],
    read: ReadOptions,
    recovery: RecoveryOptions,
    companion: Callable[[Path], Path | None] = lambda _: None,
    variant: str = "",
    rewrites_packed: bool = False,
) -> Tally:
    """Writes `outputs` for each input whose files are missing or outdated.

    Their names end in `suffixes`, the main one's first. `companion` finds a second file that an
    input's outputs depend on, and `variant` names any other choice that they do. With
    `rewrites_packed`, a file of many clips is written again in its own form.
    """
    check_options(read)
    load_options(recovery)
    paths = find_recordings(inputs, out, option_files(read, recovery).values())
    common, tally, pending = (
        settings_digest(read, recovery, suffixes, variant),
        Tally(),
        deque[Origin](),
    )

    def rewrite(path: Path, stem: str) -> None:
        ending, failed = path.suffix.lower(), tally.failed
        with blaming(path):
            origin = Origin(stem, os.path.realpath(path), file_digest(path), common)
        if journal.is_finished(origin):
            tally.skipped += 1
            return
        recover = partial(recover_recordings, options=recovery)
        journal.write(origin, {ending: partial(write_recovered, path, read, recover, tally.fail)})
        tally.written += 1
        kept = f"; {tally.failed - failed} clips are as they were" * (tally.failed > failed)
        say(f"{path.name} -> {stem}{ending}: recovered in the same layout{kept}")

    def unfinished(jobs: list[tuple[Path, str]]) -> Iterator[Recording]:
        for path, stem in progress(jobs, "Recovering", len(jobs)):
            try:
                with blaming(path):
                    check_file(path)
                    settings = common + (file_digest(other) if (other := companion(path)) else "")
                    origin = Origin(stem, os.path.realpath(path), file_digest(path), settings)
                    for changed in journal.changed(path, suffixes):
                        new = stem + suffixes[0]
                        warn(f"note: {changed} is not as bioskel wrote it, and is kept; see {new}")
                    if journal.is_finished(origin):
                        tally.skipped += 1
                        continue
                recording = read_file(path, read)
            except InputError as error:
                tally.fail(error)
                continue
            pending.append(origin)
            yield recording

    host = jax.process_index()
    with ExitStack() as locks:
        # The first host goes ahead, to wait for earlier commands on behalf of all.
        for is_my_turn in (host == 0, host > 0):
            if is_my_turn:
                locks.enter_context(taking_turns(out, host))
            hosts.meet("the folder is free")
        journal = Journal(out, host)
        journal.clear_partial()
        # Every host names all the outputs before any writes, and then takes its own share.
        packed = {path for path in paths if rewrites_packed and is_packed(path)}
        # Such an output looks like its input, so only the journal tells that it is one.
        paths = [path for path in paths if path not in packed or not journal.wrote(path)]
        endings = [(path.suffix.lower(),) if path in packed else suffixes for path in paths]
        jobs = list(zip(paths, journal.assign_stems(paths, endings), strict=True))
        jobs = jobs[host :: jax.process_count()]
        hosts.part()
        for path, stem in (job for job in jobs if job[0] in packed):
            try:
                rewrite(path, stem)
            except InputError as error:
                tally.fail(error)
        jobs = [job for job in jobs if job[0] not in packed]
        for recording, recovered in recover_recordings(unfinished(jobs), recovery):
            origin = pending.popleft()
            try:
                with blaming(recording.path):
                    line = quality_line(recording, recovered, origin.stem + suffixes[0])
                    journal.write(origin, outputs(recording, recovered))
                    journal.remove_outdated(origin, suffixes)
            except InputError as error:
                tally.fail(error)
                continue
            tally.written += 1
            say(line)
    return tally
