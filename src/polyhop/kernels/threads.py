"""Run a kernel over ranges of rows on several threads."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from queue import Empty, SimpleQueue
from threading import Event
from typing import TypeVar

import numpy as np

from polyhop.errors import InputError
from polyhop.types import Array

T = TypeVar("T")
R = TypeVar("R")

MIN_WORK = 1 << 21
"""Operations below which a task does not repay the start of a thread."""
TASKS_PER_THREAD = 4
MAX_THREADS = 256

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """As set by `use_threads` or ``POLYHOP_NUM_THREADS``; otherwise, the cores open to this process."""
    if limit := _limit.get():
        return limit
    if setting := os.environ.get("POLYHOP_NUM_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"POLYHOP_NUM_THREADS must be a whole number from 1 up; got {setting!r}.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def use_threads(count: int) -> Iterator[None]:
    """Within the block, run polyhop's kernels on `count` threads. Results do not depend on it."""
    if count < 1:
        raise InputError(f"The number of threads must be at least 1; got {count}.")
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


def run_tasks(task: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return ``[task(item) for item in items]``, computed on several threads."""
    workers = min(thread_count(), len(items))
    if workers <= 1:
        return [task(item) for item in items]
    results: dict[int, R] = {}
    waiting, stop = SimpleQueue[int](), Event()
    for at in range(len(items)):
        waiting.put(at)

    def work() -> None:
        while not stop.is_set():
            try:
                at = waiting.get_nowait()
            except Empty:
                return
            results[at] = task(items[at])

    # The caller is one of the workers, and waits for none that has not started: calls may nest or overlap.
    others = [_pool(os.getpid()).submit(work) for _ in range(workers - 1)]
    try:
        work()
    finally:
        stop.set()
        errors = [other.exception() for other in others if not other.cancel()]
    for error in filter(None, errors):
        raise error
    return [results[at] for at in range(len(items))]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads, started as needed. Each process has its own: a pool inherited through fork would hang."""
    return ThreadPoolExecutor(MAX_THREADS, "polyhop")


def over_range(task: Callable[[int, int], R], size: int, cost: int = 1) -> list[R]:
    """Call ``task(start, stop)`` on equal parts of ``range(size)``; an item takes `cost` operations."""
    parts = _parts(size * cost)
    return run_tasks(lambda part: task(size * part // parts, size * (part + 1) // parts), range(parts))


def over_rows(task: Callable[[int, int], R], indptr: Array, cost: int = 1) -> list[R]:
    """Call ``task(start, stop)`` on ranges of CSR rows with equal numbers of entries, each costing `cost`."""
    rows = len(indptr) - 1
    parts = _parts((int(indptr[-1] - indptr[0]) + rows) * cost)
    if parts == 1:
        return [task(0, rows)]
    cuts = np.searchsorted(indptr, np.linspace(indptr[0], indptr[-1], parts + 1)[1:-1].astype(indptr.dtype))
    return run_tasks(lambda bounds: task(*bounds), list(pairwise([0, *cuts.tolist(), rows])))


def _parts(work: int) -> int:
    if work < 2 * MIN_WORK or (threads := thread_count()) == 1:
        return 1
    return min(work // MIN_WORK, threads * TASKS_PER_THREAD)
