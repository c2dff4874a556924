"""The tiles of `polyhop.csbm.edges` for nodes with degree weights.

Each band sorts its nodes into *buckets* of similar weight. A pair of buckets is drawn by geometric skips at
the probability of its heaviest nodes, and each candidate so found is kept or dropped to leave it its own
probability. That is exact, and most are kept. No node leaves its band, so the weights may come in any order.
"""

import math
from typing import NamedTuple

import numpy as np

from polyhop.kernels.csr import offsets
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import over_rows
from polyhop.types import Array

FINER_FROM = (256, 8192)
"""Buckets are an octave wide, and half as wide from each of these numbers of edges per tile."""
MAX_BUCKETS = 80
LIGHT = 1 / 16
"""Weights below this share of their band's mean have too few edges to be worth parting."""
SURE = 64.0
"""The hazard of a certain edge: one that is missed with probability 1e-28."""
BATCH = 1024
"""Candidates are judged this many at a time, so that their reads from memory overlap."""
FEW_EDGES = 24
"""Up to this many edges are sorted by insertion."""

Tile = tuple[int, int, float]
"""The node of a tile's first row, that of its first column, and its connectivity."""


class Buckets(NamedTuple):
    """The nodes of each band, bucket by bucket from the heaviest down.

    Attributes
    ----------
    weights : (n,) array
        In the order of the nodes.
    codes : (n,) uint32 array
        In the order of the buckets: a node's position within its band, in the low 16 bits, and its weight
        as a share of its bucket's top, rounded down, in the high 16. One read gives both.
    counts : (bands,) array
        The buckets in each band.
    starts, tops : (bands, MAX_BUCKETS + 1) arrays
        Where each bucket starts in `codes`, and its largest weight.
    totals, covers, inside : (bands,) arrays
        The sum of the weights; the same with each raised to its bucket's top; and the sum of their products
        over ordered pairs of distinct nodes.
    """

    weights: Array
    codes: Array
    counts: Array
    starts: Array
    tops: Array
    totals: Array
    covers: Array
    inside: Array


def sort_buckets(weights: Array, widths: Array, edges: float) -> Buckets:
    """Sort `weights`, which fall into consecutive bands of these `widths`, for a graph of about `edges`."""
    # The bits of a float64 above the lowest 52 count its octaves.
    step_bits = 52 - sum(2 * edges / len(widths) ** 2 >= least for least in FINER_FROM)
    first, shape = offsets(widths), (len(widths), MAX_BUCKETS + 1)
    tables = np.zeros(len(widths), np.int64), np.zeros(shape, np.int64), np.zeros(shape)
    buckets = Buckets(weights, np.empty(len(weights), np.uint32), *tables, *np.zeros((3, len(widths))))
    over_rows(lambda start, stop: _sort_bands(buckets, first, step_bits, start, stop), first, cost=8)
    return buckets


@jit
def _sort_bands(buckets: Buckets, first: Array, step_bits: int, start: int, stop: int) -> None:
    weights, codes, counts, starts, tops, totals, covers, inside = buckets
    for band in range(start, stop):
        own, total, pairs, largest = weights[first[band] : first[band + 1]], 0.0, 0.0, 0.0
        for weight in own:
            total, pairs, largest = total + weight, pairs + 2 * total * weight, max(largest, weight)
        totals[band], inside[band] = total, pairs
        high, low = np.array([largest, LIGHT * total / len(own)]).view(np.int64)
        steps = np.minimum((high - np.maximum(own.view(np.int64), low)) >> step_bits, MAX_BUCKETS - 1)
        steps = steps.view(np.uint64)

        cursor, top = np.zeros(MAX_BUCKETS, np.int64), np.zeros(MAX_BUCKETS)
        for node in range(len(own)):
            cursor[steps[node]] += 1
            if own[node] > top[steps[node]]:
                top[steps[node]] = own[node]
        starts[band, 0] = first[band]
        for step in np.flatnonzero(cursor):
            bucket, size = counts[band], cursor[step]
            cursor[step], tops[band, bucket] = starts[band, bucket], top[step]
            starts[band, bucket + 1] = starts[band, bucket] + size
            covers[band] += size * top[step]
            counts[band] += 1
        for node in range(len(own)):
            at, share = cursor[steps[node]], min(int(own[node] / top[steps[node]] * 65536), 65535)
            codes[np.uint64(at)], cursor[steps[node]] = share << 16 | node, at + 1


