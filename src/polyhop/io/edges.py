"""From a table of edges to numbered endpoints and weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.io.ids import WITH_POINT, as_integers, id_values, missing_id
from polyhop.io.names import (
    MAX_COMPARED,
    WEIGHTS,
    endpoint_pair,
    first_named,
    is_row_number,
    key,
    note_near_duplicates,
)
from polyhop.io.numbering import factorize, renumber
from polyhop.io.options import Options
from polyhop.io.table import Column, Table, as_text, every, first, is_scalar, matches
from polyhop.io.values import Parser
from polyhop.io.wording import listed, quoted
from polyhop.types import Array

EARLIEST_TIMESTAMP = 5e8
"""A nameless column of larger numbers holds times in seconds since 1970, as in SNAP's temporal graphs."""


@dataclass(frozen=True)
class Edges:
    """Edges as they were listed, before they meet the node table.

    Attributes
    ----------
    name : str
        What messages call the source.
    ids : Arrow array
        The distinct ids, integers or text; `sources` and `targets` are positions among them.
    where : callable
        The place of an edge in its source.
    ordered : bool
        Whether the source lists its nodes, so that the order of `ids` is to be kept.
    numbered : bool
        Whether the source is a matrix, whose nodes have numbers but no names.
    attributes : Table or None
        What a graph file says of its nodes. The first column is their ids.
    features, labels, split
        What a benchmark file says of its nodes.
    graph : Graph or None
        The edges, if they came as a matrix. They are listed only if the nodes have to be rearranged.
    """

    name: str
    ids: Column
    sources: Array
    targets: Array
    weights: Array | None
    directed: bool
    where: Callable[[int], str]
    ordered: bool = False
    numbered: bool = False
    attributes: Table | None = None
    features: Any = None
    labels: Array | None = None
    split: Array | None = None
    graph: Graph | None = None

    def spelled_out(self) -> "Edges":
        """These edges with `sources`, `targets` and `weights` in place of a `graph`."""
        if self.graph is None:
            return self
        matrix = self.graph.adjacency
        sources = np.repeat(np.arange(matrix.n_rows, dtype=np.int32), np.diff(matrix.indptr))
        kept = slice(None) if self.directed or self.graph.directed else sources <= matrix.indices
        weights = None if matrix.values is None else matrix.values[kept]
        return replace(self, sources=sources[kept], targets=matrix.indices[kept], weights=weights, graph=None)


def edges_from_table(table: Table, options: Options, notes: list[str], alone: bool = True) -> Edges:
    """Find the endpoint and weight columns, and number the endpoints.

    `alone` says that no node table will tell whether ``7.0`` means ``7``.
    """
    notes += table.notes
    if len(table) == 0:
        raise InputError(f"{table.name} has no edges. Export it again.")
    ends = _endpoint_columns(table, options)
    weight = weight_column(table, ends, options)
    source, target = (quoted(table.names[end]) for end in ends)
    notes.append(
        f"{table.name}: {'edges run from' if options.directed else 'undirected edges join'} {source} "
        f"{'to' if options.directed else 'and'} {target}, "
        + ("without weights." if weight is None else f"weighted by {quoted(table.names[weight])}.")
    )
    if unused := [name for i, name in enumerate(table.names) if i not in (*ends, weight) and name]:
        notes.append(f"{table.name}: did not use {listed(unused)}; `weight=` names a column of weights.")
    kind = first_named(table.names, ["type"])
    if options.directed is None and kind is not None and str(table.columns[kind][0]).lower() == "directed":
        notes.append(f"{table.name}: the edges are marked Directed; `directed=True` keeps their direction.")
    ids, (sources, targets) = _number(table, ends, alone, notes)
    weights = None if weight is None else read_weights(table, weight, ends, options, notes)
    where = replace(table, columns=[]).where  # It must not keep the table in memory.
    return Edges(table.name, ids, sources, targets, weights, bool(options.directed), where)


def _endpoint_columns(table: Table, options: Options) -> tuple[int, int]:
    if len(table.names) < 2:
        raise InputError(
            f"{table.name} has the one column {quoted(table.names[0])}, but an edge needs two. "
            "If another character separates them, name it with `separator=`."
        )
    given = [
        None if name is None else table.find(name, purpose)
        for name, purpose in ((options.source, "source"), (options.target, "target"))
    ]
    named = endpoint_pair(table.names) or ()
    if not named and given == [None, None] and _looks_like_matrix(table):
        raise InputError(
            f"{table.name} looks like an adjacency matrix. List one edge on each row, or save it as .npy or "
            "Matrix Market. If it is a list, name its columns with `source=` and `target=`."
        )
    taken = [*given, table.find(options.weight, "weight") if options.weight else None]
    other = (*WEIGHTS, "id", "edgeid", "index", "type", "date", "time", "timestamp")
    free = [i for i in range(len(table.names)) if i not in taken]
    free.sort(key=lambda i: is_row_number(table.names[i]) or key(table.names[i]) in other)
    ends: list[int] = []
    for side, own in enumerate(given):
        choices = [i for i in (*named[side:], *named, *free) if i in free and i not in ends]
        if own is None and not choices:
            raise InputError(f"{table.name} needs two columns of endpoints beside its weights.")
        ends.append(choices[0] if own is None else own)
    if ends[0] == ends[1]:
        raise InputError(
            f"The source and the target are both {quoted(table.names[ends[0]])}. Name two columns."
        )
    return ends[0], ends[1]


