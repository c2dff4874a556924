"""Compressed sparse rows in the one layout that the kernels take, and passes over that structure."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from polyhop.errors import InputError
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import over_rows, run_tasks, thread_count
from polyhop.types import Array, Sparse

MAX_INDEX = 2**31 - 1


def frozen(array: Array) -> Array:
    """A read-only view. Numba compiles read-only arrays apart from others, so inputs are always passed so."""
    view = array.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True)
class CSR:
    """Rows of a sparse matrix. Compiled code trusts these arrays: `checked` is the gate for foreign ones."""

    indptr: Array
    """int64: row ``i`` has the entries ``indptr[i]:indptr[i + 1]``."""
    indices: Array
    """int32: the column of each entry."""
    values: Array | None = None
    """The value of each entry, or None if all are 1."""

    def __post_init__(self) -> None:
        for name, dtype in ("indptr", np.int64), ("indices", np.int32), ("values", None):
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, frozen(np.ascontiguousarray(array, dtype)))

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def stored_values(self, dtype: type | np.dtype = np.float64) -> Array:
        """The values, or an empty array, which the kernels read as all ones."""
        return frozen(np.empty(0, dtype)) if self.values is None else self.values

    def to_scipy(self, n_columns: int, dtype: type | np.dtype = np.float64) -> Sparse:
        """A SciPy copy."""
        values = np.ones(len(self.indices), dtype) if self.values is None else self.values.astype(dtype)
        index = np.int32 if len(values) <= MAX_INDEX else np.int64
        arrays = values, self.indices.astype(index), self.indptr.astype(index)
        return sp.csr_array(arrays, shape=(self.n_rows, n_columns))

    def take(self, rows: Array) -> "CSR":
        """The given rows, in the given order."""
        starts = self.indptr[:-1][rows]
        indptr = offsets(self.indptr[1:][rows] - starts)

        def gather(source: Array) -> Array:
            # Copied as 32-bit words, so that one compiled loop serves every type.
            out, words = np.empty(indptr[-1], source.dtype), source.itemsize // 4
            arrays = source.view(np.int32), starts, indptr, words, out.view(np.int32)
            over_rows(lambda start, stop: _copy_rows(*arrays, start, stop), indptr, 4)
            return out

        return CSR(indptr, gather(self.indices), None if self.values is None else gather(self.values))

    def diagonal_mask(self) -> Array:
        """Whether each row of a square matrix has an entry on the diagonal."""
        found = np.empty(self.n_rows, np.bool_)
        over_rows(lambda *part: _find_diagonal(self.indptr, self.indices, found, *part), self.indptr)
        return found

    def transposed(self, keep: bool = False) -> "CSR":
        """The transpose of a square matrix; with `keep`, the symmetric matrix whose upper half it is."""
        counts = np.zeros(self.n_rows, np.int64)
        _count_columns(self.indices, counts)
        if keep:
            counts += np.diff(self.indptr) - self.diagonal_mask()
        indptr = offsets(counts)
        indices = np.empty(indptr[-1], np.int32)
        values = np.empty(0 if self.values is None else indptr[-1])
        # Each thread reads every entry and writes only its own rows, so there are as few parts as threads.
        parts = thread_count() if len(indices) > 1 << 18 else 1
        cuts = [*np.searchsorted(indptr, np.arange(parts) * len(indices) // parts), self.n_rows]
        arrays = self.indptr, self.indices, self.stored_values(), indptr[:-1].copy(), indices, values
        run_tasks(lambda part: _scatter(*arrays, keep, cuts[part], cuts[part + 1]), range(parts))
        return CSR(indptr, indices, None if self.values is None else values)


def offsets(counts: Array) -> Array:
    """The ``indptr`` of rows with the given lengths."""
    indptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=indptr[1:])
    return indptr


def checked(matrix: Sparse, name: str) -> Sparse:
    """`matrix` as a sound SciPy CSR array, which may share its memory. Malformed structure is refused."""
    if matrix.ndim != 2 or max(matrix.shape) > MAX_INDEX:
        raise InputError(f"{name} must have two sides of at most {MAX_INDEX:,}; its shape is {matrix.shape}.")
    try:
        if matrix.format in ("csr", "csc", "bsr"):
            build = getattr(sp, f"{matrix.format}_array")
            fresh = build((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
            fresh.check_format(full_check=True)
            if (np.diff(fresh.indptr) < 0).any():  # SciPy skips this check where the last offset is 0.
                raise ValueError("indptr must be a non-decreasing sequence")
            return fresh.tocsr()
        entries = matrix.tocoo()
        # Repeated entries add up here, which must not wrap a narrow integer.
        values = entries.data.astype(np.float64) if entries.dtype.kind in "iu" else entries.data
        return sp.coo_array((values, entries.coords), shape=matrix.shape).tocsr()
    except ValueError as error:
        raise InputError(f"{name} is a malformed sparse matrix: {error}. Build it again.") from error


@jit
def _copy_rows(
    source: Array, starts: Array, indptr: Array, words: int, out: Array, start: int, stop: int
) -> None:
    for row in range(start, stop):
        old = source[starts[row] * words :]
        new = out[indptr[row] * words : indptr[row + 1] * words]
        for k in range(len(new)):
            new[k] = old[k]


@jit
def _find_diagonal(indptr: Array, indices: Array, found: Array, start: int, stop: int) -> None:
    for row in range(start, stop):
        columns = indices[indptr[row] : indptr[row + 1]]
        hit = False
        for k in range(len(columns)):
            hit |= columns[k] == row
        found[row] = hit


@jit
def _count_columns(indices: Array, counts: Array) -> None:
    for column in indices:
        counts[column] += 1


@jit
def _scatter(
    indptr: Array,
    indices: Array,
    values: Array,
    cursor: Array,
    out_indices: Array,
    out_values: Array,
    keep: bool,
    start: int,
    stop: int,
) -> None:
    """Write rows ``start:stop`` of the transpose. Rows are read in order, so each comes out sorted."""
    for row in range(stop if keep else len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[entry]
            if start <= column < stop:
                out_indices[cursor[column]] = row
                if len(values):
                    out_values[cursor[column]] = values[entry]
                cursor[column] += 1
            if keep and row >= start and column != row:
                out_indices[cursor[row]] = column
                if len(values):
                    out_values[cursor[row]] = values[entry]
                cursor[row] += 1
