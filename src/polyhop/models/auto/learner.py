"""The learner, from sources to predictions: kernel regression, rounds of label passing, and trees."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polyhop.models.auto.evidence import VARIANTS, Evidence
from polyhop.models.auto.kernels import Source
from polyhop.models.auto.model import Model, Run
from polyhop.models.auto.passing import SCORES, Inputs
from polyhop.models.auto.regression import Regression, Solution, Variances
from polyhop.models.auto.trees import Trees, change, grow
from polyhop.models.blas import serial_blas
from polyhop.models.effects import Effects
from polyhop.models.folds import GROUPS, Split
from polyhop.models.heads import Head, fit_heads
from polyhop.models.selection import HeldOut
from polyhop.models.targets import CLASS, NUMBER, Target
from polyhop.progress import track, working
from polyhop.types import Array

SAMPLE, SAMPLE_CELLS = 6000, 1 << 17
"""Heads and trees learn from about this many labels, or this many labels times outputs if that is more."""
PENALTIES = (10, 1000), (2, 100), (0.5, 10), (0.1, 0.5)
"""Precisions of normal priors, strongest first: on the weights of standardised signals, and on tables."""
FIRST_PENALTIES = (0.3, 1e4), (0.3, 30), (0.3, 1)
HEAD_LABELS = 24
"""With fewer labels, a head could only learn which of them each fold hides."""
MAX_ROUNDS = 8
MIN_GAIN = 0.02
"""The share of the loss that a round must remove to be followed by another."""
TREE_LABELS = 100, 2000
"""Labels from which trees are tried: with columns of numbers to split on, and without."""
LARGE, PROMISING, ENOUGH = 1 << 24, 0.35, 0.03
"""With more nodes times folds times outputs, the cheap sources go first. Labels are passed, a hop a round, if
they leave a promising share of the loss. The other sources are not built if the share is then small."""


@dataclass(frozen=True)
class Fit:
    """A `model`, a function that gives its predictions on the fitted graph once, the `held` nodes that judged
    it, the held-out loss after each stage, and how far each source and signal moves the logits."""

    model: Model
    finish: Callable[[], Array]
    held: HeldOut
    losses: dict[str, float]
    contributions: dict[str, float]


@serial_blas()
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
    sources = {name: each for name, each in evidence.sources(depth).items() if not (blind and each.tied)}
    rounds = MAX_ROUNDS if evidence.limit(depth) and not blind else 0

    def search(sources: dict[str, Source], reach: int) -> _Search:
        evidence.require(len(folds) * target.width, reach)
        regression = Regression(sources, folds, seed)
        with working("Weighing the evidence"):
            variances, sharpness = regression.weigh(evidence.links.undirected.adjacency)
        with working("Solving"):
            carried, tied = _solve(regression, variances, blind or evidence.X is not None)
            guess, held = target.guess(target.mean).astype(np.float32), HeldOut.of(folds, size, validation)
            sharpness = 1.0 if target.kind == NUMBER else sharpness
            model = Model(depth, reach, split, folds.means, carried, tied, guess, sharpness)
            return _Search(Run(model, evidence, regression, held.target.rows), held)

    if target.kind != NUMBER and evidence.X is not None and target.n_nodes * folds.means.size > LARGE:
        cheap = {name: each for name, each in sources.items() if not (each.tied or each.radial)}
        found = search(cheap, min(depth, 1))
        if found.held.left(found.predictions) < PROMISING:
            found.pass_labels(rounds)
        if found.held.left(found.predictions) < ENOUGH:
            return found.result()
        del found
    found = search(sources, depth)
    found.pass_labels(rounds)
    found.try_trees(seed)
    return found.result()


def _solve(regression: Regression, variances: Variances, carries: bool) -> tuple[Solution, Variances]:
    """Solve for all the sources together, and keep the part that carries over to other graphs."""
    folds, sources = regression.folds, regression.sources
    tied = {name: weights for name, weights in variances.sources.items() if sources[name].tied}
    if tied and not carries:  # Without features there is little to carry, and one solve is saved.
        return Solution({}, np.zeros(folds.means.size, np.float32)), variances
    whole = regression.solve(variances, folds.deviations(folds.means))
    terms = {name: term for name, term in whole.terms.items() if name not in tied}
    return replace(whole, terms=terms), replace(variances, sources=tied)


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
        self.trees: tuple[Trees, ...] = ()
        self.passed: Inputs | None = None
        self.learns = len(held.target) >= HEAD_LABELS
        self.try_head(SCORES, run.inputs, FIRST_PENALTIES[: 3 if run.inputs.tables else 1] * self.learns)

    def pass_labels(self, rounds: int) -> None:
        held, first = self.held, 0
        for count in track(range(1, rounds * self.learns + 1), "Passing labels"):
            if held.solved(self.predictions):
                break
            before, self.passed = held.loss(self.predictions), self.run.passed()
            first = max(first + self.try_head(f"round {count}", self.passed, PENALTIES[first:]) - 1, 0)
            if held.loss(self.predictions) >= before * (1 - MIN_GAIN):
                break

    def result(self) -> Fit:
        passes = len(self.heads) > 1 or bool(self.trees and self.passed)
        model = replace(self.run.model, heads=tuple(self.heads), trees=self.trees, passes=passes)
        return Fit(model, partial(self.run.finish, self.trees), self.held, self.losses, self.contributions)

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

    def try_trees(self, seed: int) -> None:
        held, run = self.held, self.run
        needed = TREE_LABELS[not run.evidence.has_numbers(run.model.depth)]
        if np.count_nonzero(held.used.any(axis=0)) < needed or held.solved(self.predictions):
            return
        if self.passed and len(self.heads) == 1:
            run.inputs = self.passed
        own = run.own[held.target.rows]
        candidates = self.run.candidates(held.target.rows, own)
        if not held.beats_guessing(self.predictions):
            candidates.rows[:, : candidates.n_signals] = 0
        found = grow(held, candidates, seed)
        self.trees, self.predictions = held.choose([(self.trees, self.predictions), found])
        if self.trees:
            self.losses["trees"] = held.loss(self.predictions)
            self.parts["trees"] = candidates.corrected(change(self.trees, candidates, -1)) - own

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
