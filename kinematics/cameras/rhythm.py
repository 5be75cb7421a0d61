"""Measures how closely two views keep in step, once their clocks are matched.

Two cameras see each repetition at the same moment. Two people who exercise to one beat do not:
one is now a little ahead, and now a little behind.
"""

from typing import NamedTuple

import numpy as np

from kinematics.cameras.view import Track
from kinematics.temporal.timeline import FRAME_SECONDS, Times, blurred, frame_seconds, mean_nearby

# In seconds: the longest lag that is tried, the window in which it is found, and the average that
# is taken out first, since a tracker's error is mostly slow.
_LONGEST_LAG, _WINDOW, _SLOW = 0.5, 0.4, 0.5


class Rhythm(NamedTuple):
    lag: float
    """The mean size of the local lag in seconds, weighted by how much movement the views share."""
    gain: float
    """The share of the squared misfit that following the local lag would remove."""


def rhythm(first: Track, other: Track, times: Times, with_travel: bool) -> Rhythm:
    """Of tracks on the same axes and frames."""
    (ours, seen), (theirs, shown) = (x.signature(times, with_travel) for x in (first, other))
    both = (seen & shown)[..., None]
    some = slice(None, None, max(round(FRAME_SECONDS / frame_seconds(times)), 1))
    ours, theirs = (((x - mean_nearby(x, both, _SLOW, times)) * both)[some] for x in (ours, theirs))
    both, times = both[some], times[some]
    reach = int(_LONGEST_LAG / frame_seconds(times))
    padded, padded_seen = (np.pad(x, ((reach, reach), (0, 0), (0, 0))) for x in (theirs, both))

    def misfit(start: int) -> Times:
        """A line that the shift takes out of sight keeps its unshifted misfit."""
        frames = slice(start, start + len(times))
        shifted = np.where(padded_seen[frames] & both, padded[frames], theirs)
        return blurred(((ours - shifted) ** 2).sum((1, 2)), _WINDOW, times)

    misfits = np.stack([misfit(start) for start in range(2 * reach + 1)], -1)
    lags = abs(misfits.argmin(-1) - reach) * frame_seconds(times)
    energy = blurred((ours**2 + theirs**2).sum((1, 2)), _WINDOW, times)
    shared = (energy - misfits.min(-1)).clip(0)
    steady = misfits[:, reach].sum()
    return Rhythm(
        lag=float(shared @ lags / (shared.sum() + 1e-12)),
        gain=float((steady - misfits.min(-1).sum()) / (steady + 1e-12)),
    )
