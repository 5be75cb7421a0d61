"""Medians and averages along one recording's frames, in NumPy, for work on the host."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

# Trackers measure about this often. Faster recordings are interpolated, or smoothed.
FRAME_SECONDS = 1 / 30
# A longer gap than this, in seconds, is an absence: nothing is inferred across it.
LONGEST_BRIDGED_GAP = 0.5
# A frame that is this share of some seconds later counts as that much later.
NEARLY = 0.85

Times = Float[np.ndarray, " frames"]


def median(values: Float[np.ndarray, "samples *rest"], known: Any = None) -> np.ndarray:
    """`np.nanmedian` over the first axis, ten times as fast on short clips, and silent. With
    `known`, it is of those values alone, and zero where there are none."""
    if known is not None:
        return np.nan_to_num(median(np.where(known, values, np.nan)))
    ordered = np.sort(values.T).reshape(-1, len(values))
    rows, counts = np.arange(len(ordered)), np.isfinite(ordered).sum(-1)
    middle = (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2
    return middle.reshape(values.shape[:0:-1]).T


def frames_after(
    times: Times, seconds: float
) -> tuple[Int[np.ndarray, " frames"], Bool[np.ndarray, " frames"]]:
    """For each frame, the first other one that is about `seconds` later, and if there is one."""
    later = times.searchsorted(times + NEARLY * seconds)
    return np.minimum(later, len(times) - 1), later < len(times)


def frame_seconds(times: Times) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else FRAME_SECONDS


def longest_step(times: Times) -> float:
    """Frames that are more seconds apart have a pause between them."""
    return max(LONGEST_BRIDGED_GAP, 2 * frame_seconds(times))


def blurred(values: np.ndarray, seconds: float, times: Times) -> np.ndarray:
    """Along the first axis, by a Gaussian of that standard deviation."""
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(np.asarray(values, float), seconds / frame_seconds(times), axis=0)


def mean_nearby(values: np.ndarray, weights: Any, seconds: float, times: Times) -> np.ndarray:
    total, weight = (blurred(x, seconds, times) for x in (values * weights, weights))
    return total / (weight + 1e-9)
