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


def test_a_guessed_frame_sets_no_peak_without_a_word():
    recovered = bioskel.recover(as_kinect25(squats()))
    valid = recovered.valid.copy()
    valid[0, DEPTH > 0.8, Joint.ANKLE_LEFT] = False
    rows = {x.angle: x for x in summarise(replace(recovered, valid=valid).body_angles[0], 300)}
    left, right = rows["knee_flexion_left"], rows["knee_flexion_right"]
    assert (
        75 < left.max < 81 and "guessed frames reach 100" in left.note and np.isnan(left.peak_mean)
    )
    assert (
        left.measured_percent == pytest.approx(100 * (DEPTH <= 0.8).mean())
        and left.repetitions == 5
    )
    assert right.max == pytest.approx(80, abs=0.5) and not right.note
    assert right.peak_speed == pytest.approx(80 * np.pi / 2, rel=0.03)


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
    assert str(found.bodies[0].angles) == str(summarise(recovered.body_angles[0], 300))
