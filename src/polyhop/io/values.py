"""Numbers, booleans and dates as people write them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.io.options import Options
from polyhop.io.table import NO_TEXT, Column, Table, every, first, matches, padded_bytes, whole
from polyhop.io.wording import quoted
from polyhop.types import Array

SAMPLE_CELLS = 20_000
COMMAS = "with decimal commas; `decimal=` changes that"
GAPS = r"(?i:na|n/a|n\.a\.|[+-]?nan|nat|null|none|<na>|missing|\\n|[?.–—-]|--|#[a-z/0]+[!?]?)"  # noqa: RUF001
"""What stands for a missing value among numbers, booleans or dates. Among other text it is a name."""
_SPACE = r"[ '\x{a0}\x{202f}\x{2019}]"
_TAIL = r"(?:[eE][+-]?\d+)?|[+-]?(?i:inf|infinity)"
NUMBERS = {
    ".": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:,|{_SPACE})\d{{3}})+)(?:\.\d*)?|\.\d+){_TAIL}",
    ",": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:\.|{_SPACE})\d{{3}})+)(?:,\d*)?|,\d+){_TAIL}",
}
"""A number, by its decimal mark."""
TRUE, FALSE = "(?i:true|yes|1)", "(?i:false|no|0)"
_TIME = r"(?:(?:T|,? +)\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?i:[ap]m)? ?(?:Z|UTC|[+-]\d\d:?(?:\d\d)?)?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
ISO_DATE = rf"\d{{4}}-\d\d-\d\d{_TIME}"
SHORT_DATE = rf"(?:\d\d?[/.-]\d\d?[/.-]\d{{4}}|\d\d?/\d\d?/\d\d){_TIME}"
DATE = (
    rf"{SHORT_DATE}|(?:\d{{4}}[/.-]\d\d?[/.-]\d\d?|\d\d?[ -]{_MONTH}[ -]\d\d(?:\d\d)?"
    rf"|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
)


@dataclass(frozen=True)
class Values:
    """A column as numbers, NaN where empty.

    `kind` is "number", "boolean" or "date" (days since 1970); `remark` is a guess that the user should see.
    `may_be_padded` is false where no cell can have had leading zeros.
    """

    array: Array
    kind: str = "number"
    remark: str = ""
    may_be_padded: bool = True


@dataclass(frozen=True)
class Parser:
    """Turns the columns of one table into numbers."""

    table: Table
    options: Options

    def parse(self, column: int, required: bool = False) -> Values | None:
        """The column as numbers, or None if it is text. With `required`, text is an error."""
        values = self.table.columns[column]
        kind = values.type
        if pa.types.is_boolean(kind):
            return Values(_floats(values), "boolean")
        if pa.types.is_floating(kind):
            return Values(whole(values).to_numpy(zero_copy_only=False))
        if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return Values(_floats(values))
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return Values(
                _floats(values.cast(pa.timestamp("s"), safe=False).cast(pa.int64())) / 86400, "date"
            )
        if pa.types.is_duration(kind):
            return Values(_floats(values.cast(pa.duration("ms"), safe=False).cast(pa.int64())) / 86_400_000)
        if kind != pa.string() and not required:
            return None
        return (kind == pa.string() and self._parse_plain(values)) or self._parse_text(column, required)

    def _parse_plain(self, text: Column) -> Values | None:
        """The quick way, for a column of nothing but numbers without marks for thousands."""
        if (digits := _single_digits(text)) is not None:
            return Values(digits.astype(np.float64), may_be_padded=False)
        mark = self.options.decimal or self._table_mark or ("" if self.table.local_numbers else ".")
        if mark != "." and pc.any(pc.match_substring(text, ".")).as_py():
            return None
        commas = mark == "," and pc.any(pc.match_substring(text, ",")).as_py()
        text = pc.replace_substring(text, ",", ".") if commas else text
        for prepare in lambda cells: cells, pc.ascii_trim_whitespace:
            with suppress(pa.ArrowInvalid):
                _floats(prepare(text[:100]))  # A failing cast is slow, so let it fail early.
                numbers = _floats(prepare(text))
                return Values(numbers, "number", COMMAS if commas else "")
        return None

    def _parse_text(self, column: int, required: bool) -> Values | None:
        encoded = pc.utf8_trim_whitespace(self.table.text(column)).dictionary_encode()
        words = pc.replace_substring(encoded.dictionary, "\N{MINUS SIGN}", "-")
        words = pc.if_else(matches(words, f"|{GAPS}"), NO_TEXT, words)
        if words.null_count == len(words) and not required:
            return None

        def place(word: int) -> str:
            return self.table.where(pc.index(encoded.indices, word).as_py(), column)

        parsed: Values
        numeric = matches(words, "|".join(NUMBERS.values()))
        if every(numeric):
            mark = self._decimal_mark(words, column)
            if (odd := first(pc.invert(matches(words, NUMBERS[mark])))) is not None:
                raise InputError(
                    f"{place(odd)}: {quoted(words[odd])} is no number with {mark!r} as its decimal mark. "
                    "Write the column's numbers in one way, or name the mark with `decimal=`."
                )
            digits = pc.replace_substring_regex(words, rf"{_SPACE}|\{',' if mark == '.' else '.'}", "")
            remark = COMMAS if mark == "," else ""
            parsed = Values(_floats(pc.replace_substring(digits, ",", ".")), "number", remark)
        elif every(matches(words, f"{TRUE}|{FALSE}")):
            parsed = Values(_floats(matches(words, TRUE)), "boolean")
        elif every(dated := matches(words, DATE)):
            parsed = self._dates(words, column)
        else:
            best, what = max((numeric, "number"), (dated, "date"), key=lambda pair: pair[0].true_count)
            share = best.true_count / (len(words) - words.null_count)
            measured = what == "date" or bool(pc.any(matches(words.filter(best), r".*[.,].*")).as_py())
            if not required and share < (0.6 if measured else 0.9):
                return None
            odd = first(pc.invert(best)) or 0
            advice = "Correct it or empty the cell"
            if not required:
                advice += ", or give the column's type with `types=`"
            raise InputError(f"{place(odd)}: {quoted(words[odd])} is not a {what}. {advice}.")
        taken = pa.array(parsed.array).take(encoded.indices)
        return Values(taken.to_numpy(zero_copy_only=False), parsed.kind, parsed.remark)

    def _decimal_mark(self, words: Column, column: int) -> str:
        """The user's choice, else what the column shows, else what the table shows."""
        if mark := self.options.decimal or _evident_mark(words):
            return mark
        if self._table_mark:
            return self._table_mark
        doubtful = first(matches(words, ".*[.,].*" if self.table.local_numbers else ".*,.*"))
        if doubtful is None:
            return "."
        row = first(pc.match_substring(self.table.columns[column], words[doubtful].as_py())) or 0
        raise InputError(
            f"{self.table.where(row, column)}: in {quoted(words[doubtful])} the mark could set off "
            "decimals or thousands. Name the decimal mark: `decimal='.'` or `decimal=','`."
        )

    @cached_property
    def _table_mark(self) -> str | None:
        rows = max(20, SAMPLE_CELLS // len(self.table.columns))
        heads = [whole(values[:rows]) for values in self.table.columns if values.type == pa.string()]
        return _evident_mark(pc.utf8_trim_whitespace(pa.chunked_array(heads, pa.string()).combine_chunks()))

    def _dates(self, words: Column, column: int) -> Values:
        import pandas as pd

        order, remark = self.options.dates, ""
        short = words.filter(matches(words, SHORT_DATE)).to_pylist()
        if short:
            parts = np.array([re.split(r"\D", word)[:2] for word in short], dtype=int)
            fitting = [name for i, name in enumerate(("month-first", "day-first")) if parts[:, i].max() <= 12]
            if order is None and len(fitting) == 2 and "." in short[0][:3]:
                fitting = ["day-first"]
            place = f"{self.table.name}, column {quoted(self.table.names[column])}"
            if not fitting or (order and order not in fitting):
                raise InputError(
                    f"{place}: the dates are not all {order or 'in one order'}. Write 2024-01-31."
                )
            if order is None and len(fitting) == 2:
                raise InputError(
                    f"{place}: in dates such as {quoted(short[0])} the day or the month could come first. "
                    "Say which: `dates='day-first'` or `dates='month-first'`."
                )
            order = order or fitting[0]
            remark = f"as {order} dates"
        form = "ISO8601" if every(matches(words, ISO_DATE)) else "mixed"
        series = words.to_pandas()
        moments = pd.to_datetime(series, format=form, utc=True, errors="coerce")
        if order == "day-first":  # Only where the year comes last: pandas would swap 2024/01/02 too.
            is_short = pc.fill_null(matches(words, SHORT_DATE), False).to_numpy(zero_copy_only=False)
            swapped = pd.to_datetime(series, format=form, utc=True, errors="coerce", dayfirst=True)
            moments = moments.where(~is_short, swapped)
        days = ((moments - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)
        if (odd := first(pc.and_(pc.is_valid(words), pa.array(np.isnan(days))))) is not None:
            row = first(pc.match_substring(self.table.columns[column], words[odd].as_py())) or 0
            raise InputError(
                f"{self.table.where(row, column)}: {quoted(words[odd])} is no date. "
                "Correct it or empty the cell."
            )
        return Values(days, "date", remark)


def _single_digits(text: Column) -> Array | None:
    """The numbers in a column whose every cell is one digit, as in a table of word counts."""
    if text.null_count or len(text) == 0 or len(text[0].as_py()) != 1:
        return None
    data, offsets = padded_bytes(whole(text))
    digits = data[: len(text)] - np.uint8(ord("0"))
    return digits if np.array_equal(offsets, np.arange(len(offsets))) and digits.max() < 10 else None


def _evident_mark(words: Column) -> str | None:
    """The decimal mark, if some words are numbers with one mark only."""
    point, comma = (matches(words, pattern) for pattern in NUMBERS.values())
    points, commas = pc.and_not(point, comma).true_count, pc.and_not(comma, point).true_count
    return None if points == commas == 0 else "." if points >= commas else ","


def _floats(values: Column) -> Array:
    array: Array = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return array
