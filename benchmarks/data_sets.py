"""Trains with the defaults on each real data set, and scores its test side.

    python benchmarks/data_sets.py DATA OUT [--sets sbu gist-gait] [--seeds 0 1 2]

DATA has a folder for each set, under the names in SETS. A run that has finished is not repeated.
"""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from tables import Row, markdown

import bioskel
from bioskel.cli.startup import start_jax
from bioskel.datasets import list_dataset

SETS: dict[str, dict[str, Any]] = {
    "nw-ucla": {"dataset": "nw-ucla"},
    "sbu": {"fps": 15, "folds": 5},
    "gist-gait": {},
    "utd-mhad": {"dataset": "utd-mhad"},
    "msr-action3d": {"dataset": "msr-action3d"},
    "msrc12": {"dataset": "msrc12"},
}
NEW_CAMERA = "gist-gait-new-camera"


def gist_across_cameras(folder: Path) -> bioskel.Clips:
    """The training subjects as camera 3 saw them, and the test subjects as camera 4 did."""
    cameras = {"train": "_v3", "test": "_v4"}
    kept = [e for e in list_dataset("folder", folder).examples if cameras[e.split] in e.name]
    clips = bioskel.Clips([bioskel.read(e.path) for e in kept], [e.label for e in kept])
    return replace(clips, subjects=[e.group for e in kept], splits=[e.split for e in kept])


def quietly(data: Path | bioskel.Clips, out: Path, **options: Any) -> Any:
    """`bioskel.train`, which leaves standard output to the benchmark."""
    with redirect_stdout(sys.stderr):
        return bioskel.train(data, out, **options)


def main(
    data: tyro.conf.Positional[Path],
    out: tyro.conf.Positional[Path],
    sets: tuple[str, ...] = (*SETS, NEW_CAMERA),
    seeds: tuple[int, ...] = (0, 1, 2),
) -> None:
    start_jax(device_per_core=False)
    rows: list[Row] = []
    for name in sets:
        source = gist_across_cameras(data / "gist-gait") if name == NEW_CAMERA else data / name
        options = SETS.get(name, {})
        runs = [quietly(source, out / name / f"seed-{s}", seed=s, **options) for s in seeds]
        means = {x: float(np.mean([run.accuracy[x] for run in runs])) for x in runs[0].accuracy}
        each = ", ".join(f"{run.accuracy['fused']:.1f}" for run in runs)
        rows.append({"Set": name, **means, "Each seed": each, "Refused": len(runs[0].unreadable)})
    print(markdown(rows))


if __name__ == "__main__":
    tyro.cli(main)
