"""Cuts the frames of an observation that need work into pieces, and joins their results."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from kinematics.model.body import joints
from kinematics.model.tree import Tree
from kinematics.recovery.gaps import repeated_frames
from kinematics.recovery.observation import (
    LONGEST_BRIDGED_GAP,
    Motion,
    Observation,
    enough_seen,
    mask_lost,
)
from kinematics.recovery.tape import Results
from kinematics.runtime.xla import array_library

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


def _masked(observation: Observation, frames: Any, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    positions, _, confidence = observation
    return mask_lost(positions[frames], None if confidence is None else confidence[frames], tree)


def _shown_and_same(observation: Observation, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Which frames show a body, and which repeat the one before. The torso settles most."""
    torso, confidence = observation.positions[:, _TORSO], observation.confidence
    shown = np.isfinite(torso.reshape(len(torso), 12).sum(-1))
    if confidence is not None and not (vouched := confidence[:, _TORSO] > 0).all():
        shown &= vouched.all(-1)
    same, moved = np.zeros(len(torso), bool), torso[1:, 0, 0] != torso[:-1, 0, 0]
    if shown.all() and moved.all():
        return shown, same
    has_any = np.isfinite(observation.positions[..., 0]).any(-1)
    unsure = np.flatnonzero(has_any & ~shown)
    pairs = np.flatnonzero(has_any[1:] & has_any[:-1] & ~(moved & shown[1:] & shown[:-1]))
    points, weights = _masked(observation, np.concatenate([unsure, pairs, pairs + 1]), tree)
    shown[unsure] = enough_seen(weights[: len(unsure)] > 0)
    before, after = points[len(unsure) :].reshape(2, len(pairs), 3 * len(tree))
    same[pairs + 1] = (before == after).all(-1) & after.any(-1)
    return shown, same


class Clip:
    """One body's observation on its way through packed recovery."""

    def __init__(self, observation: Observation, tree: Tree):
        check_shapes(observation, tree)
        positions, times, confidence = (x if x is None else np.asarray(x) for x in observation)
        self.wanted = Observation(positions, times := np.asarray(times, float), confidence)
        """Without absences and repeated frames, so that they cost no work."""
        if not (times[1:] > times[:-1]).all():
            raise ValueError("times must increase from frame to frame")
        shown, same = _shown_and_same(self.wanted, tree)
        if not len(sightings := times[shown]):
            raise ValueError("no body in any frame")
        self.frames, self._present, bounds = len(times), np.ones(len(times), bool), [0]
        self._nearest: Any = slice(None)
        longest_gap = (sightings[1:] - sightings[:-1]).max(initial=0)
        if longest_gap > LONGEST_BRIDGED_GAP or not (shown[0] and shown[-1]) or same.any():
            bounds = self._leave_out_breaks(shown, same)
        else:  # It is read later, and the caller may fill the same arrays with the next clip.
            self.wanted = Observation._make(x if x is None else x.copy() for x in self.wanted)
        spans = pairwise([*bounds, len(self.wanted.times)])
        self.pieces = [piece for span in spans for piece in _windows(*span, self.wanted.times)]
        self._parts: list[list[np.ndarray]] = []

    def _leave_out_breaks(self, shown: np.ndarray, same: np.ndarray) -> list[int]:
        """Returns where each span starts."""
        self._present, starts, nearest = find_spans(shown, self.wanted.times)
        is_new = self._present & (starts | ~repeated_frames(same))
        self._nearest = (is_new.cumsum() - 1)[nearest]
        self.wanted = Observation._make(x if x is None else x[is_new] for x in self.wanted)
        return np.flatnonzero(starts[is_new]).tolist()

    def read(self, piece: Piece, results: Results, row: int, offset: int) -> None:
        """Pieces come in order, and `results` have rows first."""
        start = offset + piece.kept.start - piece.frames.start
        at = row, slice(start, start + piece.kept.stop - piece.kept.start)
        self._parts.append([x[at].copy() for x in results])

    @property
    def is_solved(self) -> bool:
        return len(self._parts) == len(self.pieces)

    def motion(self, bone_lengths: Float[np.ndarray, " joints"]) -> Motion:
        parts, self._parts = self._parts, []
        results = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
        return as_motion(Results._make(results), self._nearest, self._present, bone_lengths)
