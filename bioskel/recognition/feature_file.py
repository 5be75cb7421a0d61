"""A cache file of arrays and their index, sealed with a digest so that any damage shows."""

import hashlib
import json
import struct
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import prod
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any

import numpy as np

from bioskel.errors import InputError, blaming
from bioskel.io.files import replacing
from bioskel.runtime.console import warn

# After the arrays and the index: where the index starts, and the digest of all before it.
_SEAL = struct.Struct("<Q32s")
_BLOCK = 1 << 20


def _digest(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    digest = hashlib.sha256()
    for start in range(0, size, _BLOCK):
        digest.update(file.read(min(_BLOCK, size - start)))
    return digest.digest()


class FeatureFile:
    """It stays open, so clearing the cache during a run does no harm."""

    def __init__(self, file: IO[bytes], index: Any) -> None:
        self._file, self.index, self._reading = file, index, Lock()
        weakref.finalize(self, file.close)

    @classmethod
    def open(cls, path: Path) -> "FeatureFile | None":
        """None if the file is missing, unreadable or damaged."""
        with suppress(OSError, ValueError):
            file = path.open("rb")
            opened = cls(file, None)
            end = file.seek(-_SEAL.size, 2)
            start, digest = _SEAL.unpack(file.read())
            if start < end and _digest(file, end) == digest:
                file.seek(start)
                opened.index = json.loads(file.read(end - start))
                return opened
        return None

    @classmethod
    def make(
        cls, path: Path, fill: Callable[[IO[bytes]], Any], is_current: Callable[[], bool]
    ) -> "FeatureFile":
        """`fill` writes the arrays and returns their index. The cache gets a copy if it can, and
        if the key in `path` still `is_current` afterwards."""
        with blaming("the temporary folder"):
            file = _scratch_file(path.parent)
            made = cls(file, fill(file))
            start = file.tell()
            file.write(json.dumps(made.index).encode())
            file.write(_SEAL.pack(start, _digest(file, file.tell())))
        if not is_current():
            warn(
                "note: the features are not cached: code or data changed while bioskel was running"
            )
            return made
        try:
            with replacing(path) as copy:
                file.seek(0)
                copyfileobj(file, copy)
        except InputError as error:
            warn(f"note: the features are not cached: {error}")
        return made

    def array(self, offset: int, shape: Sequence[int]) -> np.ndarray:
        with self._reading:
            self._file.seek(offset)
            return np.frombuffer(self._file.read(4 * prod(shape)), np.float32).reshape(shape)


def _scratch_file(folder: Path) -> IO[bytes]:
    """In the cache if possible, because the system's temporary folder may be small."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return TemporaryFile(dir=folder)
    except OSError:
        return TemporaryFile()
