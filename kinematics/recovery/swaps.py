"""Finds the frames in which a tracker exchanged left and right, and exchanges them back."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from kinematics.model.body import HUMAN
from kinematics.model.rotations import dot, unit
from kinematics.model.tree import Tree
from kinematics.recovery.config import RecoveryConfig
from kinematics.recovery.setup import Setup
from kinematics.recovery.tape import Tape
from kinematics.runtime.xla import array_library
from kinematics.temporal.clock import later
from kinematics.temporal.viterbi import Costs, second_state_advantage

Points = Float[Array, "*batch joints 3"]


class Group(NamedTuple):
    """Joints that a tracker exchanges together. A whole-body swap is one of legs and of arms."""

    left: Int[Any, " pairs"]
    """Padded with the root, which is never seen, so that all groups have one size."""
    right: Int[Any, " pairs"]
    number: Any

    def across(
        self, positions: Points, confidence: Float[Array, "*batch joints"]
    ) -> tuple[Array, Array]:
        """The line from each right joint to its twin, which a swap reverses, and if it is seen."""
        seen = (confidence[..., self.left] > 0) & (confidence[..., self.right] > 0)
        return positions[..., self.left, :] - positions[..., self.right, :], seen

    def members(self, where: Bool[Array, " *batch"], tree: Tree) -> Bool[Array, "*batch joints"]:
        """The group's joints, in the frames `where`."""
        is_member = (np.arange(len(tree))[:, None] == jnp.append(self.left, self.right)).any(-1)
        return where[..., None] & is_member & (tree.parents >= 0)


def exchanged(frames: Any, swapped: Bool[Array, "*batch joints"], tree: Tree) -> Any:
    """A named tuple's `positions` and `confidence`, with each swapped joint's twin in its place."""
    positions, confidence = frames.positions, frames.confidence
    return frames._replace(
        positions=jnp.where(swapped[..., None], positions[..., tree.mirror, :], positions),
        confidence=jnp.where(swapped, confidence[..., tree.mirror], confidence),
    )


def knees_bend_forward(
    positions: Float[Any, "*batch joints 3"], tree: Tree = HUMAN.tree
) -> Float[Any, " *batch"]:
    """From -1 to 1: positive if knees and toes point the way that the hips' labels say is front."""
    xp = array_library(positions)
    hips, knees, ankles, feet = map(tree.joints, ("hip", "knee", "ankle", "foot"))

    def direction(start: np.ndarray, end: np.ndarray) -> Any:
        bone = positions[..., end, :] - positions[..., start, :]
        return bone / (xp.linalg.norm(bone, axis=-1, keepdims=True) + 1e-9)

    normal = xp.cross(direction(knees, ankles), direction(hips[1:], hips[:1]))
    bones = direction(hips, knees), direction(ankles, feet)
    by_knees, by_toes = (xp.nan_to_num((bone * normal).sum(-1)).mean(-1) for bone in bones)
    return (by_knees + by_toes) / 2


def groups(tree: Tree) -> Group:
    """The legs, the lower legs and the arms, along a leading axis."""
    tops = (tree.joints(name)[0] for name in ("hip", "knee", "shoulder"))
    sides = [[k for k in tree.below(top) if tree.mirror[k] != k] for top in tops]
    left = np.array([x + [0] * (max(map(len, sides)) - len(x)) for x in sides], np.int32)
    return Group(left, tree.mirror[left], np.arange(3, dtype=np.int32))


def _anatomical_support(group: Group, positions: Points, tree: Tree) -> Float[Array, " *batch"]:
    """Anatomy's evidence, from -1 to 1, that the labels are right. Lost joints are NaN."""
    pairs = tree.joints("hip", "knee", "shoulder")
    across = unit(positions[..., pairs[::2], :] - positions[..., pairs[1::2], :])
    _, knees, shoulders = jnp.unstack(jnp.nan_to_num(dot(across, across[..., :1, :])), axis=-1)
    legs = knees_bend_forward(positions, tree) + shoulders / 4
    return jax.lax.select_n(group.number, legs, knees, shoulders)


def swap_costs(
    across: Float[Array, "*batch pairs 3"],
    before: Float[Array, "*batch pairs 3"],
    elapsed: Float[Array, "*batch pairs"],
    usable: Bool[Array, "*batch pairs"],
    sigma: Float[Array, "*batch 3"],
    config: RecoveryConfig,
) -> tuple[Float[Array, " *batch"], Float[Array, " *batch"]]:
    """Of keeping the labelling that the lines had `before`, and of changing it."""
    variance = 4 * dot(sigma, sigma)[..., None] + (config.pair_speed * elapsed) ** 2

    def cost(change: Array) -> Array:
        each = jnp.minimum(3 * jnp.log1p(dot(change, change) / variance), config.most_pair_cost)
        return jnp.where(usable, each, 0.0).sum(-1)

    # While the joints are lost the state is carried over, for the next sighting to judge.
    return cost(across - before), cost(across + before) + config.swap_cost * jnp.where(
        usable.any(-1), 1, 10
    )


def swapped_rate(
    group: Group, positions: Points, confidence: Float[Array, "*batch joints"], setup: Setup
) -> Float[Array, " *batch"]:
    """The cost of each second for which the group is taken to be swapped."""
    config, shown = setup.config, jnp.where(confidence[..., None] > 0, positions, jnp.nan)
    support = _anatomical_support(group, shown, setup.tree)
    return config.swapped_rate + config.anatomy_rate * support


def _is_swapped(tape: Tape, group: Group, setup: Setup) -> Bool[Array, "time rows"]:
    config = setup.config
    across, seen = group.across(tape.positions, tape.confidence)
    before, _ = tape.clock.neighbours(seen)
    clock = jnp.broadcast_to(tape.clock.seconds[..., None], seen.shape)
    # Across a gap in one pair alone, its evidence would land on the wrong frame.
    usable = seen & before.exists
    usable &= before.frame == jnp.where(usable, before.frame, -1).max(-1, keepdims=True)
    stay, switch = swap_costs(
        across, before.pick(across), clock - before.pick(clock), usable, tape.tracker.jitter, config
    )
    edge = config.swap_cost / 2 * (2.0 - tape.clock.linked - later(tape.clock.linked))
    rate = swapped_rate(group, tape.positions, tape.confidence, setup)
    own = tape.clock.step * tape.clock.linked * rate
    return second_state_advantage(Costs(stay, stay, switch * tape.clock.linked, own + edge)) > 0


def mend_swaps(tape: Tape, setup: Setup) -> tuple[Tape, Bool[Array, "time rows joints"]]:
    """The mended tape, and which joints moved."""
    fixed, setup = jax.lax.stop_gradient((tape, setup))

    def mend(swapped: Array, group: Group) -> tuple[Array, None]:
        is_swapped = _is_swapped(exchanged(fixed, swapped, setup.tree), group, setup)
        return swapped ^ group.members(is_swapped, setup.tree), None

    swapped = jax.lax.scan(mend, jnp.zeros(tape.confidence.shape, bool), groups(setup.tree))[0]
    return exchanged(tape, swapped, setup.tree), swapped
