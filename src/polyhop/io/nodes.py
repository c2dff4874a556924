"""Find the id column of a table, and join the edges to it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.io.edges import Edges
from polyhop.io.ids import as_integers, id_values, likely_cause, match, missing_id
from polyhop.io.names import IDS, is_id_name, is_row_number, key, keys, plain_name
from polyhop.io.numbering import renumber
from polyhop.io.table import Column, Table, as_text, every, first, is_scalar, matches, whole
from polyhop.io.wording import counted, listed, quoted
from polyhop.types import Array

MAX_CANDIDATES = 25
"""A column without an id's name is tried only if it is among this many from either end."""


@dataclass(frozen=True)
class Key:
    """The ids of a table's rows, their column (None for row numbers), and where other ids lie among them."""

    ids: Column
    column: int | None
    positions: Array
    by_order: bool = False

    def name(self, table: Table) -> str:
        """The name under which the ids are written."""
        if self.column is None or not table.has_header or is_row_number(table.names[self.column]):
            return "id"
        return plain_name(table.names[self.column])

    def note(self, table: Table) -> str:
        """The guess, as a sentence."""
        if self.column is None:
            return f"{table.name}: found no id column, so the rows are nodes 0 to {len(table) - 1}."
        by_order = "; the rows follow those of the matrix" if self.by_order else ""
        return f"{table.name}: the node ids are in {quoted(table.names[self.column])}{by_order}."


def find_key(
    table: Table,
    wanted: Column,
    name: str | None,
    reserved: list[int],
    numbered: bool = False,
    partial: bool = False,
) -> Key:
    """Find the column that holds the `wanted` ids: the one of this `name`, or any that is not `reserved`.

    With `numbered`, they are the row numbers of a matrix, which a table may count from 0, count from 1,
    or follow in its order. With `partial`, the table need not list every id.
    """
    if len(table) == 0:
        raise InputError(f"{table.name} has no rows. Export it again.")
    groups = _candidates(table, reserved) if name is None else [[table.find(name, "id")]]
    needed = min(len(table), len(wanted)) if partial else len(wanted)
    best: tuple[int, int, Array] | None = None
    for rank, group in enumerate(groups):
        full = []
        for column in group:
            positions = _positions(wanted, table, column, numbered)
            found = int(np.count_nonzero(positions >= 0))
            if found == needed:
                full.append((column, positions))
            # A column of counts holds some ids by chance, so it must hold most to be believed.
            if (best is None or found > best[0]) and (rank < 2 or found > needed / 2):
                best = found, column, positions
        if any(not np.array_equal(full[0][1], positions) for _, positions in full[1:]):
            raise InputError(
                f"{table.name}: the columns {listed([table.names[i] for i, _ in full])} each hold all the "
                "ids. Name the right one with `id=`."
            )
        if full:
            return Key(row_ids(table, full[0][0]), *full[0])
        if best and best[0] > needed / 2:
            break  # The ids are here, with a few faults that a chance match elsewhere must not hide.
    named = [column for group in groups[:2] for column in group]
    likely = next((column for group in groups[:3] for column in group), None)
    if numbered and (len(wanted) == len(table) or best is None or best[0] == 0):
        return _key_by_order(table, len(wanted), likely if named or _is_names(table, likely) else None)
    if not named:
        rows = pa.array(np.arange(len(table)))
        positions = match(wanted, rows)
        if positions.min() == 0:
            return Key(rows, None, positions)
    if best is None or (best[0] == 0 and name is None):
        cause = "" if likely is None else likely_cause(str(wanted[0]), table.text(likely))
        raise InputError(
            f"{table.name}: no column holds the ids of the graph, such as {listed(wanted[:3].to_pylist())}. "
            f"{cause}Its columns are {listed(table.names)}; name the one with `id=`."
        )
    return Key(row_ids(table, best[1]), *best[1:])


def _candidates(table: Table, reserved: list[int]) -> list[list[int]]:
    """Columns that may hold ids: those named so, those named like keys, others, and saved row numbers."""
    groups: list[list[int]] = [[], [], [], []]
    taken = set(reserved)
    for column, (name, values) in enumerate(zip(table.names, table.columns, strict=True)):
        if column in taken or not is_scalar(values):
            continue
        if is_row_number(name):
            groups[3 if table.text(column)[:2].to_pylist() in (["0", "1"], ["1", "2"]) else 1].append(column)
        elif keys(name) & set(IDS):
            groups[0].insert(0, column)
        elif is_id_name(name):
            groups[0].append(column)
        elif key(name) in ("name", "key") or (column == 0 and not table.has_header):
            groups[1].append(column)
        elif min(column, len(table.names) - column) < MAX_CANDIDATES and _looks_distinct(values):
            groups[2].append(column)
    return groups


def holds(table: Table, name: str | None, text: str) -> bool:
    """Whether `text` is in the id column of this `name`, or in any that may turn out to be the id column."""
    columns = table.search(name) or [column for group in _candidates(table, [])[:3] for column in group]
    return any(match(pa.array([text]), table.text(column))[0] >= 0 for column in columns)


def _is_names(table: Table, column: int | None) -> bool:
    """Whether a column has a different word in each row."""
    if column is None:
        return False
    text = table.text(column)
    return pc.count_distinct(text).as_py() == len(text) and not every(matches(text, r"[\d.,eE+-]+"))


def _key_by_order(table: Table, count: int, column: int | None) -> Key:
    if len(table) != count:
        raise InputError(
            f"{table.name} has {counted(len(table), 'row')}, but the matrix has {count:,}. "
            "Give one row for each node, in the matrix's order."
        )
    rows = np.arange(count)
    return Key(pa.array(rows) if column is None else row_ids(table, column), column, rows, by_order=True)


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


def check_no_totals(table: Table, found: Key) -> None:
    """Refuse a last row that sums the others."""
    last = len(found.ids) - 1
    if (
        matches(as_text(found.ids[last:]), r"(?i:(grand )?totals?|sum):?")[0].as_py()
        and last not in found.positions
    ):
        raise InputError(
            f"{table.where(last)}: {quoted(found.ids[last])} looks like a row of totals. "
            "Delete it, or move it up if it is a node."
        )


def join(edges: Edges, ids: Column, positions: Array, table: str, unknown: str, notes: list[str]) -> Edges:
    """The edges over the nodes `ids`, given the position of each of their own ids there (-1: absent)."""
    if np.array_equal(positions, np.arange(len(ids))):
        return replace(edges, ids=ids)
    edges, absent = edges.spelled_out(), positions < 0
    if absent.any():
        strangers = edges.ids.filter(pa.array(absent))
        touched = absent[edges.sources] | absent[edges.targets]
        summary = f"{counted(len(strangers), 'id')} not in {table}, such as {quoted(strangers[0])}"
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
            notes.append(f"Dropped {counted(int(touched.sum()), 'edge')} to {summary}.")
            weights = None if edges.weights is None else edges.weights[~touched]
            edges = replace(
                edges, sources=edges.sources[~touched], targets=edges.targets[~touched], weights=weights
            )
        else:
            notes.append(f"Added {summary}, as nodes with neither features nor labels.")
            positions[absent] = len(ids) + pc.rank(strangers).to_numpy().astype(np.int64) - 1
            ids = extended(ids, strangers.sort())
    sources, targets = (renumber(end, positions) for end in (edges.sources, edges.targets))
    return replace(edges, ids=ids, sources=sources, targets=targets)


def extended(ids: Column, more: Column) -> Column:
    """Two arrays of ids as one."""
    return pa.concat_arrays([ids, more] if ids.type == more.type else [as_text(ids), as_text(more)])
