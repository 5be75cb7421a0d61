"""Finds the frames in which a tracker exchanged left and right, and exchanges them back."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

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

    left: np.ndarray
    right: np.ndarray
    support: Callable[[Points], Array]
    """Anatomy's evidence, from -1 to 1, that the labels are right. It takes NaN for lost joints."""

    def across(
        self, positions: Points, confidence: Float[Array, "*batch joints"]
    ) -> tuple[Array, Array]:
        """The line from each right joint to its twin, which a swap reverses, and if it is seen."""
        seen = (confidence[..., self.left] > 0) & (confidence[..., self.right] > 0)
        return positions[..., self.left, :] - positions[..., self.right, :], seen

    def exchange(
        self,
        where: Bool[Array, " *batch"],
        positions: Points,
        confidence: Float[Array, "*batch joints"],
        tree: Tree,
    ) -> tuple[Points, Float[Array, "*batch joints"], Bool[Array, "*batch joints"]]:
        moved = where[..., None] & np.isin(np.arange(len(tree)), np.r_[self.left, self.right])
        positions = jnp.where(moved[..., None], positions[..., tree.mirror, :], positions)
        return positions, jnp.where(moved, confidence[..., tree.mirror], confidence), moved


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


def groups(tree: Tree) -> Iterator[Group]:
    def lines_agree(positions: Points, *names: str) -> Array:
        lines = (jnp.subtract(*(positions[..., k, :] for k in tree.joints(name))) for name in names)
        return jnp.nan_to_num(dot(*map(unit, lines)))

    for top, support in {
        "hip": lambda p: knees_bend_forward(p, tree) + lines_agree(p, "hip", "shoulder") / 4,
        "knee": lambda p: lines_agree(p, "knee", "hip"),
        "shoulder": lambda p: lines_agree(p, "shoulder", "hip"),
    }.items():
        left = np.array([k for k in tree.below(tree.joints(top)[0]) if tree.mirror[k] != k])
        yield Group(left, tree.mirror[left], support)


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
    group: Group,
    positions: Points,
    confidence: Float[Array, "*batch joints"],
    config: RecoveryConfig,
) -> Float[Array, " *batch"]:
    support = group.support(jnp.where(confidence[..., None] > 0, positions, jnp.nan))
    return config.swapped_rate + config.anatomy_rate * support


def _is_swapped(tape: Tape, group: Group, config: RecoveryConfig) -> Bool[Array, "time rows"]:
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
    own = (
        tape.clock.step
        * tape.clock.linked
        * swapped_rate(group, tape.positions, tape.confidence, config)
    )
    return second_state_advantage(Costs(stay, stay, switch * tape.clock.linked, own + edge)) > 0


def mend_swaps(tape: Tape, setup: Setup) -> tuple[Tape, Bool[Array, "time rows joints"]]:
    """The mended tape, and which joints moved."""
    swapped = jnp.zeros(tape.confidence.shape, bool)
    for group in groups(setup.tree):
        fixed, config = jax.lax.stop_gradient((tape, setup.config))
        positions, confidence, moved = group.exchange(
            _is_swapped(fixed, group, config), tape.positions, tape.confidence, setup.tree
        )
        tape, swapped = tape._replace(positions=positions, confidence=confidence), swapped ^ moved
    return tape, swapped
