"""From a folder of recordings to summary.csv, index.html and a page for each."""

import csv
import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, fields
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from bioskel.analysis.findings import Findings, find_out
from bioskel.analysis.gait import Step
from bioskel.analysis.summary import AngleSummary
from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.errors import InputError, blaming
from bioskel.io.calibration import load_options
from bioskel.io.files import option_files, taking_turns
from bioskel.io.finding import find_recordings
from bioskel.io.journal import Journal, Origin
from bioskel.io.readers.frame_folders import recording_digest
from bioskel.io.reading import check_options, read_each
from bioskel.io.stored import stored_pair
from bioskel.io.text import as_text
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.recovery.pipeline import recover_recordings
from bioskel.runtime.console import progress
from bioskel.viewer.index import write_index
from bioskel.viewer.page import write_html

PAGES, _TABLES = "pages", ("summary.csv", "gait.csv", "index.html")


def _cell(value: object) -> object:
    if isinstance(value, float | np.floating):
        return f"{value:.3f}".rstrip("0").rstrip(".") if np.isfinite(value) else ""
    value = " ".join(value) if isinstance(value, tuple) else value
    return int(value) if isinstance(value, bool) else as_text(value)


def _write_table(heads: Sequence[str], rows: Iterable[Sequence[object]], file: IO[bytes]) -> None:
    csv.writer(text := io.StringIO()).writerows(
        [["file", "body", *heads], *(map(_cell, row) for row in rows)]
    )
    file.write(text.getvalue().encode(errors="replace"))


def _pairs(
    paths: Sequence[Path],
    read: ReadOptions,
    recovery: RecoveryOptions,
    fail: Callable[[InputError], None],
) -> Iterator[tuple[Recording, Recovered]]:
    """Stored results as they are, and then the raw recordings, recovered."""
    raw = []
    for path in paths:
        try:
            if pair := stored_pair(path, read, recovery):
                yield pair
            else:
                raw.append(path)
        except InputError as error:
            fail(error)
    recordings = read_each(progress(raw, "Reporting", len(raw)), read, fail)
    yield from recover_recordings(recordings, recovery)


def write_report(
    inputs: Sequence[Path | str],
    out: Path,
    read: ReadOptions,
    recovery: RecoveryOptions,
    on_failure: Callable[[InputError], None],
    on_line: Callable[[str], None] = lambda _: None,
) -> list[Findings]:
    """A recording that cannot be used is named on the front page, and the others are reported."""
    check_options(read)
    load_options(recovery)
    paths = find_recordings(inputs, aside=option_files(read, recovery).values())
    top, found, failures = os.path.commonpath([os.path.abspath(x.parent) for x in paths]), {}, []

    def fail(error: InputError) -> None:
        failures.append(str(error))
        on_failure(error)

    with taking_turns(out):
        front, pages = Journal(out), Journal(out / PAGES)
        for name in _TABLES:
            front.check_replaceable(name)
        stems = dict(zip(paths, pages.assign_stems(paths, [(".html",)] * len(paths)), strict=True))
        for recording, recovered in _pairs(paths, read, recovery, fail):
            path, stem = recording.path, stems[recording.path]
            name = Path(os.path.relpath(path, top)).as_posix()
            found[path] = each = find_out(recording, recovered, name, f"{PAGES}/{stem}.html")
            opening = [row.angle for row in each.bodies[0].largest[:1]]
            with blaming(path):
                origin = Origin(stem, os.path.realpath(path), recording_digest(path))
            pages.write(origin, ".html", partial(write_html, recording, recovered, opening=opening))
            on_line(f"{path} -> {each.page}: {each.quality}")
        if not (ordered := [found[path] for path in paths if path in found]):
            return []
        pages.remove_all_but({f"{stems[path]}.html" for path in found})
        bodies = [(each, k, body) for each in ordered for k, body in enumerate(each.bodies, 1)]
        angles = [(each.file, k, *astuple(row)) for each, k, body in bodies for row in body.angles]
        steps = [
            (each.file, k, *step, "; ".join(filter(None, [each.assumed_rate, each.assumed_units])))
            for each, k, body in bodies
            if body.gait
            for step in body.gait.steps
        ]
        writers = (
            partial(_write_table, [each.name for each in fields(AngleSummary)], angles),
            partial(_write_table, (*Step._fields, "assumed"), steps),
            partial(write_index, ordered, failures),
        )
        for name, write in zip(_TABLES, writers, strict=True):
            front.write(Origin(name), "", write)
    return ordered
