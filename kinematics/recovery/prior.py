"""A learned prior: from the limbs as a real tracker shows them, where they most likely point.

A tracker's slow error cannot be filtered out, but it leaves traces: a limb that is flattened in
depth comes out short, and some poses are not human. A small network reads those, along
time. It works on the trunk's own axes, so it does not matter how the recording's axes are turned.
`training/train_prior.py` makes its weights.
"""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.model.body import joints
from kinematics.model.rotations import dot, frame_from, length, rotate, unit, unrotate

WEIGHTS_FILE = "prior_weights.npz"
CONTEXT_SECONDS = 0.4
# Each block of the network also sees so many of its channels, averaged over these seconds.
MEMORY, MEMORY_SECONDS = 48, (0.25, 0.7, 3.0, 0.25)
# Every tracker has these joints. Their lines are eight limbs, the hips, shoulders and trunk.
JOINTS = joints("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
LIMBS, LEGS, HIPS, SHOULDERS, TRUNK = slice(8), slice(4, 8), 8, 9, 10
UPPER, LOWER = np.array([[0, 1, 4, 5], [2, 3, 6, 7]], np.int32)
LINE_ENDS = np.array([2, 3, 4, 5, 8, 9, 10, 11, 6, 0, 0], np.int32)
_LINE_STARTS = np.array([0, 1, 2, 3, 6, 7, 8, 9, 7, 1, 6], np.int32)
_IS_TRUNK = (np.arange(len(LINE_ENDS)) == TRUNK)[:, None]
_TO_LINES = np.eye(12)[LINE_ENDS] - np.eye(12)[_LINE_STARTS]
_TO_LINES[TRUNK] = np.isin(range(12), (0, 1)) / 2 - np.isin(range(12), (6, 7)) / 2
# With the hips' centre at the origin.
_TO_JOINTS = np.linalg.inv(np.r_[_TO_LINES, [np.isin(range(12), (6, 7)) / 2]])[:, :-1].astype(
    np.float32
)
LINES, OUTPUTS = len(_TO_LINES), 8
_POSE_FEATURES = 7 * LINES + len(UPPER)

Lines = Float[Array, "*#batch 11 3"]
Weights = list[tuple[Any, Any]]
Average = Callable[[Array, float], Array]
"""Each frame's values, exponentially averaged along time over so many seconds."""


class LimbStatistics(NamedTuple):
    """What a whole recording's limbs say about its tracker."""

    lengths: Float[Any, "*#batch 11"]
    """Each line's usual length."""
    slow_error: Float[Any, " *#batch"]
    """The slow scatter of the limbs' lengths, in metres."""
    depth_axis: Float[Any, "*#batch 3"]
    """Of length 1 if the camera's axis shows clearly, and 0 if not at all. Its sign is unknown."""
    flattening: Float[Any, " *#batch"]
    """The logarithm of how much longer a limb comes out along that axis than across it."""


class Belief(NamedTuple):
    lines: Lines
    """In units of each line's true length."""
    doubt: Float[Array, "*batch 11"]
    """The expected error of each."""


def mix(
    shares: Float[np.ndarray, "outputs inputs"], points: Float[Array, "*batch inputs size"]
) -> Float[Array, "*batch outputs size"]:
    return jnp.einsum("oi,...ik->...ok", shares, points, precision="highest")


def to_lines(points: Float[Any, "*batch 12 3"]) -> Float[Any, "*batch 11 3"]:
    lines = points[..., LINE_ENDS, :] - points[..., _LINE_STARTS, :]
    # The trunk joins the middles of the hips and shoulders, and not their left ends.
    shift = (lines[..., HIPS, None, :] - lines[..., SHOULDERS, None, :]) / 2
    return lines + _IS_TRUNK * shift


def to_joints(lines: Float[Array, "*batch 11 3"]) -> Float[Array, "*batch 12 3"]:
    return mix(_TO_JOINTS, lines)


def lines_seen(seen: Bool[Any, "*batch 12"]) -> Bool[Any, "*batch 11"]:
    both = seen[..., LINE_ENDS] & seen[..., _LINE_STARTS]
    return both & (both[..., HIPS, None] & both[..., SHOULDERS, None] | ~_IS_TRUNK[:, 0])


@cache
def shipped_weights() -> Weights:
    with files(__package__).joinpath(WEIGHTS_FILE).open("rb") as file, np.load(file) as stored:
        arrays = [stored[f"arr_{k}"].astype(np.float32) for k in range(len(stored))]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def run_network(
    weights: Weights, features: Float[Array, "*batch features"], average: Average
) -> Float[Array, "*batch outputs"]:
    """The Flax module of training, without the half second that importing Flax takes."""
    (kernel, bias), *blocks, last = weights
    hidden = features @ kernel + bias
    for (kernel, bias), seconds in zip(blocks, MEMORY_SECONDS, strict=True):
        around = average(hidden[..., -MEMORY:], seconds)
        hidden += jnp.concatenate([jax.nn.relu(hidden), around], -1) @ kernel + bias
    return jax.nn.relu(hidden) @ last[0] + last[1]


class TrunkView(NamedTuple):
    """A frame on its trunk's axes, with the network's input."""

    axes: Float[Array, "*batch 1 3 3"]
    lines: Lines
    depth_axis: Float[Array, "*batch 1 3"]
    features: Float[Array, "*batch features"]

    @property
    def pose(self) -> Float[Array, "*batch pose_features"]:
        """The features that say nothing of the tracker."""
        return self.features[..., :_POSE_FEATURES]

    def belief(self, outputs: Float[Array, "*batch outputs"]) -> Belief:
        outputs = outputs.reshape(*self.lines.shape[:-1], OUTPUTS)
        # Depth enters twice, so that the axis's sign cancels.
        deepened = outputs[..., 3:6] + outputs[..., 6:7] * self.lines
        lines = (
            self.lines
            + outputs[..., :3]
            + self.depth_axis * dot(self.depth_axis, deepened)[..., None]
        )
        lines = jnp.where(np.arange(LINES)[:, None] <= HIPS, unit(lines), lines)
        return Belief(rotate(self.axes, lines), jnp.exp(outputs[..., 7] - 2))


def on_trunk_axes(
    lines: Lines, confidence: Float[Array, "*batch 11"], limbs: LimbStatistics, average: Average
) -> TrunkView:
    context = average(lines.reshape(*lines.shape[:-2], -1), CONTEXT_SECONDS).reshape(lines.shape)
    axes = frame_from(lines[..., HIPS, :] + lines[..., SHOULDERS, :], lines[..., TRUNK, :])[
        ..., None, :, :
    ]
    now, around = (unrotate(axes, x) / limbs.lengths[..., None] for x in (lines, context))
    now, around = now.clip(-2, 2), around.clip(-2, 2)
    depth_axis = unrotate(axes, limbs.depth_axis[..., None, :])
    depth, size = dot(now, depth_axis), limbs.lengths[..., LIMBS].mean(-1)
    across = jnp.sqrt(jnp.maximum(dot(now, now) - depth**2, 1e-4))
    bends = dot(unit(now[..., UPPER, :]), unit(now[..., LOWER, :]))
    parts = (
        now,
        2 * (around - now),
        4 * (length(now) - 1),
        bends,
        2 * depth[..., None] * depth_axis,
        depth_axis[..., 0, :, None] * depth_axis,
        2 * (across - 1),
        2 * jnp.abs(depth),
        2 * (1 - confidence),
        jnp.log(jnp.maximum(limbs.slow_error / size, 0.01) / 0.06),
        3 * limbs.flattening,
    )
    batch = now.shape[:-2]
    return TrunkView(
        axes, now, depth_axis, jnp.concatenate([x.reshape(*batch, -1) for x in parts], -1)
    )


def flattening(
    lines: Lines, seen: Any, lengths: Any, depth_axis: Any, total: Callable[[Array], Array]
) -> Array:
    """The slope of the limbs' log lengths against how nearly they point along `depth_axis`.
    `total` sums over a clip's frames."""
    limbs, seen = lines[..., LIMBS, :] / lengths[..., LIMBS, None], seen[..., LIMBS]
    squared, count = jnp.clip(dot(limbs, limbs), 0.25, 2.5), total(seen)
    along = jnp.minimum(dot(limbs, depth_axis[..., None, :]) ** 2 / squared, 1.0) * seen
    along = (along - total(along) / jnp.maximum(count, 1)) * seen
    spread = (total(along**2) + 0.01 * count).sum(-1)
    return total(along * jnp.log(squared)).sum(-1) / 2 / (spread + 1e-9)
