"""Find the id column of a table, and join the edges to it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.io.edges import Edges
from polyhop.io.ids import as_integers, id_values, likely_cause, match, missing_id
from polyhop.io.names import IDS, first_named, is_id_name, is_row_number, keys, plain_name
from polyhop.io.table import Column, Table, as_text, first, is_scalar, matches, whole
from polyhop.io.wording import counted, listed, quoted
from polyhop.types import Array

MAX_CANDIDATES = 50


@dataclass(frozen=True)
class Key:
    """The ids of a table's rows, their column (None for row numbers), and where other ids lie among them."""

    ids: Column
    column: int | None
    positions: Array

    def name(self, table: Table) -> str:
        """The name under which the ids are written."""
        if self.column is None or not table.has_header or is_row_number(table.names[self.column]):
            return "id"
        return plain_name(table.names[self.column])


def find_key(
    table: Table, wanted: Column, name: str | None, reserved: list[int], numbered: bool, partial: bool = False
) -> Key:
    """Find the column that holds the `wanted` ids.

    With `numbered`, they are the row numbers of a matrix, which a table may count from 0, count from 1,
    or follow in its order. With `partial`, the table need not list every id.
    """
    if len(table) == 0:
        raise InputError(f"{table.name} has no rows. Export it again.")
    given = None if name is None else table.find(name, "id")
    free = [i for i, values in enumerate(table.columns) if i not in reserved and is_scalar(values)]
    ranks = {i: _rank(table, i) for i in free} if given is None else {given: 0}
    named = [i for i in sorted(ranks, key=ranks.__getitem__) if ranks[i] < 4]
    needed = min(len(table), len(wanted)) if partial else len(wanted)
    best: tuple[int, int, Array] | None = None
    for rank in sorted(set(ranks.values())):
        group = [i for i in ranks if ranks[i] == rank and (rank < 4 or _looks_distinct(table.columns[i]))]
        full = []
        for column in group[:MAX_CANDIDATES]:
            positions = _positions(wanted, table, column, numbered)
            found = np.count_nonzero(positions >= 0)
            if found == needed:
                full.append((column, positions))
            # A column of counts holds some ids by chance, so it must hold most to be believed.
            if (best is None or found > best[0]) and (rank < 4 or found > needed / 2):
                best = found, column, positions
        if any(not np.array_equal(full[0][1], positions) for _, positions in full[1:]):
            raise InputError(
                f"{table.name}: the columns {listed([table.names[i] for i, _ in full])} each hold all the "
                "ids. Name the right one with `id=`."
            )
        if full:
            return Key(row_ids(table, full[0][0]), *full[0])
    rows = np.arange(len(table))
    if numbered and len(wanted) == len(table):
        if named and (given is not None or table.text(named[0]).null_count == 0):
            return Key(row_ids(table, named[0]), named[0], rows)
        return Key(pa.array(rows), None, rows)
    if numbered and (best is None or best[0] == 0):
        raise InputError(
            f"{table.name} has {counted(len(table), 'row')}, but the matrix has {len(wanted):,}. "
            "Give one row for each node, in the matrix's order."
        )
    if not named:
        positions = match(wanted, pa.array(rows))
        if positions.min(initial=0) >= 0 and 0 in positions:
            return Key(pa.array(rows), None, positions)
    if best is None or (best[0] == 0 and given is None):
        likely = next(iter(named or free), None)
        cause = "" if likely is None else likely_cause(str(wanted[0]), table.text(likely))
        raise InputError(
            f"{table.name}: no column holds the ids of the graph, such as {listed(wanted[:3].to_pylist())}. "
            f"{cause}Its columns are {listed(table.names)}; name the one with `id=`."
        )
    return Key(row_ids(table, best[1]), *best[1:])


def _rank(table: Table, column: int) -> int:
    """How much a column's name promises ids: from 0, most, to 5."""
    name = table.names[column]
    if is_row_number(name):
        return 5 if table.text(column)[:2].to_pylist() in (["0", "1"], ["1", "2"]) else 3
    if keys(name) & set(IDS[:5]):
        return 0
    if is_id_name(name):
        return 1
    return 2 if first_named([name], IDS) is not None else 3 if column == 0 and not table.has_header else 4


