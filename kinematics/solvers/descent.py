"""Plain projected gradient descent with any Optax optimizer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.skeleton import Pose
from kinematics.runtime.tiles import map_tiles
from kinematics.solvers.gauss_newton import has_converged
from kinematics.solvers.implicit import as_minimum
from kinematics.solvers.problem import (
    ROOT_FREEDOMS,
    Problem,
    Solution,
    Status,
    hinges_of,
    moved,
)

if TYPE_CHECKING:
    import optax


@jax.tree_util.register_static
@dataclass(frozen=True)
class Descent:
    """`steps` updates of `optimizer`, each projected onto the limits. Frames share no state.

    It never stops early; `tolerance` decides only the status, as it does for `GaussNewton`.
    """

    optimizer: "optax.GradientTransformation"
    steps: int = 200
    tolerance: float = 1e-3

    def __call__(self, start: Pose, problem: Problem) -> Solution:
        first, fixed = jax.lax.stop_gradient((start, problem))
        descend = jax.vmap(lambda pose, frames: self._descend(pose, fixed.at(frames)))
        found, cost = map_tiles(descend, (first, fixed.frames), len(problem.batch), problem.count)
        status = jnp.where(
            has_converged(found, fixed, self.tolerance), Status.CONVERGED, Status.OUT_OF_STEPS
        )
        status = jnp.where(jnp.isfinite(cost), status, Status.NOT_FINITE).astype(jnp.int32)
        return Solution(
            as_minimum(found, start, problem), status, jnp.full_like(status, self.steps)
        )

    def _descend(self, start: Pose, problem: Problem) -> tuple[Pose, Float[Array, ""]]:
        import optax  # Half a second, which the default solver should not cost.

        optimizer, at = optax.with_extra_args_support(self.optimizer), hinges_of(problem.skeleton)
        limits = jnp.asarray(problem.skeleton.limits, start.angles.dtype)
        root = np.full(ROOT_FREEDOMS, 0.0 if 0 in problem.held else np.inf, limits.dtype)
        room = (limits - start.angles[..., None])[at] * problem.free[at][:, None]
        low, high = jnp.concatenate([-root, room[:, 0]]), jnp.concatenate([root, room[:, 1]])

        def loss(change: Array) -> Float[Array, ""]:
            return problem.cost(moved(start, change, problem.skeleton))

        def step(carry: tuple[Array, Any], _: None) -> tuple[tuple[Array, Any], None]:
            change, state = carry
            value, grad = jax.value_and_grad(loss)(change)
            updates, state = optimizer.update(
                grad, state, change, value=value, grad=grad, value_fn=loss
            )
            return (jnp.clip(change + updates, low, high), state), None

        change = jnp.zeros_like(low)
        (change, _), _ = jax.lax.scan(step, (change, optimizer.init(change)), length=self.steps)
        end = moved(start, change, problem.skeleton)
        # Rounding must leave an angle that is at a limit exactly there.
        turns, (least, most) = change[ROOT_FREEDOMS:], limits[at].T
        angles = jnp.select(
            [turns <= room[:, 0], turns >= room[:, 1]],
            [least, most],
            end.angles[at].clip(least, most),
        )
        angles = jnp.where(problem.free, end.angles.at[at].set(angles), start.angles)
        return end._replace(angles=angles), loss(change)
