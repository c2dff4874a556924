"""What a fitted model says besides its predictions: baselines, its table, and what to look at next."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from polyhop.models import acquisition
from polyhop.models.blas import serial_blas
from polyhop.models.explaining import Explains, check_count
from polyhop.models.labels import node_mask
from polyhop.models.selection import HeldOut
from polyhop.models.targets import CLASS, NUMBER, Target
from polyhop.types import Array

if TYPE_CHECKING:
    import pandas as pd

UNLIKELY = 0.02
"""A held-out probability below which a known label is contradicted, if it is also far below its share."""


class Answers(Explains):
    """Everything here is about the fitted graph, and is computed on first use."""

    @abstractmethod
    def _held_without_graph(self) -> HeldOut:
        """The same judges, after a fit on the features alone."""

    @abstractmethod
    def _columns(self, predictions: Array) -> dict[str, Array]:
        """The columns of the output table."""

    @abstractmethod
    def _labels(self, target: Target) -> Array:
        """Each label as the user gave it."""

    @cached_property
    def baselines_(self) -> dict[str, float]:
        """What stands beside `estimate_`: "guessing" and, with features and a graph, "features alone"."""
        fitted, metric = self._fitted, self.estimate_.metric
        found = {"guessing": fitted.held.guessing(metric)}
        if self.encoder_ and fitted.problem.graph.n_edges:
            with serial_blas():
                found["features alone"] = (
                    self._held_without_graph().estimate(metric, getattr(self, "class_weight_", None)).value
                )
        return found

    @property
    def top_precision_(self) -> float | None:
        """For a rare class, its held-out share of the top of the list, cut where the class would end."""
        if (rare := self._fitted.problem.target.rare) is None:
            return None
        target, found = self.held_out()
        order = np.argsort(-found[:, rare], kind="stable")
        hits = (target.weights * (target.y == rare))[order]
        last = min(np.searchsorted(listed := np.cumsum(target.weights[order]), hits.sum()), len(order) - 1)
        return float(hits[: last + 1].sum() / listed[last])

    def held_out(self) -> tuple[Target, Array]:
        """The labels behind `estimate_`, and their held-out predictions. Numbers are standard scores."""
        held = self._fitted.held
        return held.target.take(held.scored), held.replayed()[held.scored]

    def to_frame(self, reasons: int = 0) -> pd.DataFrame:
        """The table that ``polyhop predict`` writes, by node id, with so many `reasons` for each node."""
        import pandas as pd

        fitted = self._fitted
        table, known = pd.DataFrame(self._columns(self._output), copy=False), fitted.problem.target
        known = known.join(fitted.validation) if fitted.validation else known
        labels = pd.Series(self._labels(known), known.rows).reindex(table.index)
        table.insert(self._label_place, "known_label", labels)
        if (unreached := getattr(self, "unreached_", None)) is not None and unreached.any():
            table["unreached"] = unreached
        table = table.assign(**self._reason_columns(reasons))
        return table.set_axis(pd.Index(fitted.problem.given.nodes, name="id"))

    @property
    def _output(self) -> Array:
        return self.transduction_ if self.task_ == NUMBER else self._fitted.predictions  # type: ignore[attr-defined]

    @property
    def _label_place(self) -> int:
        return {CLASS: 2, NUMBER: 3}.get(self.task_, 1)

    @cached_property
    def novelty_(self) -> Array:
        """For each node, from 0 to 1, how unlike every labeled node it is."""
        problem = self._fitted.problem
        with serial_blas():
            return acquisition.novelty(self._evidence_, problem.target.rows)[: problem.given.n_nodes]

    def suggest(self, count: int = 10, among: Any = None) -> Array:
        """The ids of a varied batch of unlabeled nodes that are most worth labeling next, best first.

        `among` is a mask of the nodes that could be labeled.
        """
        check_count(count, "count")
        fitted, graph = self._fitted, self._fitted.problem.given
        allowed = np.ones(graph.n_nodes, bool) if among is None else node_mask(among, graph, "among").copy()
        for target in filter(None, (fitted.problem.target, fitted.validation)):
            allowed[target.rows] = False
        P = fitted.predictions
        doubt = np.ones(len(P)) if self.task_ == NUMBER else (P * (1 - P)).sum(axis=1)
        with serial_blas():
            rows = acquisition.suggest(
                self._evidence_, fitted.problem.target.rows, np.flatnonzero(allowed), doubt, count
            )
        return np.asarray(graph.nodes[rows])

    @property
    def contradicted_(self) -> Array:
        """The ids of the nodes whose known label their prediction strongly contradicts, worst first."""
        fitted, target = self._fitted, self._fitted.problem.target
        found = fitted.predictions[target.rows]
        if target.kind == NUMBER:  # Three times the 90th percentile is five deviations of a normal law.
            errors = abs(found - target.y)[:, 0]
            odd = errors / (3 * np.quantile(errors, 0.9) + 1e-12)
        else:
            chance = np.where(target.matrix == 1, found, 1 - found if target.kind != CLASS else 1)
            share = np.where(target.matrix == 1, target.mean, 1 - target.mean)
            odd = (
                np.minimum(UNLIKELY, share / 20)
                / (chance + 1e-15)
                * (True if target.known is None else target.known)
            ).max(axis=1)
        order = np.argsort(-odd, kind="stable")
        return np.asarray(fitted.problem.given.nodes[target.rows[order[odd[order] > 1]]])
