"""Tells a movement that is unlike every class. A network's confidence cannot: it must choose."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial.distance import cdist

from bioskel.io.files import replacing
from bioskel.io.readers.arrays import load_npz
from bioskel.recognition.lesson import Lesson
from encoders.augmentation import mirrored
from encoders.clip import resample, unpack
from kinematics import Joint, joints

FILE = "familiar.npz"
_JOINTS = joints("head", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_MOMENTS, _QUANTILES = np.linspace(0, 1, 32), (0.05, 0.5, 0.95)
_MOST_CLIPS = 200
# A class reaches this much further than most of its clips lie from their nearest fellow, and at
# least this share of a person's height.
_MOST, _MARGIN, _LEAST_REACH = 0.9, 1.3, 0.02


def outline(table: Float[np.ndarray, "bodies frames columns"]) -> Float[np.ndarray, "2 values"]:
    """Where each joint reaches about the pelvis, whenever it does so; and the same mirrored."""
    clip = unpack(resample(table, _MOMENTS, 1)[0])
    points = np.stack([clip.positions, mirrored(clip).positions]) / clip.height[0]
    about_pelvis = points[:, :, _JOINTS] - points[:, :, [Joint.SPINE_BASE]]
    spans = np.quantile(about_pelvis.reshape(2, len(_MOMENTS), -1), _QUANTILES, axis=1)
    return np.hstack(list(spans), dtype=np.float32) / spans[:, 0].size ** 0.5


def _distances(outlines: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.minimum(*(cdist(side, known) for side in outlines.swapaxes(0, 1)))


class Familiar(NamedTuple):
    """Outlines of training clips, and how far from each its class reaches."""

    outlines: Float[np.ndarray, "clips values"]
    reach: Float[np.ndarray, " clips"]

    @classmethod
    def of(
        cls, outlines: np.ndarray, labels: Int[np.ndarray, " clips"], groups: np.ndarray
    ) -> "Familiar":
        """A clip's fellows are those of other `groups`, where there are any."""
        reach = np.zeros(len(labels))
        for label in np.unique(labels):
            own = labels == label
            alike = groups[own, None] == groups[own]
            alike = np.eye(len(alike), dtype=bool) if alike.all() else alike
            nearest = np.where(alike, np.inf, _distances(outlines[own], outlines[own, 0])).min(-1)
            reach[own] = _MARGIN * np.quantile(nearest, _MOST) if own.sum() > 1 else np.inf
        return cls(outlines[:, 0], np.maximum(reach, _LEAST_REACH))

    @classmethod
    def learn(cls, lesson: Lesson) -> "Familiar":
        labels = lesson.labels[lesson.training]
        by_class = (lesson.training[labels == label] for label in np.unique(labels))
        kept = np.concatenate([each[:: 1 + len(each) // _MOST_CLIPS] for each in by_class])
        groups = np.array([lesson.store.examples[k].group or "" for k in kept])
        return cls.of(
            np.array([outline(lesson.store[k]) for k in kept]), lesson.labels[kept], groups
        )

    def is_unlike(self, outlines: Float[np.ndarray, "new 2 values"]) -> Bool[np.ndarray, " new"]:
        return (_distances(outlines, self.outlines) > self.reach).min(-1)

    def save(self, folder: Path) -> None:
        with replacing(folder / FILE) as file:
            np.savez(file, **self._asdict(), allow_pickle=False)

    @classmethod
    def load(cls, folder: Path) -> "Familiar":
        return cls(**load_npz(folder / FILE))
