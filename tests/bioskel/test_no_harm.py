"""Unusual bodies and unknown trackers, with default settings. All are simulated."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import erf

import bioskel
from bioskel.simulation import as_kinect25, film, pose_angles
from kinematics import ADULT_BONE_LENGTHS, MIRROR, RecoveryConfig, TrackerKind, joints, recover
from tests.support import drifting, error_mm, in_layout, observe, stroll, take

SECONDS = np.arange(240) / 30
DOWN = (1 - np.cos(2 * np.pi * SECONDS / 2.5)) / 2
LEGS = joints("knee", "ankle", "foot")


def jittered(points, metres=0.004):
    return drifting(points, slow=0, jitter=metres)


def squats():
    courses = {"hip_flexion": 90, "knee_flexion": 100, "ankle_dorsiflexion": 35}
    return film(pose_angles({name: x * DOWN for name, x in courses.items()}, len(DOWN)))


def hip_centred(points):
    return points - points[:, joints("hip")].mean(1, keepdims=True)


@pytest.mark.parametrize("kind", ["unknown", "depth-camera"])
def test_a_hyperextended_knee_stays_so(kind):
    courses = {"knee_flexion_left": -15 + 75 * DOWN**2, "knee_flexion_right": 60 * DOWN**2}
    points = drifting(film(pose_angles(courses, len(DOWN))), slow=0.008)
    found = bioskel.recover(points, tracker_kind=kind)
    left, right = (found.degrees(f"knee_flexion_{x}")[0, DOWN < 0.1] for x in ("left", "right"))
    assert left.mean() == pytest.approx(-15, abs=3) and right.mean() == pytest.approx(0, abs=3)


def test_a_hip_that_slips_down_the_thigh_bends_neither_knee_nor_ankle():
    points, hips, knees = squats(), joints("hip"), joints("knee")
    points[:, hips] += 0.15 * DOWN[:, None, None] * (points[:, knees] - points[:, hips])
    found = bioskel.recover(jittered(points, 0.002))
    assert np.ptp(found.degrees("knee_flexion_left")) == pytest.approx(100, rel=0.1)
    assert np.ptp(found.degrees("ankle_dorsiflexion_left")) == pytest.approx(35, rel=0.15)


def test_a_throw_keeps_its_speed_at_240_frames_a_second():
    seconds = np.arange(280) / 240
    elbow = 55 - 35 * erf((seconds - 0.7) / 0.02)
    points = film(pose_angles({"elbow_flexion_right": elbow, "shoulder_elevation": 80}, 280))
    found = bioskel.recover(jittered(points, 0.005), fps=240)
    true = abs(np.gradient(elbow, seconds)).max()
    assert abs(found.degrees_per_second("elbow_flexion_right")).max() == pytest.approx(
        true, rel=0.15
    )


def test_a_short_leg_stays_short():
    lengths = ADULT_BONE_LENGTHS.copy()
    lengths[joints("knee_left", "ankle_left")] -= 0.01
    points = film(pose_angles({"knee_flexion": 60 * DOWN}, len(DOWN)), bone_lengths=lengths)
    found = recover(observe(jittered(points))).bone_lengths
    assert (found[MIRROR] - found)[joints("knee_left", "ankle_left")].sum() == pytest.approx(
        0.02, abs=0.003
    )


def test_legs_that_a_side_view_confuses_are_mended_and_marked():
    truth = stroll(hertz=1.3)
    points = jittered(truth, 0.008)
    # Each leg keeps its own distance from the camera.
    points[60:75, LEGS, 1:] = points[60:75, MIRROR[LEGS], 1:]
    motion = recover(observe(points))
    assert error_mm(motion.positions, truth)[60:75, LEGS].mean() < 20
    assert not motion.valid[60:75, LEGS].any() and motion.valid[80:].mean() > 0.98


@pytest.mark.parametrize("fps", [10, 15, 30])
def test_legs_that_pass_each_other_fast_are_not_taken_for_swapped(fps):
    truth = stroll(6 * fps, fps, hertz=1.5)
    assert error_mm(recover(observe(jittered(truth), fps)).positions, truth)[:, LEGS].max() < 100


@pytest.mark.parametrize(("side", "sign"), [("left", 1), ("right", -1)])
def test_valgus_is_reported_and_the_hips_doubt_covers_the_truth(side, sign):
    points = film(pose_angles({"knee_flexion": 55 * DOWN, "hip_flexion": 40 * DOWN}, len(DOWN)))
    hip, knee, *lower = joints(*(f"{x}_{side}" for x in ("hip", "knee", "ankle", "foot")))
    left = np.array([-1.0, 0, 0])
    forward = np.cross(left, points[:, knee] - points[:, lower[0]])
    axis = sign * forward / np.linalg.norm(forward, axis=-1, keepdims=True)
    turn = Rotation.from_rotvec(15 * axis, degrees=True).as_matrix()
    points[:, lower] = points[:, [knee]] + (points[:, lower] - points[:, [knee]]) @ turn.mT
    found, other = bioskel.recover(jittered(points, 0.002)), {"left": "right"}.get(side, "left")
    assert found.degrees(f"knee_valgus_{side}").mean() == pytest.approx(15, abs=2)
    assert abs(found.degrees(f"knee_valgus_{other}")).max() < 3
    twist = f"hip_internal_rotation_{side}"
    assert (abs(found.degrees(twist)) < 2 * found.uncertainty(twist)).all()


def test_a_body_that_drifts_in_size_keeps_its_knees_and_is_unsure():
    truth = hip_centred(stroll(len(SECONDS)))
    lifted = jittered(truth, 0.002) * (1 + 0.075 * np.sin(SECONDS))[:, None, None]
    found, true = (bioskel.recover(x) for x in (lifted, truth))
    assert found.assumptions.tracker_kind is TrackerKind.VIDEO
    knee = "knee_flexion_left"
    assert np.sqrt(np.mean((found.degrees(knee) - true.degrees(knee)) ** 2)) < 4
    assert found.uncertainty(knee).min() > 10


def test_only_mediapipes_own_3d_gets_its_correction():
    def effect(points, **options):
        with_it, without = (
            bioskel.recover(points, config=RecoveryConfig(prior_strength=x), **options)
            for x in (0.8, 0.0)
        )
        return with_it.assumptions.tracker_kind.label, abs(
            with_it.angles - without.angles
        ).max() > 0

    walk = drifting(stroll(), jitter=(0.006, 0.006, 0.025))
    landmarks = [in_layout(x, "mediapipe33") for x in (hip_centred(walk), walk)]
    assert effect(landmarks[0]) == ("mediapipe", True)
    assert effect(landmarks[1]) == ("unknown", False)
    assert effect(hip_centred(walk)) == ("video", False)
    assert effect(landmarks[1], tracker_kind="mediapipe") == ("mediapipe", True)


def test_the_kind_is_named_and_stored(command, tmp_path):
    np.save(tmp_path / "a.npy", as_kinect25(take()))
    for folder, flags in (("motion-capture", []), ("video", ["--tracker-kind", "video"])):
        _, out, _ = command("recover", tmp_path / "a.npy", "--out", tmp_path / folder, *flags)
        assert f"tracker kind {folder}" in out
        assert (
            bioskel.load_recovered(tmp_path / folder / "a.npz").assumptions.tracker_kind.label
            == folder
        )


def furniture(points):
    return drifting(points[:1].repeat(len(points), 0), slow=0, jitter=0.02)


def scattered(points):
    return points.mean(1, keepdims=True) + np.random.default_rng(0).normal(size=points.shape)


@pytest.mark.parametrize(("fault", "frames"), [(furniture, 150), (scattered, 45)])
def test_a_tracker_that_has_failed_is_said_to(fault, frames, tmp_path):
    points = jittered(stroll(420))
    points[150 : 150 + frames] = fault(points[150 : 150 + frames])
    found = bioskel.recover(points)
    assert not found.present[0, 160 : 140 + frames].any()
    assert found.present[0, :110].all() and found.present[0, 190 + frames :].all()
    bioskel.save(found, tmp_path / "a.npz")
    assert (
        "shows no person" in bioskel.load_recovered(tmp_path / "a.npz").assumptions.notes["failure"]
    )


def test_someone_who_stops_and_trembles_has_not_been_lost():
    elbow = 70 + 10 * np.sin(2 * np.pi * 6 * SECONDS)
    walk, still = stroll(), film(pose_angles({"elbow_flexion": elbow}, len(SECONDS)))
    points = np.concatenate([walk - walk[-1, 0] + still[0, 0], still])
    assert bioskel.recover(drifting(points, slow=0.01)).present.all()


def test_a_constant_that_is_gone_does_not_stop_a_stored_config(command, tmp_path):
    np.save(tmp_path / "a.npy", take())
    (config := tmp_path / "c.json").write_text(json.dumps({"rebuilding": 0, "braking": 1}))
    status, _, said = command(
        "recover", tmp_path / "a.npy", "--out", tmp_path / "o", "--config", config
    )
    assert status == 0 and "no longer has rebuilding" in said[0]
