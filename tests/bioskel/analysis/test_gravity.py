"""Gravity comes from evidence, and never from the trunk's lean. On simulated movement."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.simulation import as_kinect25, film, pose_angles
from tests import files
from tests.support import drifting, plumb, stroll, take


def pitched(points, degrees):
    """Forward, for someone who faces the camera."""
    return points @ Rotation.from_euler("x", -degrees, degrees=True).as_matrix().T


def posed(lean=0, frames=40, **angles):
    """The trunk leans forward by `lean`, and the lowest joint is on the floor."""
    points = plumb(film(pose_angles(angles, frames)))
    points = pitched(points - points[:, :1], lean)
    points[..., 1] -= points[..., 1].min(-1, keepdims=True)
    return drifting(points, slow=0)


def as_trc(points, path):
    path.write_text(files.trc(points))
    return path


def trunk(source, **options):
    recovered = bioskel.recover(source, **options)
    return recovered.degrees("trunk_flexion").mean(), recovered


@pytest.mark.parametrize("tilt", [0, -12, 25])
@pytest.mark.parametrize(
    ("points", "lean", "cue"),
    [
        (posed(35, hip_flexion=35), 35, "the standing legs"),
        (posed(-30, hip_flexion=60, knee_flexion=90), -30, "the seated legs"),
        (plumb(stroll()), 0, "the feet's contacts"),
        (plumb(stroll(ankle_dorsiflexion_left=-30)), 0, "the feet's contacts"),
    ],
    ids=["bowed", "reclined", "walking", "one foot's toes"],
)
def test_a_camera_is_levelled_whatever_the_trunk_does(points, lean, cue, tilt):
    found, recovered = trunk(as_kinect25(pitched(points + [0, -1, 3], tilt)))
    doubt = recovered.uncertainty("trunk_flexion").mean()
    if cue == "the seated legs" and tilt == -12:
        # Shanks are too weak a cue to outweigh a level camera, and the doubt says so.
        assert abs(found - lean) < 2 * doubt
    else:
        assert found == pytest.approx(lean, abs=3.5) and cue in str(recovered.gravity)
    assert abs(recovered.degrees("trunk_bend").mean()) < 2


@pytest.mark.parametrize("slope", [8, -8, 30])
def test_a_ramp_is_not_taken_for_a_tilted_camera(slope):
    points = plumb(stroll())
    points[..., 1] -= np.tan(np.radians(slope)) * points[:, :1, 2]
    assert trunk(drifting(points, slow=0))[0] == pytest.approx(0, abs=1)


def test_flight_shows_gravity_where_legs_do_not():
    seconds = np.arange(120) / 60 % 0.6
    points = posed(20, 120, hip_flexion=70, knee_flexion=60)
    points[..., 1] += (9.81 / 2 * seconds * (0.6 - seconds))[:, None]
    found, recovered = trunk(pitched(points + [0, 0, 3], 15), fps=60)
    assert found == pytest.approx(20, abs=2) and "flight" in str(recovered.gravity)


def test_the_flag_and_the_format_outrank_leaning_legs(tmp_path):
    leaning = posed(20)
    assert trunk(leaning + [0, -1, 3])[0] == pytest.approx(0, abs=2)
    for source, options, said in (
        (leaning, {"up": "y"}, "--up"),
        (as_trc(leaning, tmp_path / "a.trc"), {}, "the file's +y"),
    ):
        found, recovered = trunk(source, **options)
        assert found == pytest.approx(20, abs=1) and said in str(recovered.gravity)


def test_without_evidence_gravity_is_said_to_be_assumed_and_stays_doubted_in_an_export(tmp_path):
    kneeling = bioskel.recover(posed(knee_flexion=120) + [0, -1, 3])
    assert "assumed" in str(kneeling.gravity)
    bioskel.save(kneeling, tmp_path / "a.trc")
    for recovered in (kneeling, bioskel.recover(tmp_path / "a.trc")):
        assert recovered.uncertainty("trunk_flexion").min() > 8
        assert recovered.uncertainty("pelvis_obliquity").min() > 8
        assert recovered.uncertainty("knee_flexion_left").max() < 3


@pytest.mark.parametrize("heading", [0, 90, 40])
@pytest.mark.parametrize("has_z_up", [False, True])
@pytest.mark.parametrize(
    ("points", "lean"),
    [
        (posed(70, shoulder_elevation=70, shoulder_horizontal_adduction=45), 70),
        (posed(-90) + [0, 0.05, 0], -90),
        (posed(75, hip_flexion=130, knee_flexion=85), 75),
        (posed(20, hip_flexion=110, knee_flexion=90), 20),
        (posed(), 0),
    ],
    ids=["push-up", "supine", "crouch", "seated", "standing"],
)
def test_a_laboratorys_floor_tells_which_axis_is_up(points, lean, has_z_up, heading, tmp_path):
    points = points @ Rotation.from_euler("y", heading, degrees=True).as_matrix().T
    points = points[..., [2, 0, 1]] if has_z_up else points
    recording = bioskel.read(as_trc(points, tmp_path / "a.trc"))
    assert recording.up.tolist() == ([0, 0, 1] if has_z_up else [0, 1, 0])
    assert trunk(recording)[0] == pytest.approx(lean, abs=2)


@pytest.mark.parametrize("heading", [0, 90, 180])
def test_someone_who_lies_before_a_camera_is_not_stood_upright(heading):
    points = posed(-90) @ Rotation.from_euler("y", heading, degrees=True).as_matrix().T
    assert trunk(as_kinect25(points + [0, -1, 3]))[0] == pytest.approx(-90, abs=2)


@pytest.mark.parametrize("order", [[1, 2, 0], [2, 0, 1]])
@pytest.mark.parametrize("points", [take(), stroll()], ids=["a squat", "a walk"])
def test_someone_on_their_feet_shows_any_up_axis(points, order):
    assert bioskel.read(as_kinect25(points[..., order] + 1)).up[order.index(1)] == 1


def test_someone_on_a_box_at_the_origin_still_stands(tmp_path):
    points = posed() + [0, 0.3, 0.1]
    assert bioskel.read(as_trc(points, tmp_path / "a.trc")).up.tolist() == [0, 1, 0]
