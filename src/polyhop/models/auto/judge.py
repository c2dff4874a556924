"""Choose among candidates by held-out score, and estimate the score of the choice without flattery."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polyhop.models.auto.folds import GROUPS, Copies, sample_size
from polyhop.models.calibration import softmax
from polyhop.models.labels import Labels
from polyhop.models.scores import Estimate, estimate
from polyhop.types import Array

MARGIN = 1.5
"""Summed log loss by which a candidate must win, so that a handful of labels cannot overturn a default."""
SURE_MARGINS = 4.0, 10.0
"""Bounds on the same for the estimate. Held-out nodes inform each other, so small wins may be echoes."""
PARTS = 5


@dataclass(frozen=True)
class Candidate:
    """Held-out probabilities of the nodes of a `Judge`, and the log loss of each."""

    probabilities: Array
    losses: Array


@dataclass(frozen=True)
class Judge:
    """The held-out nodes: first those whose label some copy hides, then the validation nodes.

    Attributes
    ----------
    nodes, codes, groups : array
        Validation nodes are in group -1.
    fair : boolean array
        False where the node's copy shows no label of its class, so that no model could get it right.
    prior : array
    metric : str or None
    margin : float
    """

    nodes: Array
    codes: Array
    groups: Array
    fair: Array
    prior: Array
    metric: str | None
    margin: float = MARGIN

    @classmethod
    def of(cls, copies: Copies, validation: Labels, prior: Array, metric: str | None) -> Judge:
        aside = validation.rows
        if len(aside) > (limit := sample_size(len(prior))):
            aside = np.sort(np.random.default_rng(0).choice(aside, limit, replace=False))
        nodes = np.concatenate([copies.hidden, aside])
        codes = np.maximum(copies.labels.codes, validation.codes)[nodes]
        return cls(
            nodes, codes, copies.group[nodes], copies.shown[copies.copy[nodes], codes] > 0, prior, metric
        )

    @cached_property
    def used(self) -> Array:
        """The nodes from which each group's fit learns, (groups, nodes)."""
        return np.asarray(self.fair & (self.groups >= 0) & (self.groups != np.arange(GROUPS)[:, None]))

    def candidate(self, logits: Array) -> Candidate:
        """From the logits of each group's fit, (groups, nodes, classes), take those that are held out."""
        rows, aside = np.arange(len(self.nodes)), self.groups < 0
        held = logits[self.groups, rows]
        held[aside] = logits[:, aside].mean(axis=0)
        probabilities = softmax(held)
        return Candidate(probabilities, -np.log(probabilities[rows, self.codes] + 1e-7, dtype=np.float64))

    def loss(self, candidate: Candidate) -> float:
        """The mean log loss."""
        return float(candidate.losses @ self.fair) / max(int(self.fair.sum()), 1)

    def prefers(self, new: Candidate, old: Candidate) -> bool:
        """Whether `new` has the lower log loss, and is no worse by the user's metric."""
        if (old.losses - new.losses) @ self.fair <= self.margin:
            return False
        if self.metric in (None, "log_loss"):
            return True
        return (
            not self._score(new.probabilities, self.fair).value
            < self._score(old.probabilities, self.fair).value
        )

    def estimate(self, tried: list[Candidate]) -> Estimate:
        """Score each part of the nodes with the candidate that the other parts choose.

        Validation nodes, if there are any, are the only ones scored: their labels reached nothing.
        """
        part = np.random.default_rng(0).permutation(len(self.nodes)) % PARTS
        probabilities = np.empty_like(tried[0].probabilities)
        margin = float(np.clip(len(self.nodes) / 30, *SURE_MARGINS))
        for left_out in range(PARTS):
            others, best = replace(self, fair=self.fair & (part != left_out), margin=margin), tried[0]
            for candidate in tried[1:]:
                best = candidate if others.prefers(candidate, best) else best
            probabilities[part == left_out] = best.probabilities[part == left_out]
        return self._score(probabilities, self.groups < 0 if self.groups.min() < 0 else slice(None))

    def _score(self, probabilities: Array, rows: Array | slice) -> Estimate:
        predicted = decide(probabilities[rows], self.prior, self.metric)
        return estimate(self.metric or "accuracy", self.codes[rows], probabilities[rows], predicted=predicted)


def decide(probabilities: Array, prior: Array, metric: str | None) -> Array:
    """The class that serves `metric` best: for balanced accuracy the likeliest, else the most probable."""
    return np.asarray(
        (probabilities / prior if metric == "balanced_accuracy" else probabilities).argmax(axis=1)
    )
