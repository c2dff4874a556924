"""Dense algebra in blocks of rows, on polyhop's own threads.

BLAS threads spin for a while after each call, which slows the sparse product that follows. Blocks of a fixed
size also make every result independent of the number of threads.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from polyhop.kernels import dense
from polyhop.kernels.threads import run_tasks
from polyhop.types import Array, Matrix

R = TypeVar("R")
BLOCK_ROWS = 4096

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _controller() -> Any:
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread. The setting is global, so the last thread to leave restores it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


def over_blocks(task: Callable[[slice], R], size: int, step: int = BLOCK_ROWS) -> list[R]:
    """Call `task` on each slice of `step` items of ``range(size)``."""
    with serial_blas():
        return run_tasks(task, [slice(start, min(start + step, size)) for start in range(0, size, step)])


def product(X: Matrix, W: Array) -> Array:
    """``X @ W`` in the dtype of `X`, which may be sparse."""
    W = np.ascontiguousarray(W, dtype=X.dtype)
    if sparse.issparse(X):
        return np.asarray(X @ W)
    out = dense.empty(len(X), W.shape[1], X.dtype)
    over_blocks(lambda rows: np.matmul(X[rows], W, out=out[rows]), len(X))
    return out
