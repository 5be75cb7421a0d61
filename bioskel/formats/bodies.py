"""Gathers the bodies that a multi-person tracker reports frame by frame."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from bioskel.recording import check_size


class Sighting(NamedTuple):
    frame: int
    body: Hashable
    values: np.ndarray


def gather_bodies(sightings: Sequence[Sighting], frames: int, metre: float = 1) -> np.ndarray:
    """(bodies, frames, joints, values), NaN where unseen, the most seen body first.

    Trackers give a person a new identity after losing them, so an identity that starts
    within half a metre of where an earlier one ended continues it.
    """
    if not sightings:
        raise ValueError("no body in any frame")
    by_identity: dict[Hashable, list[Sighting]] = {}
    for sighting in sightings:
        by_identity.setdefault(sighting.body, []).append(sighting)
    people: list[list[Sighting]] = []
    for track in by_identity.values():
        earlier = next((p for p in people if _continues(p[-1], track[0], metre)), None)
        if earlier is None:
            people.append(track)
            check_size(len(people), frames, len(track[0].values))
        else:
            earlier.extend(track)
    gathered = np.full((len(people), frames, *sightings[0].values.shape), np.nan)
    for body, track in zip(gathered, sorted(people, key=len, reverse=True), strict=True):
        body[[each.frame for each in track]] = [each.values for each in track]
    return gathered


def _continues(last: Sighting, first: Sighting, metre: float) -> bool:
    gap = np.linalg.norm(last.values[0, :3] - first.values[0, :3])
    return last.frame < first.frame and bool(gap < metre / 2)
