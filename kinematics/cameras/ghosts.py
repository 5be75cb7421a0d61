"""Finds where a tracker has lost the person, and follows furniture or stands still instead."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from jaxtyping import Bool, Float

from kinematics.cameras.placing import line_misses
from kinematics.cameras.view import Track, movement
from kinematics.model.body import HUMAN
from kinematics.model.rotations import length
from kinematics.recovery import prior
from kinematics.recovery.observation import Observation, mask_lost
from kinematics.runtime.xla import ramp
from kinematics.temporal.timeline import FRAME_SECONDS, Times, blurred, frames_after, mean_nearby

# A ghost's limbs flicker this much more than the person's did, and it goes nowhere: in a second it
# moves only so many times as far as in a frame.
_FLICKER, _PROGRESS = (1.5, 2.2), (2.0, 3.0)
# The verdict spreads over about these seconds, since the tracker is unsteady on its way there.
_SECONDS, _LIKELY = 0.7, 0.15
_LEAST_SECONDS = 2.0
# A tracker is stuck if it moves under this share of what another sees, by over these metres.
_STUCK_SHARE, _STUCK_MISS = (0.2, 0.4), (0.06, 0.12)


def ghost_frames(observation: Observation) -> Bool[np.ndarray, " frames"]:
    points, confidence = mask_lost(observation.positions, observation.confidence, HUMAN.tree)
    lines, times = prior.to_lines(points[:, prior.JOINTS]), observation.times
    seen = prior.lines_seen(confidence[:, prior.JOINTS] > 0)
    jitter, progress = (movement(lines, seen, seconds, times) for seconds in (FRAME_SECONDS, 1.0))
    later = frames_after(times, FRAME_SECONDS)[0]
    usable, lengths = (seen & seen[later])[:, prior.LIMBS], length(lines[:, prior.LIMBS])
    if not (shown := usable.any(-1)).any():
        return shown
    change = (abs(lengths[later] - lengths) * usable).sum(-1) / usable.sum(-1).clip(1)
    flicker = np.exp(mean_nearby(np.log(change + 1e-3), shown, _SECONDS, times))
    chance = ramp(flicker / np.percentile(flicker[shown], 5), *_FLICKER)
    chance *= 1 - ramp(progress / jitter, *_PROGRESS)
    is_ghost = shown & (blurred((chance > 0.5) & shown, _SECONDS, times) > _LIKELY)
    # What is brief, or nearly all that there is, is more likely a person who stands still.
    seconds = [x.mean() * np.ptp(times) for x in (is_ghost, shown & ~is_ghost)]
    return is_ghost & (seconds[0] > 1.5 * _LEAST_SECONDS) & (seconds[1] > _LEAST_SECONDS / 2)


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
