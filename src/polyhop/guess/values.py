"""What the cells of a column spell: numbers, booleans, dates, lists or words."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.guess.keys import FRACTION
from polyhop.guess.names import is_id_name, is_row_number
from polyhop.tables import cells
from polyhop.tables.cells import FALSE, NUMBER, NUMBERS, TRUE, floats
from polyhop.tables.names import annotation
from polyhop.tables.plan import CHOICES
from polyhop.tables.table import (
    HEAD_ROWS,
    TEXT,
    Column,
    Table,
    as_array,
    as_text,
    every,
    first,
    is_scalar,
    matches,
    whole,
    without,
)
from polyhop.tables.wording import listed, quoted
from polyhop.types import Array

SAMPLE_CELLS = 20_000
COMMAS = "with decimal commas; `decimal=` changes that"
ID_LIKE = "as ids; `types=` changes that"
MIXED_ZONES = "in UTC where a time has no zone, although others have one"
UNIX_SECONDS = 3e8, 4.2e9
"""From 1979 to 2103."""
BRACKETED = rf"(?s){cells.SPARSE}|\[.*\]|(array|tensor)\(\s*\[.*\)|\{{[^:]*\}}"
BETWEEN_QUOTES = r"""['"]\s*,?\s*['"]"""
"""A column with no more distinct values than this is never free text."""


class Values(NamedTuple):
    """A column as numbers, NaN where empty: a "number", "boolean" or "date". `remark` is a guess to show."""

    array: Array
    kind: str = "number"
    remark: str = ""


@dataclass(frozen=True)
class Parser:
    """Turns the columns of one table into numbers, and keeps in its plan how they were spelled."""

    table: Table

    def parse(self, column: int, required: bool = False) -> Values | None:
        """The column as numbers, or None if it is text. With `required`, text is an error."""
        kind = (values := self.table.columns[column]).type
        if pa.types.is_floating(kind):
            return Values(as_array(values))
        if pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return Values(floats(values), "boolean" if pa.types.is_boolean(kind) else "number")
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return Values(
                floats(values.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())) / 864e5, "date"
            )
        if pa.types.is_duration(kind):
            return Values(floats(values.cast(pa.duration("ms"), safe=False).cast(pa.int64())) / 864e5)
        if kind != TEXT and not required and not pa.types.is_time(kind):
            return None
        return (kind == TEXT and self._parse_plain(values, column)) or self._parse_text(column, required)

    def require(self, column: int) -> Values:
        """The column as numbers. Text is an error."""
        return cast(Values, self.parse(column, required=True))

    def _parse_plain(self, text: Column, column: int) -> Values | None:
        """The quick way, for a column of nothing but ISO dates, or numbers without marks for thousands."""
        mark = self._mark(column) or ("" if self.table.local_numbers else ".")
        points = mark != "." and first(pc.match_substring(text, ".")) is not None
        commas = mark == "," and first(pc.match_substring(text, ",")) is not None
        text = pc.replace_substring(text, ",", ".") if commas else text
        for kind in pa.float64(), pa.timestamp("ms"), pa.timestamp("ms", "UTC"):
            with suppress(pa.ArrowInvalid):
                text[:100].cast(kind)  # A failing cast is slow, so let it fail early.
                if kind != pa.float64():
                    return Values(floats(text.cast(kind).cast(pa.int64())) / 864e5, "date")
                if not points:
                    return self._spelled(column, floats(text), mark if commas else None)
        return None

    def _parse_text(self, column: int, required: bool) -> Values | None:
        encoded = pc.utf8_trim_whitespace(self.table.text(column)).dictionary_encode()
        words = pc.replace_substring(encoded.dictionary, "\N{MINUS SIGN}", "-")
        words = pc.replace_substring_regex(words, *cells.COMPACT_MOMENT)
        words = without(words, matches(words, f"|{cells.GAPS}"))
        if words.null_count == len(words) and not required:
            return None

        def refuse(flags: Column, fault: str) -> None:
            if (odd := first(flags)) is not None:
                place = self.table.where(pc.index(encoded.indices, odd).as_py(), column)
                raise InputError(f"{place}: {quoted(encoded.dictionary[odd])} {fault}.")

        amounts, units = (words, []) if every(words, NUMBER) else cells.without_units(words)
        if every(amounts, NUMBER):
            if len(units) > 1:
                raise InputError(
                    f"{self.table.about(column)} mixes the units {listed(units)}. Convert them to one."
                )
            if not (mark := self.table.plan.decimal or _evident_mark(amounts) or self._mark(column)):
                refuse(
                    matches(amounts, ".*[.,].*" if self.table.local_numbers else ".*,.*"),
                    "has a mark that could set off decimals or thousands. Name the decimal mark: "
                    "`decimal='.'` or `decimal=','`",
                )
            refuse(
                pc.invert(matches(amounts, NUMBERS[mark or "."])),
                f"is no number with {mark!r} as its decimal mark. Write the column's numbers in one way, "
                "or name the mark with `decimal=`",
            )
            parsed = self._spelled(
                column, cells.numbers(amounts, mark or ".") / (100 if units == ["%"] else 1), mark
            )
        elif every(words, f"{TRUE}|{FALSE}"):
            parsed = Values(floats(matches(words, TRUE)), "boolean")
        elif every(dates := cells.without_times(words), cells.DAY):
            parsed = self._dates(words, dates, column)
            refuse(
                pc.and_(pc.is_valid(words), np.isnan(parsed.array)),
                "is no date. Correct it or empty the cell",
            )
        else:
            readings = (matches(amounts, NUMBER), "number"), (matches(dates, cells.DAY), "date")
            best, what = max(readings, key=lambda pair: pair[0].true_count)
            measured = what == "date" or not every(words.filter(best), r"[^.,]*")
            if required or best.true_count >= (0.6 if measured else 0.9) * (len(words) - words.null_count):
                advice = "" if required else ", or give the column's type with `types=`"
                refuse(pc.invert(best), f"is not a {what}. Correct it or empty the cell{advice}")
            return None
        return parsed._replace(array=as_array(pa.array(parsed.array).take(encoded.indices)))

    def _spelled(self, column: int, array: Array, mark: str | None) -> Values:
        if mark:
            self.table.plan.spellings[self.table.names[column]] = mark
        return Values(array, "number", COMMAS if mark == "," else "")

    def _mark(self, column: int) -> str | None:
        """The decimal mark, from all but the column itself. With a new separator, it may be a new one."""
        plan, saved = self.table.plan, self.table.saved
        before = saved.spellings.get(self.table.names[column], saved.decimal)
        before = before if before in NUMBERS else None
        return plan.decimal or (plan.separator == saved.separator and before) or self._table_mark or before

    @cached_property
    def _table_mark(self) -> str | None:
        rows = max(20, SAMPLE_CELLS // len(self.table.names))
        texts = (i for i in range(len(self.table.names)) if self.table.head(i).type == TEXT)
        heads = [whole(self.table.columns[i][:rows]) for i in texts]
        return _evident_mark(pc.utf8_trim_whitespace(pa.concat_arrays(heads))) if heads else None

    def _dates(self, words: Column, dates: Column, column: int) -> Values:
        plan, saved, name = self.table.plan, self.table.saved, self.table.names[column]
        order, place = None, self.table.about(column)
        if short := pc.unique(dates.filter(matches(dates, cells.SHORT_DAY))).to_pylist():
            a, b, c = np.array([re.split(r"\D", word) for word in short], dtype=int).max(axis=0)
            dashed = bool(re.fullmatch(r"\d\d-\d\d?-\d\d", short[0])) or plan.dates == "year-first"
            possible = a <= 31 and b <= 12, a <= 12 and b <= 31, dashed and b <= 12 and c <= 31
            fitting = [own for own, fits in zip(CHOICES["dates"], possible, strict=True) if fits]
            if not fitting or plan.dates not in (None, *fitting):
                order = plan.dates or "in one order"
                raise InputError(f"{place}: the dates are not all {order}. Write 2024-01-31.")
            hints = plan.dates, saved.spellings.get(name), saved.dates, "day-first" * ("." in short[0])
            order = fitting[0] if len(fitting) == 1 else next((own for own in hints if own in fitting), None)
            if order is None:
                raise InputError(
                    f"{place}: dates such as {quoted(short[0])} can be read in several ways. "
                    f"Say which: {' or '.join(f'`dates={own!r}`' for own in fitting)}."
                )
            plan.spellings[name] = order
        zoned = not every(pc.extract_regex(words[:100], cells.TIME).flatten()[-1], r"|\[.*|\(.*")
        remarks = [f"as {order} dates"] * bool(order) + ["as clock times, without their named zones"] * zoned
        offsets = cells.has_offset(words)
        remarks += [MIXED_ZONES] * bool(offsets.true_count and offsets.false_count)
        return Values(cells.days(words, order), "date", ", ".join(remarks))


def unix_days(values: Values) -> Values:
    """Numbers as dates, if they are Unix times in seconds, or in thousandths, millionths or billionths."""
    known = values.array[~np.isnan(values.array)]
    for unit in (1, 1e3, 1e6, 1e9) if values.kind == "number" and len(known) else ():
        if UNIX_SECONDS[0] <= known.min() / unit and known.max() / unit <= UNIX_SECONDS[1]:
            return Values(values.array.astype(float) / (86400 * unit), "date", "as Unix times")
    return values


def _evident_mark(words: Column) -> str | None:
    """The decimal mark, if some words are numbers with one mark only."""
    point, comma = (matches(words, pattern) for pattern in NUMBERS.values())
    points, commas = pc.and_not(point, comma).true_count, pc.and_not(comma, point).true_count
    return None if points == commas == 0 else "." if points >= commas else ","


def list_mark(table: Table, column: int, known: bool = False) -> str | None:
    """The pattern between the items, if a column of text holds lists or is `known` to.

    Without square or curly brackets, only numbers make a list, and only if each cell has as many.
    """
    if annotation(table.names[column], "list"):
        return ";"
    head = table.head(column).drop_null() or table.columns[column].drop_null()[:HEAD_ROWS]
    if not known and not any(re.search(r"[\[({,;|]|\d\s+\S", str(cell)) for cell in head[:3]):
        return None
    head = (head := as_text(head, trim=True)).filter(pc.invert(matches(head, cells.GAPS)))
    shown = "".join(head.to_pylist())
    marks = (
        [BETWEEN_QUOTES] if re.search(r"\[\s*['\"]", shown) else [re.escape(m) for m in ";|," if m in shown]
    )
    mark = next(iter(marks), r"\s+")
    if known or every(head, BRACKETED):
        return mark
    lists = cells.lists(head, mark)
    items, lengths = lists.flatten(), pc.unique(pc.list_value_length(lists)).to_pylist()
    numeric = every(items, rf"{NUMBER}|(?i:nan?)") and not matches(items, r"[+0]\d+").true_count
    other = every(cells.without_units(head)[0], NUMBER) or re.search(r"[\[\]]", shown)  # Such as (0, 5].
    return mark if numeric and len(lengths) == 1 < lengths[0] and not other else None


def is_padded(text: Column, numbers: Array) -> bool:
    """Whether a column of `numbers` is written as codes such as ``007``, which are not amounts."""
    if text.type != TEXT or (np.modf(numbers[:100])[0] > 0).any():
        return False
    return first(matches(text.filter(pc.starts_with(text, "0")), r"\d\d+")) is not None


def unusable(table: Table, column: int) -> str | None:
    """Why a column is no feature, whatever its cells spell."""
    name, head = table.names[column], table.head(column)
    if head.null_count == len(head) and (own := table.columns[column]).null_count == len(own):
        return "as empty"
    if not is_scalar(head):
        return "as neither single values nor lists of them"
    if is_id_name(name) or is_row_number(name):
        text = table.text(column)
        fractions = matches(text, FRACTION).true_count > len(text) / 2
        if not fractions and pc.count_distinct(text).as_py() > 0.95 * (len(text) - text.null_count):
            return ID_LIKE
    return None
