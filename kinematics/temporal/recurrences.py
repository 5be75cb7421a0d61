"""Recurrences along time, the first axis, each in two forms.

A CPU is fastest frame after frame. An accelerator would launch kernels for every frame, so it gets
a form that does more arithmetic in a few large steps.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from kinematics.runtime.kernels import kernel_scan
from kinematics.runtime.xla import is_for_cpu, product, stored

Element = TypeVar("Element")
Band = Float[Array, "time #lanes"]

# A proximal term, relative to the diagonal, that keeps float32 Cholesky positive definite.
_PROXIMAL = 1e-6
# How many runs of frames one parallel step joins.
_RADIX = 8


def accumulate(
    join: Callable[[Element, Element], Element], frames: Element, reverse: bool = False
) -> Element:
    """For each frame, all up to it, joined by the associative `join(past, frame)`.

    The frame at which it starts must make `join` forget its past, as a clip's first frame does.
    """
    if is_for_cpu():
        first = jax.tree.map(lambda x: x[-1 if reverse else 0], frames)
        return kernel_scan(lambda *x: (join(*x),) * 2, first, frames, reverse)[1]
    count, reach = len(jax.tree.leaves(frames)[0]), 1
    while reach < count:
        runs = frames
        for shift in range(reach, min(_RADIX * reach, count), reach):
            past = jax.tree.map(lambda x, k=shift: jnp.roll(x, -k if reverse else k, 0), runs)
            frames = jax.vmap(join)(past, frames)
        frames, reach = stored(frames), reach * _RADIX
    return frames


def solve_banded(diagonal: Array, first: Array, second: Array, force: Array) -> Array:
    """For a positive definite matrix with the bands `first` and `second` below its diagonal."""
    shape, diagonal = force.shape, diagonal * (1 + _PROXIMAL) + 1e-12
    *bands, force = stored(
        [jnp.broadcast_to(x, shape).reshape(len(x), -1) for x in (diagonal, first, second, force)]
    )
    diagonal, first, second = jax.lax.stop_gradient(bands)
    solve = partial(_in_sequence if is_for_cpu() else _by_halving, diagonal, first, second)

    def times(x: Band) -> Band:
        below = (bands[k] * jnp.roll(x, k, 0) + jnp.roll(bands[k] * x, -k, 0) for k in (1, 2))
        return sum(below, bands[0] * x)

    # The derivative is one more solve, in place of a pass back through the factoring.
    solved = jax.lax.custom_linear_solve(times, force, lambda _, x: solve(x), symmetric=True)
    return solved.reshape(shape)


def _in_sequence(diagonal: Band, first: Band, second: Band, force: Band) -> Band:
    """L D L'."""
    zero = jnp.zeros_like(force[0])

    def factor(past: tuple[Array, ...], row: tuple[Array, ...]) -> tuple[Any, Any]:
        (inverse1, inverse2, near1, y1, y2), (diagonal, first, second, force) = past, row
        reduced = first - second * near1
        near, far = reduced * inverse1, second * inverse2
        inverse = 1 / jnp.maximum(diagonal - near * reduced - far * second, _PROXIMAL * diagonal)
        y = force - near * y1 - far * y2
        return (inverse, inverse1, near, y, y1), (y * inverse, near, far)

    def substitute(future: tuple[Array, Array], row: tuple[Array, ...]) -> tuple[Any, Array]:
        (owed, owed_next), (y, near, far) = future, row
        x = y - owed
        return (owed_next + near * x, far * x), x

    factors = kernel_scan(factor, (zero,) * 5, (diagonal, first, second, force))[1]
    return kernel_scan(substitute, (zero, zero), factors, reverse=True)[1]


class _Pairs(NamedTuple):
    """Frames taken in pairs make the matrix block tridiagonal."""

    own: Float[Array, "2 2 pairs lanes"]
    to_previous: Float[Array, "2 2 pairs lanes"]
    force: Float[Array, "2 1 pairs lanes"]
    least_pivot: Float[Array, "2 pairs lanes"]


def _by_halving(diagonal: Band, first: Band, second: Band, force: Band) -> Band:
    """Cyclic reduction, which is Cholesky's method with every other pair of frames first."""
    count = len(force)
    padding = (0, max(2, 1 << (count - 1).bit_length()) - count), (0, 0)

    def paired(band: Band, fill: float = 0.0) -> Float[Array, "2 pairs lanes"]:
        padded = jnp.pad(band, padding, constant_values=fill)
        return jnp.stack([padded[::2], padded[1::2]])

    own, near, far = paired(diagonal, 1.0), paired(first), paired(second)
    blocks = [[own[0], near[1]], [near[1], own[1]]], [[far[0], near[0]], [0 * far[1], far[1]]]
    pairs = _Pairs._make([*map(jnp.array, blocks), paired(force)[:, None], _PROXIMAL * own])
    return jnp.swapaxes(_reduce(pairs)[:, 0], 0, 1).reshape(-1, force.shape[1])[:count]


def _reduce(pairs: _Pairs) -> Float[Array, "2 1 pairs lanes"]:
    if pairs.force.shape[2] == 1:
        root = _inverse_root(pairs)
        return _gram(root, product(root, pairs.force))
    even, odd = (_Pairs._make(x[..., k::2, :] for x in pairs) for k in (0, 1))
    root = stored(_inverse_root(odd))
    # What wraps around meets the first pair's `to_previous`, which is zero.
    to_next = jnp.swapaxes(jnp.roll(even.to_previous, -1, 2), 0, 1)
    back, ahead, load = stored([product(root, x) for x in (odd.to_previous, to_next, odd.force)])
    behind = jax.tree.map(lambda x: jnp.roll(x, 1, 2), (back, ahead, load))
    halved = even._replace(
        own=even.own - _gram(back, back) - _gram(behind[1], behind[1]),
        to_previous=-_gram(behind[1], behind[0]),
        force=even.force - _gram(back, load) - _gram(behind[1], behind[2]),
    )
    solved = _reduce(stored(halved))
    for coupling, known in ((back, solved), (ahead, jnp.roll(solved, -1, 2))):
        load -= product(coupling, known)
    return stored(jnp.stack([solved, _gram(root, load)], 3).reshape(pairs.force.shape))


def _gram(a: Array, b: Array) -> Array:
    """a' b."""
    return product(jnp.swapaxes(a, 0, 1), b)


def _inverse_root(pairs: _Pairs) -> Float[Array, "2 2 pairs lanes"]:
    """The inverse of L, where L L' is each pair's own block."""
    first = jax.lax.rsqrt(jnp.maximum(pairs.own[0, 0], pairs.least_pivot[0]))
    below = pairs.own[1, 0] * first
    second = jax.lax.rsqrt(jnp.maximum(pairs.own[1, 1] - below**2, pairs.least_pivot[1]))
    return jnp.array([[first, 0 * first], [-below * first * second, second]])
