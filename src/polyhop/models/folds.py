"""Which labels are shown, and which are held out and scored.

Whatever depends on labels is an array of shape ``(nodes, folds, columns)``. Each fold hides some labels, and
the last hides none. A labeled node is read from the fold that hides it, and any other node from the last.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polyhop.models.targets import CLASS, NUMBER, Target
from polyhop.types import Array

FOLDS = 9
GROUPS = 3
"""A head is fitted this many times, each time without one group of the scored nodes."""
MAX_CELLS = 1 << 25
"""Nodes times folds times columns, above which there are fewer and larger folds."""
RARE = 300
"""Labels outside the largest class that a sample should hold, where there are so many."""


def stream(seed: int, purpose: int) -> np.random.Generator:
    """Random numbers of our own. With the bare seed, they would repeat those that drew the user's labels."""
    return np.random.default_rng([seed, 0x706F6C79, purpose])


@dataclass(frozen=True)
class Split:
    """Labels are dealt into `parts`. The first `scored` are a fold each, and the rest share two at most."""

    parts: int
    scored: int
    seed: int

    @classmethod
    def plan(
        cls, target: Target, sample: int, seed: int = 0, parts: int = FOLDS, uneven: bool = False
    ) -> Split:
        """As many folds as the size of the graph allows, of which enough are scored to give a `sample`.

        `uneven` folds, of periods or patches, are all scored.
        """
        known = max(len(target), 1)
        if target.kind != NUMBER:
            rare = known - target.counts.max() if target.kind == CLASS else target.counts.sum()
            sample = max(sample, RARE * known // max(int(rare), 1))
        affordable = MAX_CELLS // (target.n_nodes * target.width)
        if uneven:
            return cls(count := int(np.clip(affordable - 1, GROUPS, parts)), count, seed)
        for count in max(parts, known // sample), 2 * GROUPS, GROUPS:
            split = cls(count, min(count, -(-sample * count // known)), seed)
            if split.folds <= max(affordable, GROUPS + 1):
                break
        return split

    @property
    def folds(self) -> int:
        """With the last, which hides nothing. No fold hides more than half the labels."""
        return self.scored + -(-2 * (self.parts - self.scored) // self.parts) + 1

    def deal(self, target: Target, periods: Array | None = None, patches: Array | None = None) -> Folds:
        """Deal the labels by their positions alone, so that no label decides where it is hidden.

        Given the `periods` of the nodes, a fold is a run of them, and shows only the labels before it. Labels
        that share one of the `patches` go together.
        """
        if periods is not None:
            own, shares = periods[target.rows], np.arange(0.5, self.parts) / self.parts
            starts = np.unique(np.quantile(own, shares, method="lower"))[1:] if len(own) else own
            fold = self.parts - 1 - len(starts) + np.searchsorted(starts, own, "right")
            # The latest folds are a group, so that what scores them has learned from none but older labels.
            group = np.where(fold >= self.parts - max(self.parts // 4, 1), GROUPS - 1, fold % (GROUPS - 1))
            return Folds(target, fold, group, fold[:, None] < np.arange(self.folds), timed=True)
        order = stream(self.seed, 1).permutation(len(target) if patches is None else patches.max() + 1)
        turn, part = np.divmod(order if patches is None else order[patches], self.parts)
        scored, others = part < self.scored, max(self.folds - 1 - self.scored, 1)
        fold = np.where(scored, part, self.scored + turn % others)
        group = np.where(scored, (part + turn * (self.scored % GROUPS > 0)) % GROUPS, -1)
        return Folds(target, fold, group, fold[:, None] != np.arange(self.folds), patches=patches)


@dataclass(frozen=True, eq=False)
class Folds:
    """The labels of one graph, dealt.

    Attributes
    ----------
    target : Target
    fold : array
        For each label, the fold that it is read from.
    group : array
        For each label, the fit of a head that leaves it out; -1 if it is not scored, and no head learns it.
    shown : boolean array, (labels, folds)
    timed : bool
        Whether the folds follow each other in time.
    patches : array or None
        For each label, the patch that it was dealt with.
    """

    target: Target
    fold: Array
    group: Array
    shown: Array
    timed: bool = False
    patches: Array | None = None

    @classmethod
    def whole(cls, target: Target) -> Folds:
        """The last fold alone, which hides nothing."""
        size = len(target)
        return cls(target, np.zeros(size, np.int64), np.full(size, -1), np.ones((size, 1), bool))

    def __len__(self) -> int:
        return int(self.shown.shape[1])

    def take(self, which: Array) -> Folds:
        """The same folds, on some of the labels."""
        parts = self.target.take(which), self.fold[which], self.group[which], self.shown[which]
        return Folds(*parts, self.timed, None if self.patches is None else self.patches[which])

    @cached_property
    def means(self) -> Array:
        """The mean of the labels that each fold shows, (folds, columns)."""
        return self.target.means(self.shown.T * self.target.weights).astype(np.float32)

    @cached_property
    def fair(self) -> Array:
        """False for a label whose class its fold does not show, so that no model could get it right."""
        if self.target.kind != CLASS:
            return np.asarray((self.shown.sum(axis=0) > 0)[self.fold])
        return np.asarray(self.means[self.fold, self.target.y] > 0)

    def deviations(self, means: Array) -> Array:
        """The labels that each fold shows, less its row of `means`, and zeros: (labels, folds, columns)."""
        target = self.target
        found = (target.matrix[:, None] - means) * self.shown[:, :, None]
        return np.asarray(found if target.known is None else found * target.known[:, None])

    def of_nodes(self, values: Array, others: int) -> Array:
        """Extend `values`, which has one for each label, to all the nodes."""
        every = np.full(self.target.n_nodes, others, np.int8)
        every[self.target.rows] = values
        return every

    def sample(self, size: int) -> Folds:
        """About `size` of the scored labels, weighted to stand for all of them."""
        scored = self.take(np.flatnonzero(self.group >= 0))
        picked, share = stratified_sample(scored.target, size)
        found = scored.take(picked)
        return replace(found, target=replace(found.target, weights=found.target.weights * share))


def stratified_sample(target: Target, size: int, seed: int = 0) -> tuple[Array, Array]:
    """About `size` positions among the labels, ascending, and how many labels each stands for.

    Classes keep their shares, except that a rare class or tag gets more, so that it can still be measured.
    """
    if len(target) <= size:
        return np.arange(len(target)), np.ones(len(target))
    strata = target.y if target.kind == CLASS else np.zeros(len(target), np.int64)
    if target.kind not in (CLASS, NUMBER):  # A node goes with its rarest tag.
        rarity = (target.y == 1) / np.maximum(target.counts, 1)
        strata = np.where(rarity.any(axis=1), rarity.argmax(axis=1), target.width)
    counts = np.bincount(strata)
    quota = np.maximum(counts * size / len(target), size / (4 * np.count_nonzero(counts)))
    chance = np.minimum(np.maximum(quota, 8) / np.maximum(counts, 1), 1)
    picked = np.flatnonzero(stream(seed, 2).random(len(target)) < chance[strata])
    return picked, (counts / np.maximum(np.bincount(strata[picked], minlength=len(counts)), 1))[
        strata[picked]
    ]
