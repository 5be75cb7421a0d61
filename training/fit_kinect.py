"""Fits the correction for Kinect v2 that ships with bioskel.

python -m training.fit_kinect PAIRS kinematics/recovery/kinect_weights.npz

benchmarks/pairs.py describes the folder. Ours is from UI-PRMD (Vakanski et al. 2018), whose takes
are named for their exercise and person, as in m01_s02. The map is a ridge regression from the pose
as tracked to what recovery leaves of each line's error in direction.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import tyro
from scipy.ndimage import gaussian_filter1d

from benchmarks.pairs import SCORED, Take, load, superposed
from bioskel.options import RecoveryOptions
from bioskel.recovery.pipeline import recover_recordings
from kinematics import RecoveryConfig
from kinematics.model.rotations import unit, unrotate
from kinematics.recovery import kinect, prior

RIDGE, NOVELTY_RIDGE, STRIDE, EXERCISE_FOLDS = 0.25, 0.03, 4, 5
NAME = re.compile(r"m(\d+)_s(\d+)")


class Sample(NamedTuple):
    poses: np.ndarray
    errors: np.ndarray
    """NaN for a line that the truth lacks."""


@jax.jit
def seen(lines: jax.Array, context: jax.Array, lengths: jax.Array, error: jax.Array) -> Sample:
    zero = 0 * lines[:, 0, 0]
    sensor = prior.LimbStatistics(lengths, zero, 0 * lines[:, 0], zero)
    view = prior.on_trunk_axes(lines, 1 + 0 * lines[..., 0], sensor, lambda *_: context)
    return Sample(view.pose, unrotate(view.axes, unit(error[0]) - unit(error[1])))


def sample(take: Take, recovered: np.ndarray) -> Sample:
    """With its mirror image, so that the map makes no difference between left and right."""
    known = np.ix_(take.frames, take.has_truth)
    true = np.zeros_like(take.truth)
    true[known] = superposed(
        *(x[known].reshape(-1, 3) for x in (take.truth, take.tracked)), False
    ).reshape(true[known].shape)
    frames = np.flatnonzero(take.frames)[::STRIDE]
    lags = abs(frames[:, None] - np.arange(len(true))) / take.fps
    fade, steady = np.exp(-lags / prior.CONTEXT_SECONDS), gaussian_filter1d(take.tracked, 1.2, 0)
    parts = []
    for order, signs in ((np.arange(12), 1), (np.arange(12) ^ 1, [-1, 1, 1])):
        lines, *ends = (prior.to_lines(x[:, order] * signs) for x in (steady, true, recovered))
        context = np.tensordot(fade / fade.sum(1, keepdims=True), lines, 1)
        lengths = np.median(np.linalg.norm(lines, axis=-1), 0)
        # Padded to one length, so that it compiles once.
        padded = np.resize(np.arange(len(frames)), 512 * (1 + len(frames) // 512))
        at = frames[padded]
        part = seen(
            lines[at], context[padded], np.tile(lengths, (len(at), 1)), np.array(ends)[:, at]
        )
        has_line = prior.lines_seen(take.has_truth[order])[:, None]
        parts.append(
            [
                np.asarray(x)[: len(frames)]
                for x in (part.poses, np.where(has_line, part.errors, np.nan))
            ]
        )
    return Sample._make(map(np.concatenate, zip(*parts, strict=True)))


def samples(takes: Sequence[Take]) -> list[Sample]:
    results = recover_recordings(
        (take.recording for take in takes), RecoveryOptions(), RecoveryConfig(kinect_strength=0.0)
    )
    return [
        sample(take, result.positions[0][:, SCORED])
        for take, (_, result) in zip(takes, results, strict=True)
    ]


def fit(chosen: Sequence[Sample]) -> kinect.Weights:
    poses, errors = map(np.concatenate, zip(*chosen, strict=True))
    mean, eye = poses.mean(0), np.eye(poses.shape[1])
    # There is no constant term: a constant error is mostly a matter of where joints are said to be.
    poses, slopes = poses - mean, []
    for line in np.moveaxis(errors, 1, 0):
        x, y = (each[np.isfinite(line[:, 0])] for each in (poses, line))
        slopes.append(np.linalg.solve(x.T @ x + RIDGE * len(x) * eye, x.T @ y))
    whitening = np.linalg.cholesky(np.linalg.inv(np.cov(poses.T) + NOVELTY_RIDGE * eye))
    whitening /= np.percentile(np.linalg.norm(poses @ whitening, axis=-1), 99)
    return kinect.Weights._make(np.float32(x) for x in (mean, whitening, np.hstack(slopes)))


def held_out(takes: Sequence[Take]) -> dict[str, kinect.Weights]:
    """For each of UI-PRMD's takes by name, a map from the other people doing other exercises."""
    takes = [take for take in takes if NAME.match(take.recording.path.name)]
    names, every = [take.recording.path.name for take in takes], samples(takes)
    folds = [(int(m[1]) % EXERCISE_FOLDS, m[2]) for m in map(NAME.match, names)]
    maps = {
        fold: fit(
            [
                x
                for x, own in zip(every, folds, strict=True)
                if own[0] != fold[0] and own[1] != fold[1]
            ]
        )
        for fold in set(folds)
    }
    return {name: maps[fold] for name, fold in zip(names, folds, strict=True)}


def main(pairs: tyro.conf.Positional[Path], out: tyro.conf.Positional[Path]) -> None:
    np.savez_compressed(out, **fit(samples(load(pairs)))._asdict())


if __name__ == "__main__":
    tyro.cli(main)
