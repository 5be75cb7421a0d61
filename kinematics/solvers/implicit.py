"""Derivatives of a fitted pose by the implicit function theorem, in place of the solver's steps."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kinematics.model.skeleton import Pose
from kinematics.runtime.tiles import map_tiles
from kinematics.solvers.derivatives import cost_gradient, expand
from kinematics.solvers.problem import ROOT_FREEDOMS, Frames, Problem, hinges_of, moved

# Keeps the system solvable when nothing determines a freedom, as in a frame with no joints.
_RIDGE = 1e-10


def as_minimum(found: Pose, start: Pose, problem: Problem) -> Pose:
    """Returns `found`, differentiated as the minimum of `problem`.

    An angle at a limit moves with the limit, and what is held moves with `start`.
    """
    low, high = jnp.moveaxis(jnp.asarray(problem.skeleton.limits, found.angles.dtype), -1, 0)
    angles = jnp.where(
        found.angles <= low, low, jnp.where(found.angles >= high, high, found.angles)
    )
    angles = jnp.where(problem.free, angles, start.angles if problem.held else 0.0)
    return _stationary((start if 0 in problem.held else found)._replace(angles=angles), problem)


@jax.custom_jvp
def _stationary(pose: Pose, problem: Problem) -> Pose:
    return pose


@_stationary.defjvp
def _follow_minimum(
    primals: tuple[Pose, Problem], tangents: tuple[Pose, Problem]
) -> tuple[Pose, Pose]:
    """The free freedoms move so that the cost's gradient in them stays zero."""
    problem, (pose_change, problem_change) = primals[1], tangents
    pose, skeleton = _stationary(*primals), problem.skeleton
    low, high = jnp.moveaxis(jnp.asarray(skeleton.limits, pose.angles.dtype), -1, 0)

    def follow(pose: Pose, frames: Frames, pose_change: Pose, frames_change: Frames) -> Pose:
        own, own_change = problem.at(frames), problem_change.at(frames_change)
        inside = (problem.free & (low < pose.angles) & (pose.angles < high))[hinges_of(skeleton)]
        free = jnp.concatenate([np.full(ROOT_FREEDOMS, 0 not in problem.held), inside])
        _, drift = jax.jvp(cost_gradient, (pose, own), (pose_change, own_change))
        # The whole Hessian: Gauss-Newton's is wrong wherever the fit leaves a residual.
        _, _, gauss_newton, curvature = expand(pose, own)
        system = (gauss_newton + curvature) * free * free[:, None] + jnp.diag(
            jnp.where(free, _RIDGE, 1.0)
        )
        change = -jnp.linalg.solve(system, jnp.where(free, drift, 0.0))
        primal: Any = (pose, jnp.zeros_like(change))
        return jax.jvp(lambda p, c: moved(p, c, skeleton), primal, (pose_change, change))[1]

    arguments = (pose, problem.frames, pose_change, problem_change.frames)
    return pose, map_tiles(jax.vmap(follow), arguments, len(problem.batch))
