"""Does recovery help recognition? Fuses subsets of the streams of the runs from data_sets.py.

    python benchmarks/data_sets.py DATA RUNS
    python benchmarks/recovery_claim.py DATA RUNS

Streams share no weights, so a subset scores as if it had been trained alone. Four streams are two
from each of two seeds. The corrupted test clips are NW-UCLA's with simulated faults.
"""

import sys
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
from tables import Row, markdown

import bioskel
from bioskel.cli.startup import start_jax
from bioskel.datasets import list_dataset
from bioskel.simulation import spoil

RAW, RECOVERED = ("jedm-raw", "coordinates-raw"), ("jedm", "coordinates")
# The streams that are taken from one seed, or from each of two.
COLUMNS = {
    "2 raw": [RAW],
    "2 recovered": [RECOVERED],
    "4 raw": [RAW, RAW],
    "2 of each": [RAW, RECOVERED],
    "JEA and JEDM": [("jea", "jedm")],
    "All six": [("jea", "bones", *RAW, *RECOVERED)],
}
Scores = dict[str, np.ndarray]


def compare(seeds: list[Scores], labels: np.ndarray) -> Row:
    row: Row = {}
    for column, choice in COLUMNS.items():
        fused = [
            sum(seed[s] for seed, streams in zip(chosen, choice, strict=True) for s in streams)
            for chosen in permutations(seeds, len(choice))
        ]
        row[column] = 100 * float(np.mean(np.argmax(fused, -1) == labels)) if fused else None
    return row


def stored(seed: Path) -> tuple[Scores, np.ndarray]:
    """Of all its folds together, if it has any."""
    files = [np.load(path) for path in sorted(seed.rglob("scores.npz"))]
    joined = {x.removeprefix("scores_"): np.concatenate([f[x] for f in files]) for x in files[0]}
    return joined, joined["labels"]


def corrupted(data: Path) -> bioskel.Clips:
    test = [each for each in list_dataset("nw-ucla", data).examples if each.split == "test"]
    clean, rng = [bioskel.read(each.path) for each in test], np.random.default_rng(0)
    spoiled = [replace(each, positions=spoil(each.positions[0], rng)[None]) for each in clean]
    return bioskel.Clips(spoiled, [each.label for each in test], splits=["test"] * len(test))


def main(data: str, runs: str) -> None:
    start_jax(device_per_core=False)
    rows: list[Row] = []
    for folder in sorted(Path(runs).iterdir()):
        seeds, labels = zip(*map(stored, sorted(folder.glob("seed-*"))), strict=True)
        rows.append({"Test clips": folder.name} | compare(list(seeds), labels[0]))
    clips = corrupted(Path(data, "nw-ucla"))
    scored = [bioskel.evaluate(run, clips) for run in sorted(Path(runs, "nw-ucla").glob("seed-*"))]
    faulty = compare([each.verdicts.scores for each in scored], scored[0].labels)
    print(markdown([*rows, {"Test clips": "nw-ucla, corrupted"} | faulty]))


if __name__ == "__main__":
    main(*sys.argv[1:])
