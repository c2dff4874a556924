"""Sparse times sparse on the CPU, row by row (Gustavson's algorithm)."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from polyhop.kernels.csr import CSR, MAX_INDEX, offsets
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import over_rows
from polyhop.types import Array, Sparse

AHEAD = 8
"""Rows of X are prefetched this many entries ahead, and their offsets twice as many."""


def multiply(matrix: CSR, X: Sparse) -> Sparse:
    """``matrix @ X`` for a sound SciPy CSR `X` of the matrix's dtype. Sums are taken in float64."""
    right, width = CSR(X.indptr, X.indices, X.data), X.shape[1]
    used = None
    if width > 4 * X.nnz:  # The scratch rows are as wide as X, so leave out its empty columns.
        used, columns = np.unique(X.indices, return_inverse=True)
        right, width = CSR(X.indptr, columns, X.data), len(used)
    pattern = matrix.indptr, matrix.indices, right.indptr, right.indices, width
    cost = 8 + 4 * X.nnz // max(X.shape[0], 1)

    counts = np.empty(matrix.n_rows, np.int64)
    over_rows(lambda *part: _count(*pattern, counts, *part), matrix.indptr, cost)
    indptr = offsets(counts)
    indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], X.dtype)
    arrays = matrix.stored_values(X.dtype), right.stored_values(), indptr, indices, values
    over_rows(lambda *part: _fill(*pattern, *arrays, *part), matrix.indptr, cost)

    index = np.int32 if len(values) <= MAX_INDEX else np.int64
    indices = (indices if used is None else used[indices]).astype(index, copy=False)
    return sp.csr_array((values, indices, indptr.astype(index)), shape=(matrix.n_rows, X.shape[1]))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading ``array[index]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        i32, start = ir.IntType(32), context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, i32, i32, i32])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, i32(0), i32(3), i32(1)]
        )

    return types.void(array, index), generate


# Both loops avoid a branch on whether a column is new, which no processor can predict.
@jit
def _count(
    indptr: Array,
    indices: Array,
    x_indptr: Array,
    x_indices: Array,
    width: int,
    counts: Array,
    start: int,
    stop: int,
) -> None:
    seen = np.zeros(width, np.int32)
    for row in range(start, stop):
        count = 0
        for entry in range(indptr[row], indptr[row + 1]):
            if entry + 2 * AHEAD < len(indices):
                prefetch(x_indptr, indices[entry + 2 * AHEAD])
                prefetch(x_indices, x_indptr[indices[entry + AHEAD]])
            node = indices[entry]
            for k in range(np.uint64(x_indptr[node]), np.uint64(x_indptr[node + 1])):
                column = np.uint32(x_indices[k])
                count += seen[column] != row + 1
                seen[column] = row + 1
        counts[row] = count


@jit
def _fill(
    indptr: Array,
    indices: Array,
    x_indptr: Array,
    x_indices: Array,
    width: int,
    values: Array,
    x_values: Array,
    out_indptr: Array,
    out_indices: Array,
    out_values: Array,
    start: int,
    stop: int,
) -> None:
    seen, found, sums = np.zeros(width, np.int32), np.empty(width + 1, np.uint32), np.zeros(width, np.float64)
    for row in range(start, stop):
        count = 0
        for entry in range(indptr[row], indptr[row + 1]):
            if entry + 2 * AHEAD < len(indices):
                prefetch(x_indptr, indices[entry + 2 * AHEAD])
                prefetch(x_indices, x_indptr[indices[entry + AHEAD]])
                prefetch(x_values, x_indptr[indices[entry + AHEAD]])
            node, value = indices[entry], np.float64(values[entry]) if len(values) else 1.0
            for k in range(np.uint64(x_indptr[node]), np.uint64(x_indptr[node + 1])):
                column = np.uint32(x_indices[k])
                found[np.uint64(count)] = column
                count += seen[column] != row + 1
                seen[column] = row + 1
                sums[column] += value * x_values[k]
        for j in range(count):
            column, place = found[j], np.uint64(out_indptr[row] + j)
            out_indices[place], out_values[place] = column, sums[column]
            sums[column] = 0
