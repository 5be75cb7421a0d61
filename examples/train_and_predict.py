"""Trains on a folder with one subfolder for each class, here simulated, and labels a new take."""

from pathlib import Path

import numpy as np

import bioskel
from bioskel import simulation

rng = np.random.default_rng(0)
for movement in ("wave", "kick", "bow"):
    (folder := Path("movements", movement)).mkdir(parents=True, exist_ok=True)
    for take in range(8):
        np.save(folder / f"{take}.npy", simulation.spoil(simulation.perform(movement, rng), rng))

metrics = bioskel.train("movements", "runs/movements", epochs=60, batch=8, streams=("jedm",))
[prediction] = bioskel.predict("runs/movements", simulation.perform("kick", rng))
print(f"Test accuracy {metrics.accuracy['fused']:.0f}%; the new take is a {prediction.label}")
