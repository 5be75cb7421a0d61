"""Motion Spatio-Temporal Maps of a depth video (Chao et al., eq. 9-13)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

DEPTH_BINS, _BIN_METRES = 128, 0.02
# Videos are padded to multiples of these, so that a few compiled shapes serve all of them.
_PAIRS_AT_ONCE, _PIXELS_ROUNDED = 8, 80
# The share of the energy that cropping may cut from each end of an axis, so specks do not widen it.
_CROP_SHARE = 0.002


class AxisMaps(NamedTuple):
    """Motion energy along each axis, with a row for each moment."""

    width: Float[ArrayLike, "*moments columns"]
    height: Float[ArrayLike, "*moments rows"]
    depth: Float[ArrayLike, "*moments bins"]


def key_regions(energy: Float[Array, "*b 4"], share: float | Array) -> Bool[Array, "*b 4"]:
    """The fewest regions, taken from the most energetic, that hold `share` of the energy."""
    order = jnp.argsort(-energy, -1)
    ranked = jnp.take_along_axis(energy, order, -1)
    needed = jnp.cumsum(ranked, -1) - ranked < share * energy.sum(-1, keepdims=True)
    return jnp.take_along_axis(needed, jnp.argsort(order, -1), -1) | (share >= 1)


@jax.jit
def axis_energies(
    depth: Float[ArrayLike, "*b frames rows columns"],
    hip: Float[ArrayLike, "*b 3"],
    key_share: float = 1.0,
) -> AxisMaps:
    """Eq. 9-12 for each pair of frames. `depth` is in metres, with 0 for background; `hip` is the
    first frame's hip centre as (column, row, metres), which divides the body in four."""

    def one_moment(before: Array, after: Array, hip: Array) -> AxisMaps:
        energy = jnp.abs(after - before)
        lower = jnp.arange(energy.shape[0])[:, None] >= hip[1]
        region = 2 * lower + (jnp.arange(energy.shape[1]) >= hip[0])
        totals = jnp.stack([jnp.where(region == k, energy, 0.0).sum() for k in range(4)])
        energy *= key_regions(totals, key_share)[region]
        # A changed pixel lies at the nearer of its two depths. A histogram stands in for voxels.
        where = jnp.where((before > 0) & (after > 0), jnp.minimum(before, after), before + after)
        bins = jnp.clip((where - hip[2]) / _BIN_METRES + DEPTH_BINS / 2, 0, DEPTH_BINS - 1)
        along_depth = jnp.zeros(DEPTH_BINS).at[bins.astype(int).ravel()].add(energy.ravel())
        return AxisMaps(energy.sum(0), energy.sum(1), along_depth)

    depth = jnp.asarray(depth, float)
    batched = jnp.vectorize(one_moment, signature="(h,w),(h,w),(k)->(w),(h),(d)")
    return AxisMaps(
        *batched(depth[..., :-1, :, :], depth[..., 1:, :, :], jnp.asarray(hip)[..., None, :])
    )


def _crop_and_resize(energy: Float[np.ndarray, "moments cells"], size: int) -> np.ndarray:
    def rebin(values: np.ndarray, start: float, stop: float) -> np.ndarray:
        # Differences of the running sum average each new cell exactly, shrinking or growing.
        running = np.concatenate([np.zeros_like(values[:1]), values.cumsum(0)])
        edges = np.linspace(start, stop, size + 1)
        cell = np.minimum(edges.astype(int), len(values) - 1)
        return np.diff(running[cell] + (edges - cell)[:, None] * values[cell], axis=0)

    share = energy.sum(0).cumsum() / energy.sum()
    start, stop = np.searchsorted(share, [_CROP_SHARE, 1 - _CROP_SHARE])
    resized = rebin(rebin(energy, 0, len(energy)).T, start, stop + 1).T.clip(0)
    return resized / resized.max()


def mstm(
    depth: Float[np.ndarray, "frames rows columns"],
    hip: Float[np.ndarray, "3"],
    key_share: float = 1.0,
    size: int = 64,
) -> Float[np.ndarray, "3 size size"]:
    """The three maps of `axis_energies`, cropped and scaled to 0-1, with time down the rows."""
    body = depth.max(0, initial=0) > 0
    if len(depth) < 2 or not body.any():
        return np.zeros((3, size, size), np.float32)
    rows, columns = np.flatnonzero(body.any(1)), np.flatnonzero(body.any(0))
    box = depth[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    moments, hip = len(box) - 1, hip - [columns[0], rows[0], 0]
    box = np.pad(
        box, [(0, -moments % _PAIRS_AT_ONCE), *((0, -n % _PIXELS_ROUNDED) for n in box.shape[1:])]
    )
    chunks = [
        axis_energies(box[start : start + _PAIRS_AT_ONCE + 1], hip, key_share)
        for start in range(0, moments, _PAIRS_AT_ONCE)
    ]
    maps = [np.concatenate(axis, dtype=float)[:moments] for axis in zip(*chunks, strict=True)]
    if not maps[0].any():
        return np.zeros((3, size, size), np.float32)
    return np.stack([_crop_and_resize(each, size) for each in maps]).astype(np.float32)
