"""Remembers which input, under which settings, made each file of an output folder."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import IO, NamedTuple

from bioskel.errors import blaming
from bioskel.files import file_digest, replacing


class Entry(NamedTuple):
    output: str
    stem: str
    source: str
    content: str
    settings: str
    size: int
    parts: int
    """How many files the source makes."""


class Journal:
    """An entry is written before its file appears, so a kill at any moment loses only work."""

    def __init__(self, folder: Path, process: int = 0) -> None:
        self._folder, self._path = folder, folder / f".bioskel-journal-{process}"
        self._entries: dict[str, Entry] = {}
        self._stamps: dict[str, int] = {}
        with blaming(folder):
            for path in folder.glob(".bioskel-journal-*"):
                with path.open(encoding="utf-8") as lines:
                    for line in lines:
                        with suppress(ValueError):  # a line cut short by a kill
                            self._remember(*json.loads(line))
        self._by_stem: dict[str, list[Entry]] = {}
        for entry in self._entries.values():
            self._by_stem.setdefault(entry.stem.casefold(), []).append(entry)

    def _remember(self, stamp: int, *values: object) -> None:
        entry = Entry._make(values)
        if stamp >= self._stamps.get(entry.output, 0):
            self._entries[entry.output], self._stamps[entry.output] = entry, stamp

    def made(self, path: Path) -> bool:
        return path.name in self._entries and path.parent.samefile(self._folder)

    def assign_stems(self, inputs: Sequence[Path], suffix: str) -> list[str]:
        """An output stem for each input: its own, unless another input or file has that."""
        sources = [os.path.realpath(path) for path in inputs]
        earlier = {entry.source: entry.stem for entry in self._entries.values()}
        protected = set(sources)
        # Folded, because the folder may be on a file system that ignores case.
        taken = {earlier[source].casefold() for source in sources if source in earlier}
        stems = []
        for path, source in zip(inputs, sources, strict=True):
            parent, kind = Path(source).parent.name, path.suffix.lstrip(".")
            choices = chain(
                (path.stem, f"{path.stem}-{parent}", f"{path.stem}-{kind}"),
                (f"{path.stem}-{number}" for number in count(2)),
            )
            if source in earlier and self._may_write(earlier[source] + suffix, protected):
                stems.append(earlier[source])
                continue
            for stem in choices:
                free = stem.casefold() not in taken and self._is_free_for(stem, path)
                if free and self._may_write(stem + suffix, protected):
                    taken.add(stem.casefold())
                    stems.append(stem)
                    break
        return stems

    def _is_free_for(self, stem: str, path: Path) -> bool:
        """Earlier outputs give way only to the same recording at a new path."""
        entries = self._by_stem.get(stem.casefold(), ())
        owners = {entry.content for entry in entries if (self._folder / entry.output).exists()}
        return not owners or (path.is_file() and owners == {file_digest(path)})

    def _may_write(self, name: str, protected: set[str]) -> bool:
        path = self._folder / name
        return not os.path.lexists(path) or (
            name in self._entries and os.path.realpath(path) not in protected
        )

    def is_finished(self, stem: str, content: str, settings: str) -> bool:
        entries = [
            entry
            for entry in self._by_stem.get(stem.casefold(), ())
            if (entry.content, entry.settings) == (content, settings)
        ]
        with suppress(FileNotFoundError):
            for entry in entries:
                status = (self._folder / entry.output).stat()
                if status.st_size != entry.size or status.st_mtime_ns < self._stamps[entry.output]:
                    return False
            return bool(entries) and len(entries) == entries[0].parts
        return False

    @contextmanager
    def writing(self, entry: Entry) -> Iterator[IO[bytes]]:
        path = self._folder / entry.output
        with replacing(path) as file:
            if path.exists() and entry.output not in self._entries:
                raise ValueError("exists, and was not made by bioskel; move it or change --out")
            yield file
            file.flush()
            status = os.fstat(file.fileno())
            line = json.dumps([status.st_mtime_ns, *entry._replace(size=status.st_size)])
            with self._path.open("a", encoding="utf-8") as journal:
                journal.write(f"\n{line}")
