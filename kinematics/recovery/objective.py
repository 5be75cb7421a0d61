"""The terms of whole-clip recovery's objective, a function for each. See docs/architecture.md.

Weights are relative to one well-tracked joint's, so the priors grow with the tracker's variance,
and a clean recording is hardly smoothed. Tracks are (time, rows, joints, components).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.costs import AngleSprings, angle_springs
from kinematics.model.rotations import dot, length
from kinematics.recovery.floor import height_above, in_stance, is_stooping
from kinematics.recovery.outliers import Outliers
from kinematics.recovery.setup import Setup
from kinematics.recovery.tape import Tape
from kinematics.recovery.tracker import Tracker
from kinematics.runtime.xla import arctan2, ramp, stored
from kinematics.temporal.clock import earlier
from kinematics.temporal.smoothing import Differences, Track, low_pass

PerJoint = Float[Array, "time rows joints"]
# Enough to carry a path across a gap.
_LEAST_SMOOTHING = 1e-3


def _by_frame(values: Float[Array, "time rows"]) -> Track:
    return values[..., None, None]


class RobustTerm(NamedTuple):
    """weight (axis weights) . Cauchy(residual / scale), for each joint of each frame."""

    weight: Track
    axis_weights: Track
    inverse_scale: Track


def _axis_weights(tracker: Tracker) -> Track:
    """The inverse of each axis's variance, relative to the mean."""
    drift = _by_frame(tracker.drift_variance)
    return (_by_frame(tracker.jitter_variance) + drift) / (
        tracker.jitter[..., None, :] ** 2 + drift
    )


def position_term(tape: Tape, outliers: Outliers, setup: Setup) -> RobustTerm:
    """c rho(p - y): each joint p is near the tracker's y, as far as that is trusted."""
    config, tracker = setup.config, tape.tracker
    weight = tape.confidence * setup.importance * jnp.maximum(outliers.trust, config.least_trust)
    variance = tracker.jitter[..., None, :] ** 2 + _by_frame(tracker.drift_variance)
    inverse_scale = jax.lax.rsqrt(config.cauchy_sigmas**2 * variance + config.cauchy_slack**2)
    return RobustTerm(weight[..., None], _axis_weights(tracker), inverse_scale)


def velocity_term(tape: Tape, outliers: Outliers, setup: Setup) -> RobustTerm:
    """v rho(dp - dy): an outlier joint's step dy from the last frame is often still reliable."""
    config, doubted = setup.config, tape.seen * (1 - outliers.trust)
    weight = config.wrong_step_weight * doubted * earlier(doubted) * jnp.exp(-outliers.jumps / 4)
    scale = config.wrong_step_sigmas * tape.tracker.jitter[..., None, :]
    return RobustTerm(weight[..., None], _axis_weights(tape.tracker), 1 / scale)


def cost_unit(tape: Tape, along: Differences, setup: Setup) -> Float[Array, "time rows"]:
    """The weight of one well-tracked joint, in the units of the user's costs. It is 1 beside 3D
    positions. With none, it is the costs' own curvature, so that pixels serve as well as metres."""
    if not setup.costs:
        return jnp.ones_like(tape.clock.seconds)
    counts = tape.information, tape.is_triangulated, tape.seen & ~tape.is_triangulated
    sums = jnp.stack([x.sum(-1) for x in counts], -1)[..., None, :]
    total, triangulated, measured = jnp.unstack(low_pass(sums, along, 2.0)[..., 0, :], axis=-1)
    return jnp.where((measured > 0) | (total <= 0), 1, total / triangulated.clip(1e-9))


def path_prior_weight(tape: Tape, setup: Setup) -> Track:
    """sigma^2: the variance of the error that is to be smoothed away."""
    config, tracker = setup.config, tape.tracker
    slow = tracker.has_slow_error * (config.slow_share * tracker.limbs.slow_error) ** 2
    strength = (config.smoothing * tracker.is_noisy) ** 2 + _LEAST_SMOOTHING
    return _by_frame((tracker.jitter_variance + slow) / tape.clock.independence * strength)


def acceleration_prior(activity: Track, setup: Setup) -> Track:
    """|p''|^2 / (g A), loose where the `activity` A, the mean squared acceleration, is high."""
    return 1 / (setup.config.acceleration_gain * activity)


def speed_prior(estimate: Track, tape: Tape, along: Differences, setup: Setup) -> Track:
    """b |p'|^2: weak, except for a foot in stance."""
    velocity = low_pass(along.velocity(estimate), along, setup.config.activity_seconds)
    stance = in_stance(estimate, velocity, tape.tracker.floor, setup)
    return setup.config.braking + setup.config.planted_braking * stance[..., None]


def floor_term(
    unaided: Track, estimate: Track, tape: Tape, along: Differences, setup: Setup
) -> PerJoint:
    """k h^2: the stiffness k against sinking under the floor, for joints that would be at `unaided`
    without it. It is fixed before the fit, since a spring that came and went would make feet
    chatter."""
    config, tracker = setup.config, tape.tracker
    depth = ramp(-height_above(unaided, tracker.floor, setup), 0.0, config.floor_depth)
    applies = tracker.floor.certainty * is_stooping(estimate, tracker.bone_lengths, setup.tree)
    stiffness = config.floor_stiffness * applies[..., None] * depth**2
    return low_pass(stiffness[..., None], along, config.activity_seconds)[..., 0]


def angle_prior(tremor: Track, activity: Track, tracker: Tracker, setup: Setup) -> AngleSprings:
    """(theta - course)^2 / w^2 + theta^2 / r^2: steady and neutral angles. `preferred` is given
    for a recent course of 1. An angle may leave its course as fast as the bone that it swings is
    shaking, or, for a depth camera, moving."""
    config, child = setup.config, setup.tree.first_child
    freedom = tremor / config.first_acceleration**2
    freedom += _by_frame(tracker.is_depth_camera) * activity / config.brisk_acceleration**2
    steadiness = _by_frame(tracker.is_noisy) * config.smoothing / (1 + freedom[..., child, :])
    variance = (
        tracker.jitter_variance
        + tracker.drift_variance
        + tracker.is_noisy * config.model_error**2
        + tracker.has_slow_error * config.real_model_error**2
        + tracker.is_depth_camera * config.depth_camera_error**2
    )
    course = jnp.ones((*tremor.shape[:-1], 3))
    return setup.angle_prior(course, _by_frame(variance), steadiness)


def bend_term(
    estimate: Track, known: Bool[Array, "time rows joints"], tracker: Tracker, setup: Setup
) -> AngleSprings:
    """m (theta - beta)^2: a depth camera's knees and elbows keep the bend beta that they show.
    Otherwise, where a hip or shoulder is seen past its limit, the limb folds to reach its end."""
    tree, middles = setup.tree, setup.tree.joints("knee", "elbow")
    above, below = tree.parents[middles], tree.first_child[middles]
    base, middle, end = (stored(estimate[..., k, :]) for k in (above, middles, below))
    upper, lower = middle - base, end - middle
    bend = arctan2(length(jnp.cross(upper, lower)) + 1e-6, dot(upper, lower))
    shown = known[..., middles] & known[..., above] & known[..., below]
    stiffness = setup.config.bend_stiffness * tracker.is_depth_camera[..., None] * shown
    places = (np.arange(len(tree))[:, None] == middles).argmax(-1).astype(np.int32)
    bend, stiffness = (stored(x)[..., places, None] for x in (bend, stiffness))
    is_held = tree.mask("knee", "elbow")[:, None] & tree.movable
    return angle_springs(estimate.shape, bend, stiffness * is_held)
