"""The numeric columns of the features, seen through a sample and through passes over their rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from polyhop import scale
from polyhop.features.columns import Columns, as_table
from polyhop.types import Array, Matrix

T = TypeVar("T")
Scan = Callable[[Any, Callable[[Any], Any]], list[Any]]

SAMPLE_CELLS = 1 << 19
MIN_SAMPLE_ROWS = 4096


class Numbers:
    """The numeric `columns` of `X`. With a `scan`, they are converted a chunk at a time, never whole."""

    def __init__(self, X: Any, columns: Columns, scan: Scan | None = None) -> None:
        self._X, self._columns, self._scan = X, columns, scan
        self.shape = X.shape[0], columns.n_numeric
        self.whole = None if scan else columns.numbers(X)

    def scan(self, function: Callable[[Matrix], T]) -> list[T]:
        """`function` of each chunk of rows, in order."""
        if self._scan is None:
            return [function(self.whole)]
        columns = self._columns  # The function may go to other processes, and must not take X along.
        return self._scan(self._X, lambda chunk: function(columns.numbers(as_table(chunk))))

    @cached_property
    def sample(self) -> Matrix:
        """Enough rows to estimate the spread and shape of the columns: the same rows in every run."""
        n, width = self.shape
        size = max(MIN_SAMPLE_ROWS, SAMPLE_CELLS // max(width, 1))
        rows = np.arange(n) if n <= size else np.sort(np.random.default_rng(0).choice(n, size, replace=False))
        if self.whole is not None:
            return self.whole if n <= size else self.whole[rows]
        return self._columns.numbers(as_table(scale.take(self._X, rows)))

    def columns(self, positions: Array) -> Array:
        """The given columns, whole."""
        return np.concatenate(self.scan(lambda chunk: np.array(dense_columns(chunk, positions))))


def dense_columns(X: Matrix, columns: Array) -> Array:
    """The given columns of `X`, in ascending order, as an array. It is `X` itself if that will do."""
    X = X if len(columns) == X.shape[1] else X[:, columns]
    return np.asarray(X.toarray() if sparse.issparse(X) else X)
