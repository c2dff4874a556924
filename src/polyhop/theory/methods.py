"""How to find the moments: exactly where that is affordable, and on the tree or by simulation beyond."""

import math

from polyhop.csbm import CSBM
from polyhop.csbm.checks import check_memory
from polyhop.errors import InputError, check_choice
from polyhop.theory import contraction, tree

METHODS = ("auto", "exact", "shapes", "contraction", "tree", "simulation")
MAX_DEPTH = 100
MAX_DEGREE = 1e10
"""A variance loses as many digits as the degree has, so past this fewer than five are right."""
QUICK_SECONDS = 2.0
"""The estimated time up to which ``"auto"`` counts exactly. Estimates depend on depth and classes alone."""
MAX_SECONDS = 600.0


def choose_method(csbm: CSBM, depth: int, method: str = "auto", operator: str = "raw") -> str:
    """Resolve ``"auto"`` and ``"exact"`` for a polynomial of degree `depth`, or refuse the request."""
    check_choice("method", method, METHODS)
    if not depth:
        return method if method in ("shapes", "tree") else "contraction"
    if method == "simulation" or (method == "auto" and operator != "raw"):
        return "simulation"
    if operator != "raw":
        raise InputError(
            f"The operator {operator!r} has no closed form, so it is simulated. Leave out method."
        )
    if depth > MAX_DEPTH:
        raise InputError(
            f"Walks are counted at depths from 0 to {MAX_DEPTH}; got {depth}. Simulate it instead."
        )
    if (degree := csbm.degrees.max()) > MAX_DEGREE:
        raise InputError(
            f"At degree {degree:.3g} rounding would swamp the noise; the limit is {MAX_DEGREE:.0e}. "
            "Use theory.limit, which is accurate there."
        )
    classes, plain = csbm.n_classes, csbm.weights.equal
    if method in ("auto", "exact"):
        # Up to depth 3 contraction is always quick, and needs no compiled code.
        candidates = ["shapes", "contraction"] if plain and depth > 3 else ["contraction"]
        best = min(candidates, key=lambda name: _seconds(name, classes, depth, per_class=False))
        quick = depth <= 1 or _seconds(best, classes, depth, per_class=False) <= QUICK_SECONDS
        method = best if quick or method == "exact" else "tree" if plain else "simulation"
    elif not plain and method != "contraction":
        raise InputError(f"The method {method!r} takes no degree weights. Use 'contraction' or 'simulation'.")
    if method != "simulation":
        check_cost(csbm, method, depth, per_class=False)
    return method


def quick_per_class(csbm: CSBM, depth: int, method: str) -> bool:
    """Whether each class's own covariance, too, is computed in seconds."""
    chosen = choose_method(csbm, depth, method)
    return _seconds(chosen, csbm.n_classes, depth, per_class=True) <= 2 * QUICK_SECONDS


def check_cost(csbm: CSBM, method: str, depth: int, per_class: bool, repeats: float = 1) -> None:
    """Refuse to count walks `repeats` times if that would take too long, or too much memory."""
    classes, powers = csbm.n_classes, 1 if csbm.weights.equal else 4 * depth + 1
    what = f"{'Finding class covariances' if per_class else 'Counting walks'} at depth {depth}"
    what += f" with {classes:,} classes by method {method!r}"
    advice = "Use a smaller depth or fewer classes" + (", or the pooled covariance." if per_class else ".")
    if method != "tree" and not per_class:
        advice = f"Use method={'tree' if powers == 1 else 'simulation'!r}, which is approximate."
    if repeats * _seconds(method, classes, depth, per_class) > MAX_SECONDS:
        raise InputError(f"{what} would take more than {MAX_SECONDS / 60:.0f} minutes. {advice}")
    if method == "tree" and per_class:
        size = len(tree.monomials(depth))
        floats = 4 * classes**3 * size**2 + size**3
    elif method == "tree":
        floats = classes**2 * (depth + 2) ** 2 + 2 * classes * (depth + 1) ** 3
    else:
        floats = (20 + powers**2) * classes**2 + 4 * powers * classes**3 * (per_class or method == "shapes")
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
