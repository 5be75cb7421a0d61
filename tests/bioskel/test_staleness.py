"""Nothing is kept under the name of code, settings or data that did not make it."""

import importlib
import inspect
import os
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest

import bioskel
from bioskel.cli import tasks
from bioskel.datasets import list_dataset
from bioskel.io import files
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.recognition.plugin_code import code_digests
from bioskel.recognition.plugins import load_plugins
from bioskel.recognition.presets import PRESETS
from bioskel.recognition.store import Store
from bioskel.recognition.train import _starting_point
from kinematics.runtime import programs, sources
from tests.conftest import ROOT
from tests.support import take, write_classes


class Package:
    """Stands in for the snapshot of a package, with one file that the test may edit."""

    def __init__(self, path, monkeypatch, owner, name):
        self._path, self._install = path, lambda files: monkeypatch.setattr(owner, name, files)
        self.edit("first")
        self.restart()

    def edit(self, text):
        self._path.write_text(text)

    def restart(self):
        sources._content_digest.cache_clear()
        self._install({self._path: self._path.stat()})


@pytest.fixture
def package(tmp_path, monkeypatch):
    return Package(tmp_path / "module.py", monkeypatch, bioskel, "_FILES_AT_IMPORT")


def test_the_snapshots_cover_all_code_and_weights():
    covered = {*bioskel._FILES_AT_IMPORT, *sources.KINEMATICS, *sources.ENCODERS}
    for pattern in ("bioskel/**/*.py", "encoders/*.py", "kinematics/**/*.py", "kinematics/*/*.npz"):
        assert set(ROOT.glob(pattern)) <= covered


@pytest.mark.parametrize("edited", ["before tracing", "during tracing"])
def test_a_program_is_kept_only_under_the_code_that_made_it(edited, tmp_path, monkeypatch):
    package, x = Package(tmp_path / "m.py", monkeypatch, programs, "KINEMATICS"), np.ones(1, "f")
    monkeypatch.setenv("BIOSKEL_CACHE", str(tmp_path))

    def run(factor, meanwhile=lambda: None):
        def scale(x):
            meanwhile()
            return factor * x

        return programs.Program(scale)(x)[0]

    if edited == "before tracing":
        package.edit("the second")
    assert run(2, lambda: package.edit("the second")) == 2
    for text, factor in (("the second", 3), ("first", 4)):
        package.edit(text)
        package.restart()
        assert (run(factor), run(0)) == (factor, factor)
    with jax.default_matmul_precision("highest"):
        assert run(5) == 5


def test_libraries_and_jaxs_settings_are_part_of_the_key(monkeypatch):
    def key():
        return files.settings_digest(ReadOptions(), RecoveryOptions())

    keys = [key()]
    assert key() == keys[0]
    with jax.enable_x64(True):
        keys.append(key())
    monkeypatch.setattr(np, "__version__", "0")
    keys.append(key())
    monkeypatch.setattr(files, "_VERSIONS", [])
    assert len({*keys, key()}) == 4


@pytest.mark.parametrize("edited", ["before", "during"])
def test_features_are_kept_only_under_the_code_that_made_them(edited, package, tmp_path):
    examples = list_dataset("folder", write_classes(tmp_path / "data", takes=2)).examples

    def make(value, meanwhile=lambda: None):
        def extract(*_):
            meanwhile()
            return np.array([value])

        return Store(examples, extract, "constant", ReadOptions(), RecoveryOptions())[0][0]

    if edited == "before":
        package.edit("the second")
    assert make(2, lambda: package.edit("the second")) == 2
    for text, value in (("the second", 3), ("first", 4)):
        package.edit(text)
        package.restart()
        assert (make(value), make(0)) == (value, value)


def test_outputs_made_during_an_edit_are_made_again(package, command, tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", take())
    arguments, read = ("recover", tmp_path / "a.npy", "--out", tmp_path / "o"), tasks.read_file
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "read_file", lambda *x: package.edit("the second") or read(*x))
        assert "1 written" in command(*arguments)[1]
    package.edit("first")
    package.restart()
    assert "1 written" in command(*arguments)[1] and "1 already" in command(*arguments)[1]
    assert [path.name for path in (tmp_path / "o").glob("[!.]*")] == ["a.npz"]


PLUGIN = """
import numpy as np
from flax import nnx
SCALE, unused = np.array([2.0]), 1
def scaled(x): return SCALE * x + 1
def heights(clip): return scaled(clip.unused[2])
class Network(nnx.Module):
    def __call__(self, images): return scaled(images)
def plain(clip): return np.abs(clip)
"""


@pytest.mark.parametrize(
    ("name", "old", "new", "is_noticed"),
    [
        ("heights", "[2])", "[1])", True),
        ("heights", "x + 1", "x + 2", True),
        ("heights", "2.0", "3.0", True),
        ("Network", "2.0", "3.0", True),
        ("heights", "), 1", "), 2", False),
        ("heights", "import numpy", "\nimport numpy", False),
    ],
)
def test_a_plugins_digest_covers_what_it_uses(name, old, new, is_noticed, tmp_path):
    def digests(text):
        (path := tmp_path / "mine.py").write_text(text)
        return code_digests(name, load_plugins(path)[name])

    assert (digests(PLUGIN) != digests(PLUGIN.replace(old, new))) == is_noticed


def test_a_plugin_file_runs_as_it_is_now(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for value in (1, 2):
        (path := tmp_path / "mine.py").write_text(f"def f(): return {value}")
        os.utime(path, (0, 0))
        assert load_plugins(path)["f"]() == value


def test_a_plugin_edited_after_its_import_is_not_taken_for_the_new_one(tmp_path, monkeypatch):
    (path := tmp_path / "my_streams.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    loaded = importlib.import_module("my_streams").plain
    # As earlier runs have stored it.
    assert code_digests("plain", loaded) == {"plain": files.text_digest(inspect.getsource(loaded))}
    path.write_text(PLUGIN.replace("np.abs", "np.square"))
    assert code_digests("plain", loaded) != code_digests("plain", load_plugins(path)["plain"])
    del sys.modules["my_streams"]


def test_a_run_is_known_by_the_contents_of_its_starting_weights(tmp_path):
    settings, digests = replace(PRESETS["paper"], weights=str(tmp_path)), set()
    for content in (b"first", b"second", b"first"):
        (tmp_path / "model.safetensors").write_bytes(content)
        digests.add(_starting_point(None, settings))
    assert len(digests) == 2
