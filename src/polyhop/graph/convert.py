"""The graphs of other libraries. None is imported here: whoever holds such a graph has imported it."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from polyhop.errors import InputError
from polyhop.graph.edges import first_bad_weight, weight_error
from polyhop.graph.ids import as_ids
from polyhop.kernels.csr import CSR, MAX_INDEX, checked
from polyhop.types import Array, Sparse


@dataclass(frozen=True)
class EdgeList:
    """Edges between ids or, if `count` is given, between positions below it."""

    sources: Any
    targets: Any
    weights: Any
    nodes: Any
    directed: bool | None
    """None: as given, and so undirected if each edge is there both ways."""
    count: int | None = None


def is_a(value: object, module: str, name: str) -> bool:
    """``isinstance`` for a class of a library that may not be installed."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame")


def has_attributes(source: Any) -> bool:
    """Whether `source` is a networkx graph whose edges have more than weights: attributes, or text keys."""
    if not is_a(source, "networkx", "Graph"):
        return False
    keyed = source.is_multigraph() and any(isinstance(key, str) for _, _, key in source.edges(keys=True))
    return keyed or any(len(own) > ("weight" in own) for _, _, own in source.edges(data=True))


def from_matrix(matrix: Sparse, nodes: Array | None, weighted: bool) -> tuple[CSR, int]:
    """A checked, sorted copy of a SciPy matrix, and the number of stored zeros left out of it."""
    A = checked(matrix, "The graph")
    if A.shape[0] != A.shape[1] or A.dtype.kind not in "biuf":
        raise InputError(
            f"An adjacency matrix must be square and real; this is {A.dtype}, of shape {A.shape}."
        )
    if nodes is not None and len(nodes) != A.shape[0]:
        raise InputError(f"The matrix has {A.shape[0]:,} rows, but {len(nodes):,} nodes were given.")
    if not A.has_canonical_format:
        A = sp.csr_array((A.data.astype(np.float64), A.indices.copy(), A.indptr.copy()), shape=A.shape)
        A.sum_duplicates()
    zeros, values = 0, None
    if weighted and not (A.data == 1).all():
        if (at := first_bad_weight(A.data)) is not None:
            ends = np.array([np.searchsorted(A.indptr, at, "right") - 1, A.indices[at]])
            source, target = ends if nodes is None else nodes[ends]
            raise weight_error(source, target, A.data[at])
        if zeros := A.nnz - int(np.count_nonzero(A.data)):
            A = A.copy()
            A.eliminate_zeros()
        values = A.data.astype(np.float64)
    return CSR(A.indptr.astype(np.int64), A.indices.astype(np.int32), values), zeros


def edge_list(source: Any, nodes: Any, weighted: bool, n_rows: int | None = None) -> EdgeList | None:
    """The edges of `source`, or None if it is a matrix."""
    weights: Any
    if sp.issparse(source):
        return None
    if is_a(source, "networkx", "Graph"):
        sources, targets, weights = (
            zip(*source.edges(data="weight"), strict=True) if source.size() else [()] * 3
        )
        known = weighted and any(weight is not None for weight in weights)
        filled = [1 if weight is None else weight for weight in weights] if known else None
        return EdgeList(
            sources, targets, filled, list(source) if nodes is None else nodes, source.is_directed()
        )
    if is_a(source, "igraph", "Graph"):
        ends = np.array(source.get_edgelist(), np.int64).reshape(-1, 2)
        weights = source.es["weight"] if weighted and source.is_weighted() else None
        names = source.vs["name"] if source.is_named() else None
        if names is not None and nodes is not None:
            named = as_ids(names, "The vertex names")
            return EdgeList(named[ends[:, 0]], named[ends[:, 1]], weights, nodes, source.is_directed())
        nodes = names if nodes is None else nodes
        return EdgeList(ends[:, 0], ends[:, 1], weights, nodes, source.is_directed(), source.vcount())
    if is_a(source, "torch_geometric.data", "Data") and source.edge_index is not None:
        weights = source.edge_weight if weighted else None
        return _from_edge_index(as_numpy(source.edge_index), weights, nodes, source.num_nodes)
    if is_frame(source):
        return _from_frame(source, nodes, weighted)
    if isinstance(source, np.ndarray) or is_a(source, "torch", "Tensor"):
        array = as_numpy(source)
        if array.ndim == 2 and len(array) == 2 and array.dtype.kind in "iu":
            if array.shape[1] == 2 and array.max() < 2 and isinstance(source, np.ndarray):
                raise InputError(
                    "A 2 x 2 array may be a matrix or two edges. Use SciPy, or Graph.from_edges."
                )
            return _from_edge_index(array, None, nodes, n_rows)
        if array.ndim == 2 and len(array) == array.shape[1]:
            return None
        raise InputError(
            f"An array of shape {array.shape} is neither a square matrix nor a 2 x E edge_index. "
            "For a row per edge use Graph.from_edges(*array.T); for neighbours, Graph.from_neighbors(array)."
        )
    raise InputError(
        f"Cannot use {type(source).__name__} as a graph. Give a Graph, a SciPy matrix, a networkx, igraph "
        "or PyG graph, an edge_index or a frame of edges; for a file, use polyhop.read."
    )


