"""An order of the rows in which neighbours come close together, so that their features are still cached.

Only the order in which rows are computed changes. No feature moves, and each row sums the same terms in the
same order, so results are identical to the bit. That is why the threads below may race: any order is right.
"""

from functools import partial

import numpy as np

from polyhop.kernels.csr import CSR
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import over_rows
from polyhop.types import Array

GROUPS = 255
"""Groups are numbered in one byte, so that the table of them stays in cache. Zero means none yet."""
SWEEPS = 3
VOTERS = 24
"""The neighbours that a node consults."""
LARGEST = 1 / 16
"""A group with more than this share of the nodes gets a weaker vote, so that none swallows the rest."""
SAMPLE = 4096
MIN_GAIN = 0.2
"""The share of edges that an order must bring close to be worth a second copy of the matrix."""
CACHE = 32 << 20
"""Features smaller than this, a usual last-level cache, are fast in any order."""
BREAK_EVEN = 1200
"""Bytes gathered per entry, over all hops, at which an order has saved what it cost."""


def waits_on_memory(matrix: CSR, row_bytes: int) -> bool:
    """Whether features of this width exceed the cache, and each row is read often enough to keep it there."""
    return matrix.n_rows * row_bytes > CACHE and len(matrix.indices) >= 6 * matrix.n_rows


def community_order(matrix: CSR) -> Array | None:
    """Rows grouped by label propagation from hubs, or None if their own order is about as good."""
    n = matrix.n_rows
    entries = np.linspace(0, len(matrix.indices) - 1, SAMPLE).astype(np.int64)
    rows, columns = np.searchsorted(matrix.indptr, entries, "right") - 1, matrix.indices[entries]
    close = np.mean(np.abs(rows - columns) < n * LARGEST / 2)
    if close > 1 - 2 * MIN_GAIN:
        return None

    groups = np.zeros(n, np.uint8)
    for group, hub in enumerate(np.argpartition(np.diff(matrix.indptr), -min(GROUPS, n))[-GROUPS:], 1):
        groups[matrix.indices[matrix.indptr[hub] : matrix.indptr[hub + 1]]] = group
    votes = np.full(GROUPS + 1, 4, np.int16)
    for _ in range(SWEEPS):
        votes[0] = 0
        sizes = np.sum(
            over_rows(partial(_vote, matrix.indptr, matrix.indices, votes, groups), matrix.indptr, 8), 0
        )
        votes[:] = np.where(sizes > n * LARGEST, 1, 4)

    small = sizes[groups[rows]] <= 2 * n * LARGEST
    if np.mean((groups[rows] == groups[columns]) & small) < close + MIN_GAIN:
        return None
    return np.argsort(groups, kind="stable").astype(np.int32)


@jit
def _vote(indptr: Array, indices: Array, votes: Array, groups: Array, start: int, stop: int) -> Array:
    """Move each node to the group with most votes among its neighbours, and count the groups' members."""
    tally, sizes = np.empty(GROUPS + 1, np.int16), np.zeros(GROUPS + 1, np.int64)
    for row in range(start, stop):
        for group in range(GROUPS + 1):
            tally[group] = 0
        best = (
            0  # Votes, then place (which breaks ties fairly), then group, packed so that max compares them.
        )
        first = indptr[row]
        for k in range(min(indptr[row + 1] - first, VOTERS)):
            group = groups[np.uint32(indices[np.uint64(first + k)])]
            tally[group] += votes[group]
            best = max(best, np.int64(tally[group]) << 16 | k << 8 | group)
        if best >> 16:
            groups[row] = best & 255
        sizes[groups[row]] += 1
    return sizes
