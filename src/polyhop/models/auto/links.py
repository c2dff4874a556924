"""The ways from a node to its neighbours: along every link, each relation and each direction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from polyhop.graph import Graph, Operator
from polyhop.graph.relations import Relation
from polyhop.kernels.csr import CSR
from polyhop.models.auto.spectra import unit_rows
from polyhop.models.blas import as_operator
from polyhop.models.problem import Problem
from polyhop.propagation import Engine
from polyhop.types import Array, Sparse

ONE_HOP = (0.0, 1.0)
AWAY = "away"
MAX_PERIODS = 16
"""In order of time, a thing is seen as it was at this many dates at most."""


@dataclass(frozen=True)
class Through:
    """A weighted mean over the others that share a node's things: ``forth @ back``, less the diagonal."""

    forth: Operator
    back: Operator
    own: Array
    shared: Sparse
    """Nodes by things, where a node has company."""


Way = Operator | Through


class Links:
    """The operators of one problem. In order of time, a node's row has only the links that it may know of."""

    def __init__(
        self, problem: Problem, relations: Sequence[Relation], directed: bool, in_days: bool, engine: Engine
    ) -> None:
        self.graph, self.relations, self.directed, self.engine = problem.graph, relations, directed, engine
        self.dates, self.cutoffs, self.in_days = problem.dates, problem.cutoffs, in_days

    def hop(self, S: Way, values: Array, coefficients: Sequence[float] = ONE_HOP) -> Array:
        """A polynomial of `S` times `values`, which may have a fold axis. Through things, it is one step."""
        flat = values.reshape(len(values), -1)
        if isinstance(S, Through):
            return np.asarray(S.forth @ (S.back @ flat) - S.own[:, None] * flat).reshape(values.shape)
        return np.asarray(self.engine.polynomial(S, flat, coefficients)).reshape(values.shape)

    @cached_property
    def undirected(self) -> Graph:
        """Every link, of any date."""
        if not self.graph.directed:
            return self.graph
        A = self.graph.to_scipy()
        return _wrap(A.maximum(A.T), self.graph.weighted)

    @cached_property
    def seen(self) -> Graph:
        return self._known(self.undirected.to_scipy()) if self.cutoffs is not None else self.undirected

    @cached_property
    def smoothing(self) -> Operator:
        return self.engine.operator(self.seen, "gcn")

    @cached_property
    def mean(self) -> Operator:
        return self.engine.operator(self.seen, "rw")

    @cached_property
    def ways(self) -> dict[str, Way]:
        """Means over a node's neighbours: first over all of them, then by relation and direction."""
        found: dict[str, Way] = {AWAY: self.mean}
        if len(self.relations) > 1 or any(relation.things is not None for relation in self.relations):
            for relation in self.relations:
                for way, (rows, others, known) in self.ends(relation).items():
                    if relation.things is not None:
                        found[way] = self._through(relation, rows, others, known)
                    else:
                        weights = (
                            None
                            if relation.weights is None
                            else np.resize(relation.weights, len(rows))[known]
                        )
                        A = self._matrix(rows[known], others[known], weights)
                        found[way] = self.engine.operator(_wrap(A, weights is not None), "rw")
            return found
        for way, direction in (("downstream", "out"), ("upstream", "in")) * self.directed:
            if self.cutoffs is None:
                found[way] = self.engine.operator(self.graph, "rw", direction=direction)
            else:
                A = self.graph.to_scipy()
                found[way] = self.engine.operator(self._known(A if direction == "out" else A.T.tocsr()), "rw")
        return found

    def ends(self, relation: Relation) -> dict[str, tuple[Array, Array, Array]]:
        """For each way along a relation: the node of each link, its other end, and whether the node knows it.

        An undirected relation lists its links twice, once from each end.
        """
        sources, targets, name = relation.sources, relation.targets, relation.name
        if relation.things is not None:
            pairs = {f"through {name}": (sources, targets)}
        elif relation.directed:
            pairs = {f"along {name}": (sources, targets), f"against {name}": (targets, sources)}
        else:
            pairs = {f"by {name}": (np.r_[sources, targets], np.r_[targets, sources])}
        if self.cutoffs is None:
            return {way: (rows, others, np.ones(len(rows), bool)) for way, (rows, others) in pairs.items()}
        born = self._born(relation)
        return {
            way: (*ends, np.resize(born, len(ends[0])) <= self.cutoffs[ends[0]])
            for way, ends in pairs.items()
        }

    def _born(self, relation: Relation) -> Array:
        """When each link came to be: at its first time, and not before its nodes."""
        dates: Array = self.dates  # type: ignore[assignment]
        ends = [relation.sources] + [relation.targets] * (relation.things is None)
        times = [np.fmin.reduce(list(relation.times.values()))] if self.in_days and relation.times else []
        return np.asarray(np.fmax.reduce([*(dates[end] for end in ends), *times]))

    def _matrix(
        self, rows: Array, others: Array, weights: Array | None = None, width: int | None = None
    ) -> Sparse:
        n = self.graph.n_nodes
        values = np.ones(len(rows), bool) if weights is None else weights
        return sparse.csr_array((values, (rows, others)), shape=(n, n if width is None else width))

    def _known(self, A: Sparse) -> Graph:
        """`A` without the entries that its rows may not know of. A thing dates from its second node."""
        dates: Array = self.dates  # type: ignore[assignment]
        n, rows = len(dates), np.repeat(np.arange(A.shape[0]), np.diff(A.indptr))
        of_things = A.indptr[n] + np.lexsort([dates[A.indices[A.indptr[n] :]], rows[A.indptr[n] :]])
        second = dates[A.indices[of_things[A.indptr[n:-1] - A.indptr[n] + 1]]]
        limits = np.r_[self.cutoffs, np.full(len(second), np.inf)]
        kept = np.r_[dates, second][A.indices] <= limits[rows]
        direct = [relation for relation in self.relations if relation.things is None]
        if self.in_days and any(relation.times for relation in direct):
            ends = np.hstack(
                [[r.sources, r.targets] for r in direct] + [[r.targets, r.sources] for r in direct]
            )
            known = (
                np.tile(np.concatenate([self._born(relation) for relation in direct]), 2) <= limits[ends[0]]
            )
            kept &= self._matrix(*ends[:, known])[rows, A.indices] | (np.maximum(rows, A.indices) >= n)
        return _wrap(self._matrix(rows[kept], A.indices[kept], A.data[kept]), self.graph.weighted)

    def _through(self, relation: Relation, rows: Array, things: Array, known: Array) -> Through:
        """A thing with ``d`` other nodes has a say of ``d ** -0.5``, so that hubs count for little."""
        count = int(things.max(initial=0)) + 1
        seat, members, places = things, rows, things
        if self.cutoffs is not None:  # Each period gets its own copy of a thing, with the nodes of that date.
            ends = np.unique(self.cutoffs)
            ends = ends[:: -(len(ends) // MAX_PERIODS + 1)][::-1]
            seat = things.astype(np.int64) * len(ends) + np.searchsorted(ends, self.cutoffs[rows])
            copies, seat = np.unique(seat, return_inverse=True)
            first = things.astype(np.int64) * len(ends) + np.searchsorted(ends, self._born(relation))
            start, stop = np.searchsorted(copies, [first, (things.astype(np.int64) + 1) * len(ends)])
            members, count = rows.repeat(stop - start), len(copies)
            places = np.arange(len(members)) + np.repeat(stop - np.cumsum(stop - start), stop - start)
        back = self._matrix(members, places, width=count).astype(np.float32)
        others = back.sum(axis=0) - 1
        known = known & (others[seat] > 0)
        forth = self._matrix(rows[known], seat[known], width=count).astype(np.float32)
        forth.data = others[forth.indices] ** np.float32(-1.5)
        forth.data /= np.repeat(forth @ others, np.diff(forth.indptr))
        shared = self._matrix(rows[known], things[known], width=int(things.max(initial=0)) + 1)
        return Through(as_operator(forth), as_operator(back.T), forth.sum(axis=1), shared)


def rows_of(way: Way) -> Sparse:
    """Whom, or what, each node links to, in rows of length 1."""
    return unit_rows(way.shared if isinstance(way, Through) else way.to_scipy())


def degrees(way: Way) -> Array:
    """The neighbours of each node or, through things, a count in which hubs weigh little."""
    return (
        1 / np.where(way.own > 0, way.own, np.inf) if isinstance(way, Through) else np.diff(way.matrix.indptr)
    )


def _wrap(A: Sparse, weighted: bool) -> Graph:
    A = sparse.csr_array(A).sorted_indices()
    return Graph.from_csr(CSR(A.indptr, A.indices, A.data.astype(np.float64) if weighted else None))
