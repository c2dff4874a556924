"""The encoder: what is learned about the features, and how it is applied to new ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.errors import InputError
from polyhop.features.columns import Columns, as_table
from polyhop.features.numbers import Numbers, Scan, dense_columns
from polyhop.features.scaling import Standardizer, sort_columns
from polyhop.features.text import Words
from polyhop.kernels.threads import over_range
from polyhop.scale import Source, scan
from polyhop.types import Array, Matrix

NAMED_WORDS = 500
MAX_DENSE_INDICATORS = 256
"""More indicators of categories than this make the result sparse."""


@dataclass(frozen=True)
class Block:
    """The encoded columns ``start:stop``, whose `kind` is "words", "numbers" or "categories"."""

    name: str
    kind: str
    start: int
    stop: int
    origins: tuple[str, ...]
    """The input column behind each, or the block's name if it has very many words."""


@dataclass(frozen=True)
class Encoder:
    """Turn a frame, an array or a sparse matrix into finite numbers, the same way each time.

    ========================= ================================================ ====================
    Column                    ``scale=True``                                   ``scale=False``
    ========================= ================================================ ====================
    50 or more, mostly zeros  IDF weights and unit rows; the result is sparse  as it is
    Other numbers, and dates  standard scores, on a log scale if skewed        as it is
    Gaps in those             the mean, and a column ``<name>_missing``        the same
    Free text                 TF-IDF of its words; the result is sparse        the same
    Categories                a column ``<name>=<category>`` for each          the same
    ========================= ================================================ ====================

    The result is float32 where that holds the input exactly, and float64 otherwise. It is the input itself,
    not a copy, if nothing needs to change. Columns of a frame are matched by name.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [1, None, 5], "team": ["b", "a", "b"]})
    >>> encoder, numbers = Encoder.fit_transform(table, scale=False)
    >>> encoder.names
    ['age', 'age_missing', 'team=a', 'team=b']
    >>> numbers
    array([[1., 0., 0., 1.],
           [3., 1., 1., 0.],
           [5., 0., 0., 1.]])
    """

    columns: Columns
    measures: Array
    """Numeric columns that are not word counts."""
    gaps: Array
    """Numeric columns that have an indicator of gaps."""
    means: Array | None
    """What fills the gaps of each numeric column, without scaling."""
    words: Words | None
    standardizer: Standardizer | None

    @classmethod
    def fit_transform(cls, X: Any, scale: bool = True) -> tuple[Encoder, Matrix]:
        """Learn the encoding from `X`, and return it with the encoded `X`."""
        X = as_table(X)
        columns = Columns.fit(X)
        numbers = Numbers(X, columns)
        encoder, has_gaps = cls._fit(columns, numbers, scale)
        return encoder, encoder._encode(X, numbers.whole, has_gaps)

    @classmethod
    def fit(cls, X: Any, scale: bool = True, scan: Scan = scan) -> Encoder:
        """Learn the same encoding a chunk of rows at a time. `X` may also be a `polyhop.scale.Source`."""
        if isinstance(X, Source):
            columns = Columns(X.shape[1], tuple(X.names) if X.names else None, {}, {}, ())
        elif isinstance(X, np.ndarray):
            columns = Columns.fit(as_table(X[:1]))
        else:
            columns = Columns.fit(X := as_table(X))
        return cls._fit(columns, Numbers(X, columns, scan), scale)[0]

    @classmethod
    def _fit(cls, columns: Columns, numbers: Numbers, scale: bool) -> tuple[Encoder, bool]:
        gaps = np.unique(np.concatenate(numbers.scan(lambda chunk: _columns_with_gaps(chunk, columns))))
        if not scale:
            totals, counts = np.sum(numbers.scan(_totals), axis=0)
            every = np.arange(columns.n_numeric)
            return cls(columns, every, gaps, totals / np.maximum(counts, 1), None, None), len(gaps) > 0
        words, rest = sort_columns(numbers)
        scaling = Standardizer.fit(numbers, rest)
        return cls(columns, rest, np.intersect1d(gaps, rest), None, words, scaling), len(gaps) > 0

    def for_chunks(self, X: Any) -> Callable[[Any], Matrix]:
        """`transform` for chunks of `X`. A source gives bare arrays, so its columns are matched here."""
        if isinstance(X, Source) and X.names and self.columns.numeric is not None:
            return partial(_reordered, self, self.columns.positions(X.names))
        return self.transform

    def transform(self, X: Any) -> Matrix:
        """Encode `X`. Its columns may be in another order, and hold new categories and new gaps."""
        X = as_table(X)
        numbers = self.columns.numbers(X)
        return self._encode(X, numbers, len(_columns_with_gaps(numbers, self.columns)) > 0)

    @property
    def names(self) -> list[str]:
        """The name of each column of the result: words of texts, word counts, numbers, gaps, categories."""
        numeric = self.columns.numeric_names
        order = [*(self.words.columns if self.words else ()), *self.measures]
        gaps = [f"{numeric[j]}_missing" for j in self.gaps]
        words = [f"{name}:{word}" for name, text in self.columns.texts.items() for word in text.vocabulary]
        return [*words, *(numeric[j] for j in order), *gaps, *self.columns.indicator_names]

    @property
    def blocks(self) -> list[Block]:
        """The runs of the result's columns that are of one kind."""
        numeric, texts, levels = self.columns.numeric_names, self.columns.texts, self.columns.levels
        words = self.words.columns if self.words else ()
        origins = {f"words of {name}": [name] * len(text.vocabulary) for name, text in texts.items()} | {
            "words": [numeric[j] for j in words]
            if len(words) <= NAMED_WORDS
            else ["word counts"] * len(words),
            "numbers": [numeric[j] for j in (*self.measures, *self.gaps)],
            "categories": [name for name, own in levels.items() for _ in own],
        }
        ends = zip(origins.items(), pairwise(accumulate(map(len, origins.values()), initial=0)), strict=True)
        return [Block(name, name.split()[0], *span, tuple(own)) for (name, own), span in ends if own]

    @property
    def is_sparse(self) -> bool:
        """Whether a frame gives a sparse result."""
        indicators = sum(map(len, self.columns.levels.values()))
        return bool(self.words or self.columns.texts or indicators > MAX_DENSE_INDICATORS)

    @property
    def n_inputs(self) -> int:
        """The number of input columns that are used."""
        return self.columns.n_numeric + len(self.columns.levels) + len(self.columns.texts)

    def named(self, names: Sequence[object]) -> Encoder:
        """This encoder with names for the columns of the array that it was fitted on. Frames keep theirs."""
        if self.columns.numeric is not None:
            return self
        if len(names) != self.n_inputs:
            raise InputError(f"input_features should have length equal to {self.n_inputs}; got {len(names)}.")
        return replace(self, columns=replace(self.columns, numeric=tuple(map(str, names))))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out, a sentence each."""
        return self.columns.notes

    def _encode(self, X: Any, numbers: Matrix, has_gaps: bool) -> Matrix:
        if self.standardizer:
            rest = dense_columns(numbers, self.measures)
            blocks = [self.standardizer.transform(rest, has_gaps)]
        else:
            blocks = [_filled(numbers, self.means) if has_gaps else numbers]
        if len(self.gaps):
            blocks.append(np.isnan(dense_columns(numbers, self.gaps)).astype(numbers.dtype))
        words = self.columns.words(X, numbers.dtype) + ([self.words.transform(numbers)] if self.words else [])
        if self.columns.levels:
            flags = self.columns.indicators(X, numbers.dtype)
            blocks.append(flags if self.is_sparse else flags.toarray())
        if words:  # The other columns together weigh about as much as the words do.
            sources = max(1, blocks[0].shape[1] + len(self.columns.levels))
            blocks = [*words, *(b * sources**-0.5 for b in blocks if b.shape[1])]
        if len(blocks) == 1:
            return blocks[0] if sparse.issparse(blocks[0]) else np.ascontiguousarray(blocks[0])
        if any(map(sparse.issparse, blocks)):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.ascontiguousarray(np.hstack(blocks))


def _reordered(encoder: Encoder, positions: list[int], chunk: Array) -> Matrix:
    return encoder.transform(chunk if positions == list(range(chunk.shape[1])) else chunk[:, positions])


def _columns_with_gaps(X: Matrix, columns: Columns) -> Array:
    """The columns that hold NaN, found in one pass if there are none. Refuses infinite values."""
    values = X.data if sparse.issparse(X) else X

    def finite(start: int, stop: int) -> bool:
        step = max(1, (1 << 18) // max(values[:1].size, 1))
        return all(np.isfinite(values[low : min(low + step, stop)]).all() for low in range(start, stop, step))

    if all(over_range(finite, len(values), values[:1].size)):
        return np.empty(0, np.int64)

    def holding(mask: Array) -> Array:
        return np.unique(X.indices[mask]) if sparse.issparse(X) else np.flatnonzero(mask.any(axis=0))

    if len(infinite := holding(np.isinf(values))):
        name = columns.numeric_names[infinite[0]]
        raise InputError(f"Feature {name!r} holds an infinite value. Make it a number, or a gap (NaN).")
    return holding(np.isnan(values)).astype(np.int64)


def _totals(X: Matrix) -> tuple[Array, Array]:
    """The sum and the number of the values in each column, gaps left out."""
    if sparse.issparse(X):
        totals = np.bincount(X.indices, np.nan_to_num(X.data), X.shape[1])
        gaps = np.bincount(X.indices, np.isnan(X.data), X.shape[1])
    else:
        missing = np.isnan(X)
        totals, gaps = X.sum(axis=0, dtype=np.float64, where=~missing), missing.sum(axis=0)
    return totals, X.shape[0] - gaps


def _filled(X: Matrix, means: Any) -> Matrix:
    means = means.astype(X.dtype)
    if not sparse.issparse(X):
        return np.where(np.isnan(X), means, X)
    values = np.where(np.isnan(X.data), means[X.indices], X.data)
    return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
