import runpy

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
