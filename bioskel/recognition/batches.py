"""The samples of clips that a network trains on, and those that it scores."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Int

from bioskel.recognition.interface import TrainingData
from bioskel.recognition.settings import ResNetSettings
from encoders.augmentation import sample
from encoders.clip import COLUMN_COUNT, Clip, Place, resample, slowed, unpack
from kinematics.runtime.workers import in_threads
from networks.training import Batches, on_devices

_MOST_CUT_IN_SCORING = 0.1
_CALLS_AHEAD = 2
_BYTES_A_ROW = 4 * COLUMN_COUNT
# A CPU states no limit to its memory.
_SHARE_OF_DEVICE, _BYTES_ON_A_CPU = 0.25, 1 << 30


def _rows_that_fit() -> int:
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    return int(limit * _SHARE_OF_DEVICE if limit else _BYTES_ON_A_CPU) // _BYTES_A_ROW


class TrainingBatches:
    """A step's batch follows from the seed and its number alone. The host only chooses clips: the
    device crops and augments them, from a pool that holds their tables row after row."""

    def __init__(
        self, training_data: TrainingData, settings: ResNetSettings, seed: int, bodies: int
    ):
        self.settings, self.seed, self.clips = settings, seed, len(training_data.training)
        self._store, self._training = training_data.store, training_data.training
        self._bodies = bodies
        self._labels = training_data.labels[self._training].astype(np.int32)
        self._sizes = np.array([self._store.entries[k].shape[:2] for k in self._training], np.int32)
        self._rows = self._sizes.prod(-1)
        # Rounded up, so that sets of about the same size, such as folds, share a compiled program.
        self._all_rows = 1 << int(self._rows.sum()).bit_length()
        self._fits = self._all_rows <= _rows_that_fit()
        # Two people's roles may be in either order, so only those alone exchange limbs.
        kinds = np.where(self._sizes[:, 0] == 1, self._labels, -1 - np.arange(self.clips))
        self._by_kind = np.argsort(kinds, kind="stable")
        self._first_alike = np.searchsorted(kinds[self._by_kind], kinds, "left")
        self._after_alike = np.searchsorted(kinds[self._by_kind], kinds, "right")
        self._epoch = lru_cache(2)(self._draw_epoch)

    def _draw_epoch(self, epoch: int) -> Int[np.ndarray, "2 clips"]:
        """The clips in a random order, and for each a donor of limbs."""
        rng = np.random.default_rng([self.seed, epoch])
        order = rng.permutation(self.clips)
        donors = self._by_kind[rng.integers(self._first_alike, self._after_alike)]
        return np.stack([order, donors[order]])

    def _chosen(self, steps: range, padded_length: int) -> Int[np.ndarray, "2 steps batch"]:
        start, stop = steps.start * self.settings.batch, steps.stop * self.settings.batch
        parts = [
            self._epoch(first // self.clips)[:, max(start - first, 0) : stop - first]
            for first in range(start - start % self.clips, stop, self.clips)
        ]
        chosen = np.concatenate(parts, 1).reshape(2, len(steps), -1)
        return chosen[:, np.arange(padded_length) % len(steps)]

    def _pool(self, clips: np.ndarray, rows: int) -> tuple[Array, Int[np.ndarray, " clips"]]:
        """These clips' tables on the devices, and the row at which each starts."""
        pool, starts = np.zeros((rows, COLUMN_COUNT), np.float32), np.zeros(self.clips, np.int32)
        starts[clips] = np.cumsum(self._rows[clips]) - self._rows[clips]
        for clip in clips:
            table = self._store[self._training[clip]].reshape(-1, COLUMN_COUNT)
            pool[starts[clip] : starts[clip] + len(table)] = table
        return on_devices(pool), starts

    def call_length(self, wanted: int) -> int:
        """The steps in a call: fewer than `wanted` if their pools, with those made ahead, would
        not fit."""
        if self._fits:
            return wanted
        rows_a_step = 2 * self.settings.batch * self._rows.mean()
        return int(np.clip(_rows_that_fit() / (_CALLS_AHEAD + 2) / rows_a_step, 1, wanted))

    def stream(self, calls: Sequence[range], length: int) -> Iterator[Batches]:
        """The batches for each run of steps, padded to `length` steps, made in the background. A
        set that fits is pooled once; of a larger one, each call gets a pool of its own clips."""
        whole, most_rows = None, 0
        if self._fits:
            whole = self._pool(np.arange(self.clips), self._all_rows)
        else:
            needs = (self._rows[np.unique(self._chosen(steps, length))].sum() for steps in calls)
            most_rows = max(needs, default=0)

        def batches(steps: range) -> Batches:
            chosen = self._chosen(steps, length)
            pool, starts = whole or self._pool(np.unique(chosen), most_rows)
            places = [Place(starts[k], self._sizes[k, 0], self._sizes[k, 1]) for k in chosen]
            return Batches(pool, places, self._labels[chosen[0]])

        return in_threads(batches, calls, _CALLS_AHEAD, threads=1)

    def draw(self, pool: Array, places: Sequence[Place], key: Array) -> Clip:
        """One step's augmented clips, on the device."""
        s, (own, donors) = self.settings, places
        one = partial(sample, pool, amounts=s.augmentation, bodies=self._bodies, frames=s.frames)
        return jax.vmap(one)(own, donors, jax.random.split(key, s.batch))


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
