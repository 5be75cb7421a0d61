"""Saves one recovered motion under a name of the caller's choice."""

from pathlib import Path
from typing import Any, get_args

from bioskel.errors import InputError, MachineError, blaming
from bioskel.io.files import replacing
from bioskel.io.finding import is_recovered
from bioskel.io.journal import Writer
from bioskel.io.readers import read_tracks
from bioskel.io.writers import writers
from bioskel.options import Format
from bioskel.recovered import Recovered


def _holds_raw_recording(path: Path) -> bool:
    if not path.is_file() or is_recovered(path):
        return False
    try:
        with blaming(path):
            read_tracks(path)
    except MachineError:
        raise
    except InputError:
        return False
    return True


def format_of(path: Path) -> Format:
    format: Any = path.suffix.lower().lstrip(".")
    if format not in get_args(Format):
        raise InputError(f"{path}: the name must end in .{', .'.join(get_args(Format))}")
    return format


def files_for(recovered: Recovered, path: Path) -> dict[Path, Writer]:
    """`path`, and the files beside it for formats that hold one body each."""
    format = format_of(path)
    return {
        path.with_stem(path.stem + ending.removesuffix(f".{format}")): write
        for ending, write in writers(recovered, format).items()
    }


def save(recovered: Recovered, path: Path | str) -> None:
    """In the format of the name's ending. It replaces a file of that name, unless that is a raw
    recording."""
    files = files_for(recovered, Path(path))
    for each in filter(_holds_raw_recording, files):
        raise InputError(
            f"{each}: holds a raw recording, which is never replaced; use another name"
        )
    for each, write in files.items():
        with replacing(each) as file:
            write(file)
