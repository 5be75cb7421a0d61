"""What recovery takes in and gives back, for one body."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from kinematics.model.body import HUMAN
from kinematics.model.tree import Tree
from kinematics.runtime.xla import array_library

# A longer gap than this, in seconds, is an absence: nothing is inferred across it.
LONGEST_BRIDGED_GAP = 0.5
_FEWEST_JOINTS = 4


class Observation(NamedTuple):
    """A tracker's joints, mapped onto the model's."""

    positions: Float[Any, "frames joints 3"]
    """Metres, right-handed; NaN for a lost joint."""
    times: Float[Any, " frames"]
    """Seconds, increasing."""
    confidence: Float[Any, "frames joints"] | None = None
    """From 0 to 1. Under one half, a joint counts as the tracker's guess."""


class Motion(NamedTuple):
    """An anatomically valid motion, frame for frame with its observation."""

    positions: Float[Any, "frames joints 3"]
    angles: Float[Any, "frames joints 3"]
    root_rotation: Float[Any, "frames 3 3"]
    valid: Bool[Any, "frames joints"]
    """The joint was observed and believed; elsewhere it is inferred."""
    present: Bool[Any, " frames"]
    """False during a long absence, when the nearest pose is held."""
    bone_lengths: Float[Any, " joints"]
    angle_uncertainty: Float[Any, "frames joints 3"]
    """One standard deviation."""


@cache
def _observable(tree: Tree) -> Bool[np.ndarray, " joints"]:
    """The root follows from the hips, and twins coincide: observing those would count twice."""
    return (tree.same_place == np.arange(len(tree))) & (tree.parents >= 0)


def shows_body(positions: Float[Any, "*b joints 3"], tree: Tree = HUMAN.tree) -> Bool[Any, " *b"]:
    """Whether a frame has enough joints to place a body."""
    return enough_seen(array_library(positions).isfinite(positions[..., 0]) & _observable(tree))


def enough_seen(seen: Bool[Any, "*b joints"]) -> Bool[Any, " *b"]:
    return seen.sum(-1) >= _FEWEST_JOINTS


def mask_lost(
    positions: Float[ArrayLike, "*b joints 3"],
    confidence: Float[Any, "*b joints"] | None,
    tree: Tree,
) -> tuple[Float[Any, "*b joints 3"], Float[Any, "*b joints"]]:
    """Copies in which a lost joint is at zero and has no confidence. NaN would spoil gradients."""
    xp = array_library(positions, confidence)
    points = xp.asarray(positions, xp.result_type(positions, np.float32))
    seen = xp.isfinite(points[..., 0] + points[..., 1] + points[..., 2]) & _observable(tree)
    weights = 1.0 if confidence is None else xp.asarray(confidence)
    seen &= weights > 0
    points = xp.where(seen[..., None], points, 0.0)[..., tree.same_place, :]
    return points, xp.where(seen, xp.where(weights > 1, 1.0, weights), 0.0)


def with_derived(valid: Bool[Any, "*b joints"], tree: Tree) -> Bool[Any, "*b joints"]:
    """The root is as valid as the hips, and twins as each other."""
    hips = valid[..., tree.joints("hip")].all(-1, keepdims=True)
    return array_library(valid).where(tree.parents < 0, hips, valid[..., tree.same_place])
