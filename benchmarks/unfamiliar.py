"""How often a clip is called unlike any class, when it is of one and when it is not.

    python benchmarks/unfamiliar.py DATASET FOLDER

On the test side's clips, with five classes drawn from the training side, 20 times over.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

import bioskel
from bioskel.datasets import list_dataset
from bioskel.encoding.clip_features import tabulate
from bioskel.options import RecoveryOptions
from bioskel.recognition.familiarity import Familiar, outline
from bioskel.recovery.pipeline import recover_recordings


def main(dataset: Any, folder: str) -> None:
    examples, rng = list_dataset(dataset, Path(folder)).examples, np.random.default_rng(0)
    pairs = recover_recordings((bioskel.read(each.path) for each in examples), RecoveryOptions())
    outlines = np.array([outline(tabulate(*pair)) for pair in pairs])
    labels = np.unique([each.label for each in examples], return_inverse=True)[1]
    groups, trains = (
        np.array([e.group for e in examples]),
        np.array([e.split == "train" for e in examples]),
    )
    shares = []
    for _ in range(20):
        known = np.isin(labels, rng.choice(labels.max() + 1, 5, replace=False))
        familiar = Familiar.of(*(each[known & trains] for each in (outlines, labels, groups)))
        shares.append([familiar.is_unlike(outlines[~trains & x]).mean() for x in (known, ~known)])
    own, other = 100 * np.mean(shares, 0)
    print(f"Called unlike: {own:.0f}% of the five classes' clips, {other:.0f}% of the others'")


if __name__ == "__main__":
    main(*sys.argv[1:])
