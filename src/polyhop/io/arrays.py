"""Graphs, features and labels as matrices: Matrix Market, ``.npy``, ``.npz``, or a table of numbers."""

import io
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.graph.convert import as_numpy
from polyhop.graph.relations import Relation
from polyhop.guess.values import Parser
from polyhop.io.edges import Edges, Link
from polyhop.io.source import as_cell, as_path, format_of, open_bytes, read_utf8, reading
from polyhop.scale import Source
from polyhop.tables.frames import from_values
from polyhop.tables.ids import as_integers, match, row_ids
from polyhop.tables.limits import MAX_SPARSE_COLUMNS, MAX_UNUSED_NODES, check_limit
from polyhop.tables.plan import Plan, TablePlan
from polyhop.tables.table import TEXT, Table
from polyhop.tables.wording import counted, listed, quoted
from polyhop.types import Array, Matrix

FORMATS = (".mtx", ".mm", ".npy", ".npz")
ENTRIES = r"(?:[ \t]*(?:(?:[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[+-]?(?i:inf|nan))(?:[ \t]+|\n))*\n?)*"


def is_table(source: Any) -> bool:
    """Whether `source` is a pandas or Polars frame, an Arrow table, or a file that is no matrix."""
    if (path := as_path(source)) is not None:
        return format_of(path) not in FORMATS
    return hasattr(type(source), "columns") and hasattr(source, "__arrow_c_stream__")


def load(source: Any, name: str) -> tuple[str, Any]:
    """What messages call `source`; and its array, sparse matrix, or arrays by name. Nothing is unpickled."""
    if (path := as_path(source)) is None:
        return name, source
    if format_of(path) in (".mtx", ".mm"):
        return path.name, _matrix_market(path)
    with reading(path, "NumPy arrays"), open_bytes(path) as stream:
        file = stream if format_of(path) == path.suffix.lower() else io.BytesIO(stream.read())
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError("numpy.save did not write it")
        file.seek(0)
        if isinstance(loaded := np.load(file, allow_pickle=False), np.ndarray) or "format" not in loaded:
            return path.name, loaded if isinstance(loaded, np.ndarray) else dict(loaded)
        file.seek(0)
        if hasattr(matrix := sp.load_npz(file), "check_format"):
            matrix.check_format(full_check=True)
    _check_shape(path, matrix.shape, matrix.nnz)
    return path.name, matrix


def _matrix_market(path: Path) -> Matrix:
    """SciPy reads a number only as far as it understands it, so each is first respelled and checked."""
    from scipy.io import mminfo, mmread

    data = read_utf8(path, TablePlan(), TablePlan(), [], lines=False)[:].strip() + b"\n"
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    start = next(re.finditer(rb"(?m)^(?![ \t]*(%|\n))", data)).start()
    head, body = data[:start], data[start:].translate(bytes.maketrans(b"Dd", b"ee"))
    if b"." not in body and re.search(rb",(?!\d{3}\s)", body):  # Not all of them can mark thousands.
        body = body.replace(b",", b".")
    with reading(path, "Matrix Market"):
        rows, columns, entries, _, field, _ = mminfo(io.BytesIO(head + body))
        if entries > len(data) or b"\0" in data:
            raise ValueError(
                f"it declares {entries:,} entries but has only {len(data):,} bytes"
                if entries > len(data)
                else "it is not text"
            )
        if not pc.match_substring_regex(as_cell(body), f"^{ENTRIES}$")[0].as_py():
            odd = next(
                word
                for word in body.split()
                if not re.fullmatch(rb"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|nan)", word)
            )
            raise ValueError(f"{quoted(odd.decode())} is no plain number")
        _check_shape(path, (rows, columns), entries)
        matrix = mmread(
            io.BytesIO(re.sub(rb"(?i) integer ", b" real ", head, count=1) + body), spmatrix=False
        )
    return matrix.astype(bool) if field == "pattern" else matrix


def _check_shape(path: object, shape: tuple[int, ...], entries: int) -> None:
    advice = "Check the size that it declares."
    check_limit(shape[0] - 2 * entries, MAX_UNUSED_NODES, path, "rows that no entry uses", advice)
    check_limit(shape[-1] - 2 * entries, MAX_SPARSE_COLUMNS, path, "columns that no entry uses", advice)


def as_features(name: str, matrix: Any) -> Matrix:
    """Check that `matrix` holds a row of numbers for each node."""
    if isinstance(matrix, Mapping):
        if len(matrix) != 1 and "node_features" not in matrix:
            raise InputError(f"{name} holds the arrays {listed(list(matrix))}. Save the features alone.")
        matrix = matrix.get("node_features", next(iter(matrix.values())))
    matrix = matrix if sp.issparse(matrix) or isinstance(matrix, Source) else as_numpy(matrix)
    if matrix.ndim not in (1, 2) or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds {matrix.dtype} in the shape {matrix.shape}. Give a row of numbers for each node."
        )
    matrix = matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix
    return sp.csr_array(matrix) if sp.issparse(matrix) else matrix


def from_table(table: Table, start: int | None = None) -> Array:
    """The columns of a table from `start` on, as numbers. Without `start`, it may have no header."""
    if start is None and table.has_header:
        raise InputError(
            f"{table.name} is a table with a header. Join it to the node table, or give it as `nodes=`."
        )
    parser = Parser(table)
    return np.array([parser.require(i).array for i in range(start or 0, len(table.names))]).T


