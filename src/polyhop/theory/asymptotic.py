"""The limit of large degree: its constant, and the Gaussian mixture of the central limit theorem."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from polyhop.csbm import CSBM
from polyhop.csbm.checks import finite, whole
from polyhop.errors import InputError
from polyhop.theory import separation
from polyhop.theory.methods import MAX_DEPTH
from polyhop.theory.result import check_covariances, covariance
from polyhop.types import Array


@dataclass(frozen=True, eq=False)
class Mixture:
    """Centred Gaussians on the line, one per class, with their `weights` and `variances`."""

    weights: Array
    variances: Array

    def pdf(self, x: ArrayLike) -> Array:
        """The density at `x`. A class without variance is an atom at 0, and adds none."""
        spread = self.variances > 0
        variances = self.variances[spread]
        densities = np.exp(-np.square(x)[..., None] / (2 * variances)) / np.sqrt(2 * np.pi * variances)
        return np.asarray(densities @ self.weights[spread])

    def cdf(self, x: ArrayLike) -> Array:
        """The probability of a value up to `x`."""
        from scipy.special import ndtr

        points, spread = np.asarray(x)[..., None], self.variances > 0
        smooth = ndtr(points / np.sqrt(np.where(spread, self.variances, 1)))
        return np.asarray(np.where(spread, smooth, points >= 0) @ self.weights)


@dataclass(frozen=True, eq=False)
class Limit:
    """What the moments of ``A^k X`` tend to as the degree scale ``nu`` grows.

    Attributes
    ----------
    csbm : CSBM
    depth : int
    gap : float
        The limit of ``signal / nu^k``.
    noise_sq : float
        The limit of ``noise_sq / nu^(2k - 1)``.
    shared_sq : float
        The part of `noise_sq` that moves a whole class at once. It vanishes in a sparse graph.
    centers : (L, d) array
        The limit of ``centers / nu^k``.
    """

    csbm: CSBM = field(repr=False)
    depth: int
    gap: float
    noise_sq: float
    shared_sq: float
    centers: Array = field(repr=False)
    _edge_variance: Array = field(repr=False)
    _onward: Array = field(repr=False)
    _shared: Array = field(repr=False)

    @property
    def constant(self) -> float:
        """``c_k``, the limit of ``sqrt(nu) * rho``; NaN where the `gap` is 0."""
        return separation.noise_to_signal(math.sqrt(self.noise_sq), self.gap)

    @property
    def snr(self) -> float:
        """``sqrt(nu) / c_k``: what the limit predicts at the model's own degree."""
        return math.sqrt(self.csbm.nu) * separation.signal_to_noise(self.gap, math.sqrt(self.noise_sq))

    @cached_property
    def covariances(self) -> Array:
        """The limit of ``covariances / nu^(2k - 1)``: (L, d, d)."""
        check_covariances(self.csbm, "Ask for mixture(direction).")
        onward = self._onward @ self.csbm.centers
        return np.stack(
            [
                covariance(self.csbm, onward, np.diag(own), shared + own * (self.depth == 1))
                for own, shared in zip(self._edge_variance, self._shared, strict=True)
            ]
        )

    def mixture(self, direction: ArrayLike | None = None) -> Mixture:
        """The limiting law over the nodes of ``(row - class center) @ direction / nu^(k - 1/2)``.

        `direction` has one weight per feature, and may be left out if there is only one. The shift that a
        whole class shares is one draw per graph, so it is no part of this law.
        """
        csbm = self.csbm
        along = np.atleast_1d(finite("direction", 1.0 if direction is None else direction))
        if along.shape != (csbm.n_features,):
            raise InputError(f"direction must give a weight to each of the {csbm.n_features} features.")
        noise = csbm.variances @ along**2 if csbm.covariance is None else csbm.covariance @ along @ along
        per_edge = (self._onward @ (csbm.centers @ along)) ** 2 + noise * (self.depth == 1)
        return Mixture(csbm.shares, self._edge_variance @ per_edge)


def limit(csbm: CSBM, depth: int = 2, sparse: bool = False) -> Limit:
    """The large-degree limit of ``A^depth X``, for ``depth >= 1``.

    At leading order only a node's own edges fluctuate, so ``rho`` tends to ``constant / sqrt(nu)``.

    Parameters
    ----------
    csbm : CSBM
    depth : int
    sparse : bool
        By default the classes grow and the edge probabilities stay. If true, the probabilities also tend to
        0, as the central limit theorem assumes.

    Examples
    --------
    >>> csbm = CSBM([500, 500], [[0.04, 0.01], [0.01, 0.04]], [[1, 0.5], [-1, 0.5]])
    >>> [round(limit(csbm, depth, sparse=True).constant, 4) for depth in (1, 2, 3)]
    [1.9003, 1.3721, 1.804]
    """
    depth = whole("depth", depth, 1, MAX_DEPTH)
    mixing = mixing_matrix(csbm)
    onward = np.linalg.matrix_power(mixing, depth - 1)
    reach = mixing @ onward
    density = 0.0 if sparse else 1.0
    edge_variance = mixing * (1 - density * csbm.mean_connectivity)
    shared = density * csbm.mean_connectivity.max() * reach**2 / csbm.shares

    traces = csbm.variances.sum(axis=1)
    per_edge = np.square(onward @ csbm.centers).sum(axis=1) + traces * (depth == 1)
    shared_sq = float(csbm.shares @ shared @ traces)
    noise_sq = float(csbm.shares @ edge_variance @ per_edge) + shared_sq
    gap = separation.closest(separation.mixed_distances(reach, csbm.centers))
    return Limit(csbm, depth, gap, noise_sq, shared_sq, reach @ csbm.centers, edge_variance, onward, shared)


def mixing_matrix(csbm: CSBM) -> Array:
    """``J[l, b] = B[l, b] pi_b / max B``: what one hop does to the class centers, over ``nu``."""
    if not csbm.weights.equal:
        raise InputError(
            "The limit and the theorems are for nodes of equal weight; with hubs the SNR levels off. Use "
            "moments, or take the weights away: csbm.rewired(degree_exponent=math.inf)."
        )
    if not csbm.mean_connectivity.any():
        raise InputError("This model has no edges, so it has no degree scale. Give a positive connectivity.")
    return np.asarray(csbm.mean_connectivity * csbm.shares / csbm.mean_connectivity.max())
