"""The skeletons as the viewers draw them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from kinematics import JOINT_NAMES, Joint

MENDED = "#d6283c"
SIDE_COLOURS = {"left": "#1f6fc4", "right": "#e08a00"}
BONE_COLOURS = [
    SIDE_COLOURS.get("" if "girdle" in name else name.rpartition("_")[2], "#3c4250")
    for name in JOINT_NAMES
]


class Scene(NamedTuple):
    """Upright on the floor, on the first person's forward, left and up axes; NaN if unseen."""

    raw: Float[np.ndarray, "bodies frames 23 3"]
    recovered: Float[np.ndarray, "bodies frames 23 3"]
    centre: Float[np.ndarray, "bodies frames 3"]
    """The pelvis while the person is present, observed or not."""
    mended: Bool[np.ndarray, "bodies frames 23"]
    frames: Int[np.ndarray, " frames"]


def make_scene(
    recording: Recording, recovered: Recovered, frames: Int[np.ndarray, " frames"]
) -> Scene:
    bodies, observed = (
        [body.upright for body in recovered.body_angles],
        recovered.observed[:, frames],
    )
    shift = np.array([body.shift[body.nearest(frames)] for body in bodies])[:, :, None]
    raw, placed = (x.positions[:, frames] @ bodies[0].axes + shift for x in (recording, recovered))
    return Scene(
        raw,
        np.where(observed[..., None], placed, np.nan),
        np.where(recovered.present[:, frames, None], placed[:, :, Joint.SPINE_BASE], np.nan),
        ~recovered.valid[:, frames] & recording.tracked & observed,
        frames,
    )
