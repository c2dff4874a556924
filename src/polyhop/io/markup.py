"""GraphML, GEXF and GML. Every edge is kept as it is listed, and attributes get their types as columns do."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from polyhop.errors import InputError
from polyhop.guess.keys import AreNodes, graph_ids
from polyhop.io.edges import Edges, attributed_links
from polyhop.io.records import from_records
from polyhop.io.source import format_of, open_bytes, read_utf8, reading
from polyhop.tables.ids import row_ids
from polyhop.tables.plan import Plan
from polyhop.tables.wording import counted, quoted

FORMATS = {".graphml": "GraphML", ".graphmlz": "GraphML", ".gexf": "GEXF", ".gml": "GML"}


class _Listing(NamedTuple):
    """Each node as its id and attributes; each edge as its ends, whether it is directed, and attributes."""

    nodes: list[tuple[Any, dict[str, Any]]]
    edges: list[tuple[Any, Any, bool, dict[str, Any]]]
    directed: bool


def read_markup(path: Path, plan: Plan, saved: Plan, are_nodes: AreNodes | None, notes: list[str]) -> Edges:
    """Read a graph with its node attributes. `are_nodes` searches the table of nodes or labels, if any."""
    link, before, form = plan.links[0], saved.links[0], FORMATS[format_of(path)]
    with reading(path, form):
        listing = (
            _gml(read_utf8(path, link, before, notes, False)[:].decode()) if form == "GML" else _xml(path)
        )
    position, pairs = _positions(path, listing), listing.edges
    link.declared = any(pair[2] for pair in pairs) if pairs else listing.directed
    back = [(v, u, True, data) for u, v, directed, data in pairs if not directed and u != v]
    if link.declared and back:
        notes.append(f"{path.name}: some edges are directed, so the {len(back):,} others run both ways.")
        pairs += back
    if link.directed is None:
        # The ends in an undirected file have no order, unless that was asked of such a file before.
        follows = before.directed is not None and (link.declared or before.declared is False)
        link.directed = bool(before.directed if follows else link.declared)
    table = from_records(path.name, (_record({"source": u, "target": v}, data) for u, v, _, data in pairs))
    table = replace(table, typed=False, locate=lambda i: f"edge {i + 1}", plan=link, saved=before)
    sources, targets = (np.array([position[pair[end]] for pair in pairs], np.int32) for end in (0, 1))
    links = attributed_links(table, sources, targets, plan.nodes.types, notes)

    nodes = from_records(path.name, (_record({"id": node}, data) for node, data in listing.nodes))
    nodes = replace(nodes, typed=False, locate=lambda i: f"node {quoted(list(position)[i])}")
    nodes = replace(nodes, plan=plan.nodes, saved=saved.nodes)
    if are_nodes or (column := nodes.chosen("id")) is None:
        column = graph_ids(nodes, nodes.lookup(*plan.label or saved.label or ()), form == "GML", are_nodes)
    if not are_nodes:
        plan.nodes.id = nodes.names[column]
    if column:
        advice = "" if are_nodes else "; `id='id'` takes the file's own"
        notes.append(f"{nodes.name}: the node ids are in {quoted(nodes.names[column])}{advice}.")
    # The chosen ids take the place of the file's own. GEXF writers copy those into a label.
    copies = [i for i in nodes.search("label", "name") if nodes.columns[i].equals(nodes.columns[column])]
    order = [column, *(i for i in range(1, len(nodes.names)) if i not in (column, *copies))]
    nodes = replace(nodes, names=[nodes.names[i] for i in order], columns=[nodes.columns[i] for i in order])
    return Edges(path.name, row_ids(nodes, 0), links, ordered=True, nodes=nodes)


def _positions(path: Path, listing: _Listing) -> dict[Any, int]:
    """The position of each node. Each must be declared, and only once."""
    position: dict[Any, int] = {}
    for node, _ in listing.nodes:
        if node is None or node in position:
            fault = "a node has no id" if node is None else f"the node id {quoted(node)} is repeated"
            raise InputError(f"{path}: {fault}. Give each node an id of its own.")
        position[node] = len(position)
    if not position:
        raise InputError(f"{path} has no nodes. Export it again.")
    for number, pair in enumerate(listing.edges, 1):
        if loose := [end for end in pair[:2] if end not in position]:
            raise InputError(f"{path}, edge {number}: the node {quoted(loose[0])} is not declared. Add it.")
    return position


def _record(head: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    kept = ((name, value) for name, value in attributes.items() if name not in ("graphics", "LabelGraphics"))
    return head | {
        f"{name}_2" if name in head else name: value for name, value in kept if value not in ("", None)
    }


def _gml(text: str) -> _Listing:
    import networkx as nx

    # networkx takes 1e-05 for 1, as GML wants a point. It also merges and turns the edges of other graphs.
    text = re.sub(
        r'("[^"]*"|#[^\r\n]*)|(?<![\w.])(\d+)(?=[eE][+-]?\d)', lambda own: own[1] or own[2] + ".0", text
    )
    bare = re.sub(r'"[^"]*"|#[^\r\n]*', lambda found: " " * len(found[0]), text)
    if not (start := re.search(r"\bgraph\s*\[", bare)):
        raise ValueError("it has no graph [ ... ]")
    graph = nx.parse_gml(f"{text[: start.end()]} multigraph 1 directed 1 {text[start.end() :]}", label=None)
    directed = bool(re.search(r"\bdirected\s+1\b", bare))
    edges = [(u, v, directed, data) for u, v, data in graph.edges(data=True)]
    return _Listing(list(graph.nodes(data=True)), edges, directed)


def _xml(path: Path) -> _Listing:
    """networkx merges repeated nodes, drops some defaults and lets a label hide an attribute of that name."""
    with open_bytes(path) as stream:
        root = ElementTree.fromstring(stream.read().lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.find(".//node/graph") is not None or root.find(".//hyperedge") is not None:
        raise InputError(f"{path} nests graphs inside nodes, or has hyperedges. Export it as a plain graph.")
    if len(graphs := root.findall("graph")) != 1:
        raise ValueError(f"it holds {counted(len(graphs), 'graph')}, and must hold one")
    default = graphs[0].get("edgedefault") or graphs[0].get("defaultedgetype", "undirected")
    one_way = ("directed", "true", "1")

    def described(kind: str) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
        """The XML attributes of each node or edge, and the data that the file declares for it."""
        keys = [key for key in root.iter("key") if key.get("for", "all") in (kind, "all")]
        keys += root.findall(f".//attributes[@class='{kind}']/attribute")
        every = [*root.iter("key"), *keys]
        names = {
            key.get("id"): key.get("attr.name") or key.get("title") or key.get("id", "") for key in every
        }
        defaults = {names[key.get("id")]: key.findtext("default") for key in keys}
        for element in graphs[0].iter(kind):
            # What the file draws yields its name to a declared attribute.
            shown = element.get("label") or element.findtext(".//NodeLabel")
            data = [("name" if "label" in defaults else "label", shown), *defaults.items()]
            data.append(("weight", element.get("weight")))
            data += [
                (names[own.get("key")], own.text or "") for own in element.findall("data") if not len(own)
            ]
            values = element.findall("attvalues/attvalue")
            data += [(names[own.get("for", own.get("id"))], own.get("value")) for own in values]
            yield element.attrib, {name: value for name, value in data if value is not None}

    nodes = [(own.get("id"), data) for own, data in described("node")]
    edges = [
        (own.get("source"), own.get("target"), own.get("directed", own.get("type", default)) in one_way, data)
        for own, data in described("edge")
    ]
    return _Listing(nodes, edges, default in one_way)
