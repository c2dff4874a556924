"""Powers and polynomials of an operator, written once for every back end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Protocol

from polyhop.graph import Operator
from polyhop.progress import track
from polyhop.types import Array, Matrix


class Hop(Protocol):
    """What is asked of an operator, be it in memory, in tiles on disk, or on a GPU."""

    def take(self, rows: Array) -> Hop: ...

    def apply(self, X: Matrix, weight: float = 0, addend: Matrix = None, out: Matrix = None) -> Matrix: ...


def powers(S: Operator, X: Matrix, depth: int) -> Iterator[Matrix]:
    """Yield ``X, S X, ..., S^depth X``, each computed from the one before."""
    yield X
    S = S.for_hops(depth, X)
    for _ in track(range(depth), "Propagating"):
        X = S.apply(X)
        yield X


def polynomial(
    S: Operator, X: Matrix, coefficients: Sequence[float] | Array, rows: Array | None = None
) -> Matrix:
    """``sum_k coefficients[k] S^k X`` in memory, whatever it takes; only the given `rows` of it, if any."""
    kept = terms(coefficients)
    return horner(S.for_hops(len(kept) - 1, X), X, kept, rows)


def terms(coefficients: Sequence[float] | Array) -> tuple[float, ...]:
    """The coefficients up to the last that is not zero."""
    found = list(map(float, coefficients)) or [0.0]
    while len(found) > 1 and not found[-1]:
        found.pop()
    return tuple(found)


def horner(
    S: Hop, X: Matrix, coefficients: Sequence[float], rows: Array | None, overwrite: bool = False
) -> Matrix:
    """Horner's rule, in two buffers. With `overwrite`, `X` is one of them unless a lower power needs it."""
    *lower, top = coefficients
    if not lower:
        return (X if rows is None else X[rows]) * top
    own = X[rows] if rows is not None and lower[0] else None
    reusable = overwrite and not any(lower)
    H, spare = X if top == 1 else X * top, X if reusable and top != 1 else None
    for power in track(range(len(lower) - 1, -1, -1), "Propagating"):
        if power == 0 and rows is not None:
            H = S.take(rows).apply(H, lower[0], own)
        else:
            H, spare = S.apply(H, lower[power], X, out=spare), H if reusable or H is not X else None
    return H


def power_rows(S: Hop, X: Matrix, depth: int, rows: Array, overwrite: bool = False) -> list[Matrix]:
    """The given `rows` of ``X, S X, ..., S^depth X``, in two buffers. With `overwrite`, `X` is one."""
    found, H, spare = [X[rows]], X, None
    for power in track(range(1, depth + 1), "Propagating"):
        if power == depth:
            found.append(S.take(rows).apply(H))
        else:
            H, spare = S.apply(H, out=spare), H if overwrite or H is not X else None
            found.append(H[rows])
    return found
