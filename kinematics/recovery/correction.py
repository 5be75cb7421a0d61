"""Moves a real tracker's joints to where the learned prior believes they are."""

from functools import cache

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.model.body import PELVIS_OPENING
from kinematics.model.rotations import dot, length
from kinematics.model.tree import Tree
from kinematics.recovery import kinect, prior
from kinematics.recovery.kinds import TrackerKind
from kinematics.recovery.setup import Setup
from kinematics.recovery.tracker import Tracker
from kinematics.recovery.uncertainty import plain_doubt

Points = Float[Array, "*batch joints 3"]
AVERAGES = (3 * prior.LINES, *[prior.MEMORY] * len(prior.MEMORY_SECONDS), 3)
"""How many values `estimate_bias` averages along time, in each of its calls."""
_TILT_SECONDS = 5.0


@cache
def _followers(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """How each joint follows the prior's twelve, and the line whose doubt its bone shares."""
    shares, lines = (
        np.zeros((len(tree), len(prior.JOINTS)), np.float32),
        np.full(len(tree), prior.TRUNK, np.int32),
    )
    hips, shoulders = (np.isin(prior.JOINTS, tree.joints(name)) / 2 for name in ("hip", "shoulder"))
    trunk = {"spine_base": hips, "spine_mid": (hips + shoulders) / 2, "spine_shoulder": shoulders}
    for joint in tree.below(0):
        name, parent = tree.names[tree.same_place[joint]], tree.parents[joint]
        shares[joint] = (
            joint == prior.JOINTS if joint in prior.JOINTS else trunk.get(name, shares[parent])
        )
        own = np.flatnonzero(prior.JOINTS[prior.LINE_ENDS[prior.LIMBS]] == joint)
        lines[joint] = own[0] if len(own) else lines[max(parent, 0)]
    return shares, lines


def estimate_bias(
    estimate: Points,
    confidence: Float[Array, "*batch joints"],
    known: Bool[Array, "*batch joints"],
    tracker: Tracker,
    setup: Setup,
    average: prior.Average,
) -> tuple[Points, Float[Array, "*batch joints"]]:
    """How far to move each joint, and the standard deviation of each bone's new direction."""
    lines, config = prior.to_lines(estimate[..., prior.JOINTS, :]), setup.config
    ends, number = prior.JOINTS[prior.LINE_ENDS], np.arange(prior.LINES)
    vouched = jnp.where(number < prior.HIPS, confidence[..., ends].clip(0.1), 1.0)
    view = prior.on_trunk_axes(lines, vouched, tracker.limbs, average)
    belief = view.belief(prior.run_network(setup.prior_weights, view.features, average))

    is_bone = number <= prior.HIPS
    spans = np.where(number == prior.HIPS, 2 * np.sin(PELVIS_OPENING / 2), 1)
    lengths = jnp.where(is_bone, tracker.bone_lengths[..., ends] * spans, tracker.limbs.lengths)
    lengths = lengths[..., None]
    is_mediapipe = tracker.is_a(TrackerKind.MEDIAPIPE)[..., None, None]
    # A single camera's whole body drifts in size, which fixed bones would turn into bent knees.
    size = (length(lines) / tracker.limbs.lengths).mean(-1)[..., None, None]
    better = lines / (1 + tracker.is_video[..., None, None] * (size.clip(0.7, 1.4) - 1))
    better += config.prior_strength * is_mediapipe * (belief.lines * lengths - better)
    for_kinect = (
        config.kinect_strength
        * (tracker.is_noisy * tracker.is_a(TrackerKind.KINECT_V2))[..., None, None]
    )
    change = tracker.has_slow_error[..., None, None] * (better - lines)
    change += for_kinect * lengths * kinect.turn_of_lines(view, setup.kinect_weights)

    # The prior expects a camera that looks down a little, and would tilt the body to suit.
    points, moves = prior.to_joints(lines), prior.to_joints(change)
    turn = jnp.cross(points, moves).sum(-2) / (dot(points, points).sum(-1, keepdims=True) + 1e-6)
    moves -= is_mediapipe * jnp.cross(average(turn, _TILT_SECONDS)[..., None, :], points)

    # Both corrections have only seen whole bodies.
    is_whole = known[..., prior.JOINTS].all(-1, keepdims=True)
    shares, line_of_bone = _followers(setup.tree)
    doubt = tracker.has_slow_error[..., None] * belief.doubt[..., line_of_bone]
    return (
        is_whole[..., None] * prior.mix(shares, moves),
        jnp.where(is_whole, doubt, plain_doubt(tracker)[..., None]),
    )
