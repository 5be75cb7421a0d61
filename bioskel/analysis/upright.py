"""Stands a recovered motion upright on the floor."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bioskel.recovered import Recovered
from encoders import clip_axes, estimate_up
from kinematics import HUMAN, Joint, joints
from kinematics.model.clinical import segment_rotations
from kinematics.recovery.floor import find_floor, travels
from kinematics.recovery.statistics import thinned
from kinematics.recovery.timeline import Times, blurred, longest_step

Points = Float[np.ndarray, "frames 23 3"]

# A standing body is no surer a plumb line than this, so an up axis that near to it is believed.
_PLUMB = np.cos(np.radians(4))
_AT_ORIGIN, _FLOOR_PERCENTILE = 0.04, 30
# Each foot's two joints, and what else may bear weight, with the flesh under each in metres.
_SUPPORTS = np.array(
    [*joints("ankle", "foot").reshape(2, 2).T, *joints("knee", "hand", "hip")[:, None].repeat(2, 1)]
)
_FLESH = np.array([0.0, 0.0, *[-0.04] * 6])
# A support that is higher by this many metres bears e times less.
_BEARING = 0.02
_ROUNDS, _STEADY_SECONDS, _SLIP = 4, 0.15, 0.5
_HEADING_SECONDS = 0.5


class Upright(NamedTuple):
    """One body in the frames in which it is present, on axes forward, left and up."""

    positions: Points
    rotations: Float[np.ndarray, "frames 23 3 3"]
    frames: Int[np.ndarray, " frames"]
    times: Float[np.ndarray, " frames"]
    axes: Float[np.ndarray, "3 3"]
    shift: Float[np.ndarray, "frames 3"]
    """A point p of the input is at `p @ axes + shift`."""

    def nearest(self, frames: Int[np.ndarray, " wanted"]) -> Int[np.ndarray, " wanted"]:
        """The rows that stand for these frames of the recording."""
        return np.searchsorted((self.frames[1:] + self.frames[:-1]) / 2, frames)


def gravity(recovered: Recovered) -> Float[np.ndarray, "3"]:
    """Up, on the input's axes: the standing body's axis, refined by the plane of its steps."""
    body = int(recovered.present.sum(1).argmax())
    frames = np.flatnonzero(recovered.present[body])
    frames = frames[thinned(len(frames))]
    points, seen = recovered.positions[body, frames].astype(float), recovered.observed[body, frames]
    if not seen[:, joints("hip", "ankle", "shoulder")].any(0).all():
        return recovered.up
    up = estimate_up(points, recovered.up)
    up = recovered.up if up @ recovered.up > _PLUMB else up
    floor = find_floor(points, seen, HUMAN.tree, up)
    return floor.up if floor.certainty > 0.5 else up


def is_hip_centred(positions: Points) -> bool:
    """Some trackers hold the hips at a set height or distance in place of the origin."""
    at_origin = abs(np.median(positions[:, joints("hip")].mean(1), 0)) < _AT_ORIGIN
    seen = np.ones(positions.shape[:2], bool)
    return bool(at_origin.sum() >= 2 and travels(positions, seen, HUMAN.tree) < 0.5)


def travel_from_feet(positions: Points, times: Times) -> Float[np.ndarray, "frames 3"]:
    """The shift that keeps the lowest part on the floor, and whatever bears weight in its place."""
    shift = np.zeros((len(times), 3))
    if len(times) > 1:
        supports, steps = positions[:, _SUPPORTS].mean(2), np.diff(times)[:, None]
        heights = (supports[1:, :, 2] + supports[:-1, :, 2]) / 2 - _FLESH
        bearing = lowness = np.exp((heights.min(-1, keepdims=True) - heights) / _BEARING)
        speeds = np.diff(supports, axis=0) / steps[..., None]
        # A swinging foot passes low too, but it disagrees with how the body was just moving.
        for _ in range(_ROUNDS):
            slip = (bearing[..., None] * speeds).sum(1) / bearing.sum(1, keepdims=True)
            misses = speeds - blurred(slip, _STEADY_SECONDS, times)[:, None]
            bearing = lowness / (1 + (misses**2).sum(-1) / _SLIP**2) ** 2
        is_linked = steps <= longest_step(times)
        shift[1:] = -(slip * steps * is_linked).cumsum(0)
    shift[:, 2] = -positions[..., 2].min(-1)
    return shift


def _middle(positions: Points) -> Float[np.ndarray, "2"]:
    path = positions[:, Joint.SPINE_BASE, :2]
    return (path.min(0) + path.max(0)) / 2


def stand_upright(recovered: Recovered, level: bool = True) -> list[Upright]:
    """The first body starts facing forward, and its path is centred on the origin. Without `level`,
    the input's axes are only named anew: its up is up, and its first other axis points left."""
    if level:
        times = recovered.times[recovered.present[0]]
        opening = recovered.root_rotation[0, recovered.present[0]][
            times <= times[0] + _HEADING_SECONDS
        ]
        axes = clip_axes(opening, gravity(recovered))
    else:
        up = recovered.up
        left = np.array([1.0, 0.0, 0.0]) if abs(up[0]) < 0.5 else np.array([0.0, -up[0], 0.0])
        axes = np.stack([np.cross(left, up) * (-1 if recovered.mirrored else 1), left, up], -1)
    bodies, origin = [], None
    for body, present in enumerate(recovered.present):
        frames = np.flatnonzero(present)
        positions, shift = recovered.positions[body, frames] @ axes, np.zeros((len(frames), 3))
        if level and is_hip_centred(recovered.positions[body, frames]):
            shift = travel_from_feet(positions, recovered.times[frames])
            shift[:, :2] -= _middle(positions + shift[:, None])
        elif level:
            if origin is None:
                floor = np.percentile(positions[..., 2].min(-1), _FLOOR_PERCENTILE)
                origin = np.r_[_middle(positions), floor]
            shift -= origin
        rotations = segment_rotations(
            axes.T @ recovered.root_rotation[body, frames], recovered.angles[body, frames]
        )
        bodies.append(
            Upright(
                positions + shift[:, None], rotations, frames, recovered.times[frames], axes, shift
            )
        )
    return bodies