def _looks_distinct(values: Column) -> bool:
    head = values[:200]
    return bool(len(pc.unique(head)) > 0.6 * len(head))


def _positions(wanted: Column, table: Table, column: int, numbered: bool) -> Array:
    values = table.columns[column]
    known = whole(values) if values.type == pa.int64() else as_integers(table.text(column))
    positions = match(wanted, known)
    if numbered and positions[0] < 0:
        return match(pc.add(wanted, 1), known)
    return positions


def row_ids(table: Table, column: int) -> Column:
    """The ids in a column, none of which may be empty or repeated."""
    ids = whole(id_values(table, column))
    if ids.type == pa.string():
        ids = as_text(ids, trim=not table.typed)
        if ids.null_count:
            raise missing_id(table, first(pc.is_null(ids)) or 0, column)
        ids = ids if table.typed else as_integers(ids)
    if pc.count_distinct(ids).as_py() < len(ids):
        earliest = pc.index_in(ids, ids).to_numpy()
        row = int(np.argmax(earliest != np.arange(len(ids))))
        raise InputError(
            f"{table.where(row, column)}: the id {quoted(ids[row])} is repeated from "
            f"{table.locate(int(earliest[row]))}. Keep one row for each node."
        )
    return ids


def check_no_totals(table: Table, key: Key) -> None:
    """Refuse a last row that sums the others."""
    last = len(key.ids) - 1
    if (
        matches(as_text(key.ids[last:]), r"(?i:(grand )?totals?|sum):?")[0].as_py()
        and last not in key.positions
    ):
        raise InputError(
            f"{table.where(last)}: {quoted(key.ids[last])} looks like a row of totals. "
            "Delete it, or move it up if it is a node."
        )


def join(edges: Edges, ids: Column, positions: Array, table: str, unknown: str, notes: list[str]) -> Edges:
    """The edges over the nodes `ids`, given the position of each of their own ids there (-1: absent)."""
    absent = positions < 0
    if absent.any():
        strangers = edges.ids.filter(pa.array(absent))
        touched = absent[edges.sources] | absent[edges.targets]
        summary = f"{counted(len(strangers), 'id')} ({listed(strangers[:4].to_pylist(), 3).partition(' and 1 ')[0]})"
        if unknown == "error":
            place, stranger = edges.name, strangers[0]
            if touched.any():
                row = int(touched.argmax())
                end = edges.sources[row] if absent[edges.sources[row]] else edges.targets[row]
                place, stranger = edges.where(row), edges.ids[end]
            raise InputError(
                f"{place}: the node {quoted(stranger)} is not in {table}. {likely_cause(str(stranger), ids)}"
                f"In all, {counted(len(strangers), 'id')} in {counted(int(touched.sum()), 'edge')} cannot be "
                "found. Add the rows, or use `unknown='drop'` or `unknown='add'`."
            )
        if unknown == "drop":
            notes.append(f"Dropped {counted(int(touched.sum()), 'edge')} to {summary} not in {table}.")
            weights = None if edges.weights is None else edges.weights[~touched]
            edges = replace(
                edges, sources=edges.sources[~touched], targets=edges.targets[~touched], weights=weights
            )
        else:
            notes.append(f"Added {summary} not in {table}, as nodes with neither features nor labels.")
            positions[absent] = len(ids) + pc.rank(strangers).to_numpy().astype(np.int64) - 1
            ids = extended(ids, strangers.sort())
    positions = positions.astype(np.int32, copy=False)
    return replace(edges, ids=ids, sources=positions[edges.sources], targets=positions[edges.targets])


def extended(ids: Column, more: Column) -> Column:
    """Two arrays of ids as one."""
    return pa.concat_arrays([ids, more] if ids.type == more.type else [as_text(ids), as_text(more)])
