"""One kind of link, row by row as its table has it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from polyhop.types import Array


@dataclass(frozen=True, eq=False)
class Relation:
    """The rows of one link table, or of one type in it. Repeated rows are events, and are all kept.

    Attributes
    ----------
    name : str
    sources : array
        Positions among the graph's nodes.
    targets : array
        The same or, if the relation leads to `things`, positions among those.
    directed : bool
    things : array or None
        The ids of what only links nodes, such as devices. They have no features, labels or predictions.
    weights : array or None
    columns : data frame or None
        Numbers, booleans and categories, a row for each link.
    times : dict
        Each column of dates, in days since 1970, with NaN for a gap.
    table : str
        The table that it came from, if that has several types.
    """

    name: str
    sources: Array
    targets: Array
    directed: bool = False
    things: Array | None = None
    weights: Array | None = None
    columns: Any = None
    times: dict[str, Array] = field(default_factory=dict)
    table: str = ""
