"""The record that holds a graph with its features and labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polyhop.graph import Graph
    from polyhop.types import Array

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Dataset:
    """A graph with what is known about its nodes, all in the order of ``graph.nodes``.

    Attributes
    ----------
    graph : Graph
    features : data frame, array, sparse matrix or None
        One row per node. A frame is indexed by node id.
    labels : array or None
        One label per node. In an array of objects, ``None`` marks an unlabeled node.
    split : array or None
        ``"train"``, ``"validation"``, ``"test"`` or ``""`` for each node, where a split was given.
    id_column : str
        The name under which the ids were read, and are written.
    notes : tuple of str
        What was guessed, merged or left out while reading, a sentence each.
    """

    graph: Graph
    features: Any = None
    labels: Array | None = None
    split: Array | None = None
    id_column: str = "id"
    notes: tuple[str, ...] = ()
