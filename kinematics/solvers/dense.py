"""A Newton step for any cost, by eliminating one hinge after another from the whole Hessian."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.forward import forward_kinematics
from kinematics.model.skeleton import Pose
from kinematics.solvers.derivatives import expand
from kinematics.solvers.problem import ROOT_FREEDOMS, Frames, Problem, hinges_of, moved
from kinematics.solvers.steps import Progress, StepRule, hinge_compliance, limited_turn, root_step

_ROOT = slice(ROOT_FREEDOMS)


def _step(problem: Problem, pose: Pose, frames: Frames, rule: StepRule) -> tuple[Pose, Progress]:
    cost, gradient, hessian, curvature = expand(pose, problem.at(frames))
    at, limits = hinges_of(problem.skeleton), jnp.asarray(problem.skeleton.limits, cost.dtype)
    places = np.arange(ROOT_FREEDOMS, len(gradient), dtype=np.int32)
    hinges: Any = (places, pose.angles[at], *limits[at].T, problem.free[at])

    def eliminate(
        system: tuple[Array, Array], hinge: tuple[Array, ...]
    ) -> tuple[tuple[Array, Array], tuple[Array, ...]]:
        (hessian, force), (k, angle, low, high, is_free) = system, hinge
        compliance = is_free * hinge_compliance(hessian[k, k], force[k], angle, low, high, rule)
        row = hessian[k] * (jnp.arange(len(force)) < k)
        rest = hessian - compliance * jnp.outer(row, row), force - compliance * force[k] * row
        return rest, (
            compliance * force[k],
            compliance * row,
            compliance * (hessian[k, k] + rule.damping),
        )

    if rule.curvature is not None:
        hessian += rule.curvature * curvature
    system = hessian, -gradient
    (hessian, force), (*responses, pivots) = jax.lax.scan(eliminate, system, hinges, reverse=True)
    root, pivot = root_step(jnp.c_[hessian[_ROOT, _ROOT], force[_ROOT]][..., None], rule)

    def advance(change: Array, hinge: tuple[Array, ...]) -> tuple[Array, Array]:
        k, angle, low, high, _, alone, coupling = hinge
        turned = limited_turn(angle, alone - (coupling * change).sum(), low, high, rule)
        return change.at[k].set(turned - angle), turned

    start = jnp.zeros_like(force).at[_ROOT].set(root[:, 0] * (0 not in problem.held))
    change, angles = jax.lax.scan(advance, start, (*hinges, *responses))
    pose = moved(pose, change, problem.skeleton)._replace(angles=pose.angles.at[at].set(angles))
    return pose, Progress(cost, jnp.abs(change).max(), jnp.r_[pivots, pivot].min() >= 0)


class Dense:
    """A `Stepper` whose state is a pose with frames last."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def enter(self, pose: Pose) -> Pose:
        return jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), pose)

    def leave(self, state: Pose) -> Pose:
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), state)

    def positions(self, state: Pose) -> Float[Array, "frames joints 3"]:
        return forward_kinematics(
            self.leave(state), self._problem.frames.bone_lengths, self._problem.skeleton
        )

    def step(self, state: Pose, rule: StepRule) -> tuple[Pose, Progress]:
        rule = jax.tree.map(lambda x: jnp.broadcast_to(x, self._problem.batch), rule)
        return jax.vmap(partial(_step, self._problem), (-1, 0, 0), -1)(
            state, self._problem.frames, rule
        )
