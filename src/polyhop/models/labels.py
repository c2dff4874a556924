"""Read labels as people give them, and line them up with the nodes of a graph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.dataset import MAX_CLASSES
from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.graph.convert import is_a
from polyhop.graph.ids import as_ids, locate, show
from polyhop.models.targets import CLASS, NUMBER, Target
from polyhop.propagation import aligned
from polyhop.types import Array

MAX_FRACTIONAL_CLASSES = 20
"""More distinct values than this, if some are fractions, are measurements rather than classes."""


def read_classes(
    y: Any, graph: Graph, unlabeled: Any = "auto", classes: Array | None = None, unknown: int | None = None
) -> Target:
    """Read the classes `y` of the nodes of `graph`.

    Parameters
    ----------
    y : sequence, pandas series or mapping
        A mapping, or a series that carries ids, is matched by id and may leave nodes out.
    unlabeled : default "auto"
        None, NaN and empty text always mean no label. This names one more value that does, or is None for
        no other. ``"auto"`` takes -1 in a numeric array without NaN, and refuses one of only -1 and 1.
    classes : array, optional
        The classes of a fitted model. Without them, `y` must hold at least two.
    unknown : int, optional
        The code for a label that is not among `classes`. By default such a label is refused.

    Examples
    --------
    >>> labels = read_classes({"c": "red", "a": "blue"}, Graph.from_edges(["a", "b"], ["b", "c"]))
    >>> labels.classes.tolist(), labels.of_nodes().tolist()
    (['blue', 'red'], [0, -1, 1])
    """
    values, index = _distinct(node_values(y, graph, "y"))
    known = np.array([not is_gap(value) for value in values.tolist()], bool)
    if isinstance(unlabeled, str) and unlabeled == "auto":
        unlabeled = _default_unlabeled(values, known, classes)
    if unlabeled is not None:
        known[known] = [value != unlabeled for value in values[known].tolist()]
    codes = np.full(len(values), -1)
    if classes is None:
        classes, codes[known] = _sorted_classes(values[known])
    else:
        codes[known] = _positions(values[known], classes, unknown)
    return Target.of(CLASS, classes, codes[index])


def read_numbers(y: Any, graph: Graph) -> Target:
    """Read the numbers `y` of the nodes of `graph`. None and NaN mean no label."""
    values = node_values(y, graph, "y")
    if values.dtype.kind not in "biufOU":
        raise InputError(f"y must hold real numbers; got {values.dtype}. Complex data not supported.")
    try:
        numbers = as_floats(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold numbers ({error}). For classes or tags, use AutoPolyGNN.") from error
    if len(rows := np.flatnonzero(np.isinf(numbers))):
        raise InputError(f"y is infinite for node {show(graph.nodes[rows[0]])}. Make it a number, or NaN.")
    return Target.of(NUMBER, np.empty(0), numbers[:, None])


def holds_numbers(y: Any, graph: Graph) -> bool:
    """Whether `y` has so many values, some with fractions, that they cannot be classes."""
    return _continuous(
        [value for value in _distinct(node_values(y, graph, "y"))[0].tolist() if not is_gap(value)]
    )


def _continuous(labels: list[Any]) -> bool:
    fractions = [label for label in labels if isinstance(label, float) and not label.is_integer()]
    return bool(fractions and (len(labels) > MAX_FRACTIONAL_CLASSES or np.isinf(fractions).any()))


def as_floats(values: Array) -> Array:
    """`values` in float64, with NaN for every kind of gap."""
    if values.dtype.kind in "OU":
        values = np.reshape([np.nan if is_gap(v) else v for v in values.ravel().astype(object)], values.shape)
    return values.astype(np.float64)


def node_values(values: Any, graph: Graph, name: str) -> Array:
    """One of `values` for each node, in the graph's order; None where a mapping or series has no entry."""
    if values is None:
        raise InputError(f"This requires {name} to be passed, but the target {name} is None.")
    if sparse.issparse(values):
        raise InputError(f"{name} is a sparse matrix; give one value per node.")
    if is_a(values, "pandas", "DataFrame") and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, Mapping):
        return _by_id(list(values), np.fromiter(values.values(), object, len(values)), graph, name)
    if is_a(values, "pandas", "Series"):
        if len(values) < graph.n_nodes and not has_default_index(values):
            return _by_id(values.index, values.to_numpy(object), graph, name)
        series = aligned(graph, values, name)
        return np.asarray(series.to_numpy(None if isinstance(series.dtype, np.dtype) else object))
    if isinstance(values, list | tuple):  # NumPy would turn the NaN or -1 in a list of words into a word.
        plain = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
        values = np.array(values) if plain else np.array(values, object)
    array = np.asarray(aligned(graph, values, name))
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise InputError(f"{name} has shape {array.shape}; give one value per node.")
    return array.ravel()


def node_mask(mask: Any, graph: Graph, name: str) -> Array:
    """A true or false value for each node. Nodes that a mapping or series leaves out are false."""
    values = node_values(mask, graph, name)
    if values.dtype != bool and not all(is_gap(v) or v in (0, 1) for v in set(values.tolist())):
        raise InputError(f"{name} must be a mask, with true or false for each node.")
    return values if values.dtype == bool else np.array([not is_gap(v) and v == 1 for v in values.tolist()])


