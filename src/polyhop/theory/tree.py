"""Expected walk counts at any depth, in the limit of many nodes at fixed degrees.

A node's neighbourhood is then a Poisson branching tree. On it, the generating functions of closed walks and
of walks that end in each class obey ``g = 1 / (1 - z^2 sum g')`` and ``h = g (x + z sum h')``, where the sums
run over the children. Sums over Poisson many children have known cumulants, so the moments of `g` and `h`
close.
"""

import math
from collections.abc import Callable

import numpy as np

from polyhop.types import Array


def end_counts(sizes: Array, connectivity: Array, length: int) -> tuple[Array, Array]:
    """``W`` and ``Q``, as `polyhop.theory.walks.Walks.ends` defines them."""
    children, order = connectivity * sizes, length // 2
    classes, index = len(sizes), np.arange(order + 1)
    choose = np.array([[math.comb(n, k) for k in index] for n in range(2 * order + 2)], float)
    powers, sums = _closed_series(children, order, choose)

    # lift[q, l, r, j]: what the children's E g^j h gives to E g^r h, 2q + 1 orders of z higher.
    lift = np.zeros((order + 1, classes, order + 1, order + 1))
    for s in range(order + 1):
        weights = np.outer(choose[s : s + order + 1, s], choose[s, : s + 1])
        lift[s:, :, :, : s + 1] += np.einsum("rj,jql->qlrj", weights, sums[s::-1, : order + 1 - s])

    below: list[Array] = []
    for t in range(length + 1):
        needed = (length - t) // 2 + 1  # Higher powers of g reach only orders past the last.
        mixed = np.zeros((classes, needed, classes))
        if t % 2 == 0:
            np.einsum("lrl->rl", mixed)[...] = powers[1 : needed + 1, t // 2]
        for q, earlier in enumerate(below[::-2]):
            mixed += lift[q, :, :needed, : q + 1] @ earlier[:, : q + 1]
        below.append(np.tensordot(children, mixed, 1))
    return mixed[:, 0], powers[1, order] * (length % 2 == 0)


def _closed_series(children: Array, order: int, choose: Array) -> tuple[Array, Array]:
    """The coefficients of ``z^(2q)`` in ``E g^r`` and in ``E (sum g')^s``, as ``[r or s, q, class]``."""
    powers = np.zeros((order + 2, order + 1, len(children)))
    sums, cumulants = np.zeros_like(powers), np.zeros_like(powers)
    powers[:, 0] = sums[0, 0] = 1
    for q in range(order + 1):
        for s in range(1, q + 1):
            powers[:, q] += np.outer(choose[s - 1 : s + order + 1, s], sums[s, q - s])
        cumulants[:, q] = powers[:, q] @ children.T
        for s in range(1, order - q + 1):
            factors = choose[s - 1, :s], cumulants[1 : s + 1, : q + 1], sums[s - 1 :: -1, q::-1]
            sums[s, q] = np.einsum("j,jul,jul->l", *factors)
    return powers, sums


def pair_counts(sizes: Array, connectivity: Array, coefficients: Array) -> tuple[Array, Array]:
    """``T`` and ``R``, as `polyhop.theory.walks.Walks.pairs` defines them.

    This follows two copies of the generating functions, ``(g, h)`` in ``z`` and ``(g~, h~)`` in ``w``,
    through ``E exp(t g + u g~)`` times ``1``, ``h`` and ``h h~``. A series is a matrix, with a row for each
    monomial in ``(t, z)`` and a column for each in ``(u, w)``.
    """
    children, classes, depth = connectivity * sizes, len(sizes), len(coefficients) - 1
    basis = monomials(depth)
    times = _multiplication(basis)
    plain, raised = _lift(basis, 0), _lift(basis, 1)
    shift = np.array([[(i, p) == (j, q + 1) for j, q in basis] for i, p in basis], float)
    one = np.zeros_like(shift)
    one[0, 0] = 1

    moments = np.stack([one] * classes)
    single, same_end = np.zeros((2, classes, classes, *one.shape))
    double = np.zeros((classes, *single.shape))
    for _ in range(depth + 1):
        exponent, below, below_same, below_double = (
            np.tensordot(children, series, 1) for series in (moments - one, single, same_end, double)
        )
        for label in range(classes):
            generating = one
            for power in range(depth, 0, -1):
                generating = one + times(exponent[label], generating) / power
            step = shift @ times(generating, below[label])
            both = np.stack([times(row, below[label].mT) for row in below[label]]) + below_double[label]
            both = shift @ np.stack([times(generating, row) for row in both]) @ shift.T
            same = shift @ times(generating, below_same[label]) @ shift.T
            both[:, label] += step
            both[label] += step.mT
            for own in step[label], same[label], both[label, label]:
                own += generating
            moments[label] = plain @ generating @ plain.T
            single[label] = raised @ step @ plain.T
            same_end[label] = raised @ same @ raised.T
            double[label] = raised @ both @ raised.T
    mix = np.pad(coefficients, (0, len(basis) - depth - 1))  # The basis starts with the powers of z.
    return double @ mix @ mix, same_end @ mix @ mix


def monomials(depth: int) -> list[tuple[int, int]]:
    """The ``(i, p)`` for which ``t^i z^p`` can reach ``z^depth``, as each ``t`` will become ``z^2``."""
    return [(i, p) for i in range(depth // 2 + 1) for p in range(depth - 2 * i + 1)]


def _multiplication(basis: list[tuple[int, int]]) -> Callable[[Array, Array], Array]:
    """The truncated product of one series with a stack of them."""
    place = {monomial: index for index, monomial in enumerate(basis)}
    size = len(basis)
    # quotient[a, b]: the monomial that takes b to a, or a padding zero.
    quotient = np.array([[place.get((i - j, p - q), size) for j, q in basis] for i, p in basis])
    moves = [np.nonzero(quotient == row) for row in range(size)]

    def times(series: Array, stack: Array) -> Array:
        by_row = np.pad(series, ((0, 0), (0, 1)))[:, quotient.T]
        rows = np.ascontiguousarray(stack.reshape(-1, size, size).swapaxes(0, 1))
        product = np.zeros(rows.shape)
        for (targets, sources), factor in zip(moves, by_row, strict=True):
            product[targets] += (rows[sources].reshape(-1, size) @ factor).reshape(len(targets), -1, size)
        return product.swapaxes(0, 1).reshape(stack.shape)

    return times


def _lift(basis: list[tuple[int, int]], extra: int) -> Array:
    """From ``exp(t sum g')`` over the children to ``g^extra exp(t g)`` at their parent."""
    return np.array(
        [
            [
                math.prod(range(r + extra, r + extra + i)) / math.factorial(r) * (q == p + 2 * i)
                for i, p in basis
            ]
            for r, q in basis
        ]
    )
