"""Clinical angles, their zero, and the floor, on simulated poses."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.simulation import as_kinect25, film, pose_angles
from kinematics import Joint, joints
from tests.support import stroll, take

RISE = np.linspace(0, 180, 91)


def plumb(points):
    """The model's hips lie 2 cm in front of its spine. Here the spine stands over them."""
    legs = joints("hip", "knee", "ankle", "foot")
    points[:, legs] += points[:, :1] - points[:, joints("hip")].mean(1, keepdims=True)
    return points


def with_arms(swing, way, twist=0.0):
    """Both arms swung by so many degrees forward or sideways, with the elbows at a right angle."""
    points = plumb(film(pose_angles({"elbow_flexion": 90}, len(swing))))
    forward, left, up = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])
    for side, sign in (("left", 1), ("right", -1)):
        axis = -left if way == "flexion" else sign * forward
        turn = Rotation.from_rotvec(swing[:, None] * axis, degrees=True)
        turn *= Rotation.from_rotvec(-sign * twist * up, degrees=True)
        arm, shoulder = (
            joints(f"elbow_{side}", f"wrist_{side}", f"hand_{side}"),
            points[:, joints(f"shoulder_{side}")],
        )
        points[:, arm] = shoulder + (points[:, arm] - shoulder) @ turn.as_matrix().mT
    return as_kinect25(points)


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


def test_a_trackers_own_toes_and_spine_do_not_shift_the_zero():
    odd = take(frames=90)
    odd[:, Joint.SPINE_MID] += (
        0.08 * np.cross(odd[:, Joint.HIP_RIGHT] - odd[:, Joint.HIP_LEFT], [0, 1, 0]) / 0.155
    )
    odd[:, joints("foot"), 1] += 0.06
    read, true = (bioskel.recover(as_kinect25(x)) for x in (odd, take(frames=90)))
    assert np.degrees(read.angles[0, 0, [Joint.SPINE_MID, Joint.ANKLE_LEFT], 0]).min() > 20
    for name in (
        "spine_flexion",
        "hip_flexion_left",
        "ankle_dorsiflexion_left",
        "shoulder_flexion_left",
    ):
        assert abs(read.degrees(name) - true.degrees(name))[0, :5].max() < 4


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


def test_a_standing_trial_is_the_zero_and_is_stored_with_the_result(command, tmp_path):
    posture = {"knee_flexion_left": 12, "elbow_flexion": 20, "shoulder_elevation": 15}
    bent = posture | {"knee_flexion_left": 72}
    for name, courses in (("stand", posture), ("bent", bent), ("arms", {"shoulder_elevation": 90})):
        np.save(tmp_path / name, as_kinect25(film(pose_angles(courses, 30))))
    me = tmp_path / "me.json"
    assert command("calibrate", "--standing", tmp_path / "stand.npy", "--out", me)[0] == 0
    bioskel.save(bioskel.recover(tmp_path / "bent.npy", calibration=me), tmp_path / "out.npz")
    stored = bioskel.load_recovered(tmp_path / "out.npz")
    for name, expected in {
        "knee_flexion_left": 60,
        "elbow_flexion_right": 0,
        "shoulder_abduction_left": 0,
    }.items():
        np.testing.assert_allclose(stored.degrees(name), expected, atol=1)
    assert (
        "no standing trial"
        in command("calibrate", "--standing", tmp_path / "arms.npy", "--out", me)[2][0]
    )
    me.write_text(json.dumps(json.loads(me.read_text()) | {"standing_degrees": {"nee": 1}}))
    with pytest.raises(bioskel.InputError, match="no angle is named 'nee'"):
        bioskel.recover(tmp_path / "bent.npy", calibration=me)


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


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("msr-action3d", "a02_s0*_e01_skeleton3D.txt"), ("utd-mhad", "a3_s*_t1_skeleton.mat")],
)
def test_real_people_stand_with_their_ankles_near_zero(real_data, name, pattern):
    results = [bioskel.recover(path) for path in sorted(real_data(name).rglob(pattern))[:5]]
    for angle in ("ankle_dorsiflexion_left", "ankle_dorsiflexion_right", "spine_flexion"):
        assert abs(np.median([np.median(each.degrees(angle)) for each in results])) < 10
