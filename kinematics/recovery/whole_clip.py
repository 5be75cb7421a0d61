"""The default recovery: the most probable valid motion, given the whole clip.

It minimises a robust data term plus priors on acceleration and on angles, subject to the body
model. ADMM splits that into two easy halves: smoothing each track through time, and a projected
Gauss-Newton step on each frame. Weights are in units of 1 / (noise variance), so a clean recording
is hardly smoothed at all. docs/architecture.md writes the objective down.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from kinematics.costs import AngleSprings, PointTargets
from kinematics.model.forward import forward_kinematics
from kinematics.model.rotations import dot
from kinematics.model.skeleton import Pose
from kinematics.recovery.config import Setup
from kinematics.recovery.correction import correct, seen_bends
from kinematics.recovery.detection import is_valid, jump_surprise, trust
from kinematics.recovery.floor import (
    floor_springs,
    height_above,
    is_stooping,
    planted,
    with_floor,
)
from kinematics.recovery.gaps import with_middle_joints
from kinematics.recovery.paths import Paths, Planes, planes, planes_dot, track_of
from kinematics.recovery.swaps import mend_swaps
from kinematics.recovery.tape import Results, Tape, earlier, fill_gaps
from kinematics.recovery.tremor import shaking
from kinematics.recovery.uncertainty import angle_uncertainty
from kinematics.runtime.tiles import Tiles
from kinematics.runtime.xla import stored
from kinematics.solvers.first_guess import best_guess
from kinematics.solvers.gauss_newton import take_steps
from kinematics.solvers.problem import Frames
from kinematics.temporal.smoothing import Track, averager, differences, low_pass

# Enough to carry a path across a gap.
_LEAST_SMOOTHING = 1e-3


class _Body(NamedTuple):
    """What the fit of each frame keeps from round to round."""

    bone_lengths: Float[Array, "time rows joints"]
    weights: Float[Array, "time rows joints 3 3"]
    springs: AngleSprings
    """As they are for angles whose recent course is zero."""
    course_share: Float[Array, "time rows joints 3"]
    """How far each spring follows that course."""
    up: Planes
    floor_level: Planes
    floor_share: Planes

    def lifted(self, targets: Planes) -> Planes:
        """Targets under the floor are raised by its share of the way."""
        sunk = stored(jnp.maximum(self.floor_level - planes_dot(targets, self.up), 0))
        return stored(targets + self.floor_share * sunk * self.up)


def _improve(pose: Pose, frames: Frames, setup: Setup) -> tuple[Pose, Track]:
    if setup.solver is None:
        return take_steps(pose, setup.problem(frames), 1, setup.config.damping)
    pose = setup.solver(pose, setup.problem(frames)).pose
    return pose, forward_kinematics(pose, frames.bone_lengths, setup.skeleton)


class _Round(NamedTuple):
    pose: Pose
    """In tiles."""
    placed: Planes
    estimate: Planes
    dual: Planes


def _alternate(
    guess: Pose,
    estimate: Planes,
    paths: Paths,
    penalty: Planes,
    body: _Body,
    recent: Callable[[Track], Track],
    setup: Setup,
) -> tuple[Pose, Planes]:
    """ADMM. `recent` gives the angles' recent course."""
    config, joints, tiles = setup.config, len(setup.tree), Tiles(guess.angles.shape[:2])
    lengths, weights, stiffness = stored(tiles.split((*body[:2], body.springs.stiffness)))

    def one_round(number: Array, state: _Round) -> _Round:
        course = recent(tiles.join(state.pose.angles))
        over = state.placed + config.over_relaxation * (state.estimate - state.placed)
        preferred = body.springs.preferred + body.course_share * course
        targets = track_of(body.lifted(over - state.dual), joints)
        targets, preferred = tiles.split((targets, stored(preferred)))
        frames = Frames(lengths, PointTargets(targets, weights), AngleSprings(preferred, stiffness))
        pose, points = tiles.map(partial(_improve, setup=setup), state.pose, frames)
        placed = planes(tiles.join(points), joints)
        dual = stored(state.dual + placed - over)
        estimate = jax.lax.cond(
            number + 1 < config.fitting_rounds,
            lambda: paths.smoothed(state.estimate, placed + dual, penalty, config),
            lambda: state.estimate,
        )
        return _Round(pose, placed, estimate, dual)

    first = _Round(tiles.split(guess), estimate, estimate, jnp.zeros_like(estimate))
    # Under `grad`, each round is worked out again in place of keeping its intermediates.
    last = jax.lax.fori_loop(0, config.fitting_rounds, jax.checkpoint(one_round), first)
    return tiles.join(last.pose), last.placed


