"""A table from any source, before its columns are given roles and types."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.tables.names import key, keys
from polyhop.tables.plan import TablePlan
from polyhop.tables.wording import listed, quoted
from polyhop.types import Array

Column: TypeAlias = Any
"""An Arrow array or chunked array."""
TEXT = pa.large_string()
"""The one type of text. With Arrow's other, a column could not pass 2 GB."""
HEAD_ROWS = 200


@dataclass(frozen=True)
class Fetched(Sequence[Column]):
    """Columns that are fetched when they are used."""

    size: int
    fetch: Callable[[int], Column]

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, column: Any) -> Column:
        return self.fetch(range(self.size)[column])


@dataclass(frozen=True)
class Table:
    """Named columns, what is needed to say where a cell came from, and the plan for reading them."""

    name: str
    """What messages call the table."""
    names: list[str]
    """They may be empty or repeat. Without a header they are ``column 1``, ``column 2`` and so on."""
    columns: Sequence[Column]
    """An empty cell is null."""
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"
    """Turns a row's position into words such as ``"line 12"``. It may be slow."""
    typed: bool = True
    """Whether the source has types of its own. If not, spaces around a cell mean nothing."""
    has_header: bool = True
    local_numbers: bool = False
    """Whether the source is one in which ``1.200`` often means 1200."""
    plan: TablePlan = field(default_factory=TablePlan)
    saved: TablePlan = field(default_factory=TablePlan)
    peek: Callable[[int], Column] | None = None
    """If the columns stay in their file, this gives the first cells of one."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def head(self, column: int) -> Column:
        """The first cells of a column, which are cheap to get."""
        return self.peek(column) if self.peek else self.columns[column][:HEAD_ROWS]

    @cached_property
    def _positions(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact = {f" #{i + 1}": [i] for i in range(len(self.names))}  # No name starts with a space.
        loose: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            exact.setdefault(name, []).append(position)
            for own in keys(name):
                loose.setdefault(own, []).append(position)
        return exact, loose

    def search(self, *names: str | None) -> list[int]:
        """The columns of each name or `reference`; else those that differ in case or punctuation."""
        (exact, loose), given = self._positions, (name for name in names if name is not None)
        return [i for n in given for i in exact.get(n) or ([] if n[:2] == " #" else loose.get(key(n), []))]

    def lookup(self, *names: str | None) -> list[int]:
        """As `search`, for what an option names: that may also be a number, counting from 1."""
        return [
            i for name in names if name is not None for i in self.search(name) or self.search(f" #{name}")
        ]

    def find(self, name: str, purpose: str) -> int:
        """The one column that an option names."""
        if len(found := self.lookup(name)) > 1:
            raise InputError(
                f"{self.name} has {len(found)} columns called {quoted(name)}. "
                f"Rename one, or give the number of the {purpose} column, such as {found[0] + 1}."
            )
        if not found:
            close = "".join(
                f"Did you mean {quoted(n)}? " for n in difflib.get_close_matches(name, self.names, 1)
            )
            raise InputError(
                f"{self.name} has no {purpose} column {quoted(name)}. {close}"
                f"Its columns are {listed(self.names)}."
            )
        return found[0]

    def chosen(self, role: str) -> int | None:
        """The column that an option names for this role; else the saved plan's, if it is here."""
        if (name := getattr(self.plan, role)) is not None:
            return self.find(name, role)
        found = self.search(getattr(self.saved, role))
        return found[0] if len(found) == 1 else None

    def reference(self, column: int) -> str:
        """What a plan calls a column: its name or, if that is shared, its number."""
        return self.names[column] if self.search(self.names[column]) == [column] else f" #{column + 1}"

    def where(self, row: int, column: int | None = None) -> str:
        """The place of a row or cell, as a message begins."""
        place = f"{self.name}, {self.locate(row)}"
        return place if column is None else f"{place}, column {quoted(self.names[column])}"

    def about(self, column: int) -> str:
        """The place of a column, as a message begins."""
        return f"{self.name}, column {quoted(self.names[column])}"

    def text(self, column: int) -> Column:
        """A column as one array of text, null where empty."""
        if not is_scalar(values := self.columns[column]):
            raise InputError(f"{self.about(column)} holds {values.type}, where each cell must be one value.")
        return as_text(values, trim=not self.typed)

    def changed(self, column: int, values: Column) -> Table:
        """The table with other values in one column."""
        columns = Fetched(len(self.names), lambda i: values if i == column else self.columns[i])
        return replace(
            self, columns=columns, peek=lambda i: values[:HEAD_ROWS] if i == column else self.head(i)
        )

    def take(self, rows: Array) -> Table:
        """The table of these rows."""
        plain = (as_text(own) if is_encoded(own) else own for own in self.columns)
        locate = self.locate
        return replace(
            self, columns=[own.take(rows) for own in plain], locate=lambda row: locate(int(rows[row]))
        )


