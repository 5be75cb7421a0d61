"""Identifies the code that this process runs, for the keys of caches.

Python reads each module once, some only on first use. So the files on disk describe the running
code only if none has changed since its package was first imported.
"""

import hashlib
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

Snapshot = Mapping[Path, os.stat_result]


def snapshot(package: str) -> Snapshot:
    """The state of the code and weights of this package, or of one installed beside it."""
    files = sorted((Path(__file__).parents[2] / package).rglob("[!.]*"))
    return {path: path.stat() for path in files if path.suffix in (".py", ".npz")}


# `encoders` imports this package before anything else, so its state is taken here too.
KINEMATICS, ENCODERS = snapshot("kinematics"), snapshot("encoders")


def source_digest(at_import: Snapshot) -> str | None:
    """Of the files' contents. None if any has changed since, when no cache may be used."""
    try:
        digest = _content_digest(tuple(sorted(at_import)))
        is_same = all(_stamp(path.stat()) == _stamp(then) for path, then in at_import.items())
    except OSError:
        return None
    return digest if is_same else None


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _content_digest(paths: tuple[Path, ...]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
