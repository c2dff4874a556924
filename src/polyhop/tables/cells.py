"""Numbers, dates and lists as people and programs write them."""

import math
import re
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from polyhop.tables.table import TEXT, Column, as_array, matches, whole, without
from polyhop.types import Array

GAPS = r"(?i:na|n/a|n\.a\.|[+-]?nan|nat|null|none|<na>|missing|\\n|[?.–—-]|--|#[a-z/0]+[!?]?)"  # noqa: RUF001
"""What stands for a missing value among numbers, booleans or dates. Among other text it is a name."""
TRUE, FALSE = r"(?i:true|yes|1|1\.0)", r"(?i:false|no|0|0\.0)"
_SPACE = r"[ '\x{a0}\x{202f}\x{2019}]"
_TAIL = r"(?:[eE][+-]?\d+)?|[+-]?(?i:inf|infinity)"
NUMBERS = {
    ".": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:,|{_SPACE})\d{{3}})+)(?:\.\d*)?|\.\d+){_TAIL}",
    ",": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:\.|{_SPACE})\d{{3}})+)(?:,\d*)?|,\d+){_TAIL}",
}
"""A number, by its decimal mark."""
NUMBER = "|".join(NUMBERS.values())
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|BRL|SEK|PLN|kr\.?|zł"
UNIT = rf"{_SPACE}?(?P<unit>%|{_CURRENCY}){_SPACE}?"
TIME = (
    r"(?:T|\b)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"[ \x{202f}]?(?:(?P<half>[aApP])\.?[mM]\b\.?)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?: ?(?P<zone>\[[\w/+-]+\]|[A-Z]\w+/[\w/]+|[A-Z]{2,4}T\b|\(.*\)))?"
)
_MONTH = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
SHORT_DAY = rf"\d\d?[/.-]\d\d?[/.-]\d{{4}}|\d\d?/\d\d?/\d\d|{_DAY}\.[01]\d\.\d\d|\d\d-{_DAY}-\d\d"
"""A date in which the order of the parts is open."""
DAY = (
    rf"{SHORT_DAY}|\d{{4}}[/.-]\d\d?[/.-]\d\d?|[12]\d{{3}}[/-](?:0[1-9]|1[0-2])|{_MONTH}[ -]\d{{4}}"
    rf"|{_DAY}(?:st|nd|rd|th|\.)?[ /-]?{_MONTH},?[ /-]?\d\d(?:\d\d)?"
    rf"|{_MONTH} +{_DAY}(?:st|nd|rd|th)?,? +\d{{4}}"
)
COMPACT_MOMENT = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:\6"
"""ISO 8601 without punctuation, and the same with it."""
OPEN, CLOSE = r"^(?:\w*\(\s*\[|(?:c|POINT ?)?\(|[\[{])", r"(?:\](?:, dtype=[\w.]+)?\)|[\])}])$"
"""What encloses a list: brackets, or a call such as ``tensor([...])``."""
SPARSE = r"\((?P<size>\d{1,9}),\[(?P<indices>[\d,]*)\],\[(?P<values>[^\]]*)\]\)"
"""A sparse vector, as Spark prints it."""


def floats(values: Column) -> Array:
    """Plain numbers, or their text, as floats with NaN for gaps."""
    return as_array(values.cast(pa.float64(), safe=False))


def numbers(words: Column, mark: str) -> Array:
    """Words that match ``NUMBERS[mark]``, as floats."""
    digits = pc.replace_substring_regex(words, rf"{_SPACE}|\{',' if mark == '.' else '.'}", "")
    return floats(pc.replace_substring(digits, ",", "."))


def without_units(words: Column) -> tuple[Column, list[str]]:
    """Amounts without a currency or percent sign, and the signs that they had. ``(5)`` becomes ``-5``."""
    units = pc.unique(pc.extract_regex(words, UNIT).flatten()[0]).drop_null().to_pylist()
    bare = pc.replace_substring_regex(
        words, rf"^([(+-]?){UNIT}|{UNIT.replace('?P<unit>', '?:')}(\)?)$", r"\1\3"
    )
    return pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1"), units