def is_scalar(values: Column) -> bool:
    """Whether the cells are single values that have a spelling."""
    kind = values.type
    return not (pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind))


def is_numeric(kind: pa.DataType) -> bool:
    """Whether a type is that of floats, integers or booleans."""
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind))


def is_encoded(values: Column) -> bool:
    """Whether a column is ids that were numbered while their file was parsed."""
    return isinstance(values, pa.DictionaryArray) and values.type.value_type == TEXT


def whole(values: Column) -> Column:
    """A column as one array."""
    if not isinstance(values, pa.ChunkedArray):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def as_array(values: Column, gap: Any = None) -> Array:
    """A column in NumPy, with `gap` for null if one is given."""
    array: Array = (values if gap is None else pc.fill_null(values, gap)).to_numpy(zero_copy_only=False)
    return array


def as_text(values: Column, trim: bool = False) -> Column:
    """Spell out a column. Whole floats lose their ``.0``; NaN and empty text become null."""
    if pa.types.is_boolean(values.type):
        return pc.utf8_capitalize(whole(values.cast(TEXT)))
    text = whole(values.cast(TEXT))
    if pa.types.is_floating(values.type):
        exact = pc.and_(pc.equal(pc.floor(values := whole(values)), values), pc.less(pc.abs(values), 2.0**63))
        text = pc.if_else(exact, values.cast(pa.int64(), safe=False).cast(TEXT), text)
        return without(text, pc.is_nan(values))
    text = pc.utf8_trim_whitespace(text) if trim else text
    return without(text, pc.equal(pc.binary_length(text), 0))


def without(values: Column, flags: Column) -> Column:
    """The column with null where a flag is set. Before Arrow 26, a null scalar garbles a sliced array."""
    return values if first(flags) is None else pc.if_else(flags, pa.nulls(len(values), values.type), values)


def normalized(text: Column, form: Any = "NFC") -> Column:
    """Text in a Unicode normal form. Before Arrow 26, its own function for this does not compose accents."""
    odd = pc.fill_null(pc.invert(pc.string_is_ascii(text)), False)
    words = [unicodedata.normalize(form, word) for word in text.filter(odd).to_pylist()]
    return pc.replace_with_mask(text, odd, pa.array(words, text.type)) if words else text


def distinct_words(text: Column) -> tuple[Column, Array]:
    """The sorted distinct words of a column, with composed accents; and which each cell is, or -1."""
    encoded = text.dictionary_encode()
    words = pc.unique(composed := normalized(encoded.dictionary)).sort()
    return words, as_array(pc.index_in(composed, words).take(encoded.indices), -1)


def matches(text: Column, pattern: str) -> Column:
    """Which cells `pattern` matches from start to end; null for empty cells."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def every(text: Column, pattern: str) -> bool:
    """Whether `pattern` matches each cell that is not empty."""
    return all(matches(part, pattern).false_count == 0 for part in (text[:20], text))


def first(flags: Column) -> int | None:
    """The position of the first flag that is set."""
    position: int = pc.index(flags, True).as_py()
    return None if position < 0 else position


def eight_bytes(text: Column) -> tuple[Array, Array]:
    """The eight bytes from each place in an array of text, as numbers; and the offsets of its cells."""
    _, ends, data = text.buffers()
    offsets = np.frombuffer(ends, np.int64, len(text) + 1, 8 * text.offset)
    padded = np.empty(offsets[-1] - offsets[0] + 8, np.uint8)
    padded[:-8] = np.frombuffer(data, np.uint8, len(padded) - 8, offsets[0])
    return np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,)), offsets - offsets[0]
