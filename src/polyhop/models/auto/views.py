"""The graph as the automatic model sees it: without directions and, if it has them, along each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from polyhop.graph import Graph, Operator
from polyhop.propagation import Engine
from polyhop.types import Array

LABELS_IN_REACH = 500
MIN_DEPTH, MAX_DEPTH = 3, 12
MAX_LABEL_DEPTH = 64
ONE_HOP = (0.0, 1.0)


class Views:
    """The float32 operators of one graph, by name.

    ``"both"`` is the ``gcn`` operator of the graph without its directions. ``"out"`` and ``"in"`` average
    over the neighbours along and against the edges.
    """

    def __init__(self, graph: Graph, engine: Engine) -> None:
        self.graph, self.engine = graph, engine
        self._operators: dict[str, Operator] = {}

    def __getitem__(self, view: str) -> Operator:
        view = "out" if view == "in" and not self.graph.directed else view
        if view not in self._operators:
            self._operators[view] = (
                self.engine.operator(self._undirected, "gcn")
                if view == "both"
                else self.engine.operator(self.graph, "rw", direction=view)
            )
        return self._operators[view]

    @cached_property
    def _undirected(self) -> Graph:
        if not self.graph.directed:
            return self.graph
        A = self.graph.to_scipy()
        return Graph(A.maximum(A.T))

    @property
    def directions(self) -> tuple[str, ...]:
        """The directions that differ on this graph; none if it has no edges."""
        if not len(self.graph.adjacency.indices):
            return ()
        return ("out", "in") if self.graph.directed else ("out",)

    def filter(self, view: str, values: Array, coefficients: Sequence[float] = ONE_HOP) -> Array:
        """``sum_k coefficients[k] S^k values``, for every copy at once."""
        flat = values.reshape(len(values), -1)
        return np.asarray(self.engine.polynomial(self[view], flat, coefficients)).reshape(values.shape)

    def degrees(self, direction: str) -> Array:
        """The number of neighbours of each node."""
        return np.diff(self[direction].matrix.indptr)

    def depth(self, known: int) -> int:
        """Hops within which a typical node has many labels: few on a dense graph, many on a sparse one."""
        n = self.graph.n_nodes
        degree = max(len(self._undirected.adjacency.indices) / n, 1.5)
        hops = np.ceil(np.log(LABELS_IN_REACH * n / known) / np.log(degree))
        return int(np.clip(hops, MIN_DEPTH, MAX_DEPTH))

    def label_depth(self, known: Array, least: int) -> int:
        """Hops after which the labels of the `known` nodes, a mask, reach hardly any more nodes."""
        reached = self.reach(known, least)
        for depth in range(least, MAX_LABEL_DEPTH):
            further = self.reach(reached, 1)
            if further.sum() <= 1.002 * reached.sum():
                return depth
            reached = further
        return MAX_LABEL_DEPTH

    def reach(self, sources: Array, depth: int) -> Array:
        """Whether each node is within `depth` hops of one of `sources`, a mask."""
        for _ in range(depth):
            if sources.all():
                break
            sources = sources | (self["both"] @ sources.astype(np.float32) > 0)
        return sources


def power(hops: int) -> tuple[float, ...]:
    """The coefficients of ``S^hops``."""
    return (0.0,) * hops + (1.0,)


def hops_away(hops: int, direction: str, directions: Sequence[str]) -> str:
    """A distance in words, with its direction if the graph has two."""
    way = {"out": "downstream", "in": "upstream"}[direction] if len(directions) > 1 else "away"
    return f"{hops} hop{'s' * (hops > 1)} {way}"
