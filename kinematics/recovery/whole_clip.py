"""The default recovery: the most probable valid motion, given the whole clip.

It minimises a robust data term plus priors on acceleration and on angles, subject to the body
model. ADMM splits that into two easy halves: smoothing each track through time, and a projected
Gauss-Newton step on each frame. Weights are in units of 1 / (noise variance), so a clean recording
is hardly smoothed at all. docs/architecture.md writes the objective down.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from kinematics.model.forward import forward_kinematics
from kinematics.model.rotations import dot
from kinematics.model.skeleton import Pose
from kinematics.recovery.config import RecoveryConfig, Setup
from kinematics.recovery.correction import correct, seen_bends
from kinematics.recovery.detection import cauchy, is_valid, jump_surprise, trust
from kinematics.recovery.floor import floor_springs, height_above, is_stooping, planted, with_floor
from kinematics.recovery.gaps import with_middle_joints
from kinematics.recovery.smoothing import Differences, Track, differences, low_pass, smooth
from kinematics.recovery.swaps import mend_swaps
from kinematics.recovery.tape import Results, Tape, earlier, fill_gaps
from kinematics.recovery.tremor import shaking
from kinematics.recovery.uncertainty import angle_uncertainty
from kinematics.solvers.first_guess import best_guess
from kinematics.solvers.gauss_newton import take_steps
from kinematics.solvers.problem import Frames

# Enough to carry a path across a gap.
_LEAST_SMOOTHING = 1e-3


class _Evidence(NamedTuple):
    positions: Track
    weights: Float[Array, "time rows joints"]
    stepping: Float[Array, "time rows joints"]
    sigma: Float[Array, "time rows 1 3"]
    variance: Float[Array, "time rows 1 1"]
    drift: Float[Array, "time rows 1 1"]
    along: Differences


class _Paths(NamedTuple):
    """The prior on each joint's path."""

    activity: Float[Array, "time rows joints 1"]
    braking: Float[Array, "time rows joints 1"]
    noise: Float[Array, "time rows 1 1"]
    """The variance of the error that it is to smooth away."""


def _agreement(
    estimate: Track, evidence: _Evidence, config: RecoveryConfig
) -> Float[Array, "time rows joints"]:
    scale = jnp.sqrt(
        config.cauchy_sigmas**2 * (evidence.sigma**2 + evidence.drift) + config.cauchy_slack**2
    )
    return cauchy(estimate - evidence.positions, scale)


def _smooth_positions(
    estimate: Track,
    evidence: _Evidence,
    paths: _Paths,
    model: Track,
    penalty: Array,
    config: RecoveryConfig,
) -> Track:
    along = evidence.along
    by_axis = (evidence.variance + evidence.drift) / (evidence.sigma**2 + evidence.drift)
    weights = (evidence.weights * _agreement(estimate, evidence, config))[..., None] * by_axis
    targets = (weights * evidence.positions + penalty * model) / (weights + penalty + 1e-12)
    # A wrongly placed limb often still moves rightly, so its steps are used while they agree.
    velocities = along.velocity(evidence.positions)
    slip = (along.velocity(estimate) - velocities) * along.duration
    following = evidence.stepping * cauchy(slip, config.wrong_step_sigmas * evidence.sigma)
    following = config.wrong_step_weight * following[..., None] * by_axis * along.duration**2
    braking = paths.noise * along.duration * paths.braking
    stiffness = paths.noise * along.duration / (config.acceleration_gain * paths.activity)
    velocities *= following / (following + braking + 1e-15)
    return smooth(
        estimate, along, targets, weights + penalty, stiffness, following + braking, velocities
    )


def _activity(
    estimate: Track, along: Differences, config: RecoveryConfig
) -> Float[Array, "time rows joints 1"]:
    """Each joint's mean squared acceleration around each moment: a kick is not smoothed away."""
    acceleration = along.acceleration(estimate)
    own = low_pass(dot(acceleration, acceleration)[..., None], along, config.activity_seconds)
    return own + config.whole_body_share * own.mean(-2, keepdims=True)


class _Round(NamedTuple):
    pose: Pose
    placed: Track
    estimate: Track
    dual: Track


def _improve(pose: Pose, frames: Frames, setup: Setup) -> tuple[Pose, Track]:
    if setup.solver is None:
        return take_steps(pose, setup.problem(frames), 1, setup.config.damping)
    pose = setup.solver(pose, setup.problem(frames)).pose
    return pose, forward_kinematics(pose, frames.bone_lengths, setup.skeleton)


