"""Ends that hold no nodes, but things that only link them: devices, shops, authors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.graph.relations import Relation
from polyhop.guess import ends as guess
from polyhop.guess import keys
from polyhop.guess.names import PEER, named_pairs, says
from polyhop.io.edges import Edges
from polyhop.io.numbering import renumber
from polyhop.tables.ids import as_integers, inverse, likely_cause, match, sort_order
from polyhop.tables.table import Column, Table, as_array, as_text
from polyhop.tables.wording import counted, listed, quoted
from polyhop.types import Array

SIDES = ("source", "target")
SAMPLE_ROWS = 20_000
MOST = 0.9
"""The share of an end's ids that must be nodes, for it to be told from one whose numbers are so by chance."""


@dataclass
class Things:
    """Finds the things in the link tables of one reading."""

    listings: list[Edges]
    nodes: Table | None
    labels: Table | None
    unknown: str | None
    notes: list[str]

    def set_apart(self, edges: Edges, table: Table) -> Edges:
        """The edges of `table`, in which each relation to things leads from the nodes to ids of its own."""
        plan = table.plan
        ends = table.search(plan.source)[0], table.search(plan.target)[0]
        sides = [self._side(edges, link.relation, table, ends) for link in edges.links]
        plan.relations = {
            link.relation.name: "" if side is None else SIDES[side]
            for link, side in zip(edges.links, sides, strict=True)
        }
        if set(sides) == {None}:
            return edges
        relations = [
            link.relation
            if side is None
            else self._to_things(edges, link.relation, side, table.names[ends[side]])
            for link, side in zip(edges.links, sides, strict=True)
        ]
        used = _used(len(edges.ids), *(end for relation in relations for end in relation.node_ends))
        links = [link._replace(relation=own) for link, own in zip(edges.links, relations, strict=True)]
        return replace(edges, links=links).renumbered(
            as_integers(edges.ids.take(used)), inverse(used, len(edges.ids))
        )

    def check_shared(self, edges: Edges) -> None:
        """Refuse one of several tables if none of its ids is a node."""
        if not self.nodes or edges.numbered or (match(edges.ids, self._node_ids) >= 0).any():
            return
        raise InputError(
            f"{edges.name} shares no id with {self.nodes.name}: it has {listed(edges.ids[:3].to_pylist())}, "
            f"and the nodes are such as {listed(self._node_ids[:3].to_pylist())}. "
            f"{likely_cause(str(edges.ids[0]), self._node_ids)}Use the same ids in both, name the columns "
            "with `source=`, `target=` and `id=`, or leave the table out."
        )

    def _side(self, edges: Edges, relation: Relation, table: Table, ends: tuple[int, int]) -> int | None:
        """The end of `relation` that holds things: by an option, by the saved plan, or by the data."""
        plan, saved, several = table.plan, table.saved, len(self.listings) > 1
        if plan.things is not None:
            if (column := table.find(plan.things, "things")) not in ends:
                raise InputError(f"{table.about(column)} is no end of the edges. Name it with `target=` too.")
            return ends.index(column)
        if relation.name in saved.relations and plan.bipartite in (None, saved.bipartite):
            return SIDES.index(side) if (side := saved.relations[relation.name]) in SIDES else None
        if plan.bipartite is None:
            plan.bipartite = saved.bipartite
        clash, told = guess.clashing_number(table, ends, self.nodes or self.labels), plan.bipartite
        declared = guess.id_spaces_differ(table, ends, self.nodes or self.labels)
        if several and clash is None and declared is None:
            told = None  # Among several tables, the option settles only a doubt.
        if (told := declared if told is None else told) is None and clash is None:
            return self._by_ids(edges, relation, table, ends)
        if told is None:
            shares = self._shares(edges, relation) if self.nodes and not self.unknown else [1.0]
            if not min(shares) < MOST <= max(shares):
                raise guess.kinds_in_doubt(table, ends, clash)
            return int(np.argmin(shares))
        if not told:
            return None
        shares = self._shares(edges, relation) if self.nodes or several else [0, 0]
        return 1 - guess.node_side(table, ends, self.nodes or self.labels, shares)

    def _by_ids(self, edges: Edges, relation: Relation, table: Table, columns: tuple[int, int]) -> int | None:
        """The end with no node at all, if the other has some."""
        ends, step = (relation.sources, relation.targets), len(relation.sources) // SAMPLE_ROWS + 1
        if len(self.listings) == 1 and (self.nodes is None or self.unknown == "add"):
            return None
        if np.intersect1d(ends[0][::step], ends[1][::step]).size:
            return None
        shares = self._shares(edges, relation)
        if min(shares) > 0 or max(shares) == 0:
            return None
        strangers = ends[side := int(np.argmin(shares))]
        # Nodes that are missing or misspelled look the same. The names must tell, or else a thing recur.
        names = [table.names[end] for end in columns]
        alike = not table.has_header or named_pairs(names) or says(" ".join(names), PEER)
        unshared = not relation.table and len(_used(len(edges.ids), strangers)) == len(strangers)
        if (alike and unshared) or likely_cause(str(edges.ids[strangers[0]]), self._node_ids):
            return None
        return side

    def _shares(self, edges: Edges, relation: Relation) -> list[float]:
        """The share of the distinct ids at each end that are nodes."""
        found = match(edges.ids, self._node_ids) >= 0
        ends = (_used(len(found), end) for end in (relation.sources, relation.targets))
        return [float(found[end].mean()) if len(end) else 0.0 for end in ends]

    @cached_property
    def _node_ids(self) -> Column:
        """Those of the node table. Without one, the ids at two ends or more, in any of the tables."""
        ends = [
            as_text(edges.ids.take(_used(len(edges.ids), *own)))
            for edges in map(Edges.spelled_out, self.listings)
            for own in zip(
                *((link.relation.sources, link.relation.targets) for link in edges.links), strict=True
            )
        ]
        if self.nodes is not None:
            return keys.likeliest_ids(self.nodes, [end[:: len(end) // SAMPLE_ROWS + 1] for end in ends])
        ids, counts = pc.value_counts(pa.concat_arrays(ends)).flatten()
        return ids.filter(pc.greater(counts, 1))

    def _to_things(self, edges: Edges, relation: Relation, side: int, column: str) -> Relation:
        ends = relation.sources, relation.targets
        used = _used(len(edges.ids), ends[side])
        things = as_integers(edges.ids.take(used))
        order = sort_order(things) if len(used) else used
        within = f"in the type {quoted(relation.name)}, " * bool(relation.table)
        self.notes += [
            f"{edges.name}: {within}{quoted(column)} "
            f"holds {counted(len(things), 'thing')} that only link the nodes, such as {quoted(things[at])}."
            for at in order[:1]
        ]
        targets = renumber(ends[side], inverse(used[order], len(edges.ids)))
        return replace(
            relation,
            sources=ends[1 - side],
            targets=targets,
            things=as_array(things.take(order)),
            directed=False,
        )


def _used(size: int, *ends: Array) -> Array:
    """The positions below `size` that occur in `ends`, in order."""
    found = np.zeros(size, bool)
    for end in ends:
        found[end] = True
    return np.flatnonzero(found)
