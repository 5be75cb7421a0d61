"""Derivatives of a fitted pose by the implicit function theorem, in place of the solver's steps."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.objective import Objective, PoseChange, moved, recovery_loss
from kinematics.skeleton import INDEX, MOVABLE, Pose
from kinematics.tiles import map_tiles

_HINGES = tuple(np.argwhere(MOVABLE).T.astype(INDEX))
_ROOT_FREEDOMS = 6
# Keeps the system solvable when nothing determines a freedom, as in a frame with no joints.
_RIDGE = 1e-10


@jax.custom_jvp
def as_minimum(pose: Pose, objective: Objective, limits: Float[Array, "23 3 2"]) -> Pose:
    """Returns `pose`, differentiated as the minimum of `objective` within `limits`."""
    return pose


def _moved(pose: Pose, freedoms: Float[Array, "41"]) -> Pose:
    angles = jnp.zeros_like(pose.angles).at[_HINGES].set(freedoms[_ROOT_FREEDOMS:])
    return moved(pose, PoseChange(freedoms[:3], freedoms[3:_ROOT_FREEDOMS], angles))


@as_minimum.defjvp
def _follow_minimum(
    primals: tuple[Pose, Objective, Array], tangents: tuple[Pose, Objective, Array]
) -> tuple[Pose, Pose]:
    (pose, objective, limits), (_, objective_change, limits_change) = primals, tangents

    def follow(pose: Pose, objective: Objective, objective_change: Objective) -> Pose:
        def gradient(freedoms: Array, objective: Objective) -> Array:
            return jax.grad(lambda f: recovery_loss(_moved(pose, f), objective))(freedoms)

        def after_root(per_angle: Array) -> Array:
            return jnp.pad(per_angle[_HINGES], (_ROOT_FREEDOMS, 0))

        # The gradient stays zero in the free directions; an angle at a limit moves with the limit.
        at_low, at_high = pose.angles <= limits[..., 0], pose.angles >= limits[..., 1]
        free = ~after_root(at_low | at_high)
        carried = after_root(
            jnp.where(at_low, limits_change[..., 0], jnp.where(at_high, limits_change[..., 1], 0.0))
        )
        here = jnp.zeros(len(free), pose.angles.dtype)
        _, drift = jax.jvp(gradient, (here, objective), (carried, objective_change))
        # The full Hessian: Gauss-Newton's is wrong wherever the fit leaves a residual.
        hessian = jax.jacfwd(gradient)(here, objective)
        system = hessian * free * free[:, None] + jnp.diag(jnp.where(free, _RIDGE, 1.0))
        change = carried - jnp.linalg.solve(system, jnp.where(free, drift, 0.0))
        return jax.jvp(lambda f: _moved(pose, f), (here,), (change,))[1]

    rank = pose.root_position.ndim - 1
    return pose, map_tiles(jax.vmap(follow), (pose, objective, objective_change), rank)
