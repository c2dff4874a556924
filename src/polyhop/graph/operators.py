"""The matrices ``S`` that move features along edges."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from polyhop.errors import InputError
from polyhop.graph.schedule import BREAK_EVEN, community_order, waits_on_memory
from polyhop.kernels import dense, sparse
from polyhop.kernels.csr import CSR, checked, offsets
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import over_rows
from polyhop.types import Array, Matrix, Sparse

OPERATORS = ("gcn", "sym", "rw", "raw")


class NotFiniteError(InputError):
    """A product holds infinity or NaN."""


@dataclass(frozen=True, eq=False)
class Operator:
    """A sparse matrix, ready for the kernels. ``S @ X`` takes a vector or a dense or sparse matrix."""

    matrix: CSR
    n_columns: int
    dtype: np.dtype
    schedule: tuple[CSR, Array] | None = None
    """The same rows in a faster order, and where each belongs."""
    _gathered: list[int] = field(default_factory=lambda: [0], repr=False)
    """Bytes gathered for each entry so far, in products that waited on memory."""

    __array_ufunc__ = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.n_rows, self.n_columns

    def take(self, rows: Array) -> "Operator":
        """The operator of the given rows alone: ``S.take(rows) @ X == (S @ X)[rows]``."""
        return Operator(self.matrix.take(rows), self.n_columns, self.dtype)

    def for_hops(self, depth: int, X: Matrix) -> "Operator":
        """An operator with identical results, tuned for `depth` hops of `X` if that will save time.

        Tuning is done once, and keeps a second copy of the matrix.
        """
        return replace(self, schedule=self._schedule) if self.repays_tuning(depth, X) else self

    def repays_tuning(self, depth: int, X: Matrix) -> bool:
        """Whether `depth` hops of `X`, counted with those made so far, would have repaid a schedule."""
        coming = depth * self._slow_bytes(X)
        return coming > 0 and self._gathered[0] + coming >= BREAK_EVEN

    def _slow_bytes(self, X: Matrix) -> int:
        row_bytes = 0 if sp.issparse(X) else X.shape[1] * self.dtype.itemsize
        return row_bytes if waits_on_memory(self.matrix, row_bytes) else 0

    @cached_property
    def _schedule(self) -> tuple[CSR, Array] | None:
        order = community_order(self.matrix) if self.matrix.n_rows == self.n_columns else None
        return None if order is None else (self.matrix.take(order), order)

    def to_scipy(self) -> Sparse:
        """A SciPy copy."""
        return self.matrix.to_scipy(self.n_columns, self.dtype)

    def __matmul__(self, X: Matrix) -> Matrix:
        return self.apply(X[:, None])[:, 0] if X.ndim == 1 else self.apply(X)

    def apply(self, X: Matrix, weight: float = 0, addend: Matrix = None, out: Array | None = None) -> Matrix:
        """``S @ X + weight * addend`` in the operator's dtype. A dense result may be written to `out`."""
        if X.ndim != 2 or X.shape[0] != self.n_columns:
            raise InputError(f"The features must have {self.n_columns:,} rows; their shape is {X.shape}.")
        if sp.issparse(X):
            out = sparse.multiply(self.matrix, checked(X, "X").astype(self.dtype, copy=False))
            with np.errstate(over="ignore", invalid="ignore"):
                result: Sparse = out + self.dtype.type(weight) * addend if weight else out
            finite = bool(np.isfinite(result.data).all())
        else:
            shape = self.shape[0], X.shape[1]
            result = dense.empty(*shape, self.dtype) if out is None else out
            addend = self._rows(addend) if weight else None
            if (
                self._rows(result) is not result
                or result.shape != shape
                or (weight and addend.shape != shape)
            ):
                raise ValueError(f"out and addend must be {self.dtype} matrices of shape {shape}.")
            self._gathered[0] += self._slow_bytes(X)
            matrix, order = self.schedule or (self.matrix, None)
            finite = dense.multiply(matrix, order, self._rows(X), result, weight, addend)
        if not finite:
            advice = "Use a normalised operator or fewer hops" + (
                ", or float64" if self.dtype == "f4" else ""
            )
            raise NotFiniteError(f"The propagated values overflow {self.dtype}. {advice}.")
        return result

    def _rows(self, X: Array) -> Array:
        """`X` in the operator's dtype with contiguous rows, copied only if it must be."""
        usable = (
            X.dtype == self.dtype and X.flags.aligned and X.strides[1] == X.itemsize and X.strides[0] >= 0
        )
        return X if usable or not X.size else np.array(X, self.dtype, order="C")


def row_sums(matrix: CSR) -> Array:
    """The weighted degree of each row, in float64."""
    counts = np.diff(matrix.indptr)
    sums = counts.astype(np.float64)
    if matrix.values is not None and len(matrix.values):
        sums[counts > 0] = np.add.reduceat(matrix.values, matrix.indptr[:-1][counts > 0])
    return sums


def build_operator(adjacency: CSR, name: str, self_loops: bool, dtype: np.dtype) -> Operator:
    """``diag(left) (A + loops) diag(right)``, where `loops` has a 1 for each node that has no loop."""
    n = adjacency.n_rows
    if name == "raw" and not self_loops and adjacency.values is None:
        return Operator(adjacency, n, dtype)
    added = ~adjacency.diagonal_mask() if self_loops else np.zeros(n, np.bool_)
    degrees = row_sums(adjacency) + added
    power = {"raw": 0.0, "rw": 1.0}.get(name, 0.5)
    left = np.divide(1.0, degrees**power, out=np.zeros(n), where=degrees > 0)
    right = left if power == 0.5 else np.empty(0)

    indptr = adjacency.indptr + offsets(added)
    indices = np.empty(indptr[-1] if self_loops else 0, np.int32)
    values = np.empty(indptr[-1], dtype)
    arrays = (
        adjacency.indptr,
        adjacency.indices,
        adjacency.stored_values(),
        left,
        right,
        indptr,
        indices,
        values,
    )
    over_rows(lambda *part: _normalise(*arrays, *part), indptr, 4)
    return Operator(CSR(indptr, indices if self_loops else adjacency.indices, values), n, dtype)


@jit
def _normalise(
    indptr: Array,
    indices: Array,
    weights: Array,
    left: Array,
    right: Array,
    out_indptr: Array,
    out_indices: Array,
    out_values: Array,
    start: int,
    stop: int,
) -> None:
    """Fill the rows of the operator. A row with one place to spare gets its loop there, at the end."""
    for row in range(start, stop):
        first, count, place = (
            np.uint64(indptr[row]),
            indptr[row + 1] - indptr[row],
            np.uint64(out_indptr[row]),
        )
        for k in range(np.uint64(count)):
            column = np.uint32(indices[first + k])
            value = left[row] * weights[first + k] if len(weights) else left[row]
            out_values[place + k] = value * right[column] if len(right) else value
            if len(out_indices):
                out_indices[place + k] = column
        if out_indptr[row] + count < out_indptr[row + 1]:
            out_indices[out_indptr[row] + count] = row
            out_values[out_indptr[row] + count] = left[row] * right[row] if len(right) else left[row]
