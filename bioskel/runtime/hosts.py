"""Several hosts that run one command together."""

import atexit
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from threading import Event, Thread
from typing import Any

import jax

# No public name reaches the coordinator's key-value store.
from jax._src.distributed import global_state

from bioskel.errors import InputError
from bioskel.runtime.console import warn
from bioskel.runtime.stopping import on_stop, stop

_RUN_ALONE = "set JAX_NUM_PROCESSES=1 to run each on its own"
_LEAVING_SECONDS, _QUIET_SECONDS, _POLLING_SECONDS = 5, 3, 0.5
_STOPPED = "bioskel/stopped"

_meetings = count()
_alone = Event()  # Clear only from the end of joining to the start of parting.
_alone.set()


@contextmanager
def joined() -> Iterator[None]:
    """Calls `join`. From then until `part`, a host that fails or is killed stops the others too."""
    was_joined = jax.distributed.is_initialized()
    join()
    if was_joined or not jax.distributed.is_initialized():
        yield
        return
    _alone.clear()
    Thread(target=_stop_with_the_others, args=[global_state.client], daemon=True).start()
    try:
        yield
    finally:
        if not _leave():
            atexit.register(stop, 1)  # It runs before JAX's own handler, which would wait 300 s.


def join() -> None:
    """Joins the other hosts, if a coordinator is named, or JAX can find them itself."""
    total, rank = _whole_number("JAX_NUM_PROCESSES"), _whole_number("JAX_PROCESS_ID")
    if jax.distributed.is_initialized() or total == 1:
        return
    is_told = "JAX_COORDINATOR_ADDRESS" in os.environ or _slurm_tasks() > 1
    if not is_told and not _may_be_in_tpu_pod():
        return
    warn(f"waiting up to 300 s for any other tasks of this job; or {_RUN_ALONE}")
    # JAX's preemption service would take over SIGTERM, and not stop.
    jax.config.update("jax_enable_preemption_service", False)
    # Ranks that are given leave nothing to ask a cluster manager or metadata server.
    knows_all = is_told and None not in (total, rank)
    try:
        jax.distributed.initialize(
            num_processes=total,
            process_id=rank,
            cluster_detection_method="deactivate" if knows_all else None,
        )
    except ValueError as error:
        if not is_told and "coordinator_address" in str(error):  # A TPU that is in no pod.
            return
        names = "JAX_COORDINATOR_ADDRESS, JAX_NUM_PROCESSES and JAX_PROCESS_ID"
        raise InputError(f"cannot join the other tasks; check {names}: {error}") from error
    if "JAX_LOCAL_DEVICE_IDS" not in os.environ and _slurm_has_shared_out_gpus():
        # JAX would take only the GPU whose number is the task's rank on its node.
        for platform in ("cuda", "rocm"):
            jax.config.update(f"jax_{platform}_visible_devices", "all")
    jax.devices()  # Hosts must start their devices within two minutes of each other.


def _whole_number(name: str) -> int | None:
    if (text := os.getenv(name)) and not text.isdecimal():
        raise InputError(f"{name} is {text!r}; it must be a whole number")
    return int(text) if text else None


def _slurm_tasks() -> int:
    """How many of this step of `srun` run this command. A batch script's own shell is in none."""
    if "SLURM_STEP_NODELIST" not in os.environ or _is_typed_in_slurm_shell():
        return 0
    return int(os.getenv("SLURM_STEP_NUM_TASKS") or os.getenv("SLURM_NTASKS", "1"))


def _is_typed_in_slurm_shell() -> bool:
    """`srun -n 4 --pty bash` counts four tasks, but only the first has a terminal to type in."""
    if "SLURM_PTY_PORT" not in os.environ or os.getenv("SLURM_PROCID", "0") != "0":
        return False
    # The tasks of a further `srun` inherit that variable. But they, and their scripts, are in
    # their task's process group, while an interactive shell gives each command a new one.
    with suppress(KeyError, OSError):
        return os.getpgid(int(os.environ["SLURM_TASK_PID"])) != os.getpgrp()
    return True


