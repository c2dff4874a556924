"""The record that holds a graph with its features and labels."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from polyhop.tables.limits import MAX_CLASSES as MAX_CLASSES

if TYPE_CHECKING:
    from polyhop.graph import Graph
    from polyhop.types import Array


@dataclass(frozen=True)
class Dataset:
    """A graph with what is known about its nodes, all in the order of ``graph.nodes``.

    Attributes
    ----------
    graph : Graph
    features : data frame, array, sparse matrix or None
        One row per node. A frame is indexed by node id.
    labels : array, data frame or None
        For classes, one per node; in an array of objects, ``None`` marks an unlabeled node. For numbers,
        floats. For tags, a frame indexed by node id with 1 or 0 for each tag. Both have NaN where unknown.
    split : array or None
        ``"train"``, ``"validation"``, ``"test"`` or ``""`` for each node, where a split was given.
    id_column : str
        The name under which the ids were read, and are written.
    notes : tuple of str
        What was guessed, merged or left out while reading, a sentence each.
    task : "class", "number", "tags" or None
        What the labels are, if there are any.
    plan : dict
        Each choice that reading took, as JSON values. ``polyhop.read(..., plan=plan)`` repeats them.
    listed : array or None
        The ids of the node table, where the graph has further nodes after them that only link them.
    """

    graph: Graph
    features: Any = None
    labels: Any = None
    split: Array | None = None
    id_column: str = "id"
    notes: tuple[str, ...] = ()
    task: str | None = None
    plan: dict[str, Any] = field(default_factory=dict)
    listed: Array | None = None

    def __post_init__(self) -> None:
        if self.task is None and self.labels is not None:
            object.__setattr__(self, "task", "class")

    def labels_in(self, *parts: str) -> Any:
        """The labels of the named parts of the split, or all without one. Classes are None elsewhere."""
        import numpy as np

        if self.labels is None:
            return None
        labels = self.labels.astype(object if self.task == "class" else float)
        if self.task == "class" and self.labels.dtype.kind == "i":
            labels[self.labels == -1] = None
        if parts and self.split is not None:
            labels[~np.isin(self.split, parts)] = None if self.task == "class" else np.nan
        return labels
