"""The two treatments of numeric columns: word counts, and measurements."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from polyhop.features.numbers import Numbers, dense_columns
from polyhop.features.text import Words
from polyhop.kernels.threads import over_range
from polyhop.types import Array, Matrix

MIN_WORDS = 50
"""Mostly-zero columns from which a table counts as holding word counts."""
MAX_AMOUNTS = 500
"""Up to this many of them may be amounts instead, whose size matters: they are, unless they look like counts
or like weights of at most 1."""
MAX_SKEW = 2.0
MAX_SCORE = 1e6
"""Standard scores are cut off here, so that no later product overflows."""
HELD_CELLS = 1 << 22
"""Cells of whole columns that are held at once."""


def sort_columns(numbers: Numbers) -> tuple[Words | None, Array]:
    """The word counts among the columns, if there are any, and the positions of the measurements.

    If most columns are empty, those are neither, so that a sparse matrix costs by what it stores.
    """
    n, width = numbers.shape
    if width < MIN_WORDS or not (
        sparse.issparse(numbers.sample) or (numbers.sample == 0).mean(axis=0).max() >= 0.25
    ):
        return None, np.arange(width)
    used = np.sum(numbers.scan(lambda X: (X != 0).sum(axis=0)), axis=0)
    kept = (
        np.union1d(np.flatnonzero(used), used.argmax())
        if 2 * np.count_nonzero(used) < width
        else np.arange(width)
    )
    rare = 2 * used[kept] <= n
    common = np.flatnonzero(~rare & (used[kept] < n))
    if rare.sum() >= MIN_WORDS and len(
        common
    ):  # A common word has counts like the rare ones; a measurement need not.
        largest = np.max(numbers.scan(lambda X: _largest(X if len(kept) == width else X[:, kept])), axis=0)
        rare[common] = largest[common] <= 4 * np.quantile(largest[rare], 0.9)
    words = kept[rare]
    if len(words) < MIN_WORDS or (len(words) <= MAX_AMOUNTS and not _like_counts(numbers.sample[:, words])):
        return None, kept
    return Words(words, Words.weights(used[words], n)), kept[~rare]


def _like_counts(X: Matrix) -> bool:
    values = X.data if sparse.issparse(X) else X
    values = abs(values[np.isfinite(values) & (values != 0)])
    return bool(not len(values) or values.max() <= 1 or (np.median(values) <= 5 and (values % 1 == 0).all()))


def _largest(X: Matrix) -> Array:
    largest = abs(X).nanmax(axis=0).toarray() if sparse.issparse(X) else np.fmax.reduce(abs(X), axis=0)
    return np.asarray(np.nan_to_num(largest))


@dataclass(frozen=True)
class Standardizer:
    """Measurements: ``(f(x) - center) * factor``, where f is ``asinh(x / pivot)`` for a skewed column.

    Attributes
    ----------
    pivot : array
        Zero for a column that is not skewed. Above its pivot, a skewed column is on a log scale.
    center, factor : array
        A gap becomes the center. Columns of two values, such as flags, are not blown up when one is rare.
    """

    pivot: Array
    center: Array
    factor: Array

    @classmethod
    def fit(cls, numbers: Numbers, columns: Array) -> Standardizer:
        """Estimate each column's transformation. Columns that are all standardised already are left alone."""
        sample = dense_columns(numbers.sample, columns)
        center, spread, skew = _moments(sample.astype(np.float64))
        pivot = np.zeros(len(columns))
        # A sample can miss what matters in a skewed or nearly constant column, so those are read whole.
        doubtful = np.flatnonzero((abs(skew) > MAX_SKEW) | (spread == 0))
        step = max(1, HELD_CELLS // max(numbers.shape[0], 1))
        for group in (doubtful[start : start + step] for start in range(0, len(doubtful), step)):
            for j, column in zip(group, numbers.columns(columns[group]).T, strict=True):
                pivot[j], center[j], spread[j] = _describe(column[~np.isnan(column)].astype(np.float64))
        spread[spread < np.finfo(sample.dtype).tiny] = 0
        if not pivot.any() and (abs(center) < 0.1).all() and (abs(spread - 1) < 0.1).all():
            center, spread = np.zeros_like(center), np.ones_like(spread)
        return cls(pivot, center, np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0))

    def transform(self, X: Array, has_gaps: bool) -> Array:
        """Standard scores of `X`, in its dtype. Returns `X` itself if there is nothing to change."""
        skewed = np.flatnonzero(self.pivot)
        if not (has_gaps or len(skewed) or self.center.any() or (self.factor != 1).any()):
            return X
        out = np.empty(X.shape, X.dtype)
        center, factor = self.center.astype(X.dtype), self.factor.astype(X.dtype)
        step = max(1, (1 << 16) // max(X.shape[1], 1))

        def fill(start: int, stop: int) -> None:
            for low in range(start, stop, step):
                rows = slice(low, min(low + step, stop))
                with np.errstate(over="ignore"):
                    block = np.subtract(X[rows], center, out=out[rows])
                    if len(skewed):
                        block[:, skewed] = np.arcsinh(X[rows, skewed] / self.pivot[skewed]) - center[skewed]
                    block *= factor
                np.clip(block, -MAX_SCORE, MAX_SCORE, out=block)
                if has_gaps:
                    block[np.isnan(block)] = 0

        over_range(fill, len(X), X.shape[1])
        return out


def _describe(column: Array) -> tuple[float, float, float]:
    """The pivot, center and spread of a column without gaps."""
    if not len(column):
        return 0, 0, 0
    center, spread, skew = np.ravel(_moments(column[:, None]))
    low, high = column.min(), column.max()
    if ((column == low) | (column == high)).all():
        return 0, center, max(spread, high / 4 - low / 4)
    if abs(skew) > MAX_SKEW:
        pivot = max(np.quantile(abs(column[column != 0]), 0.1, method="lower"), 1e-15 * max(high, -low))
        logged = np.ravel(_moments(np.arcsinh(column / pivot)[:, None]))
        if abs(logged[2]) < abs(skew):
            return pivot, logged[0], logged[1]
    return 0, center, spread


def _moments(X: Array) -> tuple[Array, Array, Array]:
    """Mean, standard deviation and skewness of each column, gaps left out. Zeros where undefined."""
    present = ~np.isnan(X)
    count = np.maximum(present.sum(axis=0), 1)
    X = X if present.all() else np.where(present, X, 0)
    unit = np.maximum(abs(X).max(axis=0, initial=0), np.finfo(float).tiny)  # keeps the cubes finite
    offsets = X / unit
    mean = offsets.sum(axis=0) / count
    offsets -= mean
    offsets *= present
    spread = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / count)
    spread[spread < 1e-14] = 0
    third = np.einsum("ij,ij,ij->j", offsets, offsets, offsets) / count
    return mean * unit, spread * unit, np.divide(third, spread**3, out=np.zeros_like(third), where=spread > 0)
