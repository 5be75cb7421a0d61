"""What a batch does to each file before and after recovery. Any process can do it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from bioskel.analysis.quality import quality_line
from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.errors import InputError, blaming
from bioskel.io.files import file_digest
from bioskel.io.journal import Origin, Staged, Writer, stage
from bioskel.io.readers import check_file
from bioskel.io.readers.frame_folders import recording_digest
from bioskel.io.reading import read_file
from bioskel.options import ReadOptions
from kinematics import Motion

Outputs = Callable[[Recording, Recovered], dict[str, Writer]]
Companion = Callable[[Path], Path | None]

MOST_FRAMES_SENT = 1 << 14
"""More are not passed between processes at once, since each would hold copies."""


class Job(NamedTuple):
    path: Path
    stem: str
    finished: set[tuple[str, str]]
    """As `Journal.finished` gives them."""


class Opened(NamedTuple):
    origin: Origin
    recording: Recording

    @property
    def frames(self) -> int:
        return self.recording.confidence[..., 0].size


class Written(NamedTuple):
    origin: Origin
    parts: dict[str, Staged]
    line: str


class Reader(NamedTuple):
    options: ReadOptions
    settings: str
    companion: Companion | None

    def origin(self, job: Job) -> Origin | None:
        """None if the job's outputs are up to date."""
        with blaming(job.path):
            other = self.companion and self.companion(job.path)
            settings = self.settings + (file_digest(other) if other else "")
            made_from = recording_digest(job.path), settings
        is_finished = made_from in job.finished
        return None if is_finished else Origin(job.stem, os.path.realpath(job.path), *made_from)

    def open(self, job: Job) -> Opened | InputError | None:
        try:
            with blaming(job.path):
                check_file(job.path)
            origin = self.origin(job)
            return origin and Opened(origin, read_file(job.path, self.options))
        except InputError as error:
            return error

    def open_small(self, jobs: list[Job]) -> list[Opened | InputError | Job | None]:
        """A job that is too large to send comes back as it is."""
        results: list[Opened | InputError | Job | None] = []
        room = MOST_FRAMES_SENT
        for job in jobs:
            result = self.open(job) if room > 0 else job
            room -= result.frames if isinstance(result, Opened) else 0
            results.append(result if room > 0 else job)
        return results


class Stager(NamedTuple):
    outputs: Outputs
    folder: Path
    main_suffix: str
    tag: str
    assemble: Callable[[Recording, Sequence[Motion]], Recovered]
    levelled: bool

    def write(self, opened: Opened, motions: list[Motion]) -> Written | InputError:
        (origin, recording), parts = opened, {}
        recovered = self.assemble(recording, motions)
        try:
            with blaming(recording.path):
                output = origin.stem + self.main_suffix
                line = quality_line(recording, recovered, output, self.levelled)
                for ending, write in self.outputs(recording, recovered).items():
                    parts[ending] = stage(self.folder / (origin.stem + ending), write, self.tag)
        except InputError as error:
            return error
        return Written(origin, parts, line)

    def write_all(self, pairs: list[tuple[Opened, list[Motion]]]) -> list[Written | InputError]:
        return [self.write(*pair) for pair in pairs]
