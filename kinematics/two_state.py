"""The cheapest sequence of two states over time, by dynamic programming."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from kinematics.tape import later


def second_state_advantage(
    stay_first: Float[Array, "time *lanes"],
    stay_second: Float[Array, "time *lanes"],
    switch: Float[Array, "time *lanes"],
    second_cost: Float[Array, "time *lanes"],
) -> Float[Array, "time *lanes"]:
    """How much cheaper the best path through the second state is than through the first.

    The first three costs are for arriving from the frame before; they are all zero between clips.
    `second_cost` is for being in the second state rather than the first.
    """

    def relay(extra: Array, costs: tuple[Array, ...]) -> tuple[Array, Array]:
        # With two states, only the difference between their path costs needs carrying.
        first, second, across, own = costs
        message = jnp.minimum(extra + second, across) - jnp.minimum(first, extra + across)
        return message + own, message

    moves, start = (stay_first, stay_second, switch), jnp.zeros_like(switch[0])
    _, past = jax.lax.scan(relay, start, (*moves, second_cost))
    _, future = jax.lax.scan(relay, start, (*map(later, moves), second_cost), reverse=True)
    return -(past + future + second_cost)
