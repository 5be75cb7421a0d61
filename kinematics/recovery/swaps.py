"""Finds the frames in which a tracker exchanged left and right, and exchanges them back."""

from functools import reduce
from operator import add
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
from kinematics.runtime.xla import array_library, stored
from kinematics.temporal.clock import earlier, later
from kinematics.temporal.smoothing import Differences, Track, low_pass
from kinematics.temporal.two_states import Costs, second_state_log_odds

Points = Float[Array, "*batch joints 3"]
# The direction from right to left is averaged over these seconds.
_SIDE_SECONDS = 0.15
# Caps one pair's cost for one step, so that an outlier cannot decide a swap.
_MOST_PAIR_COST = 4.5


class Group(NamedTuple):
    """Joints that a tracker exchanges together. A whole-body swap is one of legs and of arms."""

    left: Int[Any, " pairs"]
    """Padded with the root, which is never seen, so that all groups have one size."""
    right: Int[Any, " pairs"]
    number: Any
    is_mirrored: Any
    """Each side has the other's movement, but stays on its own side of the body. A camera that
    looks from the side makes this mistake."""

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


def groups(tree: Tree, mirrored: bool = True) -> Group:
    """The legs, the lower legs and the arms, and then the legs and the arms as mirror images."""
    names = ["hip", "knee", "shoulder"] + mirrored * ["hip", "shoulder"]
    tops = (tree.joints(name)[0] for name in names)
    sides = [[k for k in tree.below(top) if tree.mirror[k] != k] for top in tops]
    left = np.array([x + [0] * (max(map(len, sides)) - len(x)) for x in sides], np.int32)
    numbers = np.arange(len(sides), dtype=np.int32)
    return Group(left, tree.mirror[left], numbers, numbers > 2)


def _anatomical_support(group: Group, positions: Points, tree: Tree) -> Float[Array, " *batch"]:
    """Anatomy's evidence, from -1 to 1, that the labels are right. Lost joints are NaN."""
    pairs = tree.joints("hip", "knee", "shoulder")
    across = unit(positions[..., pairs[::2], :] - positions[..., pairs[1::2], :])
    _, knees, shoulders = jnp.unstack(jnp.nan_to_num(dot(across, across[..., :1, :])), axis=-1)
    legs = knees_bend_forward(positions, tree) + shoulders / 4
    return jax.lax.select_n(group.number, legs, knees, shoulders, 0 * legs, 0 * legs)


def swap_costs(
    misses: list[Float[Array, "*batch pairs"]],
    elapsed: Float[Array, "*batch pairs"],
    usable: Bool[Array, "*batch pairs"],
    jitter_variance: Float[Array, " *batch"],
    config: RecoveryConfig,
) -> tuple[Float[Array, " *batch"], Float[Array, " *batch"]]:
    """Of keeping the last frame's labelling, and of changing it, from the squared distances by
    which the lines across would then be off their course."""
    variance = 12 * jitter_variance[..., None] + (config.pair_speed * elapsed) ** 2
    each = (jnp.minimum(3 * jnp.log1p(x / variance), _MOST_PAIR_COST) for x in misses)
    stay, switch = (jnp.where(usable, x, 0.0).sum(-1) for x in each)
    # While the joints are lost the state is carried over, for the next sighting to judge.
    return stay, switch + config.swap_cost * jnp.where(usable.any(-1), 1, 10)


def swapped_rate(
    group: Group, positions: Points, confidence: Float[Array, "*batch joints"], setup: Setup
) -> Float[Array, " *batch"]:
    """The cost of each second for which the group is taken to be swapped."""
    config, shown = setup.config, jnp.where(confidence[..., None] > 0, positions, jnp.nan)
    support = _anatomical_support(group, shown, setup.tree)
    return config.swapped_rate * (1 + 2 * support)


def _is_swapped(tape: Tape, group: Group, side: Track, setup: Setup) -> Bool[Array, "time rows"]:
    config = setup.config
    across, seen = group.across(tape.positions, tape.confidence)
    before, _ = tape.clock.neighbours(seen)
    clock = jnp.broadcast_to(tape.clock.seconds[..., None], seen.shape)
    # Across a gap in one pair alone, its evidence would land on the wrong frame.
    usable = seen & before.exists
    usable &= before.frame == jnp.where(usable, before.frame, -1).max(-1, keepdims=True)
    other = stored(2 * group.is_mirrored * dot(across, side)[..., None] * side - across)
    step, to_other, from_other = stored(
        (across - before.pick(across), other - before.pick(across), across - before.pick(other))
    )
    # Fast limbs that pass each other are no swap, so a step may also be like the last or the next.
    step *= usable[..., None]
    last, coming = earlier(step), later(step)
    misses = [
        reduce(jnp.minimum, (dot(x, x) for x in (a, a - last, b - coming)))
        for a, b in ((step, step), (to_other, from_other))
    ]
    stay, switch = swap_costs(
        misses, clock - before.pick(clock), usable, tape.tracker.jitter_variance, config
    )
    edge = config.swap_cost / 2 * (2.0 - tape.clock.linked - later(tape.clock.linked))
    rate = swapped_rate(group, tape.positions, tape.confidence, setup)
    own = tape.clock.step * tape.clock.linked * rate
    return second_state_log_odds(Costs(stay, stay, switch * tape.clock.linked, own + edge)) > 0


def mend_swaps(
    tape: Tape, along: Differences, setup: Setup
) -> tuple[Tape, Bool[Array, "time rows joints"]]:
    """The mended tape, and which joints moved."""
    fixed, along, setup = jax.lax.stop_gradient((tape, along, setup))
    tree = setup.tree

    def mend(swapped: Array, group: Group) -> tuple[Array, Any]:
        mended = exchanged(fixed, swapped, tree)
        across, seen = group.across(mended.positions, mended.confidence)
        side = stored(unit(low_pass((across * seen[..., None])[..., :1, :], along, _SIDE_SECONDS)))
        members = group.members(_is_swapped(mended, group, side, setup), tree)
        mirrored = members & group.is_mirrored & mended.seen & mended.seen[..., tree.mirror]
        return swapped ^ (members & ~group.is_mirrored), (mirrored, side)

    swapped, (mirrored, sides) = jax.lax.scan(
        mend, jnp.zeros(tape.confidence.shape, bool), groups(tree)
    )
    tape = exchanged(tape, swapped, tree)
    # A mirrored joint takes its twin's place, but for the part of the way that leads sideways.
    side = stored(
        reduce(
            add,
            (mirrored[k, ..., None] * sides[k] for k in np.flatnonzero(groups(tree).is_mirrored)),
        )
    )
    mirrored = mirrored.any(0)
    way = stored(mirrored[..., None] * (tape.positions[..., tree.mirror, :] - tape.positions))
    way -= dot(way, side)[..., None] * side
    return tape._replace(positions=tape.positions + way), swapped | mirrored
