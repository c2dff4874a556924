"""The sources of evidence on one graph. None of them reads a label."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.features import Block
from polyhop.models.auto import events
from polyhop.models.auto.kernels import Source
from polyhop.models.auto.links import AWAY, Links, degrees, rows_of
from polyhop.models.auto.spectra import embedding, leading_directions, unit_rows
from polyhop.models.blas import product
from polyhop.models.effects import AROUND, LABELS, WITHIN
from polyhop.models.problem import Problem
from polyhop.propagation import Engine
from polyhop.types import Array, Matrix

UNLIMITED = 1 << 30
"""The depth of the model that users get."""
RANK = 128
"""Directions of the features that go through deep hops. One hop, and a node's own row, take every column."""
LEADING = 32
FEW = 16
LABELS_IN_REACH = 500
MIN_HOPS, MAX_HOPS = 3, 12
FEW_WAYS = 5
"""With more ways than this, each takes only the leading directions of the features."""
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
    relations : tuple
    scales : dict
        By way, the distribution of its links' columns. The fit fills them in.
    """

    directed: bool
    weighted: bool
    hops: int
    center: Array
    directions: Array
    relations: tuple[events.Kind, ...] = ()
    scales: dict[str, events.Scale] = field(default_factory=dict)


class Evidence:
    """A problem's graph and features, whose `blocks` say which columns are of which kind.

    Without a `layout`, it is that of a fit. `in_days` says that the nodes' dates compare with those of links.
    """

    def __init__(
        self,
        problem: Problem,
        blocks: Sequence[Block],
        in_days: bool,
        engine: Engine,
        layout: Layout | None = None,
    ) -> None:
        self.graph, self.blocks, self.engine, relations = (
            problem.graph,
            blocks,
            engine,
            problem.given.relations,
        )
        self.X = None if problem.features is None else problem.features.astype(np.float32, copy=False)
        self.layout = layout = layout or self._layout(problem)
        self.links = Links(
            problem, events.matched(layout.relations, relations), layout.directed, in_days, engine
        )
        self.hop, self.problem = self.links.hop, problem
        self._smoothed, self._sources = cache(self._smooth), cache(self._list_sources)

    def _layout(self, problem: Problem) -> Layout:
        """`hops` is where a typical node has many labels in reach: few on a dense graph, many on a sparse."""
        graph, X = problem.graph, self.X
        n, entries = graph.n_nodes, len(graph.adjacency.indices) * (1 + graph.directed)
        reach = np.ceil(np.log(LABELS_IN_REACH * n / len(problem.target)) / np.log(max(entries / n, 1.5)))
        hops = int(np.clip(reach, MIN_HOPS, MAX_HOPS)) if entries else 0
        center, directions = np.empty(0, np.float32), np.empty((0, 0), np.float32)
        if X is not None:
            center = np.asarray(X.mean(axis=0, dtype=np.float64), np.float32)
            directions = leading_directions(X, center, RANK) if X.shape[1] > LEADING else directions
        kinds = tuple(map(events.Kind.of, problem.given.relations))
        return Layout(graph.directed, graph.weighted, hops, center, directions, kinds)

    @cached_property
    def patches(self) -> Array | None:
        return self.problem.patches(self.engine)

    def has_numbers(self, depth: int) -> bool:
        """Whether there are measurements for trees to split on."""
        described = depth and any(kind.encoder or kind.times for kind in self.layout.relations)
        return bool(described) or any(block.kind == "numbers" for block in self.blocks)

    def require(self, columns: int, reach: int) -> None:
        """Refuse a run, with scores of so many `columns` for each node, that the budget has no room for."""
        width = 0 if self.X is None else min(self.X.shape[1], RANK)
        ways = self.layout.directed + max(2 * len(self.layout.relations), 1)
        arrays = (10 if reach > 1 else 5) + 2 * ways
        cells = arrays * columns + 5 * width + FEW * self.layout.hops + 4 * RANK
        self.engine.budget.require(4 * self.graph.n_nodes * cells, "The automatic model", USE_LINEAR)

    def sources(self, depth: int) -> dict[str, Source]:
        """By name, the sources that reach no further than `depth` hops."""
        return self._sources(self.limit(depth))

    def limit(self, depth: int) -> int:
        """The least depth that gives the same evidence as `depth`."""
        if not self.layout.hops:
            return 0
        return depth if depth == UNLIMITED else min(depth, max(self.layout.hops, 4))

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
            named = {"reason": "{}", "names": partial(self._profile_names, depth)}
            add("profile", partial(self.profile, depth), curved=True, mixed_units=True, prior=0.3, **named)
        for way, summary in self.summaries.items() if depth else ():
            named = {"reason": "{}", "names": summary.names.copy}
            add(
                f"columns of links {way}", partial(getattr, summary, "table"), True, mixed_units=True, **named
            )
            if summary.counts is not None:
                name = f"categories of links {way}"
                add(name, partial(unit_rows, summary.counts), reason=_literal(name))
        if depth >= 2:
            if self.summaries:
                name = "columns of the neighbours' links"
                add(name, lambda: self._around_events, mixed_units=True, reason=name)
            add("links", lambda: unit_rows(self.links.seen.to_scipy()), tied=True)
            add("links, hubs discounted", lambda: unit_rows(self.links.smoothing.to_scipy()), tied=True)
            for way, P in list(self.links.ways.items())[1:]:
                add(f"links {way}", partial(rows_of, P), tied=True, reason=_literal(f"{LABELS} {way}"))
        if depth == UNLIMITED:
            add("position", lambda: self._position, curved=True, tied=True)
            add("position, coarse", lambda: unit_rows(self._position[:, :LEADING]), curved=True, tied=True)
            add("position, broad", self._broad_position, tied=True, prior=1.5)
        return found

    def _add_features(self, add: Callable[..., None], depth: int) -> None:
        X: Matrix = self.X
        reduced, hops = X.shape[1] > RANK, min(depth, self.layout.hops)
        own = {"linked": False, "reason": "{}", "names": lambda: self._origins, "rotated": True}
        around = own | {"linked": True, "reason": AROUND}
        add("own features", lambda: self.dense, curved=True, prior=2, **own)
        if X.shape[1] > 2 * LEADING:
            add("own features, leading", lambda: self.dense[:, :LEADING], **own)
        for block in self.blocks if reduced or len(self.blocks) > 1 else ():
            curved = block.kind == "numbers" and len(self.blocks) > 1
            named = own | {"names": partial(list, block.origins), "rotated": False}
            add(f"own {block.name}", partial(self.block, block), curved, **named)
        for way in self.links.ways if depth else ():
            named = around | {"reason": AROUND + _literal(f" {way}") * (way != AWAY)}
            add(f"features 1 hop {way}", partial(self._near, way), curved=way == AWAY, **named)
            if reduced and way == AWAY:
                add("every feature 1 hop away", lambda: (self.links.mean.to_scipy(), X), **around)
        if hops >= 2:
            add(
                f"features within {hops} hops",
                lambda: self._smoothed(hops)[0],
                True,
                prior=4,
                **own | {"linked": True, "reason": WITHIN},
            )
            named = own | {
                "linked": True,
                "reason": WITHIN,
                "rotated": False,
                "names": lambda: self._leading_names(FEW) * (hops - 1),
            }
            add(f"features at each of 2 to {hops} hops", lambda: self._smoothed(hops)[1], **named)

    @cached_property
    def _origins(self) -> list[str]:
        return [name for block in self.blocks for name in block.origins]

    def _leading_names(self, count: int) -> list[str]:
        """For the first columns of `dense`, the input that weighs most in each."""
        directions = self.layout.directions[:, :count]
        return (
            [self._origins[j] for j in abs(directions).argmax(axis=0)]
            if directions.size
            else self._origins[:count]
        )

    @cached_property
    def summaries(self) -> dict[str, events.Summary]:
        return events.summaries(self.links, self.layout.relations, self.layout.scales)

    @cached_property
    def _around_events(self) -> Array:
        return self.hop(self.links.mean, np.hstack([summary.table for summary in self.summaries.values()]))

    def block(self, block: Block) -> Matrix:
        """The encoded columns of one `block`: an array if they are numbers, or few."""
        X: Matrix = self.X
        part = X if block.stop - block.start == X.shape[1] else X[:, block.start : block.stop]
        return (
            part.toarray()
            if (block.kind == "numbers" or part.shape[1] <= LEADING) and sparse.issparse(part)
            else part
        )

    @cached_property
    def dense(self) -> Array:
        """The features, centred, in at most `RANK` columns. Among many, the leading ones come first."""
        X: Matrix = self.X
        center, directions = self.layout.center, self.layout.directions
        if directions.size:
            return np.asarray(product(X, directions) - center @ directions)
        return np.asarray((X.toarray() if sparse.issparse(X) else X) - center)

    def _near(self, way: str) -> Array:
        narrow = way != AWAY and len(self.links.ways) > FEW_WAYS
        return self.hop(self.links.ways[way], self.dense[:, :LEADING] if narrow else self.dense)

    def _smooth(self, hops: int) -> tuple[Array, Array]:
        """The sum of the hops of the features; and of their leading columns, each hop from the second."""
        hop, total, apart = self.dense, self.dense.copy(), []
        for _ in range(hops):
            total += (hop := self.hop(self.links.smoothing, hop))
            apart.append(hop[:, :FEW].copy())
        return total, np.hstack(apart[1:])

    @cached_property
    def _position(self) -> Array:
        return embedding(self.links.undirected, self.hop, self.links.mean)

    def _broad_position(self) -> Array:
        """The coarsest directions count most, as in a diffusion. It lets a handful of labels reach far."""
        leading = self._position[:, : 2 * LEADING]
        return np.asarray(unit_rows(leading / np.arange(4, 4 + leading.shape[1], dtype=np.float32)))

    @cached_property
    def _lengths(self) -> list[Array]:
        """The number of distinct words in each text, which scaling it to unit length hides."""
        return [(self.block(block) != 0).sum(axis=1) for block in self.blocks if block.kind == "words"]

    def profile(self, depth: int) -> Array:
        """The logs of a node's degrees and of the lengths of its texts, and their means around it."""
        sizes = self._lengths.copy()
        if depth and self.layout.hops:
            sizes += map(degrees, self.links.ways.values())
            sizes += [self.links.seen.degrees] * self.layout.weighted
        found = [np.log1p(np.reshape(sizes, (-1, self.graph.n_nodes)).T, dtype=np.float32, order="C")]
        for _ in range(min(depth - 1, 2) if self.layout.hops else 0):
            found.append(self.hop(self.links.mean, found[-1]))
        return np.hstack(found)

    def _profile_names(self, depth: int) -> list[str]:
        own = [
            f"length of {block.origins[0] if block.name != 'words' else 'word counts'}"
            for block in self.blocks
            if block.kind == "words"
        ]
        if depth and self.layout.hops:
            own += [f"number of links {way}".removesuffix(f" {AWAY}") for way in self.links.ways]
            own += ["weight of links"] * self.layout.weighted
        return own + [AROUND.format(name) for name in own] * (min(depth - 1, 2) if self.layout.hops else 0)

    def columns(self, depth: int) -> tuple[Array, list[str]]:
        """What trees may split on, with names: each number, the rest's leading directions, means around."""
        parts, names = [self.profile(depth)], self._profile_names(depth)
        if self.X is not None:
            count = LEADING if self.X.shape[1] <= LEADING else FEW
            for block in (block for block in self.blocks if block.kind == "numbers" and count == FEW):
                parts.append(self.block(block))
                names += block.origins
            parts.append(self.dense[:, :count])
            names += self._leading_names(count)
            for _ in range(min(depth, 2) if self.layout.hops else 0):
                parts.append(self.hop(self.links.mean, parts[-1]))
                names += map(AROUND.format, self._leading_names(count))
        for summary in self.summaries.values() if self.limit(depth) else ():
            parts.append(summary.table)
            names += summary.names
        if self.links.dates is not None and self.links.cutoffs is not None:
            watched = (self.links.cutoffs - self.links.dates).astype(np.float32)
            parts.append(np.resize(watched, (self.graph.n_nodes, 1)))
            names.append("time since its date")
        return np.hstack(parts), names

    def likeness(self) -> Array:
        """Unit rows whose inner products say how alike nodes are, by features, place and degree."""
        hops, ones = self.layout.hops, np.ones((self.graph.n_nodes, 1), np.float32)
        parts = [] if self.X is None else [unit_rows(self._smoothed(hops)[0] if hops > 1 else self.dense)]
        if hops:
            sizes = self.profile(3)
            sizes = (sizes - sizes.mean(axis=0)) / (sizes.std(axis=0) + 1e-6) / sizes.shape[1] ** 0.5
            parts += [
                0.45 * self._broad_position(),
                0.3 * self._position,
                0.3 * unit_rows(np.hstack([sizes, ones])),
            ]
        return np.asarray(unit_rows(np.hstack(parts or [ones])))


def _literal(text: str) -> str:
    """`text`, which may hold a user's names, as a template that has no field."""
    return text.replace("{", "{{").replace("}", "}}")
