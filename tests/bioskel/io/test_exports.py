from xml.etree.ElementTree import parse

import numpy as np
import pandas as pd
import pybvh
import pytest
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.io.finding import is_recovered
from bioskel.io.readers import read_tracks
from bioskel.simulation import as_kinect25, film, pose_angles
from kinematics import joints
from kinematics.model.clinical import continuous_zxy
from tests.support import spoiled, stroll, take, with_arms

AXES = {"y up": np.eye(3), "z up": np.eye(3)[[2, 0, 1]], "mirrored": np.diag([1, -1, 1])}


@pytest.fixture(params=AXES)
def recovered(request):
    return bioskel.recover(as_kinect25(spoiled() @ AXES[request.param].T))


BONES = {"Hips": "spine_base", "Spine1": "spine_mid", "Head": "head", "LeftArm": "shoulder_left"}
BONES |= {"RightHand": "wrist_right", "LeftLeg": "knee_left", "RightToeBase": "foot_right"}


def read_bvh(path):
    """By an independent reader: the rest pose's offsets, and each named joint's positions."""
    bvh = pybvh.read_bvh_file(path, world_up="+y")
    names = [node.name for node in bvh.nodes]
    offsets = {node.name: np.array(node.offset) for node in bvh.nodes}
    return offsets, bvh.node_positions()[:, [names.index(name) for name in BONES]]


def test_bvh_is_our_motion_upright_from_a_t_pose(recovered, tmp_path):
    bioskel.save(recovered, tmp_path / "a.bvh")
    offsets, points = read_bvh(tmp_path / "a.bvh")
    upright = recovered.body_angles[0].upright.positions[:, joints(*BONES.values())]
    np.testing.assert_allclose(points, upright[..., [1, 2, 0]], atol=1e-4)
    assert points[0, 2, 1] > 1.5 and abs(np.median(points[:, -1, 1])) < 0.03
    for name, direction in (
        ("LeftHand", [1, 0, 0]),
        ("RightForeArm", [-1, 0, 0]),
        ("LeftFoot", [0, -1, 0]),
    ):
        np.testing.assert_allclose(
            offsets[name] / np.linalg.norm(offsets[name]), direction, atol=1e-4
        )
    assert offsets["LeftToeBase"][2] > 0.05


def test_the_inputs_axes_can_be_kept(command, tmp_path):
    np.save(tmp_path / "a.npy", as_kinect25(take()))
    for axes, is_kept in (("floor", False), ("input", True)):
        command("recover", tmp_path / "a.npy", "--out", tmp_path, "--format", "bvh", "--axes", axes)
        miss = abs(read_bvh(tmp_path / "a.bvh")[1] - take()[:, joints(*BONES.values())]).max()
        assert (miss < 0.005) == is_kept


def test_markers_and_coordinates_are_opensims(tmp_path):
    courses = {"hip_flexion_right": 40, "hip_abduction": 10, "knee_flexion_right": 70}
    courses |= {"hip_internal_rotation_right": 20, "spine_bend": 15, "elbow_flexion_left": 90}
    points = as_kinect25(film(pose_angles(courses, 5), heading=2.0))
    points[:, joints("hand")] = np.nan
    for ending in ("mot", "trc", "c3d"):
        bioskel.save(bioskel.recover(points, up="+y"), tmp_path / f"a.{ending}")
    row = pd.read_csv(tmp_path / "a.mot", sep="\t", skiprows=6).iloc[2]
    # The model's hips lie in front of its spine, which tips the trunk's line back by 2.5 degrees.
    expected = {"hip_flexion_r": 37.5, "hip_adduction_r": -10, "hip_adduction_l": -10}
    expected |= {
        "hip_rotation_r": 20,
        "knee_angle_r": 70,
        "lumbar_bending": -15,
        "elbow_flex_l": 90,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=2.5)
    assert abs(row["pelvis_rotation"]) < 3 and 0.85 < row["pelvis_ty"] < 1.05

    trc, c3d = (read_tracks(tmp_path / f"a.{ending}") for ending in ("trc", "c3d"))
    np.testing.assert_allclose(trc.points, c3d.points / 1000, atol=1e-5)
    hips = trc.points[0, 0, joints("hip")]
    assert hips[1, 2] - hips[0, 2] > 0.15 and np.isnan(trc.points[0, :, joints("hand")]).all()
    markers = {x.get("name"): x[0].text for x in parse(tmp_path / "a.markers.xml").iter("Marker")}
    assert markers["knee_left"] == "/bodyset/tibia_l" and set(markers) < set(trc.names)


