"""What recovery takes in and gives back, for one body."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int

from kinematics.model.body import HUMAN
from kinematics.model.skeleton import Pose
from kinematics.model.tree import Tree
from kinematics.recovery.kinds import TrackerKind
from kinematics.reprs import short_repr
from kinematics.runtime.xla import array_library

_FEWEST_JOINTS = 4


class Observation(NamedTuple):
    """A tracker's joints, mapped onto the model's. `recover` allows leading batch axes."""

    positions: Any
    """(*batch, frames, joints, 3) in metres, right-handed, with NaN for a lost joint. None if
    costs give all the evidence."""
    times: Float[Any, "*#batch frames"]
    """Seconds, increasing."""
    confidence: Float[Any, "*batch frames joints"] | None = None
    """From 0 to 1. Under one half, a joint counts as the tracker's guess."""
    tracker_kind: TrackerKind | Int[Any, " *batch"] = TrackerKind.AUTO
    """One for all clips, or the number of each clip's."""

    def __repr__(self) -> str:
        return short_repr(self)


class Motion(NamedTuple):
    """An anatomically valid motion, frame for frame with its observation."""

    positions: Float[Any, "*batch frames joints 3"]
    angles: Float[Any, "*batch frames joints 3"]
    root_rotation: Float[Any, "*batch frames 3 3"]
    valid: Bool[Any, "*batch frames joints"]
    """The joint was observed and believed; elsewhere it is inferred."""
    present: Bool[Any, "*batch frames"]
    """False in padding and during a long absence, when the nearest pose is held."""
    bone_lengths: Float[Any, "*batch joints"]
    angle_uncertainty: Float[Any, "*batch frames joints 3"]
    """One standard deviation."""
    tracker_kind: Int[Any, " *batch"]
    """The number of the `TrackerKind` that the clip was recovered as."""

    def __repr__(self) -> str:
        return short_repr(self)

    @property
    def pose(self) -> Pose:
        """For `forward_kinematics`, which gives `positions` from it and `bone_lengths`."""
        return Pose(self.positions[..., 0, :], self.root_rotation, self.angles)


@cache
def observable(tree: Tree) -> Bool[np.ndarray, " joints"]:
    """The root follows from the hips, and twins coincide: observing those would count twice."""
    return (tree.same_place == np.arange(len(tree))) & (tree.parents >= 0)


def shows_body(positions: Float[Any, "*b joints 3"], tree: Tree = HUMAN.tree) -> Bool[Any, " *b"]:
    """Whether a frame has enough joints to place a body."""
    return enough_seen(is_seen(positions, None, tree))


def is_seen(
    positions: Float[Any, "*b joints 3"], confidence: Float[Any, "*b joints"] | None, tree: Tree
) -> Bool[Any, "*b joints"]:
    """A joint is lost if it is not finite, or has no confidence."""
    seen = array_library(positions).isfinite(
        positions[..., 0] + positions[..., 1] + positions[..., 2]
    )
    return seen & observable(tree) & (True if confidence is None else confidence > 0)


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
    weights = 1.0 if confidence is None else xp.asarray(confidence)
    seen = is_seen(points, None if confidence is None else weights, tree)
    points = xp.where(seen[..., None], points, 0.0)[..., tree.same_place, :]
    return points, xp.where(seen, xp.where(weights > 1, 1.0, weights), 0.0)


def with_derived(valid: Bool[Any, "*b joints"], tree: Tree) -> Bool[Any, "*b joints"]:
    """The root is as valid as the hips, and twins as each other."""
    hips = valid[..., tree.joints("hip")].all(-1, keepdims=True)
    return array_library(valid).where(tree.parents < 0, hips, valid[..., tree.same_place])
