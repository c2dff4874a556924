"""Which way to count walks: exactly where that is affordable, and on the tree beyond."""

import importlib
import math

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.checks import check_memory
from polyhop.errors import InputError, check_choice
from polyhop.theory import contraction, tree
from polyhop.types import Array

METHODS = ("auto", "exact", "shapes", "contraction", "tree")
MAX_DEPTH = 100
MAX_DEGREE = 1e10
"""A variance loses as many digits as the degree has, so past this fewer than five are right."""
MAX_COUNT = 1e240
"""Leaves room in floating point to multiply a count by two centers."""
QUICK_SECONDS = 2.0
"""The estimated time up to which ``"auto"`` counts exactly. Estimates depend on depth and classes alone."""
MAX_SECONDS = 600.0


def choose_method(csbm: CSBM, depth: int, method: str) -> str:
    """Resolve ``"auto"`` and ``"exact"``, and refuse what cannot be computed."""
    check_choice("method", method, METHODS)
    if depth and (degree := csbm.degrees.max()) > MAX_DEGREE:
        raise InputError(
            f"At degree {degree:.3g} rounding would swamp the noise; the limit is {MAX_DEGREE:.0e}. "
            "Use theory.limit, which is accurate there."
        )
    classes = csbm.n_classes
    if method in ("auto", "exact"):
        # Up to depth 3 contraction is always quick, and needs no compiled code.
        candidates = ["contraction"] if depth <= 3 else ["shapes", "contraction"]
        best = min(candidates, key=lambda name: _seconds(name, classes, depth, per_class=False))
        quick = depth <= 1 or _seconds(best, classes, depth, per_class=False) <= QUICK_SECONDS
        method = best if quick or method == "exact" else "tree"
    _check_cost(method, classes, depth, per_class=False)
    return method


def quick_per_class(csbm: CSBM, depth: int, method: str) -> bool:
    """Whether each class's own covariance, too, takes only seconds."""
    chosen = choose_method(csbm, depth, method)
    return _seconds(chosen, csbm.n_classes, depth, per_class=True) <= 2 * QUICK_SECONDS


def end_counts(csbm: CSBM, length: int, method: str) -> tuple[Array, Array]:
    """Expected walks from a node of class `l`: ``W[l, b]`` end in class `b`, and ``Q[l]`` at that node."""
    if length == 0:
        return np.eye(csbm.n_classes), np.ones(csbm.n_classes)
    return _run("end_counts", csbm, length, method)


def pair_counts(csbm: CSBM, depth: int, method: str) -> tuple[Array, Array]:
    """Expected ordered pairs of walks from one node of class `l`.

    ``T[l, a, b]`` end in classes `a` and `b`, and ``R[l, b]`` at one and the same node of class `b`.
    """
    _check_cost(method, csbm.n_classes, depth, per_class=True)
    if depth == 0:
        same = np.eye(csbm.n_classes)
        return same[:, :, None] * same[:, None, :], same
    return _run("pair_counts", csbm, depth, method)


def _run(function: str, csbm: CSBM, steps: int, method: str) -> tuple[Array, Array]:
    connectivity = csbm.connectivity.copy()
    if method != "tree":
        # A class of one node has no pair, and terms that only cancel would cost precision.
        connectivity[np.diag(csbm.sizes == 1)] = 0
    module = importlib.import_module(f"polyhop.theory.{method}")  # Only one of them needs Numba.
    with np.errstate(over="ignore", invalid="ignore"):
        counts: tuple[Array, Array] = getattr(module, function)(csbm.sizes.astype(float), connectivity, steps)
    if not all((np.abs(array) < MAX_COUNT).all() for array in counts):
        raise InputError(
            f"At mean degree {csbm.mean_degree:.4g} the walk counts at this depth overflow floating point. "
            "Use a smaller depth, or theory.limit."
        )
    return counts


def _check_cost(method: str, classes: int, depth: int, per_class: bool) -> None:
    what = f"{'Finding class covariances' if per_class else 'Counting walks'} at depth {depth}"
    what += f" with {classes:,} classes by method {method!r}"
    advice = "Use a smaller depth or fewer classes" + (", or the pooled covariance." if per_class else ".")
    if method != "tree" and not per_class:
        advice = "Use method='tree', which is approximate."
    if _seconds(method, classes, depth, per_class) > MAX_SECONDS:
        raise InputError(f"{what} would take more than {MAX_SECONDS / 60:.0f} minutes. {advice}")
    if method == "tree" and per_class:
        size = len(tree.monomials(depth))
        floats = 4 * classes**3 * size**2 + size**3
    elif method == "tree":
        floats = classes**2 * (depth + 2) ** 2 + 2 * classes * (depth + 1) ** 3
    else:
        floats = 20 * classes**2 + 4 * classes**3 * (per_class or method == "shapes")
    check_memory(8.0 * floats, what, advice)


def _seconds(method: str, classes: int, depth: int, per_class: bool) -> float:
    """A rough time on one core."""
    if method == "shapes":
        return 1e-8 * classes * _touchard(2 * depth, classes) if depth <= 8 else math.inf
    if method == "contraction":
        if 2 * depth > contraction.MAX_LENGTH:
            return math.inf
        terms = (0, 9, 105, 1443, 25498)[depth]
        products = (depth > 1) * 4e-11 * classes**3 + (depth > 3) * 2e-11 * classes**4
        if per_class:
            products += 1e-8 * classes**3 + (depth > 1) * 2e-11 * classes**4
        return terms * (5e-5 + 1e-8 * classes**2 + products)
    if per_class:
        size, products = len(tree.monomials(depth)), (depth + 1) * classes * (2 * classes + depth + 2)
        return products * (2e-5 * size + classes * (2e-9 * size**3 + 3e-11 * size**4))
    return 1e-10 * (depth**2 * classes**3 + depth**4 * classes**2)


def _touchard(order: int, x: int) -> float:
    """The number of ways to partition `order` things and give each part one of `x` classes."""
    values = [1.0]
    for n in range(order):
        values.append(x * sum(math.comb(n, k) * value for k, value in enumerate(values)))
    return values[-1]
