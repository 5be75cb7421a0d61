"""Several hosts that run one command together."""

import os

import jax

from bioskel.errors import InputError


def join() -> None:
    """Joins the other hosts, if a coordinator is named, or JAX can find them itself."""
    count, rank = os.getenv("JAX_NUM_PROCESSES"), os.getenv("JAX_PROCESS_ID")
    if jax.distributed.is_initialized() or count == "1":
        return
    if "JAX_COORDINATOR_ADDRESS" in os.environ or _slurm_tasks() > 1:
        jax.distributed.initialize(
            num_processes=int(count) if count else None,
            process_id=int(rank) if rank else None,
            # Ranks that are given leave nothing to ask a cluster manager or metadata server.
            cluster_detection_method="deactivate" if count and rank else None,
        )
        if "JAX_LOCAL_DEVICE_IDS" not in os.environ and _slurm_has_shared_out_gpus():
            # JAX would take only the GPU whose number is the task's rank on its node.
            for platform in ("cuda", "rocm"):
                jax.config.update(f"jax_{platform}_visible_devices", "all")
    elif _is_tpu_machine():
        try:
            jax.distributed.initialize()
        except ValueError as error:
            if "coordinator_address" not in str(error):  # Else it is in no pod.
                raise


def _slurm_tasks() -> int:
    """Of this step of `srun`. A batch script's own shell is in none."""
    if "SLURM_STEP_NODELIST" not in os.environ:
        return 0
    return int(os.getenv("SLURM_STEP_NUM_TASKS") or os.getenv("SLURM_NTASKS", "1"))


def _slurm_has_shared_out_gpus() -> bool:
    """Whether every GPU that this task sees is its own."""
    return _slurm_tasks() > 0 and (
        str(_slurm_tasks()) == os.getenv("SLURM_STEP_NUM_NODES")
        or "SLURM_GPUS_PER_TASK" in os.environ
        or len(os.getenv("CUDA_VISIBLE_DEVICES", ",").split(",")) == 1
    )


def _is_tpu_machine() -> bool:
    # No public name tells this without starting the devices, after which it is too late to join.
    from jax._src.cloud_tpu_init import running_in_cloud_tpu_vm

    return running_in_cloud_tpu_vm and jax.config.values["jax_platforms"] != "cpu"


def meet(reason: str) -> None:
    """Returns once every host has come here."""
    if jax.process_count() > 1:
        from jax.experimental.multihost_utils import sync_global_devices

        sync_global_devices(reason)


def check_same_work(digest: str) -> None:
    """Hosts with work of their own would each do only a share of it."""
    try:
        meet(digest)
    except AssertionError as error:
        raise InputError(
            f"the {jax.process_count()} tasks of this job were given different work; "
            "set JAX_NUM_PROCESSES=1 to run each on its own"
        ) from error


def part() -> None:
    """Lets each host finish alone. At exit, JAX would abort all if one came 300 s late."""
    if jax.distributed.is_initialized():
        meet("the work that hosts share is done")
        jax.distributed.shutdown()
