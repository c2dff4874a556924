"""The column of a table that holds the ids of its nodes."""

from collections.abc import Callable, Collection
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.guess.names import IDS, is_id_name, is_row_number
from polyhop.tables.cells import DAY
from polyhop.tables.ids import as_integers, likely_cause, match, row_ids
from polyhop.tables.names import key, keys
from polyhop.tables.prose import is_prose
from polyhop.tables.table import TEXT, Column, Table, as_text, every, is_scalar, matches, whole
from polyhop.tables.wording import counted, listed, quoted
from polyhop.types import Array

AreNodes: TypeAlias = Callable[[Column], Array]
"""Tells which of some words are the ids of nodes."""

MAX_CANDIDATES = 25
"""A column without an id's name is tried only if it is among this many from either end."""
FRACTION = r"-?\d*[.,]\d*[1-9]\d*(?:[eE][+-]?\d+)?"


class Key(NamedTuple):
    """The ids of a table's rows, their column (None for row numbers), and where other ids lie among them."""

    ids: Column
    column: int | None
    positions: Array


def find_key(
    table: Table,
    wanted: Column,
    reserved: Collection[int],
    notes: list[str],
    rows: str = "",
    partial: bool = False,
) -> Key:
    """Find the column that holds the `wanted` ids, and is not `reserved`.

    `rows` is "matrix" if they are the rows of one, which a table may count from 0, count from 1, or follow;
    and "features" if the table was given as that. With `partial`, the table need not list every id.
    """
    if len(table) == 0:
        raise InputError(f"{table.name} has no rows. Export it again.")
    found = _search(table, wanted, reserved, rows, min(len(table), len(wanted)) if partial else len(wanted))
    return _announced(table, found, notes)


def own_key(table: Table, reserved: Collection[int], notes: list[str]) -> Key:
    """The ids of a table that no edges point to."""
    if len(table) == 0:
        raise InputError(f"{table.name} has no rows. Export it again.")
    column, rows = own_ids(table, reserved), np.arange(len(table))
    return _announced(
        table, Key(pa.array(rows) if column is None else row_ids(table, column), column, rows), notes
    )


def _announced(table: Table, found: Key, notes: list[str]) -> Key:
    if found.column is None:
        notes.append(f"{table.name}: found no id column, so the rows are nodes 0 to {len(table) - 1}.")
        return found
    table.plan.id, last = table.reference(found.column), len(table) - 1
    name = table.names[found.column] or f"column {found.column + 1}"
    notes.append(f"{table.name}: the node ids are in {quoted(name)}.")
    if every(as_text(found.ids[last:]), r"(?i:(grand )?totals?|sum):?") and last not in found.positions:
        raise InputError(
            f"{table.where(last)}: {quoted(found.ids[last])} looks like a row of totals. "
            "Delete it, or move it up if it is a node."
        )
    return found


def _search(table: Table, wanted: Column, reserved: Collection[int], rows: str, needed: int) -> Key:
    given = table.chosen("id")
    groups = _candidates(table, reserved) if given is None else [[given]]
    most, best = -1, None
    for rank, group in enumerate(groups):
        tried = {column: _positions(wanted, table, column, rows == "matrix") for column in group}
        counts = {column: int(np.count_nonzero(positions >= 0)) for column, positions in tried.items()}
        _check_alike(table, {column: tried[column] for column in group if counts[column] == needed})
        for column, count in counts.items():
            # A column of counts holds some ids by chance, so it must hold most to be believed.
            if count > most and (rank < 2 or count > needed / 2):
                most, best = count, (column, tried[column])
        if most > needed / 2:
            break  # The ids are here. If a few are faulty, a chance match elsewhere must not hide that.
    named = any(groups[:2])
    likely = next((column for group in groups[:3] for column in group), None)
    counting = pa.array(np.arange(len(table)))
    if rows == "matrix" and most < needed and (len(wanted) == len(table) or most <= 0):
        if len(table) != len(wanted):
            raise InputError(
                f"{table.name} has {counted(len(table), 'row')}, but the matrix has {len(wanted):,}. "
                "Give one row for each node, in the matrix's order."
            )
        own = likely if likely is not None and (named or _is_names(table.text(likely))) else None
        return Key(counting if own is None else row_ids(table, own), own, counting.to_numpy())
    if not named and most < needed:
        positions = match(wanted, counting)
        if positions.min() == 0 or (rows and positions.min() > 0):
            return Key(counting, None, positions)
    if best is None or (most == 0 and given is None):
        cause = "" if likely is None else likely_cause(str(wanted[0]), table.text(likely))
        raise InputError(
            f"{table.name}: no column holds the ids of the graph, such as {listed(wanted[:3].to_pylist())}. "
            f"{cause}Its columns are {listed(table.names)}; name the one with `id=`."
        )
    return Key(row_ids(table, best[0]), *best)


