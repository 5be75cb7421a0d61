"""Forward kinematics (eq. 3-4)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from kinematics.rotations import compose, from_euler, rotate
from kinematics.skeleton import AXES, BONE_OF, DEPTHS, PARENTS, REST_DIRECTIONS, Pose

_PARENTS_FIRST = np.argsort(DEPTHS, kind="stable")[1:].tolist()


def _place_joints(
    root_position: Float[Array, "3"],
    root_rotation: Float[Array, "3 3"],
    angles: Float[Array, "23 3"],
    bone_lengths: Float[Array, "23"],
) -> Float[Array, "23 3"]:
    local = from_euler(angles, AXES.astype(angles.dtype))
    positions, rotations = {0: root_position}, {0: compose(root_rotation, local[0])}
    for joint in _PARENTS_FIRST:
        parent = PARENTS[joint]
        bone = bone_lengths[int(BONE_OF[joint])] * REST_DIRECTIONS[joint]
        positions[joint] = positions[parent] + rotate(rotations[parent], bone)
        rotations[joint] = compose(rotations[parent], local[joint])
    return jnp.stack([positions[joint] for joint in sorted(positions)])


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
    return vmapped(*(jnp.asarray(x, float) for x in (*pose, bone_lengths)))


def rest_pose(*batch: int) -> Pose:
    """Standing at the origin with all angles zero."""
    rotation = jnp.broadcast_to(jnp.eye(3), (*batch, 3, 3))
    return Pose(jnp.zeros((*batch, 3)), rotation, jnp.zeros((*batch, *AXES.shape[:2])))
