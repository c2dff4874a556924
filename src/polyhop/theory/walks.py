"""Expected counts of walks for a polynomial of the adjacency matrix, by any of the three methods."""

import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from polyhop.csbm import CSBM
from polyhop.errors import InputError
from polyhop.theory import contraction, tree
from polyhop.theory.methods import check_cost
from polyhop.types import Array

MAX_COUNT = 1e240
"""Leaves room in floating point to multiply a count by two centers."""


@dataclass(frozen=True, eq=False)
class Walks:
    """Counts of walks in one model. A walk of length ``k`` counts ``coefficients[k]`` times.

    The counts are between *kinds* of node. A kind is a class, except that a node over twice as heavy as the
    rest of its class is a kind of its own: contraction adds and takes away its edges to itself, which would
    drown the others. Weights are scaled so that the largest of each kind is 1. A count from a node is a
    polynomial in that weight, with its coefficients on the first axis; equal weights have only the constant.

    Attributes
    ----------
    csbm : CSBM
    method : {"contraction", "shapes", "tree"}
    labels : (kinds,) array
        The class of each kind.
    connectivity : (kinds, kinds) array
        For the scaled weights.
    sums : (powers, kinds) array
        The sum of each power of the scaled weights, from the count of nodes up.
    """

    csbm: CSBM
    method: str
    labels: Array
    connectivity: Array
    sums: Array

    @classmethod
    def of(cls, csbm: CSBM, method: str, depth: int) -> "Walks":
        """For polynomials up to degree `depth`, and their squares."""
        weights, labels = csbm.weights, np.arange(csbm.n_classes)
        if weights.equal or not depth:
            sums, connectivity = 1.0 * csbm.sizes[None], csbm.mean_connectivity.copy()
        else:
            apart = (weights.largest > 2 * weights.second) & (csbm.sizes > 1)
            tops = np.r_[np.where(apart, weights.second, weights.largest), weights.largest[apart]]
            labels, kinds = np.r_[labels, labels[apart]], weights.labels.copy()
            kinds[weights.heaviest[apart]] = np.arange(csbm.n_classes, len(labels))
            scaled = weights.values / tops[kinds]
            sums = np.array([np.bincount(kinds, weights.counts * scaled**d) for d in range(4 * depth + 1)])
            connectivity = csbm.connectivity[np.ix_(labels, labels)] * np.outer(tops, tops)
        if method != "tree":
            # A kind of one node has no pair, and terms that only cancel would cost precision.
            connectivity[np.diag(sums[0] == 1)] = 0
        return cls(csbm, method, labels, connectivity, sums)

    def ends(self, coefficients: Array) -> tuple[Array, Array]:
        """From a node of kind `l`: ``W[:, l, b]`` walks end in kind `b`, and ``Q[:, l]`` at that node."""
        lengths = np.flatnonzero(coefficients[1:]) + 1
        if self.method == "tree" and len(lengths) > 1:  # Its time rises gently with the length.
            check_cost(self.csbm, self.method, lengths[-1] // 2, per_class=False, repeats=len(lengths) / 3)
        counts = (self._run("end_counts", length) for length in lengths.tolist())
        return self._sum(self._staying(2, coefficients[0]), coefficients[lengths], counts)

    def pairs(self, coefficients: Array) -> tuple[Array, Array]:
        """Ordered pairs of walks from one node of kind `l`.

        ``T[:, l, a, b]`` end in kinds `a` and `b`, and ``R[:, l, b]`` at one and the same node of kind `b`.
        """
        check_cost(self.csbm, self.method, len(coefficients) - 1, per_class=True)
        if self.method == "tree" and len(coefficients) > 1:
            factors, counts = [1.0], (self._run("pair_counts", terms) for terms in [coefficients])
            return self._sum(self._staying(3, 0), factors, counts)
        lengths = [pair for pair in combinations_with_replacement(np.flatnonzero(coefficients), 2) if pair[1]]
        factors = [coefficients[j] * coefficients[k] * (1 + (j < k)) for j, k in lengths]
        counts = (self._run("pair_counts", int(j), int(k)) for j, k in lengths)
        pairs, same_end = self._sum(self._staying(3, coefficients[0] ** 2), factors, counts)
        return (pairs + pairs.mT) / 2, same_end

    def entries(self, coefficients: Array) -> Array:
        """``[d, e, a, b]``: the coefficient of ``theta_i^d theta_j^e`` in the walks from `i` to `j`."""
        sums = self.sums[: 2 * len(coefficients) - 1]
        terms = [(factor, length) for length, factor in enumerate(coefficients) if factor and length]
        return np.asarray(
            sum(factor * contraction.entries(sums, self.connectivity, k) for factor, k in terms)
        )

    def _staying(self, rank: int, factor: float) -> list[Array]:
        """Both counts for the walk of length 0."""
        counts = [np.zeros((len(self.sums), *[len(self.labels)] * axes)) for axes in (rank, rank - 1)]
        for count in counts:
            count[0][np.diag_indices(len(self.labels), count.ndim - 1)] = factor
        return counts

    def _run(self, function: str, *steps: Any) -> tuple[Array, ...]:
        if self.method == "contraction":
            return tuple(getattr(contraction, function)(self.sums, self.connectivity, *steps))
        module = tree if self.method == "tree" else importlib.import_module("polyhop.theory.shapes")  # Numba
        return tuple(
            count[None] for count in getattr(module, function)(self.sums[0], self.connectivity, *steps)
        )

    def _sum(
        self, totals: list[Array], factors: Iterable[float], counts: Iterable[tuple[Array, ...]]
    ) -> tuple[Array, Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            for factor, both in zip(factors, counts, strict=True):
                for total, count in zip(totals, both, strict=True):
                    total += factor * count
        if not all((np.abs(total) < MAX_COUNT).all() for total in totals):
            raise InputError(
                f"At mean degree {self.csbm.mean_degree:.4g} the walk counts at this depth overflow floating "
                "point. Use a smaller depth, or theory.limit."
            )
        return totals[0], totals[1]
