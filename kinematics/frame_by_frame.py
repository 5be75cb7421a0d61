"""The two simpler recoveries: a plain fit of each frame, and the paper's eq. 2."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.detection import passes_paper_checks
from kinematics.first_guess import first_guess
from kinematics.fit import Solver, fit
from kinematics.forward import forward_kinematics
from kinematics.objective import make_objective
from kinematics.skeleton import JOINT_COUNT, Pose, joints
from kinematics.tape import Solved, Tape, fill_gaps

# Eq. 2's lambda_w over lambda_r. The paper says only that it is much less than 1.
_INVALID_WEIGHT = 0.05
_IN_TORSO = np.isin(
    np.arange(JOINT_COUNT), joints("spine_base", "spine_mid", "hip", "spine_shoulder", "shoulder")
)


def fit_each_frame(tape: Tape, limits: Float[Array, "23 3 2"], solver: Solver) -> Solved:
    """Believes every joint; a lost one is drawn weakly to its interpolated place."""
    filled, known = fill_gaps(tape)
    weights = jnp.where(tape.confidence > 0, 1.0, _INVALID_WEIGHT * known)
    pose = fit(filled, tape.bone_lengths, weights, limits, solver)
    return Solved(pose, forward_kinematics(pose, tape.bone_lengths), tape.confidence >= 0.5)


def follow_paper(tape: Tape, limits: Float[Array, "23 3 2"], solver: Solver) -> Solved:
    """Valid joints are drawn to their observations, and invalid ones to their last positions."""
    valid = passes_paper_checks(tape)
    filled, known = fill_gaps(tape)

    def solve(last: Array, frame: tuple[Array, ...]) -> tuple[Array, tuple[Pose, Array]]:
        observed, known, valid, linked, bone_lengths = frame
        targets = jnp.where((valid | ~linked[:, None])[..., None], observed, last)
        weights = jnp.where(valid, 1.0, _INVALID_WEIGHT * known)
        pose = first_guess(targets, known, limits)
        torso = make_objective(targets, bone_lengths, weights * _IN_TORSO, pose.angles)
        pose = solver(pose, torso, limits)
        pose = solver(pose, make_objective(targets, bone_lengths, weights), limits, hold_torso=True)
        positions = forward_kinematics(pose, bone_lengths)
        return positions, (pose, positions)

    frames = (filled, known, valid, tape.linked, tape.bone_lengths)
    return Solved(*jax.lax.scan(solve, filled[0], frames)[1], valid)
