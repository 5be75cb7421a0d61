"""Clinical angles, and the floor, on simulated poses."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.simulation import as_kinect25, film, pose_angles
from kinematics import joints
from tests.support import plumb, stroll, take, with_arms

RISE = np.linspace(0, 180, 91)


def shoulders(recovered, way):
    return np.concatenate(
        [recovered.degrees(f"shoulder_{way}_{side}") for side in ("left", "right")]
    )


@pytest.mark.parametrize(
    ("way", "other", "swing"),
    [
        ("abduction", "flexion", RISE),
        ("flexion", "abduction", RISE),
        ("flexion", "abduction", -RISE / 3),
    ],
)
def test_an_arm_raised_in_a_plane_reads_as_a_goniometer_does(way, other, swing):
    recovered = bioskel.recover(with_arms(swing, way))
    np.testing.assert_allclose(shoulders(recovered, way), [swing, swing], atol=2)
    assert abs(shoulders(recovered, other)).max() < 3
    assert abs(shoulders(recovered, "internal_rotation")).max() < 4


@pytest.mark.parametrize("abduction", [0, 90])
@pytest.mark.parametrize("twist", [-85, 70])
def test_the_aaos_limits_allow_a_legal_rotation(abduction, twist):
    recovered = bioskel.recover(with_arms(np.full(5, abduction), "abduction", twist), limits="aaos")
    np.testing.assert_allclose(shoulders(recovered, "internal_rotation"), twist, atol=2)


def test_the_trunk_and_pelvis_read_against_gravity_under_a_tilted_camera(tmp_path):
    lean = np.r_[np.zeros(20), np.linspace(0, 40, 30)]
    points = plumb(film(pose_angles({"hip_flexion": lean}, 50)))
    points -= points[:, joints("hip")].mean(1, keepdims=True)
    points = points @ Rotation.from_euler("x", 20 - lean[:, None], degrees=True).as_matrix().mT
    bioskel.save(bioskel.recover(as_kinect25(points + [1, 2, 3])), tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    np.testing.assert_allclose(table[["trunk_flexion", "pelvis_tilt"]].T, [lean, lean], atol=2.5)
    assert abs(table[["trunk_bend", "pelvis_obliquity", "pelvis_rotation"]]).max(axis=None) < 1
    assert table["shoulder_abduction_left_uncertainty"].between(0, 3).all()


def test_the_zero_hides_neither_an_exercise_nor_a_difference_between_the_sides():
    nod = 50 * np.sin(np.pi * np.clip(np.arange(120) / 50 - 0.4, 0, 2)) ** 2
    courses = {
        "neck_flexion": nod,
        "knee_flexion": 15,
        "hip_flexion": 15,
        "ankle_dorsiflexion_left": -20,
    }
    recovered = bioskel.recover(as_kinect25(plumb(film(pose_angles(courses, 120)))))
    np.testing.assert_allclose(recovered.degrees("neck_flexion")[0], nod, atol=2)
    np.testing.assert_allclose(recovered.degrees("hip_flexion_left"), 15, atol=1)
    sides = [recovered.degrees(f"ankle_dorsiflexion_{side}") for side in ("left", "right")]
    np.testing.assert_allclose(np.subtract(*sides), -20, atol=1)


@pytest.mark.parametrize("truth", [take(frames=90), stroll()], ids=["a squat", "a walk"])
def test_hip_centred_input_gets_its_travel_from_the_feet(truth):
    centred = (truth - truth[:, joints("hip")].mean(1, keepdims=True)) * [1, -1, -1]
    found, true = (
        bioskel.recover(as_kinect25(x)).body_angles[0].upright.positions for x in (centred, truth)
    )
    assert abs(found[..., 2].min(-1)).max() < 0.01
    np.testing.assert_allclose(found[..., 2], true[..., 2], atol=0.03)
    if (way := np.ptp(true[:, 0, 0])) > 1:
        assert np.ptp(found[:, 0, 0]) == pytest.approx(way, rel=0.15)
    else:
        assert np.ptp(found[:, joints("ankle"), :2].mean(1), axis=0).max() < 0.02
