"""Leaves out a mirroring that would turn one class into another."""

from dataclasses import replace

import numpy as np

from bioskel.recognition.interface import TrainingData
from encoders.augmentation import Augmentation, mirrored
from encoders.clip import Clip, resample, unpack

_MOST_CLIPS, _MOMENTS = 64, 8
# A class's mirror image is another class if it is this much nearer to that than to itself.
_NEARER = 0.7


def _class_means(training_data: TrainingData) -> Clip:
    labels, shares = training_data.labels[training_data.training], np.linspace(0, 1, _MOMENTS)
    means = []
    for label in np.unique(labels):
        clips = training_data.training[labels == label]
        tables = (training_data.store[k] for k in clips[:: 1 + len(clips) // _MOST_CLIPS])
        means.append(np.mean([resample(x, shares, 1)[0] for x in tables], 0))
    return unpack(np.array(means))


def _confuses(own: np.ndarray, flipped: np.ndarray) -> bool:
    own, flipped = (x.reshape(len(x), -1) for x in (own, flipped))
    after, before = (np.linalg.norm(x[:, None] - own, axis=-1) for x in (flipped, own))
    return bool((after < _NEARER * np.minimum(np.diag(after)[:, None], before)).any())


def safe_augmentation(
    wanted: Augmentation, training_data: TrainingData
) -> tuple[Augmentation, list[str]]:
    """And a note for each mirroring that was left out."""
    means, notes = _class_means(training_data), []
    if wanted.mirror and _confuses(means.positions, mirrored(means).positions):
        wanted = replace(wanted, mirror=0.0)
        notes.append("classes differ by left and right, so clips are not mirrored")
    if wanted.back_to_front and _confuses(means.positions, means.positions * [-1, 1, 1]):
        wanted = replace(wanted, back_to_front=0.0)
        notes.append("classes differ by forward and back, so clips are not turned back to front")
    return wanted, notes
