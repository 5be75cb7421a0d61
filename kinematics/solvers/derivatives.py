"""The exact gradient and Hessian of any problem's cost, over one frame's freedoms."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.forward import Geometry, place_links
from kinematics.model.links import links_of
from kinematics.model.rotations import compose, from_small_turn
from kinematics.model.skeleton import Pose, Skeleton
from kinematics.solvers.problem import ROOT_FREEDOMS, Problem, hinges_of, moved

_SHIFTS = 3


class Expansion(NamedTuple):
    cost: Float[Array, ""]
    gradient: Float[Array, " freedoms"]
    gauss_newton: Float[Array, "freedoms freedoms"]
    curvature: Float[Array, "freedoms freedoms"]
    """The rest of the Hessian, which is zero only where every residual is."""


def _turns(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the root's three turns and each hinge: its joint, the joints that it turns, and the
    turns that come after it (a half where neither comes first)."""
    tree, (joints, slots) = skeleton.tree, hinges_of(skeleton)
    joints, slots = np.r_[[0] * 3, joints], np.r_[[0] * 3, slots]
    carries, same = tree.carries[joints], joints[:, None] == joints
    order = carries[:, joints] + same * (1 + np.sign(slots - slots[:, None])) / 2
    turned = carries | (joints[:, None] == np.arange(len(tree)))
    return joints.astype(np.int32), turned, order.astype(np.float32)


def _linearise(
    pose: Pose, problem: Problem
) -> tuple[
    Callable[[Array, Array], Array], Float[Array, "turns 3"], Float[Array, "2 turns joints 3"]
]:
    """Residuals as a function of a change of the freedoms, which moves the joints along their
    tangents, and of a further shift and turn of each joint. Also each turn's axis, and its column
    of the Jacobian (eq. 7) of the joints' shifts and turns."""
    skeleton, links = problem.skeleton, links_of(problem.skeleton.tree)
    geometry = Geometry.of(skeleton, problem.frames.bone_lengths[None])
    angles = links.from_angles(pose.angles[..., None])
    placed = place_links(links, geometry, pose.root_rotation.T[..., None], angles)
    positions, rotations = links.to_joints(placed.position)[0], links.to_joints(placed.basis)[0].mT
    hinge_axes = placed.axis[links.of_angle[hinges_of(skeleton)], :, 0]
    axes = jnp.concatenate([jnp.eye(3, dtype=angles.dtype), hinge_axes])
    joints, turned, _ = _turns(skeleton)
    spins = axes[:, None] * turned[..., None]
    columns = jnp.stack([jnp.cross(spins, positions - positions[joints, None]), spins])

    def residuals(change: Array, further: Array) -> Array:
        shift, turn = (jnp.tensordot(change[_SHIFTS:], x, 1, precision="highest") for x in columns)
        changed = moved(pose, change, skeleton)
        shifted = changed.root_position + positions + shift + further[0]
        turned = compose(from_small_turn(turn + further[1]), rotations)
        return problem.residuals(changed, shifted, turned)

    return residuals, axes, columns


def _no_change(pose: Pose, skeleton: Skeleton) -> tuple[Array, Array]:
    freedoms, real = ROOT_FREEDOMS + skeleton.tree.movable.sum(), pose.angles.dtype
    return jnp.zeros(freedoms, real), jnp.zeros((2, *pose.angles.shape), real)


def cost_gradient(pose: Pose, problem: Problem) -> Float[Array, " freedoms"]:
    residuals, (here, still) = _linearise(pose, problem)[0], _no_change(pose, problem.skeleton)
    return jax.grad(lambda change: (residuals(change, still) ** 2).sum() / 2)(here)


def expand(pose: Pose, problem: Problem) -> Expansion:
    residuals, axes, columns = _linearise(pose, problem)
    here, still = _no_change(pose, problem.skeleton)
    values, jacobian = residuals(here, still), jax.jacfwd(residuals)(here, still)

    def weighted(change: Array, further: Array) -> Array:
        return (values * residuals(change, further)).sum()

    gradient, by_joint = jax.grad(weighted, (0, 1))(here, still)
    # A turn also turns the columns of the turns after it.
    by_shift, by_turn = jnp.cross(columns, by_joint[:, None]).sum(2)
    bending = jnp.matmul(axes, (by_shift + by_turn / 2).T, precision="highest")
    bending = jnp.pad(bending * _turns(problem.skeleton)[2], (_SHIFTS, 0))
    # The built-in residuals are linear in the joints and angles; a user's may curve.
    own = jax.hessian(weighted)(here, still) if problem.costs else 0.0
    gauss_newton = jnp.matmul(jacobian.T, jacobian, precision="highest")
    return Expansion((values**2).sum() / 2, gradient, gauss_newton, bending + bending.T + own)
