"""Penalised least squares along time: one pentadiagonal system for each channel."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from kinematics.runtime.xla import stored
from kinematics.temporal.clock import Clock, earlier, later
from kinematics.temporal.recurrences import accumulate, solve_banded

Track = Float[Array, "time ..."]
Term = tuple[Track, Track]
"""A weight w and a pull p, for the cost w x^2 / 2 - p x."""
# Seconds over which every average fades to nothing.
_ENDLESS = 1e9


class Differences(NamedTuple):
    """Derivatives on uneven timestamps, zero where they would reach across a clip's end."""

    rate: Track  # 1 / step
    curve: Track  # 1 / the mean of the steps before and after
    duration: Track

    def velocity(self, track: Track) -> Track:
        return (track - earlier(track)) * self.rate

    def acceleration(self, velocity: Track) -> Track:
        return (later(velocity) - velocity) * self.curve


def differences(clock: Clock) -> Differences:
    """For tracks of shape (time, rows, joints, 3)."""
    step, linked = clock.step[..., None, None], clock.linked[..., None, None]
    curve = (linked & later(linked)) * 2 / (step + later(step))
    return stored(Differences(linked / step, curve, step * linked))


def smooth(along: Differences, place: Term, velocity: Term, acceleration: Term) -> Track:
    """The track whose place, velocity and acceleration cost least.

    Solve for the change from an estimate, and rounding errors shrink as the estimate improves.
    """
    back, ahead = along.rate * along.curve, later(along.rate) * along.curve
    here, c = -back - ahead, acceleration[0]
    link, drag, bend = stored(
        (velocity[0] * along.rate**2, velocity[1] * along.rate, acceleration[1])
    )
    force = place[1] + drag + here * bend + later(back * bend - drag) + earlier(ahead * bend)
    diagonal = place[0] + link + c * here**2 + later(link + c * back**2) + earlier(c * ahead**2)
    first = c * here * back + earlier(c * ahead * here) - link
    return solve_banded(diagonal, first, earlier(c * ahead * back), force)


def low_pass(track: Track, along: Differences, seconds: Array | float) -> Track:
    """The exponentially weighted mean of the past and the future, within each clip."""

    def both_ways(values: Array, backward: Array) -> Array:
        """The future lies beside the past, in reverse order, so that one loop sums both."""
        return jnp.stack([values, backward[::-1]], 1)

    def add(past: tuple[Array, Array], frame: tuple[Array, Array]) -> tuple[Array, Array]:
        return past[0] * frame[0], frame[0] * past[1] + frame[1]

    gaps = jnp.where(along.rate > 0, along.duration, _ENDLESS)
    if jnp.ndim(seconds):
        gaps, seconds = gaps / seconds, 1.0
    fades = jnp.exp(-stored(both_ways(gaps, later(gaps))) / seconds).reshape(len(track), 2, -1, 1)
    # A last channel of ones sums the weights.
    channels = track.reshape(len(track), gaps[0].size, -1)
    channels = stored(jnp.pad(channels, ((0, 0), (0, 0), (0, 1)), constant_values=1))
    past, future = jnp.unstack(accumulate(add, (fades, both_ways(channels, channels)))[1], axis=1)
    sums = past + future[::-1] - channels
    return (sums[..., :-1] / sums[..., -1:]).reshape(track.shape)
