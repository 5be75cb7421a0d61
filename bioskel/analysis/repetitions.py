"""Counts the repetitions in an angle's course."""

import numpy as np
from jaxtyping import Float, Int
from scipy.signal import find_peaks

from kinematics.recovery.timeline import Times, blurred

Course = Float[np.ndarray, " frames"]

_SMOOTHING_SECONDS, _REST_SECONDS = 0.07, 0.25
# A repetition leaves rest and returns by these degrees, and this share of a usual one.
_CLEAR_DEGREES, _CLEAR_SHARE = 12, 0.5
# A weaker one counts if it keeps the rhythm: it is this many periods from the others.
_WEAK_DEGREES, _WEAK_SHARE, _ROOM = 5, 0.1, 0.65
# One that the recording cuts off at its farthest counts if it got this share of the usual way.
_CUT_SHARE = 0.7


def _direction(course: Course, times: Times) -> int:
    """1 if the angle rises from rest. Rest is where a still start and end are, where more time is
    spent, and nearer to neutral."""
    low, high = np.percentile(course, (3, 97))
    place = (2 * (course - low) / (high - low + 1e-9) - 1).clip(-1, 1)
    ends = place[times < times[0] + _REST_SECONDS], place[times > times[-1] - _REST_SECONDS]
    at_top = sum(end.mean() * np.exp(-np.ptp(end) / 0.3) for end in ends)
    at_top += np.median(place) + (abs(low) - abs(high)) / (high - low + 1e-9) / 2
    return -1 if at_top > 0 else 1


def find_repetitions(degrees: Course, times: Times) -> Int[np.ndarray, " repetitions"]:
    """Each repetition's farthest frame."""
    course = blurred(degrees, _SMOOTHING_SECONDS, times)
    course *= _direction(course, times)
    _, whole = find_peaks(course, prominence=_CLEAR_DEGREES)
    if not len(sizes := whole["prominences"]):
        return np.zeros(0, int)
    # Weighted by size, so that neither wobbles nor one glitch decide what is usual.
    usual = np.percentile(sizes, 50, weights=sizes, method="inverted_cdf")
    # A recording may start or end within a repetition, so rest is put at both ends.
    padded = np.pad(course, 1, constant_values=np.percentile(course, 3))
    peaks, found = find_peaks(padded, prominence=max(_WEAK_DEGREES, _WEAK_SHARE * usual))
    peaks, sizes = peaks - 1, found["prominences"]
    is_cut = (peaks == 0) | (peaks == len(course) - 1)
    is_clear = sizes >= np.maximum(
        _CLEAR_DEGREES, usual * np.where(is_cut, _CUT_SHARE, _CLEAR_SHARE)
    )
    kept = peaks[is_clear]
    if len(kept) > 2:
        period, is_weak = np.median(np.diff(times[kept])), ~is_clear & ~is_cut
        for peak in peaks[is_weak][np.argsort(-sizes[is_weak])]:
            if _ROOM * period < abs(times[kept] - times[peak]).min() < period / _ROOM:
                kept = np.append(kept, peak)
    return np.sort(kept)
