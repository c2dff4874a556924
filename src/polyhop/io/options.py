"""The settings of `polyhop.read`, as one record that its steps pass around."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from polyhop.errors import check_choice

KINDS = ("number", "category", "ignore")


@dataclass(frozen=True)
class Options:
    """See `polyhop.read` for the meaning of each field."""

    label: str | None
    weighted: bool | None
    id: str | None
    split: str | None
    unlabeled: Sequence[str] | None
    source: str | None
    target: str | None
    weight: str | None
    directed: bool | None
    merge: str
    unknown: str
    types: Mapping[str, str]
    columns: Mapping[str, str] | None
    classes: Sequence[Any] | None
    separator: str | None
    decimal: str | None
    dates: str | None
    encoding: str | None
    headers: Mapping[str, int | None]
    """By role: "edges", "nodes" or "labels"."""
    sheets: Mapping[str, str | None]

    def __post_init__(self) -> None:
        check_choice("merge", self.merge, ("max", "sum", "mean"))
        check_choice("unknown", self.unknown, ("error", "drop", "add"))
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.dates is not None:
            check_choice("dates", self.dates, ("day-first", "month-first"))
        for name, kind in {**self.types, **(self.columns or {})}.items():
            check_choice(f"The type of {name!r}", kind, KINDS)
