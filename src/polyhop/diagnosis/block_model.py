"""The fitted block model, set beside the graph that it stands for."""

from dataclasses import dataclass, replace

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.fit import Blocks, fit_csbm
from polyhop.diagnosis.audit import skeleton
from polyhop.diagnosis.problem import Problem
from polyhop.diagnosis.separation import Interval, separation
from polyhop.graph import Graph
from polyhop.progress import track
from polyhop.theory import moments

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
        Its features are a summary, one per class, with the signal and noise of the real ones.
    depths : tuple of ModelDepth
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
    """None if there are no edges, or no features that vary within a class."""
    plain = replace(problem, graph=skeleton(problem.graph), operator="raw")
    graph, X = plain.graph, plain.features
    if X is None or not graph.n_edges:
        return None
    summaries = [plain.scatter(hop.rows) for hop in plain.hops(X, min(max_depth, MAX_DEPTH))]
    own = summaries[0]
    if own.noise_sq <= own.floor:
        return None
    csbm = fit_csbm(
        graph, Blocks.count(graph, plain.labels.rows, plain.codes), own.centers_gram, own.noise_sq
    )
    depths, known = [], np.isfinite(separation(own).pairs)  # One label does not place a centre.
    for depth, summary in enumerate(track(summaries, "Fitting a block model")):
        found, theory = separation(summary), moments(csbm, depth)
        pairs = theory.signals[known] / theory.noise if known.any() else [np.nan]
        closest = theory.snr if own.counts.min() > 1 else np.nan
        depths.append(
            ModelDepth(depth, found.snr, closest, found.typical, float(np.median(pairs)), theory.exact)
        )
    expected = csbm.connectivity * csbm.sizes
    variance = csbm.shares @ (
        (expected * (1 - csbm.connectivity)).sum(axis=1) + (csbm.degrees - csbm.mean_degree) ** 2
    )
    closed = np.trace(expected @ expected @ expected) / (csbm.sizes @ expected.sum(axis=1) ** 2)
    clustering = _clustering(graph, problem.seed)
    return ModelFit(
        csbm, tuple(depths), float(graph.degrees.std()), float(variance**0.5), clustering, float(closed)
    )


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
