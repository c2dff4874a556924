"""Exact expected walk counts for many classes, by Moebius inversion over the shapes of walks.

Counting a shape needs its nodes to be distinct. Inclusion-exclusion over the ways to merge them removes that
condition, and leaves small multigraphs whose vertices range freely over the classes. Each of those is a few
matrix products. The tables of multigraphs depend on the length of the walk alone.

Every edge brings a factor of the degree weight ``theta`` to each of its ends. So a free vertex with ``d``
ends stands for ``sums[d, b]``, the sum of ``theta^d`` over class ``b``, and a count from a given node is a
polynomial in its ``theta``. Results hold the coefficients on their first axis. If all weights are 1, `sums`
has the one row of class sizes, and that axis has length 1.
"""

import math
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np

from polyhop.types import Array

MAX_LENGTH = 8
"""The longest walk: its 687,078 merged shapes leave 19,790 terms, and each fits one 64-bit key."""
_BASE = MAX_LENGTH + 1
_NO_EDGE = _BASE**2


class Term(NamedTuple):
    """A multigraph, as ``(u, v, multiplicity)``, with the walk's marked vertices and the ends at each."""

    coefficient: float
    edges: tuple[tuple[int, int, int], ...]
    marks: tuple[int, ...]
    ends: list[int]


def end_counts(sums: Array, connectivity: Array, length: int) -> tuple[Array, Array]:
    """``W`` and ``Q``, as `polyhop.theory.walks.Walks.ends` defines them."""
    walks = _total(sums, connectivity, _terms(length, (0, length), closed=False), 2)
    return walks, _total(sums, connectivity, _terms(length, (0,), closed=True), 1)


def pair_counts(sums: Array, connectivity: Array, first: int, second: int) -> tuple[Array, Array]:
    """``T`` and ``R``, as `polyhop.theory.walks.Walks.pairs` defines them, for walks of these two lengths."""
    length = first + second
    walks = _total(sums, connectivity, _terms(length, (first, 0, length), closed=False), 3)
    return walks, _total(sums, connectivity, _terms(length, (first, 0), closed=True), 2)


def entries(sums: Array, connectivity: Array, length: int) -> Array:
    """``[d, e, a, b]``: the coefficient of ``theta_i^d theta_j^e`` in ``E (A^length)_ij``, for ``i != j``."""
    apart = [term for term in _terms(length, (0, length), closed=False) if term.marks[0] != term.marks[1]]
    return _total(sums, connectivity, apart, 2, given=2)


@cache
def _partitions(size: int) -> Array:
    """Every partition of ``range(size)``, as rows of group numbers in order of first appearance."""
    rows = [[0]]
    for _ in range(size - 1):
        rows = [[*row, group] for row in rows for group in range(max(row) + 2)]
    return np.array(rows, np.int8)


@cache
def _terms(length: int, marked: tuple[int, ...], closed: bool) -> list[Term]:
    """The multigraphs for walks of `length` steps, with equal ones added up, the smallest first."""
    shapes = _partitions(length + 1)
    shapes = shapes[(np.diff(shapes) != 0).all(axis=1) & ((shapes[:, -1] == 0) | (not closed))]
    if not len(shapes):
        return []
    digits = [_BASE] * len(marked) + [_NO_EDGE + 1] * length
    group_factor = np.array([1] + [(-1) ** size * math.factorial(size) for size in range(_BASE)])
    keys, coefficients = [], []
    for nodes in range(2, length + 2):
        chosen, merges = shapes[shapes.max(axis=1) == nodes - 1], _partitions(nodes)
        steps = _edge_codes(chosen)
        repeated = np.tril(steps[:, :, None] == steps[:, None, :], -1).any(axis=2)
        merged = merges[:, chosen]
        edges = np.sort(np.where(repeated, _NO_EDGE, _edge_codes(merged)))
        rows = np.concatenate([merged[..., marked], edges], axis=2).reshape(-1, len(digits))
        keys.append(np.ravel_multi_index(tuple(rows.T), digits))
        moebius = group_factor[(merges[:, :, None] == np.arange(nodes)).sum(axis=1)].prod(axis=1)
        coefficients.append(np.repeat(moebius, len(chosen)))
    distinct, which = np.unique(np.concatenate(keys), return_inverse=True)
    sums = np.bincount(which, np.concatenate(coefficients))
    table = np.transpose(np.unravel_index(distinct[sums != 0], digits)).tolist()
    terms = []
    for coefficient, row in zip(sums[sums != 0].tolist(), table, strict=True):
        counts = Counter(row[len(marked) :])
        multigraph = tuple(
            (code // _BASE, code % _BASE, times) for code, times in counts.items() if code != _NO_EDGE
        )
        ends = [0] * (1 + max(v for _, v, _ in multigraph))
        for u, v, times in multigraph:
            ends[u] += times
            ends[v] += times
        terms.append(Term(coefficient, multigraph, tuple(row[: len(marked)]), ends))
    return sorted(terms, key=lambda term: len(term.ends))


def _edge_codes(walks: Array) -> Array:
    tails, heads = walks[..., :-1], walks[..., 1:]
    return np.asarray(np.minimum(tails, heads) * _BASE + np.maximum(tails, heads))


def _total(sums: Array, connectivity: Array, terms: list[Term], rank: int, given: int = 1) -> Array:
    """The sum of `terms` by the class at each mark, if the first `given` marks are at given nodes."""
    powers = [connectivity**power for power in range(MAX_LENGTH + 1)]
    total, one = np.zeros((len(sums),) * given + (len(connectivity),) * rank), np.ones(len(connectivity))
    for term in terms:
        kept, fixed = list(dict.fromkeys(term.marks)), term.marks[:given]
        ends = term.ends if len(sums) > 1 else [0] * len(term.ends)
        weights = {vertex: one if vertex in fixed else sums[count] for vertex, count in enumerate(ends)}
        # Marks on one vertex select a diagonal of the total, of which einsum gives a writable view.
        diagonal = np.einsum(total[tuple(ends[v] for v in fixed)], term.marks, kept)
        diagonal += term.coefficient * _contract(term, kept, weights, powers)
    return total


def _contract(term: Term, kept: list[int], weights: dict[int, Array], powers: list[Array]) -> Array:
    """Sum a multigraph's weight over the classes of every vertex that is not `kept`."""
    links: dict[int, dict[int, Array]] = {vertex: {} for vertex in weights}
    for u, v, times in term.edges:
        if u == v:
            weights[u] = weights[u] * powers[times].diagonal()
        else:
            links[u][v] = links[v][u] = powers[times]

    # A vertex with one neighbour folds into its weight, and one with two into the link between them.
    free = [vertex for vertex in weights if vertex not in kept]
    while free and len(links[vertex := min(free, key=lambda v: len(links[v]))]) <= 2:
        free.remove(vertex)
        weight, around = weights.pop(vertex), links.pop(vertex)
        u, *others = around
        inward = links[u].pop(vertex)
        if not others:
            weights[u] = weights[u] * (inward @ weight)
            continue
        (v,) = others
        del links[v][vertex]
        path = (inward * weight) @ around[v]
        links[u][v] = path * links[u][v] if v in links[u] else path
        links[v][u] = links[u][v].T

    operands: list[object] = []
    for u, weight in weights.items():
        operands += [weight, [u]]
        operands += [part for v, link in links[u].items() if u < v for part in (link, [u, v])]
    classes = len(powers[0])
    plan = ("greedy", classes**4) if free and classes ** len(weights) > 20_000 else False
    return np.asarray(np.einsum(*operands, kept, optimize=plan))  # type: ignore[call-overload]
