"""A skeleton laid out in levels of joints that are worked on side by side.

Arrays here have a level's joints and then frames on their last axes, so that each operation is a
plain vector loop.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, reduce
from itertools import groupby, zip_longest
from operator import add
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from kinematics.model.tree import INDEX, Tree
from kinematics.runtime.xla import inner, stored

Lanes = Float[Array, "_ #frames"]
Vectors = Float[Array, "3 _ #frames"]
Matrices = Float[Array, "3 3 _ #frames"]
Place = tuple[int, int]
"""A level, and a joint's column in it."""
SKEW = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1)[..., None, None]


class Level(NamedTuple):
    """Joints that do not carry each other."""

    joints: slice
    hinges: tuple[slice, ...]
    """Its joints' first hinges, their second and their third, as far as any of them has one."""
    parents: tuple[Place, ...]
    children: tuple[tuple[Place, ...], ...]


class Layout(NamedTuple):
    levels: tuple[Level, ...]
    """From the root's own outwards."""
    joints: Int[np.ndarray, " joints"]
    """In the order that the levels slice."""
    hinges: Int[np.ndarray, " hinges"]
    """The same, into the flattened angles."""
    parents: Int[np.ndarray, " joints"]
    """Where each joint's parent stands in that order."""

    def by_joint(self, table: ArrayLike) -> Array:
        """From (joints, ..., frames) to (..., joints in this order, frames)."""
        return jnp.moveaxis(jnp.asarray(table)[self.joints], 0, -2)

    def by_hinge(self, table: ArrayLike) -> Array:
        """From (joints, 3, ..., frames) to (..., hinges, frames)."""
        return jnp.moveaxis(jnp.asarray(table)[np.divmod(self.hinges, 3)], 0, -2)

    def points(self, laid_out: Vectors) -> Float[Array, "frames joints 3"]:
        """The inverse of `by_joint`, with frames first."""
        return jnp.moveaxis(
            jnp.moveaxis(laid_out, 1, 0)[self.joints.argsort().astype(INDEX)], -1, 0
        )

    def angles(self, laid_out: Float[Array, "hinges frames"]) -> Float[Array, "frames joints 3"]:
        """The inverse of `by_hinge`, with frames first."""
        places = np.full(3 * len(self.joints), len(self.hinges), INDEX)
        places[self.hinges] = np.arange(len(self.hinges))
        return jnp.moveaxis(jnp.pad(laid_out, ((0, 1), (0, 0)))[places.reshape(-1, 3)], -1, 0)


def _heights(tree: Tree) -> Int[np.ndarray, " joints"]:
    """Each joint's level, from the extremities. One that has a choice goes where it pads least."""
    heights, hinges = np.zeros(len(tree), int), tree.movable.sum(-1)
    for joint in tree.below(0)[:0:-1]:
        heights[tree.parents[joint]] = max(heights[tree.parents[joint]], heights[joint] + 1)

    def slots(joint: int, height: int) -> int:
        tried = np.where(np.arange(len(tree)) == joint, height, heights)
        return sum(hinges[tried == own].max() for own in tried)

    for joint in tree.below(0)[1:]:
        choices = range(heights[joint], heights[tree.parents[joint]])
        heights[joint] = min(choices, key=partial(slots, joint))
    return heights


@cache
def layout_of(tree: Tree) -> Layout:
    heights = _heights(tree)
    places: dict[int, Place] = {0: (0, 0)}
    groups, above = [[0]], tree.parent_or_self
    for height in reversed(range(heights[0])):
        # In their parents' order, so that whole runs pass from one level to the next.
        group = np.flatnonzero(heights == height).tolist()
        group.sort(key=lambda k: (-places[above[k]][0], places[above[k]][1]))
        places |= {joint: (len(groups), column) for column, joint in enumerate(group)}
        groups.append(group)
    levels, joints, hinges = [], list[int](), list[int]()

    def append(order: list[int], more: list[int]) -> slice:
        order += more
        return slice(len(order) - len(more), len(order))

    for group in groups:
        most = tree.movable[group].sum(-1).max()
        levels.append(
            Level(
                append(joints, group),
                tuple(append(hinges, [3 * joint + k for joint in group]) for k in range(most)),
                tuple(places[above[joint]] for joint in group),
                tuple(tuple(places[child] for child in tree.children(joint)) for joint in group),
            )
        )
    parents = np.argsort(joints)[above[joints]]
    return Layout(tuple(levels), *(np.array(x, INDEX) for x in (joints, hinges, parents)))


def columns(values: Any, chosen: slice) -> Any:
    """A level's part of pytrees that are laid out."""
    return jax.tree.map(lambda x: x[..., chosen, :], values)


def joined(parts: Sequence[Array], like: Array) -> Array:
    """The levels' parts side by side. A body with no hinges has none, and gets `like`."""
    return stored(jnp.concatenate(parts, -2)) if parts else like


def _pick(by_level: Mapping[int, Any], places: Sequence[Place | None]) -> Any:
    """Pytrees' columns side by side, with zeros for None."""
    runs = []
    for key, run in groupby(enumerate(places), lambda x: x[1] and (x[1][0], x[1][1] - x[0])):
        start, *rest = (k for k, _ in run)
        level, first = (key[0], key[1] + start) if key else (None, 0)
        runs.append((level, first, 1 + len(rest)))
    levels = list(dict.fromkeys(level for level, *_ in runs if level is not None))

    def join(*arrays: Array) -> Array:
        *axes, _, frames = arrays[0].shape
        parts = [
            jnp.zeros((*axes, count, frames), arrays[0].dtype)
            if level is None
            else arrays[levels.index(level)][..., first : first + count, :]
            for level, first, count in runs
        ]
        return stored(jnp.concatenate(parts, -2)) if parts[1:] else parts[0]

    return jax.tree.map(join, *(by_level[level] for level in levels))


def outwards(layout: Layout, root: Any, walk: Callable[[Level, Any], Any]) -> None:
    """`walk(level, its parents' values)` gives the level's own values."""
    values = {0: root}
    for level in layout.levels[1:]:
        values[len(values)] = walk(level, _pick(values, level.parents))


def sum_of_children(by_level: Mapping[int, Any], level: Level) -> Any:
    """None for the extremities."""
    terms = [_pick(by_level, places) for places in zip_longest(*level.children)]
    return jax.tree.map(lambda *x: reduce(add, x), *terms) if terms else None


def skew(vector: Vectors) -> Matrices:
    """K with K v = `vector` x v."""
    return inner(jnp.asarray(SKEW, vector.dtype), vector)


def apply(matrix: Matrices, vector: Vectors) -> Vectors:
    return inner(jnp.swapaxes(matrix, 0, 1), vector[:, None])


def turned(
    frame: Matrices, axis: Vectors, across: Matrices, sin: Lanes, cos: Lanes
) -> tuple[Matrices, Vectors]:
    """A frame, with its axes as rows, turned about its own `axis`, whose `skew` is `across`; and
    that axis in the world."""
    world_axis = stored(inner(frame, axis))
    swung = inner(frame[:, None], across[:, :, None])
    return stored(frame * cos + swung * sin + axis[:, None] * world_axis * (1 - cos)), world_axis