def carried_ids(table: Table, nodes: Column, named: bool) -> int | None:
    """The column of ids in a table of features, which may have none and follow the order of the `nodes`.

    Any column may be a ranking of the rows, so nodes that are row numbers go only by a plain name.
    """
    groups = _candidates(table, ())
    plain = [i for i in groups[0] if key(table.names[i]) in IDS[:3]]
    counting = nodes.type != TEXT and pc.max(nodes).as_py() <= len(nodes)
    for group in groups[: 1 if counting else 3] if named else []:
        alike = (i for i in group if (table.head(i).type == TEXT) == (nodes.type == TEXT))
        tried = ((i, _positions(nodes, table, i, False)) for i in alike)
        if full := {i: positions for i, positions in tried if positions.min(initial=0) >= 0}:
            _check_alike(table, full, "Make the right one the index of the frame.")
            return next(iter(full))
    return plain[0] if len(plain) == 1 and (named or pa.types.is_integer(table.head(plain[0]).type)) else None


def are_nodes(table: Table, words: Column) -> Array:
    """Which `words` are in the id column of a node table, or in any that may turn out to be that."""
    given = table.lookup(table.plan.id) or table.search(table.saved.id)
    columns = given or [column for group in _candidates(table, ())[:3] for column in group]
    known = [table.text(column) for column in columns] or [pa.array(np.arange(len(table)))]
    return np.asarray(np.any([match(words, ids) >= 0 for ids in known], axis=0))


def likeliest_ids(table: Table, ends: list[Column]) -> Column:
    """The column of a node table, or its row numbers, that holds the most of the ids at some `ends`."""
    groups = _candidates(table, ())
    given = table.lookup(table.plan.id) or table.search(table.saved.id)
    known = [table.text(column) for column in given or [column for group in groups for column in group]]
    known += [] if given or any(groups[:2]) else [pa.array(np.arange(len(table)))]
    if len(known) == 1:
        return known[0]
    words = pa.concat_arrays(ends)
    weights = np.repeat([1 / max(len(end), 1) for end in ends], list(map(len, ends)))

    def fit(ids: Column) -> tuple[bool, float]:
        share = round(float(weights[match(words, ids) >= 0].sum()), 9)
        return share > 0 and pc.count_distinct(ids).as_py() == len(ids), share

    return max(known, key=fit)


def own_ids(table: Table, reserved: Collection[int]) -> int | None:
    """The column of ids in a table that no edges point to: distinct, and named so or made of names."""
    if (given := table.chosen("id")) is not None:
        return given
    for rank, group in enumerate(_candidates(table, reserved)):
        for column in group:
            text = table.text(column)
            if rank == 2:
                found = _is_names(text) and not is_prose(text[:100].to_pylist())
                found = (
                    found
                    and not every(text[:100], rf"(?:{DAY}).*|[\[({{].*")
                    and table.head(column).type == TEXT
                )
            else:
                found = (
                    pc.count_distinct(text).as_py() == len(text) and not matches(text, FRACTION).true_count
                )
            if found:
                return column
    return None


def graph_ids(table: Table, reserved: Collection[int], numbered: bool, are_nodes: AreNodes | None) -> int:
    """The ids among the attributes of a graph file's nodes: its own, or names if those are `numbered`."""
    names = [i for i in table.search("name", "label") if i not in reserved and is_scalar(table.columns[i])]
    names = [i for i in names if pc.count_distinct(table.text(i)).as_py() == len(table)]
    choices = [*names, 0] if numbered or every(table.text(0), r"n\d+") else [0, *names]
    return next((i for i in choices if are_nodes is None or are_nodes(table.text(i)[:1])[0]), choices[0])


def _candidates(table: Table, reserved: Collection[int]) -> list[list[int]]:
    """Columns that may hold ids: those named so, those named like keys, others, and saved row numbers."""
    groups: list[list[int]] = [[], [], [], []]
    for column, name in enumerate(table.names):
        named, numbers = is_id_name(name) or not keys(name).isdisjoint(IDS), is_row_number(name)
        outer = min(column, len(table.names) - column) < MAX_CANDIDATES
        if column in reserved or not (named or numbers or outer) or not is_scalar(head := table.head(column)):
            continue
        text = as_text(head)
        varied = len(pc.unique(text)) > 0.6 * len(text)
        fractions = matches(text, FRACTION).true_count > len(text) / 2
        if numbers:
            groups[3 if text[:2].to_pylist() in (["0", "1"], ["1", "2"], [None] * 2) else 1].append(column)
        elif named:
            groups[0].insert(len(groups[0]) if keys(name).isdisjoint(IDS) else 0, column)
        elif key(name) in ("name", "key") or (
            column == 0 and not table.has_header and varied and not fractions
        ):
            groups[1].append(column)
        elif varied and (not fractions or (column == 0 and head.type == TEXT)):
            groups[2].append(column)
    return groups


def _check_alike(
    table: Table, full: dict[int, Array], advice: str = "Name the right one with `id=`."
) -> None:
    if any(not np.array_equal(positions, next(iter(full.values()))) for positions in full.values()):
        names = listed([table.names[i] for i in full])
        raise InputError(f"{table.name}: the columns {names} each hold all the ids. {advice}")


def _is_names(text: Column) -> bool:
    """Whether a column has a different word in each row."""
    return pc.count_distinct(text).as_py() == len(text) and not every(text, r"[\d.,eE+-]+")


def _positions(wanted: Column, table: Table, column: int, from_one: bool) -> Array:
    values = table.columns[column]
    known = whole(values) if values.type == pa.int64() else as_integers(table.text(column))
    positions = match(wanted, known)
    return match(pc.add(wanted, 1), known) if from_one and positions[0] < 0 else positions
