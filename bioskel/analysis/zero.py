"""Where each angle's zero lies. Trackers place the spine, neck and toes each in their own way."""

import numpy as np
from jaxtyping import Bool, Float

from bioskel.analysis.upright import Upright
from kinematics import ANGLE_INDEX, Joint, joints
from kinematics.model.clinical import against_gravity

Angles = Float[np.ndarray, "frames 23 3"]
Zero = dict[str, float]
"""What angles read, in degrees, where they should read 0."""

# Degrees: the straighter knee, the thighs from the trunk, and trunk or shank from the vertical.
_STRAIGHT_KNEE, _STRAIGHT_HIPS, _ERECT_TRUNK, _ERECT_SHANK = 25, 20, 20, 15
_OPENING_SECONDS, _LEAST_NOISE = 0.5, 1.0
_HELD_NEUTRAL = (
    "spine_flexion",
    "neck_flexion",
    "head_flexion",
    "girdle_elevation",
    "girdle_protraction",
)


def trunk_line(body: Upright) -> Float[np.ndarray, "frames 3"]:
    return body.positions[:, Joint.SPINE_SHOULDER] - body.positions[:, joints("hip")].mean(1)


def _degrees_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(-1)))


def is_standing(body: Upright, degrees: Angles) -> Bool[np.ndarray, " frames"]:
    thighs = (body.positions[:, joints("hip")] - body.positions[:, joints("knee")]).mean(1)
    return (
        (degrees[:, joints("knee"), 0].min(-1) < _STRAIGHT_KNEE)
        & (_degrees_between(thighs, trunk_line(body)) < _STRAIGHT_HIPS)
        & (_degrees_between(np.eye(3)[2], trunk_line(body)) < _ERECT_TRUNK)
    )


def _at_rest(course: np.ndarray, noise: np.ndarray, chosen: np.ndarray, times: np.ndarray) -> float:
    """The median if it is steady. One that is being exercised is at rest at the start."""
    if not chosen.any():
        return 0.0
    course, times = course[chosen], times[chosen]
    low, middle, high = np.percentile(course, (25, 50, 75))
    if high - low <= 2 * np.fmax(np.median(noise[chosen]), _LEAST_NOISE):
        return float(middle)
    return float(np.median(course[times <= times[0] + _OPENING_SECONDS]))


def usual_zero(
    body: Upright, degrees: Angles, noise: Angles, measured: Bool[np.ndarray, "frames 23 3"]
) -> Zero:
    """From the frames in which the person stands. Both sides get the same, so that a difference
    between them stays; and knees, elbows and the lean of the thighs are left as they are."""
    standing, zero = is_standing(body, degrees), Zero()

    def both(name: str) -> list[str]:
        return [name] if name in ANGLE_INDEX else [f"{name}_left", f"{name}_right"]

    for name in _HELD_NEUTRAL:
        at = (slice(None), *np.transpose([ANGLE_INDEX[each] for each in both(name)]))
        value = _at_rest(
            degrees[at].mean(-1), noise[at].mean(-1), standing & measured[at].all(-1), body.times
        )
        zero |= dict.fromkeys(both(name), value)

    # The pelvis's own tilt does not show in joint centres. Standing, it is in line with the trunk.
    spine = (slice(None), *ANGLE_INDEX["spine_flexion"])
    trunk = np.einsum("fik,fi->fk", body.rotations[:, Joint.SPINE_BASE], trunk_line(body))
    lean = np.degrees(np.arctan2(trunk[:, 0], trunk[:, 2]))
    value = _at_rest(2 * lean, noise[spine], standing & measured[spine], body.times) / 2
    zero |= dict.fromkeys(both("hip_flexion"), -value)

    # Under an upright shank, the lower foot is flat on the floor.
    rows, ankles = np.arange(len(degrees)), joints("ankle")
    lower = ankles[body.positions[:, ankles, 2].argmin(-1)]
    shank = body.rotations[rows, lower - 1]
    is_flat = measured[rows, lower, 0] & (shank[:, 2, 2] > np.cos(np.radians(_ERECT_SHANK)))
    lean = np.degrees(against_gravity(shank)[0])
    value = _at_rest(degrees[rows, lower, 0] - lean, noise[rows, lower, 0], is_flat, body.times)
    # A shank that leans all the while that the person stands shows where the tracker puts ankles.
    if (straight := is_flat & standing).any():
        value += float(np.clip(0, *np.percentile(lean[straight], (20, 80))))
    return zero | dict.fromkeys(both("ankle_dorsiflexion"), value)
