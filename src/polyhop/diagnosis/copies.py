"""Find feature columns that give the label away."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from polyhop.diagnosis.sampling import ranks_within_class
from polyhop.features.columns import as_table
from polyhop.graph.convert import is_frame
from polyhop.types import Array, Matrix

SAMPLE = 1000
"""About this many labeled rows are examined, with equal room for each class."""
MIN_MATCHES = 8
"""Repeats of a class below which a match may be luck."""
TOLERANCE = 0.05
"""A copy may have this share of the mismatches that an unrelated column has."""
BLOCK = 512


def label_copies(X: Any, rows: Array, codes: Array) -> tuple[str, ...]:
    """The columns of `X` whose value at `rows` settles the class, or flags one class, almost without fail.

    Examples
    --------
    >>> import pandas as pd
    >>> codes = np.arange(40) % 2
    >>> table = pd.DataFrame({"age": np.arange(40), "status": np.where(codes, "gone", "active")})
    >>> label_copies(table, np.arange(40), codes)
    ('status',)
    """
    chosen = _sample(codes)
    codes, counts = codes[chosen], np.bincount(codes[chosen])
    if X is None or (counts - 1).sum() - (counts - 1).max() < MIN_MATCHES:
        return ()
    values: Matrix
    if is_frame(X):
        table = as_table(X.iloc[rows[chosen]])
        names, values = table.columns, np.empty(table.shape)
        numeric = np.array([dtype.kind in "biuf" for dtype in table.dtypes], bool)
        values[:, numeric] = table.loc[:, numeric].to_numpy(np.float64, na_value=np.nan)
        for column in np.flatnonzero(~numeric):
            values[:, column] = table.iloc[:, column].factorize()[0]
    else:
        values = as_table(X.iloc[rows[chosen]] if hasattr(X, "iloc") else X[rows[chosen]])
        if is_frame(values):
            return label_copies(values, np.arange(len(codes)), codes)
        names, numeric = None, np.ones(values.shape[1], bool)

    candidates = np.flatnonzero((values != 0).sum(axis=0) >= MIN_MATCHES)
    found: list[int] = []
    for start in range(0, len(candidates), BLOCK):
        columns = candidates[start : start + BLOCK]
        block = values[:, columns].toarray() if sp.issparse(values) else values[:, columns]
        block = np.nan_to_num(block.T, nan=np.inf)
        found.extend(columns[_settles(block, codes, numeric[columns]) | _flags(block, codes)])
    return tuple(f"x{column}" if names is None else names[column] for column in found)


def _sample(codes: Array) -> Array:
    """Positions in `codes`, shuffled so that a table sorted by class does not look informative."""
    random = np.random.default_rng(0)
    room = max(SAMPLE // (codes.max() + 1), 2 * MIN_MATCHES)
    return random.permutation(np.flatnonzero(ranks_within_class(codes, random) < room))


def _settles(columns: Array, codes: Array, ordered: Array) -> Array:
    """Sort the rows by each column: a copy then has the same class from one row to the next."""
    order = np.argsort(columns, axis=1, kind="stable")
    changes = np.diff(codes[order]) != 0
    values = np.take_along_axis(columns, order, axis=1)
    tied = values[:, 1:] == values[:, :-1]
    shares = np.bincount(codes) / len(codes)
    allowed = TOLERANCE * (1 - shares @ shares)
    by_value = (2 * tied.sum(axis=1) >= len(codes)) & (
        (changes & tied).sum(axis=1) <= allowed * tied.sum(axis=1)
    )
    by_range = ordered & (changes.sum(axis=1) <= len(shares) - 1 + allowed * len(codes) / 10)
    return np.asarray(by_value | by_range)


def _flags(columns: Array, codes: Array) -> Array:
    """Whether each column has two values, one of which marks the members of one class."""
    top = columns == columns.max(axis=1, keepdims=True)
    two_valued = (top | (columns == columns.min(axis=1, keepdims=True))).all(axis=1)
    counts = np.bincount(codes)
    inside = top @ np.eye(len(counts))[codes]
    wrong = top.sum(axis=1, keepdims=True) + counts - 2 * inside
    wrong = np.minimum(wrong, len(codes) - wrong)
    size = np.minimum(counts, len(codes) - counts)
    return np.asarray(two_valued & ((wrong <= TOLERANCE * size) & (size > MIN_MATCHES)).any(axis=1))
