"""Decides whether two views show one person in one take, and pairs off several people."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinematics.fusion.placing import Placement, line_misses, place
from kinematics.fusion.search import doubt
from kinematics.fusion.timing import Timing, best_leads, settle
from kinematics.fusion.view import Track, View
from kinematics.model.rotations import length
from kinematics.recovery import prior
from kinematics.temporal.timeline import frame_seconds

# The score that shows one take. A small overlap was picked from many, and has to score more.
_CONVINCING, _SMALL_OVERLAP, _SMALL_OVERLAP_COST = 0.35, 0.5, 1.5
# Short or still recordings prove nothing, and are let through unless they disagree: by their
# score's upper bound, by so many times their scatter, or by so many metres in pose or in place.
_LEAST_OVERLAP, _POSSIBLE, _MOST_SCATTERS, _MOST_POSE, _MOST_PLACE = 0.55, 0.7, 3.8, 0.29, 0.6
# Two trackers give one person's arms and legs in proportions that differ by up to this share.
_PROPORTIONS = 0.22
_MOST_ANCHORS = 4


class Mismatch(ValueError):
    """Two recordings cannot be fused. The message says why."""


class Match(NamedTuple):
    timing: Timing
    placement: Placement
    pairs: dict[int, int]
    """For each of the other recording's bodies that is one of the first's, which."""
    is_sure: bool
    """False if there is too little movement to show that the take and the offset are right."""


class _Gap(NamedTuple):
    """Root mean squares, in metres."""

    pose: float
    movement: float
    """What is left of that about its mean."""
    place: float


def _gap(first: Track, other: Track, both_travel: bool) -> _Gap:
    misses, seen = line_misses(first, other)
    if not seen.any():
        return _Gap(np.inf, np.inf, np.inf)
    means = misses.sum(0) / seen.sum(0).clip(1)[:, None]
    pose, movement = (np.sqrt((x[seen] ** 2).sum(-1).mean()) for x in (misses, misses - means))
    apart = length(first.pelvis - other.pelvis)[seen.any(-1)]
    return _Gap(pose, movement, both_travel * np.sqrt((apart**2).mean()))


def _proportions_differ(first: View, other: View) -> bool:
    lengths = np.stack([view.track.line_lengths()[prior.LIMBS] for view in (first, other)])
    if not (lengths > 0).all():
        return False
    arms, legs = lengths.reshape(2, 2, -1).sum(-1).T
    allowed = _PROPORTIONS + (first.scatter + other.scatter) / lengths.mean()
    return bool(abs(np.diff(np.log(arms / legs))[0]) > allowed)


def _judge(first: View, other: View, timing: Timing, gap: _Gap) -> bool:
    """Whether the match is sure. Raises Mismatch if it is not even possible."""
    lead = timing.lead
    shorter = min(
        view.track.present.sum() * frame_seconds(view.times) / rate
        for view, rate in ((first, 1.0), (other, lead.rate))
    )
    share = lead.overlap / shorter
    if _proportions_differ(first, other):
        raise Mismatch("they show different people: arms and legs are in other proportions")
    if lead.score > _CONVINCING + _SMALL_OVERLAP_COST * max(_SMALL_OVERLAP - share, 0):
        return True
    scatters = gap.movement / np.hypot(first.scatter, other.scatter)
    could_be_alike = (
        lead.score + 2 * doubt(lead.overlap) > _POSSIBLE or scatters < _MOST_SCATTERS / 2
    )
    agrees = scatters < _MOST_SCATTERS and gap.pose < _MOST_POSE and gap.place < _MOST_PLACE
    if not (could_be_alike and agrees and share > _LEAST_OVERLAP):
        raise Mismatch(
            "they show different takes or people: at no offset do the movements agree "
            f"(at best, limbs are {100 * gap.pose:.0f} cm apart over {lead.overlap:.1f} s)"
        )
    return False


def match(first: Sequence[View], other: Sequence[View], near: float | None = None) -> Match:
    """Of two recordings' bodies. One pair of them sets the clock and the camera for all."""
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
        tracks = [view.at(timing.own_times) for view in other]
        travel = first[a].travels and other[b].travels
        try:
            if not line_misses(first[a].track, tracks[b].exchanged(timing.lead.exchanged))[1].any():
                raise Mismatch("they have too few frames in common")
            placed = place(
                first[a].track,
                tracks[b],
                times,
                timing.lead.rotation,
                timing.lead.exchanged,
                travel,
            )
            gaps = {(i, k): _gap(first[i].track, placed.apply(tracks[k]), travel) for i, k in pairs}
            is_sure = _judge(first[a], other[b], timing, gaps[a, b])
        except Mismatch as refusal:
            refusals.append(refusal)
            continue
        # A cost under 1 is a pair. People who move in step are told apart by their places.
        costs = np.reshape(
            [max(gap.pose / _MOST_POSE, gap.place / _MOST_PLACE) for gap in gaps.values()],
            (len(first), len(other)),
        ).clip(0, 1)
        costs[a, b] = min(costs[a, b], 0.99)
        rows, columns = linear_sum_assignment(costs)
        chosen = {int(k): int(i) for i, k in zip(rows, columns, strict=True) if costs[i, k] < 1}
        total = costs[rows, columns].sum() + (not is_sure)
        options.append((total, Match(timing, placed, chosen, is_sure)))
    if not options:
        raise refusals[0]
    return min(options, key=lambda option: option[0])[1]
