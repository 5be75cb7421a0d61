"""The angles that people read: in the CSV, the report, the page and `Recovered.degrees`."""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from bioskel.data.clinical.gravity import Gravity
from bioskel.data.clinical.upright import Upright, stand_upright
from bioskel.data.clinical.zero import Zero, trackers_zero, trial_zero, zero_doubt
from bioskel.data.measured import ANGLE_NAMES, GRAVITY_ANGLES, shown_angles
from bioskel.data.recovered_arrays import RecoveredArrays
from kinematics import ANGLE_INDEX, PARENTS, Joint, joints
from kinematics.model.clinical import (
    Rotations,
    against_gravity,
    ankle_angles,
    axes_from,
    knee_valgus,
    pitched,
    shoulder_angles,
)
from kinematics.reprs import short_repr
from kinematics.runtime.xla import ramp

COLUMN = {name: k for k, name in enumerate(ANGLE_NAMES)}
SIDES = ("left", "right")
# Each derived angle takes the uncertainty of this angle of the solver's.
_AS_SURE_AS = {
    "shoulder_flexion": "shoulder_elevation",
    "shoulder_abduction": "shoulder_horizontal_adduction",
    "knee_valgus": "knee_flexion",
}
# The foot's direction stands in for the hip's rotation where the knee is nearly straight and that
# rotation is uncertain. These are the two ramps, in degrees.
_STRAIGHT_KNEE, _UNSURE_TWIST = (20, 40), (8, 20)
# A limb's axial rotation is marked as inferred if its standard deviation is over _UNSURE degrees
# and the limb is bent by under _STRAIGHT, or if the arm is raised past _OVERHEAD. So is the
# valgus of a knee that is bent by under _LOCKED.
_UNSURE, _STRAIGHT, _OVERHEAD = 12, 35, 140
_LOCKED = 10
_BENT_AT = {"shoulder_internal_rotation": "elbow_flexion", "hip_internal_rotation": "knee_flexion"}


def _slot(name: str) -> tuple[int, int]:
    kind, _, side = name.rpartition("_")
    stand_in = f"{_AS_SURE_AS[kind]}_{side}" if kind in _AS_SURE_AS else "spine_flexion"
    return ANGLE_INDEX.get(name) or ANGLE_INDEX[stand_in]


_SLOTS = tuple(np.transpose([_slot(name) for name in ANGLE_NAMES]))


class BodyAngles(NamedTuple):
    """A column for each of ANGLE_NAMES, in the frames in which the body is present."""

    upright: Upright
    degrees: Float[np.ndarray, "frames angles"]
    noise: Float[np.ndarray, "frames angles"]
    """One standard deviation of the error that changes as the person moves."""
    bias: Float[np.ndarray, "frames angles"]
    """And of the error that stays: the zero's and gravity's. It cancels in a range."""
    tracked: Bool[np.ndarray, "frames angles"]
    """The joints that show the angle were observed, here or across a short gap. Elsewhere every
    output leaves it blank."""
    measured: Bool[np.ndarray, "frames angles"]
    """They were valid in this very frame, and could show it. Elsewhere every output marks it as
    inferred."""
    zero: Zero
    pelvis: Rotations
    """Its axes at that zero, as are the chest's."""
    chest: Rotations

    def __repr__(self) -> str:
        return short_repr(self)

    @property
    def uncertainty(self) -> Float[np.ndarray, "frames angles"]:
        return np.hypot(self.noise, self.bias)


def _pelvis_and_chest(body: Upright, zero: Zero) -> tuple[Rotations, Rotations]:
    pelvis = -sum(zero.get(f"hip_flexion_{side}", 0.0) for side in SIDES) / 2
    chest = pelvis - zero.get("spine_flexion", 0.0)
    return (
        pitched(body.rotations[:, Joint.SPINE_BASE], np.radians(pelvis)),
        pitched(body.rotations[:, Joint.SPINE_MID], np.radians(chest)),
    )


def _further(
    body: Upright, pelvis: Rotations, chest: Rotations, flat_foot: float
) -> dict[str, np.ndarray]:
    """The derived angles, in radians. As with the solver's, their zero is not yet subtracted; the
    ankle's is `flat_foot`."""
    found: dict[str, np.ndarray] = {}
    for side, joint in zip(SIDES, joints("shoulder"), strict=True):
        courses = shoulder_angles(chest, body.rotations[:, joint], side == "left")
        names = (
            f"shoulder_{kind}_{side}" for kind in ("flexion", "abduction", "internal_rotation")
        )
        found |= dict(zip(names, courses, strict=True))
    for side, joint in zip(SIDES, joints("ankle"), strict=True):
        shank, foot = body.rotations[:, PARENTS[joint]], body.rotations[:, joint]
        lift, found[f"ankle_adduction_{side}"] = ankle_angles(
            shank, foot, side == "left", flat_foot
        )
        found[f"ankle_dorsiflexion_{side}"] = lift + flat_foot
        thigh = body.rotations[:, PARENTS[PARENTS[joint]]]
        found[f"knee_valgus_{side}"] = knee_valgus(pelvis, thigh, shank, side == "left")
    shoulders = np.subtract(*(body.positions[:, joint] for joint in joints("shoulder")))
    trunk = body.positions[:, Joint.SPINE_SHOULDER] - body.positions[:, joints("hip")].mean(1)
    segments = {
        ("pelvis_tilt", "pelvis_obliquity", "pelvis_rotation"): pelvis,
        ("trunk_flexion", "trunk_bend", "trunk_rotation"): axes_from(shoulders, trunk),
    }
    for triple, rotations in segments.items():
        found |= dict(zip(triple, against_gravity(rotations), strict=True))
    return found