def recover_whole_clips(tape: Tape, setup: Setup) -> Results:
    config, facts, joints = setup.config, tape.facts, len(setup.tree)
    tape, swapped = mend_swaps(tape, setup)
    surprise = jump_surprise(tape, config)
    believed, seen = trust(tape, surprise, setup), tape.confidence > 0
    (filled, known), along = fill_gaps(tape), differences(tape)
    nearby = averager(along, config.activity_seconds)
    realism, fallibility, slow, share = (
        x[..., None, None]
        for x in (facts.realism, facts.fallibility, facts.sensor.slow_error, tape.share)
    )
    sigma, variance = (
        facts.sigma[..., None, :],
        (dot(facts.sigma, facts.sigma) / 3)[..., None, None],
    )
    # Error too slow to show as jitter still shows in the limbs' lengths.
    drift = jnp.maximum(slow**2 / 2 - variance, 0.0)
    doubted, tremor = seen * (1 - believed), shaking(filled, tape, along, config)
    weights = tape.confidence * setup.importance * jnp.maximum(believed, config.least_trust)
    least = config.least_acceleration**2 + tremor
    noise = (variance + realism * (config.slow_share * slow) ** 2) / share
    paths = Paths(
        positions=filled,
        weights=weights[..., None],
        stepping=(doubted * earlier(doubted) * jnp.exp(-surprise / 4))[..., None],
        by_axis=(variance + drift) / (sigma**2 + drift),
        per_miss=jax.lax.rsqrt(
            config.cauchy_sigmas**2 * (sigma**2 + drift) + config.cauchy_slack**2
        ),
        per_slip=1 / (config.wrong_step_sigmas * sigma),
        activity=least + config.first_acceleration**2,
        braking=config.braking * jnp.ones_like(least),
        noise=noise * ((config.smoothing * fallibility) ** 2 + _LEAST_SMOOTHING),
        along=along,
    ).as_planes(joints)

    # Starting from the doubted joints themselves would confirm them.
    bridged, bridges = fill_gaps(tape._replace(confidence=tape.confidence * (believed > 0.5)))
    start = planes(jnp.where(bridges[..., None], bridged, filled), joints)
    base, credit = (planes(x, joints) for x in (least, 1 + realism * (config.real_activity - 1)))

    def presmooth(_: Array, state: tuple[Planes, Planes]) -> tuple[Planes, Planes]:
        better = paths._replace(activity=state[1]).smoothed(state[0], state[0], 0.0, config)
        return better, base + credit * paths.activity_of(stored(better), joints, config)

    start, activity = jax.lax.fori_loop(
        0, config.smoothing_rounds, presmooth, (start, paths.activity)
    )
    estimate = stored(track_of(start, joints))

    def average(values: Array, seconds: float) -> Array:
        return low_pass(values[..., None, :], along, seconds)[..., 0, :]

    change, doubt = correct(estimate, tape.confidence * believed, known, facts, setup, average)
    change = low_pass(change, along, config.correction_seconds)
    estimate = stored(estimate + change)
    standing = planted(estimate, nearby(along.velocity(estimate)), tape.floor, setup)
    paths = paths._replace(
        positions=planes(filled + change, joints),
        activity=activity,
        braking=planes(config.braking + config.planted_braking * standing[..., None], joints),
    )
    penalty = config.penalty * (weights + config.least_penalty) * known

    completed = with_middle_joints(estimate, known, facts.bone_lengths, setup.tree)
    guess, unaided = best_guess(*completed, facts.bone_lengths, setup.skeleton)
    held_up = floor_springs(height_above(unaided, tape.floor, setup), tape.floor, setup) * known
    held_up *= is_stooping(estimate, facts.bone_lengths, setup.tree)[..., None]
    held_up = nearby(held_up[..., None])[..., 0]

    # An angle may leave its course as fast as the joint that it swings is shaking.
    swung = tremor[..., setup.tree.first_child, :] / config.first_acceleration**2
    is_depth_camera = facts.is_depth_camera[..., None, None]
    brisk = track_of(activity - base, joints)[..., setup.tree.first_child, :]
    swung += is_depth_camera * brisk / config.brisk_acceleration**2
    steadiness = fallibility * config.smoothing / (1 + swung)
    spread = (
        variance
        + drift
        + fallibility * config.model_error**2
        + realism * config.real_model_error**2
        + is_depth_camera * config.depth_camera_error**2
    )
    bends = seen_bends(estimate, known & (held_up.max(-1, keepdims=True) < 0.1), facts, setup)
    springs = setup.springs(jnp.ones_like(estimate), spread, steadiness)
    at_zero = springs._replace(preferred=0 * estimate).together_with(bends)
    course_share = springs.together_with(bends._replace(preferred=0 * estimate)).preferred
    stiffer, floor_share = with_floor(penalty, held_up, tape.floor)
    floor_level = -height_above(0 * estimate, tape.floor, setup)
    floor = (tape.floor.up[..., None, :], floor_level[..., None], floor_share[..., None])
    body = _Body(
        facts.bone_lengths, stiffer, at_zero, course_share, *(planes(x, joints) for x in floor)
    )
    recent = averager(along, config.angle_seconds + config.depth_camera_seconds * is_depth_camera)
    pose, placed = _alternate(
        guess,
        planes(estimate, joints),
        paths,
        planes(penalty[..., None], joints),
        body,
        recent,
        setup,
    )

    belief = believed * track_of(paths.agreement(placed), joints)[..., 0]
    valid = is_valid(
        tape.confidence, belief * (doubt * facts.bone_lengths < config.gross_error), swapped
    )
    support = nearby((belief * tape.confidence)[..., None])[..., 0]
    unsure = variance[..., 0] / 3 / (support + config.least_trust) + ~known
    uncertainty = angle_uncertainty(pose.angles, unsure, doubt, facts.bone_lengths, setup)
    return Results(track_of(placed, joints), pose.angles, pose.root_rotation, valid, uncertainty)
