"""Graphs and features stored as matrices: Matrix Market, ``.npy`` and ``.npz``."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.io.edges import Edges, edges_from_table
from polyhop.io.labels import note_split
from polyhop.io.limits import MAX_SPARSE_COLUMNS, MAX_UNUSED_NODES, check_limit
from polyhop.io.options import Options
from polyhop.io.source import format_of, open_bytes, read_utf8, reading
from polyhop.io.table import Table, from_values
from polyhop.io.wording import counted, listed, quoted
from polyhop.types import Array, Matrix

FORMATS = (".mtx", ".mm", ".npy", ".npz")
MASKS = {"train_masks": "train", "val_masks": "validation", "test_masks": "test"}


def load_arrays(path: Path) -> Any:
    """An array, a sparse matrix, or the arrays of another ``.npz`` by name. Nothing is unpickled."""
    if format_of(path) in (".mtx", ".mm"):
        return _matrix_market(path)
    with reading(path, "NumPy arrays"), open_bytes(path) as stream:
        file = stream if format_of(path) == path.suffix.lower() else io.BytesIO(stream.read())
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError("numpy.save did not write it")
        file.seek(0)
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        if "format" not in loaded:
            return dict(loaded)
        file.seek(0)
        matrix = sp.load_npz(file)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
    _check_shape(path, matrix.shape, matrix.nnz)
    return matrix


def _matrix_market(path: Path) -> Matrix:
    from scipy.io import mminfo, mmread

    data = read_utf8(path, None, [], lines=False)[:].strip() + b"\n"
    if b"\0" in data:
        raise InputError(f"{path} is not a text file, as Matrix Market is. Export it again.")
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    with reading(path, "Matrix Market"):
        rows, columns, entries, _, field, _ = mminfo(io.BytesIO(data))
        if entries > len(data):
            raise ValueError(f"it declares {entries:,} entries but has only {len(data):,} bytes")
        _check_shape(path, (rows, columns), entries)
        matrix = mmread(io.BytesIO(data), spmatrix=False)
    return matrix.astype(bool) if field == "pattern" else matrix


def _check_shape(path: Path, shape: tuple[int, ...], entries: int) -> None:
    advice = "Check the size that it declares."
    check_limit(shape[0] - 2 * entries, MAX_UNUSED_NODES, path, "rows that no entry uses", advice)
    check_limit(shape[-1] - 2 * entries, MAX_SPARSE_COLUMNS, path, "columns that no entry uses", advice)


def as_features(name: str, matrix: Any) -> Matrix:
    """Check that `matrix` holds a row of numbers for each node."""
    if isinstance(matrix, Mapping):
        if len(matrix) != 1 and "node_features" not in matrix:
            raise InputError(f"{name} holds the arrays {listed(list(matrix))}. Save the features alone.")
        matrix = matrix.get("node_features", next(iter(matrix.values())))
    matrix = matrix if sp.issparse(matrix) else np.asarray(matrix)
    if matrix.ndim not in (1, 2) or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds {matrix.dtype} in the shape {matrix.shape}. Give a row of numbers for each node."
        )
    matrix = matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix
    return sp.csr_array(matrix) if sp.issparse(matrix) else matrix


def edges_from_arrays(name: str, arrays: Any, options: Options, notes: list[str]) -> Edges:
    """Edges from a square matrix, an array of pairs, a benchmark's arrays, or another library's graph."""
    if isinstance(arrays, Mapping):
        return _benchmark(name, arrays, options, notes)
    if isinstance(arrays, np.ndarray) and arrays.ndim == 2 and arrays.shape.count(2) == 1:
        ends = arrays if len(arrays) == 2 else arrays.T
        return edges_from_table(
            Table(name, ["source", "target"], list(map(from_values, ends))), options, notes
        )
    weighted = options.weighted is not False
    if sp.issparse(arrays) and weighted and (zeros := arrays.nnz - np.count_nonzero(arrays.data)) > 0:
        arrays = sp.csr_array(arrays, copy=True)
        arrays.eliminate_zeros()
        notes.append(
            f"{name}: left out {counted(zeros, 'stored zero')}; `weighted=False` makes each an edge."
        )
    try:
        graph = arrays if isinstance(arrays, Graph) and weighted else Graph(arrays, weighted=weighted)
    except (TypeError, ValueError) as error:
        advice = " `weighted=False` ignores the weights." if "weight" in str(error) else ""
        raise InputError(f"{name}: {str(error).rstrip('.')}.{advice}") from error
    directed = graph.directed if options.directed is None else options.directed
    if graph.directed and options.directed is None:
        notes.append(f"{name}: the edges are directed; `directed=False` ignores their direction.")
    ids, none = from_values(graph.nodes), np.empty(0, np.int32)
    edges = Edges(name, ids, none, none, None, directed, lambda _: name, True, not graph.named, graph=graph)
    return edges if directed == graph.directed else edges.spelled_out()


def _benchmark(name: str, arrays: Mapping[str, Array], options: Options, notes: list[str]) -> Edges:
    """The layout of the heterophilous-graphs benchmark: edges, node_features, node_labels and masks."""
    pairs = arrays.get("edges")
    if pairs is None or pairs.ndim != 2 or 2 not in pairs.shape or pairs.dtype.kind not in "iu":
        raise InputError(
            f"{name} holds the arrays {listed(list(arrays))}. Save the graph with scipy.sparse.save_npz, "
            "or as pairs of integers under the name 'edges'."
        )
    sources, targets = pairs.T if pairs.shape[1] == 2 else pairs
    features = as_features(name, arrays["node_features"]) if "node_features" in arrays else None
    labels = as_labels(name, arrays["node_labels"]) if "node_labels" in arrays else None
    sizes = {array.shape[0] for array in (features, labels) if array is not None}
    count = max(sizes, default=int(pairs.max(initial=0)) + 1)
    if len(sizes) > 1 or pairs.min(initial=0) < 0 or pairs.max(initial=0) >= count:
        raise InputError(
            f"{name}: the edges name nodes {pairs.min()} to {pairs.max()}, and the features and labels have "
            f"{' and '.join(map(str, sizes)) or 'no'} rows. Give one row for each node, counting from 0."
        )
    if not sizes:
        _check_shape(Path(name), (count, count), len(sources))
    notes.append(f"{name}: {'directed' if options.directed else 'undirected'} edges, without weights.")
    return Edges(
        name,
        pa.array(np.arange(count)),
        sources,
        targets,
        None,
        bool(options.directed),
        lambda _: name,
        ordered=True,
        numbered=True,
        features=features,
        labels=labels,
        split=_chosen_split(name, arrays, count, options.split, notes),
    )


def _chosen_split(
    name: str, arrays: Mapping[str, Array], size: int, choice: str | None, notes: list[str]
) -> Array | None:
    """One of the splits that a benchmark file holds, by its number."""
    parts = {part: np.atleast_2d(arrays[mask]) for mask, part in MASKS.items() if mask in arrays}
    count = min(map(len, parts.values()), default=0)
    if count == 0:
        return None
    if choice is None or not choice.isdecimal():
        notes.append(f"{name}: did not use its {counted(count, 'split')}; `split=0` takes the first.")
        return None
    if choice not in map(str, range(count)):
        raise InputError(f"{name} has splits 0 to {count - 1}; got {quoted(choice)}.")
    split = np.full(size, "", "U10")
    for part, masks in parts.items():
        mask = masks[int(choice)].astype(bool)
        if mask.shape != split.shape or (split[mask] != "").any():
            raise InputError(f"{name}: the masks must have an entry for each node, and not overlap.")
        split[mask] = part
    note_split(split, name, notes)
    return split


def as_labels(name: str, labels: Any) -> Array:
    """Check that `labels` holds one value for each node."""
    if isinstance(labels, Mapping) or sp.issparse(labels) or np.shape(labels)[1:] not in ((), (1,)):
        raise InputError(f"{name} must hold one array, with one label for each node.")
    return np.ravel(labels)
