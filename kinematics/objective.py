"""What a fit minimises in one frame."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from kinematics.forward import forward_kinematics
from kinematics.rotations import compose, from_small_turn
from kinematics.skeleton import JOINT_COUNT, Pose

# In m^2/rad^2: a radian from rest costs as much as a 1 cm miss. It settles angles that positions
# cannot show, such as the twist of a straight limb.
REST_STIFFNESS = 1e-4


class Objective(NamedTuple):
    """Weighted pulls on joint positions (eq. 2), and springs on the angles."""

    targets: Float[Array, "*batch 23 3"]
    weights: Float[Array, "*batch 23"]
    bone_lengths: Float[Array, "*batch 23"]
    preferred_angles: Float[Array, "*batch 23 3"]
    stiffness: Float[Array, "*batch 23 3"]


def make_objective(
    targets: Float[ArrayLike, "*batch 23 3"],
    bone_lengths: Float[ArrayLike, "*#batch 23"],
    weights: Float[ArrayLike, "*#batch 23"] = 1.0,
    preferred_angles: Float[ArrayLike, "*#batch 23 3"] = 0.0,
    stiffness: Float[ArrayLike, "*#batch 23 3"] = REST_STIFFNESS,
) -> Objective:
    """Broadcasts the terms to the targets' batch, and gives a NaN target no weight."""
    targets = jnp.asarray(targets, float)
    if targets.shape[-2:] != (JOINT_COUNT, 3):
        raise ValueError(f"targets have shape {targets.shape}; expected (..., {JOINT_COUNT}, 3)")
    seen = jnp.isfinite(targets).all(-1)

    def spread(value: ArrayLike, like: Array) -> Array:
        return jnp.broadcast_to(jnp.asarray(value, targets.dtype), like.shape)

    # The NaN itself must go: zero times NaN would still poison the gradient.
    return Objective(
        jnp.where(seen[..., None], targets, 0.0),
        jnp.where(seen, spread(weights, seen), 0.0),
        spread(bone_lengths, seen),
        spread(preferred_angles, targets),
        spread(stiffness, targets),
    )


def recovery_loss(pose: Pose, objective: Objective) -> Float[Array, " *batch"]:
    """Half of sum_j w_j |p_j - target_j|^2 + sum_a k_a (angle_a - preferred_a)^2."""
    miss = forward_kinematics(pose, objective.bone_lengths) - objective.targets
    strain = pose.angles - objective.preferred_angles
    terms = objective.weights[..., None] * miss**2 + objective.stiffness * strain**2
    return terms.sum((-1, -2)) / 2


class PoseChange(NamedTuple):
    """The free variables of a fit, as offsets from a pose."""

    shift: Float[Array, "*batch 3"]
    turn: Float[Array, "*batch 3"]
    angles: Float[Array, "*batch 23 3"]


def no_change(pose: Pose) -> PoseChange:
    still = jnp.zeros_like(pose.root_position)
    return PoseChange(still, still, jnp.zeros_like(pose.angles))


def moved(pose: Pose, change: PoseChange) -> Pose:
    rotation = compose(from_small_turn(change.turn), pose.root_rotation)
    return Pose(pose.root_position + change.shift, rotation, pose.angles + change.angles)
