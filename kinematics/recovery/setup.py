"""What all the clips of one recovery share: the body, the constants, the weights and any costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from kinematics.costs import AngleSprings, AnyCost, angle_springs
from kinematics.model.body import JOINT_NAMES
from kinematics.model.skeleton import Limits, Pose, Skeleton
from kinematics.model.tree import Tree
from kinematics.recovery import kinect, prior
from kinematics.recovery.config import RecoveryConfig, by_angle
from kinematics.runtime.xla import array_library
from kinematics.solvers.problem import Frames, OpenCost, Problem, Solver, open_costs

Fitted = tuple[Pose, Float[Array, "*batch joints 3"]]


def as_floats(values: Any) -> Any:
    """A list, or an array of any type, as an array of float32 or float64. None stays."""
    if values is None:
        return None
    array = array_library(values).asarray(values)
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Setup:
    skeleton: Skeleton
    config: RecoveryConfig
    """Standardised, so that each table is an array with a value for every angle."""
    costs: tuple[OpenCost, ...] = ()
    prior_weights: prior.Weights = field(default_factory=prior.shipped_weights)
    kinect_weights: kinect.Weights = field(default_factory=lambda: kinect.shipped_weights())
    solver: Solver | None = field(default=None, metadata={"static": True})

    @classmethod
    def checked(
        cls,
        skeleton: Skeleton,
        limits: Limits | None = None,
        config: RecoveryConfig | None = None,
        solver: Solver | None = None,
    ) -> "Setup":
        if skeleton.tree.names[: len(JOINT_NAMES)] != JOINT_NAMES:
            raise ValueError(
                "recovery knows only HUMAN and its extensions; use fit for other bodies"
            )
        config = (config or RecoveryConfig()).standardised(skeleton.tree)
        limited = jax.tree.map(as_floats, skeleton.with_limits(as_floats(limits)))
        return cls(limited, config, solver=solver)

    def with_costs(
        self, costs: Sequence[AnyCost], frames: tuple[int, ...] | None
    ) -> tuple["Setup", tuple[Any, ...]]:
        """Also each cost's data, which starts with the axes `frames`. None forbids data."""
        if frames is None and any(getattr(cost, "data", ()) for cost in costs):
            raise ValueError("a cost with data for each frame needs `recover`, on a whole clip")
        opened, data = open_costs(costs, self.skeleton, frames or ())
        return replace(self, costs=opened), data

    @property
    def tree(self) -> Tree:
        return self.skeleton.tree

    @property
    def has_users_code(self) -> bool:
        return bool(self.costs or self.solver)

    @property
    def importance(self) -> Float[Array, " joints"]:
        return by_angle(self.config.importance, self.tree)[:, 0]

    def fit(
        self,
        method: Callable[[Pose, Problem], Fitted],
        start: Pose,
        frames: Frames,
        origin: Float[Array, "*#batch 3"],
        held: tuple[int, ...] = (),
    ) -> Fitted:
        """Runs `method` on these frames. The user's costs see them where the input has them."""
        if not self.costs:
            return method(start, Problem(self.skeleton, frames, (), held))
        points = frames.points._replace(targets=frames.points.targets + origin[..., None, :])
        problem = Problem(self.skeleton, frames._replace(points=points), self.costs, held)
        pose, placed = method(start._replace(root_position=start.root_position + origin), problem)
        return pose._replace(root_position=pose.root_position - origin), placed - origin[
            ..., None, :
        ]

    def angle_prior(
        self,
        course: Float[Array, "*batch joints 3"],
        variance: ArrayLike,
        steadiness: ArrayLike = 1.0,
    ) -> AngleSprings:
        """Pulls each angle to its recent `course` and to neutral, against data of that variance."""
        steady = steadiness * variance / by_angle(self.config.wobble, self.tree) ** 2
        stiffness = steady + variance / by_angle(self.config.angle_range, self.tree) ** 2
        return angle_springs(course.shape, course * steady / stiffness, stiffness)
