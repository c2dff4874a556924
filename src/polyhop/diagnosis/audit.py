"""Facts about the graph and its labels that need no model."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from polyhop.csbm.fit import Blocks, skeleton
from polyhop.graph import Graph
from polyhop.types import Array


@dataclass(frozen=True)
class Audit:
    """The data as they are. Degrees count distinct neighbours, in either direction and whatever the weight.

    Attributes
    ----------
    n_nodes, n_edges, n_labeled : int
    class_counts : array
        Labels per class.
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
        The same, rescaled so that random mixing gives 0 and no mixing gives 1.
    connectivity : array, classes x classes
        The share of labeled pairs that are joined.
    label_copies : tuple of str
        Feature columns that copy the label, or one class of it.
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


def audit(graph: Graph, rows: Array, codes: Array, label_copies: tuple[str, ...]) -> Audit:
    """Describe `graph`, whose nodes `rows` have the classes `codes`."""
    plain = skeleton(graph)
    blocks = Blocks.count(plain, rows, codes)
    # On a symmetric matrix the strong components are the components, and SciPy needs no transpose for them.
    count, component = connected_components(plain.to_scipy(), connection="strong")
    unlabeled = np.bincount(component[rows], minlength=count) == 0
    return Audit(
        n_nodes=graph.n_nodes,
        n_edges=graph.n_edges,
        n_labeled=len(rows),
        class_counts=blocks.counts,
        degree_counts=np.bincount(np.diff(plain.adjacency.indptr)),
        components=int(count),
        unlabeled_components=int(unlabeled.sum()),
        unreached_nodes=int(unlabeled[component].sum()),
        labeled_edges=blocks.n_edges,
        edge_homophily=blocks.homophily,
        adjusted_homophily=blocks.adjusted_homophily,
        connectivity=blocks.connectivity,
        label_copies=label_copies,
    )
