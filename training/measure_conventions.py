"""Measures a tracker's convention: the posture that it gives to people who stand normally.

python training/measure_conventions.py FOLDER... [--only REGEX] [--person REGEX] [--layout NAME]

It prints a row for bioskel/data/trackers.py. `--person` finds who a recording shows in its
file's name.
A FOLDER may also be the corpus that training/train_prior.py describes.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro
from tyro.conf import Positional

import bioskel
from bioskel.analysis.standing import is_standing
from bioskel.cli.startup import start_jax
from bioskel.data.recording import Recording
from bioskel.io.finding import find_recordings
from bioskel.options import RecoveryOptions
from bioskel.recovery.pipeline import recover_recordings
from kinematics.model.posture import Posture, posture_of

FEWEST_FRAMES = 10


def recordings(source: Path, only: str, layout: str | None) -> Iterator[Recording]:
    """Each one's path starts with its source's, which keeps two sets' people apart."""
    if source.suffix == ".npz":
        corpus = np.load(source)
        clips = np.split(corpus["positions"] / 1000, corpus["starts"][1:])
        for clip, person, text in zip(
            clips, corpus["subjects"], corpus["descriptions"], strict=True
        ):
            with suppress(bioskel.InputError):
                if re.search(only, text):
                    yield replace(bioskel.read(clip), path=source / str(person))
        return
    for path in find_recordings([source]):
        with suppress(bioskel.InputError):
            if re.search(only, path.name):
                yield replace(bioskel.read(path, layout=layout), path=source / path.name)


def main(
    sources: Positional[list[Path]],
    only: str = "",
    person: str = r"(s|_p)\d+|cmu_.+",
    layout: str | None = None,
) -> None:
    start_jax(device_per_core=True)
    clips = defaultdict(list)
    inputs = (each for source in sources for each in recordings(source, only, layout))
    for recording, recovered in recover_recordings(inputs, RecoveryOptions()):
        positions = recovered.positions[0, recovered.present[0]] * recording.to_right_handed
        if (chosen := is_standing(positions)).sum() >= FEWEST_FRAMES:
            who = recording.path.parent, re.search(person, recording.path.name)[0]
            clips[who].append(posture_of(positions[chosen]))
    people = np.array([np.median(postures, 0) for postures in clips.values()])
    standing, each = np.median(people, 0), np.concatenate(list(clips.values()))
    print(f"{len(people)} people in {len(each)} recordings")
    print("        ", *Posture._fields)
    print("standing", standing.round(1).tolist())
    print("spread  ", each.std(0).round(1).tolist())


if __name__ == "__main__":
    tyro.cli(main)
