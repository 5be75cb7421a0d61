"""What a fit minimises in one frame: half the squared sum of its costs' residuals.

A cost returns residuals, in metres or their equivalent. It touches single joints (`per_joint`),
single angles (`per_angle`), or the whole pose (`per_frame`, or a bare `f(pose, positions)`).
docs/extending.md has examples.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from kinematics.model.rotations import unrotate
from kinematics.model.skeleton import Pose

Cost = Callable[[Pose, Float[Array, "joints 3"]], Any]

# In m^2/rad^2: a radian from rest costs as much as a 1 cm miss. It settles angles that positions
# cannot show, such as the twist of a straight limb.
REST_STIFFNESS = 1e-4
# Under a root, so that a weight of zero still has its derivative.
_TINY = 1e-12


class PointTargets(NamedTuple):
    """Eq. 2: pulls each joint to its target, at the cost of miss' weights miss / 2."""

    targets: Float[Array, "*batch joints 3"]
    weights: Float[Array, "*batch joints 3 3"]

    def __call__(
        self, pose: Pose, positions: Float[Array, "*batch joints 3"]
    ) -> Float[Array, "*batch joints 3"]:
        return unrotate(_cholesky(self.weights), positions - self.targets)


class AngleSprings(NamedTuple):
    """Pulls each angle to its preferred value."""

    preferred: Float[Array, "*batch joints 3"]
    stiffness: Float[Array, "*batch joints 3"]

    def __call__(
        self, pose: Pose, positions: Float[Array, "*batch joints 3"]
    ) -> Float[Array, "*batch joints 3"]:
        return jnp.sqrt(self.stiffness + _TINY) * (pose.angles - self.preferred)

    def together_with(self, other: "AngleSprings") -> "AngleSprings":
        stiffness = self.stiffness + other.stiffness
        pull = self.stiffness * self.preferred + other.stiffness * other.preferred
        return AngleSprings(pull / (stiffness + _TINY), stiffness)


class PerFrame(NamedTuple):
    function: Callable[..., Any]
    data: tuple[Any, ...]


class PerJoint(NamedTuple):
    function: Callable[..., Any]
    data: tuple[Any, ...]
    joints: tuple[str, ...]
    rotation: bool


class PerAngle(NamedTuple):
    function: Callable[..., Any]
    data: tuple[Any, ...]
    angles: tuple[str, ...]


AnyCost = Cost | PerFrame | PerJoint | PerAngle


def per_joint(
    function: Callable[..., Any], *data: Any, joints: Sequence[str] = (), rotation: bool = False
) -> PerJoint:
    """The cost `function(position, *data)` on each joint or site of each frame.

    Args:
        data: Arrays that start with the batch axes and a joint axis. A residual that NaN data
            makes NaN costs nothing, and nor does a joint whose data is all NaN.
        joints: Names, in the order of that axis. The default is all of the skeleton's.
        rotation: Calls `function(position, rotation, *data)`, with the matrix from the joint's
            axes at rest to the world's.
    """
    return PerJoint(function, data, _names(joints), rotation)


def per_angle(function: Callable[..., Any], *data: Any, angles: Sequence[str] = ()) -> PerAngle:
    """The cost `function(radians, *data)` on each angle of each frame, as for `per_joint`.

    The default is all angles, in the order of `skeleton.tree.angle_index`.
    """
    return PerAngle(function, data, _names(angles))


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def per_frame(function: Callable[..., Any], *data: Any) -> PerFrame:
    """The cost `function(pose, positions, *data)`, given each frame's own part of `data`.

    The arrays in `data` start with the fit's batch axes.
    """
    return PerFrame(function, data)


def weight_shape(weights: tuple[int, ...], targets: tuple[int, ...]) -> tuple[int, ...]:
    """Of one joint's weight, from the shapes of all: a matrix's or a number's."""
    return (3, 3) if weights[-2:] == (3, 3) and weights != targets[:-1] else ()


def point_targets(
    targets: Float[ArrayLike, "*batch joints 3"], weights: ArrayLike = 1.0
) -> PointTargets:
    """`weights` broadcast to a number for each joint, or end in 3 x 3. A NaN target gets none."""
    targets, weights = jnp.asarray(targets, float), jnp.asarray(weights, float)
    if weight_shape(weights.shape, targets.shape):
        weights = (weights + weights.mT) / 2
    else:
        weights = weights[..., None, None] * np.eye(3, dtype=np.float32)
    seen = jnp.isfinite(targets).all(-1, keepdims=True)
    # The NaN itself must go: zero times NaN would still poison the gradient.
    weights = jnp.where(seen[..., None], jnp.broadcast_to(weights, (*targets.shape, 3)), 0.0)
    return PointTargets(jnp.where(seen, targets, 0.0), weights)


def angle_springs(
    shape: tuple[int, ...], preferred: ArrayLike = 0.0, stiffness: ArrayLike = REST_STIFFNESS
) -> AngleSprings:
    return AngleSprings(
        *(jnp.broadcast_to(jnp.asarray(x, float), shape) for x in (preferred, stiffness))
    )


def _cholesky(matrix: Float[Array, "*b 3 3"]) -> Float[Array, "*b 3 3"]:
    """L with L L' = matrix. Unlike the library's, it allows a direction that has no weight."""
    floor = _TINY + jnp.finfo(matrix.dtype).eps * jnp.trace(matrix, axis1=-2, axis2=-1)
    matrix, columns = matrix + floor[..., None, None] * np.eye(3, dtype=np.float32), []
    for k in range(3):
        pivot = jnp.where(matrix[..., k, k] > floor / 2, matrix[..., k, k], floor)
        columns.append(column := matrix[..., k] * (np.arange(3) >= k) / jnp.sqrt(pivot)[..., None])
        matrix -= column[..., :, None] * column[..., None, :]
    return jnp.stack(columns, -1)
