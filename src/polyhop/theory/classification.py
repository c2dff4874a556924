"""The error of a classifier on ``A^k X``, if each class were Gaussian with its exact moments."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.checks import whole
from polyhop.errors import check_choice
from polyhop.theory.exact import Moments, covariance
from polyhop.theory.separation import compact
from polyhop.types import Array

RULES = ("lda", "qda")
BATCH_VALUES = 1 << 20
FLOOR = 1e-13
"""A variance below this share of the features' own is rounding, and is raised to it."""


def predicted_error(result: Moments, rule: str = "lda", *, samples: int = 200_000, seed: int = 0) -> float:
    """The share of nodes that discriminant analysis would misclassify, knowing the true moments.

    The rows are skewed at small degree, so this is an estimate and not a bound. Unlike ``rho``, it does not
    change under an invertible linear map of the rows, which makes it the better guide to depth.

    Parameters
    ----------
    result : Moments
    rule : {"lda", "qda"}
        Linear, with the pooled covariance, or quadratic, with each class's own.
    samples, seed : int
        Two classes under ``"lda"`` have a closed form. Otherwise the Gaussians are sampled, with a standard
        error of about ``sqrt(error / samples)``.

    Examples
    --------
    >>> from polyhop.theory import moments
    >>> csbm = CSBM([20_000, 20_000], [[5e-4, 1.25e-4], [1.25e-4, 5e-4]], [[1, 0.5], [-1, 0.5]])
    >>> round(predicted_error(moments(csbm, depth=2)), 3)
    0.029
    """
    check_choice("rule", rule, RULES)
    samples, rng = whole("samples", samples, 1), np.random.default_rng(whole("seed", seed))
    csbm = result.csbm
    if not result.signals.any() and (rule == "lda" or not result.noise):
        return 1 - float(csbm.shares.max())
    if rule == "lda" and csbm.covariance is None and np.ndim(csbm.sigma) < 2:
        # Isotropic noise outside the span of the centers gets no weight.
        csbm = CSBM(csbm.sizes, csbm.connectivity, compact(csbm.centers), csbm.sigma)
    centers, priors = result.walk_counts @ csbm.centers, np.log(csbm.shares)
    centers -= centers.mean(axis=0)
    pooled = covariance(csbm, *result.pooled_weights)
    units = np.sqrt(np.maximum(pooled.diagonal(), FLOOR * np.square(centers).max(axis=0)))
    units[units == 0] = 1
    covariances = (covariance(csbm, *result.class_weights(label)) for label in range(csbm.n_classes))

    if rule == "qda":
        roots = [_root(matrix, units, FLOOR) for matrix in result.covariances]
        inverses = [np.linalg.inv(root) for root in roots]
        heights = priors - [np.linalg.slogdet(root)[1] for root in roots]

        def scores(rows: Array) -> Array:
            gaps = [
                np.square((rows - m) @ inverse).sum(axis=1)
                for m, inverse in zip(centers, inverses, strict=True)
            ]
            return np.asarray(heights - np.transpose(gaps) / 2)

        return _sampled_error(csbm.shares, centers, iter(roots), scores, samples, rng)

    whiten = np.linalg.inv(_root(pooled, units, FLOOR))
    white = centers @ whiten
    weights = whiten @ white.T
    means = white @ white.T + priors - np.square(white).sum(axis=1) / 2
    spreads = (weights.T @ matrix @ weights for matrix in covariances)
    if csbm.n_classes > 2:
        score_roots = (_root(spread, np.ones(len(spread)), 0) for spread in spreads)
        return _sampled_error(csbm.shares, means, score_roots, lambda rows: rows, samples, rng)
    error = 0.0
    for share, mean, spread, lead in zip(
        csbm.shares, means, spreads, np.array([[1, -1], [-1, 1]]), strict=True
    ):
        margin, variance = lead @ mean, lead @ spread @ lead
        error += share * (math.erfc(margin / math.sqrt(2 * variance)) / 2 if variance > 0 else margin < 0)
    return float(error)


def _root(matrix: Array, units: Array, floor: float) -> Array:
    """``R`` with ``R.T @ R`` equal to `matrix`, its eigenvalues in these `units` raised to `floor`."""
    values, vectors = np.linalg.eigh(matrix / np.outer(units, units))
    return np.asarray((vectors * np.sqrt(values.clip(floor))).T * units)


def _sampled_error(
    shares: Array,
    means: Array,
    roots: Iterator[Array],
    scores: Callable[[Array], Array],
    samples: int,
    rng: np.random.Generator,
) -> float:
    error, batch = 0.0, max(1, BATCH_VALUES // max(means.shape))
    for label, (share, mean, root) in enumerate(zip(shares, means, roots, strict=True)):
        count = math.ceil(samples * share)
        for start in range(0, count, batch):
            rows = mean + rng.standard_normal((min(batch, count - start), len(mean))) @ root
            error += share / count * np.count_nonzero(scores(rows).argmax(axis=1) != label)
    return float(error)
