"""Fits the body to each frame on its own."""

from collections.abc import Hashable
from functools import partial
from typing import Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from kinematics.first_guess import first_guess
from kinematics.gauss_newton import GaussNewton
from kinematics.implicit import as_minimum
from kinematics.limits import HEALTHY_LIMITS
from kinematics.objective import Objective, make_objective
from kinematics.skeleton import Pose


class Solver(Hashable, Protocol):
    """Improves a pose within the limits. `hold_torso` leaves the pelvis and spine as they are."""

    def __call__(
        self,
        pose: Pose,
        objective: Objective,
        limits: Float[Array, "23 3 2"],
        hold_torso: bool = False,
    ) -> Pose: ...


DEFAULT_SOLVER = GaussNewton()


@partial(jax.jit, static_argnames="solver")
def fit(
    targets: Float[ArrayLike, "*batch 23 3"],
    bone_lengths: Float[ArrayLike, "*#batch 23"],
    weights: Float[ArrayLike, "*#batch 23"] = 1.0,
    limits: Float[ArrayLike, "23 3 2"] = HEALTHY_LIMITS,
    solver: Solver = DEFAULT_SOLVER,
) -> Pose:
    """The pose within `limits` whose joints are nearest `targets` (metres; NaN for a lost joint).

    Differentiable in targets, bone lengths, weights and limits, in memory that does not depend on
    the solver's steps. The derivative is the exact minimum's, so it is as good as the convergence.

    >>> from kinematics import ADULT_BONE_LENGTHS, ANGLE_INDEX, forward_kinematics, rest_pose
    >>> knee = ANGLE_INDEX["knee_flexion_left"]
    >>> bent = rest_pose()._replace(angles=jnp.zeros((23, 3)).at[knee].set(1.0))
    >>> pose = fit(forward_kinematics(bent, ADULT_BONE_LENGTHS), ADULT_BONE_LENGTHS)
    >>> round(float(pose.angles[knee]), 2)
    1.0
    """
    objective = make_objective(targets, bone_lengths, weights)
    limits = jnp.asarray(limits, objective.targets.dtype)
    fixed, box = jax.lax.stop_gradient((objective, limits))
    pose = solver(first_guess(fixed.targets, fixed.weights > 0, box), fixed, box)
    return as_minimum(pose, objective, limits)
