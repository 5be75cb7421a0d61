"""Saves one recovered motion under a name of the caller's choice."""

from pathlib import Path
from typing import Any, get_args

from bioskel.checking import checked
from bioskel.data.recovered import Recovered
from bioskel.errors import InputError, MachineError, blaming
from bioskel.io.files import replacing
from bioskel.io.finding import is_recovered
from bioskel.io.journal import Writer
from bioskel.io.readers import read_tracks
from bioskel.io.writers import writers
from bioskel.options import Axes, Format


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


def files_for(recovered: Recovered, path: Path, axes: Axes) -> dict[Path, Writer]:
    """`path`, and the files beside it for other bodies and for a marker set."""
    format = format_of(path)
    return {
        path.with_name(path.stem + ending.replace(f".{format}", path.suffix)): write
        for ending, write in writers(recovered, format, axes).items()
    }


def save(recovered: Recovered, path: Path | str, axes: Axes = "floor") -> None:
    """In the format of the name's ending. It replaces a file of that name, unless that is a raw
    recording."""
    files = files_for(recovered, Path(path), checked("axes", axes, Axes))
    for each in filter(_holds_raw_recording, files):
        raise InputError(
            f"{each}: holds a raw recording, which is never replaced; use another name"
        )
    for each, write in files.items():
        with replacing(each) as file:
            write(file)
