"""Facts about the graph and its labels that need no model."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from polyhop.csbm.fit import Blocks, skeleton
from polyhop.diagnosis.problem import Problem
from polyhop.graph import Graph
from polyhop.models.leaks import Leak
from polyhop.models.targets import CLASS, Target
from polyhop.types import Array


@dataclass(frozen=True)
class Audit:
    """The data as they are. Degrees count distinct neighbours, in either direction and whatever the weight.

    Attributes
    ----------
    n_nodes, n_edges, n_labeled : int
    class_counts : array
        Labels per class or tag. Empty for numbers.
    degree_counts : array
        The number of nodes of each degree, from 0.
    components : int
    unlabeled_components, unreached_nodes : int
        Components that hold no label, and the nodes in them. An isolated node is a component.
    labeled_edges : int
        Edges with a label at both ends. The next three rest on these alone, and are NaN where undefined.
    edge_homophily : float
        The share of them that stay within a class.
    adjusted_homophily : float
        The same, rescaled so that random mixing gives 0 and no mixing gives 1. For numbers and tags, it is
        the correlation between the two ends, and the other two are undefined.
    connectivity : array, classes x classes
        The share of labeled pairs that are joined.
    leaks : tuple of Leak
        Feature columns that copy the label or are known only with it, and whether each was left out.
    label_copies : tuple of str
        Their names.
    """

    n_nodes: int
    n_edges: int
    n_labeled: int
    class_counts: Array
    degree_counts: Array
    components: int
    unlabeled_components: int
    unreached_nodes: int
    labeled_edges: int
    edge_homophily: float
    adjusted_homophily: float
    connectivity: Array
    leaks: tuple[Leak, ...]
    label_copies: tuple[str, ...]

    @property
    def isolated(self) -> int:
        return int(self.degree_counts[0])

    @property
    def mean_degree(self) -> float:
        return float(self.degree_counts @ np.arange(len(self.degree_counts)) / self.n_nodes)

    @property
    def median_degree(self) -> int:
        return int(np.searchsorted(np.cumsum(self.degree_counts), self.n_nodes / 2))

    @property
    def max_degree(self) -> int:
        return len(self.degree_counts) - 1


def audit(problem: Problem, leaks: tuple[Leak, ...]) -> Audit:
    """Describe the graph and the labels of `problem`."""
    graph, target, rows = problem.graph, problem.target, problem.target.rows
    plain, classes, n = skeleton(graph), target.kind == CLASS, problem.inputs.given.n_nodes
    blocks = Blocks.count(plain, rows, problem.codes)
    # On a symmetric matrix the strong components are the components, and SciPy needs no transpose for them.
    count, component = connected_components(plain.to_scipy(), connection="strong")
    unlabeled = np.bincount(component[rows], minlength=count) == 0
    return Audit(
        n_nodes=n,
        n_edges=graph.n_edges,
        n_labeled=len(rows),
        class_counts=target.counts[: len(target.classes)],
        degree_counts=np.bincount(np.diff(plain.adjacency.indptr)[:n]),
        components=int(count),
        unlabeled_components=int(unlabeled.sum()),
        unreached_nodes=int(unlabeled[component[:n]].sum()),
        labeled_edges=blocks.n_edges,
        edge_homophily=blocks.homophily if classes else np.nan,
        adjusted_homophily=blocks.adjusted_homophily if classes else _correlation(plain, target),
        connectivity=blocks.connectivity if classes else np.empty((0, 0)),
        leaks=leaks,
        label_copies=tuple(leak.column for leak in leaks),
    )


def _correlation(plain: Graph, target: Target) -> float:
    """Between the labels at the two ends of an edge, pooled over the tags."""
    A, Y = plain.to_scipy()[target.rows][:, target.rows], target.filled
    if not (degrees := A.sum(axis=1)).any():
        return np.nan
    Y = Y - np.average(Y, 0, degrees)
    variance = degrees @ np.square(Y).sum(axis=1)
    return float(np.vdot(Y, A @ Y) / variance) if variance > 1e-12 else np.nan
