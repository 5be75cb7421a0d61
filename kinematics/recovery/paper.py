"""The two simpler recoveries: a plain fit of each frame, and the paper's eq. 2."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from kinematics.costs import angle_springs, point_targets
from kinematics.model.forward import forward_kinematics
from kinematics.model.rotations import dot, length, unit
from kinematics.model.skeleton import Pose
from kinematics.recovery.outliers import LEAST_TRUST, bone_error
from kinematics.recovery.setup import Fitted, Setup
from kinematics.recovery.tape import Results, Tape
from kinematics.recovery.uncertainty import angle_uncertainty, plain_doubt
from kinematics.solvers.first_guess import first_guess, guessed_body
from kinematics.solvers.gauss_newton import GaussNewton
from kinematics.solvers.problem import Frames, Problem
from kinematics.temporal.clock import earlier


def _past_limits(tape: Tape, setup: Setup) -> Bool[Array, "time rows joints"]:
    """The limb's bone that ends at a joint points where no angle within the limits takes it."""
    tree, seen = setup.tree, tape.seen
    placed = guessed_body(tape.positions, seen, tape.tracker.bone_lengths, setup.skeleton)[1]
    observed, reached = (unit(x - x[..., tree.parent_or_self, :]) for x in (tape.positions, placed))
    is_judged = seen & seen[..., tree.parent_or_self]
    is_judged &= tree.mask("elbow", "wrist", "hand", "knee", "ankle", "foot")
    return is_judged & (dot(observed, reached) < jnp.cos(setup.config.limit_tolerance))


def passes_paper_checks(tape: Tape, setup: Setup) -> Bool[Array, "time rows joints"]:
    """Eq. 2's omega: tracked, no long jump, a bone of about its length, and within the limits."""
    config, seen = setup.config, tape.seen
    is_short = tape.tracker.bone_lengths <= config.short_bone
    tolerance = jnp.where(
        is_short, config.short_bone_tolerance, config.bone_tolerance * tape.tracker.bone_lengths
    )
    stepped = tape.clock.linked[..., None] & seen & earlier(seen)
    jumped = stepped & (length(tape.positions - earlier(tape.positions)) > config.longest_jump)
    fits = (
        bone_error(tape.positions, tape.confidence, tape.tracker.bone_lengths, setup.tree)
        <= tolerance
    )
    return (tape.confidence >= 0.5) & fits & ~jumped & ~_past_limits(tape, setup)


def _fit(
    start: Pose,
    targets: Array,
    weights: Array,
    tape: Tape,
    setup: Setup,
    preferred: Array | float = 0.0,
    held: tuple[int, ...] = (),
) -> Fitted:
    def converge(start: Pose, problem: Problem) -> Fitted:
        pose = (setup.solver or GaussNewton())(start, problem).pose
        return pose, forward_kinematics(pose, problem.frames.bone_lengths, setup.skeleton)

    points = point_targets(targets, weights * ~tape.is_triangulated)
    springs = angle_springs(targets.shape, preferred)
    frames = Frames(tape.tracker.bone_lengths, points, springs, tape.cost_data)
    return setup.fit(converge, start, frames, tape.origin, held)


def _results(pose: Pose, positions: Array, valid: Array, tape: Tape, setup: Setup) -> Results:
    tracker = tape.tracker
    variance = tracker.jitter_variance[..., None] / jnp.where(valid, 1.0, LEAST_TRUST)
    doubt = plain_doubt(tracker)[..., None] * jnp.ones_like(variance)
    uncertainty = angle_uncertainty(pose.angles, variance, doubt, tracker, setup)
    return Results(positions, pose.angles, pose.root_rotation, valid, uncertainty)


def fit_each_frame(tape: Tape, setup: Setup) -> Results:
    """Believes every joint; a lost one is drawn weakly to its interpolated place."""
    filled, known = tape.clock.fill_gaps(tape.positions, tape.seen)
    weights = jnp.where(tape.seen, 1.0, setup.config.invalid_weight * known)
    fitted = _fit(first_guess(filled, known, setup.skeleton), filled, weights, tape, setup)
    return _results(*fitted, tape.confidence >= 0.5, tape, setup)


def follow_paper(tape: Tape, setup: Setup) -> Results:
    """Valid joints are drawn to their observations, and invalid ones to their last positions."""
    in_torso = setup.tree.mask("spine_base", "spine_mid", "hip", "spine_shoulder", "shoulder")
    torso = tuple(setup.tree.joints("spine_base", "spine_mid").tolist())

    def solve(last: Array, now: tuple[Array, Array, Array, Tape]) -> tuple[Array, Fitted]:
        observed, known, valid, frame = now
        targets = jnp.where((valid | ~frame.clock.linked[:, None])[..., None], observed, last)
        weights = jnp.where(valid, 1.0, setup.config.invalid_weight * known)
        pose = first_guess(targets, known, setup.skeleton)
        pose, _ = _fit(pose, targets, weights * in_torso, frame, setup, preferred=pose.angles)
        pose, positions = _fit(pose, targets, weights, frame, setup, held=torso)
        return positions, (pose, positions)

    filled, known = tape.clock.fill_gaps(tape.positions, tape.seen)
    valid = passes_paper_checks(tape, setup)
    fitted = jax.lax.scan(solve, filled[0], (filled, known, valid, tape))[1]
    return _results(*fitted, valid, tape, setup)
