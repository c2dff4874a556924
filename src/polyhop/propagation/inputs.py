"""Line features up with the nodes of a graph, and check that they are numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.graph.convert import as_numpy, is_a, is_frame
from polyhop.graph.ids import as_ids, is_range, locate, show
from polyhop.kernels.csr import checked
from polyhop.scale.sources import Source, float_type
from polyhop.scale.streaming import as_source, is_stored
from polyhop.types import Array, Matrix


def aligned(graph: Graph, X: Any, name: str = "X") -> Any:
    """`X` with one row per node, in the graph's order: an array, a CSR matrix, or a pandas frame or series.

    A frame is matched by id if it carries ids: in an index other than the default one, or in a column that
    lists the nodes, which is then no feature. Everything else is matched by position.
    A path or a Zarr array becomes a `polyhop.scale.Source`, and is not read.
    """
    if is_stored(X):
        return _aligned_source(graph, as_source(X), name)
    if is_table(X) or is_a(X, "pandas", "Series"):
        rows = _rows(graph, X := _indexed(graph, X), name)
        return X if rows is None else X.iloc[rows]
    if sp.issparse(X):
        X = checked(X, name)
    elif isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.result_type(X.dtype, np.float32)), np.nan)
    else:
        try:
            X = as_numpy(X)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{name} must have rows of equal length: {error}") from error
    return by_position(graph, X, name)


def is_table(X: Any) -> bool:
    """Whether `X` is a frame or an Arrow table."""
    return is_frame(X) or is_a(X, "pyarrow", "Table")


def by_position(graph: Graph, X: Any, name: str = "X") -> Any:
    """`X`, if its rows can stand for the nodes in their order."""
    if not graph.ordered:
        raise InputError(
            f"{name} has no ids, and the graph's are not 0..n-1, so its rows cannot be matched to nodes. "
            f"Build the graph with nodes= (the ids in the row order of {name}), or give a frame with ids."
        )
    if X.shape[:1] != (graph.n_nodes,):
        raise InputError(
            f"{name} has shape {X.shape}, but the graph has {graph.n_nodes:,} nodes. Give one row per node; "
            "if some nodes have no edges, list them all in nodes=."
        )
    return X


def _aligned_source(graph: Graph, source: Source, name: str) -> Any:
    """A Parquet file has the ids and features that its frame would have, but cannot be reordered."""
    found = None
    if source.path and not getattr(source, "chosen", True):
        from polyhop.guess.names import is_row_number
        from polyhop.scale.parquet import Parquet
        from polyhop.tables.frames import from_parquet, index_columns

        table = from_parquet(source.path.name, source.path, lazily=True)
        index = table.search(*index_columns(source.path))
        named = [i for i in index if not is_row_number(table.names[i])]
        own = named[0] if named else _id_column(graph, table)
        source = Parquet(source.path, [i for i in range(len(table.names)) if i != own and i not in index])
        if (own := next(iter(index), None) if own is None else own) is not None:
            found = as_ids(np.asarray(table.columns[own]), f"The ids of {source.path}")
    if found is None or (not graph.named and not np.array_equal(np.sort(found), graph.nodes)):
        return by_position(graph, source, name)
    if not np.array_equal(found, graph.nodes):
        raise InputError(
            f"The ids in {source.path} are not the graph's nodes in their order, and a file that is streamed "
            "cannot be reordered. Build the graph with nodes= (the ids of the file, in its order)."
        )
    return source


def check_one_order(graph: Graph, X: Any, **others: Any) -> None:
    """Refuse per-node values without ids beside an `X` whose ids reorder it: their order is unclear."""
    given = {name: values for name, values in others.items() if values is not None}
    if not given or not is_table(X) or (ids := _ids_of(graph, _indexed(graph, X), "X")) is None:
        return
    for name, values in given.items():
        by_id = isinstance(values, Mapping) or (
            hasattr(values, "iloc") and _ids_of(graph, values, name) is not None
        )
        if not by_id and not np.array_equal(ids, graph.nodes):
            raise InputError(
                f"The ids of X are in another order than the graph's nodes, and {name} has none, so it could "
                f"follow either. Give {name} as a series indexed by id, or build the graph with nodes= "
                "(the ids in the row order of X)."
            )


def _id_column(graph: Graph, table: Any) -> int | None:
    from polyhop.guess.keys import carried_ids
    from polyhop.tables.frames import from_values

    return carried_ids(table, from_values(graph.nodes), graph.named)


def _indexed(graph: Graph, X: Any) -> Any:
    """A frame or series as pandas', in NumPy's types, with its column of ids, if it has one, as the index."""
    from polyhop.tables.frames import from_frame, plain_frame

    if is_a(X, "pandas", "Series") or (X := plain_frame(X)).index.name is not None:
        return X
    column = _id_column(graph, from_frame("X", X, index=False))
    return X if column is None else X.set_index(X.columns[column])


def _ids_of(graph: Graph, X: Any, name: str) -> Array | None:
    """The index of a pandas frame or series, unless it only counts rows or cannot name this graph's nodes."""
    counting = X.index.name is None and is_a(X.index, "pandas", "RangeIndex")
    if counting and (X.index.start, X.index.step) == (0, 1):
        return None
    ids = as_ids(X.index, f"The index of {name}")
    if np.array_equal(ids, graph.nodes):
        return ids
    shuffled = ids.dtype.kind in "iu" and len(ids) == graph.n_nodes and is_range(np.sort(ids))
    if shuffled and X.index.name is None and not is_range(ids):
        raise InputError(
            f"The index of {name} is 0..n-1 in another order, as node ids or left over from sorting. "
            f"To match rows by it, name it: {name}.rename_axis('id'). To match them by position, drop it: "
            f"{name}.reset_index(drop=True)."
        )
    # A bare matrix has no ids but its row numbers.
    return ids if graph.named or locate(ids, graph.nodes, name=name)[0].min(initial=0) >= 0 else None


