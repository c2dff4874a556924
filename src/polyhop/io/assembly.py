"""Put the edges, the node table, the labels and the features together."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.dataset import Dataset
from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.io import arrays, markup
from polyhop.io.edges import Edges, edges_from_table
from polyhop.io.features import read_features
from polyhop.io.ids import likely_cause, sort_order
from polyhop.io.labels import read_labels, read_split
from polyhop.io.layout import Hints
from polyhop.io.loading import as_path, is_frame, load_table
from polyhop.io.names import LABELS, first_named, is_row_number
from polyhop.io.nodes import Key, check_no_totals, extended, find_key, join
from polyhop.io.options import Options
from polyhop.io.source import format_of
from polyhop.io.table import Column, Table, first, is_scalar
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
        label_table = None if labels is None else _load_labels(labels, options)
        matrix = (
            None if features is None else arrays.as_features(*_load_arrays(features, "The feature array"))
        )
    with working("Reading the edges"):
        listing = _load_edges(edges, table, label_table, options, notes)
    with working("Joining the tables"):
        return _combine(listing, table, label_table, matrix, options, notes)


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
    values = arrays.as_labels(name, values)
    table = load_table(pd.DataFrame({options.label or "label": values}), Hints("labels"), options)
    if values.dtype.kind == "i" and options.unlabeled is None and set(np.unique(values)) != {-1, 1}:
        table.columns[0] = pa.array(values, mask=values == -1)
    return replace(table, name=name)


def _load_edges(
    source: Any, nodes: Table | None, labels: Table | None, options: Options, notes: list[str]
) -> Edges:
    path = as_path(source)
    if path is not None and format_of(path) in markup.FORMATS:
        return markup.read_markup(path, options, nodes is None and labels is None, notes)
    if not _is_table(source):
        return arrays.edges_from_arrays(*_load_arrays(source, "The graph"), options, notes)

    def is_node(text: str) -> bool:
        assert nodes is not None
        columns = [i for i, values in enumerate(nodes.columns) if is_scalar(values)]
        likely = nodes.search(options.id or "id") or columns[:20] + columns[20:][-5:]
        return any(first(pc.equal(nodes.text(i), text)) is not None for i in likely)

    names = [name for name in (options.source, options.target, options.weight) if name]
    hints = Hints("edges", options.headers["edges"], names, None if nodes is None else is_node)
    return edges_from_table(load_table(source, hints, options), options, notes)


def _combine(
    edges: Edges,
    table: Table | None,
    label_table: Table | None,
    matrix: Any,
    options: Options,
    notes: list[str],
) -> Dataset:
    own_split = edges.masks and not any(t and t.search(options.split or "") for t in (table, label_table))
    split = arrays.chosen_split(edges, options.split, notes) if own_split else None
    labels, features = edges.labels, edges.features
    if table is None and edges.attributes is not None:
        table, key = edges.attributes, Key(edges.ids, 0, np.arange(len(edges.ids)))
    elif table is not None:
        notes += table.notes
        if edges.attributes is not None and (unused := edges.attributes.names[1:]):
            notes.append(
                f"{edges.name}: did not use the attributes {listed(unused)}, as a node table is given."
            )
        reserved = [i for name in (options.label, options.split) if name for i in table.search(name)]
        key = find_key(table, edges.ids, options.id, reserved, edges.numbered)
        check_no_totals(table, key)
        notes.append(_key_note(table, key, edges.numbered))
        back = _inverse(key.positions, len(key.ids))
        edges = join(edges, key.ids, key.positions, table.name, options.unknown, notes)
        labels, split = _rows(labels, back, None), _rows(split, back, "")
        features = None if features is None or back.min() < 0 else features[back]
    elif matrix is not None:
        edges = _by_row_number(edges, matrix.shape[0], options, notes)
    elif not edges.ordered:
        order = sort_order(edges.ids)
        edges = join(edges, edges.ids.take(order), _inverse(order, len(order)), "", "error", notes)

    id_column = "id" if table is None else key.name(table)
    used = set() if table is None else {key.column}
    label, part = options.label, None if own_split else options.split
    if label_table is not None:
        open_ended = table is None and matrix is None and not edges.ordered
        edges, labels, given = _join_labels(edges, label_table, open_ended, part, options, notes)
        split, part = (split, part) if given is None else (given, None)
        if table is not None and (
            twins := table.search(label_table.names[_label_column(label_table, options)])
        ):
            used.update(twins)
            notes.append(f"{table.name}: left out {quoted(table.names[twins[0]])}, which is the label.")
        label = None
    elif labels is not None and not (table and table.search(label or "")):
        label = None
    if table is None and (name := label or part):
        raise InputError(f"No table has the column {quoted(name)}. Give the node table with `nodes=`.")

    nodes = edges.ids.to_numpy(zero_copy_only=False)
    if table is not None:
        rows = np.where(np.arange(len(nodes)) < len(table), np.arange(len(nodes)), -1)
        if label is not None:
            used.add(column := _other_than(key, table, label, "label"))
            labels = _rows(read_labels(table, column, options, notes), rows, None)
        if part is not None:
            used.add(column := _other_than(key, table, part, "split"))
            split = _rows(read_split(table, column, notes), rows, "")
        if matrix is None and (columns := read_features(table, used, options, notes)):
            features = pd.DataFrame(columns)
            if len(nodes) > len(table):
                features = features.astype(
                    {n: float for n, kind in features.dtypes.items() if kind.kind == "b"}
                )
                features = features.reindex(range(len(nodes)))
            features.index = pd.Index(nodes, name=id_column)
        elif matrix is not None and (unused := [n for i, n in enumerate(table.names) if i not in used]):
            notes.append(f"{table.name}: left out {listed(unused, 30)}, as the features come from an array.")
    if matrix is not None:
        if matrix.shape[0] != len(nodes):
            raise InputError(
                f"The features have {counted(matrix.shape[0], 'row')}, but there are {len(nodes):,} nodes. "
                "Give one row for each node, in the order of the node table."
            )
        features = matrix
    graph = Graph.from_indices(
        edges.sources, edges.targets, edges.weights, nodes, edges.directed, options.merge
    )
    notes += _merge_notes(graph, options.merge, edges.weights is not None)
    return Dataset(graph, features, labels, split, id_column, tuple(notes))


def _key_note(table: Table, key: Key, numbered: bool) -> str:
    if key.column is None:
        return f"{table.name}: found no id column, so the rows are nodes 0 to {len(table) - 1}."
    order = (
        " Its rows follow the matrix."
        if numbered and np.array_equal(key.positions, range(len(table)))
        else ""
    )
    return f"{table.name}: the node ids are in {quoted(table.names[key.column])}.{order}"


def _other_than(key: Key, table: Table, name: str, purpose: str) -> int:
    column = table.find(name, purpose)
    if column == key.column:
        raise InputError(f"{table.name}: {quoted(name)} holds the ids, and cannot be the {purpose} too.")
    return column


def _inverse(positions: Array, size: int) -> Array:
    """For each of `size` places, which item has it as its position; -1 if none."""
    inverse = np.full(size + 1, -1)
    inverse[positions] = np.arange(len(positions))
    return inverse[:-1]


def _rows(values: Array | None, rows: Array, fill: object) -> Array | None:
    """``values[rows]``, with `fill` where a row is -1."""
    if values is None:
        return None
    taken: Array = (values if rows.min(initial=0) >= 0 else np.append(values, np.array([fill])))[rows]
    return taken


def _by_row_number(edges: Edges, count: int, options: Options, notes: list[str]) -> Edges:
    """Line the nodes up with `count` rows of features that carry no ids."""
    if edges.ordered:
        return edges
    ids = edges.ids.to_numpy(zero_copy_only=False)
    if edges.ids.type != pa.int64() or ids.min() < 0 or ids.max() >= count:
        raise InputError(
            f"The features have no ids, and those in {edges.name} are not row numbers from 0 to {count - 1}. "
            "Give a table with the id of each row as `nodes=`, and the array as `features=`."
        )
    return join(edges, pa.array(np.arange(count)), ids, "the features", options.unknown, notes)


def _label_column(table: Table, options: Options) -> int:
    if options.label is not None:
        return table.find(options.label, "label")
    if (named := first_named(table.names, LABELS)) is not None:
        return named
    free = [i for i, name in enumerate(table.names) if not is_row_number(name)]
    free = [i for i in free if i not in table.search(options.split or "")]
    if not 0 < len(free) <= 2:
        raise InputError(f"{table.name} has the columns {listed(table.names)}. Name one with `label=`.")
    return free[0] if free[-1] in table.search(options.id or "id") else free[-1]


def _join_labels(
    edges: Edges, table: Table, open_ended: bool, split: str | None, options: Options, notes: list[str]
) -> tuple[Edges, Array | None, Array | None]:
    """Labels, and a split if the table has it, for each node. With `open_ended`, new ids are new nodes."""
    notes += table.notes
    column = _label_column(table, options)
    parts = table.search(split) if split else []
    if len(table.names) == 1 + len(parts):
        rows = np.arange(len(table))
        if len(table) != len(edges.ids) or (open_ended and not edges.ids.equals(pa.array(rows))):
            raise InputError(
                f"{table.name} has no ids, and its {counted(len(table), 'label')} cannot be lined up with "
                f"the {len(edges.ids):,} nodes. Add a column of ids."
            )
    else:
        named = options.id if options.id and table.search(options.id) else None
        key = find_key(table, edges.ids, named, [column, *parts], numbered=False, partial=True)
        notes.append(_key_note(table, key, False))
        rows = key.positions
        strangers = np.flatnonzero(_inverse(rows, len(table)) < 0)
        if len(strangers):
            new: Column = key.ids.take(strangers)
            summary = f"{counted(len(new), 'id')} not in the graph, such as {quoted(new[0])}"
            cause = likely_cause(str(new[0]), edges.ids)
            if options.unknown == "drop":
                notes.append(f"{table.name}: dropped {summary}.")
            elif options.unknown == "add" or (open_ended and not cause):
                notes.append(f"{table.name}: added {summary}, as nodes without edges.")
                edges, rows = replace(edges, ids=extended(edges.ids, new)), np.append(rows, strangers)
            else:
                raise InputError(
                    f"{table.where(int(strangers[0]))}: found {summary}. {cause}"
                    "Correct each, or use `unknown='drop'` or `unknown='add'`."
                )
        if rows.min() < 0 and options.unlabeled is None:
            options = replace(options, unlabeled=())  # Absent rows are the unlabeled ones, so -1 is a class.
    labels = _rows(read_labels(table, column, options, notes), rows, None)
    return edges, labels, _rows(read_split(table, parts[0], notes), rows, "") if parts else None


def _merge_notes(graph: Graph, merge: str, weighted: bool) -> list[str]:
    merged = graph.merged
    rule = (
        {"max": "larger", "sum": "sum of the", "mean": "mean of the"}[merge]
        + " weight"
        + "s" * (merge != "max")
    )
    sentences = {
        f"Merged {counted(merged.repeated, 'repeated edge')}{', adding the weights' * weighted}.": merged.repeated,
        f"Merged {counted(merged.mirrored, 'edge')} listed in both directions"
        f"{f', keeping the {rule}' * weighted}.": merged.mirrored,
        f"Left out {counted(merged.zeros, 'edge')} of weight zero.": merged.zeros,
    }
    return [sentence for sentence, count in sentences.items() if count]
