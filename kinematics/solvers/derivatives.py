"""The exact gradient and Hessian of any problem's cost, over one frame's freedoms."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.forward import forward_kinematics
from kinematics.model.rotations import about_axis, compose, from_small_turn, rotate
from kinematics.model.skeleton import Pose, Skeleton
from kinematics.solvers.problem import ROOT_FREEDOMS, Problem, hinges_of, moved

_SHIFTS = 3


class Expansion(NamedTuple):
    cost: Float[Array, ""]
    gradient: Float[Array, " freedoms"]
    gauss_newton: Float[Array, "freedoms freedoms"]
    curvature: Float[Array, "freedoms freedoms"]
    """The rest of the Hessian, which is zero only where every residual is."""


def _carrying(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the root's three turns and each hinge: its joint, the joints that it carries, and the
    turns that come after it (a half where neither comes first)."""
    tree, (joints, slots) = skeleton.tree, hinges_of(skeleton)
    joints, slots = np.r_[[0] * 3, joints], np.r_[[0] * 3, slots]
    carries = tree.carries[joints]
    same = joints[:, None] == joints
    order = carries[:, joints] + same * (1 + np.sign(slots - slots[:, None])) / 2
    return joints.astype(np.int32), carries, order.astype(np.float32)


def _linearise(
    pose: Pose, problem: Problem
) -> tuple[
    Callable[[Array, Array], Array], Float[Array, "turns 3"], Float[Array, "turns joints 3"]
]:
    """Residuals for a change of the freedoms and a nudge of the joints, with joints that move
    along their tangents. Also each turn's axis, and its column of the Jacobian (eq. 7)."""
    skeleton, real = problem.skeleton, pose.angles.dtype
    positions, rotations = forward_kinematics(
        pose, problem.frames.bone_lengths, skeleton, rotations=True
    )
    local, above = jnp.asarray(skeleton.axes, real), rotations[skeleton.tree.parent_or_self]
    first, second = (about_axis(local[:, k], pose.angles[:, k]) for k in (0, 1))
    before = jnp.stack([above, compose(above, first), compose(compose(above, first), second)], 1)
    axes = jnp.concatenate([jnp.eye(3, dtype=real), rotate(before, local)[hinges_of(skeleton)]])
    joints, carries, _ = _carrying(skeleton)
    columns = jnp.cross(axes[:, None], positions - positions[joints, None]) * carries[..., None]

    spins = axes[:, None] * (carries | (joints[:, None] == np.arange(len(positions))))[..., None]
    columns = jnp.stack([columns, spins])

    def residuals(change: Array, nudge: Array) -> Array:
        shift, turn = nudge + jnp.einsum(
            "t,ctjk->cjk", change[_SHIFTS:], columns, precision="highest"
        )
        placed = positions + change[:_SHIFTS] + shift, compose(from_small_turn(turn), rotations)
        return problem.residuals(moved(pose, change, skeleton), *placed)

    return residuals, axes, columns


def _no_change(pose: Pose, skeleton: Skeleton) -> tuple[Array, Array]:
    return jnp.zeros(ROOT_FREEDOMS + skeleton.tree.movable.sum(), pose.angles.dtype), jnp.zeros(
        (2, *pose.angles.shape), pose.angles.dtype
    )


def cost_gradient(pose: Pose, problem: Problem) -> Float[Array, " freedoms"]:
    residuals, (here, still) = _linearise(pose, problem)[0], _no_change(pose, problem.skeleton)
    return jax.grad(lambda change: (residuals(change, still) ** 2).sum() / 2)(here)


def expand(pose: Pose, problem: Problem) -> Expansion:
    (residuals, axes, columns), (here, still) = (
        _linearise(pose, problem),
        _no_change(pose, problem.skeleton),
    )
    values, jacobian = residuals(here, still), jax.jacfwd(residuals)(here, still)

    def weighted(change: Array, nudge: Array) -> Array:
        return (values * residuals(change, nudge)).sum()

    gradient, by_joint = jax.grad(weighted, (0, 1))(here, still)
    # A turn also turns the columns of the turns after it.
    by_shift, by_turn = jnp.cross(columns, by_joint[:, None]).sum(2)
    bending = jnp.matmul(axes, (by_shift + by_turn / 2).T, precision="highest")
    bending = jnp.pad(bending * _carrying(problem.skeleton)[2], (_SHIFTS, 0))
    # The built-in residuals are linear in the joints and angles; a user's may curve.
    own = jax.hessian(weighted)(here, still) if problem.costs else 0.0
    gauss_newton = jnp.matmul(jacobian.T, jacobian, precision="highest")
    return Expansion((values**2).sum() / 2, gradient, gauss_newton, bending + bending.T + own)
