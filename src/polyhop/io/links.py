"""The sources of links: their names, the part of a saved plan that each follows, and all of them as one."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from polyhop.errors import InputError
from polyhop.graph.attributes import edge_table
from polyhop.graph.convert import has_attributes
from polyhop.graph.relations import Relation
from polyhop.guess import keys, shapes
from polyhop.io import arrays, markup
from polyhop.io.edges import Edges, Link, attributed_links, edges_from_table
from polyhop.io.source import OPENERS, as_path, format_of
from polyhop.io.things import Things
from polyhop.tables.frames import from_values
from polyhop.tables.names import distinct
from polyhop.tables.plan import Plan, TablePlan
from polyhop.tables.table import Table, as_text
from polyhop.tables.wording import counted, listed, quoted


@dataclass
class Links:
    """Reads the links of one run, with a part of `plan` for each source.

    `load` makes a table of a path or a frame. `nodes` may turn out to lie among the edges.
    """

    plan: Plan
    saved: Plan
    load: Callable[..., Table]
    nodes: Table | None
    labels: Table | None
    notes: list[str]

    def read(self, given: Any) -> Edges | None:
        """The links of one source, or of a list or mapping of them, over one set of ids; or None."""
        plan, options, named = self.plan, self.plan.links[0], named_sources(given)
        if not (named or (self.saved.links and self.saved.links[0].name) or plan.knn):
            raise InputError("No links are given. Give a table of them, or join similar nodes with `knn=15`.")
        several = len(named) > 1
        plan.links = [replace(deepcopy(options), name=name) for name in named]
        if several:  # Weights are insisted on in some table, not in each.
            plan.links = [replace(link, weighted=link.weighted and None) for link in plan.links]
        sources = list(named.values())
        paths = [path for path in map(as_path, sources) if path is not None]
        if twice := [path for path in paths if paths.count(path) > 1]:
            raise InputError(
                f"{twice[0]} is given twice, so each of its links would count twice. Give it once."
            )
        guides = self._match(None)
        tables = [self._table(*own, several) for own in zip(sources, plan.links, guides, strict=True)]
        saved, wanted = self._match(tables), dict(plan.nodes.types)
        for link, before in zip(plan.links, saved, strict=True):
            link.name, link.merge = before.name or link.name, link.merge or before.merge
        self._assign([table for table in tables if table is not None], several)

        found = [
            self._edges(source, table if table is None else replace(table, saved=before), link, before)
            for source, table, link, before in zip(sources, tables, plan.links, saved, strict=True)
        ]
        if options.weighted and several and not any(link.weighted for link in plan.links):
            raise InputError("Weights are expected, but no table has them. Name their column with `weight=`.")
        # A type is for each table that has the column. The node table answers for those that none has.
        for name in {name for link in plan.links for name in link.types} & wanted.keys():
            if not any(
                table and table.search(name) for table in (self.nodes, *(own.nodes for own, _ in found))
            ):
                del plan.nodes.types[name]

        things = Things([edges for edges, _ in found], self.nodes, self.labels, plan.unknown, self.notes)
        listings = [edges if table is None else things.set_apart(edges, table) for edges, table in found]
        if not several:
            return listings[0] if listings else None
        for edges in listings:
            things.check_shared(edges)
        order = np.argsort([self.saved.links.index(own) if own.name else 0 for own in saved], kind="stable")
        plan.links = [plan.links[at] for at in order]
        return _pooled([listings[at] for at in order])

    @property
    def _are_nodes(self) -> keys.AreNodes | None:
        return partial(keys.are_nodes, self.nodes) if self.nodes else None

    def _table(self, source: Any, link: TablePlan, guide: TablePlan, several: bool) -> Table | None:
        """The source as a table, if it is one."""
        path = as_path(source)
        if not arrays.is_table(source) or (path is not None and format_of(path) in markup.FORMATS):
            return None
        table = self.load(source, "edges", link, guide, self._are_nodes)
        return replace(table, name=f"The table {quoted(link.name)}") if several and path is None else table

    def _match(self, loaded: list[Table | None] | None) -> list[TablePlan]:
        """The saved plan of each source: by its name, else by its columns, else by its position.

        Before the tables are `loaded`, this is a first guess, which guides their parsing.
        """
        links, saved = self.plan.links, self.saved.links
        tables = loaded or [None] * len(links)
        if saved == [TablePlan()]:
            return [TablePlan() for _ in links]

        def fit(pair: tuple[int, int]) -> tuple[bool, bool, int, bool]:
            table, before = tables[pair[0]], saved[pair[1]]
            columns = before.source, before.target, before.relation, *(before.columns or ())
            has = [bool(table and table.search(name)) for name in columns]
            return links[pair[0]].name == before.name, all(has[:2]), sum(has), pair[0] == pair[1]

        chosen: dict[int, int] = {}
        for own, old in sorted(product(range(len(links)), range(len(saved))), key=fit, reverse=True):
            if own not in chosen and old not in chosen.values():
                chosen[own] = old
        fitted = f"The model was fitted on {counted(len(saved), 'link table')}"
        if saved and saved[0].name:
            fitted += f" ({listed([before.name for before in saved])})"
        if len(links) != len(saved) and loaded is not None:
            spare = [link.name for at, link in enumerate(links) if at not in chosen]
            missing = [before.name for at, before in enumerate(saved) if at not in chosen.values()]
            if spare:
                raise InputError(f"{fitted}, and has no use for {listed(spare)}. Leave it out, or fit again.")
            raise InputError(f"{fitted}, but {listed(missing)} is not given. Give each of them.")
        for own, old in chosen.items():
            table, before = tables[own], saved[old]
            if (
                len(saved) > 1
                and table
                and table.has_header
                and before.source
                and not any(fit((own, old))[:2])
            ):
                raise InputError(
                    f"{fitted}. {table.name} has neither the name of {quoted(before.name)} nor its columns "
                    f"{listed([before.source, before.target])}. Give that table, or rename the columns."
                )
        return [saved[chosen[at]] if at in chosen else TablePlan() for at in range(len(links))]

    def _assign(self, tables: list[Table], several: bool) -> None:
        """Give each table the options that name its columns."""
        for role, names in self.plan.roles.items():
            for name in names:
                having = [table for table in tables if not name or table.lookup(name)]
                if several and name and not having:
                    raise InputError(
                        f"No link table has the {role} column {quoted(name)}. "
                        + " ".join(f"{table.name} has {listed(table.names)}." for table in tables)
                    )
                for table in having if several else tables:
                    if name and getattr(table.plan, role):
                        raise InputError(f"{table.name} has one {role} column, but two are named. Name one.")
                    setattr(table.plan, role, name or getattr(table.plan, role) or "")
            if len(self.plan.links) == 1 and not tables:
                setattr(self.plan.links[0], role, names[0])

    def _edges(
        self, source: Any, table: Table | None, link: TablePlan, before: TablePlan
    ) -> tuple[Edges, Table | None]:
        """The edges of one source, and their table if it lists them by two columns of ids."""
        plan, notes, labels = self.plan, self.notes, self.labels
        if table is None:
            if (path := as_path(source)) is not None and format_of(path) in markup.FORMATS:
                are_nodes = self._are_nodes
                if not self.nodes and labels and len(labels.names) > 1:
                    are_nodes = partial(keys.are_nodes, labels)
                own, old = replace(plan, links=[link]), replace(self.saved, links=[before])
                return markup.read_markup(path, own, old, are_nodes, notes), None
            if has_attributes(source):
                return _from_networkx(source, link, before, plan.nodes.types, notes), None
            found = arrays.read_graph(*arrays.load(source, "The graph"), link, before, notes)
            if isinstance(found, Edges):
                return found, None
            table = found
        if start := shapes.matrix_start(table):
            return arrays.from_matrix_table(table, *start, notes), None
        if (rows := shapes.node_rows(table)) is not None:
            notes.append(f"{table.name}: {counted(int(rows.sum()), 'row')} are nodes, and the others edges.")
            nodes, table = table.take(np.flatnonzero(rows)), table.take(np.flatnonzero(~rows))
            if self.nodes is None:
                plan.nodes.separator = link.separator
                self.nodes = replace(nodes, plan=plan.nodes, saved=self.saved.nodes)
        link.types = {name: kind for name, kind in plan.nodes.types.items() if table.search(name)}
        return edges_from_table(table, self._are_nodes, plan.label or (), notes), table


def named_sources(given: Any) -> dict[str, Any]:
    """Each source of links by its name: its key in a mapping, or that of its file without the extensions."""
    if isinstance(given, Mapping) and not isinstance(given.get("edges"), np.ndarray):  # That is a benchmark.
        named = {str(name): source for name, source in given.items()}
    else:
        many = isinstance(given, list | tuple) and not any(isinstance(own, list | tuple) for own in given)
        sources = list(given) if many else [] if given is None else [given]
        stems = ("edges" if (path := as_path(source)) is None else _stem(path) for source in sources)
        named = dict(zip(distinct(list(stems)), sources, strict=True))
    return named


def _from_networkx(
    graph: Any, link: TablePlan, before: TablePlan, types: dict[str, str], notes: list[str]
) -> Edges:
    """The edges of a graph that has attributes. As in networkx, only ``weight`` is taken for the weights."""
    table = replace(edge_table(graph), plan=link, saved=before)
    link.directed = next(
        own for own in (link.directed, before.directed, graph.is_directed()) if own is not None
    )
    if link.weighted is None and not (link.weight or before.weight or "weight" in table.names):
        link.weighted = False
    position = {node: at for at, node in enumerate(graph)}
    sources, targets = np.array([(position[u], position[v]) for u, v in graph.edges()], np.int32).T.copy()
    links = attributed_links(table, sources, targets, types, notes)
    if link.directed and not graph.is_directed():  # Each edge runs both ways.
        links = [Link(_both_ways(relation), lambda _: table.name) for relation, _ in links]
    return Edges(table.name, from_values(list(graph)), links, ordered=True)


def _both_ways(relation: Relation) -> Relation:
    back = np.flatnonzero(relation.sources != relation.targets)
    sources, targets = (
        np.r_[relation.sources, relation.targets[back]],
        np.r_[relation.targets, relation.sources[back]],
    )
    return replace(relation.take(np.r_[: len(relation.sources), back]), sources=sources, targets=targets)


def _stem(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).stem or "edges"


def _pooled(listings: list[Edges]) -> Edges:
    """Several listings as one. The first that lists its nodes sets their order, and describes them."""
    listings = [edges.spelled_out() for edges in listings]
    lead = next((edges for edges in listings if edges.ordered), listings[0])
    parts = [edges.ids for edges in (lead, *listings)]
    parts = parts if len({part.type for part in parts}) == 1 else list(map(as_text, parts))
    encoded = pa.concat_arrays(parts).dictionary_encode()
    ids, codes = encoded.dictionary, np.split(encoded.indices.to_numpy(), np.cumsum(list(map(len, parts))))
    links = [
        link
        for edges, own in zip(listings, codes[1:], strict=False)
        for link in edges.renumbered(ids, own).links
    ]
    taken = {link.relation.table or link.relation.name for link in links}
    for at, (relation, _) in enumerate(links):
        if relation.table and relation.name in taken - {relation.table}:
            links[at] = links[at]._replace(
                relation=replace(relation, name=f"{relation.table}.{relation.name}")
            )
        taken.add(relation.name)
    name, numbered = " and ".join(edges.name for edges in listings), all(edges.numbered for edges in listings)
    return replace(lead, name=name, ids=ids, links=links, numbered=numbered)
