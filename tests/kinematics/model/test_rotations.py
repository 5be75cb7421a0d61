import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinematics import (
    HUMAN,
    Pose,
    Skeleton,
    from_axis_angle,
    from_quaternion,
    local_rotations,
    pose_from_rotations,
    to_axis_angle,
    to_quaternion,
)

pytestmark = pytest.mark.usefixtures("quick_to_compile")

RNG = np.random.default_rng(0)
DIRECTIONS = np.r_[np.eye(3), Rotation.random(7, rng=RNG).apply([1, 0, 0])]
VECTORS = np.array([0, 1e-7, 1e-3, 1, 3, np.pi - 1e-4])[:, None, None] * DIRECTIONS
TURNS = Rotation.from_rotvec(VECTORS.reshape(-1, 3))
MATRICES = TURNS.as_matrix().reshape(6, 10, 3, 3)
COUNT = 50


def with_hinges(**hinges):
    body = Skeleton.rooted_at("root")
    for joint, axes in hinges.items():
        body = body.with_joint(joint, "root", (0, 0, 1), 1.0)
        for k, axis in enumerate(axes):
            body = body.with_hinge(joint, f"{joint}{k}", axis, (10, 70))
    return body


ODD = with_hinges(
    slanted=[(1, 0, 0), (1, 2, 0), (1, 1, 3)],
    repeated=[(0, 0, 1), (1, 0, 0), (0, 0, 1)],
    pair=[(0, 1, 1), (0, 0, -1)],
)


def by_scipy(angles, skeleton):
    a, b, c = (
        Rotation.from_rotvec((angles[..., k, None] * skeleton.axes[:, k]).reshape(-1, 3))
        for k in range(3)
    )
    return (a * b * c).as_matrix().reshape(*angles.shape, 3)


def within_limits(skeleton):
    low, high = np.moveaxis(skeleton.limits, -1, 0)
    return np.random.default_rng(1).uniform(low, high, (COUNT, *low.shape))


def test_conversions_agree_with_scipy_from_zero_to_a_half_turn():
    quaternions = TURNS.as_quat(canonical=True).reshape(6, 10, 4)
    np.testing.assert_allclose(to_quaternion(MATRICES), quaternions, atol=1e-6)
    np.testing.assert_allclose(from_quaternion(-3 * quaternions), MATRICES, atol=1e-6)
    np.testing.assert_allclose(to_axis_angle(MATRICES), VECTORS, atol=1e-6)
    np.testing.assert_allclose(from_axis_angle(VECTORS), MATRICES, atol=1e-6)


def test_the_round_trip_has_the_identity_for_its_jacobian_even_at_the_ends():
    jacobian = jax.jit(jax.vmap(jax.jacrev(lambda x: to_axis_angle(from_axis_angle(x)))))
    assert abs(jacobian(VECTORS.reshape(-1, 3)) - np.eye(3)).max() < 1e-4


@pytest.mark.parametrize("skeleton", [HUMAN, ODD], ids=["human", "odd axes"])
def test_a_pose_within_its_limits_comes_back_from_its_rotations(skeleton):
    angles, root = within_limits(skeleton), Rotation.random(COUNT, rng=2).as_matrix()
    pose = Pose(np.ones((COUNT, 3)), root, angles)
    expected = by_scipy(angles, skeleton)
    expected[:, 0] = root
    np.testing.assert_allclose(local_rotations(pose, skeleton), expected, atol=1e-5)
    for found, own in zip(pose_from_rotations(expected, np.ones(3), skeleton), pose, strict=True):
        np.testing.assert_allclose(found, own, atol=1e-4)


def test_each_joint_makes_the_nearest_rotation_that_it_can():
    wanted = Rotation.random(COUNT * 23, rng=3).as_matrix().reshape(COUNT, 23, 3, 3)
    # The shoulders, at and beside gimbal lock.
    locked = np.zeros((6, 23, 3)) + [0.4, np.pi / 2, -0.7]
    locked[..., 1] -= np.array([0, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3])[:, None]
    wanted[:6] = by_scipy(locked, HUMAN)
    angles = np.array(pose_from_rotations(wanted, np.ones(3), HUMAN).angles, float)
    assert not angles[:, ~HUMAN.tree.movable].any()

    def miss(angles):
        return np.linalg.norm(by_scipy(angles, HUMAN) - wanted, axis=(-2, -1))

    assert miss(angles)[:, HUMAN.tree.movable.all(-1)].max() < 1e-5
    for scale in np.geomspace(0.01, 3, 20):
        others = angles + scale * RNG.normal(size=angles.shape) * HUMAN.tree.movable
        assert (miss(others) > miss(angles) - 1e-5).all()


def test_the_way_back_has_finite_gradients_at_rest_gimbal_lock_and_half_turns():
    # At rest, the joint whose first and third axes are the same is in gimbal lock.
    turns = Rotation.from_rotvec(np.pi * np.r_[np.zeros((1, 3)), np.eye(3)]).as_matrix().round()
    gradient = jax.jit(jax.grad(lambda x: pose_from_rotations(x, None, ODD).angles.sum()))
    assert np.isfinite(gradient(turns[:, None].repeat(4, 1))).all()


def test_a_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"\(5, 24, 3\); expected \(\.\.\., 23, 3, 3\)"):
        pose_from_rotations(np.zeros((5, 24, 3)))
    with pytest.raises(ValueError, match=r"\(5, 3\); expected \(\.\.\., 4\)"):
        from_quaternion(np.zeros((5, 3)))
