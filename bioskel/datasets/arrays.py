"""Data sets that are arrays: in memory, or in CTR-GCN's and ST-GCN's files."""

import hashlib
import re
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args
from zipfile import ZipFile

import numpy as np

from bioskel.data.recording import Recording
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
from bioskel.io.shared_options import SharedOptions, decide_options
from bioskel.io.tracks import Tracks
from bioskel.options import ReadOptions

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


class _Batch:
    """Clips that are read with the same options. Those are decided when a clip is first read."""

    def __init__(self) -> None:
        self._clips: dict[Split, list[Callable[[], Tracks]]] = {"train": [], "val": [], "test": []}
        self._decided: dict[ReadOptions, SharedOptions] = {}

    def add(
        self, clip: Callable[[], Tracks], split: Split, path: Path
    ) -> Callable[[ReadOptions], Recording]:
        """Gives the clip's reader."""
        self._clips[split].append(clip)
        return partial(self._read, clip, path)

    def _read(self, clip: Callable[[], Tracks], path: Path, stated: ReadOptions) -> Recording:
        with blaming(path):
            if stated not in self._decided:
                voters = self._clips["train"] + self._clips["val"] or self._clips["test"]
                self._decided[stated] = decide_options(voters, stated)
            options, notes = self._decided[stated]
            recording = standardise(clip(), options, path)
        return replace(recording, notes=(*notes, *recording.notes))


def _digest(clip: Recording | np.ndarray) -> str:
    """It names the clip's cached features, so it covers all that they depend on."""
    if isinstance(clip, Recording):
        parts = [clip.positions, clip.times, clip.confidence, clip.tracked, clip.hand_states]
        parts += [clip.up, clip.to_right_handed]
    else:
        parts = [clip, np.array(clip.shape)]
    return hashlib.sha256(b"".join(each.tobytes() for each in parts)).hexdigest()


def _renamed(recording: Recording, path: Path, _: ReadOptions) -> Recording:
    return replace(recording, path=path)


def in_memory(data: Clips, protocol: str) -> Listing:
    count, examples = len(data.clips), []
    shape = data.clips.shape if isinstance(data.clips, np.ndarray) else ()
    # Five axes may also be clips of (bodies, frames, joints, 3).
    is_packed = is_packed_shape(shape) and (len(shape) == 3 or shape[1] == 3)
    # A list may hold several trackers' clips, which differ in their joints.
    batches: dict[tuple[int, ...], _Batch] = defaultdict(_Batch)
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
            path = Path(_numbered("clips", k, count))
            read: Callable[[ReadOptions], Recording]
            if isinstance(clip, Recording):
                read = partial(_renamed, clip, path)
            else:
                tracks = partial(clip_tracks if is_packed else array_tracks, clip)
                joints = clip.shape[-2:] if clip.ndim > 2 else clip.shape[-1:]
                read = batches[joints].add(tracks, splits[k], path)
            examples.append(
                Example(path, labels[k], splits[k], group, content=_digest(clip), read=read)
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

    def _tracks(self, array: PackedArray, index: int) -> Tracks:
        """As a method, it keeps the file open for whoever holds it."""
        return array.tracks(index)

    def examples(
        self, array: PackedArray, labels: np.ndarray, split: Any, batch: _Batch
    ) -> list[Example]:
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
                read=batch.add(partial(self._tracks, array, k), split, path),
            )
            for k, (path, name) in enumerate(zip(paths, names, strict=True))
        ]


def _ctr_gcn(path: Path) -> list[Example]:
    file, batch, examples = _OpenFile(path), _Batch(), []
    with blaming(path), ZipFile(path) as archive:
        for array in file.arrays:
            name = f"y{array.name[1:]}.npy"
            if name not in archive.namelist():
                raise FileFault(f"has {array.name} but no {name[:-4]}")
            with archive.open(name) as member:
                labels = load_npy(member, archive.getinfo(name).file_size)
            examples += file.examples(array, labels, MEMBERS[array.name], batch)
    return examples


def _st_gcn(folder: Path) -> list[Example]:
    matches = (re.fullmatch(_ST_GCN_DATA, path.name) for path in sorted(folder.iterdir()))
    data, examples = {match[1]: folder / match[0] for match in matches if match}, []
    labels = {side: folder / f"{side}_label.npy" for side in data}
    pickles = [path.with_suffix(".pkl") for path in labels.values() if not path.exists()]
    if pickles and all(path.exists() for path in pickles):
        raise refuse_pickle(pickles)
    batch = _Batch()
    for side, path in data.items():
        with blaming(labels[side]), labels[side].open("rb") as stream:
            values = load_npy(stream, labels[side].stat().st_size)
        # ST-GCN calls its test clips "val".
        split = "test" if side == "val" and "test" not in data else side
        file = _OpenFile(path)
        examples += file.examples(file.arrays[0], values, split, batch)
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
