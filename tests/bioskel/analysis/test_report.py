"""Ranges, repetitions and steps, on simulated recordings."""

import re
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

import bioskel
from bioskel.analysis.gait import find_gait
from bioskel.analysis.repetitions import find_repetitions
from bioskel.analysis.summary import summarise
from bioskel.simulation import as_kinect25, film, pose_angles
from kinematics import Joint, joints
from tests.support import drifting, stroll, take

SECONDS = np.arange(300) / 30
DEPTH = np.sin(np.pi * SECONDS / 2) ** 2


def squats():
    courses = {"knee_flexion_left": 100 * DEPTH, "knee_flexion_right": 80 * DEPTH}
    return film(pose_angles(courses | {"hip_flexion": 70 * DEPTH}, len(DEPTH)))


@pytest.mark.parametrize(
    ("course", "count"),
    [
        (90 * DEPTH, 5),
        (90 - 90 * DEPTH, 5),
        (-40 * DEPTH, 5),
        (90 * DEPTH[22:], 5),
        (90 * DEPTH[:250], 4),
        (90 * DEPTH * np.where(abs(SECONDS - 5) < 1, 0.3, 1), 5),
        (90 * DEPTH - 25 * DEPTH**20, 5),
        (90 * np.sin(np.pi * SECONDS / 10) ** 2, 1),
        (9 * SECONDS, 0),
        (3 * DEPTH, 0),
        (DEPTH[:1], 0),
    ],
    ids=[
        "plain",
        "from-a-chair",
        "backward",
        "late-start",
        "early-end",
        "one-weak",
        "double-top",
        "one",
        "no-return",
        "wobble",
        "a-frame",
    ],
)
def test_repetitions(course, count):
    noisy = course + np.random.default_rng(0).normal(0, 1.5, len(course))
    assert len(find_repetitions(noisy, SECONDS[: len(course)])) == count


def rows_of(recovered):
    return {x.angle: x for x in summarise(recovered.body_angles[0], len(recovered.times))}


def test_figures_come_from_the_whole_curve_and_are_marked_where_it_is_inferred():
    recovered = bioskel.recover(as_kinect25(squats()))
    valid = recovered.valid.copy()
    valid[0, DEPTH > 0.8, Joint.ANKLE_LEFT] = False
    rows = rows_of(replace(recovered, valid=valid))
    left, right = rows["knee_flexion_left"], rows["knee_flexion_right"]
    assert (left.max, left.peak_mean) == pytest.approx((100, 100), abs=0.5)
    assert left.left_minus_right_max == pytest.approx(20, abs=0.5)
    assert {"max", "range", "peak_mean", "left_minus_right_max"} < set(left.inferred)
    assert "min" not in left.inferred and "inferred peaks: 5 of 5" in left.note
    assert left.measured_percent == pytest.approx(100 * (DEPTH <= 0.8).mean())
    assert left.repetitions == 5 and right.max == pytest.approx(80, abs=0.5) and not right.note
    assert right.inferred == ("left_minus_right_range", "left_minus_right_max")
    assert right.peak_speed == pytest.approx(80 * np.pi / 2, rel=0.03)


@pytest.mark.parametrize(("lost_from", "difference"), [(200, 0), (100, np.nan)])
def test_sides_are_compared_over_the_same_frames(lost_from, difference):
    points = film(pose_angles({"knee_flexion": 12 * SECONDS * DEPTH}, len(DEPTH)))
    points[lost_from:, joints("ankle_left", "foot_left")] = np.nan
    rows = rows_of(bioskel.recover(as_kinect25(points)))
    left, right = rows["knee_flexion_left"], rows["knee_flexion_right"]
    assert right.max > left.max + 30 and "compared" in left.note
    assert left.left_minus_right_range == pytest.approx(difference, abs=1, nan_ok=True)


@pytest.mark.parametrize("start", range(0, 33, 4))
def test_a_walks_two_hips_peak_in_one_stated_direction(start):
    rows = rows_of(bioskel.recover(as_kinect25(stroll()[start:][:140])))
    left, right = rows["hip_flexion_left"], rows["hip_flexion_right"]
    assert left.peak_direction == right.peak_direction == "max"
    assert [left.peak_mean, right.peak_mean] == pytest.approx([left.max] * 2, abs=1)


def test_sides_that_move_opposite_ways_each_have_their_direction():
    lunge = {"hip_flexion_left": 60 * DEPTH, "hip_flexion_right": -25 * DEPTH}
    rows = rows_of(bioskel.recover(as_kinect25(film(pose_angles(lunge, len(DEPTH))))))
    hips = [rows[f"hip_flexion_{side}"] for side in ("left", "right")]
    assert [(x.peak_direction, x.repetitions) for x in hips] == [("max", 5), ("min", 5)]


def test_ten_real_squats_are_ten(real_data):
    [path] = real_data("msrc12-sample").rglob("P2_1_2A_p12.csv")
    rows = rows_of(bioskel.recover(path))
    for knee in (rows["knee_flexion_left"], rows["knee_flexion_right"]):
        assert knee.repetitions == 10 and knee.peak_mean > 90


