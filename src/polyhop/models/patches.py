"""Labels that come in pairs or patches are held out together.

A label whose neighbours are labeled too is easier to guess than a node that has none. So labels are merged
into ever larger patches, until a held-out patch sees as few labels around it as the unlabeled nodes do.
This is nearest-neighbour distance matching (Milà et al. 2022), on a graph.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from polyhop.graph import Graph, Operator
from polyhop.kernels.csr import CSR
from polyhop.models.folds import FOLDS, GROUPS, stream
from polyhop.propagation import Engine
from polyhop.types import Array, Sparse

REACH = (0, 1, 0.3, 0.1)
"""What a label counts for, at each number of hops."""
EXCESS, SURE = 1.25, 3.5
"""Labels are dealt one by one unless they see this many times more labels, by this many standard errors."""
QUANTILES = np.linspace(0.025, 0.975, 20)
MAX_PAIRS = 5_000_000
"""Pairs of labels with a neighbour in common that are formed, at most."""


def find_patches(graph: Graph, rows: Array, listed: int, engine: Engine) -> Array | None:
    """A patch number for each of the labeled `rows`; None if they lie like the other `listed` nodes."""
    others = np.delete(np.arange(listed), rows)
    if len(rows) < 2 * GROUPS or len(others) < 10 or not len(graph.adjacency.indices):
        return None
    ways = [engine.operator(graph, "rw")]  # A link between labels leaves one, so this screens both ways.

    def exposure(shown: Array, reach: tuple[float, ...] = REACH) -> Array:
        seeds = np.zeros((graph.n_nodes, shown.shape[1]), np.float32)
        seeds[rows] = shown
        return np.asarray(sum(engine.polynomial(S, seeds, reach) for S in ways))

    half = stream(0, 9).permutation(len(rows)) % 2 == 0
    near = exposure(half[:, None], REACH[:3])[:, 0]
    own, usual = near[rows[~half]], near[others]
    error = np.sqrt(own.var() / len(own) + usual.var() / len(usual))
    if own.mean() <= max(EXCESS * usual.mean(), usual.mean() + SURE * error):
        return None

    ways += [engine.operator(graph, "rw", direction="in")] if graph.directed else []
    floor = 0.05 * len(rows) / listed
    wanted = np.quantile(np.log(exposure(np.ones((len(rows), 1), bool))[others, 0] + floor), QUANTILES)

    def mismatch(patches: Array) -> float:
        fold = stream(0, 10).permutation(patches.max() + 1)[patches] % FOLDS
        seen = exposure(fold[:, None] != np.arange(FOLDS))[rows, fold]
        return float(abs(np.quantile(np.log(seen + floor), QUANTILES) - wanted).mean())

    levels = list(_merged(_affinity(ways, rows)))
    gaps = np.array([mismatch(patches) for patches in levels])
    return levels[int(np.argmax(gaps <= 1.1 * gaps.min() + 0.02))]


def _affinity(ways: list[Operator], rows: Array) -> Sparse:
    """How much of each other's neighbourhood two labeled nodes are, and how much of it they share."""
    own: list[CSR] = [S.matrix.take(rows) for S in ways]
    P: Sparse = sum(matrix.to_scipy(ways[0].n_columns, np.float32) for matrix in own)
    crowds = np.bincount(P.indices, minlength=P.shape[1]).astype(np.float64)
    order = np.argsort(crowds)
    shared = P[:, order[np.cumsum(crowds[order] ** 2) <= MAX_PAIRS]].sqrt()  # Hubs say the least.
    return P[:, rows] + P[:, rows].T + REACH[2] * (shared @ shared.T)


def _merged(affinity: Sparse) -> Iterator[Array]:
    """Ever coarser patches, from single labels on: each joins the one with which it has most in common."""
    from scipy.sparse.csgraph import connected_components

    patches = np.arange(affinity.shape[0])
    while True:
        yield patches
        size, sizes = affinity.shape[0], np.bincount(patches)
        affinity = sparse.csr_array(affinity - sparse.diags_array(affinity.diagonal()))
        affinity.eliminate_zeros()
        rows = np.repeat(np.arange(size), np.diff(affinity.indptr))
        order = np.lexsort([affinity.data / sizes[affinity.indices], rows])
        best = order[affinity.indptr[1:][np.diff(affinity.indptr) > 0] - 1]
        joins = sparse.csr_array((np.ones(len(best)), (rows[best], affinity.indices[best])), (size, size))
        count, parent = connected_components(joins, directed=False)
        if count == size or count < GROUPS:
            return
        members = sparse.csr_array((np.ones(size), (np.arange(size), parent)), (size, count))
        patches, affinity = parent[patches], members.T @ affinity @ members
