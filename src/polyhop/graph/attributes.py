"""The attributes of a networkx graph's edges: their types and their columns."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from polyhop.errors import InputError
from polyhop.graph.relations import Relation
from polyhop.guess import names as known
from polyhop.guess.ends import type_column
from polyhop.guess.values import Parser, unix_days
from polyhop.tables.frames import from_values
from polyhop.tables.prose import is_free_text
from polyhop.tables.table import Table, distinct_words, is_scalar
from polyhop.tables.wording import listed


def edge_table(graph: Any) -> Table:
    """The ends of the edges, and then their attributes. Keys that are text stand for a missing ``type``."""
    rows = list(graph.edges(data=True, keys=True) if graph.is_multigraph() else graph.edges(data=True))
    names = dict.fromkeys(name for row in rows for name in row[-1])
    columns = {str(name): [row[-1].get(name) for row in rows] for name in names}
    keys = [row[2] if isinstance(row[2], str) else None for row in rows]
    if any(keys) and known.first_named(list(columns), known.TYPES) is None:
        columns["type"] = keys
    values = [*([row[end] for row in rows] for end in (0, 1)), *columns.values()]
    titles = [
        "source",
        "target",
        *(f"{name}_2" if name in ("source", "target") else name for name in columns),
    ]
    return Table("The graph", titles, list(map(from_values, values)), lambda row: f"edge {row + 1}")


def attributed(relation: Relation, table: Table) -> list[Relation]:
    """`relation` with the attributes in its `edge_table`; or one for each type."""
    used = {0, 1, *(i for i, name in enumerate(table.names) if name == "weight")}
    typed, parser = type_column(table, used), Parser(table)
    columns, times, left_out = dict[str, Any](), dict[str, Any](), []
    for column, name in enumerate(table.names):
        if column in used or column == typed:
            continue
        if known.is_id_name(name) or not is_scalar(table.columns[column]):
            left_out.append(name)
            continue
        try:
            parsed = parser.parse(column)
        except InputError:
            left_out.append(name)
            continue
        parsed = unix_days(parsed) if parsed and known.says(name, known.TIME) else parsed
        if parsed and not np.isinf(parsed.array).any():
            (times if parsed.kind == "date" else columns)[name] = parsed.array
        elif parsed or is_free_text(len((found := distinct_words(table.text(column)))[0]), len(table)):
            left_out.append(name)
        else:
            columns[name] = pd.Categorical.from_codes(found[1], pd.Index(found[0].to_pandas()))
    if left_out:
        warnings.warn(
            f"Left out the edge attributes {listed(left_out)}: only finite numbers, booleans, dates and "
            "categories are used.",
            stacklevel=4,
        )
    relation = replace(relation, columns=pd.DataFrame(columns) if columns else None, times=times)
    if typed is None:
        return [relation]
    words, codes = distinct_words(table.text(typed))
    return [own for own, _ in relation.by_type(words.to_pylist(), codes)]
