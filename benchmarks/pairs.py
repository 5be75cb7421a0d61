"""Reads real trackers' recordings with their marker-based truth, and scores estimates against it.

A folder of pairs has input/NAME.npz, a tracker's recording, and truth/NAME.npz with `joints`
(frames, 12, 3: shoulders, elbows, wrists, hips, knees and ankles, left then right), `hip_centred`,
and optionally the frames that bound its `repetitions`. docs/recovery.md defines the figures.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

import bioskel
from bioskel.data.recording import Recording
from kinematics import joints
from kinematics.model.rotations import dot, length
from kinematics.runtime.xla import array_library

SCORED = joints("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = np.arange(12).reshape(6, 2)
SPAN_SECONDS, SMALLEST_RANGE = 3, 30
# The takes on which constants are chosen.
TUNING_TAKES = "m(01|03|05|07|09)_s(02|06|10)|freestyle1|acting"

Figures = dict[str, float]


class Take(NamedTuple):
    recording: Recording
    tracked: np.ndarray
    """With gaps interpolated."""
    truth: np.ndarray
    frames: np.ndarray
    """Those in which both the tracker and the truth have every joint that is scored."""
    has_truth: np.ndarray
    fps: float
    hip_centred: bool
    bounds: np.ndarray


def load(folder: Path) -> list[Take]:
    takes = []
    for path in sorted((folder / "input").glob("*.npz")):
        recording, true = bioskel.read(path), np.load(folder / "truth" / path.name)
        tracked, truth = recording.positions[0][:, SCORED], true["joints"].astype(float)
        has_truth, fps = np.isfinite(truth[..., 0]).any(0), float(np.load(path)["fps"])
        frames = np.isfinite((tracked + truth)[:, has_truth]).all((1, 2))
        bounds = true.get("repetitions", np.arange(0, len(truth), int(SPAN_SECONDS * fps)))
        filled = np.apply_along_axis(interpolated, 0, tracked)
        takes.append(
            Take(
                recording, filled, truth, frames, has_truth, fps, bool(true["hip_centred"]), bounds
            )
        )
    return takes


def interpolated(track: np.ndarray) -> np.ndarray:
    seen = np.flatnonzero(np.isfinite(track))
    return np.interp(np.arange(len(track)), seen, track[seen])


def limb_degrees(points: np.ndarray) -> np.ndarray:
    """Knees and elbows, then thighs and upper arms from the trunk."""
    roots, middles, ends = (
        points[:, np.r_[a, b]] for a, b in ((HIPS, SHOULDERS), (KNEES, ELBOWS), (ANKLES, WRISTS))
    )
    trunk = (points[:, HIPS] - points[:, SHOULDERS]).mean(1, keepdims=True)
    xp = array_library(points)
    first = xp.tile(middles - roots, (1, 2, 1))
    second = xp.concatenate([ends - middles, xp.broadcast_to(trunk, roots.shape)], 1)
    return xp.degrees(xp.arctan2(length(xp.cross(first, second)), dot(first, second)))


def superposed(points: np.ndarray, onto: np.ndarray, resize: bool) -> np.ndarray:
    """Procrustes' best rigid motion, or similarity, over the second last axis."""
    centred, goal = (x - x.mean(-2, keepdims=True) for x in (points, onto))
    left, _, right = np.linalg.svd(centred.mT @ goal)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    turned = centred @ left @ right
    if resize:
        turned *= (turned * goal).sum((-1, -2), keepdims=True) / (turned**2).sum(
            (-1, -2), keepdims=True
        )
    return turned + onto - goal


def angle_misses(take: Take, points: np.ndarray) -> np.ndarray:
    return (limb_degrees(points) - limb_degrees(take.truth))[take.frames]


def figures(take: Take, points: np.ndarray) -> Figures:
    if take.hip_centred:
        points = points - points[:, HIPS].mean(1, keepdims=True)
    ours, true = (x[np.ix_(take.frames, take.has_truth)] for x in (points, take.truth))
    path = np.full((len(points), *true.shape[1:]), np.nan)
    path[take.frames] = (
        superposed(ours.reshape(-1, 3), true.reshape(-1, 3), False).reshape(true.shape) - true
    )
    misses, courses, ranges = (
        angle_misses(take, points),
        [limb_degrees(x) for x in (points, take.truth)],
        [],
    )
    for start, stop in pairwise(take.bounds):
        frames = start + np.flatnonzero(take.frames[start:stop])
        if len(frames) > 0.9 * (stop - start):
            found, real = (np.ptp(course[frames], axis=0) for course in courses)
            ranges += np.abs(found - real)[real > SMALLEST_RANGE].tolist()
    return {
        "pose": 1000 * np.linalg.norm(superposed(ours, true, True) - true, axis=-1).mean(),
        "angle": np.nanmean(np.sqrt((misses**2).mean(0))),
        "waveform": np.nanmean(misses.std(0)),
        "range": np.mean(ranges) if ranges else np.nan,
        "acceleration": take.fps**2 * np.nanmean(np.linalg.norm(np.diff(path, 2, axis=0), axis=-1)),
    }


def mean_figures(takes: Sequence[Take], estimates: Sequence[np.ndarray]) -> Figures:
    rows = [figures(*pair) for pair in zip(takes, estimates, strict=True)]
    return {name: float(np.nanmean([row[name] for row in rows])) for name in rows[0]}
