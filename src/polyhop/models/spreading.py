"""The linear model without features: the known labels, spread along the edges."""

from dataclasses import replace

import numpy as np

from polyhop import filters
from polyhop.graph import Graph, Operator
from polyhop.models.heads import Head
from polyhop.models.ridge import Linear
from polyhop.models.search import Fit, best_depth, depths_to_try
from polyhop.models.selection import Task, Trial
from polyhop.models.smoothing import Smoothing
from polyhop.propagation import Engine
from polyhop.types import Array

LABEL_FOLDS = 10


def fit_labels(engine: Engine, graph: Graph, task: Task, smoothing: Smoothing, search: bool) -> Fit:
    """Score each node by its `label_shares`. With `search`, p is the mean of the best number of hops."""
    S, train, masks = smoothing.matrix(graph, np.float32, engine), task.train, task.folds(LABEL_FOLDS)
    identity = Linear(np.eye(task.n_classes), np.zeros(task.n_classes))

    def judge(coefficients: Array) -> Head:
        def shares(known: Array | slice, rows: Array) -> Array:
            codes = np.full(graph.n_nodes, -1)
            codes[train.rows[known]] = train.codes[known]
            return label_shares(engine, S, codes, task.n_classes, coefficients, rows)

        held = [shares(~mask, train.rows[mask]) for mask in masks]
        unseen = shares(slice(None), task.validation.rows) if task.validation else None
        return Head(identity, 0.0, Trial.of_folds(task, masks, held, unseen))

    if not search:
        return Fit(smoothing, judge(smoothing.coefficients), identity.intercept)
    depths = depths_to_try(smoothing.depth)[1:] or [0]
    depth, head = best_depth(depths, (judge(_mean_of_hops(k)) for k in depths), task)
    return Fit(replace(smoothing, coefficients=_mean_of_hops(depth)), head, identity.intercept)


def label_shares(
    engine: Engine, S: Operator, codes: Array, n_classes: int, coefficients: Array, rows: Array | None = None
) -> Array:
    """Each class's share of the labels that reach a node through ``p(S)``, less its share of all the labels.

    A node that no label reaches gets zeros.
    """
    known = np.flatnonzero(codes >= 0)
    seeds = np.zeros((len(codes), n_classes), S.dtype)
    seeds[known, codes[known]] = 1
    mass: Array = engine.polynomial(S, seeds, coefficients, rows)
    total = abs(mass).sum(axis=1, keepdims=True)
    mass /= np.where(total > 0, total, 1)
    overall = np.bincount(codes[known], minlength=n_classes) / max(len(known), 1)
    np.subtract(mass, overall.astype(S.dtype), out=mass, where=total > 0)
    return mass


def _mean_of_hops(depth: int) -> Array:
    return filters.s2gc(depth, alpha=0) if depth else filters.sgc(0)
