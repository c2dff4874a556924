"""What the learner has learned, and its run on one graph. A fit and a prediction share that, to the bit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyhop.models.auto.evidence import Evidence
from polyhop.models.auto.passing import COLUMNS, SCORES, Inputs, Passing
from polyhop.models.auto.regression import Regression, Solution, Term, Variances
from polyhop.models.auto.trees import Candidates, Trees, change
from polyhop.models.blas import over_blocks, serial_blas
from polyhop.models.folds import GROUPS, Split
from polyhop.models.heads import Head
from polyhop.models.targets import NUMBER, Target, link
from polyhop.progress import track
from polyhop.types import Array

MAX_WEIGHTS = 1000
"""Columns times outputs, up to which the first head may give each a weight."""
BLOCK_CELLS = 1 << 15


@dataclass(frozen=True)
class Model:
    """All that is learned. It holds no label, and serves any graph.

    Attributes
    ----------
    depth, reach : int
        The furthest that a source reaches, and that a round passes labels.
    split : Split
    means : array, (folds, outputs)
        The mean label that each fold showed.
    carried : Solution
        The part of the regression that reads features.
    tied : Variances
        The weights of the other sources, which are solved for the labels of each graph.
    guess, sharpness
        The first logits are ``guess + sharpness * scores``.
    heads : tuple of Head
        The first calibrates those, and each other one is a round of label passing.
    trees : tuple of Trees
    passes : bool
        Whether labels are passed on at all, if only to the trees.
    """

    depth: int
    reach: int
    split: Split
    means: Array
    carried: Solution
    tied: Variances
    guess: Array
    sharpness: float
    heads: tuple[Head, ...] = ()
    trees: tuple[Trees, ...] = ()
    passes: bool = False

    @property
    def reads_labels(self) -> bool:
        return self.passes or bool(self.tied.sources)

    def check(self, width: int) -> None:
        """Raise a ValueError unless the parts fit together, and give `width` outputs."""
        parts = [(self.means.shape, (self.split.folds, width)), (self.guess.shape, (width,))]
        parts += [(term.coef.shape[1:], (self.means.size,)) for term in self.carried.terms.values()]
        parts += [(head.scale.shape, (GROUPS, width)) for head in self.heads]
        parts += [((len(each.forests),), (GROUPS,)) for each in self.trees]
        if any(found != wanted for found, wanted in parts):
            raise ValueError("its stages do not match its outputs")
        for forest in (forest for each in self.trees for forest in each.forests):
            forest.check(1 << 30)

    def predict(self, evidence: Evidence, target: Target) -> Array:
        """A prediction for every node. That of a labeled node comes from the fold that hides its label."""
        return self.replay(evidence, target).finish(self.trees)

    @serial_blas()
    def replay(self, evidence: Evidence, target: Target, traced: bool = False) -> Run:
        """Run all the stages but the trees. A run that is `traced` keeps what each added to each node."""
        folds = self.split.deal(target, evidence.links.cutoffs, evidence.patches if len(target) else None)
        evidence.require(len(folds) * target.width, self.reach)
        regression = Regression(evidence.sources(self.depth), folds, self.split.seed)
        run = Run(self, evidence, regression, np.arange(target.n_nodes) if traced else None)
        for index, head in enumerate(track(self.heads, "Predicting")):
            run.correct(head, run.passed() if index else run.inputs)
            if traced:
                run.stages.append(
                    (head, run.inputs.map(lambda values: run.read(values, np.arange(len(values)))[:, None]))
                )
        if self.trees and self.passes and len(self.heads) == 1:
            run.inputs = run.passed()
        return run


class Run:
    """The logits of the nodes of one graph, as the stages change them.

    `own` has a row for each node: from its own fold, and from the fits that did not learn from it. `parts`
    has each source's term, and what it adds to the scores of the `watched` nodes.
    """

    def __init__(
        self, model: Model, evidence: Evidence, regression: Regression, watched: Array | None = None
    ) -> None:
        self.model, self.evidence, folds = model, evidence, regression.folds
        self.target, shape = folds.target, (folds.target.n_nodes, *model.means.shape)
        self.fold, self.group = folds.of_nodes(folds.fold, len(folds) - 1), folds.of_nodes(folds.group, -1)
        self.passing = Passing(evidence, folds, model.means, model.reach)
        self.scores, self.parts = np.zeros(shape, np.float32), dict[str, tuple[Term, Array]]()
        self.stages: list[tuple[Head, Inputs]] = []

        def add(solution: Solution) -> None:
            self.scores += solution.intercept.reshape(shape[1:])
            for name, part in solution.scores(regression.sources):
                self.scores += (part := part.reshape(shape))
                if watched is not None:
                    self.parts[name] = solution.terms[name], self.read(part, watched)

        add(model.carried)
        if model.tied.sources and len(self.target):
            shown = folds.shown[:, :, None] & (
                True if self.target.known is None else self.target.known[:, None]
            )
            add(
                regression.solve(
                    model.tied, folds.deviations(model.means) - self.scores[self.target.rows] * shown
                )
            )
        # Least squares ranks poorly where a class is rare, so the first head sees the numbers once more.
        direct = evidence.has_numbers(model.depth) and self.target.kind != NUMBER
        direct = direct and self.columns[0].shape[1] * shape[2] <= MAX_WEIGHTS
        tables = {COLUMNS: self.columns[0][:, None]} if direct else {}
        self.inputs = Inputs(
            {SCORES: self.scores}, (SCORES,) * (self.target.kind != NUMBER), tables, model.means[-1]
        )
        self._every = self.scores * np.float32(model.sharpness) + model.guess
        self.own = self.read(self._every, np.arange(shape[0]))
        self._pending: tuple[Head, Inputs] | None = None

    def read(self, values: Array, nodes: Array) -> Array:
        """The rows of `nodes`, each from its own fold. `values` may have one fold that stands for all."""
        if values.shape[1] == 1:
            return np.asarray(values[nodes, 0])
        return np.asarray(
            values.reshape(-1, values.shape[2]).take(nodes * values.shape[1] + self.fold[nodes], axis=0)
        )

    def _by_group(self) -> Iterator[tuple[int, Array]]:
        step = max(256, BLOCK_CELLS // self.target.width)
        for group in range(-1, GROUPS):
            nodes = np.flatnonzero(self.group == group)
            yield from ((group, nodes[start : start + step]) for start in range(0, len(nodes), step))

    def correct(self, head: Head, inputs: Inputs) -> None:
        """Apply a head. The other folds catch up only if another round needs them."""
        tasks = list(self._by_group())

        def correct(at: slice) -> None:
            group, nodes = tasks[at.start]
            self.own[nodes] = head(
                self.own[nodes], *inputs.pick(lambda values: self.read(values, nodes)), group
            )

        over_blocks(correct, len(tasks), 1)
        self._pending, self.inputs = (head, inputs), inputs

    def passed(self) -> Inputs:
        """The inputs of the next round of label passing."""
        if self._pending:
            (head, inputs), self._pending, folds = self._pending, None, self._every.shape[1]

            def correct(rows: slice) -> None:
                def take(values: Array) -> Array:
                    part = values[rows] if values.shape[1] > 1 else values[rows].repeat(folds, axis=1)
                    return part.reshape(-1, values.shape[2])

                take(self._every)[:] = head(take(self._every), *inputs.pick(take))

            over_blocks(correct, len(self._every), max(16, BLOCK_CELLS // self._every[0].size))
        return self.passing.inputs(self._every, self.scores)

    @cached_property
    def columns(self) -> tuple[Array, list[str]]:
        return self.evidence.columns(self.model.depth)

    def candidates(self, nodes: Array, logits: Array) -> Candidates:
        signals = [
            self.read(values, nodes) for values in (self.inputs.signals | {SCORES: self.scores}).values()
        ]
        return Candidates(self.target.kind, logits, signals, self.columns[0][nodes])

    def finish(self, trees: tuple[Trees, ...]) -> Array:
        """Apply the trees, if there are any, and return the predictions."""
        tasks = list(self._by_group()) if trees and self.columns else []

        def correct(at: slice) -> None:
            group, nodes = tasks[at.start]
            found = self.candidates(nodes, self.own[nodes])
            self.own[nodes] = found.corrected(change(trees, found, group))

        over_blocks(correct, len(tasks), 1)
        return link(self.target.kind, self.own)
