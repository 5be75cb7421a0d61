"""Decides which observed joints to believe."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.rotations import dot, length
from kinematics.skeleton import JOINT_COUNT, PARENT_OR_SELF, joints
from kinematics.tape import Tape, earlier, later, neighbours
from kinematics.two_state import second_state_advantage

# Bones that start at the base of the spine say nothing: trackers do not observe that point.
_HAS_BONE = ~np.isin(np.arange(JOINT_COUNT), joints("spine_base", "spine_mid", "hip"))

# Costs are negative log likelihoods; rates are per second.
_JUMP_COST = 6.0
_DRIFT_COST = 5.0
_MOST_JUMP_COST = 25.0
_WRONG_RATE = 10.0
_BONE_RATE = 10.0
_JUMP_NOISE = 1.5
_JUMP_PER_TRAVEL = 0.3
_JUMP_ACCELERATION = 8.0
_BONE_SLACK = 0.015


def bone_error(
    positions: Float[Array, "*batch 23 3"], bone_lengths: Float[Array, "*batch 23"]
) -> Float[Array, "*batch 23"]:
    """How far, in metres, the bone that ends at each joint is from its length; zero if unseen."""
    observed = length(positions - positions[..., PARENT_OR_SELF, :])
    return jnp.nan_to_num(jnp.abs(observed - bone_lengths)) * _HAS_BONE


def passes_paper_checks(tape: Tape) -> Bool[Array, "time rows 23"]:
    """Eq. 2's omega: tracked, no jump over 0.3 m, and a bone within 30% (5 cm if it is short)."""
    tolerance = jnp.where(tape.bone_lengths <= 0.15, 0.05, 0.3 * tape.bone_lengths)
    jumped = tape.linked[..., None] & (length(tape.positions - earlier(tape.positions)) > 0.3)
    fits = bone_error(tape.positions, tape.bone_lengths) <= tolerance
    return (tape.confidence >= 0.5) & fits & ~jumped


def jump_surprise(tape: Tape) -> Float[Array, "time rows 23"]:
    """Half the squared z-score of each joint's step, against the steps before and after it."""
    seen = tape.confidence > 0
    before, after = neighbours(seen, tape.linked)
    clock = jnp.broadcast_to(tape.clock[..., None], seen.shape)
    stepped = seen & before.exists
    elapsed = jnp.where(stepped, jnp.maximum(clock - before.pick(clock), 1e-4), 1.0)
    step = jnp.where(stepped[..., None], tape.positions - before.pick(tape.positions), 0.0)
    velocity = step / elapsed[..., None]
    last, coming = (
        jnp.where(side.exists[..., None], side.pick(velocity), 0.0) * elapsed[..., None]
        for side in (before, after)
    )
    travel = jnp.minimum(dot(last, last), dot(coming, coming))
    slack = _JUMP_PER_TRAVEL**2 * travel + (_JUMP_ACCELERATION * elapsed**2) ** 2
    scale = jnp.sqrt((2 * _JUMP_NOISE * tape.sigma[..., None, :]) ** 2 + slack[..., None])
    misses = [(step - expected) / scale for expected in (last, coming, (last + coming) / 2)]
    surprise = jnp.minimum(jnp.minimum(*(dot(m, m) for m in misses[:2])), dot(misses[2], misses[2]))
    return jnp.where(stepped, surprise / 2, 0.0)


def trust(tape: Tape, surprise: Float[Array, "time rows 23"]) -> Float[Array, "time rows 23"]:
    """The chance that each joint is right.

    A tracker that guesses a limb wrongly jumps there, stays a while, and jumps back. The stretch
    between is found even if its bones keep their lengths, and bones that do not add evidence.
    """
    linked = tape.linked[..., None]
    jump = jnp.minimum(surprise, _MOST_JUMP_COST)
    switch = (_JUMP_COST + jnp.maximum(_DRIFT_COST - jump, 0.0)) * linked
    spread = tape.bone_spread**2 + _BONE_SLACK**2
    misfit = bone_error(tape.positions, tape.bone_lengths) ** 2 / spread
    misfit = jnp.clip(misfit / 2 - 1, 0.0, 4.0)
    duration = jnp.where(tape.linked, tape.step, jnp.where(later(tape.linked), later(tape.step), 0))
    edge = _JUMP_COST / 2 * (2.0 - linked - later(linked))
    own = duration[..., None] * (_WRONG_RATE - _BONE_RATE * misfit) + edge
    wrong = second_state_advantage(jump, jnp.minimum(jump, _JUMP_COST), switch, own)
    return jax.nn.sigmoid(-wrong)