def rows_by_id(graph: Graph, X: Any) -> Array | None:
    """The row of `X` that `aligned` takes for each node, or None if it keeps their order."""
    return _rows(graph, _indexed(graph, X), "X") if is_table(X) or is_a(X, "pandas", "Series") else None


def _rows(graph: Graph, X: Any, name: str) -> Array | None:
    if (ids := _ids_of(graph, X, name)) is None:
        by_position(graph, X, name)
    if ids is None or np.array_equal(ids, graph.nodes):
        return None
    (rows,) = locate(ids, graph.nodes, name=name)
    if rows.min(initial=0) < 0:
        raise InputError(
            f"The node {show(graph.nodes[rows.argmin()])} has no row in {name}, whose ids are such as "
            f"{', '.join(map(show, ids[:3]))}. Add its row or, to match rows by position, drop the ids: "
            f"{name}.reset_index(drop=True)."
        )
    return rows


def as_numbers(X: Any) -> Matrix:
    """Aligned features as floats: float32 stays so (and float16 widens to it), all else is float64."""
    X = as_matrix(X)
    return X if isinstance(X, Source) else X.astype(float_type(X.dtype), copy=False)


def as_matrix(X: Any) -> Matrix:
    """Aligned features as real numbers of any type. Only a frame is copied."""
    if is_frame(X) or is_a(X, "pandas", "Series"):
        kinds = dict(X.dtypes) if X.ndim == 2 else {X.name: X.dtype}
        for column, kind in kinds.items():
            if kind.kind not in "biuf":
                raise InputError(f"The column {column!r} is not numeric. Encode it, as HopFeatures does.")
        narrow = all(kind.kind == "f" and getattr(kind, "itemsize", 8) <= 4 for kind in kinds.values())
        X = X.to_numpy(np.float32 if narrow else np.float64, na_value=np.nan)
    if X.dtype.kind not in "biuf" or X.ndim > 2:
        raise InputError(
            f"X must be a vector or matrix of real numbers; it is {X.dtype}, of shape {X.shape}."
        )
    return X


def check_finite(graph: Graph, X: Matrix) -> None:
    """Refuse features that hold NaN or infinity, naming the first place."""
    if np.isfinite(X.data if sp.issparse(X) else X).all():
        return
    bad = sp.coo_array(X)
    at = np.isfinite(bad.data).argmin()
    raise InputError(
        f"X holds {bad.data[at]} for node {show(graph.nodes[bad.row[at]])}, in column {bad.col[at]}. "
        "Fill the gaps first; the estimators and HopFeatures do so themselves."
    )