def neighbor_edges(indices: Any, weights: Any, nodes: Any, directed: bool) -> EdgeList:
    """The edges from each row of a k-nearest-neighbour array to the nodes that it lists."""
    indices = as_numpy(indices)
    if indices.ndim != 2 or indices.dtype.kind not in "iu":
        raise InputError(
            f"Neighbours must be an n x k array of integers; got {indices.dtype} {indices.shape}."
        )
    if weights is not None and np.shape(weights) != indices.shape:
        raise InputError(f"The weights have shape {np.shape(weights)}, but the neighbours {indices.shape}.")
    if nodes is not None and len(nodes) != len(indices):
        raise InputError(f"There are {len(indices):,} rows of neighbours, but {len(nodes):,} nodes.")
    real = (indices >= 0) & (indices != np.arange(len(indices))[:, None])
    weights = None if weights is None else as_numpy(weights)[real]
    return EdgeList(np.nonzero(real)[0], indices[real], weights, nodes, directed, len(indices))


def as_numpy(array: Any) -> Array:
    """An array or tensor in NumPy, which has no bfloat16."""
    if is_a(array, "torch", "Tensor"):
        if array.layout != sys.modules["torch"].strided:
            raise InputError("A sparse tensor cannot be used here. Give a dense one, or a SciPy matrix.")
        array = (array.float() if array.is_floating_point() and array.itemsize < 4 else array).detach().cpu()
    return np.asarray(array)


def _from_edge_index(ends: Array, weights: Any, nodes: Any, count: int | None) -> EdgeList:
    if count is None:
        count = int(ends.max(initial=-1)) + 1 if nodes is None else len(nodes)
    elif nodes is not None and len(nodes) != count:
        raise InputError(f"The graph has {count:,} nodes, but {len(nodes):,} ids were given.")
    if count > MAX_INDEX:
        raise InputError(
            f"An edge_index holds row numbers, not ids such as {count - 1}. Use Graph.from_edges."
        )
    return EdgeList(ends[0], ends[1], None if weights is None else as_numpy(weights), nodes, None, count)


def _from_frame(frame: Any, nodes: Any, weighted: bool) -> EdgeList:
    """The ends are those that `polyhop.read` finds. Weights are not guessed, as no note could say so."""
    from polyhop.guess.ends import clashing_number, endpoints, id_spaces_differ, kinds_in_doubt
    from polyhop.tables.frames import from_frame, from_values
    from polyhop.tables.ids import match

    table = from_frame("The frame of edges", frame, index=False)
    try:
        ends = endpoints(
            table, None if nodes is None else lambda own: match(own, from_values(as_ids(nodes, "nodes"))) >= 0
        )
        if differ := id_spaces_differ(table, ends):
            raise InputError("The frame of edges joins two kinds of thing.")
        if differ is None and (number := clashing_number(table, ends)) is not None:
            raise kinds_in_doubt(table, ends, number)
    except InputError as error:
        raise InputError(
            f"{error} Those are options of polyhop.read. Or give the ends to Graph.from_edges."
        ) from error
    own = (*ends, *table.search("weight"))
    columns = [frame.iloc[:, i] if hasattr(frame, "iloc") else np.asarray(table.columns[i]) for i in own]
    return EdgeList(
        columns[0], columns[1], columns[2] if weighted and len(columns) > 2 else None, nodes, False
    )
