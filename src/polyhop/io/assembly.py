"""Put the edges, the node table, the labels and the features together."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from polyhop.dataset import Dataset
from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.io import arrays, markup
from polyhop.io.edges import Edges, edges_from_table
from polyhop.io.features import feature_frame
from polyhop.io.ids import inverse, sort_order
from polyhop.io.label_files import label_column, label_rows, table_of_array
from polyhop.io.labels import read_labels, read_split
from polyhop.io.layout import Hints
from polyhop.io.loading import as_path, is_frame, load_table
from polyhop.io.nodes import Key, check_no_totals, find_key, holds, join
from polyhop.io.options import Options
from polyhop.io.source import format_of
from polyhop.io.table import Table
from polyhop.io.wording import counted, listed, quoted
from polyhop.progress import working
from polyhop.types import Array


def assemble(edges: Any, nodes: Any, labels: Any, features: Any, options: Options) -> Dataset:
    """The work of `polyhop.read`."""
    notes: list[str] = []
    if nodes is not None and not _is_table(nodes):
        if features is not None:
            raise InputError("Features are given twice, as the nodes and as `features=`. Give them once.")
        nodes, features = None, nodes
    with working("Reading the nodes"):
        table = None if nodes is None else _load(nodes, "nodes", options)
        notes += [] if table is None else table.notes
        label_table = None if labels is None else _load_labels(labels, options)
        if features is not None:
            features = arrays.as_features(*_load_arrays(features, "The feature array"))
    with working("Reading the edges"):
        listing = _load_edges(edges, table, label_table, options, notes)
    with working("Joining the tables"):
        open_ended = table is None and features is None and not listing.ordered
        listing, table, key = _place_nodes(listing, table, features, options, notes)
        used = set() if key.column is None else {key.column}
        if label_table is not None:
            listing = _with_label_table(listing, label_table, open_ended, options, notes)
        listing = _with_own_columns(listing, table, label_table, used, options, notes)
        ids, id_column = (
            listing.ids.to_numpy(zero_copy_only=False),
            "id" if table is None else key.name(table),
        )
        if features is not None:
            _check_array(features, len(ids), table, used, notes)
        elif table is not None:
            features = feature_frame(table, used, pd.Index(ids, name=id_column), options, notes)
        else:
            features = listing.features
        del table, label_table, key  # Building the graph takes the most memory.
        pa.default_memory_pool().release_unused()
        graph = _build_graph(listing, ids, options.merge, notes)
    return Dataset(graph, features, listing.labels, listing.split, id_column, tuple(notes))


def _is_table(source: Any) -> bool:
    path = as_path(source)
    return is_frame(source) if path is None else format_of(path) not in arrays.FORMATS


def _load_arrays(source: Any, name: str) -> tuple[str, Any]:
    path = as_path(source)
    if path is not None and format_of(path) not in arrays.FORMATS:
        raise InputError(f"{path} is not .npy, .npz or .mtx. Give a table of features as `nodes=`.")
    return (name, source) if path is None else (path.name, arrays.load_arrays(path))


def _load(source: Any, role: str, options: Options) -> Table:
    names = [name for name in (options.id, options.label, options.split) if name]
    return load_table(source, Hints(role, options.headers[role], names), options)


def _load_labels(source: Any, options: Options) -> Table:
    """A table of labels; an array becomes a table without ids."""
    source = source.to_frame() if hasattr(source, "to_frame") else source
    if _is_table(source):
        return _load(source, "labels", options)
    name, values = _load_arrays(source, "The label array")
    return table_of_array(name, arrays.as_labels(name, values), options)


def _load_edges(
    source: Any, nodes: Table | None, labels: Table | None, options: Options, notes: list[str]
) -> Edges:
    path = as_path(source)
    if path is not None and format_of(path) in markup.FORMATS:
        other = labels if nodes is None and labels and len(labels.names) > 1 else nodes
        return markup.read_markup(path, options, partial(holds, other, options.id) if other else None, notes)
    if not _is_table(source):
        return arrays.edges_from_arrays(*_load_arrays(source, "The graph"), options, notes)
    names = [name for name in (options.source, options.target, options.weight) if name]
    hints = Hints(
        "edges", options.headers["edges"], names, partial(holds, nodes, options.id) if nodes else None
    )
    edges = edges_from_table(load_table(source, hints, options), options, notes, alone=nodes is None)
    pa.default_memory_pool().release_unused()
    return edges


def _place_nodes(
    edges: Edges, table: Table | None, features: Any, options: Options, notes: list[str]
) -> tuple[Edges, Table | None, Key]:
    """The edges over the nodes in their final order, and the table that describes those nodes, if any."""
    if table is not None:
        if edges.attributes or edges.features is not None or edges.labels is not None:
            notes.append(f"{edges.name}: did not use what it says of its nodes, as {table.name} is given.")
        others = options.label, options.split, *(options.columns or ())
        reserved = [column for name in others for column in table.search(name)]
        key = find_key(table, edges.ids, options.id, reserved, edges.numbered)
        check_no_totals(table, key)
        notes.append(key.note(table))
        edges = join(edges, key.ids, key.positions, table.name, options.unknown, notes)
        return replace(edges, features=None, labels=None, split=None), table, key
    if not edges.ordered and features is not None:
        edges = _by_row_number(edges, features.shape[0], options, notes)
    elif not edges.ordered:
        order = sort_order(edges.ids)
        edges = join(edges, edges.ids.take(order), inverse(order, len(order)), "", "error", notes)
    return edges, edges.attributes, Key(edges.ids, 0, np.arange(len(edges.ids)))


def _by_row_number(edges: Edges, count: int, options: Options, notes: list[str]) -> Edges:
    """Line the nodes up with `count` rows of features that carry no ids."""
    ids = edges.ids.to_numpy(zero_copy_only=False)
    if edges.ids.type != pa.int64() or ids.min() < 0 or ids.max() >= count:
        raise InputError(
            f"The features have no ids, and those in {edges.name} are not row numbers from 0 to {count - 1}. "
            "Give a table with the id of each row as `nodes=`, and the array as `features=`."
        )
    return join(edges, pa.array(np.arange(count)), ids, "the features", options.unknown, notes)


def _with_label_table(
    edges: Edges, table: Table, open_ended: bool, options: Options, notes: list[str]
) -> Edges:
    notes += table.notes
    ids, rows = label_rows(table, edges.ids, open_ended, options, notes)
    if rows.min() < 0 and options.unlabeled is None:
        options = replace(options, unlabeled=())  # Absent rows are the unlabeled ones, so -1 is a class.
    labels = _take(read_labels(table, label_column(table, options), options, notes), rows, None)
    if parts := table.search(options.split):
        edges = replace(edges, split=_take(read_split(table, parts[0], notes), rows, ""))
    return replace(edges, ids=ids, labels=labels)


def _with_own_columns(
    edges: Edges,
    table: Table | None,
    label_table: Table | None,
    used: set[int],
    options: Options,
    notes: list[str],
) -> Edges:
    """Take from the node table the labels and split that nothing else gave, and mark their columns `used`."""
    label = options.label if edges.labels is None else None
    split = options.split if edges.split is None else None
    if table is None:
        if name := label or split:
            raise InputError(f"No table has the column {quoted(name)}. Give the node table with `nodes=`.")
        return edges

    def claim(name: str, purpose: str) -> int:
        column = table.find(name, purpose)
        if column in used:
            raise InputError(f"{table.name}: {quoted(name)} holds the ids or labels, so it is no {purpose}.")
        used.add(column)
        return column

    rows = inverse(np.arange(len(table)), len(edges.ids))
    if label is not None:
        edges = replace(
            edges, labels=_take(read_labels(table, claim(label, "label"), options, notes), rows, None)
        )
    if split is not None:
        edges = replace(edges, split=_take(read_split(table, claim(split, "split"), notes), rows, ""))
    if label_table is not None:  # A copy of the labels among the features would give the answers away.
        names = label_table.names[label_column(label_table, options)], options.split
        for twin in {i for name in names for i in table.search(name)} - used:
            used.add(twin)
            notes.append(f"{table.name}: left out {quoted(table.names[twin])}, as {label_table.name} has it.")
    return edges


def _take(values: Array, rows: Array, fill: object) -> Array:
    """``values[rows]``, with `fill` where a row is -1."""
    taken: Array = np.append(values, np.array([fill]))[rows]
    return taken


def _check_array(features: Any, count: int, table: Table | None, used: set[int], notes: list[str]) -> None:
    if features.shape[0] != count:
        raise InputError(
            f"The features have {counted(features.shape[0], 'row')}, but there are {count:,} nodes. "
            "Give one row for each node, in the order of the node table."
        )
    if table is not None and (unused := [name for i, name in enumerate(table.names) if i not in used]):
        notes.append(f"{table.name}: left out {listed(unused, 30)}, as the features come from an array.")


def _build_graph(edges: Edges, ids: Array, merge: str, notes: list[str]) -> Graph:
    if edges.graph is not None and edges.graph.n_nodes == len(ids):
        return Graph.from_csr(edges.graph.adjacency, ids, edges.directed)
    edges = edges.spelled_out()
    graph = Graph.from_indices(edges.sources, edges.targets, edges.weights, ids, edges.directed, merge)
    merged, weighted = graph.merged, edges.weights is not None
    if merged.repeated:
        notes.append(
            f"Merged {counted(merged.repeated, 'repeated edge')}{', adding the weights' * weighted}."
        )
    if merged.mirrored:
        rule = f", with the {merge} of the two weights" * weighted
        notes.append(f"Merged {counted(merged.mirrored, 'edge')} listed in both directions{rule}.")
    if merged.zeros:
        notes.append(f"Left out {counted(merged.zeros, 'edge')} of weight zero.")
    return graph
