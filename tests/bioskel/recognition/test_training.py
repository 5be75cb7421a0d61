import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorboardX.proto.event_pb2 import Event

import bioskel
from bioskel.encoding.clip_features import tabulate
from bioskel.io.finding import files_below
from bioskel.io.text import as_text
from bioskel.recognition.run_folder import load_run
from bioskel.recognition.symmetry import safe_augmentation
from bioskel.simulation import as_kinect25, film, pose_angles
from encoders.augmentation import Augmentation, mirrored
from encoders.clip import unpack
from kinematics import MIRROR
from tests.conftest import ROOT
from tests.support import (
    finish,
    loopback_hosts,
    ntu_text,
    spoiled,
    take,
    training_data,
    write_classes,
)

TINY = ("--epochs", 40, "--batch", 4, "--streams", "jedm", "--width", 32, "--blocks", 1)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def run(data, spawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    finish(spawn(*train_arguments(data, folder)))
    return folder


def train_arguments(data, out):
    return (ROOT / "train.py", "--dataset", "folder", "--data", data, "--out", out, *TINY)


def losses(folder):
    return pd.read_csv(folder / "curves.csv")["jedm loss"].to_numpy()


def tensorboard_losses(folder):
    """A record is its length, a checksum, an event and another checksum."""
    [data], values = [path.read_bytes() for path in folder.glob("tensorboard/events.*")], []
    while data:
        end = 12 + int.from_bytes(data[:8], "little")
        values += Event.FromString(data[12:end]).summary.value
        data = data[end + 4 :]
    return [each.simple_value for each in values if each.tag == "jedm_loss"]


def test_the_whole_loop_on_tiny_data(run, command, tmp_path):
    assert json.loads((run / "metrics.json").read_text())["accuracy"] == {"jedm": 100, "fused": 100}
    assert {"confusion.csv", "confusion.png", "curves.png"} <= {path.name for path in run.iterdir()}
    assert "100.00%" in command("evaluate", run, "--out", tmp_path / "again")[1]
    assert (tmp_path / "again" / "scores.csv").read_text() == (run / "scores.csv").read_text()
    assert not list(files_below(run)) + list(files_below(tmp_path / "again"))
    moved = shutil.copytree(run, tmp_path / "moved")
    np.save(tmp_path / "new.npy", as_kinect25(spoiled("squat", 99)))
    status, out, [error] = command("predict", moved, tmp_path / "new.npy", "gone.npy", "--json")
    assert status == 1 and "gone.npy" in error
    assert [(each["label"], each["timeline"]) for each in json.loads(out)] == [("squat", None)]


def test_a_bystander_changes_nothing_for_a_run_that_saw_people_alone(run):
    both = np.stack([as_kinect25(take("wave", 9)), as_kinect25(take("kick") + [1, 0, 0])])
    alone, accompanied = bioskel.predict(run, both[0], both)
    assert accompanied.scores == pytest.approx(alone.scores, abs=1e-3)


def test_a_long_recording_gets_a_timeline(run):
    nobody = np.full((48, 23, 3), np.nan)
    parts = [take("wave", 7), take("wave", 7), nobody, take("squat", 7), take("squat", 7)]
    [prediction] = bioskel.predict(run, as_kinect25(np.concatenate(parts)))
    moments = (0.8, 2.4, 4.0, 5.6, 7.2)
    labels = [next(s.label for s in prediction.timeline if s.start <= t < s.end) for t in moments]
    assert labels == ["wave", "wave", None, "squat", "squat"]


def test_a_killed_run_resumes_to_the_same_result(run, data, spawn, tmp_path):
    process = spawn(*train_arguments(data, tmp_path))
    while not list(tmp_path.glob("checkpoints/[2-9][0-9]")) and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.communicate()
    assert not (tmp_path / "metrics.json").exists() and len(losses(tmp_path))
    with pytest.raises(bioskel.InputError, match="has not finished"):
        bioskel.predict(tmp_path, data / "wave" / "wave0.npy")
    finish(spawn(*train_arguments(data, tmp_path)))
    np.testing.assert_array_equal(losses(tmp_path), losses(run))
    np.testing.assert_allclose(tensorboard_losses(tmp_path), losses(run), atol=1e-5)


@pytest.mark.parametrize("spread", ["devices", "hosts"])
def test_data_parallel_training_matches_one_device(spread, run, data, spawn, tmp_path):
    places = [{"JAX_NUM_CPU_DEVICES": 2}] if spread == "devices" else loopback_hosts()
    for process in [spawn(*train_arguments(data, tmp_path), **place) for place in places]:
        finish(process)
    parts = Path(os.environ["BIOSKEL_CACHE"], "features").glob("*-of-2.bin")
    assert spread == "devices" or len(list(parts)) == 2
    np.testing.assert_allclose(losses(tmp_path)[:10], losses(run)[:10], atol=5e-3)
    assert bioskel.predict(tmp_path, data / "wave" / "wave0.npy")[0].label == "wave"


def test_another_run_is_never_overwritten(run, data, command):
    before = (run / "run.json").read_bytes()
    status, _, [error] = command("train", *train_arguments(data, run)[1:], "--seed", 1)
    assert status == 1 and "other seed" in error
    assert command("train", *train_arguments(data, run)[1:])[0] == 0
    assert "not a run" in command("train", *train_arguments(data, data)[1:])[2][0]
    assert (run / "run.json").read_bytes() == before


def test_a_finished_runs_files_stay_as_they_are(run, data, command, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    (copy / "confusion.csv").write_text("with my notes")
    (copy / "metrics.json").unlink()
    assert command("train", *train_arguments(data, copy)[1:])[0] == 0
    assert (copy / "confusion.csv").read_text() == "with my notes"
    assert (copy / "metrics.json").read_bytes() == (run / "metrics.json").read_bytes()


def test_ntu_runs_end_to_end_and_leaks_and_drops_are_reported(command, tmp_path):
    for person in (1, 2, 4, 3, 6):
        for action, movement in enumerate(("wave", "squat"), 1):
            # Person 6, who is tested, repeats person 1, who is trained on.
            points = as_kinect25(take(movement, person % 5, 24))
            bodies = {1: points} | ({2: points + [1, 0, 0]} if action == 2 else {})
            (tmp_path / f"S001C001P{person:03}R001A{action:03}.skeleton").write_text(
                ntu_text(bodies)
            )
    (tmp_path / "S001C001P007R001A001.skeleton").write_text("1\n0\n")
    flags = (
        "--out",
        tmp_path / "run",
        "--epochs",
        40,
        "--batch",
        4,
        "--fusion",
        "weighted",
        "--width",
        32,
        "--blocks",
        1,
        "--streams",
        "jea-xyz",
        "jedm",
    )
    status, _, [error] = command("train", "--dataset", "ntu60", "--data", tmp_path, *flags)
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert (
        status == 1
        and "P007R001A001.skeleton: no body" in error
        and len(metrics["unreadable"]) == 1
    )
    assert metrics["duplicates"] == [f"S001C001P006R001A00{action}.skeleton" for action in (1, 2)]
    assert metrics["clips"] == 4 and metrics["accuracy_without_duplicates"]["fused"] == 100
    weights = json.loads((tmp_path / "run" / "run.json").read_text())["learned"]["fusion_weights"]
    assert sum(weights.values()) == pytest.approx(1)
    assert len(load_run(tmp_path / "run").training_digests) == 6


def test_new_data_is_scored_whole_and_moved_data_as_before(run, data, command, tmp_path):
    assert (
        "on 2 test clips"
        in command("evaluate", run, "--data", shutil.copytree(data, tmp_path / "moved"))[1]
    )
    assert (
        "on 6 test clips"
        in command("evaluate", run, "--data", write_classes(tmp_path / "new", takes=3))[1]
    )


def test_the_split_is_named_and_holds_when_the_data_grows(data, command, tmp_path):
    copy, out = shutil.copytree(data, tmp_path / "data"), tmp_path / "run"

    def label(people):
        rows = [f"{c}{k}.npy,{c},v{k},A" for k in people for c in ("wave", "squat")]
        (copy / "labels.csv").write_text("\n".join(["file,label,Volunteer #,Room", *rows]))

    label(range(5))
    printed = command("train", *train_arguments(copy, out)[1:])[1]
    split, metrics = (
        json.loads((out / f"{name}.json").read_text()) for name in ("split", "metrics")
    )
    [tested], trained = (split["sides"][side]["groups"] for side in ("test", "train"))
    assert len(trained) == 4 and tested not in trained and split["unused_columns"] == ["Room"]
    for text in (printed, str(metrics["split_notes"])):
        assert f"2 clips of subject {tested}" in text and "Volunteer #" in text and "Room" in text
    assert not list(files_below(out))
    label(range(6))  # A new cut would hold out two people.
    assert bioskel.evaluate(out).names == [
        Path(clip).name for clip in split["sides"]["test"]["clips"]
    ]
    assert f"also had subjects {trained[0]}" in command("evaluate", out, "--data", copy)[1]


@pytest.mark.parametrize(
    ("raised", "kept"),
    [
        (("shoulder_elevation_left", "shoulder_elevation_right"), (0, 0.3)),
        (("shoulder_elevation_left", "knee_flexion_left"), (0.3, 0.3)),
    ],
)
def test_mirroring_is_left_out_where_it_would_make_another_class(raised, kept):
    tables = []
    for name in raised:
        recording = bioskel.read(as_kinect25(film(pose_angles({name: np.linspace(0, 90, 20)}, 20))))
        tables.append(tabulate(recording, bioskel.recover(recording)))
    data = training_data(tables, [0, 1])
    safe, notes = safe_augmentation(Augmentation(mirror=0.3, back_to_front=0.3), data)
    assert (safe.mirror, safe.back_to_front) == kept and len(notes) == kept.count(0)


def test_mirroring_a_clip_equals_recovering_its_mirror_image():
    def table(points):
        recording = bioskel.read(as_kinect25(points))
        return unpack(tabulate(recording, bioskel.recover(recording)))

    points = spoiled("kick")
    flipped = table(points[:, MIRROR] * [-1, 1, 1])
    for ours, expected in zip(mirrored(table(points))[:-1], flipped[:-1], strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-3)


def test_labels_stay_text_in_spreadsheets():
    assert [as_text(cell) for cell in ("=1+1", " @x", "wave", -3)] == ["'=1+1", "' @x", "wave", -3]
