"""What the stages see besides the channels: each node's surroundings, and the labels and beliefs near it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from polyhop.models.auto.folds import Copies
from polyhop.models.auto.views import Views, hops_away, power
from polyhop.models.blas import over_blocks
from polyhop.models.calibration import softmax
from polyhop.models.storage import storable
from polyhop.types import Array, Matrix

MAX_CLASS_PAIRS = 64**2
"""Beyond this, a neighbour's class counts only for or against the same class."""
DOUBT = 0.01
"""Labels that arrive with less than this share of the mean mass say little."""


@storable
@dataclass(frozen=True)
class Layout:
    """Which evidence a model takes. It is fixed at fit time, so that any other graph gives the same columns.

    Attributes
    ----------
    prior : array
        The share of each class among the labels.
    directions : tuple of str
    weighted, words : bool
        Whether the summed weight of a node's edges, and the number of its distinct words, are columns.
    narrow, wide : array
        Encoded features that are averaged over neighbours column by column, and others that only trees see.
    products : bool
        Whether `narrow` columns are multiplied with the beliefs about the neighbours.
    depth, label_depth : int
        How far features and labels are spread.
    density : float
        The share of the nodes that had a label.
    """

    prior: Array
    directions: tuple[str, ...]
    weighted: bool
    words: bool
    narrow: Array
    wide: Array
    products: bool
    depth: int
    label_depth: int
    density: float


@dataclass(frozen=True)
class Inputs:
    """Named arrays of shape (nodes, copies or 1, columns). In `scores`, there is a column for each class."""

    scores: dict[str, Array]
    tables: dict[str, Array]

    def pick(self, take: Callable[[Array], Array]) -> tuple[list[Array], Array]:
        """The scores, and the tables side by side, in the rows that `take` selects."""
        return [*map(take, self.scores.values())], np.concatenate([*map(take, self.tables.values())], axis=-1)


class Evidence:
    """The evidence on one graph. Each part is computed when a stage first asks for it."""

    def __init__(self, layout: Layout, views: Views, X: Matrix | None, copies: Copies) -> None:
        self.layout, self.views, self.X, self.copies = layout, views, X, copies

    @cached_property
    def surroundings(self) -> dict[str, Array]:
        """Each node's profile (degrees, text length, narrow columns), and its means 1 and 2 hops away."""
        layout, views = self.layout, self.views
        sizes = [views.degrees(direction) for direction in layout.directions]
        sizes += [views.graph.degrees] if layout.weighted else []
        sizes += [(self.X != 0).sum(axis=1)] if layout.words and self.X is not None else []
        logs = [np.log1p(size).astype(np.float32) for size in sizes]
        own = np.column_stack([*logs, self.columns(layout.narrow)[:, 0]])[:, None]
        found = {"own profile": own}
        for direction in layout.directions:
            found |= self._hops("profiles", own, direction, (1, 2))
        return found

    def columns(self, chosen: Array) -> Array:
        """Some of the encoded features, (nodes, 1, columns)."""
        if self.X is None:
            return np.empty((len(self.copies.copy), 1, 0), np.float32)
        part = self.X[:, chosen]
        return np.asarray(part.toarray() if sparse.issparse(part) else part)[:, None]

    @cached_property
    def labels(self) -> Array:
        """How much more common each class is among the labels near a node than among all, as a log ratio."""
        copies, prior = self.copies, self.layout.prior
        seeds = copies.show_labels(np.zeros((len(copies.copy), copies.count, len(prior)), np.float32))
        seeds[copies.labels.rows] *= copies.balance(prior)
        mass = self.views.filter("both", seeds, power(self.layout.label_depth))
        doubt = np.float32(DOUBT * self.layout.density)

        def to_ratio(rows: slice) -> None:
            block = mass[rows]
            total = (block @ np.ones_like(prior))[..., None] + doubt
            np.log((block / prior + doubt) / total, out=block)

        over_blocks(to_ratio, len(mass))
        return mass

    def passed(self, logits: Array, products: bool) -> Inputs:
        """What neighbours pass on: their label if the copy shows it, and otherwise the belief in `logits`."""
        layout, views, classes = self.layout, self.views, logits.shape[2]
        scores, tables = {f"labels within {layout.label_depth} hops": self.labels}, {}
        beliefs = self._beliefs(logits)
        for direction in layout.directions:
            # Two far hops, one odd and one even, let agreement and alternation each travel a long way.
            wanted = (1, 2, layout.depth - 1, layout.depth) if layout.depth > 3 else (1, 2)
            found = self._hops("beliefs", beliefs, direction, wanted)
            if products and direction == "out":
                tables["features times beliefs 1 hop away"] = self._products(next(iter(found.values())))
            confidence = np.sqrt(views.degrees(direction), dtype=np.float32)[:, None, None]
            for name in list(found)[:2]:
                found[name] *= confidence
                if classes**2 <= MAX_CLASS_PAIRS:
                    tables[name] = found[name]
            for name in list(found)[2:]:  # These vary so little that any offset would swamp them.
                found[name] -= found[name].mean(axis=0, dtype=np.float64).astype(np.float32)
            scores |= found
        return Inputs(scores, tables)

    def _beliefs(self, logits: Array) -> Array:
        """Labels where they are shown and probabilities elsewhere, less the prior."""
        copies, rows = self.copies, self.copies.labels.rows
        beliefs = softmax(logits.reshape(-1, logits.shape[2]).copy()).reshape(logits.shape)
        guesses = beliefs[rows, :-1]
        surprises = copies.show_labels(beliefs)[rows, :-1] - guesses
        # What the shown labels add on average would betray the hidden ones, so it is taken out of them.
        shown = (copies.copy[rows, None] != np.arange(copies.count - 1))[..., None]
        weights = shown * (1 + self.views.degrees("in")[rows, None, None]).astype(np.float32)
        beliefs[rows, :-1] -= shown * ((weights * surprises).sum(axis=0) / np.maximum(weights.sum(axis=0), 1))
        beliefs -= self.layout.prior
        return beliefs

    def _products(self, around: Array) -> Array:
        """The mean over neighbours of their columns times the beliefs around them.

        A neighbour's features may say which classes surround it. What its other neighbours leave unexplained
        is then about this node.
        """
        pairs = self.columns(self.layout.narrow)[..., None] * around[:, :, None, 1:]
        return self.views.filter("in", pairs.reshape(*around.shape[:2], -1))

    def _hops(self, what: str, values: Array, direction: str, wanted: tuple[int, ...]) -> dict[str, Array]:
        found = {}
        for done, hops in pairwise((0, *wanted)):
            values = self.views.filter(direction, values, power(hops - done))
            found[f"{what} {hops_away(hops, direction, self.layout.directions)}"] = values
        return found
