"""Finds the recordings in folders, and leaves out what bioskel itself wrote there."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from bioskel.errors import InputError
from bioskel.io.readers import looks_like_recording
from bioskel.io.readers.frame_folders import covered_folders, frame_files
from bioskel.runtime.console import warn

LABEL_TABLES = ("labels.csv", "labels.xlsx")
_RUN_FILES = (
    "metrics",
    "split",
    "curves",
    "confusion",
    "model",
    "familiar",
    "layout",
    "limits",
    "calibration",
    "config",
)
_OPENING_BYTES = 2048
# Outputs are known by how they begin, so that a copy, or one saved from Python, is known too.
_RECOVERED = {
    ".csv": rb'(\xef\xbb\xbf)?"?body\W+frame\W+time_s\W+spine_flexion',
    ".bvh": rb"HIERARCHY\s+ROOT (Hips\s+{\s+OFFSET 0\.0 0\.00 0\.000\s"
    rb"|spine_base\s+{\n\tOFFSET -?0.000000 -?0.000000 -?0.000000)",
    ".c3d": rb"(?s).{512,}SOFTWARE.{5}bioskel",
    ".trc": rb"PathFileType\t4\t\(X/Y/Z\)\tbioskel.trc",
}
_OTHER = {
    ".json": rb'{\s*"format_version": \d+,\s*"(bone_lengths_m|dataset)"|\[\s*{\s*"file": '
    rb'|{\s*"(seeds": \[|split": "\w+",\s*"clips")',
    ".csv": rb'(\xef\xbb\xbf)?"?file\W+body\W+(angle\W+min|side\W+heel_strike_s)'
    rb'|(\xef\xbb\xbf)?"?(clip\W+label\W+predicted|true class\W+accuracy)',
}


def _opening(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_OPENING_BYTES)
    return b""


def _archive_has(path: Path, *members: str) -> bool:
    with suppress(OSError, BadZipFile, ValueError, NotImplementedError):
        if path.is_file():
            with ZipFile(path) as archive:
                return {f"{member}.npy" for member in members} <= set(archive.namelist())
    return False


def is_recovered(path: Path) -> bool:
    """Whether the file is recovered motion in one of our formats."""
    if (suffix := path.suffix.lower()) == ".npz":
        return _archive_has(path, "format_version", "root_rotation", "rest_directions")
    return suffix in _RECOVERED and bool(re.match(_RECOVERED[suffix], _opening(path)))


def _is_other_output(path: Path) -> bool:
    """Motion images, calibrations, run descriptions, scores, predictions and reports."""
    if (suffix := path.suffix.lower()) == ".npz":
        return _archive_has(path, "format_version", "jea", "jedm") or _archive_has(
            path, "scores_fused"
        )
    return suffix in _OTHER and bool(re.match(_OTHER[suffix], _opening(path)))


def files_below(top: Path) -> Iterator[Path]:
    """Raw and recovered recordings alike. A folder with a file for each frame is one recording."""
    for folder, folders, names in os.walk(top):
        if frames := frame_files(Path(folder)):
            yield Path(folder)
        is_run = "run.json" in names and _is_other_output(Path(folder, "run.json"))
        hidden = (
            "__MACOSX",
            *covered_folders(Path(folder), frames),
            *(("model", "checkpoints", "checkpoints-weighting") if is_run else ()),
        )
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in hidden)
        for path in sorted({Path(folder, name) for name in names} - set(frames), key=str):
            is_ours = (is_run and path.stem in _RUN_FILES) or _is_other_output(path)
            is_aside = path.name.startswith((".", "~$")) or path.name.lower() in LABEL_TABLES
            is_aside |= bool(re.fullmatch(r"(train|val|test)_label\.npy", path.name))
            if not is_ours and not is_aside and looks_like_recording(path):
                yield path


def _whole_takes(paths: list[Path]) -> list[Path]:
    """A shell turns `take/*.json` into all the frames of a take, which stand for their folder."""
    given, takes = set(paths), dict[Path, Path]()
    for folder in {path.parent for path in paths if path.suffix.lower() == ".json"}:
        if given.issuperset(frames := frame_files(folder)):
            takes |= dict.fromkeys(frames, folder)
    return list(dict.fromkeys(takes.get(path, path) for path in paths))


def find_recordings(
    inputs: Iterable[Path | str], out: Path | None = None, aside: Iterable[Path] = ()
) -> list[Path]:
    """Files as named, and the raw recordings below folders, each once.

    A folder with recovered motion alone was named for that, unless the motion lies in `out`. A
    folder with no recording is kept, for its reader to report. `aside` are settings files.
    """
    found: dict[str, Path] = {}
    settings = {os.path.realpath(path) for path in aside}
    for given in _whole_takes([*map(Path, inputs)]):
        below = [path for path in files_below(given) if os.path.realpath(path) not in settings]
        raw = [path for path in below if not is_recovered(path)]
        if raw and len(raw) < len(below):
            warn(f"note: {given}: left out {len(below) - len(raw)} that bioskel recovered")
        elif not raw and out is not None:
            below = [path for path in below if path.parent.resolve() != out.resolve()]
        for path in raw or below or [given]:
            # Outputs are named for their recording, and "." is no name.
            named = path.resolve() if path.name in ("", "..") else path
            found.setdefault(os.path.realpath(path), named)
    if not found:
        raise InputError("name at least one recording, or a folder of them")
    return list(found.values())
