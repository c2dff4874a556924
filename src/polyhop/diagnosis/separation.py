"""How far apart the classes lie, against their spread: the signal-to-noise ratio, from labeled rows."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import stdtrit

from polyhop.types import Array, Matrix

TAIL = 0.025
"""The chance left beyond each end of an interval."""
ROUNDING = 64
"""Differences of up to this many units in the last place are taken for rounding."""
GRAM_ROWS = 64
"""Rows per class from which the small, second-order part of the sampling error is estimated."""


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval. NaN means undefined."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def __mul__(self, factor: float) -> "Interval":
        return Interval(self.value * factor, self.low * factor, self.high * factor)


@dataclass(frozen=True)
class Separation:
    """Signal and noise of one set of features.

    Attributes
    ----------
    signal : Interval
        The distance between the two closest class centres, corrected for sampling error.
    noise : Interval
        The root mean square distance of a node from the centre of its class.
    snr : Interval
        Their ratio.
    pairs : array, classes x classes
        The ratio for each pair of classes. NaN on the diagonal and for a class of one.
    """

    signal: Interval
    noise: Interval
    snr: Interval
    pairs: Array

    @property
    def typical(self) -> float:
        """The median ratio over the pairs of classes that have one."""
        defined = self.pairs[np.isfinite(self.pairs)]
        return float(np.median(defined)) if len(defined) else np.nan


@dataclass(frozen=True)
class Scatter:
    """Sums of squares by class, in multiples of `unit`.

    Attributes
    ----------
    counts : array
        Labeled rows per class.
    gram : array, classes x classes
        Inner products of the class means (of dense rows, about their overall mean).
    variance : array
        The trace of each class's covariance ``V``; 0 for a class of one.
    variance_error : array
        The sampling variance of `variance`.
    along : array, classes x classes
        ``g' V_l g``, where ``g`` is the gap between the means of classes ``l`` and ``m``.
    frobenius : array
        The Frobenius norm of each ``V``.
    floor : float
        A variance that rounding alone could produce.
    """

    counts: Array
    gram: Array
    variance: Array
    variance_error: Array
    along: Array
    frobenius: Array
    floor: float
    unit: float

    @property
    def shares(self) -> Array:
        """The weight of each class in the noise."""
        usable = np.where(self.counts > 1, self.counts, 0)
        return np.asarray(usable / max(usable.sum(), 1))

    @property
    def noise_sq(self) -> float:
        return float(self.shares @ self.variance)

    @property
    def centers_gram(self) -> Array:
        """`gram` without the length that sampling error adds to each mean."""
        return np.asarray(self.gram - np.diag(self.variance / self.counts))


def scatter(rows: Matrix, codes: Array, units: Array | None = None) -> Scatter:
    """Summarise `rows`, times `units` if dense, by class. `codes` are ``0..L-1``, each at least once."""
    precision = max((ROUNDING * float(np.finfo(rows.dtype).eps)) ** 2, 1e-13)
    counts = np.bincount(codes)
    rows, unit = _conditioned(rows[np.argsort(codes, kind="stable")], units)
    ends = np.cumsum(counts)
    blocks = [rows[end - count : end] for count, end in zip(counts, ends, strict=True)]
    means = np.array([block.sum(axis=0) for block in blocks]) / counts[:, None]
    gram = means @ means.T

    variance, error, frobenius = np.zeros((3, len(counts)))
    along = np.zeros_like(gram)
    for code in np.flatnonzero(counts > 1):
        block, count = blocks[code], counts[code]
        products = block @ means.T
        lengths = (block * block).sum(axis=1) if sp.issparse(block) else np.vecdot(block, block)
        squares = lengths - 2 * products[:, code] + gram[code, code]
        squares = squares.clip(0) * count / (count - 1)
        variance[code], error[code] = squares.mean(), squares.var(ddof=1) / count
        along[code] = (products - products[:, [code]]).var(axis=0, ddof=1)
        frobenius[code] = _frobenius(block[:: -(-count // GRAM_ROWS)], variance[code])
    floor = precision * float(counts @ (np.diag(gram) + variance)) / len(codes)
    return Scatter(counts, gram, variance, error, along, frobenius, floor, unit)


def _conditioned(rows: Matrix, units: Array | None) -> tuple[Matrix, float]:
    """The rows in float64, over the returned unit, so that their squares neither overflow nor cancel."""
    if sp.issparse(rows):
        unit = float(np.abs(rows.data).max(initial=0)) or 1.0
        return rows.astype(np.float64) / unit, unit
    top, bottom = rows.max(axis=0).astype(np.float64), rows.min(axis=0).astype(np.float64)
    reach = top / 2 - bottom / 2
    varying = reach > ROUNDING / 2 * np.finfo(rows.dtype).eps * np.maximum(top, -bottom)
    factors = varying * (1.0 if units is None else units)
    unit = max(float((reach * factors).max(initial=0)), 1e-300)
    rows = rows - (top / 2 + bottom / 2)
    rows *= factors / unit
    rows -= rows.mean(axis=0)
    return rows, unit


def _frobenius(block: Matrix, variance: float) -> float:
    """The unbiased estimate of ``tr V^2`` from a Gram matrix's U-centred entries, under a square root."""
    count = block.shape[0]
    if count < 4:
        return variance  # The upper bound.
    gram = block @ block.T
    gram = gram.toarray() if sp.issparse(gram) else gram
    np.fill_diagonal(gram, 0)
    sums = gram.sum(axis=0) / (count - 2)
    gram += sums.sum() / (count - 1) - sums - sums[:, None]
    np.fill_diagonal(gram, 0)
    return float(np.sqrt((gram**2).sum() / (count * (count - 3))))


