"""Data sets that are arrays: in memory, or in CTR-GCN's and ST-GCN's files."""

import hashlib
import re
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args
from zipfile import ZipFile

import numpy as np

from bioskel.datasets.examples import Example, Listing, Split
from bioskel.datasets.holdout import MIXED_SUBJECTS, with_test_clips
from bioskel.datasets.subjects import read_subjects
from bioskel.errors import FileFault, InputError, blaming, parsing
from bioskel.io.files import file_digest
from bioskel.io.packed import (
    MEMBERS,
    PackedArray,
    clip_tracks,
    is_packed_shape,
    open_packed,
    refuse_pickle,
)
from bioskel.io.readers.arrays import array_tracks, load_npy
from bioskel.io.reading import standardise
from bioskel.options import ReadOptions
from bioskel.recording import Recording

_ST_GCN_DATA = r"(train|val|test)_data(_joint)?\.npy"


@dataclass(frozen=True)
class Clips:
    """A data set in memory. Each clip is an array or a Recording; or `clips` is one array in
    ST-GCN's or CTR-GCN's shape. The others have an item for each clip."""

    clips: Sequence[Any] | np.ndarray
    labels: Sequence[Any] | np.ndarray
    subjects: Sequence[Any] | np.ndarray | None = None
    splits: Sequence[str] | np.ndarray | None = None
    """train, val or test."""


def _class_names(labels: Any) -> list[str]:
    """From names, numbers or one-hot rows."""
    labels = np.asarray(labels)
    if labels.ndim == 2 and labels.shape[1] > 1:
        if labels.dtype.kind not in "fiub" or ((labels != 0).sum(-1) != 1).any():
            raise FileFault("the labels are a table, but not one-hot")
        labels = labels.argmax(-1)
    if labels.dtype.kind == "f":
        if not (labels == labels.round()).all():
            raise FileFault("the labels are not all whole numbers")
        labels = labels.astype(int)
    return labels.astype(str).ravel().tolist()


def _numbered(name: str, index: int, count: int) -> str:
    return f"{name}[{index:0{len(str(count))}}]"


def _read_clip(clip: Any, is_packed: bool, path: Path, options: ReadOptions) -> Recording:
    if isinstance(clip, Recording):
        return replace(clip, path=path)
    with blaming(path):
        tracks = clip_tracks(clip) if is_packed else array_tracks(clip)
        return standardise(tracks, options, path)


def in_memory(data: Clips, protocol: str) -> Listing:
    count, examples = len(data.clips), []
    is_packed = isinstance(data.clips, np.ndarray) and is_packed_shape(data.clips.shape)
    with blaming("Clips"):
        labels = _class_names(data.labels)
        for name, values in (
            ("labels", labels),
            ("subjects", data.subjects),
            ("splits", data.splits),
        ):
            if values is not None and len(values) != count:
                raise FileFault(f"has {count} clips, but {len(values)} {name}")
        splits: Any = ["train"] * count if data.splits is None else list(map(str, data.splits))
        if unknown := set(splits) - set(get_args(Split)):
            raise FileFault(f"a split is {min(unknown)!r}, not train, val or test")
        groups: Sequence[str | None] = [None] * count
        if data.subjects is not None and protocol != MIXED_SUBJECTS:
            cells = ["" if each is None else str(each) for each in data.subjects]
            groups = read_subjects(cells, [f"clip {k}" for k in range(count)])
        for k, (clip, group) in enumerate(zip(data.clips, groups, strict=True)):
            with parsing(f"clip {k} is not an array of numbers"):
                clip = clip if isinstance(clip, Recording) else np.asarray(clip)
            arrays = (
                [clip.positions, clip.times] if isinstance(clip, Recording) else [clip, clip.shape]
            )
            digest = hashlib.sha256(b"".join(np.asarray(each).tobytes() for each in arrays))
            path = Path(_numbered("clips", k, count))
            read = partial(_read_clip, clip, is_packed, path)
            examples.append(
                Example(path, labels[k], splits[k], group, content=digest.hexdigest(), read=read)
            )
        return with_test_clips(examples, "`subjects`" if any(groups) else None)


class _OpenFile:
    """Closes once no example needs it."""

    def __init__(self, path: Path):
        files = ExitStack()
        weakref.finalize(self, files.close)
        self._path, self.arrays = path, files.enter_context(open_packed(path))
        with blaming(path):
            self._digest = file_digest(path)

    def _read(self, array: PackedArray, index: int, path: Path, options: ReadOptions) -> Recording:
        with blaming(path):
            return _read_clip(array.clip(index), True, path, options)

    def examples(self, array: PackedArray, labels: np.ndarray, split: Any) -> list[Example]:
        with blaming(self._path):
            names, count = _class_names(labels), array.shape[0]
            if len(names) != count:
                raise FileFault(
                    f"{array.name} has {count} clips, but there are {len(names)} labels"
                )
        paths = [self._path / _numbered(array.name, k, count) for k in range(count)]
        return [
            Example(
                path,
                name,
                split,
                content=self._digest + path.name,
                read=partial(self._read, array, k, path),
            )
            for k, (path, name) in enumerate(zip(paths, names, strict=True))
        ]


def _ctr_gcn(path: Path) -> list[Example]:
    file, examples = _OpenFile(path), []
    with blaming(path), ZipFile(path) as archive:
        for array in file.arrays:
            name = f"y{array.name[1:]}.npy"
            if name not in archive.namelist():
                raise FileFault(f"has {array.name} but no {name[:-4]}")
            with archive.open(name) as member:
                labels = load_npy(member, archive.getinfo(name).file_size)
            examples += file.examples(array, labels, MEMBERS[array.name])
    return examples


def _st_gcn(folder: Path) -> list[Example]:
    matches = (re.fullmatch(_ST_GCN_DATA, path.name) for path in sorted(folder.iterdir()))
    data, examples = {match[1]: folder / match[0] for match in matches if match}, []
    labels = {side: folder / f"{side}_label.npy" for side in data}
    pickles = [path.with_suffix(".pkl") for path in labels.values() if not path.exists()]
    if pickles and all(path.exists() for path in pickles):
        raise refuse_pickle(pickles)
    for side, path in data.items():
        with blaming(labels[side]), labels[side].open("rb") as stream:
            values = load_npy(stream, labels[side].stat().st_size)
        # ST-GCN calls its test clips "val".
        split = "test" if side == "val" and "test" not in data else side
        file = _OpenFile(path)
        examples += file.examples(file.arrays[0], values, split)
    return examples


def packed_files(path: Path, protocol: str) -> Listing:
    examples = (
        _st_gcn(path) if path.is_dir() else _ctr_gcn(path) if path.suffix.lower() == ".npz" else []
    )
    if not examples:
        raise InputError(
            f"{path}: is neither an .npz with x_train and y_train, "
            "nor a folder with train_data.npy and train_label.npy"
        )
    return with_test_clips(examples)
