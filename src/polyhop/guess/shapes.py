"""Tables that are given as the edges, but are not simply a list of them."""

import re

import numpy as np
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.guess.names import IDS, first_named, named_pairs
from polyhop.tables.table import Table, as_array, as_text, every, is_scalar
from polyhop.types import Array

WHOLE = r"([.,]0*)?([eE]\+0+)?"


def node_rows(table: Table) -> Array | None:
    """Which rows are nodes, in a table that lists both nodes and edges, as Neo4j exports a graph."""
    pair, column = next(iter(named_pairs(table.names)), ()), first_named(table.names, IDS)
    if not pair or column is None:
        return None
    starts = table.columns[pair[0]]
    if not starts.null_count and not any(as_text(own, True).null_count for own in (starts[:1], starts[-1:])):
        return None
    rows: Array = np.logical_and(*(as_array(pc.is_null(table.text(i))) for i in pair))
    have_ids = as_array(pc.is_valid(table.columns[column]))[rows].all()
    return rows if have_ids and 1 < rows.sum() < len(rows) else None


def matrix_start(table: Table) -> tuple[int, int] | None:
    """The first row and column of an adjacency matrix, if the table is one."""
    width, chosen = len(table.names), {table.chosen(role) for role in ("source", "target", "weight")}
    left = int(table.has_header and len(table) == width - 1)
    if width - left < 3 or abs(len(table) - width) > 1 or chosen != {None}:
        return None
    if any(named_pairs(table.names).values()) or not all(map(is_scalar, table.columns)):
        return None
    cells = [table.text(i) for i in range(left, width)]
    numeric = all(every(column, r"[\d.,eE+ -]+") for column in cells)
    if left and {*table.text(0).to_pylist()} == {*table.names[1:]} and (numeric or width > 4):
        return 0, 1
    if not numeric:
        return None
    top = int(len(table) > width and [own[0].as_py() for own in cells] == list(map(str, range(width))))
    if not left and len(table) - top == width:
        grid = np.array([as_array(column[top:], "0") for column in cells])
        spellings = np.unique(grid).tolist()
        zeros, ones = (np.isin(grid, [s for s in spellings if re.fullmatch(own + WHOLE, s)]) for own in "01")
        if (zeros | ones).all() or (zeros.diagonal().all() and (width > 3 or (grid == grid.T).all())):
            return top, 0
    if width >= 5 and len(table) <= width:
        raise InputError(
            f"{table.name} looks like an adjacency matrix, but its rows and columns are not named alike. "
            "Give them the same ids. If it is a list of edges, name its columns with `source=` and `target=`."
        )
    return None
