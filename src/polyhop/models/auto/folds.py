"""Copies of the problem, each with some of the known labels hidden.

Whatever depends on labels is an array of shape ``(nodes, copies, columns)``. A labeled node is read from the
copy that hides its label, and every other node from the last copy, which hides none.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyhop.models.labels import Labels
from polyhop.models.storage import storable
from polyhop.types import Array

FOLDS = 9
GROUPS = 3
"""Each stage is fitted this many times, leaving out one group of the hidden nodes each time."""
MAX_CELLS = 1 << 25
"""Nodes times copies times columns. There are two copies even if that is more."""
SAMPLE_CELLS = 1 << 17
MIN_SAMPLE = 6000


def sample_size(n_classes: int) -> int:
    """The most labeled nodes, roughly, on which the search runs."""
    return max(MIN_SAMPLE, SAMPLE_CELLS // n_classes)


@storable
@dataclass(frozen=True)
class Folds:
    """The labeled nodes are dealt into `count` folds, of which the first `hidden` get a copy each.

    A copy takes about `width` numbers for each node.
    """

    count: int
    hidden: int
    width: int
    seed: int

    @classmethod
    def plan(cls, labels: Labels, width: int, seed: int) -> Folds:
        """All the folds on a small problem, and enough for a sample on a large one."""
        known, affordable = len(labels.rows), _affordable(labels, width)
        sample = min(known, sample_size(len(labels.classes)))
        # With few copies and few labels, each copy hides more, so that the search has some to learn from.
        count = int(np.clip(known * affordable // min(known, MIN_SAMPLE), GROUPS, FOLDS))
        count = min(max(count, known // sample), known)
        return cls(count, min(count, affordable, -(-sample * count // known)), width, seed)

    def deal(self, labels: Labels) -> Copies:
        """Deal the labeled nodes by their positions alone: no label decides where it is hidden."""
        hidden = min(self.hidden, _affordable(labels, self.width), len(labels.rows))
        turn, fold = np.divmod(np.random.default_rng(self.seed).permutation(len(labels.rows)), self.count)
        copy, group = np.full(len(labels.codes), hidden), np.full(len(labels.codes), -1)
        copy[labels.rows] = np.minimum(fold, hidden)
        group[labels.rows] = np.where(fold < hidden, (turn + fold if hidden < GROUPS else fold) % GROUPS, -1)
        return Copies(labels, hidden + 1, copy, group)


@dataclass(frozen=True)
class Copies:
    """The copies of one graph.

    Attributes
    ----------
    labels : Labels
    count : int
    copy : array
        For each node, the copy from which it is read.
    group : array
        For each node, the fit of a stage that leaves it out; -1 unless some copy hides its label.
    """

    labels: Labels
    count: int
    copy: Array
    group: Array

    @cached_property
    def hidden(self) -> Array:
        """The nodes whose label some copy hides."""
        return np.flatnonzero(self.group >= 0)

    @cached_property
    def shown(self) -> Array:
        """The number of labels that each copy shows of each class, (copies, classes)."""
        counts = np.tile(self.labels.counts, (self.count, 1))
        np.subtract.at(counts, (self.copy[self.hidden], self.labels.codes[self.hidden]), 1)
        return counts

    @cached_property
    def group_shares(self) -> Array:
        """The share of each class among the labels outside each group, (groups, classes)."""
        counts = np.tile(self.labels.counts + 1, (GROUPS, 1))
        np.subtract.at(counts, (self.group[self.hidden], self.labels.codes[self.hidden]), 1)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True), np.float32)

    def balance(self, prior: Array) -> Array:
        """Weights that give the classes the shares `prior` in every copy, (copies, classes).

        Without them, a node's own class would have one label too few wherever the node is hidden, and with
        few labels the search would learn to read that.
        """
        return np.asarray(
            prior * self.shown.sum(axis=1, keepdims=True) / np.maximum(self.shown, 1), np.float32
        )

    def read(self, values: Array, nodes: Array) -> Array:
        """The rows of `nodes`, each from its own copy. `values` may have one copy that stands for all."""
        return np.asarray(values[nodes, self.copy[nodes] if values.shape[1] > 1 else 0])

    def show_labels(self, beliefs: Array) -> Array:
        """Overwrite `beliefs`, (nodes, copies, classes), with the labels that each copy shows."""
        rows, own = self.labels.rows, self.read(beliefs, self.hidden)
        beliefs[rows] = 0
        beliefs[rows, :, self.labels.codes[rows]] = 1
        beliefs[self.hidden, self.copy[self.hidden]] = own
        return beliefs


def _affordable(labels: Labels, width: int) -> int:
    return max(1, MAX_CELLS // (len(labels.codes) * width) - 1)
