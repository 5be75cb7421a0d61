"""Turns motion into images and descriptors: pure functions on arrays."""

from encoders.body_frame import clip_axes, coordinate_image, estimate_up
from encoders.motion_images import (
    average_bodies,
    body_height,
    jea_image,
    jedm_image,
    paper_angles,
    paper_limits,
)
