"""The half of whole-clip recovery that smooths each joint's path through time.

It runs in every round, so it keeps its tracks as planes, on which each operation is a vector loop.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from kinematics.recovery.config import RecoveryConfig
from kinematics.runtime.xla import inner, stored
from kinematics.temporal.smoothing import Differences, Track, averager, smooth

Planes = Float[Array, "time _ lanes"]
"""A track with a lane for each joint of each row."""


def planes(track: Track, joints: int) -> Planes:
    whole = jnp.broadcast_to(track, (*track.shape[:2], joints, track.shape[-1]))
    return stored(jnp.moveaxis(whole, -1, 1).reshape(len(track), track.shape[-1], -1))


def track_of(values: Planes, joints: int) -> Float[Array, "time rows joints _"]:
    return jnp.moveaxis(values.reshape(*values.shape[:2], -1, joints), 1, -1)


def planes_dot(a: Planes, b: Planes) -> Float[Array, "time 1 lanes"]:
    return inner(jnp.swapaxes(a, 0, 1), jnp.swapaxes(b, 0, 1))[:, None]


def _squared(values: Planes) -> Float[Array, "time 1 lanes"]:
    return planes_dot(values, values)


class Paths(NamedTuple):
    """The evidence on each joint's path, and the prior."""

    positions: Planes
    weights: Planes
    stepping: Planes
    """How far a joint is wrongly placed, and yet moves rightly."""
    by_axis: Planes
    """The weight of each of the noise's axes."""
    per_miss: Planes
    """One over the miss at which a joint has half its weight."""
    per_slip: Planes
    """The same for a step."""
    activity: Planes
    braking: Planes
    noise: Planes
    """The variance of the error that is to be smoothed away."""
    along: Differences

    def as_planes(self, joints: int) -> "Paths":
        return jax.tree.map(lambda track: planes(track, joints), self)

    def agreement(self, estimate: Planes) -> Planes:
        """The weight that a Cauchy loss gives each joint."""
        return stored(1 / (1 + _squared((estimate - self.positions) * self.per_miss)))

    def smoothed(
        self, estimate: Planes, model: Planes, penalty: Array | float, config: RecoveryConfig
    ) -> Planes:
        """A better `estimate`, which is also drawn to the body `model` by `penalty`."""
        along, miss = self.along, self.positions - estimate
        weights = stored(self.weights * self.agreement(estimate)) * self.by_axis
        pull = weights * miss + penalty * (model - estimate)
        # A wrongly placed limb often still moves rightly, so its steps are used while they agree.
        velocity = stored(along.velocity(estimate))
        slip = stored(along.velocity(self.positions) - velocity)
        following = self.stepping / (1 + _squared(slip * along.duration * self.per_slip))
        following = stored(config.wrong_step_weight * following * along.duration**2) * self.by_axis
        braking = self.noise * along.duration * self.braking
        stiffness = self.noise * along.duration / (config.acceleration_gain * self.activity)
        return estimate + smooth(
            along,
            (weights + penalty, pull),
            (following + braking, following * slip - braking * velocity),
            (stored(stiffness), -stiffness * along.slope_change(velocity)),
        )

    def activity_of(self, estimate: Planes, joints: int, config: RecoveryConfig) -> Planes:
        """Each joint's mean squared acceleration around each moment, so that a kick stays."""
        acceleration = self.along.slope_change(stored(self.along.velocity(estimate)))
        own = averager(self.along, config.activity_seconds)(_squared(acceleration))
        whole_body = planes(track_of(own, joints).mean(-2, keepdims=True), joints)
        return own + config.whole_body_share * whole_body
