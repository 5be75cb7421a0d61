"""Forward kinematics (eq. 3-4)."""

from functools import partial
from typing import Any, Literal, NamedTuple, overload

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from kinematics.model.body import HUMAN
from kinematics.model.links import Links, Matrices, Scalars, Vectors, links_of
from kinematics.model.skeleton import Pose, Skeleton
from kinematics.runtime.tiles import map_in_place
from kinematics.runtime.xla import inner, sin_cos, stored

Positions = Float[Array, "*batch joints 3"]
Rotations = Float[Array, "*batch joints 3 3"]
LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1)[..., None]


class Geometry(NamedTuple):
    """Each link's bone and hinge axis, on its parent's axes."""

    length: Scalars
    direction: Vectors
    axis: Vectors
    axis_skew: Matrices

    @classmethod
    def of(cls, skeleton: Skeleton, bone_lengths: Float[Array, "#frames joints"]) -> "Geometry":
        links, real = links_of(skeleton.tree), bone_lengths.dtype
        lengths = links.spread(
            skeleton.lengths_used(bone_lengths).T.astype(real), links.of_angle[:, 0]
        )
        directions = jnp.asarray(skeleton.rest_directions, real)[links.joints, :, None]
        axes = links.from_angles(jnp.asarray(skeleton.axes, real))[..., None]
        return cls(lengths, directions, axes, jax.vmap(skew)(axes))


class Placed(NamedTuple):
    """Links on the world's axes."""

    basis: Matrices
    """A link's own axes as rows: its rotation, transposed."""
    position: Vectors
    """From the root, so that float32 loses nothing far from the origin."""
    bone: Vectors
    axis: Vectors


def skew(vector: Vectors) -> Matrices:
    """K with K v = `vector` x v."""
    return inner(jnp.asarray(LEVI_CIVITA, vector.dtype), vector)


def place_link(basis: Matrices, start: Vectors, link: Geometry, angle: Scalars) -> Placed:
    """Goes along a link's bone from its parent, and turns about its hinge by Rodrigues' formula."""
    bone, axis = stored((link.length * inner(basis, link.direction), inner(basis, link.axis)))
    sin, cos = stored(sin_cos(angle))
    swung = inner(basis[:, None], link.axis_skew[:, :, None])
    turned = basis * cos + swung * sin + link.axis[:, None] * axis * (1 - cos)
    return Placed(turned, start + bone, bone, axis)


def place_links(links: Links, geometry: Geometry, basis: Matrices, angles: Scalars) -> Placed:
    """All links, from the root's `basis` outwards."""

    def visit(parent: tuple[Matrices, Vectors], link: tuple[Geometry, Scalars]) -> tuple:
        placed = place_link(*parent, *link)
        return placed[:2], placed

    root = basis, jnp.zeros_like(basis[0])
    return links.outwards(visit, root, (geometry, angles))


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

    Batch axes broadcast. `bone_lengths[j]` is the bone that ends at joint j; the
    default is the skeleton's. With `rotations`, it also gives each R, from the joint's axes at
    rest to the world's.

    >>> from kinematics import Joint, rest_pose
    >>> round(float(forward_kinematics(rest_pose())[Joint.HEAD, 2]), 2)
    0.69
    """
    lengths = skeleton.bone_lengths if bone_lengths is None else bone_lengths
    parts, joints = [jnp.asarray(x, float) for x in (*pose, lengths)], len(skeleton.tree)
    shapes = (3,), (3, 3), (joints, 3), (joints,)
    for name, x, own in zip((*Pose._fields, "bone_lengths"), parts, shapes, strict=True):
        if x.shape[-len(own) :] != own:
            raise ValueError(
                f"{name}: shape {x.shape} does not end in {own}; the skeleton has {joints} joints"
            )
    ranks, links = list(map(len, shapes)), links_of(skeleton.tree)
    batch = jnp.broadcast_shapes(*(x.shape[:-k] for x, k in zip(parts, ranks, strict=True)))
    if batch and any(any(jax.typeof(x).sharding.spec) for x in parts):
        # Tiles cannot be cut from an axis that is explicitly sharded, so `vmap` takes it.
        one = partial(forward_kinematics, skeleton=skeleton, rotations=True)
        signature = "(k),(k,k),(j,k),(j)->(j,k),(j,k,k)"
        both = jnp.vectorize(lambda *x: one(Pose(*x[:3]), x[3]), signature=signature)(*parts)
        return both if rotations else both[0]
    shared = skeleton, parts.pop()[None] if parts[-1].ndim == 1 else None
    parts = [jnp.broadcast_to(x, batch + x.shape[-k:]) for x, k in zip(parts, ranks, strict=False)]

    def place(shared: Any, root: Array, rotation: Array, angles: Array, lengths: Any = None) -> Any:
        geometry = Geometry.of(shared[0], shared[1] if lengths is None else lengths)
        by_link = links.from_angles(jnp.moveaxis(angles, 0, -1))
        placed = place_links(links, geometry, rotation.T, by_link)
        positions = links.to_joints(placed.position) + root[:, None]
        return (positions, links.to_joints(placed.basis).mT) if rotations else positions

    return map_in_place(place, shared, tuple(parts), len(batch))


def rest_pose(*batch: int, skeleton: Skeleton = HUMAN) -> Pose:
    """Standing at the origin with all angles zero."""
    rotation = jnp.broadcast_to(jnp.eye(3), (*batch, 3, 3))
    return Pose(jnp.zeros((*batch, 3)), rotation, jnp.zeros((*batch, len(skeleton.tree), 3)))
