import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.test_util import check_grads

from bioskel.simulation import film, pose_angles
from kinematics import (
    AAOS_LIMITS,
    ADULT_BONE_LENGTHS,
    ANGLE_INDEX,
    HEALTHY_LIMITS,
    HUMAN,
    Descent,
    GaussNewton,
    Joint,
    Status,
    fit,
    forward_kinematics,
    joints,
    per_frame,
    solve,
)
from tests.support import assert_valid_motion, error_mm, random_angles

pytestmark = pytest.mark.usefixtures("quick_to_compile")
LENGTHS = ADULT_BONE_LENGTHS
FRAMES = 200
KNEE = ANGLE_INDEX["knee_flexion_left"]
ADAM = Descent(optax.adam(optax.cosine_decay_schedule(0.03, 400)), 400)


def noisy_poses(noise, frames=FRAMES, reach=0.7):
    rng = np.random.default_rng(0)
    points = film(random_angles(rng, frames, reach=reach), rng.uniform(0, 7, frames))
    return points + noise * rng.normal(size=points.shape)


def bent_poses():
    bent = {"knee_flexion": 60, "elbow_flexion": 70, "hip_flexion": 30, "spine_flexion": 10}
    targets = film(pose_angles(bent, 2), np.array([0.0, 2.0]))
    return targets + np.random.default_rng(0).normal(size=targets.shape) / 200


def test_exact_poses_come_back():
    truth = noisy_poses(0.0)
    assert error_mm(forward_kinematics(fit(truth, LENGTHS), LENGTHS), truth).mean() < 1


@pytest.mark.parametrize("limits", [HEALTHY_LIMITS, AAOS_LIMITS])
def test_limits_and_bones_hold_for_any_targets(limits):
    targets = noisy_poses(0.3)
    targets[0], targets[1], targets[2, ::2], targets[3, 2:] = np.nan, 0.0, np.nan, np.nan
    pose = fit(targets, LENGTHS, limits=limits)
    assert_valid_motion(np.asarray(forward_kinematics(pose, LENGTHS)), pose.angles, limits)


def test_a_frame_does_not_depend_on_its_batch():
    targets = noisy_poses(0.02)
    batch = fit(targets, LENGTHS)
    for frame in (0, 127, 128, FRAMES - 1):
        np.testing.assert_allclose(
            fit(targets[frame], LENGTHS).angles, batch.angles[frame], atol=2e-3
        )


def test_straight_noisy_limbs_converge_in_a_few_steps_and_say_so():
    targets = noisy_poses(0.03, reach=0.1)
    solution, limit = solve(targets, LENGTHS), fit(targets, LENGTHS, solver=GaussNewton(300, 0.0))
    assert solution.converged.mean() > 0.99 and solution.steps.mean() < 15
    worst = np.degrees(np.abs(solution.pose.angles - limit.angles)).max((1, 2))
    assert np.percentile(worst, 95) < 0.1
    early = solve(targets, LENGTHS, solver=GaussNewton(2))
    assert (early.status == Status.OUT_OF_STEPS).all() and (early.steps == 2).all()


def test_a_full_weight_lets_depth_count_less():
    truth = noisy_poses(0.0, reach=0.4)
    line = np.array([0.6, 0.0, 0.8])
    targets = truth + 0.04 * np.random.default_rng(1).normal(size=(FRAMES, 23, 1)) * line
    plain, weighted = (
        error_mm(forward_kinematics(fit(targets, LENGTHS, weights), LENGTHS), truth).mean()
        for weights in (1.0, np.eye(3) - 0.97 * np.outer(line, line))
    )
    assert weighted < 0.7 * plain


def stiff_knee(pose, positions):
    return 3 * (pose.angles[KNEE] - 0.2)


@pytest.mark.parametrize("solver", [GaussNewton(), ADAM], ids=["Gauss-Newton", "Adam"])
def test_no_solver_ignores_a_cost(solver):
    pose = fit(bent_poses(), LENGTHS, limits=AAOS_LIMITS, solver=solver, costs=[stiff_knee])
    np.testing.assert_allclose(pose.angles[:, *KNEE], 0.2, atol=0.01)
    assert_valid_motion(np.asarray(forward_kinematics(pose, LENGTHS)), pose.angles, AAOS_LIMITS)


