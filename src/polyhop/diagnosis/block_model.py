"""The fitted block model, set beside the graph that it stands for."""

from dataclasses import dataclass, replace

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.fit import fit_edges, skeleton
from polyhop.diagnosis.problem import Problem
from polyhop.diagnosis.separation import Interval, separation
from polyhop.graph import Graph
from polyhop.progress import track
from polyhop.theory import moments
from polyhop.theory.methods import choose_method
from polyhop.theory.walks import Walks

MAX_DEPTH = 4
WEDGES = 20_000
"""Pairs of neighbours sampled to count triangles."""
HUBS = 1.5
"""Degrees that spread this many times more than the model's are a misfit."""
TRIANGLES = 0.02
"""So is clustering that passes twice the model's by this much."""


@dataclass(frozen=True)
class ModelDepth:
    """The SNR of ``A^depth X``, measured and in the model, for the closest and the median pair of classes.

    `exact` is false where the model has so many classes that its limit for large graphs is used.
    """

    depth: int
    measured: Interval
    model: float
    measured_typical: float
    model_typical: float
    exact: bool


@dataclass(frozen=True)
class ModelFit:
    """A CSBM fitted to the data, and how well it fits. The theory is of plain edges and raw hops.

    Attributes
    ----------
    csbm : CSBM
        It has degree weights if the degrees spread more than chance allows. Its features are a summary, one
        per class, with the signal and noise of the real ones.
    depths : tuple of ModelDepth
        With degree weights and over 30 classes, they stop where the exact theory would take long.
    degree_spread, model_degree_spread : float
        The standard deviation of the degrees. Hubs raise the first.
    clustering, model_clustering : float
        The chance that two neighbours of a node are joined. Triangles raise the first.
    """

    csbm: CSBM
    depths: tuple[ModelDepth, ...]
    degree_spread: float
    model_degree_spread: float
    clustering: float
    model_clustering: float

    @property
    def misfits(self) -> tuple[str, ...]:
        """What the graph has and the model lacks: any of ``"hubs"`` and ``"triangles"``."""
        hubs = self.degree_spread > HUBS * self.model_degree_spread
        triangles = self.clustering > 2 * self.model_clustering + TRIANGLES
        return ("hubs",) * hubs + ("triangles",) * triangles


def fit_model(problem: Problem, max_depth: int) -> ModelFit | None:
    """None if there are no edges or no classes, or no features that vary within a class."""
    plain = replace(problem, inputs=replace(problem.inputs, given=skeleton(problem.graph)), operator="raw")
    graph, X = plain.graph, plain.features
    if not problem.has_snr or not graph.n_edges:
        return None
    csbm = fit_edges(graph, plain.target.rows, plain.codes, degree_weights=True)
    deepest = max(k for k in range(min(max_depth, MAX_DEPTH) + 1) if choose_method(csbm, k) != "simulation")
    summaries = [plain.scatter(hop.rows) for hop in plain.hops(X, deepest)]
    own = summaries[0]
    if own.noise_sq <= own.floor:
        return None
    # Signal and noise depend only on the centers' inner products and on the total variance within classes.
    values, vectors = np.linalg.eigh(own.centers_gram)
    csbm = replace(csbm, centers=vectors * np.sqrt(values.clip(0)), sigma=np.sqrt(own.noise_sq / len(values)))
    depths, known = [], np.isfinite(separation(own).pairs)  # One label does not place a centre.
    for depth, summary in enumerate(track(summaries, "Fitting a block model")):
        found, theory = separation(summary), moments(csbm, depth)
        pairs = theory.signals[known] / theory.noise if known.any() else [np.nan]
        closest = theory.snr if own.counts.min() > 1 else np.nan
        depths.append(
            ModelDepth(depth, found.snr, closest, found.typical, float(np.median(pairs)), theory.exact)
        )
    spread, closed = _expected_shape(csbm)
    return ModelFit(
        csbm, tuple(depths), float(graph.degrees.std()), spread, _clustering(graph, problem.seed), closed
    )


def _expected_shape(csbm: CSBM) -> tuple[float, float]:
    """The standard deviation of the degrees in samples, and their clustering."""
    weights, B = csbm.weights, csbm.connectivity
    degrees, squares = weights.degrees(B), weights.sums(weights.values**2)
    # A node has a degree of variance sum(p) - sum(p^2), and sum(p)^2 - sum(p^2) pairs of neighbours.
    p_sq, degree_sq = squares @ B**2 @ squares, weights.sums(degrees**2).sum()
    p_sq -= B.diagonal() ** 2 @ weights.sums(weights.values**4)
    variance = (degree_sq - p_sq) / csbm.n_nodes + csbm.mean_degree - csbm.mean_degree**2
    walks = Walks.of(csbm, "contraction", 2)
    triangles = np.vdot(walks.sums, walks.ends(np.array([0, 0, 0, 1]))[1])
    return float(max(variance, 0) ** 0.5), float(triangles / (degree_sq - p_sq)) if degree_sq > p_sq else 0.0


def _clustering(graph: Graph, seed: int) -> float:
    A, random = graph.adjacency, np.random.default_rng(seed)
    wedges = graph.degrees * (graph.degrees - 1)
    if not wedges.any():
        return np.nan
    middle = random.choice(graph.n_nodes, WEDGES, p=wedges / wedges.sum())
    degrees = np.diff(A.indptr)[middle]
    first = random.integers(degrees)
    second = (first + random.integers(1, degrees)) % degrees
    ends = A.indices[A.indptr[middle] + first], A.indices[A.indptr[middle] + second]
    return float(graph.to_scipy()[ends].mean())