def _slurm_has_shared_out_gpus() -> bool:
    """Whether every GPU that this task sees is its own."""
    return _slurm_tasks() > 0 and (
        str(_slurm_tasks()) == os.getenv("SLURM_STEP_NUM_NODES")
        or "SLURM_GPUS_PER_TASK" in os.environ
        or len(os.getenv("CUDA_VISIBLE_DEVICES", ",").split(",")) == 1
    )


def _may_be_in_tpu_pod() -> bool:
    """These variables list a slice's hosts. Without them, JAX asks the cloud's metadata."""
    listed = os.getenv("TPU_PROCESS_ADDRESSES", os.getenv("TPU_WORKER_HOSTNAMES"))
    is_one_slice = (_whole_number("MEGASCALE_NUM_SLICES") or 1) == 1
    return _is_tpu_machine() and not (listed is not None and "," not in listed and is_one_slice)


def _is_tpu_machine() -> bool:
    # No public name tells this without starting the devices, after which it is too late to join.
    from jax._src.cloud_tpu_init import running_in_cloud_tpu_vm

    return running_in_cloud_tpu_vm and jax.config.values["jax_platforms"] != "cpu"


def _exchange(value: str, reason: str) -> set[str]:
    """Every host's `value`, once all have given one. Unlike an operation on the devices, this has
    no deadline, and can be interrupted."""
    if (client := global_state.client) is None:
        return {value}
    meeting, start, is_announced = f"bioskel/meeting-{next(_meetings)}", time.monotonic(), False
    client.key_value_set(f"{meeting}/{jax.process_index()}", value)
    while missing := jax.process_count() - len(given := client.key_value_dir_get(meeting)):
        if (waited := time.monotonic() - start) > _QUIET_SECONDS and not is_announced:
            warn(f"waiting for {missing} of this job's {jax.process_count()} tasks, until {reason}")
            is_announced = True
        time.sleep(min(0.002 + waited / 10, _POLLING_SECONDS))
    return {each for _, each in given}


def meet(reason: str) -> None:
    """Returns once every host has come here. `reason` says what is true then."""
    _exchange(reason, reason)


def check_same_work(digest: str) -> None:
    """Hosts with work of their own would each do only a share of it."""
    if len(_exchange(digest, "all have listed their files")) > 1:
        part()
        raise InputError(
            f"the {jax.process_count()} tasks of this job were given different work, "
            f"or run different versions; {_RUN_ALONE}"
        )


def part() -> None:
    """Lets each host finish alone. At exit, JAX would abort all if one came 300 s late."""
    if jax.distributed.is_initialized():
        meet("the work that they share is done")
        _alone.set()
        jax.distributed.shutdown()


def _stop_with_the_others(client: Any) -> None:
    while not _alone.wait(_POLLING_SECONDS):
        with suppress(jax.errors.JaxRuntimeError):  # It has just parted.
            stopped = client.key_value_dir_get(_STOPPED)
            if stopped and not _alone.is_set():
                stop(1, f"error: task {stopped[0][1]} of this job has stopped, so this one stops")


@on_stop
def _leave() -> bool:
    """Tells the other hosts to stop. True if all have then parted in good order."""
    if (client := global_state.client) is not None and not _alone.is_set():
        _alone.set()

        def tell_and_part() -> None:
            rank = str(global_state.process_id)
            with suppress(jax.errors.JaxRuntimeError):  # The coordinator has gone.
                client.key_value_set(f"{_STOPPED}/{rank}", rank)
                jax.distributed.shutdown()

        (parting := Thread(target=tell_and_part, daemon=True)).start()
        parting.join(_LEAVING_SECONDS)
    return not jax.distributed.is_initialized()
