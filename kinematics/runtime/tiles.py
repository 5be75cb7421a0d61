"""Cuts a batch of frames into tiles that fit a CPU's cache, or fill an accelerator."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from kinematics.runtime.kernels import differentiated_as
from kinematics.runtime.xla import is_for_cpu

Result = TypeVar("Result")
_CPU_TILE, _ACCELERATOR_TILE = 128, 1 << 15
# More frames than this in a call make one frame slow; with fewer, more wait for the slowest.
_CAPACITY = 2048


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
    def map(function: Callable[..., Result], *tiles: Any, count: Array | None = None) -> Result:
        """`function` takes and gives pytrees with one leading frame axis. Tiles after the first
        `count` frames are skipped, and give zeros."""

        def work(tile: Any) -> Any:
            results = function(*jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), tile))
            return jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), results)

        if count is None:
            return jax.lax.map(work, tiles)
        number, *_, size = jax.tree.leaves(tiles)[0].shape
        run = jax.jit(work)  # Traced once for its shapes and its use.

        def skip(tile: Any) -> Any:
            return jax.tree.map(jnp.zeros_like, jax.eval_shape(run, tile))

        is_needed = size * jnp.arange(number) < count
        return jax.lax.map(lambda x: jax.lax.cond(x[0], run, skip, x[1]), (is_needed, tiles))


def map_tiles(
    function: Callable[..., Result],
    arguments: tuple[Any, ...],
    rank: int,
    count: Array | None = None,
) -> Result:
    """Applies a function of one leading frame axis to pytrees with `rank` batch axes."""
    tiles = Tiles(jnp.shape(jax.tree.leaves(arguments)[0])[:rank])
    return tiles.join(tiles.map(function, *tiles.split(arguments), count=count))


def map_in_place(function: Callable[..., Result], shared: Any, arguments: Any, rank: int) -> Result:
    """`map_tiles` of `function(shared, *tile)`, for work so light that copying the whole batch
    would double it. In place of padding, the last tile overlaps the one before."""
    flat, restore = flatten_batch(arguments, rank)
    total, size = len(jax.tree.leaves(flat)[0]), tile_frames()
    if total <= size:
        return restore(function(shared, *flat))

    def in_place(shared: Any, flat: Any) -> Any:
        def work(number: Array, results: Any) -> Any:
            first = jnp.minimum(number * size, total - size)
            tile = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, size), flat)
            write = partial(jax.lax.dynamic_update_slice_in_dim, start_index=first, axis=0)
            return jax.tree.map(write, results, function(shared, *tile))

        # Traced only for its types, which under `shard_map` say how it varies by device.
        one = function(shared, *jax.tree.map(lambda x: x[:1], flat))
        empty = jax.tree.map(lambda x: jnp.zeros_like(x, shape=(total, *x.shape[1:])), one)
        return jax.lax.fori_loop(0, -(-total // size), work, empty)

    def padded(shared: Any, flat: Any) -> Any:
        return map_tiles(partial(function, shared), flat, 1)

    return restore(differentiated_as(padded, in_place)(shared, flat))


def in_batches(program: Callable[..., Result], frames: Any, batch: tuple[int, ...]) -> Result:
    """Calls `program(frames, count)` on a fixed number of frames at a time, so that no new length
    compiles. The first `count` are real. NumPy pads and joins them, for the same reason."""
    total = prod(batch)
    size = _CAPACITY if total <= _CAPACITY else max(_CAPACITY, tile_frames())
    flat = jax.tree.map(
        lambda x: np.reshape(np.asarray(x), (total, *x.shape[len(batch) :])), frames
    )

    def padded(first: int, x: np.ndarray) -> np.ndarray:
        part = np.empty((size, *x.shape[1:]), x.dtype)
        part[: total - first] = x[first : first + size]
        part[total - first :] = x[-1] if total else 0
        return part

    def joined(*parts: Array) -> Array:
        real = [np.asarray(x)[: total - k * size] for k, x in enumerate(parts)]
        return jax.device_put(np.concatenate(real).reshape(batch + parts[0].shape[1:]))

    results = [
        program(jax.tree.map(partial(padded, first), flat), np.int32(min(total - first, size)))
        for first in range(0, max(total, 1), size)
    ]
    return jax.tree.map(joined, *results)
