"""Read several tags for each node: from a table of yes and no, or from lists of names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.dataset import MAX_CLASSES
from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.graph.convert import is_a
from polyhop.graph.ids import show
from polyhop.models.labels import as_floats, has_default_index, is_gap, node_values
from polyhop.models.targets import TAGS, Target
from polyhop.propagation.inputs import aligned, is_table
from polyhop.types import Array

LISTS = list, tuple, set, frozenset, np.ndarray


def holds_tags(y: Any) -> bool:
    """Whether `y` has several columns, or lists in its cells. A single column holds classes."""
    if len(getattr(y, "shape", ())) > 1:
        return y.shape[1] > 1 or (is_a(y, "pandas", "DataFrame") and holds_tags(y.iloc[:, 0]))
    if not isinstance(y, Mapping | list | tuple) and getattr(getattr(y, "dtype", None), "kind", "") != "O":
        return False
    cells = y.values() if isinstance(y, Mapping) else y
    if not any(issubclass(kind, LISTS) for kind in set(map(type, cells))):
        return False
    return not isinstance(y, list | tuple) or not all(isinstance(c, list) and len(c) == 1 for c in y)


def read_tags(y: Any, graph: Graph, tags: Array | None = None) -> Target:
    """Read the tags `y` of the nodes of `graph`. `tags` are those of a fitted model.

    A table holds 1, 0, or NaN or -1 where a tag is unknown. Among lists, None is a node without a label, and
    an empty list one that has no tag.

    Examples
    --------
    >>> found = read_tags({"a": ["red", "big"], "c": []}, Graph.from_edges(["a", "b"], ["b", "c"]))
    >>> found.classes.tolist(), found.rows.tolist(), found.y.tolist()
    (['big', 'red'], [0, 2], [[1.0, 1.0], [0.0, 0.0]])
    """
    if isinstance(y, list | tuple) and _is_matrix(y):
        y = np.array(y, object)
    if is_a(y, "pandas", "DataFrame") and y.shape[1] == 1 and holds_tags(y):
        y = y.iloc[:, 0]
    listed = len(getattr(y, "shape", ())) < 2
    names, matrix = _from_lists(y, graph) if listed else _from_table(y, graph)
    matrix[matrix == -1] = np.nan
    for row, column in np.argwhere((matrix != 0) & (matrix != 1) & ~np.isnan(matrix))[:1]:
        raise InputError(
            f"y is {matrix[row, column]:g} for node {show(graph.nodes[row])} in column "
            f"{show(names[column])}. Several columns are tags, each 0, 1 or NaN. "
            "For several numbers, fit a regressor to each."
        )
    target = Target.of(TAGS, names, matrix)
    if tags is None:
        if not ((target.counts > 0) & (target.y == 0).any(axis=0)).any():
            raise InputError(
                "No tag tells labeled nodes apart. Label some nodes with a tag, and some without."
            )
        return target
    if not listed and not is_table(y) and len(names) == len(tags):
        return replace(target, classes=tags)
    position = {str(tag): column for column, tag in enumerate(tags.tolist())}
    if new := [name for name in names.tolist() if str(name) not in position]:
        raise InputError(
            f"The tag {new[0]!r} is not among the model's tags, such as {show(tags[0])}. "
            "Leave it out, or fit the model again."
        )
    matched = np.full((len(target), len(tags)), 0.0 if listed else np.nan)
    matched[:, [position[str(name)] for name in names.tolist()]] = target.y
    return replace(target, classes=tags, y=matched)


def _is_matrix(rows: list[Any] | tuple[Any, ...]) -> bool:
    even = all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) > 0 for row in rows)
    return even and bool(rows) and all(is_gap(v) or v in (0, 1, -1) for v in set(chain.from_iterable(rows)))


def _check_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"y holds {count:,} tags, and the limit is {MAX_CLASSES:,}. Leave out the rare ones."
        )


def _from_lists(y: Any, graph: Graph) -> tuple[Array, Array]:
    cells = node_values(np.fromiter(y, object) if isinstance(y, list | tuple) else y, graph, "y").tolist()
    lists = {
        i: c if isinstance(c, LISTS) else [c]
        for i, c in enumerate(cells)
        if isinstance(c, LISTS) or not is_gap(c)
    }
    try:
        names = sorted({v.item() if isinstance(v, np.generic) else v for c in lists.values() for v in c})
    except TypeError as error:
        raise InputError(f"Tags must be all text or all numbers ({error}).") from error
    _check_count(len(names))
    position, matrix = {name: j for j, name in enumerate(names)}, np.full((len(cells), len(names)), np.nan)
    matrix[list(lists)] = 0
    rows = np.repeat(np.array(list(lists), np.int64), list(map(len, lists.values())))
    matrix[rows, [position[name] for cell in lists.values() for name in cell]] = 1
    return np.array(names, object), matrix


def _from_table(y: Any, graph: Graph) -> tuple[Array, Array]:
    _check_count(y.shape[1] - is_table(y))
    if is_a(y, "pandas", "DataFrame") and len(y) < graph.n_nodes and not has_default_index(y):
        node_values(y.iloc[:, 0], graph, "y")  # Refuses ids that repeat or are no nodes.
        y = y.reindex(graph.nodes)
    y = aligned(graph, y, "y")
    names = np.fromiter(y.columns, object) if is_table(y) else np.arange(y.shape[1])
    if y.ndim != 2:
        raise InputError(f"y has shape {y.shape}; give one value per node, or one for each node and tag.")
    try:
        return names, as_floats(y.toarray() if sparse.issparse(y) else np.asarray(y))
    except (TypeError, ValueError) as error:
        raise InputError(f"Several columns of labels are tags, each 0, 1 or NaN ({error}).") from error
