"""Files that each format wrote, from simulated data. Every later version must open them whole."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bioskel
from bioskel.data.clinical.zero import describe_zero
from bioskel.io.calibration import load_calibration
from bioskel.recognition.model import make_encoder
from bioskel.recognition.run_folder import load_run
from bioskel.simulation import film, pose_angles
from kinematics import ADULT_BONE_LENGTHS, joints
from tests.support import take

STORED = Path(__file__).parent / "format-1"


def test_recovered_motion():
    recovered, file = (
        bioskel.load_recovered(STORED / "recovered.npz"),
        np.load(STORED / "recovered.npz"),
    )
    for name in set(vars(recovered)) - {
        "observed",
        "angle_measured",
        "angle_uncertainty",
        "standing_zero",
        "assumptions",
    }:
        np.testing.assert_array_equal(getattr(recovered, name), file[name])
    assert recovered.observed.all() and recovered.degrees("knee_flexion_left").min() > 90
    np.testing.assert_allclose(recovered.positions[0], take()[22:25], atol=0.01)
    assert np.isnan(recovered.angle_uncertainty).all()


def test_a_standing_zero_of_0_2_0_still_applies_and_is_stated():
    folder = STORED.with_name("release-0.2.0")
    file, stored = (
        np.load(folder / "recovered.npz"),
        bioskel.load_recovered(folder / "recovered.npz"),
    )
    for name in set(vars(stored)) - {"assumptions", "standing_zero"}:
        np.testing.assert_array_equal(getattr(stored, name), file[name])
    np.testing.assert_array_equal(stored.standing_zero, [*file["standing_zero"], np.nan, np.nan])
    bent = film(pose_angles({"knee_flexion_left": 72}, 3))
    for recovered in (stored, bioskel.recover(bent, calibration=folder / "calibration.json")):
        np.testing.assert_allclose(recovered.degrees("knee_flexion_left"), 60, atol=0.5)
        assert "knee_flexion_left 12" in describe_zero(recovered)
    assert "see --tracker" in describe_zero(stored)


def test_calibration():
    np.testing.assert_allclose(
        load_calibration(STORED / "calibration.json"), ADULT_BONE_LENGTHS, atol=1e-4
    )


@pytest.mark.parametrize("version", [1, 2, 3])
def test_run_folder(version):
    run = STORED.with_name(f"format-{version}") / "run"
    predictions = bioskel.predict(run, take("wave", 50), take("squat", 50))
    assert [prediction.label for prediction in predictions] == ["wave", "squat"]


@pytest.mark.parametrize(("version", "least"), [(1, -10), (2, -10), (3, -25)])
def test_a_run_keeps_the_limits_that_its_images_were_scaled_by(version, least):
    limits = np.degrees(load_run(STORED.with_name(f"format-{version}") / "run").limits)
    np.testing.assert_allclose(limits[joints("knee", "elbow"), 0, 0], least, atol=1e-4)


def test_hand_states_change_nothing_for_a_run_that_saw_none():
    plain = bioskel.read(take("wave", 50))
    closed = replace(plain, hand_states=plain.hand_states + 3)
    usual, with_states = bioskel.predict(STORED.with_name("format-2") / "run", plain, closed)
    assert with_states.scores == usual.scores


def test_a_run_of_format_1_sees_the_images_that_it_was_trained_on():
    recovered, expected = (
        bioskel.load_recovered(STORED / "recovered.npz"),
        np.load(f"{STORED}-images.npz"),
    )
    recording = replace(recovered.as_recording(STORED), positions=1.1 * recovered.positions)
    settings = replace(load_run(STORED / "run").settings, streams=tuple(expected))
    table = settings.tabulate(recording, recovered, slice(None))
    for name, image in make_encoder(settings, recovered.limits, {})(table[None]).items():
        np.testing.assert_allclose(image[0, 0], expected[name], atol=1e-5)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run") / "run.json"
    run.write_text(json.dumps(json.loads(run.read_text()) | {"format_version": 99}))
    with pytest.raises(bioskel.InputError, match="format 99; upgrade"):
        bioskel.predict(run.parent, take())
