"""Finds the clock and the camera that join two recordings, and pairs off their people."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinematics.cameras.judging import (
    MOST_PLACE,
    MOST_POSE,
    Mismatch,
    could_be_one_person,
    gap_between,
    judge,
)
from kinematics.cameras.placing import Placement, follow_sides, line_misses, place
from kinematics.cameras.timing import Timing, best_leads, settle
from kinematics.cameras.view import View

_MOST_ANCHORS = 4
# In metres: two people's pelvises cannot stay this close.
_SAME_PLACE = 0.25


class Match(NamedTuple):
    timing: Timing
    placement: Placement
    pairs: dict[int, int]
    """For each of the other recording's bodies that is one of the first's, which."""
    is_sure: bool
    """False if there is too little movement to show that the take and the offset are right."""


def _pairing_cost(first: View, other: View, timing: Timing, placed: Placement) -> float:
    """From 0 to 1, which means that they are two people."""
    track, travel = other.at(timing.own_times), first.travels and other.travels
    gap = gap_between(first.track, placed.apply(track), travel)
    cost = min(max(gap.pose / MOST_POSE, gap.place / MOST_PLACE), 1.0)
    # Two bodies in one place are one person, however badly tracked. Others have to agree.
    if cost < 1 and not (travel and gap.place < _SAME_PLACE):
        own_sides = follow_sides(first.track, track, placed, first.times)
        return cost if could_be_one_person(first, other, timing, own_sides) else 1.0
    return cost


def match(
    first: Sequence[View],
    other: Sequence[View],
    near: float | None = None,
    witnesses: Sequence[Sequence[View]] = (),
) -> Match:
    """Of two recordings' bodies. One pair of them sets the clock and the camera for all.

    Args:
        near: About when `other` begins, on `first`'s clock.
        witnesses: For each of `first`, the other cameras' views that have been matched to it.
    """
    pairs = list(product(range(len(first)), range(len(other))))
    found = {(a, b): best_leads(first[a], other[b], near) for a, b in pairs}
    anchors = sorted(filter(found.get, pairs), key=lambda pair: -found[pair][0].score)
    if not anchors:
        raise Mismatch(
            "they show no limb in common" if near is None else "they do not overlap at that offset"
        )
    options, refusals = [], []
    for a, b in anchors[:_MOST_ANCHORS]:
        timing, times = settle(first[a], other[b], found[a, b]), first[a].times
        track = other[b].at(timing.own_times)
        travel = first[a].travels and other[b].travels
        try:
            if not line_misses(first[a].track, track.exchanged(timing.lead.exchanged))[1].any():
                raise Mismatch("they have too few frames in common")
            placed = place(
                first[a].track, track, times, timing.lead.rotation, timing.lead.exchanged, travel
            )
            is_sure = judge(first[a], other[b], timing, placed, witnesses[a] if witnesses else ())
        except Mismatch as refusal:
            refusals.append(refusal)
            continue
        # People who move in step are told apart by their places.
        costs = np.reshape(
            [_pairing_cost(first[i], other[k], timing, placed) for i, k in pairs],
            (len(first), len(other)),
        )
        costs[a, b] = min(costs[a, b], 0.99)
        rows, columns = linear_sum_assignment(costs)
        chosen = {int(k): int(i) for i, k in zip(rows, columns, strict=True) if costs[i, k] < 1}
        total = costs[rows, columns].sum() + (not is_sure)
        options.append((total, Match(timing, placed, chosen, is_sure)))
    if not options:
        raise refusals[0]
    return min(options, key=lambda option: option[0])[1]
