"""Leading directions of the features, and of the graph itself, by a few steps of subspace iteration."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from polyhop.graph import Graph, Operator
from polyhop.kernels.csr import CSR
from polyhop.models.blas import inner, product, serial_blas
from polyhop.models.folds import stream
from polyhop.types import Array, Matrix

SAMPLE_ROWS = 50_000
"""Rows from which the leading directions of the features are found."""
WIDTH = 128
MAX_CELLS = 1 << 27
"""Nodes times the width of the embedding, above which it is narrower."""


@serial_blas()
def leading_directions(X: Matrix, center: Array, rank: int) -> Array:
    """Up to `rank` orthogonal directions along which ``X - center`` varies most, in that order."""
    random = stream(0, 6)
    if X.shape[0] > SAMPLE_ROWS:
        X = X[np.sort(random.choice(X.shape[0], SAMPLE_ROWS, replace=False))]
    X = X.astype(np.float32, copy=False)
    if sparse.issparse(X) and X.nnz > X.shape[0] * X.shape[1] / 8:
        X = X.toarray()
    back = X.T.tocsr() if sparse.issparse(X) else None
    V = random.standard_normal((X.shape[1], min(rank, *X.shape)), np.float32)
    for _ in range(2):
        U = product(X, V) - center @ V
        V = _orthonormal(inner(X, U).astype(np.float32) if back is None else product(back, U))[0]
    U = product(X, V) - center @ V
    return product(V, np.linalg.eigh(inner(U, U))[1][:, ::-1])


def embedding(graph: Graph, hop: Callable[..., Array], mean: Operator) -> Array:
    """Each node's position: unit rows, with the coarsest structure first.

    They start from the leading eigenvectors of the adjacency matrix, normalised with the mean degree added to
    each degree so that small appendages do not take them over, and are then smoothed by the `mean`.
    """
    A, n = graph.adjacency, graph.n_nodes
    scale = (graph.degrees + graph.degrees.mean() + 1e-30) ** -0.5
    values = np.repeat(scale, np.diff(A.indptr)) * scale[A.indices] * (1 if A.values is None else A.values)
    R = Operator(CSR(A.indptr, A.indices, values.astype(np.float32)), n, np.dtype(np.float32))
    V = stream(0, 7).standard_normal((n, min(WIDTH, n, max(MAX_CELLS // n, 16))), np.float32)
    for _ in range(3):
        V, sizes = _orthonormal(hop(R, V, (0, 0, 1)))
    V = hop(mean, unit_rows(V * np.sqrt(sizes)), (1, 1, 1, 1))
    V, sizes = _orthonormal(V - V.mean(axis=0, dtype=np.float64).astype(np.float32))
    return np.asarray(unit_rows(V * np.sqrt(sizes)))


def unit_rows(X: Matrix) -> Matrix:
    """`X` in float32 with rows of length 1, but for those of length 0."""
    if not sparse.issparse(X):
        return X / (np.sqrt(np.einsum("ij,ij->i", X, X))[:, None] + np.float32(1e-12))
    counts = np.diff(X.indptr)
    lengths = np.sqrt(np.bincount(np.repeat(np.arange(len(counts)), counts), X.data**2.0, len(counts)))
    values = X.data / np.repeat(lengths + 1e-300, counts)
    return sparse.csr_array((values.astype(np.float32), X.indices, X.indptr), X.shape)


def _orthonormal(V: Array) -> tuple[Array, Array]:
    """The left singular vectors of `V` and its singular values, largest first; zeros past its rank."""
    squares, vectors = np.linalg.eigh(inner(V, V))
    squares, vectors = squares[::-1], vectors[:, ::-1]
    sizes = np.sqrt(squares * (squares > 1e-6 * squares[0] + 1e-30))
    return product(V, vectors / np.where(sizes > 0, sizes, np.inf)), sizes.astype(np.float32)
