"""Keeps each body one person, when a tracker exchanges or renews its ids."""

from dataclasses import dataclass
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from bioskel.errors import FileFault
from bioskel.io.tracks import check_size
from kinematics import joints, median, shows_body

Bodies = Float[np.ndarray, "bodies frames 23 3"]
# For each person and frame, the tracker's slot that holds them, or -1.
Sources = Int[np.ndarray, "people frames"]

_FOLLOWED = joints("head", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_LIMB_STARTS, _LIMB_ENDS = (
    joints("shoulder", "elbow", "hip", "knee"),
    joints("elbow", "wrist", "knee", "ankle"),
)
# Metres, and metres a second: how far someone may be from where they were last seen.
_NEAR, _FASTEST = 0.5, 3.0
_SAME_ID_DISCOUNT = 0.5
# Two sizes are one person's within this share, plus what the limbs' lengths scatter.
_SIZE_TOLERANCE, _METRES_PER_SIZE = 0.05, 5.0
_BRIEF_SECONDS = 0.5
_SHARED_PLACE = 0.2
_MOST_PEOPLE_AMONG_GHOSTS = 2
# A second body is a ghost if it moves this much less than the first, or is seen this much less.
_GHOST_MOVEMENT, _GHOST_PRESENCE = 0.05, 0.2


class _Stretch(NamedTuple):
    """Frames in which one slot surely holds one person."""

    start: int
    stop: int
    slot: int
    identity: int
    limbs: Float[np.ndarray, "8"]
    scatter: float


@dataclass
class _Person:
    last: _Stretch
    longest: _Stretch
    source: Int[np.ndarray, " frames"]


def _apart(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The typical distance between two poses' joints; infinite if they share none."""
    distances = np.linalg.norm(a[..., _FOLLOWED, :] - b[..., _FOLLOWED, :], axis=-1)
    count = np.isfinite(distances).sum(-1)
    return np.where(count > 0, np.nansum(distances, -1) / np.maximum(count, 1), np.inf)


def _stretches(bodies: Bodies, identities: np.ndarray, shown: np.ndarray) -> list[_Stretch]:
    step = _apart(bodies[:, 1:], bodies[:, :-1])
    goes_on = shown[:, 1:] & shown[:, :-1] & (identities[:, 1:] == identities[:, :-1])
    if len(bodies) > 1:
        goes_on &= step < _NEAR
    for a, b in permutations(range(len(bodies)), 2):
        crossed = _apart(bodies[a, 1:], bodies[b, :-1]) < _SAME_ID_DISCOUNT * step[a]
        goes_on[[a, b]] &= ~crossed
    found = []
    for slot, (body, linked) in enumerate(zip(bodies, goes_on, strict=True)):
        starts = np.flatnonzero(shown[slot] & ~np.r_[False, linked])
        stops = np.flatnonzero(shown[slot] & ~np.r_[linked, False]) + 1
        limbs = np.linalg.norm(body[:, _LIMB_STARTS] - body[:, _LIMB_ENDS], axis=-1)
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            usual = median(limbs[start:stop])
            scatter = median((np.abs(limbs[start:stop] - usual) / (usual + 1e-9)).ravel())
            # A few frames say little about how much a tracker's lengths scatter.
            scatter = np.nan_to_num(scatter) + _SIZE_TOLERANCE / (stop - start)
            found.append(_Stretch(start, stop, slot, identities[slot, start], usual, scatter))
    return sorted(found, key=lambda stretch: (stretch.start, stretch.slot))


def _cost(person: _Person, new: _Stretch, bodies: Bodies, times: np.ndarray) -> float:
    """In metres; infinite if `new` cannot be this person."""
    last, longest = person.last, person.longest
    if last.stop > new.start:
        return np.inf
    elapsed = times[new.start] - times[last.stop - 1]
    distance = float(_apart(bodies[last.slot, last.stop - 1], bodies[new.slot, new.start]))
    resized = abs(np.nan_to_num(median(np.log((new.limbs + 1e-9) / (longest.limbs + 1e-9)))))
    excess = max(resized - _SIZE_TOLERANCE - 2 * (new.scatter + longest.scatter), 0.0)
    reach = _NEAR + _FASTEST * elapsed
    cost = (
        min(distance, 2 * reach) / (1 + elapsed) + _METRES_PER_SIZE * excess + min(elapsed, 1) / 10
    )
    if new.identity == last.identity:
        return _SAME_ID_DISCOUNT * cost + (_NEAR if distance > reach else 0.0)
    goes_straight_on = elapsed < _BRIEF_SECONDS and distance < _NEAR
    return cost if goes_straight_on or (distance < reach and not excess) else np.inf


def _copied_slots(
    bodies: Bodies, shown: Bool[np.ndarray, "bodies frames"]
) -> Bool[np.ndarray, " bodies"]:
    """CTR-GCN's NTU-120 files fill a lone person's second slot with a copy of the first."""
    copies = np.zeros(len(bodies), bool)
    for a, b in combinations(np.flatnonzero(shown.any(-1)), 2):
        copies[b] |= np.array_equal(bodies[a], bodies[b], equal_nan=True)
    return copies


def follow_people(
    bodies: Bodies, times: Float[np.ndarray, " frames"], identities: np.ndarray | None
) -> tuple[Sources, list[str]]:
    """Joins the tracker's stretches into people, by where they are and how tall.

    Without `identities`, each slot is one. People come in the order of their first ids.
    """
    shown, slots = shows_body(bodies), np.arange(len(bodies))[:, None]
    ids = slots + np.zeros(shown.shape, int) if identities is None else identities
    if len(bodies) == 1 and np.ptp(ids[shown]) == 0:
        return np.zeros(shown.shape, int), []
    from scipy.optimize import linear_sum_assignment

    copies = _copied_slots(bodies, shown)
    shown = shown & ~copies[:, None]
    people: list[_Person] = []
    by_start: dict[int, list[_Stretch]] = {}
    for stretch in _stretches(bodies, ids, shown):
        by_start.setdefault(stretch.start, []).append(stretch)
    changes = 0
    for group in by_start.values():
        costs = np.array([[_cost(p, new, bodies, times) for p in people] for new in group])
        rows, columns = linear_sum_assignment(np.minimum(costs, 1e6))
        chosen = {r: people[c] for r, c in zip(rows, columns, strict=True) if costs[r, c] < np.inf}
        for row, new in enumerate(group):
            if (person := chosen.get(row)) is None:
                people.append(person := _Person(new, new, np.full(len(times), -1)))
                check_size(len(people), len(times), 1)
            changes += int(new.identity != person.last.identity)
            person.source[new.start : new.stop], person.last = new.slot, new
            person.longest = max(person.longest, new, key=lambda each: each.stop - each.start)
    sources = np.array([person.source for person in people])
    first = (sources >= 0).argmax(-1)
    order = np.argsort(ids[sources[np.arange(len(sources)), first], first], kind="stable")
    notes = [f"people followed across {changes} change{'s' * (changes > 1)} of id"] * (changes > 0)
    return sources[order], notes + ["a copy of a person left out"] * bool(copies.any())


def real_people(bodies: Bodies) -> list[int]:
    """Kinect sees bodies in furniture. The real ones move most."""
    presence = shows_body(bodies).sum(-1)
    movement = np.array([np.nansum(np.linalg.norm(b - median(b), axis=-1)) for b in bodies])
    first, *others = np.argsort(-movement, kind="stable").tolist()
    real: Bool[np.ndarray, " bodies"] = movement >= _GHOST_MOVEMENT * movement[first]
    real &= presence >= _GHOST_PRESENCE * presence[first]
    return [first, *(body for body in others if real[body])][:_MOST_PEOPLE_AMONG_GHOSTS]


def refuse_batch(bodies: Bodies) -> None:
    """A first axis may count clips, not people. People do not stand inside each other."""
    centres = np.array([median(np.swapaxes(body[:, _FOLLOWED], 0, 1)) for body in bodies])
    for a, b in permutations(range(len(bodies)), 2):
        if median(np.linalg.norm(centres[a] - centres[b], axis=-1)) < _SHARED_PLACE:
            raise FileFault(
                f"its {len(bodies)} bodies stand inside each other, so it looks like a batch of "
                "clips; save each alone, or if they are people, as an .npz with 'present' too"
            )
