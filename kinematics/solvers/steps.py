"""The rules of one damped Newton step, which the articulated and the dense solver share."""

from functools import reduce
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.model.links import Scalars
from kinematics.model.skeleton import Pose
from kinematics.runtime.xla import inner, stored
from kinematics.solvers.problem import Problem

_LONGEST_TURN = 0.7
# Past this damping, steps are also cut short.
_HEAVY_DAMPING = 2e-3
# A torque t damps its hinge by this times t, which bounds a step where the cost is flat.
_TORQUE_DAMPING = 3.0
# Radians. With none, a hinge at its limit would go from locked to free as its torque passes zero.
_LEAST_ROOM = 0.05


class StepRule(NamedTuple):
    """A step solves (J'J + curvature * sum of r * Hessian of r + damping * I) step = -J'r."""

    curvature: Scalars | None
    """0 for a Gauss-Newton step, and 1 for Newton's, with the curvature that residuals cause.
    None is 0 throughout, and spares the work."""
    damping: Scalars
    """In m^2/rad^2."""

    @property
    def longest_turn(self) -> Scalars:
        """In radians."""
        return _LONGEST_TURN / jnp.sqrt(jnp.maximum(self.damping / _HEAVY_DAMPING, 1))


class Progress(NamedTuple):
    cost: Scalars
    """Before the step."""
    size: Scalars
    """The step's largest change, in radians or metres."""
    is_convex: Bool[Array, " frames"]


class Stepper(Protocol):
    """Steps a tile of frames. Its state is any pytree of arrays with frames last."""

    def __init__(self, problem: Problem) -> None: ...

    def enter(self, pose: Pose) -> Any: ...

    def step(self, state: Any, rule: StepRule) -> tuple[Any, Progress]: ...

    def leave(self, state: Any) -> Pose: ...

    def positions(self, state: Any) -> Float[Array, "frames joints 3"]: ...


def hinge_compliance(
    pivot: Scalars, torque: Scalars, angle: Scalars, low: Scalars, high: Scalars, rule: StepRule
) -> Scalars:
    """How far a hinge turns for each unit of torque: little or nothing into a limit that it is at.

    A negative pivot is taken as positive, so that the step leaves a saddle instead of finding it.
    """
    room = jnp.where(torque > 0, high - angle, angle - low)
    if rule.curvature is None:
        # These steps end before they converge, so each must be continuous in its start. A hinge
        # therefore stiffens as it nears the limit, as in Coleman and Li's interior method.
        return 1 / (jnp.abs(pivot) + rule.damping + jnp.abs(torque) / (room + _LEAST_ROOM))
    damping = rule.damping + _TORQUE_DAMPING * rule.curvature * jnp.abs(torque)
    return jnp.where(room > 0, 1.0, 0.0) / (jnp.abs(pivot) + damping)


def limited_turn(
    angle: Scalars, wanted: Scalars, low: Scalars, high: Scalars, rule: StepRule
) -> Scalars:
    """The new angle. Hinges further out then make up for what this one could not do."""
    return jnp.clip(angle + jnp.clip(wanted, -rule.longest_turn, rule.longest_turn), low, high)


def root_step(
    system: Float[Array, "6 7 frames"], rule: StepRule
) -> tuple[Float[Array, "6 frames"], Scalars]:
    """The root's shift and turn, from the Hessian beside the force, by Gauss-Jordan elimination;
    and the least pivot."""
    system, pivots = stored(system), list[Array]()
    for unit in np.eye(6, dtype=bool)[..., None]:
        row, column = system[len(pivots), 1:], system[:, 0]
        pivots.append(column[len(pivots)])
        damped = jnp.abs(pivots[-1]) + rule.damping
        factor = stored(jnp.where(unit, damped - 1, column) / damped)
        system = stored(system[:, 1:] - factor[:, None] * row)
    motion = system[:, 0]
    turn = jnp.sqrt(inner(motion[3:], motion[3:]) + 1e-18)
    return motion * rule.longest_turn / jnp.maximum(turn, rule.longest_turn), reduce(
        jnp.minimum, pivots
    ) + rule.damping
