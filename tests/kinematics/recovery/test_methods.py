import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bioskel.simulation import film, pose_angles, spoil
from kinematics import (
    ADULT_BONE_LENGTHS,
    ANGLE_INDEX,
    HEALTHY_LIMITS,
    MIRROR,
    Joint,
    Observation,
    OnlineRecovery,
    estimate_bone_lengths,
    joints,
    recover,
    recover_all,
    recover_online,
)
from tests.support import assert_valid_motion, error_mm, observe, spoiled, take

LEGS = joints("hip", "knee", "ankle", "foot")
ARM = joints("elbow_left", "wrist_left", "hand_left")


def jittered(points, seed=0):
    return points + np.random.default_rng(seed).normal(size=points.shape) * 0.008


@pytest.mark.parametrize("method", ["robust", "paper", "frame"])
def test_clips_of_any_length_give_valid_motion_from_one_program(method, caplog):
    clips = [take(frames=frames)[:count] for frames, count in ((48, 1), (48, 2), (48, 3))]
    clips += [spoiled(frames=frames) for frames in (48, 700)]
    recover(observe(take()), method)
    with jax.log_compiles():
        motions = list(recover_all(map(observe, clips), method))
    assert "Compiling" not in caplog.text
    for clip, motion in zip(clips, motions, strict=True):
        assert motion.positions.shape == clip.shape
        assert_valid_motion(motion.positions, motion.angles, HEALTHY_LIMITS)
        assert np.median(error_mm(motion.positions, np.nan_to_num(clip))) < 25


def test_a_clip_does_not_depend_on_its_neighbours_in_the_batch():
    clips = [observe(spoiled(name, k) + k) for k, name in enumerate(("wave", "kick", "bow"))]
    for clip, together in zip(clips, recover_all(clips), strict=True):
        np.testing.assert_allclose(recover(clip).angles, together.angles, atol=1e-4)


def test_a_loader_may_use_one_buffer_for_every_clip():
    def refilled():
        for buffer[:] in clips:
            yield observe(buffer)

    clips, buffer = [take("wave"), take("kick")], np.zeros((48, 23, 3))
    for clip, motion in zip(clips, recover_all(refilled()), strict=True):
        assert error_mm(motion.positions, clip).mean() < 2


def test_a_program_that_uses_float64_gets_the_same_motion():
    clip = observe(spoiled())
    with jax.enable_x64():
        motion = recover(clip)
    np.testing.assert_array_equal(motion.angles, recover(clip).angles)


def test_moving_the_camera_leaves_the_angles_alone():
    points, turn = spoiled(), Rotation.from_euler("xyz", [0.5, 2.0, -0.3]).as_matrix()
    here, there = recover(observe(points)), recover(observe(points @ turn.T + [50, 2, -7]))
    assert np.degrees(np.abs(here.angles - there.angles)).mean() < 0.02


@pytest.mark.parametrize("fps", [15, 30, 60, 120, "uneven"])
def test_recovery_halves_the_error_at_any_frame_rate(fps):
    rate, rng = 120 if fps == "uneven" else fps, np.random.default_rng(0)
    truth = take("march", frames=4 * rate)
    kept = np.flatnonzero(rng.random(len(truth)) < (0.3 if fps == "uneven" else 1))
    noisy = spoil(truth[kept], rng)
    motion = recover(Observation(noisy, kept / rate))
    before = np.nanmean(error_mm(noisy, truth[kept]))
    assert error_mm(motion.positions, truth[kept]).mean() < before / 2


def rotate_arm(points, frames):
    pivot = points[frames, Joint.SHOULDER_LEFT, None]
    turn = Rotation.from_rotvec([0, 0, 1.2]).as_matrix()
    points[frames, ARM] = pivot + (points[frames, ARM] - pivot) @ turn
    return ARM


def swap(group):
    def fault(points, frames):
        points[frames, group] = points[frames, MIRROR[group]]
        return group[-2:]

    return fault


def lose(group):
    def fault(points, frames):
        points[frames, group] = np.nan
        return group

    return fault


@pytest.mark.parametrize(
    "fault",
    [rotate_arm, swap(LEGS), swap(LEGS[2:]), swap(np.arange(20)), lose(ARM), lose(np.arange(23))],
    ids=["wrong arm", "legs", "lower legs", "whole body", "lost arm", "lost frames"],
)
@pytest.mark.parametrize("frames", [slice(30, 40), slice(0, 5)], ids=["middle", "start"])
def test_faults_are_mended_and_marked(fault, frames):
    truth = take("kick", frames=90)
    noisy = jittered(truth)
    touched = fault(noisy, frames)
    motion = recover(observe(noisy))
    assert error_mm(motion.positions, truth)[frames, touched].mean() < 45
    assert not motion.valid[frames, touched].any()
    assert motion.valid[50:].mean() > 0.98 and motion.present.all()


