"""Runs per-frame work on a few frames at a time, so that its intermediates stay in cache."""

from collections.abc import Callable
from math import prod
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

Result = TypeVar("Result")

_CPU_TILE, _ACCELERATOR_TILE = 128, 1 << 17


def map_tiles(function: Callable[..., Result], arguments: tuple[Any, ...], rank: int) -> Result:
    """Applies a function of one leading frame axis to pytrees with `rank` batch axes."""
    batch = jax.tree.leaves(arguments)[0].shape[:rank]
    count = prod(batch)
    size = _CPU_TILE if jax.default_backend() == "cpu" else _ACCELERATOR_TILE
    flat = jax.tree.map(lambda x: x.reshape(count, *x.shape[rank:]), arguments)
    if count <= size:
        return jax.tree.map(lambda x: x.reshape(batch + x.shape[1:]), function(*flat))

    def split(x: jax.Array) -> jax.Array:
        padding = [(0, -count % size)] + [(0, 0)] * (x.ndim - 1)
        return jnp.pad(x, padding).reshape(-1, size, *x.shape[1:])

    def join(x: jax.Array) -> jax.Array:
        return x.reshape(-1, *x.shape[2:])[:count].reshape(batch + x.shape[2:])

    tiles = jax.lax.map(lambda tile: function(*tile), jax.tree.map(split, flat))
    return jax.tree.map(join, tiles)
