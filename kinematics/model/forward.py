"""Forward kinematics (eq. 3-4)."""

from functools import partial
from typing import Literal, overload

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from kinematics.model.body import HUMAN
from kinematics.model.rotations import compose, from_euler, rotate
from kinematics.model.skeleton import Pose, Skeleton

Positions = Float[Array, "*batch joints 3"]
Rotations = Float[Array, "*batch joints 3 3"]


def _place_joints(
    skeleton: Skeleton,
    root_position: Float[Array, "3"],
    root_rotation: Float[Array, "3 3"],
    angles: Float[Array, "joints 3"],
    bone_lengths: Float[Array, " joints"],
) -> tuple[Float[Array, "joints 3"], Float[Array, "joints 3 3"]]:
    """Each round joins a joint's transform to its ancestor's, and so doubles how far it reaches."""
    tree, real = skeleton.tree, angles.dtype
    bones = skeleton.lengths_used(bone_lengths)[:, None] * jnp.asarray(
        skeleton.rest_directions, real
    )
    turns = from_euler(angles * tree.movable, jnp.asarray(skeleton.axes, real))
    ancestors = [tree.parent_or_self]
    while ancestors[-1][ancestors[-1]].any():
        ancestors.append(ancestors[-1][ancestors[-1]])

    def reach(own: tuple[Array, Array], ancestor: Array) -> tuple[tuple[Array, Array], None]:
        (offsets, turns), above = own, own[1][ancestor]
        return (offsets[ancestor] + rotate(above, offsets), compose(above, turns)), None

    (offsets, turns), _ = jax.lax.scan(reach, (bones, turns), jnp.array(ancestors))
    return root_position + rotate(root_rotation, offsets), compose(root_rotation, turns)


@overload
def forward_kinematics(
    pose: Pose,
    bone_lengths: ArrayLike | None = ...,
    skeleton: Skeleton = ...,
    *,
    rotations: Literal[False] = ...,
) -> Positions: ...
@overload
def forward_kinematics(
    pose: Pose,
    bone_lengths: ArrayLike | None = ...,
    skeleton: Skeleton = ...,
    *,
    rotations: Literal[True],
) -> tuple[Positions, Rotations]: ...
@partial(jax.jit, static_argnames="rotations")
def forward_kinematics(
    pose: Pose,
    bone_lengths: Float[ArrayLike, "*#batch joints"] | None = None,
    skeleton: Skeleton = HUMAN,
    *,
    rotations: bool = False,
) -> Positions | tuple[Positions, Rotations]:
    """Joint positions in metres: p_child = p_parent + R_parent (length * rest direction).

    Batch axes broadcast, through `vmap`. `bone_lengths[j]` is the bone that ends at joint j; the
    default is the skeleton's. With `rotations`, it also gives each R, from the joint's axes at
    rest to the world's.

    >>> from kinematics import Joint, rest_pose
    >>> round(float(forward_kinematics(rest_pose())[Joint.HEAD, 2]), 2)
    0.69
    """
    lengths = skeleton.bone_lengths if bone_lengths is None else bone_lengths
    for name, count in (
        ("angles", jnp.shape(pose.angles)[-2]),
        ("bone lengths", jnp.shape(lengths)[-1]),
    ):
        if count != len(skeleton.tree):
            raise ValueError(
                f"there are {name} for {count} joints; the skeleton has {len(skeleton.tree)}"
            )
    vmapped = jnp.vectorize(
        partial(_place_joints, skeleton), signature="(k),(k,k),(j,k),(j)->(j,k),(j,k,k)"
    )
    placed = vmapped(*(jnp.asarray(x, float) for x in (*pose, lengths)))
    return placed if rotations else placed[0]


def rest_pose(*batch: int, skeleton: Skeleton = HUMAN) -> Pose:
    """Standing at the origin with all angles zero."""
    rotation = jnp.broadcast_to(jnp.eye(3), (*batch, 3, 3))
    return Pose(jnp.zeros((*batch, 3)), rotation, jnp.zeros((*batch, len(skeleton.tree), 3)))
