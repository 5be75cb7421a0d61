"""Minimises the objective by ADMM, which splits it into two easy halves: smoothing each joint's
path through time, and one Gauss-Newton step on each frame's pose."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from kinematics.costs import AngleSprings, PointTargets
from kinematics.model.forward import forward_kinematics
from kinematics.model.skeleton import Pose
from kinematics.recovery.paths import Paths
from kinematics.recovery.setup import Fitted, Setup
from kinematics.recovery.tape import Tape
from kinematics.runtime.planes import Planes, as_planes, as_track
from kinematics.runtime.tiles import Tiles
from kinematics.runtime.xla import stored
from kinematics.solvers.gauss_newton import take_steps
from kinematics.solvers.problem import Frames, Problem
from kinematics.temporal.smoothing import Differences, Track, low_pass

# Added to each joint's weight in the penalty, so that a lost joint is tied to the body too.
_LEAST_WEIGHT = 0.067


class Objective(NamedTuple):
    paths: Paths
    angles: AngleSprings
    bends: AngleSprings
    known: Bool[Array, "time rows joints"]
    """False for a joint that the clip never shows, whose path means nothing."""
    cost_unit: Float[Array, "time rows"]


class _State(NamedTuple):
    pose: Pose
    """In tiles."""
    placed: Planes
    """That pose's joints."""
    estimate: Planes
    """The smoothed paths."""
    dual: Planes


def _step(setup: Setup, pose: Pose, problem: Problem) -> Fitted:
    if setup.solver is None:
        return take_steps(pose, problem, 1, setup.config.damping)
    pose = setup.solver(pose, problem).pose
    return pose, forward_kinematics(pose, problem.frames.bone_lengths, setup.skeleton)


def minimise(
    objective: Objective, guess: Pose, start: Track, tape: Tape, along: Differences, setup: Setup
) -> tuple[Pose, Planes]:
    """The pose and its joints, from a first `guess` of the one and a `start` for the paths."""
    config, tracker, joints = setup.config, tape.tracker, len(setup.tree)
    paths, tiles = objective.paths, Tiles(guess.angles.shape[:2])
    # ADMM's penalty ties each path to the body's joint.
    penalty = config.penalty * (as_track(paths.position.weight, joints) + _LEAST_WEIGHT)
    penalty *= objective.known[..., None]
    # A triangulated position only starts the search, since its cost is in each frame's fit.
    is_measured = as_planes(~tape.is_triangulated[..., None], joints)
    paths = paths._replace(
        position=paths.position._replace(weight=paths.position.weight * is_measured)
    )

    weights, penalty = penalty[..., None] * jnp.eye(3), as_planes(penalty, joints)
    # The angles' springs act as one, whose target follows each angle's recent course by a share.
    angles, bends = objective.angles, objective.bends
    fixed = angles._replace(preferred=0 * start).together_with(bends)
    course_share = angles.together_with(bends._replace(preferred=0 * start)).preferred
    seconds = config.angle_seconds + config.depth_camera_seconds * tracker.is_depth_camera
    unit = objective.cost_unit[..., None, None]
    weights, stiffness = unit[..., None] * weights, unit * fixed.stiffness
    constants = tracker.bone_lengths, weights, stiffness, tape.cost_data, tape.origin
    lengths, weights, stiffness, data, origin = stored(tiles.split(constants))

    def one_round(number: Array, state: _State) -> _State:
        targets = as_track(state.estimate - state.dual, joints)
        course = low_pass(tiles.join(state.pose.angles), along, seconds[..., None, None])
        preferred = fixed.preferred + course_share * course
        targets, preferred = tiles.split((targets, stored(preferred)))
        springs = AngleSprings(preferred, stiffness)
        frames = Frames(lengths, PointTargets(targets, weights), springs, data)
        fit = partial(setup.fit, partial(_step, setup))
        pose, points = tiles.map(fit, state.pose, frames, origin)
        placed = as_planes(tiles.join(points), joints)
        dual = stored(state.dual + placed - state.estimate)
        estimate = jax.lax.cond(
            number + 1 < config.fitting_rounds,
            lambda: paths.smoothed(state.estimate, placed + dual, penalty),
            lambda: state.estimate,
        )
        return _State(pose, placed, estimate, dual)

    start = as_planes(start, joints)
    first = _State(tiles.split(guess), start, start, jnp.zeros_like(start))
    # Under `grad`, each round is worked out again in place of keeping its intermediates.
    last = jax.lax.fori_loop(0, config.fitting_rounds, jax.checkpoint(one_round), first)
    return tiles.join(last.pose), last.placed
