"""What the stages see besides the channels: each node's surroundings, and the labels and beliefs near it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from polyhop.models.auto.channels import hops_away
from polyhop.models.auto.folds import Copies
from polyhop.models.auto.views import Views, mean_of_hops
from polyhop.models.blas import over_blocks
from polyhop.models.calibration import softmax
from polyhop.models.storage import storable
from polyhop.types import Array, Matrix

MAX_CLASS_PAIRS = 64**2
"""Beyond this, a neighbour's class counts only for or against the same class."""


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

    scores: dict[str, Array] = field(default_factory=dict)
    tables: dict[str, Array] = field(default_factory=dict)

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
        return {"own profile": own} | self._two_hops("profiles", own)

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
        mass = self.views.filter("both", seeds, mean_of_hops(self.layout.label_depth))
        doubt = np.float32(0.1 * self.layout.density)

        def to_ratio(rows: slice) -> None:
            block = mass[rows]
            total = (block @ np.ones_like(prior))[..., None] + doubt
            np.log((block / prior + doubt) / total, out=block)

        over_blocks(to_ratio, len(mass))
        return mass

    def passed(self, logits: Array) -> Inputs:
        """What neighbours pass on: their label if the copy shows it, and otherwise the belief in `logits`."""
        layout, classes = self.layout, logits.shape[2]
        beliefs = self.copies.show_labels(softmax(logits.reshape(-1, classes).copy()).reshape(logits.shape))
        near = self._two_hops("beliefs", beliefs)
        scores = {f"labels within {layout.label_depth} hops": self.labels}
        if classes**2 > MAX_CLASS_PAIRS:
            return Inputs(scores | near)
        if layout.products:
            # A neighbour's features may say what classes surround it. What its other neighbours leave
            # unexplained is then about this node.
            around = next(iter(near.values()))[:, :, None, 1:]
            pairs = (self.columns(layout.narrow)[..., None] * around).reshape(*beliefs.shape[:2], -1)
            near["features times beliefs 1 hop away"] = self.views.filter("in", pairs)
        return Inputs(scores, near)

    def _two_hops(self, what: str, values: Array) -> dict[str, Array]:
        found = {}
        for direction in self.layout.directions:
            spread = values
            for hops in 1, 2:
                spread = self.views.filter(direction, spread)
                found[f"{what} {hops_away(hops, direction, self.layout.directions)}"] = spread
        return found
