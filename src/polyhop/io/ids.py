"""Node ids: checking them, ordering them, and matching those of two tables."""

import re
from collections.abc import Callable
from contextlib import suppress
from os.path import commonprefix

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.io.table import Column, Table, as_text, every, first, matches, padded_bytes
from polyhop.io.wording import quoted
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
    if values.type != pa.string():
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
                values = values.cast(pa.int64())
        if values.type != pa.int64():
            values = table.text(column)
    if values.null_count:
        raise missing_id(table, first(pc.is_null(values)) or 0, column)
    return values


def missing_id(table: Table, row: int, column: int) -> InputError:
    """The refusal of an empty id."""
    return InputError(f"{table.where(row, column)}: the id is empty. Fill it in, or delete the row.")


def as_integers(ids: Column) -> Column:
    """The ids as integers if each would be written back exactly as it is; otherwise unchanged."""
    if ids.type == pa.string():
        with suppress(pa.ArrowInvalid):
            numbers = ids[:100].cast(pa.int64()) and ids.cast(pa.int64())
            if numbers.cast(pa.string()).equals(ids):
                return numbers
    return ids


def sort_order(ids: Column) -> Array:
    """The order of distinct ids: numeric for whole numbers of any length, otherwise by code point."""
    if ids.type != pa.string():
        return np.argsort(ids.to_numpy())
    if all(every(matches(part, r"0|[1-9]\d*")) for part in (ids[:100], ids)):
        ids = pc.utf8_lpad(ids, pc.max(pc.binary_length(ids)).as_py(), "0")
    # Integers sort many times faster than text, so sort by eight bytes after the prefix that all ids share.
    extremes = [value.encode() for value in pc.min_max(ids).as_py().values()]
    data, offsets = padded_bytes(ids)
    starts = offsets[:-1] + len(commonprefix(extremes))  # noqa: RUF071
    spare = (8 * np.maximum(8 - (offsets[1:] - starts), 0)).astype(np.uint64)
    heads = np.ndarray(len(data) - 7, ">u8", data, strides=(1,))[starts] >> spare << spare
    order = np.argsort(heads)
    heads = heads[order]
    tied = np.r_[False, heads[1:] == heads[:-1]]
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
    if found.null_count and ids.type == pa.string():
        loose = _loose(known)
        if pc.count_distinct(loose).as_py() == pc.count_distinct(known).as_py():
            found = pc.coalesce(found, pc.index_in(_loose(ids), loose))
    positions: Array = pc.fill_null(found, -1).to_numpy(zero_copy_only=False, writable=True)
    return positions


def inverse(positions: Array, size: int) -> Array:
    """For each of `size` places, the item that has it as its position, or -1."""
    items = np.full(size + 1, -1)
    items[positions] = np.arange(len(positions))
    return items[:-1]


def _loose(ids: Column) -> Column:
    return pc.utf8_normalize(pc.replace_substring_regex(ids, WITH_POINT, r"\1"), "NFC")


def likely_cause(missing: str, known: Column) -> str:
    """A sentence on why the id `missing` may not be among `known`, if a near match shows it."""
    names = as_text(known).drop_null()
    rounded = r"\d(?:[.,]\d+)?[eE]\+\d+"
    if example := missing if re.fullmatch(rounded, missing) else _example(names, matches(names, rounded)):
        return f"A spreadsheet seems to have rounded ids such as {quoted(example)}; export them as text. "
    changes: dict[str, Callable[[Column], Column]] = {
        "leading zeros, which spreadsheets drop": lambda text: pc.utf8_ltrim(_loose(text), "0"),
        "letter case": pc.utf8_lower,
        "the form of its characters": lambda text: pc.utf8_normalize(text, "NFKC"),
        "spaces or punctuation": lambda text: pc.replace_substring_regex(text, r"[^\pL\pN]+", ""),
    }
    own = pa.array([missing])
    for difference, change in changes.items():
        if example := _example(names, pc.equal(change(names), change(own)[0])):
            return f"It differs from {quoted(example)} only in {difference}. "
    return ""


def _example(names: Column, flags: Column) -> str | None:
    position = first(flags)
    return None if position is None else str(names[position])
