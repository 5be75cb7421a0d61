"""A skeleton as a tree of links, and the two sweeps over it.

A link is a bone followed by one hinge, and either may be absent: a hip is three links, of which
only the first has a bone. Arrays here have links first and frames last, so that each operation on
a link is a plain vector loop.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from kinematics.model.tree import INDEX, Tree
from kinematics.runtime.kernels import kernel_scan
from kinematics.runtime.xla import is_for_cpu, stored

Visit = Callable[[Any, Any], tuple[Any, Any]]
Scalars = Float[Array, "..."]
Vectors = Float[Array, "... 3 #frames"]
Matrices = Float[Array, "... 3 3 #frames"]
_Table = Int[np.ndarray, " links"]


class Links(NamedTuple):
    """In depth-first order. Link 0 is the root, which is its own parent."""

    joints: _Table
    hinges: _Table
    """Which of its joint's three angles each link has."""
    parents: _Table
    depths: _Table
    slots: _Table
    """Where on a stack a sweep keeps each link's value. A last child takes its parent's place."""
    has_hinge: Bool[np.ndarray, " links"]
    of_angle: Int[np.ndarray, "joints 3"]
    """Each angle's link. Past a joint's last hinge, it is the joint's last link."""

    @property
    def of_joint(self) -> Int[np.ndarray, " joints"]:
        """The link that has each joint's position and rotation."""
        return self.of_angle[:, -1]

    def spread(self, rows: Array, at: Int[np.ndarray, " rows"]) -> Float[Array, "links ..."]:
        """Each row at its link, and zero at the other links."""
        source = np.full(len(self.joints), -1, INDEX)
        source[at] = np.arange(len(at))
        return _masked(source >= 0, rows[source.clip(0)])

    def from_joints(self, table: Float[Array, "joints ..."]) -> Float[Array, "links ..."]:
        return self.spread(table, self.of_joint)

    def from_angles(self, table: ArrayLike) -> Float[Array, "links ..."]:
        """Each angle's entry at its link; zero where there is no hinge."""
        return _masked(self.has_hinge, jnp.asarray(table)[self.joints, self.hinges])

    def to_angles(self, values: Float[Array, "links frames"]) -> Float[Array, "frames joints 3"]:
        is_own = self.has_hinge[self.of_angle] & (self.hinges[self.of_angle] == np.arange(3))
        return jnp.moveaxis(_masked(is_own, values[self.of_angle]), -1, 0)

    def to_joints(self, values: Float[Array, "links ... frames"]) -> Float[Array, "frames ..."]:
        return jnp.moveaxis(values[self.of_joint], -1, 0)

    def outwards(self, visit: Visit, root: Any, inputs: Any) -> Any:
        """Stacks the outputs of `visit(parent's value, link's inputs) -> (value, output)`."""
        if not is_for_cpu():
            values, outputs, above = _repeated(root, 1), [], np.zeros(1, INDEX)
            for level in self._levels():
                parents = _rows(values, above.searchsorted(self.parents[level]).astype(INDEX))
                values, output = jax.vmap(visit)(parents, _rows(inputs, above := level))
                outputs.append(output)
            return self._joined(outputs)

        def step(stack: Any, link: Any) -> tuple[Any, Any]:
            own, parent, inputs = link
            value, output = visit(stored(_read(stack, parent)), inputs)
            return _write(stack, own, value), output

        rows = self.slots, self.slots[self.parents], inputs
        return kernel_scan(step, _repeated(root, self.slots.max() + 1), rows)[1]

    def inwards(self, visit: Visit, zero: Any, inputs: Any) -> tuple[Any, Any]:
        """The root's value, and the stacked outputs of
        `visit(sum of the children's values, link's inputs) -> (value, output)`."""
        if not is_for_cpu():
            values, outputs, below = _repeated(zero, 1), list[Any](), np.zeros(1, INDEX)
            for level in reversed(self._levels()):
                is_child = self.parents[below][:, None] == level
                sums = jax.tree.map(lambda x, m=is_child: _masked(m, x[:, None]).sum(0), values)
                values, output = jax.vmap(visit)(sums, _rows(inputs, below := level))
                outputs.insert(0, output)
            return _rows(values, 0), self._joined(outputs)

        def step(stack: Any, link: Any) -> tuple[Any, Any]:
            own, parent, has_children, inputs = link
            value, output = visit(_masked(has_children, _read(stack, own)), inputs)
            siblings = _masked(own != parent, _read(stack, parent))
            return _write(stack, parent, jax.tree.map(jnp.add, value, siblings)), output

        has_children = np.isin(np.arange(len(self.joints)), self.parents[1:])
        rows = self.slots, self.slots[self.parents], has_children, inputs
        stack = _repeated(zero, self.slots.max() + 1)
        stack, outputs = kernel_scan(step, stack, rows, reverse=True)
        return _rows(stack, 0), outputs

    def _levels(self) -> list[Int[np.ndarray, " _"]]:
        """An accelerator pays for each trip of a loop, so it takes all links of a depth at once."""
        return [np.flatnonzero(self.depths == k).astype(INDEX) for k in np.unique(self.depths)]

    def _joined(self, by_level: list[Any]) -> Any:
        order = np.concatenate(self._levels()).argsort().astype(INDEX)
        return jax.tree.map(lambda *parts: jnp.concatenate(parts)[order], *by_level)


@cache
def links_of(tree: Tree) -> Links:
    rows, of_angle = list[tuple[int, ...]](), np.zeros((len(tree), 3), INDEX)

    def add(joint: int, parent: int, depth: int, slot: int) -> None:
        for hinge in range(max(tree.movable[joint].sum(), 1)):
            rows.append((joint, hinge, parent, depth, slot))
            parent, depth = len(rows) - 1, depth + 1
            of_angle[joint, hinge:] = parent
        # With the largest branch last, the stack stays small.
        children = sorted(tree.children(joint), key=lambda child: len(tree.below(child)))
        for child in children:
            add(child, parent, depth, slot + (child != children[-1]))

    add(0, 0, 0, 0)
    joints, hinges, parents, depths, slots = np.array(rows, INDEX).T
    return Links(joints, hinges, parents, depths, slots, tree.movable[joints, hinges], of_angle)


def _masked(keep: Any, values: Any) -> Any:
    """`keep` spans the leading axes."""
    return jax.tree.map(
        lambda x: jnp.where(keep.reshape(keep.shape + (1,) * (x.ndim - keep.ndim)), x, 0), values
    )


def _rows(values: Any, chosen: Any) -> Any:
    return jax.tree.map(lambda x: jnp.asarray(x)[chosen], values)


def _repeated(values: Any, count: int) -> Any:
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (count, *x.shape)), values)


def _read(stack: Any, slot: Array) -> Any:
    read = jax.lax.dynamic_index_in_dim
    return jax.tree.map(lambda x: read(x, slot, 0, False, allow_negative_indices=False), stack)


def _write(stack: Any, slot: Array, values: Any) -> Any:
    write = jax.lax.dynamic_update_index_in_dim
    return jax.tree.map(
        lambda x, new: write(x, new, slot, 0, allow_negative_indices=False), stack, stored(values)
    )
