"""Processes that read and write files while this one keeps the devices busy."""

import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import groupby
from threading import Thread
from typing import Any, NamedTuple

import jax

from bioskel.errors import InputError, MachineError
from kinematics.runtime.forks import jax_has_started
from kinematics.runtime.workers import ahead, core_count

_MOST_WORKERS, _FILES_FOR_A_WORKER = 12, 48
# Enough to keep the workers busy while the compiled program loads.
_GROUPS_AHEAD = 16


class Pool(NamedTuple):
    """Worker processes. With a `size` of 0, all work is done in this process."""

    executor: Any
    size: int

    def map(
        self,
        work: Callable[[Any], Any],
        groups: Iterable[Any],
        stays: Callable[[Any], bool] = lambda _: False,
    ) -> Iterator[Any]:
        """What `work` makes of each group, in order. One that `stays` is done here."""
        for is_kept, run in groupby(groups, stays):
            lead = _GROUPS_AHEAD + self.size if self.size and not is_kept else 0
            yield from ahead(self.executor, work, run, lead)

    def stop(self) -> None:
        if self.executor:
            self.executor.shutdown(cancel_futures=True)


def _worker_count(files: int) -> int:
    if jax_has_started():  # Called from a program, whose threads a fork would break.
        return 0
    if (stated := os.getenv("BIOSKEL_WORKERS")) is None:
        return min(core_count(), _MOST_WORKERS, files // _FILES_FOR_A_WORKER) * (core_count() > 1)
    if not stated.isdecimal():
        raise InputError(f"BIOSKEL_WORKERS is {stated!r}; it must be a whole number")
    return min(int(stated), files)


def _start_worker() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    # A fork inherits the command's handling of signals.
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    jax.config.update("jax_platforms", "cpu")
    Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def worker_pool(files: int) -> Iterator[Pool]:
    """Open it before JAX starts, hosts join or a lock is taken. Few files get no workers."""
    if not (size := _worker_count(files)):
        yield Pool(None, 0)
        return
    # A fork spares each worker a second of imports, and shares memory that is never collected.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    gc.freeze()
    pool = Pool(ProcessPoolExecutor(size, context, _start_worker), size)
    try:
        pool.executor.submit(int)  # The first task starts them all.
        yield pool
    except BrokenProcessPool as error:
        raise MachineError("a worker was killed, perhaps for want of memory") from error
    finally:
        pool.stop()
