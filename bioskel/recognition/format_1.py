"""Runs of format 1: their settings, and the features that their models were trained on."""

from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.encoding.clip_features import choose
from encoders import Clip, body_height, clip_axes, estimate_up, jea_image
from encoders.clip import pack
from kinematics import AXES, DISTINCT_JOINTS, Joint
from kinematics.model.rotations import from_euler, to_xyz_euler


def migrate(values: dict[str, Any]) -> None:
    """Turns the contents of run.json into format 2's."""
    settings, learned = values["settings"], values["learned"]
    settings["feature_version"] = 1
    if "augmentation" in settings:
        settings["augmentation"]["shortest_crop"] = settings.pop("shortest_crop")
        settings |= {"people": "average", "context": False, "pooling": False}
        if learned is not None:
            learned |= {"bodies": 2, "hand_states": True, "mirrors": False, "seconds": None}


def tabulate(
    recording: Recording, recovered: Recovered, frames: slice
) -> Float[np.ndarray, "bodies frames columns"]:
    """Everyone, raw or recovered, is on the first recovered person's axes."""
    bodies, kept = choose(recovered, frames, trim=True)
    first = bodies[0], kept[recovered.present[bodies[0], kept]]
    up = estimate_up(recovered.positions[first], recovered.up)
    axes = clip_axes(recovered.root_rotation[first], up)
    origin, tables = recovered.positions[first][:, Joint.SPINE_BASE].mean(0), []
    for body in bodies:
        positions, raw = recovered.positions[body, kept], recording.positions[body, kept]
        both = np.stack([positions, np.where(np.isfinite(raw), raw, positions)])
        positions, raw = (both[:, :, :DISTINCT_JOINTS] - origin) @ axes
        height = body_height(recovered.bone_lengths[body])
        clip = Clip(
            positions=positions,
            raw_positions=raw,
            angles=recovered.angles[body, kept],
            gravity=-up @ recovered.root_rotation[body, kept],
            height=height,
            raw_height=height,
            step=1.0,
            nearness=0.0,
            hand_states=recovered.hand_states[body, kept],
            present=recovered.present[body, kept],
        )
        tables.append(pack(clip))
    return np.stack(tables)


def jea_xyz(clip: Clip) -> Float[Array, "56 frames 3"]:
    """The middle angle is within 90 degrees, and the box holds a grid of poses."""
    grid, limits = np.array(list(product(np.linspace(0, 1, 9), repeat=3)))[:, None], clip.limits
    with jax.ensure_compile_time_eval():
        poses = jnp.asarray(limits[..., 0] + grid * (limits[..., 1] - limits[..., 0]))
        corners = np.asarray(to_xyz_euler(from_euler(poses, AXES)))
    box = np.stack([corners.min(0), corners.max(0)], -1).round(4)
    box[np.abs(box[:, 1]).max(-1) > np.radians(75)] = np.outer([1, 0.5, 1], [-np.pi, np.pi])
    angles = to_xyz_euler(from_euler(clip.angles, AXES))
    return jea_image(angles, clip.gravity, clip.hand_states, box)