def test_the_solvers_find_the_same_minimum():
    targets = noisy_poses(0.02, 16)
    placed = [
        forward_kinematics(fit(targets, LENGTHS, solver=solver), LENGTHS)
        for solver in (GaussNewton(), GaussNewton(dense=True), ADAM)
    ]
    assert np.median(error_mm(placed[1], placed[0])) < 0.01
    assert np.median(error_mm(placed[2], placed[0])) < 0.5


def test_a_cost_sees_what_it_closes_over_now_and_a_bad_one_is_reported():
    goal = np.zeros(2)

    def cost(pose, positions, scale):
        return scale * (pose.angles[KNEE] - jnp.sum(goal))

    for goal[0] in (0.3, 1.2):
        solution = solve(bent_poses(), costs=[per_frame(cost, np.array([5.0, np.nan]))])
        assert solution.pose.angles[0][KNEE] == pytest.approx(goal[0], abs=0.01)
    assert solution.status.tolist() == [Status.CONVERGED, Status.NOT_FINITE]


def test_implicit_gradients_match_finite_differences():
    lost = np.zeros((2, 23, 1))
    lost[1, joints("hand_left")] = np.nan

    @jax.jit
    def fitted(targets, lengths, weights, limits, stiffness):
        pose = fit(
            targets + lost,
            lengths,
            weights,
            limits,
            GaussNewton(tolerance=1e-10),
            stiffness=stiffness / 1e3,
        )
        return pose.angles, forward_kinematics(pose, lengths)

    with jax.enable_x64():
        limits = HUMAN.with_ranges({"knee_flexion_left": (0, 40)}).limits.astype(float)
        arguments = (bent_poses(), LENGTHS, np.tile(np.diag([1, 1, 0.3]), (23, 1, 1)), limits, 1.0)
        assert fitted(*arguments)[0][0][KNEE] == limits[KNEE][1]
        check_grads(fitted, arguments, 1, ("fwd", "rev"), eps=1e-6, atol=1e-5, rtol=1e-5)


def test_gradients_reach_a_cost_and_its_closure_even_inside_a_users_solver():
    @jax.jit
    def knees(targets, height, pull):
        def reach(pose, positions):
            return pull * (positions[Joint.KNEE_LEFT, 1] - height)

        def solver(start, problem):
            return GaussNewton(tolerance=1e-10)(start, problem.with_costs(reach))

        return fit(targets, solver=solver, costs=[stiff_knee]).angles

    with jax.enable_x64():
        check_grads(knees, (bent_poses(), -0.3, 0.5), 1, ("rev",), eps=1e-6, atol=1e-5, rtol=1e-5)


def test_the_gradient_keeps_nothing_from_the_steps():
    def saved_values(steps):
        def pullback(targets):
            return jax.vjp(lambda t: fit(t, LENGTHS, solver=GaussNewton(steps)).angles, targets)[1]

        shapes = jax.eval_shape(pullback, jnp.zeros((4, 23, 3)))
        return sum(leaf.size for leaf in jax.tree.leaves(shapes))

    assert saved_values(500) == saved_values(2) > 0


def test_nothing_is_left_to_a_matrix_unit_that_would_stretch_bones():
    program = jax.jit(lambda t: forward_kinematics(fit(t, LENGTHS), LENGTHS))
    text = program.lower(jnp.zeros((4, 23, 3))).as_text()
    assert "dot_general" not in text and "f64" not in text


def test_a_plain_fit_of_many_frames_equals_a_traced_one():
    targets = noisy_poses(0.02, 2100).reshape(3, 700, 23, 3)
    plain, traced = (forward_kinematics(f(targets)) for f in (fit, jax.jit(fit)))
    assert np.quantile(error_mm(plain, traced), 0.99) < 0.01
