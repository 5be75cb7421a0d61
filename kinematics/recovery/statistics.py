"""Robust statistics of one person's recording: bone lengths and the tracker's noise.

They run in NumPy on the host, or in JAX where recovery is being differentiated.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from kinematics.model.body import HUMAN, PELVIS_OPENING
from kinematics.model.skeleton import Skeleton
from kinematics.model.tree import Tree
from kinematics.parallel import array_library

_SHORTEST_BONE = 0.01
_MAD_TO_SIGMA = 1.4826
_MOST_SAMPLES = 4096
# Trackers measure about this often. Faster recordings are interpolated, or smoothed.
FRAME_SECONDS = 1 / 30


class Bones(NamedTuple):
    lengths: Float[Any, " joints"]
    spread: Float[Any, " joints"]
    """The standard deviation with which each is measured."""


class Noise(NamedTuple):
    """A depth camera is noisiest along its line of sight, so noise has principal axes."""

    axes: Float[Any, "3 3"]
    """A rotation whose columns are the axes."""
    sigma: Float[Any, "3"]


def ramp(value: Any, start: Any, end: Any) -> Any:
    """0 up to `start`, and 1 from `end`."""
    return array_library(value, start).clip((value - start) / (end - start), 0, 1)


def thinned(count: int) -> np.ndarray:
    """Evenly spread frames, enough for any statistic."""
    return np.arange(0, count, 1 + count // _MOST_SAMPLES)


def median(values: Float[Any, "samples *rest"]) -> Float[Any, "*rest"]:
    """`np.nanmedian` over the first axis, ten times as fast on short clips, and silent."""
    xp = array_library(values)
    ordered = xp.sort(values, axis=0).reshape(len(values), -1)
    count, column = xp.isfinite(ordered).sum(0), np.arange(ordered.shape[1])
    middle = (ordered[(count - 1) // 2, column] + ordered[count // 2, column]) / 2
    return middle.reshape(values.shape[1:])


def median_of(
    values: Float[Any, "samples *rest"], known: Bool[Any, "samples *rest"]
) -> Float[Any, "*rest"]:
    """Zero where nothing is known, since a NaN would spoil the gradient."""
    xp = array_library(values, known)
    return xp.where(known.any(0), median(xp.where(known, values, np.nan)), 0.0)


def spread_of(
    deviations: Float[Any, "samples *rest"], known: Bool[Any, "samples *rest"]
) -> Float[Any, "*rest"]:
    """A robust standard deviation about zero."""
    return _MAD_TO_SIGMA * median_of(abs(deviations), known)


def frames_after(times: Float[Any, " frames"], frames: Any, seconds: float) -> tuple[Any, Any]:
    """For each of `frames`, the first other one that is about `seconds` later, if there is one."""
    xp = array_library(times, frames)
    later = xp.searchsorted(times, times[frames] + 0.85 * seconds)
    return xp.minimum(later, len(times) - 1), later < len(times)


def size_of(vectors: Float[Any, "*b 3"]) -> Float[Any, " *b"]:
    xp = array_library(vectors)
    return xp.sqrt(xp.einsum("...k,...k", vectors, vectors) + 1e-18)


def observed_lengths(
    points: Float[Any, "*b joints 3"], seen: Bool[Any, "*b joints"], tree: Tree
) -> tuple[Float[Any, "*b joints"], Bool[Any, "*b joints"]]:
    """Each frame's bone lengths, and which it shows. Trackers agree on the hips but not on the base
    of the spine, so the pelvis is measured from the hips alone."""
    xp, seen = array_library(points), seen[..., tree.same_place]
    (left, right), [waist] = tree.joints("hip"), tree.joints("spine_mid")
    lengths = size_of(points - points[..., tree.parent_or_self, :])
    hip = size_of(points[..., [left], :] - points[..., [right], :]) / 2 / np.sin(PELVIS_OPENING / 2)
    slant = size_of(
        points[..., [waist], :] - (points[..., [left], :] + points[..., [right], :]) / 2
    )
    rise = xp.sqrt(xp.maximum(slant**2 - (hip * np.cos(PELVIS_OPENING / 2)) ** 2, 1e-12))
    lengths = xp.where(tree.mask("hip"), hip, xp.where(tree.mask("spine_mid"), rise, lengths))
    has_base = xp.where(
        tree.parents == 0, seen[..., [left]] & seen[..., [right]], seen[..., tree.parent_or_self]
    )
    return lengths[..., tree.bone_of], (seen & has_base & (tree.parents >= 0))[..., tree.bone_of]


def summarise_lengths(
    lengths: Float[Any, "frames joints"], shown: Bool[Any, "frames joints"], skeleton: Skeleton
) -> Bones:
    xp, mirror, typical = (
        array_library(lengths, skeleton),
        skeleton.tree.mirror,
        skeleton.bone_lengths,
    )
    middle, measured = median_of(lengths, shown), shown.any(0)
    spread = spread_of(lengths - middle, shown)
    # Noise across a bone lengthens it on average.
    middle = xp.sqrt(xp.maximum(middle**2 - 2 * median(spread) ** 2, (0.9 * middle) ** 2) + 1e-18)
    middle, measured = xp.where(measured, middle, middle[mirror]), measured | measured[mirror]
    # The two sides are averaged unless they differ by more than the measurements scatter.
    gap, scatter = middle[mirror] - middle, spread**2 + spread[mirror] ** 2
    middle = middle + gap / 2 * scatter / (scatter + gap**2 / 4 + 1e-12)
    size = ((middle * measured).sum() + 1e-9) / ((typical * measured).sum() + 1e-9)
    middle = xp.maximum(xp.where(measured, middle, size * typical), _SHORTEST_BONE)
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
    points: Float[Any, "frames joints 3"],
    seen: Bool[Any, "frames joints"],
    times: Float[Any, " frames"],
    tree: Tree,
) -> Noise:
    """Jitter from third divided differences, which smooth movement hardly reaches. The axes come
    in the order of their jitter, the largest last."""
    xp = array_library(points, times)
    frames = [xp.asarray(thinned(len(times)))]
    for _ in range(3):
        later, exists = frames_after(times, frames[-1], FRAME_SECONDS)
        frames.append(later)
    window = xp.stack(frames, -1)
    moments = xp.where(exists[:, None], times[window] - times[window[:, :1]], np.arange(4))
    stencil = 1 / (moments[:, :, None] - moments[:, None, :] + np.eye(4)).prod(-1)
    stencil /= xp.linalg.norm(stencil, axis=-1, keepdims=True)
    # The sum of twins is the same if they are swapped. The spine is smoothed, or made up.
    limbs = tree.joints("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "foot")
    tracks = (points[:, limbs[::2]] + points[:, limbs[1::2]]) / np.sqrt(2)
    usable = ((seen[:, limbs[::2]] & seen[:, limbs[1::2]])[window].all(1) & exists[:, None]).ravel()
    samples = xp.reshape(
        sum(stencil[:, k, None, None] * tracks[window[:, k]] for k in range(4)), (-1, 3)
    )
    size = xp.einsum("sk,sk->s", samples, samples)
    # Wild samples are left out: 5 times the median square is over 3 sigma in every direction.
    usable &= size <= 5 * median_of(size, usable)
    scatter = xp.einsum("si,sj->ij", samples * usable[:, None], samples) / xp.maximum(
        usable.sum(), 1
    )
    axes, variance = _principal_axes(scatter)
    return Noise(axes, xp.sqrt(xp.abs(variance) + 1e-10))


def _principal_axes(scatter: Float[Any, "3 3"]) -> tuple[Float[Any, "3 3"], Float[Any, "3"]]:
    xp = array_library(scatter)
    fixed = scatter if xp is np else jax.lax.stop_gradient(scatter)
    variance, axes = xp.linalg.eigh(fixed)
    axes = axes * xp.sign(xp.linalg.det(axes))
    if xp is np:
        return axes, variance
    # The derivative by hand, because the library's is infinite where two variances are equal.
    change, gap = axes.T @ (scatter - fixed) @ axes, variance - variance[:, None]
    total = variance.sum() + 1e-12
    turn = change / total * (gap / total) / ((gap / total) ** 2 + 1e-6)
    return axes + axes @ turn, variance + xp.diag(change)
