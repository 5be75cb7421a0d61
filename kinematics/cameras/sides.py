"""Settles which side is left, where views disagree."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from kinematics.cameras.placing import Placement
from kinematics.cameras.view import Track
from kinematics.recovery.swaps import knees_bend_forward
from kinematics.temporal.timeline import Times, mean_nearby

_SECONDS = 1.0
# In votes. A back taken for a front reads as a mirror image, so such a view is the likelier wrong.
_FIRST_VIEW_BONUS, _MIRRORED_COST = 0.25, 0.6


def _vote(track: Track, mirrored: bool, times: Times) -> Times:
    """Of a track on its own axes."""
    anatomy = mean_nearby(knees_bend_forward(track.positions), track.present, _SECONDS, times)
    return 1 + anatomy - _MIRRORED_COST * mirrored


def first_is_wrong(
    tracks: Sequence[Track], placements: Sequence[Placement], mirrored: Sequence[bool], times: Times
) -> tuple[Bool[np.ndarray, " frames"], bool]:
    """The frames in which the first view's sides are outvoted, and whether it is then a mirror
    image too. `placements` are those of the other views."""
    votes = [_vote(*each, times) for each in zip(tracks, mirrored, strict=True)]
    against, is_mirror = -votes[0] - _FIRST_VIEW_BONUS, False
    heard = np.zeros(len(times), bool)
    for track, placed, vote in zip(tracks[1:], placements, votes[1:], strict=True):
        shown = track.present & tracks[0].present
        against += shown * np.where(placed.exchanged, vote, -vote)
        heard |= shown
        is_mirror |= np.linalg.det(placed.rotation) < 0 and placed.exchanged[shown].mean() > 0.5
    if not heard.any():
        return heard, False
    if is_mirror:
        is_wrong = bool(against[heard].mean() > 0)
        return np.full(len(times), is_wrong), is_wrong
    return np.interp(times, times[heard], against[heard]) > 0, False
