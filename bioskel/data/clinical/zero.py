"""Where each angle's zero lies. It belongs to the tracker, and never to the recording's posture."""

import numpy as np
from jaxtyping import Float

from bioskel.data.measured import ANGLE_NAMES
from bioskel.data.recovered_arrays import RecoveredArrays
from kinematics import ANGLE_INDEX, REST_DIRECTIONS, Joint
from kinematics.model.posture import Posture

Zero = dict[str, float]
"""What the solver's angles read, in degrees, where they should read 0."""

JOINT_ANGLES = Posture._fields[1:7]
"""Those of a Posture's fields that are a joint's zero as they stand."""
# A standing trial that moves a zero by more degrees is said to, angle by angle.
_WORTH_NAMING = 8


def sided(name: str) -> list[str]:
    return [name] if name in ANGLE_INDEX else [f"{name}_left", f"{name}_right"]


def zero_of(standing: Posture, bone_lengths: Float[np.ndarray, "23"]) -> Zero:
    """For a tracker that gives this posture to someone who stands normally. Joint centres do not
    show the pelvis's own tilt, so it is taken to be in line with such a person's trunk."""
    # The model's hips lie ahead of its spine, so its pelvis leans forward of the line between them.
    hips_ahead = (
        REST_DIRECTIONS[Joint.HIP_LEFT, 0] * bone_lengths[[Joint.HIP_LEFT, Joint.HIP_RIGHT]]
    )
    lean = float(np.degrees(np.arctan2(hips_ahead.mean(), bone_lengths[Joint.SPINE_MID])))
    values = {name: getattr(standing, name) for name in JOINT_ANGLES}
    values["spine_flexion"] -= lean
    values["hip_flexion"] = standing.pelvis + lean
    return {each: value for name, value in values.items() for each in sided(name)}


def zero_doubt(spread: Posture) -> Float[np.ndarray, " named_angles"]:
    """One standard deviation of each angle's zero, in degrees."""
    doubts = {name: getattr(spread, name) for name in JOINT_ANGLES}
    doubts |= {"hip_flexion": spread.pelvis, "pelvis_tilt": spread.pelvis}
    return np.array([doubts.get(x, doubts.get(x.rpartition("_")[0], 0.0)) for x in ANGLE_NAMES])


def trackers_zero(recovered: RecoveredArrays, body: int) -> Zero:
    return zero_of(recovered.assumptions.convention.standing, recovered.bone_lengths[body])


def trial_zero(recovered: RecoveredArrays, body: int) -> Zero:
    """That of a calibration's standing trial, which outranks the tracker's."""
    if body != recovered.assumptions.calibrated_body:
        return {}
    degrees = np.degrees(recovered.standing_zero).tolist()
    return {name: x for name, x in zip(ANGLE_NAMES, degrees, strict=True) if np.isfinite(x)}


def describe_tracker(recovered: RecoveredArrays) -> str:
    tracker = recovered.assumptions.tracker
    return {
        "anatomical": "anatomical zero",
        "rig": "zero of the rig's rest pose",
        "unknown": "anatomical zero assumed (see --tracker)",
    }.get(tracker, f"zero of {tracker}")


def describe_zero(recovered: RecoveredArrays) -> str:
    said, body = describe_tracker(recovered), recovered.assumptions.calibrated_body
    if not (trial := trial_zero(recovered, body)):
        return said
    usual = trackers_zero(recovered, body)
    shifts = {name: value - usual.get(name, 0.0) for name, value in trial.items()}
    hidden = [f"{name} {x:.0f}" for name, x in shifts.items() if abs(x) > _WORTH_NAMING]
    said = f"zero of a standing trial for {len(trial)} angles and else {said}"
    return said + f" (the trial takes these degrees for 0: {', '.join(hidden)})" * bool(hidden)
