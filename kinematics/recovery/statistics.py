"""Robust statistics of one person's recording: bone lengths and the tracker's noise.

They run in NumPy on the host, or in JAX where recovery is being differentiated. An axis of clips
may follow that of frames; a shorter clip is then padded with unseen joints at NaN times. Such
batches have frames innermost in memory. Keep that so, or NumPy's inner loops run over three values.
"""

from functools import reduce
from math import cos, prod, sin
from operator import add, and_, mul
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from kinematics.model.body import HUMAN, PELVIS_OPENING
from kinematics.model.rotations import dot, length
from kinematics.model.skeleton import Skeleton
from kinematics.model.tree import INDEX, Tree
from kinematics.runtime.xla import array_library

_SHORTEST_BONE = 0.01
_MAD_TO_SIGMA = 1.4826
MOST_SAMPLES = 4096
# Trackers measure about this often. Faster recordings are interpolated, or smoothed.
FRAME_SECONDS = 1 / 30


class Bones(NamedTuple):
    lengths: Float[Any, "*clips joints"]
    spread: Float[Any, "*clips joints"]
    """The standard deviation with which each is measured."""


class Noise(NamedTuple):
    """A depth camera is noisiest along its line of sight, so noise has principal axes."""

    axes: Float[Any, "*clips 3 3"]
    """A rotation whose columns are the axes."""
    sigma: Float[Any, "*clips 3"]


def ramp(value: Any, start: Any, end: Any) -> Any:
    """0 up to `start`, and 1 from `end`."""
    return array_library(value, start).clip((value - start) / (end - start), 0, 1)


