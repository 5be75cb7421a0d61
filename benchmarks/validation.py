"""Compares training settings on NW-UCLA's two training views. View 3 is not read.

    python benchmarks/validation.py NW_UCLA OUT '{"streams": ["coordinates-raw"]}' '{"hold": 0}' ...

The first JSON object holds settings that all share, and each other one a change to compare. Every
change sees the same folds and seeds, so its gain is given with the standard error of those pairs.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

import bioskel
from bioskel.cli.startup import start_jax
from bioskel.datasets import Example, list_dataset
from bioskel.io.files import text_digest

SEEDS = [0, 1]


def ten_of_each(examples: list[Example], seed: int) -> np.ndarray:
    labels, rng = np.array([each.label for each in examples]), np.random.default_rng(seed)
    drawn = [rng.choice(np.flatnonzero(labels == name), 10, False) for name in np.unique(labels)]
    return np.isin(np.arange(len(labels)), drawn)


def folds(examples: list[Example]) -> Iterator[tuple[str, np.ndarray]]:
    """Each fold's kind, and the clips that train in it."""
    subjects, views = np.array([[int(e.path.stem[k : k + 2]) for k in (5, 13)] for e in examples]).T
    for half in (0, 1):
        yield "new view", views % 2 == half
        yield "new people", subjects % 2 == half
        yield "ten clips", ten_of_each(examples, 100 + half)


def main(data: str, out: str, shared: str, *changes: str) -> None:
    start_jax(device_per_core=False)
    examples = [
        each for each in list_dataset("nw-ucla", Path(data)).examples if each.split == "train"
    ]
    recordings, labels = [bioskel.read(e.path) for e in examples], [e.label for e in examples]
    kinds, table = np.array([kind for kind, _ in folds(examples)]), []
    for change in ("{}", *changes):
        settings, accuracy = json.loads(shared) | json.loads(change), []
        for number, (_, trains) in enumerate(folds(examples)):
            clips = bioskel.Clips(recordings, labels, splits=np.where(trains, "train", "test"))
            folder = Path(out, text_digest(settings)[:8], str(number))
            with redirect_stdout(sys.stderr):
                runs = bioskel.train(clips, folder, seeds=SEEDS, **settings).runs
            accuracy.append([run.accuracy["fused"] for run in runs])
        table.append(np.array(accuracy))
        gains = (table[-1] - table[0]).ravel()
        means = ", ".join(f"{k} {table[-1][kinds == k].mean():.1f}" for k in dict.fromkeys(kinds))
        error = gains.std(ddof=1) / np.sqrt(len(gains))
        print(f"{change}: {means}; gain {gains.mean():+.1f} +- {error:.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
