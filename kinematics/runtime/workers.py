"""Streams work through threads or processes, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def chunks(items: Iterable[Item], size: Callable[[Item], int], most: int) -> Iterator[list[Item]]:
    """Each ends with the item that brings its total size to `most`. The first few are smaller, so
    that what comes next can start."""
    chunk, total, full = [], 0, most // 16
    for item in items:
        chunk.append(item)
        total += size(item)
        del item  # Whoever takes the chunk can then free it.
        if total >= full:
            yield chunk
            chunk, total, full = [], 0, min(2 * full, most)
    if chunk:
        yield chunk


def ahead(
    pool: Executor, work: Callable[[Item], Result], items: Iterable[Item], lead: int
) -> Iterator[Result]:
    """`map`, with up to `lead` further items under way in `pool`. With none, it works alone."""
    if not lead:
        yield from map(work, items)
        return
    pending = deque[Future[Result]]()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > lead or pending[0].done():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], lead: int, threads: int | None = None
) -> Iterator[Result]:
    """`ahead`, by default with a thread for each item under way."""
    with ThreadPoolExecutor(threads or lead + 1) as pool:
        yield from ahead(pool, work, items, lead)
