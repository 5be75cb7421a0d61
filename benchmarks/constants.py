"""What each constant of the default recovery is worth: the error when it is halved or doubled.

python -m benchmarks.constants BENCH PAIRS...

BENCH is recovery_accuracy.py's, and pairs.py describes PAIRS. It prints docs/constants.md's table.
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import jax
import numpy as np
import tyro

import bioskel
from benchmarks.pairs import SCORED, angle_misses, load
from bioskel.cli.startup import start_jax
from kinematics import RecoveryConfig, recover_all

Score = Callable[[RecoveryConfig], float]
# These act on no position, or compile anew. Later constants belong to the other methods.
SKIPPED, LAST = ("doubt_scale", "gross_error", "fitting_rounds"), "damping"


def angle_error(folder: Path) -> Score:
    takes = load(folder)[::2]
    clips = [take.recording.observations()[0] for take in takes]

    def score(config: RecoveryConfig) -> float:
        pairs = zip(takes, recover_all(clips, config=config), strict=True)
        misses = (angle_misses(take, motion.positions[:, SCORED]) for take, motion in pairs)
        return np.mean([np.nanmean(np.sqrt((x**2).mean(0))) for x in misses])

    return score


def position_error(folder: Path) -> Score:
    clean, noisy = (
        [bioskel.read(path).observations()[0] for path in sorted((folder / kind).glob("*.npy"))]
        for kind in ("clean", "noisy")
    )

    def score(config: RecoveryConfig) -> float:
        pairs = zip(clean, recover_all(noisy, config=config), strict=True)
        return np.linalg.norm(
            [(a.positions - b.positions)[:, SCORED] for a, b in pairs], axis=-1
        ).mean()

    return score


def main(bench: tyro.conf.Positional[Path], pairs: tyro.conf.Positional[list[Path]]) -> None:
    start_jax(device_per_core=True)
    scores, config = [*map(angle_error, pairs), position_error(bench)], RecoveryConfig()
    usual = [score(config) for score in scores]
    for name, value in asdict(config).items():
        if name not in SKIPPED:
            halved, doubled = (
                replace(config, **{name: jax.tree.map(lambda x, k=factor: k * x, value)})
                for factor in (0.5, 2.0)
            )
            cells = (
                ", ".join(f"{100 * (score(x) / base - 1):+.1f}" for x in (halved, doubled))
                for score, base in zip(scores, usual, strict=True)
            )
            print(f"| `{name}` |", " | ".join(cells), "|", flush=True)
        if name == LAST:
            return


if __name__ == "__main__":
    tyro.cli(main)
