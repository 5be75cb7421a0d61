"""Time along rows in which clips lie end to end. Arrays start with the axes time and rows."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kinematics.runtime.xla import stored
from kinematics.temporal.recurrences import accumulate
from kinematics.temporal.timeline import FRAME_SECONDS


def earlier(values: Array) -> Array:
    """Each frame's predecessor. It wraps around, where `Clock.linked` is false."""
    return stored(jnp.roll(values, 1, axis=0))


def later(values: Array) -> Array:
    return stored(jnp.roll(values, -1, axis=0))


class Neighbour(NamedTuple):
    """The nearest frame of the same clip, on one side, in which a joint was seen."""

    frame: Int[Array, "time rows joints"]
    exists: Bool[Array, "time rows joints"]

    def pick(self, values: Array) -> Array:
        index = self.frame.reshape(self.frame.shape + (1,) * (values.ndim - self.frame.ndim))
        return jnp.take_along_axis(values, index, axis=0, mode="clip")


class Clock(NamedTuple):
    seconds: Float[Array, "time rows"]
    """Since the clip began: zero marks a clip's first frame, and padding."""

    @property
    def linked(self) -> Bool[Array, " *frames"]:
        """Whether a frame follows the one before it in the same clip."""
        return self.seconds > 0

    @property
    def step(self) -> Float[Array, "time rows"]:
        """Seconds since the frame before; a harmless 1 where there is none."""
        return jnp.where(self.linked, jnp.maximum(self.seconds - earlier(self.seconds), 1e-4), 1.0)

    @property
    def independence(self) -> Float[Array, "time rows"]:
        """The share of an independent measurement in each frame: under 1 in a fast recording."""
        step = jnp.where(self.linked, self.step, later(self.step))
        return jnp.minimum(step / FRAME_SECONDS * 1.15, 1.0)

    def neighbours(self, seen: Bool[Array, "time rows joints"]) -> tuple[Neighbour, Neighbour]:
        """The neighbours strictly before and after each frame."""
        # An edge of the clip hides what lies beyond it, as a sighting does.
        frames, edge = jnp.arange(len(seen), dtype=jnp.int32)[:, None, None], -1

        def nearest(past: Array, frame: Array) -> Array:
            return jnp.where(frame < edge, past, frame)

        def sweep(joined: Array, shift: Callable[[Array], Array], reverse: bool) -> Neighbour:
            marks = jnp.where(seen, frames, edge - 1)
            found = accumulate(nearest, jnp.where(joined[..., None], shift(marks), edge), reverse)
            return Neighbour(found, found >= 0)

        return sweep(self.linked, earlier, False), sweep(later(self.linked), later, True)

    def fill_gaps(
        self, positions: Float[Array, "time rows joints 3"], seen: Bool[Array, "time rows joints"]
    ) -> tuple[Float[Array, "time rows joints 3"], Bool[Array, "time rows joints"]]:
        """Positions with unseen joints interpolated, and which joints the clip ever shows."""
        before, after = self.neighbours(seen)
        shown, now = (
            jnp.where(seen[..., None], positions, 0.0),
            self.seconds[..., None] + 0.0 * seen,
        )
        share = (now - before.pick(now)) / jnp.maximum(after.pick(now) - before.pick(now), 1e-6)
        share = jnp.where(before.exists & after.exists, share, after.exists)[..., None]
        between = (1 - share) * before.pick(shown) + share * after.pick(shown)
        known = seen | before.exists | after.exists
        return jnp.where((seen | ~known)[..., None], shown, between), known
