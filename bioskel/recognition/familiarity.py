"""Detects a movement that is unlike every class, by its distance to the nearest training clips. A
network's confidence cannot, since its scores always sum to one."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial.distance import cdist

from bioskel.io.files import replacing
from bioskel.io.readers.arrays import load_npz
from bioskel.recognition.interface import TrainingData
from encoders.augmentation import mirrored
from encoders.clip import resample, unpack
from kinematics import Joint, joints

FILE = "familiar.npz"
_JOINTS = joints("head", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_MOMENTS, _QUANTILES = np.linspace(0, 1, 32), (0.05, 0.5, 0.95)
_MOST_CLIPS = 200
# A class's radius is _MARGIN times the _MOST quantile of its clips' nearest-neighbour distances,
# and at least _LEAST_REACH of a person's height.
_MOST, _MARGIN, _LEAST_REACH = 0.9, 1.3, 0.02


def outline(table: Float[np.ndarray, "bodies frames columns"]) -> Float[np.ndarray, "2 values"]:
    """A descriptor that ignores timing: quantiles of each joint's coordinates about the pelvis, for
    the clip and for its mirror image."""
    clip = unpack(resample(table, _MOMENTS, 1)[0])
    points = np.stack([clip.positions, mirrored(clip).positions]) / clip.height[0]
    about_pelvis = points[:, :, _JOINTS] - points[:, :, [Joint.SPINE_BASE]]
    spans = np.quantile(about_pelvis.reshape(2, len(_MOMENTS), -1), _QUANTILES, axis=1)
    return np.hstack(list(spans), dtype=np.float32) / spans[:, 0].size ** 0.5


def _distances(outlines: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.minimum(*(cdist(side, known) for side in outlines.swapaxes(0, 1)))


class NoveltyDetector(NamedTuple):
    """The training clips' descriptors, and the radius (`reach`) of each one's class."""

    outlines: Float[np.ndarray, "clips values"]
    reach: Float[np.ndarray, " clips"]

    @classmethod
    def of(
        cls, outlines: np.ndarray, labels: Int[np.ndarray, " clips"], groups: np.ndarray
    ) -> "NoveltyDetector":
        """A clip's nearest neighbour is sought in other `groups` (subjects), where there are
        any."""
        reach = np.zeros(len(labels))
        for label in np.unique(labels):
            own = labels == label
            alike = groups[own, None] == groups[own]
            alike = np.eye(len(alike), dtype=bool) if alike.all() else alike
            nearest = np.where(alike, np.inf, _distances(outlines[own], outlines[own, 0])).min(-1)
            reach[own] = _MARGIN * np.quantile(nearest, _MOST) if own.sum() > 1 else np.inf
        return cls(outlines[:, 0], np.maximum(reach, _LEAST_REACH))

    @classmethod
    def learn(cls, training_data: TrainingData) -> "NoveltyDetector":
        labels = training_data.labels[training_data.training]
        by_class = (training_data.training[labels == label] for label in np.unique(labels))
        kept = np.concatenate([each[:: 1 + len(each) // _MOST_CLIPS] for each in by_class])
        groups = np.array([training_data.store.examples[k].group or "" for k in kept])
        return cls.of(
            np.array([outline(training_data.store[k]) for k in kept]),
            training_data.labels[kept],
            groups,
        )

    def is_unlike(self, outlines: Float[np.ndarray, "new 2 values"]) -> Bool[np.ndarray, " new"]:
        return (_distances(outlines, self.outlines) > self.reach).min(-1)

    def save(self, folder: Path) -> None:
        with replacing(folder / FILE) as file:
            np.savez(file, **self._asdict(), allow_pickle=False)

    @classmethod
    def load(cls, folder: Path) -> "NoveltyDetector":
        return cls(**load_npz(folder / FILE))
