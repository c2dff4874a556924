"""Matrices that are read a few rows at a time."""

from __future__ import annotations

import math
import mmap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from polyhop.errors import InputError
from polyhop.types import Array, Matrix

LARGE = 1 << 30
"""Bytes from which a matrix is not copied or loaded merely because there is room for it."""
CHUNK = 8 << 20
"""Bytes that are read at a time."""
BAND = 16
"""Columns that are read at a time where each is stored apart."""
MAPPED = 4 << 20
"""Bytes that the system may map around each stretch of a file that is touched."""


def float_type(dtype: np.dtype) -> np.dtype:
    """float32 stays so, and float16 widens to it; all other numbers become float64."""
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def chunk_rows(row_bytes: float) -> int:
    """The rows in a chunk: a power of two, so that the chunks of one matrix nest in those of another."""
    return 1 << max(0, int(CHUNK // max(row_bytes, 1)).bit_length() - 1)


def cut(whole: range, size: int) -> list[range]:
    """`whole` in pieces that end at the multiples of `size`."""
    starts = range(whole.start - whole.start % size, whole.stop, size)
    return [range(max(start, whole.start), min(start + size, whole.stop)) for start in starts]


def span(positions: range) -> slice:
    return slice(positions.start, positions.stop)


def overlap(first: range, second: range) -> tuple[slice, slice]:
    """Where the positions that two ranges share lie in each."""
    low = max(first.start, second.start)
    high = max(low, min(first.stop, second.stop))
    return slice(low - first.start, high - first.start), slice(low - second.start, high - second.start)


def size_of(X: Any) -> int:
    """The bytes in an array, a sparse matrix or a frame."""
    if sp.issparse(X):
        return int(X.nnz * (X.dtype.itemsize + 4) + 8 * X.shape[0])
    if hasattr(X, "columns"):
        return len(X) * sum(getattr(kind, "itemsize", 8) for kind in X.dtypes.tolist())
    return int(X.nbytes)


class Source(ABC):
    """A matrix with one row per node that is never wholly in memory."""

    ndim = 2
    shape: tuple[int, int]
    dtype: np.dtype
    """float32 or float64."""
    names: Sequence[str] | None = None
    """The names of the columns, if they have any."""
    path: Path | None = None
    """The file or folder that it reads, if any."""
    band: int
    """Adjacent columns that are stored together, so that reading fewer saves little."""
    stride = 1
    """Adjacent rows that are stored together."""
    shared = True
    """Whether another process can read it, given this object."""
    cache_bytes: float = math.inf
    """The free memory with which the system makes a second pass over it nearly free."""

    @abstractmethod
    def chunks(self, rows: range, columns: range) -> Iterator[Any]:
        """Yield the given part, a few rows at a time. A chunk may be a view of a file: copy what you keep."""

    def overhead(self, width: int) -> int:
        """The bytes that one reader of `width` columns holds."""
        return 3 * max(CHUNK, 8 * self.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def _describe(self, name: object, shape: tuple[int, ...], dtype: np.dtype) -> None:
        if dtype.kind not in "biuf" or len(shape) not in (1, 2):
            raise InputError(f"{name} must hold a matrix of real numbers; it is {dtype}, of shape {shape}.")
        self.shape, self.dtype = (shape[0], math.prod(shape[1:])), float_type(dtype)
        self.band = self.shape[1]


class Held(Source):
    """An array, memory map, sparse matrix or frame that the caller holds. Chunks are of the same kind."""

    shared = False

    def __init__(self, X: Any) -> None:
        mapped = memory_map(X)
        self._mapping = None if mapped is None or mapped.mode == "c" else mapped.base  # "c" holds changes.
        self.path = Path(mapped.filename) if mapped is not None and mapped.filename else None
        self.is_sparse = sp.issparse(X)
        self._X = X = X.tocsr() if self.is_sparse else X
        self.shape = X.shape[0], math.prod(X.shape[1:])
        self.dtype = float_type(np.dtype(float) if hasattr(X, "iloc") else X.dtype)
        self._by_column = self._mapping is not None and X.ndim == 2 and X.strides[0] < X.strides[1]
        self.band = BAND if self._by_column else self.shape[1]
        self.cache_bytes = 0 if self._mapping is None else len(self._mapping)

    def chunks(self, rows: range, columns: range) -> Iterator[Any]:
        X = self._X.iloc if hasattr(self._X, "iloc") else self._X
        row_bytes = size_of(self._X) / max(len(self), 1)
        if self._mapping is not None:
            row_bytes = 8 * len(columns) if self._by_column else abs(X.strides[0])
        for part in cut(rows, chunk_rows(max(row_bytes, 4 * len(columns)))):
            yield X[span(part)] if len(columns) == self.shape[1] else X[span(part), span(columns)]
            if self._mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
                self._mapping.madvise(mmap.MADV_DONTNEED)  # Touched pages of a map count as resident.

    def sparse_chunks(self, rows: range) -> Iterator[Any]:
        """Chunks sized by their stored entries, for a reader that does not make them dense."""
        return (self._X[span(part)] for part in cut(rows, chunk_rows(size_of(self._X) / max(len(self), 1))))

    def overhead(self, width: int) -> int:
        return super().overhead(width) + min(
            MAPPED * (width if self._by_column else 1), int(self.cache_bytes)
        )


def memory_map(X: Any) -> Any:
    """The whole `numpy.memmap` of which an array is a view, or None."""
    while isinstance(X, np.ndarray):
        if isinstance(X, np.memmap) and isinstance(X.base, mmap.mmap):
            return X
        X = X.base
    return None


class Padded(Source):
    """Another source, followed by rows of zeros up to `height`."""

    def __init__(self, inner: Source, height: int) -> None:
        self._inner = inner
        self._describe("The features", (height, inner.shape[1]), inner.dtype)
        self.band, self.stride, self.cache_bytes = inner.band, inner.stride, inner.cache_bytes
        self.shared, self.path = inner.shared, inner.path

    def chunks(self, rows: range, columns: range) -> Iterator[Any]:
        if own := range(rows.start, min(rows.stop, len(self._inner))):
            yield from self._inner.chunks(own, columns)
        if rest := range(max(rows.start, len(self._inner)), rows.stop):
            for part in cut(rest, chunk_rows(len(columns) * self.dtype.itemsize)):
                yield np.zeros((len(part), len(columns)), self.dtype)

    def overhead(self, width: int) -> int:
        return self._inner.overhead(width)


class Mapped(Source):
    """What a function makes of each row of another source. `example` is its result for a few rows."""

    def __init__(self, inner: Source, function: Callable[[Any], Matrix], example: Matrix) -> None:
        self._inner, self._function = inner, function
        self._describe("The encoded features", (len(inner), *example.shape[1:]), example.dtype)
        self.stride, self.shared, self.path = inner.stride, inner.shared, inner.path

    def chunks(self, rows: range, columns: range) -> Iterator[Array]:
        # A quarter of a chunk at a time, which leaves the function room for eight copies of it.
        step = chunk_rows(4 * max(self.shape[1], self._inner.shape[1]) * self.dtype.itemsize)
        for chunk in self._inner.chunks(rows, range(self._inner.shape[1])):
            for part in cut(range(chunk.shape[0]), step):
                yield self._function(getattr(chunk, "iloc", chunk)[span(part)])[:, span(columns)]

    def overhead(self, width: int) -> int:
        return self._inner.overhead(self._inner.shape[1]) + 2 * CHUNK
