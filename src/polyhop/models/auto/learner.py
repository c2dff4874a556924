"""The learner, from sources to predictions: kernel regression, rounds of label passing, and trees.

`fit` and `Model.predict` take every node through the same `Run`, so they agree to the bit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from polyhop.models.auto.evidence import VARIANTS, Evidence
from polyhop.models.auto.passing import COLUMNS, SCORES, Inputs, Passing
from polyhop.models.auto.regression import Regression, Solution, Term, Variances
from polyhop.models.auto.trees import Candidates, Trees, change, grow
from polyhop.models.blas import over_blocks, serial_blas
from polyhop.models.effects import Effects
from polyhop.models.folds import GROUPS, Split
from polyhop.models.heads import Head, fit_heads
from polyhop.models.selection import HeldOut
from polyhop.models.targets import CLASS, NUMBER, Target, link
from polyhop.progress import track, working
from polyhop.types import Array

SAMPLE, SAMPLE_CELLS = 6000, 1 << 17
"""Heads and trees learn from about this many labels, or this many labels times outputs if that is more."""
PENALTIES = (10, 1000), (2, 100), (0.5, 10), (0.1, 0.5)
"""Precisions of normal priors, strongest first: on the weights of standardised signals, and on tables."""
HEAD_LABELS = 24
"""With fewer labels, a head could only learn which of them each fold hides."""
MAX_WEIGHTS = 1000
"""Columns times outputs, up to which the first head may give each a weight."""
MAX_ROUNDS = 8
MIN_GAIN = 0.02
"""The share of the loss that a round must remove to be followed by another."""
TREE_LABELS = 100, 2000
"""Labels from which trees are tried: with columns of numbers to split on, and without."""
BLOCK_CELLS = 1 << 15


@dataclass(frozen=True)
class Model:
    """All that is learned. It holds no label, and serves any graph.

    Attributes
    ----------
    depth : int
        The furthest that a source or a signal reaches.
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
        evidence.require(len(folds) * target.width)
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


@dataclass(frozen=True)
class Fit:
    """A `model`, a function that gives its predictions on the fitted graph once, the `held` nodes that judged
    it, the held-out loss after each stage, and how far each source and signal moves the logits."""

    model: Model
    finish: Callable[[], Array]
    held: HeldOut
    losses: dict[str, float]
    contributions: dict[str, float]


