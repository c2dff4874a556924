"""What a worse graph, fewer labels or more edges would do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.resizing import resized
from polyhop.diagnosis.depths import Depth, measure
from polyhop.diagnosis.problem import Problem
from polyhop.diagnosis.sampling import ranks_within_class
from polyhop.diagnosis.separation import Interval, separation
from polyhop.graph import Graph
from polyhop.models.labels import Labels
from polyhop.progress import track
from polyhop.types import Array

AS_GIVEN, MORE = "as given", "more edges"
MISSING, REWIRED, LABELS = "edges missing", "edges rewired", "labels kept"
SAMPLED_NODES = 20_000
SAMPLED_DEGREE = 50
"""Past this degree the SNR grows as its root, so a denser model is sampled at this one."""
MAX_FACTOR = 16


@dataclass(frozen=True)
class Scenario:
    """One change to the data and its effect, at one depth. NaN means undefined.

    Attributes
    ----------
    change : {"as given", "edges missing", "edges rewired", "labels kept", "more edges"}
    amount : float
        The share of edges or labels; for "more edges", the factor on their number.
    depth : int
    score, gain : Interval
        As in the table by depth.
    typical_snr : float
    extrapolated : bool
        True for "more edges": the measured SNR times its growth in the block model. It has no score.
    """

    change: str
    amount: float
    depth: int
    score: Interval
    gain: Interval
    typical_snr: float
    extrapolated: bool = False

    @classmethod
    def of(cls, change: str, amount: float, row: Depth) -> "Scenario":
        return cls(change, amount, row.depth, row.score, row.gain, row.typical_snr)


def perturb(problem: Problem, depth: int, changes: Sequence[tuple[str, float]]) -> list[Scenario]:
    """Make each change to the data, and measure again."""
    scenarios = []
    for change, share in track(changes, "Asking what if"):
        # The same draws each time, so that a larger share changes what a smaller one did, and more.
        random = np.random.default_rng(problem.seed)
        if change == LABELS:
            changed = replace(problem, labels=fewer_labels(problem.labels, share, random))
        else:
            changed = replace(problem, graph=damaged(problem.graph, share, change == REWIRED, random))
        scenarios.append(Scenario.of(change, share, measure(changed, depth, split=False)[1][depth]))
    return scenarios


def extrapolate(problem: Problem, csbm: CSBM, row: Depth, factors: Sequence[float]) -> list[Scenario]:
    """Scale the measured SNR as it scales in samples of the model with `factors` times the edges.

    Samples stand in for the exact theory, which covers only the raw operator.
    """
    sizes = np.ceil(csbm.shares * SAMPLED_NODES).astype(np.int64) + 1
    codes = np.repeat(np.arange(len(sizes)), sizes)

    def simulated(model: CSBM) -> float:
        data = model.sample(problem.seed)
        sample = replace(problem, graph=data.graph, labels=Labels(problem.labels.classes, codes), units=None)
        *_, hop = sample.hops(data.features, row.depth)
        return separation(sample.scatter(hop.rows)).typical

    def snr(factor: float) -> float:
        # A denser model has room for smaller hubs, so both samples take its weights.
        dense = resized(csbm, sizes, factor * min(1, SAMPLED_DEGREE / csbm.mean_degree))
        before = simulated(replace(dense, connectivity=dense.connectivity / factor))
        return row.typical_snr * simulated(dense) / (before or np.nan)

    return [Scenario(MORE, f, row.depth, Interval(), Interval(), snr(f), True) for f in factors]


def damaged(graph: Graph, share: float, rewire: bool, random: np.random.Generator) -> Graph:
    """Drop a share of the edges, or let them swap ends at random, which keeps the degrees."""
    A = graph.adjacency
    sources = np.repeat(np.arange(graph.n_nodes, dtype=np.int32), np.diff(A.indptr))
    once: Array | slice = slice(None) if graph.directed else sources <= A.indices
    ends = np.array([sources[once], A.indices[once]])
    weights = None if A.values is None else A.values[once]
    hit = random.random(ends.shape[1]) < share
    if not rewire:
        ends, weights = ends[:, ~hit], None if weights is None else weights[~hit]
    elif graph.directed:
        ends[1, hit] = random.permutation(ends[1, hit])
    else:
        ends[:, hit] = random.permutation(ends[:, hit].ravel()).reshape(2, -1)
    return Graph.from_indices(ends[0], ends[1], weights, np.arange(graph.n_nodes), directed=graph.directed)


def fewer_labels(labels: Labels, share: float, random: np.random.Generator) -> Labels:
    """Keep a share of each class, rounded up."""
    codes = labels.codes[labels.rows]
    kept = np.zeros(len(labels.codes), bool)
    kept[labels.rows] = ranks_within_class(codes, random) < np.maximum(share * labels.counts[codes], 1)
    return labels.only(kept)
