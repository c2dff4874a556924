"""Dense algebra in blocks of rows, on polyhop's own threads.

BLAS threads spin for a while after each call, which slows the sparse product that follows. Blocks of a fixed
size also make every result independent of the number of threads.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from polyhop.graph import Operator
from polyhop.kernels import dense
from polyhop.kernels.csr import CSR
from polyhop.kernels.threads import run_tasks
from polyhop.types import Array, Matrix, Sparse

R = TypeVar("R")
BLOCK_ROWS = 4096

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _controller(_with_scipy: bool) -> Any:
    """It knows the libraries that are loaded, and SciPy brings a BLAS of its own."""
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread. The setting is global, so the last thread to leave restores it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"))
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


def inner(A: Array, B: Array) -> Array:
    """``A.T @ B`` in float64, for tall matrices."""
    parts = over_blocks(lambda rows: A[rows].T @ B[rows], len(A), max(BLOCK_ROWS // 4, -(-len(A) // 16)))
    return sum(parts, np.zeros((A.shape[1], B.shape[1])))


def as_operator(X: Sparse) -> Operator:
    """A sparse matrix in the form that polyhop's kernel multiplies, on threads."""
    X = X.tocsr()
    return Operator(CSR(X.indptr, X.indices, X.data), X.shape[1], X.dtype)


def product(X: Matrix, W: Array) -> Array:
    """``X @ W`` in the dtype of `X`, which may be sparse."""
    W = np.ascontiguousarray(W, dtype=X.dtype)
    if sparse.issparse(X):
        return np.asarray(as_operator(X) @ W)
    width = W.shape[1]
    # Rows that fill whole cache lines make a following hop faster, which is worth a little padding.
    padding = -width % (dense.LINE // X.itemsize)
    out = dense.empty(len(X), width + padding * (8 * padding <= width), X.dtype)[:, :width]
    over_blocks(lambda rows: np.matmul(X[rows], W, out=out[rows]), len(X), 2 * BLOCK_ROWS)
    return out
