"""Joint limits: a box around the Euler angles. docs/model.md gives the sources."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float

from kinematics.skeleton import ANGLE_INDEX, JOINT_COUNT

Limits = Float[np.ndarray, "23 3 2"]

# Angle: (healthy movement, AAOS), in degrees from neutral zero.
_RANGES = {
    "spine_flexion": ((-45, 90), (-25, 80)),
    "spine_bend": ((-50, 50), (-35, 35)),
    "spine_rotation": ((-70, 70), (-45, 45)),
    "neck_flexion": ((-65, 70), (-25, 25)),
    "neck_bend": ((-50, 50), (-25, 25)),
    "head_flexion": ((-40, 40), (-20, 20)),
    "head_bend": ((-30, 30), (-20, 20)),
    "girdle_elevation": ((-25, 50), (-15, 45)),
    "girdle_protraction": ((-35, 35), (-30, 30)),
    "shoulder_elevation": ((-90, 215), (-60, 180)),
    "shoulder_horizontal_adduction": ((-88, 88), (-88, 88)),
    "shoulder_internal_rotation": ((-150, 135), (-90, 70)),
    "elbow_flexion": ((-10, 160), (0, 150)),
    "wrist_flexion": ((-85, 85), (-70, 80)),
    "wrist_radial_deviation": ((-80, 80), (-30, 20)),
    "hip_flexion": ((-70, 170), (-30, 120)),
    "hip_abduction": ((-55, 85), (-30, 45)),
    "hip_internal_rotation": ((-85, 70), (-45, 45)),
    "knee_flexion": ((-10, 165), (0, 135)),
    "ankle_dorsiflexion": ((-80, 65), (-50, 20)),
    "ankle_adduction": ((-60, 60), (-15, 35)),
}


def limits_from_degrees(ranges: Mapping[str, tuple[float, float]], base: Limits) -> Limits:
    """`base` with the named ranges replaced. A name without its side sets both sides.

    >>> limits = limits_from_degrees({"knee_flexion_left": (0, 90)}, HEALTHY_LIMITS)
    >>> np.degrees(limits[ANGLE_INDEX["knee_flexion_left"]]).round().tolist()
    [0.0, 90.0]
    """
    limits = base.copy()
    # Unsided names go first, so that one side's own range wins.
    for name, (low, high) in sorted(ranges.items(), key=lambda item: item[0] not in _RANGES):
        angles = [a for a in (name, f"{name}_left", f"{name}_right") if a in ANGLE_INDEX]
        if not angles:
            raise ValueError(f"no angle is named {name!r}; the angles are {', '.join(_RANGES)}")
        if not -360 <= low <= high <= 360:
            raise ValueError(f"{name}: [{low}, {high}] is not a range within [-360, 360] degrees")
        for angle in angles:
            limits[ANGLE_INDEX[angle]] = np.radians([low, high])
    return limits


_LOCKED = np.zeros((JOINT_COUNT, 3, 2), np.float32)
HEALTHY_LIMITS = limits_from_degrees({name: r[0] for name, r in _RANGES.items()}, _LOCKED)
AAOS_LIMITS = limits_from_degrees({name: r[1] for name, r in _RANGES.items()}, _LOCKED)
