"""Sums several views' data terms into one, for recovery to solve.

The sum of Gaussian terms about each view's joint is one term about their precision-weighted mean.
Under a Cauchy loss the weights depend on that mean, so the two are found in turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from kinematics.cameras.placing import nearest_orthogonal
from kinematics.cameras.stuck import stuck_frames
from kinematics.cameras.view import View
from kinematics.model.body import HUMAN
from kinematics.model.rotations import length
from kinematics.recovery.config import RecoveryConfig
from kinematics.recovery.kinds import TrackerKind
from kinematics.recovery.observation import Observation
from kinematics.runtime.xla import ramp
from kinematics.temporal.timeline import Times, blurred

Points = Float[np.ndarray, "frames 23 3"]
PerView = Float[np.ndarray, "views frames 23"]

_ROUNDS, _FADE_SECONDS = 5, 0.15
# The least error that a view is credited with, in metres and in radians.
_LEAST_MISS, _LEAST_DOUBT = 0.03, 0.02
_SHORTEST_LEVER = 0.2
# How much of a view's usual pull on its own rotation holds that to the constant one.
_STEADINESS = 0.02
_LEAST_CONFIDENCE = 0.3


class Pooled(NamedTuple):
    observation: Observation
    angle_uncertainty: Points
    misses: PerView
    """Each view's distance from the pooled joint, in metres. NaN where it has none."""
    outvoted: Bool[np.ndarray, "views frames 23"]


def _weights(views: Sequence[View], times: Times) -> PerView:
    tracks, weights = [view.track for view in views], []
    for track, stuck in zip(tracks, stuck_frames(tracks, times), strict=True):
        # A view that began at full weight would put a step into the motion.
        fade = ramp(blurred(track.confidence > 0, _FADE_SECONDS, times), 0.45, 1.0) ** 2
        weights.append(
            blurred(track.confidence, _FADE_SECONDS / 3, times)
            * (track.confidence > 0)
            * (fade * (1 - stuck[:, None]) + 1e-3)
            / (blurred(track.doubt, _FADE_SECONDS / 3, times) + _LEAST_DOUBT) ** 2
        )
    return np.array(weights)


def _followed(
    shape: Points, goal: Points, weights: np.ndarray, times: Times, seconds: float
) -> np.ndarray:
    """The slowly changing rotation that takes `shape` to `goal`, held toward none."""
    covariance = blurred(
        np.einsum("fji,fjk->fik", goal * weights[..., None], shape), seconds, times
    )
    size = np.trace(covariance, axis1=1, axis2=2).mean() + 1e-9
    return nearest_orthogonal(covariance + _STEADINESS * size * np.eye(3))


def _path(
    views: Sequence[View], weights: Float[np.ndarray, "views frames"], times: Times
) -> np.ndarray:
    """The pelvis's, from the views that have one. The first view decides whether it travels."""
    weights = weights * np.array(
        [[k == 0 or (views[0].travels and x.travels)] for k, x in enumerate(views)]
    )
    known = weights.sum(0) > 0
    total = np.einsum("vf,vfk->fk", weights, np.array([view.track.pelvis for view in views]))
    path = total[known] / weights.sum(0)[known, None]
    return np.stack([np.interp(times, times[known], axis) for axis in path.T], -1)


def pool(views: Sequence[View], config: RecoveryConfig) -> Pooled:
    """`views` are one person's, on the same frames and axes."""
    times, weights = views[0].times, _weights(views, views[0].times)
    shapes = np.array([view.track.positions - view.track.pelvis[:, None] for view in views])
    scale = np.array([config.view_miss * view.scatter + _LEAST_MISS for view in views])
    turns = np.tile(np.eye(3), (len(views), len(times), 1, 1))
    belief = np.ones(weights.shape)
    for _ in range(_ROUNDS):
        points = shapes @ turns.mT
        axes = np.einsum("vfik,vk->vfi", turns, np.array([view.depth_axis for view in views]))
        precision = (
            np.eye(3) - (1 - config.view_depth_weight) * axes[..., None] * axes[..., None, :]
        )
        counted = weights * belief
        shares = counted / (counted.sum(0) + 1e-30)
        total = np.einsum("vfj,vfik->fjik", shares, precision) + 1e-9 * np.eye(3)
        pull = (shares[..., None] * (points @ precision)).sum(0)
        shape = np.linalg.solve(total, pull[..., None])[..., 0]
        misses = points - shape
        belief = 1 / (1 + (misses @ precision * misses).sum(-1) / scale[:, None, None] ** 2)
        for k, view in enumerate(views[1:], 1):
            if not (view.travels and views[0].travels):
                turns[k] = _followed(
                    shapes[k], shape, (weights * belief)[k], times, config.view_turning_seconds
                )
    sighting = np.array([view.track.sighting for view in views])
    # What one view's recovery doubts stays in doubt, unless another view bears it out.
    is_backed = (sighting > 0).sum(0) > 1
    is_valid = np.array([view.track.confidence > config.view_doubted for view in views])
    sure = (sighting * np.maximum(belief * (is_backed | is_valid), _LEAST_CONFIDENCE)).max(0)
    positions = shape + _path(views, counted.sum(-1), times)[:, None]
    return Pooled(
        # Each view has had its own tracker's correction, which must not act twice.
        Observation(
            np.where(sure[..., None] > 0, positions, np.nan), times, sure, TrackerKind.UNKNOWN
        ),
        _uncertainty(views, shares, misses, precision),
        np.where(sighting > 0, length(misses), np.nan),
        (belief < _LEAST_CONFIDENCE) & (sighting > 0),
    )


def _uncertainty(
    views: Sequence[View],
    shares: PerView,
    misses: Float[np.ndarray, "views frames 23 3"],
    precision: Float[np.ndarray, "views frames 3 3"],
) -> Points:
    """Of a weighted mean of independent angles, or their disagreement if that is more."""
    tree = HUMAN.tree
    stated = np.array([view.track.angle_uncertainty for view in views])
    bones = misses - misses[:, :, tree.parent_or_self]
    lever = np.maximum(HUMAN.bone_lengths, _SHORTEST_LEVER)
    scatter = (shares**2 * (bones @ precision * bones).sum(-1)).sum(0) / lever**2 / 2
    scatter = blurred(scatter + scatter[:, tree.first_child], _FADE_SECONDS, views[0].times)
    shares = shares[..., tree.first_child, None]
    variance = np.maximum(((shares * stated) ** 2).sum(0), scatter[..., None] * tree.movable)
    return np.where(shares.any(0), np.sqrt(variance), stated.max(0))
