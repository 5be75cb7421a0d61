"""An angle's zero is the tracker's, so a person's own posture shows in full."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.data.measured import ANGLE_NAMES
from bioskel.data.trackers import CONVENTIONS
from bioskel.simulation import as_kinect25, film, pose_angles
from kinematics import ANGLE_INDEX, Joint, joints
from tests.support import drifting, in_layout, plumb, stroll, take

# The trunk's angles follow from the spine's, and an arm's are given twice over.
DERIVED = ("trunk", "shoulder")


def mean_angles(points):
    recovered = bioskel.recover(drifting(points, slow=0))
    return pd.Series({name: recovered.degrees(name).mean() for name in ANGLE_NAMES}).dropna()


@pytest.mark.parametrize("tilt", [0, -15])
@pytest.mark.parametrize(
    "posture",
    [
        {"ankle_dorsiflexion_left": -25},
        {"ankle_dorsiflexion": -25},
        {"spine_flexion": 30, "neck_flexion": 25},
        {"spine_bend": 15},
        {"head_flexion": -20},
        {"girdle_elevation": 15, "girdle_protraction": 15},
        {"knee_flexion": 25},
        {"hip_flexion": 20},
        {"elbow_flexion_right": 70},
    ],
    ids=str,
)
def test_a_posture_changes_its_own_angle_by_its_size_and_no_other(posture, tilt):
    camera, arms = Rotation.from_euler("x", tilt, degrees=True), {"elbow_flexion": 40}
    usual, changed = (
        mean_angles(as_kinect25(plumb(stroll(**arms | x)) @ camera.as_matrix()))
        for x in ({}, posture)
    )
    added = np.degrees(pose_angles(posture, 1)[0])
    for name, change in (changed - usual).items():
        if name == "trunk_flexion" and not any(x.startswith("spine") for x in posture):
            assert abs(change) < 4
        elif not name.startswith(DERIVED):
            expected = added[ANGLE_INDEX[name]] if name in ANGLE_INDEX else 0
            assert change == pytest.approx(expected, abs=4), name


@pytest.mark.parametrize("name", ["neck_flexion", "ankle_dorsiflexion_left"])
def test_an_exercise_that_starts_at_its_extreme_keeps_its_zero(name):
    course = -30 * np.cos(np.arange(120) / 20) ** 2
    moving, still = (
        bioskel.recover(as_kinect25(film(pose_angles({name: x}, 120)))).degrees(name)[0]
        for x in (course, 0)
    )
    np.testing.assert_allclose(moving - still, course, atol=2)


def test_joints_with_no_spine_read_anatomically_and_say_what_the_pelvis_is(tmp_path):
    bend = np.linspace(0, 90, 60)
    points = plumb(film(pose_angles({"hip_flexion": bend, "knee_flexion": bend}, 60)))
    np.save(tmp_path / "a.npy", in_layout(points, "coco17"))
    [found] = bioskel.report(tmp_path / "a.npy", tmp_path / "report")
    rows = {row.angle: row for row in found.bodies[0].angles}
    hip, pelvis = rows["hip_flexion_left"], rows["pelvis_tilt"]
    assert (hip.min, hip.max, pelvis.min, pelvis.max) == pytest.approx((0, 90, 0, 0), abs=1)
    assert "pelvis taken in line with the trunk" in hip.assumed


def test_the_zero_goes_with_the_tracker_and_its_doubt_is_in_an_angle_but_not_in_a_range(tmp_path):
    np.save(tmp_path / "a.npy", as_kinect25(take()))
    ankles = []
    for tracker in ("anatomical", "kinect-v1"):
        [found] = bioskel.report(tmp_path / "a.npy", tmp_path / "report", tracker=tracker)
        ankles += [x for x in found.bodies[0].angles if x.angle == "ankle_dorsiflexion_left"]
        assert tracker in ankles[-1].assumed and tracker in found.quality
        assert ankles[-1].max_uncertainty > 3 > ankles[-1].range_uncertainty
    flat = [CONVENTIONS[x].standing.ankle_dorsiflexion for x in ("anatomical", "kinect-v1")]
    assert ankles[1].max - ankles[0].max == pytest.approx(flat[0] - flat[1], abs=0.5)


def test_turning_a_trackers_level_foot_out_does_not_lift_it():
    points = plumb(film(pose_angles({}, 40)))
    out = np.radians(np.linspace(0, 50, 40))
    toes = 0.12 * np.c_[-np.sin(out), 0 * out, -np.cos(out)]
    points[:, Joint.FOOT_LEFT] = points[:, Joint.ANKLE_LEFT] + toes
    recovered = bioskel.recover(as_kinect25(points), tracker="msr-action3d")
    assert abs(recovered.degrees("ankle_dorsiflexion_left")).max() < 2


def test_a_rigs_rest_pose_is_its_zero(tmp_path):
    bioskel.save(bioskel.recover(film(pose_angles({}, 5))), path := tmp_path / "a.bvh")
    # Another program's rig, whose toes lie 5 cm lower.
    text = path.read_text().replace("0.0 0.00 0.000", "0 0 0").replace("-0.050714", "-0.100714")
    path.write_text(text)
    recovered = bioskel.recover(path)
    assert np.degrees(recovered.angles[0, :, joints("ankle"), 0]).max() < -15
    assert abs(recovered.degrees("ankle_dorsiflexion_left")).max() < 1
    bioskel.save(recovered, tmp_path / "a.npz")
    assert bioskel.load_recovered(tmp_path / "a.npz").assumptions == recovered.assumptions


@pytest.mark.parametrize("jitter", [0, 0.001, 0.002, 0.005])
@pytest.mark.parametrize("layout", ["kinect20", "kinect25"])
def test_a_kinects_order_of_joints_does_not_make_a_kinect(layout, jitter):
    points = drifting(in_layout(take(), layout), slow=0, jitter=jitter)
    assert bioskel.read(points).assumptions.tracker == "anatomical"


@pytest.fixture
def trials(tmp_path):
    posture = {"knee_flexion_left": 30, "elbow_flexion": 70, "neck_flexion": 25, "head_flexion": 6}
    posture |= {"ankle_dorsiflexion_right": -15}
    bent = posture | {"knee_flexion_left": 90}
    for name, courses in (("stand", posture), ("bent", bent), ("arms", {"shoulder_elevation": 90})):
        np.save(tmp_path / name, as_kinect25(plumb(film(pose_angles(courses, 30)))))
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "expected"), [((), (90, 70, 25, -20, 0)), (("--zero-every-angle",), (60, 0, 0, 0, 0))]
)
def test_a_standing_trial_hides_a_contracture_only_if_asked(command, trials, flags, expected):
    me = trials / "me.json"
    assert command("calibrate", "--standing", trials / "stand.npy", "--out", me, *flags)[0] == 0
    recovered = bioskel.recover(trials / "bent.npy", calibration=me)
    for ending in ("npz", "csv", "trc", "mot", "c3d", "bvh"):
        bioskel.save(recovered, trials / f"out.{ending}")
    stored = bioskel.load_recovered(trials / "out.npz")
    names = (
        "knee_flexion_left elbow_flexion_right neck_flexion ankle_dorsiflexion_right head_flexion"
    )
    assert [stored.degrees(x).mean() for x in names.split()] == pytest.approx(expected, abs=1)
    bioskel.report(trials / "out.npz", trials)
    exports = [f"out.{ending}" for ending in ("csv", "trc", "mot", "c3d", "bioskel.txt")]
    for name in (*exports, "summary.csv", "index.html", "pages/out.html"):
        assert b"zero of a standing trial" in (trials / name).read_bytes()


def test_a_bad_trial_or_calibration_is_named(command, trials):
    me = trials / "me.json"
    [error] = command("calibrate", "--standing", trials / "arms.npy", "--out", me)[2]
    assert "no standing trial" in error
    command("calibrate", trials / "arms.npy", "--out", me)
    me.write_text(json.dumps(json.loads(me.read_text()) | {"standing_degrees": {"nee": 1}}))
    with pytest.raises(bioskel.InputError, match="no angle is named 'nee'"):
        bioskel.recover(trials / "bent.npy", calibration=me)


@pytest.mark.parametrize(
    ("name", "pattern", "tracker"),
    [
        ("msr-action3d", "a02_s0*_e01_skeleton3D.txt", "msr-action3d"),
        ("utd-mhad", "a3_s*_t1_skeleton.mat", "kinect-v1"),
    ],
)
def test_real_people_stand_near_zero(real_data, name, pattern, tracker):
    results = [bioskel.recover(path) for path in sorted(real_data(name).rglob(pattern))[:5]]
    assert {each.assumptions.tracker for each in results} == {tracker}
    for angle in ("ankle_dorsiflexion_left", "ankle_dorsiflexion_right", "spine_flexion"):
        assert abs(np.median([np.nanmedian(each.degrees(angle)) for each in results])) < 10


def test_a_real_kinect_v2_is_known_and_its_people_stand_near_zero(real_data):
    paths = sorted(real_data("kinect-vicon").glob("input/m??_s??.npz"))
    results = [bioskel.recover(path) for path in paths]
    assert {each.assumptions.tracker for each in results} == {"kinect-v2"}
    for angle in ("ankle_dorsiflexion_left", "spine_flexion", "neck_flexion", "trunk_flexion"):
        assert abs(np.median([each.degrees(angle)[0, 0] for each in results])) < 6


def test_a_calibration_applies_only_to_the_person_whom_it_fits(command, trials):
    me, child = trials / "me.json", take(frames=30) * 0.7 + [1, 0, 0]
    command("calibrate", "--standing", trials / "stand.npy", "--zero-every-angle", "--out", me)
    np.save(trials / "two.npy", [as_kinect25(child), np.load(trials / "bent.npy")])
    bioskel.save(bioskel.recover(trials / "two.npy", calibration=me), trials / "two.npz")
    both, alone = bioskel.load_recovered(trials / "two.npz"), bioskel.recover(as_kinect25(child))
    knees = both.degrees("knee_flexion_left")
    np.testing.assert_allclose(knees[0], alone.degrees("knee_flexion_left")[0], atol=0.1)
    np.testing.assert_allclose(knees[1], 60, atol=1)
    assert "body 2" in both.assumptions.notes["calibration"]
