"""NumPy and MATLAB arrays. Shapes are checked before any data is read, and no pickle is loaded."""

import zipfile
from math import prod
from pathlib import Path
from typing import IO

import numpy as np
from jaxtyping import Float

from bioskel.recording import MOST_FILE_BYTES, MOST_VALUES, Tracks, check_size


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) not in (3, 4) or shape[-1] != 3:
        expected = "(frames, joints, 3) or (bodies, frames, joints, 3)"
        raise ValueError(f"has shape {shape}; expected {expected}")
    check_size(*(1, *shape)[-4:-1])


def as_points(array: np.ndarray) -> Float[np.ndarray, "bodies frames joints 3"]:
    _check_shape(array.shape)
    if array.dtype.kind not in "fiu":
        raise ValueError(f"holds {array.dtype} values, not numbers")
    return array if array.ndim == 4 else array[None]


def _read_array(file: IO[bytes], size: int) -> np.ndarray:
    if size < 10 or file.read(6) != np.lib.format.MAGIC_PREFIX:
        raise ValueError("not a NumPy array file")
    file.seek(0)
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    read_header = getattr(np.lib.format, f"read_array_header_{1 if is_first_version else 2}_0")
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("holds pickled objects, which bioskel never loads; save plain numbers")
    if prod(shape) > MOST_VALUES or size > MOST_FILE_BYTES:
        raise ValueError(f"shape {shape} is past the limit of {MOST_VALUES:,} values")
    if prod(shape) * dtype.itemsize > size - file.tell():
        raise ValueError(f"truncated: too short for the shape {shape} in its header")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def load_npz(path: Path) -> dict[str, np.ndarray]:
    if not zipfile.is_zipfile(path):
        raise ValueError("truncated, or not an .npz archive")
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_FILE_BYTES:
            raise ValueError(f"unpacks to over the limit of {MOST_FILE_BYTES >> 30} GiB")
        for member in archive.infolist():
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = _read_array(file, member.file_size)
    return arrays


def read_npy(path: Path) -> Tracks:
    with path.open("rb") as file:
        return Tracks(as_points(_read_array(file, path.stat().st_size)))


def read_npz(path: Path) -> Tracks:
    """`positions`, or else the only array shaped like joints, with optional companions."""
    arrays = load_npz(path)
    shaped = [key for key, value in arrays.items() if value.ndim >= 3 and value.shape[-1] == 3]
    if "positions" not in arrays and len(shaped) != 1:
        raise ValueError(f"name the array of joints 'positions'; it has {', '.join(arrays)}")
    points = as_points(arrays["positions" if "positions" in arrays else shaped[0]])
    bodies, frames, joints, _ = points.shape

    def companion(key: str, *shape: int) -> np.ndarray | None:
        if key in arrays and arrays[key].size != prod(shape):
            raise ValueError(f"{key} has shape {arrays[key].shape}; expected {shape}")
        return arrays[key].reshape(shape) if key in arrays else None

    times, fps, names = (
        companion("times", frames),
        companion("fps"),
        companion("joint_names", joints),
    )
    if times is None and fps is not None:
        times = np.arange(frames) / float(fps)
    if (present := companion("present", bodies, frames)) is not None:
        points = np.where(present[..., None, None], points, np.nan)
    return Tracks(
        points,
        names=None if names is None else tuple(names.astype(str).tolist()),
        times=times,
        confidence=companion("confidence", bodies, frames, joints),
    )


def load_matlab(path: Path, *keys: str) -> np.ndarray:
    """The first of `keys` that the file holds."""
    from scipy.io import loadmat, whosmat

    shapes = {name: shape for name, shape, _ in whosmat(path)}
    key = next((key for key in keys if key in shapes), None)
    if key is None:
        raise ValueError(f"holds no variable named {' or '.join(keys)}")
    if prod(shapes[key]) > MOST_VALUES:
        raise ValueError(f"shape {shapes[key]} is past the limit of {MOST_VALUES:,} values")
    return np.atleast_3d(loadmat(path, variable_names=[key])[key])


def read_utd_skeleton(path: Path) -> Tracks:
    points = as_points(load_matlab(path, "d_skel").transpose(2, 0, 1))
    return Tracks(points, layout="utd20", units="m", times=np.arange(points.shape[1]) / 30)
