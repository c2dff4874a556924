"""The rows of a sparse matrix, cut into short segments for the GPU's kernel. This needs no GPU."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from polyhop.kernels.csr import offsets
from polyhop.types import Array

SEGMENT = 128
"""The most entries in a segment."""
WINDOW = 4096
"""Segments that are sorted by length together. They run at about one time, so their order is free."""
SEGMENT_BYTES = 16


@dataclass(frozen=True)
class Level:
    """The segments of one launch. A negative target ``t`` is row ``~t`` of the `n_partial` scratch rows."""

    starts: Any
    lengths: Any
    targets: Any
    n_partial: int


def schedule(indptr: Array, order: Array | None = None) -> list[Level]:
    """Cut rows, in the given order, into segments. A later level sums the scratch rows of the one before."""
    rows = np.arange(len(indptr) - 1) if order is None else order
    levels, firsts, sizes = [], indptr[rows], np.diff(indptr)[rows]
    while len(rows):
        counts = _counts(sizes)
        owner = np.repeat(np.arange(len(rows)), counts)
        skipped = SEGMENT * (np.arange(len(owner)) - offsets(counts)[owner])
        starts, lengths = firsts[owner] + skipped, np.minimum(SEGMENT, sizes[owner] - skipped)
        cut = counts[owner] > 1
        targets = np.where(cut, -np.cumsum(cut.astype(np.int64)), rows[owner])
        ranks = _longest_first(lengths)
        arrays = starts[ranks], lengths[ranks].astype(np.int32), targets[ranks].astype(np.int32)
        levels.append(Level(*arrays, int(cut.sum())))
        rows, sizes = rows[counts > 1], counts[counts > 1]
        firsts = offsets(sizes)
    return levels


def count(indptr: Array) -> tuple[int, int]:
    """The segments and the scratch rows in all levels of the schedule, without building it."""
    n, sizes, scratch = len(indptr) - 1, np.diff(indptr), 0
    while len(sizes := _counts(sizes[sizes > SEGMENT])):
        scratch += int(sizes.sum())
    return n + scratch, scratch


def _counts(sizes: Array) -> Array:
    return np.asarray(np.maximum(1, -(-sizes // SEGMENT)))


def _longest_first(lengths: Array) -> Array:
    """The order that sorts each window."""
    keys = np.pad((SEGMENT - lengths).astype(np.uint8), (0, -len(lengths) % WINDOW), constant_values=255)
    ranks = np.argsort(keys.reshape(-1, WINDOW), kind="stable") + np.arange(0, len(keys), WINDOW)[:, None]
    return ranks.ravel()[: len(lengths)]
