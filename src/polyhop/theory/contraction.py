"""Exact expected walk counts for many classes, by Moebius inversion over the shapes of walks.

Counting a shape needs its nodes to be distinct. Inclusion-exclusion over the ways to merge them removes that
condition, and leaves small multigraphs whose vertices range freely over the classes. Each of those is a few
matrix products. The tables of multigraphs depend on the length of the walk alone.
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
    """A multigraph, as ``(u, v, multiplicity)``, with the vertices at the walk's marked positions."""

    coefficient: float
    edges: tuple[tuple[int, int, int], ...]
    marks: tuple[int, ...]


def end_counts(sizes: Array, connectivity: Array, length: int) -> tuple[Array, Array]:
    """``W`` and ``Q``, as `polyhop.theory.walks.end_counts` defines them."""
    walks = _total(sizes, connectivity, _terms(length, (0, length), closed=False), 2)
    closed = _total(sizes, connectivity, _terms(length, (0,), closed=True), 1)
    return walks / sizes[:, None], closed / sizes


def pair_counts(sizes: Array, connectivity: Array, depth: int) -> tuple[Array, Array]:
    """``T`` and ``R``, as `polyhop.theory.walks.pair_counts` defines them."""
    walks = _total(sizes, connectivity, _terms(2 * depth, (depth, 0, 2 * depth), closed=False), 3)
    closed = _total(sizes, connectivity, _terms(2 * depth, (depth, 0), closed=True), 2)
    return walks / sizes[:, None, None], closed / sizes[:, None]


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
        terms.append(Term(coefficient, multigraph, tuple(row[: len(marked)])))
    return sorted(terms, key=lambda term: max(edge[1] for edge in term.edges))


def _edge_codes(walks: Array) -> Array:
    tails, heads = walks[..., :-1], walks[..., 1:]
    return np.asarray(np.minimum(tails, heads) * _BASE + np.maximum(tails, heads))


def _total(sizes: Array, connectivity: Array, terms: list[Term], rank: int) -> Array:
    """The sum of `terms`, indexed by the class at each marked position."""
    powers = [connectivity**power for power in range(MAX_LENGTH + 1)]
    total = np.zeros((len(sizes),) * rank)
    for term in terms:
        kept = list(dict.fromkeys(term.marks))
        # Marks on one vertex select a diagonal of the total, of which einsum gives a writable view.
        diagonal = np.einsum(total, term.marks, kept)  # type: ignore[arg-type]
        diagonal += term.coefficient * _contract(term, kept, sizes, powers)
    return total


def _contract(term: Term, kept: list[int], sizes: Array, powers: list[Array]) -> Array:
    """Sum a multigraph's weight over the classes of every vertex that is not `kept`."""
    weights = {vertex: sizes for edge in term.edges for vertex in edge[:2]}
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
    worth_planning = bool(free) and len(sizes) ** len(weights) > 20_000
    plan = ("greedy", len(sizes) ** 4) if worth_planning else False
    return np.asarray(np.einsum(*operands, kept, optimize=plan))  # type: ignore[call-overload]
