"""What is particular to Kinect v2: its limbs' directions are off in a way that follows the pose.

A linear map, fitted against Vicon by `training/fit_kinect.py`, takes part of that out.
"""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from kinematics.model.body import joints
from kinematics.model.rotations import length, rotate
from kinematics.recovery.prior import Lines, TrunkView
from kinematics.runtime.xla import ramp

WEIGHTS_FILE = "kinect_weights.npz"
SPINE = joints("spine_mid", "spine_shoulder", "neck")
# Kinect v2 puts the shoulders' centre on a curve from mid-spine to neck, 2 to 3 mm from three
# quarters of the way. Other trackers are over 10 mm from there, and a straight spine is on it.
_SPINE_SHARES = np.array([0.25, -1, 0.75], "f")
_NEAREST, _FARTHEST, _STEADY = 0.0013, 0.004, 0.3
# Past the poses that it was fitted to, in units of their reach, the map fades out.
_FADING = (1.0, 1.6)


class Weights(NamedTuple):
    mean: Float[Any, " features"]
    whitening: Float[Any, "features features"]
    """Takes 99% of the fitted poses, less their mean, to within 1 of the origin."""
    slopes: Float[Any, "features 33"]


@cache
def shipped_weights() -> Weights:
    with files(__package__).joinpath(WEIGHTS_FILE).open("rb") as file, np.load(file) as stored:
        return Weights(**stored)


def off_spine_line(points: Float[Any, "*batch joints 3"]) -> Float[Any, " *batch"]:
    """How far the shoulders' centre is from three quarters of the way from mid-spine to neck."""
    return length((points[..., SPINE, :] * _SPINE_SHARES[:, None]).sum(-2))


def is_kinect_v2(
    usual: Float[Any, " *clips"], spread: Float[Any, " *clips"]
) -> Bool[Any, " *clips"]:
    """From a clip's `off_spine_line` and its standard deviation. Jitter on a straight spine may be
    as far off that line, but unsteadily."""
    return (usual > _NEAREST) & (usual < _FARTHEST) & (spread < _STEADY * usual)


def turn_of_lines(view: TrunkView, weights: Weights) -> Lines:
    """What to add to each line, in units of its length."""
    pose = view.pose - weights.mean
    novelty = jnp.sqrt(((pose @ weights.whitening) ** 2).sum(-1, keepdims=True) + 1e-12)
    change = (1 - ramp(novelty, *_FADING)) * (pose @ weights.slopes)
    return rotate(view.axes, change.reshape(view.lines.shape))
