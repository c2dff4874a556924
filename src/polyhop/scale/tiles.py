"""An operator on shared storage, applied a tile of rows at a time, so that it need not fit in memory."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from polyhop.graph import Operator
from polyhop.kernels import dense
from polyhop.kernels.csr import CSR
from polyhop.types import Array

ARRAYS = ("indptr", "indices", "values")


def operator_bytes(S: Operator, rows: Array | None = None) -> int:
    """The size of `S`, or of ``S.take(rows)``."""
    indptr, entry = S.matrix.indptr, 4 + S.dtype.itemsize * (S.matrix.values is not None)
    if rows is None:
        return int(indptr.nbytes + indptr[-1] * entry)
    return int(24 * len(rows) + (indptr[1:][rows] - indptr[:-1][rows]).sum() * entry)


@dataclass(frozen=True)
class TiledOperator:
    """Stands in for an `Operator`, and is small enough to send: it holds a path and the ends of the tiles."""

    folder: Path
    cuts: tuple[int, ...]
    n_columns: int
    dtype: np.dtype
    rows: Array | None = None

    @classmethod
    def store(cls, S: Operator, folder: Path, tiles: int) -> TiledOperator:
        """Write `S` to `folder`, cut into `tiles` of about one size. A row is never cut."""
        for name in ARRAYS:
            if (array := getattr(S.matrix, name)) is not None:
                np.save(folder / name, array)
        indptr, n = S.matrix.indptr, S.shape[0]
        # An offset weighs about as much as an entry. Every 16th row is exact enough.
        marks = np.arange(0, n, 16)
        ends = np.searchsorted(indptr[marks] + marks, np.arange(1, tiles) * (indptr[-1] + n) // tiles)
        return cls(folder, tuple(sorted({0, n, *np.minimum(16 * ends, n).tolist()})), S.n_columns, S.dtype)

    def tile(self, start: int, stop: int) -> Operator:
        """The given rows, mapped from the files. Their pages leave the process with them."""
        paths = [self.folder / f"{name}.npy" for name in ARRAYS]
        indptr, *entries = (np.load(path, "r") for path in paths[: 2 + paths[2].exists()])
        indptr = indptr[start : stop + 1]
        matrix = CSR(indptr - indptr[0], *(array[indptr[0] : indptr[-1]] for array in entries))
        return Operator(matrix, self.n_columns, self.dtype)

    def take(self, rows: Array) -> TiledOperator:
        return replace(self, rows=rows)

    def apply(
        self, X: Array, weight: float = 0, addend: Array | None = None, out: Array | None = None
    ) -> Array:
        """As `Operator.apply`, for dense matrices."""
        rows = self.rows
        if out is None:
            out = dense.empty(self.cuts[-1] if rows is None else len(rows), X.shape[1], self.dtype)
        for start, stop in pairwise(self.cuts):
            own = slice(start, stop) if rows is None else np.flatnonzero((start <= rows) & (rows < stop))
            added = addend[own] if weight and addend is not None else None
            if rows is None:
                self.tile(start, stop).apply(X, weight, added, out[own])
            else:
                out[own] = self.tile(start, stop).take(rows[own] - start).apply(X, weight, added)
        return out
