"""Ends a command at once, whatever it is doing, and leaves no worker or partial file behind.

Raising an exception would not do. Python runs a signal's handler only when the main thread is back
from compiling, or from waiting for a device or another host.
"""

import multiprocessing
import os
import signal
import socket
import sys
from _thread import interrupt_main
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread, Timer, current_thread, main_thread
from typing import Any, NoReturn, TypeVar

from bioskel.runtime.console import warn

Cleanup = TypeVar("Cleanup", bound=Callable[[], object])

INTERRUPTED = "interrupted; the same command again carries on"
# How long the main thread has to answer a signal, and then how long tidying up may take.
_ANSWERING_SECONDS, _TIDYING_SECONDS = 2, 20

_cleanups: list[Callable[[], object]] = []
_stopping = Lock()


def on_stop(cleanup: Cleanup) -> Cleanup:
    """Has `stop` call this function, perhaps from another thread."""
    _cleanups.append(cleanup)
    return cleanup


def stop(status: int, line: str = "") -> NoReturn:
    """Ends the process, from any thread. A second caller waits here for the end."""
    if current_thread() is main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(RuntimeError):  # Python starts no thread while it exits.
        Timer(_TIDYING_SECONDS, os._exit, [status]).start()
    _stopping.acquire()
    try:
        interrupt_main(signal.SIGTERM)  # So that the main thread waits too, and writes no more.
        for worker in multiprocessing.active_children():
            worker.kill()
            worker.join()
        for cleanup in _cleanups:
            cleanup()
        if line:
            warn(line)
        sys.stdout.flush()
    finally:
        os._exit(status)


def uninterrupted(write: Callable[..., object], *arguments: Any) -> None:
    """For a library's writing, whose partial files we could not remove: `stop` lets it finish."""

    def locked() -> None:
        with _stopping:
            write(*arguments)

    # The main thread must not hold the lock, since a signal's handler runs there.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(locked).result()


def _on_signal(number: int, _: object = None) -> None:
    stop(128 + number, INTERRUPTED)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """SIGTERM stops the process. So does Ctrl-C, if its KeyboardInterrupt is slow to get here."""
    if current_thread() is not main_thread():  # Signals are then the calling program's affair.
        yield
        return
    (receiver, sender), is_over = socket.socketpair(), Event()

    def watch() -> None:
        with receiver:
            while received := receiver.recv(1):
                is_fatal = received[0] in (signal.SIGTERM, signal.SIGINT)
                if is_fatal and not is_over.wait(_ANSWERING_SECONDS):
                    _on_signal(received[0])

    # Python writes each signal's number to this socket as it arrives.
    sender.setblocking(False)
    old_socket = signal.set_wakeup_fd(sender.fileno())
    old_handler = signal.signal(signal.SIGTERM, _on_signal)
    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()
        signal.signal(signal.SIGTERM, old_handler or signal.SIG_DFL)
        signal.set_wakeup_fd(old_socket)
        sender.close()
