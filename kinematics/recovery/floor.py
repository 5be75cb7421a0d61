"""Finds the floor, where a recording shows one, and keeps the body on it."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.model.rotations import dot, length, unit
from kinematics.model.tree import Tree
from kinematics.recovery.config import Setup
from kinematics.recovery.statistics import at_frames, count_of, median_of, ramp, scatter_of
from kinematics.runtime.xla import array_library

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
    points: Float[Any, "frames *clips joints 3"],
    seen: Bool[Any, "frames *clips joints"],
    tree: Tree,
    axis: Any = None,
) -> Floor:
    """A plane through the lower ankle, in the frames in which the person stands. Where the ankles
    do not show its slope, it is square to `axis`, or else to the standing body."""
    xp = array_library(points)
    chain = [tree.joints(name) for name in ("ankle", "knee", "hip", "shoulder")]
    ankles, knees, hips, shoulders = (points[..., pair, :] for pair in chain)
    whole = seen[..., np.concatenate(chain)].all(-1)
    bones = (length(knees - ankles) + length(hips - knees)).mean(-1)
    bones += length((shoulders - hips).mean(-2))
    long_axis = (shoulders - ankles).mean(-2)
    standing = whole & (length(long_axis) > _STRAIGHT * median_of(bones, whole))
    axis = unit(median_of(long_axis, standing[..., None]) if axis is None else axis)
    # Someone who lies straight is not standing.
    standing &= dot(unit(long_axis), axis) > np.cos(_GREATEST_TILT[1])
    left, right = ankles[..., 0, :], ankles[..., 1, :]
    lower = xp.where(dot(left - right, axis)[..., None] < 0, left, right)

    count, weights = count_of(standing, lower)[..., None], standing[..., None]
    offsets = (lower - (lower * weights).sum(0) / count) * weights
    spread, flatten = (
        scatter_of(offsets, offsets) / count[..., None],
        np.eye(3) - axis[..., None] * axis[..., None, :],
    )
    system = flatten @ spread @ flatten + _AXIS_WEIGHT * np.eye(3)
    slope = xp.linalg.solve(system, flatten @ spread @ axis[..., None])[..., 0]
    up = unit(axis - slope)
    # A tracker that fails puts feet under the floor, not over it, so the higher half counts.
    height = dot(lower, up)
    level = median_of(height, standing & (height >= median_of(height, standing)))
    depths = xp.sort(xp.where(standing, level - height, -1.0), 0)
    depth = at_frames(depths, len(depths) - 1 - standing.sum(0)[None] // 5)[0]
    certainty = (1 - ramp(depth, *_UNEVENNESS)) * (1 - ramp(length(slope), *np.tan(_GREATEST_TILT)))
    certainty *= travels(points, seen, tree) * (standing.sum(0) >= _FEWEST_STANDING)
    return Floor(up, level, certainty)


def travels(
    points: Float[Any, "frames *clips joints 3"],
    seen: Bool[Any, "frames *clips joints"],
    tree: Tree,
) -> Float[Any, " *clips"]:
    """From 0, where the tracker holds the hips in one place, to 1."""
    xp, hips = array_library(points), tree.joints("hip")
    centres, shown = points[..., hips, :].mean(-2), seen[..., hips].all(-1)
    steps = centres - at_frames(centres, shown.argmax(0)[None])
    return ramp(
        xp.sqrt((dot(steps, steps) * shown).sum(0) / count_of(shown, steps) + 1e-12), *_HIPS_HELD
    )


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
    extent = length(shoulders.mean(-2, keepdims=True) - ankles).max(-1)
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
    weights: Float[Array, "*batch joints"], springs: Float[Array, "*batch joints"], floor: Floor
) -> tuple[Float[Array, "*batch joints 3 3"], Float[Array, "*batch joints"]]:
    """The weights with springs along `up` added, and the floor's share in each joint's height."""
    up = floor.up[..., None, :]
    along = springs[..., None, None] * up[..., None] * up[..., None, :]
    return weights[..., None, None] * jnp.eye(3) + along, springs / (springs + weights + 1e-9)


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
