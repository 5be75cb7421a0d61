"""Counts the repetitions in an angle's time series."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.signal import find_peaks

from kinematics.temporal.timeline import Times, blurred, frame_seconds

Course = Float[np.ndarray, " frames"]

_SMOOTHING_SECONDS, _REST_SECONDS = 0.07, 0.25
# A clear repetition is a peak whose prominence is at least these degrees, and this share of the
# median prominence.
_CLEAR_DEGREES, _CLEAR_SHARE = 12, 0.5
# The same two bounds for a weak peak. It counts only if it keeps the rhythm: the nearest kept peak
# is between _ROOM and 1 / _ROOM periods away.
_WEAK_DEGREES, _WEAK_SHARE, _ROOM = 5, 0.1, 0.65
# Before the first clear peak and after the last, a weak one needs this share of the median
# prominence. Less is the person getting into or out of position.
_OUTER_SHARE = 0.25
# A peak in the first or last frame counts if it has this share of the median prominence.
_CUT_SHARE = 0.7
# Left and right make the same movement if their ranges overlap by this share of their union.
_SAME_RANGE = 0.5
# Sides that alternate, as in a walk, have no resting end. So their maxima are the peaks unless
# `_rests_at_top` scores more than this.
_NO_REST = 0.75


def _rests_at_top(courses: Float[np.ndarray, "frames sides"], times: Times) -> float:
    """A score that is positive if the angle rests at its maximum. The evidence for the resting end:
    a still start and finish, where most time is spent, and which is nearer to zero."""
    low, high = np.percentile(courses, (3, 97))
    place = (2 * (courses - low) / (high - low + 1e-9) - 1).clip(-1, 1)
    ends = place[times < times[0] + _REST_SECONDS], place[times > times[-1] - _REST_SECONDS]
    at_top = sum(end.mean() * np.exp(-np.ptp(end) / 0.3) for end in ends)
    return float(at_top + np.median(place) + (abs(low) - abs(high)) / (high - low + 1e-9) / 2)


def peak_directions(sides: Sequence[tuple[Course, Times]]) -> list[int]:
    """For one angle, or its left and right: 1 if it rises from rest, and -1 if it falls. Sides
    that make the same movement get the same."""
    courses = [(blurred(degrees, _SMOOTHING_SECONDS, times), times) for degrees, times in sides]
    votes = [_rests_at_top(course[:, None], times) for course, times in courses]
    if len(courses) == 2:
        (left, times), (right, other_times) = courses
        both = np.c_[left, np.interp(times, other_times, right)]
        lows, highs = np.percentile(both, (3, 97), axis=0)
        if highs.min() - lows.max() > _SAME_RANGE * (highs.max() - lows.min()):
            by_turns = (both - both.mean(0)).prod(-1).sum() < 0
            votes = [_rests_at_top(both, times) - _NO_REST * by_turns] * 2
    return [-1 if vote > 0 else 1 for vote in votes]


def find_repetitions(
    degrees: Course, times: Times, direction: int | None = None
) -> Int[np.ndarray, " repetitions"]:
    """Each repetition's farthest frame."""
    direction = direction or peak_directions([(degrees, times)])[0]
    course = direction * blurred(degrees, _SMOOTHING_SECONDS, times)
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
        is_weak &= ((kept[0] < peaks) & (peaks < kept[-1])) | (sizes > _OUTER_SHARE * usual)
        for peak in peaks[is_weak][np.argsort(-sizes[is_weak])]:
            if _ROOM * period < abs(times[kept] - times[peak]).min() < period / _ROOM:
                kept = np.append(kept, peak)
    # Smoothing moves a lopsided peak by a frame or two.
    reach = round(_SMOOTHING_SECONDS / frame_seconds(times))
    near = (np.sort(kept)[:, None] + np.arange(-reach, reach + 1)).clip(0, len(course) - 1)
    return near[np.arange(len(near)), (direction * degrees[near]).argmax(-1)]
