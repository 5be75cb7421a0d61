"""How often an ankle goes through the floor in Northwestern-UCLA's pick-ups.

python benchmarks/floor.py NW_UCLA [WORST.png]

The floor here is a plane through the standing ankles of all of one subject's clips from one camera,
which recovery never sees together.
"""

import sys
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import least_squares

import bioskel
from bioskel.options import RecoveryOptions
from bioskel.recovery.pipeline import recover_recordings
from kinematics import PARENTS, RecoveryConfig, joints

ANKLES, DEPTH_METRES, PICK_UPS, SHOWN = joints("ankle"), 0.15, ("a01", "a02"), 10


def plane(clips: list[np.ndarray]) -> np.ndarray:
    """The floor's y as a function of x, z and 1."""
    points = np.concatenate(clips)
    points = points[np.isfinite(points).all((1, 2))]
    extent = np.linalg.norm((points[:, joints("shoulder")] - points[:, ANKLES]).mean(1), axis=-1)
    ankles = points[extent > 0.95 * np.percentile(extent, 80)][:, ANKLES].reshape(-1, 3)
    terms = np.c_[ankles[:, ::2], np.ones(len(ankles))]
    return least_squares(
        lambda p: terms @ p - ankles[:, 1], np.zeros(3), loss="cauchy", f_scale=0.05
    ).x


def heights(points: np.ndarray, floor: np.ndarray) -> np.ndarray:
    return (points[..., 1] - points[..., ::2] @ floor[:2] - floor[2]) / np.hypot(
        1, np.hypot(*floor[:2])
    )


def main(folder: Path, picture: Path | None) -> None:
    def setting(path: Path) -> list[str]:
        return path.stem.split("_")[1::2]

    recordings, floors = [], []
    for _, paths in groupby(sorted(folder.rglob("*.json"), key=setting), key=setting):
        group = [bioskel.read(path) for path in paths]
        chosen = [each for each in group if each.path.name.startswith(PICK_UPS)]
        recordings += chosen
        floors += [plane([each.positions[0] for each in group])] * len(chosen)
    rows = {"input": [each.positions[0] for each in recordings]}
    for name, config in (("no floor", RecoveryConfig(floor_strength=0.0)), ("robust", None)):
        rows[name] = [
            r.positions[0] for _, r in recover_recordings(recordings, RecoveryOptions(), config)
        ]
    lowest = {}
    for name, clips in rows.items():
        lowest[name] = [
            np.fmin.reduce(heights(*pair)[:, ANKLES], 1) for pair in zip(clips, floors, strict=True)
        ]
        share = np.mean([np.nanmin(each) < -DEPTH_METRES for each in lowest[name]])
        print(
            f"{name:9} an ankle is over 15 cm under the floor in {share:.1%} of {len(clips)} clips"
        )
    if picture:
        panels = Figure((2 * SHOWN, 7), layout="constrained").subplots(
            3, SHOWN, sharex=True, sharey=True
        )
        worst = np.argsort([np.nanmin(each) for each in lowest["no floor"]])[::8]
        for column, k in zip(panels.T, worst, strict=False):
            frame = np.nanargmin(lowest["no floor"][k])
            for axes, (name, clips) in zip(column, rows.items(), strict=True):
                pose = clips[k][frame]
                across, up = pose[:, 0] - clips[k][frame, 0, 0], heights(pose, floors[k])
                for joint, parent in list(enumerate(PARENTS))[1:]:
                    axes.plot(across[[parent, joint]], up[[parent, joint]], "k")
                axes.axhline(0, color="grey")
                axes.set(title=name, aspect=1)
        panels[0, 0].figure.savefig(picture, dpi=80)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else None)