def test_low_confidence_is_believed_less():
    truth = take("bow", frames=90)
    noisy, confidence = jittered(truth), np.ones((90, 23))
    noisy[:, Joint.WRIST_LEFT, 0] += 0.05 * np.sin(np.linspace(0, np.pi, 90))
    confidence[:, Joint.WRIST_LEFT] = 0.1
    sure, doubtful = (recover(observe(noisy)._replace(confidence=c)) for c in (None, confidence))
    errors = [error_mm(m.positions, truth)[:, Joint.WRIST_LEFT].mean() for m in (sure, doubtful)]
    assert errors[1] < 0.9 * errors[0] and not doubtful.valid[:, Joint.WRIST_LEFT].any()


def test_a_long_absence_is_marked_and_holds_still():
    points = take("march", frames=120)
    points[40:80] = np.nan
    motion = recover(observe(points))
    np.testing.assert_array_equal(motion.present, np.isfinite(points[:, 0, 0]))
    assert not motion.valid[40:80].any()
    np.testing.assert_array_equal(motion.positions[40:60], motion.positions[[39] * 20])


RAMP = np.sin(np.linspace(0, np.pi, 150)) ** 2


def lifted_arm(towards):
    """A straight arm swept from hanging to overhead in one vertical plane."""
    points = film(pose_angles({"knee_flexion": 5}, len(RAMP)))
    shoulder = points[:, Joint.SHOULDER_LEFT, None]
    line = np.outer(np.sin(np.pi * RAMP), towards) + np.outer(np.cos(np.pi * RAMP), [0, -1, 0])
    points[:, ARM] = shoulder + ADULT_BONE_LENGTHS[ARM].cumsum()[:, None] * line[:, None]
    return points


@pytest.mark.parametrize(
    "movement",
    [
        lambda: film(pose_angles({"elbow_flexion": 30}, 150), np.linspace(0, 4 * np.pi, 150)),
        lambda: film(pose_angles({"hip_flexion": 90 * RAMP, "knee_flexion": 90 * RAMP}, 150)),
        lambda: film(pose_angles({"hip_flexion": 135 * RAMP, "knee_flexion": 155 * RAMP}, 150)),
        lambda: lifted_arm([0, 0, -1]),
        lambda: lifted_arm([-1, 0, 0]),
    ],
    ids=["two turns", "sit", "deep squat", "arm forward and up", "arm sideways and up"],
)
def test_healthy_movement_has_no_flips_and_is_not_clipped(movement):
    truth = movement()
    motion = recover(observe(jittered(truth)))
    assert np.degrees(np.abs(np.diff(motion.angles, axis=0))).max() < 15
    assert error_mm(motion.positions, truth).max() < 30


def test_a_straight_limbs_twist_stays_still():
    motion = recover(observe(jittered(film(pose_angles({}, 150)))))
    for name in ("shoulder_internal_rotation_left", "hip_internal_rotation_right"):
        assert np.degrees(motion.angles[:, *ANGLE_INDEX[name]]).std() < 4


def test_bone_lengths_ignore_bad_first_frames():
    points = jittered(take(frames=90))
    points[:12] *= 1.8
    points[:, joints("foot_left")] = np.nan
    np.testing.assert_allclose(estimate_bone_lengths(points), ADULT_BONE_LENGTHS, atol=0.006)


def test_online_recovery_is_causal_and_beats_its_input():
    truth, noisy = take("march", frames=120), spoiled("march", frames=120)
    whole, start = recover_online(observe(noisy)), recover_online(observe(noisy[:50]))
    np.testing.assert_array_equal(whole.positions[:50], start.positions)
    assert error_mm(whole.positions, truth).mean() < 0.8 * np.nanmean(error_mm(noisy, truth))
    fixed = recover_online(observe(noisy), bone_lengths=ADULT_BONE_LENGTHS)
    assert_valid_motion(fixed.positions, fixed.angles, HEALTHY_LIMITS)


def test_online_recovery_reports_an_absence_and_finds_the_person_again():
    online, points, nobody = OnlineRecovery(), take()[0], np.full((23, 3), np.nan)
    assert not online.update(nobody, 0.0).present
    assert online.update(points, 0.1).present
    assert not online.update(nobody, 1.0).present
    assert error_mm(online.update(points + 2, 1.1).positions, points + 2).max() < 5
    with pytest.raises(ValueError, match="not after"):
        online.update(points, 1.1)


def test_the_papers_method_doubts_a_joint_past_its_limits():
    # It bends backwards slowly and keeps its length, so no other check sees it.
    bend = np.linspace(60, -60, 48)
    valid = recover(observe(film(pose_angles({"knee_flexion_left": bend}, 48))), "paper").valid
    ankle = valid[:, Joint.ANKLE_LEFT]
    assert ankle[bend > -10].all() and not ankle[bend < -40].any()
    assert valid[:, joints("knee", "wrist", "ankle_right")].all()
