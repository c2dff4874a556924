"""Whether held-out scores with the graph beat those without it, allowing for every depth tried."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from polyhop.diagnosis.separation import TAIL, Interval
from polyhop.types import Array

HELPS, NO_EVIDENCE, TOO_FEW = "helps", "no evidence", "too few labels"
MIN_LABELS = 20
MIN_MINORITY = 5
"""Labels needed outside the largest class."""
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
    """The held-out evidence. Lists have an entry per depth, from 0.

    Attributes
    ----------
    metric : str
    scores : list of Interval
        The score with hops up to each depth.
    gains : list of Interval
        That score less the better of depth 0 and a constant guess. The intervals hold for all depths at once.
    chance : float
        The score of a constant guess.
    depth : int
        The smallest depth that helps and is close to the best that does; 0 if none helps.
    """

    metric: str
    scores: list[Interval]
    gains: list[Interval]
    chance: float
    depth: int

    @property
    def verdict(self) -> str:
        return HELPS if self.depth else NO_EVIDENCE


def enough_labels(counts: Array) -> bool:
    """Whether classes of these sizes allow a verdict. A class of one can be learned or tested, not both."""
    usable = counts[counts > 1]
    return bool(usable.sum() >= MIN_LABELS and usable.sum() - usable.max(initial=0) >= MIN_MINORITY)


class Scorer:
    """Turns class scores into one credit per node, from 0 to 1, whose weighted mean is the metric.

    That makes two models comparable node by node, whatever the metric.

    Parameters
    ----------
    codes : array
        The classes of the nodes scored.
    counts : array
        The labels in each class, of which those nodes may be a sample.
    """

    def __init__(self, codes: Array, counts: Array) -> None:
        self.codes, self.prior = codes, counts / counts.sum()
        if self.prior.max() <= SKEWED:
            self.metric, self._worth = "accuracy", np.ones(len(counts))
        elif len(counts) == 2:
            self.metric, self._worth = "ROC AUC", 1 / counts
        else:
            self.metric, self._worth = "balanced accuracy", 1 / np.maximum(counts, FULL_CLASS)
        weights = (self._worth * counts / np.maximum(np.bincount(codes, minlength=len(counts)), 1))[codes]
        self._weights = weights / weights.sum()

    def credits(self, lifts: Array) -> Array:
        """`lifts` holds, for each node and class, the estimated probability less the class's share."""
        if self.metric == "ROC AUC":
            return self._placements(lifts[:, 1] - lifts[:, 0])
        return np.asarray(((lifts + self.prior) * self._worth).argmax(axis=1) == self.codes, np.float64)

    def _placements(self, scores: Array) -> Array:
        """The share of the other class that each node is ranked correctly against (DeLong's values)."""
        credits = np.empty(len(scores))
        for code, sign in (0, -1), (1, 1):
            own = self.codes == code
            mine, others = sign * scores[own], np.sort(sign * scores[~own])
            beaten = np.searchsorted(others, mine, "left") + np.searchsorted(others, mine, "right")
            credits[own] = beaten / (2 * len(others))
        return credits

    def mean(self, credits: Array) -> float:
        return float(self._weights @ credits)

    def errors(self, credits: Array) -> Array:
        """Each node's part in the error of `mean`: their squares add up to its variance."""
        return np.asarray((credits - self.mean(credits)) * self._weights * (1 + (self.metric == "ROC AUC")))

    def variance(self, credits: Array) -> float:
        """The variance of `mean`, with a margin of one node, so that a few lucky ones settle nothing."""
        return float(np.sum(self.errors(credits) ** 2) + self._weights.max() ** 2)

    def quantile(self, tail: float) -> float:
        """Student's quantile, with the degrees of freedom that the rarest classes leave."""
        freedom = np.sum(self._weights**2) ** 2 / np.sum(self._weights**4) - 1
        return float(stdtrit(max(freedom, 1), 1 - tail))

    def interval(self, credits: Array) -> Interval:
        value, reach = self.mean(credits), self.quantile(TAIL) * self.variance(credits) ** 0.5
        return Interval(value, max(value - reach, 0.0), min(value + reach, 1.0))


def compare(scorer: Scorer, credits: list[Array]) -> Comparison:
    """Set the credits at each depth against those at depth 0."""
    guess = scorer.credits(np.zeros((len(scorer.codes), len(scorer.prior))))
    chance, scores = scorer.mean(guess), [scorer.interval(row) for row in credits]
    quantile = scorer.quantile(_tail_for_all([scorer.errors(row - credits[0]) for row in credits[1:]]))

    def gain(row: Array) -> Interval:
        values = np.array([scorer.mean(row - credits[0]), scorer.mean(row) - chance])
        variances = scorer.variance(row - credits[0]), CHANCE_VARIANCE * scorer.variance(row)
        reach = quantile * np.sqrt(variances)
        ceiling = 1 - max(chance, scores[0].low)
        low, high = float((values - reach).min()), float((values + reach).min())
        return Interval(float(values.min()), max(low, -1.0), min(high, ceiling))

    gains = [Interval(0.0, 0.0, 0.0), *map(gain, credits[1:])]
    helpful = [depth for depth, found in enumerate(gains) if found.low > 0]
    best = max(helpful, key=lambda depth: scores[depth].value, default=0)

    def is_close(depth: int) -> bool:
        lead = credits[best] - credits[depth]
        return bool(scorer.mean(lead) <= CLOSE * scorer.variance(lead) ** 0.5)

    return Comparison(scorer.metric, scores, gains, chance, next(filter(is_close, helpful), 0))


def past_peak(scorer: Scorer, credits: list[Array]) -> int | None:
    """The first depth after the best one whose score is clearly lower."""
    peak = int(np.argmax([scorer.mean(row) for row in credits]))
    for depth in range(peak + 1, len(credits)):
        loss = credits[peak] - credits[depth]
        if scorer.mean(loss) > scorer.quantile(TAIL) * scorer.variance(loss) ** 0.5:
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
