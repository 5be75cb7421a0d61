"""Describes an observation as a tape needs it, cuts it into pieces, and joins their results."""

from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.parallel import array_library
from kinematics.recovery.config import Setup
from kinematics.recovery.floor import find_floor
from kinematics.recovery.gaps import repeated_frames
from kinematics.recovery.observation import (
    LONGEST_BRIDGED_GAP,
    Motion,
    Observation,
    enough_seen,
    mask_lost,
    with_derived,
)
from kinematics.recovery.sensor import size_up
from kinematics.recovery.statistics import thinned
from kinematics.recovery.tape import Results, Tape

ROW_FRAMES = 512
_CONTEXT_SECONDS = 1.0


class Piece(NamedTuple):
    frames: slice
    kept: slice
    """The frames whose results are used; the rest are context for them."""


class Described(NamedTuple):
    """An observation on its noise's own axes, and centred, so that float32 loses nothing."""

    columns: Tape
    """With one leading axis or none, and without its clock."""
    centre: Float[Any, "3"]
    axes: Float[Any, "3 3"]

    def motion(
        self, results: Results, nearest: Any, present: Bool[Any, " frames"], setup: Setup
    ) -> Motion:
        """Back on the observation's axes. Each frame shows the result that `nearest` gives."""
        return Motion(
            positions=(results.positions @ self.axes.T + self.centre).astype(
                results.positions.dtype
            )[nearest],
            angles=results.angles[nearest],
            root_rotation=(self.axes @ results.root_rotation).astype(results.positions.dtype)[
                nearest
            ],
            valid=with_derived(results.valid, setup.tree)[nearest] & present[:, None],
            present=present,
            bone_lengths=self.columns.facts.bone_lengths,
            angle_uncertainty=results.angle_uncertainty[nearest],
        )


def describe(
    points: Float[Any, "frames joints 3"],
    confidence: Float[Any, "frames joints"],
    times: Float[Any, " frames"],
    bone_lengths: Any,
    setup: Setup,
) -> Described:
    xp, seen = array_library(points, confidence), confidence > 0
    facts, axes = size_up(points, seen, times, bone_lengths, setup)
    centre = (points * seen[..., None]).sum((0, 1)) / xp.maximum(seen.sum(), 1)
    positions = (points - centre) @ axes * seen[:, setup.tree.same_place, None]
    some = thinned(len(times))
    floor = find_floor(positions[some], seen[some], setup.tree)
    # Motion capture needs no help from a floor, and might be harmed by a wrong one.
    floor = floor._replace(certainty=floor.certainty * facts.realism)
    return Described(Tape(positions, confidence, times, facts, floor), centre, axes)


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


def check_shapes(observation: Observation, setup: Setup) -> None:
    expected, (positions, _, confidence) = (len(observation.times), len(setup.tree), 3), observation
    if jnp.shape(positions) != expected:
        raise ValueError(f"positions have shape {jnp.shape(positions)}; expected {expected}")
    if confidence is not None and jnp.shape(confidence) != expected[:2]:
        raise ValueError(f"confidence has shape {jnp.shape(confidence)}; expected {expected[:2]}")


class Clip:
    """One body's observation on its way through packed recovery."""

    def __init__(
        self,
        observation: Observation,
        bone_lengths: Float[np.ndarray, " joints"] | None,
        setup: Setup,
    ):
        check_shapes(observation, setup)
        positions, times = np.asarray(observation.positions), np.asarray(observation.times, float)
        if not (np.diff(times) > 0).all():
            raise ValueError("times must increase from frame to frame")

        def masked(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            confidence = observation.confidence
            return mask_lost(
                positions[frames],
                None if confidence is None else np.asarray(confidence)[frames],
                setup.tree,
            )

        # Empty frames and absences are left out, so that they cost no work.
        shown = np.isfinite(positions[..., 0]).any(-1)
        shown[shown] = enough_seen(masked(shown)[1] > 0)
        if not shown.any():
            raise ValueError("no body in any frame")
        self._present, starts, nearest = find_spans(shown, times)
        points, confidence = masked(self._present)
        is_new = ~repeated_frames(points) | starts[self._present]
        self._nearest = (is_new.cumsum() - 1)[self._present.cumsum()[nearest] - 1]
        times, starts = times[self._present][is_new], starts[self._present][is_new]
        self._described, self._setup = (
            describe(points[is_new], confidence[is_new], times, bone_lengths, setup),
            setup,
        )
        bounds = [*np.flatnonzero(starts).tolist(), len(times)]
        self.pieces = [piece for span in pairwise(bounds) for piece in _windows(*span, times)]
        self.unsolved = len(self.pieces)
        self._results: Results | None = None

    def blank_tape(self, rows: int) -> Tape:
        """With this clip's facts throughout, since the padding needs harmless ones."""
        own, shape = self._described.columns, (ROW_FRAMES, rows)
        tracks = [np.zeros(shape + x.shape[1:], np.float32) for x in own[:3]]
        constants = jax.tree.map(lambda x: np.full(shape + np.shape(x), x, np.float32), own[3:])
        return Tape._make([*tracks, *constants])

    def write(self, piece: Piece, tape: Tape, row: int, offset: int) -> None:
        frames, own = piece.frames, self._described.columns
        clock = own.clock[frames] - own.clock[frames.start]
        values = own._replace(
            positions=own.positions[frames], confidence=own.confidence[frames], clock=clock
        )
        for column, value in zip(*map(jax.tree.leaves, (tape, values)), strict=True):
            column[offset : offset + frames.stop - frames.start, row] = value

    def read(self, piece: Piece, results: Results, row: int, offset: int) -> None:
        if self._results is None:
            frames = len(self._described.columns.clock)
            self._results = Results._make(
                np.zeros((frames, *x.shape[2:]), x.dtype) for x in results
            )
        start = offset + piece.kept.start - piece.frames.start
        for whole, part in zip(self._results, results, strict=True):
            whole[piece.kept] = part[start : start + piece.kept.stop - piece.kept.start, row]
        self.unsolved -= 1

    def motion(self) -> Motion:
        assert self._results is not None and not self.unsolved
        return self._described.motion(self._results, self._nearest, self._present, self._setup)


def as_one_row(
    described: Described, present: Bool[Array, " frames"], starts: Bool[Array, " frames"]
) -> Tape:
    """The whole observation as a tape, for JAX to trace."""
    positions, confidence, times, *constants = described.columns
    begun = jnp.maximum.accumulate(jnp.where(starts | ~present, jnp.arange(len(times)), 0))
    constants = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(times), *jnp.shape(x))), constants)
    tape = Tape(positions, confidence * present[:, None], times - times[begun], *constants)
    return jax.tree.map(lambda x: jnp.asarray(x, float)[:, None], tape)
