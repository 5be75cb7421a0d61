"""Stands a recovered motion upright on the floor."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bioskel.data.clinical.gravity import Gravity
from bioskel.data.clinical.travel import Points, is_hip_centred, travel_from_feet
from bioskel.data.recovered_arrays import RecoveredArrays
from encoders import clip_axes
from kinematics import Joint
from kinematics.model.clinical import segment_rotations

_FLOOR_PERCENTILE, _HEADING_SECONDS = 30, 0.5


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


def _middle(positions: Points) -> Float[np.ndarray, "2"]:
    path = positions[:, Joint.SPINE_BASE, :2]
    return (path.min(0) + path.max(0)) / 2


def stand_upright(
    recovered: RecoveredArrays, gravity: Gravity, level: bool = True
) -> list[Upright]:
    """The first body starts facing forward, and its path is centred on the origin. Without `level`,
    the input's axes are only named anew: its up is up, and its first other axis points left."""
    if level:
        times = recovered.times[recovered.present[0]]
        opening = recovered.root_rotation[0, recovered.present[0]][
            times <= times[0] + _HEADING_SECONDS
        ]
        axes = clip_axes(opening, gravity.up)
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
