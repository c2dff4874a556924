"""Judge a candidate by its scores on labeled nodes that it did not learn from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polyhop.models.calibration import Calibration
from polyhop.models.labels import stratified_sample
from polyhop.models.scores import Estimate, estimate
from polyhop.types import Array

SAMPLE = 4096
"""Held-out scores that are enough to compare candidates and to calibrate one."""
FOLDS = 5
CLEAR = 0.5
"""Standard errors by which a candidate must beat a simpler one."""
SOLVED = 8.0
"""A log loss, summed over the training nodes, that leaves too few errors to learn from."""
SPLITS = 200
LUCK_LIMIT = 20_000
"""Judging nodes from which a search cannot flatter its winner noticeably."""


@dataclass(frozen=True)
class Examples:
    """Labeled nodes: their positions in the graph, their class codes, and their positive sample weights."""

    rows: Array
    codes: Array
    weights: Array


@dataclass(frozen=True)
class Task:
    """The labels to learn from, those that only choose (if any), and the weight of each class."""

    train: Examples
    validation: Examples | None
    class_weights: Array

    @property
    def n_classes(self) -> int:
        return len(self.class_weights)

    @cached_property
    def fit_weights(self) -> Array:
        """Sample weight times class weight, for each training node."""
        return np.asarray(self.train.weights * self.class_weights[self.train.codes])

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.train.codes, minlength=self.n_classes)

    @property
    def can_judge(self) -> bool:
        """Whether held-out scores can tell candidates apart."""
        return bool(self.validation or np.count_nonzero(self.counts > 1) > 1)

    @cached_property
    def good_enough(self) -> float:
        """The log loss at which a search stops: further hops would only make the model brittle."""
        shares = np.bincount(self.train.codes, self.fit_weights) / self.fit_weights.sum()
        entropy = -shares @ np.log(np.maximum(shares, 1e-300))
        return float(np.clip(SOLVED / len(self.train.rows), 0.005 * entropy, 0.04 * entropy))

    @cached_property
    def sample(self) -> tuple[Array, Array]:
        """Positions among the training nodes to score by leave-one-out, with their weights."""
        picked, share = stratified_sample(self.train.codes, max(SAMPLE, 16 * self.n_classes))
        return picked, share * self.train.weights[picked]

    @cached_property
    def scored_rows(self) -> Array:
        """The training nodes, followed by the validation nodes."""
        return np.r_[self.train.rows, self.validation.rows] if self.validation else self.train.rows

    def folds(self, count: int = FOLDS) -> list[Array]:
        """Masks of the training nodes to hold out: `count` folds, or as many as hold enough to judge by."""
        n = len(self.train.rows)
        return folds(self.train.codes, count)[: -(-SAMPLE * count // (2 * n))]


def folds(codes: Array, count: int) -> list[Array]:
    """Masks that split each class evenly, the same in every run."""
    order = np.random.default_rng(0).permutation(len(codes))
    fold = np.empty(len(codes), np.int64)
    fold[order[np.argsort(codes[order], kind="stable")]] = np.arange(len(codes)) % count
    return [fold == index for index in range(min(count, len(codes)))]


@dataclass(frozen=True)
class Marks:
    """For each node that judges a candidate: its log loss, whether it is right, and its share."""

    losses: Array
    hits: Array
    shares: Array

    @property
    def loss(self) -> float:
        return float(self.shares @ self.losses)


@dataclass(frozen=True)
class Trial:
    """A candidate's held-out `scores` for the training nodes `picked`, and its validation scores."""

    task: Task
    picked: Array
    weights: Array
    scores: Array
    validation_scores: Array | None

    @classmethod
    def of_folds(cls, task: Task, masks: list[Array], scores: list[Array], unseen: Array | None) -> Trial:
        """The trial in which the training nodes under each mask got the matching `scores`."""
        picked = np.concatenate([np.flatnonzero(mask) for mask in masks])
        order = np.argsort(picked)
        return cls(
            task, picked[order], task.train.weights[picked[order]], np.concatenate(scores)[order], unseen
        )

    @cached_property
    def _codes(self) -> Array:
        return np.asarray(self.task.train.codes[self.picked])

    @cached_property
    def _judged(self) -> Array:
        """The only node of a class cannot be predicted from the others, so it judges no candidate."""
        return np.asarray(self.task.counts[self._codes] > 1)

    @cached_property
    def calibration(self) -> Calibration:
        return self._calibrate(self._judged)

    def _calibrate(self, mask: Array) -> Calibration:
        if len(np.unique(self._codes[mask])) < 2:
            shares = np.bincount(self.task.train.codes, self.task.train.weights, self.task.n_classes)
            return Calibration(np.ones(len(shares)), np.log(np.maximum(shares / shares.sum(), 1e-12)))
        return Calibration.fit(self.scores[mask], self._codes[mask], self.weights[mask])

    @cached_property
    def marks(self) -> Marks:
        """How the calibrated scores fare, on the validation nodes if there are any."""
        if validation := self.task.validation:
            scores, codes, weights = np.asarray(self.validation_scores), validation.codes, validation.weights
        else:
            scores, codes, weights = (part[self._judged] for part in (self.scores, self._codes, self.weights))
        probabilities = self.calibration(scores)
        losses = -np.log(np.maximum(probabilities[np.arange(len(codes)), codes], 1e-15))
        weights = weights * self.task.class_weights[codes]
        return Marks(losses, self._decide(probabilities) == codes, weights / weights.sum())

    def _decide(self, probabilities: Array) -> Array:
        return np.asarray((probabilities * self.task.class_weights).argmax(axis=1))

    def estimate(self, metric: str, rivals: Sequence[Marks] = ()) -> Estimate:
        """The accuracy to expect on unlabeled nodes, less the luck of having been the best of `rivals`."""
        if validation := self.task.validation:
            codes, weights = validation.codes, validation.weights
            probabilities = self.calibration(np.asarray(self.validation_scores))
        else:
            codes, weights, probabilities = self._codes, self.weights, self.calibration(self.scores)
            if len(self.task.train.rows) < min(SAMPLE, 100 * self.task.n_classes):
                for fold in folds(codes, FOLDS):  # With few labels, the calibration is held out too.
                    probabilities[fold] = self._calibrate(self._judged & ~fold)(self.scores[fold])
        found = estimate(metric, codes, probabilities, weights, self._decide(probabilities))
        luck = _luck(self.marks, rivals) if len(rivals) > 1 and self.task.can_judge else 0.0
        return replace(found, value=max(found.value - luck, 0.0), low=max(found.low - luck, 0.0))


