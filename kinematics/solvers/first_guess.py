"""A pose read off the joint positions in closed form, from the root outwards."""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from kinematics.model.forward import Geometry, place_link
from kinematics.model.links import Matrices, Scalars, Vectors, links_of
from kinematics.model.rotations import dot, frame_from, rotate, unit
from kinematics.model.skeleton import Pose, Skeleton
from kinematics.model.tree import INDEX, Tree
from kinematics.runtime.tiles import map_tiles
from kinematics.runtime.xla import arctan2, inner, sin_cos, stored

# Each step away from the root makes a joint count this much less in placing it.
_DECAY = 0.01
# A limb's bend, as a sine, at which half of its apparent twist is believed.
_LEAST_BEND = 0.15


def first_guess(
    positions: Float[Array, "*batch joints 3"],
    known: Bool[Array, "*batch joints"],
    skeleton: Skeleton,
    count: Array | None = None,
) -> Pose:
    """Points every bone along its observed direction. A bone with an unknown end stays at rest."""

    def work(positions: Array, known: Array) -> Pose:
        return _guess(_observe(positions, known, skeleton), skeleton)[0]

    return map_tiles(work, (positions, known), positions.ndim - 2, count)


def guessed_body(
    positions: Float[Array, "*batch joints 3"],
    known: Bool[Array, "*batch joints"],
    bone_lengths: Float[Array, "*batch joints"],
    skeleton: Skeleton,
) -> tuple[Pose, Float[Array, "*batch joints 3"]]:
    """The first guess, and its joints' places."""

    def work(positions: Array, known: Array, lengths: Array) -> tuple[Pose, Array]:
        return _guess(_observe(positions, known, skeleton), skeleton, lengths)

    return map_tiles(work, (positions, known, bone_lengths), positions.ndim - 2)


@cache
def _landmarks(tree: Tree) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each angle, the tip and the tail of a line that turns with it; and for a limb's twist,
    the knee or elbow whose bend shows it, or else -1.

    A joint's first two hinges aim its bone. The third twists it, which shows in the line between
    the two sides, or else in the next bone.
    """
    lines, bends = np.zeros((2, len(tree), 3), INDEX), np.full((len(tree), 3), -1, INDEX)
    for joint in range(len(tree)):
        below = tree.below(joint)[1:]
        below = below[tree.is_site[below].argsort(stable=True)]
        if not len(below):
            continue
        lines[:, joint] = [[below[0]], [joint]]
        pairs = [k for k in below if tree.mirror[k] in below[below != k] and tree.bone_of[k] == k]
        if pairs:
            lines[:, joint, 2] = pairs[0], tree.mirror[pairs[0]]
        elif len(beyond := tree.children(below[0])):
            lines[:, joint, 2] = beyond[0], below[0]
            bends[joint, 2] = below[0] if tree.movable[below[0]].sum() == 1 else -1
    return lines[0], lines[1], bends


class _Directions(NamedTuple):
    """The root's pose, and the observed directions that the angles are read from."""

    root: Float[Array, "frames 3"]
    rotation: Float[Array, "frames 3 3"]
    lines: Vectors
    """For each link, the unit vector between its landmarks, or zero if one is unknown."""


def _at_rest(skeleton: Skeleton, real: DTypeLike) -> Float[Array, "joints 3"]:
    tree, lengths = skeleton.tree, jnp.asarray(skeleton.bone_lengths, real)
    bones = lengths[tree.bone_of, None] * jnp.asarray(skeleton.rest_directions, real)
    return stored((tree.carries[..., None] * bones[:, None]).sum(0) + bones)


def _place_root(
    points: Float[Array, "joints 3 frames"],
    known: Bool[Array, "joints frames"],
    rest: Float[Array, "joints 3 1"],
    tree: Tree,
) -> tuple[Float[Array, "frames 3"], Float[Array, "frames 3 3"]]:
    """Left and up are where the nearest known joints spread as they do at rest."""
    weights = known * jnp.asarray(_DECAY ** np.clip(tree.depths - 1, 0, 4), points.dtype)[:, None]
    weights = stored(weights / (weights.sum(0) + 1e-20))[:, None]
    centre, rest_centre = stored(((weights * points).sum(0), (weights * rest).sum(0)))
    across = (rest - rest_centre)[:, 1:]
    spread = inner(stored(weights * across)[:, :, None], stored(points - centre)[:, None])
    left, up = stored(spread / ((weights * across**2).sum(0)[:, None] + 1e-12))
    rotation = stored(frame_from(left.T, up.T))
    return centre.T - rotate(rotation, rest_centre.T), rotation


