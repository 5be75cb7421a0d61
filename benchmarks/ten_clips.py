"""`fast` on ten of NW-UCLA's training clips for each class, scored on view 3.

    python benchmarks/ten_clips.py NW_UCLA OUT [SEED ...]

Each seed draws its own clips.
"""

import sys
from pathlib import Path

import numpy as np

import bioskel
from bioskel.cli.startup import start_jax
from bioskel.datasets import Example, list_dataset


def ten_of_each(examples: list[Example], seed: int) -> list[Example]:
    """Ten training clips of each class, and all the test clips."""
    training, test = ([e for e in examples if e.split == side] for side in ("train", "test"))
    labels, rng = np.array([each.label for each in training]), np.random.default_rng(seed)
    drawn = [rng.choice(np.flatnonzero(labels == name), 10, False) for name in np.unique(labels)]
    return [training[k] for k in np.sort(drawn, None)] + test


def main(data: str, out: str, *seeds: str) -> None:
    start_jax(device_per_core=False)
    examples, results = list_dataset("nw-ucla", Path(data)).examples, []
    for seed in map(int, seeds or "012"):
        kept = ten_of_each(examples, seed)
        clips = bioskel.Clips(
            [bioskel.read(e.path) for e in kept],
            [e.label for e in kept],
            splits=[e.split for e in kept],
        )
        results.append(bioskel.train(clips, Path(out, f"seed-{seed}"), seed=seed).accuracy["fused"])
    print(f"Mean {np.mean(results):.1f}% of {results}")


if __name__ == "__main__":
    main(*sys.argv[1:])
