"""Fits a body to each frame on its own."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from kinematics.costs import REST_STIFFNESS, AnyCost, angle_springs, point_targets
from kinematics.model.body import HUMAN
from kinematics.model.skeleton import Limits, Pose, Skeleton
from kinematics.solvers.descent import Descent
from kinematics.solvers.first_guess import first_guess
from kinematics.solvers.gauss_newton import GaussNewton
from kinematics.solvers.problem import Frames, OpenCost, Problem, Solution, Solver, open_costs

DEFAULT_SOLVER = GaussNewton()


def solve(
    targets: Float[ArrayLike, "*batch joints 3"],
    bone_lengths: ArrayLike | None = None,
    weights: ArrayLike = 1.0,
    limits: Limits | None = None,
    solver: Solver = DEFAULT_SOLVER,
    *,
    costs: Sequence[AnyCost] = (),
    skeleton: Skeleton = HUMAN,
    start: Pose | None = None,
    stiffness: ArrayLike = REST_STIFFNESS,
) -> Solution:
    """The pose within the limits whose joints are nearest `targets`, with each frame's status.

    Args:
        targets: Metres; NaN for a lost joint.
        bone_lengths: For each joint, and optionally each frame. The default is the skeleton's.
        weights: A number or a 3 x 3 matrix, for all joints, each joint, or each frame's.
        limits: The default is the skeleton's.
        costs: Functions `f(pose, positions)` of one frame. Half their squared sum is added.
        start: The default is read off the targets.
        stiffness: Of the springs that hold each angle near zero, in m^2/rad^2.

    The pose is differentiable in all of these, and in what the costs close over, in memory that
    does not depend on the steps.
    """
    shape = jnp.shape(targets)
    if shape[-2:] != (len(skeleton.tree), 3):
        raise ValueError(f"targets have shape {shape}; expected (..., {len(skeleton.tree)}, 3)")
    skeleton = skeleton.with_limits(limits)
    return _solve(
        targets,
        bone_lengths,
        weights,
        stiffness,
        skeleton,
        start,
        *open_costs(costs, skeleton, shape[:-2]),
        solver,
    )


def _solve_traced(
    targets: ArrayLike,
    bone_lengths: ArrayLike | None,
    weights: ArrayLike,
    stiffness: ArrayLike,
    skeleton: Skeleton,
    start: Pose | None,
    costs: tuple[OpenCost, ...],
    data: tuple[Any, ...],
    solver: Solver,
) -> Solution:
    points = point_targets(targets, weights)
    *batch, joints, _ = shape = points.targets.shape
    lengths = skeleton.bone_lengths if bone_lengths is None else bone_lengths
    lengths = jnp.broadcast_to(jnp.asarray(lengths, float), shape[:-1])
    problem = Problem(
        skeleton, Frames(lengths, points, angle_springs(shape, 0.0, stiffness), data), costs
    )
    if start is None:
        known = jnp.trace(points.weights, axis1=-2, axis2=-1) > 0
        # A minimum does not depend on where the search began, and saying so shortens compiling.
        fixed = jax.lax.stop_gradient if isinstance(solver, GaussNewton | Descent) else lambda x: x
        start = first_guess(*fixed((points.targets, known, skeleton)))
    else:
        shapes = ((3,), (3, 3), (joints, 3))
        start = Pose(
            *(
                jnp.broadcast_to(jnp.asarray(x, float), (*batch, *own))
                for x, own in zip(start, shapes, strict=True)
            )
        )
        start = start._replace(angles=start.angles.clip(*jnp.moveaxis(skeleton.limits, -1, 0)))
    return solver(start, problem)


_solve = jax.jit(_solve_traced, static_argnames="solver")


def fit(targets: Float[ArrayLike, "*batch joints 3"], *arguments: Any, **options: Any) -> Pose:
    """`solve`'s pose alone. It takes the same arguments.

    >>> from kinematics import ANGLE_INDEX, forward_kinematics, rest_pose
    >>> knee = ANGLE_INDEX["knee_flexion_left"]
    >>> bent = rest_pose()._replace(angles=jnp.zeros((23, 3)).at[knee].set(1.0))
    >>> round(float(fit(forward_kinematics(bent)).angles[knee]), 2)
    1.0
    """
    return solve(targets, *arguments, **options).pose
