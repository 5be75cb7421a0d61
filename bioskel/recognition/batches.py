"""The samples of clips that a network trains on, and those that it scores."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from bioskel.recognition.interface import TrainingData
from bioskel.recognition.settings import ResNetSettings
from encoders.augmentation import LIMB_PAIRS, retimed, with_limbs_of
from encoders.clip import resample, slowed, unpack
from kinematics.runtime.workers import in_threads

_MOST_CUT_IN_SCORING = 0.1
_BATCHES_AHEAD = 4


class TrainingBatches:
    """A step's batch follows from the seed and its number alone."""

    def __init__(
        self, training_data: TrainingData, settings: ResNetSettings, seed: int, bodies: int
    ):
        self.settings, self.seed, self.clips = settings, seed, len(training_data.training)
        self._training_data, self._bodies = training_data, bodies
        # Two people's roles may be in either order, so only those alone exchange limbs.
        self._alone: dict[int, list[int]] = defaultdict(list)
        for clip in training_data.training.tolist():
            if training_data.store.entries[clip].shape[0] == 1:
                self._alone[training_data.labels[clip]].append(clip)

    def _clips(self, step: int) -> np.ndarray:
        training, size = self._training_data.training, self.settings.batch
        epochs, places = np.divmod(step * size + np.arange(size), len(training))
        orders = {
            epoch: np.random.default_rng([self.seed, 0, epoch]).permutation(training)
            for epoch in set(epochs.tolist())
        }
        return np.array([orders[epoch][place] for epoch, place in zip(epochs, places, strict=True)])

    def stream(self, steps: range) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Made in the background, ahead of the steps that take them."""
        return in_threads(self.__getitem__, steps, _BATCHES_AHEAD, threads=1)

    def __getitem__(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """This host's share of the tables, and their labels."""
        s, (store, labels, *_), clips = self.settings, self._training_data, self._clips(step)
        rng = np.random.default_rng([self.seed, 1, step])
        shares = retimed(rng, s.augmentation, s.batch, s.frames)
        swaps = rng.random((s.batch, len(LIMB_PAIRS))) < s.augmentation.limb_swap
        picks, tables = rng.random(s.batch), []
        mine = np.array_split(np.arange(s.batch), jax.process_count())[jax.process_index()]
        for k in mine:
            table = resample(store[clips[k]], shares[k], self._bodies)
            if swaps[k].any() and store.entries[clips[k]].shape[0] == 1:
                donors = self._alone[labels[clips[k]]]
                donor = resample(
                    store[donors[int(picks[k] * len(donors))]], shares[k], self._bodies
                )
                for pair in np.flatnonzero(swaps[k]).tolist():
                    table = with_limbs_of(table, donor, pair)
            tables.append(table)
        return np.stack(tables), labels[clips[mine]]


def scoring_crops(
    table: Any, settings: ResNetSettings, bodies: int, seconds: list[float] | None
) -> Any:
    """(crops, bodies, frames, columns). The duration is kept within training's `seconds`."""
    xp = table.__array_namespace__()
    if seconds is not None:
        duration = unpack(table).step[0, 0] * xp.maximum(table.shape[1] - 1, 1)
        table = slowed(table, xp.clip(duration, *seconds) / duration)
    cut = min((1 - settings.augmentation.shortest_crop) * 2 / 3, _MOST_CUT_IN_SCORING)
    crops = sorted({(0, 1), (cut, 1), (0, 1 - cut), (cut / 2, 1 - cut / 2)})
    return xp.stack([resample(table, np.linspace(*c, settings.frames), bodies) for c in crops])
