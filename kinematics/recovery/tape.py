"""What a method of recovery takes and gives: clips laid end to end in rows of one length."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from kinematics.recovery.tracker import Tracker
from kinematics.temporal.clock import Clock


class Tape(NamedTuple):
    """Every array starts with the axes time and rows."""

    positions: Float[Array, "... joints 3"]
    """From the `origin`, so that float32 loses nothing far away; zero where lost."""
    confidence: Float[Array, "... joints"]
    """Zero where lost."""
    clock: Clock
    tracker: Tracker
    origin: Float[Array, "... 3"]
    cost_data: tuple[Any, ...]
    """For each of the user's costs."""
    information: Float[Array, "... joints"]
    """Their curvature where a position is triangulated from them, and zero elsewhere."""

    @property
    def seen(self) -> Bool[Array, "... joints"]:
        return self.confidence > 0

    @property
    def independence(self) -> Float[Array, "..."]:
        """The share of an independent measurement in each frame. It is under 1 where a fast
        recording's jitter lasts for several frames, as when it was filtered or interpolated."""
        return jnp.maximum(self.clock.independence, self.tracker.whiteness)

    @property
    def is_triangulated(self) -> Bool[Array, "... joints"]:
        return self.information > 0


class Results(NamedTuple):
    positions: Float[Any, "*frames joints 3"]
    angles: Float[Any, "*frames joints 3"]
    root_rotation: Float[Any, "*frames 3 3"]
    valid: Bool[Any, "*frames joints"]
    angle_uncertainty: Float[Any, "*frames joints 3"]
