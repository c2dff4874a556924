"""GraphML, GEXF and GML, read by networkx.

Each file is first adjusted so that networkx keeps every edge as it is listed, and leaves attributes as
text: they then get their types as the columns of any table do.
"""

import io
import re
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.io.edges import Edges, read_weights, weight_column
from polyhop.io.nodes import row_ids
from polyhop.io.options import Options
from polyhop.io.records import from_records
from polyhop.io.source import format_of, open_bytes, read_utf8, reading
from polyhop.io.table import Table, every, is_scalar, matches
from polyhop.io.wording import counted, quoted

FORMATS = {".graphml": "GraphML", ".graphmlz": "GraphML", ".gexf": "GEXF", ".gml": "GML"}
NAMESPACES = {"GraphML": "http://graphml.graphdrawing.org/xmlns", "GEXF": "http://www.gexf.net/1.2draft"}
DRAWING = ("viz", "graphics", "LabelGraphics", "shape_type")


def read_markup(
    path: Path, options: Options, is_node: Callable[[str], bool] | None, notes: list[str]
) -> Edges:
    """Read a graph with its node attributes. `is_node` searches the node table, if there is one."""
    form = FORMATS[format_of(path)]
    with reading(path, form), warnings.catch_warnings(action="ignore"):
        graph, directed = _gml(path, options, notes) if form == "GML" else _xml(path, form, notes)
    if len(graph) == 0:
        raise InputError(f"{path} has no nodes. Export it again.")
    defaults = graph.graph.get("node_default", {})
    records = (_record({"id": node}, defaults | data) for node, data in graph.nodes(data=True))
    names = list(graph)
    nodes = replace(
        from_records(path.name, records), typed=False, locate=lambda i: f"node {quoted(names[i])}"
    )
    nodes = _ids_first(nodes, _id_column(nodes, form, options, is_node, notes))
    pairs = list(graph.edges(data=True))
    position = {node: i for i, node in enumerate(names)}
    sources, targets = (np.array([position[pair[end]] for pair in pairs], np.int32) for end in (0, 1))
    defaults = graph.graph.get("edge_default", {})
    records = (_record({"source": u, "target": v}, defaults | data) for u, v, data in pairs)
    table = replace(from_records(path.name, records), typed=False, locate=lambda i: f"edge {i + 1}")
    column = weight_column(table, (0, 1), options) if pairs else None
    weights = None
    if column is not None:
        table.columns[column] = pc.fill_null(table.text(column), "1")
        weights = read_weights(table, column, (0, 1), options, notes)
    directed = directed if options.directed is None else options.directed
    notes.append(
        f"{path.name}: {'directed' if directed else 'undirected'} edges, "
        + ("without weights." if column is None else f"weighted by {quoted(table.names[column])}.")
    )
    ids = row_ids(nodes, 0)
    return Edges(path.name, ids, sources, targets, weights, directed, table.where, True, attributes=nodes)


def _record(head: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in attributes.items() if name not in DRAWING and value != ""}
    return head | {f"{name}_2" if name in head else name: value for name, value in kept.items()}


def _id_column(
    nodes: Table, form: str, options: Options, is_node: Callable[[str], bool] | None, notes: list[str]
) -> int:
    """The file's own ids, or else the names beside them where those ids are mere numbering."""
    if is_node is None and options.id is not None:
        return nodes.find(options.id, "id")
    own = nodes.text(0)
    names = [i for name in ("name", "label") if name != options.label for i in nodes.search(name)]
    names = [i for i in names if is_scalar(nodes.columns[i])]
    names = [i for i in names if pc.count_distinct(nodes.text(i)).as_py() == len(nodes)]
    choices = [*names, 0] if form == "GML" or every(matches(own, r"n\d+")) else [0, *names]
    column = next((i for i in choices if is_node is None or is_node(nodes.text(i)[0].as_py())), choices[0])
    if column:
        advice = "" if is_node else "; `id='id'` takes the file's own"
        notes.append(f"{nodes.name}: the node ids are in {quoted(nodes.names[column])}{advice}.")
    return column


