"""Clips laid end to end in rows of one length, so that all of them share one compiled program."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kinematics.recovery.floor import Floor
from kinematics.recovery.sensor import Facts
from kinematics.recovery.statistics import FRAME_SECONDS
from kinematics.runtime.xla import stored
from kinematics.temporal.recurrences import accumulate


class Tape(NamedTuple):
    """Every column starts with the axes time and rows."""

    positions: Float[Any, "... joints 3"]
    """On the noise's principal axes; zero where lost."""
    confidence: Float[Any, "... joints"]
    """Zero where lost."""
    clock: Float[Any, "..."]
    """Seconds since the clip began: zero marks a clip's first frame, and padding."""
    facts: Facts
    floor: Floor

    @property
    def linked(self) -> Bool[Array, "time rows"]:
        """Whether a frame follows the one before it in the same clip."""
        return self.clock > 0

    @property
    def share(self) -> Float[Array, "time rows"]:
        """How much of a measurement of its own each frame is: under 1 in a fast recording."""
        step = jnp.where(self.linked, self.step, later(self.step))
        return jnp.minimum(step / FRAME_SECONDS * 1.15, 1.0)

    @property
    def step(self) -> Float[Array, "time rows"]:
        """Seconds since the frame before; a harmless 1 where there is none."""
        return jnp.where(self.linked, jnp.maximum(self.clock - earlier(self.clock), 1e-4), 1.0)


class Results(NamedTuple):
    positions: Float[Any, "*frames joints 3"]
    angles: Float[Any, "*frames joints 3"]
    root_rotation: Float[Any, "*frames 3 3"]
    valid: Bool[Any, "*frames joints"]
    angle_uncertainty: Float[Any, "*frames joints 3"]


def earlier(values: Array) -> Array:
    """Each frame's predecessor. It wraps around, where `linked` is false."""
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


def neighbours(
    seen: Bool[Array, "time rows joints"], linked: Bool[Array, "time rows"]
) -> tuple[Neighbour, Neighbour]:
    """The neighbours strictly before and after each frame."""

    # An edge of the clip hides what lies beyond it, as a sighting does.
    frames, edge = jnp.arange(len(seen), dtype=jnp.int32)[:, None, None], -1

    def nearest(past: Array, frame: Array) -> Array:
        return jnp.where(frame < edge, past, frame)

    def sweep(joined: Array, shift: Callable[[Array], Array], reverse: bool) -> Neighbour:
        marks = jnp.where(seen, frames, edge - 1)
        found = accumulate(nearest, jnp.where(joined[..., None], shift(marks), edge), reverse)
        return Neighbour(found, found >= 0)

    return sweep(linked, earlier, reverse=False), sweep(later(linked), later, reverse=True)


def fill_gaps(
    tape: Tape,
) -> tuple[Float[Array, "time rows joints 3"], Bool[Array, "time rows joints"]]:
    """Positions with lost joints interpolated, and which joints the clip ever shows."""
    seen = tape.confidence > 0
    before, after = neighbours(seen, tape.linked)
    positions = jnp.where(seen[..., None], tape.positions, 0.0)
    clock = jnp.broadcast_to(tape.clock[..., None], seen.shape)
    share = (clock - before.pick(clock)) / jnp.maximum(after.pick(clock) - before.pick(clock), 1e-6)
    share = jnp.where(before.exists & after.exists, share, after.exists)[..., None]
    between = (1 - share) * before.pick(positions) + share * after.pick(positions)
    known = seen | before.exists | after.exists
    return jnp.where((seen | ~known)[..., None], positions, between), known
