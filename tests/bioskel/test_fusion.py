"""Several cameras, simulated."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.simulation import as_kinect25, film, pose_angles
from kinematics import ADULT_BONE_LENGTHS, MIRROR, Joint, joints
from tests.support import drifting, error_mm

SECONDS = np.arange(240) / 30
LIMBS = joints("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
LEFT_ARM, LEGS = joints("elbow_left", "wrist_left", "hand_left"), joints("knee", "ankle", "foot")
VIDEO = (0.004, 0.004, 0.02)
RANGES = {"hip_flexion": 70, "knee_flexion": 90, "shoulder_elevation": 110, "elbow_flexion": 110}


def dance(times=SECONDS, seed=0, lengths=ADULT_BONE_LENGTHS):
    """It never repeats, and the two sides differ."""
    rng = np.random.default_rng(seed)

    def course():
        hertz, phases = rng.uniform(0.15, 0.9, 3), rng.uniform(0, 7, 3)
        return np.sin(2 * np.pi * hertz * times[:, None] + phases).mean(-1)

    courses = {
        f"{name}_{side}": 5 + size * (1 + course()) / 2
        for name, size in RANGES.items()
        for side in ("left", "right")
    }
    points = film(pose_angles(courses, len(times)), 0.8 * course(), lengths)
    return points + 0.3 * np.stack([course(), 0 * times, course()], -1)[:, None]


def from_aside(points, degrees=90):
    """As a camera sees it that has gone so far round the person."""
    turn, middle = Rotation.from_euler("y", degrees, degrees=True).as_matrix(), np.array([0, 0, 3])
    return (points - middle) @ turn.T + middle


def centred(points):
    return points - points[:, joints("hip")].mean(1, keepdims=True)


def read(points, seed=0, **options):
    noise = np.random.default_rng(seed).normal(0, 0.004, points.shape)
    people = [as_kinect25(body) for body in np.reshape(points + noise, (-1, *points.shape[-3:]))]
    return bioskel.read(np.array(people if points.ndim == 4 else people[0]), **options)


def worst_mm(fused, truth, body=0):
    return error_mm(fused.positions[body], truth)[:, LIMBS].mean(-1).max()


def test_the_clock_and_the_camera_are_found():
    late = 1.234 + np.arange(200) / 25
    fused = bioskel.fuse([read(dance()), read(0.8 * from_aside(dance(late), 70), 1, fps=25)])
    camera = fused.cameras[1]
    assert camera.offset == pytest.approx(1.234, abs=0.008) and not camera.doubts
    assert camera.degrees == pytest.approx(70, abs=1)
    assert camera.scale == pytest.approx(1.25, abs=0.01)
    assert np.linalg.norm(camera.position) == pytest.approx(6 * np.sin(np.radians(35)), abs=0.05)
    assert worst_mm(fused, dance()) < 15 and fused.present.all()
    np.testing.assert_array_equal(fused.times, SECONDS)


def test_one_camera_is_plain_recovery():
    recording = read(dance())
    np.testing.assert_array_equal(
        bioskel.fuse([recording]).angles, bioskel.recover(recording).angles
    )


def test_a_second_video_removes_depth_error_and_doubt():
    truth = centred(dance())

    def filmed(points, seed):
        deep = (drifting(points, seed + 9, slow=0.06, jitter=0) - points) * [0, 0, 1]
        return read(centred(drifting(points, seed, slow=0.008, jitter=VIDEO) + deep), seed)

    views = [filmed(truth, 0), filmed(centred(from_aside(truth)), 1)]
    fused, alone = bioskel.fuse(views), bioskel.recover(views[0])
    after, before = (
        error_mm(centred(x.positions[0]), truth)[:, LIMBS].mean() for x in (fused, alone)
    )
    assert after < 0.7 * before and fused.cameras[1].position is None
    doubts = [
        np.median(x.angle_uncertainty[0, :, joints("knee", "elbow"), 0]) for x in (fused, alone)
    ]
    assert 0.4 < doubts[0] / doubts[1] < 0.9


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * [-1, 1, 1],
        lambda x: x[:, MIRROR] * [-1, 1, 1],
        lambda x: x[:, MIRROR],
        lambda x: centred(x) * [1, -1, -1],
        lambda x: np.where(np.isin(range(23), LEGS)[:, None], np.nan, x),
    ],
    ids=["mirrored axes", "a selfie", "a back for a front", "hip-centred, y down", "half a body"],
)
def test_the_second_view_may_be(change):
    fused = bioskel.fuse([read(dance()), read(change(from_aside(dance(SECONDS + 0.5), 150)), 1)])
    assert fused.cameras[1].offset == pytest.approx(0.5, abs=0.01)
    assert worst_mm(fused, dance()) < 15 and fused.cameras[1].miss_mm < 10


def test_a_first_view_that_takes_the_back_for_the_front_is_put_right():
    fused = bioskel.fuse([read(dance()[:, MIRROR]), read(from_aside(dance(), 150), 1)])
    assert worst_mm(fused, dance()) < 15 and not fused.mirrored
    assert "left and right exchanged" in str(fused.cameras[0])


def test_a_view_that_is_wrong_for_a_while_is_outvoted():
    wrong, away = dance(), np.sin(np.pi * np.clip(SECONDS / 3 - 1, 0, 1)) ** 2
    turn, shoulder = Rotation.from_euler("z", 1.2 * away[:, None]), wrong[:, [Joint.SHOULDER_LEFT]]
    wrong[:, LEFT_ARM] = shoulder + (wrong[:, LEFT_ARM] - shoulder) @ turn.as_matrix().mT
    views = [read(wrong), *(read(from_aside(dance(), 60 * k), k) for k in (1, 2))]
    fused = bioskel.fuse(views)
    assert error_mm(wrong, dance()).max() > 300
    assert error_mm(fused.positions[0], dance())[:, LEFT_ARM].max() < 50
    assert fused.cameras[0].outvoted_percent > 1 > fused.cameras[1].outvoted_percent


def test_a_tracker_that_locks_on_to_furniture_is_left_out():
    stuck = from_aside(dance())
    stuck[120:] = stuck[120] + np.random.default_rng(0).normal(0, 0.03, stuck[120:].shape)
    fused = bioskel.fuse([read(dance()), read(stuck, 1)])
    assert abs(fused.cameras[1].offset) < 0.02
    assert error_mm(fused.positions[0], dance())[150:, LIMBS].mean() < 12


def test_one_view_fills_in_what_the_other_lacks():
    first = dance()
    first[100:160], first[:, joints("knee_left", "ankle_left", "foot_left")] = np.nan, np.nan
    fused = bioskel.fuse([read(first), read(from_aside(dance()), 1)])
    assert worst_mm(fused, dance()) < 15 and fused.angle_measured[0, :, Joint.KNEE_LEFT, 0].all()


@pytest.mark.parametrize(
    ("times", "note"),
    [(SECONDS[::2], "0.50 times as fast"), (np.delete(SECONDS, range(90, 180, 6)), "wanders")],
    ids=["a rate that is not stated", "frames dropped with no timestamps"],
)
def test_a_clock_that_is_wrong(times, note):
    fused = bioskel.fuse([read(dance()), read(from_aside(dance(times)), 1)])
    assert note in str(fused.cameras[1]) and worst_mm(fused, dance()) < 25


def test_an_exact_repetition_is_not_settled_without_a_word():
    def squats(times):
        depth = np.sin(np.pi * times / 2) ** 2
        return film(
            pose_angles({"knee_flexion": 90 * depth, "hip_flexion": 70 * depth}, len(times))
        )

    views = [read(squats(SECONDS)), read(from_aside(squats(SECONDS + 2.5)), 1)]
    with pytest.warns(UserWarning, match=r"ambiguous.* 2\.5"):
        bioskel.fuse(views)
    camera = bioskel.fuse(views, offsets=[2.3]).cameras[1]
    assert camera.offset == pytest.approx(2.5, abs=0.01) and not camera.doubts


def test_stillness_cannot_show_an_offset():
    with pytest.warns(UserWarning, match="too little movement"):
        bioskel.fuse([read(dance(0 * SECONDS)), read(from_aside(dance(0 * SECONDS)), 1)])


def test_a_single_frame_is_fused_with_a_warning():
    with pytest.warns(UserWarning, match="too little movement"):
        assert worst_mm(bioskel.fuse([read(dance()[:1]), read(dance(), 1)]), dance()[:1]) < 20


def test_people_are_matched_across_views():
    people = np.stack([dance(), dance(seed=1) + [1.5, 0, 0], dance(seed=2) - [1.5, 0, 0]])
    fused = bioskel.fuse([read(people[:2]), read(from_aside(people[::-1]), 1)])
    assert max(worst_mm(fused, truth, body) for body, truth in enumerate(people)) < 15


LONG_ARMS = ADULT_BONE_LENGTHS * np.where(np.isin(range(23), joints("elbow", "wrist")), 1.45, 1)


@pytest.mark.parametrize(
    ("other", "options", "cause"),
    [
        (lambda: read(dance(seed=1)), {}, "different takes"),
        (lambda: read(dance(lengths=LONG_ARMS)), {}, "different people"),
        (lambda: read(dance()), {}, "same recording"),
        (lambda: read(dance(), 1), {"offsets": [1, 2]}, "a number for each"),
        (lambda: read(dance(), 1), {"offsets": [60]}, "do not overlap"),
        (lambda: read(dance(np.zeros(3700)), fps=1), {}, "past the limit"),
    ],
)
def test_what_cannot_be_fused_is_refused_with_its_cause(other, options, cause):
    with pytest.raises(bioskel.InputError, match=cause):
        bioskel.fuse([read(dance()), other()], **options)


def test_the_command_reports_and_keeps_files_safe(command, tmp_path):
    inputs = [tmp_path / "front.npy", tmp_path / "side.npy"]
    np.save(inputs[0], as_kinect25(dance()))
    np.save(inputs[1], as_kinect25(from_aside(dance(SECONDS + 1))))
    for ending in ("npz", "csv", "bvh", "trc"):
        status, printed, _ = command("fuse", *inputs, "--out", out := tmp_path / f"one.{ending}")
        assert status == 0 and re.search(r"starts (0.99|1.00)\d s later, 90 degrees", printed)
        assert len(bioskel.read(out).times) == len(SECONDS)
    assert worst_mm(bioskel.load_recovered(tmp_path / "one.npz"), dance()) < 5
    assert command("view", tmp_path / "one.npz", "--out", tmp_path / "one.png")[0] == 0
    out.write_text("mine")
    assert command("fuse", *inputs, "--out", out)[0] == 1 and out.read_text() == "mine"
    assert "must end in" in command("fuse", *inputs, "--out", tmp_path / "one.txt")[2][0]
