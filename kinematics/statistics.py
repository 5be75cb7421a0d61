"""Robust statistics of one person's recording: bone lengths and the tracker's noise."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from kinematics.skeleton import (
    ADULT_BONE_LENGTHS,
    BONE_OF,
    MIRROR,
    PARENT_OR_SELF,
    PELVIS_OPENING,
    Joint,
    joints,
)

_HIPS = joints("hip")
_SHORTEST_BONE = 0.01
_MAD_TO_SIGMA = 1.4826
# Metres. No tracker is credited with less noise: it also stands for what the model cannot express.
NOISE_FLOOR = 0.003
_MOST_SAMPLES = 4096


class Noise(NamedTuple):
    """A depth camera is noisiest along its line of sight, so noise has principal axes."""

    axes: Float[np.ndarray, "3 3"]
    """A rotation whose columns are the axes."""
    sigma: Float[np.ndarray, "3"]


def median(values: Float[np.ndarray, "samples *rest"]) -> Float[np.ndarray, "*rest"]:
    """`np.nanmedian` over the first axis, ten times as fast on short clips, and silent."""
    ordered = np.sort(values, axis=0).reshape(len(values), -1)
    count, column = np.isfinite(ordered).sum(0), np.arange(ordered.shape[1])
    middle = (ordered[(count - 1) // 2, column] + ordered[count // 2, column]) / 2
    return middle.reshape(values.shape[1:])


def observed_lengths(positions: Float[np.ndarray, "*b 23 3"]) -> Float[np.ndarray, "*b 23"]:
    """Each frame's bone lengths. Trackers agree on the hips but not on the base of the spine, so
    the pelvis is measured from the hips alone."""
    bones = positions - positions[..., PARENT_OR_SELF, :]
    lengths = np.sqrt(np.einsum("...k,...k", bones, bones))
    left, right = positions[..., _HIPS[0], :], positions[..., _HIPS[1], :]
    hip = np.linalg.norm(left - right, axis=-1) / 2 / np.sin(PELVIS_OPENING / 2)
    slant = ((positions[..., Joint.SPINE_MID, :] - (left + right) / 2) ** 2).sum(-1)
    waist = np.sqrt(np.maximum(slant - (hip * np.cos(PELVIS_OPENING / 2)) ** 2, 0))
    lengths[..., _HIPS], lengths[..., Joint.SPINE_MID] = hip[..., None], waist
    lengths[..., Joint.SPINE_BASE] = 0.0
    return lengths[..., BONE_OF]


def summarise_lengths(
    lengths: Float[np.ndarray, "frames 23"],
) -> tuple[Float[np.ndarray, "23"], Float[np.ndarray, "23"]]:
    """A person's bone lengths, and the standard deviation with which each is measured."""
    middle = median(lengths)
    spread = np.nan_to_num(_MAD_TO_SIGMA * median(np.abs(lengths - middle)))
    # Noise across a bone lengthens it on average.
    middle = np.sqrt(np.maximum(middle**2 - 2 * np.median(spread) ** 2, (0.9 * middle) ** 2))
    middle = np.where(np.isnan(middle), middle[MIRROR], middle)
    # The two sides are averaged unless they differ by more than the measurements scatter.
    gap, scatter = middle[MIRROR] - middle, spread**2 + spread[MIRROR] ** 2
    middle = middle + gap / 2 * scatter / (scatter + gap**2 / 4 + 1e-12)
    measured = np.isfinite(middle) & (ADULT_BONE_LENGTHS > 0)
    size = middle[measured].sum() / ADULT_BONE_LENGTHS[measured].sum() if measured.any() else 1.0
    middle = np.maximum(np.where(measured, middle, size * ADULT_BONE_LENGTHS), _SHORTEST_BONE)
    middle[Joint.SPINE_BASE] = 0.0
    return middle.astype(np.float32), spread.astype(np.float32)


def estimate_bone_lengths(positions: Float[np.ndarray, "frames 23 3"]) -> Float[np.ndarray, "23"]:
    """Median lengths in metres over all frames. A bone never seen takes its twin's length, or else
    an adult's, scaled to the bones that were seen."""
    return summarise_lengths(observed_lengths(positions))[0]


def estimate_noise(
    positions: Float[np.ndarray, "frames 23 3"], times: Float[np.ndarray, " frames"]
) -> Noise:
    """Jitter from third divided differences, which smooth movement hardly reaches."""
    starts = np.arange(0, len(times) - 3, 1 + len(times) // _MOST_SAMPLES)
    window = starts[:, None] + np.arange(4)
    gaps = times[window][:, :, None] - times[window][:, None, :] + np.eye(4)
    stencil = 1 / gaps.prod(-1)
    stencil /= np.linalg.norm(stencil, axis=-1, keepdims=True)
    tracks = positions[:, Joint.HEAD : Joint.SPINE_SHOULDER]
    samples = sum(stencil[:, k, None, None] * tracks[window[:, k]] for k in range(4))
    samples = np.reshape(samples, (-1, 3))
    size = np.einsum("sk,sk->s", samples, samples)
    samples, size = samples[np.isfinite(size)], size[np.isfinite(size)]
    if not len(samples):
        return Noise(np.eye(3), np.full(3, NOISE_FLOOR))
    # Wild samples are left out: 5 times the median square is over 3 sigma in every direction.
    samples = samples[size <= 5 * median(size)]
    variance, axes = np.linalg.eigh(samples.T @ samples / len(samples))
    return Noise(axes * np.sign(np.linalg.det(axes)), np.sqrt(np.abs(variance) + NOISE_FLOOR**2))
