"""Signal and noise of ``A^k X`` in a block model, at a cost independent of the number of nodes."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.checks import check_memory, whole
from polyhop.csbm.recipes import partners
from polyhop.theory import separation, walks
from polyhop.types import Array


@dataclass(frozen=True, eq=False)
class Moments:
    """The first two moments of the rows of ``A^k X``, over random graphs and features.

    With ``M = E X``, a row's deviation from its class center has three uncorrelated parts: *structure*
    ``(A^k - E A^k) M``, *interaction* ``(A^k - E A^k)(X - M)`` and *feature* ``(E A^k)(X - M)``.

    Attributes
    ----------
    csbm : CSBM
    depth : int
    method : {"contraction", "shapes", "tree"}
        The first two sum over the shapes of walks and are `exact`. The tree recursion is the limit of many
        nodes.
    signal : float
        ``S``, the distance between the two closest `centers`.
    noise_sq : float
        The mean squared distance from a node to its class center: the sum of the next three.
    structure_sq, interaction_sq, feature_noise_sq : float
    centers : (L, d) array
        The expected row of a node of each class.
    signals : (L, L) array
        ``S(l, l')``, the distance between each two centers.
    walk_counts : (L, L) array
        The expected number of walks from a node of class `l` into class `b`.
    feature_weights : (L, L) array
        The sum of ``(E A^k)_ij^2`` over the nodes `j` of class `b`, for a node `i` of class `l`.
    pooled_weights : (L, L) array, (L,) array
        `class_weights`, averaged over the nodes.
    """

    csbm: CSBM = field(repr=False)
    depth: int
    method: str
    signal: float
    noise_sq: float
    structure_sq: float
    interaction_sq: float
    feature_noise_sq: float
    centers: Array = field(repr=False)
    signals: Array = field(repr=False)
    walk_counts: Array = field(repr=False)
    feature_weights: Array = field(repr=False)
    pooled_weights: tuple[Array, Array] = field(repr=False)

    @property
    def exact(self) -> bool:
        """Whether the values hold for this very number of nodes, up to rounding."""
        return self.method != "tree" or self.depth == 0

    @property
    def noise(self) -> float:
        """The root of `noise_sq`."""
        return math.sqrt(self.noise_sq)

    @property
    def graph_noise_sq(self) -> float:
        """All the noise that a random graph adds to its mean: structure plus interaction."""
        return self.structure_sq + self.interaction_sq

    @property
    def rho(self) -> float:
        """Noise over signal, so smaller is better; NaN where two centers coincide."""
        return separation.noise_to_signal(self.noise, self.signal)

    @property
    def snr(self) -> float:
        """Signal over noise."""
        return separation.signal_to_noise(self.signal, self.noise)

    @cached_property
    def pooled_covariance(self) -> Array:
        """The class covariances averaged over the nodes: (d, d). It needs no further walk counts."""
        return covariance(self.csbm, *self.pooled_weights)

    @cached_property
    def covariances(self) -> Array:
        """The covariance of a row in each class: (L, d, d). Computed on first use, by the same `method`."""
        check_covariances(self.csbm, "Ask for class_covariance(label) or pooled_covariance.")
        return np.stack([self.class_covariance(label) for label in range(self.csbm.n_classes)])

    def class_covariance(self, label: int) -> Array:
        """The covariance of a row of class `label`: (d, d)."""
        return covariance(self.csbm, *self.class_weights(label))

    def class_weights(self, label: int) -> tuple[Array, Array]:
        """The covariance of the walk counts of a node of class `label`, and the weight of each noise."""
        pairs, same_end = self._pair_counts
        counts = self.walk_counts[label]
        return pairs[label] - np.outer(counts, counts), same_end[label]

    @cached_property
    def _pair_counts(self) -> tuple[Array, Array]:
        pairs, same_end = walks.pair_counts(self.csbm, self.depth, self.method)
        if not self.exact and self.depth >= 2:
            same_end = same_end + _shared_shift(self.csbm, self.walk_counts)
        return pairs, same_end


def moments(csbm: CSBM, depth: int = 2, method: str = "auto") -> Moments:
    """The class centers, noise and signal-to-noise ratio of ``A^depth X``, for the raw adjacency matrix.

    Parameters
    ----------
    csbm : CSBM
        Of any size: the cost depends on `depth` and the number of classes alone.
    depth : int
        From 0, which means the features as they are, to 100.
    method : {"auto", "exact", "shapes", "contraction", "tree"}
        ``"auto"`` is exact where that takes up to about two seconds, and uses the tree recursion beyond.
        ``"exact"`` takes the cheaper of the two exact methods, and refuses if that would take over ten
        minutes.

    Examples
    --------
    >>> csbm = CSBM([1000, 1000], [[0.03, 0.01], [0.01, 0.03]], [[1.0], [-1.0]])
    >>> result = moments(csbm, depth=1)
    >>> round(result.snr, 4), result.exact
    (4.4953, True)
    """
    depth = whole("depth", depth, 0, walks.MAX_DEPTH)
    method = walks.choose_method(csbm, depth, method)
    counts, closed = walks.end_counts(csbm, depth, method)
    shares = csbm.shares

    # As A is symmetric, pairs of walks from one node, summed over the nodes, are walks of twice the length.
    double, double_closed = walks.end_counts(csbm, 2 * depth, method)
    count_covariance = shares[:, None] * double - counts.T @ (shares[:, None] * counts)
    noise_weights = shares * double_closed
    if method == "tree" and depth > 0:
        feature_weights = _shared_shift(csbm, counts) + np.diag(closed**2)
        if depth >= 2:
            noise_weights = noise_weights + shares @ _shared_shift(csbm, counts)
    else:
        feature_weights = (counts - np.diag(closed)) ** 2 / partners(csbm.sizes).clip(1) + np.diag(closed**2)

    traces = csbm.variances.sum(axis=1)
    feature = float(shares @ feature_weights @ traces)
    interaction = max(float(noise_weights @ traces) - feature, 0.0)
    structure = max(float(np.vdot(csbm.centers, count_covariance @ csbm.centers)), 0.0)
    signals = separation.mixed_distances(counts, csbm.centers)
    return Moments(
        csbm=csbm,
        depth=depth,
        method=method,
        signal=separation.closest(signals),
        noise_sq=structure + interaction + feature,
        structure_sq=structure,
        interaction_sq=interaction,
        feature_noise_sq=feature,
        centers=counts @ csbm.centers,
        signals=signals,
        walk_counts=counts,
        feature_weights=feature_weights,
        pooled_weights=(count_covariance, noise_weights),
    )


def covariance(csbm: CSBM, count_covariance: Array, noise_weights: Array) -> Array:
    """The covariance of a random mix of the class centers, plus a weighted sum of the classes' noise."""
    check_memory(32.0 * csbm.n_features**2, "A covariance matrix of the features", "Use fewer features.")
    matrix = csbm.centers.T @ count_covariance @ csbm.centers + csbm.mixed_noise(noise_weights)
    return np.asarray((matrix + matrix.T) / 2)


def check_covariances(csbm: CSBM, advice: str) -> None:
    """Refuse to hold a covariance matrix for every class if memory is too short."""
    what = f"Holding {csbm.n_classes:,} covariance matrices of {csbm.n_features:,} features"
    check_memory(16.0 * csbm.n_classes * csbm.n_features**2, what, advice)


def _shared_shift(csbm: CSBM, counts: Array) -> Array:
    """The weight of each class's average noise, which moves a whole class at once and which a tree lacks."""
    return np.asarray(counts**2 / csbm.sizes)
