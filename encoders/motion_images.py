"""Motion images (Nie et al., eq. 9-11): a column for each frame, with values from 0 to 1."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from kinematics import AXES, DISTINCT_JOINTS, Joint, Limits, joints
from kinematics.model.rotations import from_euler, length, to_xyz_euler, unit

# The joints that have a bone beyond them, other than the root.
ENCODED_JOINTS = np.setdiff1d(list(Joint), joints("spine_base", "head", "hand", "foot"))
_PAIRS = np.tril_indices(DISTINCT_JOINTS, -1)
# In RGB, by Kinect's hand state: unknown, untracked, open, closed, lasso.
_HAND_COLOURS = np.array([[0, 0, 0], [0.5, 0, 0.5], [0, 1, 0], [1, 0, 0], [0, 0, 1]])
# The three rows of a triple light blue, green and red.
_CHANNEL_OF_ROW = np.eye(3)[::-1]
# The paper's range for the left and right shoulder about x and y, in degrees.
_PAPER_SHOULDERS = [[(-40, 180), (-170, 40)], [(-180, 40), (-170, 40)]]


def jea_image(
    angles: Float[ArrayLike, "*b frames 23 3"],
    gravity: Float[ArrayLike, "*b frames 3"],
    hand_states: Int[ArrayLike, "*b frames 2"],
    limits: Limits,
) -> Float[Array, "*b 56 frames 3"]:
    """Eq. 11: gravity on the pelvis's axes, 17 joints' angles within their ranges, two hands."""
    low, span = limits[..., 0], limits[..., 1] - limits[..., 0]
    # A locked angle has no range to divide by; it stays dark.
    shares = jnp.where(span > 0, (jnp.asarray(angles) - low) / np.where(span > 0, span, 1), 0.0)
    # Gravity's components are negative half the time, so they are shifted into range.
    posture = (unit(jnp.asarray(gravity))[..., None, :] + 1) / 2
    triples = jnp.concatenate([posture, shares[..., ENCODED_JOINTS, :].clip(0, 1)], -2)
    rows = (triples[..., None] * _CHANNEL_OF_ROW).reshape(*triples.shape[:-2], -1, 3)
    hands = jnp.asarray(_HAND_COLOURS, rows.dtype)[jnp.asarray(hand_states)]
    return jnp.swapaxes(jnp.concatenate([rows, hands], -2), -2, -3)


def jedm_image(
    positions: Float[ArrayLike, "*b frames joints 3"], height: Float[ArrayLike, "*#b #frames"]
) -> Float[Array, "*b 210 frames"]:
    """Eq. 9: the distances between joints 0-20 over the person's height, cut off at 1."""
    positions = jnp.asarray(positions)
    distances = length(positions[..., _PAIRS[0], :] - positions[..., _PAIRS[1], :])
    return jnp.swapaxes(jnp.minimum(distances / jnp.asarray(height)[..., None], 1.0), -1, -2)


def body_height(bone_lengths: Float[np.ndarray | Array, "*b 23"]) -> Float[ArrayLike, " *b"]:
    """Head, neck, the two bones of the spine, a thigh and a shank."""
    trunk = bone_lengths[..., joints("head", "neck", "spine_shoulder", "spine_mid")].sum(-1)
    return trunk + bone_lengths[..., joints("knee", "ankle")].sum(-1) / 2


def average_bodies(
    images: Float[Array, "*b bodies rows frames channels"], present: Bool[Array, "*b bodies frames"]
) -> Float[Array, "*b rows frames channels"]:
    """The mean over the people in each frame. A frame with nobody is black."""
    weights = present[..., None, :, None]
    return (images * weights).sum(-4) / jnp.maximum(weights.sum(-4), 1)


def paper_angles(angles: Float[ArrayLike, "*b 23 3"]) -> Float[Array, "*b 23 3"]:
    """The same rotations as the paper's Rx Ry Rz. Two triples give each, and this is the smaller,
    so a knee bent past 90 degrees stays a turn about y alone."""
    first = to_xyz_euler(from_euler(jnp.asarray(angles), AXES))
    second = (first - jnp.where(first > 0, np.pi, -np.pi)) * np.array([1, -1, 1])
    return jnp.where((length(second) < length(first))[..., None], second, first)


def paper_limits(limits: Limits) -> Limits:
    """Each joint's range about x, y and z. The shoulders' own first two axes lie between x and y,
    so theirs are the paper's."""
    box = np.sort(np.round(AXES)[..., None] * limits[:, :, None], -1).sum(1)
    box[joints("shoulder"), :2] = np.radians(_PAPER_SHOULDERS)
    return box
