"""Recovery on real trackers, against marker-based motion capture of the same takes.

python -m benchmarks.real_trackers PAIRS... [--parts] [--online] [--only PATTERN]

pairs.py describes the folders. A take that Kinect v2's correction was fitted to is recovered with
one that has seen neither its person nor its exercise, unless --shipped is given.
"""

import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import tyro
from scipy.ndimage import median_filter
from scipy.signal import butter, sosfiltfilt

from benchmarks.pairs import SCORED, Figures, Take, angle_misses, load, mean_figures, superposed
from bioskel.cli.startup import start_jax
from bioskel.data.recovered import Recovered
from bioskel.options import RecoveryOptions
from bioskel.recovery.pipeline import recover_recordings
from kinematics import RecoveryConfig, joints
from kinematics.recovery import kinect
from training.fit_kinect import held_out

FILTERS = list(product((0, 0.3, 0.5), (2, 3, 6)))  # a median's seconds, then a low pass's hertz

GROSS_METRES = 0.2
PARTS = {
    "no slow error": {"least_slow_error": 1.0, "kinect_strength": 0.0},
    "no Kinect map": {"kinect_strength": 0.0},
    "no prior": {"prior_strength": 0.0},
    "no floor": {"floor_strength": 0.0, "planted_braking": 0.0},
    "no bends": {"bend_stiffness": 0.0},
    "no fast motion": {"tremor_gain": 0.0, "fast_share": 0.0, "video_fast_share": 0.0},
    "no smoothing": {"smoothing": 0.0},
}


def filtered(take: Take, seconds: float, hertz: float) -> np.ndarray:
    width = 2 * (int(seconds * take.fps) // 2) + 1
    steady = np.apply_along_axis(median_filter, 0, take.tracked, width)
    return sosfiltfilt(butter(2, hertz, fs=take.fps, output="sos"), steady, axis=0)


def best_filter(takes: Sequence[Take]) -> list[np.ndarray]:
    """It chooses its settings with the truth in hand, on every third take."""
    some = takes[::3]
    best = min(FILTERS, key=lambda f: mean_figures(some, [filtered(t, *f) for t in some])["angle"])
    return [filtered(take, *best) for take in takes]


def show(label: str, row: Figures, base: Figures) -> None:
    cells = (f"{name} {value:5.2f} ({value / base[name]:.3f})" for name, value in row.items())
    print(f"{label:14}", *cells, sep="  ", flush=True)


def doubt_figures(
    takes: Sequence[Take], results: Sequence[Recovered], estimates: Sequence[np.ndarray]
) -> str:
    """Of knees and elbows. And of joints that are far off, how many are not called valid."""
    stated = np.concatenate(
        [
            np.degrees(r.angle_uncertainty[0, t.frames][:, joints("knee", "elbow"), 0])
            for t, r in zip(takes, results, strict=True)
        ]
    )
    misses = np.abs(
        np.concatenate([angle_misses(*pair)[:, :4] for pair in zip(takes, estimates, strict=True)])
    )
    stated, misses = (x[:, np.isfinite(misses[0])] for x in (stated, misses))
    ordered = np.take_along_axis(misses, stated.argsort(0, kind="stable"), 0)
    ranking = ordered[-len(ordered) // 5 :].mean() / ordered[: len(ordered) // 2].mean()
    far, doubted = [], []
    for take, result, points in zip(takes, results, estimates, strict=True):
        ours, true = (x[np.ix_(take.frames, take.has_truth)] for x in (points, take.truth))
        far.append(
            np.linalg.norm(superposed(ours, true, True) - true, axis=-1).ravel() > GROSS_METRES
        )
        doubted.append(~result.valid[0][np.ix_(take.frames, SCORED[take.has_truth])].ravel())
    is_far, is_doubted = np.concatenate(far), np.concatenate(doubted)
    return (
        f"covered {100 * np.mean(misses <= 2 * stated):.1f}  ranking {ranking:.2f}  not valid: "
        f"{is_doubted[is_far].mean():.0%} of far joints, {is_doubted[~is_far].mean():.0%} of others"
    )


def recovered(
    take: Take, options: RecoveryOptions, config: RecoveryConfig, maps: dict[str, kinect.Weights]
) -> Recovered:
    weights = maps.get(take.recording.path.name, kinect.shipped_weights())
    with patch.object(kinect, "shipped_weights", lambda: weights):
        return next(recover_recordings([take.recording], options, config))[1]


def main(
    pairs: tyro.conf.Positional[list[Path]],
    parts: bool = False,
    online: bool = False,
    only: str = "",
    shipped: bool = False,
) -> None:
    """
    Args:
        parts: Also leave out each part of recovery in turn.
        online: Also run online recovery.
        only: A regular expression for the takes' names.
        shipped: Use the shipped correction for Kinect v2, though it has seen these takes.
    """
    start_jax(device_per_core=True)
    variants = {"robust": {}} | (PARTS if parts else {}) | ({"online": {}} if online else {})
    for folder in pairs:
        every = load(folder)
        takes = [take for take in every if re.search(only, take.recording.path.name)]
        maps = {} if shipped else held_out(every)
        print(f"{folder.name}: {len(takes)} takes; in brackets, the share of the input's error")
        base = mean_figures(takes, [take.tracked for take in takes])
        show("input", base, base)
        show("best filter", mean_figures(takes, best_filter(takes)), base)
        for name, changes in variants.items():
            options = RecoveryOptions(method="online" if name == "online" else "robust")
            results = [recovered(take, options, RecoveryConfig(**changes), maps) for take in takes]
            estimates = [result.positions[0][:, SCORED].astype(float) for result in results]
            show(name, mean_figures(takes, estimates), base)
            if not changes:
                print(" " * 15, doubt_figures(takes, results, estimates))


if __name__ == "__main__":
    tyro.cli(main)
