"""Sparse features within a budget. The size of a sparse hop is not known until the hop before is there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from polyhop.graph import Operator
from polyhop.kernels.csr import CSR
from polyhop.propagation.recipe import Recipe
from polyhop.scale.budget import Budget, OverBudgetError
from polyhop.scale.sources import size_of
from polyhop.types import Array, Matrix, Sparse


class _TooWideError(OverBudgetError):
    """A hop of these columns might not fit."""


@dataclass(frozen=True)
class _Guarded:
    """An operator that bounds the size of each product before it is made."""

    S: Operator
    budget: Budget

    def take(self, rows: Array) -> _Guarded:
        return _Guarded(self.S.take(rows), self.budget)

    def apply(self, X: Sparse, weight: float = 0, addend: Sparse = None, out: Matrix = None) -> Sparse:
        (n, _), width, entry = self.S.shape, X.shape[1], self.S.dtype.itemsize + 4
        copies, offsets = 2 if weight else 1, 40 * max(n, X.shape[0])
        if not self.budget.fits(copies * entry * n * width + offsets):
            # A row of the product has no more entries than the rows that it adds up.
            pattern = Operator(CSR(self.S.matrix.indptr, self.S.matrix.indices), X.shape[0], self.S.dtype)
            entries = int(np.minimum(pattern @ np.diff(X.indptr), width).sum(dtype=np.float64))
            size = copies * (entry + 1) * entries + offsets + (size_of(addend) if weight else 0)
            if width > 1 and not self.budget.fits(size):
                raise _TooWideError
            self.budget.require(size, "One hop of these sparse features")
        return self.S.apply(X, weight, addend)


def run_sparse(S: Operator, X: Sparse, recipe: Recipe, rows: Array | None, budget: Budget) -> Sparse:
    """`recipe` on all the columns at once or, if a hop of them might not fit, on each half in turn."""
    try:
        return recipe(_Guarded(S, budget), X, rows, overwrite=False)
    except _TooWideError:
        pass
    half = X.shape[1] // 2
    left = run_sparse(S, X[:, :half], recipe, rows, budget)
    # The other half is likely to be as large, and joining them makes a copy of both.
    budget.require(3 * size_of(left), "The sparse result", ", or send it to a .npy file with out=")
    right = run_sparse(S, X[:, half:], recipe, rows, budget)
    budget.require(size_of(left) + size_of(right), "The sparse result")
    return sp.hstack([left, right], "csr")
