"""Which nodes are unlike every labeled one, and which are most worth labeling next."""

from __future__ import annotations

import numpy as np

from polyhop.models.auto.evidence import Evidence
from polyhop.models.blas import over_blocks
from polyhop.models.folds import stream
from polyhop.types import Array

NEAREST = 5
LABELS, POOL = 2000, 2500
"""Labeled nodes that a node is compared with, and unlabeled ones that stand for all."""
NOISE = 0.7
SHARPNESS = 3.5


def novelty(evidence: Evidence, labeled: Array) -> Array:
    """From 0 to 1, how far each node lies from the labeled ones that are most like it, itself apart."""
    Z, labeled = evidence.likeness(), _sample(labeled, 4 * LABELS, 11)
    known, count = Z[labeled], min(NEAREST, len(labeled) - 1)

    def block(rows: slice) -> Array:
        alike = Z[rows] @ known.T
        own = np.flatnonzero((labeled >= rows.start) & (labeled < rows.stop))
        alike[labeled[own] - rows.start, own] = -1
        return np.asarray(np.partition(alike, -count, axis=1)[:, -count:].mean(axis=1))

    return np.asarray((1 - np.concatenate(over_blocks(block, len(Z), 256))).clip(0, 1))


def suggest(evidence: Evidence, labeled: Array, open_nodes: Array, doubt: Array, count: int) -> Array:
    """Of `open_nodes`, in turn, the one whose label removes the most variance where there is `doubt`.

    The variance is that of a Gaussian process, so a node next to an earlier pick is worth little.
    """
    Z, labeled, degrees = evidence.likeness(), _sample(labeled, LABELS, 11), evidence.links.undirected.degrees
    size = max(POOL, 2 * count)
    judged = _sample(open_nodes, POOL, 12)
    chance = (1 + degrees[open_nodes]) * (doubt[open_nodes] + 1e-9)
    keys = stream(0, 13).exponential(size=len(open_nodes)) / chance
    pool = open_nodes[np.argsort(keys)[:size]]

    def kernel(first: Array, second: Array) -> Array:
        return np.asarray(np.exp(SHARPNESS * (Z[first] @ Z[second].T - 1)))

    root = np.linalg.inv(
        np.linalg.cholesky(kernel(labeled, labeled) + NOISE * np.eye(len(labeled), dtype="f4"))
    )
    of_pool, of_judged = (root @ kernel(labeled, nodes) for nodes in (pool, judged))
    among = kernel(pool, pool) - of_pool.T @ of_pool
    across = (kernel(pool, judged) - of_pool.T @ of_judged) * (doubt[judged] ** 0.5).astype(np.float32)
    picks: list[int] = []
    for _ in range(min(count, len(pool))):
        gains = np.einsum("ij,ij->i", across, across) / (among.diagonal() + NOISE) * doubt[pool] ** 0.5
        gains[picks] = -1
        picks.append(best := int(gains.argmax()))
        told = among[best] / (among[best, best] + NOISE)
        across -= np.outer(told, across[best])
        among -= np.outer(told, among[best])
    return np.asarray(pool[picks])


def _sample(nodes: Array, size: int, purpose: int) -> Array:
    return nodes if len(nodes) <= size else np.sort(stream(0, purpose).choice(nodes, size, replace=False))
