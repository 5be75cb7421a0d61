"""Sums and quantiles over each clip, where many clips of any lengths share one array.

Values are (blocks, frames, ...), and a clip fills whole blocks. A result is (blocks, 1, ...), with
each clip's value in all of its blocks, so that it broadcasts against the values.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from kinematics.runtime.xla import is_for_cpu

BLOCK_FRAMES = 16
_MAD_TO_SIGMA = 1.4826


class Segments(NamedTuple):
    same_clip: Bool[Array, "blocks blocks"]

    @classmethod
    def of(cls, clip: Int[Array, " blocks"]) -> "Segments":
        return cls(clip[:, None] == clip)

    def sum(self, values: Array) -> Array:
        by_block = values.sum(1, keepdims=True, dtype=float)
        return jnp.tensordot(self.same_clip.astype(float), by_block, 1, precision="highest")

    def mean(self, values: Array, known: Array) -> Array:
        """Zero where nothing is `known`, as is a quantile, since NaN would spoil gradients."""
        pairs = jnp.stack(jnp.broadcast_arrays(jnp.where(known, values, 0.0), known), 2)
        total, count = jnp.unstack(self.sum(pairs), axis=2)
        return total / jnp.maximum(jax.lax.stop_gradient(count), 1)

    def quantile(self, values: Array, known: Array, share: ArrayLike) -> Array:
        """Interpolated, as NumPy's."""
        width, known = 8 * values.dtype.itemsize, jnp.broadcast_to(known, values.shape)
        bits = jax.lax.bitcast_convert_type(jax.lax.stop_gradient(values), f"uint{width}")
        most = bits.dtype.type(np.iinfo(bits.dtype).max)
        # Unsigned numbers in the order of the values.
        keys = jnp.where(known, jnp.where(jnp.signbit(values), ~bits, bits | ~(most >> 1)), most)
        place = (self.sum(known) - 1) * share
        lower = (self._select_by_bits if is_for_cpu() else self._select_by_sorting)(keys, place)
        above = jnp.where(keys > lower, keys, most).min(1)
        same_clip = jnp.expand_dims(self.same_clip, range(2, values.ndim))
        upper = jnp.where(same_clip, above, most).min(1, keepdims=True)
        upper = jnp.where(self.sum(keys <= lower) > jnp.ceil(place), lower, upper)
        is_either = known[:, :, None] & (keys[:, :, None] == jnp.stack([lower, upper], 2))
        low, high = jnp.unstack(self.mean(values[:, :, None], is_either), axis=2)
        return low + place % 1 * (high - low)

    def _select_by_bits(self, keys: Array, place: Array) -> Array:
        """The key at that place in each clip's order. XLA sorts slowly on a CPU."""

        def try_bit(found: Array, bit: Array) -> tuple[Array, None]:
            return jnp.where(self.sum(keys < found | bit) <= place, found | bit, found), None

        each_bit = 1 << np.arange(8 * keys.dtype.itemsize, dtype=keys.dtype)[::-1]
        return jax.lax.scan(try_bit, jnp.zeros_like(place, keys.dtype), each_bit)[0]

    def _select_by_sorting(self, keys: Array, place: Array) -> Array:
        clip, axes = self.same_clip.argmax(1), range(1, keys.ndim)
        first = jnp.expand_dims((clip < clip[:, None]).sum(1) * keys.shape[1], axes)
        pairs = jnp.broadcast_arrays(jnp.expand_dims(clip, axes), keys)
        ordered = jax.lax.sort([x.reshape(-1, *x.shape[2:]) for x in pairs], 0, num_keys=2)[1]
        return jnp.take_along_axis(ordered[:, None], first + place.clip(0).astype(int), 0)

    def medians(self, *pairs: tuple[Array, Array]) -> list[Array]:
        """For each pair of values, (blocks, frames, channels), and which of them are known."""
        # One search for all of them compiles faster.
        values, known = zip(*(jnp.broadcast_arrays(*pair) for pair in pairs), strict=True)
        found = self.quantile(jnp.concatenate(values, -1), jnp.concatenate(known, -1), 0.5)
        return jnp.split(found, np.cumsum([x.shape[-1] for x in values[:-1]], dtype=int), -1)

    def spreads(self, *pairs: tuple[Array, Array]) -> list[Array]:
        """Robust standard deviations about zero."""
        return [_MAD_TO_SIGMA * x for x in self.medians(*((abs(x), known) for x, known in pairs))]