@jit
def draw_tiles(
    rng: np.random.Generator,
    labels: Array,
    connectivity: Array,
    room: Array,
    pairs: Array,
    tiles: Array,
    start: int,
    stop: int,
    buckets: Buckets,
) -> None:
    """Put the edges of tile ``(i, j)`` in ``pairs[tiles[i, j]:tiles[i, j + 1]]``.

    Each pair of nodes has a stretch of a Poisson process, at least as long as its hazard ``-log(1 - p)``,
    and is joined if the first point there comes within the hazard. `wait` is the distance to the next point,
    so one subtraction passes a tile, a row of buckets or a pair of buckets that has none.
    """
    weights, codes, counts, starts, tops, _, covers, _ = buckets
    edges, spare = pairs.view(np.uint32).ravel(), np.empty(np.diff(room[start : stop + 1]).max(), np.uint32)
    found, points = np.empty((BATCH, 2), np.uint32), np.empty((BATCH, 2))
    wait = rng.standard_exponential()
    for band in range(start, stop):
        at, end = room[band], room[band + 1]
        tiles[band, band] = at
        for other in range(band, len(labels)):
            tiles[band, other + 1] = at
            rate = connectivity[labels[band], labels[other]]
            length = _stretch(rate * tops[band, 0] * tops[other, 0], rate * covers[band] * covers[other])
            if wait >= length:
                wait -= length
                continue
            used, tile = np.uint64(0), (starts[band, 0], starts[other, 0], rate)
            for a in range(counts[band]):
                top, height = rate * tops[band, a], starts[band, a + 1] - starts[band, a]
                length = _stretch(top * tops[other, 0], top * height * covers[other])
                if wait >= length:
                    wait -= length
                    continue
                for b in range(a if other == band else 0, counts[other]):
                    peak = top * tops[other, b]
                    length = _stretch(peak, peak) if peak < 0.1 else min(-math.log1p(-min(peak, 1.0)), SURE)
                    row_start, column_start = np.uint64(starts[band, a]), np.uint64(starts[other, b])
                    width = np.uint64(starts[other, b + 1]) - column_start
                    cell, area, scale = 0, height * np.int64(width), 1 / length
                    while wait * scale < area - cell:
                        skip = int(wait * scale)
                        row = row_start + np.uint64(cell + skip) // width
                        column = column_start + np.uint64(cell + skip) % width
                        found[used, 0], found[used, 1] = row, column
                        points[used, 0], points[used, 1] = wait - skip * length, peak
                        cell, used = cell + skip + 1, used + np.uint64(column > row)
                        wait = rng.standard_exponential()
                        if used == BATCH:
                            at = _keep(codes, found, points, BATCH, weights, tile, pairs, at, end)
                            used = np.uint64(0)
                    wait = max(wait - (area - cell) * length, 0.0)
                wait = rng.standard_exponential()  # One known to be below a bound is no longer exponential.
            wait = rng.standard_exponential()
            at = _keep(codes, found, points, int(np.int64(used)), weights, tile, pairs, at, end)
            tiles[band, other + 1] = at
            if at + BATCH > end:
                raise OverflowError("A band drew more edges than it has room for.")
            if at - tiles[band, other] <= FEW_EDGES:
                _insertion_sort(edges, tiles[band, other], at)
            else:
                _sort_digit(edges[tiles[band, other] : at], spare, 0)
                _sort_digit(spare[: at - tiles[band, other]], edges[tiles[band, other] :], 9)


@jit
def _stretch(peak: float, total: float) -> float:
    """At least the hazard of pairs whose probabilities reach `peak` and add up to `total`."""
    return total / (1 - peak) if peak < 1 else math.inf


@jit
def _keep(
    codes: Array,
    found: Array,
    points: Array,
    used: int,
    weights: Array,
    tile: Tile,
    pairs: Array,
    at: int,
    end: int,
) -> int:
    """Write to `pairs`, from `at` on, those of `used` candidates whose point is within their own hazard.

    `found` has their two places in `codes`, and `points` the depth of the point and the buckets' peak.
    """
    first_row, first_column, rate = tile
    for index in range(min(used, end - at)):
        first, second = codes[found[index, 0]], codes[found[index, 1]]
        row, column, depth, unit = first & 0xFFFF, second & 0xFFFF, points[index, 0], points[index, 1] / 2**32
        # The test is 1 - exp(-depth) < p. A bound on either side of each settles nearly every case.
        kept = depth < unit * ((first >> 16) * (second >> 16)) * (1 + depth / 2)
        if kept != (depth * (1 - depth / 2) < unit * (((first >> 16) + 1) * ((second >> 16) + 1))):
            kept = -math.expm1(-depth) < rate * weights[first_row + row] * weights[first_column + column]
        if first_row == first_column:
            row, column = min(row, column), max(row, column)
        pairs[np.uint64(at), 0], pairs[np.uint64(at), 1] = row, column
        at += kept
    return at


@jit
def _insertion_sort(edges: Array, start: int, stop: int) -> None:
    for at in range(start + 1, stop):
        edge = edges[at]
        while at > start and _key(edges[at - 1]) > _key(edge):
            edges[at], at = edges[at - 1], at - 1
        edges[at] = edge


@jit
def _sort_digit(edges: Array, out: Array, shift: int) -> None:
    """A stable counting sort on nine bits of the key."""
    cursor, total = np.zeros(512, np.uint32), 0
    for at in range(len(edges)):
        cursor[_key(edges[at]) >> shift & 511] += 1
    for digit in range(len(cursor)):
        cursor[digit], total = total, total + cursor[digit]
    for at in range(len(edges)):
        digit = _key(edges[at]) >> shift & 511
        slot = cursor[digit]
        out[slot], cursor[digit] = edges[at], slot + 1


@jit
def _key(edge: int) -> int:
    """Row plus column. Sorting by it puts the edges of each row in order, and those of each column too."""
    return (edge >> 16) + (edge & 0xFFFF)
