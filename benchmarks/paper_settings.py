"""What helps the `paper` preset? One stream at a time, trained on NW-UCLA's view 1 and scored on
view 2, with a ResNet-18 at 112 x 112 so that a CPU can do it. View 3 is not read.

    python benchmarks/paper_settings.py NW_UCLA OUT
"""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from data_sets import quietly
from jaxtyping import Array

from bioskel.cli.startup import start_jax
from encoders import Clip, paper_limits
from encoders.augmentation import Augmentation
from encoders.motion_images import ENCODED_JOINTS
from encoders.streams import jea_xyz


def contrast(clip: Clip) -> Array:
    """Rows vary over time as much as in the authors' images."""
    image = jea_xyz(clip)
    still = image.mean(1, keepdims=True)
    return jnp.clip(still + 3.5 * (image - still), 0, 1)


def unlocked(clip: Clip) -> Array:
    """Without the black rows of locked axes, and those of the hands."""
    box = paper_limits(clip.limits)[ENCODED_JOINTS]
    moves = np.r_[[True] * 3, (box[..., 1] > box[..., 0]).ravel()]
    return jea_xyz(clip)[np.flatnonzero(moves)]


SMALL = {"preset": "paper", "depth": 18, "frames": 112, "epochs": 8, "batch": 32}
PLAIN = asdict(Augmentation())
IN_TIME = PLAIN | {"shortest_crop": 0.6, "hold": 0.6, "time_warp": 0.4}
TRIALS: dict[str, tuple[Any, dict[str, Any]]] = {
    "JEA": ("jea-xyz", PLAIN),
    "JEA, more contrast": (contrast, PLAIN),
    "JEA, no locked rows": (unlocked, PLAIN),
    "JEA, our angles": ("jea", PLAIN),
    "JEA, no ImageNet weights": ("jea-xyz", PLAIN | {"weights": "none"}),
    "JEA, augmented in time": ("jea-xyz", IN_TIME),
    "JEA, 16 epochs": ("jea-xyz", PLAIN | {"epochs": 16}),
    "JEA, 16 epochs, augmented": ("jea-xyz", {"epochs": 16}),
    "JEA, 16 epochs, augmented, batch 16": ("jea-xyz", {"epochs": 16, "batch": 16}),
    "JEDM": ("jedm", PLAIN),
    "JEDM, rate 0.004": ("jedm", PLAIN | {"rate": 0.004}),
    "JEDM, augmented in time": ("jedm", IN_TIME),
    "JEDM, 16 epochs, augmented": ("jedm", {"epochs": 16}),
}


def main(data: str, out: str) -> None:
    start_jax(device_per_core=False)
    for name, (stream, changes) in TRIALS.items():
        options = SMALL | changes | {"dataset": "nw-ucla", "validate": True, "streams": [stream]}
        metrics = quietly(Path(data), Path(out, name), **options)
        print(f"{name}: {metrics.accuracy['fused']:.1f}%", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