def _looks_like_matrix(table: Table) -> bool:
    width = len(table.names)
    if width < 5 or len(table) not in (width, width - 1):
        return False
    return all(is_scalar(v) and every(matches(as_text(v), r"[\d.,eE+ -]+")) for v in table.columns[1:])


def weight_column(table: Table, ends: tuple[int, int], options: Options) -> int | None:
    """The column that was named, or one with a weight's name, or the third of three without names."""
    if options.weighted is False:
        return None
    if options.weight is not None:
        return table.find(options.weight, "weight")
    others = [i for i, name in enumerate(table.names) if i not in ends and not is_row_number(name)]
    if (named := first_named([table.names[i] for i in others], WEIGHTS)) is not None:
        found = others[named]
        if "weight" in key(table.names[found]) or Parser(table, options).parse(found):
            return found
    if options.weighted or (not table.has_header and len(others) == 1):
        parsed = {i: Parser(table, options).parse(i) for i in others}
        numeric = {i: values.array for i, values in parsed.items() if values and values.kind == "number"}
        for column, numbers in numeric.items():
            if len(numeric) == 1 and (options.weighted or not (numbers > EARLIEST_TIMESTAMP).all()):
                return column
    if options.weighted:
        raise InputError(
            f"{table.name}: cannot tell which of {listed(table.names)} holds weights. Name it with `weight=`."
        )
    return None


def read_weights(
    table: Table, column: int, ends: tuple[int, int], options: Options, notes: list[str]
) -> Array:
    """A column of weights, each finite and not negative."""
    parsed = Parser(table, options).parse(column, required=True)
    assert parsed is not None
    weights = parsed.array
    if parsed.remark:
        notes.append(f"{table.name}: read {quoted(table.names[column])} {parsed.remark}.")
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(bad.argmax())
        source, target = (quoted(table.columns[end][row]) for end in ends)
        cell = table.columns[column][row]
        raise InputError(
            f"{table.where(row, column)}: the edge from {source} to {target} has "
            + (f"the weight {quoted(cell)}" if cell.is_valid else "no weight")
            + ". A weight must be a finite number, not negative. Correct it, or ignore weights with "
            "`weighted=False`."
        )
    return weights


def _number(table: Table, ends: tuple[int, int], alone: bool, notes: list[str]) -> tuple[Column, list[Array]]:
    source, target = (table.columns[end] for end in ends)
    if not table.typed and all(isinstance(end, pa.DictionaryArray) for end in (source, target)):
        ids, codes = source.dictionary, [source.indices.to_numpy(), target.indices.to_numpy()]
    else:
        columns = [id_values(table, end) for end in ends]
        ids, codes = factorize(columns if columns[0].type == columns[1].type else list(map(as_text, columns)))
    if ids.type != pa.string():
        return ids, codes
    # Tidy the distinct ids rather than every row.
    tidy = as_text(ids, trim=not table.typed)
    if (blank := first(pc.is_null(tidy))) is not None:
        side = 0 if blank in codes[0] else 1
        raise missing_id(table, int(np.argmax(codes[side] == blank)), ends[side])
    if alone and not table.typed and (pointed := _written_as_floats(tidy, codes)) is not None:
        notes.append(f"{table.name}: read ids such as {quoted(tidy[pointed])} as whole numbers.")
        tidy = pc.replace_substring_regex(tidy, WITH_POINT, r"\1")
    if alone and not table.typed and not every(pc.string_is_ascii(tidy)):
        composed = pc.utf8_normalize(tidy, "NFC")
        if pc.count_distinct(composed) != pc.count_distinct(tidy):
            notes.append(f"{table.name}: merged ids that differ only in how their accents are stored.")
            tidy = composed
    if alone:
        note_near_duplicates(tidy[:MAX_COMPARED].to_pylist(), table.name, notes)
    if not tidy.equals(ids):
        ids, (renumbered,) = factorize([tidy])
        codes = [renumber(side, renumbered) for side in codes]
    return ids if table.typed else as_integers(ids), codes


def _written_as_floats(ids: Column, codes: list[Array]) -> int | None:
    """The position of an id such as ``7.0``, if a whole column is written so and no id has a fraction."""
    for side in codes:
        if every(matches(ids.take(side[:100]), WITH_POINT)) and every(matches(ids, WITH_POINT).take(side)):
            return int(side[0]) if first(matches(ids, r"-?\d+\.\d*[1-9]\d*")) is None else None
    return None
