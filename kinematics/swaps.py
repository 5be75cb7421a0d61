"""Finds the frames in which a tracker exchanged left and right, and exchanges them back."""

from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.rotations import dot, unit
from kinematics.skeleton import JOINT_COUNT, MIRROR, joints
from kinematics.tape import Tape, later, neighbours
from kinematics.two_state import second_state_advantage

Points = TypeVar("Points", Array, np.ndarray)

_HIPS, _KNEES, _ANKLES, _FEET = (joints(name) for name in ("hip", "knee", "ankle", "foot"))
_SHOULDERS = joints("shoulder")
LEGS = joints("hip", "knee", "ankle", "foot")
LOWER_LEGS = joints("knee", "ankle", "foot")
ARMS = joints("shoulder", "elbow", "wrist", "hand")

# Costs are negative log likelihoods; rates are per second.
_SWITCH_COST = 3.0
_SWAPPED_RATE = 10.0
_ANATOMY_RATE = 20.0
_PAIR_SPEED = 1.5
_MOST_PAIR_COST = 4.5


def knees_bend_forward(positions: Float[Points, "*batch 23 3"]) -> Float[Points, " *batch"]:
    """From -1 to 1: positive if knees and toes point the way that the hips' labels say is front."""
    # Readers call this on NumPy arrays of every length, which JAX would compile for one by one.
    xp = jnp if isinstance(positions, Array) else np

    def direction(start: np.ndarray, end: np.ndarray) -> Any:
        bone = positions[..., end, :] - positions[..., start, :]
        return bone / (xp.linalg.norm(bone, axis=-1, keepdims=True) + 1e-9)

    normal = xp.cross(direction(_KNEES, _ANKLES), direction(_HIPS[1:], _HIPS[:1]))
    thigh, foot = direction(_HIPS, _KNEES), direction(_ANKLES, _FEET)
    knees, toes = (xp.nan_to_num((bone * normal).sum(-1)).mean(-1) for bone in (thigh, foot))
    return (knees + toes) / 2


def _lines_agree(positions: Array, pair: np.ndarray, other: np.ndarray) -> Array:
    lines = (unit(positions[..., p[0], :] - positions[..., p[1], :]) for p in (pair, other))
    return jnp.nan_to_num(dot(*lines))


def _swapped(tape: Tape, group: np.ndarray, support: Array) -> Bool[Array, "time rows"]:
    """`support` is the anatomical evidence, from -1 to 1, that the labels are right."""
    # A swap reverses the vector from each right joint to its left twin, wherever the body goes.
    across = tape.positions[..., group[::2], :] - tape.positions[..., group[1::2], :]
    seen = jnp.isfinite(across[..., 0])
    before, _ = neighbours(seen, tape.linked)
    clock = jnp.broadcast_to(tape.clock[..., None], seen.shape)
    elapsed = clock - before.pick(clock)
    variance = 4 * dot(tape.sigma, tape.sigma)[..., None] + (_PAIR_SPEED * elapsed) ** 2
    # Across a gap in one pair alone, its evidence would land on the wrong frame.
    usable = seen & before.exists
    usable &= before.frame == jnp.where(usable, before.frame, -1).max(-1, keepdims=True)

    def cost(change: Array) -> Array:
        each = jnp.minimum(3 * jnp.log1p(dot(change, change) / variance), _MOST_PAIR_COST)
        return jnp.where(usable, each, 0.0).sum(-1)

    stay, switch = cost(across - before.pick(across)), cost(across + before.pick(across))
    # While the joints are lost the state is carried over, for the next sighting to judge.
    switch += jnp.where(usable.any(-1), _SWITCH_COST, 10 * _SWITCH_COST) * tape.linked
    duration = jnp.where(tape.linked, tape.step, 0.0)
    edge = _SWITCH_COST / 2 * (2.0 - tape.linked - later(tape.linked))
    own = duration * (_SWAPPED_RATE + _ANATOMY_RATE * support) + edge
    return second_state_advantage(stay, stay, switch, own) > 0


def mend_swaps(tape: Tape) -> tuple[Tape, Bool[Array, "time rows 23"]]:
    """The mended tape, and which joints moved. A whole-body swap is one of legs and of arms."""
    moved = jnp.zeros(tape.confidence.shape, bool)
    for group, support in (
        (LEGS, lambda p: knees_bend_forward(p) + _lines_agree(p, _HIPS, _SHOULDERS) / 4),
        (LOWER_LEGS, lambda p: _lines_agree(p, _KNEES, _HIPS)),
        (ARMS, lambda p: _lines_agree(p, _SHOULDERS, _HIPS)),
    ):
        swap = _swapped(tape, group, support(tape.positions))[..., None]
        swap &= np.isin(np.arange(JOINT_COUNT), group)
        tape = tape._replace(
            positions=jnp.where(swap[..., None], tape.positions[..., MIRROR, :], tape.positions),
            confidence=jnp.where(swap, tape.confidence[..., MIRROR], tape.confidence),
        )
        moved ^= swap
    return tape, moved