def separation(summary: Scatter) -> Separation:
    """Estimate signal, noise and their ratio. The ratio needs noise, and two labels in every class."""
    counts, gram = summary.counts, summary.centers_gram
    pairs = np.full_like(gram, np.nan)
    if summary.noise_sq <= summary.floor:
        return Separation(Interval(), Interval(), Interval(), pairs)
    freedom = counts.sum() - len(counts)
    spread = np.sqrt(summary.shares**2 @ summary.variance_error) / summary.noise_sq
    factor = np.exp(stdtrit(freedom, 1 - TAIL) * spread / 2)
    noise = Interval(1, float(1 / factor), float(factor)) * float(np.sqrt(summary.noise_sq))

    gaps_sq = np.diag(gram) + np.diag(gram)[:, None] - 2 * gram
    defined = np.outer(counts > 1, counts > 1) & ~np.eye(len(counts), dtype=bool)
    pairs[defined] = np.sqrt(gaps_sq[defined].clip(0)) / noise.value
    if counts.min() < 2 or len(counts) < 2:
        return Separation(Interval(), noise * summary.unit, Interval(), pairs)
    signal = _closest_gap(summary, gaps_sq)
    # The two sources of error add in quadrature on each side.
    below = np.hypot(signal.value - signal.low, signal.value * (1 - 1 / factor))
    above = np.hypot(signal.high - signal.value, signal.value * (factor - 1))
    ratio = Interval(signal.value, max(float(signal.value - below), 0.0), float(signal.value + above))
    return Separation(signal * summary.unit, noise * summary.unit, ratio * (1 / noise.value), pairs)


def _closest_gap(summary: Scatter, gaps_sq: Array) -> Interval:
    """The smallest distance between centres.

    The estimate of a squared gap ``t`` has variance ``slope * t + base``, and the interval holds every ``t``
    from which it is not too far. The smallest of many estimates tends to be too small, so the upper end
    holds for all pairs at once.
    """
    first, second = np.triu_indices(len(gaps_sq), 1)
    counts, estimate = summary.counts, gaps_sq[first, second]
    norms = summary.frobenius / np.sqrt(counts * (counts - 1))
    base = 2 * (norms[first] + norms[second]) ** 2
    along = summary.along / counts[:, None]
    linear = (4 * (along[first, second] + along[second, first]) - 2 * base).clip(0)
    # Where the gap is lost in the noise its direction is unknown: assume the spread of an average direction.
    traces = summary.variance / counts
    usual = 2 * base / (traces[first] + traces[second] + summary.floor)
    slope = np.maximum(linear / (np.maximum(estimate, np.sqrt(base)) + summary.floor), usual)
    freedom = counts[first] + counts[second] - 2

    def end(tail: float, side: int) -> float:
        z_sq, middle = stdtrit(freedom, tail) ** 2, estimate.clip(0)
        half = z_sq * slope / 2
        bounds = middle + half + side * np.sqrt(half**2 + 2 * half * middle + z_sq * base)
        return float(np.sqrt(max(bounds.min(), 0)))

    return Interval(float(np.sqrt(max(estimate.min(), 0))), end(TAIL, -1), end(TAIL / len(first), 1))
