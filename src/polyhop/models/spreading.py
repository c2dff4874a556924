"""Pass the labels that each fold shows along the edges."""

from collections.abc import Callable

import numpy as np

from polyhop.kernels.csr import CSR
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import run_tasks
from polyhop.models.folds import Folds
from polyhop.models.targets import CLASS
from polyhop.types import Array


def spread_labels(
    polynomial: Callable[[Array], Array], folds: Folds, means: Array, doubt: float = 0
) -> Array:
    """The mean of the labels that reach each node through a `polynomial`, less the fold's row of `means`.

    `doubt` is the mass of labels at which a node believes half of that. A node that none reaches gets zeros.
    """
    target, counted = folds.target, folds.target.kind != CLASS  # The shares of classes add up to the mass.
    seeds = np.zeros((target.n_nodes, len(folds), target.width + counted), np.float32)
    seeds[target.rows, :, : target.width] = folds.deviations(means) + means * folds.shown[:, :, None]
    seeds[target.rows, :, target.width :] = folds.shown[:, :, None]
    mass = polynomial(seeds.reshape(len(seeds), -1)).reshape(-1, *seeds.shape[1:])
    total = abs(mass[..., -1:]) if counted else (abs(mass) @ np.ones(target.width, np.float32))[..., None]
    found = mass[..., : target.width] - total * means
    found /= np.where(total > 0, total + np.float32(doubt), 1)
    return np.asarray(found)


def nearest_labels(adjacency: CSR, folds: Folds, means: Array) -> Array:
    """The mean of the labels that lie fewest hops from each node, however many that is, less the `means`."""
    target, deviations = folds.target, folds.deviations(means)
    found = np.zeros((target.n_nodes, len(folds), target.width), np.float32)
    found[target.rows] = deviations

    def fill(fold: int) -> None:
        _fill_outwards(adjacency.indptr, adjacency.indices, target.rows[folds.shown[:, fold]], found, fold)

    run_tasks(fill, range(len(folds)))
    return found


@jit
def _fill_outwards(indptr: Array, indices: Array, starts: Array, values: Array, fold: int) -> None:
    """Breadth first from `starts`: each node takes the mean of its neighbours that are one hop nearer."""
    distance, queue = np.full(len(values), -1, np.int32), np.empty(len(values), np.int32)
    total, end = np.empty(values.shape[2], np.float32), len(starts)
    for at in range(end):
        queue[at], distance[starts[at]] = starts[at], 0
    for at in range(len(values)):
        if at == end:
            break
        node, nearer = queue[at], 0
        total[:] = 0
        for entry in range(indptr[node], indptr[node + 1]):
            other = indices[entry]
            if distance[other] < 0:
                queue[end], distance[other] = other, distance[node] + 1
                end += 1
            elif distance[other] < distance[node]:
                nearer += 1
                for column in range(len(total)):
                    total[column] += values[other, fold, column]
        for column in range(len(total) if nearer else 0):
            values[node, fold, column] = total[column] / nearer
