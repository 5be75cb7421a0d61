"""One body as the exports see it: at any moment, with its joints' states and what was assumed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from bioskel.data.clinical.angles import BodyAngles
from bioskel.data.clinical.zero import describe_zero
from bioskel.data.recovered import Recovered
from bioskel.errors import FileFault
from bioskel.io.marks import UNTRACKED, joint_states
from bioskel.io.tracks import MOST_FRAMES

Frames = Float[np.ndarray, " moments"] | Int[np.ndarray, " moments"]
"""Frames of the recording. A fraction lies between two."""

# Frames that keep within this share of a step from an even clock are taken to be on it.
_EVEN = 0.25


@dataclass(frozen=True)
class Exported:
    recovered: Recovered
    number: int
    body: BodyAngles
    is_levelled: bool

    @cached_property
    def statement(self) -> str:
        """What was assumed, for a file that has y up and right-handed axes."""
        own = replace(self.recovered.assumptions, up="+y").noting(axis=None, handedness=None)
        if not self.is_levelled:
            return own.to_text(describe_zero(self.recovered), "not levelled")
        gravity = self.recovered.gravity
        own = replace(own, vertical="levelled", tilt_doubt=gravity.doubt)
        return own.to_text(describe_zero(self.recovered), str(gravity))

    def even_frames(self) -> tuple[float, Float[np.ndarray, " moments"]]:
        """A steady rate, and the frames that keep the recording's time at it."""
        times, steps = self.recovered.times - self.recovered.times[0], np.diff(self.recovered.times)
        frames, rate = np.arange(len(times), dtype=float), self.recovered.fps
        if abs(times * rate - frames).max() < _EVEN:
            return rate, frames
        # The tracker's own rate, without the frames that it dropped.
        rate = 1 / steps[steps < 1.5 * np.percentile(steps, 25)].mean()
        if (count := round(times[-1] * rate) + 1) > MOST_FRAMES:
            raise FileFault(
                f"with its pauses it lasts {count:,} frames, and this format cannot skip time; "
                "write trc, mot or csv, or cut the recording at its pauses"
            )
        return rate, np.interp(np.arange(count) / rate, times, frames).round(4)

    def _is_in_pause(self, frames: Frames) -> np.ndarray:
        return np.r_[self.recovered.holes, False][frames.astype(int)] & (frames % 1 > 0)

    def rows_at(self, frames: Frames) -> Float[np.ndarray, " moments"]:
        """Of the body's own arrays. The nearest pose is held through an absence or a pause."""
        held = np.where(self._is_in_pause(frames), frames.round(), frames).astype(float)
        before, after = (
            self.body.upright.nearest(x(held).astype(int)) for x in (np.floor, np.ceil)
        )
        return before + held % 1 * (after - before)

    @staticmethod
    def between(values: np.ndarray, rows: Float[np.ndarray, " moments"]) -> np.ndarray:
        before, after = values[rows.astype(int)], values[np.ceil(rows).astype(int)]
        return before + (rows % 1).reshape(-1, *[1] * (values.ndim - 1)) * (after - before)

    def states(self, frames: Frames) -> Int[np.ndarray, "moments 23"]:
        """The worse of the two frames' on either side."""
        sides = (self.number, np.array([np.floor(frames), np.ceil(frames)], int))
        states = joint_states(self.recovered.valid[sides], self.recovered.observed[sides]).max(0)
        return np.where(self._is_in_pause(frames)[:, None], UNTRACKED, states)
