"""The fitted model as a record, and its computation on one graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from polyhop.models.auto.channels import Channel, Merge
from polyhop.models.auto.evidence import MAX_CLASS_PAIRS, Evidence, Inputs, Layout
from polyhop.models.auto.folds import GROUPS, Folds
from polyhop.models.auto.mixing import Mix
from polyhop.models.auto.trees import Trees
from polyhop.models.auto.views import Views
from polyhop.models.blas import over_blocks
from polyhop.models.calibration import softmax
from polyhop.models.labels import Labels
from polyhop.models.storage import storable
from polyhop.progress import track
from polyhop.types import Array, Matrix

USE_LINEAR = ", or use PolyGNN (--model linear), which needs less"


@storable
@dataclass(frozen=True)
class Stage:
    """A learner that turns logits into better ones, and whether it reads the labels of other nodes."""

    learner: Mix | Trees
    reads_labels: bool


@storable
@dataclass(frozen=True)
class Stack:
    """The first logits are the sum of the `channels` and the `bias`. Each of the `stages` then corrects them.

    On a graph without labels, `stages_without_labels` take their place.
    """

    layout: Layout
    folds: Folds
    merge: Merge | None
    channels: tuple[Channel, ...]
    bias: Array
    stages: tuple[Stage, ...]
    stages_without_labels: tuple[Stage, ...]

    def probabilities(self, views: Views, X: Matrix | None, labels: Labels) -> Array:
        """Class probabilities for every node."""
        run = Run(self.layout, self.folds, views, X, labels)
        run.start(self.channels, self.bias, self.merge(X) if self.merge else X)
        for stage in track(self.stages if len(labels.rows) else self.stages_without_labels, "Predicting"):
            run.apply(stage, run.inputs(stage.reads_labels, isinstance(stage.learner, Trees)))
        return run.probabilities()


class Run:
    """The logits of every node in every copy, as the stages change them, in fit and predict alike."""

    def __init__(self, layout: Layout, folds: Folds, views: Views, X: Matrix | None, labels: Labels) -> None:
        self.copies = folds.deal(labels)
        self.evidence = Evidence(layout, views, X, self.copies)
        self.shape = len(labels.codes), self.copies.count, len(layout.prior)
        arrays = 6 + 2 * len(layout.directions)
        profiles = (len(layout.narrow) + 4) * (2 + 2 * len(layout.directions)) + len(layout.wide)
        size = 4 * self.shape[0] * (arrays * self.copies.count * folds.width + profiles)
        views.engine.budget.require(size, "The automatic model", USE_LINEAR)

    def start(self, channels: Sequence[Channel], bias: Array, X: Matrix | None) -> None:
        """Compute the first logits."""
        self.first = self.logits = np.broadcast_to(bias, self.shape).copy()
        for channel in channels:
            channel.add_scores(self.evidence.views, X, self.first)
        self._passed: Inputs | None = None
        self._features_help = bool(channels)

    def inputs(self, reads_labels: bool, for_trees: bool) -> Inputs:
        """What a stage sees besides the logits."""
        evidence = self.evidence
        scores, tables = {}, dict(evidence.surroundings)
        if (reads_labels or for_trees) and self.shape[2] ** 2 <= MAX_CLASS_PAIRS:
            tables["scores of other classes"] = self.first
        if reads_labels and not (self._features_help or for_trees):
            # Useless profiles could still name a node's community, and so the labels missing from it.
            tables = {name: values[..., :0] for name, values in tables.items()}
        if reads_labels:
            products = evidence.layout.products and self._features_help
            self._passed = self._passed or evidence.passed(self.logits, products)
            scores, tables = self._passed.scores, tables | self._passed.tables
        if for_trees:
            tables["own columns"] = evidence.columns(evidence.layout.wide)
        return Inputs(scores, tables)

    def apply(self, stage: Stage, inputs: Inputs) -> None:
        """Correct the logits. A node whose label is hidden gets the fit that did not learn from it."""
        copies, before = self.copies, self.logits
        self.logits = after = np.empty_like(before) if before is self.first else before
        self._passed = None
        self._features_help |= not stage.reads_labels
        trees = isinstance(stage.learner, Trees)

        def correct(nodes: Array, group: int) -> Array:
            take = partial(copies.read, nodes=nodes)
            return stage.learner(take(before), *inputs.pick(take), group)

        def correct_copies(rows: slice) -> None:
            shape = before[rows].shape

            def take(values: Array) -> Array:
                width = values.shape[2]
                return np.broadcast_to(values[rows], (*shape[:2], width)).reshape(shape[0] * shape[1], width)

            after[rows] = stage.learner(take(before), *inputs.pick(take)).reshape(shape)

        def correct_last_copy(rows: slice) -> None:
            nodes = unhidden[rows]
            after[nodes, -1] = correct(nodes, -1)

        groups = [nodes for group in range(GROUPS) if len(nodes := np.flatnonzero(copies.group == group))]
        held_out = over_blocks(
            lambda k: correct(groups[k.start], copies.group[groups[k.start][0]]), len(groups), 1
        )
        if trees:  # No stage follows trees, so each node needs only its own copy.
            unhidden = np.flatnonzero(copies.group < 0)
            over_blocks(correct_last_copy, len(unhidden), 1024)
        else:
            over_blocks(correct_copies, len(before), 512)
        for nodes, logits in zip(groups, held_out, strict=True):
            after[nodes, copies.copy[nodes]] = logits

    def probabilities(self) -> Array:
        """The probabilities of every node, from its own copy."""
        return softmax(self.copies.read(self.logits, np.arange(self.shape[0])))
