"""One kind of link, row by row as its table has it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from polyhop.graph.edges import Merged, assemble
from polyhop.kernels.csr import CSR
from polyhop.types import Array


@dataclass(frozen=True, eq=False)
class Relation:
    """The rows of one link table, or of one type in it. Repeated rows are events, and are all kept.

    Attributes
    ----------
    name : str
    sources : array
        Positions among the graph's nodes.
    targets : array
        The same or, if the relation leads to `things`, positions among those.
    directed : bool
    things : array or None
        The ids of what only links nodes, such as devices. They have no features, labels or predictions.
    weights : array or None
    columns : data frame or None
        Numbers, booleans and categories, a row for each link.
    times : dict
        Each column of dates, in days since 1970, with NaN for a gap.
    table : str
        The table that it came from, if that has several types.
    """

    name: str
    sources: Array
    targets: Array
    directed: bool = False
    things: Array | None = None
    weights: Array | None = None
    columns: Any = None
    times: dict[str, Array] = field(default_factory=dict)
    table: str = ""

    @property
    def node_ends(self) -> tuple[Array, ...]:
        """The ends that are positions among the nodes."""
        return (self.sources, self.targets) if self.things is None else (self.sources,)

    def take(self, rows: Array) -> Relation:
        """The relation of these rows."""
        return replace(
            self,
            sources=self.sources[rows],
            targets=self.targets[rows],
            weights=None if self.weights is None else self.weights[rows],
            columns=None if self.columns is None else self.columns.iloc[rows].reset_index(drop=True),
            times={name: days[rows] for name, days in self.times.items()},
        )

    def by_type(
        self, types: Sequence[str], codes: Array, first: Iterable[str] = ()
    ) -> list[tuple[Relation, Array]]:
        """A relation for each type, with its rows here. Those named `first` lead, even if they have no rows.

        `codes` are positions in `types`. Rows without a type, at -1, keep this relation's name.
        """
        found = [*types, self.name]
        names = list(dict.fromkeys([*first, *(found if -1 in codes else types)]))
        codes = np.array([names.index(name) if name in names else -1 for name in found])[codes]
        parts = {name: np.flatnonzero(codes == code) for code, name in enumerate(names)}
        return [(replace(self.take(rows), name=name, table=self.name), rows) for name, rows in parts.items()]


def are_bare(relations: Sequence[Relation]) -> bool:
    """Whether there is one kind of link, between nodes and without columns, so the adjacency says all."""
    first, *others = relations
    return first.things is None and first.columns is None and not (first.times or first.table or others)


def union(relations: Sequence[Relation], n: int, merge: str) -> tuple[CSR, bool, Merged]:
    """The adjacency of the relations between nodes, whether it is directed, and what was merged."""
    between = [relation for relation in relations if relation.things is None]
    directed = any(relation.directed for relation in between)
    parts: list[tuple[Any, Any, Any]] = [(own.sources, own.targets, own.weights) for own in between]
    if mixed := len({(own.directed, own.weights is None) for own in between}) > 1:
        # Each is first merged by its own rules, and then gives its entries as directed rows.
        weighted = any(own.weights is not None for own in between)
        for at, own in enumerate(between):
            A = assemble(*parts[at], n, own.directed, merge)[0].to_scipy(n).tocoo()
            parts[at] = A.row, A.col, A.data if weighted else None
    rows, columns, weights = (
        own[0] if len(own) == 1 or own[0] is None else np.concatenate(own)
        for own in zip(*parts or [(np.empty(0, np.int32), np.empty(0, np.int32), None)], strict=True)
    )
    adjacency, merged = assemble(rows, columns, weights, n, directed or mixed, merge)
    return adjacency, directed, Merged() if mixed else merged
