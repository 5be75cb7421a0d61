"""Plain projected gradient descent with any Optax optimizer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.objective import Objective, PoseChange, moved, no_change, recovery_loss
from kinematics.skeleton import JOINT_COUNT, Joint, Pose
from kinematics.tiles import map_tiles

if TYPE_CHECKING:
    import optax

_BEYOND_TORSO = np.arange(JOINT_COUNT)[:, None] != Joint.SPINE_MID


@dataclass(frozen=True)
class Descent:
    """`steps` updates of `optimizer`, each projected onto the limits. Frames share no state."""

    optimizer: "optax.GradientTransformation"
    steps: int = 200

    def __call__(
        self,
        pose: Pose,
        objective: Objective,
        limits: Float[Array, "23 3 2"],
        hold_torso: bool = False,
    ) -> Pose:
        import optax  # Half a second, which the default solver should not cost.

        optimizer = optax.with_extra_args_support(self.optimizer)

        def solve(start: Pose, objective: Objective) -> Pose:
            def loss(change: PoseChange) -> Float[Array, ""]:
                return recovery_loss(moved(start, change), objective)

            def project(change: PoseChange) -> PoseChange:
                angles = jnp.clip(start.angles + change.angles, limits[..., 0], limits[..., 1])
                change = change._replace(angles=angles - start.angles)
                if hold_torso:
                    return no_change(start)._replace(angles=change.angles * _BEYOND_TORSO)
                return change

            def step(_: Array, carry: tuple[PoseChange, Any]) -> tuple[PoseChange, Any]:
                change, state = carry
                value, grad = jax.value_and_grad(loss)(change)
                updates, state = optimizer.update(
                    grad, state, change, value=value, grad=grad, value_fn=loss
                )
                return project(jax.tree.map(jnp.add, change, updates)), state

            change = no_change(start)
            change, _ = jax.lax.fori_loop(0, self.steps, step, (change, optimizer.init(change)))
            end = moved(start, change)
            return end._replace(angles=jnp.clip(end.angles, limits[..., 0], limits[..., 1]))

        return map_tiles(jax.vmap(solve), (pose, objective), pose.root_position.ndim - 1)
