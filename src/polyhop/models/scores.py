"""Measures of predictions, each with an interval. scikit-learn's give none, and take 0.5 s to import."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from polyhop.kernels.threads import over_range
from polyhop.models.targets import RARE
from polyhop.types import Array

METRICS = {
    "class": ("accuracy", "balanced_accuracy", "roc_auc", "average_precision", "log_loss"),
    "tags": ("average_precision", "roc_auc", "log_loss"),
    "number": ("r2",),
}
"""For each kind of target. The first is the default."""
MIN_PATCHES = 3.5
DEPENDENCE = 1.55
"""A held-out label is also a lesson for the others, which raises the variance by this factor.
It is set by simulation, and is larger for squared errors and for a handful of labels."""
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
    speaks : bool
        False if the labels lie in so few patches that the value says nothing about other nodes.
    """

    metric: str
    value: float
    low: float
    high: float
    count: int
    speaks: bool = True

    def widened(self, reach: float) -> Estimate:
        """With an interval that reaches at least this far to each side, where the metric allows."""
        low = max(min(self.low, self.value - reach), -np.inf if self.metric == "r2" else 0)
        high = min(max(self.high, self.value + reach), np.inf if self.metric == "log_loss" else 1)
        return replace(self, low=float(low), high=float(high))

    def __str__(self) -> str:
        if not self.speaks:
            return f"an unknown {metric_name(self.metric)} (the labels lie in too few patches to tell)"
        form = ".1%" if self.metric.endswith("accuracy") else ".3f"
        interval = f"95% interval {self.low:{form}} to {self.high:{form}}"
        return f"{metric_name(self.metric)} {self.value:{form}} ({interval})"


@dataclass(frozen=True)
class Score:
    """A `value`, each node's part in its `errors`, whose squares add up to its variance, and the number of
    independent `trials` that it is worth. Two models compare node by node through their errors."""

    value: float
    errors: Array
    trials: float

    def inflated(self, factor: float) -> Score:
        """With `factor` times the variance."""
        return Score(self.value, self.errors * factor**0.5, self.trials / factor)


def metric_name(metric: str) -> str:
    """A metric as a sentence names it."""
    return {"roc_auc": "ROC AUC", "r2": "R²"}.get(metric, metric.replace("_", " "))


def decide(probabilities: Array, class_weights: Array | None = None) -> Array:
    """The class with the highest probability, times its weight."""

    def part(start: int, stop: int) -> Array:
        block = probabilities[start:stop]
        return np.asarray((block if class_weights is None else block * class_weights).argmax(axis=1))

    return np.concatenate(over_range(part, *probabilities.shape))


def measure(
    metric: str, y: Array, predictions: Array, weights: Array | None = None, predicted: Array | None = None
) -> Score:
    """Score `predictions`, of shape (n, columns), against class codes or a matrix of tags or numbers.

    The two accuracies judge the `predicted` codes, by default the most probable. ROC AUC and average
    precision are means over the tags or, with more than two, the classes; each counts if some nodes have it
    and some do not. The value is NaN if none does. Of two classes they judge the second, or a rare first.
    """
    weights = np.ones(len(y)) if weights is None else weights
    if metric == "r2":
        errors, spread = np.square(predictions - y)[:, 0], np.square(y - np.average(y, 0, weights))[:, 0]
        total = float(weights @ spread) or np.nan
        share = float(weights @ errors) / total
        return Score(1 - share, weights * (share * spread - errors) / total, _trials(weights))
    if metric == "log_loss":
        right = predictions[np.arange(len(y)), y, None] if y.ndim == 1 else abs(1 - y - predictions)
        return _mean(-np.nanmean(np.log(np.maximum(right, 1e-15), dtype=np.float64), axis=1), weights)
    if metric.endswith("accuracy"):
        weights = weights / np.bincount(y, weights)[y] if metric == "balanced_accuracy" else weights
        return _mean((decide(predictions) if predicted is None else predicted) == y, weights)
    found = []
    binary = predictions.shape[1] == 2 and y.ndim == 1
    for column in (
        [int(np.average(y == 0, weights=weights) >= RARE)] if binary else range(predictions.shape[1])
    ):
        truth = y == column if y.ndim == 1 else y[:, column]
        if (truth == 1).any() and (truth == 0).any():
            found.append(
                _ranking(metric, weights * (truth == 1), weights * (truth == 0), predictions[:, column])
            )
    if not found:
        return Score(np.nan, np.zeros(len(y)), 1)
    trials = min(len(found) ** 2 / sum(1 / score.trials for score in found), _trials(weights))
    errors = np.mean([score.errors for score in found], axis=0)
    return Score(float(np.mean([score.value for score in found])), errors, trials)