def _ids_first(nodes: Table, column: int) -> Table:
    """Put the chosen ids in place of the file's own, and drop the label that GEXF writers copy from them."""
    copies = [i for i in nodes.search("label") if nodes.columns[i].equals(nodes.columns[column])]
    order = [column, *(i for i in range(1, len(nodes.names)) if i not in (column, *copies))]
    return replace(nodes, names=[nodes.names[i] for i in order], columns=[nodes.columns[i] for i in order])


def _gml(path: Path, options: Options, notes: list[str]) -> tuple[Any, bool]:
    import networkx as nx

    text = read_utf8(path, options.encoding, notes, lines=False)[:].decode()
    bare = re.sub(r'"[^"]*"|#[^\r\n]*', lambda found: " " * len(found[0]), text)
    if not (start := re.search(r"\bgraph\s*\[", bare)):
        raise ValueError("it has no graph [ ... ]")
    forced = f"{text[: start.end()]} multigraph 1 directed 1 {text[start.end() :]}"
    return nx.parse_gml(forced, label=None), bool(re.search(r"\bdirected\s+1\b", bare))


def _xml(path: Path, form: str, notes: list[str]) -> tuple[Any, bool]:
    import networkx as nx

    with open_bytes(path) as stream:
        root = ElementTree.fromstring(stream.read().lstrip())
    own = root.tag[: root.tag.find("}") + 1]
    for element in root.iter():
        element.tag = element.tag.removeprefix(own)
        if element.tag == "key":
            element.attrib.setdefault("attr.name", element.get("id", ""))
            element.set("attr.type", "string")
        elif element.tag == "attribute":
            element.set("type", "string")
    graphs = root.findall("graph")
    if len(graphs) != 1:
        raise ValueError(f"it holds {counted(len(graphs), 'graph')}, and must hold one")
    _check_nodes(path, root)
    directed = _direct_edges(graphs[0], form, path.name, notes)
    root.set("xmlns", NAMESPACES[form])
    data = io.BytesIO(ElementTree.tostring(root))
    del root, graphs
    graph = nx.read_graphml(data, force_multigraph=True) if form == "GraphML" else nx.read_gexf(data)
    for *_, attributes in graph.edges(data=True):
        attributes.pop("id", None)
    return graph, directed


def _check_nodes(path: Path, root: ElementTree.Element) -> None:
    """networkx would merge repeated nodes, add undeclared ones and skip nested ones, all without a word."""
    declared = Counter(node.get("id") for node in root.iter("node"))
    for node, count in declared.items():
        if node is None or count > 1:
            fault = "a node has no id" if node is None else f"the node id {quoted(node)} is repeated"
            raise InputError(f"{path}: {fault}. Give each node an id of its own.")
    for number, edge in enumerate(root.iter("edge"), 1):
        for end in edge.get("source"), edge.get("target"):
            if end not in declared:
                raise InputError(f"{path}, edge {number}: the node {quoted(end)} is not declared. Add it.")
    if root.find(".//node/graph") is not None:
        raise InputError(f"{path} nests graphs inside nodes. Ungroup them, and export it again.")


def _direct_edges(graph: ElementTree.Element, form: str, name: str, notes: list[str]) -> bool:
    """Mark every edge as directed, so that its ends keep their order. Return whether any was."""
    whole, single = ("edgedefault", "directed") if form == "GraphML" else ("defaultedgetype", "type")
    default = graph.get(whole, "undirected")
    graph.set(whole, "directed")
    edges = list(graph.iter("edge"))
    both_ways = [edge for edge in edges if edge.attrib.pop(single, default) not in ("directed", "true", "1")]
    if 0 < len(both_ways) < len(edges):
        notes.append(f"{name}: some edges are directed, so the {len(both_ways):,} others run both ways.")
        parent = graph if form == "GraphML" else graph.findall("edges")[0]
        for edge in both_ways:
            if (source := edge.attrib["source"]) != (target := edge.attrib["target"]):
                edges.append(
                    ElementTree.SubElement(parent, "edge", edge.attrib, source=target, target=source)
                )
                edges[-1].extend(edge)
    for number, edge in enumerate(edges):
        edge.set("id", str(number))
    return len(both_ways) < len(edges) if edges else default == "directed"
