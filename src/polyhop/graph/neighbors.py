"""Nearest neighbours, for data without links."""

from numbers import Integral
from typing import Any, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp

from polyhop.errors import InputError, check_choice, require
from polyhop.graph.convert import as_numpy, is_a, is_frame
from polyhop.graph.ids import as_ids
from polyhop.graph.relations import Relation
from polyhop.guess.keys import own_ids
from polyhop.kernels.csr import checked
from polyhop.kernels.threads import thread_count
from polyhop.tables.frames import from_frame, plain_frame
from polyhop.tables.prose import is_free_text, is_prose, words_of
from polyhop.types import Array, Matrix

MAX_EXACT_ROWS = 50_000
"""The exact search compares all pairs, unless there are few enough columns for a k-d tree."""
MAX_TREE_COLUMNS = 8
SPARSE_COMPONENTS = 128
"""The approximate search needs dense rows, so sparse ones are first reduced to this many components."""
ALIKE = 20
"""Columns whose spreads are within this factor are taken to share a unit."""


def without_ids(X: Any) -> tuple[Any, Array | None]:
    """The features, and the ids that a frame carries in its index or in a column."""
    if not (is_frame(X) or is_a(X, "pyarrow", "Table")):
        return X, None
    X = plain_frame(X)
    if X.index.name is None and (column := own_ids(from_frame("X", X, index=False), ())) is not None:
        X = X.set_index(X.columns[column])
    counting = X.index.name is None and X.index.equals(pd.RangeIndex(len(X)))
    return X, None if counting else np.array(as_ids(X.index, "The ids of X"))


def as_points(X: Any, scale: bool | None = None) -> tuple[Matrix, bool]:
    """Features as finite rows, with the mean in each gap; and whether the columns were scaled.

    By default a frame's are, unless they are all numbers of a like spread, as embeddings and coordinates are.
    """
    blocks = []
    if frame := is_frame(X):
        kinds = [kind.kind for kind in X.dtypes]
        blocks = [_indicators(X.iloc[:, j]) for j, kind in enumerate(kinds) if kind not in "biufmM"]
        numbers = [_numbers(X.iloc[:, j]) for j, kind in enumerate(kinds) if kind in "biufmM"]
        X = np.array(numbers).reshape(len(numbers), len(X)).T
    try:
        X = checked(X, "X") if sp.issparse(X) else as_numpy(X)
    except ValueError as error:
        raise InputError(f"X must be a matrix of numbers: {error}") from error
    X = X[:, None] if X.ndim == 1 else X
    if X.ndim != 2 or X.dtype.kind not in "biuf" or not (X.shape[1] or blocks):
        raise InputError(f"X must have a row of numbers for each node; it is {X.dtype}, of shape {X.shape}.")
    X = X.astype(np.float32 if X.dtype == np.float32 else np.float64)
    if (np.isinf(X) if not sp.issparse(X) else ~np.isfinite(X.data)).any():
        raise InputError("X holds values that are not finite. Correct them, or in a dense X make them NaN.")
    if sp.issparse(X):
        return X, False
    gaps = np.isnan(X)
    mean = X.sum(axis=0, dtype=float, where=~gaps) / np.maximum((~gaps).sum(axis=0), 1)
    np.copyto(X, mean, "same_kind", gaps)
    spread = X.std(axis=0) * (np.ptp(X, axis=0) > 0) if frame or scale else np.empty(0)
    if scale is None:
        scale = bool(blocks or spread.max(initial=0) > ALIKE * spread[spread > 0].min(initial=np.inf))
    X = (X - mean) / np.where(spread > 0, spread, np.inf) if scale else X
    if not blocks:
        return X, scale
    X = sp.hstack([sp.csr_array(X), *blocks], format="csr")
    return X.toarray() if X.shape[1] <= SPARSE_COMPONENTS else X, scale


def _numbers(column: Any) -> Array:
    if column.dtype.kind in "mM":
        column = (column - column.min()) / pd.Timedelta(days=1)
    return cast(Array, column.to_numpy(float, na_value=np.nan))


def _indicators(column: Any) -> Matrix:
    """A column for each category, or the TF-IDF of free text."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    cells = column.astype(object).where(column.notna(), "").map(str)
    codes, words = pd.factorize(cells)
    if column.dtype == "category" or not is_free_text(len(words), int(column.count())):
        return sp.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
    if not is_prose(words.tolist()) or not any(map(words_of, words)):
        raise InputError(f"The column {column.name!r} holds ids or names, which have no distance. Drop it.")
    return TfidfVectorizer(analyzer=words_of, sublinear_tf=True).fit_transform(cells)


def neighbor_relation(points: Matrix, k: int, metric: str) -> Relation:
    """Each pair of rows of which one is among the `k` nearest to the other, once."""
    check_choice("metric", metric, ("euclidean", "cosine"))
    if not isinstance(k, Integral) or isinstance(k, bool) or not 0 < k < (n := points.shape[0]):
        raise InputError(
            f"The number of neighbours must be a whole number, at least 1 and less than the "
            f"{points.shape[0]:,} nodes; got {k!r}."
        )
    if metric == "cosine":
        from sklearn.preprocessing import normalize

        points = normalize(points)
    elif not sp.issparse(points):  # Distances come from dot products, which lose digits far from the origin.
        points = points - points.mean(axis=0, dtype=float).astype(points.dtype)
    # A row of zeros has no direction. It would be the nearest to all that share nothing.
    rows = np.flatnonzero(abs(points).sum(axis=1)) if metric == "cosine" else np.arange(n)
    k = min(k, len(rows) - 1)
    found = rows[_nearest(points if len(rows) == n else points[rows], k)] if k > 0 else np.empty((0, 0), int)
    rows = rows[: len(found), None]
    pairs = np.unique(np.minimum(rows, found) * n + np.maximum(rows, found))
    pairs = pairs[pairs // n != pairs % n]
    return Relation("neighbors", (pairs // n).astype(np.int32), (pairs % n).astype(np.int32))


def _nearest(points: Matrix, k: int) -> Array:
    """The `k` nearest other rows to each row."""
    from sklearn.neighbors import NearestNeighbors

    n, width = points.shape
    points = points.toarray() if sp.issparse(points) and width <= SPARSE_COMPONENTS else points
    if n <= MAX_EXACT_ROWS or width <= MAX_TREE_COLUMNS:
        algorithm = "kd_tree" if width <= MAX_TREE_COLUMNS else "brute"
        search = NearestNeighbors(n_neighbors=k, algorithm=algorithm, n_jobs=thread_count())
        return np.asarray(search.fit(points).kneighbors(return_distance=False))
    usearch = require("usearch.index", "'polyhop[neighbors]'")
    if sp.issparse(points):
        from sklearn.decomposition import TruncatedSVD

        points = TruncatedSVD(SPARSE_COMPONENTS, random_state=0).fit_transform(points)
    points, own = np.ascontiguousarray(points, np.float32), np.arange(n)[:, None]
    index = usearch.Index(ndim=points.shape[1], metric="l2sq", dtype="f32")
    index.add(own.ravel(), points, threads=1)  # With more threads, the index would depend on their timing.
    matches = index.search(points, k + 1, threads=thread_count())
    found = matches.keys.astype(np.int64)
    found = np.where(np.arange(k + 1) < matches.counts[:, None], found, found[:, :1])
    return np.take_along_axis(found, np.argsort(found == own, axis=1, kind="stable")[:, :k], axis=1)
