"""Turns motion into images and descriptors: pure functions on arrays."""

from encoders.body_frame import clip_axes, coordinate_image, estimate_up
from encoders.clip import Clip
from encoders.mcstv import limb_vectors, limb_weights, mcstv
from encoders.motion_images import (
    average_bodies,
    body_height,
    jea_image,
    jedm_image,
    paper_angles,
    paper_limits,
)
from encoders.mstm import axis_energies, mstm
from encoders.streams import STREAMS

__all__ = [
    "STREAMS",
    "Clip",
    "average_bodies",
    "axis_energies",
    "body_height",
    "clip_axes",
    "coordinate_image",
    "estimate_up",
    "jea_image",
    "jedm_image",
    "limb_vectors",
    "limb_weights",
    "mcstv",
    "mstm",
    "paper_angles",
    "paper_limits",
]
