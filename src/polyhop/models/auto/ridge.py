"""One ridge regression for each copy, from a single eigendecomposition."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse

from polyhop.models.ridge import Linear, RidgePath
from polyhop.types import Array

ALPHA_ROWS = 2000
"""Rows on which the strength is chosen."""


class FoldRidge(RidgePath):
    """A ridge path on class codes, without weights, that can leave out many rows at once."""

    def best_alpha(self) -> float:
        """The strength whose leave-one-out scores correlate best with the labels.

        Squared error would also judge their scale, which is fitted later, and so shrink too little.
        """
        rows = np.arange(0, len(self._targets), -(-len(self._targets) // ALPHA_ROWS))
        targets = self._centered_targets(rows)

        def correlation(alpha: float) -> float:
            scores = self.leave_one_out(alpha, rows)
            return round(float(np.vdot(scores, targets)) / max(float(np.linalg.norm(scores)), 1e-30), 6)

        return float(max(self.alphas[10:1:-1], key=correlation))

    def without(self, rows: Array, alpha: float) -> Linear:
        """What `solve` would give if `rows` had not been there."""
        basis = self._basis(rows)
        # The other rows have their own means, for which an unpenalised constant column accounts.
        design = np.column_stack([basis, np.ones(len(rows), np.float32)])
        diagonal = np.append(self._values + alpha, self._total)
        right = np.vstack([self._projected, np.zeros_like(self.prior)]) - design.T @ self._centered_targets(
            rows
        )
        if len(rows) < len(diagonal):  # Woodbury's identity
            root = np.sqrt(diagonal)[:, None]
            design, right = design / root.T.astype(np.float32), right / root
            pull = np.linalg.solve(np.eye(len(rows)) - design @ design.T, design @ right)
            solution: Array = ((right + design.T @ pull) / root)[:-1]
        else:
            solution = np.linalg.solve(np.diag(diagonal) - design.T @ design, right)[:-1]
        if self._dual:
            dual = self._vectors @ (solution / np.sqrt(self._values)[:, None])
            coef = self._X.T @ dual - np.outer(self._mean, dual.sum(axis=0))
        else:
            coef = self._vectors @ solution
        return Linear(coef, basis.sum(axis=0) @ solution / (self._total - len(rows)) - self._mean @ coef)

    def _basis(self, rows: Array | slice) -> Array:
        """In float32, which halves the cost of the products that follow."""
        if self._dual:
            return super()._basis(rows).astype(np.float32)
        X = self._X[rows].toarray() if sparse.issparse(self._X) else self._X[rows]
        return np.asarray(np.subtract(X, self._mean, dtype=np.float32) @ self._single_vectors)

    @cached_property
    def _single_vectors(self) -> Array:
        return np.asarray(self._vectors, np.float32)
