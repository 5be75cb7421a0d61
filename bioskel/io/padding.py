"""Takes the padding off one clip of a packed array, and puts it on again.

ST-GCN and CTR-GCN pad with zeros. 2s-AGCN loops each person at their own length, and then
subtracts the first person's spine joint from both, frame by frame. So the second person's poses
repeat, but their place does not.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

Bodies = Float[np.ndarray, "bodies frames joints 3"]
Padded = Float[np.ndarray, "bodies padded joints 3"]

# How far rounding can set two copies of a pose apart, as shares of the largest coordinate.
_FLOAT32_ROUNDING, _FLOAT16_ROUNDING = 1e-5, 2e-3


class Unpadded(NamedTuple):
    points: Bodies
    """Zeros after each person's own last frame."""
    shown: Int[np.ndarray, "bodies padded"]
    """The frame of `points` that each stored frame shows."""
    shifts: Float[np.ndarray, "bodies padded 3"]
    """How far the stored frame lies from that one."""


def _period(body: Float[np.ndarray, "padded joints 3"], tolerance: float) -> int | None:
    """The fewest frames after which the body starts again, to the end of the array."""
    if not body[0].any():
        return None
    for period in np.flatnonzero(np.abs(body - body[0]).max((1, 2)) <= tolerance)[1:].tolist():
        if np.abs(body[period:] - body[:-period]).max() <= tolerance:
            return int(period)
    return None


def unpad(stored: Padded) -> Unpadded:
    values = np.where(np.isfinite(stored), stored, 0).astype(float)
    seen, frames = np.asarray(values.any(-1, keepdims=True)), np.arange(stored.shape[1])
    counts = seen.sum(2)
    middles = values.sum(2) / np.maximum(counts, 1)
    periods = [_period(body, 0.0) for body in values]
    may_be_centred = not seen[0].any(0).all()  # Some joint of the first person is always at zero.
    if may_be_centred:
        rounding = _FLOAT16_ROUNDING if stored.itemsize == 2 else _FLOAT32_ROUNDING
        poses, tolerance = seen * (values - middles[:, :, None]), rounding * np.abs(values).max()
        periods[1:] = [_period(body, tolerance) for body in poses[1:]]
    last = np.where(counts[..., 0] > 0, frames + 1, 0).max(-1)
    lengths = [period or int(end) for period, end in zip(periods, last, strict=True)]
    count = max(*lengths, 1)
    # Someone who never moves does not show their length, and stays as long as the other does.
    lengths = [count if period == 1 else n for period, n in zip(periods, lengths, strict=True)]
    shown = np.stack([frames % max(length, 1) for length in lengths])
    drift = np.zeros_like(middles[:, :count])
    if periods[0] and may_be_centred:
        # Where the first person starts again, the origin jumps, and the other person with it.
        for seam in range(lengths[0], count, lengths[0]):
            is_there = (counts[1:, seam - 1] > 0) & (counts[1:, seam] > 0)
            drift[1:, seam:] += (is_there * (middles[1:, seam] - middles[1:, seam - 1]))[:, None]
    is_own = frames[:count] < np.array(lengths)[:, None]
    points = (values[:, :count] - drift[:, :, None]) * (seen[:, :count] & is_own[..., None, None])
    starts = np.take_along_axis(middles[:, :count] - drift, shown[..., None], 1)
    return Unpadded(points, shown, middles - starts)


def repad(clip: Unpadded, stored: Padded, centre: int | None) -> None:
    """Writes `clip.points` over `stored`, in the same form. Empty frames stay empty, a copy of a
    person stays a copy, and the first person's `centre` joint stays the origin."""
    pairs = combinations(range(len(stored)), 2)
    copies = [(a, b) for a, b in pairs if np.array_equal(stored[a], stored[b], equal_nan=True)]
    points = np.take_along_axis(clip.points, clip.shown[..., None, None], 1)
    is_there = np.nan_to_num(stored).any((2, 3))
    is_written = points.any(-1) & is_there[..., None]
    points += clip.shifts[:, :, None]
    if centre is not None:
        points -= (points[0, :, centre] * is_there[0, :, None])[:, None]
    stored[is_written] = points[is_written]
    for original, copy in copies:
        stored[copy] = stored[original]
