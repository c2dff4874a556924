"""Split the scores of the automatic model by reason, from the last stage back to the columns."""

from __future__ import annotations

from collections import Counter

import numpy as np
from scipy import sparse

from polyhop.models.auto.events import ODD
from polyhop.models.auto.evidence import RANK
from polyhop.models.auto.kernels import Source
from polyhop.models.auto.model import Run
from polyhop.models.auto.passing import COLUMNS, SCORES, Inputs
from polyhop.models.auto.regression import Term
from polyhop.models.auto.trees import rivalry
from polyhop.models.effects import LABELS, Effects
from polyhop.models.heads import Head
from polyhop.models.targets import CLASS
from polyhop.types import Array

STEPS = np.array([0.125, 0.375, 0.625, 0.875], np.float32)
"""Points on the way from a typical node at which the slope of a radial kernel is taken."""


def effects(run: Run, nodes: Array, contrast: Array) -> Effects:
    """The parts of ``contrast * logits``, summed over the outputs, less those of a typical node.

    The linear stages split exactly. A radial kernel splits by its mean slope, and a tree by its path.
    """
    found = Effects()
    slope, on_scores = _trees(run, nodes, contrast, found), np.zeros_like(contrast)
    for head, inputs in reversed(run.stages):
        on_scores += _head(run, head, inputs, nodes, slope, found)
        slope = slope * _of_groups(head.scale, run.group[nodes])
    on_scores += slope * run.model.sharpness
    for name, (term, scores) in run.parts.items():
        total = np.einsum("ic,ic->i", scores[nodes] - scores[_sample(run)].mean(axis=0), on_scores)
        source = run.evidence.sources(run.model.depth)[name]
        for reason, part in (
            _source(run, source, term, nodes, on_scores)
            .made_up_to(total, source.reason.format("features"))
            .items()
        ):
            found.add(reason, part)
    for way, summary in run.evidence.summaries.items():
        if (odd := found.pop(name := f"{ODD} of links {way}", None)) is not None:
            blame = Effects({f"{column} of links {way}": own[nodes] for column, own in summary.blame.items()})
            for reason, part in blame.made_up_to(odd, name).items():
                found.add(reason, part)
    return found


def _sample(run: Run) -> slice:
    """Nodes whose mean is a typical node."""
    count = run.evidence.problem.given.n_nodes
    return slice(0, count, 1 + count // 1000)


def _of_groups(values: Array, groups: Array) -> Array:
    """The row of each node's fit. Group -1 has their mean."""
    return np.concatenate([values, values.mean(axis=0, keepdims=True)])[groups]


def _signal_name(name: str) -> str:
    way = name.partition(" hop ")[2]
    return LABELS + f" {way}" * (way not in ("", "away"))


def _head(run: Run, head: Head, inputs: Inputs, nodes: Array, slope: Array, found: Effects) -> Array:
    """Add what one head's inputs bring, and return the slope by the regression's scores."""
    groups, on_scores = run.group[nodes], np.zeros_like(slope)
    signals, table = inputs.pick(lambda values: values[nodes, 0])
    usual, usual_table = inputs.pick(lambda values: values[_sample(run), 0])
    weights, coef = _of_groups(head.weights, groups), _of_groups(head.coef, groups)
    for at, name in enumerate([*inputs.signals, *inputs.logged]):
        moved = weights[:, at, None] * slope * (signals[at] - usual[at].mean(axis=0))
        if name == SCORES:
            scores = signals[0] - usual[0].mean(axis=0)
            on_scores += moved * scores / (scores**2 + 1e-8)
        else:
            found.add(_signal_name(name), moved.sum(axis=1))
    by_column, start = np.einsum("ijc,ic->ij", coef, slope), 0
    moved = by_column * (table - usual_table.mean(axis=0))
    for name, values in inputs.tables.items():
        own = slice(start, start := start + values.shape[2])
        if name == SCORES:
            on_scores += by_column[:, own]
        elif name == COLUMNS:
            found.add_columns(run.columns[1], moved[:, own])
        else:
            found.add(_signal_name(name), moved[:, own].sum(axis=1))
    return on_scores


def _trees(run: Run, nodes: Array, contrast: Array, found: Effects) -> Array:
    """Add what the trees' splits bring, and return the slope by the earlier logits."""
    slope = contrast.copy()
    if not run.model.trees:
        return slope
    candidates, kind = run.candidates(nodes, run.own[nodes]), run.target.kind
    (at, outputs), groups = candidates.at, run.group[nodes]
    moved, share = np.zeros((len(nodes), candidates.rows.shape[1])), rivalry(kind, contrast.shape[1])
    for trees in run.model.trees:
        own = np.flatnonzero(outputs == trees.output)
        paths = np.array([forest.effects(candidates.rows[own]) for forest in trees.forests])
        picked = np.concatenate([paths, paths.mean(axis=0, keepdims=True)])[
            groups[at[own]], np.arange(len(own))
        ]
        moved[at[own]] += picked * share * contrast[at[own], trees.output, None]
        kept = 1 + share * (trees.keep - 1)
        slope[at[own], slice(None) if kind == CLASS and share == 1 else trees.output] *= kept
    # A split on the log odds or the scores has the reasons of those, and so is left to be shared out.
    for column, name in enumerate(run.inputs.signals, 1):
        if name != SCORES:
            found.add(_signal_name(name), moved[:, column])
    found.add_columns(run.columns[1], moved[:, candidates.n_signals :])
    return slope


def _source(run: Run, source: Source, term: Term, nodes: Array, slope: Array) -> Effects:
    """One source's part, by column where its columns have names."""
    found, kernel = Effects(), term.kernel
    if source.names is None:
        return found
    by_fold = term.coef.reshape(len(term.coef), -1, slope.shape[1])
    weights: Array
    weights, rows = np.empty((len(nodes), len(by_fold)), np.float32), source.rows(nodes)
    for fold in np.unique(run.fold[nodes]):
        weights[run.fold[nodes] == fold] = slope[run.fold[nodes] == fold] @ by_fold[:, fold].T
    if source.wide:
        moved = (rows.toarray() if sparse.issparse(rows) else rows) - source.rows(_sample(run)).mean(axis=0)
        found.add_columns(source.names(), moved * weights * kernel.scale, source.reason)
        return found
    rows = (rows - kernel.center) * kernel.scale
    if source.radial:
        weights = np.mean([kernel.slopes(step * rows, weights) for step in STEPS], axis=0)
    directions, names = run.evidence.layout.directions[:, : rows.shape[1]], np.array(source.names())
    if not (source.rotated and directions.size):
        found.add_columns(names.tolist(), rows * weights, source.reason)
        return found
    many = [name for name, count in Counter(names.tolist()).items() if count > RANK]
    for name in many:  # Thousands of words need no column each.
        inner = directions[names == name].T @ directions[names == name]
        found.add(source.reason.format(name), np.einsum("ik,ik->i", rows @ inner, weights))
    if len(back := directions[few := ~np.isin(names, many)]):
        found.add_columns(names[few].tolist(), (rows @ back.T) * (weights @ back.T), source.reason)
    return found
