"""Fit a linear classifier on ``p(S) X`` with as little propagation as will do, and choose its depth."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from polyhop import filters
from polyhop.graph import Graph, Operator
from polyhop.kernels.csr import CSR
from polyhop.models.blas import product
from polyhop.models.heads import Design, Head, fit_iteratively, fit_ridge
from polyhop.models.ridge import Linear
from polyhop.models.selection import Task, Trial, until_worse
from polyhop.models.smoothing import Smoothing
from polyhop.progress import track
from polyhop.propagation import polynomial
from polyhop.types import Array, Matrix

MAX_DENSE_CELLS = 1 << 26
"""Hops fill in. Sparse features with more cells than this are never propagated, only their scores."""
MAX_EIGENVALUES = 3000
"""Past this size of Gram matrix, iterating is cheaper than its eigendecomposition."""
SKETCH_WIDTH = 256
LABEL_FOLDS = 10
CLEAR_GAIN = 1e-3
"""A deeper candidate must lower the log loss by this share, or the shallower one stays."""


@dataclass(frozen=True)
class Fit:
    """The scores ``p(S) (X W + shift) + b``, where `head` holds W and b."""

    smoothing: Smoothing
    head: Head
    shift: Array
    scores: Array | None = None
    """``p(S) (X W + shift)`` for every node, if the fit came by it cheaply."""


def depths_to_try(max_depth: int) -> list[int]:
    """0, 1, 2, 3, 4, 6, 8, 12, 16 and so on, ending with `max_depth`."""
    ladder = {base << power for base in (2, 3) for power in range(max_depth.bit_length())} | {0, 1}
    return sorted({depth for depth in ladder if depth < max_depth} | {max_depth})


def fit_features(
    graph: Graph,
    X: Matrix,
    task: Task,
    smoothing: Smoothing,
    search: bool,
    logistic: bool,
    alpha: float | None,
) -> Fit:
    """Fit on ``p(S) X``. With `search`, p is the best power of S up to the depth of `smoothing`."""
    n, d = X.shape
    S = smoothing.matrix(graph, X.dtype)
    # Raw hops multiply a column's mean by the degree, which drowns the signal.
    mean = np.asarray(X.mean(axis=0, dtype=np.float64)) if smoothing.operator == "raw" else np.zeros(d)
    implicit = sparse.issparse(X) and n * d > MAX_DENSE_CELLS
    closed_form = not implicit and min(len(task.train.rows), d) <= MAX_EIGENVALUES
    head, before_last = None, None
    if not implicit:
        X = X.toarray() if sparse.issparse(X) else X
        X = X - mean.astype(X.dtype) if mean.any() else X
    if search:
        features = X if closed_form else _sketch(X, mean if implicit else np.zeros(d))
        depth, head = _best_depth(_ridge_by_depth(S, features, task, smoothing.depth, alpha), task)
        smoothing = replace(smoothing, coefficients=filters.sgc(depth))
    if implicit:
        design = _implicit_design(S, X, mean, smoothing.coefficients, task.scored_rows)
        head = fit_iteratively(design, task, logistic, alpha)
    elif head is None or logistic or not closed_form:
        if smoothing.is_power and smoothing.depth:
            before_last = polynomial(S, X, smoothing.coefficients[1:]) if smoothing.depth > 1 else X
            H = S.take(task.scored_rows) @ before_last
        else:
            H = polynomial(S, X, smoothing.coefficients, task.scored_rows)
        if logistic or not closed_form:
            head = fit_iteratively(Design.of(H), task, logistic, alpha)
        else:
            head = fit_ridge(H, task, alpha)
        del H
    coef = head.linear.coef
    scores = None if before_last is None else times_weights(S, before_last, coef, filters.sgc(1))
    return Fit(smoothing, head, -mean @ coef, scores)


def times_weights(S: Operator, X: Matrix, W: Array, coefficients: Array, shift: Array | None = None) -> Array:
    """``p(S) (X W + shift)``, propagating whichever is narrower, the features or the classes."""
    if shift is not None and shift.any():
        return np.asarray(polynomial(S, Linear(W, shift)(X), coefficients))
    if X.shape[1] < W.shape[1] and not sparse.issparse(X):
        return product(polynomial(S, X, coefficients), W)
    return np.asarray(polynomial(S, product(X, W), coefficients))


def fit_labels(graph: Graph, task: Task, smoothing: Smoothing, search: bool) -> Fit:
    """Without features, the known labels are the features: see `label_shares`."""
    S, train, masks = smoothing.matrix(graph, np.float32), task.train, task.folds(LABEL_FOLDS)
    picked = np.concatenate([np.flatnonzero(mask) for mask in masks])
    identity = Linear(np.eye(task.n_classes), np.zeros(task.n_classes))

    def judge(coefficients: Array) -> Head:
        def shares(known: Array | slice, rows: Array) -> Array:
            codes = np.full(graph.n_nodes, -1)
            codes[train.rows[known]] = train.codes[known]
            return label_shares(S, codes, task.n_classes, coefficients, rows)

        held = np.concatenate([shares(~mask, train.rows[mask]) for mask in masks])
        unseen = shares(slice(None), task.validation.rows) if task.validation else None
        return Head(identity, 0.0, Trial(task, picked, train.weights[picked], held, unseen))

    if not search:
        return Fit(smoothing, judge(smoothing.coefficients), identity.intercept)
    depths = depths_to_try(smoothing.depth)[1:] or [0]
    depth, head = _best_depth(
        ((k, judge(_mean_of_hops(k))) for k in track(depths, "Choosing the depth")), task, depths[-1]
    )
    return Fit(replace(smoothing, coefficients=_mean_of_hops(depth)), head, identity.intercept)


def label_shares(
    S: Operator, codes: Array, n_classes: int, coefficients: Array, rows: Array | None = None
) -> Array:
    """Each class's share of the labels that reach a node through ``p(S)``, less its share of all the labels.

    A node that no label reaches gets zeros.
    """
    known = np.flatnonzero(codes >= 0)
    seeds = np.zeros((len(codes), n_classes), S.dtype)
    seeds[known, codes[known]] = 1
    mass = polynomial(S, seeds, coefficients, rows)
    total = abs(mass).sum(axis=1, keepdims=True)
    mass /= np.where(total > 0, total, 1)
    overall = np.bincount(codes[known], minlength=n_classes) / max(len(known), 1)
    return np.subtract(mass, overall.astype(S.dtype), out=mass, where=total > 0)


def _mean_of_hops(depth: int) -> Array:
    return filters.s2gc(depth, alpha=0) if depth else filters.sgc(0)


def _ridge_by_depth(
    S: Operator, X: Array, task: Task, max_depth: int, alpha: float | None
) -> Iterator[tuple[int, Head]]:
    reached = 0
    for depth in track(depths_to_try(max_depth), "Choosing the depth"):
        for _ in range(depth - reached):
            X = S @ X
        reached = depth
        yield depth, fit_ridge(X[task.scored_rows], task, alpha)


def _best_depth(candidates: Iterator[tuple[int, Head]], task: Task, default: int = 2) -> tuple[int, Head]:
    """The candidate of least loss; the one nearest `default` if the labels are too few to tell."""
    tried = list(until_worse(candidates, lambda candidate: candidate[1].trial.loss))
    if not task.can_judge:
        return min(tried, key=lambda candidate: abs(candidate[0] - default))
    least = min(head.trial.loss for _, head in tried)
    return next(candidate for candidate in tried if candidate[1].trial.loss <= least * (1 + CLEAR_GAIN))


def _sketch(X: Matrix, mean: Array) -> Array:
    """``X - mean`` along about its leading singular directions: enough to choose a depth on."""
    directions = np.random.default_rng(0).standard_normal((X.shape[1], SKETCH_WIDTH), np.float32)
    directions = np.linalg.qr(X.T @ product(X, directions))[0]
    return Linear(directions, -mean @ directions)(X)


def _implicit_design(S: Operator, X: Matrix, mean: Array, coefficients: Array, rows: Array) -> Design:
    """``p(S) (X - mean)`` at `rows`, never formed: each product propagates one column per class."""
    T = S.matrix.transposed()
    back = Operator(CSR(T.indptr, T.indices, T.stored_values().astype(S.dtype)), S.n_columns, S.dtype)

    def times(W: Array) -> Array:
        return np.asarray(polynomial(S, Linear(W, -mean @ W)(X), coefficients, rows))

    def transposed_times(R: Array) -> Array:
        spread = np.zeros((X.shape[0], R.shape[1]), X.dtype)
        spread[rows] = R
        spread = polynomial(back, spread, coefficients)
        return np.asarray(X.T @ spread - np.outer(mean, spread.sum(axis=0)))

    return Design(times, transposed_times, X.shape[1])
