"""Exact expected walk counts, by listing every shape of walk with every choice of classes.

A *shape* says which positions of a walk hold the same node. Its expected count is the product of the edge
probabilities over its distinct edges, times the ways to choose distinct nodes. Every term is positive, and
the cost does not depend on the class sizes, but it grows like ``L ** length``.
"""

import numpy as np

from polyhop.kernels.jit import jit
from polyhop.kernels.threads import run_tasks
from polyhop.types import Array


def end_counts(sizes: Array, connectivity: Array, length: int) -> tuple[Array, Array]:
    """``W`` and ``Q``, as `polyhop.theory.walks.Walks.ends` defines them."""
    walks, closed = _totals(sizes, connectivity, length, length // 2)
    return walks.sum(axis=1) / sizes[:, None], closed.sum(axis=1) / sizes


def pair_counts(sizes: Array, connectivity: Array, first: int, second: int) -> tuple[Array, Array]:
    """``T`` and ``R``, as `polyhop.theory.walks.Walks.pairs` defines them, for walks of these two lengths."""
    walks, closed = _totals(sizes, connectivity, first + second, first)
    return walks.transpose(1, 0, 2) / sizes[:, None, None], closed.T / sizes[:, None]


def _totals(sizes: Array, connectivity: Array, length: int, root: int) -> tuple[Array, Array]:
    """All walks by class at their start, at step `root` and at their end; closed ones by the first two."""
    parts = run_tasks(lambda label: _walks_from(label, sizes, connectivity, length, root), range(len(sizes)))
    totals = np.stack(parts)
    return totals[..., :-1], totals[..., -1]


@jit
def _walks_from(label: int, sizes: Array, connectivity: Array, length: int, root: int) -> Array:
    """Depth-first search. Each step goes to an earlier node of the walk, or to a new node of some class."""
    classes = len(sizes)
    totals, lost = np.zeros((classes, classes + 1)), np.zeros((classes, classes + 1))
    node = np.zeros(length + 1, np.int64)
    choice = np.full(length + 1, -1)
    seen = np.ones(length + 1, np.int64)
    weight = np.full(length + 1, sizes[label])
    class_of = np.full(length + 1, label)
    step = 1
    while step > 0:
        choice[step] += 1
        here, known = node[step - 1], seen[step - 1]
        if choice[step] == known + classes:
            choice[step] = -1
            step -= 1
            continue
        if choice[step] < known:
            there = choice[step]
            factor = 0.0 if there == here else connectivity[class_of[here], class_of[there]]
            for earlier in range(step - 1):
                if (1 << node[earlier] | 1 << node[earlier + 1]) == (1 << here | 1 << there):
                    factor = 1.0
        else:
            there = known
            class_of[there] = choice[step] - known
            unused = sizes[class_of[there]]
            for earlier in range(known):
                unused -= class_of[earlier] == class_of[there]
            factor = unused * connectivity[class_of[here], class_of[there]]
        if factor == 0:
            continue
        node[step], seen[step], weight[step] = there, max(known, there + 1), weight[step - 1] * factor
        if step < length:
            step += 1
            continue
        middle = class_of[node[root]]
        _add(totals, lost, middle, class_of[there], weight[step])
        if there == 0:
            _add(totals, lost, middle, classes, weight[step])
    return totals


@jit
def _add(totals: Array, lost: Array, row: int, column: int, term: float) -> None:
    """Kahan's summation: a variance is a small difference of these totals, so their last digits matter."""
    term += lost[row, column]
    total = totals[row, column] + term
    lost[row, column] = term - (total - totals[row, column])
    totals[row, column] = total
