"""What a worse graph, fewer labels or more edges would do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.resizing import resized
from polyhop.diagnosis.depths import Depth, hold_out
from polyhop.diagnosis.problem import Problem
from polyhop.diagnosis.sampling import ranks_within_class
from polyhop.diagnosis.separation import Interval, separation
from polyhop.graph import Graph
from polyhop.graph.relations import Relation
from polyhop.models.problem import Problem as Inputs
from polyhop.models.targets import CLASS, Target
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
    """One change to the data and its effect. NaN means undefined.

    Attributes
    ----------
    change : {"as given", "edges missing", "edges rewired", "labels kept", "more edges"}
    amount : float
        The share of edges or labels; for "more edges", the factor on their number.
    depth : int
        Where the SNR is measured.
    score, gain : Interval
        Those of the whole automatic model.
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


def perturb(problem: Problem, depth: int, changes: Sequence[tuple[str, float]]) -> list[Scenario]:
    """Make each change to the data, and measure again."""
    scenarios = []
    for change, share in track(changes, "Asking what if"):
        # The same draws each time, so that a larger share changes what a smaller one did, and more.
        random = np.random.default_rng(problem.seed)
        if change == LABELS:
            fewer = problem.target.take(_kept(problem.codes, share, random))
            changed = replace(problem, inputs=replace(problem.inputs, target=fewer))
        else:
            changed = problem.on(damaged(problem.inputs.given, share, change == REWIRED, random))
        held = hold_out(changed, ())
        scores = (held.scores[-1], held.gains[-1]) if held else (Interval(), Interval())
        scenarios.append(Scenario(change, share, depth, *scores, _typical_snr(changed, depth)))
    return scenarios


def _typical_snr(problem: Problem, depth: int) -> float:
    if not problem.has_snr:
        return np.nan
    *_, hop = problem.hops(problem.features, depth)
    return separation(problem.scatter(hop.rows)).typical


def extrapolate(problem: Problem, csbm: CSBM, row: Depth, factors: Sequence[float]) -> list[Scenario]:
    """Scale the measured SNR as it scales in samples of the model with `factors` times the edges.

    Samples stand in for the exact theory, which covers only the raw operator.
    """
    sizes = np.ceil(csbm.shares * SAMPLED_NODES).astype(np.int64) + 1
    codes = np.repeat(np.arange(len(sizes)), sizes)

    def simulated(model: CSBM) -> float:
        data = model.sample(problem.seed)
        inputs = Inputs(data.graph, None, Target.of(CLASS, problem.target.classes, codes))
        return _typical_snr(replace(problem, inputs=inputs, features=data.features, units=None), row.depth)

    def snr(factor: float) -> float:
        # A denser model has room for smaller hubs, so both samples take its weights.
        dense = resized(csbm, sizes, factor * min(1, SAMPLED_DEGREE / csbm.mean_degree))
        before = simulated(replace(dense, connectivity=dense.connectivity / factor))
        return row.typical_snr * simulated(dense) / (before or np.nan)

    return [Scenario(MORE, f, row.depth, Interval(), Interval(), snr(f), True) for f in factors]


def damaged(graph: Graph, share: float, rewire: bool, random: np.random.Generator) -> Graph:
    """Drop a share of the edges, or let them swap ends at random, which keeps the degrees."""
    changed = []
    for relation in graph.relations or [_bare(graph)]:
        hit, ends = (
            random.random(len(relation.sources)) < share,
            np.array([relation.sources, relation.targets]),
        )
        if relation.directed or relation.things is not None:
            ends[1, hit] = random.permutation(ends[1, hit])
        else:
            ends[:, hit] = random.permutation(ends[:, hit].ravel()).reshape(2, -1)
        changed.append(
            replace(relation, sources=ends[0], targets=ends[1])
            if rewire
            else relation.take(np.flatnonzero(~hit))
        )
    return Graph.from_relations(changed, np.arange(graph.n_nodes))


def _bare(graph: Graph) -> Relation:
    A = graph.adjacency
    sources = np.repeat(np.arange(graph.n_nodes, dtype=np.int32), np.diff(A.indptr))
    once: Array | slice = slice(None) if graph.directed else sources <= A.indices
    weights = None if A.values is None else A.values[once]
    return Relation("", sources[once], A.indices[once], graph.directed, weights=weights)


def _kept(codes: Array, share: float, random: np.random.Generator) -> Array:
    """A mask with a share of each class, rounded up."""
    return np.asarray(ranks_within_class(codes, random) < np.maximum(share * np.bincount(codes)[codes], 1))