def _observe(
    positions: Float[Array, "frames joints 3"],
    known: Bool[Array, "frames joints"],
    skeleton: Skeleton,
) -> _Directions:
    tree, points, seen = skeleton.tree, jnp.moveaxis(positions, 0, -1), known.T
    points = stored(jnp.where(seen[:, None], points, 0.0))
    # Joints that coincide are known together.
    points = stored(jnp.where(seen[:, None], points, points[tree.same_place]))
    seen = seen | seen[tree.same_place]
    links = links_of(tree)
    tips, tails = (x[links.joints, links.hinges] for x in _landmarks(tree)[:2])
    lines = stored((points[tips] - points[tails]) * (seen[tips] & seen[tails])[:, None])
    lines = stored(lines / stored(jnp.sqrt(jax.vmap(inner)(lines, lines) + 1e-12))[:, None])
    rest = _at_rest(skeleton, points.dtype)[..., None]
    return _Directions(*_place_root(points, seen, rest, tree), lines)


def _aim(x: Scalars, y: Scalars, limits: Array, least_bend: Scalars) -> Scalars:
    """The angle within the limits that best turns a hinge's line to the direction (x, y)."""
    low, high = limits
    angle = arctan2(y, x)
    angle -= 2 * np.pi * jnp.round((angle - (low + high) / 2) / (2 * np.pi))
    reach = jnp.clip(angle, low, high)
    # A twist far outside the range is better read as a slight overextension.
    trust = jnp.where(least_bend == 0, 1.0, jnp.maximum(sin_cos(angle - reach)[1], 0.0))
    # Exactly 1 for most hinges, or a rounding error would decide whether one starts at its limit.
    size = x**2 + y**2
    share = size / (size + least_bend**2 + 1e-12)
    share = jnp.where((least_bend == 0) & (size > 1e-9), 1.0, share)
    return jnp.clip(reach * trust * share, low, high)


def _guess(
    observed: _Directions,
    skeleton: Skeleton,
    bone_lengths: Float[Array, "frames joints"] | None = None,
) -> tuple[Pose, Float[Array, "frames joints 3"]]:
    tree, real, links = skeleton.tree, observed.root.dtype, links_of(skeleton.tree)
    (tips, tails, bends), rest = _landmarks(tree), _at_rest(skeleton, real)
    axes, starts = jnp.asarray(skeleton.axes, real), unit(rest[tips] - rest[tails])
    # A straight limb shows no twist, so the line starts where its hinge would bend it.
    starts = jnp.where(bends[..., None] < 0, starts, jnp.cross(axes[bends, 0], starts))
    planes = jnp.stack([starts - axes * dot(axes, starts)[..., None], jnp.cross(axes, starts)], -1)
    least_bends = np.broadcast_to([0, 0, _LEAST_BEND], bends.shape)
    tables = (planes, skeleton.limits, least_bends)
    by_link = [links.from_angles(jnp.asarray(x, real))[..., None] for x in tables]
    lengths = skeleton.bone_lengths[None] if bone_lengths is None else bone_lengths

    def visit(parent: tuple[Matrices, Vectors], inputs: tuple) -> tuple:
        link, line, plane, *aim = inputs
        x, y = stored(inner(plane, inner(jnp.swapaxes(parent[0], 0, 1), line[:, None])[:, None]))
        angle = stored(_aim(x, y, *aim))
        placed = place_link(*parent, link, angle)
        return placed[:2], (angle, placed.position)

    inputs = Geometry.of(skeleton, jnp.asarray(lengths, real)), observed.lines, *by_link
    angles, positions = links.outwards(visit, (observed.rotation.T, observed.root.T), inputs)
    return Pose(observed.root, observed.rotation, links.to_angles(angles)), links.to_joints(
        positions
    )
