"""Runs many files through recovery: resumable, and carrying on past the bad ones."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jax

from bioskel.console import progress, say, warn
from bioskel.errors import InputError, blaming
from bioskel.exports import Writer
from bioskel.files import code_digest, file_digest, find_recordings, text_digest
from bioskel.formats import check_file
from bioskel.journal import Entry, Journal
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.pipeline import recover_recordings
from bioskel.quality import quality_line
from bioskel.reading import check_options, read_file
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


def read_each(paths: Iterable[Path], options: ReadOptions, tally: Tally) -> Iterator[Recording]:
    check_options(options)
    for path in paths:
        try:
            yield read_file(path, options)
        except InputError as error:
            tally.fail(error)


def settings_digest(read: ReadOptions, recovery: RecoveryOptions, *more: object) -> str:
    """Covers the contents of the files that the options name, and our own code."""
    named = (Path(name) for name in (read.layout, recovery.limits, recovery.calibration) if name)
    contents = [file_digest(path) for path in named if path.is_file()]
    return text_digest(read, recovery, contents, code_digest(), more)


def process_files(
    inputs: Sequence[Path | str],
    out: Path,
    outputs: Callable[[Recording, Recovered], dict[str, Writer]],
    suffix: str,
    read: ReadOptions,
    recovery: RecoveryOptions,
    companion: Callable[[Path], Path | None] = lambda _: None,
) -> Tally:
    """Writes `outputs` for each input whose file ending in `suffix` is missing or outdated.

    `companion` finds a second file that an input's outputs depend on.
    """
    check_options(read)
    journal, tally = Journal(out, jax.process_index()), Tally()
    named = {Path(path) for path in inputs}
    paths = [path for path in find_recordings(inputs) if path in named or not journal.made(path)]
    # Every host sees all the files, and takes its own share of them.
    jobs = list(zip(paths, journal.assign_stems(paths, suffix), strict=True))
    jobs = jobs[jax.process_index() :: jax.process_count()]
    if jax.process_count() > 1:
        from jax.experimental.multihost_utils import sync_global_devices

        sync_global_devices("names are assigned before any host writes")
    common, pending = settings_digest(read, recovery, suffix), deque[tuple[str, str, str]]()

    def unfinished() -> Iterator[Recording]:
        for path, stem in progress(jobs, "Recovering", len(jobs)):
            try:
                with blaming(path):
                    check_file(path)
                    content = file_digest(path)
                    settings = common + (file_digest(other) if (other := companion(path)) else "")
                if journal.is_finished(stem, content, settings):
                    tally.skipped += 1
                    continue
                recording = read_file(path, read)
            except InputError as error:
                tally.fail(error)
                continue
            pending.append((stem, content, settings))
            yield recording

    for recording, recovered in recover_recordings(unfinished(), recovery):
        (stem, content, settings), source = pending.popleft(), os.path.realpath(recording.path)
        try:
            with blaming(recording.path):
                parts = outputs(recording, recovered)
            for ending, write in parts.items():
                entry = Entry(stem + ending, stem, source, content, settings, 0, len(parts))
                with journal.writing(entry) as file:
                    write(file)
        except InputError as error:
            tally.fail(error)
            continue
        tally.written += 1
        say(quality_line(recording, recovered, stem + suffix))
    return tally
