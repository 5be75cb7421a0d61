"""Finds, from the body alone, how one camera is turned, placed and scaled against another."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from kinematics.cameras.view import Track
from kinematics.model.rotations import length
from kinematics.recovery import prior
from kinematics.temporal.timeline import Times, mean_nearby

_ROUNDS = 4
# The pelvis's path counts as much as this many limbs.
_PATH_WEIGHT = 10.0
# Sides are taken to be exchanged while that leaves under this share of the misfit.
_EXCHANGE_GAIN, _EXCHANGE_SECONDS = 0.55, 0.25


class Placement(NamedTuple):
    """A view's point p lies at `scale * rotation @ p + position` on the first view's axes."""

    rotation: Float[np.ndarray, "3 3"]
    """It includes a reflection if one of the two views is a mirror image."""
    scale: float
    position: Float[np.ndarray, "3"]
    exchanged: Bool[np.ndarray, " frames"]
    """Where the two views disagree about left and right."""

    def apply(self, track: Track) -> Track:
        moved = self.scale * track.positions @ self.rotation.T + self.position
        return track._replace(positions=moved).exchanged(self.exchanged)


def nearest_orthogonal(
    covariance: Float[np.ndarray, "*batch 3 3"], reflected: bool = False
) -> Float[np.ndarray, "*batch 3 3"]:
    """Procrustes' R that takes b nearest to a, given the sum of a b'."""
    left, _, right = np.linalg.svd(covariance)
    left[..., 2] *= (np.sign(np.linalg.det(left @ right)) * (-1 if reflected else 1))[..., None]
    return left @ right


def line_misses(first: Track, other: Track) -> tuple[np.ndarray, np.ndarray]:
    """Between two tracks on the same axes and frames; and where both see the line."""
    (ours, seen), (theirs, shown) = first.adult_lines(), other.adult_lines()
    return (ours - theirs) * (seen & shown)[..., None], seen & shown


def follow_sides(first: Track, other: Track, placed: Placement, times: Times) -> Placement:
    """Finds the frames in which `other` has left and right the other way round from `first`."""
    usual = placed.exchanged.mean() > 0.5
    turned = placed._replace(exchanged=np.full(len(times), usual)).apply(other)
    kept, exchanged = (
        mean_nearby((misses**2).sum((1, 2)), seen.any(-1), _EXCHANGE_SECONDS, times)
        / mean_nearby(seen.sum(-1), seen.any(-1), _EXCHANGE_SECONDS, times).clip(1e-9)
        for misses, seen in (line_misses(first, turned.exchanged(way)) for way in (False, True))
    )
    return placed._replace(exchanged=usual ^ (exchanged < _EXCHANGE_GAIN * kept))


def place(
    first: Track,
    other: Track,
    times: Times,
    rotation: Float[np.ndarray, "3 3"],
    exchanged: bool,
    both_travel: bool,
) -> Placement:
    """Refines a rough `rotation` between tracks on the same frames."""
    lengths = np.stack([first.line_lengths(), other.exchanged(exchanged).line_lengths()])
    # Trackers agree on the limbs better than on the trunk.
    shared = (lengths > 0).all(0)
    limbs = shared & (np.arange(prior.LINES) < prior.HIPS)
    scale = np.divide(*lengths[:, limbs if limbs.any() else shared].sum(-1))
    together = first.present & other.present
    paths = [x.pelvis - x.pelvis[together].mean(0) for x in (first, other)]
    placed = Placement(rotation, float(scale), np.zeros(3), np.full(len(times), exchanged))
    for _ in range(_ROUNDS):
        placed = follow_sides(first, other, placed, times)
        (ours, seen), (theirs, shown) = (
            x.adult_lines() for x in (first, other.exchanged(placed.exchanged))
        )
        ours, theirs = (
            np.concatenate([lines, size * path[:, None]], 1)
            for lines, path, size in zip((ours, theirs), paths, (1, scale), strict=True)
        )
        weights = np.c_[seen & shown, _PATH_WEIGHT * both_travel * together]
        misses = length(ours - theirs @ placed.rotation.T)
        weights /= 1 + (misses / (np.median(misses[weights > 0]) + 1e-3)) ** 2
        covariance = np.einsum("fli,flk->ik", ours * weights[..., None], theirs)
        placed = placed._replace(
            rotation=nearest_orthogonal(covariance, bool(np.linalg.det(rotation) < 0))
        )
    position = np.median((first.pelvis - placed.apply(other).pelvis)[together], 0)
    return placed._replace(position=position)