def without_times(words: Column) -> Column:
    """Dates without their time of day and their day of the week. A time alone falls on 1970-01-01."""
    for pattern, text in (
        (rf"[,:]?\s*(?:at )?{TIME}|^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |日", " "),
        ("[年月]", "-"),
        (r"^\s*$", "1970-01-01"),
    ):
        words = pc.replace_substring_regex(words, pattern, text)
    return pc.utf8_trim_whitespace(words)


def has_offset(words: Column) -> Column:
    """Which times end in a zone that counts, such as ``Z`` or ``+02:00``; null for dates without a time."""
    zoned = matches(words, r".*\d:\d\d[\d:.,]*(?i:\s?[ap]\.?m\.?)? ?(?:Z|UTC|GMT|[+-]\d).*")
    return without(zoned, pc.invert(pc.match_substring_regex(words, r"\d:\d\d")))


def days(words: Column, order: str | None) -> Array:
    """Dates as days since 1970, NaN where there is no such date. A time is in UTC unless it has an offset."""
    epoch, dates = datetime(1970, 1, 1), without_times(words).dictionary_encode()

    def day(date: str) -> float:
        own = order if re.fullmatch(SHORT_DAY, date) else None
        try:
            found = parser.parse(
                date, default=epoch, dayfirst=own == "day-first", yearfirst=own == "year-first"
            )
            return float((found - epoch).days)
        except (ValueError, OverflowError, TypeError):
            return math.nan

    time = dict(zip(re.findall(r"<(\w+)>", TIME), pc.extract_regex(words, TIME).flatten(), strict=True))
    digits = (
        pc.replace_substring(time[part], ",", ".")
        for part in ("hour", "minute", "second", "hours", "minutes")
    )
    hour, minute, second, hours, minutes = (
        np.nan_to_num(floats(pc.utf8_lpad(own, 1, "0"))) for own in digits
    )
    noon, morning, west = (
        as_array(matches(time[n], p), False) for n, p in (("half", "[pP]"), ("half", "[aA]"), ("sign", "-"))
    )
    hour = np.where(noon | morning, hour % 12 + 12 * noon, hour)
    seconds = 3600 * hour + 60 * minute + second - np.where(west, -1, 1) * (3600 * hours + 60 * minutes)
    whole_days = floats(
        pa.array(list(map(day, dates.dictionary.to_pylist())), pa.float64()).take(dates.indices)
    )
    return np.asarray((86400 * whole_days + seconds) / 86400)


def lists(text: Column, mark: str) -> Column:
    """Text such as ``a;b`` or ``['a', 'b']`` as lists of words, split at the pattern `mark`."""
    inner = pc.replace_substring_regex(text, rf"{OPEN}|{CLOSE}|np\.\w+\(([^)]*)\)", r"\1")
    parts = pc.split_pattern_regex(pc.utf8_trim_whitespace(inner), mark)
    items = pc.utf8_trim(parts.values, " \t\r\n'\"")
    filled = as_array(pc.binary_length(items)) > 0
    offsets = np.r_[0, np.cumsum(filled)][parts.offsets.to_numpy()]
    return pa.LargeListArray.from_arrays(offsets, items.filter(filled).cast(TEXT), mask=pc.is_null(text))


def entries(column: Column) -> tuple[Array, Array, Array, Column]:
    """The length of each list in a column, or -1; and the row, place and value of each item.

    Lists inside the lists, and records of one field, are opened too.
    """
    rows, items = np.arange(len(column)), whole(column)
    while (single := pa.types.is_struct(items.type) and items.type.num_fields == 1) or is_list(items.type):
        rows = rows if single else np.repeat(rows, as_array(pc.list_value_length(items), 0))
        items = items.flatten()[0] if single else items.flatten()
    lengths = np.bincount(rows, minlength=len(column))
    places = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
    return np.where(as_array(pc.is_null(column)), -1, lengths), rows, places, items


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) and hasattr(kind, "value_type") and not pa.types.is_map(kind))
