"""Refusals shared by the block model, its sampler and its theory."""

import math
from numbers import Real
from typing import Any

import numpy as np

from polyhop.errors import InputError
from polyhop.types import Array

MAX_NODES = 10**15
"""Counts of nodes are held as floats, which are exact up to here."""
MAX_VALUE = 1e30
CERTAIN = 1 + 1e-12
"""A probability of 1, with its rounding."""


def whole(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    """Return `value` as an integer between `low` and `high`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number: Any = value
        if low <= number <= high and number != math.inf and number == int(number):
            return int(number)
    limits = f"from {low} up" if high == math.inf else f"from {low} to {high:,}"
    raise InputError(f"{name} must be a whole number {limits}; got {value!r}.")


def between(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """Return `value` as a finite float between `low` and `high`."""
    if isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high:
        return float(value)
    limits = f"from {low:g} up" if high == math.inf else f"from {low:g} to {high:g}"
    raise InputError(f"{name} must be a number {limits}; got {value!r}.")


def finite(name: str, values: Any) -> Array:
    """Return a float64 copy of `values`."""
    try:
        array = np.asarray(values).astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold real numbers only, in rows of equal length.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity. Every entry must be finite.")
    if array.size and max(array.max(), -array.min()) > MAX_VALUE:
        raise InputError(
            f"{name} holds a number above {MAX_VALUE:.0e}, whose powers would overflow. Rescale it."
        )
    return array


def class_sizes(values: Any) -> Array:
    """Return the number of nodes in each class, as integers."""
    sizes = finite("sizes", values)
    if sizes.ndim != 1 or not sizes.size:
        raise InputError(
            f"sizes must list the nodes in each class, such as [500, 500]; got shape {sizes.shape}."
        )
    if (wrong := np.flatnonzero((sizes < 1) | (sizes % 1 != 0))).size:
        raise InputError(f"sizes must be whole numbers from 1 up; class {wrong[0]} has {sizes[wrong[0]]:g}.")
    if sizes.sum() > MAX_NODES:
        raise InputError(f"A model can have up to {MAX_NODES:.0e} nodes; sizes add up to {sizes.sum():.3g}.")
    return sizes.astype(np.int64)


def edge_rates(values: Any, classes: int, high: float) -> Array:
    """Return a symmetric `classes` x `classes` matrix with entries from 0 to `high`."""
    matrix = finite("connectivity", values)
    if matrix.shape != (classes, classes):
        raise InputError(
            f"connectivity must have shape {(classes, classes)}, one row per class; got {matrix.shape}."
        )
    if matrix.min() < 0 or matrix.max() > high:
        a, b = np.argwhere((matrix < 0) | (matrix > high))[0]
        raise InputError(
            f"connectivity[{a}, {b}] is {matrix[a, b]:g}, but an edge probability must lie between 0 and 1."
        )
    if (uneven := np.argwhere(matrix > matrix.T * (1 + 1e-9))).size:
        a, b = uneven[0]
        raise InputError(
            f"connectivity must be symmetric, as the graph is undirected; [{a}, {b}] is {matrix[a, b]} "
            f"but [{b}, {a}] is {matrix[b, a]}."
        )
    return np.asarray(np.minimum(matrix, matrix.T))


def node_weights(values: Any, n_nodes: int) -> Array:
    """Return a positive degree weight for each node."""
    weights = finite("degree_weights", values)
    if weights.shape != (n_nodes,):
        raise InputError(
            f"degree_weights must have one number for each of the {n_nodes:,} nodes, class by class; "
            f"got shape {weights.shape}."
        )
    if weights[node := weights.argmin()] < 1 / MAX_VALUE:
        raise InputError(
            f"degree_weights[{node}] is {weights[node]:g}. Every weight must be positive, "
            f"from {1 / MAX_VALUE:.0e} up."
        )
    return weights


def noise_covariance(values: Any, classes: int, width: int) -> Array:
    """Return one positive semi-definite matrix for all classes or one for each, stacked on a first axis."""
    stack = finite("covariance", values)
    if stack.shape not in [(width, width), (classes, width, width)]:
        raise InputError(
            f"covariance must have shape {(width, width)}, or {(classes, width, width)} for one per class; "
            f"got {stack.shape}."
        )
    stack = stack.reshape(-1, width, width)
    for label, matrix in enumerate(stack):
        slack = 1e-9 * np.abs(matrix).max()
        if np.abs(matrix - matrix.T).max() > slack or np.linalg.eigvalsh(matrix)[0] < -slack * width:
            raise InputError(f"The covariance of class {label} must be symmetric and positive semi-definite.")
    return stack


def check_memory(needed: float, what: str, advice: str) -> None:
    """Refuse `what`, which needs `needed` bytes, if the machine does not have them."""
    if needed < 2**26:
        return
    from polyhop.scale.budget import free_memory

    if needed > (free := free_memory()):
        raise InputError(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, "
            f"and {free / 2**30:,.1f} GiB is free. {advice}"
        )
