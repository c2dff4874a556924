"""Node ids: keeping them exact, and finding their rows."""

from numbers import Integral
from typing import Any

import numpy as np

from polyhop.errors import InputError
from polyhop.types import Array

SPARSE_IDS = 8
"""Integer ids are looked up in a table unless they span more than this many times their number."""


def show(node: object) -> str:
    """An id as a message gives it."""
    return repr(node.item() if isinstance(node, np.generic) else node)


def as_ids(values: Any, name: str) -> Array:
    """A vector of integers, or of objects. Nothing is turned into text or passed through a float."""
    if hasattr(values, "__array__"):
        ids = np.asarray(values)
    else:
        try:
            ids = np.fromiter(values, object)
        except TypeError as error:
            raise InputError(f"{name} must be a sequence of ids; got {type(values).__name__}.") from error
    if ids.ndim != 1:
        raise InputError(f"{name} must be a sequence of ids; its shape is {ids.shape}.")
    if ids.dtype.kind == "f":
        exact = (np.abs(ids) < 2.0 ** (np.finfo(ids.dtype).nmant + 1)) & (ids == np.floor(ids))
        if not exact.all():
            at = int(exact.argmin())
            raise InputError(f"{name}[{at}] is {ids[at]}, which is no exact id. Give integers or text.")
        return ids.astype(np.int64)
    if ids.dtype.kind in "iu" and (ids.dtype != np.uint64 or ids.max(initial=0) < 2**63):
        return ids.astype(np.int64) if ids.dtype == np.uint64 else ids
    ids = ids.astype(object, copy=False)
    if all(type(node) is int or isinstance(node, Integral) for node in ids):
        fits = not len(ids) or (ids.min() >= -(2**63) and ids.max() < 2**63)
        return ids.astype(np.int64) if fits else ids
    return ids


def is_range(ids: Array) -> bool:
    """Whether the ids are ``0..n-1`` in order."""
    return ids.dtype.kind in "iu" and np.array_equal(ids, np.arange(len(ids)))


def number(sources: Array, targets: Array) -> tuple[Array, Array, Array]:
    """The sorted distinct ids, and the position of each source and target among them."""
    if size := _table_size(sources, targets):
        present = np.zeros(size, np.bool_)
        present[sources] = present[targets] = True
        nodes = np.flatnonzero(present)
        if len(nodes) == size:
            return nodes, sources, targets
        table = np.cumsum(present, dtype=np.int32) - 1
        return nodes, table[sources], table[targets]

    import pandas as pd

    codes, nodes = pd.factorize(np.concatenate([sources, targets]))
    if (codes < 0).any():
        side, at = divmod(int(codes.argmin()), len(sources))
        raise InputError(f"Edge {at} has no {('source', 'target')[side]}. Give it one, or remove it.")
    try:
        order = (
            np.argsort(nodes)
            if nodes.dtype != object
            else np.array(sorted(range(len(nodes)), key=nodes.tolist().__getitem__), np.int64)
        )
    except TypeError as error:
        raise InputError(
            f"The ids are of mixed kinds ({error}). Make all of them text, or pass nodes=."
        ) from error
    ranks = np.argsort(order).astype(np.int32)[codes]
    return nodes[order], ranks[: len(sources)], ranks[len(sources) :]


def locate(nodes: Array, *wanted: Array, name: str = "nodes") -> list[Array]:
    """The position in `nodes` of each wanted id, or -1. A missing or repeated id in `nodes` is refused."""
    if size := _table_size(nodes, *wanted):
        table = np.full(size, -1, np.int32)
        table[nodes] = np.arange(len(nodes))
        if np.count_nonzero(table >= 0) == len(nodes):
            return [table[ids] for ids in wanted]

    import pandas as pd

    index = pd.Index(nodes, dtype=nodes.dtype, tupleize_cols=False)
    if index.hasnans:
        raise InputError(f"Row {index.isna().argmax()} of {name} has no id. Give it one, or remove it.")
    if not index.is_unique:
        node = nodes[index.duplicated().argmax()]
        raise InputError(f"The id {show(node)} is repeated in {name}. Give each node one row.")
    return [index.get_indexer(pd.Index(ids, dtype=ids.dtype, tupleize_cols=False)) for ids in wanted]


def _table_size(*arrays: Array) -> int:
    """The size of a table that the ids can index directly, or 0 if none is small enough."""
    if any(ids.dtype.kind not in "iu" or ids.min(initial=0) < 0 for ids in arrays):
        return 0
    size = max(int(ids.max(initial=0)) for ids in arrays) + 1
    return size if size <= SPARSE_IDS * sum(map(len, arrays)) + 1000 else 0
