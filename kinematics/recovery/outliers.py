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
from kinematics.runtime.xla import stored
from kinematics.temporal.clock import Neighbour, later
from kinematics.temporal.smoothing import Differences, Track, low_pass
from kinematics.temporal.timeline import FRAME_SECONDS
from kinematics.temporal.two_states import Costs, second_state_log_odds

PerJoint = Float[Array, "*#batch joints"]
LEAST_TRUST = 0.01
"""The weight of a joint that is surely an outlier."""
_BRIDGING_SECONDS = 0.1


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
    return error**2 / (spread**2 + setup.config.slack**2)


def is_valid(
    confidence: PerJoint, belief: PerJoint, swapped: Bool[Array, "*batch joints"]
) -> Bool[Array, "*batch joints"]:
    return (confidence >= 0.5) & (belief > 0.25) & ~swapped


def _a_frame_away(side: Neighbour, clock: Array, seconds: Array) -> Neighbour:
    """A fast recording that was smoothed spreads a jump over several steps, so they are joined."""
    for _ in range(2):
        goes_on = side.exists & side.pick(side.exists) & (abs(side.pick(clock) - clock) < seconds)
        side = side._replace(frame=jnp.where(goes_on, side.pick(side.frame), side.frame))
    return side


def _jump_sizes(tape: Tape, config: RecoveryConfig) -> Float[Array, "time rows joints"]:
    """Half the squared z-score of each joint's step, against the steps before and after it."""
    seen = tape.confidence > 0
    before, after = tape.clock.neighbours(seen)
    clock = jnp.broadcast_to(tape.clock.seconds[..., None], seen.shape)
    spread = 0.7 * FRAME_SECONDS * (1 - tape.tracker.whiteness[..., None])
    before, after = (_a_frame_away(side, clock, spread) for side in (before, after))
    stepped = seen & before.exists
    elapsed = jnp.where(stepped, jnp.maximum(clock - before.pick(clock), 1e-4), 1.0)
    step = jnp.where(stepped[..., None], tape.positions - before.pick(tape.positions), 0.0)
    velocity = step / elapsed[..., None]
    last, coming = (
        jnp.where(side.exists[..., None], side.pick(velocity), 0.0) * elapsed[..., None]
        for side in (before, after)
    )
    variance = (2 * config.jump_sigmas) ** 2 * tape.tracker.jitter_variance[..., None]
    variance += (config.jump_acceleration * elapsed**2) ** 2
    misses = [step - expected for expected in (last, coming, (last + coming) / 2)]
    surprise = jnp.minimum(jnp.minimum(*(dot(m, m) for m in misses[:2])), dot(misses[2], misses[2]))
    return jnp.where(stepped, surprise / variance / 2, 0.0) * tape.tracker.is_noisy[..., None]


def find_outliers(tape: Tape, setup: Setup) -> Outliers:
    """A tracker that guesses a limb wrongly jumps there, stays a while, and jumps back. A hidden
    Markov model finds the stretch between, even if its bones keep their lengths."""
    config, tracker, clock = setup.config, tape.tracker, tape.clock
    jumps, linked = stored(_jump_sizes(tape, config)), clock.linked[..., None]
    misfit = bone_misfit(
        tape.positions, tape.confidence, tracker.bone_lengths, tracker.bone_spread, setup
    )
    # Slow error keeps a bone's length wrong for seconds, so there it is no sign of an outlier.
    misfit = jnp.clip(misfit / 2 - 1, 0.0, 4.0) * (1 - tracker.has_slow_error[..., None])
    duration = jnp.where(clock.linked, clock.step, later(clock.step * clock.linked))
    edge = config.jump_cost / 2 * (2.0 - linked - later(linked))
    own = duration[..., None] * (config.wrong_rate - config.bone_rate * misfit) + edge
    stay, stay_wrong = (
        cost * jnp.sqrt(tape.independence)[..., None]
        for cost in (jumps, jnp.minimum(jumps, config.jump_cost))
    )
    log_odds = second_state_log_odds(Costs(stay, stay_wrong, config.jump_cost * linked, own))
    return Outliers(jax.nn.sigmoid(-log_odds), jumps)


def without_outliers(targets: Track, outliers: Outliers, tape: Tape, along: Differences) -> Track:
    """A start for smoothing, with the inliers nearby in each outlier's place: the outliers
    themselves would confirm each other. A tracker with slow error is seldom that far off."""
    trust = outliers.trust[..., None]
    weighted = jnp.concatenate([targets, jnp.ones_like(trust)], -1) * (trust**2 + 1e-4)
    sums = low_pass(weighted, along, _BRIDGING_SECONDS)
    share = (1 - trust) * (1 - tape.tracker.has_slow_error[..., None, None])
    return targets + share * (sums[..., :3] / sums[..., 3:] - targets)
