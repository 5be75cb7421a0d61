import re
import runpy

import pytest

from tests.conftest import ROOT


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("recover_and_export", r"Deepest knee bend: 1\d\d degrees"),
        ("train_and_predict", "the new take is a kick"),
        ("own_stream", "Speeds alone: 100%; the new take is a kick"),
        ("live", r"1\.2 s: knee at (9\d|10\d) degrees, truly 100"),
        ("learn_weights", "Least trusted: elbow_left"),
        ("reprojection", r"10 frames converged; knees within [0-2]\."),
        ("two_cameras", r"joints within [0-4]\.\d mm; [78]\d% seen by both"),
        ("toes", r"fit: .* within [01]\.\d degrees\nrecover: .* within [01]\."),
        pytest.param(
            "end_to_end", r"step 20: loss 0\.0\d\d, offsets up to [1-9]", marks=pytest.mark.slow
        ),
    ],
)
def test_example(name, expected, tmp_path, monkeypatch, capsys, request):
    if name in ("learn_weights", "reprojection", "toes", "end_to_end"):
        request.getfixturevalue("quick_to_compile")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_path(str(path := ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert len(path.read_text().splitlines()) < 40
    assert re.search(expected, capsys.readouterr().out)


def test_demo(command, tmp_path):
    status, out, _ = command("demo", "--out", tmp_path)
    before, after = map(float, re.findall(r"joint error.*: ([\d.]+) mm", out))
    assert status == 0 and "simulated" in out and after < before / 3
    assert "squat_0_0.npy: squat" in out and (tmp_path / "before-after.png").exists()


@pytest.mark.slow
def test_the_loss_falls_when_training_through_recovery_on_real_clips(
    real_data, monkeypatch, capsys, quick_to_compile
):
    paths = sorted(real_data("nw-ucla").rglob("*.json"))[::200]
    monkeypatch.setattr("sys.argv", ["", *map(str, paths)])
    runpy.run_path(str(ROOT / "examples" / "tune_on_your_clips.py"), run_name="__main__")
    first, *_, last = map(float, re.findall(r"([\d.]+) mm", capsys.readouterr().out))
    assert last < 0.95 * first
