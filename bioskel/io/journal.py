"""Remembers each file that we wrote in a folder, so that no other is ever replaced."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, count
from pathlib import Path
from typing import IO, NamedTuple

from bioskel.errors import FileFault, blaming
from bioskel.io.files import PROCESS_TAG, clear_partial, file_digest, partial_path, stream_digest
from bioskel.io.readers.frame_folders import recording_digest

Writer = Callable[[IO[bytes]], object]
_TAKEN = "exists, and is not as bioskel wrote it; move it or change --out"


class Origin(NamedTuple):
    """What a set of outputs is made from."""

    stem: str
    source: str = ""
    content: str = ""
    settings: str = ""


class Staged(NamedTuple):
    """A whole file that has yet to take its name."""

    partial: Path
    stamp: int
    size: int
    digest: str


def stage(path: Path, write: Writer, tag: str = "") -> Staged:
    """Writes beside `path`. It needs no journal, so any process can do it."""
    partial = partial_path(path.parent, tag)
    with blaming(path), ExitStack() as on_failure:
        on_failure.callback(partial.unlink, missing_ok=True)
        with partial.open("x+b") as file:
            write(file)
            file.flush()
            digest, status = stream_digest(file), os.fstat(file.fileno())
        on_failure.pop_all()
    return Staged(partial, status.st_mtime_ns, status.st_size, digest)


class _Entry(NamedTuple):
    stamp: int
    output: str
    stem: str
    source: str
    content: str
    settings: str
    size: int
    parts: int
    """How many files the source makes."""
    digest: str | None = None
    """Journals of version 0.1.0 have none."""


class Journal:
    """An entry is written before its file appears, so a kill at any moment loses only work."""

    def __init__(self, folder: Path, host: int = 0) -> None:
        self._folder, self._path = folder, folder / f".bioskel-journal-{host}"
        self._host_tag = f"{host}-"
        self.tag = self._host_tag + PROCESS_TAG
        """For the partial files of this process and its workers."""
        self._by_output: dict[str, list[_Entry]] = defaultdict(list)
        # Case-folded, because the folder may be on a file system that ignores case.
        self._by_stem: dict[str, set[str]] = defaultdict(set)
        self._stems_of: dict[str, dict[str, None]] = defaultdict(dict)
        self._checked: dict[str, tuple[tuple[int, ...], str]] = {}
        with blaming(folder):
            for path in sorted(folder.glob(".bioskel-journal-*")):
                for line in path.read_bytes().splitlines():
                    with suppress(ValueError, TypeError):  # a line cut short by a kill
                        self._remember(_Entry(*json.loads(line)))

    def _remember(self, entry: _Entry) -> None:
        # A damaged line must not lead out of the folder.
        if not os.path.dirname(entry.stem + entry.output):
            self._by_output[entry.output].append(entry)
            self._by_stem[entry.stem.casefold()].add(entry.output)
            self._stems_of[entry.source][entry.stem] = None

    def _maker(self, name: str) -> _Entry | None:
        """The latest entry for the bytes that the file holds now, if they are ours."""
        path = self._folder / name
        if name not in self._by_output or not path.is_file() or path.is_symlink():
            return None
        status = path.stat()
        state = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if self._checked.get(name, (None,))[0] != state:
            self._checked[name] = state, file_digest(path)
        matching = [
            entry
            for entry in self._by_output[name]
            if entry.digest == self._checked[name][1]
            or (not entry.digest and (entry.size, entry.stamp) == state[1:3])
        ]
        return max(matching, default=None)

    def _outputs(self, stem: str) -> dict[str, _Entry | None]:
        """The files of this stem that exist, with None for one that someone has changed."""
        names = self._by_stem.get(stem.casefold(), ())
        return {name: self._maker(name) for name in names if os.path.lexists(self._folder / name)}

    def wrote(self, path: Path) -> bool:
        return path.parent.samefile(self._folder) and self._maker(path.name) is not None

    def changed(self, source: Path, suffixes: tuple[str, ...]) -> list[Path]:
        """Earlier outputs of `source` that no longer hold what we wrote."""
        return [
            self._folder / name
            for stem in self._stems_of.get(os.path.realpath(source), ())
            for name, maker in self._outputs(stem).items()
            if maker is None and name.endswith(suffixes)
        ]

    def assign_stems(self, inputs: Sequence[Path], endings: Sequence[tuple[str, ...]]) -> list[str]:
        """An output stem for each input: its own, unless another input or file has that.

        `endings` end the names of each input's files, the main one's first.
        """
        sources = [os.path.realpath(path) for path in inputs]
        protected, stems, taken = set(sources), dict[int, str](), set[str]()

        def take(index: int, choices: Iterable[str]) -> None:
            for stem in choices:
                if stem.casefold() not in taken and is_free(stem, sources[index], endings[index]):
                    stems[index] = stem
                    taken.add(stem.casefold())
                    return

        def is_free(stem: str, source: str, suffixes: tuple[str, ...]) -> bool:
            with blaming(self._folder):
                outputs = self._outputs(stem)
            if os.path.lexists(self._folder / (main := stem + suffixes[0])):
                outputs.setdefault(main, None)
            return all(
                maker is not None and os.path.realpath(self._folder / name) not in protected
                for name, maker in outputs.items()
                if name.endswith(suffixes)
            ) and all(_is_from(maker, source) for maker in outputs.values() if maker)

        for index, source in enumerate(sources):
            take(index, self._stems_of.get(source, ()))
        for index, (path, source) in enumerate(zip(inputs, sources, strict=True)):
            if index not in stems:
                tails = chain((Path(source).parent.name, path.suffix.lstrip(".")), count(2))
                take(index, chain([path.stem], (f"{path.stem}-{end}" for end in tails)))
        return [stems[index] for index in range(len(inputs))]

    def finished(self, stem: str) -> set[tuple[str, str]]:
        """The content and settings of each origin whose files are all there."""
        makers = [(x.content, x.settings, x.parts) for x in self._outputs(stem).values() if x]
        return {maker[:2] for maker in makers if makers.count(maker) == maker[2]}

    def check_replaceable(self, name: str) -> None:
        """Raises now what `write` would, to spare the work in between."""
        with blaming(self._folder / name):
            if os.path.lexists(self._folder / name) and not self._maker(name):
                raise FileFault(_TAKEN)

    def commit(self, origin: Origin, parts: Mapping[str, Staged]) -> None:
        """Names each part by the stem and its ending, unless that would lose a file."""
        with ExitStack() as on_failure:
            for part in parts.values():
                on_failure.callback(part.partial.unlink, missing_ok=True)
            for ending, part in parts.items():
                with blaming(path := self._folder / (name := origin.stem + ending)):
                    if os.path.lexists(path) and not (self._maker(name) or _holds(path, part)):
                        raise FileFault(_TAKEN)
                    entry = _Entry(part.stamp, name, *origin, part.size, len(parts), part.digest)
                    with self._path.open("ab") as journal:
                        journal.write(f"\n{json.dumps(entry)}".encode())
                    self._remember(entry)
                    os.replace(part.partial, path)
            on_failure.pop_all()

    def write(self, origin: Origin, ending: str, write: Writer) -> None:
        """Stages and commits an origin's only file."""
        with blaming(path := self._folder / (origin.stem + ending)):
            self._folder.mkdir(parents=True, exist_ok=True)
        self.commit(origin, {ending: stage(path, write, self.tag if origin.source else "")})

    def remove_all_but(self, kept: Container[str]) -> None:
        """Our own other files in the folder, unless someone has changed them."""
        for name in self._by_output:
            if name not in kept and self._maker(name):
                (self._folder / name).unlink()

    def remove_outdated(self, origin: Origin, suffixes: tuple[str, ...]) -> None:
        """Our own files that the source no longer makes, such as a second body's."""
        for name in self._by_stem[origin.stem.casefold()]:
            latest = max(self._by_output[name])
            is_old = (latest.content, latest.settings) != (origin.content, origin.settings)
            if is_old and name.endswith(suffixes) and self._maker(name):
                (self._folder / name).unlink()

    def clear_partial(self) -> None:
        clear_partial(self._folder, self._host_tag)


def _holds(path: Path, part: Staged) -> bool:
    return path.is_file() and path.stat().st_size == part.size and file_digest(path) == part.digest


def _is_from(entry: _Entry, source: str) -> bool:
    """An output may be replaced only from its own recording, at its old path or a new one."""
    with suppress(OSError):
        return entry.source == source or (
            (Path(source).is_file() or Path(source).is_dir())
            and entry.content == recording_digest(Path(source))
        )
    return False


def write_own(path: Path, write: Writer) -> None:
    """Writes one file. It may replace only one that we wrote, and that nobody has changed."""
    Journal(path.parent).write(Origin(path.name), "", write)
