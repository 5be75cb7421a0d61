"""Finds outliers: stretches in which the tracker guessed a joint wrongly."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from kinematics.model.rotations import dot, length
from kinematics.model.tree import Tree
from kinematics.recovery.config import RecoveryConfig
from kinematics.recovery.setup import Setup
from kinematics.recovery.tape import Tape
from kinematics.temporal.clock import Neighbour, later
from kinematics.temporal.timeline import FRAME_SECONDS
from kinematics.temporal.viterbi import Costs, second_state_advantage

PerJoint = Float[Array, "*#batch joints"]


class Outliers(NamedTuple):
    trust: PerJoint
    """The chance that each joint is an inlier."""
    jumps: PerJoint
    """Half the squared z-score of the step into each frame."""


def bone_error(
    positions: Float[Array, "*batch joints 3"],
    confidence: PerJoint,
    bone_lengths: PerJoint,
    tree: Tree,
) -> PerJoint:
    """How far, in metres, the bone that ends at each joint is from its length; zero if unseen."""
    seen = confidence[..., tree.same_place] > 0
    observed = length(positions - positions[..., tree.parent_or_self, :])
    return jnp.abs(observed - bone_lengths) * (seen & seen[..., tree.parent_or_self])


def bone_misfit(
    positions: Float[Array, "*batch joints 3"],
    confidence: PerJoint,
    bone_lengths: PerJoint,
    spread: PerJoint,
    setup: Setup,
) -> PerJoint:
    """The squared z-score of each bone's length."""
    error = bone_error(positions, confidence, bone_lengths, setup.tree)
    return error**2 / (spread**2 + setup.config.bone_slack**2)


def is_valid(
    confidence: PerJoint, belief: PerJoint, swapped: Bool[Array, "*batch joints"]
) -> Bool[Array, "*batch joints"]:
    return (confidence >= 0.5) & (belief > 0.25) & ~swapped


def _a_frame_away(side: Neighbour, clock: Array) -> Neighbour:
    """In a fast recording a jump is spread over several steps, so steps are joined."""
    for _ in range(2):
        goes_on = (
            side.exists
            & side.pick(side.exists)
            & (abs(side.pick(clock) - clock) < 0.7 * FRAME_SECONDS)
        )
        side = side._replace(frame=jnp.where(goes_on, side.pick(side.frame), side.frame))
    return side


def _jump_sizes(tape: Tape, config: RecoveryConfig) -> Float[Array, "time rows joints"]:
    """Half the squared z-score of each joint's step, against the steps before and after it."""
    seen = tape.confidence > 0
    before, after = tape.clock.neighbours(seen)
    clock = jnp.broadcast_to(tape.clock.seconds[..., None], seen.shape)
    before, after = (_a_frame_away(side, clock) for side in (before, after))
    stepped = seen & before.exists
    elapsed = jnp.where(stepped, jnp.maximum(clock - before.pick(clock), 1e-4), 1.0)
    step = jnp.where(stepped[..., None], tape.positions - before.pick(tape.positions), 0.0)
    velocity = step / elapsed[..., None]
    last, coming = (
        jnp.where(side.exists[..., None], side.pick(velocity), 0.0) * elapsed[..., None]
        for side in (before, after)
    )
    travel = jnp.minimum(dot(last, last), dot(coming, coming))
    slack = config.jump_per_travel**2 * travel + (config.jump_acceleration * elapsed**2) ** 2
    scale = jnp.sqrt(
        (2 * config.jump_sigmas * tape.tracker.jitter[..., None, :]) ** 2 + slack[..., None]
    )
    misses = [(step - expected) / scale for expected in (last, coming, (last + coming) / 2)]
    surprise = jnp.minimum(jnp.minimum(*(dot(m, m) for m in misses[:2])), dot(misses[2], misses[2]))
    return jnp.where(stepped, surprise / 2, 0.0) * tape.tracker.is_noisy[..., None]


def find_outliers(tape: Tape, setup: Setup) -> Outliers:
    """A tracker that guesses a limb wrongly jumps there, stays a while, and jumps back. Viterbi's
    algorithm finds the stretch between, even if its bones keep their lengths. Bones that do not add
    to the evidence."""
    config, linked = setup.config, tape.clock.linked[..., None]
    jump = jnp.minimum(jumps := _jump_sizes(tape, config), config.most_jump_cost)
    switch = (config.jump_cost + jnp.maximum(config.drift_cost - jump, 0.0)) * linked
    misfit = bone_misfit(
        tape.positions, tape.confidence, tape.tracker.bone_lengths, tape.tracker.bone_spread, setup
    )
    misfit = jnp.clip(misfit / 2 - 1, 0.0, 4.0)
    duration = jnp.where(
        tape.clock.linked,
        tape.clock.step,
        jnp.where(later(tape.clock.linked), later(tape.clock.step), 0),
    )
    edge = config.jump_cost / 2 * (2.0 - linked - later(linked))
    rate = config.wrong_rate + config.real_wrong_rate * tape.tracker.has_slow_error[..., None]
    own = duration[..., None] * (rate - config.bone_rate * misfit) + edge
    stay, stay_wrong = (
        cost * jnp.sqrt(tape.clock.independence)[..., None]
        for cost in (jump, jnp.minimum(jump, config.jump_cost))
    )
    wrong = second_state_advantage(Costs(stay, stay_wrong, switch, own))
    return Outliers(jax.nn.sigmoid(-wrong), jumps)
