"""What was not measured never looks measured."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import bioskel
from bioskel.simulation import film, pose_angles
from kinematics import ANGLE_INDEX, Joint, joints
from tests.support import drifting, in_layout, take


def saved(source, path):
    bioskel.save(bioskel.recover(source), path)
    return path


def without(names, frames=slice(None)):
    points = take(frames=90)
    points[frames, joints(*names)] = np.nan
    return points


@pytest.mark.parametrize(
    ("points", "blank", "parts"),
    [
        (take(), (), ()),
        (
            without(["ankle_left", "foot_left"]),
            (
                "knee_flexion_left",
                "ankle_dorsiflexion_left",
                "ankle_adduction_left",
                "hip_internal_rotation_left",
            ),
            ("left ankle", "left foot"),
        ),
        (in_layout(take(), "h36m17"), ("wrist", "ankle", "head"), ("hands", "feet")),
        (
            in_layout(take(), "mediapipe33"),
            ("spine_flexion", "spine_bend", "girdle", "head"),
            ("spine", "neck"),
        ),
    ],
)
def test_angles_that_the_joints_cannot_show_are_blank_and_the_parts_are_named(
    points, blank, parts, tmp_path
):
    recording = bioskel.read(points)
    recovered, table = bioskel.recover(recording), pd.read_csv(saved(recording, tmp_path / "a.csv"))
    stored = np.load(saved(recording, tmp_path / "a.npz"))["angle_measured"]
    for name, at in ANGLE_INDEX.items():
        lacking = (table[name].isna(), np.isnan(recovered.degrees(name)[0]), ~stored[0, :, *at])
        assert (np.array(lacking) == name.startswith(blank)).all(), name
    assert bioskel.assess(recording, recovered).not_tracked == parts


def test_a_short_loss_is_bridged_and_a_long_one_is_blank(tmp_path):
    points = without(["wrist_left"], slice(10, 16))
    points[40:70, Joint.WRIST_LEFT] = np.nan
    table = pd.read_csv(saved(points, tmp_path / "a.csv"))
    for column in ("elbow_flexion_left", "wrist_left_x"):
        assert np.flatnonzero(table[column].isna()).tolist() == list(range(40, 70))


def test_legs_that_the_tracker_only_guesses_are_not_tracked():
    scored = np.pad(take(), ((0, 0), (0, 0), (0, 1)), constant_values=0.95)
    scored[:, joints("knee", "ankle", "foot"), 3] = 0.05
    recording = bioskel.read(scored)
    quality = bioskel.assess(recording, bioskel.recover(recording))
    assert str(quality).endswith("not tracked: knees, ankles, feet")


def test_trc_has_nan_in_every_unmeasured_cell(tmp_path):
    points = without(["foot_right"])
    points[30:60] = np.nan
    cells = np.array(
        [row.split("\t") for row in saved(points, tmp_path / "a.trc").read_text().splitlines()[6:]]
    )
    expected = np.isnan(points[:, :21]).reshape(90, -1)
    pelvis = expected[:, :1].repeat(12, 1)
    np.testing.assert_array_equal(cells[:, 2:] == "NaN", np.c_[expected, pelvis])
    assert (cells != "").all()


@pytest.mark.parametrize("name", ["a.npz", "a.csv", "a.trc", "a.c3d", "a.bvh"])
def test_reading_our_own_output_does_not_make_a_guess_a_measurement(name, tmp_path):
    points = without(["hand", "ankle_left", "foot_left"])
    points[20:50, Joint.WRIST_RIGHT] = points[60:66, Joint.WRIST_LEFT] = np.nan
    first = bioskel.recover(in_layout(points, "mediapipe33"))
    bioskel.save(first, tmp_path / name)
    again = bioskel.recover(tmp_path / name)
    for angle in ("wrist_flexion_left", "knee_flexion_left", "spine_flexion"):
        assert np.isnan(again.degrees(angle)).all()
    assert np.flatnonzero(np.isnan(again.degrees("elbow_flexion_right"))).tolist() == [
        *range(20, 50)
    ]
    assert np.flatnonzero(~again.measured("elbow_flexion_left")).tolist() == [*range(60, 66)]
    # The tracker's zero and the assumed rate come along.
    ankles = [each.degrees("ankle_dorsiflexion_right") for each in (first, again)]
    np.testing.assert_allclose(*ankles, atol=1)
    assert again.assumptions.tracker == "mediapipe" and "assumed" in again.assumptions.notes["rate"]


def test_the_table_and_the_report_agree_on_what_was_measured(tmp_path):
    recovered = bioskel.recover(drifting(take("reach", frames=90)))
    bioskel.save(recovered, tmp_path / "a.npz")
    bioskel.save(recovered, tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    [found] = bioskel.report(tmp_path / "a.npz", tmp_path / "report")
    rows = {row.angle: row for row in found.bodies[0].angles}
    for name, row in rows.items():
        assert row.measured_percent == pytest.approx(100 * table[f"{name}_measured"].mean())
        assert row.max == pytest.approx(table[name].max(), abs=1e-3)
        assert ("max" in row.inferred) != table[f"{name}_measured"][table[name].idxmax()]
    assert rows["hip_internal_rotation_left"].measured_percent < 25


def test_motion_images_leave_unmeasured_angles_dark():
    def lit_rows(points):
        recording = bioskel.read(points)
        return bioskel.encode(recording, bioskel.recover(recording))["jea"].any((1, 2)).sum()

    assert lit_rows(take()) - lit_rows(without(["hand"])) == 4


def test_a_calibration_names_the_bones_that_it_guessed(command, tmp_path):
    np.save(tmp_path / "a.npy", without(["foot"]))
    _, out, _ = command("calibrate", tmp_path / "a.npy", "--out", tmp_path / "me.json")
    assert "not measured: foot_left, foot_right" in out
    assert json.loads((tmp_path / "me.json").read_text())["not_measured"] == [
        "foot_left",
        "foot_right",
    ]


def test_empty_frames_cost_only_their_place_in_the_result():
    points = np.zeros((300_000, 23, 3), np.float32)
    points[1000:1048] = take()
    expected = bioskel.recover(take())
    tracemalloc.start()
    recording = bioskel.read(points)
    recovered = bioskel.recover(recording)
    bioskel.assess(recording, recovered)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(recovered.angles[:, 1000:1048], expected.angles, atol=1e-3)
    assert recovered.present.sum() == 48 and peak < 5.5 * points.nbytes


def test_an_angle_that_its_limit_cuts_off_is_not_measured():
    knee = np.linspace(100, 155, 30)
    recovered = bioskel.recover(
        film(pose_angles({"knee_flexion": knee}, 30)), limits="aaos", up="y"
    )
    measured = recovered.measured("knee_flexion_left")[0]
    assert measured[knee < 130].all() and not measured[knee > 140].any()
