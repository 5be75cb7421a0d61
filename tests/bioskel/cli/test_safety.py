"""Nothing of a user's is lost, and no accident changes a result."""

import errno
import json
import os
import shutil

import numpy as np
import pytest

import bioskel
from bioskel import InputError
from bioskel.datasets import list_dataset
from bioskel.errors import MachineError
from bioskel.io.files import taking_turns
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.recognition.store import Store
from tests.files import wide
from tests.support import extract_table, finish, loopback_hosts, take, write_classes


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "a").mkdir()
    np.save(folder / "walk.npy", take("march"))
    return folder


def names(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


CHANGES = {
    "a new column": lambda old: old.replace(b"\n", b",1\n"),
    "zeros": lambda old: bytes(len(old)),
    "one digit": lambda old: old[:-2] + bytes([old[-2] ^ 1]) + b"\n",
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_output_is_kept_and_not_taken_for_finished(change, data, command, tmp_path):
    def run():
        return command("recover", data, "--out", tmp_path / "o", "--format", "csv")

    run()
    ours, stamp = (path := tmp_path / "o" / "walk.csv").read_bytes(), path.stat().st_mtime_ns
    path.write_bytes(CHANGES[change](ours))
    os.utime(path, ns=(stamp, stamp))
    status, out, [note] = run()
    assert status == 0 and "1 written" in out and "is kept; see walk-a.csv" in note
    assert path.read_bytes() == CHANGES[change](ours)
    assert path.with_name("walk-a.csv").read_bytes() == ours and "1 already" in run()[1]
    path.unlink()
    run()
    assert path.read_bytes() == ours


def test_a_raw_recording_under_an_outputs_name_is_an_input(data, command):
    command("recover", data, "--out", data, "--format", "csv")
    (data / "walk.csv").write_text(wide())
    status, out, _ = command("recover", data, "--out", data, "--format", "csv")
    assert status == 0 and "2 written" in out and (data / "walk.csv").read_text() == wide()
    assert "0 written, 2 already" in command("recover", data, "--out", data, "--format", "csv")[1]


def test_every_file_of_a_set_is_protected_and_outdated_ones_go(data, command, tmp_path):
    np.save(data / "walk.npy", np.stack([take(), take("wave") + [2, 0, 0]]))
    arguments = ("recover", data, "--out", tmp_path / "o", "--format", "bvh")
    command(*arguments)
    (tmp_path / "o" / "walk.body2.bvh").write_text("edited")
    command(*arguments)
    np.save(data / "walk.npy", take())
    command(*arguments)
    stems = ("walk-a", "walk.body2", "walk")
    assert names(tmp_path / "o") == sorted(
        x + end for x in stems for end in (".bvh", ".bioskel.txt")
    )
    assert (tmp_path / "o" / "walk.body2.bvh").read_text() == "edited"


def test_a_journal_without_digests_still_knows_its_untouched_files(data, command, tmp_path):
    command("recover", data, "--out", tmp_path / "o")
    journal = tmp_path / "o" / ".bioskel-journal-0"
    journal.write_text(json.dumps(json.loads(journal.read_text())[:-1]))
    command("recover", data, "--out", tmp_path / "o", "--fps", 60)
    assert names(tmp_path / "o") == ["walk.npz"]


def test_our_outputs_are_never_taken_for_inputs(data, command):
    for format in ("npz", "csv", "bvh", "trc"):
        command("recover", data, "--out", data / "rec", "--format", format)
    command("encode", data, "--out", data / "img")
    command("calibrate", data, "--out", data / "me.json")
    bioskel.save(bioskel.recover(take()), data / "from python.csv")
    shutil.copytree(os.path.dirname(__file__) + "/../format-1", data / "stored")
    (data / "limits.json").write_text('{"knee_flexion": [0, 120]}')
    (data / "bioskel.txt").write_text("Bring tape.")
    status, out, _ = command(
        "recover", data, "--out", data / "rec", "--limits", data / "limits.json"
    )
    assert status == 0 and "1 written, 0 already" in out
    assert "4 written" in command("recover", data / "rec", "--out", data / "again")[1]


def test_recovered_twins_stay_out_of_training(command, tmp_path):
    data = write_classes(tmp_path / "data", takes=2)
    command("recover", data / "wave", "--out", data / "wave")
    listing = list_dataset("folder", data)
    assert len(listing.examples) == 4 and "wave/wave0.npz: recovered by bioskel" in listing.dropped


@pytest.mark.parametrize(("verb", "name"), [("view", "a.png"), ("calibrate", "me.json")])
def test_a_named_output_replaces_only_our_own(verb, name, data, command, tmp_path):
    arguments = (verb, data / "walk.npy", "--out", out := tmp_path / name)
    assert command(*arguments)[0] == 0
    np.save(data / "walk.npy", 1.1 * take())
    assert command(*arguments)[0] == 0
    out.write_bytes(edited := out.read_bytes() + b" ")
    status, _, [error] = command(*arguments)
    assert status == 1 and "not as bioskel wrote it" in error and out.read_bytes() == edited


def test_save_never_replaces_a_raw_recording(tmp_path):
    (path := tmp_path / "walk.csv").write_text(wide())
    with pytest.raises(InputError, match="raw recording"):
        bioskel.save(recovered := bioskel.recover(path), path)
    assert path.read_text() == wide()
    for _ in range(2):
        bioskel.save(recovered, tmp_path / "other.csv")


@pytest.mark.parametrize("host", [0, 1])
def test_a_second_command_waits_its_turn(host, data, spawn, tmp_path):
    with taking_turns(tmp_path / "o", host):
        process = spawn("-m", "bioskel", "recover", data, "--out", tmp_path / "o")
        assert "waiting for another" in process.stdout.readline() and not names(tmp_path / "o")
    assert "1 written" in finish(process)


SLOW_HOST = """
import functools, os, sys, time, jax, bioskel.cli, bioskel.cli.tasks as tasks
join = jax.distributed.initialize
jax.distributed.initialize = functools.partial(join, shutdown_timeout_seconds=3)
read = tasks.read_file
tasks.read_file = lambda *a: time.sleep(8 * int(os.environ["JAX_PROCESS_ID"])) or read(*a)
sys.exit(bioskel.cli.main(sys.argv[1:]))
"""


def test_a_host_may_finish_long_after_another(data, spawn, tmp_path):
    np.save(data / "other.npy", take())
    arguments = ("-c", SLOW_HOST, "recover", data, "--out", tmp_path / "o")
    for process in [spawn(*arguments, **host) for host in loopback_hosts()]:
        finish(process)
    assert names(tmp_path / "o") == ["other.npz", "walk.npz"]


def test_a_name_that_the_console_cannot_encode(data, spawn, tmp_path):
    (data / "walk.npy").rename(data / "Łukasz.npy")
    output = finish(
        spawn("-m", "bioskel", "recover", data, "--out", tmp_path / "o", PYTHONIOENCODING="cp1252")
    )
    assert "\\u0141ukasz.npz" in output and names(tmp_path / "o") == ["Łukasz.npz"]


@pytest.fixture
def features(tmp_path, monkeypatch):
    monkeypatch.setenv("BIOSKEL_CACHE", str(tmp_path / "cache"))
    examples = list_dataset("folder", write_classes(tmp_path / "data", takes=2)).examples

    def make(extract=extract_table):
        store = Store(examples, extract, "tables", ReadOptions(), RecoveryOptions())
        return np.stack([store[k] for k in range(len(store.examples))])

    return make


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: bytes(len(b)),
        lambda b: b[: len(b) // 2],
        lambda b: b"",
        lambda b: b[:99] + b"!" + b[100:],
    ],
    ids=["zeroed", "cut", "emptied", "one byte"],
)
def test_a_damaged_cache_is_made_again(damage, features, tmp_path):
    expected = features()
    [path] = (tmp_path / "cache" / "features").iterdir()
    np.testing.assert_array_equal(features(extract=None), expected)
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(features(), expected)


def test_a_cache_that_cannot_be_written_is_done_without(features, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    assert len(features()) == 4


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.EIO, "Input/output error")])
def test_a_passing_failure_drops_no_clip(error, features):
    def fail(*_):
        raise error

    with pytest.raises(MachineError):
        features(fail)
    assert len(features()) == 4


