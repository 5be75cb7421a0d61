"""Cluster managers, as mocks or on this machine's loopback."""

import jax
import numpy as np
import pytest

from bioskel import hosts
from tests.support import finish, loopback_hosts, take


def slurm(tasks, nodes, rank=0):
    names = ("JOB_ID", "STEP_NODELIST", "NTASKS", "STEP_NUM_NODES", "PROCID", "LOCALID")
    return {f"SLURM_{k}": str(x) for k, x in zip(names, (1, "127.0.0.1", tasks, nodes, rank, rank))}


@pytest.mark.parametrize(
    ("variables", "is_tpu", "joins", "takes_all_gpus"),
    [
        ({}, False, False, False),
        ({}, True, True, False),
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
def test_who_joins_and_with_which_gpus(variables, is_tpu, joins, takes_all_gpus, monkeypatch):
    joined, settings = [], {}
    monkeypatch.setattr("os.environ", variables)
    monkeypatch.setattr(hosts, "_is_tpu_machine", lambda: is_tpu)
    monkeypatch.setattr(jax.distributed, "initialize", lambda **how: joined.append(how))
    monkeypatch.setattr(jax.config, "update", settings.__setitem__)
    hosts.join()
    assert len(joined) == joins and not any(any(how.values()) for how in joined)
    assert (settings.get("jax_cuda_visible_devices") == "all") == takes_all_gpus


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
