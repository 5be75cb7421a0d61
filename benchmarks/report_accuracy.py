"""How right the report is: repetitions against Vicon, steps on simulated noise, standing angles.

python benchmarks/report_accuracy.py [--pairs PAIRS] [--corpus CORPUS.npz] [--stand FOLDER...]

pairs.py describes PAIRS, and train_prior.py the corpus.
"""

import re
from pathlib import Path

import numpy as np
import tyro
from pairs import load
from scipy.ndimage import gaussian_filter1d

import bioskel
from bioskel.analysis.findings import find_out
from bioskel.analysis.gait import Step, find_gait
from bioskel.analysis.standing import is_standing
from bioskel.cli.startup import start_jax
from bioskel.data.clinical.angles import COLUMN
from bioskel.data.recovered import Recovered
from bioskel.io.finding import find_recordings
from bioskel.options import RecoveryOptions
from bioskel.recovery.pipeline import recover_recordings
from kinematics import joints

FPS, WALKS, LANDED_SHARE, STANDING_FILES = 30, "(slow|normal|brisk)? ?walk", 0.25, 60
# In metres: jitter along each axis, and error that lasts about a second.
JITTER, SLOW = (0.008, 0.008, 0.015), 0.015
STANDING = "trunk_flexion spine_flexion neck_flexion hip_flexion knee_flexion ankle_dorsiflexion"


def recovered(recordings: list) -> list[Recovered]:
    return [result for _, result in recover_recordings(recordings, RecoveryOptions())]


def repetitions(folder: Path) -> None:
    takes, rows = load(folder), []
    for take, result in zip(takes, recovered([take.recording for take in takes]), strict=True):
        [body] = find_out(take.recording, result, "", "").bodies
        widest = max(body.angles, key=lambda row: np.nan_to_num(row.range))
        counts = [row.repetitions - (len(take.bounds) - 1) for row in (body.largest[0], widest)]
        rows.append(np.equal(counts, 0))
        if not rows[-1].all():
            print(
                f"  {take.recording.path.stem}: {body.largest[0].angle} {counts[0]:+}, "
                f"{widest.angle} {counts[1]:+}"
            )
    surest, widest = np.mean(rows, 0)
    print(
        f"repetitions exact in {surest:.1%} of {len(takes)} takes; by the widest range {widest:.1%}"
    )


def landings(points: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each foot, when it lands and where: as its ankle slows to a share of its top speed."""
    found = []
    for ankle in points[:, joints("ankle")].swapaxes(0, 1):
        speed = np.linalg.norm(np.gradient(ankle, axis=0), axis=-1)
        excess = speed - LANDED_SHARE * np.percentile(speed, 95)
        frames = np.flatnonzero((excess[:-1] > 0) & (excess[1:] <= 0))
        moments = frames + excess[frames] / (excess[frames] - excess[frames + 1])
        found.append((moments / FPS, ankle[np.minimum(frames + 6, len(ankle) - 1)]))
    return found


def steps_of(result: Recovered) -> list[Step]:
    gait = find_gait(result.body_angles[0])
    return [] if gait is None else gait.steps


def walking(corpus: Path) -> None:
    stored, rng = np.load(corpus), np.random.default_rng(0)
    clips = np.split(stored["positions"] / 1000, stored["starts"][1:])
    walks = [
        x
        for x, text in zip(clips, stored["descriptions"], strict=True)
        if re.fullmatch(WALKS, text.lower())
    ]
    noisy = []
    for points in walks:
        wander = gaussian_filter1d(rng.normal(size=points.shape), 8, axis=0)
        noisy.append(points + rng.normal(size=points.shape) * JITTER + SLOW * wander / wander.std())
    centred = [x - x[:, joints("hip")].mean(1, keepdims=True) for x in noisy]
    clean = [steps_of(x) for x in recovered([bioskel.read(x) for x in walks])]
    for label, inputs in (("noisy", noisy), ("noisy and hip-centred", centred)):
        own, landed, lengths, travel, count = [], [], [], [], 0
        results = recovered([bioskel.read(x) for x in inputs])
        for points, truth, result in zip(walks, clean, results, strict=True):
            steps, feet = (
                steps_of(result),
                dict(zip(("left", "right"), landings(points), strict=True)),
            )
            count += len(steps)
            for true in truth:
                gaps = [x.heel_strike_s - true.heel_strike_s for x in steps if x.side == true.side]
                own.append(FPS * min(map(abs, gaps), default=np.inf))
            ahead = (points[-1, 0] - points[0, 0]) * [1, 0, 1]
            for step, before in zip(steps[1:], steps, strict=False):
                (times, places), (other_times, other_places) = feet[step.side], feet[before.side]
                if len(times) and len(other_times) and step.step_s > 0:
                    k, j = (
                        abs(times - step.heel_strike_s).argmin(),
                        abs(other_times - before.heel_strike_s).argmin(),
                    )
                    landed.append(FPS * (step.heel_strike_s - times[k]))
                    lengths.append(
                        step.step_length_m
                        - (places[k] - other_places[j]) @ ahead / np.linalg.norm(ahead)
                    )
            path = result.body_angles[0].upright.positions[[0, -1], 0, :2]
            travel.append(np.linalg.norm(path[1] - path[0]) / np.linalg.norm(ahead))
        print(
            f"{label}, {len(walks)} walks, {count} strikes for the clean clips' {len(own)}:\n"
            f"  within 2 frames of the clean clip's {np.mean(np.less(own, 2.01)):.1%}, "
            f"of the ankle's landing {np.mean(np.abs(landed) <= 2):.1%} "
            f"(median {np.median(landed):+.1f})\n"
            f"  step length off by {100 * np.median(lengths):+.1f} cm, "
            f"and by {100 * np.median(np.abs(lengths)):.1f} "
            f"either way, at the median; travel {np.median(travel):.0%} of the true"
        )


def standing(folder: Path) -> None:
    paths = find_recordings([folder])
    rows, recordings = [], []
    for path in paths[:: 1 + len(paths) // STANDING_FILES]:
        try:
            recordings.append(bioskel.read(path))
        except bioskel.InputError:
            continue
    for result in recovered(recordings):
        body = result.body_angles[0]
        chosen = is_standing(body.upright.positions)
        rows.append(np.where(body.tracked, body.degrees, np.nan)[chosen])
    table = np.concatenate(rows)
    cells = []
    for name in STANDING.split():
        values = table[:, [k for each, k in COLUMN.items() if each.startswith(name)]]
        cells.append(f"{name} {np.nanmedian(values):+.0f}" if np.isfinite(values).any() else "")
    print(folder.name, *cells, sep="  ")


def main(
    pairs: Path | None = None, corpus: Path | None = None, stand: tuple[Path, ...] = ()
) -> None:
    start_jax(device_per_core=True)
    if pairs is not None:
        repetitions(pairs)
    if corpus is not None:
        walking(corpus)
    for folder in stand:
        standing(folder)


if __name__ == "__main__":
    tyro.cli(main)
