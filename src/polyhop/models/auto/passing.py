"""What neighbours pass on: the labels that a fold shows, and their beliefs where it shows none."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from polyhop.models.auto.evidence import UNLIMITED, Evidence
from polyhop.models.folds import Folds
from polyhop.models.heads import Head
from polyhop.models.spreading import nearest_labels, spread_labels
from polyhop.models.targets import CLASS, NUMBER, link
from polyhop.types import Array

SCORES, COLUMNS = "regression", "columns"
MAX_PAIRS = 64
"""Up to this many classes or tags, each pair gets a weight. Beyond, only the regression relates them."""
MAX_PRODUCTS = 64
DOUBT = 0.1
"""Labels that arrive with less than this share of the mean mass say little."""
SMOOTHING = 4
"""Hops over which the nearest labels are averaged."""


@dataclass(frozen=True)
class Inputs:
    """What a head sees besides the logits: named arrays of shape (nodes, folds, columns).

    `signals` have a column for each output, as departures from the `prior`. Those that are `logged` are also
    seen as log probabilities. The `tables` get a weight for each column and output.
    """

    signals: dict[str, Array]
    logged: tuple[str, ...]
    tables: dict[str, Array]
    prior: Array

    def map(self, change: Callable[[Array], Array]) -> Inputs:
        """The same inputs, each through `change`."""
        signals, tables = (
            {name: change(v) for name, v in part.items()} for part in (self.signals, self.tables)
        )
        return Inputs(signals, self.logged, tables, self.prior)

    def parts(self, head: Head, signals: list[Array], table: Array) -> Iterator[tuple[str, Array]]:
        """What each input adds to the logits of a `head`, from the rows that `pick` gave."""
        weights, coef, start = head.weights.mean(axis=0), head.coef.mean(axis=0), 0
        for name, weight, signal in zip([*self.signals, *self.logged], weights, signals, strict=True):
            yield name, weight * signal
        for name, values in self.tables.items():
            own = slice(start, start := start + values.shape[2])
            yield name, table[:, own] @ coef[own]

    def pick(self, take: Callable[[Array], Array]) -> tuple[list[Array], Array]:
        """The signals, and the tables side by side, in the rows that `take` selects."""
        signals, floor = (
            {name: take(values) for name, values in self.signals.items()},
            0.3 * self.prior + 1e-3,
        )
        logs = [np.log(np.maximum(signals[name] + (self.prior + floor), floor)) for name in self.logged]
        tables = [signals[name] if name in signals else take(values) for name, values in self.tables.items()]
        return [*signals.values(), *logs], np.concatenate(
            tables or [next(iter(signals.values()))[..., :0]], -1
        )


class Passing:
    """Label passing on one graph, within `depth` hops. `means` centre the labels of each fold."""

    def __init__(self, evidence: Evidence, folds: Folds, means: Array, depth: int) -> None:
        self.evidence, self.folds, self.means, self.depth = evidence, folds, means, depth

    def _clamped(self, values: Array) -> Array:
        """Overwrite `values` with the labels, less the means, where a fold shows them."""
        rows, known = self.folds.target.rows, self.folds.target.known
        shown = (
            self.folds.shown[:, :, None] if known is None else self.folds.shown[:, :, None] & known[:, None]
        )
        values[rows] = np.where(shown, self._deviations, values[rows])
        return values

    @cached_property
    def _deviations(self) -> Array:
        return self.folds.deviations(self.means)

    @cached_property
    def _labels(self) -> dict[str, Array]:
        evidence, target, found = self.evidence, self.folds.target, {}
        for hops in sorted({min(self.depth, hops) for hops in (1, 2)}):
            polynomial = partial(evidence.hop, evidence.links.smoothing, coefficients=(0,) + (1,) * hops)
            doubt = DOUBT * hops * len(target) / target.n_nodes
            found[f"labels within {_hops(hops)}"] = spread_labels(polynomial, self.folds, self.means, doubt)
        for way, P in list(evidence.links.ways.items())[1:] if evidence.layout.relations else ():
            doubt = DOUBT * len(target) / target.n_nodes
            found[f"labels 1 hop {way}"] = spread_labels(
                partial(evidence.hop, P), self.folds, self.means, doubt
            )
        if self.depth == UNLIMITED:
            nearest = nearest_labels(evidence.links.undirected.adjacency, self.folds, self.means)
            for _ in range(SMOOTHING):
                nearest = evidence.hop(evidence.links.mean, self._clamped(nearest))
            found["nearest labels"] = nearest
        return found

    def inputs(self, logits: Array, scores: Array) -> Inputs:
        """For a round that starts from `logits`. `scores` are those of the regression."""
        evidence, target, prior = self.evidence, self.folds.target, self.means[-1]
        beliefs, mean = link(target.kind, logits.copy()), evidence.links.mean
        beliefs -= prior
        signals = self._labels | {"guesses 1 hop away": evidence.hop(mean, beliefs)}
        beliefs = self._clamped(beliefs)
        signals |= {
            f"beliefs 1 hop {way}": evidence.hop(P, beliefs) for way, P in evidence.links.ways.items()
        }
        near = signals["beliefs 1 hop away"]
        if self.depth >= 2:
            signals["beliefs 2 hops away"] = evidence.hop(mean, near)
        logged = [name for name in signals if not name.startswith("guesses") and target.kind != NUMBER]
        paired = [name for name in signals if name.startswith("beliefs") and 1 < target.width <= MAX_PAIRS]
        tables = {name: signals[name] for name in paired} | ({SCORES: scores} if paired else {})
        if self.depth >= 4:
            signals["beliefs 4 hops away"] = evidence.hop(mean, signals["beliefs 2 hops away"], (0, 0, 1))
        free = max(target.width - (target.kind == CLASS), 1)
        if self.depth >= 2 and evidence.X is not None and evidence.X.shape[1] * free <= MAX_PRODUCTS:
            # A neighbour's features may tell what surrounds it. What its other neighbours leave unexplained
            # is then about this node.
            around = np.concatenate([near[..., -free:], np.ones_like(near[..., :1])], axis=2)
            pairs = (evidence.dense[:, None, :, None] * around[:, :, None]).reshape(*near.shape[:2], -1)
            tables["features times beliefs 1 hop away"] = evidence.hop(mean, pairs)
        return Inputs(signals, tuple(logged), tables, prior)


def _hops(count: int) -> str:
    return f"{count} hop{'s' * (count > 1)}"
