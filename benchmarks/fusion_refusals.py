"""How often `fuse` refuses real recordings of different people, and how often true pairs.

python benchmarks/fusion_refusals.py --kinect-vicon PAIRS --mediapipe PAIRS --nw-ucla FOLDER
    --gist FOLDER [--only PATTERN]

PAIRS is as pairs.py describes it. UI-PRMD's takes are named mEXERCISE_sSUBJECT, MediaPipe's views
TAKE_camN, and GIST's walks GAIT_sSUBJECT_tTRIAL_vCAMERA. The tolerances were chosen on the odd
exercises, on all MediaPipe's takes but freestyle2, and on the odd subjects of the other two sets.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tyro
from fusion import LATEST_SECONDS, started_late
from pairs import Take, load
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.cli.startup import start_jax
from bioskel.data.recording import Recording
from kinematics import joints

ARM = joints("shoulder_left", "elbow_left", "wrist_left", "hand_left")
LEG = joints("hip_right", "knee_right", "ankle_right", "foot_right")


class Trial(NamedTuple):
    row: str
    is_held_out: bool
    recordings: list[Recording]
    offsets: list[float] | None = None


def truth_of(take: Take) -> Recording:
    """In COCO's order, without its five joints of the head."""
    head = np.full((len(take.truth), 5, 3), np.nan)
    return bioskel.read(np.concatenate([head, take.truth], 1), layout="coco17", fps=take.fps)


def mistracked(recording: Recording, limb: np.ndarray) -> Recording:
    """With one limb turned by 45 degrees about the camera's axis throughout."""
    positions, root = recording.positions.copy(), recording.positions[:, :, limb[:1]]
    turn = Rotation.from_euler("z", 45, degrees=True).as_matrix()
    positions[:, :, limb] = root + (positions[:, :, limb] - root) @ turn.T
    return replace(recording, positions=positions)


def exercises(folder: Path) -> Iterator[Trial]:
    takes = {take.recording.path.stem: take for take in load(folder)}
    kinect = {name: take.recording for name, take in takes.items()}
    vicon = {name: truth_of(take) for name, take in takes.items()}
    is_even = {name: int(name[1:3]) % 2 == 0 for name in takes}
    strangers = [(a, b) for a, b in combinations(takes, 2) if a[:3] == b[:3] and a[4:7] != b[4:7]]
    for a, b in strangers:
        yield Trial("two people: Kinects", is_even[a], [kinect[a], kinect[b]])
        yield Trial("two people: Kinects, offset 0", is_even[a], [kinect[a], kinect[b]], [0])
    for a, b in strangers[::3]:
        yield Trial("two people: Kinect and Vicon", is_even[a], [kinect[a], vicon[b]])
        yield Trial("two people: Vicons", is_even[a], [vicon[a], vicon[b]])
        yield Trial("two people: one of three", is_even[a], [kinect[a], vicon[a], kinect[b]])
    for k, name in enumerate(takes):
        if f"{name}_inc" in takes:
            yield Trial("two takes: Kinects", is_even[name], [kinect[name], kinect[f"{name}_inc"]])
        yield Trial("one take: Kinect and Vicon", is_even[name], [kinect[name], vicon[name]])
        spoiled = mistracked(kinect[name], (ARM, LEG)[k % 2])
        yield Trial("one take: Kinect and Vicon, bad limb", is_even[name], [spoiled, vicon[name]])


def videos(folder: Path) -> Iterator[Trial]:
    takes, rng = load(folder), np.random.default_rng(0)
    names = [take.recording.path.stem.rpartition("_")[0] for take in takes]
    for name, take in zip(names, takes, strict=True):
        pair = [take.recording, truth_of(take)]
        yield Trial("one take: MediaPipe and Vicon", "freestyle2" in name, pair)
    pairs = [(a, b) for a, b in combinations(range(len(takes)), 2) if names[a] == names[b]]
    for k, (a, b) in enumerate(pairs):
        first, is_held_out = takes[a].recording, "freestyle2" in names[a]
        late = started_late(takes[b].recording, rng.integers(LATEST_SECONDS * takes[b].fps + 1))
        yield Trial("one take: MediaPipes", is_held_out, [first, late])
        spoiled = mistracked(late, (ARM, LEG)[k % 2])
        yield Trial("one take: MediaPipes, bad limb", is_held_out, [first, spoiled])


def two_kinects(row: str, paths: list[Path], other_view: str) -> Iterator[Trial]:
    """`paths` are of the first camera, whose number ends their names."""
    for path in sorted(paths):
        if (other := path.with_stem(path.stem[:-1] + other_view)).exists():
            subject = int(re.findall(r"_s(\d+)", path.stem)[0])
            yield Trial(row, subject % 2 == 0, [bioskel.read(path), bioskel.read(other)])


def is_refused(trial: Trial) -> bool:
    try:
        bioskel.fuse(trial.recordings, offsets=trial.offsets)
    except bioskel.InputError:
        return True
    return False


def main(
    kinect_vicon: Path | None = None,
    mediapipe: Path | None = None,
    nw_ucla: Path | None = None,
    gist: Path | None = None,
    only: str = "",
) -> None:
    """
    Args:
        only: A regular expression for the rows' names.
    """
    start_jax(device_per_core=True)
    warnings.simplefilter("ignore", UserWarning)
    trials: list[Trial] = []
    if kinect_vicon is not None:
        trials += exercises(kinect_vicon)
    if mediapipe is not None:
        trials += videos(mediapipe)
    if nw_ucla is not None:
        trials += two_kinects("one take: Northwestern-UCLA", [*nw_ucla.rglob("a*_v01.json")], "2")
    if gist is not None:
        trials += two_kinects("one take: GIST", [*gist.glob("*_v3.npy")], "4")
    print(f"{'Refused':40}{'chosen on':>14}{'held out':>14}")
    for row in sorted({trial.row for trial in trials if re.search(only, trial.row)}):
        parts = (
            [is_refused(x) for x in trials if x.row == row and x.is_held_out == is_held_out]
            for is_held_out in (False, True)
        )
        cells = (f"{sum(part)} of {len(part)}" for part in parts)
        print(f"{row:40}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
