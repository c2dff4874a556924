"""The moments of propagated features, however they were found."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.checks import check_memory
from polyhop.theory import separation
from polyhop.types import Array

if TYPE_CHECKING:
    from polyhop.graph import Graph


class Propagation(NamedTuple):
    """A polynomial of an operator, in the terms of `polyhop.propagate`."""

    coefficients: Array
    operator: str
    self_loops: bool | None

    @property
    def depth(self) -> int:
        return len(self.coefficients) - 1

    def apply(self, graph: "Graph", X: Array) -> Array:
        from polyhop.propagation import propagate

        return np.asarray(propagate(graph, X, **self._asdict()))


@dataclass(frozen=True, eq=False)
class Moments:
    """The first two moments of the rows of ``P X``, over random graphs and features.

    ``P`` is a polynomial of an operator, such as ``A^k``. With ``M = E X``, a row's deviation from its class
    center has four uncorrelated parts: *structure* ``(P - E P) M``, *interaction* ``(P - E P)(X - M)``,
    *feature* ``(E P)(X - M)``, and *degree*: the distance of ``(E P) M`` from the center, which unequal
    degree weights cause.

    Attributes
    ----------
    csbm : CSBM
    depth : int
        The degree of the polynomial.
    propagation : Propagation
        Its ``coefficients``, ``operator`` and ``self_loops``.
    method : {"contraction", "shapes", "tree", "simulation"}
        The first two sum over the shapes of walks and are `exact`. The tree recursion is the limit of many
        nodes.
    signal : float
        ``S``, the distance between the two closest `centers`. It is the least over pairs of classes, so where
        many are equally close a simulation runs low, by up to about two standard errors.
    noise_sq : float
        The mean squared distance from a node to its class center: the sum of the next four.
    structure_sq, degree_sq, interaction_sq, feature_noise_sq : float
        A simulation does not tell the last two apart, and gives NaN for both.
    centers : (L, d) array
        The expected row, averaged over each class.
    signals : (L, L) array
        ``S(l, l')``, the distance between each two centers.
    graphs : int
        The graphs that were simulated, or 0.
    signal_se, noise_sq_se, snr_se, centers_se
        Jackknife standard errors; 0 where nothing was simulated.
    basis : (r, d) array
        A row without feature noise is a mix of these rows: the model's centers, unless a simulation had
        fewer features than classes.
    pooled_weights : (r, r) array, (L,) array
        The covariance of that mix, and the weight of each class's noise, averaged over the nodes.
    walk_counts : (L, L) array
        The expected number of walks from a node of class `l` into class `b`. None in a simulation.
    feature_weights : (L, L) array
        The sum of ``(E P)_ij^2`` over the nodes `j` of class `b`, for a node `i` of class `l`. None in a
        simulation.
    """

    csbm: CSBM = field(repr=False)
    depth: int
    propagation: Propagation = field(repr=False)
    method: str
    signal: float
    noise_sq: float
    structure_sq: float
    degree_sq: float
    interaction_sq: float
    feature_noise_sq: float
    centers: Array = field(repr=False)
    signals: Array = field(repr=False)
    centers_se: Array = field(repr=False)
    basis: Array = field(repr=False)
    pooled_weights: tuple[Array, Array] = field(repr=False)
    _by_class: Callable[[], tuple[Array, Array]] = field(repr=False)
    graphs: int = 0
    signal_se: float = 0.0
    noise_sq_se: float = 0.0
    snr_se: float = 0.0
    walk_counts: Array | None = field(default=None, repr=False)
    feature_weights: Array | None = field(default=None, repr=False)

    @property
    def exact(self) -> bool:
        """Whether the values hold for this very number of nodes, up to rounding."""
        return self.method in ("contraction", "shapes") or self.depth == 0

    @property
    def noise(self) -> float:
        """The root of `noise_sq`."""
        return math.sqrt(self.noise_sq)

    @property
    def graph_noise_sq(self) -> float:
        """All the noise that a random graph adds to its mean: structure plus interaction."""
        return self.structure_sq + self.interaction_sq

    @property
    def degree_share(self) -> float:
        """The share of `noise_sq` that unequal degree weights cause."""
        return self.degree_sq / self.noise_sq if self.noise_sq else 0.0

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
        return covariance(self.csbm, self.basis, *self.pooled_weights)

    @cached_property
    def covariances(self) -> Array:
        """The covariance of a row in each class: (L, d, d). Computed on first use, by the same `method`."""
        check_covariances(self.csbm, "Ask for class_covariance(label) or pooled_covariance.")
        return np.stack([self.class_covariance(label) for label in range(self.csbm.n_classes)])

    def class_weights(self, label: int) -> tuple[Array, Array]:
        """As `pooled_weights`, for the nodes of class `label`."""
        spreads, noise_weights = self._class_weights
        return spreads[label], noise_weights[label]

    def class_covariance(self, label: int) -> Array:
        """The covariance of the row of a random node of class `label`: (d, d)."""
        return covariance(self.csbm, self.basis, *self.class_weights(label))

    @cached_property
    def _class_weights(self) -> tuple[Array, Array]:
        return self._by_class()


def covariance(csbm: CSBM, basis: Array, spread: Array, noise_weights: Array) -> Array:
    """The covariance of a mix of the rows of `basis`, plus a weighted sum of the classes' noise."""
    check_memory(32.0 * csbm.n_features**2, "A covariance matrix of the features", "Use fewer features.")
    matrix = basis.T @ spread @ basis + csbm.mixed_noise(noise_weights)
    return np.asarray((matrix + matrix.T) / 2)


def check_covariances(csbm: CSBM, advice: str) -> None:
    """Refuse to hold a covariance matrix for every class if memory is too short."""
    what = f"Holding {csbm.n_classes:,} covariance matrices of {csbm.n_features:,} features"
    check_memory(16.0 * csbm.n_classes * csbm.n_features**2, what, advice)
