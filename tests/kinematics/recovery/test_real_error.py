"""Slow error, the prior, uncertainty and the floor, on simulated recordings."""

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bioskel.simulation import film, pose_angles
from kinematics import (
    ANGLE_INDEX,
    HUMAN,
    MIRROR,
    Joint,
    RecoveryConfig,
    TrackerKind,
    joints,
    recover,
    recover_all,
    recover_online,
)
from kinematics.recovery.batch import describe
from kinematics.recovery.floor import find_floor
from kinematics.recovery.noise import Sample
from kinematics.recovery.setup import Setup
from kinematics.temporal.segments import Segments
from tests.support import drifting, error_mm, observe, take

FRAMES = 240
SECONDS, SEEN = np.arange(FRAMES) / 30, np.ones((FRAMES, 23), bool)
DEPTH_CAMERA, VIDEO = (0.003, 0.003, 0.003), (0.006, 0.006, 0.025)
ANKLES, FEET = joints("ankle"), joints("ankle", "foot")
LIMBS = joints("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
NO_FLOOR = RecoveryConfig(floor_strength=0.0, planted_braking=0.0)
UP = np.array([0.0, 1.0, 0.0])


def walk(left_knee=60, right_knee=60):
    """On a treadmill, seen obliquely."""
    swing = np.sin(2 * np.pi * 0.8 * SECONDS)
    courses = {
        "hip_flexion_left": 10 + 25 * swing,
        "hip_flexion_right": 10 - 25 * swing,
        "knee_flexion_left": 10 + left_knee * (1 + swing) / 2,
        "knee_flexion_right": 10 + right_knee * (1 - swing) / 2,
        "elbow_flexion": 25,
        "shoulder_elevation": 10,
    }
    return film(pose_angles(courses, FRAMES), heading=0.8)


def squat_on_the_spot():
    points = take("squat", frames=FRAMES)
    return points - points[:, ANKLES].mean(1, keepdims=True)


def degrees(motion, name):
    return np.degrees(motion.angles[:, *ANGLE_INDEX[name]])


def tracker_of(points):
    return describe(observe(points), Setup.checked(HUMAN))


def as_tracked(points, jitter):
    """Named as the kind of tracker that has this jitter, so that its own corrections apply."""
    kind = TrackerKind.MEDIAPIPE if jitter is VIDEO else TrackerKind.DEPTH_CAMERA
    return observe(points)._replace(tracker_kind=kind)


def test_the_kind_of_tracker_is_read_off_the_recording():
    clean, jittery, depth = map(tracker_of, (walk(), drifting(walk(), slow=0), drifting(walk())))
    video = tracker_of(drifting(walk(), jitter=VIDEO))
    assert [f.is_noisy for f in (clean, jittery)] == [0, 1]
    assert [f.has_slow_error for f in (clean, jittery, depth, video)] == [0, 0, 1, 1]
    assert not depth.limbs.depth_axis.any() and abs(video.limbs.depth_axis)[2] > 0.99


@pytest.mark.parametrize("jitter", [DEPTH_CAMERA, VIDEO])
def test_slow_error_is_reduced_and_its_size_is_stated(jitter):
    truth = walk()
    tracked = drifting(truth, jitter=jitter)
    if jitter is VIDEO:
        tracked[..., 2] += (drifting(truth, 1, slow=0.06, jitter=0) - truth)[..., 2]
    motion, true = recover(as_tracked(tracked, jitter)), recover(observe(truth))
    before, after = (error_mm(x, truth)[:, LIMBS].mean() for x in (tracked, motion.positions))
    assert after < before
    bends = joints("knee", "elbow")
    miss, stated = abs(motion.angles - true.angles), motion.angle_uncertainty
    assert (miss <= 2 * stated)[:, bends, 0].mean() > 0.85
    assert np.degrees(np.median(stated[:, bends, 0])) < 25
    assert np.degrees(true.angle_uncertainty[:, bends, 0]).max() < 2


@pytest.mark.parametrize("jitter", [DEPTH_CAMERA, VIDEO])
@pytest.mark.parametrize("stiff", [0, 20])
def test_a_stiff_knee_is_not_healed_and_the_other_keeps_its_range(jitter, stiff):
    takes = [drifting(walk(left_knee=stiff), seed, 0.012, jitter) for seed in range(4)]
    wave = np.exp(2j * np.pi * 0.8 * SECONDS[:225, None])
    knees = np.array(
        [
            x.angles[:225, joints("knee"), 0]
            for x in recover_all(as_tracked(x, jitter) for x in takes)
        ]
    )
    kept = 4 * np.degrees(abs((wave * knees).mean((0, 1))))
    assert tracker_of(takes[0]).has_slow_error == 1
    assert abs(kept[0] - stiff) < 3.5 and 52 < kept[1] < 62


def test_video_from_a_level_camera_is_not_tilted():
    motion = recover(as_tracked(drifting(walk(), jitter=VIDEO), VIDEO))
    depth = (motion.positions - walk())[..., 2].mean(0)
    assert abs(depth[joints("shoulder")].mean() - depth[ANKLES].mean()) < 0.05


def as_kinect_v2(points):
    """It puts the shoulders' centre a little behind the line from mid-spine to neck."""
    points, (left, right) = points.copy(), joints("shoulder")
    back = np.cross(points[:, right] - points[:, left], UP)
    back *= 0.0025 / np.linalg.norm(back, axis=-1, keepdims=True)
    centre = points[:, Joint.SPINE_MID] / 4 + 0.75 * points[:, Joint.NECK] + back
    points[:, joints("spine_shoulder", "girdle")] = centre[:, None]
    return points


def test_kinect_v2_is_told_from_other_trackers():
    others = (walk(), drifting(walk()), drifting(walk(), jitter=VIDEO), as_kinect_v2(walk()))
    assert not any(tracker_of(x).is_a(TrackerKind.KINECT_V2) for x in others)
    assert tracker_of(as_kinect_v2(drifting(walk()))).is_a(TrackerKind.KINECT_V2)


def test_the_correction_for_kinect_v2_keeps_a_limp_and_favours_no_side():
    tracked = as_kinect_v2(drifting(walk(left_knee=15), slow=0.012))
    corrected, plain, mirrored = (
        recover(observe(points), config=RecoveryConfig(kinect_strength=strength))
        for points, strength in (
            (tracked, 1.0),
            (tracked, 0.0),
            (tracked[:, MIRROR] * [-1, 1, 1], 1.0),
        )
    )
    knees = [np.degrees(x.angles[:, joints("knee"), 0]) for x in (corrected, plain, mirrored)]
    assert abs(knees[0] - knees[1]).max() > 1
    np.testing.assert_allclose(knees[0].std(0), knees[1].std(0), atol=2)
    np.testing.assert_allclose(knees[0], knees[2][:, ::-1], atol=0.5)


def test_a_knee_does_not_fold_when_its_hip_is_seen_past_its_limits():
    courses = {"hip_abduction_left": 90, "hip_internal_rotation_left": 130, "knee_flexion": 110}
    motion = recover(observe(drifting(film(pose_angles(courses, FRAMES)), slow=0.012)))
    assert abs(degrees(motion, "knee_flexion_left") - 110).max() < 20


@pytest.mark.parametrize("method", [recover, recover_online])
def test_a_lost_joint_makes_its_angle_unsure(method):
    points = drifting(walk(), slow=0)
    points[100:112, joints("wrist_left", "hand_left")] = np.nan
    stated = method(observe(points)).angle_uncertainty[:, Joint.ELBOW_LEFT, 0]
    assert stated[106] > 2 * stated[50]


@pytest.mark.parametrize("jitter", [DEPTH_CAMERA, VIDEO])
def test_turning_the_axes_leaves_the_angles_alone(jitter):
    points = drifting(squat_on_the_spot(), jitter=jitter)
    turn = Rotation.from_euler("xyz", [0.5, 2.0, -0.3]).as_matrix()
    here, there = (recover(as_tracked(x, jitter)) for x in (points, points @ turn.T + [5, 2, -7]))
    assert np.degrees(np.abs(here.angles - there.angles)).mean() < 0.05


def test_the_floor_is_found_under_a_tilted_camera():
    points, tilt = squat_on_the_spot(), Rotation.from_euler("x", 0.4).as_matrix()
    whole = (drifting(points, slow=0) @ tilt.T)[None], SEEN[None], SECONDS[None]
    sample = jax.device_put(Sample(*whole, Segments.of(np.zeros(1, int))))
    lengths = tracker_of(points).limbs.lengths[None, None]
    floor = jax.tree.map(
        np.squeeze, jax.jit(find_floor, static_argnums=2)(sample, lengths, HUMAN.tree)
    )
    assert floor.certainty == 1 and floor.up @ tilt @ UP > np.cos(np.radians(5))
    assert floor.level == pytest.approx(0, abs=0.02)


def test_hip_centred_input_shows_no_floor():
    points = squat_on_the_spot()
    centred = points - points[:, joints("hip")].mean(1, keepdims=True)
    assert tracker_of(centred).has_travel == 0 and tracker_of(points).has_travel == 1
    noisy = drifting(points)
    noisy -= noisy[:, joints("hip")].mean(1, keepdims=True)
    assert tracker_of(noisy).has_slow_error == 1 and tracker_of(noisy).floor.certainty == 0


def test_legs_that_a_tracker_lets_hang_in_a_crouch_stay_on_the_floor():
    crouch = np.clip(2 * np.sin(np.pi * SECONDS / 8) ** 4 - 0.5, 0, 1)
    points = film(pose_angles({"spine_flexion": 80 * crouch, "knee_flexion": 8}, FRAMES))
    points = moved(points - points[:, ANKLES].mean(1, keepdims=True), -0.35 * crouch)
    held, free = (
        recover(observe(drifting(points, slow=0.01)), config=config).positions[:, ANKLES, 1].min()
        for config in (None, NO_FLOOR)
    )
    assert free < -0.25 and held > free + 0.2


def test_planted_feet_stay_still():
    tracked = observe(drifting(squat_on_the_spot(), slow=0.01))
    held, free = (
        np.abs(np.diff(recover(tracked, config=config).positions[:, FEET], axis=0)).mean()
        for config in (None, NO_FLOOR)
    )
    assert held < 0.7 * free


def lie_down():
    points = take("wave", frames=FRAMES)
    points -= points[:, ANKLES].mean(1, keepdims=True)
    fall = Rotation.from_euler("x", np.pi / 2 * np.clip(SECONDS / 2 - 1, 0, 1)[:, None])
    return np.einsum("fik,fjk->fji", fall.as_matrix(), points)


def moved(points, up, forward=0):
    return points + np.stack([0 * up, up, forward + 0 * up], -1)[:, None]


@pytest.mark.parametrize(
    "truth",
    [
        moved(squat_on_the_spot(), 0.4 * np.maximum(np.sin(np.pi * SECONDS), 0) ** 2),
        moved(walk(), -0.25 * SECONDS, 0.4 * SECONDS),
        moved(walk(), -0.3 * np.clip(SECONDS - 6, 0, 1), 0.4 * SECONDS),
        walk(),
        lie_down(),
    ],
    ids=["jumps", "stairs", "a step down", "a treadmill", "lying"],
)
def test_the_floor_does_no_harm_to(truth):
    tracked = observe(drifting(truth, slow=0.01))
    held, free = (
        error_mm(recover(tracked, config=config).positions, truth)[:, ANKLES]
        for config in (None, NO_FLOOR)
    )
    assert held.mean() < free.mean() + 3 and held.max() < free.max() + 30


def test_online_recovery_starts_from_a_first_frame_with_odd_bones():
    points = film(pose_angles({"shoulder_elevation": 130, "elbow_flexion": 20}, 3))
    points[:, joints("elbow_left", "wrist_left", "hand_left"), 1] += 0.1
    assert error_mm(recover_online(observe(points)).positions, points)[0, LIMBS].max() < 120
