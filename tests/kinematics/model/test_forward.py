import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.spatial.transform import Rotation

from bioskel.simulation import pose_angles
from kinematics import (
    ADULT_BONE_LENGTHS,
    ANGLE_INDEX,
    AXES,
    HUMAN,
    MIRROR,
    PARENTS,
    REST_DIRECTIONS,
    Joint,
    Pose,
    Skeleton,
    forward_kinematics,
    joints,
    rest_pose,
)
from kinematics.costs import point_targets
from kinematics.model.rotations import from_euler, to_xyz_euler
from tests.support import finish, random_angles

SINGULAR_POSES = {
    "rest": {},
    "straight limbs": {"shoulder_elevation": 70, "hip_flexion": 40, "hip_internal_rotation": 20},
    "the paper's gimbal lock": {"hip_flexion": 90, "knee_flexion": 90, "spine_flexion": 90},
    "our gimbal lock": {"hip_abduction": 90, "shoulder_horizontal_adduction": 90},
}


def random_pose(seed, *batch):
    rng = np.random.default_rng(seed)
    rotation = Rotation.from_rotvec(rng.normal(size=(*batch, 3))).as_matrix()
    return Pose(rng.normal(size=(*batch, 3)), rotation, random_angles(rng, *batch))


def placed(**degrees):
    pose = rest_pose()._replace(angles=pose_angles(degrees, 1)[0])
    return np.asarray(forward_kinematics(pose, ADULT_BONE_LENGTHS))


def scipy_positions(pose, joint):
    def frame(joint):
        if joint < 0:
            return Rotation.from_matrix(pose.root_rotation)
        a, b, c = (Rotation.from_rotvec(v) for v in pose.angles[joint, :, None] * AXES[joint])
        return frame(PARENTS[joint]) * a * b * c

    if PARENTS[joint] < 0:
        return pose.root_position
    bone = ADULT_BONE_LENGTHS[joint] * REST_DIRECTIONS[joint]
    return scipy_positions(pose, PARENTS[joint]) + frame(PARENTS[joint]).apply(bone)


@pytest.mark.parametrize("seed", range(3))
def test_matches_scipy_rotations(seed):
    pose = random_pose(seed)
    with jax.enable_x64():
        ours = forward_kinematics(pose, ADULT_BONE_LENGTHS)
    np.testing.assert_allclose(ours, [scipy_positions(pose, j) for j in Joint], atol=1e-12)


def test_each_joints_rotation_carries_its_childrens_bones():
    points, turns = forward_kinematics(random_pose(3, 4), rotations=True)
    bones = turns[:, PARENTS[1:]] @ (ADULT_BONE_LENGTHS[:, None] * REST_DIRECTIONS)[1:, :, None]
    np.testing.assert_allclose(points[:, 1:] - points[:, PARENTS[1:]], bones[..., 0], atol=2e-6)


def test_batch_equals_loop():
    poses = random_pose(0, 2, 3)
    batch = forward_kinematics(poses, ADULT_BONE_LENGTHS)
    for index in np.ndindex(2, 3):
        one = forward_kinematics(Pose(*(part[index] for part in poses)), ADULT_BONE_LENGTHS)
        np.testing.assert_allclose(batch[index], one, atol=1e-6)


def test_many_poses_and_their_gradients_equal_one_at_a_time():
    poses, lengths = random_pose(0, 300), ADULT_BONE_LENGTHS * np.linspace(1, 2, 300)[:, None]

    def loss(pose, lengths):
        return (forward_kinematics(pose, lengths) ** 2).sum()

    for function in (forward_kinematics, jax.jit(jax.grad(loss, 1))):
        np.testing.assert_allclose(
            function(poses, lengths), jax.vmap(function)(poses, lengths), atol=1e-4
        )


@pytest.mark.parametrize("name", ["random", *SINGULAR_POSES])
def test_gradients_match_finite_differences(name):
    pose = random_pose(1)
    if name != "random":
        pose = Pose(np.zeros(3), np.eye(3), pose_angles(SINGULAR_POSES[name], 1)[0])
    targets = np.random.default_rng(0).normal(size=(23, 3))
    lost = np.isin(list(Joint), joints("elbow", "head"))[:, None]

    @jax.jit
    def loss(pose, lengths, targets, weights):
        pulls = point_targets(targets + np.where(lost, np.nan, 0), weights)
        return (pulls(pose, forward_kinematics(pose, lengths)) ** 2).sum()

    with jax.enable_x64():
        checked = {"order": 1, "modes": ("fwd", "rev"), "eps": 1e-6, "atol": 1e-7, "rtol": 1e-7}
        check_grads(forward_kinematics, (pose, ADULT_BONE_LENGTHS), **checked)
        check_grads(loss, (pose, ADULT_BONE_LENGTHS, targets, np.ones(23)), **checked)


