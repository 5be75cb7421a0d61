"""Gathers the bodies that a multi-person tracker reports frame by frame, under its own ids."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bioskel.errors import FileFault
from bioskel.io.tracks import check_size

Identities = Int[np.ndarray, "bodies frames"]


class Sighting(NamedTuple):
    frame: int
    body: Hashable
    values: np.ndarray


def assign_slots(
    frame: Int[np.ndarray, " rows"], identity: Int[np.ndarray, " rows"], frames: int, joints: int
) -> tuple[Int[np.ndarray, " rows"], Identities]:
    """Each row's slot, and each slot's identity in each frame, or -1. Trackers renew identities
    without end, so one that is over leaves its slot to the next."""
    count = identity.max() + 1
    first, last, slot = np.full(count, frames), np.full(count, -1), np.zeros(count, int)
    np.minimum.at(first, identity, frame)
    np.maximum.at(last, identity, frame)
    ends: list[int] = []
    for each in np.argsort(first, kind="stable")[: (last >= 0).sum()]:
        slot[each] = next((k for k, end in enumerate(ends) if end < first[each]), len(ends))
        ends[slot[each] : slot[each] + 1] = [last[each]]
        check_size(len(ends), frames, joints)
    identities = np.full((len(ends), frames), -1)
    identities[slot[identity], frame] = identity
    return slot[identity], identities


def gather_bodies(
    sightings: Sequence[Sighting], frames: int
) -> tuple[Float[np.ndarray, "bodies frames joints values"], Identities]:
    """NaN where a slot is empty."""
    if not sightings:
        raise FileFault("no body in any frame")
    shape = sightings[0].values.shape
    if odd := next((each for each in sightings if each.values.shape != shape), None):
        raise FileFault(f"frame {odd.frame} has {len(odd.values)} joints, and others {shape[0]}")
    codes: dict[Hashable, int] = {}
    seen: dict[tuple[int, Hashable], int] = {}
    identity = []
    for each in sightings:
        # An id that stands twice in one frame is two bodies.
        seen[each.frame, each.body] = repeat = seen.get((each.frame, each.body), 0) + 1
        identity.append(codes.setdefault((each.body, repeat), len(codes)))
    frame = np.array([each.frame for each in sightings])
    slot, identities = assign_slots(frame, np.array(identity), frames, shape[0])
    gathered = np.full((len(identities), frames, *shape), np.nan)
    gathered[slot, frame] = [each.values for each in sightings]
    return gathered, identities
