import runpy

import numpy as np
import pytest

from tests.conftest import ROOT


@pytest.fixture
def benchmark_script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return lambda name: runpy.run_path(str(ROOT / "benchmarks" / f"{name}.py"))


def test_the_accelerator_benchmark_runs_to_its_end(benchmark_script, capsys, quick_to_compile):
    benchmark_script("accelerator")["main"](small=True)
    printed = capsys.readouterr().out
    assert "| Default recovery | 0 | 0 | 0 |" in printed and "| ResNet-18 training" in printed


def test_the_manuals_tables_are_the_stored_results(benchmark_script):
    tables = benchmark_script("tables")
    page = tables["PAGE"].read_text("utf-8")
    assert tables["drawn"](page) == page
    assert all(f"<!-- {path.stem}: " in page for path in tables["RESULTS"].iterdir())


def test_a_run_is_scored_on_the_listed_clips_and_on_all(benchmark_script, capsys, tmp_path):
    (tmp_path / "clips.txt").write_text("a\r\nb\r\nunscored\r\n")
    np.savez(
        tmp_path / "scores.npz",
        clips=["a.json", "b.json", "c.json", "d.json"],
        labels=[0, 1, 1, 1],
        duplicate=[True, False, False, False],
        scores_fused=np.eye(2)[[0, 1, 1, 0]],
    )
    benchmark_script("paper_clips")["main"](tmp_path / "clips.txt", tmp_path)
    assert "| fused | 100.00 | 50.00 | 75.00 | 66.67 |" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", ["paper_settings", "recovery_claim", "training_speed", "validation"]
)
def test_a_training_benchmark_imports(benchmark_script, name):
    assert callable(benchmark_script(name)["main"])
