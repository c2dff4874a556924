"""Powers and polynomials of an operator, written once for every back end."""

from collections.abc import Iterator, Sequence

import numpy as np

from polyhop.graph import Operator
from polyhop.progress import track
from polyhop.types import Array, Matrix


def powers(S: Operator, X: Matrix, depth: int) -> Iterator[Matrix]:
    """Yield ``X, S X, ..., S^depth X``, each computed from the one before."""
    yield X
    for _ in track(range(depth), "Propagating"):
        X = S.apply(X)
        yield X


def polynomial(
    S: Operator, X: Matrix, coefficients: Sequence[float] | Array, rows: Array | None = None
) -> Matrix:
    """``sum_k coefficients[k] S^k X`` by Horner's rule, in two buffers; only the given `rows` of it, if any."""
    *lower, top = map(float, np.trim_zeros(np.asarray(coefficients), "b") if any(coefficients) else [0])
    own = X if rows is None else X[rows]
    if not lower:
        return own * top
    H, spare = X if top == 1 else X * top, None
    for power in track(range(len(lower) - 1, -1, -1), "Propagating"):
        if power == 0 and rows is not None:
            H = S.take(rows).apply(H, lower[0], own)
        else:
            H, spare = S.apply(H, lower[power], X, out=spare), None if H is X else H
    return H
