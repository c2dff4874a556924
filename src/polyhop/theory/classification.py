"""The error of discriminant analysis on propagated features: taken as Gaussian, or counted on samples."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.checks import whole
from polyhop.errors import check_choice
from polyhop.theory.result import Moments, covariance
from polyhop.types import Array

RULES = ("lda", "qda")
SAMPLES = 200_000
MIN_GRAPHS, MAX_GRAPHS = 10, 100
"""The samples of a model on which errors are counted."""
BATCH_VALUES = 1 << 20
FLOOR = 1e-13
"""A variance below this share of the features' own is rounding, and is raised to it."""


class Classifier(NamedTuple):
    """The scores of rows are ``scores(rows @ weights)``, and their class is that of the highest."""

    weights: Array
    scores: Callable[[Array], Array]


def predicted_error(
    result: Moments, rule: str = "lda", *, samples: int = SAMPLES, seed: int = 0, counted: bool = False
) -> float:
    """The share of nodes that discriminant analysis would misclassify, knowing the true moments.

    For computed moments with equal degree weights, each class is taken to be Gaussian. Its rows are skewed at
    small degree, so that is an estimate and not a bound. With hubs they are far from Gaussian, so the errors
    are *counted* on samples of the model instead, as they are for a simulated result.

    Unlike ``rho``, the error does not change under an invertible linear map of the rows, which makes it the
    better guide to depth.

    Parameters
    ----------
    result : Moments
    rule : {"lda", "qda"}
        Linear, with the pooled covariance, or quadratic, with each class's own.
    samples, seed : int
        The rows to draw, though two Gaussians under ``"lda"`` need none. Errors are counted on at least 10
        graphs, or as many as the result has; and on up to 100, to reach this many rows.
    counted : bool
        Count the errors in any case, as for a comparison with others that are.

    Examples
    --------
    >>> from polyhop.theory import moments
    >>> csbm = CSBM([20_000, 20_000], [[5e-4, 1.25e-4], [1.25e-4, 5e-4]], [[1, 0.5], [-1, 0.5]])
    >>> round(predicted_error(moments(csbm, depth=2)), 3)
    0.029
    >>> round(predicted_error(moments(csbm, depth=2), counted=True), 2)
    0.02
    """
    return error_with_se(result, rule, samples, seed, counted)[0]


def predicted_error_se(
    result: Moments, rule: str = "lda", *, samples: int = SAMPLES, seed: int = 0, counted: bool = False
) -> float:
    """The standard error of `predicted_error` with the same arguments, from the rows or graphs it draws."""
    return error_with_se(result, rule, samples, seed, counted)[1]


def error_with_se(result: Moments, rule: str, samples: int, seed: int, counted: bool) -> tuple[float, float]:
    """`predicted_error` and its standard error."""
    check_choice("rule", rule, RULES)
    samples, seed, csbm = whole("samples", samples, 1), whole("seed", seed), result.csbm
    if not result.signals.any() and (rule == "lda" or not result.noise):
        return 1 - float(csbm.shares.max()), 0.0
    counted = counted or bool(result.graphs) or (result.depth > 0 and not csbm.weights.equal)
    isotropic = (
        csbm.covariance is None and np.ndim(csbm.sigma) < 2 and (csbm.noise == "gaussian" or not counted)
    )
    if rule == "lda" and isotropic and csbm.n_features > csbm.n_classes:
        # Such noise gets no weight outside the span of the centers.
        span = np.linalg.qr(csbm.centers.T).Q
        csbm = replace(csbm, centers=csbm.centers @ span)
        basis, centers = csbm.centers, result.centers @ span
    else:
        basis, centers = result.basis, result.centers

    pooled, offsets = covariance(csbm, basis, *result.pooled_weights), centers - centers.mean(axis=0)
    units = np.sqrt(np.maximum(pooled.diagonal(), FLOOR * np.square(offsets).max(axis=0)))
    units[units == 0] = 1
    if rule == "lda":
        classifier = _linear(csbm.shares, centers, _root(pooled, units, FLOOR))
    else:
        classifier = _quadratic(
            csbm.shares, centers, [_root(one, units, FLOOR) for one in result.covariances]
        )
    if counted:
        graphs = max(MIN_GRAPHS, result.graphs, min(math.ceil(samples / csbm.n_nodes), MAX_GRAPHS))
        return _counted(csbm, result, classifier, graphs, seed)

    means = centers @ classifier.weights
    matrices = (covariance(csbm, basis, *result.class_weights(label)) for label in range(csbm.n_classes))
    spreads = (classifier.weights.T @ matrix @ classifier.weights for matrix in matrices)
    if rule == "lda" and csbm.n_classes == 2:
        return _two_gaussians(csbm.shares, classifier.scores(means), spreads), 0.0
    scale, floor = (units, FLOOR) if rule == "qda" else (np.ones(csbm.n_classes), 0)
    roots = (_root(spread, scale, floor) for spread in spreads)
    error = _sampled(csbm.shares, means, roots, classifier.scores, samples, np.random.default_rng(seed))
    return error, math.sqrt(error * abs(1 - error) / samples)


def _linear(shares: Array, centers: Array, root: Array) -> Classifier:
    whiten, middle = np.linalg.inv(root), centers.mean(axis=0)
    white = (centers - middle) @ whiten
    weights = whiten @ white.T
    intercept = np.log(shares) - np.square(white).sum(axis=1) / 2 - middle @ weights
    return Classifier(weights, lambda rows: rows + intercept)


def _quadratic(shares: Array, centers: Array, roots: list[Array]) -> Classifier:
    inverses = [np.linalg.inv(root) for root in roots]
    heights = np.log(shares) - [np.linalg.slogdet(root)[1] for root in roots]

    def scores(rows: Array) -> Array:
        classes = zip(centers, inverses, strict=True)
        gaps = [np.square((rows - center) @ inverse).sum(axis=1) for center, inverse in classes]
        return np.asarray(heights - np.transpose(gaps) / 2)

    return Classifier(np.eye(centers.shape[1]), scores)


def _root(matrix: Array, units: Array, floor: float) -> Array:
    """``R`` with ``R.T @ R`` equal to `matrix`, its eigenvalues in these `units` raised to `floor`."""
    values, vectors = np.linalg.eigh(matrix / np.outer(units, units))
    return np.asarray((vectors * np.sqrt(values.clip(floor))).T * units)


def _counted(
    csbm: CSBM, result: Moments, classifier: Classifier, graphs: int, seed: int
) -> tuple[float, float]:
    from polyhop.csbm.sampler import draws

    errors = []
    for data in draws(csbm, graphs, [seed]):
        rows = result.propagation.apply(data.graph, data.features @ classifier.weights)
        errors.append(np.mean(classifier.scores(rows).argmax(axis=1) != data.labels))
    return float(np.mean(errors)), float(np.std(errors, ddof=1)) / math.sqrt(graphs)


def _two_gaussians(shares: Array, scores: Array, spreads: Iterator[Array]) -> float:
    error = 0.0
    for share, mean, spread, lead in zip(shares, scores, spreads, np.array([[1, -1], [-1, 1]]), strict=True):
        margin, variance = lead @ mean, lead @ spread @ lead
        error += share * (math.erfc(margin / math.sqrt(2 * variance)) / 2 if variance > 0 else margin < 0)
    return float(error)


def _sampled(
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
