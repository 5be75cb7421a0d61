"""The default recovery, stage by stage: the most probable valid motion, given the whole clip."""

from jaxtyping import Array, Bool, Float

from kinematics.model.skeleton import Pose
from kinematics.recovery import objective
from kinematics.recovery.admm import Objective, minimise
from kinematics.recovery.correction import estimate_bias
from kinematics.recovery.gaps import with_middle_joints
from kinematics.recovery.outliers import find_outliers, is_valid
from kinematics.recovery.paths import path_terms, presmooth
from kinematics.recovery.setup import Setup
from kinematics.recovery.swaps import mend_swaps
from kinematics.recovery.tape import Results, Tape
from kinematics.recovery.tremor import tremor_activity
from kinematics.recovery.uncertainty import angle_uncertainty
from kinematics.runtime.planes import as_planes, as_track
from kinematics.solvers.first_guess import best_guess
from kinematics.temporal.smoothing import Differences, Track, differences, low_pass

PerJoint = Float[Array, "time rows joints"]
Known = Bool[Array, "time rows joints"]


def recover_robustly(tape: Tape, setup: Setup) -> Results:
    tracker, along, joints = tape.tracker, differences(tape.clock), len(setup.tree)
    tape, swapped = mend_swaps(tape, setup)
    outliers = find_outliers(tape, setup)
    targets, known = tape.clock.fill_gaps(tape.positions, tape.seen)
    tremor = tremor_activity(targets, tape, along, setup.config)

    paths = path_terms(targets, tape, outliers, along, setup)
    paths, estimate, activity = presmooth(paths, tremor, tape, outliers, setup)
    shift, doubt = _correct_bias(estimate, outliers.trust, known, tape, along, setup)
    targets, estimate = targets + shift, estimate + shift
    guess, unaided = _first_guess(estimate, known, tape, setup)

    speed = objective.speed_prior(estimate, tape, along, setup)
    floor = objective.floor_term(unaided, estimate, tape, along, setup) * known
    is_off_floor = floor.max(-1, keepdims=True) < 0.1
    terms = Objective(
        paths=paths._replace(targets=as_planes(targets, joints), speed=as_planes(speed, joints)),
        floor=floor,
        angles=objective.angle_prior(tremor, activity, tracker, setup),
        bends=objective.bend_term(estimate, known & is_off_floor, tracker, setup),
        known=known,
        cost_unit=objective.cost_unit(tape, along, setup),
    )
    pose, placed = minimise(terms, guess, estimate, tape, along, setup)

    belief = outliers.trust * as_track(terms.paths.agreement(placed), joints)[..., 0]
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


def _first_guess(estimate: Track, known: Known, tape: Tape, setup: Setup) -> tuple[Pose, Track]:
    lengths = tape.tracker.bone_lengths
    completed = with_middle_joints(estimate, known, lengths, setup.tree)
    return best_guess(*completed, lengths, setup.skeleton)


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
    support = low_pass((belief * tape.confidence)[..., None], along, config.activity_seconds)[
        ..., 0
    ]
    variance = tracker.jitter_variance[..., None] / 3 / (support + config.least_trust) + ~known
    return angle_uncertainty(pose.angles, variance, doubt, tracker.bone_lengths, setup)
