"""A tracker's jitter: its principal axes, and its size along each."""

from functools import reduce
from math import prod
from operator import add, and_
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kinematics.model.rotations import compose, dot, rotate, unit
from kinematics.model.tree import Tree
from kinematics.runtime.xla import stored
from kinematics.temporal.segments import Segments
from kinematics.temporal.timeline import FRAME_SECONDS, NEARLY

# A difference that is this many times the usual size has half its weight.
_OUTLYING = 2.5
_SQUARINGS = 6


class Sample(NamedTuple):
    """Runs of consecutive frames from which clips' statistics are taken, in `Segments`' blocks."""

    points: Float[Array, "blocks frames joints 3"]
    seen: Bool[Array, "blocks frames joints"]
    seconds: Float[Array, "blocks frames"]
    """Since the run began: zero marks a run's first frame, and padding."""
    clips: Segments

    @property
    def step(self) -> Float[Array, "blocks 1"]:
        """Each clip's mean seconds between frames."""
        steps = self.seconds - jnp.roll(self.seconds, 1)
        return self.clips.mean(steps, self.seconds > 0)

    def frames_in(self, seconds: float) -> Int[Array, "blocks 1"]:
        return jnp.ceil(NEARLY * seconds / jnp.maximum(self.step, 1e-4)).astype(int)

    def ahead(self, frames: Int[Array, "blocks 1"], values: Array) -> Array:
        """`values` as they are so many frames later."""
        index = jnp.arange(self.seconds.size).reshape(self.seconds.shape) + frames
        return jnp.take(values.reshape(-1, *values.shape[2:]), index, 0, mode="wrap")

    def runs_on(self, frames: Int[Array, "blocks 1"]) -> Bool[Array, "blocks frames"]:
        """Whether the run lasts for so many more frames."""
        run = jnp.cumsum(self.seconds == 0).reshape(self.seconds.shape)
        return (self.ahead(frames, run) == run) & (self.ahead(frames, self.seconds) > self.seconds)

    def change(
        self, frames: Int[Array, "blocks 1"], values: Array, known: Array
    ) -> tuple[Array, Array]:
        """How much `values` change in so many frames, and where that is known."""
        is_known = known & self.ahead(frames, known) & self.runs_on(frames)[..., None]
        return self.ahead(frames, values) - values, is_known


class Jitter(NamedTuple):
    variances: Float[Array, "blocks 1 3"]
    """Along its principal axes, largest last."""
    axis: Float[Array, "blocks 1 3"]
    """The last of those."""


def third_differences(
    sample: Sample, tree: Tree
) -> tuple[Float[Array, "blocks frames pairs 3"], Bool[Array, "blocks frames pairs"]]:
    """Over 1/30 s, and scaled to the jitter's own size; and which of them exist. Smooth movement
    hardly reaches them."""
    # The sum of a left and a right joint survives a swap. Trackers smooth the spine, or make it up.
    limbs = tree.joints("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "foot")
    pairs = sample.points[..., limbs[::2], :] + sample.points[..., limbs[1::2], :]
    seen = sample.seen[..., limbs[::2]] & sample.seen[..., limbs[1::2]]
    lags = [k * sample.frames_in(FRAME_SECONDS) for k in range(4)]
    exists = sample.runs_on(lags[-1])
    usable = reduce(and_, (sample.ahead(lag, seen) for lag in lags), exists[..., None])
    moments = [
        jnp.where(exists, sample.ahead(lag, sample.seconds) - sample.seconds, k)
        for k, lag in enumerate(lags)
    ]
    stencil = [1 / prod(own - x for x in moments if x is not own) for own in moments]
    scale = jnp.sqrt(2 * sum(weight**2 for weight in stencil))
    terms = zip(stencil, lags, strict=True)
    noise = reduce(add, ((w / scale)[..., None, None] * sample.ahead(k, pairs) for w, k in terms))
    return stored(noise), usable


def pooled_jitter(
    noise: Float[Array, "blocks frames pairs 3"],
    usable: Bool[Array, "blocks frames pairs"],
    usual_size: Float[Array, "blocks 1 pairs"],
    clips: Segments,
) -> Jitter:
    """From the covariance of all the `third_differences`, without their outliers."""
    counts = clips.sum(usable)
    usual = (usual_size * counts).sum(-1) / jnp.maximum(counts.sum(-1), 1)
    weights = usable / (
        1 + (dot(noise, noise) / (_OUTLYING * usual[..., None] + 1e-6) ** 2).clip(0, 100) ** 2
    )
    noise, weights = noise.reshape(len(noise), -1, 3), weights.reshape(len(noise), -1, 1, 1)
    covariance = clips.mean(noise[..., None] * noise[..., None, :], weights)

    # Power iteration: `eigh` would call LAPACK, and has no derivative where two variances meet.
    def squared(_: Array, matrix: Array) -> Array:
        return compose(matrix, matrix) / (matrix**2).sum((-2, -1), keepdims=True)

    total = jnp.trace(covariance, axis1=-2, axis2=-1) + 1e-10
    shape = (covariance + 1e-10 / 3 * jnp.eye(3)) / total[..., None, None]
    power = jax.lax.fori_loop(0, _SQUARINGS, squared, shape)
    row = jnp.diagonal(power, 0, -2, -1).argmax(-1)[..., None, None]
    axis = unit(jnp.take_along_axis(power, row, -2)[..., 0, :])
    most = dot(axis, rotate(shape, axis))
    rest = (1 - most) / 2
    gap = jnp.sqrt(jnp.maximum(((shape**2).sum((-2, -1)) - most**2) / 2 - rest**2, 1e-6))
    return Jitter(total[..., None] * jnp.stack([rest - gap, rest + gap, most], -1).clip(1e-4), axis)
