"""A file of many clips, written again in the same form with each clip recovered."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from shutil import copyfileobj
from typing import IO
from zipfile import ZipFile

import numpy as np

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.errors import InputError, MachineError, blaming, parsing
from bioskel.io.packed import PackedArray, bodies_first, clip_tracks, open_packed
from bioskel.io.padding import repad, unpad
from bioskel.io.reading import Source, trace
from bioskel.io.recovered_file import npy_header
from bioskel.io.shared_options import decide_options
from bioskel.io.writers.tracker import put_back
from bioskel.options import ReadOptions
from bioskel.runtime.console import progress, say

Recover = Callable[[Iterable[Recording]], Iterator[tuple[Recording, Recovered]]]
Fail = Callable[[InputError], None]


def _centre_joint(source: Source) -> int | None:
    """The first person's joint that is the origin, if one is. Other zeros were read as lost."""
    at_origin = (source.points[0] == 0).all(-1).any(0)
    return int(at_origin.argmax()) if at_origin.any() else None


def _mended_clips(
    array: PackedArray, path: Path, read: ReadOptions, recover: Recover, fail: Fail
) -> Iterator[np.ndarray]:
    """A clip that is empty or cannot be read stays as it is, so that the labels still match."""
    waiting, count = deque[tuple[np.ndarray, Source | None]](), array.shape[0]

    def recordings() -> Iterator[Recording]:
        for index in progress(range(count), f"Recovering {array.name}", count):
            with blaming(path):
                clip = array.clip(index)
            try:
                with blaming(name := path / f"{array.name}[{index}]"):
                    found = trace(clip_tracks(clip), read, name) if clip.any() else None
            except MachineError:
                raise
            except InputError as error:
                fail(error)
                found = None
            waiting.append((clip, found[1] if found else None))
            if found:
                yield found[0]

    for _, recovered in recover(recordings()):
        while (item := waiting.popleft())[1] is None:
            yield item[0]
        stored = bodies_first(clip := item[0].copy())
        own = unpad(stored)
        put_back(recovered, item[1], own.points)
        repad(own, stored, _centre_joint(item[1]))
        yield clip
    yield from (clip for clip, _ in waiting)


def write_recovered(
    path: Path, read: ReadOptions, recover: Recover, fail: Fail, file: IO[bytes]
) -> None:
    """An archive's other arrays, such as its labels, are copied."""

    def write(array: PackedArray, to: IO[bytes]) -> None:
        to.write(npy_header(array.dtype, array.shape))
        for clip in _mended_clips(array, path, shared.options, recover, fail):
            to.write(clip.tobytes())

    with open_packed(path) as arrays:
        clips = [partial(array.tracks, k) for array in arrays for k in range(array.shape[0])]
        with blaming(path):
            shared = decide_options(clips, read)
        for note in shared.notes:
            say(f"note: {path.name}: {note}")
        if path.suffix.lower() == ".npy":
            return write(arrays[0], file)
        by_member = {f"{array.name}.npy": array for array in arrays}
        with ZipFile(path) as old, ZipFile(file, "w") as new:
            for member in old.infolist():
                new.compression = member.compress_type
                with new.open(member.filename, "w", force_zip64=True) as to:
                    if member.filename in by_member:
                        write(by_member[member.filename], to)
                    else:
                        with blaming(path), parsing(), old.open(member) as original:
                            copyfileobj(original, to)
