"""Moves a real tracker's joints to where the learned prior believes they are."""

from functools import cache

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.costs import AngleSprings, angle_springs
from kinematics.model.body import PELVIS_OPENING
from kinematics.model.rotations import dot, length, unit
from kinematics.model.tree import Tree
from kinematics.recovery import kinect, prior
from kinematics.recovery.config import Setup
from kinematics.recovery.sensor import Facts
from kinematics.recovery.uncertainty import plain_doubt
from kinematics.runtime.xla import arctan2, stored

Points = Float[Array, "*batch joints 3"]
AVERAGES = (3 * prior.LINES, *[prior.MEMORY] * len(prior.MEMORY_SECONDS), 3)
"""How many values `correct` averages along time, in each of its calls."""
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


def correct(
    estimate: Points,
    confidence: Float[Array, "*batch joints"],
    known: Bool[Array, "*batch joints"],
    facts: Facts,
    setup: Setup,
    average: prior.Average,
) -> tuple[Points, Float[Array, "*batch joints"]]:
    """How far to move each joint, and each bone's remaining doubt in radians."""
    lines, config = prior.to_lines(estimate[..., prior.JOINTS, :]), setup.config
    ends, number = prior.JOINTS[prior.LINE_ENDS], np.arange(prior.LINES)
    vouched = jnp.where(number < prior.HIPS, confidence[..., ends].clip(0.1), 1.0)
    sight = prior.look(lines, vouched, facts.sensor, average)
    belief = sight.belief(prior.run_network(setup.prior_weights, sight.features, average))

    is_bone = number <= prior.HIPS
    spans = np.where(number == prior.HIPS, 2 * np.sin(PELVIS_OPENING / 2), 1)
    lengths = jnp.where(is_bone, facts.bone_lengths[..., ends] * spans, facts.sensor.lengths)
    lengths = lengths[..., None]
    # Lengths are what a real tracker gets most wrong, so each limb keeps only its direction.
    better = lines + config.rebuilding * is_bone[:, None] * (unit(lines) * lengths - lines)
    is_video = length(facts.sensor.depth_axis)[..., None, None]
    better += config.prior_strength * is_video * (belief.lines * lengths - better)
    for_kinect = config.kinect_strength * facts.is_kinect_v2[..., None, None]
    change = facts.realism[..., None, None] * (better - lines)
    change += for_kinect * lengths * kinect.turn_of_lines(sight, setup.kinect_weights)

    # The prior expects a camera that looks down a little, and would tilt the body to suit.
    points, moves = prior.to_joints(lines), prior.to_joints(change)
    turn = jnp.cross(points, moves).sum(-2) / (dot(points, points).sum(-1, keepdims=True) + 1e-6)
    moves -= is_video * jnp.cross(average(turn, _TILT_SECONDS)[..., None, :], points)

    # Both corrections have only seen whole bodies.
    is_whole = known[..., prior.JOINTS].all(-1, keepdims=True)
    shares, line_of_bone = _followers(setup.tree)
    doubt = facts.realism[..., None] * belief.doubt[..., line_of_bone]
    return (
        is_whole[..., None] * prior.mix(shares, moves),
        jnp.where(is_whole, doubt, plain_doubt(facts, setup)[..., None]),
    )


def seen_bends(
    positions: Points, known: Bool[Array, "*batch joints"], facts: Facts, setup: Setup
) -> AngleSprings:
    """Holds a depth camera's knees and elbows to the bends that they show. Where a hip or shoulder
    is seen past its limit, the limb would else fold up to reach its end."""
    tree = setup.tree
    middles = tree.joints("knee", "elbow")
    above, below = tree.parents[middles], tree.first_child[middles]
    base, middle, end = (stored(positions[..., k, :]) for k in (above, middles, below))
    upper, lower = middle - base, end - middle
    bend = arctan2(length(jnp.cross(upper, lower)) + 1e-6, dot(upper, lower))
    shown = known[..., middles] & known[..., above] & known[..., below]
    stiffness = setup.config.bend_stiffness * facts.is_depth_camera[..., None] * shown
    places = (np.arange(len(tree))[:, None] == middles).argmax(-1).astype(np.int32)
    bend, stiffness = (stored(x)[..., places, None] for x in (bend, stiffness))
    is_held = tree.mask("knee", "elbow")[:, None] & tree.movable
    return angle_springs(positions.shape, bend, stiffness * is_held)
