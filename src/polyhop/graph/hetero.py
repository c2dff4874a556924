"""The relations in PyG's ``HeteroData``."""

import warnings
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from polyhop.errors import InputError
from polyhop.graph.convert import as_numpy, is_a
from polyhop.graph.edges import first_bad_weight, weight_error
from polyhop.graph.relations import Relation
from polyhop.tables.wording import listed
from polyhop.types import Array


def hetero_relations(data: Any, weighted: bool) -> tuple[list[Relation], int]:
    """A relation for each edge type that touches the nodes, and the number of nodes."""
    own, found, apart = _node_type(data), dict[tuple[str, str, str], Relation](), []
    for kind in data.edge_types:
        if own not in kind[::2]:
            apart.append("-".join(kind))
            continue
        relation = _relation(data, kind, own, weighted)
        if not any(other[::2] == kind[::-2] and _mirrors(relation, found[other]) for other in found):
            found[kind] = relation
    if not found:
        raise InputError(f"No edge type touches the nodes, which are of the type {own!r}. Add one.")
    if apart:
        warnings.warn(f"Left out {listed(apart)}, as neither end is of the type {own!r}.", stacklevel=3)
    uses = Counter(kind[1] for kind in found)
    named = [replace(one, name="-".join(kind)) if uses[kind[1]] > 1 else one for kind, one in found.items()]
    return list(map(_undirected, named)), _count(data, own)


def _node_type(data: Any) -> str:
    """The type that has labels; else the only one with features, or the only one."""
    labeled, described = ([kind for kind in data.node_types if key in data[kind]] for key in "yx")
    ends = list(dict.fromkeys(end for kind in data.edge_types for end in kind[::2]))
    if len(kinds := labeled or described or ends) != 1:
        raise InputError(
            f"The nodes to predict could be of the types {listed(kinds or data.node_types)}. "
            "Give labels, as data[type].y, to exactly one."
        )
    return str(kinds[0])


def _count(data: Any, kind: str) -> int:
    """The members of a type: as many as it declares, or else as its edges name."""
    if kind in data.node_types and len(store := data[kind]):
        with warnings.catch_warnings(action="ignore"):
            count = store.num_nodes
        if count is not None or "y" in store:
            return int(len(store.y) if count is None else count)
    sides = [(own, side) for own in data.edge_types for side in (0, 1) if own[2 * side] == kind]
    return max(int(_ends(data, own)[side].max(initial=-1)) for own, side in sides) + 1


def _ends(data: Any, kind: tuple[str, str, str]) -> Array:
    ends = as_numpy(data[kind].get("edge_index"))
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise InputError(f"The edge type {kind} has no 2 x E edge_index of integers. Give it one.")
    return ends


def _relation(data: Any, kind: tuple[str, str, str], own: str, weighted: bool) -> Relation:
    import pandas as pd

    from polyhop.guess.values import Values, unix_days

    store, ends, counts = data[kind], _ends(data, kind), [_count(data, end) for end in kind[::2]]
    for end, count, name in zip(ends, counts, kind[::2], strict=True):
        if end.min(initial=0) < 0 or end.max(initial=-1) >= count:
            raise InputError(
                f"The edges {kind} name {name!r} {end.min()} to {end.max()}, but there are {count:,}. "
                "Number each type from 0."
            )
    weights, columns, times = None, dict[str, Array](), {}
    for name, value in store.items():
        if name == "edge_index" or not (is_a(value, "torch", "Tensor") or isinstance(value, np.ndarray)):
            continue
        if (array := as_numpy(value)).shape[:1] != ends.shape[1:] or array.dtype.kind not in "biuf":
            continue
        table = array.reshape(len(array), int(np.prod(array.shape[1:]))).astype(float)
        if name == "edge_weight" and table.shape[1] == 1:
            weights = table[:, 0] if weighted else None
        elif table.shape[1] > 1:
            columns |= {f"{name}[{j}]": column for j, column in enumerate(table.T)}
        elif "time" in name and (days := unix_days(Values(table[:, 0]))).kind == "date":
            times[name] = days.array
        else:
            columns[name] = table[:, 0]
    if weights is not None and (at := first_bad_weight(weights)) is not None:
        raise weight_error(ends[0, at], ends[1, at], weights[at])
    side, between = int(kind[0] != own), kind[0] == kind[2]
    things = None if between else np.arange(counts[1 - side])
    sources, targets = ends[[side, 1 - side]].astype(np.int32)
    frame = pd.DataFrame(columns) if columns else None
    return Relation(kind[1], sources, targets, between, things, weights, frame, times)


def _rows(relation: Relation, backwards: bool = False) -> Array:
    """All that the rows say, in sorted order."""
    ends = (relation.sources, relation.targets)[:: -1 if backwards else 1]
    more = [own for own in (relation.weights, relation.columns) if own is not None]
    rows = np.column_stack([*ends, *more, *relation.times.values()])
    return np.asarray(rows[np.lexsort(rows.T)])


def _mirrors(relation: Relation, other: Relation) -> bool:
    """Whether one relation only repeats another the other way round, as ``ToUndirected`` adds it."""
    return len(relation.sources) == len(other.sources) and np.array_equal(
        _rows(relation, relation.things is None), _rows(other), equal_nan=True
    )


def _undirected(relation: Relation) -> Relation:
    """PyG lists an undirected edge both ways."""
    if not relation.directed or not _mirrors(relation, relation):
        return relation
    return replace(relation.take(np.flatnonzero(relation.sources <= relation.targets)), directed=False)
