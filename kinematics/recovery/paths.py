"""The terms on each joint's path through time, and the least squares that lowers them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from kinematics.recovery import objective
from kinematics.recovery.objective import RobustTerm
from kinematics.recovery.outliers import Outliers
from kinematics.recovery.setup import Setup
from kinematics.recovery.tape import Tape
from kinematics.runtime.planes import Planes, as_planes, as_track, planes_dot
from kinematics.runtime.xla import stored
from kinematics.temporal.smoothing import Differences, Track, differences, low_pass, smooth

_ROUNDS = 3


def _inlier_weight(term: RobustTerm, residual: Planes) -> Planes:
    """The Cauchy loss's weight in reweighted least squares."""
    scaled = residual * term.inverse_scale
    return 1 / (1 + planes_dot(scaled, scaled))


class Paths(NamedTuple):
    """All as planes, since they are used in every round."""

    targets: Planes
    position: RobustTerm
    velocity: RobustTerm
    prior_weight: Planes
    acceleration: Planes
    speed: Planes
    along: Differences

    def agreement(self, estimate: Planes) -> Planes:
        """From 1, where the estimate is at the tracker's joint, to 0."""
        return stored(_inlier_weight(self.position, estimate - self.targets))

    def retargeted(self, targets: Planes, more_weight: Planes, speed: Planes) -> "Paths":
        position = self.position._replace(weight=self.position.weight + more_weight)
        return self._replace(targets=targets, position=position, speed=speed)

    def smoothed(self, estimate: Planes, model: Planes, penalty: Array | float) -> Planes:
        """One reweighted step from `estimate`, which is also drawn to `model` by `penalty`."""
        along, prior = self.along, self.prior_weight * self.along.duration
        weight = stored(self.position.weight * self.agreement(estimate))
        pull = weight * (self.targets - estimate) + penalty * (model - estimate)
        velocity = stored(along.velocity(estimate))
        slip = stored(along.velocity(self.targets) - velocity)
        following = self.velocity.weight * _inlier_weight(self.velocity, slip * along.duration)
        following = stored(following * along.duration**2)
        braking, stiffness = prior * self.speed, stored(prior * self.acceleration)
        return estimate + smooth(
            along,
            (weight + penalty, pull),
            (following + braking, following * slip - braking * velocity),
            (stiffness, -stiffness * along.acceleration(velocity)),
        )


def path_terms(
    targets: Track, tape: Tape, outliers: Outliers, along: Differences, setup: Setup
) -> Paths:
    """With priors that `presmooth` and the speed prior have yet to refine."""
    ones = jnp.ones_like(targets[..., :1])
    paths = Paths(
        targets=targets,
        position=objective.position_term(tape, outliers, setup),
        velocity=objective.velocity_term(tape, outliers, setup),
        prior_weight=objective.path_prior_weight(tape, setup),
        acceleration=ones,
        speed=setup.config.braking * ones,
        along=along,
    )
    return as_planes(paths, len(setup.tree))


def presmooth(
    paths: Paths, start: Track, tremor: Track, tape: Tape, setup: Setup
) -> tuple[Paths, Track, Track]:
    """Smooths each path on its own, and measures how active it is, so that a kick is not smoothed
    away. Gives the paths with that acceleration prior, the smoothed joints, and their activity."""
    config, joints, along = setup.config, len(setup.tree), paths.along
    least = as_planes(config.brisk_acceleration**2 + tremor, joints)

    def with_activity(activity: Planes) -> Paths:
        return paths._replace(acceleration=objective.acceleration_prior(least + activity, setup))

    def one_round(_: Array, state: tuple[Planes, Planes]) -> tuple[Planes, Planes]:
        better = stored(with_activity(state[1]).smoothed(state[0], state[0], 0.0))
        acceleration = along.acceleration(stored(along.velocity(better)))
        own = as_track(planes_dot(acceleration, acceleration), joints)
        own = low_pass(own, differences(tape.clock), config.activity_seconds)
        return better, as_planes(own, joints)

    first = as_planes(start, joints), jnp.full_like(least, objective.VIGOROUS_ACTIVITY)
    estimate, activity = jax.lax.fori_loop(0, _ROUNDS, one_round, first)
    return with_activity(activity), stored(as_track(estimate, joints)), as_track(activity, joints)
