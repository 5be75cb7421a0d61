"""Forward kinematics (eq. 3-4)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from kinematics.rotations import compose, from_euler, rotate
from kinematics.skeleton import AXES, BONE_OF, DEPTHS, PARENTS, REST_DIRECTIONS, Pose

_LEVELS = [np.flatnonzero(depth == DEPTHS) for depth in range(DEPTHS.max() + 1)]
_JOINT_ORDER = np.argsort(np.concatenate(_LEVELS))


def _place_joints(
    root_position: Float[Array, "3"],
    root_rotation: Float[Array, "3 3"],
    angles: Float[Array, "23 3"],
    bone_lengths: Float[Array, "23"],
) -> Float[Array, "23 3"]:
    local = from_euler(angles, AXES)
    bones = bone_lengths[BONE_OF, None] * REST_DIRECTIONS
    # Joints at one depth of the tree do not depend on each other, so they move together.
    positions, rotations = [root_position[None]], compose(root_rotation, local[:1])
    for above, level in zip(_LEVELS, _LEVELS[1:], strict=False):
        parent = np.searchsorted(above, PARENTS[level])
        positions.append(positions[-1][parent] + rotate(rotations[parent], bones[level]))
        rotations = compose(rotations[parent], local[level])
    return jnp.concatenate(positions)[_JOINT_ORDER]


@jax.jit
def forward_kinematics(
    pose: Pose, bone_lengths: Float[ArrayLike, "*#batch 23"]
) -> Float[Array, "*batch 23 3"]:
    """Joint positions in metres: p_child = p_parent + R_parent (length * rest direction).

    Batch axes broadcast, through `vmap`. `bone_lengths[j]` is the bone that ends at joint j.

    >>> from kinematics import ADULT_BONE_LENGTHS, Joint, rest_pose
    >>> positions = forward_kinematics(rest_pose(), ADULT_BONE_LENGTHS)
    >>> round(float(positions[Joint.HEAD, 2]), 2)
    0.69
    """
    vmapped = jnp.vectorize(_place_joints, signature="(k),(k,k),(j,k),(j)->(j,k)")
    return vmapped(*pose, bone_lengths)


def rest_pose(*batch: int) -> Pose:
    """Standing at the origin with all angles zero."""
    rotation = jnp.broadcast_to(jnp.eye(3), (*batch, 3, 3))
    return Pose(jnp.zeros((*batch, 3)), rotation, jnp.zeros((*batch, *AXES.shape[:2])))
