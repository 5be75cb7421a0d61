"""Depth videos of MSR-Action3D and UTD-MHAD."""

from math import prod
from pathlib import Path

import numpy as np
from jaxtyping import Real

from bioskel.errors import FileFault
from bioskel.io.readers import check_file
from bioskel.io.readers.arrays import load_matlab
from bioskel.io.tracks import MOST_VALUES

_HEADER_BYTES = 12


def read_depth(path: Path) -> Real[np.ndarray, "frames rows columns"]:
    """In the file's own unit, with 0 for background."""
    check_file(path)
    if path.suffix.lower() == ".mat":
        return np.ascontiguousarray(load_matlab(path, "d_depth", "depth").transpose(2, 0, 1))
    # Little-endian int32 throughout: frames, columns and rows, then the pixels row by row.
    header = np.fromfile(path, "<i4", 3).tolist()
    if len(header) < 3 or min(header) < 1 or prod(header) > MOST_VALUES:
        raise FileFault(f"the header claims frames, columns and rows of {header}")
    frames, columns, rows = header
    if path.stat().st_size != _HEADER_BYTES + 4 * prod(header):
        raise FileFault(
            f"truncated, or not {frames} frames of {columns} x {rows} as its header says"
        )
    return np.fromfile(path, "<i4", offset=_HEADER_BYTES).reshape(frames, rows, columns)
