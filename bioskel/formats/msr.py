"""MSR-Action3D skeleton text."""

from pathlib import Path

import numpy as np

from bioskel.recording import Tracks

_JOINTS, _FPS = 20, 15


def read_msr_skeleton(path: Path) -> Tracks:
    """Rows of x, y, z and a confidence. That is zero for many good joints, so it is ignored."""
    values = np.array(path.read_text(encoding="utf-8-sig").split(), float)
    if values.size % (_JOINTS * 4):
        raise ValueError(f"truncated: {values.size} numbers are not whole frames of 20 rows of 4")
    points = values.reshape(1, -1, _JOINTS, 4)[..., :3]
    return Tracks(points, layout="msr20", units="m", times=np.arange(points.shape[1]) / _FPS)
