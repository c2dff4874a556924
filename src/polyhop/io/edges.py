"""From a table of edges to numbered endpoints and weights, and from those to a graph."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.graph.ids import number
from polyhop.guess import ends as guess
from polyhop.guess.keys import AreNodes
from polyhop.guess.names import MAX_COMPARED, near_duplicates
from polyhop.guess.values import Parser
from polyhop.io.numbering import factorize, renumber
from polyhop.tables.ids import WITH_POINT, as_integers, id_values, missing_id, sort_order
from polyhop.tables.names import annotation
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
from polyhop.tables.wording import counted, listed, quoted
from polyhop.types import Array


@dataclass(frozen=True)
class Edges:
    """Edges as they were listed, before they meet the node table."""

    name: str
    ids: Column
    """The distinct ids, integers or text. `sources` and `targets` are positions among them."""
    sources: Array
    targets: Array
    weights: Array | None
    directed: bool
    where: Callable[[int], str]
    """The place of an edge in its source."""
    things: Column = ()
    """What only links the nodes. These end the graph, and their positions count back from there."""
    ordered: bool = False
    """Whether the source lists its nodes, so that the order of `ids` is to be kept."""
    numbered: bool = False
    """Whether the source is a matrix, whose nodes have numbers but no names."""
    nodes: Table | None = None
    """What a graph file says of its nodes; and a benchmark file's arrays."""
    features: Any = None
    labels: Array | None = None
    graph: Graph | None = None
    """The edges, if they came as a matrix. They are listed only if the nodes have to be rearranged."""

    def spelled_out(self) -> "Edges":
        """These edges with `sources`, `targets` and `weights` in place of a `graph`."""
        if self.graph is None:
            return self
        matrix = self.graph.adjacency
        sources = np.repeat(np.arange(matrix.n_rows, dtype=np.int32), np.diff(matrix.indptr))
        kept = slice(None) if self.directed or self.graph.directed else sources <= matrix.indices
        weights = None if matrix.values is None else matrix.values[kept]
        return replace(self, sources=sources[kept], targets=matrix.indices[kept], weights=weights, graph=None)

    def to_graph(self, ids: Array, merge: str, notes: list[str]) -> Graph:
        """The graph on `ids`, which are those of the nodes and then of the things."""
        if self.graph is not None and self.graph.n_nodes == len(ids):
            return Graph.from_csr(self.graph.adjacency, ids, self.directed)
        edges = self.spelled_out()
        sources, targets = (
            end % len(ids) if len(self.things) else end for end in (edges.sources, edges.targets)
        )
        graph = Graph.from_indices(sources, targets, edges.weights, ids, self.directed, merge)
        (repeated, mirrored, zeros), weighted = astuple(graph.merged), edges.weights is not None
        if repeated:
            notes.append(f"Merged {counted(repeated, 'repeated edge')}{', adding the weights' * weighted}.")
        if mirrored:
            rule = f", with the {merge} of the two weights" * weighted
            notes.append(f"Merged {counted(mirrored, 'edge')} listed in both directions{rule}.")
        if zeros:
            notes.append(f"Left out {counted(zeros, 'edge')} of weight zero.")
        return graph


def edges_from_table(
    table: Table, nodes: Table | None, are_nodes: AreNodes | None, notes: list[str]
) -> Edges:
    """Find the endpoint and weight columns, and number the endpoints.

    `nodes` is the table of nodes or of labels. `are_nodes` searches it, if it lists every node.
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
    rest = [i for i in range(len(table.names)) if i not in (*ends, *table.search(plan.weight))]
    if unused := [
        table.names[i] for i in rest if table.names[i] and table.columns[i].null_count < len(table)
    ]:
        notes.append(f"{table.name}: did not use {listed(unused)}; `weight=` names a column of weights.")
    ids, (sources, targets) = _number(table, ends, are_nodes is None, notes)
    where = replace(table, columns=[]).where  # It must not keep the table in memory.
    edges = Edges(table.name, ids, sources, targets, weights, plan.directed, where)
    if not guess.two_kinds(table, ends, nodes):
        return edges
    things = table.chosen("things")
    side = ends.index(things) if things in ends else 1 - guess.node_side(table, ends, nodes, are_nodes)
    plan.things = table.reference(ends[side])
    return _set_apart(edges, side, table.names[ends[side]], notes)


def _set_apart(edges: Edges, side: int, column: str, notes: list[str]) -> Edges:
    """The edges with things of their own, named as in ``shop:6``, at the end `side`."""
    used, codes, _ = map(
        list, zip(*(number(end, end[:0]) for end in (edges.sources, edges.targets)), strict=True)
    )
    ids = [as_integers(edges.ids.take(own)) for own in used]
    order, kind = sort_order(ids[side]), annotation(column, "space") or column
    things = pc.utf8_replace_slice(as_text(ids[side].take(order)), 0, 0, f"{kind}:")
    codes[side] = renumber(codes[side], np.argsort(order) - len(order))
    found = f"{counted(len(things), 'thing')} that only link the nodes, such as {quoted(things[0])}"
    notes.append(f"{edges.name}: {quoted(column)} holds {found}.")
    return replace(edges, ids=ids[1 - side], sources=codes[0], targets=codes[1], things=things)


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
