"""Sums and robust averages over each clip, where many clips of any lengths share one array.

Values are (blocks, frames, ...), and a clip fills whole blocks. A result is (blocks, 1, ...), with
each clip's value in all of its blocks, so that it broadcasts against the values.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

BLOCK_FRAMES = 16
_ROUNDS, _LEAST_VARIANCE = 14, 1e-12
# The Cauchy distribution that best fits a unit normal one has this scale.
_NORMAL_SCALE = 0.612


class Usual(NamedTuple):
    centre: Float[Array, "blocks 1 channels"]
    spread: Float[Array, "blocks 1 channels"]
    """The standard deviation, if the values are normally distributed."""


class Segments(NamedTuple):
    same_clip: Bool[Array, "blocks blocks"]

    @classmethod
    def of(cls, clip: Int[Array, " blocks"]) -> "Segments":
        return cls(clip[:, None] == clip)

    def sum(self, values: Array) -> Array:
        by_block = values.sum(1, keepdims=True, dtype=float)
        return jnp.tensordot(self.same_clip.astype(float), by_block, 1, precision="highest")

    def mean(self, values: Array, weights: Array) -> Array:
        """It fades to zero where the weights sum to under 1, since NaN would spoil gradients."""
        weighted = jnp.where(weights > 0, values, 0.0) * weights
        pairs = jnp.stack(jnp.broadcast_arrays(weighted, weights), 2)
        total, weight = jnp.unstack(self.sum(pairs), axis=2)
        return total / jnp.maximum(weight, 1)

    def usual(self, *pairs: tuple[Array, Array]) -> list[Usual]:
        """For each pair of values, (blocks, frames, channels), and which of them are known.

        It fits a Cauchy distribution, which ignores outliers as a median does. A median would hang
        on one frame, and so make the gradient of all that follows a spike there.
        """
        # One loop for all of them compiles faster.
        parts, masks = zip(*(jnp.broadcast_arrays(*pair) for pair in pairs), strict=True)
        known = jnp.concatenate(masks, -1)
        values = jnp.where(known, jnp.concatenate(parts, -1), 0.0)

        def reweight(_: Array, fitted: tuple[Array, Array]) -> tuple[Array, Array]:
            miss = values - fitted[0]
            weights = known * fitted[1] / (fitted[1] + miss**2)
            sums = self.sum(jnp.stack([weights, weights * miss, weights * miss**2], 2))
            total, first, second = jnp.unstack(sums, axis=2)
            shift, square = (x / jnp.maximum(total, 1e-6) for x in (first, second))
            return fitted[0] + shift, jnp.maximum(square - shift**2, _LEAST_VARIANCE)

        zero = jnp.zeros_like(values[:, :1])
        centre, variance = jax.lax.fori_loop(0, _ROUNDS, jax.checkpoint(reweight), (zero, zero + 1))
        cuts = np.cumsum([x.shape[-1] for x in parts[:-1]], dtype=int)
        both = (jnp.split(x, cuts, -1) for x in (centre, jnp.sqrt(variance) / _NORMAL_SCALE))
        return list(map(Usual, *both))
