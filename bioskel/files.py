"""Finds input files, and writes outputs whole or not at all."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import IO
from uuid import uuid4

from bioskel.errors import InputError, blaming


def find_recordings(inputs: Iterable[Path | str]) -> list[Path]:
    """Files as named, and the recordings below folders, each once. A folder without any is kept,
    for its reader to report."""
    from bioskel.formats import READERS

    found: dict[str, Path] = {}
    for given in map(Path, inputs):
        below = []
        for folder, folders, names in os.walk(given):
            folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
            below += [
                Path(folder, name)
                for name in sorted(names)
                if name.lower().endswith(tuple(READERS))
                and not name.startswith((".", "~$"))
                and name.lower() != "labels.csv"
            ]
        for path in below or [given]:
            found.setdefault(os.path.realpath(path), path)
    if not found:
        raise InputError("name at least one recording, or a folder of them")
    return list(found.values())


@contextmanager
def replacing(path: Path, shared: bool = False) -> Iterator[IO[bytes]]:
    """A file that takes `path`'s place only once it is complete."""
    # One fixed name lets a rerun clear what a killed process left, but only if writers take turns.
    partial = path.with_name(f".{path.name[:200]}{uuid4().hex if shared else ''}.partial")
    with blaming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output}: is also an input; choose another --out")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def text_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def code_digest() -> str:
    """Changes with any of our source, so that nothing cached outlives the code that made it."""
    packages = (import_module(name).__path__[0] for name in ("bioskel", "kinematics", "encoders"))
    sources = [path for package in packages for path in sorted(Path(package).rglob("*.py"))]
    return text_digest(*map(file_digest, sources))


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bioskel"
    return Path(os.environ.get("BIOSKEL_CACHE") or default)