def node_weights(weights: Any, graph: Graph, rows: Array) -> Array:
    """The sample weights of `rows`, checked."""
    try:
        picked = node_values(weights, graph, "sample_weight")[rows].astype(np.float64)
    except TypeError as error:
        raise InputError(f"sample_weight must hold numbers: {error}") from error
    if not (valid := np.isfinite(picked) & (picked >= 0)).all():
        node, weight = show(graph.nodes[rows[valid.argmin()]]), picked[valid.argmin()]
        raise InputError(f"sample_weight is {weight} for node {node}; it must be finite and not negative.")
    if not picked.any():
        raise InputError("sample_weight is zero for every labeled node. Give some a positive weight.")
    return picked


def has_default_index(series: Any) -> bool:
    """Whether a series or frame has row numbers, and no ids, for its index."""
    index = series.index
    return is_a(index, "pandas", "RangeIndex") and index.name is None and (index.start, index.step) == (0, 1)


def _by_id(keys: Any, values: Array, graph: Graph, name: str) -> Array:
    result = np.full(graph.n_nodes, None, object)
    if len(values):
        ids = as_ids(keys, f"The ids of {name}")
        locate(ids, name=name)
        (rows,) = locate(graph.nodes, ids)
        if rows.min() < 0:
            raise InputError(f"{name} names {show(ids[rows.argmin()])}, which is not a node of the graph.")
        result[rows] = values
    return result


def _distinct(values: Array) -> tuple[Array, Array]:
    """The distinct `values`, and the position of each value among them."""
    if values.dtype.kind == "i" and len(values) and values.min() >= -1 and values.max() < 1 << 16:
        shifted = values.astype(np.int64) + 1
        present = np.bincount(shifted) > 0
        return (np.flatnonzero(present) - 1).astype(values.dtype), (np.cumsum(present) - 1)[shifted]
    if values.dtype.kind in "biufU":
        distinct, index = np.unique(values, return_inverse=True)
        return distinct, index
    seen: dict[Any, int] = {}
    try:
        index = np.array([seen.setdefault(value, len(seen)) for value in values.tolist()], np.int64)
    except TypeError as error:
        raise InputError(f"y holds several labels for a node ({error}). Give one class for each.") from error
    plain = (value.item() if isinstance(value, np.generic) else value for value in seen)
    return np.fromiter(plain, object, len(seen)), index


def is_gap(value: Any) -> bool:
    """Whether `value` stands for no label."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _default_unlabeled(values: Array, known: Array, classes: Array | None) -> int | None:
    if classes is not None:
        return None if -1 in classes.tolist() else -1
    if values.dtype == object:  # Among words, as in scikit-learn, the number -1 cannot be a class.
        return -1 if any(isinstance(value, str) for value in values[known]) else None
    if values.dtype.kind not in "if" or not known.all():
        return None
    if values.tolist() == [-1, 1]:
        raise InputError(
            "y holds only -1 and 1, so -1 could be a class or could mean no label. "
            "Say which: unlabeled=None makes it a class, and unlabeled=-1 does not."
        )
    return -1


def _sorted_classes(values: Array) -> tuple[Array, Array]:
    labels = values.tolist()
    if not labels:
        raise InputError("No node has a label. Label some nodes of at least two classes.")
    if any(isinstance(label, tuple | frozenset) for label in labels):
        raise InputError("y holds several labels for a node. Give one class for each.")
    if isinstance(labels[0], complex):
        raise InputError("Complex data not supported: labels must be text, whole numbers or booleans.")
    if _continuous(labels):
        raise InputError(
            f"Unknown label type: the labels are continuous numbers, such as {labels[-1]}. "
            "To predict numbers, use AutoPolyGNNRegressor or PolyGNNRegressor."
        )
    if len(labels) == 1:
        raise InputError(f"The labels hold only one class, {labels[0]!r}. Label some nodes of another class.")
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(labels):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that they are not ids, or merge the rare classes."
        )
    try:
        classes, codes = np.unique(values, return_inverse=True)
    except TypeError as error:
        raise InputError(f"The labels mix numbers and text ({error}). Use one or the other.") from error
    if classes.dtype == object and all(isinstance(label, int | float) for label in labels):
        plain = np.array(classes.tolist())  # Whole numbers past 64 bits would become floats.
        classes = plain if plain.tolist() == classes.tolist() else classes
    return classes, codes


def _positions(values: Array, classes: Array, unknown: int | None) -> list[int]:
    """A model fitted on the number 7 also accepts the text "7" from a file, and the other way round."""
    position = {key: code for code, label in enumerate(classes.tolist()) for key in (str(label), label)}
    codes = [position.get(value, position.get(str(value), unknown or -1)) for value in values.tolist()]
    if unknown is None and -1 in codes:
        raise InputError(
            f"The label {values.tolist()[codes.index(-1)]!r} is not among the model's classes, "
            f"such as {classes.tolist()[0]!r}. Leave those nodes unlabeled, or fit the model again."
        )
    return codes
