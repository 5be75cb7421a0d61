"""Which frames of a batch need work, and the pieces into which they are cut.

It is arithmetic on indices alone: in NumPy for concrete arrays, whose every new length JAX would
compile for, and in JAX under its transformations. All clips lie end to end along one axis.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from kinematics.runtime.xla import array_library
from kinematics.temporal.timeline import LONGEST_BRIDGED_GAP

WINDOW_FRAMES, SAMPLE_FRAMES = 512, 2048
_CONTEXT_SECONDS, _CONTEXT_FRAMES = 1.0, (32, WINDOW_FRAMES // 4)
# A long clip's statistics come from runs of so many frames, spread evenly over it.
_RUN_FRAMES, _THINNEST = 64, 200
# A program that polls faster than its tracker writes a frame up to this often. Stillness lasts.
_MOST_COPIES = 4
# Added before a rate is rounded down, so that no usual rate lies at a tie.
_OFF_TIES = 0.3
# So too for a gap, which is often a whole number of frames in exactly that time.
_LONGEST_GAP = 1.001 * LONGEST_BRIDGED_GAP

PerFrame = Int[Any, " frames"]
PerClip = Int[Any, " clips"]


def _last_so_far(chosen: Bool[Any, " frames"]) -> PerFrame:
    """The latest chosen frame up to each, or -1."""
    xp = array_library(chosen)
    marks = xp.where(chosen, xp.arange(len(chosen)), -1)
    return np.maximum.accumulate(marks) if xp is np else jax.lax.cummax(marks)


def _around(chosen: Bool[Any, " frames"]) -> tuple[PerFrame, PerFrame]:
    return _last_so_far(chosen), len(chosen) - 1 - _last_so_far(chosen[::-1])[::-1]


def first_from(chosen: Bool[Any, " frames"], starts: PerClip) -> PerClip:
    return _around(chosen)[1][starts].clip(0, len(chosen) - 1)


class Selection(NamedTuple):
    """The frames that need work, numbered anew: not padding, absences or repeated frames."""

    source: PerFrame
    """Where each stands among all frames."""
    span_start: PerFrame
    """For each, the first since the last absence or pause."""
    first: PerClip
    count: PerClip
    rate: Float[Any, " clips"]
    present: Bool[Any, " frames"]
    """For each of all the frames, as is the next."""
    nearest: PerFrame
    """The selected frame that stands for it."""


def select_frames(
    shown: Bool[Any, " frames"],
    is_repeat: Bool[Any, " frames"],
    times: Float[Any, " frames"],
    clip: PerFrame,
    starts: PerClip,
    counts: PerClip,
) -> Selection:
    """`shown` frames have a body. A few lost frames at either end of a clip are bridged too."""
    xp, total = array_library(shown, times, counts), len(times)
    frames, first, last = xp.arange(total), starts[clip], (starts + xp.maximum(counts - 1, 0))[clip]
    is_real = frames < (starts + counts)[clip]

    before, after = _around(shown & is_real)
    sides = (before >= first).astype(int) + (after <= last)
    since, until = times[xp.maximum(before, first)], times[xp.minimum(after, last)]
    present = is_real & (sides > 0) & ((until - since) * (3 - sides) <= _LONGEST_GAP)
    is_late = since - xp.roll(since, 1) > _LONGEST_GAP
    opens = present & (is_late | ~xp.roll(present, 1) | (frames == first))

    original, following = _around(~is_repeat | ~is_real | (frames == first))
    is_kept = present & (opens | (original == frames) | (following - original > _MOST_COPIES))
    so_far = xp.cumsum(is_kept)
    source = np.flatnonzero(is_kept) if xp is np else xp.flatnonzero(is_kept, size=total)
    source = source if len(source) else frames[:1]

    def by_clip(values: Any) -> Any:
        sums = xp.concatenate([xp.zeros(1, values.dtype), xp.cumsum(values)])
        return sums[starts + counts] - sums[starts]

    seconds = by_clip(xp.where(present & ~opens, times - xp.roll(times, 1), 0.0))
    rate = by_clip((is_kept & ~opens).astype(int)) / xp.maximum(seconds, 1e-6)
    before, after = _around(present)
    is_nearer = (after > last) | ((before >= first) & (frames - before <= after - frames))
    nearest = so_far[xp.where(is_nearer, before, after).clip(0, total - 1)] - 1
    return Selection(
        source=source,
        span_start=_last_so_far(opens[source]),
        first=(so_far - is_kept)[starts],
        count=by_clip(is_kept.astype(int)),
        rate=rate,
        present=present,
        nearest=nearest.clip(0),
    )


class Windows(NamedTuple):
    """Pieces of each clip, which overlap by a second or more. Frames count within the clip."""

    start: Int[Any, "clips windows"]
    length: Int[Any, "clips windows"]
    """Zero for one that the clip is too short to need."""
    stride: PerClip
    """Window k gives the results of so many frames, from k times this on."""


def cut_windows(selection: Selection, longest: int) -> Windows:
    xp, count = array_library(selection.count), selection.count[:, None]
    context = (selection.rate * _CONTEXT_SECONDS + _OFF_TIES).clip(*_CONTEXT_FRAMES).astype(int)
    context = context[:, None] * (count > WINDOW_FRAMES)
    most = -(-longest // (WINDOW_FRAMES - 2 * _CONTEXT_FRAMES[1])) if longest > WINDOW_FRAMES else 1
    stride = WINDOW_FRAMES - 2 * context
    own = stride * xp.arange(most)
    start, stop = xp.maximum(own - context, 0), xp.minimum(own + stride + context, count)
    return Windows(start, (stop - start) * (own < count), stride[:, 0])


def sample_hops(selection: Selection) -> PerClip:
    """A clip too long to sample whole is first thinned, to no less than the `_THINNEST` rate."""
    hops = (selection.rate / _THINNEST + _OFF_TIES).astype(int).clip(1)
    return array_library(hops).where(selection.count > SAMPLE_FRAMES, hops, 1)


def sample_frames(place: Any, hop: Any, count: Any) -> tuple[Any, Any]:
    """The frame at each `place` of its clip's sample, and the first frame of that run."""
    xp, spare = array_library(place, hop), (count // hop - SAMPLE_FRAMES).clip(0)
    run = xp.where(spare > 0, place // _RUN_FRAMES, 0)
    skipped = run * spare // (SAMPLE_FRAMES // _RUN_FRAMES - 1)
    return hop * (place + skipped), hop * (run * _RUN_FRAMES + skipped)
