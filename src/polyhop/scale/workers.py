"""Who runs the tasks: this process, or the workers of a Dask cluster."""

from __future__ import annotations

import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from polyhop.errors import InputError, require
from polyhop.graph import Operator
from polyhop.graph.convert import is_a
from polyhop.kernels.csr import CSR
from polyhop.kernels.threads import thread_count, use_threads
from polyhop.progress import report, track
from polyhop.scale.budget import Budget, free_memory

T = TypeVar("T")
R = TypeVar("R")

EXTRA = "'.[cluster]' (in polyhop's source folder)"
WORKER_SHARE = 0.75
"""The share of a worker's memory limit that is used. Dask pauses a worker at 80%."""
PATIENCE = 60
"""Seconds to wait for the first worker."""

_one_task = threading.Lock()


@dataclass(frozen=True)
class Workers:
    """The processes that run tasks. Each runs one at a time, on all of its threads."""

    client: Any
    """A Dask client, or None for this process."""
    count: int
    threads: int
    room: int
    """The bytes that a task may allocate on any of them."""
    cache: int
    """Free memory in which they share the files that they read."""

    @classmethod
    def survey(cls, budget: Budget, dtype: np.dtype, client: Any = None) -> Workers:
        """Ask this process, or the workers of `client`, what they can take."""
        if client is None:
            warm_up(dtype)
            return cls(None, 1, thread_count(), budget.room(), free_memory())
        try:
            client.wait_for_workers(1, PATIENCE)
            hosts, threads, rooms, free = zip(*client.run(_describe, budget, dtype).values(), strict=True)
        except TimeoutError as error:
            raise InputError(f"The cluster has had no worker for {PATIENCE} seconds. Start one.") from error
        except ImportError as error:
            raise InputError(f"A worker cannot start ({error}). Install {EXTRA} on each.") from error
        sharing = Counter(hosts)
        room = min(min(r, f // sharing[host]) for host, r, f in zip(hosts, rooms, free, strict=True))
        return cls(client, len(hosts), max(threads), room, min(free) if len(sharing) == 1 else 0)

    def check_sees(self, path: Path, advice: str) -> None:
        """Refuse a file or folder that some worker does not share with this process."""
        if self.client is not None:
            for address, seen in self.client.run(Path.exists, path).items():
                if not seen:
                    raise InputError(f"The worker at {address} cannot see {path}. {advice}")

    def map(self, task: Callable[[T], R], items: Sequence[T], stage: str) -> list[R]:
        """``[task(item) for item in items]``. Dask runs a task again if its worker dies."""
        if self.client is None:
            return [task(item) for item in track(items, stage)]
        import distributed

        results: dict[int, R] = {}
        running: dict[Any, int] = {}
        try:
            while len(results) < len(items):
                report(stage, len(results), len(items))
                # No more tasks than workers, or one with many threads would be given several.
                sent, places = len(results) + len(running), max(1, len(self.client.nthreads()))
                for at in range(sent, min(len(items), len(results) + places)):
                    running[self.client.submit(_run, task, items[at], pure=False)] = at
                future = next(distributed.as_completed(running, loop=self.client.loop))
                results[running.pop(future)] = future.result()
        except distributed.KilledWorker as error:
            raise InputError(
                "Several workers died on one task, probably for lack of memory. "
                "Give them a true --memory-limit, or a lower memory= (--memory)."
            ) from error
        finally:
            if running:
                self.client.cancel(list(running))
        report(stage, len(items), len(items))
        return [results[at] for at in range(len(items))]


def check_client(client: object) -> None:
    if not (client is None or isinstance(client, str) or is_a(client, "distributed", "Client")):
        raise InputError(
            f"client must be a Dask Client or a scheduler's address; got {type(client).__name__}."
        )


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """`client` itself or, for the address of a scheduler, a client that lasts as long as the block."""
    if not isinstance(client, str):
        opened = nullcontext(client)
    else:
        distributed = require("distributed", EXTRA)
        try:
            opened = distributed.Client(client, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {client} ({error}). Give the address that "
                "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from error
    with opened as connection:
        yield connection


def warm_up(dtype: np.dtype) -> None:
    """Load the compiled kernels, which take memory of their own, before the room is measured."""
    S = Operator(CSR(np.arange(2), np.zeros(1), np.ones(1, dtype)), 1, dtype)
    S.take(np.zeros(1, np.int64)).apply(np.ones((1, 1), dtype))


def _describe(budget: Budget, dtype: np.dtype, dask_worker: Any) -> tuple[str, int, int, int]:
    warm_up(dtype)
    limits = budget.limit, int(WORKER_SHARE * (dask_worker.memory_manager.memory_limit or 0))
    own = Budget(min(filter(None, limits), default=None))
    return socket.gethostname(), dask_worker.state.nthreads, own.room(), Budget().room()


def _run(task: Callable[[T], R], item: T) -> R:
    from distributed import get_worker

    with _one_task, use_threads(get_worker().state.nthreads):
        return task(item)
