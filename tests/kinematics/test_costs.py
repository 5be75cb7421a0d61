"""Costs on single joints and angles, and sites."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

from kinematics import (
    HUMAN,
    GaussNewton,
    fit,
    forward_kinematics,
    per_angle,
    per_joint,
    rest_pose,
    solve,
)
from kinematics.solvers.closures import open_costs, position_residuals
from tests.support import random_pose_of

pytestmark = pytest.mark.usefixtures("quick_to_compile")


def two_views(position, seen, sigma):
    return (jnp.stack([position[:2], position[1:]]) - seen) / sigma, position[0]


def masks_by_itself(position, seen, sigma):
    views, other = two_views(position, seen, sigma)
    return jnp.where(jnp.isnan(views), 0, views), other


@pytest.mark.parametrize("function", [two_views, masks_by_itself])
def test_missing_data_costs_nothing_and_leaves_gradients_finite(function):
    seen, sigma, positions = np.full((3, 2, 2), 5.0), np.full(3, 2.0), jnp.full((23, 3), 3.0)
    seen[1, 0] = seen[2] = sigma[2] = np.nan

    @jax.jit
    def residuals(positions, seen, sigma, scale):
        cost = per_joint(
            lambda p, *x: function(scale * p, *x), seen, sigma, joints=("head", "knee")
        )
        return position_residuals(*open_costs([cost], HUMAN, ()), positions)

    expected = np.zeros((23, 5))
    expected[HUMAN.joints("head", "knee_left")] = [[-1, -1, -1, -1, 3], [0, 0, -1, -1, 3]]
    np.testing.assert_allclose(residuals(positions, seen, sigma, 1.0), expected)
    gradient = jax.jit(jax.grad(lambda x: (residuals(*x) ** 2).sum()))
    gradients = gradient((positions, seen, sigma, 1.0))
    assert all(np.isfinite(x).all() for x in gradients)
    np.testing.assert_array_equal(gradients[1] == 0, np.isnan(seen))


def test_a_site_is_paired_follows_its_bone_and_ignores_bone_lengths():
    body = HUMAN.with_site("heel", "ankle", (-0.05, 0.01, -0.06))
    assert body.tree.is_site.tolist() == [False] * 23 + [True] * 2
    pose = rest_pose(skeleton=body)
    pose = pose._replace(angles=pose.angles + 0.3 * body.tree.movable)
    points, turns = forward_kinematics(pose, 2 * body.bone_lengths, body, rotations=True)
    ankles, offsets = body.joints("ankle"), np.array([[-5, 1, -6], [-5, -1, -6]]) / 100
    expected = points[ankles] + (turns[ankles] @ offsets[..., None])[..., 0]
    np.testing.assert_allclose(points[23:], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        (per_joint(two_views, np.zeros((4, 2, 23))), r"\(4, 2, 23\); it must start with \(4, 23\)"),
        (per_joint(two_views, joints="heel"), "no joint is named 'heel'"),
        (per_joint(two_views, joints=("knee", "knee_left")), "twice"),
        (per_angle(jnp.sin, angles="knee"), "no angle is named 'knee'.*knee_flexion"),
        (per_angle(jnp.add, np.zeros(4), angles="knee_flexion"), r"start with \(4, 2\)"),
    ],
)
def test_mistakes_in_costs_are_named(cost, message):
    with pytest.raises(ValueError, match=message):
        open_costs([cost], HUMAN, (4,))


def test_local_costs_settle_what_targets_cannot_with_right_gradients():
    """Lost: a hand, which a camera sees; a foot, with a sensor; and a head, with a goniometer."""

    def heeled(offset):
        return HUMAN.with_site("heel", "ankle_right", offset)

    body = heeled(offset := np.array([-0.05, 0.01, -0.06]))
    truth, nod = random_pose_of(body, 2, reach=0.4), body.tree.angle_index["head_flexion"]
    points, turns = map(np.float64, forward_kinematics(truth, skeleton=body, rotations=True))
    lost = np.where(body.tree.mask("hand_left", "foot_left", "foot_right", "head"), np.nan, 0)
    gap = np.array([[0, 0, 0], [0, 0, np.nan]])[:, None]

    @jax.jit
    def fitted(offset, hand, foot, angle):
        costs = [
            per_joint(lambda p, seen: jnp.sin(p) - seen, hand + gap, joints="hand_left"),
            per_joint(lambda _, r, seen: r - seen, foot, joints="ankle_left", rotation=True),
            per_angle(lambda a, seen: a**3 + a - seen, angle, angles="head_flexion"),
        ]
        options = {"costs": costs, "skeleton": heeled(offset), "solver": GaussNewton(300, 1e-10)}
        return fit(points + lost[:, None], stiffness=1e-6, **options).angles

    nods = truth.angles[:, *nod, None]
    hand, foot = points[:, body.joints("hand_left")], turns[:, body.joints("ankle_left")]
    with jax.enable_x64():
        arguments = offset, np.sin(hand), foot, nods**3 + nods
        error = abs(fitted(*arguments) - truth.angles)
        assert error[:, body.joints("ankle")].max() < 0.01 and error[:, *nod].max() < 1e-3
        noisy = tuple(x + 0.01 for x in arguments)
        check_grads(fitted, noisy, 1, ("rev",), eps=1e-6, atol=1e-4, rtol=1e-4)


def test_new_lengths_and_constants_compile_nothing(caplog):
    def knees(frames, goal, tolerance):
        def pull(angle, weight):
            return jnp.sum(weight * jnp.stack([angle - goal, angle - goal]))

        targets, weights = np.full((*frames, 23, 3), np.nan), np.ones((*frames, 2))
        cost = per_angle(pull, weights, angles="knee_flexion")
        solution = solve(targets, solver=GaussNewton(tolerance=tolerance), costs=[cost])
        return np.asarray(solution.pose.angles)[..., HUMAN.joints("knee"), 0]

    with jax.log_compiles():
        knees((3,), 0.3, 1e-3)
        caplog.clear()
        for frames, goal in (((), 0.5), ((0,), 0.6), ((3, 700), 0.7)):
            angles = knees(frames, goal, goal / 1e3)
            assert angles.shape == (*frames, 2) and np.allclose(angles, goal, atol=1e-3)
    assert "XLA compilation" not in caplog.text and "tracing" in caplog.text
