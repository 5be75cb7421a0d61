"""Gravity and heading from the body itself, so that features do not depend on the camera."""

from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics import DISTINCT_JOINTS, PARENTS, Joint, joints
from kinematics.model.rotations import unit

_HIPS, _KNEES, _ANKLES = joints("hip"), joints("knee"), joints("ankle")
# The shoulder girdles' joints lie at the top of the spine.
_BONE_STARTS = np.minimum(PARENTS[1:DISTINCT_JOINTS], Joint.SPINE_SHOULDER)
_SEATED = np.cos(np.radians(50))
_GREATEST_TILT = np.radians(50)
_HEIGHT_TOLERANCE = 0.03

# NumPy's, or JAX's in an exported model.
EitherArray = TypeVar("EitherArray", bound=np.ndarray | Array)


def estimate_up(
    positions: Float[EitherArray, "frames 23 3"], stated_up: Float[EitherArray, "3"]
) -> Float[EitherArray, "3"]:
    """The body's long axis in the frames where it stands tallest. A tilted camera's own axis is
    not gravity; it is used only if the person never comes near it, as when lying throughout."""
    xp: Any = positions.__array_namespace__()
    long_axis = positions[:, Joint.SPINE_SHOULDER] - positions[:, _ANKLES].mean(1)
    extent = xp.linalg.norm(long_axis, axis=-1)
    upright = long_axis @ stated_up > np.cos(_GREATEST_TILT) * extent
    shanks = (positions[:, _KNEES] - positions[:, _ANKLES]).mean(1)
    thighs = (positions[:, _HIPS] - positions[:, _KNEES]).mean(1)
    trunk = positions[:, Joint.SPINE_SHOULDER] - positions[:, _HIPS].mean(1)
    # Someone seated has the thighs across the trunk, which tips the long axis back.
    is_seated = (thighs * trunk).sum(-1) < _SEATED * xp.linalg.norm(
        thighs, axis=-1
    ) * xp.linalg.norm(trunk, axis=-1)
    long_axis = xp.where(is_seated.all(), trunk + shanks, long_axis)
    extent = extent * upright
    weights = upright * xp.exp((extent - extent.max()) / _HEIGHT_TOLERANCE)
    up = xp.where(upright.any(), weights @ long_axis, stated_up)
    return up / xp.linalg.norm(up)


def _axes(forward: Any, left: Any, up: Any, handedness: Any) -> Any:
    xp = up.__array_namespace__()
    heading = handedness * xp.cross(left, up) + 1e-3 * (forward - up * (forward @ up))
    spare = xp.cross(xp.eye(3)[abs(up).argmin()], up)
    heading = xp.where(xp.linalg.norm(heading) < 1e-6, spare, heading)
    heading = heading / xp.linalg.norm(heading)
    return xp.stack([heading, handedness * xp.cross(up, heading), up], -1)


def clip_axes(
    root_rotation: Float[EitherArray, "frames 3 3"], up: Float[EitherArray, "3"]
) -> Float[EitherArray, "3 3"]:
    """Columns forward, left and `up`, for the way that the pelvis faces on average."""
    xp: Any = up.__array_namespace__()
    first, mean = root_rotation[0], root_rotation.mean(0)
    # Mirrored input has a reflection in its rotations; the same one here cancels it.
    return _axes(mean[:, 0], mean[:, 1], up, xp.sign(xp.cross(first[0], first[1]) @ first[2]))


def tracked_axes(
    positions: Float[EitherArray, "frames 23 3"], up: Float[EitherArray, "3"], mirrored: bool
) -> Float[EitherArray, "3 3"]:
    """The same from a tracker's hips and shoulders."""
    left, right = joints("hip", "shoulder").reshape(2, 2).T
    across = (positions[:, left] - positions[:, right]).mean((0, 1))
    return _axes(0 * up, across, up, -1 if mirrored else 1)


def coordinate_image(
    positions: Float[Array, "*b frames 21 3"], height: Float[Array, "*#b #frames"]
) -> Float[Array, "*b 21 frames 3"]:
    """The pelvis's path, then each joint's offset from it, in heights on the clip's axes."""
    root = positions[..., :1, :]
    rows = jnp.concatenate([root, positions[..., 1:, :] - root], -2) / height[..., None, None]
    return jnp.swapaxes(rows + 1, -2, -3) / 2


def bone_image(positions: Float[Array, "*b frames 21 3"]) -> Float[Array, "*b 20 frames 3"]:
    """Each bone's direction on the clip's axes, whatever the person's proportions."""
    directions = unit(positions[..., 1:, :] - positions[..., _BONE_STARTS, :])
    return jnp.swapaxes(directions + 1, -2, -3) / 2
