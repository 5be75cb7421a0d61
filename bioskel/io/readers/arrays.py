"""NumPy and MATLAB arrays. Shapes are checked before any data is read, and no pickle is loaded."""

from dataclasses import replace
from math import prod
from pathlib import Path
from typing import IO

import numpy as np

from bioskel.errors import FileFault, parsing
from bioskel.io.clock import Clock, steady_clock
from bioskel.io.readers.archives import open_archive
from bioskel.io.readers.bare_numbers import MOST_PER_JOINT, read_bare_numbers, split_joints
from bioskel.io.readers.confidence import as_confidence
from bioskel.io.tracks import MOST_FILE_BYTES, MOST_VALUES, Tracks, check_size

_FEWEST_FLAT_COLUMNS = 18
# An archive's array of confidences, the best first, and whether its name says that it has levels.
_CONFIDENCES = {
    **dict.fromkeys(("tracking_state", "confidence_level"), True),
    **dict.fromkeys(("confidence", "visibility", "valid"), False),
}


def array_tracks(array: np.ndarray) -> Tracks:
    if array.dtype.kind not in "fiu":
        raise FileFault(f"holds {array.dtype} values, not numbers")
    if array.ndim == 2 and len(array) and array.shape[1] >= _FEWEST_FLAT_COLUMNS:
        check_size(1, len(array), array.shape[1] // MOST_PER_JOINT)
        return read_bare_numbers(array)
    if array.ndim not in (3, 4) or not array.size or not 3 <= array.shape[-1] <= MOST_PER_JOINT:
        flat = ": the joints are 2D, not 3D" if array.shape[2:][-1:] == (2,) else ""
        expected = "(frames, joints, 3) or (bodies, frames, joints, 3)"
        raise FileFault(f"has shape {array.shape}{flat}; expected {expected}")
    cells = array if array.ndim == 4 else array[None]
    check_size(*cells.shape[:3])
    readings = [replace(each, may_be_batch=True) for each in split_joints(cells)]
    if not readings:
        raise FileFault("no body in any frame, or the joints are not 3D")
    return replace(readings[0], rivals=tuple(readings[1:]))


def read_header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the type. The file is left at the data."""
    with parsing():
        if size < 10 or file.read(6) != np.lib.format.MAGIC_PREFIX:
            raise FileFault("not a NumPy array file")
        file.seek(0)
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read = getattr(np.lib.format, f"read_array_header_{1 if is_first_version else 2}_0")
        shape, is_fortran, dtype = read(file)
    if dtype.hasobject:
        raise FileFault("holds pickled objects, which bioskel never loads; save plain numbers")
    if prod(shape) * dtype.itemsize > size - file.tell():
        limit = f"past the limit of {MOST_VALUES:,} values, and " * (prod(shape) > MOST_VALUES)
        raise FileFault(f"{limit}truncated: too short for the shape {shape} in its header")
    return shape, is_fortran, dtype


def load_npy(file: IO[bytes], size: int) -> np.ndarray:
    shape = read_header(file, size)[0]
    if prod(shape) > MOST_VALUES or size > MOST_FILE_BYTES:
        raise FileFault(f"shape {shape} is past the limit of {MOST_VALUES:,} values")
    with parsing():
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def load_npz(path: Path) -> dict[str, np.ndarray]:
    arrays = {}
    with open_archive(path) as archive:
        for member in archive.infolist():
            with parsing():
                file = archive.open(member)
            with file:
                arrays[member.filename.removesuffix(".npy")] = load_npy(file, member.file_size)
    return arrays


def read_npy(path: Path) -> Tracks:
    with path.open("rb") as file:
        return array_tracks(load_npy(file, path.stat().st_size))


def read_npz(path: Path) -> Tracks:
    """`positions`, or else the only array shaped like joints, with optional companions."""
    arrays = load_npz(path)
    shaped = [
        [key for key, value in arrays.items() if value.ndim >= 3 and value.shape[-1] in sizes]
        for sizes in ((3,), (4, 5))
    ]
    keys = ["positions"] if "positions" in arrays else shaped[0] or shaped[1]
    if len(keys) != 1:
        raise FileFault(f"name the array of joints 'positions'; it has {', '.join(arrays)}")
    tracks = array_tracks(arrays[keys[0]])
    readings = [_with_companions(each, arrays) for each in (tracks, *tracks.rivals)]
    return replace(readings[0], rivals=tuple(readings[1:]))


def _with_companions(tracks: Tracks, arrays: dict[str, np.ndarray]) -> Tracks:
    bodies, frames, joints, _ = tracks.points.shape

    def companion(key: str, *shape: int, kinds: str = "fiub") -> np.ndarray:
        if arrays[key].size != prod(shape):
            raise FileFault(f"{key} has shape {arrays[key].shape}; expected {shape}")
        if arrays[key].dtype.kind not in kinds:
            raise FileFault(f"{key} holds {arrays[key].dtype} values")
        return arrays[key].reshape(shape)

    if "times" in arrays:
        tracks = replace(tracks, clock=Clock(companion("times", frames).astype(float), 1.0))
    elif "fps" in arrays:
        tracks = replace(tracks, clock=steady_clock(frames, float(companion("fps"))))
    if "joint_names" in arrays:
        names = companion("joint_names", joints, kinds="USiu").tolist()
        tracks = replace(
            tracks,
            names=tuple(n.decode("latin-1") if isinstance(n, bytes) else str(n) for n in names),
        )
    for key, has_levels in _CONFIDENCES.items():
        if key in arrays and (key == "confidence" or arrays[key].size == bodies * frames * joints):
            stated = companion(key, bodies, frames, joints)
            tracks = replace(
                tracks, confidence=as_confidence(stated.astype(np.float32), has_levels)
            )
            break
    for key, shape in (("present", (bodies, frames, 1)), ("observed", (bodies, frames, joints))):
        if key in arrays and (key == "present" or "format_version" in arrays):
            lost = np.broadcast_to(companion(key, *shape) == 0, (bodies, frames, joints))
            tracks.points[lost] = 0 if tracks.points.dtype.kind != "f" else np.nan
    return replace(tracks, may_be_batch="present" not in arrays)


def load_matlab(path: Path, *keys: str) -> np.ndarray:
    """The first of `keys` that the file holds."""
    from scipy.io import loadmat, whosmat

    with parsing():
        shapes = {name: shape for name, shape, _ in whosmat(path)}
    key = next((key for key in keys if key in shapes), None)
    if key is None:
        raise FileFault(f"holds no variable named {' or '.join(keys)}")
    if prod(shapes[key]) > MOST_VALUES:
        raise FileFault(f"shape {shapes[key]} is past the limit of {MOST_VALUES:,} values")
    with parsing():
        array = np.atleast_3d(loadmat(path, variable_names=[key])[key])
    if array.ndim != 3 or array.dtype.kind not in "fiu" or not array.size:
        raise FileFault(f"{key} holds {array.dtype} values of shape {array.shape}")
    return array


def read_utd_skeleton(path: Path) -> Tracks:
    tracks = array_tracks(load_matlab(path, "d_skel").transpose(2, 0, 1))
    return replace(
        tracks, layout="utd20", units="m", clock=steady_clock(tracks.points.shape[1], 30)
    )
