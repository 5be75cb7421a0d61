"""Recovers a data set once, into a cache on disk from which clips are read one at a time."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from math import prod
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from bioskel.batch import settings_digest
from bioskel.console import progress
from bioskel.datasets import Example
from bioskel.errors import InputError, blaming
from bioskel.files import cache_folder, file_digest, replacing, text_digest
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.pipeline import recover_recordings
from bioskel.reading import check_options, read_file
from bioskel.recording import Recording
from bioskel.recovered import Recovered

# From a clip, given as frames of a recording and its depth file, to the array that is stored.
Extract = Callable[[Recording, Recovered, slice, Path | None], np.ndarray]


class Stored(NamedTuple):
    offset: int
    shape: Sequence[int]
    seconds: float
    coordinates: str
    """A digest of the raw coordinates, which finds duplicates."""
    notes: Sequence[str]


def data_digest(examples: Sequence[Example]) -> str:
    """Covers the files' contents, labels and splits, but not where the files are."""
    digests: dict[Path | None, str] = {None: ""}
    for path in {path for example in examples for path in (example.path, example.depth) if path}:
        with suppress(OSError):
            digests[path] = file_digest(path)
    files = [(digests.get(example.path), digests.get(example.depth)) for example in examples]
    return text_digest(files, [(e.span, e.label, e.split) for e in examples])


class Store:
    """`examples` are those that could be read, and `failures` say what was wrong with the rest."""

    def __init__(
        self,
        examples: Sequence[Example],
        extract: Extract,
        kind: object,
        read: ReadOptions,
        recovery: RecoveryOptions,
    ):
        check_options(read)
        paths = [str(example.path) for example in examples]
        key = settings_digest(read, recovery, kind, data_digest(examples), paths)
        self._path, index = (cache_folder() / "features" / f"{key}{s}" for s in (".bin", ".json"))
        if not (index.exists() and self._path.exists()):
            with replacing(self._path, shared=True) as file:
                entries = _fill(file, examples, extract, read, recovery)
            with replacing(index, shared=True) as file:
                file.write(json.dumps(entries).encode())
        entries = json.loads(index.read_bytes())
        kept = [k for k, entry in enumerate(entries) if not isinstance(entry, str)]
        self.examples, self.entries = (
            [examples[k] for k in kept],
            [Stored(*entries[k]) for k in kept],
        )
        self.failures = [entry for entry in entries if isinstance(entry, str)]

    def __getitem__(self, index: int) -> np.ndarray:
        offset, shape, *_ = self.entries[index]
        return np.fromfile(self._path, np.float32, prod(shape), offset=offset).reshape(shape)


def _fill(
    file: IO[bytes],
    examples: Sequence[Example],
    extract: Extract,
    read: ReadOptions,
    recovery: RecoveryOptions,
) -> list[Stored | str]:
    entries: dict[int, Stored | str] = {}
    order = sorted(range(len(examples)), key=lambda k: examples[k].path)
    by_path = {path: list(ks) for path, ks in groupby(order, key=lambda k: examples[k].path)}

    def recordings() -> Iterator[Recording]:
        for path, clips in progress(by_path.items(), "Recovering", len(by_path)):
            try:
                yield read_file(path, read)
            except InputError as error:
                entries.update(dict.fromkeys(clips, str(error)))

    for recording, recovered in recover_recordings(recordings(), recovery):
        for k in by_path[recording.path]:
            span, depth = examples[k].span, examples[k].depth
            frames = slice(*np.searchsorted(recording.times, span)) if span else slice(None)
            try:
                with blaming(recording.path.with_name(examples[k].name)):
                    array = extract(recording, recovered, frames, depth).astype(np.float32)
            except InputError as error:
                entries[k] = str(error)
                continue
            raw = np.nan_to_num(recording.positions[:, frames]).round(4) + 0.0
            seconds = float(np.ptp(recording.times[frames]))
            digest = hashlib.sha256(raw.tobytes()).hexdigest()[:32]
            entries[k] = Stored(file.tell(), array.shape, seconds, digest, recording.notes)
            file.write(array.tobytes())
    return [entries[k] for k in range(len(examples))]
