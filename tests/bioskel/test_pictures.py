import numpy as np
import pytest
from PIL import Image

import bioskel
from bioskel.simulation import as_kinect25
from tests.support import spoiled


@pytest.fixture(scope="module")
def pair():
    recording = bioskel.read(as_kinect25(spoiled()))
    return recording, bioskel.recover(recording)


def test_pictures_mark_mended_joints_and_the_animation_moves(pair, tmp_path):
    for name in ("a.png", "a.gif"):
        bioskel.view(*pair, tmp_path / name)
    before, after = np.split(
        (np.asarray(Image.open(tmp_path / "a.png")) == [214, 40, 60]).all(-1), 2
    )
    assert after.any() and not before.any()
    assert Image.open(tmp_path / "a.gif").n_frames > 30


def test_one_frame_can_be_viewed(command, tmp_path):
    np.save(tmp_path / "x.npy", as_kinect25(spoiled())[:1])
    for name in ("a.html", "a.png", "a.gif"):
        assert command("view", tmp_path / "x.npy", "--out", tmp_path / name)[0] == 0
        assert (tmp_path / name).stat().st_size > 1000
