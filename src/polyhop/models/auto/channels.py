"""Channels: a polynomial filter of the features, and a ridge regression that turns it into class scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from polyhop.kernels.threads import run_tasks
from polyhop.models.auto.folds import Copies
from polyhop.models.auto.ridge import FoldRidge
from polyhop.models.auto.views import ONE_HOP, Views, hops_away, power
from polyhop.models.blas import product
from polyhop.models.storage import storable
from polyhop.progress import track, working
from polyhop.types import Array, Matrix, Sparse

BLOCK_CELLS = 1 << 21
"""Numbers in a block of sparse columns that is made dense to be propagated."""
MAX_RANK = 2048
MAX_TABLE_CELLS = 1 << 26
"""Labeled nodes times columns, for sparse features. Beyond it, columns are merged and then rows sampled."""


@storable
@dataclass(frozen=True)
class Filter:
    """``sum_k coefficients[k] S^k``, where ``S`` is the operator of the named view."""

    name: str
    view: str
    coefficients: tuple[float, ...]


@storable
@dataclass(frozen=True)
class Channel:
    """Class scores ``filter(X) @ coef + intercept``. `coef` is (features, copies, classes)."""

    filter: Filter
    coef: Array
    intercept: Array

    def scaled(self, weight: float) -> Channel:
        return replace(
            self, coef=self.coef * np.float32(weight), intercept=self.intercept * np.float32(weight)
        )

    def add_scores(self, views: Views, X: Matrix, total: Array) -> None:
        """Add every node's scores to `total`. It propagates the scores, not the wider features."""
        kept = [*range(total.shape[1] - 1), -1]
        scores = product(X, self.coef[:, kept].reshape(X.shape[1], -1))
        if len(self.filter.coefficients) > 1:
            scores = views.filter(self.filter.view, scores, self.filter.coefficients)
        total += scores.reshape(total.shape)
        total += self.intercept[kept]


@storable
@dataclass(frozen=True)
class Merge:
    """Fewer columns for very wide features: the most used keep a column each, and the others share."""

    width: int
    target: Array
    sign: Array

    @classmethod
    def fit(cls, X: Matrix, known: int) -> Merge | None:
        """None if ridge regression on `known` rows can afford all the columns."""
        width = MAX_RANK if known > MAX_RANK else MAX_TABLE_CELLS // 4 // known
        if X.shape[1] <= width:
            return None
        used = np.bincount(X.indices, minlength=X.shape[1]) if sparse.issparse(X) else np.zeros(X.shape[1])
        rank, half = np.argsort(np.argsort(-used, kind="stable")), width // 2
        sign = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), len(rank))
        return cls(width, np.where(rank < half, rank, half + rank % (width - half)), sign)

    def __call__(self, X: Matrix) -> Matrix:
        entries = self.sign.astype(np.float32), (np.arange(len(self.target)), self.target)
        return X @ sparse.csr_array(entries, shape=(len(self.target), self.width))


def filters(directions: Sequence[str], depth: int, words: bool) -> list[Filter]:
    """The filters that are tried, the most often useful first.

    Texts do best when a node's own words are pooled with those of every hop. Measurements are noisier, and
    do best when the near hops, which average few nodes, are left to the other filters.
    """
    own = Filter("own features", "both", power(0))
    if not directions:
        return [own]
    pooled = (1 / (depth + 1),) * (depth + 1) if words else power(depth)
    near = [Filter(f"features {hops_away(1, way, directions)}", way, ONE_HOP) for way in directions]
    return [Filter(f"features within {depth} hops", "both", pooled), *near, own]


def fit_channels(
    views: Views, X: Matrix, wanted: Sequence[Filter], copies: Copies, nodes: Array, prior: Array
) -> list[tuple[Channel, Array]]:
    """Fit a ridge to each filter in each copy. Returns each channel with its held-out scores at `nodes`."""
    known = copies.labels.rows
    if sparse.issparse(X) and len(known) > (limit := MAX_TABLE_CELLS // X.shape[1]):
        known = np.sort(np.random.default_rng(0).choice(known, limit, replace=False))
    rows = np.concatenate([known, np.setdiff1d(nodes, known)])
    place = np.empty(X.shape[0], np.int64)
    place[rows] = np.arange(len(rows))
    views.engine.require(4 * (len(wanted) + 2) * len(rows) * X.shape[1], "The features of the labeled nodes")
    tables = [filtered_rows(views, X, f, rows) for f in track(wanted, "Propagating features")]
    balance = copies.balance(prior)

    def fit(index: int) -> tuple[Channel, Array]:
        table = tables[index]
        path = FoldRidge(table[: len(known)], copies.labels.codes[known], len(prior))
        alpha = path.best_alpha()
        fits = [path.without(np.flatnonzero(copies.copy[known] == k), alpha) for k in range(copies.count - 1)]
        fits.append(path.solve(alpha))
        coef = np.stack([fit.coef for fit in fits], axis=1, dtype=np.float32) * balance
        intercept = np.stack([fit.intercept for fit in fits], dtype=np.float32) * balance
        scores = np.empty((len(nodes), len(prior)), np.float32)
        for copy in range(copies.count):
            mine = copies.copy[nodes] == copy
            scores[mine] = table[place[nodes[mine]]] @ coef[:, copy] + intercept[copy]
        return Channel(wanted[index], coef, intercept), scores

    with working("Fitting channels"):
        return run_tasks(fit, range(len(wanted)))


def filtered_rows(views: Views, X: Matrix, wanted: Filter, rows: Array) -> Matrix:
    """The given `rows` of a filter of `X`."""
    if len(wanted.coefficients) == 1:
        return X[rows]
    S, polynomial = views[wanted.view], views.engine.polynomial
    if not sparse.issparse(X):
        return polynomial(S, X, wanted.coefficients, rows)
    if wanted.coefficients == ONE_HOP:
        return (S.take(rows) @ X).toarray()
    if len(rows) < X.shape[1]:  # This S is symmetric, so a row of the filter is the filter of an indicator.
        picks = sparse.eye_array(X.shape[0], format="csc", dtype=np.float32)[:, rows]
        return np.vstack([polynomial(S, block, wanted.coefficients).T @ X for block in _dense_blocks(picks)])
    return np.hstack([polynomial(S, block, wanted.coefficients, rows) for block in _dense_blocks(X.tocsc())])


def _dense_blocks(X: Sparse) -> Iterator[Array]:
    step = max(32, BLOCK_CELLS // X.shape[0])
    return (X[:, start : start + step].toarray(order="C") for start in range(0, X.shape[1], step))
