"""Independent Bernoulli edges, written straight into sorted symmetric CSR.

The classes are cut into *bands* of consecutive nodes, so the adjacency matrix falls into *tiles* with one
edge probability each. The first pass draws the tiles on and above the diagonal by geometric skips, four bytes
to an edge. The second builds each band's rows from the tiles in its row and its column. Neither pass writes
outside one band, which keeps them in cache and lets threads share the work without locks. With degree
weights, `polyhop.csbm.thinning` makes the first pass.
"""

import math
from itertools import pairwise

import numpy as np

from polyhop.csbm import thinning
from polyhop.kernels.csr import CSR, offsets
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import over_rows, run_tasks
from polyhop.types import Array

MAX_BAND = 1 << 16
"""A position within a band takes 16 bits."""
TILE_WORK = 256
"""Nodes plus edges per tile that the width of the bands aims at."""
WEIGHTED_WORK = 64
"""Tiles with degree weights aim at this many times more, as each falls into many pairs of buckets."""
STREAM_WORK = 1 << 18
"""Edges plus tiles per random stream. The streams depend on the model alone, never on the threads."""


def band_counts(sizes: Array, edges: float, weighted: bool) -> Array:
    """The number of bands into which each class is cut, for a graph with about `edges` edges."""
    n = int(sizes.sum())
    work = TILE_WORK * (WEIGHTED_WORK if weighted else 1)
    width = min(MAX_BAND, math.ceil(n / math.sqrt(1 + (n + edges) / work)))
    return -(-sizes // width)


def draw_edges(
    sizes: Array, connectivity: Array, weights: Array | None, edges: float, seed: np.random.SeedSequence
) -> CSR:
    """Draw the adjacency matrix of a block model that has `edges` edges on average."""
    counts = band_counts(sizes, edges, weights is not None)
    labels = np.repeat(np.arange(len(sizes)), counts)
    rank = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    widths = sizes[labels] // counts[labels] + (rank < sizes[labels] % counts[labels])
    bands = len(widths)

    buckets = None if weights is None else thinning.sort_buckets(weights, widths, edges)
    totals, inside = (buckets.totals, buckets.inside) if buckets else (widths * 1.0, widths**2.0)
    expected = _expected_edges(totals, inside, labels, connectivity)
    # By Bernstein's inequality a band outgrows this room with probability below 1e-30.
    room = offsets(
        (expected + 12 * np.sqrt(expected) + 64).astype(np.int64) + (thinning.BATCH if buckets else 0)
    )
    pairs = np.empty((room[-1], 2), np.uint16)
    tiles = np.empty((bands, bands + 1), np.int64)

    stream_of_band = np.cumsum(expected + np.arange(bands, 0, -1)) // STREAM_WORK
    cuts = [0, *(np.flatnonzero(np.diff(stream_of_band)) + 1).tolist(), bands]

    def draw(task: tuple[np.random.SeedSequence, tuple[int, int]]) -> Array:
        stream, (start, stop) = task
        rng = np.random.Generator(np.random.SFC64(stream))
        job = rng, labels, connectivity, room, pairs, tiles, start, stop
        if buckets:
            thinning.draw_tiles(*job, buckets)
        else:
            _draw_tiles(*job, widths)
        return _count_entries(tiles, start, stop)

    streams = seed.spawn(len(cuts) - 1)
    entries = offsets(np.sum(run_tasks(draw, list(zip(streams, pairwise(cuts), strict=True))), axis=0))
    first = offsets(widths)
    indptr, indices = np.zeros(first[-1] + 1, np.int64), np.empty(entries[-1], np.int32)
    over_rows(
        lambda start, stop: _fill_rows(first, entries, pairs, tiles, indptr, indices, start, stop),
        entries + first + bands * np.arange(bands + 1),
        cost=4,
    )
    return CSR(indptr, indices, None)


@jit
def _expected_edges(totals: Array, inside: Array, labels: Array, connectivity: Array) -> Array:
    """At least the mean number of edges in each band's tiles on and above the diagonal."""
    expected = np.zeros(len(labels))
    for band in range(len(labels)):
        for other in range(band, len(labels)):
            pairs = inside[band] if other == band else totals[band] * totals[other]
            expected[band] += pairs * connectivity[labels[band], labels[other]]
    return expected


@jit
def _draw_tiles(
    rng: np.random.Generator,
    labels: Array,
    connectivity: Array,
    room: Array,
    pairs: Array,
    tiles: Array,
    start: int,
    stop: int,
    widths: Array,
) -> None:
    """Put the edges of tile ``(i, j)`` in ``pairs[tiles[i, j]:tiles[i, j + 1]]``, row by row."""
    for band in range(start, stop):
        at, end = room[band], room[band + 1]
        tiles[band, band] = at
        for other in range(band, len(widths)):
            chance = connectivity[labels[band], labels[other]]
            if chance > 0:
                # The whole part of an exponential of this mean is the number of misses before a hit.
                mean_skip = -1 / math.log1p(-chance)
                width, area = np.uint64(widths[other]), widths[band] * widths[other]
                cell, skip = -1, rng.standard_exponential() * mean_skip
                while skip < area - 1 - cell:
                    cell += int(skip) + 1
                    row, column = np.uint64(cell) // width, np.uint64(cell) % width
                    if at == end:
                        raise OverflowError("A band drew more edges than it has room for.")
                    pairs[at, 0], pairs[at, 1] = row, column
                    at += (other != band) | (column > row)
                    skip = rng.standard_exponential() * mean_skip
            tiles[band, other + 1] = at


@jit
def _count_entries(tiles: Array, start: int, stop: int) -> Array:
    """The matrix entries that the tiles of bands `start` to `stop` give each band."""
    entries = np.zeros(len(tiles), np.int64)
    for band in range(start, stop):
        for other in range(band, len(tiles)):
            entries[band] += tiles[band, other + 1] - tiles[band, other]
            entries[other] += tiles[band, other + 1] - tiles[band, other]
    return entries


@jit
def _fill_rows(
    first: Array,
    entries: Array,
    pairs: Array,
    tiles: Array,
    indptr: Array,
    indices: Array,
    start: int,
    stop: int,
) -> None:
    """Write the rows of bands `start` to `stop`. Taking the tiles from left to right sorts each row."""
    bands = len(first) - 1
    spans = np.empty((bands + 1, 4), np.int64)
    for band in range(start, stop):
        # The tile on the diagonal comes twice: first mirrored, like those above it in the band's column.
        used = 0
        for step in range(bands + 1):
            mirrored = step <= band
            other = step if mirrored else step - 1
            i, j = (other, band) if mirrored else (band, other)
            spans[used, 0], spans[used, 1] = tiles[i, j], tiles[i, j + 1]
            spans[used, 2], spans[used, 3] = mirrored, first[other]
            used += tiles[i, j] < tiles[i, j + 1]

        cursor = indptr[first[band] + 1 : first[band + 1] + 1]
        for span in range(used):
            side = np.uint64(spans[span, 2])
            for edge in range(np.uint64(spans[span, 0]), np.uint64(spans[span, 1])):
                cursor[pairs[edge, side]] += 1
        at = entries[band]
        for row in range(len(cursor)):
            cursor[row], at = at, at + cursor[row]
        # Each cursor starts where its row starts and stops where it ends, which is what indptr holds.
        for span in range(used):
            side, far, offset = np.uint64(spans[span, 2]), np.uint64(1 - spans[span, 2]), spans[span, 3]
            for edge in range(np.uint64(spans[span, 0]), np.uint64(spans[span, 1])):
                slot = cursor[pairs[edge, side]]
                cursor[pairs[edge, side]] = slot + 1
                indices[np.uint64(slot)] = offset + pairs[edge, far]
