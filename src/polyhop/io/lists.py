"""Cells that hold several values: vectors, and lists of tags."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.guess.values import Parser, list_mark
from polyhop.tables import cells
from polyhop.tables.frames import decoded, is_vector
from polyhop.tables.limits import check_columns
from polyhop.tables.plan import TablePlan
from polyhop.tables.table import (
    TEXT,
    Table,
    as_array,
    as_text,
    distinct_words,
    is_scalar,
    matches,
    whole,
    without,
)
from polyhop.tables.wording import counted
from polyhop.types import Array


@dataclass(frozen=True)
class Lists:
    """The items of a column of lists, as a table of one column, with the row and place of each."""

    items: Table
    rows: Array
    places: Array
    lengths: Array
    """Of each row's list; -1 for an empty cell."""
    where: Callable[[int], str]

    @classmethod
    def of(cls, table: Table, column: int, known: bool = False, mark: str | None = None) -> "Lists | None":
        """The lists in a column, if it holds any or is `known` to. Text is split at `mark`, if given."""
        kind, plan = table.head(column).type, TablePlan(decimal=".")
        if kind == TEXT and mark:
            parts = {"values": cells.lists(table.text(column), mark)}
        elif kind == TEXT and (mark := list_mark(table, column, known)):
            text = without(text := table.text(column), matches(text, cells.GAPS))
            size, indices, values = pc.extract_regex(text, cells.SPARSE).flatten()
            parts = {"size": size, "indices": cells.lists(indices, ",")}
            parts["values"] = cells.lists(pc.coalesce(values, text), mark)
            plan = table.plan if mark in (";", r"\|") else plan
        elif pa.types.is_struct(kind) and is_vector(kind.names):
            parts = dict(zip(kind.names, whole(table.columns[column]).flatten(), strict=True))
        elif cells.is_list(kind):
            parts = {"values": whole(table.columns[column])}
        else:
            return None
        lengths, rows, places, items = cells.entries(parts["values"])
        if {"size", "indices"} < {*parts} and (sparse := as_array(pc.is_valid(parts["size"]))).any():
            _, at, _, indices = cells.entries(parts["indices"])
            lengths[sparse], own = cells.floats(parts["size"])[sparse], cells.floats(indices)
            if not np.array_equal(at, rows[sparse[rows]]) or not ((own >= 0) & (own < lengths[at])).all():
                raise InputError(f"{table.about(column)} holds a malformed sparse vector. Export it again.")
            places[sparse[rows]] = own
        flat = Table(
            table.name,
            [table.names[column]],
            [decoded(items)],
            lambda i: table.locate(int(rows[i])),
            plan=plan,
        )
        return (
            cls(flat, rows, places, lengths, partial(table.where, column=column))
            if is_scalar(items)
            else None
        )

    def vectors(self, width: int | None = None) -> Array | None:
        """The lists as rows of numbers, of `width` if that is known. None if they are tags."""
        parser, size = Parser(self.items), width or int(self.lengths.max(initial=0))
        if not size or (parsed := parser.parse(0, required=width is not None)) is None:
            return None
        for row in np.flatnonzero((self.lengths > 0) & (self.lengths != size))[:1].tolist():
            if not (width or pa.types.is_floating(self.items.head(0).type) or np.modf(parsed.array)[0].any()):
                return None
            raise InputError(
                f"{self.where(row)}: the list has "
                f"{counted(self.lengths[row], 'value')}, where {size} are expected. Give each node a list of "
                "the same length, or none."
            )
        check_columns(size, f"{self.items.about(0)},", len(self.lengths), len(self.rows))
        matrix = np.zeros((len(self.lengths), size), parsed.array.dtype, "F")
        matrix[self.lengths <= 0], matrix[self.rows, self.places] = np.nan, parsed.array
        return matrix

    def tags(self) -> dict[str, Array]:
        """The rows that list each word."""
        words, codes = distinct_words(as_text(self.items.columns[0], trim=True))
        order = np.argsort(codes, kind="stable")
        groups = np.split(self.rows[order], np.searchsorted(codes[order], np.arange(len(words))))
        return dict(zip(words.to_pylist(), groups[1:], strict=True))

    def flags(self, rows: Array | None) -> Array:
        """1 in these `rows`, NaN in those of empty cells, and 0 elsewhere."""
        flags = np.where(self.lengths < 0, np.nan, 0).astype(np.float32)
        flags[[] if rows is None else rows] = 1
        return flags
