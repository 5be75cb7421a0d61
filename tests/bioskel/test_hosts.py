"""Cluster managers, as mocks or on this machine's loopback."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from unittest.mock import MagicMock

import jax
import numpy as np
import pytest

from bioskel.errors import InputError
from bioskel.recognition import epochs
from bioskel.recognition.presets import PRESETS
from bioskel.runtime import hosts
from tests.support import finish, loopback_hosts, take


def slurm(tasks, nodes, rank=0):
    names = ("JOB_ID", "STEP_NODELIST", "NTASKS", "STEP_NUM_NODES", "PROCID", "LOCALID")
    return {f"SLURM_{k}": str(x) for k, x in zip(names, (1, "127.0.0.1", tasks, nodes, rank, rank))}


PTY = {"SLURM_PTY_PORT": "40000"}


@pytest.fixture
def joining(monkeypatch):
    """Joins under these variables alone, with JAX's side mocked. Gives its calls and settings."""

    def join(variables, is_tpu=False):
        joined, settings = [], {}
        monkeypatch.setattr("os.environ", variables)
        monkeypatch.setattr(hosts, "_is_tpu_machine", lambda: is_tpu)
        monkeypatch.setattr(jax.distributed, "initialize", lambda **how: joined.append(how))
        monkeypatch.setattr(jax.config, "update", settings.__setitem__)
        hosts.join()
        return joined, settings

    jax.devices()
    return join


