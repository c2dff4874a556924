"""A few hundred labeled nodes that stand for all, and any kind of column as numbers that compare."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.features.columns import as_table, categories, frame_numbers
from polyhop.graph.convert import is_frame
from polyhop.models.targets import CLASS, NUMBER, Target
from polyhop.types import Array, Matrix

LABELS = 400
"""About this many labeled nodes are examined, with equal room for each group."""
MIN_ROOM = 16
BANDS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
"""The quantiles at which numbers are cut into groups."""
GAP = np.inf
"""Unlike NaN, it equals itself. The encoder refuses it as a value."""


@dataclass(frozen=True)
class Sample:
    """Some labels, in random order. Their `groups` are classes, bands of numbers, or each node's rarest tag.

    The weights of `target` say how many labeled nodes each stands for.
    """

    target: Target
    groups: Array

    @classmethod
    def of(cls, target: Target, random: np.random.Generator) -> Sample:
        groups = _groups(target)
        counts = np.bincount(groups)
        weights = np.maximum(counts / max(LABELS / np.count_nonzero(counts), MIN_ROOM), 1)[groups]
        chosen = random.permutation(np.flatnonzero(random.random(len(groups)) * weights < 1))
        some = replace(target, weights=weights).take(chosen)
        return cls(some, np.unique(groups[chosen], return_inverse=True)[1])

    @cached_property
    def members(self) -> Array:
        """Ones and zeros, nodes x groups."""
        return np.asarray(self.groups[:, None] == np.arange(self.groups.max() + 1), np.float32)


def _groups(target: Target) -> Array:
    if target.kind == CLASS:
        return target.y
    if target.kind == NUMBER:
        values = target.y[:, 0]
        return np.searchsorted(np.quantile(values[:: 1 + len(values) // 10_000], BANDS), values)
    has = (target.y == 1)[:, np.argsort(target.counts, kind="stable")]
    return np.where(has.any(axis=1), has.argmax(axis=1), target.width)


def unlabeled_rows(target: Target, count: int, random: np.random.Generator) -> Array:
    """Up to `count` nodes without a label, at random."""
    others = target.n_nodes - len(target)
    ranks = np.sort(random.choice(others, min(count, others), replace=False, shuffle=False))
    return ranks + np.searchsorted(np.sort(target.rows) - np.arange(len(target)), ranks, "right")


def comparable(X: Any) -> tuple[Matrix, Array]:
    """`X` as numbers, with NaN for a gap and codes for text; and whether each column's values are ordered."""
    X = as_table(X)
    if not is_frame(X):
        return X, np.ones(X.shape[1], bool)
    X = X.infer_objects()
    ordered = np.array([dtype.kind in "biufmM" for dtype in X.dtypes.tolist()], bool)
    if ordered.all():
        return frame_numbers(X), ordered
    values = np.empty(X.shape)
    values[:, ordered] = frame_numbers(X.loc[:, ordered])
    for column in np.flatnonzero(~ordered):
        codes = categories(X.iloc[:, column])[0]
        values[:, column] = np.where(codes > 0, codes, np.nan)
    return values, ordered


def by_column(values: Matrix, columns: Array) -> Array:
    """A dense row for each of `columns`, with `GAP` for a gap."""
    block = values[:, columns].toarray() if sparse.issparse(values) else values[:, columns]
    block = np.array(block.T, order="C")
    block[np.isnan(block)] = GAP
    return block
