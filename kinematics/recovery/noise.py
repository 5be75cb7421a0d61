"""A tracker's jitter: its principal axes, and its size along each."""

from functools import reduce
from math import prod
from operator import add, and_
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from kinematics.model.rotations import about_axis, compose, dot
from kinematics.model.tree import Tree
from kinematics.temporal.segments import Segments
from kinematics.temporal.timeline import FRAME_SECONDS, NEARLY

_JACOBI_TURNS = 15
_NEXT_AXES = np.eye(3, dtype=np.float32)[:, [1, 2, 0]]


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


def estimate_jitter(
    sample: Sample, tree: Tree
) -> tuple[Float[Array, "blocks 1 3 3"], Float[Array, "blocks 1 3"]]:
    """A rotation whose columns are the axes, and the standard deviation along each, largest last.

    They come from third divided differences over 1/30 s, which smooth movement hardly reaches.
    """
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

    # All pairs are pooled. Outliers go: 5 times the median square is over 3 sigma on every axis.
    noise, usable = noise.reshape(len(noise), -1, 3), usable.reshape(len(noise), -1)
    usable &= dot(noise, noise) <= 5 * sample.clips.quantile(dot(noise, noise), usable, 0.5)
    covariance = sample.clips.mean(noise[..., None] * noise[..., None, :], usable[..., None, None])
    axes, variance = _principal_axes(covariance)
    return axes, jnp.sqrt(jnp.abs(variance) + 1e-10)


def _principal_axes(
    covariance: Float[Array, "*clips 3 3"],
) -> tuple[Float[Array, "*clips 3 3"], Float[Array, "*clips 3"]]:
    """By Jacobi's method. `jnp.linalg.eigh` would call LAPACK, which a stored program cannot, and
    its derivative is infinite where two variances are equal."""
    fixed = jax.lax.stop_gradient(covariance)

    def on(axes: Array, matrix: Array) -> Array:
        return compose(axes.mT, compose(matrix, axes))

    def turn(axes: Array, _: None) -> tuple[Array, None]:
        own = on(axes, fixed)
        angle = jnp.arctan(2 * own[..., 0, 1] / (own[..., 0, 0] - own[..., 1, 1] + 1e-30)) / 2
        return compose(axes, compose(about_axis(np.eye(3)[2], angle), jnp.array(_NEXT_AXES))), None

    axes = jax.lax.scan(turn, jnp.eye(3) + 0 * fixed, length=_JACOBI_TURNS)[0]
    order = jnp.diagonal(on(axes, fixed), 0, -2, -1).argsort(-1)
    first, _, last = jnp.unstack(jnp.take_along_axis(axes, order[..., None, :], -1), axis=-1)
    axes = jnp.stack([first, jnp.cross(last, first), last], -1)
    # First-order perturbation, damped where the gap between two variances closes.
    variance, change = jnp.diagonal(on(axes, fixed), 0, -2, -1), on(axes, covariance - fixed)
    total = variance.sum(-1)[..., None, None] + 1e-12
    gap = (variance[..., None, :] - variance[..., None]) / total
    turned = compose(axes, change / total * gap / (gap**2 + 1e-6))
    return axes + turned, variance + jnp.diagonal(change, 0, -2, -1)