def _gravity_doubt(
    body: Upright, pelvis: Rotations, gravity: Gravity
) -> Float[np.ndarray, "frames angles"]:
    """Each angle's standard deviation from gravity's, in degrees. The forward part of that goes to
    tilt and flexion, and the sideways part to obliquity and bend."""
    covariance, left = body.axes.T @ gravity.covariance @ body.axes, pelvis[:, :, 1]
    sideways = ((left @ covariance) * left).sum(-1)
    variances = np.zeros((len(left), len(ANGLE_NAMES)))
    for names, variance in (
        (("pelvis_tilt", "trunk_flexion"), np.trace(covariance) - sideways),
        (("pelvis_obliquity", "trunk_bend"), sideways),
    ):
        variances[:, [COLUMN[name] for name in names]] = variance[:, None]
    return np.degrees(np.sqrt(variances.clip(0)))


def _shows_twist(degrees: np.ndarray, noise: np.ndarray) -> Bool[np.ndarray, "frames angles"]:
    """False for the twist of a limb that is straight or overhead, and for what depends on it."""
    shown = np.ones(degrees.shape, bool)
    for (twist, bend), side in product(_BENT_AT.items(), SIDES):
        own, below = COLUMN[f"{twist}_{side}"], COLUMN[f"{bend}_{side}"]
        shown[:, own] = ~(noise[:, own] > _UNSURE) | (degrees[:, below] > _STRAIGHT)
    for side in SIDES:
        # The model's knee shows valgus by twisting the leg, which a straight one hardly can.
        is_bent = degrees[:, COLUMN[f"knee_flexion_{side}"]] > _LOCKED
        shown[:, COLUMN[f"knee_valgus_{side}"]] = is_bent
        # Overhead, a turn of the arm cannot be told from a change of its plane.
        swing = (degrees[:, COLUMN[f"shoulder_{way}_{side}"]] for way in ("flexion", "abduction"))
        shown[:, COLUMN[f"shoulder_internal_rotation_{side}"]] &= np.hypot(*swing) < _OVERHEAD
    return shown


def _read(recovered: RecoveredArrays, gravity: Gravity, number: int, body: Upright) -> BodyAngles:
    at = (number, body.frames)
    degrees, noise = (
        np.degrees(x[at][:, *_SLOTS], dtype=float)
        for x in (recovered.angles, recovered.angle_uncertainty)
    )
    zero = trackers_zero(recovered, number) | (trial := trial_zero(recovered, number))
    pelvis, chest = _pelvis_and_chest(body, zero)
    convention = recovered.assumptions.convention
    flat_foot = np.radians(convention.standing.ankle_dorsiflexion)
    for name, course in _further(body, pelvis, chest, flat_foot).items():
        degrees[:, COLUMN[name]] = np.degrees(course)

    tracked = shown_angles(recovered.observed[at])
    own = slice(len(ANGLE_INDEX))
    tracked[:, own] = recovered.angle_measured[at][:, *_SLOTS][:, own]
    valid = recovered.valid[at]
    # A lost knee or elbow is implied by its neighbours, and not seen.
    is_hinge = np.isin(_SLOTS[0], joints("knee", "elbow"))
    measured = tracked & shown_angles(valid) & (valid[:, _SLOTS[0]] | ~is_hinge)
    measured &= _shows_twist(degrees, noise)
    measured &= ~recovered.at_limit(at)[:, *_SLOTS] | np.isin(ANGLE_NAMES, GRAVITY_ANGLES)

    # With a straight knee, the foot shows how the hip is turned.
    for side in SIDES:
        hip, knee, foot = (
            COLUMN[f"{name}_{side}"]
            for name in ("hip_internal_rotation", "knee_flexion", "ankle_adduction")
        )
        by_foot = (1 - ramp(degrees[:, knee], *_STRAIGHT_KNEE)) * tracked[:, foot]
        by_foot *= ramp(np.nan_to_num(noise[:, hip]), *_UNSURE_TWIST)
        turn, bend = by_foot * degrees[:, foot], np.radians(degrees[:, knee])
        degrees[:, [hip, foot]] += turn[:, None] * [1, -1]
        # What then lies across the thigh's sagittal plane is valgus or varus, and no flexion.
        degrees[:, knee] = np.degrees(
            np.arctan2(np.sin(bend) * np.cos(np.radians(turn)), np.cos(bend))
        )
        measured[:, foot] &= measured[:, hip] | (by_foot == 0)
    degrees -= [zero.get(name, 0.0) for name in ANGLE_NAMES]
    of_zero = zero_doubt(convention.spread) * [name not in trial for name in ANGLE_NAMES]
    bias = np.hypot(of_zero, _gravity_doubt(body, pelvis, gravity))
    return BodyAngles(body, degrees, noise, bias, tracked, measured, zero, pelvis, chest)


def read_angles(
    recovered: RecoveredArrays, gravity: Gravity, level: bool = True
) -> list[BodyAngles]:
    """For each body. Without `level`, gravity is taken to lie along the input's up axis."""
    bodies = stand_upright(recovered, gravity, level)
    return [_read(recovered, gravity, *each) for each in enumerate(bodies)]
