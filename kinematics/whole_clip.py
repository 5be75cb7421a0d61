"""The default recovery: the most probable valid motion, given the whole clip.

It minimises a robust data term plus priors on acceleration and on angles, subject to the body
model. ADMM splits that into two easy halves: smoothing each track through time, and a projected
Gauss-Newton step on each frame. Weights are in units of 1 / (noise variance), so a clean recording
is hardly smoothed at all. docs/recovery.md says how the constants were chosen.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from kinematics.detection import jump_surprise, trust
from kinematics.first_guess import first_guess
from kinematics.gauss_newton import descend
from kinematics.objective import Objective
from kinematics.priors import IMPORTANCE, RANGE, WOBBLE
from kinematics.rotations import dot
from kinematics.skeleton import Pose, joints
from kinematics.smoothing import Differences, Track, differences, low_pass, smooth
from kinematics.swaps import mend_swaps
from kinematics.tape import Solved, Tape, earlier, fill_gaps

_SMOOTHING_ROUNDS = 3
_FITTING_ROUNDS = 10

# A joint this far from the estimate has half its weight: in noise sigmas, plus metres.
_CAUCHY_SIGMAS, _CAUCHY_SLACK = 3.3, 0.03
_LEAST_TRUST = 0.01
_WRONG_STEP_WEIGHT, _WRONG_STEP_SIGMAS = 0.9, 3.0
# The acceleration prior's density, in seconds, for each m^2/s^4 of activity nearby.
_ACCELERATION_GAIN = 0.017
_LEAST_ACCELERATION, _FIRST_ACCELERATION = 1.0, 10.0
_ACTIVITY_SECONDS, _ANGLE_SECONDS = 0.06, 0.055
_WHOLE_BODY_SHARE = 0.2
# A weak prior on speed, in s/m^2, so that a joint lost for long does not sail away.
_BRAKING = 1.2
_PENALTY, _LEAST_PENALTY, _OVER_RELAXATION = 0.55, 0.1, 1.5
_MODEL_ERROR = 0.005
_LIMBS = joints("elbow", "wrist", "knee", "ankle")


class _Evidence(NamedTuple):
    positions: Track
    weights: Float[Array, "time rows 23"]
    stepping: Float[Array, "time rows 23"]
    sigma: Float[Array, "time rows 1 3"]
    variance: Float[Array, "time rows 1 1"]
    drift: Float[Array, "time rows 1 1"]
    along: Differences


def _cauchy(miss: Track, scale: Array) -> Float[Array, "time rows 23"]:
    return 1 / (1 + dot(miss / scale, miss / scale))


def _agreement(estimate: Track, evidence: _Evidence) -> Float[Array, "time rows 23"]:
    scale = jnp.sqrt(_CAUCHY_SIGMAS**2 * (evidence.sigma**2 + evidence.drift) + _CAUCHY_SLACK**2)
    return _cauchy(estimate - evidence.positions, scale)


def _smooth_positions(
    estimate: Track, evidence: _Evidence, activity: Array, model: Track, penalty: Array
) -> Track:
    along, by_axis = evidence.along, evidence.variance / evidence.sigma**2
    weights = (evidence.weights * _agreement(estimate, evidence))[..., None] * by_axis
    targets = (weights * evidence.positions + penalty * model) / (weights + penalty + 1e-12)
    # A wrongly placed limb often still moves rightly, so its steps are used while they agree.
    velocities = along.velocity(evidence.positions)
    slip = (along.velocity(estimate) - velocities) * along.duration
    following = evidence.stepping * _cauchy(slip, _WRONG_STEP_SIGMAS * evidence.sigma)
    following = _WRONG_STEP_WEIGHT * following[..., None] * by_axis * along.duration**2
    braking = evidence.variance * along.duration * _BRAKING
    stiffness = evidence.variance * along.duration / (_ACCELERATION_GAIN * activity)
    velocities *= following / (following + braking + 1e-20)
    return smooth(
        estimate, along, targets, weights + penalty, stiffness, following + braking, velocities
    )


def _activity(estimate: Track, along: Differences) -> Float[Array, "time rows 23 1"]:
    """Each joint's mean squared acceleration around each moment: a kick is not smoothed away."""
    acceleration = along.acceleration(estimate)
    own = low_pass(dot(acceleration, acceleration)[..., None], along, _ACTIVITY_SECONDS)
    return own + _WHOLE_BODY_SHARE * own.mean(-2, keepdims=True) + _LEAST_ACCELERATION**2


class _Round(NamedTuple):
    pose: Pose
    placed: Track
    estimate: Track
    dual: Track


def recover_whole_clips(tape: Tape, limits: Float[Array, "23 3 2"]) -> Solved:
    tape, swapped = mend_swaps(tape)
    surprise = jump_surprise(tape)
    believed, seen = trust(tape, surprise), tape.confidence > 0
    filled, known = fill_gaps(tape)
    along = differences(tape)
    variance = (dot(tape.sigma, tape.sigma) / 3)[..., None, None]
    # Error too slow to show as jitter still shows in the limbs' lengths.
    scatter = (tape.bone_spread[..., _LIMBS] ** 2).mean(-1)[..., None, None]
    drift = jnp.maximum(scatter / 2 - variance, 0.0)
    doubted = seen * (1 - believed)
    evidence = _Evidence(
        positions=filled,
        weights=tape.confidence * IMPORTANCE * jnp.maximum(believed, _LEAST_TRUST),
        stepping=doubted * earlier(doubted) * jnp.exp(-surprise / 4),
        sigma=tape.sigma[..., None, :],
        variance=variance,
        drift=drift,
        along=along,
    )

    def presmooth(_: Array, carry: tuple[Track, Array]) -> tuple[Track, Array]:
        estimate = _smooth_positions(carry[0], evidence, carry[1], filled, jnp.zeros(()))
        return estimate, _activity(estimate, along)

    # Starting from the doubted joints themselves would confirm them.
    bridged, bridges = fill_gaps(tape._replace(confidence=tape.confidence * (believed > 0.5)))
    start = jnp.where(bridges[..., None], bridged, filled)
    activity = jnp.full((*seen.shape, 1), _FIRST_ACCELERATION**2)
    estimate, activity = jax.lax.fori_loop(0, _SMOOTHING_ROUNDS, presmooth, (start, activity))

    penalty = (_PENALTY * (evidence.weights + _LEAST_PENALTY) * known)[..., None]
    steady, relaxed = ((variance + drift + _MODEL_ERROR**2) / x**2 for x in (WOBBLE, RANGE))

    def alternate(_: Array, state: _Round) -> _Round:
        preferred = low_pass(state.pose.angles, along, _ANGLE_SECONDS) * steady / (steady + relaxed)
        over = state.placed + _OVER_RELAXATION * (state.estimate - state.placed)
        objective = Objective(
            over - state.dual, penalty[..., 0], tape.bone_lengths, preferred, steady + relaxed
        )
        pose, placed = descend(state.pose, objective, limits, steps=1)
        dual = state.dual + placed - over
        estimate = _smooth_positions(state.estimate, evidence, activity, placed + dual, penalty)
        return _Round(pose, placed, estimate, dual)

    first = _Round(first_guess(estimate, known, limits), estimate, estimate, jnp.zeros_like(filled))
    end = jax.lax.fori_loop(0, _FITTING_ROUNDS, alternate, first)
    valid = (tape.confidence >= 0.5) & (believed * _agreement(end.placed, evidence) > 0.25)
    return Solved(end.pose, end.placed, valid & ~swapped)
