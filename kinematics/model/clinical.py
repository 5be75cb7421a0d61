"""Angles as a clinician reads them, from segments' rotations. docs/angles.md defines them.

Axes are forward, left and up, and angles are radians. It is NumPy, since every clip has its own
length and none of this is differentiated.
"""

import numpy as np
from jaxtyping import Float

from kinematics.model.body import AXES, HUMAN, PARENTS, REST_DIRECTIONS, Joint

Rotations = Float[np.ndarray, "frames 3 3"]
Course = Float[np.ndarray, " frames"]

_SKEWS = np.cross(np.eye(3), AXES[..., None, :])
# An arm this near to overhead hardly shows its plane, and keeps the one in which it rose.
_OVERHEAD = np.radians((145, 165))
_MIRROR = np.array([1.0, -1.0, 1.0])
_FOOT = REST_DIRECTIONS[Joint.FOOT_LEFT]


def segment_rotations(
    root_rotation: Rotations, angles: Float[np.ndarray, "frames 23 3"]
) -> Float[np.ndarray, "frames 23 3 3"]:
    """Each joint's axes, which are those of the bone that starts there."""
    rotations = np.empty((len(angles), len(PARENTS), 3, 3))
    for joint in HUMAN.tree.below(0):
        rotation = root_rotation if PARENTS[joint] < 0 else rotations[:, PARENTS[joint]]
        for axis in np.flatnonzero(HUMAN.tree.movable[joint]):
            skew, angle = _SKEWS[joint, axis], angles[:, joint, axis, None, None]
            rotation = rotation @ (
                np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * (skew @ skew)
            )
        rotations[:, joint] = rotation
    return rotations


def pitched(rotations: Rotations, angle: float) -> Rotations:
    """Tipped forward about their own left axes."""
    sin, cos = np.sin(angle), np.cos(angle)
    return rotations @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def shoulder_angles(
    chest: Rotations, arm: Rotations, is_left: bool
) -> tuple[Course, Course, Course]:
    """Flexion, abduction and internal rotation.

    The arm swings from hanging by the shortest way, and then twists. Flexion and abduction are that
    swing's forward and sideways parts, so each is exact in its own plane, up to overhead.
    """
    own = chest.mT @ arm
    own = own if is_left else own * _MIRROR * _MIRROR[:, None]
    outward, down, front = -own[:, :2, 2], own[:, 2, 2], own[:, :, 0]
    plane = np.arctan2(outward[:, 1], outward[:, 0])
    high = np.clip((np.arccos(down.clip(-1, 1)) - _OVERHEAD[0]) / np.ptp(_OVERHEAD), 0, 1)
    direction = np.stack([np.cos(plane), np.sin(plane)], -1)
    if (high == 0).any():
        frames = np.arange(len(own))
        held = [np.interp(frames, frames[high == 0], x[high == 0]) for x in direction.T]
        direction += high[:, None] * (np.transpose(held) - direction)
        direction /= np.linalg.norm(direction, axis=-1, keepdims=True) + 1e-12
    rise = np.arctan2((outward * direction).sum(-1), down)
    rise += 2 * np.pi * (rise < -np.pi / 2)
    # Undoing the swing leaves the twist, about the vertical.
    along = np.cos(rise) * (front[:, :2] * direction).sum(-1) + np.sin(rise) * front[:, 2]
    across = direction[:, 0] * front[:, 1] - direction[:, 1] * front[:, 0]
    forward = along * direction[:, 0] - across * direction[:, 1]
    left = along * direction[:, 1] + across * direction[:, 0]
    return rise * direction[:, 0], rise * direction[:, 1], np.arctan2(-left, forward)


def ankle_angles(
    shank: Rotations, foot: Rotations, is_left: bool, raised: float
) -> tuple[Course, Course]:
    """Dorsiflexion and adduction, for a tracker whose flat foot points `raised` radians higher than
    the model's. Else turning such a foot out would pass for lifting it."""
    forward, left, up = (shank.mT @ foot @ _FOOT).T
    dip = -np.arcsin(_FOOT[2]) - raised
    adduction = np.arcsin(((-left if is_left else left) / np.cos(dip)).clip(-1, 1))
    flat = np.arctan2(np.sin(dip), np.cos(dip) * np.cos(adduction))
    return np.arctan2(up, forward) + flat, adduction


def knee_valgus(pelvis: Rotations, thigh: Rotations, shank: Rotations, is_left: bool) -> Course:
    """The knee's angle in the pelvis's frontal plane: how much farther outwards the shank points
    than the thigh. Each is taken from the sagittal plane, so a level thigh is no special case."""
    upper, lower = (np.arcsin((pelvis.mT @ x)[:, 1, 2].clip(-1, 1)) for x in (thigh, shank))
    return upper - lower if is_left else lower - upper


def against_gravity(rotations: Rotations) -> tuple[Course, Course, Course]:
    """Lean forward, lean to the left, and heading to the left, on axes whose z is up."""
    up, left = rotations[:, 2], rotations[:, :, 1]
    return (
        np.arctan2(-up[:, 0], up[:, 2]),
        np.arcsin(-up[:, 1].clip(-1, 1)),
        np.unwrap(np.arctan2(-left[:, 0], left[:, 1])),
    )


def axes_from(left: Float[np.ndarray, "frames 3"], up: Float[np.ndarray, "frames 3"]) -> Rotations:
    """Columns forward, `left` made square to `up`, and `up`."""
    forward = np.cross(left, up)
    columns = np.stack([forward, np.cross(up, forward), up], -1)
    return columns / (np.linalg.norm(columns, axis=1, keepdims=True) + 1e-12)


def continuous_zxy(rotations: Rotations, locked: float) -> Float[np.ndarray, "frames 3"]:
    """Euler angles about z, then x, then y, with no jump where the middle one passes 90 degrees.

    Within `locked` radians of that gimbal lock, the first angle means little, and is interpolated.
    The rotation that the angles give is then off by at most as much.
    """
    limb, frames = rotations[:, :, 1], np.arange(len(rotations))
    is_clear = np.hypot(limb[:, 0], limb[:, 1]) > np.sin(locked)
    first = np.zeros(len(frames))
    if is_clear.any():
        # Each rotation has two triples, whose first angles are half a turn apart.
        clear = np.unwrap(np.arctan2(-limb[is_clear, 0], limb[is_clear, 1]), period=np.pi)
        first = np.interp(frames, frames[is_clear], clear)
    sin, cos = np.sin(first)[:, None], np.cos(first)[:, None]
    x_row, y_row = (
        cos * rotations[:, 0] + sin * rotations[:, 1],
        cos * rotations[:, 1] - sin * rotations[:, 0],
    )
    middle, last = np.arctan2(limb[:, 2], y_row[:, 1]), np.arctan2(x_row[:, 2], x_row[:, 0])
    return np.unwrap(np.stack([first, middle, last], -1), axis=0)
