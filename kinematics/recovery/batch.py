"""Recovery of a batch of clips. Plain calls, `jit`, `vmap` and `grad` all run this."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, wraps
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from kinematics.recovery.noise import Sample
from kinematics.recovery.observation import (
    Motion,
    Observation,
    enough_seen,
    is_seen,
    mask_lost,
    with_derived,
)
from kinematics.recovery.setup import Setup
from kinematics.recovery.tape import Results, Tape
from kinematics.recovery.tracker import Tracker, describe_tracker
from kinematics.recovery.triangulation import Placed, fit_costs, has_point_costs, triangulate
from kinematics.runtime import windows
from kinematics.runtime.buckets import Cells, Packed, Runner
from kinematics.runtime.windows import SAMPLE_FRAMES, WINDOW_FRAMES, Selection
from kinematics.runtime.xla import array_library, stored
from kinematics.temporal.clock import Clock
from kinematics.temporal.segments import BLOCK_FRAMES, Segments

Method = Callable[[Tape, Setup], Results]


class Clips(NamedTuple):
    """Laid end to end, with any padding after each."""

    positions: Float[Any, "frames joints 3"]
    confidence: Float[Any, "frames joints"]
    times: Float[Any, " frames"]
    cost_data: tuple[Any, ...]
    clip: Int[Any, " frames"]
    starts: Int[Any, " clips"]
    counts: Int[Any, " clips"]
    kinds: Int[Any, " clips"]
    """As they were named."""
    longest: int
    has_positions: bool = True


class Solved(NamedTuple):
    """The results for the frames that needed work, and which of them stands for each frame."""

    results: Results
    cell: Int[Any, " frames"]
    present: Bool[Any, " frames"]
    bone_lengths: Float[Any, "clips joints"]
    kinds: Int[Any, " clips"]

    def motion(self, frames: Any, clips: Any) -> Motion:
        """Both are indices, and give the result its leading axes."""
        cell, present = self.cell[frames], self.present[frames]
        positions, angles, rotation, valid, doubt = (x[cell] for x in self.results)
        valid &= present[..., None]
        lengths, kinds = self.bone_lengths[clips], self.kinds[clips]
        return Motion(positions, angles, rotation, valid, present, lengths, doubt, kinds)


def recover_clips(
    clips: Clips, bone_lengths: Any, method: Method, setup: Setup, runner: Runner
) -> Solved:
    clips, information = _with_triangulated(clips, setup, runner)
    batch = _Batch.of(clips, setup)
    tracker = _describe(batch, runner)
    if bone_lengths is not None:
        tracker = tracker._replace(bone_lengths=bone_lengths + 0 * tracker.bone_lengths)
    results, cell = _solve(batch, tracker, information, method, runner)
    return Solved(results, cell, batch.selection.present, tracker.bone_lengths, tracker.kind)


def describe(observation: Observation, setup: Setup, width: int = SAMPLE_FRAMES) -> Tracker:
    """The first stage alone, for one NumPy clip. A smaller `width` must hold it whole."""
    batch = _Batch.of(end_to_end([observation]), setup)
    runner = Packed(setup, jax.local_devices()[:1])
    return jax.tree.map(lambda x: x[0], _describe(batch, runner, width))


def end_to_end(observations: list[Observation]) -> Clips:
    counts = np.array([len(each.times) for each in observations])
    columns = [
        (x, np.ones(x.shape[:2], np.float32) if c is None else c, np.asarray(t, float) - t[0])
        for x, t, c, _ in observations
    ]
    joined = (np.concatenate(x) if x[1:] else x[0] for x in zip(*columns, strict=True))
    clip = np.arange(len(counts)).repeat(counts)
    kinds = np.array([each.tracker_kind for each in observations], int)
    starts = counts.cumsum() - counts
    return Clips._make([*joined, (), clip, starts, counts, kinds, counts.max(), True])


def _with_triangulated(clips: Clips, setup: Setup, runner: Runner) -> tuple[Clips, Any]:
    """Lost joints that the user's costs place are put there. Also gives those costs' curvature."""
    xp, total = array_library(clips), len(clips.times)
    information = xp.broadcast_to(np.float32(0), clips.confidence.shape)
    if not jax.tree.leaves(clips.cost_data):
        return clips, information
    lengths = np.minimum(total - np.arange(0, total, WINDOW_FRAMES), WINDOW_FRAMES)
    cells, _ = runner.lay_out(lengths, WINDOW_FRAMES, total)

    def fill(cells: Cells) -> Any:
        return jax.tree.map(lambda x: x[cells.piece * WINDOW_FRAMES + cells.place], clips.cost_data)

    def place(search: Callable[..., Placed]) -> Placed:
        rows = runner.map(search, fill, cells)
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[:total], rows)

    if has_point_costs(setup):
        found = place(triangulate)
    elif not clips.has_positions:
        found = place(fit_costs)
    else:
        return clips, information
    is_new = is_seen(found.positions, None, setup.tree) & ~is_seen(*clips[:2], setup.tree)
    return clips._replace(
        positions=xp.where(is_new[..., None], found.positions, clips.positions),
        confidence=xp.where(is_new, found.confidence, clips.confidence),
    ), xp.where(is_new, found.information, 0)


class _Rows(NamedTuple):
    """Selected frames in cells, each array starting with rows and width."""

    positions: Any
    """Less their clip's origin, so that float32 loses nothing far away."""
    confidence: Any
    seconds: Any


