"""The sources of evidence on one graph. None of them reads a label."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.features import Block
from polyhop.graph import Graph, Operator
from polyhop.kernels.csr import CSR
from polyhop.models.auto.kernels import Source
from polyhop.models.auto.spectra import embedding, leading_directions, unit_rows
from polyhop.models.blas import product
from polyhop.propagation import Engine
from polyhop.types import Array, Matrix, Sparse

UNLIMITED = 1 << 30
"""The depth of the model that users get."""
RANK = 128
"""Directions of the features that go through deep hops. One hop, and a node's own row, take every column."""
LEADING = 32
FEW = 16
LABELS_IN_REACH = 500
MIN_HOPS, MAX_HOPS = 3, 12
ONE_HOP = (0.0, 1.0)
USE_LINEAR = ", or use PolyGNN (--model linear), which needs less"
VARIANTS = ", curved", ", leading", ", hubs discounted", ", coarse", ", broad"
"""Endings of the names of sources that are other views of the same evidence."""


@dataclass(frozen=True)
class Layout:
    """What is fixed at fit time, so that any other graph gives the same sources.

    Attributes
    ----------
    directed, weighted : bool
    hops : int
        How far features are smoothed; 0 if the graph had no edges.
    center, directions : array
        The features are centred and, if there are more than `RANK`, projected on their leading `directions`.
    """

    directed: bool
    weighted: bool
    hops: int
    center: Array
    directions: Array

    @classmethod
    def of(cls, graph: Graph, X: Matrix | None, known: int) -> Layout:
        """`hops` is where a typical node has many labels in reach: few on a dense graph, many on a sparse."""
        n, entries = graph.n_nodes, len(graph.adjacency.indices) * (1 + graph.directed)
        reach = np.ceil(np.log(LABELS_IN_REACH * n / known) / np.log(max(entries / n, 1.5)))
        hops = int(np.clip(reach, MIN_HOPS, MAX_HOPS)) if entries else 0
        center, directions = np.empty(0, np.float32), np.empty((0, 0), np.float32)
        if X is not None:
            center = np.asarray(X.mean(axis=0, dtype=np.float64), np.float32)
            directions = leading_directions(X, center, RANK) if X.shape[1] > LEADING else directions
        return cls(graph.directed, graph.weighted, hops, center, directions)


