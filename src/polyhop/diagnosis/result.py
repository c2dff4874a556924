"""The record that `diagnose` returns."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.checks import between
from polyhop.diagnosis import what_if as asking
from polyhop.diagnosis import wording
from polyhop.diagnosis.audit import Audit
from polyhop.diagnosis.block_model import ModelFit, fit_model
from polyhop.diagnosis.depths import Depth
from polyhop.diagnosis.problem import Problem
from polyhop.diagnosis.separation import Interval
from polyhop.diagnosis.worth import Worth, worth
from polyhop.models.scores import Score
from polyhop.types import Array

if TYPE_CHECKING:
    import pandas as pd

HARDEST = 5


@dataclass(frozen=True)
class Pair:
    """Two classes, with their SNR without the graph and at the depth to use."""

    first: Any
    second: Any
    without: float
    snr: float


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What the graph is worth. Print it, show it in a notebook, or pass it to `polyhop.report.write_report`.

    Attributes
    ----------
    verdict : {"helps", "no evidence", "too few labels"}
    best_depth : int
        The fewest hops that give about all the gain: 0 unless the graph helps.
    metric : str or None
        ``"accuracy"`` or, where one class holds over two thirds of the labels, ``"ROC AUC"`` (two classes)
        or ``"balanced accuracy"``; ``"R²"`` for numbers; ``"average precision"`` for tags.
        None with too few labels.
    score : Interval
        The held-out score of the whole automatic model.
    gain : Interval
        What the graph adds to it, with its 95% interval.
    chance : float
        The score of a constant guess.
    depths : tuple of Depth
        The table, from depth 0.
    smoothing_costs_from : int or None
        The first depth at which ``S^k X`` alone scores clearly below its peak.
    classes : array
        The classes or tags. Empty for numbers.
    audit : Audit
    """

    verdict: str
    best_depth: int
    metric: str | None
    score: Interval
    gain: Interval
    chance: float
    depths: tuple[Depth, ...]
    smoothing_costs_from: int | None
    classes: Array
    audit: Audit
    _problem: Problem = field(repr=False)
    _whole: Score | None = field(default=None, repr=False)

    @property
    def snr(self) -> Array:
        """The SNR of ``S^k X`` at each depth; NaN where it is undefined."""
        return np.array([row.snr.value for row in self.depths])

    @property
    def leading(self) -> Depth:
        """The row of `best_depth` if the graph helps, and otherwise of the depth that came closest."""
        return self.depths[self.best_depth] if self.best_depth else max(self.depths[1:], key=_gain)

    @property
    def task(self) -> str:
        return self._problem.target.kind

    @property
    def has_snr(self) -> bool:
        """Signal and noise need features and classes."""
        return self._problem.has_snr

    @property
    def operator(self) -> str:
        return self._problem.operator

    @property
    def has_features(self) -> bool:
        return self._problem.features is not None

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out of the features, a sentence each."""
        return self._problem.notes

    @property
    def hardest_pairs(self) -> tuple[Pair, ...]:
        """Up to five pairs of classes with the lowest SNR at `best_depth`, lowest first."""
        without, found = self.depths[0].pairs, self.depths[self.best_depth].pairs
        first, second = np.nonzero(np.triu(np.isfinite(found)))
        lowest = np.lexsort([without[first, second], found[first, second]])[:HARDEST]
        names = self.classes.tolist()
        return tuple(
            Pair(names[a], names[b], float(without[a, b]), float(found[a, b]))
            for a, b in zip(first[lowest], second[lowest], strict=True)
        )

    @cached_property
    def model(self) -> ModelFit | None:
        """A block model fitted to the data, on first use. None without edges, classes or varying features."""
        return fit_model(self._problem, len(self.depths) - 1)

    @cached_property
    def worth(self) -> tuple[Worth, ...]:
        """For a graph with relations, what each of them and each table adds. It fits again, on first use."""
        return () if self._whole is None else worth(self._problem, self._whole)

    def what_if(
        self,
        missing: Sequence[float] | float = (0.25, 0.5),
        rewired: Sequence[float] | float = (0.25, 0.5),
        labels: Sequence[float] | float = (0.5, 0.25),
        more_edges: Sequence[float] | float = (2, 4),
    ) -> list[asking.Scenario]:
        """Change the data and run the automatic model again, with the graph and without, for each share.

        Parameters
        ----------
        missing : shares of the edges to drop
        rewired : shares of the edges that swap ends at random
        labels : shares of the labels to keep
        more_edges : factors on the number of edges, from 1 to 16
            These are extrapolated from `model`, and left out if there is none.

        Returns
        -------
        list of Scenario
            The data as given come first. ``pandas.DataFrame(scenarios)`` makes a table of them.
        """
        asked = {asking.MISSING: missing, asking.REWIRED: rewired, asking.LABELS: labels}
        changes = [
            (change, between(f"A share of {change}", share, 0, 1))
            for change, shares in asked.items()
            for share in np.ravel(shares)
        ]
        factors = [
            between("A factor of more_edges", factor, 1, asking.MAX_FACTOR) for factor in np.ravel(more_edges)
        ]
        row = self.depths[self.best_depth or 1]
        scenarios = [
            asking.Scenario(asking.AS_GIVEN, 1.0, row.depth, self.score, self.gain, row.typical_snr),
            *asking.perturb(self._problem, row.depth, changes),
        ]
        if factors and self.model:
            scenarios += asking.extrapolate(self._problem, self.model.csbm, row, factors)
        return scenarios

    def to_frame(self) -> pd.DataFrame:
        """The table by depth. An interval becomes the columns ``name``, ``name_low`` and ``name_high``."""
        import pandas as pd

        return pd.DataFrame(map(_flat, self.depths)).set_index("depth")

    def to_dict(self, what_if: Sequence[asking.Scenario] = ()) -> dict[str, Any]:
        """Everything, the block model included, as plain values for `json`. Undefined numbers are None."""
        names = "verdict best_depth task metric score gain chance operator smoothing_costs_from classes snr"
        record = {
            name: getattr(self, name)
            for name in (*names.split(), "depths", "hardest_pairs", "audit", "model", "worth")
        }
        words = {
            "summary": [wording.headline(self), *wording.summary(self)],
            "warnings": wording.warnings(self),
        }
        return dict(_plain(record | words | {"notes": self.notes, "what_if": what_if}))

    def __repr__(self) -> str:
        table = wording.depth_table(self)
        widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in (table.header, *table.rows)]
        return "\n".join(
            [wording.headline(self), *wording.summary(self), *wording.warnings(self), "", *lines]
        )

    def _repr_html_(self) -> str:
        import pandas as pd

        table = wording.depth_table(self)
        lines = [*wording.summary(self), *wording.warnings(self), *wording.explanation(self)]
        # Notebooks read text between dollar signs as a formula, except inside these classes.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><h4>{html.escape(wording.headline(self))}</h4>'
            + "".join(f"<p>{html.escape(line)}</p>" for line in lines)
            + pd.DataFrame(table.rows, columns=table.header).to_html(index=False, border=0)
            + "</div>"
        )


def _gain(row: Depth) -> float:
    return row.gain.value


def _flat(record: Any) -> dict[str, Any]:
    """The printed fields of a record, with each interval as three."""
    flat: dict[str, Any] = {}
    for name, value in ((entry.name, getattr(record, entry.name)) for entry in fields(record) if entry.repr):
        if isinstance(value, Interval):
            flat |= {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
        else:
            flat[name] = value
    return flat


def _plain(value: Any) -> Any:
    if isinstance(value, CSBM):
        return value.to_dict()
    if is_dataclass(value):
        value = {entry.name: getattr(value, entry.name) for entry in fields(value) if entry.repr}
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
