"""The rules of one damped Newton step, which the articulated and the dense solver share."""

from functools import reduce
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.model.skeleton import Pose
from kinematics.runtime.xla import inner, stored
from kinematics.solvers.problem import Problem

Frames = Float[Array, "*#frames"]
Lanes = Float[Array, "*#lanes"]

_LONGEST_TURN = 0.7
# Past this damping, steps are also cut short.
_HEAVY_DAMPING = 2e-3
# A torque t damps its hinge by this times t, which bounds a step where the cost is flat.
_TORQUE_DAMPING = 3.0


class Caution(NamedTuple):
    curvature: Frames | None
    """0 for a Gauss-Newton step, and 1 for Newton's, with the curvature that residuals cause.
    None is 0 throughout, and spares the work."""
    damping: Frames
    """In m^2/rad^2."""

    @property
    def reach(self) -> Frames:
        """The longest turn, in radians."""
        return _LONGEST_TURN / jnp.sqrt(jnp.maximum(self.damping / _HEAVY_DAMPING, 1))


class Progress(NamedTuple):
    cost: Frames
    """Before the step."""
    size: Frames
    """The step's largest change, in radians or metres."""
    is_convex: Bool[Array, " frames"]


class Stepper(Protocol):
    """Steps a tile of frames. Its state is any pytree of arrays with frames last."""

    def __init__(self, problem: Problem) -> None: ...

    def enter(self, pose: Pose) -> Any: ...

    def step(self, state: Any, caution: Caution) -> tuple[Any, Progress]: ...

    def leave(self, state: Any) -> Pose: ...

    def positions(self, state: Any) -> Float[Array, "frames joints 3"]: ...


def compliance(
    pivot: Lanes, torque: Lanes, angle: Lanes, low: Lanes, high: Lanes, caution: Caution
) -> Lanes:
    """How far a hinge turns for each unit of torque: not at all into a limit that it is at.

    A negative pivot is taken as positive, so that the step leaves a saddle instead of finding it.
    """
    is_pinned = jnp.where(torque > 0, angle >= high, angle <= low)
    damping = caution.damping
    if caution.curvature is not None:
        damping += _TORQUE_DAMPING * caution.curvature * jnp.abs(torque)
    return jnp.where(is_pinned, 0.0, 1.0) / (jnp.abs(pivot) + damping)


def limited_turn(angle: Lanes, wanted: Lanes, low: Lanes, high: Lanes, caution: Caution) -> Lanes:
    """The new angle. Hinges further out then make up for what this one could not do."""
    return jnp.clip(angle + jnp.clip(wanted, -caution.reach, caution.reach), low, high)


def root_step(
    system: Float[Array, "6 7 frames"], caution: Caution
) -> tuple[Float[Array, "6 frames"], Frames]:
    """The root's shift and turn, from the Hessian beside the force, by Gauss-Jordan elimination;
    and the least pivot."""
    system, pivots = stored(system), list[Array]()
    for unit in np.eye(6, dtype=bool)[..., None]:
        row, column = system[len(pivots), 1:], system[:, 0]
        pivots.append(column[len(pivots)])
        damped = jnp.abs(pivots[-1]) + caution.damping
        factor = stored(jnp.where(unit, damped - 1, column) / damped)
        system = stored(system[:, 1:] - factor[:, None] * row)
    motion = system[:, 0]
    turn = jnp.sqrt(inner(motion[3:], motion[3:]) + 1e-18)
    return motion * caution.reach / jnp.maximum(turn, caution.reach), reduce(
        jnp.minimum, pivots
    ) + caution.damping