def test_the_pelvis_is_rigid_and_the_triple_joint_is_one_point():
    points = np.asarray(forward_kinematics(random_pose(2), ADULT_BONE_LENGTHS))
    left, right, spine = points[joints("hip", "spine_mid")] - points[Joint.SPINE_BASE]
    opening = np.arccos(left @ right / np.linalg.norm(left) / np.linalg.norm(right))
    assert np.degrees(opening) == pytest.approx(150, abs=0.01)
    np.testing.assert_allclose([left @ spine, right @ spine], 0, atol=1e-6)
    np.testing.assert_array_equal(points[joints("girdle")], points[[Joint.SPINE_SHOULDER] * 2])


@pytest.mark.parametrize(
    ("angle", "joint", "direction"),
    [
        ("knee_flexion", "ankle_left", [-1, 0, 0]),
        ("hip_flexion", "knee_left", [1, 0, 0]),
        ("hip_abduction", "knee_left", [0, 1, 0]),
        ("hip_internal_rotation", "foot_left", [0, -1, 0]),
        ("ankle_dorsiflexion", "foot_left", [0, 0, 1]),
        ("elbow_flexion", "wrist_left", [1, 0, 0]),
        ("shoulder_elevation", "elbow_left", [0.7, 0.7, 0]),
        ("shoulder_horizontal_adduction", "elbow_left", [0.7, -0.7, 0]),
        ("girdle_elevation", "shoulder_left", [0, 0, 1]),
        ("spine_flexion", "head", [1, 0, 0]),
    ],
)
def test_angles_have_anatomical_signs_on_both_sides(angle, joint, direction):
    points = placed(**{angle: 10})
    step = (points - placed())[joints(joint)[0]]
    assert step @ direction > 0.8 * np.linalg.norm(step) > 0
    np.testing.assert_allclose(points[MIRROR] * [1, -1, 1], points, atol=1e-6)
    assert angle in ANGLE_INDEX or f"{angle}_right" in ANGLE_INDEX


@pytest.mark.parametrize("middle", [0.3, np.pi / 2])
def test_the_papers_convention_round_trips_even_at_gimbal_lock(middle):
    rotation = from_euler(jnp.array([0.4, middle, -1.1]), np.eye(3))
    expected = Rotation.from_euler("XYZ", [0.4, middle, -1.1]).as_matrix()
    np.testing.assert_allclose(rotation, expected, atol=1e-6)
    np.testing.assert_allclose(from_euler(to_xyz_euler(rotation), np.eye(3)), expected, atol=1e-5)


CHAIN = Skeleton.rooted_at("base").with_joint("tip", "base", (0, 0, 1), 0.5)


@pytest.mark.parametrize("body", [Skeleton.rooted_at("base"), CHAIN, HUMAN], ids=repr)
def test_tiny_bodies_empty_batches_and_unused_derivatives_compile(body):
    def heights(angles):
        pose = rest_pose(skeleton=body)._replace(angles=angles)
        return forward_kinematics(pose, skeleton=body)[..., -1, 2]

    def in_a_loop(angles):
        def step(state):
            return state[0] + 1, jax.jvp(heights, (state[1],), (angles,))[0] + angles

        return jax.lax.while_loop(lambda state: state[0] < 1, step, (0, angles))[1]

    rest = jnp.zeros((len(body.tree), 3))
    for mapped in (heights, jax.jit(jax.vmap(heights))):
        assert mapped(rest[None][:0]).shape == (0,)
    np.testing.assert_allclose(jax.jit(in_a_loop)(rest), heights(rest) + rest, atol=1e-6)


SPREAD_OVER_DEVICES = """
import jax, numpy as np
from kinematics import forward_kinematics, rest_pose
by_frame = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "frames"), jax.P("frames"))
for pose in (rest_pose(64), rest_pose(300)):
    spread = forward_kinematics(jax.device_put(pose, by_frame))
    np.testing.assert_allclose(spread, forward_kinematics(pose), atol=1e-6)
with jax.set_mesh(jax.make_mesh((2,), ("frames",))):
    explicit = forward_kinematics(jax.device_put(pose, jax.P("frames")))
np.testing.assert_allclose(explicit, spread, atol=1e-6)
print("equal")
"""


def test_poses_may_lie_on_several_devices(spawn):
    assert "equal" in finish(spawn("-c", SPREAD_OVER_DEVICES, JAX_NUM_CPU_DEVICES=2))
