"""The angles that people read: in the CSV, the report, the page and `Recovered.degrees`."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from bioskel.analysis.upright import Upright, stand_upright
from bioskel.analysis.zero import Zero, trunk_line, usual_zero
from bioskel.measured import ANGLE_NAMES, shown_angles
from bioskel.recovered import Recovered
from kinematics import ANGLE_INDEX, Joint, joints
from kinematics.model.clinical import (
    Rotations,
    against_gravity,
    axes_from,
    pitched,
    shoulder_angles,
)
from kinematics.recovery.statistics import ramp

COLUMN = {name: k for k, name in enumerate(ANGLE_NAMES)}
SIDES = ("left", "right")
# Each further angle is as sure as this one of the solver's.
_AS_SURE_AS = {
    "shoulder_flexion": "shoulder_elevation",
    "shoulder_abduction": "shoulder_horizontal_adduction",
}
# A knee that is straighter, and a twist that is less sure, than these degrees show no hip rotation.
_STRAIGHT_KNEE, _UNSURE_TWIST = (20, 40), (8, 20)


def _slot(name: str) -> tuple[int, int]:
    kind, _, side = name.rpartition("_")
    stand_in = f"{_AS_SURE_AS[kind]}_{side}" if kind in _AS_SURE_AS else "spine_flexion"
    return ANGLE_INDEX.get(name) or ANGLE_INDEX[stand_in]


_SLOTS = tuple(np.transpose([_slot(name) for name in ANGLE_NAMES]))


class BodyAngles(NamedTuple):
    """A column for each of ANGLE_NAMES, in the frames in which the body is present."""

    upright: Upright
    degrees: Float[np.ndarray, "frames angles"]
    uncertainty: Float[np.ndarray, "frames angles"]
    measured: Bool[np.ndarray, "frames angles"]
    """The joints that show the angle were observed, here or across a short gap."""
    believed: Bool[np.ndarray, "frames angles"]
    """They were all valid in this very frame. Elsewhere the angle is inferred."""
    zero: Zero
    pelvis: Rotations
    """Its axes at that zero, as are the chest's."""
    chest: Rotations


def _pelvis_and_chest(body: Upright, zero: Zero) -> tuple[Rotations, Rotations]:
    pelvis = -sum(zero.get(f"hip_flexion_{side}", 0.0) for side in SIDES) / 2
    chest = pelvis - zero.get("spine_flexion", 0.0)
    return (
        pitched(body.rotations[:, Joint.SPINE_BASE], np.radians(pelvis)),
        pitched(body.rotations[:, Joint.SPINE_MID], np.radians(chest)),
    )


def _further(body: Upright, pelvis: Rotations, chest: Rotations) -> dict[str, np.ndarray]:
    """The angles that are not simply the solver's, in radians."""
    found: dict[str, np.ndarray] = {}
    for side, joint in zip(SIDES, joints("shoulder"), strict=True):
        courses = shoulder_angles(chest, body.rotations[:, joint], side == "left")
        names = (
            f"shoulder_{kind}_{side}" for kind in ("flexion", "abduction", "internal_rotation")
        )
        found |= dict(zip(names, courses, strict=True))
    shoulders = np.subtract(*(body.positions[:, joint] for joint in joints("shoulder")))
    segments = {
        ("pelvis_tilt", "pelvis_obliquity", "pelvis_rotation"): pelvis,
        ("trunk_flexion", "trunk_bend", "trunk_rotation"): axes_from(shoulders, trunk_line(body)),
    }
    for triple, rotations in segments.items():
        found |= dict(zip(triple, against_gravity(rotations), strict=True))
    return found


def _read(recovered: Recovered, number: int, body: Upright, given: Zero) -> BodyAngles:
    at = (number, body.frames)
    solved, noise = (np.degrees(x[at]) for x in (recovered.angles, recovered.angle_uncertainty))
    zero = usual_zero(body, solved, noise, recovered.angle_measured[at]) | given
    degrees, uncertainty = solved[:, *_SLOTS].astype(float), noise[:, *_SLOTS]
    pelvis, chest = _pelvis_and_chest(body, zero)
    for name, course in _further(body, pelvis, chest).items():
        degrees[:, COLUMN[name]] = np.degrees(course)

    measured = shown_angles(recovered.observed[at])
    measured[:, : len(ANGLE_INDEX)] = recovered.angle_measured[at][:, *_SLOTS][
        :, : len(ANGLE_INDEX)
    ]
    valid = recovered.valid[at]
    # A lost knee or elbow is implied by its neighbours, and not seen.
    is_hinge = np.isin(_SLOTS[0], joints("knee", "elbow"))
    believed = measured & shown_angles(valid) & (valid[:, _SLOTS[0]] | ~is_hinge)

    # With a straight knee, the foot shows how the hip is turned.
    for side in SIDES:
        hip, knee, foot = (
            COLUMN[f"{name}_{side}"]
            for name in ("hip_internal_rotation", "knee_flexion", "ankle_adduction")
        )
        by_foot = (1 - ramp(degrees[:, knee], *_STRAIGHT_KNEE)) * measured[:, foot]
        by_foot *= ramp(np.nan_to_num(uncertainty[:, hip]), *_UNSURE_TWIST)
        degrees[:, [hip, foot]] += (by_foot * degrees[:, foot])[:, None] * [1, -1]
    degrees -= [zero.get(name, 0.0) for name in ANGLE_NAMES]
    return BodyAngles(body, degrees, uncertainty, measured, believed, zero, pelvis, chest)


def read_angles(recovered: Recovered, level: bool = True) -> list[BodyAngles]:
    """For each body. Without `level`, gravity is taken to lie along the input's up axis."""
    known = np.isfinite(recovered.standing_zero)
    given = {
        name: float(np.degrees(recovered.standing_zero[k]))
        for name, k in COLUMN.items()
        if known[k]
    }
    return [_read(recovered, *each, given) for each in enumerate(stand_upright(recovered, level))]
