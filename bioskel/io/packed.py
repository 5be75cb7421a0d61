"""Many clips in one array, as CTR-GCN and ST-GCN store a data set. They are read one at a time."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from math import prod
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipFile

import numpy as np

from bioskel.errors import FileFault, InputError, blaming, parsing
from bioskel.io.padding import unpad
from bioskel.io.readers.arrays import read_header
from bioskel.io.tracks import MOST_BODIES, Tracks, check_size

# By the width of CTR-GCN's rows: Kinect v2 or v1, with two people or one.
_FLAT_JOINTS = {150: 25, 75: 25, 120: 20, 60: 20}
MEMBERS = {"x_train": "train", "x_val": "val", "x_test": "test"}

_PYSKL_TO_FOLDERS = (
    "import pickle, sys, pathlib, numpy; data = pickle.load(open(sys.argv[1], 'rb')); "
    "sides = {name: side for side, key in zip(('train', 'test'), sys.argv[3:]) "
    "for name in data['split'][key]}; "
    "paths = [(pathlib.Path(sys.argv[2], sides[a['frame_dir']], str(a['label']), "
    "a['frame_dir'] + '.npy'), a) for a in data['annotations'] if a['frame_dir'] in sides]; "
    "[(p.parent.mkdir(parents=True, exist_ok=True), numpy.save(p, a['keypoint'])) "
    "for p, a in paths]"
)
_LABELS_TO_ARRAY = (
    "import pickle, sys, numpy; [numpy.save(name[:-4], pickle.load(open(name, 'rb'))[1]) "
    "for name in sys.argv[1:]]"
)


def refuse_pickle(paths: list[Path]) -> InputError:
    """With a command that converts pyskl's annotations, or ST-GCN's labels."""
    names = shlex.join(map(str, paths))
    command, then = f'python -c "{_LABELS_TO_ARRAY}" {names}', ""
    if not paths[0].stem.endswith("_label"):
        command = f'python -c "{_PYSKL_TO_FOLDERS}" {names} converted xsub_train xsub_val'
        then = " and use --dataset folder --data converted"
    return InputError(
        f"{paths[0]}: is a pickle, which can run code, so bioskel never loads one. "
        f"If you trust it, run `{command}`{then}"
    )


def is_packed_shape(shape: tuple[int, ...]) -> bool:
    if len(shape) == 5:
        return shape[1] <= 3 and shape[4] <= MOST_BODIES
    return len(shape) == 3 and shape[2] in _FLAT_JOINTS


def bodies_first(clip: np.ndarray) -> np.ndarray:
    """A view of ST-GCN's (C, T, V, M) or CTR-GCN's (T, M V C) as (M, T, V, C)."""
    if clip.ndim == 4:
        return clip.transpose(3, 1, 2, 0)
    return clip.reshape(len(clip), -1, _FLAT_JOINTS[clip.shape[1]], 3).swapaxes(0, 1)


def clip_tracks(clip: np.ndarray) -> Tracks:
    return Tracks(unpad(bodies_first(clip)).points, has_ghosts=True)


class PackedArray(NamedTuple):
    """An open array. Reading it in order is fast even inside a compressed archive."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    file: IO[bytes]
    start: int

    def clip(self, index: int) -> np.ndarray:
        size = prod(self.shape[1:]) * self.dtype.itemsize
        with parsing():
            self.file.seek(self.start + index * size)
            return np.frombuffer(self.file.read(size), self.dtype).reshape(self.shape[1:])

    def tracks(self, index: int) -> Tracks:
        return clip_tracks(self.clip(index))


def _opened(name: str, file: IO[bytes], size: int) -> PackedArray:
    shape, is_fortran, dtype = read_header(file, size)
    if dtype.kind != "f" or not is_packed_shape(shape) or not prod(shape):
        raise FileFault(
            f"{name} holds {dtype} of shape {shape}; expected coordinates, as ST-GCN's "
            "(N, 3, T, V, M) or CTR-GCN's (N, T, 150)"
        )
    if len(shape) == 5 and shape[1] != 3:
        raise FileFault(f"{name} has shape {shape}: the joints are not 3D")
    if is_fortran:
        raise FileFault(f"{name} is in Fortran order; save np.ascontiguousarray of it")
    check_size(*bodies_first(np.broadcast_to(0, shape[1:])).shape[:3])
    return PackedArray(name, shape, dtype, file, file.tell())


@contextmanager
def open_packed(path: Path) -> Iterator[list[PackedArray]]:
    """A .npy's array, or an .npz's MEMBERS."""
    with ExitStack() as files:
        with blaming(path):
            if path.suffix.lower() == ".npy":
                file = files.enter_context(path.open("rb"))
                arrays = [_opened(path.stem, file, path.stat().st_size)]
            else:
                with parsing("truncated, or not an .npz archive"):
                    archive = files.enter_context(ZipFile(path))
                    members = [
                        (name, files.enter_context(archive.open(member)), member.file_size)
                        for member in archive.infolist()
                        if (name := member.filename.removesuffix(".npy")) in MEMBERS
                    ]
                arrays = [_opened(*member) for member in members]
        yield arrays


def is_packed(path: Path) -> bool:
    with suppress(InputError, OSError):
        if path.suffix.lower() in (".npy", ".npz") and path.is_file():
            with open_packed(path) as arrays:
                return bool(arrays)
    return False
