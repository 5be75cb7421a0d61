"""Recordings that are folders with a JSON file for each frame."""

import json

import numpy as np
import pytest

import bioskel
from bioskel.datasets import list_dataset
from bioskel.io.finding import find_recordings
from kinematics import Joint
from tests.files import LIMBS, POINTS, assert_is_the_squat, written
from tests.support import in_layout, take


def scored(points):
    return np.pad(in_layout(points, "body25"), ((0, 0), (0, 0), (0, 1)), constant_values=0.9)


def easymocap(people):
    return [{"id": who, "keypoints3d": joints.tolist()} for who, joints in people.items()]


def openpose(joints, key="pose_keypoints_3d"):
    person = {"person_id": [-1], "pose_keypoints_2d": joints[:, [0, 1, 3]].ravel().tolist()}
    return {"version": 1.3, "people": [person | {key: joints.ravel().tolist()}]}


def write_frames(folder, frames, pattern="{:06}.json", numbers=None):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in zip(numbers or range(len(frames)), frames, strict=True):
        written(folder, pattern.format(number), json.dumps(frame))
    return folder


FRAMES = [easymocap({0: joints}) for joints in scored(POINTS)]


@pytest.mark.parametrize(
    ("frames", "pattern"),
    [
        (FRAMES, "{:06}.json"),
        (FRAMES, "cam2_frame{}_3d.JSON"),
        ([openpose(joints) for joints in scored(POINTS)], "take1_{:012}_keypoints.json"),
        (scored(POINTS).tolist(), "{}.json"),
    ],
)
def test_a_folder_of_frames_is_one_recording(frames, pattern, tmp_path):
    folder = write_frames(tmp_path / "take", frames, pattern)
    assert_is_the_squat(recording := bioskel.read(folder))
    assert recording.confidence[0, 0, Joint.KNEE_LEFT] == pytest.approx(0.9)
    assert find_recordings([tmp_path]) == find_recordings(folder.iterdir()) == [folder]


def test_people_keep_their_ids_and_invisible_joints_are_lost(tmp_path):
    other = take("wave", 1, 12) + [1.5, 0, 0]
    first, second = scored(POINTS), scored(other)
    first[3, 13, 3] = 0
    frames = [easymocap({2: a, 7: b})[:: (-1) ** k] for k, (a, b) in enumerate(zip(first, second))]
    frames[5] = []
    expected = np.stack([POINTS, other])
    expected[0, 3, Joint.KNEE_LEFT] = expected[:, 5] = np.nan
    positions = bioskel.read(write_frames(tmp_path, frames)).positions
    np.testing.assert_allclose(positions[:, :, LIMBS], expected[:, :, LIMBS], atol=1e-6)
    assert bioskel.read(tmp_path / "000000.json").positions.shape[:2] == (2, 1)


@pytest.mark.parametrize(("step", "fps"), [(1, 30), (40, 25)])
def test_missing_numbers_are_gaps_in_time(step, fps, tmp_path):
    kept = np.r_[0:5, 8:15]
    recording = bioskel.read(write_frames(tmp_path, FRAMES, numbers=(step * kept).tolist()))
    np.testing.assert_allclose(recording.times, kept / fps)


def test_numbered_recordings_stay_apart(tmp_path):
    clips = [
        [{"frame": k, "id": k, "joints": x} for k, x in enumerate(scored(POINTS).tolist())]
    ] * 2
    for name, frames in {"lists": [scored(POINTS).tolist()] * 2, "records": clips}.items():
        assert len(find_recordings([write_frames(tmp_path / name, frames)])) == 2
    short = [{"id": k, "joints": joints} for k, joints in enumerate(scored(POINTS).tolist())]
    assert_is_the_squat(bioskel.read(written(tmp_path, "short.json", json.dumps(short))))


def test_takes_are_recovered_and_redone_only_if_a_frame_changes(command, tmp_path, monkeypatch):
    for name in ("day1", "day2"):
        write_frames(tmp_path / name / "keypoints3d", FRAMES)
        write_frames(tmp_path / name / "smpl", [[{"id": 0, "poses": [[0] * 72]}]] * 12)
    recover = ("recover", tmp_path, "--out", tmp_path / "out")
    assert command(*recover)[1].endswith("2 written, 0 already up to date, 0 failed\n")
    assert bioskel.load_recovered(tmp_path / "out" / "day2.npz").positions.shape[:2] == (1, 12)
    assert "0 written, 2 already" in command(*recover)[1]
    frame = tmp_path / "day1" / "keypoints3d" / "000011.json"
    frame.rename(frame.with_stem("000012"))
    write_frames(tmp_path / "day2" / "keypoints3d", FRAMES[1:2])
    assert "2 written, 0 already" in command(*recover)[1]
    monkeypatch.chdir(frame.parent)
    assert "-> keypoints3d.npz" in command("recover", ".", "--out", tmp_path / "out")[1]


def test_takes_are_a_data_sets_clips(tmp_path):
    for k, name in enumerate(("bow/a", "bow/b", "wave/a", "wave/b/keypoints3d")):
        write_frames(tmp_path / name, FRAMES[k:])
    examples = list_dataset("folder", tmp_path, "mixed-subjects").examples
    assert [e.label + e.name for e in examples] == ["bowa", "bowb", "wavea", "waveb"]
    assert len({e.content for e in examples}) == 4
    with pytest.raises(bioskel.InputError, match="is a folder of takes; name one"):
        bioskel.read(tmp_path / "bow")


def test_a_bad_folder_gets_one_refusal(command, tmp_path):
    flat = [openpose(joints, "unused") for joints in scored(POINTS)]
    write_frames(tmp_path / "a", [{"people": []}, *flat], "walk_{:012}_keypoints.json")
    written(write_frames(tmp_path / "b", FRAMES), "000011.json", json.dumps(FRAMES)[:-9])
    written(write_frames(tmp_path / "b2", FRAMES), "000011.json", '[{"id": 0, "keyp')
    for name in ("take1_{}.json", "take2_{}.json"):
        write_frames(tmp_path / "c", FRAMES, name)
    status, _, errors = command("recover", tmp_path, "--out", tmp_path / "out")
    causes = (
        "a: holds OpenPose's 2D",
        "b: 000011.json: truncated",
        "b2: 000011.json: truncated",
        "c: holds the frames of several",
    )
    assert status == 1 and all(cause in error for cause, error in zip(causes, errors, strict=True))


def test_a_take_is_reported_and_keeps_its_page_when_it_moves(tmp_path):
    folder = write_frames(tmp_path / "a" / "take", FRAMES)
    [before] = bioskel.report(folder, tmp_path / "out")
    [after] = bioskel.report(folder.parent.rename(tmp_path / "b"), tmp_path / "out")
    assert before.page == after.page == "pages/take.html"
