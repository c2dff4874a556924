"""Intervals for predicted numbers, from the errors of held-out predictions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polyhop.types import Array

TAIL = 0.05
BIN, MAX_BINS = 150, 10
"""Errors that set the ends for one range of predictions, and the most ranges."""


@dataclass(frozen=True)
class Intervals:
    """At each of the predictions `knots`, how far a 90% interval reaches `below` and `above`."""

    knots: Array
    below: Array
    above: Array

    @classmethod
    def fit(cls, predicted: Array, truth: Array) -> Intervals:
        """Conformal quantiles of the errors, apart for low and high predictions where there are enough."""
        parts = np.array_split(np.argsort(predicted, kind="stable"), np.clip(len(truth) // BIN, 1, MAX_BINS))
        rows = [(np.median(predicted[part]), *_reach(truth[part] - predicted[part])) for part in parts]
        return cls(*np.array(rows, np.float64).T)

    def __call__(self, predicted: Array) -> Array:
        """The two ends for each prediction."""
        below, above = (np.interp(predicted, self.knots, side) for side in (self.below, self.above))
        return np.column_stack([predicted - below, predicted + above])


def _reach(errors: Array) -> tuple[float, float]:
    if TAIL * (len(errors) + 1) >= 2:
        low, high = np.quantile(errors, [TAIL, 1 - TAIL], method="weibull")
        return max(-low, 0), max(high, 0)
    from scipy.special import stdtrit  # Too few errors to read a tail from: take them for normal.

    reach = stdtrit(len(errors), 1 - TAIL) * np.sqrt(np.square(errors).mean())
    return reach, reach
