"""Tracks laid out so that each operation on them is a plain vector loop on a CPU."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from kinematics.runtime.xla import inner, stored

# Lanes are repeated up to a multiple of this, so that no loop has a scalar remainder.
_VECTOR_LANES = 8

Values = TypeVar("Values")
Planes = Float[Array, "time _ lanes"]
"""A plane for each of a vector's components, with a lane for each joint of each row."""


def as_planes(tracks: Values, joints: int) -> Values:
    """From arrays that broadcast to (time, rows, joints, components)."""

    def lay_out(track: Array) -> Array:
        whole = jnp.broadcast_to(track, (*track.shape[:2], joints, track.shape[-1]))
        lanes = jnp.moveaxis(whole, -1, 1).reshape(len(track), track.shape[-1], -1)
        spare = -lanes.shape[-1] % _VECTOR_LANES
        return stored(jnp.concatenate([lanes, lanes[..., :spare]], -1))

    return jax.tree.map(lay_out, tracks)


def as_track(values: Planes, joints: int) -> Float[Array, "time rows joints _"]:
    used = values[..., : values.shape[-1] // joints * joints]
    return jnp.moveaxis(used.reshape(*values.shape[:2], -1, joints), 1, -1)


def planes_dot(a: Planes, b: Planes) -> Float[Array, "time 1 lanes"]:
    return inner(jnp.swapaxes(a, 0, 1), jnp.swapaxes(b, 0, 1))[:, None]
