"""From a list of edges, with its repeats, to an adjacency matrix."""

from dataclasses import dataclass

import numpy as np

from polyhop.errors import InputError
from polyhop.graph.ids import show
from polyhop.kernels.csr import CSR, offsets
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import run_tasks, thread_count
from polyhop.types import Array

MERGES = ("max", "sum", "mean")
CHUNK = 1 << 16
WEIGHT_RANGE = 1e-250, 1e250
"""Weights other than zero lie in this range, so that degrees and their inverses are finite."""


@dataclass(frozen=True)
class Merged:
    """How many of the given rows did not become an edge of their own."""

    repeated: int = 0
    """Rows with the source and target of another row."""
    mirrored: int = 0
    """Edges of an undirected graph that were named in both directions."""
    zeros: int = 0
    """Edges left out because their weight is zero."""


def first_bad_weight(weights: Array) -> int | None:
    """The position of the first weight that is negative, NaN or out of range."""
    low, high = WEIGHT_RANGE
    if not len(weights) or (low <= float(weights.min()) and float(weights.max()) <= high):
        return None
    weights = weights.astype(np.float64, copy=False)
    bad = ~((weights == 0) | ((weights >= low) & (weights <= high)))
    return int(bad.argmax()) if bad.any() else None


def weight_error(source: object, target: object, weight: float) -> InputError:
    return InputError(
        f"The edge from {show(source)} to {show(target)} has weight {weight:g}. A weight must be "
        + (
            "zero or between {:g} and {:g}".format(*WEIGHT_RANGE)
            if 0 < weight < np.inf
            else "finite and not negative"
        )
        + ". Correct it, or ignore the weights."
    )


def assemble(
    rows: Array, columns: Array, weights: Array | None, n: int, directed: bool, merge: str
) -> tuple[CSR, Merged]:
    """The adjacency matrix of edges between positions below `n`. Their order does not affect it."""
    keys = _keys(rows, columns, directed)
    if weights is None:
        _sort(keys)
        values = np.empty(0)
    else:
        keys, values = _sort_with(keys, weights)

    counts, indices = np.zeros(n, np.int64), np.empty(len(keys), np.int32)
    size, *merged = _merge(keys, values, merge == "max", merge == "mean", counts, indices)
    del keys
    unit = weights is None or bool((values[:size] == 1).all())
    matrix = CSR(offsets(counts), indices[:size], None if unit else values[:size])
    return matrix if directed else matrix.transposed(keep=True), Merged(*merged)


def _keys(rows: Array, columns: Array, directed: bool) -> Array:
    """A key for each edge: 31 bits of row, 31 of column, and one that tells whether the two were swapped."""
    keys = np.empty(len(rows), np.int64)

    def fill(start: int) -> None:
        part = slice(start, start + CHUNK)
        row, column = rows[part].astype(np.int64), columns[part].astype(np.int64)
        if directed:
            keys[part] = row << 32 | column << 1
        else:
            keys[part] = np.minimum(row, column) << 32 | np.maximum(row, column) << 1 | (row > column)

    run_tasks(fill, range(0, len(keys), CHUNK))
    return keys


def _sort(keys: Array) -> None:
    parts = [keys]
    while 2 * len(parts) <= thread_count() and len(parts[0]) > 1 << 19:
        run_tasks(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    run_tasks(lambda part: part.sort(), parts)


def _sort_with(keys: Array, weights: Array) -> tuple[Array, Array]:
    order = np.argsort(keys)
    keys, weights = keys[order], weights[order]
    # Rounding makes a sum of three or more depend on their order, so repeats are sorted by weight.
    same = keys[2:] == keys[:-2]
    if same.any():
        tied = np.flatnonzero(np.convolve(same, [True] * 3))
        weights[tied] = weights[tied][np.lexsort((weights[tied], keys[tied]))]
    return keys, weights


@jit
def _merge(
    keys: Array, values: Array, largest: bool, mean: bool, counts: Array, indices: Array
) -> tuple[int, int, int, int]:
    """Turn sorted keys into rows, packing the merged weights at the front of `values`."""
    size = repeated = mirrored = zeros = k = 0
    while k < len(keys):
        pair, first = keys[k] >> 1, k
        forward = backward = 0.0
        while k < len(keys) and keys[k] >> 1 == pair:
            weight = values[k] if len(values) else 1.0
            if keys[k] & 1:
                backward += weight
            else:
                forward += weight
            k += 1
        both = keys[first] != keys[k - 1]
        mirrored += both
        repeated += k - first - 1 - both
        weight = max(forward, backward) if largest else (forward + backward) / (2 if mean and both else 1)
        if weight == 0:
            zeros += 1
            continue
        counts[pair >> 31] += 1
        indices[size] = pair & 0x7FFFFFFF
        if len(values):
            values[size] = weight
        size += 1
    return size, repeated, mirrored, zeros
