"""Put the nodes in their order, and line the edges and a table of labels up with them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.guess.keys import find_key
from polyhop.io.edges import Edges
from polyhop.tables.ids import extended, inverse, likely_cause
from polyhop.tables.table import Column, Table, as_array
from polyhop.tables.wording import counted, quoted
from polyhop.types import Array


def join(
    edges: Edges, ids: Column, positions: Array, table: str, unknown: str | None, notes: list[str]
) -> Edges:
    """The edges over the nodes `ids`, given the position of each of their own ids there (-1: absent)."""
    if np.array_equal(positions, np.arange(len(ids))):
        return replace(edges, ids=ids)
    edges, absent = edges.spelled_out(), positions < 0
    if absent.any():
        strangers = edges.ids.filter(absent)
        touched = [np.any([absent[end] for end in link.relation.node_ends], axis=0) for link in edges.links]
        count = counted(sum(map(np.count_nonzero, touched)), "edge")
        summary = f"{counted(len(strangers), 'id')} not in {table}, such as {quoted(strangers[0])}"
        if unknown == "drop":
            notes.append(f"Dropped {count} to {summary}.")
            links = [
                link._replace(relation=link.relation.take(np.flatnonzero(~rows)))
                for link, rows in zip(edges.links, touched, strict=True)
            ]
            edges = replace(edges, links=links)
        elif unknown == "add":
            notes.append(f"Added {summary}, as nodes with neither features nor labels.")
            positions[absent] = len(ids) + pc.rank(strangers).to_numpy().astype(np.int64) - 1
            ids = extended(ids, strangers.sort())
        else:
            place, stranger = edges.name, strangers[0]
            for (relation, where), rows in zip(edges.links, touched, strict=True):
                if rows.any():
                    row = int(rows.argmax())
                    end = next(end[row] for end in relation.node_ends if absent[end[row]])
                    place, stranger = where(row), edges.ids[end]
                    break
            raise InputError(
                f"{place}: the node {quoted(stranger)} is not in {table}. {likely_cause(str(stranger), ids)}"
                f"In all, {counted(len(strangers), 'id')} in {count} cannot be "
                "found. Add the rows, or use `unknown='drop'` or `unknown='add'`."
            )
    return edges.renumbered(ids, positions)


def by_row_number(edges: Edges, count: int, what: str, advice: str) -> Edges:
    """The edges over `count` rows of features or labels that carry no ids."""
    ids = as_array(edges.ids)
    if edges.ids.type != pa.int64() or ids.min() < 0 or ids.max() >= count:
        raise InputError(
            f"{what}, and those in {edges.name} are not row numbers from 0 to {count - 1}. {advice}"
        )
    return join(edges, pa.array(np.arange(count)), ids, "", None, [])


def label_rows(
    table: Table, reserved: list[int], ids: Column, open_ended: bool, unknown: str | None, notes: list[str]
) -> tuple[Column, Array]:
    """The nodes, and the row of each in a table of labels (-1: none).

    `open_ended` says that `ids` come from edges alone, so that any other id is a node without edges.
    """
    key = find_key(table, ids, reserved, notes, partial=True)
    if len(strangers := np.flatnonzero(inverse(key.positions, len(table)) < 0)) == 0:
        return ids, key.positions
    new = key.ids.take(strangers)
    summary = f"{counted(len(new), 'id')} not in the graph, such as {quoted(new[0])}"
    cause = likely_cause(str(new[0]), ids)
    if unknown == "drop":
        notes.append(f"{table.name}: dropped {summary}.")
        return ids, key.positions
    if unknown == "add" or (open_ended and not cause):
        notes.append(f"{table.name}: added {summary}, as nodes without edges.")
        return extended(ids, new), np.append(key.positions, strangers)
    raise InputError(
        f"{table.where(int(strangers[0]))}: found {summary}. {cause}"
        "Correct each, or use `unknown='drop'` or `unknown='add'`."
    )
