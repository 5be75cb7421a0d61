"""Tells shaking from jitter and from faults, so that smoothing does not take it away."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.rotations import dot
from kinematics.recovery.config import RecoveryConfig
from kinematics.recovery.tape import Tape
from kinematics.runtime.xla import ramp
from kinematics.temporal.smoothing import Differences, Track, low_pass

# What is left of a track after its mean over these seconds is taken away twice is fast movement.
_FAST_SECONDS, _HERTZ, _POWER_SECONDS = 0.05, 6.0, 0.25
# Half a period, for 7.5, 5 and 3.75 Hz. Shaking is opposite to itself after one of these.
_HALF_PERIODS = np.array([2, 3, 4]) / 30
# Usual frame rates fall exactly on the thresholds below, where rounding would decide.
_TIE = 1.002


def tremor_activity(
    track: Track, tape: Tape, along: Differences, config: RecoveryConfig
) -> Float[Array, "time rows joints 1"]:
    """The squared acceleration of each joint's steady oscillation, where it has one."""
    fast = track - low_pass(track, along, _FAST_SECONDS)
    fast -= low_pass(fast, along, _FAST_SECONDS)
    power = dot(fast, fast)[..., None]
    # Only the direction counts, so that one large fault weighs no more than any other frame.
    heading = fast / jnp.sqrt(
        power + dot(tape.tracker.jitter, tape.tracker.jitter)[..., None, None] / 3
    )

    def likeness(seconds: float) -> Array:
        then = jnp.arange(len(track))[:, None] - jnp.round(_TIE * seconds / tape.clock.step).astype(
            int
        )
        before = jnp.take_along_axis(heading, then[..., None, None], axis=0, mode="clip")
        return dot(heading, before) * (tape.clock.seconds > _TIE * 1.5 * seconds)[..., None]

    opposition = -low_pass(
        jnp.stack([likeness(each) for each in _HALF_PERIODS], -1), along, config.tremor_seconds
    )
    is_shaking = ramp(
        opposition.max(-1, keepdims=True), config.least_opposition, config.least_opposition + 0.1
    )
    credit = (
        config.tremor_gain * is_shaking + config.fast_share * tape.tracker.is_video[..., None, None]
    )
    return credit * low_pass(power, along, _POWER_SECONDS) * (2 * np.pi * _HERTZ) ** 4
