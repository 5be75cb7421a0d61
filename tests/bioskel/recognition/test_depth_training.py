import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

import bioskel
from bioskel.datasets import list_dataset
from bioskel.io.depth import depth_maps, find_depth
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.recognition.evaluate import with_depth
from bioskel.recognition.mtsl_recogniser import MtslRecogniser
from bioskel.recognition.presets import PRESETS
from bioskel.recognition.store import Store
from kinematics import HEALTHY_LIMITS
from tests.support import in_layout, take

MOVEMENTS = ("wave", "squat", "kick")


def silhouette(points):
    """A square around each joint, in millimetres, as a small Kinect would see it."""
    depth, focal = np.zeros((len(points), 60, 80), np.uint16), 285.63 / 4
    for image, frame in zip(depth, points, strict=True):
        for x, y, z in frame:
            column, row = int(40 + focal * x / z), int(30 - focal * y / z)
            image[max(row - 2, 0) : row + 3, column - 2 : column + 3] = 1000 * z
    return depth.transpose(1, 2, 0)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("utd")
    (folder / "Skeleton").mkdir()
    (folder / "Depth").mkdir()
    for subject in range(1, 9):
        for action, movement in enumerate(MOVEMENTS, 1):
            points, stem = take(movement, subject, 24), f"a{action}_s{subject}_t1"
            savemat(
                folder / "Skeleton" / f"{stem}_skeleton.mat",
                {"d_skel": in_layout(points, "utd20").transpose(1, 2, 0)},
            )
            savemat(folder / "Depth" / f"{stem}_depth.mat", {"d_depth": silhouette(points)})
    return folder


@pytest.mark.parametrize(
    ("preset", "modalities"),
    [("chao", {"mcstv", "mstm"}), ("combined", {"jea", "jedm", "mcstv", "mstm"})],
)
def test_train_evaluate_and_predict(preset, modalities, data, command, tmp_path):
    assert (
        command(
            "train",
            "--dataset",
            "utd-mhad",
            "--data",
            data,
            "--preset",
            preset,
            "--out",
            tmp_path / "run",
        )[0]
        == 0
    )
    accuracy = json.loads((tmp_path / "run" / "metrics.json").read_text())["accuracy"]
    assert (
        set(accuracy) == modalities | {"concatenated", "averaged", "fused"}
        and accuracy["fused"] > 90
    )
    assert f"{accuracy['mstm']:.2f}%" in command("evaluate", tmp_path / "run")[1]
    assert (
        bioskel.predict(tmp_path / "run", data / "Skeleton" / "a2_s2_t1_skeleton.mat")[0].label
        == "a02"
    )
    np.save(tmp_path / "alone.npy", in_layout(take(), "kinect20"))
    status, _, [error] = command("predict", tmp_path / "run", tmp_path / "alone.npy")
    assert status == 1 and "alone.npy: has no depth file" in error


def test_encode_saves_the_maps(data, command, tmp_path):
    command("encode", data / "Skeleton" / "a1_s1_t1_skeleton.mat", "--out", tmp_path)
    assert len(list(tmp_path.glob("*.mstm-*.png"))) == 3


def test_the_unit_of_depth_does_not_matter_but_a_mismatch_does(data, tmp_path):
    recording = bioskel.read(path := data / "Skeleton" / "a1_s1_t1_skeleton.mat")
    video = silhouette(take("wave", 1, 24))

    def maps(depth):
        savemat(tmp_path / "other.mat", {"depth": depth})
        return depth_maps(recording, tmp_path / "other.mat", 0.9)

    np.testing.assert_allclose(
        maps(video / 5), depth_maps(recording, find_depth(path), 0.9), atol=1e-4
    )
    with pytest.raises(ValueError, match="24 frames, but other.mat has 10"):
        maps(video[..., :10])
    with pytest.raises(ValueError, match="does not match other.mat"):
        maps(np.roll(video, 30, axis=1))


def test_a_clip_that_usual_copies_lack_is_dropped_and_no_failure(data):
    wave, *others = list_dataset("utd-mhad", data).examples[:3]
    examples = [replace(wave, is_known_gap=True), *with_depth(others[:1]), others[1]]
    recogniser = MtslRecogniser(PRESETS["chao"], 3, HEALTHY_LIMITS)
    store = Store(examples, recogniser.extract, "depth", ReadOptions(), RecoveryOptions())
    assert [len(x) for x in (store.known_gaps, store.examples, store.failures)] == [1, 1, 1]
