"""Recovery from measurements other than 3D joints. All are simulated."""

import jax
import numpy as np
import pytest

from bioskel.simulation import film, pose_angles
from kinematics import ANGLE_INDEX, Joint, Observation, per_angle, per_joint, recover
from tests.support import error_mm, observe

TURNS = np.array([np.eye(3), [[0, 0, -1], [0, 1, 0], [1, 0, 0]]])
PLACES = np.array([[0.0, 0, 0], [-3, 0, 3]])
TIMES = np.arange(90) / 30
BEND = 50 - 40 * np.cos(2 * TIMES)
TRUTH = film(pose_angles({"hip_flexion": BEND, "knee_flexion": BEND}, len(TIMES)))
KNEE = ANGLE_INDEX["knee_flexion_left"]


def project(point):
    seen = (TURNS * (point[..., None, :] - PLACES)[..., None, :]).sum(-1)
    return 1000 * seen[..., :2] / seen[..., 2:]


def from_keypoints(keypoints, scale=1.0, positions=None):
    scale = np.array([scale], np.float32)
    cost = per_joint(lambda point, seen: scale * (project(point) - seen), keypoints)
    return recover(Observation(positions, TIMES), costs=[cost])


@pytest.fixture
def keypoints():
    rng = np.random.default_rng(0)
    keypoints = rng.normal(project(TRUTH), 3)
    keypoints[rng.random(keypoints.shape[:3]) < 0.1] = np.nan
    return keypoints


def test_two_cameras_need_no_3d_joints_and_any_unit_serves(keypoints):
    in_pixels, in_metres = from_keypoints(keypoints), from_keypoints(keypoints, 0.003)
    assert error_mm(in_pixels.positions, TRUTH).mean() < 5
    assert error_mm(in_pixels.positions, in_metres.positions).mean() < 0.5


def test_a_joint_that_one_camera_sees_is_fitted_but_marked_as_inferred(keypoints):
    keypoints[20:70, Joint.ANKLE_LEFT, 0] = keypoints[20:70, Joint.FOOT_LEFT] = np.nan
    motion = from_keypoints(keypoints)
    assert error_mm(motion.positions, TRUTH)[20:70, Joint.ANKLE_LEFT].mean() < 15
    assert not motion.valid[20:70, Joint.ANKLE_LEFT].any() and motion.valid.mean() > 0.7


def test_one_camera_alone_is_refused(keypoints):
    keypoints[:, :, 1] = np.nan
    with pytest.raises(ValueError, match="keypoints need two cameras"):
        from_keypoints(keypoints)


def test_keypoints_sharpen_3d_joints(keypoints):
    noisy = np.random.default_rng(1).normal(TRUTH, 0.03)
    alone, both = recover(observe(noisy)), from_keypoints(keypoints, 0.01, noisy)
    assert error_mm(both.positions, TRUTH).mean() < 0.6 * error_mm(alone.positions, TRUTH).mean()


@pytest.mark.slow
def test_a_goniometer_alone_gives_its_angle_and_no_joint_counts_as_seen(quick_to_compile):
    readings = np.radians(np.random.default_rng(0).normal(BEND, 1))[:, None]
    readings[40:44] = np.nan
    cost = per_angle(jax.numpy.subtract, readings, angles=["knee_flexion_left"])
    motion = recover(Observation(None, TIMES), costs=[cost])
    assert abs(np.degrees(motion.angles[:, *KNEE]) - BEND).mean() < 1
    assert motion.present.all() and not motion.valid.any()
