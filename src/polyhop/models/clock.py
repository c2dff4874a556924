"""Time: which column dates the nodes, and how far into the future each node may see.

New nodes have had only a short while to gather links, and know only older labels. So time is cut into periods
as long as that while, and every node is seen as it was at the end of its own period.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from polyhop.errors import InputError
from polyhop.features.columns import as_table, frame_numbers
from polyhop.graph import Graph
from polyhop.graph.convert import is_frame
from polyhop.models.folds import FOLDS, GROUPS
from polyhop.models.targets import Target
from polyhop.tables.wording import listed
from polyhop.types import Array

AUTO = "auto"
OVERLAP = 0.02
"""The share of the labels that may be newer than the line which parts them from the new nodes."""
MIN_LABELS = 30
TREND = 0.3
"""The rank correlation with the date from which a column is taken to grow or shrink with a node's age."""


@dataclass(frozen=True)
class Clock:
    """The `column` of dates.

    Attributes
    ----------
    horizon : float
        The length of a period. With 0, the date only places a node's links in time, and orders nothing.
    in_days : bool
        Whether the dates compare with the times of links.
    trending : tuple of str
        Columns that drift with the date. Each is replaced by its rank among the nodes of the same period.
    """

    column: str
    horizon: float
    in_days: bool
    trending: tuple[str, ...] = ()

    @classmethod
    def find(cls, X: Any, graph: Graph, target: Target, time: str | None) -> Clock | None:
        """The named column; or, for "auto", a date that parts the labeled nodes from new ones."""
        table = as_table(X) if is_frame(X) else None
        columns = {} if table is None else dict(table.dtypes.items())
        marked = X.attrs.get("dates", ()) if columns else ()
        dated = [name for name, dtype in columns.items() if dtype.kind == "M" or name in marked]
        ordered: str | None
        if time not in (None, AUTO):
            if time not in columns or columns[time].kind not in "iufM":
                advice = f"such as {dated[0]!r}" if dated else "in a data frame"
                raise InputError(
                    f"time must name a feature column of dates or numbers, {advice}; got {time!r}."
                )
            ordered = time
        else:
            parting = (name for name in dated if _parts(_dates(table, name), target.rows))
            ordered = next(parting, None) if time and len(target) >= MIN_LABELS else None
        if ordered is None:
            timed = dated and any(relation.times for relation in graph.relations)
            return cls(dated[0], 0.0, True) if timed else None
        dates = _dates(table, ordered)
        known = dates[target.rows]
        if len(np.unique(known)) < GROUPS:
            if time == AUTO:
                return None
            raise InputError(
                f"The labeled nodes have under three values of {ordered!r}, too few for a backtest."
            )
        span, ahead = np.ptp(known), dates.max() - _end(known)
        horizon = min(ahead, span / GROUPS) if _parts(dates, target.rows) else span / FOLDS
        numeric = [name for name, dtype in columns.items() if dtype.kind in "iufM" and name != ordered]
        return cls(ordered, float(horizon), ordered in dated, _trending(table, numeric, dates))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the model does about time, a sentence each."""
        if not self.horizon:
            return ()
        period = f"{self.horizon:.3g}{' days' * self.in_days}"
        first = (
            f"Nodes are ordered by {self.column!r}: each learns from older labels only, and from the links "
            f"of its own period of {period}. Held-out scores are a backtest on the latest periods."
        )
        drifting = f"{listed(self.trending)} drift with the date, and are ranked within each period."
        return (first, drifting) if self.trending else (first,)

    def read(self, X: Any, graph: Graph, target: Target) -> tuple[Any, Array, Array | None]:
        """The features as a model should see them, each node's date, and the end of its period."""
        if not is_frame(X) or self.column not in (X := as_table(X)):
            raise InputError(
                f"The features lack the column of dates, {self.column!r}. Give a frame that has it."
            )
        dates = _dates(X, self.column)
        if not self.horizon:
            return X, dates, None
        end = _end(dates[target.rows]) if len(target) else dates.max()
        period = np.ceil((dates - end) / self.horizon - 1e-9)
        trending = [name for name in self.trending if name in X]
        ranks = X[trending].groupby(period).rank() - 0.5
        X = X.drop(columns=self.column).assign(**ranks / ranks.groupby(period).transform("count"))
        # Links may run on after the last node has come, and then every node has had that much longer.
        times = [times for relation in graph.relations for times in relation.times.values() if self.in_days]
        latest = max((np.fmax.reduce(each, initial=-np.inf) for each in times), default=-np.inf)
        return X, dates, end + (period + 1e-9) * self.horizon + max(latest - dates.max(), 0)


def _dates(table: Any, name: str) -> Array:
    """A node without a date counts as one of the oldest."""
    dates = frame_numbers(table[[name]])[:, 0].astype(np.float64)
    known = np.isfinite(dates)
    return np.where(known, dates, dates[known].min() if known.any() else 0)


def _end(known: Array) -> float:
    """When labeling stopped: the last date, but for a few stragglers well after the rest."""
    early, usual = np.quantile(known, [1 - 2 * OVERLAP, 1 - OVERLAP], method="higher")
    return float(known[known <= usual + 3 * (usual - early)].max())


def _parts(dates: Array, labeled: Array) -> bool:
    """Whether most nodes without a label are newer than the labeled ones, and more than chance would make."""
    newer = np.delete(dates, labeled) > _end(dates[labeled])
    return bool(newer.sum() > 10 and newer.mean() > 0.5)


def _trending(table: Any, names: list[str], dates: Array) -> tuple[str, ...]:
    step = 1 + len(dates) // 5000
    ranks = table[names].iloc[::step].rank().reset_index(drop=True)
    ranks = ranks.loc[:, ranks.nunique() > 2]
    if not ranks.shape[1]:
        return ()
    order = type(ranks)({"date": dates[::step]}).rank()["date"]
    with np.errstate(all="ignore"):
        return tuple(ranks.columns[abs(ranks.corrwith(order)) > max(TREND, 4 / len(order) ** 0.5)])
