"""Fit a linear model on ``p(S) X`` with as little propagation as will do, and choose its depth."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from polyhop import filters
from polyhop.graph import Graph, Operator
from polyhop.models.blas import as_operator, product
from polyhop.models.folds import Folds
from polyhop.models.linear.candidates import PATIENCE, Candidate, Task
from polyhop.models.linear.ridge import Linear
from polyhop.models.linear.smoothing import Smoothing
from polyhop.models.linear.solvers import Features, fit_iteratively, fit_ridge
from polyhop.models.spreading import spread_labels
from polyhop.models.targets import Target
from polyhop.progress import report, track
from polyhop.propagation import Engine
from polyhop.scale.sources import LARGE
from polyhop.types import Array, Matrix

MAX_DENSE_CELLS = 1 << 26
"""Hops fill in. Sparse features with more cells than this are never propagated, only their scores."""
MAX_EIGENVALUES = 3000
"""Past this size of Gram matrix, iterating is cheaper than its eigendecomposition."""
STAGE = "Choosing the depth"
DEFAULT_DEPTH = 2
SKETCH_WIDTH = 256
SKETCH_STEP = 64


@dataclass(frozen=True)
class Fit:
    """The scores ``p(S) (X W + shift) + b``, where `head` holds W and b."""

    smoothing: Smoothing
    head: Candidate
    shift: Array
    scores: Array | None = None
    """``p(S) (X W + shift)`` for every node, if the fit came by it cheaply."""


def depths_to_try(max_depth: int) -> list[int]:
    """0, 1, 2, 3, 4, 6, 8, 12, 16 and so on, ending with `max_depth`."""
    ladder = {base << power for base in (2, 3) for power in range(max_depth.bit_length())} | {0, 1}
    return sorted({depth for depth in ladder if depth < max_depth} | {max_depth})


def fit_features(
    engine: Engine,
    graph: Graph,
    X: Matrix,
    task: Task,
    smoothing: Smoothing,
    search: bool,
    logistic: bool,
    alpha: float | None,
) -> Fit:
    """Fit on ``p(S) X``. With `search`, p is the best power of S up to the depth of `smoothing`."""
    (n, d), rows = X.shape, task.rows
    S = smoothing.matrix(graph, X.dtype, engine)
    # Raw hops multiply a column's mean by the degree, which drowns the signal.
    mean = np.sum(engine.scan(X, _column_sums), axis=0) / n if smoothing.operator == "raw" else np.zeros(d)
    if sparse.issparse(X) and (n * d > MAX_DENSE_CELLS or not engine.fits(4 * n * d * X.dtype.itemsize)):
        if search:
            smoothing, _ = _choose_depth(engine, S, sketch(X, mean, engine), task, smoothing, alpha)
        features = _implicit_features(engine, S, X, mean, smoothing.coefficients, rows)
        head = fit_iteratively(features, task, logistic, alpha)
        return Fit(smoothing, head, -mean @ head.linear.coef)

    X = X.toarray() if sparse.issparse(X) else X
    if mean.any():
        X = engine.map_rows(X, partial(np.add, -mean.astype(X.dtype)))
    closed_form = min(len(task.target), d) <= MAX_EIGENVALUES
    if search:
        narrow = X if closed_form else sketch(X, np.zeros(d), engine)
        smoothing, rough = _choose_depth(engine, S, narrow, task, smoothing, alpha)
        if closed_form and not logistic:
            return Fit(smoothing, rough, -mean @ rough.linear.coef)
    # The hop before the last serves twice: for the labeled rows now, and for every node's scores after.
    reuse = smoothing.is_power and smoothing.depth > 1 and _has_room(engine, X)
    if reuse:
        X = engine.polynomial(S, X, smoothing.coefficients[1:])
    H = engine.polynomial(S, X, filters.sgc(1) if reuse else smoothing.coefficients, rows)
    if closed_form and not logistic:
        head = fit_ridge(H, task, alpha)
    else:
        head = fit_iteratively(Features.of(H), task, logistic, alpha)
    del H
    coef = head.linear.coef
    scores = (
        scores_of(engine, S, X, Linear(coef, np.zeros(task.target.width)), filters.sgc(1)) if reuse else None
    )
    return Fit(smoothing, head, -mean @ coef, scores)


def fit_labels(engine: Engine, graph: Graph, task: Task, smoothing: Smoothing, search: bool) -> Fit:
    """Score each node by its `label_means`. With `search`, p is the mean of the best number of hops."""
    S, held, folds = smoothing.matrix(graph, np.float32, engine), task.held, task.folds
    identity = Linear(np.eye(task.target.width), np.zeros(task.target.width))

    def judge(coefficients: Array) -> Candidate:
        polynomial = partial(engine.polynomial, S, coefficients=coefficients, rows=held.target.rows)
        scores = spread_labels(polynomial, folds, folds.means)[np.arange(len(held.fold)), held.fold]
        return task.candidate(identity, 0, scores, exact=False)

    def mean_of_hops(depth: int) -> Array:
        return filters.s2gc(depth, alpha=0) if depth else filters.sgc(0)

    if not search:
        return Fit(smoothing, task.choose([judge(smoothing.coefficients)])[1], identity.intercept)
    depths = depths_to_try(smoothing.depth)[1:] or [0]
    depth, head = _best_depth(depths, (judge(mean_of_hops(k)) for k in depths), task)
    return Fit(replace(smoothing, coefficients=mean_of_hops(depth)), head, identity.intercept)


def label_means(engine: Engine, S: Operator, target: Target, coefficients: Array) -> Array:
    """The mean of the labels that reach each node through ``p(S)``, less the mean of all the labels."""
    whole = Folds.whole(replace(target, weights=np.ones(len(target))))
    return spread_labels(partial(engine.polynomial, S, coefficients=coefficients), whole, whole.means)[:, 0]


def scores_of(engine: Engine, S: Operator, X: Matrix, linear: Linear, coefficients: Array) -> Array:
    """``p(S) linear(X)``, propagating whichever is narrower, the features or the classes."""
    if X.shape[1] < len(linear.intercept) and _has_room(engine, X) and not linear.intercept.any():
        return linear(engine.polynomial(S, X, coefficients))
    return np.asarray(engine.polynomial(S, engine.map_rows(X, linear), coefficients))


def _has_room(engine: Engine, X: Matrix) -> bool:
    """Whether whole hops of `X` may be kept in this process."""
    local = engine.client is None and engine.device is None
    return local and isinstance(X, np.ndarray) and X.nbytes < LARGE and engine.fits(4 * X.nbytes)


def _column_sums(X: Matrix) -> Array:
    return np.asarray(X.sum(axis=0, dtype=np.float64))


def _choose_depth(
    engine: Engine, S: Operator, X: Matrix, task: Task, smoothing: Smoothing, alpha: float | None
) -> tuple[Smoothing, Candidate]:
    depths = depths_to_try(smoothing.depth if task.can_judge else min(smoothing.depth, DEFAULT_DEPTH))
    hops = engine.walk(S, X, depths, task.rows)
    depth, head = _best_depth(depths, (fit_ridge(H, task, alpha) for H in hops), task)
    return replace(smoothing, coefficients=filters.sgc(depth)), head


def _best_depth(depths: list[int], heads: Iterator[Candidate], task: Task) -> tuple[int, Candidate]:
    """The least of `depths` whose head is about the best; the last, if the labels are too few to tell."""
    if not task.can_judge:
        return depths[-1], task.choose(list(heads)[-1:])[1]
    position, head = task.choose((next(heads) for _ in track(depths, STAGE)), PATIENCE)
    report(STAGE, len(depths), len(depths))
    return depths[position], head


def sketch(X: Matrix, mean: Array, engine: Engine | None = None) -> Matrix:
    """``X - mean`` along about its leading singular directions: enough to choose a depth on."""
    engine = engine or Engine()
    probes = np.random.default_rng(0).standard_normal((X.shape[1], SKETCH_WIDTH), np.float32)
    image = np.zeros_like(probes)
    for start in range(0, SKETCH_WIDTH, SKETCH_STEP):
        band = probes[:, start : start + SKETCH_STEP]
        parts = [_gram_times(band, X)] if sparse.issparse(X) else engine.scan(X, partial(_gram_times, band))
        image[:, start : start + SKETCH_STEP] = sum(parts)
    directions = np.linalg.qr(image)[0]
    return engine.map_rows(X, Linear(directions, -mean @ directions))


def _gram_times(W: Array, X: Matrix) -> Array:
    return np.asarray(X.T @ product(X, W))


def _implicit_features(
    engine: Engine, S: Operator, X: Matrix, mean: Array, coefficients: Array, rows: Array
) -> Features:
    """``p(S) (X - mean)`` at `rows`, never formed: each product propagates one column per class."""
    back, by_column = as_operator(S.to_scipy().T), as_operator(X.T)

    def times(W: Array) -> Array:
        return np.asarray(engine.polynomial(S, Linear(W, -mean @ W)(X), coefficients, rows))

    def transposed_times(R: Array) -> Array:
        spread = np.zeros((X.shape[0], R.shape[1]), X.dtype)
        spread[rows] = R
        spread = engine.polynomial(back, spread, coefficients)
        return np.asarray(by_column @ spread - np.outer(mean, spread.sum(axis=0)))

    return Features(times, transposed_times, X.shape[1])
