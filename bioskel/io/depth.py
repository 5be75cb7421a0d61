"""Pairs a skeleton recording with its depth video."""

import os
import re
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Float

from bioskel.data.recording import Recording
from bioskel.errors import FileFault, blaming
from bioskel.io.readers.depth import read_depth
from encoders import mstm
from kinematics import Joint

# The share of motion energy that MSTM keeps by default.
KEY_ENERGY = 0.9
_DEPTH_ENDINGS = ("_depth.mat", "_sdepth.mat", "_sdepth.bin", "_depth.bin")
# Kinect v1's focal length, over the image's width.
_FOCAL_LENGTH = 285.63 / 320
_FEWEST_JOINTS_ON_BODY = 0.25
_FRAME_TOLERANCE = 0.15


@cache
def _names_in(folder: Path, changed: int) -> dict[str, str]:
    return {name.lower(): name for name in os.listdir(folder)}


def find_depth(skeleton: Path) -> Path | None:
    """`X_depth.mat`, `X_sdepth.mat` or either as `.bin`, for `X_skeleton.*` or `X.*`: beside it, or
    in a folder with "depth" in its name beside it or beside its folder."""
    stem = re.sub(r"_skeleton(3d)?$", "", skeleton.stem.lower())
    home = skeleton.absolute().parent
    nearby = [
        path
        for base in (home, home.parent)
        for path in _depth_folders(base, base.stat().st_mtime_ns)
    ]
    for folder in (home, *nearby):
        names = _names_in(folder, folder.stat().st_mtime_ns)
        for ending in _DEPTH_ENDINGS:
            if stem + ending in names:
                return folder / names[stem + ending]
    return None


@cache
def _depth_folders(base: Path, changed: int) -> list[Path]:
    names = _names_in(base, changed)
    return [
        base / names[name]
        for name in sorted(names)
        if "depth" in name and (base / names[name]).is_dir()
    ]


def depth_maps(
    recording: Recording, path: Path | None, key_share: float, clip: slice = slice(None)
) -> Float[np.ndarray, "3 size size"]:
    """MSTM of the recording's depth video, once that is seen to show the same person."""
    if path is None:
        raise FileFault("has no depth file (NAME_depth.mat, NAME_sdepth.mat or NAME_sdepth.bin)")
    with blaming(path):
        depth = read_depth(path)
    frames, rows, columns = depth.shape
    points = recording.positions[0]
    if abs(frames - len(points)) > max(3, _FRAME_TOLERANCE * frames):
        raise FileFault(f"has {len(points)} frames, but {path.name} has {frames}")

    x, y, z = np.moveaxis(points[:frames], -1, 0)
    z = np.where(z > 0, z, np.nan)
    u, v = columns / 2 + _FOCAL_LENGTH * columns * x / z, rows / 2 - _FOCAL_LENGTH * columns * y / z
    inside = (u >= 0) & (u < columns) & (v >= 0) & (v < rows)
    sampled = depth[np.nonzero(inside)[0], v[inside].astype(int), u[inside].astype(int)]
    share = (sampled > 0).sum() / max(np.isfinite(z).sum(), 1)
    if share < _FEWEST_JOINTS_ON_BODY:
        raise FileFault(
            f"does not match {path.name}: only {share:.0%} of its joints lie on the body there"
        )
    # Data sets differ in their unit of depth; the skeleton, in metres, gives it.
    metres = np.median(z[inside][sampled > 0] / sampled[sampled > 0])
    hips = np.stack([u, v, z], -1)[:, Joint.SPINE_BASE]
    hip = hips[np.isfinite(hips).all(-1)][0]
    return mstm(np.multiply(depth[clip], metres, dtype=np.float32), hip, key_share)
