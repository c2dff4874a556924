"""Fit a contextual stochastic block model to a partly labeled graph."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from polyhop.csbm.model import CSBM
from polyhop.csbm.recipes import partners
from polyhop.csbm.resizing import with_hubs
from polyhop.dataset import MAX_CLASSES
from polyhop.errors import InputError
from polyhop.graph import Graph, GraphLike, as_graph
from polyhop.kernels.csr import CSR
from polyhop.propagation import aligned, propagate
from polyhop.propagation.inputs import check_one_order
from polyhop.types import Array

SCALING_ROUNDS = 20
SIGNIFICANT = 4
"""Standard errors by which the variance of the degrees must pass their mean to call for weights."""


@dataclass(frozen=True)
class Blocks:
    """Edges between labeled nodes, by class.

    Attributes
    ----------
    counts : (L,) array
        Labeled nodes.
    ends : (L, L) array
        Edges seen from each end, so that an edge within a class counts twice.
    degrees : (L,) array
        The mean degree of the labeled nodes, whoever their neighbours are.

    Examples
    --------
    >>> graph = Graph.from_edges([0, 1, 2, 2], [1, 2, 0, 3])
    >>> Blocks.count(graph, np.arange(4), np.array([0, 0, 0, 1])).connectivity.round(2)
    array([[1.  , 0.33],
           [0.33,  nan]])
    """

    counts: Array
    ends: Array
    degrees: Array

    @classmethod
    def count(cls, graph: Graph, rows: Array, codes: Array) -> "Blocks":
        """`graph` has no directions, loops or weights. Its nodes `rows` have the classes `codes`."""
        counts = np.bincount(codes)
        members = sp.csr_array((np.ones(len(rows)), (rows, codes)), shape=(graph.n_nodes, len(counts)))
        neighbors = graph.adjacency.take(rows).to_scipy(graph.n_nodes) @ members
        ends = (members[rows].T @ neighbors).toarray()
        return cls(counts, ends, np.bincount(codes, graph.degrees[rows]) / counts)

    @property
    def pairs(self) -> Array:
        """Ordered pairs of distinct labeled nodes."""
        return np.asarray(self.counts[:, None] * partners(self.counts))

    @property
    def connectivity(self) -> Array:
        """The share of pairs that are joined; NaN within a class of one."""
        pairs = self.pairs
        return np.asarray(np.divide(self.ends, pairs, out=np.full(pairs.shape, np.nan), where=pairs > 0))

    @property
    def n_edges(self) -> int:
        return int(self.ends.sum()) // 2

    @property
    def homophily(self) -> float:
        """The share of these edges that stay within a class; NaN if there are none."""
        return float(np.trace(self.ends) / self.ends.sum()) if self.n_edges else np.nan

    @property
    def adjusted_homophily(self) -> float:
        """`homophily` rescaled so that random mixing gives 0 and no mixing gives 1."""
        chance = float(np.sum((self.ends.sum(axis=0) / max(self.ends.sum(), 1)) ** 2))
        return (self.homophily - chance) / (1 - chance) if chance < 1 else np.nan


def skeleton(graph: Graph) -> Graph:
    """`graph` without directions, weights or loops."""
    A, positions = graph.adjacency, np.arange(graph.n_nodes)
    if not graph.directed and not A.diagonal_mask().any():
        return Graph.from_csr(CSR(A.indptr, A.indices))
    sources = np.repeat(positions, np.diff(A.indptr))
    apart = sources != A.indices
    return Graph.from_indices(sources[apart], A.indices[apart], None, positions)


def fit_csbm(graph: GraphLike, X: Any, y: Any, *, degree_weights: bool = True) -> CSBM:
    """The block model of a partly labeled graph, whose directions, weights and loops are left out.

    It has the graph's size, mean degree and class mixing. The labeled nodes are taken to be like the others.
    The classes are in sorted order, and ``origin["classes"]`` names them.

    Parameters
    ----------
    graph : Graph, or anything that `Graph` takes
    X : array, sparse matrix, numeric frame or None
        The features. Up to 256 of them are modelled as they are, given 20 labels for each. More are replaced
        by ``L - 1`` held-out ridge scores, so that the predicted error allows for learning from these labels.
    y : sequence or pandas series
        A class for each node. None, NaN, empty text and, among numbers, -1 mean unknown.
    degree_weights : bool
        Give the model the graph's spread of degrees, if that is wider than chance.

    Examples
    --------
    >>> data = CSBM.from_degree(20_000, degree=10, homophily=0.8, degree_exponent=3).sample(seed=0)
    >>> fitted = fit_csbm(data.graph, data.features, np.where(np.arange(20_000) % 2, data.labels, -1))
    >>> round(fitted.mean_degree), round(fitted.homophily, 1), fitted.max_degree > 200
    (10, 0.8, True)
    """
    from polyhop.csbm.fit_features import fit_features

    prepared = as_graph(graph, len(y) if hasattr(y, "__len__") else None)
    check_one_order(prepared, X, y=y)
    classes, rows, codes = _known(aligned(prepared, np.array(y, object) if isinstance(y, list) else y, "y"))
    model = fit_edges(skeleton(prepared), rows, codes, degree_weights)
    model = replace(model, origin={"classes": classes})
    if X is None or np.shape(X)[1:] == (0,):
        return model
    features = propagate(prepared, aligned(prepared, X), 0)
    centers, covariances = fit_features((features[:, None] if features.ndim == 1 else features)[rows], codes)
    return replace(model, centers=centers, covariance=covariances)


def _known(y: Any) -> tuple[list[str], Array, Array]:
    """The names of the classes, the labeled nodes, and their classes."""
    import pandas as pd

    if np.ndim(y) != 1 or not all(map(pd.api.types.is_scalar, np.asarray(y)[:100])):
        raise InputError("y must have one label for each node, not a row or a list of them.")
    labels = pd.Series(y).reset_index(drop=True).dropna()
    labels = labels[~labels.isin([-1, ""])]
    codes, classes = pd.factorize(labels, sort=True)
    if not 2 <= len(classes) <= min(MAX_CLASSES, len(labels) - 1):
        raise InputError(
            f"y has {len(classes):,} classes among {len(labels):,} labels. A block model needs 2 to "
            f"{MAX_CLASSES:,}, and more labels than classes. Is y a class, with -1 or None where unknown?"
        )
    return list(map(str, classes)), labels.index.to_numpy(), codes


def fit_edges(graph: Graph, rows: Array, codes: Array, degree_weights: bool) -> CSBM:
    """A model without features of `graph`, a `skeleton` whose nodes `rows` have the classes `codes`."""
    blocks = Blocks.count(graph, rows, codes)
    spare = np.round(np.cumsum(blocks.counts) / blocks.counts.sum() * (graph.n_nodes - blocks.counts.sum()))
    sizes = blocks.counts + np.diff(spare, prepend=0).astype(np.int64)
    model = CSBM(sizes, _connectivity(blocks, sizes, float(graph.degrees.mean())), np.zeros(len(sizes)))
    weights = _weights(np.diff(graph.adjacency.indptr), rows, codes, sizes) if degree_weights else None
    return model if weights is None else with_hubs(model, weights)


def _weights(degrees: Array, rows: Array, codes: Array, sizes: Array) -> Array | None:
    """Expected degrees, class by class; None if the degrees vary no more than Poisson counts do."""
    # Hubs are too few to trust a sample with. So every node's degree is used, and its class is taken to be
    # that of the labeled node of the same rank in degree.
    counts = np.bincount(codes)
    ranked = codes[np.lexsort((np.random.default_rng(0).random(len(rows)), degrees[rows]))]
    shown = np.argsort(ranked, kind="stable")
    copies = np.empty(len(rows), np.int64)
    ends = (np.arange(count + 1) * size // count for size, count in zip(sizes, counts, strict=True))
    copies[shown] = np.concatenate(list(map(np.diff, ends)))
    labels = np.repeat(ranked, copies)
    found = np.sort(degrees)[np.argsort(labels, kind="stable")]

    means = np.add.reduceat(found, np.cumsum(sizes) - sizes) / sizes
    offsets = found - np.repeat(means, sizes)
    variances = np.add.reduceat(offsets**2, np.cumsum(sizes) - sizes) / sizes
    if sizes @ variances <= sizes @ means * (1 + SIGNIFICANT * np.sqrt(2 / len(found))):
        return None
    # A count's variance is that of its expectation plus its mean, so only the excess belongs to the weights.
    shrink = np.sqrt((1 - means / variances.clip(1e-9)).clip(0))
    return np.asarray((np.repeat(means, sizes) + np.repeat(shrink, sizes) * offsets).clip(1e-6))


def _connectivity(blocks: Blocks, sizes: Array, degree: float) -> Array:
    """Few pairs are labeled at both ends, so their rates are smoothed, then scaled to the known degrees."""
    if not degree:
        return np.zeros(blocks.ends.shape)
    rates, within = np.empty(blocks.ends.shape), np.eye(len(sizes), dtype=bool)
    for part in within, ~within:  # Each estimate counts one edge more, at the rate of the level above it.
        ends, pairs = blocks.ends[part], blocks.pairs[part]
        pooled = (ends.sum() + 1) / (pairs.sum() + (sizes.sum() - 1) / degree)
        rates[part] = (ends + 1) / (pairs + 1 / pooled)
    wanted = (blocks.degrees * blocks.counts + degree) / (blocks.counts + 1)
    for _ in range(SCALING_ROUNDS):
        factors = np.sqrt(wanted / (partners(sizes) * rates).sum(axis=1))
        rates *= np.outer(factors, factors)
    rates *= degree / np.average((partners(sizes) * rates).sum(axis=1), weights=sizes)
    return rates.clip(max=1)
