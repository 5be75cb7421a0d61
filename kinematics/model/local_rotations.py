"""A pose as one rotation for each joint, and back to the angles of the joints' hinges."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from kinematics.model.body import HUMAN
from kinematics.model.rotations import (
    about_axis,
    checked_shape,
    compose,
    dot,
    from_euler,
    rotate,
    to_quaternion,
    unit,
)
from kinematics.model.skeleton import Pose, Skeleton

Rotations = Float[Array, "*batch joints 3 3"]
Axes = Float[Array, "joints 3"]
Vectors = Float[Array, "*#batch joints 3"]
Angles = Float[Array, "*batch joints"]
Candidates = Float[Array, "candidates *batch joints hinges"]

_TINY = 1e-12


@jax.jit
def local_rotations(pose: Pose, skeleton: Skeleton = HUMAN) -> Rotations:
    """Each joint's rotation against its parent, and at index 0 the root's against the world.

    All are the identity at rest, when every joint's axes are forward, left and up.
    """
    tree = skeleton.tree
    angles = checked_shape("pose.angles", pose.angles, len(tree), 3)
    root = checked_shape("pose.root_rotation", pose.root_rotation, 3, 3)
    turns = from_euler(angles * tree.movable, jnp.asarray(skeleton.axes, float))
    return jnp.where((tree.parents < 0)[:, None, None], root[..., None, :, :], turns)


@jax.jit
def pose_from_rotations(
    rotations: ArrayLike,
    root_position: ArrayLike | None = None,
    skeleton: Skeleton = HUMAN,
) -> Pose:
    """The inverse of `local_rotations`. It takes (..., joints, 3, 3), and the root is by
    default at the origin.

    A joint with fewer than three hinges gets the nearest rotation that it can make, and the rest is
    dropped, so the joints beyond it may move. Of the angles that give the same rotation, those
    within or nearest to the limits are chosen, but none is clipped to them.
    """
    matrices = checked_shape("rotations", rotations, len(skeleton.tree), 3, 3)
    root = (
        jnp.zeros(3) if root_position is None else checked_shape("root_position", root_position, 3)
    )
    axes, limits = jnp.asarray(skeleton.axes, float), jnp.asarray(skeleton.limits, float)
    angles = jnp.zeros(matrices.shape[:-1])
    solvers: list[Callable[..., Candidates]] = [_one_hinge, _two_hinges, _three_hinges]
    for hinges, solve in enumerate(solvers, 1):
        own = np.flatnonzero(skeleton.tree.movable.sum(-1) == hinges).astype(np.int32)
        candidates = solve(matrices[..., own, :, :], *(axes[own, k] for k in range(hinges)))
        angles = angles.at[..., own, :hinges].set(_nearest_limits(candidates, limits[own, :hinges]))
    return Pose(jnp.broadcast_to(root, (*matrices.shape[:-3], 3)), matrices[..., 0, :, :], angles)


def _arctan2(y: Angles, x: Angles) -> Angles:
    """Zero, with a finite gradient, where the angle is undefined."""
    return jnp.arctan2(y, jnp.where(x**2 + y**2 < _TINY, 1.0, x))


def _angle_about(axis: Axes, start: Vectors, end: Vectors) -> Angles:
    """The turn about `axis` that brings `start` nearest to `end`."""
    start, end = unit(jnp.cross(axis, start)), unit(jnp.cross(axis, end))
    return _arctan2(dot(axis, jnp.cross(start, end)), dot(start, end))


def _twist(rotations: Rotations, axis: Axes) -> Angles:
    q = to_quaternion(rotations)
    return 2 * _arctan2(dot(q[..., :3], axis), q[..., 3])


def _one_hinge(rotations: Rotations, axis: Axes) -> Candidates:
    return _twist(rotations, axis)[None, ..., None]


def _two_hinges(rotations: Rotations, first: Axes, second: Axes) -> Candidates:
    """The nearest rotation maximises q . (q1 q2), which is a sinusoid in the sum of the two half
    angles plus one in their difference."""
    q = to_quaternion(rotations)
    vector, w = q[..., :3], q[..., 3]
    both = dot(vector, jnp.cross(first, second)) - w * dot(first, second)
    total = _arctan2(dot(vector, first + second), w - both)
    difference = _arctan2(dot(vector, first - second), w + both)
    return jnp.stack([total + difference, total - difference], -1)[None]


def _three_hinges(rotations: Rotations, first: Axes, second: Axes, third: Axes) -> Candidates:
    """Both sets of Euler angles, about axes that need not be perpendicular.

    The second hinge turns the third axis to `between`, and the first turns that to `end`. So
    `between` lies where a cone about each of those two axes meets the other.
    """
    end, normal, cosine = rotate(rotations, third), jnp.cross(first, second), dot(first, second)
    sine_squared, off_first = dot(normal, normal) + _TINY, jnp.cross(first, end)
    of_second = (dot(second, third) - cosine * dot(first, end)) / sine_squared
    of_first = dot(first, end) - cosine * of_second
    of_normal = jnp.sqrt(
        jnp.maximum(dot(off_first, off_first) / sine_squared - of_second**2, 1e-18)
    )
    between = (
        of_first[..., None] * first
        + of_second[..., None] * second
        + jnp.stack([of_normal, -of_normal])[..., None] * normal
    )
    # At gimbal lock the first angle is arbitrary, and the third makes up for it.
    alpha = _angle_about(first, between, end)
    beta = _angle_about(second, third, between)
    done = compose(about_axis(first, alpha), about_axis(second, beta))
    return jnp.stack([alpha, beta, _twist(compose(done.mT, rotations), third)], -1)


def _nearest_limits(
    candidates: Candidates, limits: Float[Array, "joints hinges 2"]
) -> Float[Array, "*batch joints hinges"]:
    """The candidate, give or take whole turns, that is least outside the limits; of several that
    are inside, the one nearest to rest."""
    low, high = limits[..., 0], limits[..., 1]

    def badness(angles: Array) -> Array:
        return abs(angles - jnp.clip(angles, low, high)) + 1e-4 * abs(angles)

    candidates -= 2 * np.pi * jnp.round(candidates / (2 * np.pi))
    other_way = candidates - 2 * np.pi * jnp.sign(candidates)
    candidates = jnp.where(badness(other_way) < badness(candidates), other_way, candidates)
    best = badness(candidates).sum(-1, keepdims=True).argmin(0, keepdims=True)
    return jnp.take_along_axis(candidates, best, 0)[0]
