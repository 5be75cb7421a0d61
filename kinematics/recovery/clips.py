"""Cuts the frames of an observation that need work into pieces, and joins their results."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from kinematics.model.body import joints
from kinematics.model.tree import Tree
from kinematics.parallel import array_library
from kinematics.recovery.gaps import repeated_frames
from kinematics.recovery.observation import (
    LONGEST_BRIDGED_GAP,
    Motion,
    Observation,
    enough_seen,
    mask_lost,
)
from kinematics.recovery.tape import Results

ROW_FRAMES = 512
_CONTEXT_SECONDS = 1.0
_TORSO = joints("hip", "shoulder")


class Piece(NamedTuple):
    frames: slice
    kept: slice
    """The frames whose results are used; the rest are context for them."""


def as_motion(
    results: Results, nearest: Any, present: Bool[Any, " frames"], bone_lengths: Any
) -> Motion:
    """Each frame shows the result that `nearest` gives."""
    positions, angles, rotation, valid, uncertainty = (x[nearest] for x in results)
    return Motion(
        positions, angles, rotation, valid & present[:, None], present, bone_lengths, uncertainty
    )


def find_spans(
    shown: Bool[Any, " frames"], times: Float[Any, " frames"]
) -> tuple[Bool[Any, " frames"], Bool[Any, " frames"], Any]:
    """Whether the person is present, whether a frame starts a span of such frames, and the nearest
    frame of any span. A few lost frames at either end of the recording are a dropout too."""
    xp, count = array_library(shown, times), len(times)
    frames = xp.arange(count)

    def around(chosen: Any) -> tuple[Any, Any]:
        before = xp.maximum.accumulate(xp.where(chosen, frames, -1))
        return before, xp.minimum.accumulate(xp.where(chosen, frames, count)[::-1])[::-1]

    before, after = around(shown)
    start, end = times[xp.maximum(before, 0)], times[xp.minimum(after, count - 1)]
    present = (end - start) * (1 + ((before < 0) | (after == count))) <= LONGEST_BRIDGED_GAP
    is_late = xp.diff(start, prepend=start[:1]) > LONGEST_BRIDGED_GAP
    starts = present & (is_late | ~xp.concatenate([xp.zeros(1, bool), present[:-1]]))
    before, after = around(present)
    is_nearer = (after == count) | ((before >= 0) & (frames - before <= after - frames))
    return present, starts, xp.where(is_nearer, before, after)


def _windows(start: int, stop: int, times: Float[np.ndarray, " frames"]) -> list[Piece]:
    if stop - start <= ROW_FRAMES:
        return [Piece(slice(start, stop), slice(start, stop))]
    rate = (stop - start - 1) / (times[stop - 1] - times[start])
    context = int(np.clip(rate * _CONTEXT_SECONDS, 8, ROW_FRAMES // 4))
    stride = ROW_FRAMES - 2 * context
    kept = [slice(first, min(first + stride, stop)) for first in range(start, stop, stride)]
    return [
        Piece(slice(max(k.start - context, start), min(k.stop + context, stop)), k) for k in kept
    ]


def check_shapes(observation: Observation, tree: Tree) -> None:
    expected, (positions, _, confidence) = (len(observation.times), len(tree), 3), observation
    if np.shape(positions) != expected:
        raise ValueError(f"positions have shape {np.shape(positions)}; expected {expected}")
    if confidence is not None and np.shape(confidence) != expected[:2]:
        raise ValueError(f"confidence has shape {np.shape(confidence)}; expected {expected[:2]}")


def _is_unbroken(observation: Observation, steps: Float[np.ndarray, " steps"]) -> bool:
    """A quick test that most clips pass: the torso is seen, and moves, in every frame."""
    torso, confidence = observation.positions[:, _TORSO], observation.confidence
    return bool(
        len(steps)
        and steps.max() <= LONGEST_BRIDGED_GAP
        and np.isfinite(torso.sum())
        and (confidence is None or confidence[:, _TORSO].min() > 0)
        and (torso[1:, 0, 0] != torso[:-1, 0, 0]).all()
    )


class Clip:
    """One body's observation on its way through packed recovery."""

    def __init__(self, observation: Observation, tree: Tree):
        check_shapes(observation, tree)
        positions, times, confidence = (x if x is None else np.asarray(x) for x in observation)
        self.wanted = Observation(positions, times := np.asarray(times, float), confidence)
        """Without absences and repeated frames, so that they cost no work."""
        if not ((steps := times[1:] - times[:-1]) > 0).all():
            raise ValueError("times must increase from frame to frame")
        self.frames = len(times)
        self._nearest: Any = slice(None)
        self._present, bounds = np.ones(len(times), bool), [0]
        if not _is_unbroken(self.wanted, steps):
            bounds = self._leave_out_breaks(tree)
        spans = pairwise([*bounds, len(self.wanted.times)])
        self.pieces = [piece for span in spans for piece in _windows(*span, self.wanted.times)]
        self.unsolved = len(self.pieces)
        self._results: Results | None = None

    def _leave_out_breaks(self, tree: Tree) -> list[int]:
        """Returns where each span starts."""
        positions, times, confidence = self.wanted

        def masked(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return mask_lost(
                positions[frames], None if confidence is None else confidence[frames], tree
            )

        shown = np.isfinite(positions[..., 0]).any(-1)
        shown[shown] = enough_seen(masked(shown)[1] > 0)
        if not shown.any():
            raise ValueError("no body in any frame")
        self._present, starts, nearest = find_spans(shown, times)
        points, weights = masked(self._present)
        is_new = ~repeated_frames(points) | starts[self._present]
        self._nearest = (is_new.cumsum() - 1)[self._present.cumsum()[nearest] - 1]
        self.wanted = Observation(points[is_new], times[self._present][is_new], weights[is_new])
        return np.flatnonzero(starts[self._present][is_new]).tolist()

    def read(self, piece: Piece, results: Results, row: int, offset: int) -> None:
        """`results` have rows first."""
        if self._results is None:
            frames = len(self.wanted.times)
            self._results = Results._make(
                np.empty((frames, *x.shape[2:]), x.dtype) for x in results
            )
        start = offset + piece.kept.start - piece.frames.start
        for whole, part in zip(self._results, results, strict=True):
            whole[piece.kept] = part[row, start : start + piece.kept.stop - piece.kept.start]
        self.unsolved -= 1

    def motion(self, bone_lengths: Float[np.ndarray, " joints"]) -> Motion:
        assert self._results is not None and not self.unsolved
        return as_motion(self._results, self._nearest, self._present, bone_lengths)
