"""The cheapest sequence of two states over time, by Viterbi's algorithm."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from kinematics.runtime.xla import stored
from kinematics.temporal.clock import later
from kinematics.temporal.recurrences import accumulate

Lanes = Float[Array, "*lanes"]


class Costs(NamedTuple):
    """The first three are for arriving from the frame before; they are all zero between clips."""

    stay_first: Lanes
    stay_second: Lanes
    switch: Lanes
    second: Lanes
    """For being in the second state rather than the first."""


def _table(costs: Costs) -> Float[Array, "2 2 *lanes"]:
    """From each state to each, with the frame's own cost."""
    first, second, switch, own = jnp.broadcast_arrays(*costs)
    return jnp.array([[first, switch + own], [switch, second + own]])


def _chain(before: Array, after: Array) -> Array:
    """The table of two stretches in a row. Only differences matter, so it is kept near zero."""
    both = jnp.minimum(before[:, :1] + after[0], before[:, 1:] + after[1])
    return both - both[0, 0]


def forward_step(extra: Lanes, costs: Costs) -> Lanes:
    """From how much more the second state's best path cost a frame ago, how much more now."""
    return _chain(jnp.array([[0 * extra, extra]]), _table(costs))[0, 1]


def second_state_advantage(costs: Costs) -> Float[Array, "time *lanes"]:
    """How much cheaper the best path through the second state is than through the first."""
    leaving = Costs._make([*map(later, costs[:3]), costs.second])
    # The future is swept beside the past, in reverse order, so that one loop serves both.
    tables = [jnp.moveaxis(_table(each), 2, 0) for each in (costs, leaving)]
    both = accumulate(_chain, stored(jnp.stack([tables[0], tables[1][::-1]], 3)))
    past, future = jnp.unstack(both[:, 0, 1], axis=1)
    return costs.second - past - future[::-1]
