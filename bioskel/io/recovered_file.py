"""The `.npz` file of recovered motion."""

from dataclasses import fields
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from bioskel.data.assumptions import Assumptions
from bioskel.data.measured import measured_angles
from bioskel.data.recovered import Recovered
from bioskel.data.recovered_arrays import NO_ZERO
from bioskel.errors import FileFault, blaming
from bioskel.io.readers.arrays import load_npz
from bioskel.io.vertical import axis_name
from kinematics import ANGLE_INDEX, AXES, JOINT_NAMES, PARENTS, REST_DIRECTIONS

FORMAT_VERSION = 1
_FRAMES_IN_MEMORY = 1 << 14
_ANGLE_NAMES = np.full(AXES.shape[:2], "", f"U{max(map(len, ANGLE_INDEX))}")
for _name, _index in ANGLE_INDEX.items():
    _ANGLE_NAMES[_index] = _name
# With these a file can be rebuilt without bioskel.
_MODEL = {
    "format_version": np.array(FORMAT_VERSION),
    "parents": PARENTS,
    "joint_names": np.array(JOINT_NAMES),
    "angle_names": _ANGLE_NAMES,
    "axes": AXES,
    "rest_directions": REST_DIRECTIONS,
}
_ADDED_FIELDS = ("observed", "angle_measured", "angle_uncertainty", "standing_zero")
_FIELDS = [each.name for each in fields(Recovered) if each.name != "assumptions"]


@lru_cache(4096)
def npy_header(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    description = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header := BytesIO(), description)
    return header.getvalue()


def write_npz(recovered: Recovered, file: IO[bytes]) -> None:
    """As `np.savez` would, which takes longer over a short clip than its recovery does."""
    arrays = {name: np.asarray(getattr(recovered, name)) for name in _FIELDS} | _MODEL
    arrays["assumptions"] = np.array(recovered.assumptions.to_text())
    target = BytesIO() if recovered.present.size < _FRAMES_IN_MEMORY else file
    # Held poses shrink to nothing; moving ones hardly shrink.
    compression = ZIP_DEFLATED if recovered.present.mean() < 0.5 else ZIP_STORED
    with ZipFile(target, "w") as archive:
        for name, array in arrays.items():
            content = b"".join([npy_header(array.dtype, array.shape), array.ravel().data])
            archive.writestr(ZipInfo(f"{name}.npy"), content, compression)
    if isinstance(target, BytesIO) and target is not file:
        file.write(target.getbuffer())


def load_recovered(path: Path | str) -> Recovered:
    """Reads an `.npz` that `save` or `bioskel recover` wrote, in this or an earlier version."""
    with blaming(path):
        arrays = load_npz(Path(path))
        if (
            version := arrays.get("format_version", np.zeros(0))
        ).shape or version.dtype.kind != "i":
            raise FileFault("was not written by bioskel recover")
        if version > FORMAT_VERSION:
            raise FileFault(f"has format {version}; upgrade bioskel to read it")
        if missing := [name for name in _FIELDS if name not in (*arrays, *_ADDED_FIELDS)]:
            raise FileFault(f"was not written by bioskel recover: it has no {missing[0]}")
        assumptions = Assumptions(up=axis_name(arrays["up"]))  # All that 0.2.0 stored of them.
        if "assumptions" in arrays:
            assumptions = Assumptions.from_text(str(arrays["assumptions"]))
    if "observed" not in arrays:  # Version 0.1.0 stored only what was valid.
        ever = arrays["valid"].any(1, keepdims=True)
        arrays["observed"] = ever & arrays["present"][..., None]
    if "angle_measured" not in arrays:
        arrays["angle_measured"] = measured_angles(arrays["observed"])
    arrays.setdefault("angle_uncertainty", np.full_like(arrays["angles"], np.nan))
    zero = arrays.get("standing_zero", NO_ZERO)  # Earlier versions named fewer angles.
    arrays["standing_zero"] = np.r_[zero, NO_ZERO[len(zero) :]]
    return Recovered(**{name: arrays[name] for name in _FIELDS}, assumptions=assumptions)