def fit(
    evidence: Evidence, target: Target, validation: Target | None, depth: int, seed: int, blind: bool = False
) -> Fit:
    """Learn from `target` with the evidence within `depth` hops. `validation` labels only help to choose.

    A `blind` model reads no label when it predicts, so it serves a graph that has none.
    """
    size = max(SAMPLE, SAMPLE_CELLS // target.width)
    periods, patches = evidence.links.cutoffs, evidence.patches
    split = Split.plan(target, size, seed, uneven=periods is not None or patches is not None)
    folds = split.deal(target, periods, patches)
    evidence.require(len(folds) * target.width)
    held = HeldOut.of(folds, size, validation)
    sources = {
        name: source for name, source in evidence.sources(depth).items() if not (blind and source.tied)
    }
    with serial_blas():
        regression = Regression(sources, folds, seed)
        with working("Weighing the evidence"):
            variances, sharpness = regression.weigh(evidence.links.undirected.adjacency)
        with working("Solving"):
            carried, tied = _solve(regression, variances, blind or evidence.X is not None)
            guess = target.guess(target.mean).astype(np.float32)
            sharpness = 1.0 if target.kind == NUMBER else sharpness
            model = Model(depth, split, folds.means, carried, tied, guess, sharpness)
            search = _Search(Run(model, evidence, regression, held.target.rows), held)
        learns = len(held.target) >= HEAD_LABELS
        first = [(0.3, 1e4), (0.3, 30), (0.3, 1)][: 3 if search.run.inputs.tables else 1]
        search.try_head("regression", search.run.inputs, first * learns)
        passed, first_penalty = None, 0
        rounds = MAX_ROUNDS if learns and evidence.limit(depth) and not blind else 0
        for count in track(range(1, rounds + 1), "Passing labels"):
            if held.solved(search.predictions):
                break
            before, passed = held.loss(search.predictions), search.run.passed()
            start = search.try_head(f"round {count}", passed, PENALTIES[first_penalty:])
            first_penalty = max(first_penalty + start - 1, 0)
            if held.loss(search.predictions) >= before * (1 - MIN_GAIN):
                break
        trees: tuple[Trees, ...] = ()
        enough = np.count_nonzero(held.used.any(axis=0)) >= TREE_LABELS[not evidence.has_numbers(depth)]
        if enough and not held.solved(search.predictions):
            if passed and len(search.heads) == 1:
                search.run.inputs = passed
            trees = search.try_trees(seed)
        passes = len(search.heads) > 1 or bool(trees and passed)
        model = replace(model, heads=tuple(search.heads), trees=trees, passes=passes)
        return Fit(model, partial(search.run.finish, trees), held, search.losses, search.contributions)


def _solve(regression: Regression, variances: Variances, carries: bool) -> tuple[Solution, Variances]:
    """Solve for all the sources together, and keep the part that carries over to other graphs."""
    folds, sources = regression.folds, regression.sources
    tied = {name: weights for name, weights in variances.sources.items() if sources[name].tied}
    if tied and not carries:  # Without features there is little to carry, and one solve is saved.
        return Solution({}, np.zeros(folds.means.size, np.float32)), variances
    whole = regression.solve(variances, folds.deviations(folds.means))
    terms = {name: term for name, term in whole.terms.items() if name not in tied}
    return replace(whole, terms=terms), replace(variances, sources=tied)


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
        self.passing = Passing(evidence, folds, model.means, model.depth)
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


class _Search:
    """Add stages to a run while the `held` nodes gain from them.

    Each group's fit of a stage builds on its own fits of the earlier ones, so a group stays held out.
    A stage that sees both a fold's labels and who the nodes are can work out which labels the fold hides. The
    gain is small, but passes for signal where there is none. So it sees both only once there is some.
    """

    def __init__(self, run: Run, held: HeldOut) -> None:
        self.run, self.held, self.heads = run, held, list[Head]()
        self.logits = np.repeat(run.own[None, held.target.rows], GROUPS, axis=0)
        # Each group starts from the mean of the labels outside it.
        outside = held.target.weights * (held.group != np.arange(GROUPS)[:, None]) * (held.group >= 0)
        self.offsets = held.target.guess(held.target.means(outside)).astype(np.float32)
        self.offsets -= self.offsets.mean(axis=0)
        self.logits += self.offsets[:, None]
        self.predictions = held.predictions(self.logits)
        self.parts = {SCORES: self.logits[0]}
        self.losses: dict[str, float] = {}

    def try_head(self, name: str, inputs: Inputs, penalties: Iterable[tuple[float, float]]) -> int:
        """Weaken the penalty while that helps, and say how often. A first head is kept even if idle."""
        held, logits = self.held, self.logits
        signals, table = inputs.pick(lambda values: self.run.read(values, held.target.rows))
        if not held.beats_guessing(self.predictions):
            signals, table = (signals, 0 * table) if self.heads else ([0 * s for s in signals], table)

        def candidates() -> Iterator[tuple[tuple[Head | None, Array, int], Array]]:
            yield (None, logits, 0), self.predictions
            for at, head in enumerate(fit_heads(held.target, held.used, logits, signals, table, penalties)):
                found = np.stack([head(logits[group], signals, table, group) for group in range(GROUPS)])
                yield (head, found, at), held.predictions(found)

        (head, self.logits, at), self.predictions = held.choose(candidates(), patience=1)
        if head is None and not self.heads:
            ones = np.ones((GROUPS, logits.shape[2]), np.float32)
            head = Head(
                ones,
                np.zeros((GROUPS, len(signals)), np.float32),
                np.zeros((GROUPS, table.shape[1], ones.shape[1]), np.float32),
                0 * ones,
            )
        if head and not self.heads:
            head = replace(head, bias=head.bias + head.scale * self.offsets)
        if head:
            self.heads.append(head)
            self.losses[name] = held.loss(self.predictions)
            self.run.correct(head, inputs)
            self.parts = {name: part * head.scale.mean(axis=0) for name, part in self.parts.items()}
            for source, part in inputs.parts(head, signals, table):
                self.parts[source] = self.parts.get(source, 0) + part
        return at

    def try_trees(self, seed: int) -> tuple[Trees, ...]:
        held = self.held
        own = self.run.own[held.target.rows]
        none: tuple[Trees, ...] = ()
        candidates = self.run.candidates(held.target.rows, own)
        if not held.beats_guessing(self.predictions):
            candidates.rows[:, : candidates.n_signals] = 0
        found = grow(held, candidates, seed)
        trees, self.predictions = held.choose([(none, self.predictions), found])
        if trees:
            self.losses["trees"] = held.loss(self.predictions)
            self.parts["trees"] = candidates.corrected(change(trees, candidates, -1)) - own
        return trees

    @property
    def contributions(self) -> dict[str, float]:
        """Shares of 1, largest first. The regression's sources divide its share by their own sizes."""

        def shares(parts: dict[str, Array]) -> dict[str, float]:
            common = self.held.target.kind == CLASS  # A softmax ignores what all the classes share.
            centred = (part - common * part.mean(axis=1, keepdims=True) for part in parts.values())
            sizes = np.array([part.var(axis=0).mean() ** 0.5 for part in centred], np.float64)
            return {name: float(size / sizes.sum()) for name, size in zip(parts, sizes, strict=True) if size}

        merged = Effects()
        for name, (_, part) in self.run.parts.items():
            while name.endswith(VARIANTS):
                name = name.rpartition(", ")[0]
            merged.add(name, part)
        found, sources = shares(self.parts), shares(merged)
        whole = found.pop(SCORES, 0)
        found |= {name: share * whole for name, share in sources.items()}
        total = sum(found.values())
        return {name: found[name] / total for name in sorted(found, key=lambda n: -found[n]) if found[name]}