class Evidence:
    """A graph and its encoded features `X`, whose `blocks` say which columns are of which kind."""

    def __init__(
        self, layout: Layout, graph: Graph, X: Matrix | None, blocks: Sequence[Block], engine: Engine
    ) -> None:
        self.layout, self.graph, self.blocks, self.engine = layout, graph, blocks, engine
        self.X = None if X is None else X.astype(np.float32, copy=False)
        self.has_numbers = any(block.kind == "numbers" for block in blocks)
        self._smoothed, self._sources = cache(self._smooth), cache(self._list_sources)

    def require(self, columns: int) -> None:
        """Refuse a run, with scores of so many `columns` for each node, that the budget has no room for."""
        width = 0 if self.X is None else min(self.X.shape[1], RANK)
        cells = (12 + 2 * self.layout.directed) * columns + 5 * width + FEW * self.layout.hops + 4 * RANK
        self.engine.budget.require(4 * self.graph.n_nodes * cells, "The automatic model", USE_LINEAR)

    def sources(self, depth: int) -> dict[str, Source]:
        """By name, the sources that reach no further than `depth` hops."""
        return self._sources(self.limit(depth))

    def limit(self, depth: int) -> int:
        """The least depth that gives the same evidence as `depth`."""
        return (
            0
            if not self.layout.hops
            else depth
            if depth == UNLIMITED
            else min(depth, max(self.layout.hops, 4))
        )

    def _list_sources(self, depth: int) -> dict[str, Source]:
        found: dict[str, Source] = {}

        def add(name: str, build: Callable[[], Matrix], curved: bool = False, **kind: Any) -> None:
            factors = cache(lambda: made if isinstance(made := build(), tuple) else (made,))
            found[name] = Source(factors, **kind)
            if curved:
                found[f"{name}, curved"] = Source(factors, radial=True, **kind)

        if self.X is not None:
            self._add_features(add, depth)
        if depth or self._lengths:
            add("profile", partial(self.profile, depth), curved=True, mixed_units=True, prior=0.3)
        if depth >= 2:
            add("links", lambda: unit_rows(self.undirected.to_scipy()), tied=True)
            add("links, hubs discounted", lambda: unit_rows(self.smoothing.to_scipy()), tied=True)
            for way, P in list(self.ways.items())[1:]:
                add(f"links {way}", partial(_unit_links, P), tied=True)
        if depth == UNLIMITED:
            add("position", lambda: self._position, curved=True, tied=True)
            add("position, coarse", lambda: unit_rows(self._position[:, :LEADING]), curved=True, tied=True)
            add("position, broad", self._broad_position, tied=True, prior=1.5)
        return found

    def _add_features(self, add: Callable[..., None], depth: int) -> None:
        X: Matrix = self.X
        reduced, hops = X.shape[1] > RANK, min(depth, self.layout.hops)
        add("own features", lambda: self.dense, curved=True, prior=2, linked=False)
        if X.shape[1] > 2 * LEADING:
            add("own features, leading", lambda: self.dense[:, :LEADING], linked=False)
        for block in self.blocks if reduced or len(self.blocks) > 1 else ():
            add(
                f"own {block.name}",
                partial(self.block, block),
                curved=block.kind == "numbers" and len(self.blocks) > 1,
                linked=False,
            )
        for way, P in self.ways.items() if depth else ():
            add(f"features 1 hop {way}", partial(self._near, way), curved=way == "away")
            if reduced and way == "away":
                add("every feature 1 hop away", lambda P=P: (P.to_scipy(), X))
        if hops >= 2:
            add(f"features within {hops} hops", lambda: self._smoothed(hops)[0], curved=True, prior=4)
            add(f"features at each of 2 to {hops} hops", lambda: self._smoothed(hops)[1])

    @cached_property
    def undirected(self) -> Graph:
        if not self.graph.directed:
            return self.graph
        A = self.graph.to_scipy()
        both = sparse.csr_array(A.maximum(A.T))
        return Graph.from_csr(CSR(both.indptr, both.indices, both.data if self.graph.weighted else None))

    @cached_property
    def smoothing(self) -> Operator:
        return self.engine.operator(self.undirected, "gcn")

    @cached_property
    def ways(self) -> dict[str, Operator]:
        """The mean over a node's neighbours: first over all of them, then along each direction."""
        found = {"away": self.engine.operator(self.undirected, "rw")}
        for way, direction in (("downstream", "out"), ("upstream", "in")) * self.layout.directed:
            found[way] = self.engine.operator(self.graph, "rw", direction=direction)
        return found

    def hop(self, S: Operator, values: Array, coefficients: Sequence[float] = ONE_HOP) -> Array:
        """A polynomial of `S` times `values`, which may have a fold axis."""
        flat = values.reshape(len(values), -1)
        return np.asarray(self.engine.polynomial(S, flat, coefficients)).reshape(values.shape)

    def block(self, block: Block) -> Matrix:
        """The encoded columns of one `block`: an array if they are numbers."""
        X: Matrix = self.X
        part = X if block.stop - block.start == X.shape[1] else X[:, block.start : block.stop]
        return part.toarray() if block.kind == "numbers" and sparse.issparse(part) else part

    @cached_property
    def dense(self) -> Array:
        """The features, centred, in at most `RANK` columns. Among many, the leading ones come first."""
        X: Matrix = self.X
        center, directions = self.layout.center, self.layout.directions
        if directions.size:
            return np.asarray(product(X, directions) - center @ directions)
        return np.asarray((X.toarray() if sparse.issparse(X) else X) - center)

    def _near(self, way: str) -> Array:
        return self.hop(self.ways[way], self.dense)

    def _smooth(self, hops: int) -> tuple[Array, Array]:
        """The sum of the hops of the features; and of their leading columns, each hop from the second."""
        hop, total, apart = self.dense, self.dense.copy(), []
        for _ in range(hops):
            total += (hop := self.hop(self.smoothing, hop))
            apart.append(hop[:, :FEW].copy())
        return total, np.hstack(apart[1:])

    @cached_property
    def _position(self) -> Array:
        return embedding(self.undirected, self.hop, self.ways["away"])

    def _broad_position(self) -> Array:
        """The coarsest directions count most, as in a diffusion. It lets a handful of labels reach far."""
        leading = self._position[:, : 2 * LEADING]
        return np.asarray(unit_rows(leading / np.arange(4, 4 + leading.shape[1], dtype=np.float32)))

    @cached_property
    def _lengths(self) -> list[Array]:
        """The number of distinct words in each text, which scaling it to unit length hides."""
        return [np.diff(self.block(block).indptr) for block in self.blocks if block.kind == "words"]

    def profile(self, depth: int) -> Array:
        """The logs of a node's degrees and of the lengths of its texts, and their means around it."""
        sizes = self._lengths.copy()
        if depth and self.layout.hops:
            sizes += [np.diff(P.matrix.indptr) for P in self.ways.values()]
            sizes += [self.undirected.degrees] * self.layout.weighted
        found = [np.log1p(np.reshape(sizes, (-1, self.graph.n_nodes)).T, dtype=np.float32, order="C")]
        for _ in range(min(depth - 1, 2) if self.layout.hops else 0):
            found.append(self.hop(self.ways["away"], found[-1]))
        return np.hstack(found)

    def columns(self, depth: int) -> Array:
        """What trees may split on: every number, the leading directions of the rest, and means around."""
        parts = [self.profile(depth)]
        if self.X is not None:
            narrow = self.X.shape[1] <= LEADING
            parts += [self.block(block) for block in self.blocks if block.kind == "numbers" and not narrow]
            parts.append(self.dense[:, : LEADING if narrow else FEW])
            for _ in range(min(depth, 2) if self.layout.hops else 0):
                parts.append(self.hop(self.ways["away"], parts[-1]))
        return np.hstack(parts)


def _unit_links(P: Operator) -> Sparse:
    return unit_rows(P.to_scipy())