def label_table(name: str, labels: Any, plan: Plan) -> Table:
    """Labels or tags as a table without ids. Among integers -1 is unlabeled, unless it could be a class."""
    if isinstance(labels, Mapping) or sp.issparse(labels) or (labels := as_numpy(labels)).ndim not in (1, 2):
        raise InputError(f"{name} must hold one array, with a label or a row of tags for each node.")
    marked = labels.dtype.kind == "i" and plan.unlabeled is None and labels.min(initial=0) == -1
    marked = marked and plan.task != "number" and set(np.unique(labels)) != {-1, 1}
    columns = [
        pa.array(own, mask=own == -1) if marked else from_values(own)
        for own in labels.reshape(len(labels), -1).T
    ]
    names = ["label"] if len(columns) == 1 else [f"label[{i}]" for i in range(len(columns))]
    return Table(name, plan.label if plan.label and len(plan.label) == len(names) else names, columns)


def read_graph(name: str, arrays: Any, plan: TablePlan, saved: TablePlan, notes: list[str]) -> Edges | Table:
    """Edges from a square matrix, a benchmark's arrays, or another library's graph; or a table of pairs."""
    plan.directed = saved.directed if plan.directed is None else plan.directed
    if isinstance(arrays, Mapping):
        return _benchmark(name, arrays, plan, notes)
    if isinstance(arrays, np.ndarray) and arrays.ndim == 2 and arrays.shape.count(2) == 1:
        ends = list(map(from_values, arrays if len(arrays) == 2 else arrays.T))
        return Table(name, ["source", "target"], ends, plan=plan, saved=saved)
    weighted = (saved.weighted if plan.weighted is None else plan.weighted) is not False
    if sp.issparse(arrays) and weighted and (zeros := arrays.nnz - np.count_nonzero(arrays.data)) > 0:
        (arrays := sp.csr_array(arrays, copy=True)).eliminate_zeros()
        notes.append(
            f"{name}: left out {counted(zeros, 'stored zero')}; `weighted=False` makes each an edge."
        )
    try:
        graph = arrays if isinstance(arrays, Graph) and weighted else Graph(arrays, weighted=weighted)
    except (TypeError, ValueError) as error:
        advice = " `weighted=False` ignores the weights." if "weight" in str(error) else ""
        raise InputError(f"{name}: {str(error).rstrip('.')}.{advice}") from error
    if graph.directed and plan.directed is None:
        notes.append(f"{name}: the edges are directed; `directed=False` ignores their direction.")
    plan.directed, plan.weighted = (
        graph.directed if plan.directed is None else plan.directed,
        graph.weighted or (weighted and None),
    )
    edges = Edges(name, from_values(graph.nodes), ordered=True, numbered=not graph.named, graph=graph)
    edges = replace(edges, relation=plan.name or edges.relation)
    return edges if plan.directed == graph.directed else edges.spelled_out(plan.directed)


def from_matrix_table(table: Table, top: int, left: int, notes: list[str]) -> Edges:
    """Edges from a table that is an adjacency matrix below row `top` and from column `left` on."""
    matrix, ids = np.nan_to_num(from_table(table, left)[top:], posinf=np.inf), None
    if table.has_header:
        ids = as_integers(pa.array(table.names[left:], TEXT))
        matrix = matrix[match(ids, row_ids(table, 0))] if left else matrix
    notes.append(
        f"{table.name}: an adjacency matrix of {counted(len(matrix), 'node')}; `source=` makes it a list."
    )
    edges: Any = read_graph(table.name, sp.csr_array(matrix), table.plan, table.saved, notes)
    return replace(edges, ids=edges.ids if ids is None else ids, numbered=ids is None)  # type: ignore[no-any-return]


def _benchmark(name: str, arrays: Mapping[str, Array], plan: TablePlan, notes: list[str]) -> Edges:
    """The layout of the heterophilous-graphs benchmark: edges, node_features, node_labels and masks."""
    pairs = arrays.get("edges")
    if pairs is None or pairs.ndim != 2 or 2 not in pairs.shape or pairs.dtype.kind not in "iu":
        raise InputError(
            f"{name} holds the arrays {listed(list(arrays))}. Save the graph with scipy.sparse.save_npz, "
            "or as pairs of integers under the name 'edges'."
        )
    sources, targets = pairs.T if pairs.shape[1] == 2 else pairs
    features = as_features(name, arrays["node_features"]) if "node_features" in arrays else None
    labels = np.atleast_1d(arrays["node_labels"]) if "node_labels" in arrays else None
    parts = (part for part in ("train_masks", "val_masks", "test_masks") if part in arrays)
    masks = {
        f"{part}[{i}]": np.ravel(mask) != 0
        for part in parts
        for i, mask in enumerate(np.atleast_2d(arrays[part]))
    }
    sizes = {array.shape[0] for array in (features, labels, *masks.values()) if array is not None}
    count = max(sizes, default=int(pairs.max(initial=0)) + 1)
    if len(sizes) > 1 or pairs.min(initial=0) < 0 or pairs.max(initial=0) >= count:
        raise InputError(
            f"{name}: the edges name nodes {pairs.min()} to {pairs.max()}, and the other arrays have "
            f"{' and '.join(map(str, sizes)) or 'no'} rows. Give one row for each node, counting from 0."
        )
    _check_shape(name, (0 if sizes else count,), len(sources))
    plan.directed, ids = bool(plan.directed), pa.array(np.arange(count))
    notes.append(f"{name}: {'directed' if plan.directed else 'undirected'} edges, without weights.")
    nodes = Table(name, ["id", *masks], [ids, *map(pa.array, masks.values())])
    link = Link(Relation(plan.name or "edges", sources, targets, plan.directed), lambda _: name)
    edges = Edges(name, ids, [link], ordered=True, numbered=True)
    return replace(edges, nodes=nodes, features=features, labels=labels)
