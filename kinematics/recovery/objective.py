"""The terms of whole-clip recovery's objective, a function for each. See docs/architecture.md.

Weights are relative to one well-tracked joint's, so the priors grow with the tracker's variance,
and a clean recording is hardly smoothed. Tracks are (time, rows, joints, components).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from kinematics.costs import AngleSprings, angle_springs
from kinematics.model.rotations import dot, length
from kinematics.model.skeleton import Pose
from kinematics.recovery.floor import in_stance
from kinematics.recovery.kinds import TrackerKind
from kinematics.recovery.outliers import LEAST_TRUST, Outliers
from kinematics.recovery.setup import Setup
from kinematics.recovery.tape import Tape
from kinematics.recovery.tracker import Tracker
from kinematics.runtime.xla import arctan2, ramp, stored
from kinematics.temporal.clock import earlier
from kinematics.temporal.smoothing import Differences, Track, low_pass

PerJoint = Float[Array, "time rows joints"]
# Enough to carry a path across a gap.
_LEAST_SMOOTHING = 1e-3
# Radians of bend, between which a limb stops being nearly straight.
_NEARLY_STRAIGHT = (0.35, 0.7)
# A foot is short, and so shows its angle less surely.
_ANKLE_SHARE = 0.35
VIGOROUS_ACTIVITY = 15.0**2
"""In m^2/s^4: what smoothing assumes before it has measured any."""


def _by_frame(values: Float[Array, "time rows"]) -> Track:
    return values[..., None, None]


class RobustTerm(NamedTuple):
    """weight Cauchy(residual / scale), for each joint of each frame."""

    weight: Track
    inverse_scale: Track


def position_term(tape: Tape, outliers: Outliers, setup: Setup) -> RobustTerm:
    """c rho(p - y): each joint p is near the tracker's y, as far as that is trusted."""
    config, tracker = setup.config, tape.tracker
    least = LEAST_TRUST + config.real_outlier_weight * tracker.has_slow_error[..., None]
    weight = tape.confidence * setup.importance * (least + (1 - least) * outliers.trust)
    variance = _by_frame(tracker.jitter_variance + tracker.drift_variance)
    inverse_scale = jax.lax.rsqrt(config.cauchy_sigmas**2 * variance + config.slack**2)
    return RobustTerm(weight[..., None], inverse_scale)


def velocity_term(tape: Tape, outliers: Outliers, setup: Setup) -> RobustTerm:
    """v rho(dp - dy): an outlier joint's step dy from the last frame is often still reliable."""
    config, doubted = setup.config, tape.seen * (1 - outliers.trust)
    weight = config.wrong_step_weight * doubted * earlier(doubted) * jnp.exp(-outliers.jumps / 4)
    scale = 2 * config.jump_sigmas * _by_frame(jnp.sqrt(tape.tracker.jitter_variance))
    return RobustTerm(weight[..., None], 1 / scale)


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
    return _by_frame(
        (tracker.jitter_variance / tape.independence + slow / tape.clock.independence) * strength
    )


def acceleration_prior(activity: Track, setup: Setup) -> Track:
    """|p''|^2 / (g A), loose where the `activity` A, the mean squared acceleration, is high."""
    return 1 / (setup.config.acceleration_gain * activity)


def speed_prior(estimate: Track, tape: Tape, along: Differences, setup: Setup) -> Track:
    """b |p'|^2: weak, except for a foot in stance."""
    velocity = low_pass(along.velocity(estimate), along, setup.config.activity_seconds)
    stance = in_stance(estimate, velocity, tape.tracker.floor, setup.tree)
    return setup.config.braking + setup.config.planted_braking * stance[..., None]


def angle_prior(tremor: Track, activity: Track, tracker: Tracker, setup: Setup) -> AngleSprings:
    """(theta - course)^2 / w^2 + theta^2 / r^2: steady and neutral angles. `preferred` is given
    for a recent course of 1. An angle may leave its course as fast as the bone that it swings is
    shaking, or, for a depth camera, moving."""
    config, child = setup.config, setup.tree.first_child
    freedom = tremor / VIGOROUS_ACTIVITY
    freedom += _by_frame(tracker.is_depth_camera) * activity / config.brisk_acceleration**2
    steadiness = _by_frame(tracker.is_noisy) * config.smoothing / (1 + freedom[..., child, :])
    is_coarse = tracker.is_depth_camera + tracker.is_video * tracker.is_a(TrackerKind.MEDIAPIPE)
    variance = (
        tracker.jitter_variance
        + tracker.drift_variance
        + tracker.has_slow_error * config.real_model_error**2
        + is_coarse * config.one_camera_error**2
    )
    course = jnp.ones((*tremor.shape[:-1], 3))
    return setup.angle_prior(course, _by_frame(variance), steadiness)


def bend_term(
    guess: Pose,
    estimate: Track,
    activity: Track,
    known: Bool[Array, "time rows joints"],
    tracker: Tracker,
    setup: Setup,
) -> AngleSprings:
    """m (theta - beta)^2: a real tracker's knees, elbows and ankles keep the bend beta that they
    steadily show. Otherwise a limb that is tracked 1.5% too short would fold by 20 degrees."""
    tree, config = setup.tree, setup.config
    above, below = tree.parent_or_self, tree.first_child
    upper = stored(estimate - estimate[..., above, :])
    lower = stored(upper[..., below, :])
    seen = arctan2(length(jnp.cross(upper, lower)) + 1e-6, dot(upper, lower))
    # The guess's angle has a sign, but is too small where a hip or shoulder is past its limits.
    is_hinge = tree.mask("knee", "elbow")
    share = stored(is_hinge * ramp(seen, *_NEARLY_STRAIGHT))[..., None]
    bend = guess.angles + share * (seen[..., None] - guess.angles)
    # Other trackers' bones have the right length on average, which helps to place a fast limb.
    # They also see the feet, which a depth camera mostly guesses.
    is_other = 1 - tracker.is_depth_camera[..., None]
    haste = is_other * activity[..., 0] / config.brisk_acceleration**2
    shown = tracker.has_slow_error[..., None] * (known & known[..., above] & known[..., below])
    held = shown * (is_hinge + _ANKLE_SHARE * is_other * tree.mask("ankle")) / (1 + haste)
    stiffness = config.bend_stiffness * stored(held)[..., None] * tree.movable
    return angle_springs(estimate.shape, bend, stiffness)
