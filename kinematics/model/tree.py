"""What is fixed about a skeleton: its names and how its joints hang together."""

from dataclasses import astuple, dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np
from jaxtyping import Bool, Int

# JAX remembers a constant's converted type, so int64 tables break when `enable_x64` is switched.
INDEX = np.int32
SIDES = ("_left", "_right")
Indices = Int[np.ndarray, " _joints"]


def twin_name(name: str) -> str:
    for side, other in (SIDES, SIDES[::-1]):
        if name.endswith(side):
            return name.removesuffix(side) + other
    return name


@dataclass(frozen=True)
class Tree:
    """Hashable, so that names are resolved outside `jit`. Joint 0 is the root."""

    names: tuple[str, ...]
    parent_names: tuple[str | None, ...]
    angle_names: tuple[tuple[str, ...], ...]
    """Each joint's hinges, at most three, in the order in which they apply."""
    length_names: tuple[str, ...]
    """The joint whose bone's length each joint uses: itself, unless joints coincide."""
    site_names: tuple[str, ...] = ()
    """Those of `names` that are points fixed to a bone, at an offset that the skeleton holds."""

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        sites = len(self.site_names)
        return f"Tree({len(self) - sites} joints, {self.movable.sum()} hinges, {sites} sites)"

    def joints(self, *names: str) -> Indices:
        """Indices of the named joints; a name without its side gives the left, then the right."""
        found = []
        for name in names:
            group = [name] if name in self.names else [name + side for side in SIDES]
            if not set(group) <= set(self.names):
                raise ValueError(
                    f"no joint is named {name!r}; the joints are {', '.join(self.names)}"
                )
            found += [self.names.index(each) for each in group]
        return np.array(found, INDEX)

    def angles(self, *names: str) -> tuple[tuple[int, int], ...]:
        """Where the named angles stand in a pose's `angles`, with sides as for `joints`."""
        index, found = self.angle_index, list[tuple[int, int]]()
        for name in names:
            group = [index[a] for a in (name, *(name + side for side in SIDES)) if a in index]
            if not group:
                known = dict.fromkeys(
                    a.removesuffix(SIDES[0]).removesuffix(SIDES[1]) for a in index
                )
                raise ValueError(f"no angle is named {name!r}; the angles are {', '.join(known)}")
            found += group
        return tuple(found)

    def mask(self, *names: str) -> Bool[np.ndarray, " joints"]:
        return np.isin(np.arange(len(self)), self.joints(*names))

    def children(self, joint: int) -> Indices:
        return np.flatnonzero(self.parents == joint).astype(INDEX)

    def below(self, joint: int) -> Indices:
        """The joint, and all that it carries, the nearest first."""
        found = [joint]
        for each in found:
            found += self.children(each).tolist()
        return np.array(found, INDEX)

    @cached_property
    def digest(self) -> str:
        """Tells trees apart in the text of a pytree's structure, which keys stored programs."""
        return sha256(repr(astuple(self)).encode()).hexdigest()[:16]

    @cached_property
    def parents(self) -> Int[np.ndarray, " joints"]:
        """The root's is -1."""
        return np.array([self.names.index(p) if p else -1 for p in self.parent_names], INDEX)

    @cached_property
    def parent_or_self(self) -> Int[np.ndarray, " joints"]:
        return np.maximum(self.parents, 0)

    @cached_property
    def is_site(self) -> Bool[np.ndarray, " joints"]:
        return self.mask(*self.site_names)

    @cached_property
    def first_child(self) -> Int[np.ndarray, " joints"]:
        """A joint with none is its own."""
        return np.array(
            [np.r_[self.children(joint), joint][0] for joint in range(len(self))], INDEX
        )

    @cached_property
    def depths(self) -> Int[np.ndarray, " joints"]:
        depths = np.zeros(len(self), INDEX)
        for joint in self.below(0)[1:]:
            depths[joint] = depths[self.parents[joint]] + 1
        return depths

    @cached_property
    def carries(self) -> Bool[np.ndarray, "joints joints"]:
        """Whether the row's joint is an ancestor of the column's."""
        everyone = np.arange(len(self))
        return np.array([np.isin(everyone, self.below(joint)[1:]) for joint in range(len(self))])

    @cached_property
    def mirror(self) -> Int[np.ndarray, " joints"]:
        """Each joint's twin on the other side, or itself."""
        twins = (twin if (twin := twin_name(name)) in self.names else name for name in self.names)
        return self.joints(*twins)

    @cached_property
    def bone_of(self) -> Int[np.ndarray, " joints"]:
        """The entry of `bone_lengths` that each joint reads."""
        return self.joints(*self.length_names)

    @cached_property
    def same_place(self) -> Int[np.ndarray, " joints"]:
        """The joint that each coincides with, by sharing its parent and its bone; or itself."""
        is_twin = self.parents == self.parents[self.bone_of]
        return np.where(is_twin, self.bone_of, np.arange(len(self))).astype(INDEX)

    @cached_property
    def movable(self) -> Bool[np.ndarray, "joints 3"]:
        return np.arange(3) < np.array([len(names) for names in self.angle_names])[:, None]

    @cached_property
    def angle_index(self) -> dict[str, tuple[int, int]]:
        """Where each named angle stands in a pose's `angles`."""
        return {
            name: (joint, k)
            for joint, names in enumerate(self.angle_names)
            for k, name in enumerate(names)
        }
