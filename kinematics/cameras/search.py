"""Tries every lag and rotation between two views at once, for the few that might be right."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import fft
from scipy.ndimage import maximum_filter1d

from kinematics.cameras.placing import nearest_orthogonal
from kinematics.cameras.view import Lines, LinesSeen, View
from kinematics.temporal.timeline import Times

STEP = 1 / 15
NEAR_SECONDS = 0.3
_SHORTEST_OVERLAP, _SHORTEST_SHARE, _MOST_LEADS = 2.0, 0.7, 5
# A correlation over t seconds is as uncertain as one of this many times t samples.
_SAMPLES_A_SECOND = 2.0
# In metres: movement smaller than this proves nothing, however alike.
_STILL = 0.004
# Exchanged sides and a reflection, with what each reading costs in the logarithm of the misfit.
_READINGS = {(False, False): 0.0, (True, True): 0.3, (True, False): 0.2, (False, True): 0.6}
# In Fisher's z, for a frame rate other than the stated one.
_RATE_COST = 0.15


class Lead(NamedTuple):
    """One way in which two views may fit."""

    score: float
    """A lower bound on Fisher's z of the two movements' correlation."""
    start: float
    """When, on the first view's clock, the other one begins."""
    rate: float
    """The other's seconds for each of the first's."""
    rotation: Float[np.ndarray, "3 3"]
    """To the first view's axes. It may include a reflection."""
    exchanged: bool
    overlap: float


class _Sums(NamedTuple):
    """At each lag, over the lines that both views see."""

    poses: Float[np.ndarray, "lags 3 3"]
    movements: Float[np.ndarray, "lags 3 3"]
    """The same covariance, about each line's mean."""
    squares: Float[np.ndarray, "2 lags"]
    spreads: Float[np.ndarray, "2 lags"]
    frames: Float[np.ndarray, " lags"]


def doubt(seconds: np.ndarray | float) -> np.ndarray:
    """Two standard errors of Fisher's z."""
    return 2 / np.sqrt(_SAMPLES_A_SECOND * seconds + 1)


def grid(view: View, step: float) -> Times:
    return view.times[0] + step * np.arange(int(np.ptp(view.times) / step + 0.01) + 1)


def _correlate(first: tuple[Lines, LinesSeen], other: tuple[Lines, LinesSeen]) -> _Sums:
    lags = len(first[0]) + len(other[0]) - 1
    size = fft.next_fast_len(lags, real=True)
    total = _Sums._make([*np.zeros((2, lags, 3, 3)), *np.zeros((2, 2, lags)), np.zeros(lags)])
    for line in range(first[0].shape[1]):
        ours, theirs = (
            np.c_[lines[:, line], seen[:, line], (lines[:, line] ** 2).sum(-1)]
            for lines, seen in (first, other)
        )
        spectra = fft.rfft(ours, size, 0)[:, :, None] * fft.rfft(theirs[::-1], size, 0)[:, None]
        sums = fft.irfft(spectra, size, 0)[:lags]
        count, totals = sums[:, 3, 3].round(), np.stack([sums[:, :3, 3], sums[:, 3, :3]])
        means, least = totals / np.maximum(count, 1)[:, None], _STILL**2 * np.maximum(count, 1)
        squares = np.stack([sums[:, 4, 3], sums[:, 3, 4]]) + least
        total.poses[:] += sums[:, :3, :3]
        total.movements[:] += sums[:, :3, :3] - totals[0][:, :, None] * means[1][:, None]
        total.squares[:] += squares
        total.spreads[:] += squares - (totals * means).sum(-1)
        total.frames[:] = np.maximum(total.frames, count)
    return total


def leads(first: View, other: View, rate: float, near: float | None = None) -> Iterator[Lead]:
    """The best few at this rate. With `near`, only those in which `other` starts about then."""
    times, own_times = grid(first, STEP), grid(other, rate * STEP)
    travel, track = first.travels and other.travels, other.at(own_times)
    ours = first.at(times).signature(times, travel)
    starts = times[0] + STEP * (np.arange(len(times) + len(own_times) - 1) + 1 - len(own_times))
    by_sides = [
        _correlate(ours, track.exchanged(sides).signature(own_times / rate, travel))
        for sides in (False, True)
    ]

    # The poses tell how a view is turned, and the movements whether that lag is right.
    readings = []
    for (exchanged, reflected), cost in _READINGS.items():
        sums = by_sides[exchanged]
        rotation = nearest_orthogonal(sums.poses, reflected)
        misfit = 1 - 2 * (rotation * sums.poses).sum((1, 2)) / sums.squares.sum(0)
        likeness = (rotation * sums.movements).sum((1, 2)) / np.sqrt(sums.spreads.prod(0))
        price = np.log(misfit) + cost * (1 + doubt(sums.frames * STEP)) + 100 * (sums.frames < 1)
        readings.append((price, rotation, likeness, sums.frames, np.full(len(starts), exchanged)))
    prices, *rest = map(np.stack, zip(*readings, strict=True))
    rotation, likeness, frames, sides = (x[prices.argmin(0), np.arange(len(starts))] for x in rest)

    shorter = min(ours[1].any(-1).sum(), track.present.sum())
    allowed = frames >= max(min(_SHORTEST_OVERLAP / STEP, _SHORTEST_SHARE * shorter), 1)
    allowed &= near is None or abs(starts - near) <= NEAR_SECONDS
    score = np.arctanh(likeness) - doubt(frames * STEP * min(rate, 1)) - _RATE_COST * (rate != 1)
    score[~allowed] = -np.inf
    widest = maximum_filter1d(score, 1 + 2 * round(NEAR_SECONDS / STEP))
    peaks = np.flatnonzero(allowed & (score == widest))
    for k in peaks[np.argsort(-score[peaks])[:_MOST_LEADS]]:
        yield Lead(score[k], starts[k], rate, rotation[k], bool(sides[k]), frames[k] * STEP)