@pytest.mark.parametrize("format", ["npz", "csv", "bvh", "trc", "c3d"])
def test_what_we_write_we_read_as_the_same_movement(recovered, format, tmp_path):
    bioskel.save(recovered, tmp_path / f"a.{format}")
    recording = bioskel.read(tmp_path / f"a.{format}")
    knees = [each.degrees("knee_flexion_left") for each in (recovered, bioskel.recover(recording))]
    np.testing.assert_allclose(*knees, atol=2)
    np.testing.assert_allclose(recording.times, recovered.times, atol=1e-5)
    assert is_recovered(tmp_path / f"a.{format}")
    if format in ("bvh", "trc", "c3d"):
        assert recording.up.tolist() == [0, 1, 0] and not recording.mirrored


def test_the_npz_alone_rebuilds_the_pose(recovered, tmp_path):
    bioskel.save(recovered, tmp_path / "a.npz")
    file = np.load(tmp_path / "a.npz")

    def frame(joint):
        if joint < 0:
            return file["root_rotation"][0, 20]
        a, b, c = Rotation.from_rotvec(
            file["angles"][0, 20, joint, :, None] * file["axes"][joint]
        ).as_matrix()
        return frame(file["parents"][joint]) @ a @ b @ c

    for joint, parent in list(enumerate(file["parents"]))[1:]:
        bone = frame(parent) @ file["rest_directions"][joint] * file["bone_lengths"][0, joint]
        np.testing.assert_allclose(
            np.subtract(*file["positions"][0, 20, [joint, parent]]), bone, atol=1e-5
        )
    for name, value in vars(bioskel.load_recovered(tmp_path / "a.npz")).items():
        np.testing.assert_array_equal(value, getattr(recovered, name))


def test_csv_has_degrees_and_leaves_an_absent_person_blank(tmp_path):
    people = np.stack([as_kinect25(spoiled()), as_kinect25(spoiled("kick") + 1)])
    people[1, :25] = np.nan
    bioskel.save(recovered := bioskel.recover(people), tmp_path / "a.csv")
    knee = pd.read_csv(tmp_path / "a.csv")["knee_flexion_left"].to_numpy().reshape(2, -1)
    expected = np.where(
        recovered.angle_measured[:, :, 13, 0], recovered.degrees("knee_flexion_left"), np.nan
    )
    np.testing.assert_allclose(knee, expected, atol=1e-3)
    assert np.isnan(knee[1, :25]).all() and 90 < knee[0].max() < 140
    bioskel.save(recovered, tmp_path / "a.bvh")
    assert (tmp_path / "a.body2.bvh").exists()


def test_an_arm_raised_past_level_keeps_its_coordinates(tmp_path):
    rise = 102 * np.sin(np.linspace(0, np.pi, 120)) ** 2
    points = with_arms(rise, "abduction") + np.random.default_rng(0).normal(0, 0.003, (120, 25, 3))
    bioskel.save(bioskel.recover(points), tmp_path / "a.mot")
    table = pd.read_csv(tmp_path / "a.mot", sep="\t", skiprows=6)
    np.testing.assert_allclose(table[["arm_add_r", "arm_add_l"]].T, [-rise, -rise], atol=3)
    assert abs(table[["arm_flex_r", "arm_flex_l", "arm_rot_r", "arm_rot_l"]]).max(axis=None) < 12


@pytest.mark.parametrize("seed", range(5))
def test_euler_angles_are_continuous_and_give_the_rotation(seed):
    """The middle angle passes gimbal lock, and the others wander."""
    wander = np.random.default_rng(seed).normal(0, 0.5, (300, 3)).cumsum(0)
    true = wander + np.linspace(0, 170, 300)[:, None] * [0, 1, 0]
    turns = Rotation.from_euler("ZXY", true, degrees=True)
    found = continuous_zxy(turns.as_matrix(), locked := np.radians(10))
    assert (Rotation.from_euler("ZXY", found) * turns.inv()).magnitude().max() < locked / 4
    np.testing.assert_allclose(np.degrees(found), true, atol=6)


@pytest.mark.parametrize("format", ["bvh", "c3d"])
def test_a_steady_clock_keeps_the_time_of_dropped_frames_and_pauses(format, tmp_path):
    frames = np.r_[:60, 60:120:2, 150:180]
    np.savez(tmp_path / "in.npz", positions=as_kinect25(stroll()[frames]), times=frames / 30)
    bioskel.save(bioskel.recover(tmp_path / "in.npz"), tmp_path / f"a.{format}")
    again = bioskel.recover(tmp_path / f"a.{format}")
    np.testing.assert_allclose(again.times, np.arange(180) / 30, atol=1e-4)
    found, true = (x.degrees("knee_flexion_left")[0] for x in (again, bioskel.recover(stroll())))
    np.testing.assert_allclose(
        found, np.where(abs(np.arange(180) - 134) < 16, np.nan, true), atol=3
    )


def test_a_pause_too_long_to_fill_is_refused(tmp_path):
    np.savez(tmp_path / "in.npz", positions=take(), times=np.r_[:24, 9e6 : 9e6 + 24] / 30)
    with pytest.raises(bioskel.InputError, match="cannot skip time"):
        bioskel.save(bioskel.recover(tmp_path / "in.npz"), tmp_path / "a.bvh")
