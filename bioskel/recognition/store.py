"""Recovers a data set once, into a cache on disk from which clips are read one at a time."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO, NamedTuple

import jax
import numpy as np

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.datasets import Example
from bioskel.errors import InputError, MachineError, blaming
from bioskel.io.files import cache_folder, file_digest, settings_digest, text_digest
from bioskel.io.reading import check_options, read_file
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.recognition.feature_file import FeatureFile
from bioskel.recovery.pipeline import recover_recordings
from bioskel.runtime import hosts
from bioskel.runtime.console import progress

# From a clip, given as frames of a recording and its depth file, to the array that is stored.
Extract = Callable[[Recording, Recovered, slice, Path | None], np.ndarray]


class StoredClip(NamedTuple):
    """One clip's entry in the cache file's index."""

    offset: int
    shape: Sequence[int]
    seconds: float
    coordinates: str
    """A digest of the raw coordinates, which finds duplicates."""
    notes: Sequence[str]


@contextmanager
def _skipping(report: Callable[[str], object]) -> Iterator[None]:
    """Passes over a bad file. A failure of the machine stops the run: it must not drop a clip."""
    try:
        yield
    except InputError as error:
        refused = getattr(error.__cause__, "filename", None)
        if isinstance(error, MachineError) or (
            refused and os.path.isfile(refused) and os.access(refused, os.R_OK)
        ):
            raise
        report(str(error))


def data_digest(examples: Sequence[Example]) -> str:
    """Covers the files' contents, labels and splits, but not where the files are."""
    digests: dict[Path | None, str] = {None: ""} | {
        e.path: e.content for e in examples if e.content
    }
    for path in {path for e in examples for path in (e.path, e.depth) if path} - set(digests):
        with _skipping(lambda _: None), blaming(path):
            digests[path] = file_digest(path)
    files = [(digests.get(example.path), digests.get(example.depth)) for example in examples]
    return text_digest(files, [(e.span, e.label, e.split) for e in examples])


def _rounding() -> tuple[object, ...]:
    """The device's settings that affect rounding, for the cache's key: rounding can decide between
    two poses that fit equally well."""
    is_unoptimised = jax.config.values.get("jax_disable_most_optimizations")
    return jax.local_devices()[0].device_kind, os.getenv("XLA_FLAGS", ""), is_unoptimised


class Store:
    """`examples` are those that could be read. `failures` say what was wrong with the rest, and
    `known_gaps` with those that were expected to fail."""

    def __init__(
        self,
        examples: Sequence[Example],
        extract: Extract,
        kind: object,
        read: ReadOptions,
        recovery: RecoveryOptions,
        is_shared: bool = False,
    ):
        """If it `is_shared`, every host makes it at once, and each recovers a part of the files."""
        check_options(read)
        paths = [str(example.path) for example in examples]

        # Features depend on neither labels nor splits, so all folds share them.
        unsorted = [replace(example, label="", split="train") for example in examples]

        def current_key() -> str:
            return settings_digest(read, recovery, kind, data_digest(unsorted), paths, _rounding())

        key = current_key()
        count, own = (jax.process_count(), jax.process_index()) if is_shared else (1, 0)
        part_of = {path: k % count for k, path in enumerate(dict.fromkeys(paths))}

        def open_part(part: int) -> FeatureFile:
            members = [each for each in examples if part_of[str(each.path)] == part]
            path = cache_folder() / "features" / f"{key}-{part + 1}-of-{count}.bin"
            return FeatureFile.open(path) or FeatureFile.make(
                path,
                lambda file: _fill(file, members, extract, read, recovery),
                lambda: current_key() == key,
            )

        mine = open_part(own)
        if is_shared:
            hosts.meet("each part of the features is made")
        # A host that cannot see the others' cache makes their parts too.
        parts = [mine if part == own else open_part(part) for part in range(count)]
        indices = [iter(part.index) for part in parts]
        entries = [next(indices[part_of[path]]) for path in paths]
        kept = [k for k, entry in enumerate(entries) if not isinstance(entry, str)]
        self._files = [parts[part_of[paths[k]]] for k in kept]
        self.examples, self.entries = (
            [examples[k] for k in kept],
            [StoredClip(*entries[k]) for k in kept],
        )
        faults = [pair for pair in zip(examples, entries, strict=True) if isinstance(pair[1], str)]
        self.failures = [fault for example, fault in faults if not example.is_known_gap]
        self.known_gaps = [fault for example, fault in faults if example.is_known_gap]

    def side(self, split: str) -> np.ndarray:
        return np.flatnonzero([example.split == split for example in self.examples])

    def __getitem__(self, index: int) -> np.ndarray:
        offset, shape, *_ = self.entries[index]
        return self._files[index].array(offset, shape)


def _fill(
    file: IO[bytes],
    examples: Sequence[Example],
    extract: Extract,
    read: ReadOptions,
    recovery: RecoveryOptions,
) -> list[StoredClip | str]:
    entries: dict[int, StoredClip | str] = {}
    order = sorted(range(len(examples)), key=lambda k: examples[k].path)
    by_path = {path: list(ks) for path, ks in groupby(order, key=lambda k: examples[k].path)}

    def recordings() -> Iterator[Recording]:
        for path, clips in progress(by_path.items(), "Recovering", len(by_path)):
            with _skipping(partial(fail, clips)):
                yield (examples[clips[0]].read or partial(read_file, path))(read)

    def fail(clips: list[int], cause: str) -> None:
        entries.update(dict.fromkeys(clips, cause))

    for recording, recovered in recover_recordings(recordings(), recovery):
        for k in by_path[recording.path]:
            span, depth = examples[k].span, examples[k].depth
            frames = slice(*np.searchsorted(recording.times, span)) if span else slice(None)
            with _skipping(partial(fail, [k])), blaming(recording.path.with_name(examples[k].name)):
                array = extract(recording, recovered, frames, depth).astype(np.float32)
            if k in entries:
                continue
            raw = np.nan_to_num(recording.positions[:, frames]).round(4) + 0.0
            seconds = float(np.ptp(recording.times[frames]))
            digest = hashlib.sha256(raw.tobytes()).hexdigest()[:32]
            entries[k] = StoredClip(file.tell(), array.shape, seconds, digest, recording.notes)
            file.write(array.tobytes())
    return [entries[k] for k in range(len(examples))]
