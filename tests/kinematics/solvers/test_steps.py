"""The articulated step against the dense one, and that against plain autodiff."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kinematics import HUMAN, GaussNewton, Problem, forward_kinematics, joints, per_angle, per_joint
from kinematics.costs import angle_springs, point_targets
from kinematics.runtime.xla import compiling_for
from kinematics.solvers.articulated import Articulated
from kinematics.solvers.dense import Dense
from kinematics.solvers.derivatives import expand
from kinematics.solvers.first_guess import first_guess
from kinematics.solvers.problem import Frames, moved
from kinematics.solvers.steps import StepRule
from tests.support import WITH_TIPS, error_mm, random_pose_of

FRAMES = 12
SENSED = ("spine_base", "knee_left")


@pytest.fixture
def double(quick_to_compile):
    with jax.enable_x64():
        yield


def noisy_problem(body, noise):
    """Targets beyond the limits, with a different full weight for each joint."""
    rng, shape = np.random.default_rng(0), (FRAMES, len(body.tree), 3)
    truth = random_pose_of(body, FRAMES, reach=1.2)
    targets = forward_kinematics(truth, skeleton=body) + noise * rng.normal(size=shape)
    roots = np.eye(3) + rng.normal(size=(*shape, 3)) / 4
    springs = angle_springs(
        shape, rng.normal(size=shape) / 9 * body.tree.movable, rng.uniform(1e-4, 1e-2, shape)
    )
    lengths = np.tile(body.bone_lengths, (FRAMES, 1))
    problem = Problem(body, Frames(lengths, point_targets(targets, roots @ roots.mT), springs))
    return truth._replace(angles=truth.angles.clip(*np.moveaxis(body.limits, -1, 0))), problem


@jax.jit
def both_steps(pose, problem, rule):
    def step(stepper):
        state, progress = stepper.step(stepper.enter(pose), rule)
        return stepper.leave(state), stepper.positions(state), progress

    return step(Articulated(problem)), step(Dense(problem))


def local_costs(*batch):
    """A camera, two orientation sensors and a goniometer, each with gaps."""
    rng = np.random.default_rng(1)
    pixels, turns, angles = (rng.normal(size=(*batch, *x)) for x in ((23, 2), (2, 3, 3), (2,)))
    pixels[..., 4, :] = pixels[..., 7, 0] = angles[..., 1] = np.nan
    return (
        per_joint(lambda p, seen: p[:2] / jnp.linalg.norm(p + 9) - seen / 9, pixels),
        per_joint(lambda p, r, seen: (r - seen + p) / 20, turns, joints=SENSED, rotation=True),
        per_angle(lambda angle, seen: (jnp.sin(angle) - seen) / 9, angles, angles="knee_flexion"),
    )


@pytest.mark.parametrize(
    ("body", "held", "costs", "platform"),
    [
        (HUMAN, (), local_costs(FRAMES), "cpu"),
        (WITH_TIPS, (0, 1), (), "cpu"),
        (HUMAN, (), (), "gpu"),
    ],
    ids=["local costs", "tips, torso held", "an accelerator's form"],
)
def test_a_gauss_newton_step_equals_the_dense_one_at_limits_and_under_damping(
    body, held, costs, platform, double
):
    start, problem = noisy_problem(body, 0.05)
    at_limit = (start.angles[..., None] == body.limits).any(-1) & body.tree.movable
    assert at_limit.any((1, 2)).mean() > 0.8
    rule = StepRule(jnp.zeros(FRAMES), jnp.logspace(-6, 0, FRAMES))
    with compiling_for(platform):
        ours, dense = both_steps(start, replace(problem.with_costs(*costs), held=held), rule)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-7), ours, dense)
    assert np.array_equal(ours[0].angles[:, 1], start.angles[:, 1]) == bool(held)


def test_newton_steps_agree_near_the_minimum_and_converge_quadratically(double):
    start, problem = noisy_problem(HUMAN, 0.02)
    best = jax.jit(GaussNewton(tolerance=1e-10))(start, problem).pose
    inside = (HUMAN.limits[..., 0] < best.angles) & (best.angles < HUMAN.limits[..., 1])
    near = best._replace(angles=best.angles + 1e-6 * inside)
    for curvature, is_quadratic in ((1.0, True), (0.0, False)):
        for pose, *_ in both_steps(
            near, problem, StepRule(jnp.full(FRAMES, curvature), jnp.full(FRAMES, 1e-14))
        ):
            assert (np.abs(pose.angles - best.angles).max() < 1e-8) == is_quadratic


def test_the_expansion_is_the_costs_own_gradient_and_hessian(double):
    def curved(pose, positions):
        return jnp.sin(5 * positions[joints("hand")]) * pose.angles[5, 0] + pose.root_rotation[0]

    start, problem = noisy_problem(HUMAN, 0.05)
    pose, frames = jax.tree.map(lambda x: x[0], (start, problem.frames))
    problem = problem.at(frames).with_costs(curved, *local_costs())

    def cost(change):
        return problem.cost(moved(pose, change, HUMAN))

    _, gradient, gauss_newton, curvature = jax.jit(expand)(pose, problem)
    np.testing.assert_allclose(gradient, jax.jit(jax.grad(cost))(jnp.zeros(41)), atol=1e-10)
    np.testing.assert_allclose(
        gauss_newton + curvature, jax.jit(jax.hessian(cost))(jnp.zeros(41)), atol=1e-9
    )


@pytest.mark.parametrize("lost", [(), ("hip", "knee", "ankle", "foot"), ("elbow_left", "head")])
def test_the_first_guess_is_near_even_with_joints_lost(lost):
    truth = random_pose_of(HUMAN, 50, reach=0.4)
    points, known = forward_kinematics(truth), ~HUMAN.tree.mask("spine_base", *lost)
    guess = jax.jit(first_guess)(
        jnp.where(known[:, None], points, jnp.nan), np.tile(known, (50, 1)), HUMAN
    )
    assert np.median(error_mm(forward_kinematics(guess), points)[:, known]) < 25
