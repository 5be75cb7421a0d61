"""Files that format 1 wrote, from simulated data. Every later version must open them whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import bioskel
from bioskel.io.calibration import load_calibration
from kinematics import ADULT_BONE_LENGTHS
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
    }:
        np.testing.assert_array_equal(getattr(recovered, name), file[name])
    assert recovered.observed.all() and recovered.degrees("knee_flexion_left").min() > 90
    np.testing.assert_allclose(recovered.positions[0], take()[22:25], atol=0.01)
    assert np.isnan(recovered.angle_uncertainty).all()


def test_calibration():
    np.testing.assert_allclose(
        load_calibration(STORED / "calibration.json"), ADULT_BONE_LENGTHS, atol=1e-4
    )


def test_run_folder():
    predictions = bioskel.predict(STORED / "run", take("wave", 50), take("squat", 50))
    assert [prediction.label for prediction in predictions] == ["wave", "squat"]


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run") / "run.json"
    run.write_text(json.dumps(json.loads(run.read_text()) | {"format_version": 99}))
    with pytest.raises(bioskel.InputError, match="format 99; upgrade"):
        bioskel.predict(run.parent, take())