def estimate(
    metric: str,
    y: Array,
    predictions: Array,
    weights: Array | None = None,
    predicted: Array | None = None,
    patches: Array | None = None,
    factor: float = 1,
) -> Estimate:
    """`measure`, with an interval: normal for log loss and for the log of 1 - R², and otherwise Wilson's.

    Its variance is `factor` times that of independent labels, and more if errors agree within `patches`.

    Examples
    --------
    >>> probabilities = np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8], [0.3, 0.7]])
    >>> print(estimate("accuracy", np.array([0, 0, 1, 1]), probabilities))
    accuracy 75.0% (95% interval 30.1% to 95.4%)
    """
    score = measure(metric, y, predictions, weights, predicted)
    if patches is not None:
        if not enough_patches(patches):
            ends = -np.inf if metric == "r2" else 0.0, np.inf if metric == "log_loss" else 1.0
            return Estimate(metric, score.value, *ends, len(y), speaks=False)
        factor *= score.trials / by_patch(score, patches).trials
    return Estimate(metric, score.value, *interval(metric, score.inflated(factor)), len(y))


def enough_patches(patches: Array) -> bool:
    """Whether labels in these `patches` can speak for other nodes."""
    return _trials(1.0 * np.bincount(patches)) >= MIN_PATCHES


def by_patch(score: Score, patches: Array) -> Score:
    """`score` with an error for each patch, and as many trials as labels that err together are worth."""
    count, together = _trials(1.0 * np.bincount(patches)), np.bincount(patches, score.errors)
    together *= (count / (count - 1)) ** 0.5
    alone, doubt = float(score.errors @ score.errors), student(count - 1) / Z
    effect = float(together @ together) / alone if alone > 1e-20 else len(patches) / count
    return Score(score.value, together * doubt, score.trials / (max(effect, 1) * doubt**2))


def dependence(metric: str, count: int) -> float:
    """The factor on the variance of a score on `count` labels that were held out in turn."""
    return DEPENDENCE * (1 + 8 / count) * (1.4 if metric == "r2" else 1)


def interval(metric: str, score: Score) -> tuple[float, float]:
    """The ends of the 95% interval of a `score`."""
    value, reach = score.value, Z * float(np.linalg.norm(score.errors))
    if metric == "r2":
        factor = float(np.exp(min(reach / (1 - value + 1e-12) * (1 + 4 / score.trials), 20)))
        return 1 - (1 - value) * factor, 1 - (1 - value) / factor
    if metric == "log_loss":
        return max(value - reach, 0.0), value + reach
    return (0.0, 1.0) if np.isnan(value) else wilson(value, score.trials)


def student(freedom: float) -> float:
    """`Z`, for a standard error that was estimated with so many degrees of `freedom`."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def wilson(share: float, size: float) -> tuple[float, float]:
    """Wilson's 95% interval for a `share` observed among `size` trials."""
    pull = Z * Z / size
    middle = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * max(share * (1 - share), 0) + pull * pull / 4) / (1 + pull)
    return float(np.clip(middle - half, 0, share)), float(np.clip(middle + half, share, 1))


def _trials(weights: Array) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())


def _mean(values: Array, weights: Array) -> Score:
    value = float(np.average(values, weights=weights))
    return Score(value, weights * (values - value) / weights.sum(), _trials(weights))


def _ranking(metric: str, positive: Array, negative: Array, scores: Array) -> Score:
    """ROC AUC or average precision, from the weight of each node as a `positive` and as a `negative`."""
    _, rank = np.unique(-scores, return_inverse=True)
    hits, misses = np.bincount(rank, positive), np.bincount(rank, negative)
    found, wrong = np.cumsum(hits), np.cumsum(misses)
    if metric == "roc_auc":
        above, below = (found - hits / 2) / found[-1], 1 - (wrong - misses / 2) / wrong[-1]
        value = float(misses @ above / wrong[-1])
        errors = positive * (below[rank] - value) / found[-1] + negative * (above[rank] - value) / wrong[-1]
    else:
        listed = np.maximum(found + wrong, 1e-300)
        precision = found / listed
        value = float(hits @ precision / found[-1])
        # A node also moves the precision at each hit that it is ranked with or above.
        gain, loss = (np.cumsum((hits * part / listed)[::-1])[::-1] for part in (1 - precision, precision))
        errors = (positive * (precision - value + gain)[rank] - negative * loss[rank]) / found[-1]
    return Score(value, errors, min(_trials(positive), _trials(negative)))
