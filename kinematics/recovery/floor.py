"""Finds the floor, where a recording shows one, and keeps the body on it."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.rotations import dot, length, rotate, unit
from kinematics.model.tree import Tree
from kinematics.recovery import prior
from kinematics.recovery.gaps import middle_joint
from kinematics.recovery.noise import Sample
from kinematics.recovery.setup import Setup
from kinematics.runtime.xla import adjugate, ramp, stored
from kinematics.temporal.smoothing import Differences, Track, low_pass

# Someone stands straight if ankles and shoulders are this share of their bones' length apart.
_STRAIGHT = 0.93
_STANDING_FRAMES, _LEANING = (1.0, 2.0), np.radians((25, 15))
# Ankles whose heights differ by under these metres both show the floor.
_LEVEL = 0.03
# How much the standing body's own axis counts against the ankles' spread in placing the plane, m^2.
_AXIS_WEIGHT = 0.02
# Past these, standing feet are on no one level, as on stairs or a box, or the body is not upright.
_UNEVENNESS, _GREATEST_TILT = (0.05, 0.07), np.radians((12, 20))
# A foot in stance is under these metres higher than a standing ankle, and about this slow, in m/s.
_LOW, _STANCE_SPEED = (0.1, 0.2), 0.15
# Metres by which an ankle may sink, and the further depth at which it is lifted half way.
_GIVE, _HALF_LIFTED = 0.015, 0.04
_LIFT_SECONDS = 0.15
# Hips that move less than these metres are held at the origin, and then the floor moves.
HIPS_HELD = (0.015, 0.025)


class Floor(NamedTuple):
    up: Float[Array, "... 3"]
    level: Float[Array, "..."]
    """The height of a standing person's ankles."""
    certainty: Float[Array, "..."]
    """0 where there is no evidence of a floor."""


def find_floor(sample: Sample, lengths: Float[Array, "blocks 1 11"], tree: Tree) -> Floor:
    """A plane through the lower ankle, in the frames in which the person stands. Where the ankles
    do not show its slope, it is square to the standing body. `lengths` are the prior's lines'."""
    chain = [tree.joints(name) for name in ("ankle", "shoulder")]
    ankles, shoulders = (sample.points[..., pair, :] for pair in chain)
    clips, whole = sample.clips, sample.seen[..., np.concatenate(chain)].all(-1)
    long_axis = (shoulders - ankles).mean(-2)
    height = lengths[..., prior.LEGS].sum(-1) / 2 + lengths[..., prior.TRUNK]
    standing = whole * ramp(length(long_axis) / height, _STRAIGHT - 0.02, _STRAIGHT + 0.02)
    axis = unit(clips.mean(long_axis, standing[..., None]))
    # Someone who lies straight is not standing.
    standing *= ramp(dot(unit(long_axis), axis), *np.cos(_LEANING).tolist())
    left, right = ankles[..., 0, :], ankles[..., 1, :]
    lower = left + ramp(dot(left - right, axis), -_LEVEL, _LEVEL)[..., None] * (right - left)

    # Ridge regression of the ankle's height on its place across the axis.
    offsets = lower - clips.mean(lower, standing[..., None])
    rise = dot(offsets, axis)[..., None]
    across = offsets - rise * axis
    scatter = clips.mean(across[..., None] * across[..., None, :], standing[..., None, None])
    cofactors, determinant = adjugate((scatter + _AXIS_WEIGHT * np.eye(3, dtype=np.float32)).T)
    slope = rotate((cofactors / determinant).T, clips.mean(across * rise, standing[..., None]))
    up = unit(axis - slope)
    # A tracker that fails puts feet under the floor, not over it, so the higher ones count.
    heights = dot(lower, up)
    middle = clips.mean(heights, standing)
    unevenness = clips.mean(abs(heights - middle), standing)
    level = middle + unevenness
    is_even = 1 - ramp(unevenness, *_UNEVENNESS)
    is_flat = 1 - ramp(length(slope), *np.tan(_GREATEST_TILT).tolist())
    return Floor(up, level, is_even * is_flat * ramp(clips.sum(standing), *_STANDING_FRAMES))


def hips_place(
    sample: Sample, tree: Tree
) -> tuple[Float[Array, "blocks 1 3"], Float[Array, "blocks 1"]]:
    """Their mean; and whether they travel, from 0, where the tracker holds them there, to 1."""
    hips, clips = tree.joints("hip"), sample.clips
    centres, shown = sample.points[..., hips, :].mean(-2), sample.seen[..., hips].all(-1)
    mean = clips.mean(centres, shown[..., None])
    variance = clips.mean(dot(centres - mean, centres - mean), shown)
    return mean, ramp(jnp.sqrt(2 * variance + 1e-12), *HIPS_HELD)


def height_above(
    positions: Float[Array, "*batch joints 3"], floor: Floor
) -> Float[Array, "*batch joints"]:
    """Over a standing person's ankles."""
    return dot(positions, floor.up[..., None, :]) - floor.level[..., None]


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


def lift_onto_floor(
    body: Track,
    estimate: Track,
    floor: Floor,
    bone_lengths: Float[Array, "time rows joints"],
    along: Differences,
    setup: Setup,
) -> tuple[Track, Track]:
    """The `estimate`, with the legs of its stooping `body` lifted where they hang through the
    floor; and how fully, from 0 to 1. The knees fold forward: left to the fit, a straight leg
    would buckle either way."""
    tree, config = setup.tree, setup.config
    hips, knees, ankles = (tree.joints(name) for name in ("hip", "knee", "ankle"))
    hip, knee, ankle = (stored(body[..., k, :]) for k in (hips, knees, ankles))
    depth = stored(jnp.maximum(-height_above(ankle, floor) - _GIVE, 0))
    rise = stored(depth[..., None] * floor.up[..., None, :])
    lengths, leg = (bone_lengths[..., knees], bone_lengths[..., ankles]), ankle + rise - hip
    (on, out), (new_on, new_out) = stored([middle_joint(x, *lengths) for x in (ankle - hip, leg)])
    forward = unit(jnp.cross(leg, hip[..., :1, :] - hip[..., 1:, :]))
    fold = new_on - on + (new_out - out) * forward

    applies = floor.certainty * is_stooping(estimate, bone_lengths, tree)
    need = low_pass((applies[..., None] * depth**2)[..., None], along, _LIFT_SECONDS)
    firmness = config.floor_strength * need / (need + _HALF_LIFTED**2)
    is_below = tree.carries[ankles] | (np.arange(len(tree)) == ankles[:, None])
    follows = np.r_[np.eye(len(tree))[knees], is_below].T.astype(np.float32)
    moves, firmness = (
        prior.mix(follows, jnp.concatenate(x, -2)) for x in ((fold, rise), (firmness, firmness))
    )
    return estimate + firmness * (body + moves - estimate), firmness


def in_stance(
    positions: Float[Array, "*batch joints 3"],
    velocity: Float[Array, "*batch joints 3"],
    floor: Floor,
    tree: Tree,
) -> Float[Array, "*batch joints"]:
    """From 0 to 1, for ankles and feet that are low and slow. A treadmill's are never slow."""
    is_low = 1 - ramp(height_above(positions, floor), *_LOW)
    is_slow = jnp.exp(-dot(velocity, velocity) / _STANCE_SPEED**2)
    return floor.certainty[..., None] * tree.mask("ankle", "foot") * is_low * is_slow