def recover_whole_clips(tape: Tape, setup: Setup) -> Results:
    config, facts = setup.config, tape.facts
    tape, swapped = mend_swaps(tape, setup)
    surprise = jump_surprise(tape, config)
    believed, seen = trust(tape, surprise, setup), tape.confidence > 0
    (filled, known), along = fill_gaps(tape), differences(tape)
    realism, fallibility, slow, share = (
        x[..., None, None]
        for x in (facts.realism, facts.fallibility, facts.sensor.slow_error, tape.share)
    )
    variance = (dot(facts.sigma, facts.sigma) / 3)[..., None, None]
    # Error too slow to show as jitter still shows in the limbs' lengths.
    drift = jnp.maximum(slow**2 / 2 - variance, 0.0)
    doubted = seen * (1 - believed)
    evidence = _Evidence(
        positions=filled,
        weights=tape.confidence * setup.importance * jnp.maximum(believed, config.least_trust),
        stepping=doubted * earlier(doubted) * jnp.exp(-surprise / 4),
        sigma=facts.sigma[..., None, :],
        variance=variance,
        drift=drift,
        along=along,
    )

    # Starting from the doubted joints themselves would confirm them.
    bridged, bridges = fill_gaps(tape._replace(confidence=tape.confidence * (believed > 0.5)))
    start = jnp.where(bridges[..., None], bridged, filled)
    tremor = shaking(filled, tape, along, config)
    least = config.least_acceleration**2 + tremor
    noise = (variance + realism * (config.slow_share * slow) ** 2) / share
    noise *= (config.smoothing * fallibility) ** 2 + _LEAST_SMOOTHING
    paths = _Paths(
        least + config.first_acceleration**2, config.braking * jnp.ones_like(least), noise
    )

    def presmooth(_: Array, carry: tuple[Track, _Paths]) -> tuple[Track, _Paths]:
        estimate = _smooth_positions(carry[0], evidence, carry[1], filled, jnp.zeros(()), config)
        credit = 1 + realism * (config.real_activity - 1)
        return estimate, paths._replace(
            activity=least + credit * _activity(estimate, along, config)
        )

    estimate, paths = jax.lax.fori_loop(0, config.smoothing_rounds, presmooth, (start, paths))

    def average(values: Array, seconds: float) -> Array:
        return low_pass(values[..., None, :], along, seconds)[..., 0, :]

    change, doubt = correct(estimate, tape.confidence * believed, known, facts, setup, average)
    change = low_pass(change, along, config.correction_seconds)
    estimate, evidence = estimate + change, evidence._replace(positions=filled + change)
    standing = planted(
        estimate,
        low_pass(along.velocity(estimate), along, config.activity_seconds),
        tape.floor,
        setup,
    )
    paths = paths._replace(braking=paths.braking + config.planted_braking * standing[..., None])
    penalty = config.penalty * (evidence.weights + config.least_penalty) * known

    completed = with_middle_joints(estimate, known, facts.bone_lengths, setup.tree)
    guess, unaided = best_guess(*completed, facts.bone_lengths, setup.skeleton)
    held_up = floor_springs(height_above(unaided, tape.floor, setup), tape.floor, setup) * known
    held_up *= is_stooping(estimate, facts.bone_lengths, setup.tree)[..., None]
    held_up = low_pass(held_up[..., None], along, config.activity_seconds)[..., 0]

    # An angle may leave its course as fast as the joint that it swings is shaking.
    swung = tremor[..., setup.tree.first_child, :] / config.first_acceleration**2
    is_depth_camera = facts.is_depth_camera[..., None, None]
    brisk = (paths.activity - least)[..., setup.tree.first_child, :] / config.brisk_acceleration**2
    swung += is_depth_camera * brisk
    steadiness = fallibility * config.smoothing / (1 + swung)
    spread = (
        variance
        + drift
        + fallibility * config.model_error**2
        + realism * config.real_model_error**2
        + is_depth_camera * config.depth_camera_error**2
    )

    seconds = config.angle_seconds + config.depth_camera_seconds * is_depth_camera
    bends = seen_bends(estimate, known & (held_up.max(-1, keepdims=True) < 0.1), facts, setup)

    def alternate(_: Array, state: _Round) -> _Round:
        course = low_pass(state.pose.angles, along, seconds)
        springs = setup.springs(course, spread, steadiness).together_with(bends)
        over = state.placed + config.over_relaxation * (state.estimate - state.placed)
        targets = with_floor(over - state.dual, penalty, held_up, tape.floor, setup)
        pose, placed = _improve(state.pose, Frames(facts.bone_lengths, targets, springs), setup)
        dual = state.dual + placed - over
        estimate = _smooth_positions(
            state.estimate, evidence, paths, placed + dual, penalty[..., None], config
        )
        return _Round(pose, placed, estimate, dual)

    first = _Round(guess, estimate, estimate, jnp.zeros_like(filled))
    # Under `grad`, each round is worked out again in place of keeping its intermediates.
    pose, placed, _, _ = jax.lax.fori_loop(
        0, config.fitting_rounds, jax.checkpoint(alternate), first
    )

    belief = believed * _agreement(placed, evidence, config)
    valid = is_valid(
        tape.confidence, belief * (doubt * facts.bone_lengths < config.gross_error), swapped
    )
    support = low_pass((belief * tape.confidence)[..., None], along, config.activity_seconds)[
        ..., 0
    ]
    unsure = variance[..., 0] / 3 / (support + config.least_trust) + ~known
    uncertainty = angle_uncertainty(pose.angles, unsure, doubt, facts.bone_lengths, setup)
    return Results(placed, pose.angles, pose.root_rotation, valid, uncertainty)
