"""A stream turns one person's Clip into an image: (rows, frames) or (rows, frames, channels)."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from encoders.body_frame import bone_image, coordinate_image
from encoders.clip import Clip
from encoders.mcstv import mcstv as motion_vector
from encoders.motion_images import jea_image, jedm_image, paper_angles, paper_limits

Stream = Callable[[Clip], Array]


def jea(clip: Clip) -> Float[Array, "56 frames 3"]:
    return jea_image(clip.angles, clip.gravity, clip.hand_states, clip.limits)


def jea_xyz(clip: Clip) -> Float[Array, "56 frames 3"]:
    """JEA in the paper's own angles."""
    angles, box = paper_angles(clip.angles), paper_limits(clip.limits)
    # An arm raised past the vertical stays at the top of its range.
    angles -= 2 * np.pi * jnp.round((angles - box.mean(-1)) / (2 * np.pi))
    return jea_image(angles, clip.gravity, clip.hand_states, box)


def jedm(clip: Clip) -> Float[Array, "210 frames"]:
    return jedm_image(clip.positions, clip.height)


def coordinates(clip: Clip) -> Float[Array, "21 frames 3"]:
    return coordinate_image(clip.positions, clip.height)


def bones(clip: Clip) -> Float[Array, "20 frames 3"]:
    return bone_image(clip.positions)


def mcstv(clip: Clip) -> Float[Array, "3 frames"]:
    return motion_vector(clip.positions).T / clip.height


def unrecovered(stream: Stream) -> Stream:
    """The same stream on the tracker's joints."""
    return lambda clip: stream(clip._replace(positions=clip.raw_positions, height=clip.raw_height))


STREAMS: dict[str, Stream] = {"jea": jea, "jea-xyz": jea_xyz} | {
    stream.__name__ + ending: form
    for stream in (jedm, coordinates, bones, mcstv)
    for ending, form in (("", stream), ("-raw", unrecovered(stream)))
}
