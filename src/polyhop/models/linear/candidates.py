"""Calibrate linear models on their held-out scores, and choose among them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from polyhop.models.folds import GROUPS, Folds, Split
from polyhop.models.heads import fit_heads
from polyhop.models.linear.ridge import Linear
from polyhop.models.selection import HeldOut
from polyhop.models.targets import CLASS, NUMBER, Target, link
from polyhop.types import Array

SAMPLE = 4096
"""Held-out scores that are enough to compare candidates and to calibrate one."""
PATIENCE = 2


@dataclass(frozen=True)
class Calibration:
    """Predictions ``link(scores * scale + bias)``, with a scale and a bias for each output."""

    task: str
    scale: Array
    bias: Array

    def __call__(self, scores: Array) -> Array:
        """Predictions for `scores` of shape (n, outputs), in their dtype."""
        return link(self.task, scores.copy(), self.scale, self.bias)


@dataclass(frozen=True)
class Candidate:
    """Weights fitted on all the training nodes, their strength, and the held-out `predictions`."""

    linear: Linear
    alpha: float
    calibration: Calibration
    predictions: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class Task:
    """The labels to learn from, those that only choose (if any), and the weight of each class."""

    target: Target
    validation: Target | None = None
    class_weights: Array | None = None
    parts: int = 5
    seed: int = 0
    patches: Array | None = None

    @cached_property
    def folds(self) -> Folds:
        split = Split.plan(self.target, self._sample, self.seed, self.parts, uneven=self.patches is not None)
        return split.deal(self.target, patches=self.patches)

    @property
    def _sample(self) -> int:
        return max(SAMPLE, 16 * self.target.width)

    @cached_property
    def _all_held(self) -> HeldOut:
        return HeldOut.of(self.folds, self._sample, self.validation)

    @cached_property
    def held(self) -> HeldOut:
        """Validation labels, if there are any, judge alone."""
        held = self._all_held
        return replace(held, worth=held.worth * held.scored * self._worth(held.target), margin=0)

    @cached_property
    def fit_weights(self) -> Array:
        return np.asarray(self.target.weights * self._worth(self.target))

    def _worth(self, target: Target) -> Array | float:
        return 1 if self.class_weights is None or target.kind != CLASS else self.class_weights[target.y]

    @cached_property
    def rows(self) -> Array:
        """The training nodes, followed by the validation nodes that judge."""
        return np.concatenate([self.target.rows, self.held.target.rows[self.held.group < 0]])

    @cached_property
    def picked(self) -> Array:
        """The positions among the training nodes of those that are held out."""
        return np.searchsorted(self.target.rows, self.held.target.rows[self.held.group >= 0])

    @property
    def can_judge(self) -> bool:
        """Whether held-out scores can tell candidates apart."""
        return bool(self.validation) or len(np.unique(self.held.target.y[self.held.worth > 0], axis=0)) > 1

    def candidate(self, linear: Linear, alpha: float, scores: Array, exact: bool = True) -> Candidate:
        """From the `scores` of the held-out nodes, about 0. Numbers that are `exact` keep their scale."""
        held, target = self._all_held, self.target
        scale, bias = np.ones((GROUPS, target.width)), np.tile(target.guess(target.mean), (GROUPS, 1))
        if target.kind != NUMBER or not exact:
            spread = scores[held.group >= 0].std()
            scale *= 1 / spread if target.kind != NUMBER and spread > 1e-9 else 1
            logits = (scores * scale[0] + bias[0]).astype(np.float32)
            head = next(fit_heads(held.target, held.used, np.broadcast_to(logits, (GROUPS, *logits.shape))))
            scale, bias = scale * head.scale, bias * head.scale + head.bias
        logits = scores * scale[held.group] + bias[held.group]
        calibration = Calibration(target.kind, scale.mean(axis=0), bias.mean(axis=0))
        logits[held.group < 0] = scores[held.group < 0] * calibration.scale + calibration.bias
        return Candidate(linear, float(alpha), calibration, link(target.kind, logits))

    def choose(self, candidates: Iterable[Candidate], patience: float = np.inf) -> tuple[int, Candidate]:
        """The first candidate that is about as good as the best; the middle one if none can be judged."""
        pairs = (((at, candidate), candidate.predictions) for at, candidate in enumerate(candidates))
        if not self.can_judge:
            every = list(pairs)
            pairs = (pair for pair in [every[len(every) // 2]])
        return self.held.choose(pairs, patience)[0]
