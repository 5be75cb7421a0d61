"""CTR-GCN's and ST-GCN's files, made here from simulated takes."""

import pickle
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.data.layouts import LAYOUTS
from bioskel.datasets import list_dataset
from bioskel.io.writers.tracker import on_trackers_joints
from bioskel.options import ReadOptions
from bioskel.simulation import as_kinect25
from tests.support import error_mm, in_layout, spoiled, take

LENGTHS, WRISTS, HANDS, TIPS = (40, 48, 44), [6, 10], [7, 11], [21, 23]


def with_tips(points):
    points = as_kinect25(points)
    points[:, TIPS] = 2 * points[:, HANDS] - points[:, WRISTS]
    return np.nan_to_num(points)


def padded(make=spoiled, looped=False):
    """(clips, bodies, frames, joints, 3). The second clip has two people, and the last is empty."""
    clips = np.zeros((4, 2, 100, 25, 3), np.float32)
    for k, frames in enumerate(LENGTHS):
        clips[k, 0, :frames] = with_tips(make("wave", k, frames))
        if k == 1:
            clips[k, 1, :frames] = with_tips(make("squat", k, frames) + [1.5, 0, 0])
        if looped:
            clips[k] = clips[k][:, np.arange(100) % frames]
    return clips


def ctr_gcn(folder, save=np.savez):
    flat, labels = padded().swapaxes(1, 2).reshape(4, 100, 150), np.eye(3)[[0, 2, 0, 2]]
    save(folder / "NTU.npz", x_train=flat, y_train=labels, x_test=flat[:2], y_test=labels[:2])
    return folder / "NTU.npz"


def st_gcn(folder, looped=False):
    data = padded(looped=looped).transpose(0, 4, 2, 3, 1)
    for side, count in (("train", 4), ("val", 2)):
        np.save(folder / f"{side}_data.npy", data[:count])
        np.save(folder / f"{side}_label.npy", [0, 2, 0, 2][:count])
    return folder