@pytest.mark.parametrize("on_a_treadmill", [False, True])
def test_a_walks_steps(on_a_treadmill):
    truth = stroll()
    stride = abs(truth[-1, 0, 2] - truth[0, 0, 2]) / (179 / 30 * 0.9)
    ahead = (truth[:, 0] - truth[:, Joint.ANKLE_LEFT])[:, 2]
    first = ahead[:33].argmax() / 30
    if on_a_treadmill:
        truth[..., 2] -= truth[:, :1, 2] - 3
    gait = find_gait(bioskel.recover(as_kinect25(drifting(truth, slow=0))).body_angles[0])
    left = [step for step in gait.steps if step.side == "left"]
    np.testing.assert_allclose(
        [x.heel_strike_s for x in left], first + np.arange(6) / 0.9, atol=0.05
    )
    assert gait.cadence == pytest.approx(108, abs=2)
    assert gait.step_length("right") == pytest.approx(stride / 2, rel=0.15)
    assert 0.4 < (left[0].toe_off_s - left[0].heel_strike_s) * 0.9 < 0.75
    knee = gait.cycles["knee_flexion_left"]
    assert 60 < knee.mean(0).argmax() < 85 and knee.std(0).max() < 6


@pytest.mark.parametrize(
    "points",
    [squats(), take("march", frames=120), stroll()[::-1]],
    ids=["squats", "marching", "backwards"],
)
def test_what_is_no_walk_has_no_steps(points):
    assert find_gait(bioskel.recover(as_kinect25(points)).body_angles[0]) is None


def test_a_folder_becomes_a_table_and_pages(command, tmp_path):
    (folder := tmp_path / "in" / "day 2").mkdir(parents=True)
    footless = squats()
    footless[:, joints("foot")] = np.nan
    np.save(folder / "walk.npy", as_kinect25(stroll()))
    np.save(folder.parent / "walk.npy", as_kinect25(take()[:1]))
    np.save(folder.parent / "=1+<b>#2.npy", as_kinect25(drifting(footless, slow=0)))
    (folder / "bad.npy").write_text("no")
    out = folder.parent / "report"
    for _ in range(2):
        status, printed, errors = command("report", folder.parent, "--out", out)
        assert status == 1 and len(errors) == 1 and "3 reported" in printed

    table = pd.read_csv(out / "summary.csv").set_index(["file", "angle"])
    knees = table.loc["'=1+<b>#2.npy"].loc[["knee_flexion_left", "knee_flexion_right"]]
    np.testing.assert_allclose(knees[["max", "peak_mean"]], [[100, 100], [80, 80]], atol=2.5)
    assert (
        list(knees["repetitions"]) == [5, 5] and knees["left_minus_right_max"].between(17, 23).all()
    )
    assert np.isnan(table.loc[("'=1+<b>#2.npy", "ankle_dorsiflexion_left"), "range"])
    assert set(pd.read_csv(out / "gait.csv")["file"]) == {"day 2/walk.npy"}
    index = (out / "index.html").read_text()
    links = {unquote(link) for link in re.findall(r'href="(pages/[^"]+)"', index)}
    assert len(links) == 3 and all((out / link).is_file() for link in links)
    assert "+<b>#" not in index and "bad.npy" in index and "108 steps a minute" in index

    (out / "summary.csv").write_text("file,body,angle,min\nmine")
    assert "not as bioskel wrote it" in command("report", folder.parent, "--out", out)[2][0]
    assert (out / "summary.csv").read_text().endswith("mine")


def test_a_recovered_file_is_reported_as_it_is(tmp_path):
    recovered = bioskel.recover(as_kinect25(drifting(squats())))
    bioskel.save(recovered, tmp_path / "a.npz")
    [found] = bioskel.report(tmp_path, tmp_path / "report")
    rows = [replace(row, assumed="") for row in found.bodies[0].angles]
    assert str(rows) == str(summarise(recovered.body_angles[0], 300))


def test_an_assumed_rate_stays_marked_until_a_flag_corrects_it(command, tmp_path):
    np.save(tmp_path / "walk.npy", as_kinect25(stroll(360, fps=60)))
    command("recover", tmp_path / "walk.npy", "--out", tmp_path)
    for flags, cadence in (((), 54), (("--fps", 60), 108)):
        command("report", tmp_path / "walk.npz", "--out", out := tmp_path / "report", *flags)
        assert 60 / pd.read_csv(out / "gait.csv")["step_s"].mean() == pytest.approx(cadence, abs=1)
        for name in ("summary.csv", "gait.csv", "index.html", "pages/walk.html"):
            assert ("30 frames/s assumed" in (out / name).read_text()) == (not flags)
    status, _, [error] = command("report", tmp_path / "walk.npz", "--out", out, "--units", "cm")
    assert status == 1 and "was recovered with --units m" in error


def test_a_removed_recordings_page_goes_unless_it_was_edited(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("kept", "gone", "edited"):
        np.save(folder / name, as_kinect25(take()))
    bioskel.report(folder, tmp_path)
    (tmp_path / "pages" / "edited.html").write_text("my notes")
    for name in ("gone", "edited"):
        (folder / f"{name}.npy").unlink()
    bioskel.report(folder, tmp_path)
    assert {path.stem for path in tmp_path.glob("pages/*.html")} == {"kept", "edited"}
