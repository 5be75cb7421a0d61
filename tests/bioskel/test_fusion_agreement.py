"""What `fuse` refuses, and what it only outvotes, on simulated cameras."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.simulation import film, pose_angles
from kinematics import ADULT_BONE_LENGTHS, Joint, joints
from tests.bioskel.test_fusion import LIMBS, SECONDS, centred, dance, from_aside, read
from tests.support import drifting, error_mm

LONG = np.arange(360) / 30
ARM = joints("shoulder_left", "elbow_left", "wrist_left", "hand_left")
LEG = joints("hip_right", "knee_right", "ankle_right", "foot_right")


def squats(knee=100, times=SECONDS, lengths=ADULT_BONE_LENGTHS):
    depth = np.sin(np.pi * times / 2) ** 2
    courses = {"knee_flexion": knee * depth, "hip_flexion": 0.8 * knee * depth}
    return film(pose_angles(courses, len(times)), 0.0, lengths)


def depth_camera(points, seed=0, slow=0.012):
    return read(drifting(points, seed, slow), seed)


def video(points, seed=0):
    return read(centred(drifting(points, seed, 0.012, (0.002, 0.002, 0.02))), seed)


def longer(factor, *names):
    return ADULT_BONE_LENGTHS * np.where(np.isin(range(23), joints(*names)), factor, 1)


def mistracked(points, limb):
    """With one limb turned sideways by 50 degrees throughout."""
    root, wrong = points[:, limb[:1]], points.copy()
    turn = Rotation.from_euler("z", -50 if limb is ARM else 50, degrees=True).as_matrix()
    wrong[:, limb] = root + (points[:, limb] - root) @ turn.T
    return wrong


def refusal(views, **options):
    with pytest.raises(bioskel.InputError) as raised:
        bioskel.fuse(views, **options)
    return str(raised.value)


def figure(pattern, text):
    assert (found := re.search(pattern, text)), text
    return float(found[1])


@pytest.mark.parametrize("offsets", [None, [0]])
def test_squats_of_other_depths_are_refused_by_their_knees(offsets):
    views = [depth_camera(squats(100)), depth_camera(from_aside(squats(60)), 1)]
    said = refusal(views, offsets=offsets)
    assert figure(r"the knees disagree by (\d+) degrees", said) == pytest.approx(40, abs=6)


def test_the_tolerance_for_angles_follows_the_stated_uncertainty():
    pair = squats(100), from_aside(squats(80))
    steady = [depth_camera(x, k, slow=0.006) for k, x in enumerate(pair)]
    assert "knees" in refusal(steady, offsets=[0])
    noisy = [depth_camera(x, k, slow=0.02) for k, x in enumerate(pair)]
    assert abs(bioskel.fuse(noisy, offsets=[0]).cameras[1].offset) < 0.1


def test_size_counts_for_depth_cameras_but_not_for_video():
    adult, child = dance(), from_aside(dance(lengths=0.75 * ADULT_BONE_LENGTHS))
    said = refusal([depth_camera(adult), depth_camera(child, 1)])
    assert figure(r"different people.* by (\d+)%", said) == pytest.approx(33, abs=3)
    for first in (depth_camera(adult), video(adult)):
        scale = bioskel.fuse([first, video(child, 1)]).cameras[1].scale
        assert scale == pytest.approx(1.33, abs=0.07)


def test_two_people_who_keep_one_beat_are_told_from_two_cameras():
    first, lengths = depth_camera(squats(times=LONG)), longer(1.2, "knee", "ankle")
    # A camera at another angle may misjudge the legs this much, but cannot be out of step.
    in_step = depth_camera(squats(times=LONG, lengths=lengths), 1)
    assert not bioskel.fuse([first, in_step], offsets=[0]).cameras[1].doubts
    own_time = LONG + 0.12 * np.sin(LONG)
    said = refusal([first, depth_camera(squats(times=own_time, lengths=lengths), 1)], offsets=[0])
    assert figure(r"(\d+)% in the (thighs|shanks)", said) == pytest.approx(20, abs=3)
    assert "step" in said
    assert bioskel.fuse([first, depth_camera(squats(times=own_time), 1)], offsets=[0])


def test_one_badly_tracked_limb_is_named_and_not_hidden_in_the_median():
    with pytest.warns(UserWarning, match=r"the left shoulder disagrees by \d\d degrees"):
        fused = bioskel.fuse([read(dance()), read(from_aside(mistracked(dance(), ARM)), 1)])
    apart = error_mm(mistracked(dance(), ARM), dance())[:, Joint.WRIST_LEFT]
    claimed = [figure(r"agrees within (\d+) mm .* wrist_left", str(x)) for x in fused.cameras]
    assert sum(claimed) > np.percentile(apart, 75) > 200 and fused.cameras[1].miss_mm < 30


def test_a_view_that_is_stuck_for_a_while_is_outvoted_but_one_that_hardly_moves_is_refused():
    stuck = dance()
    stuck[100:170] = stuck[100]
    fused = bioskel.fuse([depth_camera(dance()), depth_camera(from_aside(stuck), 1)])
    assert error_mm(fused.positions[0], dance())[130:150, LIMBS].mean() < 60
    assert "knees" in refusal([read(squats(100)), read(squats(20), 1)], offsets=[0])


def test_two_views_that_each_track_a_limb_badly_are_outvoted_with_a_third():
    wrong = [read(mistracked(dance(), ARM)), read(from_aside(mistracked(dance(), LEG)), 1)]
    fused = bioskel.fuse([*wrong, read(from_aside(dance(), 200), 2)])
    assert error_mm(fused.positions[0], dance())[:, LIMBS].mean(0).max() < 50
    assert ["disagree" in str(camera) for camera in fused.cameras] == [True, True, False]
    assert "left shoulder" in refusal(wrong)


@pytest.mark.parametrize("place", range(3))
def test_the_stranger_among_three_is_named(place):
    takes = [squats(100), from_aside(squats(100))]
    takes.insert(place, from_aside(squats(60), 45))
    views = [replace(read(x, k), path=Path(f"view{k}")) for k, x in enumerate(takes)]
    assert refusal(views, offsets=[0, 0]).startswith(f"view{place}: cannot be fused")


def test_bystanders_whom_one_camera_each_sees_are_not_blended():
    def scene(knee):
        return np.stack([dance(), squats(knee) + [1.5 + knee / 100, 0, 0]])

    fused = bioskel.fuse([read(scene(100)), read(from_aside(scene(60)), 1)])
    knees = np.degrees(fused.angles[1:, :, Joint.KNEE_LEFT, 0].max(-1))
    np.testing.assert_allclose(knees, [100, 60], atol=5)
