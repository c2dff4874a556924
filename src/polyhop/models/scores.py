"""Measures of predicted probabilities, each with an interval."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polyhop.errors import check_choice
from polyhop.types import Array

METRICS = ("accuracy", "balanced_accuracy", "roc_auc", "average_precision", "log_loss")
Z = 1.959964
"""Half-width of a 95% interval, in standard errors."""


@dataclass(frozen=True)
class Estimate:
    """A score on nodes that the model did not learn from, with its 95% interval.

    Attributes
    ----------
    metric : str
    value, low, high : float
    count : int
        The nodes on which it was measured.
    """

    metric: str
    value: float
    low: float
    high: float
    count: int

    def __str__(self) -> str:
        form = ".1%" if self.metric.endswith("accuracy") else ".3f"
        name = "ROC AUC" if self.metric == "roc_auc" else self.metric.replace("_", " ")
        return f"{name} {self.value:{form}} (95% interval {self.low:{form}} to {self.high:{form}})"


def estimate(
    metric: str,
    codes: Array,
    probabilities: Array,
    weights: Array | None = None,
    predicted: Array | None = None,
) -> Estimate:
    """Score `probabilities`, of shape (n, classes), against the true class `codes`.

    The two accuracies judge the `predicted` codes, by default the most probable. With more than two classes,
    ROC AUC and average precision are means over the classes present, each against the rest; they are NaN if
    only one is present. Intervals are Wilson's, at the effective number of nodes (for the two ranking
    metrics, of nodes in the smaller group), and normal for log loss, where lower is better.

    Examples
    --------
    >>> probabilities = np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8], [0.3, 0.7]])
    >>> print(estimate("accuracy", np.array([0, 0, 1, 1]), probabilities))
    accuracy 75.0% (95% interval 30.1% to 95.4%)
    """
    check_choice("metric", metric, METRICS)
    n = len(codes)
    weights = np.ones(n) if weights is None else weights
    if metric == "log_loss":
        losses = -np.log(np.maximum(probabilities[np.arange(n), codes], 1e-15), dtype=np.float64)
        value = float(np.average(losses, weights=weights))
        half = Z * float(np.linalg.norm(weights * (losses - value)) / weights.sum())
        return Estimate(metric, value, max(value - half, 0.0), value + half, n)
    if metric.endswith("accuracy"):
        if metric == "balanced_accuracy":
            weights = weights / np.bincount(codes, weights)[codes]
        hits = (probabilities.argmax(axis=1) if predicted is None else predicted) == codes
        value, size = float(np.average(hits, weights=weights)), _effective_size(weights)
        return Estimate(metric, value, *wilson(value, size), n)
    present = np.unique(codes)
    if len(present) < 2:
        return Estimate(metric, np.nan, 0.0, 1.0, n)
    positives = present[1:] if probabilities.shape[1] == 2 else present
    values, sizes = np.transpose(
        [_ranking(metric, codes == c, probabilities[:, c], weights) for c in positives]
    )
    value, size = float(values.mean()), min(len(sizes) ** 2 / (1 / sizes).sum(), n)
    return Estimate(metric, value, *wilson(value, size), n)


def wilson(share: float, size: float) -> tuple[float, float]:
    """Wilson's 95% interval for a `share` observed among `size` trials."""
    pull = Z * Z / size
    middle = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * max(share * (1 - share), 0) + pull * pull / 4) / (1 + pull)
    return float(np.clip(middle - half, 0, share)), float(np.clip(middle + half, share, 1))


def _effective_size(weights: Array) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())


def _ranking(metric: str, positive: Array, scores: Array, weights: Array) -> tuple[float, float]:
    """ROC AUC or average precision of one class, and the number of trials that it is worth."""
    _, rank = np.unique(-scores, return_inverse=True)
    hits, misses = np.bincount(rank, weights * positive), np.bincount(rank, weights * ~positive)
    found = np.cumsum(hits)
    size = min(_effective_size(weights[positive]), _effective_size(weights[~positive]))
    if metric == "roc_auc":
        return float(misses @ (found - hits / 2) / (found[-1] * misses.sum())), size
    return float(hits @ (found / (found + np.cumsum(misses))) / found[-1]), size
