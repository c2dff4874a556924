"""Judge a candidate by its scores on labeled nodes that it did not learn from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from polyhop.models.calibration import Calibration
from polyhop.models.labels import stratified_sample
from polyhop.models.scores import Estimate, estimate
from polyhop.types import Array

T = TypeVar("T")

SAMPLE = 4096
"""Held-out scores that are enough to compare candidates and to calibrate one."""
FOLDS = 5
PATIENCE = 2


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
    def sample(self) -> tuple[Array, Array]:
        """Positions among the training nodes to score by leave-one-out, with their weights."""
        picked, share = stratified_sample(self.train.codes, max(SAMPLE, 16 * self.n_classes))
        return picked, share * self.train.weights[picked]

    @cached_property
    def scored_rows(self) -> Array:
        """The training nodes, followed by the validation nodes."""
        return np.r_[self.train.rows, self.validation.rows] if self.validation else self.train.rows

    def folds(self, count: int = FOLDS) -> list[Array]:
        """Masks of the training nodes to hold out: `count` folds, or as many as hold `SAMPLE` nodes."""
        n = len(self.train.rows)
        return folds(self.train.codes, count)[: -(-SAMPLE * count // n)]


def folds(codes: Array, count: int) -> list[Array]:
    """Masks that split each class evenly, the same in every run."""
    order = np.random.default_rng(0).permutation(len(codes))
    fold = np.empty(len(codes), np.int64)
    fold[order[np.argsort(codes[order], kind="stable")]] = np.arange(len(codes)) % count
    return [fold == index for index in range(min(count, len(codes)))]


@dataclass(frozen=True)
class Trial:
    """A candidate's held-out `scores` for the training nodes `picked`, and its validation scores."""

    task: Task
    picked: Array
    weights: Array
    scores: Array
    validation_scores: Array | None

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
    def loss(self) -> float:
        """The log loss after calibration, on the validation nodes if there are any."""
        if validation := self.task.validation:
            scores, codes, weights = self.validation_scores, validation.codes, validation.weights
        elif not self.task.can_judge:
            return 0.0
        else:
            scores, codes, weights = (part[self._judged] for part in (self.scores, self._codes, self.weights))
        probabilities = self.calibration(np.asarray(scores))
        return estimate("log_loss", codes, probabilities, weights * self.task.class_weights[codes]).value

    def estimate(self, metric: str) -> Estimate:
        """The score to expect on unlabeled nodes. With few labels, the calibration is held out too."""
        if validation := self.task.validation:
            codes, weights = validation.codes, validation.weights
            probabilities = self.calibration(np.asarray(self.validation_scores))
        else:
            codes, weights, probabilities = self._codes, self.weights, self.calibration(self.scores)
            if len(self.task.train.rows) < min(SAMPLE, 100 * self.task.n_classes):
                for fold in folds(codes, FOLDS):
                    probabilities[fold] = self._calibrate(self._judged & ~fold)(self.scores[fold])
        predicted = (probabilities * self.task.class_weights).argmax(axis=1)
        return estimate(metric, codes, probabilities, weights, predicted)


def until_worse(candidates: Iterable[T], loss: Callable[[T], float]) -> Iterator[T]:
    """Yield `candidates` until `PATIENCE` in a row have been worse than the best before them."""
    best, misses = np.inf, 0
    for candidate in candidates:
        yield candidate
        best, misses = (loss(candidate), 0) if loss(candidate) <= best else (best, misses + 1)
        if misses == PATIENCE:
            return
