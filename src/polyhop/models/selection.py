"""Choose among candidates by held-out loss, and estimate the score of the choice without flattery."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from polyhop.models.folds import GROUPS, Folds, stratified_sample, stream
from polyhop.models.scores import Estimate, decide, dependence, estimate, measure, student
from polyhop.models.targets import CLASS, NUMBER, Target, link
from polyhop.types import Array

T = TypeVar("T")

CLEAR = 0.5
"""Standard errors by which a candidate must beat a simpler one."""
MARGIN = 4.0
"""And the summed loss, since held-out nodes are evidence for each other, and so agree a little by chance."""
SOLVED = 0.01
"""The share of the loss of guessing at which nothing is left to gain."""
FEW_ERRORS = 8.0
"""With few labels, so is a summed log loss below this: further stages would only make the model brittle."""
PARTS = 5


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The nodes that judge candidates: scored labels, and then validation labels, which fit nothing.

    Attributes
    ----------
    target : Target
    fold, group : array
        Where each is read, and the fit of a head that leaves it out. Validation labels are in group -1.
    worth : array
        The weight of each in a comparison. It is 0 where no model could be right.
    scored : array
        Which give the estimate: validation nodes, if there are any; in order of time, the latest folds.
    timed : bool
        Whether the estimate is a backtest.
    patches : array or None
        The patch of each, if they were held out in patches.
    margin : float
        The summed loss by which a candidate must beat a simpler one.
    tried : list
        The predictions of every candidate so far, for `estimate`.
    """

    target: Target
    fold: Array
    group: Array
    worth: Array
    scored: Array
    timed: bool
    patches: Array | None
    margin: float = MARGIN
    tried: list[Array] = field(default_factory=list)

    @classmethod
    def of(cls, folds: Folds, size: int, validation: Target | None = None) -> HeldOut:
        """About `size` of the scored labels of `folds`, and as many of `validation`."""
        sample = folds.sample(size)
        target, fold, group = sample.target, sample.fold, sample.group
        fair = folds.fair[np.searchsorted(folds.target.rows, target.rows)]
        if validation:
            picked, share = stratified_sample(validation, size)
            aside = replace(validation.take(picked), weights=validation.weights[picked] * share)
            target, fair = target.join(aside), np.r_[fair, np.ones(len(aside), bool)]
            fold, group = (
                np.r_[fold, np.full(len(aside), len(folds) - 1)],
                np.r_[group, np.full(len(aside), -1)],
            )
        scored = group < 0 if validation else group >= (GROUPS - 1) * folds.timed
        worth = fair * target.weights / target.weights.mean()
        return cls(
            target,
            fold,
            group,
            worth,
            scored,
            *((False, None) if validation else (folds.timed, sample.patches)),
        )

    @cached_property
    def used(self) -> Array:
        """The weight of each node in each group's fit of a head, (groups, nodes)."""
        learned = self.worth * (self.group >= 0)
        scale = np.count_nonzero(learned) / (learned.sum() or 1)
        return np.asarray(learned * scale * (self.group != np.arange(GROUPS)[:, None]))

    def predictions(self, logits: Array) -> Array:
        """From the logits of each group's fit, (groups, nodes, columns), the held-out predictions."""
        held, aside = logits[self.group, np.arange(len(self.group))], self.group < 0
        held[aside] = logits[:, aside].mean(axis=0)
        return link(self.target.kind, held)

    def losses(self, predictions: Array) -> Array:
        """The negative log likelihood of each label. Numbers get a normal law with their own error."""
        losses = self.target.losses(predictions).astype(np.float64)
        if self.target.kind != NUMBER:
            return losses
        variance = 2 * np.average(losses, weights=self.target.weights) + 1e-12 * self._guessing + 1e-300
        return np.asarray(losses / variance + np.log(variance) / 2)

    def loss(self, predictions: Array) -> float:
        """The mean log loss, or half the mean squared error."""
        return float(self.target.losses(predictions) @ self.worth / (self.worth.sum() or 1))

    @cached_property
    def _guessing(self) -> float:
        return self.loss(np.broadcast_to(self.target.mean, (len(self.target), self.target.width)))

    def beats_guessing(self, predictions: Array) -> bool:
        guess = np.broadcast_to(self.target.mean, predictions.shape)
        return _simplest([self.losses(guess), self.losses(predictions)], self.worth, self.margin) > 0

    def left(self, predictions: Array) -> float:
        """The loss, as a share of that of guessing."""
        return self.loss(predictions) / (self._guessing or 1)

    def solved(self, predictions: Array) -> bool:
        """Whether too little of the loss is left to learn from."""
        few = FEW_ERRORS / len(self.target) / (self._guessing or 1)
        return self.target.kind != NUMBER and bool(self.left(predictions) < np.clip(few, SOLVED, 4 * SOLVED))

    def choose(self, candidates: Iterable[tuple[T, Array]], patience: float = np.inf) -> tuple[T, Array]:
        """The first of the `candidates`, each with its predictions, that no later one clearly beats.

        It asks for no more once the problem is solved, or `patience` in a row have lowered no loss.
        """
        seen: list[tuple[T, Array]] = []
        losses: list[Array] = []
        for candidate in candidates:
            seen.append(candidate)
            losses.append(self.losses(candidate[1]))
            if not any(candidate[1] is earlier for earlier in self.tried):
                self.tried.append(candidate[1])
            if len(seen) - _simplest(losses, self.worth, 0) > patience or self.solved(candidate[1]):
                break
        return seen[_simplest(losses, self.worth, self.margin)]

    def replayed(self) -> Array:
        """Predictions for each part of the nodes, from the candidate that the other parts choose."""
        part, found = stream(0, 5).permutation(len(self.group)) % PARTS, self.tried[0].copy()
        losses = [self.losses(predictions) for predictions in self.tried]
        for left_out in range(PARTS):
            best = self.tried[_simplest(losses, self.worth * (part != left_out), self.margin)]
            found[part == left_out] = best[part == left_out]
        return found

    def guessing(self, metric: str) -> float:
        """The score of a constant guess."""
        target = self.target.take(self.scored)
        return measure(
            metric, target.y, np.broadcast_to(self.target.mean, (len(target), target.width)), target.weights
        ).value

    def estimate(self, metric: str, class_weights: Array | None = None) -> Estimate:
        """The score to expect on unseen nodes."""
        predictions = self.replayed()

        def of(nodes: Array) -> Estimate:
            target, own = self.target.take(nodes), predictions[nodes]
            predicted = decide(own, class_weights) if target.kind == CLASS else None
            patches = None if self.patches is None else self.patches[nodes]
            factor = dependence(metric, len(target)) if self.group.min() >= 0 else 1
            return estimate(metric, target.y, own, target.weights, predicted, patches, factor)

        found = of(self.scored)
        if not self.timed:
            return found
        # The next period differs from these as they do from each other.
        steps = np.diff([of(self.fold == fold).value for fold in np.unique(self.fold[self.worth > 0])])
        steps = steps[np.isfinite(steps)]
        swing = student(len(steps)) * np.sqrt(np.square(steps).mean() / 2) if len(steps) else 0
        periods = len(np.unique(self.fold[self.scored]))
        sampling = (found.high - found.low) / 2 * periods**0.5
        return found.widened(max(swing, sampling) * (1 + 1 / periods) ** 0.5)


def _simplest(losses: Sequence[Array], worth: Array, margin: float) -> int:
    """The position of the first candidate that the best does not clearly beat."""
    best = min(losses, key=lambda each: float(each @ worth))

    def close(each: Array) -> bool:
        gap = (each - best) @ worth
        error = np.linalg.norm(worth * (each - best - gap / (worth.sum() or 1)))
        return bool(gap <= max(CLEAR * error, margin))

    return next(position for position, each in enumerate(losses) if close(each))
