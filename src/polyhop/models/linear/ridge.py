"""Ridge regression for every strength at once, with exact leave-one-out scores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from polyhop.models.blas import BLOCK_ROWS, over_blocks, product
from polyhop.types import Array, Matrix

RELATIVE_ALPHAS = np.logspace(-3, 3, 13)
"""Strengths worth trying, as multiples of the mean eigenvalue."""
SUMS = 16
"""Partial Gram matrices held at once, at most."""


@dataclass(frozen=True)
class Linear:
    """The map ``X @ coef + intercept``: `coef` is (features, classes)."""

    coef: Array
    intercept: Array

    def __call__(self, X: Matrix) -> Array:
        scores = product(X, self.coef)
        if self.intercept.any():
            scores += self.intercept.astype(scores.dtype)
        return scores


class RidgePath:
    """Minimise ``sum_i w_i |y_i - x_i W - b|^2 + alpha |W|^2`` for any `alpha`, after one eigendecomposition.

    It decomposes the smaller of the two Gram matrices, so n rows of d features cost
    ``n d min(n, d)`` operations and ``min(n, d)^2`` numbers.

    Every score here is *evidence*: the prediction minus the mean target. A plain leave-one-out prediction
    holds the mean of the other targets, which is a negative copy of the row's own label.

    Parameters
    ----------
    X : array or sparse matrix, (n, d)
    targets : array
        Class codes of shape (n,), which stand for their indicators, or real values of shape (n, classes).
    n_classes : int, optional
        The number of classes, if the last may be absent from the codes.
    weights : array, optional
        Positive weights of the rows.

    Attributes
    ----------
    alphas : array
        Strengths that cover the useful range, ascending.
    prior : array
        The mean target.

    Examples
    --------
    >>> X, codes = np.array([[0.0], [1.0], [4.0], [5.0]]), np.array([0, 0, 1, 1])
    >>> path = RidgePath(X, codes)
    >>> path.leave_one_out(alpha=1.0).argmax(axis=1)
    array([0, 0, 1, 1])
    >>> path.solve(alpha=1.0)(np.array([[4.0]])).round(2)
    array([[-0.33,  0.33]])
    """

    def __init__(
        self, X: Matrix, targets: Array, n_classes: int | None = None, weights: Array | None = None
    ) -> None:
        n, d = X.shape
        self._X, self._targets = X, targets
        self._weights = np.ones(n) if weights is None else np.asarray(weights, np.float64)
        self._total = self._weights.sum()
        if targets.ndim == 1:
            self.prior = np.bincount(targets, self._weights, n_classes or 0) / self._total
        else:
            self.prior = self._weights @ targets / self._total
        squares = self._total if targets.ndim == 1 else self._weights @ np.square(targets).sum(axis=1)
        self._variation = squares - self._total * self.prior @ self.prior
        self._dual = n <= d
        gram, right = self._kernel() if self._dual else self._covariance(weights is not None)
        values, vectors = np.linalg.eigh(gram)
        # Directions within rounding error of zero hold no data; a weak penalty must not amplify them.
        floor = (
            max(float(np.finfo(X.dtype).eps), 1e-13) * values.max(initial=0)
            + 1e-13 * self._total * self._mean @ self._mean
        )
        self._values, self._vectors = values[values > floor], vectors[:, values > floor]
        self._projected = self._vectors.T @ right * (np.sqrt(self._values)[:, None] if self._dual else 1)
        self.alphas = RELATIVE_ALPHAS * (self._values.mean() if len(self._values) else 1.0)
        self._held: tuple[Array | None, Array, Array, Array] | None = None

    def solve(self, alpha: float) -> Linear:
        """The fitted map from features to evidence. Add `prior` for the prediction of ridge regression."""
        divisor = (self._values + alpha) * (np.sqrt(self._values) if self._dual else 1)
        coef = self._vectors @ (self._projected / divisor[:, None])
        if self._dual:
            coef *= np.sqrt(self._weights)[:, None]
            coef = self._X.T @ coef - np.outer(self._mean, coef.sum(axis=0))
        return Linear(coef, -self._mean @ coef)

    def leave_one_out(self, alpha: float, rows: Array | None = None) -> Array:
        """The evidence for each of `rows` (default: all) from a fit on all the other rows, (rows, classes).

        Calls with the same `rows` object share their projection, and cost ``rows * rank * classes`` each.
        """
        if self._held is None or self._held[0] is not rows:
            basis = self._basis(slice(None) if rows is None else rows)
            self._held = rows, basis, basis**2, self._centered_targets(slice(None) if rows is None else rows)
        _, basis, squares, targets = self._held
        weights = (self._weights if rows is None else self._weights[rows])[:, None]
        shrink = 1 / (self._values + alpha)[:, None]
        fitted, reach = product(basis, self._projected * shrink), product(squares, shrink) * weights
        share = weights / self._total
        others = np.maximum(1 - share, 1e-12)
        return np.asarray((fitted - reach / others * targets) / np.maximum(others - reach, 1e-12))

    def generalized_error(self, alpha: float) -> float:
        """Generalised cross-validation: the leave-one-out error, were all rows equally influential."""
        kept = self._values / (self._values + alpha)
        explained = np.square(self._projected).sum(axis=1) @ (kept * (2 - kept) / self._values)
        return float(
            (self._variation - explained) / max(1 - (1 + kept.sum()) / len(self._weights), 1e-9) ** 2
        )

    def _centered_targets(self, rows: Array | slice) -> Array:
        targets = self._targets[rows]
        if targets.ndim == 1:
            targets = targets[:, None] == np.arange(len(self.prior))
        return np.asarray(targets - self.prior)

    def _basis(self, rows: Array | slice) -> Array:
        """The centred `rows` along the principal directions."""
        if self._dual:
            return np.asarray(self._vectors[rows] * np.sqrt(self._values / self._weights[rows, None]))
        if sparse.issparse(self._X):
            return np.asarray(self._X[rows] @ self._vectors - self._mean @ self._vectors)
        return product(self._X[rows] - self._mean, self._vectors)

    def _kernel(self) -> tuple[Array, Array]:
        X, root = self._X, np.sqrt(self._weights)
        self._mean = X.T @ self._weights / self._total
        if _very_sparse(X):
            X = X.astype(np.float64)
            shift = X @ self._mean
            gram = (X @ X.T).toarray() - shift - shift[:, None] + self._mean @ self._mean
        else:
            X = X.tocsc() if sparse.issparse(X) else X
            gram = np.zeros((len(root), len(root)))
            for start in range(0, X.shape[1], BLOCK_ROWS):
                block = _dense(X[:, start : start + BLOCK_ROWS]) - self._mean[start : start + BLOCK_ROWS]
                gram += block @ block.T
        return gram * root * root[:, None], self._centered_targets(slice(None)) * root[:, None]

    def _covariance(self, weighted: bool) -> tuple[Array, Array]:
        X, (n, d) = self._X, self._X.shape
        if _very_sparse(X):
            scaled = sparse.diags_array(self._weights) @ X
            self._mean = np.asarray(scaled.sum(axis=0)).ravel() / self._total
            gram = (X.T @ scaled).toarray() - self._total * np.outer(self._mean, self._mean)
            return gram, scaled.T @ self._centered_targets(slice(None))
        # One pass. Sums about a rough center keep their precision in float32, and are corrected below.
        rough = _dense(X[:: max(1, n // 256)]).mean(axis=0, dtype=np.float64)
        dtype = X.dtype if n * d * d > 1 << 28 else np.float64
        origin, root = rough.astype(dtype), np.sqrt(self._weights).astype(dtype)[:, None]

        def sums(part: slice) -> tuple[Array, Array, Array]:
            gram, right, total = np.zeros((d, d)), np.zeros((d, len(self.prior))), np.zeros(d)
            for start in range(part.start, part.stop, BLOCK_ROWS):
                rows = slice(start, min(start + BLOCK_ROWS, part.stop))
                block = _dense(X[rows]) - origin
                if weighted:
                    block *= root[rows]
                gram += block.T @ block
                right += block.T @ self._weighted_targets(rows, root[rows])
                total += root[rows, 0] @ block
            return gram, right, total

        parts = max(1, min(SUMS, (1 << 24) // max(d * d, 1)))
        partial = over_blocks(sums, n, max(BLOCK_ROWS, -(-n // parts)))
        gram, right, total = (sum(terms[1:], terms[0]) for terms in zip(*partial, strict=True))
        self._mean = origin + total / self._total
        return gram - np.outer(total, total) / self._total, right - np.outer(total, self.prior)

    def _weighted_targets(self, rows: slice, root: Array) -> Array:
        if self._targets.ndim == 2:
            return np.asarray(self._targets[rows] * root, root.dtype)
        targets = np.zeros((len(root), len(self.prior)), root.dtype)
        targets[np.arange(len(root)), self._targets[rows]] = root[:, 0]
        return targets


def _very_sparse(X: Matrix) -> bool:
    """Whether a sparse Gram product beats BLAS on dense blocks."""
    return bool(sparse.issparse(X) and X.nnz < 0.03 * X.shape[0] * X.shape[1])


def _dense(X: Matrix) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)
