import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.simulation import as_kinect25, film, pose_angles
from encoders import STREAMS, average_bodies, estimate_up, jea_image, jedm_image, paper_angles
from encoders.clip import COLUMN_COUNT, unpack
from encoders.motion_images import ENCODED_JOINTS
from kinematics import ANGLE_INDEX, AXES, HEALTHY_LIMITS, Joint
from kinematics.model.rotations import from_euler
from tests.support import random_angles, spoiled, take


def images(points):
    recording = bioskel.read(as_kinect25(points), layout="kinect25", up="y")
    return bioskel.encode(recording, bioskel.recover(recording))


@pytest.mark.parametrize("handedness", [1, -1])
def test_images_do_not_change_when_the_camera_moves(handedness):
    camera = Rotation.from_euler("yxz", [130, 20, -10], degrees=True).as_matrix() * [
        handedness,
        1,
        1,
    ]
    here, there = images(spoiled()), images(spoiled() @ camera.T + [1, -2, 3])
    assert here["jea"].shape == (56, 48, 3) and here["jedm"].shape == (210, 48)
    for name in here:
        assert np.ptp(here[name], axis=0 if name == "mcstv" else 1).max() > 0.1
        np.testing.assert_allclose(here[name], there[name], atol=3e-3)


def test_jea_rows_hold_gravity_angles_and_hands():
    angles = np.zeros((1, 23, 3))
    angles[0, *ANGLE_INDEX["spine_flexion"]] = HEALTHY_LIMITS[ANGLE_INDEX["spine_flexion"]][1]
    column = jea_image(angles, [[0, 0, -9.8]], [[2, 3]], HEALTHY_LIMITS)[:, 0]
    np.testing.assert_allclose(
        column[:4], [[0, 0, 0.5], [0, 0.5, 0], [0, 0, 0], [0, 0, 1]], atol=1e-6
    )
    np.testing.assert_array_equal(column[-2:], [[0, 1, 0], [1, 0, 0]])
    assert np.isfinite(column).all()


def test_jedm_is_distance_over_height():
    points = take()
    expected = np.linalg.norm(points[:, Joint.SPINE_MID] - points[:, Joint.SPINE_BASE], axis=-1) / 2
    np.testing.assert_allclose(jedm_image(points, np.full(48, 2.0))[0], expected, atol=1e-6)


def test_two_people_are_averaged_only_where_both_are_there():
    both = np.array([0.2, 0.6])[:, None, None, None] * np.ones((2, 1, 3, 1))
    mean = average_bodies(both, np.array([[True, True, False], [True, False, False]]))
    np.testing.assert_allclose(mean.ravel(), [0.4, 0.2, 0.0], atol=1e-6)


def test_gravity_comes_from_the_body_unless_it_lies_throughout():
    y, tilt = np.array([0.0, 1, 0]), Rotation.from_euler("x", 15, degrees=True).as_matrix()
    assert estimate_up(take("bow") @ tilt.T, y) @ tilt @ y > np.cos(np.radians(4))
    np.testing.assert_array_equal(estimate_up(take("wave")[..., [1, 0, 2]], y), y)


@pytest.mark.parametrize(
    ("name", "degrees", "expected", "shares"),
    [
        ("knee_flexion_left", 95, (0, 95, 0), (0, 120 / 190, 0)),
        ("elbow_flexion_right", 140, (0, -140, 0), (0, 20 / 185, 0)),
        ("hip_flexion_left", 120, (0, -120, 0), (55 / 140, 50 / 240, 70 / 155)),
        ("hip_abduction_right", 30, (-30, 0, 0), (55 / 140, 170 / 240, 85 / 155)),
    ],
)
def test_the_papers_angles_are_scaled_by_the_joints_limits(name, degrees, expected, shares):
    angles, joint = pose_angles({name: degrees}, 1), ANGLE_INDEX[name][0]
    np.testing.assert_allclose(np.degrees(paper_angles(angles)[0, joint]), expected, atol=1e-3)
    clip = unpack(np.ones((1, COLUMN_COUNT)))._replace(angles=angles, limits=HEALTHY_LIMITS)
    row = 3 + 3 * ENCODED_JOINTS.tolist().index(joint)
    np.testing.assert_allclose(
        STREAMS["jea-xyz"](clip)[row : row + 3, 0].sum(-1), shares, atol=1e-4
    )


def test_the_papers_angles_are_the_same_rotations():
    angles = jnp.asarray(random_angles(np.random.default_rng(0), 50))
    np.testing.assert_allclose(
        from_euler(paper_angles(angles), np.eye(3)), from_euler(angles, AXES), atol=1e-4
    )


def test_raw_streams_owe_nothing_to_recovery():
    recording, names = bioskel.read(as_kinect25(spoiled())), ["jedm-raw", "coordinates-raw", "jedm"]
    other = bioskel.recover(as_kinect25(1.2 * take("kick")))
    own, given = (bioskel.encode(recording, x, names) for x in (bioskel.recover(recording), other))
    assert [np.array_equal(own[name], given[name]) for name in names] == [True, True, False]


def test_gravity_is_found_for_someone_seated_throughout():
    seated = film(pose_angles({"hip_flexion": 90, "knee_flexion": 90}, 10))
    y = np.array([0.0, 1.0, 0.0])
    assert estimate_up(seated, y) @ y > np.cos(np.radians(5))
