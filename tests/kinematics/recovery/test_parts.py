"""Each part of recovery on its own, against the plain way to do its job."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import cauchy

from kinematics import HUMAN, MIRROR, Joint, joints, recover_all
from kinematics.recovery.batch import describe
from kinematics.recovery.config import by_angle
from kinematics.recovery.observation import mask_lost
from kinematics.recovery.outliers import find_outliers
from kinematics.recovery.paper import passes_paper_checks
from kinematics.recovery.setup import Setup
from kinematics.recovery.swaps import mend_swaps
from kinematics.recovery.tape import Tape
from kinematics.runtime.windows import select_frames
from kinematics.temporal.clock import Clock
from kinematics.temporal.recurrences import solve_banded
from kinematics.temporal.segments import BLOCK_FRAMES, Segments
from kinematics.temporal.smoothing import differences, low_pass, smooth
from kinematics.temporal.two_states import Costs, second_state_log_odds
from tests.support import drifting, observe, stroll, take

SETUP = Setup.checked(HUMAN)
RNG = np.random.default_rng(0)
JITTERED = take("kick", frames=40) + RNG.normal(size=(40, 23, 3)) / 200


def tape_of(points):
    """One clip in one row."""
    clip = observe(points)
    tracker = describe(clip, SETUP)
    points, confidence = mask_lost(points, None, HUMAN.tree)
    tracker = jax.tree.map(lambda x: np.broadcast_to(x, (len(points), *x.shape)), tracker)
    tape = Tape(points, confidence, Clock(clip.times), tracker, None, (), 0 * confidence)
    return jax.tree.map(lambda x: jnp.asarray(x)[:, None], tape)


def along_times(seconds):
    return differences(Clock(jnp.asarray(seconds - seconds[0])[:, None]))


def test_two_states_match_trying_every_path():
    costs = np.random.default_rng(0).uniform(-1, 3, (4, 7))
    costs[:3, 0] = 0

    def total(path):
        moves = [costs[2 if a != b else a, k] for k, (a, b) in enumerate(zip(path, path[1:]), 1)]
        return sum(moves) + costs[3] @ path

    paths = list(product((0, 1), repeat=7))
    chance = [
        [sum(np.exp(-total(p)) for p in paths if p[k] == s) for s in (0, 1)] for k in range(7)
    ]
    np.testing.assert_allclose(
        second_state_log_odds(Costs(*jnp.asarray(costs))), np.diff(np.log(chance))[:, 0], atol=1e-5
    )


def test_smoothing_solves_its_least_squares_on_uneven_times():
    times = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.06, 12))
    along = along_times(times)
    targets, weights = jnp.asarray(np.random.default_rng(1).uniform(0.1, 1, (2, 12, 1, 1, 1)))
    nothing = 0 * weights
    found = smooth(
        along, (weights, weights * targets), (1e-3 + nothing, nothing), (1e-6 + nothing, nothing)
    )
    velocity = np.diff(np.eye(12), axis=0) / np.diff(times)[:, None]
    acceleration = np.diff(velocity, axis=0) * 2 / (times[2:] - times[:-2])[:, None]
    system = (
        np.diag(weights.ravel())
        + 1e-3 * velocity.T @ velocity
        + 1e-6 * acceleration.T @ acceleration
    )
    np.testing.assert_allclose(
        found.ravel(), np.linalg.solve(system, (weights * targets).ravel()), atol=1e-4
    )


def test_nothing_is_averaged_across_a_pause():
    along = along_times(np.r_[:5, :5] / 30)
    steps = jnp.repeat(jnp.array([1.0, 5.0]), 5).reshape(10, 1, 1, 1)
    np.testing.assert_allclose(low_pass(steps, along, 1.0), steps, atol=1e-6)


def test_short_gaps_are_bridged_and_long_ones_are_absences():
    shown = ~np.isin(np.arange(60), [0, 1, *range(10, 20), *range(30, 50)])
    one_clip = np.zeros(60, int), np.array([0]), np.array([60])
    found = select_frames(shown, np.zeros(60, bool), np.arange(60) / 30, *one_clip)
    present, nearest = found.present, found.source[found.nearest]
    assert np.flatnonzero(~present).tolist() == list(range(30, 50))
    assert np.unique(found.source[found.span_start]).tolist() == [0, 50]
    assert nearest[[15, 39, 40]].tolist() == [15, 29, 50]


def test_gaps_are_filled_along_a_line():
    points = JITTERED.copy()
    points[5:8, Joint.HEAD] = points[:, Joint.NECK] = np.nan
    tape = tape_of(points)
    filled, known = tape.clock.fill_gaps(tape.positions, tape.seen)
    np.testing.assert_allclose(np.diff(filled[4:9, 0, Joint.HEAD], 2, axis=0), 0, atol=1e-6)
    assert known[:, 0, Joint.HEAD].all() and not known[:, 0, Joint.NECK].any()


def test_noise_is_found_along_its_own_axis():
    line = np.array([0.6, 0.0, 0.8])
    points = take(frames=300) + 0.02 * np.random.default_rng(0).normal(size=(300, 23, 1)) * line
    tracker = describe(observe(points), SETUP)
    assert abs(tracker.limbs.depth_axis @ line) > 0.999
    sigma = np.sqrt(3 * (tracker.jitter_variance - SETUP.config.noise_floor**2))
    assert sigma == pytest.approx(0.02, rel=0.35)


def test_a_clip_is_measured_in_a_batch_as_it_is_alone():
    clips = [drifting(stroll(frames), frames) + frames for frames in (17, 1, 30, 32, 90, 4)]
    clips[2][3:9, 5:8] = np.nan
    observations = [observe(clip, fps) for clip, fps in zip(clips, (30, 30, 60, 15, 30, 30))]
    for own, found in zip(observations, recover_all(observations)):
        (alone,) = recover_all([own])
        np.testing.assert_allclose(found.bone_lengths, alone.bone_lengths, atol=1e-6)
        np.testing.assert_allclose(found.positions, alone.positions, atol=1e-4)


def test_each_clips_usual_values_are_scipys_cauchy_fit():
    rng, clip = np.random.default_rng(0), np.array([0, 0, 1, 1, 1, 2, 2])
    values = 0.3 + 0.02 * rng.normal(size=(7, BLOCK_FRAMES, 1)).astype(np.float32)
    values[:, :2] += 5
    known = rng.random(values.shape) < 0.8
    [found] = jax.jit(Segments.of(clip).usual)((values, known))
    centre, scale = np.transpose([cauchy.fit(values[clip == k][known[clip == k]]) for k in clip])
    np.testing.assert_allclose(found.centre.ravel(), centre, atol=2e-4)
    np.testing.assert_allclose(found.spread.ravel(), scale / 0.612, rtol=0.02)


def test_the_banded_solves_derivative_is_the_dense_ones():
    bands = np.random.default_rng(0).uniform(0, 1, (4, 9, 1)) + [[[5]], [[0]], [[0]], [[0]]]
    used = jnp.arange(9)[:, None] >= jnp.array([0, 1, 2, 0])[:, None, None]

    def dense(diagonal, near, far, force):
        lower = jnp.diag(near[1:, 0], -1) + jnp.diag(far[2:, 0], -2)
        return jnp.linalg.solve(jnp.diag(diagonal[:, 0]) + lower + lower.T, force)

    found, expected = (
        jax.jit(jax.grad(lambda x, f=f: jnp.sin(f(*x * used)).sum()))(bands)
        for f in (solve_banded, dense)
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_swapped_frames_are_found_exactly():
    points, legs = JITTERED.copy(), joints("hip", "knee", "ankle", "foot")
    points[10:17, legs] = points[10:17, MIRROR[legs]]
    _, moved = mend_swaps(tape := tape_of(points), differences(tape.clock), SETUP)
    assert np.argwhere(moved[:, 0]).tolist() == [
        [f, j] for f in range(10, 17) for j in sorted(legs)
    ]


def test_a_joint_that_jumps_away_and_back_is_distrusted_throughout():
    points = JITTERED.copy()
    points[10:17, Joint.HEAD] += [0.35, -0.1, 0]
    tape = tape_of(points)
    doubted = find_outliers(tape, SETUP).trust[:, 0, Joint.HEAD] < 0.5
    assert np.flatnonzero(doubted).tolist() == list(range(10, 17))
    assert np.flatnonzero(~passes_paper_checks(tape, SETUP)[:, 0, Joint.HEAD]).tolist() == list(
        range(10, 18)
    )


def test_the_narrowest_name_in_a_table_wins():
    values = by_angle({"hip_flexion_left": 3.0, "others": 1.0, "hip": 2.0}, HUMAN.tree)
    assert values[joints("hip", "head")].tolist() == [[3, 2, 2], [2, 2, 2], [1, 1, 1]]
