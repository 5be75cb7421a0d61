"""Recovery against motion-capture truth, and agreement between two real cameras.

python benchmarks/recovery_accuracy.py BENCH [NW_UCLA]

BENCH has clean/ and noisy/ folders of .npy clips with the same names: kinect20 order, 30 Hz.
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.io.reading import read_file
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.recovery.pipeline import recover_recordings
from kinematics import ANGLE_INDEX, joints, recover_online

SCORED = joints("head", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
ANGLES = tuple(np.transpose(list(ANGLE_INDEX.values())))
LIMB_ANGLES = [k for k, name in enumerate(ANGLE_INDEX) if name[:3] in ("sho", "elb", "hip", "kne")]


def read_all(paths: list[Path]) -> list[Recording]:
    return [read_file(path, ReadOptions(layout="kinect20")) for path in paths]


def recover(recordings: list[Recording], method: str = "robust") -> list[Recovered]:
    options = RecoveryOptions(method=method)  # type: ignore[arg-type]
    return [recovered for _, recovered in recover_recordings(recordings, options)]


def stack(items: list, field: str) -> np.ndarray:
    return np.concatenate([getattr(item, field) for item in items])


def errors_mm(estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return 1000 * np.linalg.norm((estimate - truth)[..., SCORED, :], axis=-1)


def interpolate(track: np.ndarray) -> np.ndarray:
    seen = np.flatnonzero(np.isfinite(track))
    return np.interp(np.arange(len(track)), seen, track[seen])


def against_truth(folder: Path) -> None:
    clean, noisy = (read_all(sorted((folder / kind).glob("*.npy"))) for kind in ("clean", "noisy"))
    truth, filled = stack(clean, "positions"), stack(noisy, "positions")
    filled = np.apply_along_axis(interpolate, 1, filled)
    filtered = (
        savgol_filter(median_filter(filled, (1, span, 1, 1), mode="nearest"), window, 2, axis=1)
        for span, window in product(range(1, 18, 2), range(3, 14, 2))
    )
    estimates = {
        "input, gaps interpolated": filled,
        "best median + Savitzky-Golay": min(filtered, key=lambda f: errors_mm(f, truth).mean()),
        **{method: stack(recover(noisy, method), "positions") for method in ("frame", "paper")},
        "online": np.stack([recover_online(r.observations()[0]).positions for r in noisy]),
        "robust": stack(recover(noisy), "positions"),
    }
    for name, estimate in estimates.items():
        error = errors_mm(estimate, truth)
        print(f"{name:30} {error.mean():5.1f} mm {100 * (error > 100).mean():5.2f}% over 100 mm")

    recovered = recover(clean)
    jumps = np.abs(np.diff(stack(recovered, "angles"), axis=1)).max((2, 3)) > np.pi / 2
    print(f"clean clips: {errors_mm(stack(recovered, 'positions'), truth).mean():.1f} mm, ", end="")
    print(f"{100 * jumps.mean():.2f}% of frames with a jump over 90 degrees")
    turn = Rotation.from_euler("xyz", [25, 70, -10], degrees=True).as_matrix()
    moved = [replace(r, positions=r.positions @ turn.T + [2.0, -1.0, 4.0]) for r in noisy]
    change = stack(recover(moved), "angles") - stack(recover(noisy), "angles")
    print(
        f"camera moved: angles change by {np.degrees(np.abs(change[:, :, *ANGLES])).mean():.4f} deg"
    )


def align(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dynamic time warping on raw joint distances, so that every method gets the same pairs."""
    shapes = (
        np.nan_to_num([cdist(p, p).ravel() for p in clip[:, SCORED]]) for clip in (first, second)
    )
    cost = cdist(*shapes)
    total = np.full((len(first) + 1, len(second) + 1), np.inf)
    total[0, 0] = 0
    for i, j in np.ndindex(cost.shape):
        total[i + 1, j + 1] = cost[i, j] + min(total[i, j], total[i, j + 1], total[i + 1, j])
    path = [cost.shape]
    while path[-1] != (1, 1):
        i, j = path[-1]
        path.append(min((i - 1, j - 1), (i - 1, j), (i, j - 1), key=total.__getitem__))
    rows, columns = np.transpose(path) - 1
    return rows, columns


def between_cameras(folder: Path) -> None:
    pairs = [(p, p.with_name(p.name.replace("v01", "v02"))) for p in folder.rglob("*_v01.json")]
    first, second = map(read_all, zip(*sorted(p for p in pairs if p[1].exists()), strict=True))
    warps = [align(a.positions[0], b.positions[0]) for a, b in zip(first, second, strict=True)]
    for method in ("frame", "paper", "robust"):
        views = zip(recover(first, method), recover(second, method), warps, strict=True)
        gaps = [
            np.abs(a.angles[0, i] - b.angles[0, j])[:, *ANGLES].mean(0) for a, b, (i, j) in views
        ]
        mean = np.degrees(np.mean(gaps, 0))
        print(f"{method:8} {len(gaps)} takes: all angles {mean.mean():.1f} deg, ", end="")
        print(f"shoulders, elbows, hips and knees {mean[LIMB_ANGLES].mean():.1f} deg")


if __name__ == "__main__":
    against_truth(Path(sys.argv[1]))
    if len(sys.argv) > 2:
        between_cameras(Path(sys.argv[2]))
