"""Finds where the user's costs alone put each joint, for joints with no 3D position.

Those places only start the search, and show the noise and the bones' lengths. The costs themselves
stay in the objective, so a joint that one camera sees still counts.
"""

from functools import partial
from itertools import product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.costs import angle_springs, point_targets
from kinematics.model.forward import forward_kinematics, rest_pose
from kinematics.recovery.setup import Setup
from kinematics.runtime.xla import adjugate, inner, stored
from kinematics.solvers.closures import position_residuals
from kinematics.solvers.gauss_newton import GaussNewton
from kinematics.solvers.problem import Frames, Problem

# A projection has no use behind its camera, so the search starts on every side of the origin.
_STARTS = np.array(list(product((2.9, -2.9), (0.7, -0.7), (3.1, -3.1))), np.float32)
_STEPS = 8
# The least det(H) / mean(eigenvalue)^3 of a joint that is placed: two rays 2 degrees apart.
_LEAST_ROUNDNESS = 1e-3
# Under one half, so that a joint which no cost places on its own is reported as inferred.
_GUESS_CONFIDENCE = 0.4
# A frame whose data are all missing costs no more than this.
_NO_COST = 1e-8


class Placed(NamedTuple):
    positions: Float[Any, "*frames joints 3"]
    """NaN where the costs do not settle one."""
    confidence: Float[Any, "*frames joints"]
    information: Float[Any, "*frames joints"]
    """The costs' curvature, as the weight of a 3D target that would hold the joint as firmly."""


def has_point_costs(setup: Setup) -> bool:
    return any(cost.joints and not cost.takes_rotation for cost in setup.costs)


def triangulate(data: tuple[Any, ...], setup: Setup) -> Placed:
    """Levenberg-Marquardt on each joint's own position, free of the body. `data` is in rows."""
    data, costs = jax.lax.stop_gradient((data, setup.costs))
    residuals = jax.vmap(jax.vmap(partial(position_residuals, costs)))
    shape = (*jax.tree.leaves(data)[0].shape[:2], len(setup.tree))

    def linearised(points: Array) -> tuple[Array, Array, Array]:
        """The cost, its gradient and its curvature, with their components first."""
        r, slope = jax.linearize(lambda x: residuals(data, jnp.moveaxis(x, 0, -1)), points)
        axes = jnp.broadcast_to(jnp.eye(3)[..., None, None, None], (3, 3, *shape))
        r, rows = stored((jnp.moveaxis(r, -1, 0), jnp.moveaxis(jax.vmap(slope)(axes), -1, 0)))
        cost = jnp.nan_to_num(inner(r, r), nan=jnp.inf, posinf=jnp.inf)
        return cost, inner(r, rows), inner(rows[:, None], rows[:, :, None])

    def improve(_: Array, state: Any) -> Any:
        trial, damping, best = state
        found = trial, *linearised(trial)
        is_better = found[1] <= best[1]
        best = stored(jax.tree.map(partial(jnp.where, is_better), found, best))
        points, _, gradient, curvature = best
        damping = jnp.where(is_better, damping / 10, 10 * damping.clip(1e-2))
        ridge = jnp.eye(3)[..., None, None, None] * damping * jnp.trace(curvature)
        cofactors, determinant = adjugate(curvature + ridge)
        return points - jnp.nan_to_num(inner(gradient, cofactors) / determinant), damping, best

    def search(winner: Any, start: Array) -> tuple[Any, None]:
        # The last search starts where the other joints are, in case a joint's own all went astray.
        usual = (winner[0] * (weight := 1 / (winner[1] + 1e-9) * _is_round(winner[3]))).sum(-1)
        usual = jnp.nan_to_num(usual / weight.sum(-1))[..., None]
        start = start[:, None, None, None]
        first = jnp.where(jnp.isnan(start), usual, start) + jnp.zeros(shape)
        found = jax.lax.fori_loop(0, _STEPS, improve, (first, jnp.full(shape, 1e-3), nothing))[2]
        return jax.tree.map(partial(jnp.where, found[1] < winner[1]), found, winner), None

    zeros = jnp.zeros((3, *shape))
    nothing = zeros, jnp.full(shape, jnp.inf), zeros, jnp.zeros((3, 3, *shape))
    starts = jnp.concatenate([_STARTS, jnp.full((1, 3), jnp.nan)])
    (points, _, _, curvature), _ = jax.lax.scan(search, nothing, starts)
    points = jnp.where(_is_round(curvature), points, jnp.nan)
    return Placed(jnp.moveaxis(points, 0, -1), jnp.ones(shape), jnp.trace(curvature) / 3)


def _is_round(curvature: Float[Array, "3 3 *batch"]) -> Array:
    """Whether the costs hold a joint in every direction."""
    return adjugate(3 * curvature / jnp.trace(curvature))[1] > _LEAST_ROUNDNESS


def fit_costs(data: tuple[Any, ...], setup: Setup) -> Placed:
    """For costs that place no joint on its own, such as an IMU's: the body's fit to each frame."""
    data, setup = jax.lax.stop_gradient((data, setup))
    skeleton, batch = setup.skeleton, jax.tree.leaves(data)[0].shape[:2]
    shape = (*batch, len(skeleton.tree), 3)
    lengths = jnp.broadcast_to(skeleton.bone_lengths, shape[:-1])
    frames = Frames(lengths, point_targets(jnp.full(shape, jnp.nan)), angle_springs(shape), data)
    problem, rest = Problem(skeleton, frames, setup.costs), rest_pose(*batch, skeleton=skeleton)

    places = jnp.concatenate([jnp.zeros((1, 3)), _STARTS])
    costs = jax.lax.map(
        lambda x: problem.cost(rest._replace(root_position=rest.root_position + x)), places
    )
    start = rest._replace(root_position=places[jnp.nan_to_num(costs, nan=jnp.inf).argmin(0)])
    points = forward_kinematics(GaussNewton()(start, problem).pose, lengths, skeleton)
    has_data = (costs > _NO_COST).any(0)[..., None, None]
    ones = jnp.ones(shape[:-1])
    return Placed(jnp.where(has_data, points, jnp.nan), _GUESS_CONFIDENCE * ones, ones)
