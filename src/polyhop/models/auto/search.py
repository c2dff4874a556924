"""Build the stack one stage at a time, keeping a stage only if held-out nodes gain from it."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from polyhop.models.auto.channels import Channel, Merge, filters, fit_channels
from polyhop.models.auto.evidence import Inputs, Layout
from polyhop.models.auto.folds import GROUPS, Folds
from polyhop.models.auto.judge import Candidate, Judge
from polyhop.models.auto.mixing import Mix, fit_mixes
from polyhop.models.auto.stack import Run, Stack, Stage
from polyhop.models.auto.trees import fit_trees
from polyhop.models.auto.views import Views
from polyhop.models.labels import Labels
from polyhop.models.scores import Estimate
from polyhop.progress import track, working
from polyhop.types import Array, Matrix

MAX_ROUNDS = 6
MIN_GAIN = 0.03
"""The share of the loss that a round must remove to be followed by another."""
SOLVED = 0.02
"""The search ends when the loss is this share of the loss of guessing."""
FEW_LABELS = 40
"""With fewer held-out labels than this, the first channel is believed without proof."""
MAX_TREE_CLASSES = 16
MIN_TREE_LABELS = 100
MIN_TREE_ERRORS = 150
"""Trees learn from mistakes. Unless there are columns to split on, they need this many."""


@dataclass(frozen=True)
class Outcome:
    """A fitted stack, with its probabilities on the fitted graph and what the search learned."""

    stack: Stack
    probabilities: Array
    estimate: Estimate
    contributions: dict[str, float]
    losses: dict[str, float]


def search(
    layout: Layout,
    views: Views,
    X: Matrix | None,
    labels: Labels,
    validation: Labels,
    metric: str | None,
    seed: int,
) -> Outcome:
    """Fit the automatic model to `labels`. The labels in `validation` only help to choose."""
    classes = len(layout.prior)
    folds = Folds.plan(labels, classes + layout.products * len(layout.narrow) * (classes - 1), seed)
    run = Run(layout, folds, views, X, labels)
    path = Path(run, Judge.of(run.copies, validation, layout.prior, metric))

    merge = None if X is None else Merge.fit(X, len(labels.rows))
    merged = merge(X) if merge else X
    channels, bias = ((), np.log(layout.prior)) if X is None else path.blend(merged)
    run.start(channels, bias, merged)
    if not path.solved:
        with working("Reading the surroundings"):
            path.try_mix("profiles", reads_labels=False)

    blind = path.fork()
    if blind.has_columns and blind.trees_can_win:
        blind.try_trees(reads_labels=False, seed=seed, apply=not layout.directions)
    if layout.directions:
        for count in track(range(1, MAX_ROUNDS + 1), "Passing labels"):
            before = path.loss
            if not path.solved:
                path.try_mix(f"round {count}", reads_labels=True, trusted=X is None and count == 1)
            if path.loss >= before * (1 - MIN_GAIN):
                break
        if path.trees_can_win and (channels or path.stages or blind.stages):
            path.try_trees(reads_labels=True, seed=seed, apply=True)
    else:
        path = blind

    stack = Stack(layout, folds, merge, channels, bias, path.stages, blind.stages)
    total = sum(path.spreads.values()) or 1
    shares = {
        name: spread / total for name, spread in sorted(path.spreads.items(), key=lambda s: -s[1]) if spread
    }
    return Outcome(stack, run.probabilities(), path.judge.estimate(path.tried), shares, path.losses)


class Path:
    """The stages kept so far, and the logits that each group's fit gives to the held-out nodes.

    Each group's fit builds on the same group's fits of earlier stages, so a group stays held out.
    """

    def __init__(self, run: Run, judge: Judge) -> None:
        self.run, self.judge = run, judge
        self.logits = np.repeat(np.log(run.copies.group_shares)[:, None], len(judge.nodes), axis=1)
        self.best = judge.candidate(self.logits)
        self.tried = [self.best]
        self.stages: tuple[Stage, ...] = ()
        self.spreads: dict[str, float] = {}
        """How far each input moves the logits."""
        self.losses = {"class shares": self.loss}

    def fork(self) -> Path:
        """A path that goes on from here by itself."""
        other = copy(self)
        other.tried, other.spreads, other.losses = self.tried.copy(), self.spreads.copy(), self.losses.copy()
        return other

    @property
    def loss(self) -> float:
        return self.judge.loss(self.best)

    @property
    def solved(self) -> bool:
        return self.loss < SOLVED * self.losses["class shares"]

    @property
    def has_columns(self) -> bool:
        layout = self.run.evidence.layout
        return len(layout.narrow) + len(layout.wide) > 0

    @property
    def trees_can_win(self) -> bool:
        judge = self.judge
        learned = judge.used.any(axis=0)
        errors = np.count_nonzero(learned & (self.best.probabilities.argmax(axis=1) != judge.codes))
        enough = learned.sum() >= MIN_TREE_LABELS and (self.has_columns or errors >= MIN_TREE_ERRORS)
        return bool(enough) and len(judge.prior) <= MAX_TREE_CLASSES and not self.solved

    def blend(self, X: Matrix) -> tuple[tuple[Channel, ...], Array]:
        """Fit the channels and mix them. Returns them, each times its weight, and the bias."""
        judge, evidence, layout = self.judge, self.run.evidence, self.run.evidence.layout
        wanted = filters(layout.directions, layout.depth, layout.words)
        fits = fit_channels(evidence.views, X, wanted, self.run.copies, judge.nodes, judge.prior)
        scores, guess = [held for _, held in fits], self.logits
        # With few labels the mix stays near its start, so start from the best single channel.
        weights, bias = np.zeros(len(fits)), guess[:, 0].mean(axis=0)
        few = judge.fair.sum() < FEW_LABELS
        for index, held in enumerate(scores):
            for sharpness in 1, 2, 0.3:
                weight = sharpness / max(_spread(held), 1e-4)
                if self._offer(guess + weight * held, trusted=few and not weights.any()):
                    weights = weight * np.eye(len(fits))[index]
        if not weights.any():  # Scores that say nothing could still be combined to betray the hidden labels.
            return (), bias
        if mix := self._best_mix(scores, np.empty((len(judge.nodes), 0), np.float32)):
            weights = mix.keep.mean() * weights + mix.weights.mean(axis=0)
            bias = mix.keep.mean() * bias + mix.bias.mean(axis=0)
        self.spreads = {f.name: _spread(w * held) for f, w, held in zip(wanted, weights, scores, strict=True)}
        self.losses["channels"] = self.loss
        return tuple(channel.scaled(w) for (channel, _), w in zip(fits, weights, strict=True) if w), bias

    def try_mix(self, name: str, reads_labels: bool, trusted: bool = False) -> None:
        """Add a mix if it helps. A `trusted` one is added anyway, and starts by believing its scores."""
        inputs = self.run.inputs(reads_labels, for_trees=False)
        scores, table = self._held_out(inputs)
        if mix := self._best_mix(scores, table, trusted):
            self.spreads = {
                name: spread * abs(float(mix.keep.mean())) for name, spread in self.spreads.items()
            }
            for source, logits in _terms(mix, inputs, scores, table):
                self.spreads[source] = self.spreads.get(source, 0) + _spread(logits)
            self._keep(name, Stage(mix, reads_labels))
            self.run.apply(self.stages[-1], inputs)

    def try_trees(self, reads_labels: bool, seed: int, apply: bool) -> None:
        """Add trees if they help and, with `apply`, let them correct every node."""
        judge, before = self.judge, self.logits
        inputs = self.run.inputs(reads_labels, for_trees=True)
        trees, logits = fit_trees(
            before,
            *self._held_out(inputs),
            judge.codes,
            judge.used,
            lambda z: judge.loss(judge.candidate(z)),
            seed,
        )
        if self._offer(logits):
            self.spreads["trees"] = _spread((logits - before)[~judge.used])
            self._keep("trees", Stage(trees, reads_labels))
            if apply:
                self.run.apply(self.stages[-1], inputs)

    def _held_out(self, inputs: Inputs) -> tuple[list[Array], Array]:
        return inputs.pick(partial(self.run.copies.read, nodes=self.judge.nodes))

    def _best_mix(self, scores: list[Array], table: Array, trusted: bool = False) -> Mix | None:
        """Weaken the penalty while that helps. Returns the last mix that was accepted."""
        judge, before, best, previous = self.judge, self.logits, None, np.inf
        rows = slice(len(self.run.copies.hidden))
        training = (
            before[:, rows],
            [s[rows] for s in scores],
            table[rows],
            judge.codes[rows],
            judge.used[:, rows],
        )
        for mix in fit_mixes(*training, expected=float(trusted)):
            logits = np.stack([mix(before[group], scores, table, group) for group in range(GROUPS)])
            if self._offer(logits, trusted and best is None):
                best = mix
            if (loss := judge.loss(self.tried[-1])) >= previous:
                break
            previous = loss
        return best

    def _offer(self, logits: Array, trusted: bool = False) -> bool:
        candidate: Candidate = self.judge.candidate(logits)
        self.tried.append(candidate)
        if accepted := trusted or self.judge.prefers(candidate, self.best):
            self.logits, self.best = logits, candidate
        return accepted

    def _keep(self, name: str, stage: Stage) -> None:
        self.stages += (stage,)
        self.losses[name] = self.loss


def _terms(mix: Mix, inputs: Inputs, scores: list[Array], table: Array) -> Iterator[tuple[str, Array]]:
    """What each named input adds to the logits."""
    for name, weight, block in zip(inputs.scores, mix.weights.mean(axis=0), scores, strict=True):
        yield name, weight * block
    coef, start = mix.coef.mean(axis=0), 0
    for name, values in inputs.tables.items():
        columns = slice(start, start := start + values.shape[2])
        yield name, table[:, columns] @ coef[columns]


def _spread(logits: Array) -> float:
    """The root mean square of what differs between both nodes and classes."""
    logits = logits - logits.mean(axis=0)
    return float((logits - logits.mean(axis=1, keepdims=True)).std())
