"""Orbax checkpoints of plain arrays, which open on any number and kind of devices.

Every host has the whole state, so the first alone writes it, and none waits for another here.
"""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax import nnx


def _by_name(tree: Any) -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(p, simple=True, separator="-"): np.asarray(x) for p, x in leaves}


def _refill(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    return jax.tree.unflatten(jax.tree.structure(tree), [arrays[name] for name in _by_name(tree)])


def _alone() -> ocp.options.MultiprocessingOptions:
    """Orbax's own barriers are silent, and on CPUs can fail if a host comes 30 s late."""
    host = jax.process_index()
    return ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})


class Checkpoints:
    """Keeps the latest training state. Orbax commits a step only once it is whole."""

    def __init__(self, folder: Path):
        folder.mkdir(parents=True, exist_ok=True)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1,
            create=False,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=jax.process_index() == 0,
            multiprocessing_options=_alone(),
        )
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def latest(self, like: Any) -> tuple[int, Any]:
        """The last saved step and its state, or 0 and `like`."""
        step = self._manager.latest_step()
        if step is None:
            return 0, like
        arrays = self._manager.restore(step, args=ocp.args.StandardRestore(_by_name(like)))
        return step, _refill(like, arrays)

    def save(self, step: int, state: Any) -> None:
        if jax.process_index() == 0:
            self._manager.save(step, args=ocp.args.StandardSave(_by_name(state)))


def _learned(model: nnx.Module) -> nnx.State:
    return nnx.state(model, nnx.Not(nnx.RngKey))


def save_model(model: nnx.Module, folder: Path) -> None:
    if jax.process_index():
        return
    with ocp.StandardCheckpointer(multiprocessing_options=_alone()) as saver:
        saver.save(folder.resolve(), _by_name(nnx.to_pure_dict(_learned(model))), force=True)


def load_model(model: nnx.Module, folder: Path) -> None:
    state = _learned(model)
    weights = nnx.to_pure_dict(state)
    with ocp.StandardCheckpointer(multiprocessing_options=_alone()) as loader:
        arrays = loader.restore(folder.resolve(), _by_name(weights))
    nnx.replace_by_pure_dict(state, _refill(weights, arrays))
    nnx.update(model, state)
