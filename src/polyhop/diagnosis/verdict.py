"""Whether held-out scores with the graph beat those without it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from polyhop.diagnosis.separation import TAIL, Interval
from polyhop.models.scores import Score, by_patch, decide, dependence, interval, measure, metric_name
from polyhop.models.targets import CLASS, NUMBER, TAGS, Target
from polyhop.types import Array

HELPS, NO_EVIDENCE, TOO_FEW = "helps", "no evidence", "too few labels"
MIN_LABELS = 20
MIN_MINORITY = 5
"""Labels needed outside the largest class or, for numbers and tags, the most common value."""
SKEWED = 2 / 3
"""With more than this share in one class, accuracy says little."""
FULL_CLASS = 10
"""In balanced accuracy, a class with fewer labels than this counts in proportion to them."""
CHANCE_VARIANCE = 3.5
"""Held-out results near chance are not independent: each label is both a test and another node's lesson,
and each edge is seen from both ends. This factor on their variance is set by simulation."""
CLOSE = 1.3
"""Standard errors within which a shallower depth is preferred to the best."""
DRAWS = 4000


@dataclass(frozen=True)
class Comparison:
    """The held-out evidence. Lists have an entry per depth, from 0, and a last one for the whole model.

    Attributes
    ----------
    metric : str
    scores : list of Interval
    gains : list of Interval
        Each score less the better of depth 0 and a constant guess. Those of the depths hold all at once.
    chance : float
        The score of a constant guess.
    depth : int
        The smallest depth that comes close to the best, if the whole model gains; otherwise 0.
    whole : Score
        That of the whole model, node by node.
    """

    metric: str
    scores: list[Interval]
    gains: list[Interval]
    chance: float
    depth: int
    whole: Score


def minority(target: Target) -> tuple[int, int]:
    """The labels that count for a verdict, and those of them that differ from the most common.

    A class of one can be learned or tested, not both.
    """
    if target.kind == CLASS:
        counts = target.counts[target.counts > 1]
    else:
        counts = np.unique(target.matrix, axis=0, return_counts=True)[1]
    return int(counts.sum()), int(counts.sum() - counts.max(initial=0))


def enough_labels(target: Target) -> bool:
    """Whether these labels allow a verdict."""
    total, others = minority(target)
    return total >= MIN_LABELS and others >= MIN_MINORITY


class Scorer:
    """Scores predictions by the metric that suits the labels of `target`."""

    def __init__(self, target: Target) -> None:
        self.target, self._worth = target, None
        self._measured = {CLASS: "accuracy", NUMBER: "r2", TAGS: "average_precision"}[target.kind]
        if target.kind == CLASS and target.mean.max() > SKEWED:
            if target.width == 2:
                self._measured = "roc_auc"
            else:
                self._worth = 1 / np.maximum(target.counts, FULL_CLASS)
        self.metric = "balanced " * (self._worth is not None) + metric_name(self._measured)

    def __call__(self, held: Target, predictions: Array, patches: Array | None = None) -> Score:
        weights = held.weights if self._worth is None else held.weights * self._worth[held.y]
        predicted = None if self._worth is None else decide(predictions, self._worth)
        score = measure(self._measured, held.y, predictions, weights, predicted)
        return score if patches is None else by_patch(score, patches)

    def chance(self, held: Target) -> float:
        """The score of a constant guess. For tags, of a random order, which does a little better."""
        shape, random = (len(held), held.width), np.random.default_rng(0)
        if held.kind == TAGS:
            return float(np.mean([self(held, random.random(shape)).value for _ in range(8)]))
        return max(self(held, np.broadcast_to(self.target.mean, shape)).value, 0)

    def interval(self, score: Score) -> Interval:
        wide = score.inflated(dependence(self._measured, len(self.target)))
        return Interval(score.value, *interval(self._measured, wide))


def _error(first: Score, second: Score | None = None) -> float:
    """The standard error of a score or a difference, plus one node, so that a lucky few settle nothing."""
    errors = first.errors if second is None else first.errors - second.errors
    return float(np.sqrt(errors @ errors + first.trials**-2))


def _quantile(score: Score, tail: float = TAIL) -> float:
    return float(stdtrit(max(score.trials - 1, 1), 1 - tail))


def compare(scorer: Scorer, chance: float, scores: list[Score]) -> Comparison:
    """Set the `scores` at each depth, and last that of the whole model, against depth 0."""
    own, *deeper, whole = scores
    ceiling, tail = (
        1 - max(chance, scorer.interval(own).low),
        _tail_for_all([s.errors - own.errors for s in deeper]),
    )

    def gain(score: Score, tail: float) -> Interval:
        values = score.value - np.array([own.value, chance])
        reach = _quantile(score, tail) * np.array([_error(score, own), CHANCE_VARIANCE**0.5 * _error(score)])
        low, high = float((values - reach).min()), float((values + reach).min())
        return Interval(float(values.min()), max(low, -1.0), min(high, ceiling))

    gains = [Interval(0.0, 0.0, 0.0), *(gain(score, tail) for score in deeper), gain(whole, TAIL)]
    best = max(scores[1:], key=lambda score: score.value)
    close = (
        k for k, score in enumerate(deeper, 1) if best.value - score.value <= CLOSE * _error(best, score)
    )
    depth = next(close, max(len(deeper), 1)) if gains[-1].low > 0 else 0
    return Comparison(scorer.metric, list(map(scorer.interval, scores)), gains, chance, depth, whole)


def difference(first: Score, second: Score) -> Interval:
    """How far the `first` score lies above the `second`, on the same nodes."""
    value, reach = first.value - second.value, _quantile(first) * _error(first, second)
    return Interval(value, value - reach, value + reach)


def past_peak(scores: list[Score]) -> int | None:
    """The first depth after the best one whose score is clearly lower."""
    peak = int(np.argmax([score.value for score in scores]))
    for depth, score in list(enumerate(scores))[peak + 1 :]:
        if scores[peak].value - score.value > _quantile(score) * _error(scores[peak], score):
            return depth
    return None


def _tail_for_all(errors: list[Array]) -> float:
    """The tail to allow each depth, so that the luckiest of them overshoots with chance `TAIL`.

    Neighbouring depths err on the same nodes, so this is milder than dividing by their number.
    """
    moving = [row / norm for row in errors if (norm := np.linalg.norm(row))]
    if len(moving) < 2:
        return TAIL
    values, vectors = np.linalg.eigh(np.inner(moving, moving))
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T
    luckiest = (np.random.default_rng(0).standard_normal((DRAWS, len(moving))) @ root).max(axis=1)
    return float(np.clip(ndtr(-np.quantile(luckiest, 1 - TAIL)), TAIL / len(moving), TAIL))
