"""Finds, from the movement alone, which moment of one view is which moment of another."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from kinematics.cameras.search import NEAR_SECONDS, Lead, doubt, grid, leads
from kinematics.cameras.view import Lines, LinesSeen, View
from kinematics.temporal.timeline import Times, blurred, mean_nearby

_BEYOND_DOUBT = 0.8
# Between 15, 24, 25, 30, 50, 60 and 120 frames a second.
_USUAL_RATIOS = np.array([6 / 5, 5 / 4, 5 / 3, 2, 2.5, 4])
_FINE_STEP, _STEPS_A_MOVE = 1 / 60, 4
# How far a clock may wander from a steady one, in seconds; what a fine step of that costs; and the
# share of the steady clock's misfit that it must get below.
_WANDER, _WANDER_COST, _WANDER_GAIN = 1.2, 0.05, 0.8
_NEGLIGIBLE, _SLOW_SECONDS = 0.01, 0.15


class Timing(NamedTuple):
    lead: Lead
    own_times: Times
    """The other view's time at each of the first view's frames."""
    start: float
    """When, on the first view's clock, the other one begins."""
    wanders: bool
    """Frames were dropped without a timestamp to say so, or the clocks drift apart."""
    rivals: tuple[float, ...]
    """Other starts that fit about as well, as in a repeated exercise."""


def _other_rates(first: View, other: View) -> Float[np.ndarray, " rates"]:
    """Evenly spaced times were not measured, and the rate that they imply may be wrong."""
    steps = [np.diff(view.times) for view in (first, other)]
    if min(map(len, steps)) < 2 or all(np.ptp(each) > 0.01 * each.mean() for each in steps):
        return np.zeros(0)
    spacing = np.clip(NEAR_SECONDS / min(each.sum() for each in steps), 0.01, 0.15)
    faster = np.r_[(1 + spacing) ** np.arange(1, 10), _USUAL_RATIOS]
    return np.r_[faster, 1 / faster]


def best_leads(first: View, other: View, near: float | None = None) -> list[Lead]:
    """The best first. There are none if the views show no part of the body in common."""
    found = list(leads(first, other, 1.0, near))
    if not found or found[0].score < _BEYOND_DOUBT:
        found += [x for rate in _other_rates(first, other) for x in leads(first, other, rate, near)]
    return sorted(found, key=lambda lead: -lead.score)


def _misfits(
    ours: tuple[Lines, LinesSeen], theirs: tuple[Lines, LinesSeen], reach: int
) -> Float[np.ndarray, "frames shifts"]:
    """Robust, about 1 where the views are unrelated, and NaN where they do not overlap. `theirs`
    has `reach` more frames at each end."""
    (lines, seen), columns = ours, []
    scale = (lines**2).sum() / max(seen.sum(), 1) + 1e-6
    for shift in range(2 * reach + 1):
        other, shown = (x[shift : shift + len(lines)] for x in theirs)
        miss, both = lines - other, seen & shown
        each = np.log1p(np.einsum("flk,flk->fl", miss, miss) / scale)
        columns.append((each * both).sum(-1) / np.where(both.any(-1), both.sum(-1), np.nan))
    return np.stack(columns, -1, dtype=np.float32)


def _cheapest_path(
    costs: Float[np.ndarray, "moves shifts"],
) -> tuple[Int[np.ndarray, " moves"], float]:
    """Viterbi's. Time never runs backwards, so a move changes the shift by less than its length."""
    shifts = np.arange(costs.shape[1])
    change = abs(shifts[:, None] - shifts)
    moving = np.where(change < _STEPS_A_MOVE, _WANDER_COST * change, np.inf)
    total, came_from = costs[0], np.zeros(costs.shape, np.int16)
    for move in range(1, len(costs)):
        ways = total + moving
        came_from[move] = ways.argmin(-1)
        total = costs[move] + ways[shifts, came_from[move]]
    path = [int(total.argmin())]
    for move in range(len(costs) - 1, 0, -1):
        path.append(came_from[move, path[-1]])
    return np.array(path[::-1]), float(total.min())


def settle(first: View, other: View, found: list[Lead]) -> Timing:
    """Takes the best lead to a fraction of a frame."""
    lead, moments = found[0], grid(first, _FINE_STEP)
    travel = first.travels and other.travels
    ours = first.at(moments).signature(moments, travel)

    def own_times(times: Times) -> Times:
        return other.times[0] + lead.rate * (times - lead.start)

    def misfits(shift: Times, reach: int, slow: float | None) -> np.ndarray:
        """Of movement about its `slow` course, or about its mean."""
        padded = moments[0] + _FINE_STEP * np.arange(-reach, len(moments) + reach)
        track = other.at(own_times(padded + np.pad(shift, reach, "edge")))
        lines, seen = track.exchanged(lead.exchanged).signature(padded, travel)
        theirs = (lines @ lead.rotation.T, seen)
        common = (ours[1] & seen[reach : len(seen) - reach])[..., None]
        changes = []
        for (lines, seen), start in ((ours, 0), (theirs, reach)):
            course = (lines[start : start + len(common)] * common).sum(0) / common.sum(0).clip(1)
            if slow:
                course = mean_nearby(lines, seen[..., None], slow, moments)
            changes.append(((lines - course) * seen[..., None], seen))
        return _misfits(changes[0], changes[1], reach)

    reach, shift = round(_WANDER / _FINE_STEP), np.zeros(len(moments))
    costs = misfits(shift, reach, None)[::_STEPS_A_MOVE]
    shared = np.flatnonzero(np.isfinite(costs[:, reach]))
    wanders = False
    if len(shared) > 1:
        steady = costs[shared, reach]
        path, cost = _cheapest_path(
            np.where(np.isnan(costs[shared]), steady[:, None], costs[shared])
        )
        nearby = costs[shared, reach - _STEPS_A_MOVE : reach + _STEPS_A_MOVE + 1]
        level = np.where(np.isnan(nearby), steady[:, None], nearby).sum(0).min()
        if wanders := bool(cost + _NEGLIGIBLE * len(shared) < _WANDER_GAIN * level):
            shift = np.interp(np.arange(len(moments)), shared * _STEPS_A_MOVE, path - reach)
            shift = _FINE_STEP * blurred(shift, _SLOW_SECONDS, moments)

    # A tracker's error is mostly slow, so the fast part of the movement places the last frames.
    reach = 2 * _STEPS_A_MOVE
    costs = misfits(shift, reach, _SLOW_SECONDS)
    totals = costs[np.isfinite(costs).all(-1)].sum(0, float)
    if 0 < (best := int(totals.argmin())) < 2 * reach:
        before, here, after = totals[best - 1 : best + 2]
        shift += _FINE_STEP * (best - reach + (before - after) / (2 * (before - 2 * here + after)))

    margin = doubt(lead.overlap) / 2
    rivals = [x for x in found[1:] if x.rate == lead.rate and x.score > lead.score - margin]
    return Timing(
        lead=lead,
        own_times=own_times(first.times + np.interp(first.times, moments, shift)),
        start=lead.start - float(np.interp(lead.start, moments + shift, shift)),
        wanders=wanders,
        rivals=tuple(float(rival.start) for rival in rivals),
    )
