"""A body as data: a tree of bones, with hinges at the joints and limits on the hinges.

At rest a body faces +x, with +y to its left and +z up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from kinematics.model.tree import SIDES, Indices, Tree
from kinematics.reprs import short_repr
from kinematics.runtime.xla import array_library

Limits = Float[Any, "joints 3 2"]
Vector = Sequence[float] | Float[np.ndarray, "3"]
LEFT_TO_RIGHT = np.array([1.0, -1.0, 1.0], np.float32)


class Pose(NamedTuple):
    """Where the root is (metres), how it is turned, and every joint's Euler angles (radians)."""

    root_position: Float[Array, "*batch 3"]
    root_rotation: Float[Array, "*batch 3 3"]
    angles: Float[Array, "*batch joints 3"]

    def __repr__(self) -> str:
        return short_repr(self)


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True, eq=False)
class Skeleton:
    """An immutable pytree. Make one with `rooted_at`, or extend `HUMAN`."""

    tree: Tree
    rest_directions: Float[Any, "joints 3"]
    """Of the bone that ends at each joint."""
    bone_lengths: Float[Any, " joints"]
    """A typical body's, in metres."""
    axes: Float[Any, "joints 3 3"]
    limits: Limits

    def __repr__(self) -> str:
        return repr(self.tree).replace("Tree", "Skeleton")

    def tree_flatten(self) -> tuple[list[Any], tuple[Tree, str]]:
        # Copies, because JAX remembers an array's converted type when `enable_x64` is switched.
        tables = (self.rest_directions, self.bone_lengths, self.axes, self.limits)
        return [x.copy() if type(x) is np.ndarray else x for x in tables], (
            self.tree,
            self.tree.digest,
        )

    @classmethod
    def tree_unflatten(cls, static: tuple[Tree, str], tables: Sequence[Any]) -> "Skeleton":
        return cls(static[0], *tables)

    @classmethod
    def rooted_at(cls, name: str) -> "Skeleton":
        tree = Tree((name,), (None,), ((),), (name,))
        return cls(
            tree, np.zeros((1, 3)), np.zeros(1), np.eye(3)[None], np.zeros((1, 3, 2), np.float32)
        )

    def joints(self, *names: str) -> Indices:
        return self.tree.joints(*names)

    def lengths_used(self, bone_lengths: ArrayLike) -> Float[Array, "*batch joints"]:
        """The length of the bone that ends at each joint. A site always keeps its own."""
        given = jnp.asarray(bone_lengths, float)[..., self.tree.bone_of]
        return jnp.where(self.tree.is_site, jnp.asarray(self.bone_lengths, float), given)

    def with_joint(
        self,
        name: str,
        parent: str,
        direction: Vector,
        length: float,
        paired: bool = False,
        length_of: str | None = None,
    ) -> "Skeleton":
        """A new joint at the end of a bone from `parent`. It comes last, so no index changes.

        Below a pair of joints, or if `paired`, it is a pair too: `direction` is the left one's.
        With `length_of`, the bone always has that other bone's length.
        """
        if not 0 <= length < np.inf:
            raise ValueError(f"{name}: a bone cannot be {length} m long")
        along = _unit(direction, f"{name}: the direction")
        return self._extended(name, parent, along, length, paired, length_of)

    def with_site(
        self, name: str, joint: str, offset: Vector | Array, paired: bool = False
    ) -> "Skeleton":
        """A point that moves with the bone that starts at `joint`, such as a heel or a marker.

        `offset` is from that joint at rest, in metres, and `grad` reaches it. A site is numbered
        and paired like a new joint, but `bone_lengths` do not move it.
        """
        xp = array_library(offset)
        vector = xp.asarray(offset, float)
        if vector.shape != (3,) or (xp is np and not np.isfinite(vector).all()):
            raise ValueError(f"{name}: the offset must be three finite numbers")
        length = xp.sqrt((vector**2).sum() + 1e-18)
        body = self._extended(name, joint, vector / length, length, paired, None)
        sites = self.tree.site_names + body.tree.names[len(self.tree) :]
        return replace(body, tree=replace(body.tree, site_names=sites))

    def _extended(
        self, name: str, parent: str, along: Any, length: Any, paired: bool, length_of: str | None
    ) -> "Skeleton":
        parents, tree = [self.tree.names[k] for k in self.joints(parent)], self.tree
        names = [name + side for side in SIDES] if paired or len(parents) == 2 else [name]
        if taken := set(names) & set(tree.names):
            raise ValueError(f"there is already a joint named {min(taken)!r}")
        if parents[0] in tree.site_names:
            raise ValueError(f"{parent} is a site, and can carry nothing")
        count, xp = len(names), array_library(along, self.rest_directions)
        shared = [tree.names[k] for k in self.joints(length_of)] if length_of else names
        return Skeleton(
            Tree(
                (*tree.names, *names),
                (*tree.parent_names, *(parents * 2)[:count]),
                tree.angle_names + ((),) * count,
                (*tree.length_names, *(shared * 2)[:count]),
                tree.site_names,
            ),
            xp.vstack([self.rest_directions, *[along, along * LEFT_TO_RIGHT][:count]]),
            xp.hstack([self.bone_lengths, *[length] * count]),
            np.concatenate([self.axes, [np.eye(3)] * count]),
            np.concatenate([self.limits, np.zeros((count, 3, 2), np.float32)]),
        )

    def with_hinge(
        self, joint: str, name: str, axis: Vector, degrees: tuple[float, float]
    ) -> "Skeleton":
        """A new angle at `joint`, after those that it has. For a pair, `axis` is the left one's."""
        pair, axes, angle_names = (
            self.joints(joint),
            np.array(self.axes),
            list(self.tree.angle_names),
        )
        about = _unit(axis, f"{name}: the axis")
        # An axis is a pseudovector: mirrored so, an angle means the same on both sides.
        sided = (
            zip(SIDES, (about, -about * LEFT_TO_RIGHT), strict=True)
            if len(pair) == 2
            else [("", about)]
        )
        for index, (side, own_axis) in zip(pair, sided, strict=True):
            if self.tree.is_site[index]:
                raise ValueError(f"{joint} is a site, and cannot turn")
            if index == 0 or len(angle_names[index]) == 3:
                raise ValueError(f"{joint} already turns about three axes")
            if name + side in self.tree.angle_index:
                raise ValueError(f"there is already an angle named {name + side!r}")
            axes[index, len(angle_names[index])] = own_axis
            angle_names[index] += (name + side,)
        tree = replace(self.tree, angle_names=tuple(angle_names))
        return replace(self, tree=tree, axes=axes).with_ranges({name: degrees})

    def with_ranges(self, degrees: Mapping[str, Sequence[float]]) -> "Skeleton":
        """Other limits for the named angles. A name without its side sets both sides."""
        limits, index = np.array(self.limits), self.tree.angle_index
        # Unsided names go first, so that one side's own range wins.
        for name, (low, high) in sorted(degrees.items(), key=lambda item: item[0] in index):
            angles = self.tree.angles(name)
            if not -360 <= low <= high <= 360:
                raise ValueError(
                    f"{name}: [{low}, {high}] is not a range within [-360, 360] degrees"
                )
            limits[tuple(np.transpose(angles))] = np.radians([low, high])
        return replace(self, limits=limits)

    def with_limits(self, limits: Limits | None) -> "Skeleton":
        """All limits at once, in radians. None leaves them as they are."""
        if limits is not None and np.shape(limits) != np.shape(self.limits):
            raise ValueError(
                f"limits have shape {np.shape(limits)}; expected {np.shape(self.limits)}"
            )
        return self if limits is None else replace(self, limits=limits)

    def ordered(self, names: Sequence[str]) -> "Skeleton":
        """The same body with its joints numbered as in `names`, the root first."""
        if sorted(names) != sorted(self.tree.names) or names[0] != self.tree.names[0]:
            raise ValueError(f"name each of {', '.join(self.tree.names)} once, the root first")
        order, tree = self.joints(*names), self.tree
        columns = (tree.names, tree.parent_names, tree.angle_names, tree.length_names)
        picked: list[Any] = [tuple(column[k] for k in order) for column in columns]
        picked.append(tree.site_names)
        return replace(jax.tree.map(lambda table: table[order], self), tree=Tree(*picked))


def _unit(vector: Vector, what: str) -> Float[np.ndarray, "3"]:
    if np.shape(vector) != (3,) or not 0 < np.linalg.norm(vector) < np.inf:
        raise ValueError(f"{what} must be three numbers, not all zero")
    return np.asarray(vector, float) / np.linalg.norm(vector)
