"""Writes files whole or not at all, one command at a time, and tells files apart by content."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from typing import IO
from uuid import uuid4

import bioskel
from bioskel.errors import InputError, blaming, refuse_urls
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.runtime import stopping
from bioskel.runtime.console import warn
from kinematics.runtime import programs
from kinematics.runtime.programs import jax_state
from kinematics.runtime.sources import ENCODERS, KINEMATICS, source_digest

PROCESS_TAG = uuid4().hex[:12]
"""In the name of each partial file of this process and its workers."""
# The libraries besides JAX and NumPy that shape outputs and features, as they were on import.
_LIBRARIES = ("c3d", "openpyxl", "optax", "pandas", "pillow", "scikit-image", "scipy")
_VERSIONS = [next((x.version for x in distributions(name=name)), "") for name in _LIBRARIES]
_folders_written_to = set[Path]()


def partial_path(folder: Path, tag: str = "") -> Path:
    """For a file that is not yet whole. See `clear_partial` for `tag`."""
    _folders_written_to.add(folder)
    return folder / f".bioskel-{tag or PROCESS_TAG}{uuid4().hex}.partial"


@stopping.on_stop
def _clear_own_partial() -> None:
    for folder in list(_folders_written_to):
        clear_partial(folder, f"*{PROCESS_TAG}")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes `path`'s place only once it is complete."""
    refuse_urls(path)
    partial = partial_path(path.parent)
    with blaming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("x+b") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def clear_partial(folder: Path, tag: str) -> None:
    """Removes what killed writers with this tag left. None of them may be running."""
    for path in folder.glob(f".bioskel-{tag}*.partial"):
        path.unlink(missing_ok=True)


@contextmanager
def taking_turns(folder: Path, host: int = 0) -> Iterator[None]:
    """Waits for other commands that write to `folder`. Each host of a job holds its own lock, and
    the first also waits for the other hosts of an earlier job."""
    from filelock import FileLock, Timeout

    def acquire(path: Path) -> FileLock:
        lock = FileLock(path)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            warn(f"{folder}: waiting for another bioskel command that is writing there")
            lock.acquire()
        return lock

    own = folder / f".bioskel-lock-{host}"
    _folders_written_to.add(folder)  # Perhaps by workers alone.
    with blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = acquire(own)
        for other in set(folder.glob(".bioskel-lock-*")) - {own} if host == 0 else ():
            acquire(other).release()
    try:
        yield
    finally:
        lock.release()


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output}: is also an input; choose another --out")


def stream_digest(file: IO[bytes]) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()[:32]  # type: ignore[call-overload]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return stream_digest(file)


def text_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def option_files(read: ReadOptions, recovery: RecoveryOptions) -> dict[str, Path]:
    named = {
        "layout": read.layout,
        "limits": recovery.limits,
        "calibration": recovery.calibration,
        "config": recovery.config,
    }
    return {option: Path(name) for option, name in named.items() if name and Path(name).is_file()}


def settings_digest(read: ReadOptions, recovery: RecoveryOptions, *more: object) -> str:
    """Covers the files that the options name, our code, the libraries and JAX's settings.

    It differs on every call once our files have been edited under this process, since nobody can
    then say which code runs. Take it again after the work: if it differs, do not keep the result
    under it.
    """
    contents = [file_digest(path) for path in option_files(read, recovery).values()]
    packages = bioskel._FILES_AT_IMPORT, KINEMATICS, ENCODERS
    code = [source_digest(package) or uuid4().hex for package in packages]
    return text_digest(read, recovery, contents, code, _VERSIONS, jax_state(), more)


def cache_folder() -> Path:
    refuse_urls(folder := programs.cache_folder())
    return folder
