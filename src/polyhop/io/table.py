"""A table from any source, before its columns are given roles and types."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.io.names import key, keys
from polyhop.io.wording import listed, quoted
from polyhop.types import Array

Column: TypeAlias = Any
"""An Arrow array or chunked array."""
NO_TEXT = pa.scalar(None, pa.string())


@dataclass(frozen=True)
class Table:
    """Named columns, and what is needed to say where a cell came from.

    Attributes
    ----------
    name : str
        What messages call the table.
    names, columns : list
        Names may be empty or repeat. An empty cell is null.
    locate : callable
        Turns a row's position into words such as ``"line 12"``. It may be slow.
    typed : bool
        Whether the source has types of its own. If not, all is text, and spaces around a cell mean nothing.
    has_header : bool
        If not, the columns are called ``column 1``, ``column 2`` and so on.
    local_numbers : bool
        Whether the source is one in which ``1.200`` often means 1200.
    """

    name: str
    names: list[str]
    columns: list[Column]
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"
    typed: bool = True
    has_header: bool = True
    local_numbers: bool = False
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def _positions(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            exact.setdefault(name, []).append(position)
            for own in keys(name):
                loose.setdefault(own, []).append(position)
        return exact, loose

    def search(self, name: str | None) -> list[int]:
        """The columns of this name; failing that, those that differ only in case, spaces or punctuation."""
        exact, loose = self._positions
        return [] if name is None else exact.get(name) or loose.get(key(name), [])

    def find(self, name: str, purpose: str) -> int:
        """The position of the one column with this name, or with this number, counting from 1."""
        found = self.search(name)
        if len(found) > 1:
            raise InputError(
                f"{self.name} has {len(found)} columns called {quoted(name)}. "
                f"Rename one, or give the number of the {purpose} column, such as {found[0] + 1}."
            )
        if found:
            return found[0]
        if name.isdecimal() and 1 <= int(name[:9]) <= len(self.names):
            return int(name) - 1
        close = difflib.get_close_matches(name, self.names, n=1)
        raise InputError(
            f"{self.name} has no {purpose} column {quoted(name)}. "
            + (f"Did you mean {quoted(close[0])}? " if close else "")
            + f"Its columns are {listed(self.names)}."
        )

    def where(self, row: int, column: int | None = None) -> str:
        """The place of a row or cell, as a message begins."""
        place = f"{self.name}, {self.locate(row)}"
        return place if column is None else f"{place}, column {quoted(self.names[column])}"

    def text(self, column: int) -> Column:
        """A column as one array of text, null where empty."""
        values = self.columns[column]
        if values.type not in (pa.string(), pa.null()) and not is_scalar(values):
            raise InputError(
                f"{self.name}: column {quoted(self.names[column])} holds {values.type}, "
                "where each cell must be one value."
            )
        return as_text(values, trim=not self.typed)


def is_scalar(values: Column) -> bool:
    """Whether the cells are single values that have a spelling."""
    kind = values.type
    return not (pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind))


def whole(values: Column) -> Column:
    """A column as one array."""
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def padded_bytes(text: Column) -> tuple[Array, Array]:
    """The bytes of an array of text, and the offsets of its cells. Eight bytes can be read from any cell."""
    _, ends, data = text.buffers()
    offsets = np.frombuffer(ends, np.int32, len(text) + 1, 4 * text.offset)
    padded = np.empty(offsets[-1] - offsets[0] + 8, np.uint8)
    padded[:-8] = np.frombuffer(data, np.uint8, len(padded) - 8, offsets[0])
    return padded, offsets - offsets[0]


def as_text(values: Column, trim: bool = False) -> Column:
    """Spell out a column. Whole floats lose their ``.0``; NaN and empty text become null."""
    values = whole(values)
    if pa.types.is_floating(values.type):
        exact = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        digits = values.cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(pc.is_nan(values), NO_TEXT, pc.if_else(exact, digits, values.cast(pa.string())))
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False")
    text = pc.utf8_trim_whitespace(values.cast(pa.string())) if trim else values.cast(pa.string())
    return pc.if_else(pc.equal(text, ""), NO_TEXT, text)


def matches(text: Column, pattern: str) -> Column:
    """Which cells `pattern` matches from start to end; null for empty cells."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def every(flags: Column) -> bool:
    """Whether all flags that are not null are set."""
    return bool(pc.all(flags, min_count=0).as_py())


def first(flags: Column) -> int | None:
    """The position of the first flag that is set."""
    position: int = pc.index(flags, True).as_py()
    return None if position < 0 else position


def from_values(values: Any) -> Column:
    """A column from Python values; text, if they share no type."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        import pandas as pd

        spelled = (None if pd.isna(value) is True else str(value) for value in values)
        return pa.array([text and text.encode(errors="backslashreplace") for text in spelled], pa.string())
