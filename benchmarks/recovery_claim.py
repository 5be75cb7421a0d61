"""Does recovery help recognition? Fuses subsets of the streams of NW-UCLA runs.

    python train.py --dataset nw-ucla --data NW_UCLA --out RUNS --seeds 0 1 2
    python benchmarks/recovery_claim.py NW_UCLA RUNS

Streams share no weights, so a subset scores as if it had been trained alone. Four streams are two
from each of two seeds. The corrupted test clips are the real ones with simulated faults.
"""

import sys
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

import bioskel
from bioskel.cli.startup import start_jax
from bioskel.datasets import list_dataset
from bioskel.simulation import spoil

RAW, RECOVERED = ("jedm-raw", "coordinates-raw"), ("jedm", "coordinates")
# A row's figure is the mean over its choices. A choice has the streams of one seed, or of two.
ROWS = {
    "2 raw": [[RAW]],
    "1 raw, 1 recovered": [[(RAW[0], RECOVERED[1])], [(RAW[1], RECOVERED[0])]],
    "2 recovered": [[RECOVERED]],
    "4 raw": [[RAW, RAW]],
    "2 raw, 2 recovered": [[RAW, RECOVERED]],
    "4 recovered": [[RECOVERED, RECOVERED]],
    "JEA and JEDM": [[("jea", "jedm")]],
    "all five": [[("jea", *RAW, *RECOVERED)]],
}


def main(data: str, runs: str) -> None:
    start_jax(device_per_core=False)
    test = [each for each in list_dataset("nw-ucla", Path(data)).examples if each.split == "test"]
    clean, rng = [bioskel.read(each.path) for each in test], np.random.default_rng(0)
    corrupted = [replace(each, positions=spoil(each.positions[0], rng)[None]) for each in clean]
    for name, recordings in (("clean", clean), ("corrupted", corrupted)):
        clips = bioskel.Clips(recordings, [e.label for e in test], splits=["test"] * len(test))
        scored = [bioskel.evaluate(run, clips) for run in sorted(Path(runs).glob("seed-*"))]
        seeds, labels = [each.verdicts.scores for each in scored], scored[0].labels
        for row, choices in ROWS.items():
            fused = [
                sum(seed[s] for seed, streams in zip(chosen, choice, strict=True) for s in streams)
                for choice in choices
                for chosen in permutations(seeds, len(choice))
            ]
            print(f"{name}, {row}: {100 * np.mean(np.argmax(fused, -1) == labels):.1f}%")
        highest = [np.max([seed[s] for s in ("jea", "jedm")], 0) for seed in seeds]
        share = np.mean(np.argmax(highest, -1) == labels)
        print(f"{name}, the maximum of JEA and JEDM: {100 * share:.1f}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
