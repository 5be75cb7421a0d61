import re

import jax
import jax.flatten_util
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
    Descent,
    GaussNewton,
    fit,
    forward_kinematics,
    gauss_newton,
    joints,
    limits_from_degrees,
    make_objective,
    recovery_loss,
)
from kinematics.objective import moved, no_change
from kinematics.skeleton import MOVABLE
from tests.support import assert_valid_motion, error_mm, random_angles

LENGTHS = ADULT_BONE_LENGTHS
FRAMES = 200


def noisy_poses(noise, frames=FRAMES, reach=0.7):
    rng = np.random.default_rng(0)
    points = film(random_angles(rng, frames, reach=reach), rng.uniform(0, 7, frames))
    return points + noise * rng.normal(size=points.shape)


def test_exact_poses_come_back():
    truth = noisy_poses(0.0)
    assert error_mm(forward_kinematics(fit(truth, LENGTHS), LENGTHS), truth).mean() < 1


@pytest.mark.parametrize("limits", [HEALTHY_LIMITS, AAOS_LIMITS])
def test_limits_and_bones_hold_for_any_targets(limits):
    targets = noisy_poses(0.3)
    targets[0], targets[1], targets[2, ::2] = np.nan, 0.0, np.nan
    pose = fit(targets, LENGTHS, limits=limits)
    assert_valid_motion(np.asarray(forward_kinematics(pose, LENGTHS)), pose.angles, limits)


def test_batch_equals_loop():
    targets = noisy_poses(0.02)
    batch = fit(targets, LENGTHS)
    for frame in (0, 127, 128, FRAMES - 1):
        np.testing.assert_allclose(
            fit(targets[frame], LENGTHS).angles, batch.angles[frame], atol=2e-3
        )


def test_a_step_solves_the_dense_normal_equations(monkeypatch):
    monkeypatch.setattr(gauss_newton, "_TENSION_DAMPING", 0.0)
    with jax.enable_x64():
        points = noisy_poses(0.0, 1, reach=0.4)[0]
        pose = fit(points, LENGTHS, solver=GaussNewton(0))
        rng = np.random.default_rng(1)
        objective = make_objective(
            points + rng.normal(size=(23, 3)) / 200, LENGTHS, rng.uniform(0.5, 1, 23)
        )
        start, unravel = jax.flatten_util.ravel_pytree(no_change(pose))

        def residuals(flat):
            there = moved(pose, unravel(flat * np.r_[np.ones(6), MOVABLE.ravel()]))
            miss = forward_kinematics(there, LENGTHS) - objective.targets
            parts = (
                jnp.sqrt(objective.weights)[:, None] * miss,
                jnp.sqrt(objective.stiffness) * there.angles,
            )
            return jnp.concatenate(parts).ravel()

        jacobian = jax.jit(jax.jacfwd(residuals))(start)
        # The pelvis's six freedoms are damped like the hinges.
        system = jacobian.T @ jacobian + gauss_newton._DAMPING * np.eye(len(start))
        expected = moved(pose, unravel(-np.linalg.solve(system, jacobian.T @ residuals(start))))
        wide = np.broadcast_to([-9.0, 9.0], (23, 3, 2))
        stepped = jax.jit(GaussNewton(1))(pose, objective, wide)
    for ours, dense in zip(stepped, expected, strict=True):
        np.testing.assert_allclose(ours, dense, atol=1e-9)


def test_any_optax_optimizer_descends_to_the_same_loss():
    targets = noisy_poses(0.02, 16)
    adam = Descent(optax.adam(optax.cosine_decay_schedule(0.03, 300)), 300)
    objective = make_objective(targets, LENGTHS)
    pose = fit(targets, LENGTHS, limits=AAOS_LIMITS, solver=adam)
    assert_valid_motion(np.asarray(forward_kinematics(pose, LENGTHS)), pose.angles, AAOS_LIMITS)
    newton = fit(targets, LENGTHS, limits=AAOS_LIMITS, solver=GaussNewton(30))
    losses = [float(recovery_loss(each, objective).mean()) for each in (pose, newton)]
    assert losses[0] == pytest.approx(losses[1], rel=0.05)


@pytest.mark.parametrize("knee_limit", [160, 40])
def test_implicit_gradients_match_finite_differences(knee_limit):
    bent = {"knee_flexion": 60, "elbow_flexion": 70, "hip_flexion": 30, "spine_flexion": 10}
    targets = film(pose_angles(bent, 2), np.array([0.0, 2.0]))
    targets += np.random.default_rng(0).normal(size=targets.shape) / 200
    lost = np.zeros((2, 23, 1))
    lost[1, joints("hand_left")] = np.nan
    limits = limits_from_degrees({"knee_flexion": (0, knee_limit)}, HEALTHY_LIMITS).astype(float)

    @jax.jit
    def recovered(targets, lengths, weights, limits):
        pose = fit(
            targets + lost,
            lengths,
            weights,
            jnp.where(MOVABLE[..., None], limits, 0),
            GaussNewton(400),
        )
        return pose.angles, forward_kinematics(pose, lengths)

    with jax.enable_x64():
        arguments = (targets, LENGTHS, np.ones(23), limits)
        knee = ANGLE_INDEX["knee_flexion_left"]
        assert (recovered(*arguments)[0][0][knee] == limits[knee][1]) == (knee_limit == 40)
        check_grads(recovered, arguments, 1, ("fwd", "rev"), eps=1e-6, atol=1e-4, rtol=1e-4)


def test_the_gradient_keeps_nothing_from_the_steps():
    def saved_values(steps):
        def pullback(targets):
            return jax.vjp(lambda t: fit(t, LENGTHS, solver=GaussNewton(steps)).angles, targets)[1]

        shapes = jax.eval_shape(pullback, jnp.zeros((4, 23, 3)))
        return sum(leaf.size for leaf in jax.tree.leaves(shapes))

    assert saved_values(500) == saved_values(2) > 0


def test_no_matrix_product_is_left_at_a_precision_that_would_stretch_bones():
    program = jax.jit(lambda t: forward_kinematics(fit(t, LENGTHS), LENGTHS))
    text = program.lower(jnp.zeros((4, 23, 3))).as_text()
    products = re.findall(r"dot_general.*", text)
    assert products and all("HIGHEST" in product for product in products)
    assert "f64" not in text


def test_a_bad_limit_names_the_angle():
    with pytest.raises(ValueError, match="'knee'.*knee_flexion"):
        limits_from_degrees({"knee": (0, 90)}, HEALTHY_LIMITS)
    with pytest.raises(ValueError, match=r"knee_flexion: \[90, 0\]"):
        limits_from_degrees({"knee_flexion": (90, 0)}, HEALTHY_LIMITS)