@pytest.mark.parametrize("bug", [NameError, ValueError])
@pytest.mark.parametrize(
    "place", ["io.assuming.find_up", "io.readers.arrays.split_joints", "cli.tasks.quality_line"]
)
def test_our_bugs_are_not_blamed_on_the_file(place, bug, data, command, monkeypatch, tmp_path):
    def fail(*_):
        raise bug("ours")

    monkeypatch.setattr(f"bioskel.{place}", fail)
    with pytest.raises(bug, match="^ours$"):
        command("recover", data, "--out", tmp_path / "o")


@pytest.mark.parametrize(
    ("option", "good"),
    [
        ({"streams": ("jdem",)}, "jea, jea-xyz, jedm"),
        ({"streams": "jea"}, "a list"),
        ({"fusion": "max"}, "average, maximum"),
        ({"handedness": "Left"}, "right, left"),
        ({"units": "inch"}, "m, cm, mm, in"),
        ({"preset": "mine"}, "fast, paper"),
        ({"method": "best"}, "robust, online"),
        ({"dataset": "ucla"}, "nw-ucla"),
        ({"epochs": 2.5}, "a whole number"),
        ({"fps": "30"}, "a number"),
        ({"epoch": 2}, "epochs"),
    ],
)
def test_python_checks_options_as_the_command_does(option, good, tmp_path):
    with pytest.raises(InputError, match=f"^{next(iter(option))}.*{good}"):
        bioskel.train(tmp_path, tmp_path / "run", **option)