class _Batch(NamedTuple):
    clips: Clips
    selection: Selection
    origins: Float[Any, "clips 3"]

    @classmethod
    def of(cls, clips: Clips, setup: Setup) -> "_Batch":
        xp, (positions, confidence, times, *_) = array_library(clips), clips
        shown = enough_seen(is_seen(positions, confidence, setup.tree))
        is_same = ((positions[1:] == positions[:-1]) | xp.isnan(positions[1:])).all((1, 2))
        is_repeat = xp.concatenate([xp.zeros(1, bool), is_same & shown[1:] & shown[:-1]])
        selection = windows.select_frames(shown, is_repeat, times, *clips[4:7])
        sighting = windows.first_from(shown, clips.starts)
        points, weights = mask_lost(positions[sighting], confidence[sighting], setup.tree)
        seen = (weights > 0)[..., None]
        origins = (points * seen).sum(1) / xp.maximum(seen.sum(1), 1)
        origins = origins.astype(np.float32) if xp is np else jax.lax.stop_gradient(origins)
        return cls(clips, selection, origins)

    def source(self, clip: Any, frame: Any) -> Any:
        """Where a clip's selected frame stands among all frames."""
        number = self.selection.first[clip] + frame
        return self.selection.source[number.clip(0, len(self.selection.source) - 1)]

    def rows(self, clip: Any, frame: Any, start: Any, is_used: Any) -> _Rows:
        """The clock starts anew at each piece's frame `start`, and after each absence."""
        xp, selection, times = array_library(self), self.selection, self.clips.times
        number = (selection.first[clip] + frame).clip(0, len(selection.source) - 1)
        start = xp.maximum(start, selection.span_start[number] - selection.first[clip])
        at = self.source(clip, frame)
        return _Rows(
            self.clips.positions[at] - self.origins[clip][..., None, :],
            xp.where(is_used[..., None], self.clips.confidence[at], 0.0),
            xp.where(is_used, times[at] - times[self.source(clip, start)], 0.0),
        )


def _describe(batch: _Batch, runner: Runner, width: int = SAMPLE_FRAMES) -> Tracker:
    """Each clip's tracker, from up to 2,048 of its frames."""
    count, hops = batch.selection.count, windows.sample_hops(batch.selection)
    lengths = (count // hops).clip(1, SAMPLE_FRAMES)
    cells, firsts = runner.lay_out(lengths, width, batch.clips.longest, BLOCK_FRAMES)

    def fill(cells: Cells) -> tuple[_Rows, Any, Any, Any]:
        clip = cells.piece
        frames = windows.sample_frames(cells.place, hops[clip], count[clip])
        rows = batch.rows(clip, *frames, cells.is_used & (count[clip] > 0))
        by_block = clip[:, ::BLOCK_FRAMES]
        return rows, by_block, batch.clips.kinds[by_block], batch.origins[by_block]

    # Without the user's code, one program serves every cost and solver.
    plain = runner._replace(setup=replace(runner.setup, costs=(), solver=None))
    by_block = plain.map(describe_rows, fill, cells)
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[3:])[firsts // BLOCK_FRAMES], by_block)


def describe_rows(samples: tuple[_Rows, Any, Any, Any], setup: Setup) -> Tracker:
    def describe_row(rows: _Rows, clip: Any, kind: Any, origin: Any) -> Tracker:
        rows = jax.tree.map(lambda x: x.reshape(-1, BLOCK_FRAMES, *x.shape[1:]), rows)
        points, confidence = mask_lost(rows.positions, rows.confidence, setup.tree)
        sample = Sample(points, confidence > 0, rows.seconds, Segments.of(clip))
        return describe_tracker(sample, kind[:, None], origin[:, None], setup)

    return jax.vmap(describe_row)(*samples)


def _solve(
    batch: _Batch, tracker: Tracker, information: Any, method: Method, runner: Runner
) -> tuple[Results, Int[Any, " frames"]]:
    """Runs the method on each window. Also gives the cell that holds each frame's result."""
    selection, cut = batch.selection, windows.cut_windows(batch.selection, batch.clips.longest)
    most, start = cut.start.shape[1], cut.start.ravel()
    cells, firsts = runner.lay_out(cut.length.ravel(), WINDOW_FRAMES, batch.clips.longest)

    def fill(cells: Cells) -> tuple[Any, ...]:
        clip, frame = cells.piece // most, start[cells.piece] + cells.place
        at = batch.source(clip, frame)
        by_clip = jax.tree.map(lambda x: x[clip], (tracker, batch.origins))
        by_frame = jax.tree.map(lambda x: x[at], (batch.clips.cost_data, information))
        return batch.rows(clip, frame, start[cells.piece], cells.is_used), *by_clip, *by_frame

    results = runner.map(on_rows(method), fill, cells)
    clip = batch.clips.clip
    frame = (selection.nearest - selection.first[clip]).clip(0)
    window = clip * most + (frame // cut.stride[clip]).clip(0, most - 1)
    cell = (firsts[window] + frame - start[window]).clip(0, cells.piece.size - 1)
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), results), cell


@cache
def on_rows(method: Method) -> Callable[[tuple[Any, ...], Setup], Results]:
    """`method`, on arrays that start with rows and width, and lie where the input does."""

    @wraps(method)
    def run(filled: tuple[Any, ...], setup: Setup) -> Results:
        rows, tracker, origin, *by_frame = stored(jax.tree.map(lambda x: x.swapaxes(0, 1), filled))
        points, confidence = mask_lost(rows.positions, rows.confidence, setup.tree)
        tape = Tape(stored(points), confidence, Clock(rows.seconds), tracker, origin, *by_frame)
        with jax.default_matmul_precision("highest"):
            found = method(tape, setup)
        found = found._replace(
            positions=found.positions + origin[..., None, :],
            valid=with_derived(found.valid, setup.tree),
        )
        return jax.tree.map(lambda x: x.swapaxes(0, 1), found)

    return run
