"""The whole pipeline on simulated data."""

from functools import partial
from pathlib import Path

import numpy as np

from bioskel import simulation
from bioskel.cli.batch import Tally
from bioskel.io.journal import write_own
from bioskel.io.reading import read_each
from bioskel.io.recovered_file import write_npz
from bioskel.options import ReadOptions, RecoveryOptions, TrainOptions
from bioskel.recognition.predict import Predictor
from bioskel.recognition.train import train
from bioskel.recovery.pipeline import recover_recordings
from bioskel.runtime.console import say
from bioskel.viewer import write_view
from kinematics import DISTINCT_JOINTS, Joint

_PEOPLE, _TEST_PEOPLE, _TAKES = 8, 2, 2
_READ = ReadOptions(layout="kinect25", fps=simulation.FPS, units="m", up="+y")


def _simulate(folder: Path) -> dict[Path, np.ndarray]:
    """Writes spoiled recordings with their labels, and returns the truth for the test people."""
    rng, rows, truth = np.random.default_rng(0), ["file,label,subject,split"], {}
    for person, size in enumerate(rng.uniform(0.85, 1.1, _PEOPLE)):
        split = "test" if person < _TEST_PEOPLE else "train"
        for movement in simulation.MOVEMENTS:
            for take in range(_TAKES):
                path = folder / f"{movement}_{person}_{take}.npy"
                clean = simulation.perform(movement, rng, size=size)
                spoiled = simulation.as_kinect25(simulation.spoil(clean, rng))
                write_own(path, partial(np.save, arr=spoiled))
                rows.append(f"{path.name},{movement},{person},{split}")
                if split == "test":
                    truth[path] = clean
    write_own(folder / "labels.csv", lambda file: file.write("\n".join(rows).encode() + b"\n"))
    return truth


def demo(out: Path) -> None:
    say("All data in this demo is simulated: its figures say nothing about real recordings.")
    truth = _simulate(out / "recordings")
    recordings = list(read_each(truth, _READ, Tally().fail))
    pairs = list(recover_recordings(recordings, RecoveryOptions()))
    for name, side in (("as tracked", 0), ("recovered", 1)):
        misses = np.array([pair[side].positions[0] - truth[pair[0].path] for pair in pairs])
        error = np.nanmean(np.linalg.norm(misses[:, :, Joint.SPINE_MID : DISTINCT_JOINTS], axis=-1))
        say(f"Mean joint error, {name}: {1000 * error:.1f} mm")
    shown = next(pair for pair in pairs if pair[0].path.name.startswith("squat"))
    for suffix in ("png", "gif", "html"):
        write_view(*shown, out / f"before-after.{suffix}")
    write_own(out / "recovered.npz", partial(write_npz, shown[1]))

    options = TrainOptions(
        "folder", out / "recordings", out / "run", epochs=60, streams=("jea", "jedm")
    )
    train(options, _READ, RecoveryOptions())
    one_of_each = recordings[: _TAKES * len(simulation.MOVEMENTS) : _TAKES]
    for prediction in Predictor(out / "run").predict_each(one_of_each):
        say(f"{Path(prediction.file).name}: {prediction.label} ({prediction.confidence:.0%})")
    say(f"Look at {out / 'before-after.png'}, or open {out / 'before-after.html'} in a browser.")
