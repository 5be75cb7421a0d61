"""Takes the zero of a person's angles from a standing trial."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float

from bioskel.data.clinical.angles import COLUMN, SIDES
from bioskel.data.clinical.zero import JOINT_ANGLES, Zero, sided, zero_of
from bioskel.data.measured import ANGLE_NAMES, GRAVITY_ANGLES
from bioskel.data.recovered import Recovered
from bioskel.errors import FileFault
from kinematics import Joint, joints
from kinematics.model.posture import posture_of
from kinematics.model.rotations import dot, unit

MOST_SHIFT = 8
"""Degrees. A trial that is farther from the tracker's zero shows the person's own posture."""
# Degrees: the knees and hips of someone who stands normally, and of anyone who stands at all.
_STRAIGHT, _MOST_BENT = 25, 60
# Degrees: arms that are raised farther, or an angle that moves more, are not quiet standing.
_HANGING, _QUIET = 45, 20
_ARMS = [COLUMN[f"shoulder_{way}_{side}"] for way in ("flexion", "abduction") for side in SIDES]
_HINGES = [
    COLUMN[f"{joint}_flexion_{side}"] for joint in ("hip", "knee", "elbow") for side in SIDES
]


def is_standing(
    positions: Float[np.ndarray, "frames 23 3"], most_bent: float = _STRAIGHT
) -> Bool[np.ndarray, " frames"]:
    """Neither knee nor hip is bent by more degrees."""
    hips, knees, ankles = (positions[:, joints(name)] for name in ("hip", "knee", "ankle"))
    trunk = positions[:, [Joint.SPINE_SHOULDER]] - hips.mean(1, keepdims=True)
    thighs = unit(hips - knees)
    cosines = np.minimum(dot(thighs, unit(knees - ankles)), dot(thighs, unit(trunk)))
    return cosines.min(-1) > np.cos(np.radians(most_bent))


def _quiet_frames(trial: Recovered) -> Bool[np.ndarray, " frames"]:
    body = trial.body_angles[0]
    chosen = is_standing(body.upright.positions, _MOST_BENT)
    chosen &= (abs(body.degrees[:, _ARMS]) < _HANGING).all(-1)
    spread = np.ptp(np.percentile(body.degrees[:, _ARMS + _HINGES], (25, 75), axis=0), axis=0)
    if chosen.mean() < 0.5 or spread.max() > _QUIET:
        raise FileFault("is no standing trial: the person must stand still, with the arms hanging")
    return chosen


def refined_zero(trial: Recovered) -> tuple[Zero, dict[str, float]]:
    """The tracker's zero, fitted to the first body where it is near, and alike on both sides. Also
    the degrees that are too far, and are left as posture."""
    body, chosen = trial.body_angles[0], _quiet_frames(trial)
    usual, found = trial.assumptions.convention.standing, posture_of(body.upright.positions[chosen])
    # Feet are flat under a bent knee too, which tips the shank by half its angle.
    crouch = max(found.knee_flexion - usual.knee_flexion, 0) / 2
    found = found._replace(ankle_dorsiflexion=found.ankle_dorsiflexion - crouch)
    own, zero, posture = zero_of(found, trial.bone_lengths[0]), Zero(), dict[str, float]()
    for name in JOINT_ANGLES:
        columns = [COLUMN[each] for each in sided(name)]
        if not body.tracked[chosen][:, columns].all(-1).any():
            continue
        readings = np.median(body.degrees[chosen][:, columns], 0)
        if max(abs(getattr(found, name) - getattr(usual, name)), np.ptp(readings)) > MOST_SHIFT:
            posture |= dict(zip(sided(name), readings.tolist(), strict=True))
        else:
            # The bend of the spine also sets the pelvis's line.
            hips = sided("hip_flexion") if name == "spine_flexion" else []
            zero |= {each: own[each] for each in sided(name) + hips}
    return zero, posture


def whole_zero(trial: Recovered) -> Zero:
    """What each joint angle of the first body reads, contractures and all."""
    body, chosen, zero = trial.body_angles[0], _quiet_frames(trial), Zero()
    # The shoulders' angles depend on the trunk's zero, so they settle in a second pass.
    for _ in range(2):
        for name in ANGLE_NAMES:
            shown = chosen & body.tracked[:, COLUMN[name]]
            if name not in GRAVITY_ANGLES and shown.any():
                reading = float(np.median(body.degrees[shown, COLUMN[name]]))
                zero[name] = body.zero.get(name, 0.0) + reading
        values = np.radians([zero.get(name, np.nan) for name in ANGLE_NAMES])
        body = replace(trial, standing_zero=values).body_angles[0]
    return zero
