"""Fits a body to each frame on its own."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from kinematics.costs import REST_STIFFNESS, AnyCost, angle_springs, point_targets, weight_shape
from kinematics.model.body import HUMAN
from kinematics.model.skeleton import Limits, Pose, Skeleton
from kinematics.runtime.programs import Program
from kinematics.runtime.tiles import in_batches
from kinematics.runtime.xla import is_eager
from kinematics.solvers.closures import OpenCost, open_costs
from kinematics.solvers.descent import Descent
from kinematics.solvers.first_guess import first_guess
from kinematics.solvers.gauss_newton import GaussNewton
from kinematics.solvers.problem import Frames, Problem, Solution, Solver

DEFAULT_SOLVER = GaussNewton()


class _Inputs(NamedTuple):
    """The arguments that have a value for each frame."""

    targets: Any
    bone_lengths: Any
    weights: Any
    stiffness: Any
    start: Any
    data: tuple[Any, ...]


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
        costs: From `per_joint`, `per_angle` or `per_frame`, or functions `f(pose, positions)` of
            one frame. Half the squared sum of their residuals is added.
        start: The default is read off the targets.
        stiffness: Of the springs that hold each angle near zero, in m^2/rad^2.

    The pose is differentiable in all of these, and in what the costs close over, in memory that
    does not depend on the steps.
    """
    shape, joints, xp = np.shape(targets), len(skeleton.tree), np if is_eager() else jnp
    if shape[-2:] != (joints, 3):
        raise ValueError(f"targets have shape {shape}; expected (..., {joints}, 3)")
    batch, skeleton = shape[:-2], skeleton.with_limits(limits)

    def for_each_frame(name: str, value: Any, own: tuple[int, ...]) -> Any:
        value = xp.asarray(value, jax.dtypes.canonicalize_dtype(float))
        try:
            return xp.broadcast_to(value, batch + own)
        except ValueError:
            raise ValueError(f"{name}: shape {value.shape} does not fit {batch + own}") from None

    if start is not None:
        names = (f"start.{name}" for name in Pose._fields)
        start = Pose._make(map(for_each_frame, names, start, ((3,), (3, 3), (joints, 3))))
    lengths = skeleton.bone_lengths if bone_lengths is None else bone_lengths
    opened, data = open_costs(costs, skeleton, batch)
    inputs = _Inputs(
        for_each_frame("targets", targets, (joints, 3)),
        for_each_frame("bone_lengths", lengths, (joints,)),
        for_each_frame("weights", weights, (joints, *weight_shape(np.shape(weights), shape))),
        for_each_frame("stiffness", stiffness, (joints, 3)),
        start,
        data,
    )
    is_ours = type(solver) in (GaussNewton, Descent)
    shared = skeleton, opened, solver if is_ours else jax.tree_util.Partial(solver)
    if xp is jnp:
        return _solve_jitted(*shared, inputs)
    program = partial(_PROGRAM, *shared, users_code=bool(costs) or type(solver) is not GaussNewton)
    # A user's solver may couple the frames, so it gets them as they are.
    return in_batches(program, inputs, batch) if is_ours else program(inputs)


def _solve(
    skeleton: Skeleton,
    costs: tuple[OpenCost, ...],
    solver: Solver,
    inputs: _Inputs,
    count: Array | None = None,
) -> Solution:
    points, start = point_targets(inputs.targets, inputs.weights), inputs.start
    springs = angle_springs(points.targets.shape, 0.0, inputs.stiffness)
    frames = Frames(inputs.bone_lengths, points, springs, inputs.data)
    if start is None:
        known = jnp.trace(points.weights, axis1=-2, axis2=-1) > 0
        # A minimum does not depend on where the search began, and saying so shortens compiling.
        fixed = jax.lax.stop_gradient if isinstance(solver, GaussNewton | Descent) else lambda x: x
        start = first_guess(fixed(points.targets), known, fixed(skeleton), count)
    else:
        start = start._replace(angles=start.angles.clip(*jnp.moveaxis(skeleton.limits, -1, 0)))
    return solver(start, Problem(skeleton, frames, costs, count=count))


_solve_jitted, _PROGRAM = jax.jit(_solve), Program(_solve)


def fit(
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
) -> Pose:
    """The pose within the limits whose joints are nearest `targets`. `solve` explains the options.

    >>> from kinematics import ANGLE_INDEX, forward_kinematics, rest_pose
    >>> knee = ANGLE_INDEX["knee_flexion_left"]
    >>> bent = rest_pose()._replace(angles=jnp.zeros((23, 3)).at[knee].set(1.0))
    >>> round(float(fit(forward_kinematics(bent)).angles[knee]), 2)
    1.0
    """
    options: Any = {"costs": costs, "skeleton": skeleton, "start": start, "stiffness": stiffness}
    return solve(targets, bone_lengths, weights, limits, solver, **options).pose
