"""What every solver takes and gives."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from kinematics.costs import AngleSprings, AnyCost, PointTargets
from kinematics.model.forward import forward_kinematics
from kinematics.model.rotations import compose, from_small_turn
from kinematics.model.skeleton import Pose, Skeleton
from kinematics.model.tree import INDEX
from kinematics.reprs import short_repr
from kinematics.solvers.closures import OpenCost, open_costs

ROOT_FREEDOMS = 6


class Status(IntEnum):
    CONVERGED = 0
    """The last step was under the tolerance, at a minimum."""
    OUT_OF_STEPS = 1
    """The pose is valid, but its gradient is only as right as it is near the minimum."""
    NOT_FINITE = 2
    """A cost or its derivative was NaN or infinite."""


class Solution(NamedTuple):
    pose: Pose
    status: Int[Array, " *batch"]
    steps: Int[Array, " *batch"]

    @property
    def converged(self) -> Bool[Array, " *batch"]:
        return self.status == Status.CONVERGED

    def __repr__(self) -> str:
        return short_repr(self)


class Frames(NamedTuple):
    """The part of a problem that has a value for each frame."""

    bone_lengths: Float[Array, "*batch joints"]
    points: PointTargets
    springs: AngleSprings
    data: tuple[Any, ...] = ()
    """For each further cost, its arguments."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Problem:
    """Minimise `cost` in each frame, within the skeleton's limits."""

    skeleton: Skeleton
    frames: Frames
    costs: tuple[OpenCost, ...] = ()
    held: tuple[int, ...] = field(default=(), metadata={"static": True})
    """Joints whose angles stay as they start. Joint 0 holds the root's place and turn."""
    count: Int[Array, ""] | None = None
    """The frames after this many are padding, which a solver may skip."""

    @property
    def batch(self) -> tuple[int, ...]:
        return self.frames.bone_lengths.shape[:-1]

    @property
    def free(self) -> Bool[np.ndarray, "joints 3"]:
        tree = self.skeleton.tree
        return tree.movable & ~np.isin(np.arange(len(tree)), self.held)[:, None]

    @property
    def is_local(self) -> bool:
        """Whether each cost touches one joint or angle at a time, as the articulated step needs."""
        return all(cost.joints or cost.angles for cost in self.costs)

    def at(self, frames: Frames) -> "Problem":
        return replace(self, frames=frames)

    def with_costs(self, *costs: AnyCost) -> "Problem":
        opened, data = open_costs(costs, self.skeleton, self.batch)
        frames = self.frames._replace(data=self.frames.data + data)
        return replace(self, frames=frames, costs=self.costs + opened)

    def residuals(
        self, pose: Pose, positions: Float[Array, "joints 3"], rotations: Float[Array, "joints 3 3"]
    ) -> Float[Array, " residuals"]:
        """Of a problem of one frame."""
        _, points, springs, data = self.frames
        parts = [points(pose, positions), springs(pose, positions)]
        for cost, own in zip(self.costs, data, strict=True):
            parts.append(cost(pose, positions, rotations, own))
        return jnp.concatenate([part.ravel() for part in parts])

    def cost(self, pose: Pose) -> Float[Array, " *batch"]:
        def one(pose: Pose, frames: Frames) -> Array:
            placed = forward_kinematics(pose, frames.bone_lengths, self.skeleton, rotations=True)
            return (self.at(frames).residuals(pose, *placed) ** 2).sum() / 2

        for _ in self.batch:
            one = jax.vmap(one)
        return one(pose, self.frames)


class Solver(Protocol):
    """Improves `start`. It must be hashable, and answers for its own derivative: ours give the
    minimum's, and plain JAX code gives that of its steps."""

    def __call__(self, start: Pose, problem: Problem) -> Solution: ...


def hinges_of(skeleton: Skeleton) -> tuple[np.ndarray, ...]:
    """Indices into `angles` of the freedoms after the root's six, from the root outwards."""
    order = skeleton.tree.below(0)
    rows, axes = np.nonzero(skeleton.tree.movable[order])
    return order[rows], axes.astype(INDEX)


def moved(pose: Pose, change: Float[Array, " freedoms"], skeleton: Skeleton) -> Pose:
    """One frame's pose after a shift, a small turn on the world's axes, and each hinge's turn."""
    shift, turn, turns = jnp.split(change, (3, ROOT_FREEDOMS))
    angles = jnp.asarray(pose.angles).at[hinges_of(skeleton)].add(turns)
    return Pose(
        pose.root_position + shift, compose(from_small_turn(turn), pose.root_rotation), angles
    )
