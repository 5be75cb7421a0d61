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
# Over these seconds, tremor has a negative autocorrelation in this range or past it.
_TREMOR_SECONDS, _OPPOSITION = 0.9, (0.24, 0.44)


def tremor_activity(
    track: Track, tape: Tape, along: Differences, config: RecoveryConfig
) -> Float[Array, "time rows joints 1"]:
    """The squared acceleration of each joint's steady oscillation, where it has one."""
    tracker, fast = tape.tracker, track - low_pass(track, along, _FAST_SECONDS)
    fast -= low_pass(fast, along, _FAST_SECONDS)
    power = dot(fast, fast)[..., None]
    # Only the direction counts, so that one large fault weighs no more than any other frame.
    heading = fast / jnp.sqrt(power + tracker.jitter_variance[..., None, None])

    def likeness(seconds: float) -> Array:
        lag = seconds / tape.clock.step
        whole = jnp.floor(lag)
        then = (jnp.arange(len(track))[:, None] - whole.astype(int))[..., None, None]
        after, before = (jnp.take_along_axis(heading, then - k, 0, mode="clip") for k in (0, 1))
        past = after + (lag - whole)[..., None, None] * (before - after)
        # Jitter alone is opposite to itself a frame later, and a clip's start has no past.
        counts = ramp(lag, 1.0, 2.0) * ramp(tape.clock.seconds, 1.5 * seconds, 2 * seconds)
        return dot(heading, past) * counts[..., None]

    opposition = -low_pass(
        jnp.stack([likeness(each) for each in _HALF_PERIODS], -1), along, _TREMOR_SECONDS
    )
    is_shaking = ramp(opposition.max(-1, keepdims=True), *_OPPOSITION)
    is_unknown = tracker.has_slow_error - tracker.is_depth_camera - tracker.is_video
    share = config.fast_share * is_unknown + config.video_fast_share * tracker.is_video
    credit = config.tremor_gain * is_shaking + share[..., None, None]
    return credit * low_pass(power, along, _POWER_SECONDS) * (2 * np.pi * _HERTZ) ** 4
