"""From a table of edges to numbered endpoints and weights, and from those to a graph."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.graph.ids import number
from polyhop.graph.relations import Relation
from polyhop.guess import ends as guess
from polyhop.guess.keys import AreNodes
from polyhop.guess.names import MAX_COMPARED, near_duplicates
from polyhop.guess.values import Parser
from polyhop.io.edge_columns import described
from polyhop.io.numbering import factorize, renumber
from polyhop.tables.ids import WITH_POINT, as_integers, id_values, missing_id
from polyhop.tables.table import (
    TEXT,
    Column,
    Table,
    as_array,
    as_text,
    every,
    first,
    is_encoded,
    matches,
    normalized,
)
from polyhop.tables.wording import counted, quoted
from polyhop.types import Array


class Link(NamedTuple):
    """A relation, and the place of each of its rows in its source."""

    relation: Relation
    where: Callable[[int], str]


@dataclass(frozen=True)
class Edges:
    """Edges as they were listed, before they meet the node table."""

    name: str
    ids: Column
    """The distinct ids, integers or text. The ends of the `links` are positions among them."""
    links: Sequence[Link] = ()
    ordered: bool = False
    """Whether the source lists its nodes, so that the order of `ids` is to be kept."""
    numbered: bool = False
    """Whether the source is a matrix, whose nodes have numbers but no names."""
    nodes: Table | None = None
    """What a graph file says of its nodes; and a benchmark file's arrays."""
    features: Any = None
    labels: Array | None = None
    graph: Graph | None = None
    """The edges, if they came as a graph. They are listed only if the nodes have to be rearranged."""
    relation: str = "edges"
    """What that graph is called among other sources."""

    def spelled_out(self, directed: bool | None = None) -> "Edges":
        """These edges with `links` in place of a `graph`, and `directed` if that is given."""
        if (graph := self.graph) is None:
            return self
        directed, relations = graph.directed if directed is None else directed, graph.relations
        if not relations:
            matrix = graph.adjacency
            sources = np.repeat(np.arange(matrix.n_rows, dtype=np.int32), np.diff(matrix.indptr))
            kept = slice(None) if directed or graph.directed else sources <= matrix.indices
            weights = None if matrix.values is None else matrix.values[kept]
            relations = (
                Relation(self.relation, sources[kept], matrix.indices[kept], directed, None, weights),
            )
        elif directed != graph.directed:
            relations = tuple(replace(own, directed=directed and own.things is None) for own in relations)
        return replace(self, links=[Link(own, lambda _: self.name) for own in relations], graph=None)

    def renumbered(self, ids: Column, positions: Array) -> "Edges":
        """These edges over other `ids`, given the position of each of their own ids there."""
        edges, links = self.spelled_out(), []
        for relation, where in edges.links:
            ends = [renumber(end, positions) for end in relation.node_ends]
            targets = ends[1] if relation.things is None else relation.targets
            links.append(Link(replace(relation, sources=ends[0], targets=targets), where))
        return replace(edges, ids=ids, links=links)

    def to_graph(self, ids: Array, merge: str, notes: list[str]) -> Graph:
        """The graph on `ids`."""
        if (graph := self.graph) is not None and graph.n_nodes == len(ids):
            return Graph.from_csr(graph.adjacency, ids, graph.directed).with_relations(graph.relations)
        relations = [link.relation for link in self.spelled_out().links]
        graph = Graph.from_relations(relations, ids, merge)
        repeated, mirrored, zeros = astuple(graph.merged)
        weighted = any(own.weights is not None and own.things is None for own in relations)
        events = "; each row still counts as an event" * bool(graph.relations)
        if repeated:
            notes.append(
                f"Merged {counted(repeated, 'repeated edge')}{', adding the weights' * weighted}{events}."
            )
        if mirrored:
            rule = f", with the {merge} of the two weights" * weighted
            notes.append(f"Merged {counted(mirrored, 'edge')} listed in both directions{rule}{events}.")
        if zeros:
            notes.append(f"Left out {counted(zeros, 'edge')} of weight zero.")
        return graph


def edges_from_table(
    table: Table, are_nodes: AreNodes | None, labels: Collection[str], notes: list[str]
) -> Edges:
    """Find the ends, weights, types and further columns, and number the ends.

    `are_nodes` searches the node table, if there is one. `labels` are the names of the label columns.
    """
    if len(table) == 0:
        raise InputError(f"{table.name} has no edges. Export it again.")
    plan, ends = table.plan, guess.endpoints(table, are_nodes)
    plan.source, plan.target = map(table.reference, ends)
    marked = any(str(table.head(i)[0]).lower() == "directed" for i in table.search("type"))
    if marked and plan.directed is None and table.saved.directed is None:
        notes.append(f"{table.name}: the edges are marked Directed; `directed=True` keeps their direction.")
    plan.directed = bool(table.saved.directed if plan.directed is None else plan.directed)
    source, target = (quoted(table.names[end]) for end in ends)
    way = "edges run from {} to {}" if plan.directed else "undirected edges join {} and {}"
    weights = read_weights(table, ends, way.format(source, target), notes)
    ids, (sources, targets) = _number(table, ends, are_nodes is None, notes)
    relation = Relation(plan.name or "edges", sources, targets, plan.directed, weights=weights)
    return Edges(table.name, ids, _links(relation, table, ends, labels, notes))


