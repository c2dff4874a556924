"""`propagate` and `hops`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from polyhop import filters
from polyhop.errors import InputError
from polyhop.filters import choose_coefficients
from polyhop.graph import GraphLike
from polyhop.progress import track
from polyhop.propagation.call import Call
from polyhop.propagation.engine import Engine
from polyhop.propagation.polynomial import terms
from polyhop.propagation.recipe import Recipe
from polyhop.scale.outputs import Output
from polyhop.types import Array, Matrix, StrPath


def propagate(
    graph: GraphLike,
    X: Any,
    depth: int | None = None,
    operator: str = "gcn",
    *,
    coefficients: Sequence[float] | Array | None = None,
    self_loops: bool | None = None,
    direction: str = "out",
    out: StrPath | Output | None = None,
    memory: float | str | None = None,
    client: Any = None,
    device: Any = None,
) -> Matrix:
    """Move features along the edges: ``S^depth X``, or ``sum_k coefficients[k] S^k X``.

    Parameters
    ----------
    graph : Graph, or anything that `Graph` takes
        Prepare a `Graph` if you will use it more than once. Hops run on ``graph.whole``: things that
        link the nodes start from zero, pass values on, and get no row in the result.
    X : vector, array, sparse matrix, numeric frame, torch tensor, or path
        One row per node. A frame that carries ids is matched by id. A ``.npy`` file, a Parquet file or a Zarr
        array is streamed, and may be larger than memory.
    depth : int, default 2
    operator : {"gcn", "sym", "rw", "raw"}
        ``raw`` is ``A``, ``rw`` is ``D^-1 A``, ``sym`` is ``D^-1/2 A D^-1/2``, and ``gcn`` is ``sym`` with
        self-loops. A node without edges gives zeros.
    coefficients : sequence of float, optional
        A polynomial in place of `depth`, lowest power first. `polyhop.filters` has the usual ones.
    self_loops : bool, optional
        Give a loop of weight 1 to each node that has none. By default only ``gcn`` does.
    direction : {"out", "in"}
        On a directed graph, ``out`` is ``A @ X`` and ``in`` is ``A.T @ X``, as in PyG. ``D`` holds the row
        sums of the matrix so oriented.
    out : path, optional
        Stream the result to this ``.npy``, ``.zarr`` or ``.parquet`` file. It appears whole or not at all,
        and the same call resumes a job that was interrupted.
    memory : int or str, optional
        The most that the whole process may hold, such as ``"4GB"``; by default, 80% of what is free. The
        columns are taken in blocks that fit, which does not change the result.
    client : distributed.Client or str, optional
        Run on this Dask cluster, or on the one whose scheduler has this address.
    device : str, optional
        ``"cuda"`` runs on a GPU. A tensor that is on a GPU is propagated there in any case.

    Returns
    -------
    array or sparse matrix
        In the order of ``graph.nodes``; sparse if `X` is; float32 if `X` is, and otherwise float64.
        A tensor gives a tensor on the same device. With `out`: a read-only memory map, a Zarr array, or the
        path of the Parquet file.

    Examples
    --------
    >>> from polyhop import Graph
    >>> path = Graph.from_edges([0, 1], [1, 2])
    >>> propagate(path, [1, 2, 4], depth=1, operator="raw")
    array([2., 5., 2.])
    """
    recipe = Recipe(terms(choose_coefficients(depth, coefficients)))
    outs = [] if out is None else [out if isinstance(out, Output) else Output(Path(out).expanduser())]
    call = Call.prepare(
        Engine(memory, client, device), graph, X, (operator, self_loops, direction), recipe, outs
    )
    return call.shaped(call.run(call.matrix, recipe))


def hops(
    graph: GraphLike,
    X: Any,
    depth: int = 2,
    operator: str = "gcn",
    *,
    self_loops: bool | None = None,
    direction: str = "out",
    out: StrPath | None = None,
    memory: float | str | None = None,
    client: Any = None,
    device: Any = None,
) -> Iterator[Matrix]:
    """Yield ``X, S X, ..., S^depth X``, one at a time. The parameters are those of `propagate`.

    Each hop is computed from the one before, so copy a hop before changing it in the middle of the loop.
    `out` is a pattern such as ``"hop{}.npy"``, in which the number of each hop replaces the braces.

    Examples
    --------
    >>> from polyhop import Graph
    >>> path = Graph.from_edges([0, 1], [1, 2])
    >>> [hop.tolist() for hop in hops(path, [1, 2, 4], depth=2, operator="raw")]
    [[1.0, 2.0, 4.0], [2.0, 5.0, 2.0], [5.0, 4.0, 5.0]]
    """
    filters.check_depth(depth)
    if out is not None and "{}" not in str(out):
        raise InputError(
            f"out must hold {{}} where the number of each hop goes, as in hop{{}}.npy; got {out}."
        )
    outs = (
        []
        if out is None
        else [Output(Path(str(out).replace("{}", str(k))).expanduser()) for k in range(depth + 1)]
    )
    engine, step = Engine(memory, client, device), Recipe((0.0, 1.0))
    settings = operator, self_loops, direction
    call = Call.prepare(engine, graph, X, settings, step if depth else Recipe((1.0,)), outs, min(depth, 2))

    def walk(call: Call) -> Iterator[Matrix]:
        hop = call.first_hop()
        yield call.shaped(hop)
        call = replace(call, S=engine.tuned(call.S, call.matrix, depth))
        for k in track(range(1, depth + 1), "Hops"):
            if outs and call.rows is not None:  # The files lack the things, so each hop starts from X.
                hop = call.run(call.matrix, Recipe(terms(filters.sgc(k))), k)
            else:
                hop = call.run(outs[k - 1].path if outs else hop, step, k)
            yield call.shaped(hop)

    return walk(call)
