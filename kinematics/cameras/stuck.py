"""Finds where one of several trackers has lost the person, and stands still instead."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from jaxtyping import Float

from kinematics.cameras.placing import line_misses
from kinematics.cameras.view import Track
from kinematics.model.rotations import length
from kinematics.recovery.failures import movement
from kinematics.runtime.xla import ramp
from kinematics.temporal.timeline import Times, mean_nearby

# A tracker is stuck if it moves under this share of what another sees, by over these metres.
_STUCK_SHARE, _STUCK_MISS = (0.2, 0.4), (0.06, 0.12)


def stuck_frames(tracks: Sequence[Track], times: Times) -> Float[np.ndarray, "views frames"]:
    """From 0 to 1, where a view stands still while another one moves. They share their axes."""
    moving = np.array([movement(*x.adult_lines(), 0.5, times) * x.present for x in tracks])
    stuck = np.zeros(moving.shape)
    for own, other in permutations(range(len(tracks)), 2):
        misses, seen = line_misses(tracks[own], tracks[other])
        apart = mean_nearby(length(misses).sum(-1) / seen.sum(-1).clip(1), seen.any(-1), 0.5, times)
        is_slower = 1 - ramp(moving[own] / (moving[other] + 1e-9), *_STUCK_SHARE)
        stuck[own] = np.maximum(stuck[own], is_slower * ramp(apart, *_STUCK_MISS))
    return stuck