def attributed_links(
    table: Table, sources: Array, targets: Array, types: dict[str, str], notes: list[str]
) -> list[Link]:
    """The links of a graph that lists its nodes, from a table of the ends and attributes of its edges."""
    plan = table.plan
    plan.types = {name: kind for name, kind in types.items() if table.search(name)}
    weights = read_weights(table, (0, 1), "un" * (not plan.directed) + "directed edges", notes, gap=1)
    relation = Relation(plan.name or "edges", sources, targets, bool(plan.directed), weights=weights)
    links = _links(relation, table, (0, 1), (), notes) if len(table) else [Link(relation, table.where)]
    plan.relations = dict.fromkeys((link.relation.name for link in links), "")
    return links


def _links(
    relation: Relation, table: Table, ends: tuple[int, int], labels: Collection[str], notes: list[str]
) -> list[Link]:
    """The rows of `table`, whose ends and weights are in `relation`, by type and with their columns."""
    place = replace(table, columns=[]).where  # It must not keep the table in memory.

    def where(rows: Array | None) -> Callable[[int], str]:
        return place if rows is None else lambda row: place(int(rows[row]))

    return [Link(own, where(rows)) for own, rows in described(relation, table, ends, labels, notes)]


def read_weights(
    table: Table, ends: tuple[int, int], way: str, notes: list[str], gap: float | None = None
) -> Array | None:
    """The weights, if there are any: each finite and not negative. An empty cell stands for `gap`."""
    column = guess.weight_column(table, ends) if len(table) else None
    table.plan.weighted = column is not None
    if column is None:
        notes.append(f"{table.name}: {way}, without weights.")
        return None
    table.plan.weight, name = table.reference(column), quoted(table.names[column])
    parsed = Parser(table).require(column)
    notes.append(f"{table.name}: {way}, weighted by {name}.")
    if parsed.remark:
        notes.append(f"{table.name}: read {name} {parsed.remark}.")
    cells = table.columns[column]
    weights = parsed.array if gap is None else np.where(as_array(pc.is_null(cells)), gap, parsed.array)
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1].tolist():
        source, target = (quoted(table.columns[end][row]) for end in ends)
        raise InputError(
            f"{table.where(row, column)}: the edge from {source} to {target} has "
            + (f"the weight {quoted(cells[row])}" if cells[row].is_valid else "no weight")
            + ". A weight must be a finite number, not negative. Correct it, or ignore weights with "
            "`weighted=False`."
        )
    return weights


def _number(table: Table, ends: tuple[int, int], alone: bool, notes: list[str]) -> tuple[Column, list[Array]]:
    """The distinct ids, and each end as positions. `alone`: no node table says if ``7.0`` is ``7``."""
    columns = [table.columns[end] for end in ends]
    if all(map(is_encoded, columns)):
        ids, codes = columns[0].dictionary, [column.indices.to_numpy() for column in columns]
    elif TEXT in ((columns := [id_values(table, end) for end in ends])[0].type, columns[1].type):
        ids, codes = factorize([column.cast(TEXT) for column in columns])
    else:
        numbers, *codes = number(*map(as_array, columns))
        return pa.array(numbers), [side.astype(np.int32, copy=False) for side in codes]
    tidy = as_text(ids, trim=not table.typed)  # The distinct ids, rather than every row.
    if (blank := first(pc.is_null(tidy))) is not None:
        side = 0 if blank in codes[0] else 1
        raise missing_id(table, int(np.argmax(codes[side] == blank)), ends[side])
    if alone and not table.typed:
        # A whole column such as 7.0, 8.0 has passed through floats, unless some id has a fraction.
        pointed = [
            side for side in codes if all(every(tidy.take(own), WITH_POINT) for own in (side[:99], side))
        ]
        if pointed and first(matches(tidy, r"-?\d+\.\d*[1-9]\d*")) is None:
            notes.append(f"{table.name}: read ids such as {quoted(tidy[pointed[0][0]])} as whole numbers.")
            tidy = pc.replace_substring_regex(tidy, WITH_POINT, r"\1")
        composed = normalized(tidy)
        if composed is not tidy and pc.count_distinct(composed) != pc.count_distinct(tidy):
            notes.append(f"{table.name}: merged ids that differ only in how their accents are stored.")
            tidy = composed
    notes += near_duplicates(tidy[:MAX_COMPARED].to_pylist(), table.name) if alone else []
    if not tidy.equals(ids):
        ids, (renumbered,) = factorize([tidy])
        codes = [renumber(side, renumbered) for side in codes]
    return ids if table.typed else as_integers(ids), codes
