"""Put the edges, the node table, the labels and the features together."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from polyhop.dataset import Dataset
from polyhop.errors import InputError
from polyhop.guess import keys
from polyhop.guess.layout import Hints
from polyhop.guess.names import is_row_number
from polyhop.guess.targets import label_columns
from polyhop.io import arrays
from polyhop.io.edges import Edges, Link
from polyhop.io.features import Features
from polyhop.io.links import Links
from polyhop.io.loading import load_table
from polyhop.io.nodes import by_row_number, join, label_rows
from polyhop.io.source import as_path
from polyhop.io.targets import read_labels, read_split
from polyhop.progress import working
from polyhop.scale import take
from polyhop.tables.ids import inverse, sort_order
from polyhop.tables.names import distinct, plain_name
from polyhop.tables.plan import Plan, TablePlan
from polyhop.tables.table import Column, Table, as_array
from polyhop.tables.wording import counted, listed, quoted
from polyhop.types import Array


class Reading:
    """One run of `polyhop.read`. It fills `plan` in, following `saved`.

    With `stream`, the numeric features of a Parquet file stay there. It is called if they cannot.
    """

    def __init__(self, plan: Plan, saved: Plan, stream: Callable[[], None] | None = None) -> None:
        plan.follow(saved)
        self.plan, self.saved, self.stream = plan, saved, stream
        self.notes: list[str] = []
        self.used: set[int] = set()
        """The columns of the node table that are no features."""
        self.listed: Column = None
        """Its ids."""

    def dataset(self, edges: Any, nodes: Any, labels: Any, features: Any) -> Dataset:
        """Read the sources, each a path or an object."""
        plan, saved, notes = self.plan, self.saved, self.notes
        rows = "features" * (nodes is None and arrays.is_table(features))
        if rows or (nodes is not None and not arrays.is_table(nodes)):
            if not rows and features is not None:
                raise InputError("Features are given twice, as the nodes and as `features=`. Give them once.")
            nodes, features = features, nodes
        with working("Reading the nodes"):
            table = None if nodes is None else self._load(nodes, "nodes", plan.nodes, saved.nodes)
            known = None if labels is None else self._load_labels(labels, table)
            if arrays.is_table(features):
                features = arrays.from_table(self._load(features, "nodes", TablePlan(), TablePlan()))
            elif features is not None:
                features = arrays.as_features(*arrays.load(features, "The feature array"))
        with working("Reading the edges"):
            links = Links(plan, saved, self._load, table, known, notes)
            listing, table = links.read(edges), links.nodes
            del links
        with working("Joining the tables"):
            if listing is None:
                listing = self._without_links(table, known, features)
            built_in = listing.labels if table is None and known is None else None
            known = known if built_in is None else self._load_labels(built_in, None)
            features = listing.features if table is None and features is None else features
            open_ended = table is None and features is None and not listing.ordered
            listing, table = self._place_nodes(listing, table, known, features, rows)
            labels = split = None
            if known is not None:
                listing, labels, split = self._from_label_table(listing, known, table, open_ended)
            labels, split = self._from_node_table(table, len(listing.ids), labels, split)
            ids = as_array(listing.ids)
            name = _id_name(table)
            features = self._features(table, features, ids, as_path(nodes))
            del table, known  # Building the graph takes the most memory.
            pa.default_memory_pool().release_unused()
            if plan.knn:
                listing = self._with_neighbors(listing, features)
            graph = listing.to_graph(ids, next((link.merge for link in plan.links), None) or "max", notes)
        task = None if labels is None else plan.task
        if task == "tags":
            labels = pd.DataFrame(labels, pd.Index(ids, name=name), plan.classes)
        elif task == "class" and built_in is not None and built_in.dtype.kind in "iu":
            labels = built_in.ravel()
        shown = as_array(self.listed) if self.listed is not None and len(self.listed) < len(ids) else None
        return Dataset(graph, features, labels, split, name, tuple(notes), task, plan.to_dict(), shown)

    def _load(
        self, source: Any, role: str, plan: TablePlan, saved: TablePlan, are_nodes: Any = None
    ) -> Table:
        """Load a table, whose header is known by the columns that an option or the saved plan names."""
        names = [name for own in (plan, saved) for name in (own.source, own.target, own.weight, own.id)]
        if role == "edges":
            names += [name for own in self.plan.roles.values() for name in own]
        else:
            names += [name for own in (self.plan, self.saved) for name in (own.split, *(own.label or ()))]
        hints = Hints(role, plan, saved, self.notes, list(filter(None, names)), are_nodes)
        return load_table(source, hints, lazily=role == "nodes" and self.stream is not None)

    def _load_labels(self, source: Any, nodes: Table | None) -> Table:
        """A table of labels. An array becomes a table without ids."""
        plan, saved, name = self.plan.labels, self.saved.labels, self.plan.nodes.id
        if name is not None and not (name.isdecimal() and nodes):  # The option holds here if the column does.
            saved = replace(saved, id=f" #{name}" if name.isdecimal() else name)
        if arrays.is_table(source := source.to_frame() if hasattr(source, "to_frame") else source):
            return self._load(source, "labels", plan, saved)
        return replace(arrays.label_table(*arrays.load(source, "The label array"), self.plan), plan=plan)

    def _label_names(self, table: Table) -> list[str]:
        """The label columns that an option names; else those of the saved plan, if they are in `table`."""
        saved = self.saved.label or []
        return (saved if table.search(*saved) else []) if self.plan.label is None else self.plan.label

    def _reserved(self, table: Table, labels: Table | None) -> set[int]:
        """The columns of the node table that cannot hold its ids."""
        reserved = {*table.search(self.plan.split, *table.plan.columns or table.saved.columns or ())}
        return reserved | {*(table.search if labels else table.lookup)(*self._label_names(table))}

    def _without_links(self, table: Table | None, labels: Table | None, features: Any) -> Edges:
        """The nodes of the node table, or the rows of the features."""
        if table is None:
            if features is None:
                raise InputError("Neighbours are found by their features. Give those with `nodes=`.")
            return Edges("The features", pa.array(np.arange(features.shape[0])), ordered=True, numbered=True)
        key = keys.own_key(table, self._reserved(table, labels), self.notes)
        self.used.update([] if key.column is None else [key.column])
        self.listed = key.ids
        return Edges(table.name, key.ids, ordered=True)

    def _with_neighbors(self, edges: Edges, features: Any) -> Edges:
        """The edges, and one more relation that joins the listed nodes to their nearest."""
        from polyhop.graph.neighbors import as_points, neighbor_relation

        if features is None:
            raise InputError("Neighbours are found by their features, but there are none. Leave `knn=` out.")
        plan, count = self.plan, features.shape[0] if self.listed is None else len(self.listed)
        features = take(features, np.arange(count))
        metric, edges = "cosine" if sp.issparse(features) else "euclidean", edges.spelled_out()
        with working("Finding the neighbours"):
            points, plan.scaled = as_points(features, plan.scaled)
            relation = neighbor_relation(points, plan.knn or 0, metric)
        plan.knn = int(plan.knn or 0)
        relation = replace(
            relation, name=distinct([*(own.name for own, _ in edges.links), relation.name])[-1]
        )
        self.notes.append(
            f"Joined each node to its {plan.knn} nearest, by the {metric.replace('euc', 'Euc')} distance of "
            f"the features{' as standard scores' * plan.scaled}."
        )
        return replace(edges, links=[*edges.links, Link(relation, lambda _: edges.name)])

    def _place_nodes(
        self, edges: Edges, table: Table | None, labels: Table | None, features: Any, rows: str
    ) -> tuple[Edges, Table | None]:
        """The edges over the nodes in their final order, and the table that describes those nodes, if any."""
        plan, notes = self.plan, self.notes
        if table is not None and not plan.links:
            return edges, table
        if table is not None:
            if edges.nodes:
                notes.append(f"{edges.name}: its node attributes give way to {table.name}.")
            reserved = self._reserved(table, labels)
            key = keys.find_key(table, edges.ids, reserved, notes, "matrix" if edges.numbered else rows)
            self.listed = key.ids
            self.used.update([] if key.column is None else [key.column])
            return join(edges, key.ids, key.positions, table.name, plan.unknown, notes), table
        if edges.ordered:
            self.used.add(0)
            return edges, edges.nodes and replace(edges.nodes, plan=plan.nodes, saved=self.saved.nodes)
        if features is not None:
            advice = "Give a table with the id of each row as `nodes=`, and the array as `features=`."
            return by_row_number(edges, features.shape[0], "The features have no ids", advice), None
        order = sort_order(edges.ids)
        return join(edges, edges.ids.take(order), inverse(order, len(order)), "", None, notes), None

    def _from_label_table(
        self, edges: Edges, table: Table, nodes: Table | None, open_ended: bool
    ) -> tuple[Edges, Array, Array | None]:
        """The edges with any further nodes that `table` labels; and its labels and split."""
        plan, notes, names = self.plan, self.notes, self._label_names(table)
        used, rows = set[int](), np.arange(len(table))
        elsewhere = nodes and (plan.split or "").isdecimal()  # A number counts the node table's columns.
        split = None if elsewhere else read_split(table, used, plan, self.saved, notes)
        columns = label_columns(table, used, names)
        if len(used) + len(columns) < len(table.names):
            ids, rows = label_rows(table, [*used, *columns], edges.ids, open_ended, plan.unknown, notes)
            columns = columns or label_columns(table, {*used, *table.search(table.plan.id)}, names, True)
            edges = replace(edges, ids=ids)
        elif open_ended and (len(table) == len(edges.ids) or edges.ids[0].as_py() == 0):
            edges = by_row_number(edges, len(table), f"{table.name} has no ids", "Add a column of ids.")
        elif len(table) != len(edges.ids):
            raise InputError(
                f"{table.name} has no ids, and its {counted(len(table), 'label')} cannot be lined up with "
                f"the {len(edges.ids):,} nodes. Add a column of ids."
            )
        if nodes and nodes.has_header:  # A copy of the labels among the features would give the answers away.
            for twin in {*nodes.search(*(table.names[i] for i in (*columns, *used)))} - self.used:
                self.used.add(twin)
                notes.append(f"{nodes.name}: left out {quoted(nodes.names[twin])}, as {table.name} has it.")
        labels = read_labels(table, columns, plan, bool(rows.min() < 0), notes)
        return edges, _take(labels, rows), None if split is None else _take(split, rows)

    def _from_node_table(self, table: Table | None, count: int, labels: Any, split: Any) -> tuple[Any, Any]:
        """The labels and the split of `count` nodes, where no other table has given them."""
        plan, saved, notes = self.plan, self.saved, self.notes
        if table is not None:
            rows = inverse(np.arange(len(table)), count)
            names = self._label_names(table) if labels is None else []
            if columns := [table.find(name, "label") for name in names]:
                if clash := self.used.intersection(columns):
                    raise InputError(f"{table.about(min(clash))} holds the ids, so it is no label.")
                labels = _take(read_labels(table, columns, plan, False, notes), rows)
                self.used.update(columns)
            if split is None and (own := read_split(table, self.used, plan, saved, notes)) is not None:
                split = _take(own, rows)
            if split is None and plan.split:
                table.find(plan.split, "split")
        if name := (labels is None and plan.label and plan.label[0]) or (split is None and plan.split):
            raise InputError(f"No table has the column {quoted(name)}. Give the node table with `nodes=`.")
        if plan.label is None and saved.label:
            notes.append(
                f"No label is known, as no table has {listed(saved.label)}; `label=` or `labels=` gives them."
            )
        plan.split = plan.split or ""
        return labels, split

    def _features(self, table: Table | None, array: Any, ids: Array, path: Path | None) -> Any:
        if array is not None and array.shape[0] != len(ids):
            raise InputError(
                f"The features have {counted(array.shape[0], 'row')}, but there are {len(ids):,} nodes. "
                "Give one row for each node, in the order of the node table."
            )
        if array is not None or table is None:
            if table and (unused := [name for i, name in enumerate(table.names) if i not in self.used]):
                self.notes.append(f"{table.name}: left out {listed(unused, 30)}, as the features are given.")
            return array
        features = Features(table, self.used, self.notes)
        if self.stream:
            if path and table.peek and len(ids) == len(table) and (source := features.source(path)):
                return source
            self.stream()
        return features.frame(pd.Index(ids, name=_id_name(table)))


def _id_name(table: Table | None) -> str:
    """The name under which the ids are written."""
    named = [table.names[i] for i in table.search(table.plan.id)] if table and table.has_header else []
    return next((plain_name(name) for name in named if not is_row_number(name)), "id")


def _take(values: Array, rows: Array) -> Array:
    """``values[rows]``, with a gap where a row is -1."""
    gap = np.full((1, *values.shape[1:]), {"O": None, "f": np.nan, "U": ""}[values.dtype.kind], values.dtype)
    taken: Array = np.concatenate([values, gap])[rows]
    return taken
