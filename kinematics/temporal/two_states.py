"""The posterior of a hidden Markov chain with two states, by the forward-backward algorithm."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from kinematics.runtime.xla import stored
from kinematics.temporal.clock import later
from kinematics.temporal.recurrences import accumulate

Lanes = Float[Array, "*lanes"]
# No transition is more than this much costlier than the cheapest, or float32 would underflow.
_WIDEST_GAP = 30.0


class Costs(NamedTuple):
    """Negative log likelihoods. The first three are for arriving from the frame before, and are all
    zero between clips."""

    stay_first: Lanes
    stay_second: Lanes
    switch: Lanes
    second: Lanes
    """For being in the second state rather than the first."""


def _table(costs: Costs) -> Float[Array, "2 2 *lanes"]:
    """The likelihood of going from each state to each, with the frame's own."""
    first, second, switch, own = jnp.broadcast_arrays(*costs)
    least = jnp.minimum(jnp.minimum(first, second), switch)
    first, second, switch = (jnp.minimum(x - least, _WIDEST_GAP) for x in (first, second, switch))
    own = own.clip(-_WIDEST_GAP / 2, _WIDEST_GAP / 2)
    return jnp.exp(-jnp.array([[first, switch + own], [switch, second + own]]))


def _chain(before: Array, after: Array) -> Array:
    """The table of two stretches in a row. Only ratios matter, so it is kept at a sum of 1."""
    both = before[:, :1] * after[0] + before[:, 1:] * after[1]
    return both / (both[0, 0] + both[0, 1] + both[1, 0] + both[1, 1])


def forward_step(log_odds: Lanes, costs: Costs) -> Lanes:
    """The second state's log odds given the past, from those of a frame ago."""
    [(first, second)] = _chain(jnp.exp(jnp.array([[0 * log_odds, log_odds]])), _table(costs))
    return jnp.log(second) - jnp.log(first)


def second_state_log_odds(costs: Costs) -> Float[Array, "time *lanes"]:
    """Given all frames."""
    leaving = Costs._make([*map(later, costs[:3]), costs.second])
    # The future is swept beside the past, in reverse order, so that one loop serves both.
    pairs = (jnp.stack([x, y[::-1]], 1) for x, y in zip(costs, leaving, strict=True))
    both = accumulate(_chain, stored(jnp.moveaxis(_table(stored(Costs._make(pairs))), 2, 0)))
    first, second = jnp.unstack(jnp.log(both[:, 0] + both[:, 1]), axis=1)
    past, future = jnp.unstack(second - first, axis=1)
    return past + future[::-1] + costs.second.clip(-_WIDEST_GAP / 2, _WIDEST_GAP / 2)