def thinned(count: int) -> slice:
    """Evenly spread frames, enough for any statistic."""
    return slice(0, count, 1 + count // MOST_SAMPLES)


def _middle(values: Any, count: Any) -> Any:
    """Of the `count` least values along the first axis."""
    xp = array_library(values, count)
    ordered, counts = xp.sort(values.T).reshape(-1, len(values)), count.T.ravel()
    rows = np.arange(len(ordered))
    middle = (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2
    return middle.reshape(values.shape[:0:-1]).T


def median(values: Float[Any, "samples *rest"]) -> Float[Any, "*rest"]:
    """`np.nanmedian` over the first axis, ten times as fast on short clips, and silent."""
    return _middle(values, array_library(values).isfinite(values).sum(0))


def median_of(
    values: Float[Any, "samples *rest"], known: Bool[Any, "samples *#rest"]
) -> Float[Any, "*rest"]:
    """Zero where nothing is known, since a NaN would spoil the gradient."""
    xp = array_library(values, known)
    count = xp.broadcast_to(known.sum(0, dtype=np.int32), values.shape[1:])
    return xp.where(count > 0, _middle(xp.where(known, values, np.inf), count), 0.0)


def spread_of(
    deviations: Float[Any, "samples *rest"], known: Bool[Any, "samples *rest"]
) -> Float[Any, "*rest"]:
    """A robust standard deviation about zero."""
    return _MAD_TO_SIGMA * median_of(abs(deviations), known)


def count_of(chosen: Bool[Any, "..."], like: Any, axis: int | tuple[int, ...] = 0) -> Any:
    """At least 1, to divide a sum of `like` by."""
    return array_library(chosen).maximum(chosen.sum(axis, dtype=like.dtype), 1)


def at_frames(values: Any, frames: Int[Any, "wanted *clips"]) -> Any:
    """Each clip's own `frames`."""
    if frames.ndim == 1:
        return values.T[..., frames].T
    flat = values.T.reshape(*values.shape[:1:-1], -1)
    return flat.take((frames + len(values) * np.arange(frames.shape[1])).T, -1).T


def frames_after(times: Float[Any, "frames *clips"], seconds: float) -> tuple[Any, Any]:
    """For each frame, the first other one that is about `seconds` later, and if there is one."""
    xp = array_library(times)
    pairs = zip(
        *(x.T.reshape(-1, len(times)) for x in (times, times + 0.85 * seconds)), strict=True
    )
    later = xp.array([own.searchsorted(goals) for own, goals in pairs]).T.reshape(times.shape)
    return xp.minimum(later, len(times) - 1), later < xp.isfinite(times).sum(0)


def scatter_of(
    a: Float[Any, "samples ... 3"], b: Float[Any, "samples ... columns"]
) -> Float[Any, "... 3 columns"]:
    """The sum of the samples' outer products."""
    xp = array_library(a, b)
    return xp.moveaxis(a, 0, -1) @ xp.moveaxis(b, 0, -2)


def observed_lengths(
    points: Float[Any, "*b joints 3"], seen: Bool[Any, "*b joints"], tree: Tree
) -> tuple[Float[Any, "*b joints"], Bool[Any, "*b joints"]]:
    """Each frame's bone lengths, and which it shows. Trackers agree on the hips but not on the base
    of the spine, so the pelvis is measured from the hips alone."""
    xp, seen = array_library(points), seen[..., tree.same_place]
    (left, right), [waist] = tree.joints("hip"), tree.joints("spine_mid")
    lengths = length(points - points[..., tree.parent_or_self, :])
    hip = length(points[..., [left], :] - points[..., [right], :]) / (2 * sin(PELVIS_OPENING / 2))
    slant = length(points[..., [waist], :] - (points[..., [left], :] + points[..., [right], :]) / 2)
    rise = xp.sqrt(xp.maximum(slant**2 - (hip * cos(PELVIS_OPENING / 2)) ** 2, 1e-12))
    source = np.select([tree.mask("hip"), tree.mask("spine_mid")], [0, 1], 2 + np.arange(len(tree)))
    lengths = xp.concatenate([hip, rise, lengths], -1)[..., source[tree.bone_of].astype(INDEX)]
    has_base = xp.where(
        tree.parents == 0, seen[..., [left]] & seen[..., [right]], seen[..., tree.parent_or_self]
    )
    return lengths, (seen & has_base & (tree.parents >= 0))[..., tree.bone_of]


def summarise_lengths(
    lengths: Float[Any, "frames *clips joints"],
    shown: Bool[Any, "frames *clips joints"],
    skeleton: Skeleton,
) -> Bones:
    xp, mirror = array_library(lengths, skeleton), skeleton.tree.mirror
    middle, measured, typical = median_of(lengths, shown), shown.any(0), skeleton.bone_lengths
    spread = spread_of(lengths - middle, shown)
    # Noise across a bone lengthens it on average.
    across = 2 * median(spread.T)[..., None] ** 2
    middle = xp.sqrt(xp.maximum(middle**2 - across, (0.9 * middle) ** 2) + 1e-18)
    middle = xp.where(measured, middle, middle[..., mirror])
    measured = measured | measured[..., mirror]
    # The two sides are averaged unless they differ by more than the measurements scatter.
    gap, scatter = middle[..., mirror] - middle, spread**2 + spread[..., mirror] ** 2
    middle = middle + gap / 2 * scatter / (scatter + gap**2 / 4 + 1e-12)
    own, usual = ((x * measured).sum(-1, keepdims=True) + 1e-9 for x in (middle, typical))
    middle = xp.maximum(xp.where(measured, middle, own / usual * typical), _SHORTEST_BONE)
    real = np.float32 if xp is np else middle.dtype
    return Bones((middle * (skeleton.tree.parents >= 0)).astype(real), spread.astype(real))


def estimate_bone_lengths(
    positions: Float[Any, "frames joints 3"], skeleton: Skeleton = HUMAN
) -> Float[Any, " joints"]:
    """Median lengths in metres over all frames. A bone never seen takes its twin's length, or else
    the skeleton's, scaled to the bones that were seen."""
    xp = array_library(positions)
    seen = xp.isfinite(positions).all(-1)
    points = xp.where(seen[..., None], positions, 0.0)[:, skeleton.tree.same_place]
    return summarise_lengths(*observed_lengths(points, seen, skeleton.tree), skeleton).lengths


def estimate_noise(
    points: Float[Any, "frames *clips joints 3"],
    seen: Bool[Any, "frames *clips joints"],
    times: Float[Any, "frames *clips"],
    tree: Tree,
) -> Noise:
    """Jitter from third divided differences, which smooth movement hardly reaches. The axes come
    in the order of their jitter, the largest last."""
    xp, some = array_library(points, times), thinned(len(times))
    following, has_following = frames_after(times, FRAME_SECONDS)
    later = [following[some]]
    for _ in range(2):
        later.append(at_frames(following, later[-1]))
    exists = has_following[some] & at_frames(has_following, later[1])

    def window(values: Any) -> list[Any]:
        return [values[some], *(at_frames(values, frames) for frames in later)]

    moments = [xp.where(exists, x - times[some], k) for k, x in enumerate(window(times))]
    stencil = [1 / prod(own - x for x in moments if x is not own) for own in moments]
    scale = xp.sqrt(2 * sum(weight**2 for weight in stencil))
    # The sum of twins is the same if they are swapped. The spine is smoothed, or made up.
    limbs = tree.joints("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "foot")
    tracks = window(points[..., limbs[::2], :] + points[..., limbs[1::2], :])
    usable = (
        reduce(and_, window(seen[..., limbs[::2]] & seen[..., limbs[1::2]])) & exists[..., None]
    )
    weights = [(weight / scale).astype(points.dtype)[..., None, None] for weight in stencil]
    samples = reduce(add, map(mul, weights, tracks))
    # Each pair's samples follow the last one's.
    samples = xp.moveaxis(samples, -2, 1).reshape(-1, *times.shape[1:], 3, order="F")
    usable = xp.moveaxis(usable, -1, 1).reshape(samples.shape[:-1], order="F")
    size = dot(samples, samples)
    # Wild samples are left out: 5 times the median square is over 3 sigma in every direction.
    usable &= size <= 5 * median_of(size, usable)
    scatter = scatter_of(samples * usable[..., None], samples)
    axes, variance = _principal_axes(scatter / count_of(usable, samples)[..., None, None])
    return Noise(axes, xp.sqrt(xp.abs(variance) + 1e-10))


def _principal_axes(
    scatter: Float[Any, "*clips 3 3"],
) -> tuple[Float[Any, "*clips 3 3"], Float[Any, "*clips 3"]]:
    xp = array_library(scatter)
    fixed = scatter if xp is np else jax.lax.stop_gradient(scatter)
    variance, axes = xp.linalg.eigh(fixed)
    axes = axes * xp.sign(xp.linalg.det(axes))[..., None, None]
    if xp is np:
        return axes, variance
    # The derivative by hand, because the library's is infinite where two variances are equal.
    change, gap = axes.T @ (scatter - fixed) @ axes, variance - variance[:, None]
    total = variance.sum() + 1e-12
    turn = change / total * (gap / total) / ((gap / total) ** 2 + 1e-6)
    return axes + axes @ turn, variance + xp.diag(change)
