"""A recording that is a folder with a JSON file for each frame, as EasyMocap and OpenPose write."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bioskel.errors import FileFault
from bioskel.io.clock import Clock
from bioskel.io.files import file_digest, text_digest
from bioskel.io.readers.json_files import MOST_BYTES, is_one_frame, read_frames
from bioskel.io.text import read_json
from bioskel.io.tracks import Tracks, check_size

# EasyMocap's folder of joints, and those beside it that hold the same take in other forms.
_JOINTS_FOLDER, _OTHER_FORMS = "keypoints3d", ("smpl", "vertices")
_MOST_FRAME_BYTES, _FILES_TRIED = 1 << 20, 5
# File numbers that step by more are times: milliseconds step by 16 at 60 frames a second.
_LONGEST_FRAME_STEP = 15
_NUMBER = re.compile("[0-9]+")


def _are_frames(folder: Path, sizes_and_names: list[tuple[int, str]]) -> bool:
    """They are if even the largest is one frame. A damaged one leaves that to the next."""
    for size, name in sorted(sizes_and_names, reverse=True)[:_FILES_TRIED]:
        with suppress(FileFault, OSError):
            return size < _MOST_FRAME_BYTES and is_one_frame(read_json(folder / name))
    return False


def _own_frame_files(folder: Path) -> list[Path]:
    """The JSON files whose names differ only in numbers, and that each hold one frame."""
    series, found = defaultdict(list), []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.lower().endswith(".json") and entry.name[0] != "." and entry.is_file():
                series[_NUMBER.sub("0", entry.name)].append((entry.stat().st_size, entry.name))
    for files in series.values():
        if len(files) > 1 and _are_frames(folder, files):
            found += [folder / name for _, name in files]
    return sorted(found)


def frame_files(folder: Path) -> list[Path]:
    """The folder's own, or else those of its `keypoints3d`. Empty if it is no such recording."""
    return _own_frame_files(folder) or _own_frame_files(folder / _JOINTS_FOLDER)


def covered_folders(folder: Path, frames: list[Path]) -> tuple[str, ...]:
    """The subfolders that are part of the recording whose `frame_files` these are."""
    return (_JOINTS_FOLDER, *_OTHER_FORMS) if frames and frames[0].parent != folder else ()


def recording_digest(path: Path) -> str:
    """Of a file's content, or of a folder's frames and their numbers."""
    if frames := frame_files(path):
        return text_digest([(frame.name, file_digest(frame)) for frame in frames])
    return file_digest(path)


def _frame_numbers(files: list[Path]) -> np.ndarray:
    fault = "holds the frames of several takes, such as {} and {}; give each take its own folder"
    first = files[0].name
    for file in files:
        if _NUMBER.sub("0", file.name) != _NUMBER.sub("0", first):
            raise FileFault(fault.format(first, file.name))
    numbers = np.array([[int(n[-18:]) for n in _NUMBER.findall(file.name)] for file in files])
    changed = numbers != numbers[0]
    if changed.any(0).sum() > 1:
        raise FileFault(fault.format(first, files[int(changed.sum(1).argmax())].name))
    return numbers[:, changed.any(0).argmax()]


def _frame(file: Path) -> Any:
    try:
        return read_json(file)
    except FileFault as fault:
        raise FileFault(f"{file.name}: {fault}") from fault


def read_frame_folder(files: list[Path]) -> Tracks:
    """A missing number is a gap in time. Times inside the files outrank their numbers."""
    check_size(1, len(files), 1)
    if sum(file.stat().st_size for file in files) > MOST_BYTES:
        raise FileFault(f"JSON is limited to {MOST_BYTES >> 30} GiB")
    try:
        numbers = _frame_numbers(files)
    except FileFault:
        read_frames([_frame(max(files, key=os.path.getsize))])  # 2D frames are refused as such.
        raise
    order = np.argsort(numbers, kind="stable")
    tracks, stamps = read_frames([_frame(files[k]) for k in order]), numbers[order]
    if np.median(np.diff(stamps)) > _LONGEST_FRAME_STEP:
        return replace(tracks, clock=tracks.clock or Clock(stamps.astype(float)))
    return replace(tracks, counter=tracks.counter or Clock(stamps.astype(float)))
