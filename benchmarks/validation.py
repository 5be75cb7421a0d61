"""Compares training settings on the training sides of five data sets. No test clip is read.

    python benchmarks/validation.py DATA OUT '{"streams": ["coordinates-raw"]}' '{"hold": 0}' ...

The first JSON object holds settings that all share, and each other one a change to compare.
NW-UCLA is trained on one view and scored on the other; the rest have two folds of subjects.
"""

import json
import sys
from pathlib import Path

import numpy as np
from data_sets import SETS, quietly
from tables import Row, markdown

from bioskel.cli.startup import start_jax
from bioskel.io.files import text_digest

FOLDS = {"nw-ucla": None, "sbu": 2, "gist-gait": 2, "utd-mhad": 2, "msr-action3d": 2}


def main(data: str, out: str, shared: str, *changes: str) -> None:
    start_jax(device_per_core=False)
    rows: list[Row] = []
    for change in ("{}", *changes):
        settings, accuracy = json.loads(shared) | json.loads(change), {}
        for name, folds in FOLDS.items():
            options = SETS[name] | settings | {"folds": folds, "validate": True}
            folder = Path(out, text_digest(settings)[:8], name)
            accuracy[name] = quietly(Path(data, name), folder, **options).accuracy["fused"]
        rows.append({"Change": change, **accuracy, "Mean": float(np.mean([*accuracy.values()]))})
    print(markdown(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
