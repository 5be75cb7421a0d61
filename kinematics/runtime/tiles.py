"""Cuts a batch of frames into tiles that fit a CPU's cache, or fill an accelerator."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from kinematics.runtime.xla import is_for_cpu

Result = TypeVar("Result")
_CPU_TILE, _ACCELERATOR_TILE = 128, 1 << 15


def tile_frames() -> int:
    """As many frames as keep a solver's intermediates in a CPU's cache, or fill an accelerator."""
    return _CPU_TILE if is_for_cpu() else _ACCELERATOR_TILE


def flatten_batch(values: Result, rank: int) -> tuple[Result, Callable[[Any], Any]]:
    """Pytrees' `rank` batch axes as one, and a function that gives results those axes again."""
    batch = jnp.shape(jax.tree.leaves(values)[0])[:rank]
    flat = jax.tree.map(lambda x: jnp.reshape(x, (prod(batch), *jnp.shape(x)[rank:])), values)
    return flat, partial(jax.tree.map, lambda x: x.reshape(batch + x.shape[1:]))


class Tiles(NamedTuple):
    """Cuts pytrees into tiles of frames. A loop that maps many times cuts what is constant once."""

    batch: tuple[int, ...]

    def split(self, values: Result) -> Result:
        """From (*batch, ...) to (tiles, ..., frames)."""
        count = prod(self.batch)
        size = max(min(count, tile_frames()), 1)

        def cut(x: Array) -> Array:
            x = jnp.reshape(x, (count, *jnp.shape(x)[len(self.batch) :]))
            if count % size:
                x = jnp.pad(x, [(0, -count % size)] + [(0, 0)] * (x.ndim - 1), "edge")
            return jnp.moveaxis(x.reshape(-(-count // size), size, *x.shape[1:]), 1, -1)

        return jax.tree.map(cut, values)

    def join(self, tiles: Result) -> Result:
        def whole(x: Array) -> Array:
            flat = jnp.moveaxis(x, -1, 1).reshape(len(x) * x.shape[-1], *x.shape[1:-1])
            return flat[: prod(self.batch)].reshape(self.batch + flat.shape[1:])

        return jax.tree.map(whole, tiles)

    @staticmethod
    def map(function: Callable[..., Result], *tiles: Any) -> Result:
        """`function` takes and gives pytrees with one leading frame axis."""

        def work(tile: Any) -> Any:
            results = function(*jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), tile))
            return jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), results)

        return jax.lax.map(work, tiles)


def map_tiles(function: Callable[..., Result], arguments: tuple[Any, ...], rank: int) -> Result:
    """Applies a function of one leading frame axis to pytrees with `rank` batch axes."""
    tiles = Tiles(jnp.shape(jax.tree.leaves(arguments)[0])[:rank])
    return tiles.join(tiles.map(function, *tiles.split(arguments)))
