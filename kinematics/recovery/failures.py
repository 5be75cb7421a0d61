"""Finds the frames in which a tracker has failed: it follows furniture, or gives no human shape."""

import numpy as np
from jaxtyping import Bool, Float

from kinematics.model.body import HUMAN
from kinematics.model.rotations import length
from kinematics.recovery import prior
from kinematics.recovery.observation import Observation, is_seen
from kinematics.runtime.xla import ramp
from kinematics.temporal.timeline import (
    FRAME_SECONDS,
    Times,
    blurred,
    frame_seconds,
    frames_after,
    mean_nearby,
    median,
)

Lines = Float[np.ndarray, "frames lines 3"]
LinesSeen = Bool[np.ndarray, "frames lines"]

# A ghost is a skeleton that the tracker sees in furniture. Its limbs flicker this much more than
# the person's did, and it goes nowhere: in a second, only so many times as far as in a frame.
_FLICKER, _PROGRESS = (1.5, 2.2), (2.0, 3.0)
# The verdict spreads over about these seconds, since the tracker is unsteady on its way there.
_SECONDS, _LIKELY = 0.7, 0.15
_LEAST_SECONDS = 2.0
# Limbs are no longer the person's if their lengths are off by this mean natural logarithm,
# averaged over these seconds.
_MISSHAPEN, _SHAPE_SECONDS = 0.5, 0.3


def failed_frames(observation: Observation) -> Bool[np.ndarray, " frames"]:
    """For one NumPy clip. Set their confidence to 0, and recovery marks them as absent."""
    positions, times, confidence, _ = observation
    failed = np.zeros(len(times), bool)
    if times[-1] - times[0] < _LEAST_SECONDS:
        return failed
    seen = prior.lines_seen(is_seen(positions, confidence, HUMAN.tree)[:, prior.JOINTS])
    if len(frames := np.flatnonzero(seen.any(-1))) > 1:
        seen, times, points = seen[frames], times[frames], positions[np.ix_(frames, prior.JOINTS)]
        lines = np.where(seen[..., None], prior.to_lines(np.nan_to_num(points)), 0)
        is_ghost = _follows_furniture(lines, seen, times)
        failed[frames] = is_ghost | _is_misshapen(lines, seen & ~is_ghost[:, None], times)
    return failed


def movement(lines: Lines, seen: LinesSeen, seconds: float, times: Times) -> Times:
    """How far the lines typically go in so many `seconds`, around each moment."""
    later, exists = frames_after(times, seconds)
    usable = seen & seen[later] & exists[:, None]
    steps = (length(lines[later] - lines) * usable).sum(-1) / np.maximum(usable.sum(-1), 1)
    return np.exp(mean_nearby(np.log(steps + 1e-4), usable.any(-1), 0.7, times))


def _follows_furniture(lines: Lines, seen: LinesSeen, times: Times) -> Bool[np.ndarray, " frames"]:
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
    seconds = [x.sum() * frame_seconds(times) for x in (is_ghost, shown & ~is_ghost)]
    return is_ghost & (seconds[0] > 1.5 * _LEAST_SECONDS) & (seconds[1] > _LEAST_SECONDS / 2)


def _is_misshapen(lines: Lines, seen: LinesSeen, times: Times) -> Bool[np.ndarray, " frames"]:
    """Judged against the person's own limbs, whatever their build."""
    sizes, seen = np.log(length(lines[:, prior.LIMBS]) + 0.01), seen[:, prior.LIMBS]
    shown = seen.sum(-1) >= seen.shape[1] / 2
    errors = (abs(sizes - median(sizes, seen)).clip(0, 1) * seen).sum(-1) / seen.sum(-1).clip(1)
    is_failed = shown & (mean_nearby(errors, shown, _SHAPE_SECONDS, times) > _MISSHAPEN)
    # Where most frames are so, there is no usual shape to go by.
    return is_failed & (2 * is_failed.sum() < shown.sum())
