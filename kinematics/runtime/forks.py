"""A fork has none of its parent's threads, so JAX hangs in it if the parent had started JAX."""

import os

from jax._src.xla_bridge import backends_are_initialized

_is_broken = False


def jax_has_started() -> bool:
    return backends_are_initialized()


def _note_fork() -> None:
    global _is_broken
    _is_broken = jax_has_started()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def refuse_broken_fork() -> None:
    if _is_broken:
        raise RuntimeError(
            "this process was forked from one that had used JAX, and would hang; start workers "
            'with multiprocessing.get_context("spawn"), or multiprocessing_context="spawn" for a '
            "DataLoader"
        )
