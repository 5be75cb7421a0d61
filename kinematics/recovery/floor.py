"""Finds the floor, where a recording shows one, and keeps the body on it."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.costs import PointTargets, point_targets
from kinematics.model.rotations import dot
from kinematics.model.tree import Tree
from kinematics.parallel import array_library
from kinematics.recovery.config import Setup
from kinematics.recovery.statistics import median_of, ramp, size_of

# Someone stands straight if ankles and shoulders are this share of their bones' length apart.
_STRAIGHT = 0.93
_FEWEST_STANDING = 2
# How much the standing body's own axis counts against the ankles' spread in placing the plane, m^2.
_AXIS_WEIGHT = 0.02
# Past these, standing feet are on no one level, as on stairs or a box, or the body is not upright.
_UNEVENNESS, _GREATEST_TILT = (0.1, 0.14), np.radians((12, 20))
# Hips that move less than these metres are held at the origin, and then the floor moves.
_HIPS_HELD = (0.015, 0.025)


class Floor(NamedTuple):
    up: Float[Any, "... 3"]
    level: Float[Any, "..."]
    """The height of a standing person's ankles."""
    certainty: Float[Any, "..."]
    """0 where there is no evidence of a floor."""


def find_floor(
    points: Float[Any, "frames joints 3"],
    seen: Bool[Any, "frames joints"],
    tree: Tree,
    axis: Any = None,
) -> Floor:
    """A plane through the lower ankle, in the frames in which the person stands. Where the ankles
    do not show its slope, it is square to `axis`, or else to the standing body."""
    xp = array_library(points)
    chain = [tree.joints(name) for name in ("ankle", "knee", "hip", "shoulder")]
    ankles, knees, hips, shoulders = (points[:, pair] for pair in chain)
    whole = seen[:, np.concatenate(chain)].all(-1)
    bones = (
        size_of(knees - ankles)
        + size_of(hips - knees)
        + size_of((shoulders - hips).mean(1))[:, None]
    )
    long_axis = (shoulders - ankles).mean(1)
    standing = whole & (size_of(long_axis) > _STRAIGHT * median_of(bones.mean(1), whole))
    if axis is None:
        axis = median_of(long_axis, xp.broadcast_to(standing[:, None], long_axis.shape))
    axis = axis / size_of(axis)
    # Someone who lies straight is not standing.
    standing &= long_axis @ axis > np.cos(_GREATEST_TILT[1]) * size_of(long_axis)
    lower = xp.where((ankles[:, 0] - ankles[:, 1]) @ axis[:, None] < 0, ankles[:, 0], ankles[:, 1])

    count = xp.maximum(standing.sum(), 1)
    offsets = (lower - (lower * standing[:, None]).sum(0) / count) * standing[:, None]
    rise = offsets @ axis
    flat = offsets - rise[:, None] * axis
    slope = xp.linalg.solve(flat.T @ flat / count + _AXIS_WEIGHT * np.eye(3), flat.T @ rise / count)
    up = (axis - slope) / size_of(axis - slope)
    # A tracker that fails puts feet under the floor, not over it, so the higher half counts.
    level = median_of(lower @ up, standing & (lower @ up >= median_of(lower @ up, standing)))
    depth = xp.sort(xp.where(standing, level - lower @ up, -1.0))[-1 - standing.sum() // 5]
    certainty = (1 - ramp(depth, *_UNEVENNESS)) * (
        1 - ramp(size_of(slope), *np.tan(_GREATEST_TILT))
    )
    certainty *= travels(points, seen, tree) * (standing.sum() >= _FEWEST_STANDING)
    return Floor(up, level, certainty)


def travels(
    points: Float[Any, "frames joints 3"], seen: Bool[Any, "frames joints"], tree: Tree
) -> Float[Any, ""]:
    """From 0, where the tracker holds the hips in one place, to 1."""
    xp, hips = array_library(points), tree.joints("hip")
    centres, shown = points[:, hips].mean(1), seen[:, hips].all(-1)
    steps = (centres - centres[shown.argmax()]) * shown[:, None]
    return ramp(xp.sqrt((steps**2).sum() / xp.maximum(shown.sum(), 1) + 1e-12), *_HIPS_HELD)


def height_above(
    positions: Float[Array, "*batch joints 3"], floor: Floor, setup: Setup
) -> Float[Array, "*batch joints"]:
    """Over the lowest place that each joint can reach."""
    clearance = jnp.where(
        setup.tree.mask("ankle"), setup.config.ankle_give, setup.config.floor_depth
    )
    return dot(positions, floor.up[..., None, :]) - floor.level[..., None] + clearance


def is_stooping(
    positions: Float[Array, "*batch joints 3"],
    bone_lengths: Float[Array, "*batch joints"],
    tree: Tree,
) -> Float[Array, " *batch"]:
    """From 0 to 1. Someone who stands at full height under the floor has stepped down from it."""
    shoulders, ankles = (positions[..., tree.joints(name), :] for name in ("shoulder", "ankle"))
    extent = size_of(shoulders.mean(-2, keepdims=True) - ankles).max(-1)
    legs, spine = (
        bone_lengths[..., tree.joints(*names)].sum(-1)
        for names in (("knee", "ankle"), ("spine_mid", "spine_shoulder"))
    )
    return 1 - ramp(extent / (legs / 2 + spine), _STRAIGHT - 0.05, _STRAIGHT)


def floor_springs(
    heights: Float[Array, "*batch joints"], floor: Floor, setup: Setup
) -> Float[Array, "*batch joints"]:
    """How stiffly the floor holds joints that would be at `heights` without it. It is settled
    before the fit, since a spring that came and went during it would make feet chatter."""
    return (
        setup.config.floor_stiffness
        * floor.certainty[..., None]
        * ramp(-heights, 0.0, setup.config.floor_depth) ** 2
    )


def with_floor(
    targets: Float[Array, "*batch joints 3"],
    weights: Float[Array, "*batch joints"],
    springs: Float[Array, "*batch joints"],
    floor: Floor,
    setup: Setup,
) -> PointTargets:
    """Adds springs along `up`, to the floor or to the target if that is higher."""
    up, sunk = floor.up[..., None, :], jnp.maximum(-height_above(targets, floor, setup), 0)
    matrix = (
        weights[..., None, None] * jnp.eye(3)
        + springs[..., None, None] * up[..., None] * up[..., None, :]
    )
    return point_targets(
        targets + (springs / (springs + weights + 1e-9) * sunk)[..., None] * up, matrix
    )


def planted(
    positions: Float[Array, "*batch joints 3"],
    velocity: Float[Array, "*batch joints 3"],
    floor: Floor,
    setup: Setup,
) -> Float[Array, "*batch joints"]:
    """From 0 to 1, for ankles and feet that are low and slow. A treadmill's are never slow."""
    config = setup.config
    is_low = 1 - ramp(
        height_above(positions, floor, setup), config.floor_depth, 2 * config.floor_depth
    )
    is_slow = jnp.exp(-dot(velocity, velocity) / config.planted_speed**2)
    return floor.certainty[..., None] * setup.tree.mask("ankle", "foot") * is_low * is_slow
