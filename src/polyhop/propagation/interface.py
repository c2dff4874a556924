"""`propagate` and `hops`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp

from polyhop import filters
from polyhop.errors import InputError
from polyhop.graph import Graph, GraphLike, NotFiniteError, Operator, as_graph
from polyhop.propagation.inputs import aligned, as_numbers, check_finite
from polyhop.propagation.polynomial import polynomial, powers
from polyhop.types import Array, Matrix


def propagate(
    graph: GraphLike,
    X: Any,
    depth: int | None = None,
    operator: str = "gcn",
    *,
    coefficients: Sequence[float] | Array | None = None,
    self_loops: bool | None = None,
    direction: str = "out",
) -> Matrix:
    """Move features along the edges: ``S^depth X``, or ``sum_k coefficients[k] S^k X``.

    Parameters
    ----------
    graph : Graph, or anything that `Graph` takes
        Prepare a `Graph` if you will use it more than once.
    X : vector, array, sparse matrix or numeric frame
        One row per node. A frame that carries ids is matched by id.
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

    Returns
    -------
    array or sparse matrix
        In the order of ``graph.nodes``; sparse if `X` is; float32 if `X` is, and otherwise float64.

    Examples
    --------
    >>> path = Graph.from_edges([0, 1], [1, 2])
    >>> propagate(path, [1, 2, 4], depth=1, operator="raw")
    array([2., 5., 2.])
    """
    coefficients = _coefficients(depth, coefficients)
    graph, matrix, S, like = _prepare(graph, X, operator, self_loops, direction)
    if not coefficients[1:].any():
        check_finite(graph, matrix)
    with _blaming_input(graph, matrix):
        return _shaped(polynomial(S, matrix, coefficients), like)


def hops(
    graph: GraphLike,
    X: Any,
    depth: int = 2,
    operator: str = "gcn",
    *,
    self_loops: bool | None = None,
    direction: str = "out",
) -> Iterator[Matrix]:
    """Yield ``X, S X, ..., S^depth X``, one at a time. The parameters are those of `propagate`.

    Each hop is computed from the one before, so copy a hop before changing it in the middle of the loop.

    Examples
    --------
    >>> path = Graph.from_edges([0, 1], [1, 2])
    >>> [hop.tolist() for hop in hops(path, [1, 2, 4], depth=2, operator="raw")]
    [[1.0, 2.0, 4.0], [2.0, 5.0, 2.0], [5.0, 4.0, 5.0]]
    """
    filters.check_depth(depth)
    prepared, matrix, S, like = _prepare(graph, X, operator, self_loops, direction)
    if depth == 0:
        check_finite(prepared, matrix)

    def walk() -> Iterator[Matrix]:
        with _blaming_input(prepared, matrix):
            for hop in powers(S, matrix, depth):
                yield _shaped(hop, like)

    return walk()


def _coefficients(depth: int | None, coefficients: Sequence[float] | Array | None) -> Array:
    if coefficients is None:
        return filters.sgc(2 if depth is None else depth)
    if depth is not None:
        raise InputError("Give depth or coefficients, not both.")
    return filters.check_coefficients(coefficients)


def _prepare(
    graph: GraphLike, X: Any, operator: str, self_loops: bool | None, direction: str
) -> tuple[Graph, Matrix, Operator, str]:
    """The graph, the features as a matrix, the operator, and the form in which results go back."""
    if X is None:
        raise InputError("There are no features to propagate. Give X, with one row per node.")
    graph = as_graph(
        graph, X.shape[0] if getattr(X, "shape", None) else len(X) if isinstance(X, list) else None
    )
    matrix = as_numbers(aligned(graph, X))
    like = "vector" if matrix.ndim == 1 else "spmatrix" if isinstance(X, sp.spmatrix) else "array"
    S = graph.operator(operator, self_loops, direction, matrix.dtype)
    return graph, matrix[:, None] if like == "vector" else matrix, S, like


def _shaped(result: Matrix, like: str) -> Matrix:
    return result[:, 0] if like == "vector" else sp.csr_matrix(result) if like == "spmatrix" else result


@contextmanager
def _blaming_input(graph: Graph, X: Matrix) -> Iterator[None]:
    """The kernel checks its sums at no cost, so the features are searched only once a sum has gone wrong."""
    try:
        yield
    except NotFiniteError:
        check_finite(graph, X)
        raise
