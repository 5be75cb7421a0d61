"""How well gravity is found, on recordings whose true vertical is known, under tilted cameras.

python benchmarks/gravity.py [--corpus CORPUS.npz] [--level-folders FOLDER...] [--pairs PAIRS]

train_prior.py describes the corpus, and pairs.py PAIRS. A level FOLDER holds real recordings in
floor coordinates. With --parts, each cue is also left out in turn.
"""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import tyro
from pairs import ANKLES, HIPS, SCORED, load
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.cli.startup import start_jax
from bioskel.data.clinical import gravity_cues
from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.io.finding import find_recordings
from bioskel.io.vertical import axis_name, axis_vector
from bioskel.options import RecoveryOptions
from bioskel.recovery.pipeline import recover_recordings

TILTS, CUES = (0, 5, 10, 20), ("floor_contacts", "flight", "standing_legs", "seated_legs")
Known = tuple[Recovered, np.ndarray]
"""A result, and the true up on its axes."""


def recovered(recordings: Iterable[Recording]) -> list[Recovered]:
    return [result for _, result in recover_recordings(recordings, RecoveryOptions())]


def level(sources: Iterable) -> list[Known]:
    recordings = []
    for source in sources:
        with suppress(bioskel.InputError):
            recordings.append(bioskel.read(source))
    return [(result, result.up) for result in recovered(recordings)]


def against_markers(folder: Path) -> list[Known]:
    """The truth's up is carried over by the rotation that best lines up the whole take."""
    takes, known = load(folder), []
    for take, result in zip(takes, recovered(take.recording for take in takes), strict=True):
        ours, true = (
            x[take.frames][:, take.has_truth].reshape(-1, 3)
            for x in (result.positions[0][:, SCORED], take.truth)
        )
        turn, _ = Rotation.align_vectors(ours - ours.mean(0), true - true.mean(0))
        rise = np.nanmean(take.truth[:, HIPS] - take.truth[:, ANKLES], (0, 1))
        known.append((result, turn.apply(axis_vector(axis_name(rise)))))
    return known


def errors(known: list[Known], tilt: float) -> np.ndarray:
    """Each result's error and stated doubt. Recovery does not depend on the camera, so the results
    are turned: first to level, and then down by `tilt` degrees."""
    rows = []
    for result, up in known:
        across = np.roll(result.up, -1)
        turn = Rotation.from_rotvec(tilt * across, degrees=True)
        turn = (turn * Rotation.align_vectors([result.up], [up])[0]).as_matrix()
        moved = {
            "positions": result.positions @ turn.T,
            "root_rotation": turn @ result.root_rotation,
        }
        gravity = replace(result, **moved).gravity
        rows.append([np.degrees(np.arccos(min(gravity.up @ turn @ up, 1))), gravity.doubt])
    return np.array(rows).T


def main(
    corpus: Path | None = None,
    level_folders: tuple[Path, ...] = (),
    pairs: Path | None = None,
    parts: bool = False,
) -> None:
    start_jax(device_per_core=True)
    sets = {folder.name: level(find_recordings([folder])) for folder in level_folders}
    if corpus is not None:
        stored = np.load(corpus)
        sets["corpus"] = level(np.split(stored["positions"] / 1000, stored["starts"][1:]))
    if pairs is not None:
        sets[pairs.name] = against_markers(pairs)
    print("mean error in degrees at tilts of", *TILTS, "; share within twice the stated doubt")
    for name, known in sets.items():
        for cue in (None, *(CUES if parts else ())):
            with patch.object(gravity_cues, cue, lambda *_: None) if cue else nullcontext():
                error, doubt = np.stack([errors(known, tilt) for tilt in TILTS], 1)
            label = f"  without {cue}" if cue else f"{name}, {len(known)} recordings"
            print(f"{label:32}", *error.mean(1).round(2), f"{(error <= 2 * doubt).mean():.0%}")


if __name__ == "__main__":
    tyro.cli(main)
