"""Labels that come in a table or array of their own."""

from typing import Any

import numpy as np
import pyarrow as pa

from polyhop.errors import InputError
from polyhop.io.ids import inverse, likely_cause
from polyhop.io.names import LABELS, first_named, is_row_number
from polyhop.io.nodes import extended, find_key
from polyhop.io.options import Options
from polyhop.io.table import Column, Table, from_values
from polyhop.io.wording import counted, listed, quoted
from polyhop.types import Array


def table_of_array(name: str, values: Any, options: Options) -> Table:
    """A table without ids. Among integers -1 is unlabeled, unless it could be a class."""
    plain = values.dtype.kind != "i" or options.unlabeled is not None or set(np.unique(values)) == {-1, 1}
    column = from_values(values) if plain else pa.array(values, mask=values == -1)
    return Table(name, [options.label or "label"], [column])


def label_column(table: Table, options: Options) -> int:
    """The column that was named, or one with a label's name, or the one beside the ids."""
    if options.label is not None:
        return table.find(options.label, "label")
    if (named := first_named(table.names, LABELS)) is not None:
        return named
    free = [i for i in range(len(table.names)) if i not in table.search(options.split)]
    if len(free) > 2:
        free = [i for i in free if not is_row_number(table.names[i])]
    if not 0 < len(free) <= 2:
        raise InputError(f"{table.name} has the columns {listed(table.names)}. Name one with `label=`.")
    return free[0] if free[-1] in table.search(options.id or "id") else free[-1]


def label_rows(
    table: Table, ids: Column, open_ended: bool, options: Options, notes: list[str]
) -> tuple[Column, Array]:
    """The nodes, and the row of each in `table` (-1: none).

    `open_ended` says that `ids` come from edges alone, so that any other id is a node without edges.
    """
    reserved = [label_column(table, options), *table.search(options.split)]
    if len(table.names) == len(reserved):
        rows = np.arange(len(table))
        if len(table) != len(ids) or (open_ended and not ids.equals(pa.array(rows))):
            raise InputError(
                f"{table.name} has no ids, and its {counted(len(table), 'label')} cannot be lined up with "
                f"the {len(ids):,} nodes. Add a column of ids."
            )
        return ids, rows
    key = find_key(table, ids, options.id if table.search(options.id) else None, reserved, partial=True)
    notes.append(key.note(table))
    strangers = np.flatnonzero(inverse(key.positions, len(table)) < 0)
    if len(strangers) == 0:
        return ids, key.positions
    new = key.ids.take(strangers)
    summary = f"{counted(len(new), 'id')} not in the graph, such as {quoted(new[0])}"
    cause = likely_cause(str(new[0]), ids)
    if options.unknown == "drop":
        notes.append(f"{table.name}: dropped {summary}.")
        return ids, key.positions
    if options.unknown == "add" or (open_ended and not cause):
        notes.append(f"{table.name}: added {summary}, as nodes without edges.")
        return extended(ids, new), np.append(key.positions, strangers)
    raise InputError(
        f"{table.where(int(strangers[0]))}: found {summary}. {cause}"
        "Correct each, or use `unknown='drop'` or `unknown='add'`."
    )
