"""MSR-Action3D skeleton text."""

from pathlib import Path

import numpy as np

from bioskel.errors import FileFault, parsing
from bioskel.io.clock import steady_clock
from bioskel.io.text import read_text
from bioskel.io.tracks import Tracks

_JOINTS, _FPS = 20, 15


def read_msr_skeleton(path: Path) -> Tracks:
    """Rows of x, y, z and a confidence. That is zero for many good joints, so it is ignored."""
    words = read_text(path).split()
    with parsing():
        values = np.array(words, float)
    if not values.size or values.size % (_JOINTS * 4):
        raise FileFault(f"truncated: {values.size} numbers are not whole frames of 20 rows of 4")
    points = values.reshape(1, -1, _JOINTS, 4)[..., :3]
    return Tracks(points, layout="msr20", units="m", clock=steady_clock(points.shape[1], _FPS))
