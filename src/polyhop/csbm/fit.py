"""Fit a contextual stochastic block model to a partly labeled graph."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from polyhop.csbm.model import CSBM
from polyhop.csbm.recipes import partners
from polyhop.graph import Graph
from polyhop.types import Array

SCALING_ROUNDS = 20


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


def fit_csbm(graph: Graph, blocks: Blocks, centers_gram: Array, noise_sq: float) -> CSBM:
    """The model with this graph's size, mean degree and class mixing, and these features.

    Signal and noise depend on the features only through the inner products of the class centers
    (`centers_gram`) and the total variance within classes (`noise_sq`). So the model has one feature per
    class, with the same of both.
    """
    spare = np.round(np.cumsum(blocks.counts) / blocks.counts.sum() * (graph.n_nodes - blocks.counts.sum()))
    sizes = blocks.counts + np.diff(spare, prepend=0).astype(np.int64)
    values, vectors = np.linalg.eigh(centers_gram)
    centers = vectors * np.sqrt(values.clip(0))
    connectivity = _connectivity(blocks, sizes, float(graph.degrees.mean()))
    return CSBM(sizes, connectivity, centers, np.sqrt(noise_sq / len(sizes)))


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
