"""Node ids: checking them, ordering them, and matching those of two tables."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.tables.table import (
    TEXT,
    Column,
    Table,
    as_array,
    as_text,
    eight_bytes,
    every,
    first,
    matches,
    normalized,
    whole,
)
from polyhop.tables.wording import quoted
from polyhop.types import Array

WITH_POINT = r"^(-?\d+)\.0+$"


def id_values(table: Table, column: int) -> Column:
    """A column of ids as 64-bit integers, if that is its type, or else as text that is not yet trimmed."""
    values = table.columns[column]
    if pa.types.is_floating(values.type):
        limit = 2.0 ** (53 if values.type == pa.float64() else 24)
        if (row := first(pc.greater_equal(pc.abs(values), limit))) is not None:
            raise InputError(
                f"{table.where(row, column)}: the id {values[row]} is stored as a float, which cannot hold "
                "all its digits. Export the ids as integers or text."
            )
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
    values = values if values.type in (TEXT, pa.int64()) else table.text(column)
    if values.null_count:
        raise missing_id(table, first(pc.is_null(values)) or 0, column)
    return values


def row_ids(table: Table, column: int) -> Column:
    """The ids in a column, none of which may be empty or repeated."""
    ids = whole(id_values(table, column))
    if ids.type == TEXT:
        ids = table.text(column)
        if ids.null_count:
            raise missing_id(table, first(pc.is_null(ids)) or 0, column)
        ids = ids if table.typed else as_integers(ids)
    if pc.count_distinct(ids).as_py() < len(ids):
        earliest = pc.index_in(ids, ids).to_numpy()
        row = int(np.argmax(earliest != np.arange(len(ids))))
        raise InputError(
            f"{table.where(row, column)}: the id {quoted(ids[row])} is repeated from "
            f"{table.locate(int(earliest[row]))}. Keep one row for each node."
        )
    return ids


def missing_id(table: Table, row: int, column: int) -> InputError:
    """The refusal of an empty id."""
    return InputError(f"{table.where(row, column)}: the id is empty. Fill it in, or delete the row.")


def as_integers(ids: Column) -> Column:
    """The ids as integers if each would be written back exactly as it is; otherwise unchanged."""
    if ids.type == TEXT:
        with suppress(pa.ArrowInvalid):
            numbers = ids[:100].cast(pa.int64()) and ids.cast(pa.int64())
            if numbers.cast(TEXT).equals(ids):
                return numbers
    return ids


def extended(ids: Column, more: Column) -> Column:
    """Two arrays of ids as one."""
    return pa.concat_arrays([ids, more] if ids.type == more.type else [as_text(ids), as_text(more)])


def sort_order(ids: Column) -> Array:
    """The order of distinct ids: numeric for whole numbers of any length, otherwise by code point."""
    if ids.type != TEXT:
        return np.argsort(ids.to_numpy())
    if every(ids, r"0|[1-9]\d*"):
        ids = pc.utf8_lpad(ids, pc.max(pc.binary_length(ids)).as_py(), "0")
    # Integers sort many times faster than text, so sort by eight bytes after the prefix that all ids share.
    first, last = (value.encode() for value in pc.min_max(ids).as_py().values())
    shared = next((at for at, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))
    words, offsets = eight_bytes(ids)
    starts = offsets[:-1] + shared
    spare = (8 * np.maximum(8 - (offsets[1:] - starts), 0)).astype(np.uint64)
    order = np.argsort(heads := words[starts].byteswap() >> spare << spare)
    tied = np.r_[False, np.diff(heads[order]) == 0]
    tied[:-1] |= tied[1:]
    order[tied] = order[tied][pc.sort_indices(ids.take(order[tied])).to_numpy()]
    return order


def match(ids: Column, known: Column) -> Array:
    """The position of each of `ids` among `known`, or -1.

    An id without an exact match may differ by ``.0`` or by how its accents are stored, if that leaves
    no doubt.
    """
    if ids.type != known.type:
        ids, known = as_text(ids), as_text(known)
    found = pc.index_in(ids, known)
    if found.null_count and ids.type == TEXT:
        loose = _loose(known)
        if loose.equals(known) or pc.count_distinct(loose).equals(pc.count_distinct(known)):
            found = pc.coalesce(found, pc.index_in(_loose(ids), loose))
    return as_array(found, -1).copy()


def inverse(positions: Array, size: int) -> Array:
    """For each of `size` places, the item that has it as its position, or -1."""
    items = np.full(size + 1, -1)
    items[positions] = np.arange(len(positions))
    return items[:-1]


def _loose(ids: Column) -> Column:
    return normalized(pc.replace_substring_regex(ids, WITH_POINT, r"\1"))


def likely_cause(missing: str, known: Column) -> str:
    """A sentence on why the id `missing` may not be among `known`, if a near match shows it."""
    names, rounded = as_text(known).drop_null(), r"\d(?:[.,]\d+)?[eE]\+\d+"
    for example in [missing] if re.fullmatch(rounded, missing) else names.filter(matches(names, rounded)):
        return f"A spreadsheet seems to have rounded ids such as {quoted(example)}; export them as text. "
    changes: dict[str, Callable[[Column], Column]] = {
        "leading zeros, which spreadsheets drop": lambda text: pc.utf8_ltrim(_loose(text), "0"),
        "letter case": pc.utf8_lower,
        "the form of its characters": lambda text: normalized(text, "NFKC"),
        "spaces or punctuation": lambda text: pc.replace_substring_regex(text, r"[^\pL\pN]+", ""),
    }
    for difference, change in changes.items():
        for example in names.filter(pc.equal(change(names), change(pa.array([missing], TEXT))[0])):
            return f"It differs from {quoted(example)} only in {difference}. "
    return ""
