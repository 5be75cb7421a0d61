"""How long `fast` takes: whole commands with nothing cached, and the host's share of a step.

    python benchmarks/training_speed.py NW_UCLA OUT [--save]

The folder of 100 has ten of NW-UCLA's training clips for each class, and all of its test clips.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
import tyro
from data_sets import quietly
from tables import Row, publish
from ten_clips import ten_of_each

from bioskel.cli.startup import start_jax
from bioskel.datasets import list_dataset
from bioskel.recognition import batches, resnet_recogniser
from networks.training import Trainer


def folder_of_100(data: Path, folder: Path) -> Path:
    for example in ten_of_each(list_dataset("nw-ucla", data).examples, seed=0):
        (home := folder / example.split / example.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(example.path, home)
    return folder


def cold(data: Path, out: Path, *flags: str) -> float:
    """Seconds from raw files to the scores, with an empty cache."""
    if out.exists():
        sys.exit(f"{out}: exists, so training would not be timed")
    command = sys.executable, "-m", "bioskel", "train", *flags
    with TemporaryDirectory() as cache:
        start, environment = perf_counter(), os.environ | {"BIOSKEL_CACHE": cache}
        subprocess.run([*command, "--data", data, "--out", out], env=environment, check=True)
        return perf_counter() - start


def host_milliseconds(data: Path, fits: bool) -> float:
    """For a step of the whole loop, with its checkpoints and curves, where the device takes its
    inputs and computes nothing."""
    run_epochs, taken = resnet_recogniser.run_epochs, []

    def idle(trainer: Trainer, steps: range, own: Any) -> np.ndarray:
        trainer._arguments(steps, own)
        return np.ones((len(own.labels), len(trainer.loss_names)))

    def timed(model: Any, encoder: Any, source: batches.TrainingBatches, *rest: Any) -> Any:
        source._fits = fits
        start, trained = perf_counter(), run_epochs(model, encoder, source, *rest)
        taken.append((perf_counter() - start) / source.settings.steps(source.clips))
        return trained

    with (
        TemporaryDirectory() as out,
        patch.multiple(Trainer, run=idle, compile=lambda *_: None),
        patch.object(resnet_recogniser, "run_epochs", timed),
    ):
        quietly(data, Path(out), dataset="nw-ucla")
    return 1000 * taken[0]


def main(
    data: tyro.conf.Positional[Path], out: tyro.conf.Positional[Path], save: bool = False
) -> None:
    start_jax(device_per_core=False)
    with TemporaryDirectory() as folder:
        flags = "--dataset", "folder", "--protocol", "mixed-subjects"
        small = cold(folder_of_100(data, Path(folder)), out / "folder-of-100", *flags)
    rows: list[Row] = [
        {"What": "100 training clips and 464 test clips, cold, s", "Time": small},
        {"What": "NW-UCLA, cold, s", "Time": cold(data, out / "nw-ucla", "--dataset", "nw-ucla")},
        {"What": "The host's share of a step, ms", "Time": host_milliseconds(data, True)},
        {"What": "The same if the set is streamed, ms", "Time": host_milliseconds(data, False)},
    ]
    publish("training", save, times=rows)


if __name__ == "__main__":
    tyro.cli(main)