def _luck(winner: Marks, rivals: Sequence[Marks]) -> float:
    """How far the winner's accuracy exceeds what a choice made on half the nodes scores on the other half."""
    rivals = [rival for rival in rivals if len(rival.hits) == len(winner.hits)]
    if len(winner.hits) > LUCK_LIMIT:
        return 0.0
    halves = np.random.default_rng(0).random((len(winner.hits), SPLITS)) < 0.5
    choosing, scoring = halves * winner.shares[:, None], ~halves * winner.shares[:, None]
    chosen = (np.array([rival.losses for rival in rivals]) @ choosing).argmin(axis=0)
    hits = np.array([rival.hits for rival in rivals])[chosen]
    return max(float(((winner.hits - hits.astype(float)) * scoring.T).sum() / scoring.sum()), 0.0)


def simplest(marks: Sequence[Marks], task: Task) -> int:
    """The position of the first candidate that the best does not clearly beat."""
    best = min(marks, key=lambda candidate: candidate.loss)

    def close(candidate: Marks) -> bool:
        gap = candidate.loss - best.loss
        error = np.linalg.norm(best.shares * (candidate.losses - best.losses - gap))
        return bool(gap <= CLEAR * error or candidate.loss < task.good_enough)

    return next(position for position, candidate in enumerate(marks) if close(candidate))
