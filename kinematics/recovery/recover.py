"""The default recovery, stage by stage: the most probable valid motion, given the whole clip."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from kinematics.model.skeleton import Pose
from kinematics.recovery import objective
from kinematics.recovery.admm import Objective, minimise
from kinematics.recovery.correction import estimate_bias
from kinematics.recovery.floor import lift_onto_floor
from kinematics.recovery.gaps import with_middle_joints
from kinematics.recovery.outliers import LEAST_TRUST, find_outliers, is_valid, without_outliers
from kinematics.recovery.paths import path_terms, presmooth
from kinematics.recovery.setup import Setup
from kinematics.recovery.swaps import mend_swaps
from kinematics.recovery.tape import Results, Tape
from kinematics.recovery.tremor import tremor_activity
from kinematics.recovery.uncertainty import angle_uncertainty
from kinematics.runtime.planes import as_planes, as_track
from kinematics.solvers.first_guess import guessed_body
from kinematics.temporal.smoothing import Differences, Track, differences, low_pass

PerJoint = Float[Array, "time rows joints"]
Known = Bool[Array, "time rows joints"]
# Of a joint that is lifted onto the floor, relative to a well-tracked one's.
_FLOOR_WEIGHT = 15.0


def recover_robustly(tape: Tape, setup: Setup) -> Results:
    tracker, along, joints = tape.tracker, differences(tape.clock), len(setup.tree)
    tape, swapped = mend_swaps(tape, along, setup)
    outliers = find_outliers(tape, setup)
    targets, known = tape.clock.fill_gaps(tape.positions, tape.seen)
    tremor = tremor_activity(targets, tape, along, setup.config)

    paths = path_terms(targets, tape, outliers, along, setup)
    start = without_outliers(targets, outliers, tape, along)
    paths, smoothed, activity = presmooth(paths, start, tremor, tape, setup)
    shift, doubt = _correct_bias(smoothed, outliers.trust, known, tape, along, setup)
    guess, estimate, lifted = _first_guess(smoothed + shift, known, tape, along, setup)
    # Where the floor has moved a joint, it stands in for the tracker.
    targets = estimate + (1 - lifted) * (targets - smoothed)

    speed = objective.speed_prior(estimate, tape, along, setup)
    terms = Objective(
        paths=paths.retargeted(*as_planes((targets, _FLOOR_WEIGHT * lifted, speed), joints)),
        angles=objective.angle_prior(tremor, activity, tracker, setup),
        bends=objective.bend_term(guess, estimate, activity, known, tracker, setup),
        known=known,
        cost_unit=objective.cost_unit(tape, along, setup),
    )
    pose, placed = minimise(terms, guess, estimate, tape, along, setup)

    agreement = as_track(terms.paths.agreement(placed), joints)
    belief = outliers.trust * (jnp.sqrt(agreement) * (1 - lifted))[..., 0]
    is_near = doubt * tracker.bone_lengths < setup.config.gross_error
    valid = is_valid(tape.confidence, belief * is_near, swapped)
    uncertainty = _uncertainty(pose, belief, doubt, known, tape, along, setup)
    return Results(as_track(placed, joints), pose.angles, pose.root_rotation, valid, uncertainty)


def _correct_bias(
    estimate: Track, trust: PerJoint, known: Known, tape: Tape, along: Differences, setup: Setup
) -> tuple[Track, PerJoint]:
    def average(values: Array, seconds: float) -> Array:
        return low_pass(values[..., None, :], along, seconds)[..., 0, :]

    confidence = tape.confidence * trust
    shift, doubt = estimate_bias(estimate, confidence, known, tape.tracker, setup, average)
    return low_pass(shift, along, setup.config.correction_seconds), doubt


def _first_guess(
    estimate: Track, known: Known, tape: Tape, along: Differences, setup: Setup
) -> tuple[Pose, Track, Track]:
    """The pose, the estimate with its legs on the floor, and how fully each joint was lifted."""
    lengths = tape.tracker.bone_lengths

    def guess(state: tuple[Track, Track], _: None) -> tuple[tuple[Track, Track], Any]:
        completed = with_middle_joints(state[0], known, lengths, setup.tree)
        pose, body = guessed_body(*completed, lengths, setup.skeleton)
        lifted = lift_onto_floor(body, state[0], tape.tracker.floor, lengths, along, setup)
        return lifted, (pose, *state)

    # The first guess shows which legs need lifting, and the second is made from the lifted ones.
    both = jax.lax.scan(guess, (estimate, jnp.zeros_like(estimate[..., :1])), length=2)[1]
    return jax.tree.map(lambda x: x[1], both)


def _uncertainty(
    pose: Pose,
    belief: PerJoint,
    doubt: PerJoint,
    known: Known,
    tape: Tape,
    along: Differences,
    setup: Setup,
) -> Track:
    """A joint is as sure as the frames around it that are believed."""
    config, tracker = setup.config, tape.tracker
    support = low_pass((belief * tape.confidence)[..., None], along, config.activity_seconds)
    variance = tracker.jitter_variance[..., None] / 3 / (support[..., 0] + LEAST_TRUST) + ~known
    return angle_uncertainty(pose.angles, variance, doubt, tracker, setup)
