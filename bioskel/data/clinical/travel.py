"""Gives back its travel to a body that the tracker holds in one place."""

import numpy as np
from jaxtyping import Float

from kinematics import joints
from kinematics.recovery.floor import HIPS_HELD
from kinematics.temporal.timeline import Times, blurred, longest_step

Points = Float[np.ndarray, "frames 23 3"]

_AT_ORIGIN = 0.04
# Each foot's two joints, and what else may bear weight, with the flesh under each in metres.
_SUPPORTS = np.array(
    [*joints("ankle", "foot").reshape(2, 2).T, *joints("knee", "hand", "hip")[:, None].repeat(2, 1)]
)
_FLESH = np.array([0.0, 0.0, *[-0.04] * 6])
# A support that is higher by this many metres bears e times less.
_BEARING = 0.02
_ROUNDS, _STEADY_SECONDS, _SLIP = 4, 0.15, 0.5


def is_hip_centred(positions: Points) -> bool:
    """Some trackers hold the hips at a set height or distance in place of the origin."""
    hips = positions[:, joints("hip")].mean(1)
    is_held = np.sqrt(2 * hips.var(0).sum()) < np.mean(HIPS_HELD)
    return bool(is_held and (abs(np.median(hips, 0)) < _AT_ORIGIN).sum() >= 2)


def travel_from_feet(positions: Points, times: Times) -> Float[np.ndarray, "frames 3"]:
    """The shift that keeps the lowest part on the floor, and whatever bears weight in its place."""
    shift = np.zeros((len(times), 3))
    if len(times) > 1:
        supports, steps = positions[:, _SUPPORTS].mean(2), np.diff(times)[:, None]
        heights = (supports[1:, :, 2] + supports[:-1, :, 2]) / 2 - _FLESH
        bearing = lowness = np.exp((heights.min(-1, keepdims=True) - heights) / _BEARING)
        speeds = np.diff(supports, axis=0) / steps[..., None]
        # A swinging foot passes low too, but it disagrees with how the body was just moving.
        for _ in range(_ROUNDS):
            slip = (bearing[..., None] * speeds).sum(1) / bearing.sum(1, keepdims=True)
            misses = speeds - blurred(slip, _STEADY_SECONDS, times)[:, None]
            bearing = lowness / (1 + (misses**2).sum(-1) / _SLIP**2) ** 2
        is_linked = steps <= longest_step(times)
        shift[1:] = -(slip * steps * is_linked).cumsum(0)
    shift[:, 2] = -positions[..., 2].min(-1)
    return shift