FORMS = {
    "ctr-gcn": ctr_gcn,
    "compressed": lambda folder: ctr_gcn(folder, np.savez_compressed),
    "st-gcn": st_gcn,
    "looped": lambda folder: st_gcn(folder, looped=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_clips_are_listed_and_read_without_their_padding(form, tmp_path):
    examples = list_dataset("arrays", FORMS[form](tmp_path)).examples
    assert [e.label + e.split for e in examples] == [*["0train", "2train"] * 2, "0test", "2test"]
    shapes = [example.read(ReadOptions()).positions.shape[:2] for example in examples[2::-1]]
    assert shapes == [(1, 44), (2, 48), (1, 40)]


@pytest.mark.parametrize("form", FORMS)
def test_recover_writes_the_same_form_back(form, command, tmp_path):
    data, out = FORMS[form](tmp_path), tmp_path / "out"
    assert command("recover", tmp_path, "--out", out)[0] == 0
    if data.is_dir():
        written = np.load(out / "train_data.npy").transpose(0, 4, 2, 3, 1)
    else:
        archive = np.load(out / data.name)
        np.testing.assert_array_equal(archive["y_test"], np.load(data)["y_test"])
        written = archive["x_train"].reshape(4, 100, 2, 25, 3).swapaxes(1, 2)
    given, truth = (padded(make, form == "looped") for make in (spoiled, take))
    there = truth.any((3, 4))
    assert written.dtype == np.float32 and np.array_equal(written.any((3, 4)), there)
    for chosen in (slice(None), TIPS):
        before, after = (error_mm(x, truth)[there][:, chosen].mean() for x in (given, written))
        assert after < 0.6 * before
    assert command("recover", tmp_path, "--out", out)[1].startswith("0 written")
    assert "holds many clips" in command("recover", tmp_path, "--out", out, "--format", "csv")[2][0]


def rewritten(clips, command, folder):
    """`clips` after `recover`, by way of ST-GCN's order of axes."""
    np.save(path := folder / "train_data_joint.npy", clips.transpose(0, 4, 2, 3, 1).copy())
    assert command("recover", path, "--out", folder / "out")[0] == 0
    return np.load(folder / "out" / path.name).transpose(0, 4, 2, 3, 1)


def read_all(clips, **options):
    examples = list_dataset("arrays", bioskel.Clips(clips, ["a"] * len(clips))).examples
    return [example.read(ReadOptions(**options)) for example in examples]


def test_a_lone_person_copied_into_the_second_slot_is_one(command, tmp_path):
    clips = padded()[:3]
    clips[::2, 1] = clips[::2, 0]
    flat = clips.swapaxes(1, 2).reshape(3, 100, 150)
    assert [len(each.positions) for each in read_all(flat)] == [1, 2, 1]
    assert [len(each.positions) for each in read_all(clips[:, :, :40])] == [1, 2, 1]
    written = rewritten(clips, command, tmp_path)
    assert [np.array_equal(*clip) for clip in written] == [True, False, True]
    assert error_mm(written, padded(take)[:3])[:, 0].mean() < (
        0.6 * error_mm(clips, padded(take)[:3])[:, 0].mean()
    )


def looped_and_centred(make, lengths):
    """As 2s-AGCN stores two people. The first walks a metre, and z is up."""
    people = []
    for k, (movement, length) in enumerate(zip(("wave", "squat"), lengths)):
        points = with_tips(make(movement, k, length))
        points[:, 1] = take(movement, k, length)[:, 1]
        path = np.linspace(0, 1, length)[:, None, None] * [0, 0, 1 - k] + [1.5 * k, 0, 0]
        people.append(((points + path) * points.any(-1, keepdims=True))[np.arange(120) % length])
    clip = np.float32(people)
    clip = (clip - clip[0, :, 1:2]) * clip.any(-1, keepdims=True)
    return clip @ Rotation.from_euler("xz", [90, 20], degrees=True).as_matrix().T.astype("f4")


def test_looped_people_keep_their_own_lengths(command, tmp_path):
    lengths = [(36, 48), (48, 36), (44, 44)]
    given, truth = (np.stack([looped_and_centred(f, n) for n in lengths]) for f in (spoiled, take))
    for recording, own in zip(read_all(truth.transpose(0, 4, 2, 3, 1)), lengths, strict=True):
        frames = np.isfinite(recording.positions[:, :, 0, 0]).sum(-1)
        assert sorted(frames) == sorted(own) and len(recording.times) == max(own)
        assert np.nanmax(np.abs(np.diff(recording.positions[:, :, 0], axis=1))) < 0.1
    footless = truth * ~np.isin(np.arange(25), [15, 19])[:, None]
    assert [len(x.times) for x in read_all(footless.transpose(0, 4, 2, 3, 1))] == [48, 48, 44]
    written = rewritten(given, command, tmp_path)
    before, after = (error_mm(x, truth).mean((2, 3)) for x in (given, written))
    assert (after < 0.6 * before).all() and not written[:, 0, :, 1].any()
    for clip, own in zip(written, lengths):
        for body, length in zip(clip - clip[:, :, :1], own):
            np.testing.assert_allclose(body[length:], body[:-length], atol=1e-5)


@pytest.mark.parametrize("mirror", [1, -1])
def test_axes_and_units_are_decided_for_all_the_clips(mirror, command, tmp_path):
    """Alone, the first looks mirrored, the second has x up, and the third is in no known unit."""
    usual = [with_tips(take("squat", k, 24)) for k in range(6)]
    odd = [usual[0] * [1, 1, -1], usual[1][..., [1, 0, 2]] * [1, -1, 1], 0.4 * usual[2]]
    clips = 1000 * np.stack(odd + usual[3:]) * [mirror, 1, 1]
    for form in (list(clips), clips.reshape(6, 24, 75)):
        recordings = read_all(form)
        assert {(x.mirrored, tuple(x.up)) for x in recordings} == {(mirror < 0, (0, 1, 0))}
        assert "units mm, up +y" in recordings[0].notes[0]
    assert not any(each.mirrored for each in read_all(clips, handedness="right"))
    written = rewritten(clips[:, None], command, tmp_path)[:, 0]
    assert error_mm(written[2:] / 1000, clips[2:] / 1000).mean() < 20


def test_a_list_may_hold_several_layouts():
    clips = [in_layout(take(), name) for name in ("kinect20", "kinect25", "kinect20")]
    assert [each.notes[0][:15] for each in read_all(clips)[:2]] == [
        "layout kinect20",
        "layout kinect25",
    ]


def test_a_bad_clip_is_named_and_keeps_its_place(command, tmp_path):
    clips = padded()
    clips[1] = np.random.default_rng(0).normal(size=clips[1].shape)
    np.save(tmp_path / "train_data.npy", clips.transpose(0, 4, 2, 3, 1))
    status, _, [error] = command("recover", tmp_path / "train_data.npy", "--out", tmp_path / "out")
    written = np.load(tmp_path / "out" / "train_data.npy").transpose(0, 4, 2, 3, 1)
    assert status == 1 and "train_data[1]" in error
    assert [np.array_equal(a, b) for a, b in zip(written, clips)] == [False, True, False, True]


@pytest.mark.parametrize("name", ["kinect20", "kinect25", "azure32", "mediapipe33"])
def test_joints_put_back_read_as_the_recovered_ones(name):
    layout, mended = LAYOUTS[name], take("wave")
    placed = on_trackers_joints(
        in_layout(take("bow"), name), layout, mended, np.ones((48, 23), bool)
    )
    assert np.isfinite(placed).all()
    misses = error_mm(layout.to_model(placed), mended)[:, layout.tracked]
    assert misses[:, 1:].max() < 0.01  # The root is read as the middle of the hips.


def run_the_advice(data, cwd):
    with pytest.raises(bioskel.InputError, match="never loads") as refusal:
        list_dataset("arrays", data)
    advice = shlex.split(re.search("`(.*)`", str(refusal.value))[1])
    subprocess.run([sys.executable, *advice[1:]], cwd=cwd, check=True)


def test_the_message_converts_st_gcns_labels(tmp_path):
    for path in list(st_gcn(tmp_path).glob("*_label.npy")):
        labels = np.load(path).tolist()
        path.with_suffix(".pkl").write_bytes(pickle.dumps((list(map(str, labels)), labels)))
        path.unlink()
    run_the_advice(tmp_path, tmp_path)
    assert [example.label for example in list_dataset("arrays", tmp_path).examples] == list(
        "020202"
    )


def test_the_message_converts_pyskls_annotations(tmp_path):
    keypoint = with_tips(take())[None].astype(np.float16)
    notes = [{"frame_dir": f"S{k}", "label": k % 2, "keypoint": keypoint} for k in range(4)]
    split = {"xsub_train": ["S0", "S1"], "xsub_val": ["S3"]}
    (path := tmp_path / "my ntu.pkl").write_bytes(
        pickle.dumps({"split": split, "annotations": notes})
    )
    run_the_advice(path, tmp_path)
    examples = list_dataset("folder", tmp_path / "converted").examples
    assert sorted(e.label + e.split for e in examples) == ["0train", "1test", "1train"]
    assert bioskel.read(examples[0].path).positions.shape == (1, 48, 23, 3)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x_train": np.zeros((2, 9, 150))}, "no y_train"),
        ({"x_train": np.zeros((2, 9, 150)), "y_train": [1]}, "2 clips, but there are 1 labels"),
        ({"x_train": np.zeros((2, 9, 150)), "y_train": np.ones((2, 3))}, "not one-hot"),
        ({"x_train": np.zeros((2, 9, 151)), "y_train": [0, 1]}, "expected coordinates"),
        ({"x_train": np.zeros((2, 2, 9, 17, 1)), "y_train": [0, 1]}, "not 3D"),
        ({"x_train": np.array([None, None]), "y_train": [0, 1]}, "pickled"),
        ({"other": np.zeros(3)}, "is neither"),
    ],
)
def test_a_wrong_archive_gets_its_cause(arrays, cause, tmp_path):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(bioskel.InputError, match=cause):
        list_dataset("arrays", tmp_path / "data.npz")