@pytest.mark.parametrize(
    ("variables", "is_tpu", "joins", "takes_all_gpus"),
    [
        ({}, False, False, False),
        ({}, True, True, False),
        ({"TPU_PROCESS_ADDRESSES": "local"}, True, False, False),
        ({"TPU_WORKER_HOSTNAMES": "localhost"}, True, False, False),
        ({"TPU_PROCESS_ADDRESSES": "local", "TPU_WORKER_HOSTNAMES": "a,b"}, True, False, False),
        ({"TPU_WORKER_HOSTNAMES": "a,b"}, True, True, False),
        ({"TPU_WORKER_HOSTNAMES": "a", "MEGASCALE_NUM_SLICES": "2"}, True, True, False),
        (slurm(4, 1) | PTY, False, False, False),
        (slurm(4, 1, rank=1) | PTY, False, True, False),
        (slurm(4, 1) | PTY | {"SLURM_TASK_PID": "this process"}, False, True, False),
        ({"SLURM_JOB_ID": "1", "SLURM_NTASKS": "8"}, False, False, False),
        (slurm(1, 1), False, False, False),
        (slurm(8, 2) | {"SLURM_STEP_NUM_TASKS": "1"}, False, False, False),
        (slurm(8, 2) | {"JAX_NUM_PROCESSES": "1"}, False, False, False),
        (slurm(8, 2) | {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, False, True, False),
        (slurm(8, 2) | {"CUDA_VISIBLE_DEVICES": "2"}, False, True, True),
        (slurm(4, 2) | {"SLURM_GPUS_PER_TASK": "2"}, False, True, True),
        (slurm(2, 2), False, True, True),
        (slurm(2, 2) | {"JAX_LOCAL_DEVICE_IDS": "1"}, False, True, False),
    ],
)
def test_who_joins_and_with_which_gpus(variables, is_tpu, joins, takes_all_gpus, joining, capsys):
    own = {k: x.replace("this process", str(os.getpid())) for k, x in variables.items()}
    joined, settings = joining(own, is_tpu)
    assert ("waiting" in capsys.readouterr().err) == joins
    assert len(joined) == joins and not any(any(how.values()) for how in joined)
    assert (settings.get("jax_cuda_visible_devices") == "all") == takes_all_gpus


def test_a_command_outside_the_process_group_of_slurms_shell_runs_alone(joining):
    with subprocess.Popen(
        [sys.executable, "-c", "input()"], stdin=subprocess.PIPE, start_new_session=True
    ) as shell:
        joined, _ = joining(slurm(4, 1) | PTY | {"SLURM_TASK_PID": str(shell.pid)})
        shell.communicate(b"\n")
    assert not joined


def test_a_count_that_is_no_number_is_named(joining):
    with pytest.raises(InputError, match="JAX_NUM_PROCESSES is 'two'"):
        joining({"JAX_NUM_PROCESSES": "two"})


def test_this_machine_is_no_tpu():
    assert not hosts._is_tpu_machine()


def slurm_tasks():
    address = loopback_hosts()[0]["JAX_COORDINATOR_ADDRESS"]
    shared = {"JAX_COORDINATOR_PORT": address.partition(":")[2], "JAX_NUM_CPU_DEVICES": 1}
    shared["JAX_COORDINATOR_BIND_ADDRESS"] = address
    return [shared | slurm(2, 1, rank) for rank in range(2)]


def test_slurm_tasks_share_the_files_but_never_different_work(spawn, tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", take())
    command = ("-m", "bioskel", "recover", "--out", tmp_path / "out")
    for task in [spawn(*command, tmp_path / f"{x}.npy", **v) for x, v in zip("ab", slurm_tasks())]:
        assert "given different work" in task.communicate(timeout=300)[0] and task.returncode == 1
    for task in [spawn(*command, tmp_path, **variables) for variables in slurm_tasks()]:
        assert "1 written" in finish(task)
    assert len(list((tmp_path / "out").glob("*.npz"))) == 2


LATE_HOST = """
import sys, jax, numpy as np
from pathlib import Path
from threading import Event
from bioskel.runtime import hosts
from bioskel.runtime.stopping import stopping_on_signals
hosts._QUIET_SECONDS = 0
with stopping_on_signals(), hosts.joined():
    if jax.process_index() == 1:
        print("joined", flush=True)
        Event().wait()
    from networks.checkpoints import Checkpoints
    Checkpoints(Path(sys.argv[1])).save(1, {"weights": np.ones(2)})  # It needs no other host.
    hosts.meet("the late one comes")
"""


def test_a_wait_is_announced_and_killing_one_task_stops_both(spawn, tmp_path):
    early, late = [spawn("-c", LATE_HOST, tmp_path, **host) for host in loopback_hosts()]
    try:
        assert any("1 of this job's 2 tasks, until the late one" in line for line in early.stdout)
        assert "joined\n" in late.stdout and (tmp_path / "1").is_dir()
        late.terminate()
        assert "task 1 of this job has stopped" in early.communicate(timeout=300)[0]
        assert (early.returncode, late.wait(300)) == (1, 128 + signal.SIGTERM)
    finally:
        early.kill()
        late.kill()


def test_hosts_meet_between_compiling_and_their_first_step(monkeypatch, tmp_path):
    settings = replace(PRESETS["fast"], streams=("jedm",), epochs=1, batch=1, fewest_steps=1)
    batches, calls = MagicMock(settings=settings, clips=1), MagicMock(loss_names=["jedm"])
    batches.stream.return_value, calls.run.return_value = [()], [[0.0]]
    batches.call_length.return_value = 1
    calls.snapshot.return_value = np.zeros(1)
    monkeypatch.setattr(epochs.training, "Trainer", lambda *_: calls)
    monkeypatch.setattr(hosts, "meet", calls.meet)
    epochs.run_epochs(None, None, batches, tmp_path, lambda _: 0.0, id)
    order = [name for name, *_ in calls.mock_calls if name in ("compile", "meet", "run")]
    assert order[:3] == ["compile", "meet", "run"]


STILL_JOINING = """
import threading, bioskel.runtime.stopping as stopping
from bioskel.runtime import hosts
stopping._ANSWERING_SECONDS = 0
threading.Timer(0.5, lambda: print("joining", flush=True)).start()
with stopping.stopping_on_signals(), hosts.joined():
    pass
"""


def test_a_task_that_waits_to_join_can_be_killed(spawn):
    first = spawn("-c", STILL_JOINING, **loopback_hosts()[0])
    try:
        assert "joining\n" in first.stdout
        first.terminate()
        assert "carries on" in first.communicate(timeout=100)[0]
    finally:
        first.kill()
    assert first.returncode == 128 + signal.SIGTERM
