import json
import time

import numpy as np
import pytest
from PIL import Image

import bioskel
from bioskel.cli.tasks import MOST_FRAMES_SENT
from bioskel.simulation import as_kinect25
from kinematics import ADULT_BONE_LENGTHS
from tests.support import assert_valid_motion, error_mm, finish, loopback_hosts, spoiled, take


def save(path, seed=0, movement="squat"):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, as_kinect25(spoiled(movement, seed)))
    return path


def outputs(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def test_bad_files_get_a_line_each_and_the_rest_are_written(command, tmp_path):
    good = save(tmp_path / "in" / "good.npy")
    (tmp_path / "in" / "cut.npy").write_bytes(good.read_bytes()[:500])
    (tmp_path / "in" / "empty.json").touch()
    status, out, errors = command("recover", tmp_path / "in", "gone.npy", "--out", tmp_path / "out")
    assert status == 1 and outputs(tmp_path / "out") == ["good.npz"]
    causes = ["cut.npy: truncated", "empty.json: the file is empty", "gone.npy: No such file"]
    assert all(cause in line for cause, line in zip(causes, errors, strict=True))
    assert "of joints mended, longest gap" in out and "units m; up +y" in out
    file = np.load(tmp_path / "out" / "good.npz")
    assert file["positions"].shape == file["angles"].shape == (1, 48, 23, 3)
    assert file["valid"].shape == (1, 48, 23) and file["format_version"] == 1
    assert_valid_motion(file["positions"], file["angles"], file["limits"])


def test_a_rerun_redoes_only_what_changed(command, tmp_path):
    for seed in range(4):
        save(tmp_path / "in" / f"{seed}.npy", seed)

    def summary(*flags):
        return command("recover", tmp_path / "in", "--out", tmp_path / "out", *flags)[
            1
        ].splitlines()[-1]

    assert summary().startswith("4 written, 0 already")
    assert summary().startswith("0 written, 4 already")
    save(tmp_path / "in" / "0.npy", 9)
    (tmp_path / "out" / "1.npz").unlink()
    assert summary().startswith("2 written, 2 already")
    assert summary("--fps", 60).startswith("4 written")
    assert summary().startswith("4 written")
    assert summary("--format", "csv").startswith("4 written")
    assert summary().startswith("0 written") and len(outputs(tmp_path / "out")) == 8


def test_inputs_with_one_stem_never_overwrite_each_other(command, tmp_path):
    first, second, third = (
        save(tmp_path / name / "x.npy", seed) for seed, name in enumerate("abc")
    )
    command("recover", first, second, "--out", tmp_path / "out")
    command("recover", third, "--out", tmp_path / "out")
    command("recover", second, "--out", tmp_path / "out", "--fps", 30)
    assert outputs(tmp_path / "out") == ["x-b.npz", "x-c.npz", "x.npz"]
    for source, name in ((first, "x"), (second, "x-b"), (third, "x-c")):
        stored = bioskel.load_recovered(tmp_path / "out" / f"{name}.npz")
        np.testing.assert_allclose(stored.positions, bioskel.recover(source).positions, atol=1e-5)


def test_no_output_overwrites_an_input_or_a_strangers_file(command, tmp_path):
    np.savez(tmp_path / "x.npz", positions=as_kinect25(spoiled()))
    before = (tmp_path / "x.npz").read_bytes()
    for _ in range(2):
        assert command("recover", tmp_path, "--out", tmp_path)[0] == 0
    assert (tmp_path / "x.npz").read_bytes() == before and len(outputs(tmp_path)) == 2
    (tmp_path / "y.csv").write_text("my notes")
    assert (
        command("recover", save(tmp_path / "y.npy"), "--out", tmp_path, "--format", "csv")[0] == 0
    )
    assert command("calibrate", tmp_path / "y.npy", "--out", tmp_path / "y.csv")[0] == 1
    assert (tmp_path / "y.csv").read_text() == "my notes"


def test_a_killed_batch_leaves_whole_files_and_finishes_on_several_devices(spawn, tmp_path):
    paths = [save(tmp_path / "in" / f"{seed}.npy", seed) for seed in range(300)]
    arguments = ("-m", "bioskel", "recover", tmp_path / "in", "--out", tmp_path / "out")
    # This one is compiled as it is for users.
    settings = {"JAX_NUM_CPU_DEVICES": 3, "BIOSKEL_WORKERS": 2, "XLA_FLAGS": ""}
    process = spawn(*arguments, **settings)
    while len(outputs(tmp_path / "out")) < 5 and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.communicate()
    done = [bioskel.load_recovered(tmp_path / "out" / name) for name in outputs(tmp_path / "out")]
    assert f"{300 - len(done)} written, {len(done)} already" in finish(
        spawn(*arguments, **settings)
    )
    assert len(outputs(tmp_path / "out")) == 300 and not list((tmp_path / "out").glob("*.partial"))
    for path in paths[::37]:
        stored = bioskel.load_recovered(tmp_path / "out" / f"{path.stem}.npz")
        assert error_mm(stored.positions, bioskel.recover(path).positions).mean() < 0.01


def test_workers_change_no_line_and_no_byte(command, spawn, tmp_path):
    for seed in range(12):
        save(tmp_path / "in" / f"{seed}.npy", seed)
    (tmp_path / "in" / "3.npy").write_bytes(b"damaged")
    too_long_to_send = np.full((MOST_FRAMES_SENT + 1, 25, 3), np.nan)
    too_long_to_send[:48] = as_kinect25(take())
    np.save(tmp_path / "in" / "5.npy", too_long_to_send)
    _, out, errors = command("recover", tmp_path / "in", "--out", tmp_path / "alone")
    arguments = ("-m", "bioskel", "recover", tmp_path / "in", "--out", tmp_path / "shared")
    printed, again = (
        spawn(*arguments, BIOSKEL_WORKERS=3, JAX_NUM_CPU_DEVICES=1).communicate()[0] for _ in "12"
    )
    assert printed.splitlines() == errors + out.splitlines() and "11 already up to date" in again
    for name in outputs(tmp_path / "alone"):
        assert len({(tmp_path / x / name).read_bytes() for x in ("alone", "shared")}) == 1


def test_two_hosts_share_the_files_and_match_one(spawn, tmp_path):
    paths = [save(tmp_path / "in" / f"{seed}.npy", seed) for seed in range(4)]
    arguments = ("-m", "bioskel", "recover", tmp_path / "in", "--out", tmp_path / "out")
    for process in [spawn(*arguments, **host) for host in loopback_hosts()]:
        assert "2 written" in finish(process)
    for path in paths:
        stored = bioskel.load_recovered(tmp_path / "out" / f"{path.stem}.npz")
        np.testing.assert_allclose(stored.positions, bioskel.recover(path).positions, atol=1e-5)


def test_a_calibration_and_a_users_limits_are_applied(command, tmp_path):
    np.save(tmp_path / "tall.npy", as_kinect25(1.1 * take()))
    (tmp_path / "limits.json").write_text(json.dumps({"knee_flexion_left": [0, 45]}))
    command("calibrate", tmp_path / "tall.npy", "--out", tmp_path / "me.json")
    flags = ("--calibration", tmp_path / "me.json", "--limits", tmp_path / "limits.json")
    _, out, _ = command("recover", save(tmp_path / "x.npy"), "--out", tmp_path / "out", *flags)
    recovered = bioskel.load_recovered(tmp_path / "out" / "x.npz")
    np.testing.assert_allclose(recovered.bone_lengths[0], 1.1 * ADULT_BONE_LENGTHS, atol=1e-4)
    assert recovered.degrees("knee_flexion_left").max() == pytest.approx(45)
    assert "knee_flexion_left" in out.partition("at a limit")[2]


@pytest.mark.parametrize("flag", [("--layout", "kinect99"), ("--fps", "0"), ("--limits", "loose")])
def test_a_bad_setting_is_one_line(command, flag, tmp_path):
    status, _, [line] = command(
        "recover", save(tmp_path / "x.npy"), "--out", tmp_path / "out", *flag
    )
    assert status == 1 and " ".join(flag) in line


def test_naming_no_input_is_an_error(command, tmp_path):
    status, _, [line] = command("recover", "--out", tmp_path)
    assert status == 1 and "at least one" in line


def test_a_stated_up_axis_is_stored(command, tmp_path):
    command("recover", save(tmp_path / "x.npy"), "--out", tmp_path / "out", "--up=-z")
    assert bioskel.load_recovered(tmp_path / "out" / "x.npz").up.tolist() == [0, 0, -1]


def test_the_quality_line_measures_the_gap():
    points = as_kinect25(take())
    points[10:16, 7] = np.nan
    recording = bioskel.read(points)
    quality = bioskel.assess(recording, bioskel.recover(recording))
    assert quality.mended_percent == pytest.approx(100 * 6 / (48 * 20))
    assert quality.longest_gap_seconds == pytest.approx(0.2) and quality.residual_mm < 5


def test_encode_writes_arrays_and_pictures(command, tmp_path):
    assert command("encode", save(tmp_path / "x.npy"), "--out", tmp_path / "out")[0] == 0
    arrays = np.load(tmp_path / "out" / "x.images.npz")
    for name in ("jea", "jedm"):
        picture = np.asarray(Image.open(tmp_path / "out" / f"x.{name}.png"))
        np.testing.assert_allclose(picture / 255, arrays[name], atol=0.003)


def test_help_does_not_load_jax(spawn):
    program = "import sys, bioskel.cli; assert 'jax' not in sys.modules; bioskel.cli.main(['-h'])"
    assert "recover" in finish(spawn("-c", program))
