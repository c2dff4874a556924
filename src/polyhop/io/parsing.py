"""Split text into rows and cells.

Arrow parses a regular file. Python's `csv` module, which is slower but counts lines and is strict about
quotes, reads the first rows, any file that Arrow cannot be trusted with, and the way to a faulty row.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polyhop.errors import InputError
from polyhop.guess.layout import Layout, Row
from polyhop.io.decimals import split_numbers
from polyhop.io.numbering import factorize_batches
from polyhop.io.source import Bytes, as_cell, long_line
from polyhop.kernels.threads import run_tasks
from polyhop.tables.limits import MAX_LINE_BYTES
from polyhop.tables.table import TEXT, Column, first
from polyhop.tables.wording import counted, quoted

BATCH_CELLS = 1 << 19
BLOCK_BYTES = 1 << 21
BLOCK_BYTES_PER_COLUMN = 1 << 13
MIN_BLOCKS = 4
"""A file of fewer blocks does not repay compiled code."""


@dataclass(frozen=True)
class Text:
    """UTF-8 text, and how it splits into cells. A space as separator stands for any run of blanks."""

    path: Path
    data: Bytes
    separator: str = ","
    quotes: bool = True

    def lines(self, start: int = 1) -> Iterator[str]:
        """The lines from number `start` on."""
        lines = io.TextIOWrapper(pa.BufferReader(self.data), encoding="utf-8", newline="")
        for line in islice(lines, start - 1, None):
            if len(line) > MAX_LINE_BYTES:
                raise long_line(self.path)
            yield line

    def rows(self, start: int) -> Iterator[Row]:
        """The rows that are not blank, from line `start` on."""
        return self.split(self.lines(start), start)

    def split(self, lines: Iterable[str], start: int, strict: bool = True) -> Iterator[Row]:
        """The rows in `lines`, the first of which is number `start`."""
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        reader = csv.reader(
            lines, delimiter=self.separator, skipinitialspace=True, strict=strict, quoting=quoting
        )
        line = start
        try:
            for cells in reader:
                if any(cells := [cell.strip() for cell in cells]):
                    yield Row(line, cells)
                line = start + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line}: a quote is not closed, or text follows it ({error}). "
                'Put the whole cell in quotes, and write each quote inside it as "".'
            ) from error

    def recurs(self, cell: str) -> bool:
        """Whether `cell` occurs twice."""
        edge = re.escape(self.separator).encode() + rb'\s"'
        own = re.escape(cell.encode())
        pattern = rb"%s(?<![^%s]%s)(?![^%s])" % (own, edge, own, edge)
        return bool(cell) and len(list(islice(re.finditer(pattern, self.data), 2))) == 2

    def has_plain_quotes(self, offset: int = 0, multiline: bool = False) -> bool:
        """Whether each quote that starts a cell is closed at its end, and no space comes before it."""
        if self.data.find(b'"', offset) < 0:
            return True
        between = rf"\x{ord(self.separator):02x}\r\n"
        inside = r'[^"]' if multiline else r'[^"\r\n]'
        cell = rf'(?:"(?:{inside}|"")*"| *(?:[^" {between}][^{between}]*)?)'
        pattern = rf"^{cell}(?:[{between}]{cell})*$"
        return bool(pc.match_substring_regex(as_cell(self.data, offset), pattern)[0].as_py())


def parse(
    text: Text, layout: Layout, ids: Sequence[int], numbers: list[int], notes: list[str]
) -> list[Column]:
    """The columns of the table as text, or as floats for those of `numbers` if they all are.

    In a large file the columns `ids` come back encoded with one dictionary, and their text is never held
    in full.
    """
    if not layout.body:
        return [pa.array([], TEXT) for _ in layout.names]
    offset = sum(len(line.encode()) for line in islice(text.lines(), layout.body[0].line - 1))
    spaced = text.separator == " "
    if text.data.find(b'"', offset) < 0 if spaced else not text.quotes or text.has_plain_quotes(offset):
        with suppress(pa.ArrowInvalid):
            return _parse_quickly(text, offset, len(layout.names), ids, numbers)
    return _parse_carefully(text, layout, notes)


def _parse_quickly(
    text: Text, offset: int, width: int, ids: Sequence[int], numbers: list[int]
) -> list[Column]:
    cuts, size = [offset], max(BLOCK_BYTES, (width - len(numbers)) * BLOCK_BYTES_PER_COLUMN)
    while cuts[-1] < len(text.data):
        cuts.append(text.data.find(b"\n", cuts[-1] + size) + 1 or len(text.data))
    blocks = [np.frombuffer(text.data, np.uint8)[start:stop] for start, stop in pairwise(cuts)]
    large, floats = len(blocks) >= MIN_BLOCKS, {}
    if numbers and large:
        if (
            text.separator == " "
            or not text.quotes
            or not (split := split_numbers(blocks, text.separator, width, numbers))
        ):
            return _parse_quickly(text, offset, width, ids, [])
        floats, blocks = dict(zip(numbers, map(pa.array, split[0]), strict=True)), split[1]
    names = [str(i) for i in range(width) if i not in floats]
    splitting = pyarrow.csv.ParseOptions(
        delimiter=text.separator, quote_char=text.quotes and '"', ignore_empty_lines=not floats
    )
    converting = pyarrow.csv.ConvertOptions(
        check_utf8=False, column_types=dict.fromkeys(names, TEXT), null_values=[""], strings_can_be_null=True
    )

    def load(at: int) -> pa.Table:
        data = pa.py_buffer(_single_spaced(blocks[at].tobytes()) if text.separator == " " else blocks[at])
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=min(len(data) + 1, 1 << 30), column_names=names
        )
        table = pyarrow.csv.read_csv(data, reading, splitting, converting)
        return table if floats else _without_blank_rows(table)

    if not ids or not large:
        table = pa.concat_tables(run_tasks(load, range(len(blocks))))
        if floats and table[0].null_count:  # Such a row may be nothing but separators.
            return _parse_quickly(text, offset, width, ids, [])
        texts = iter(table.columns)
        return [floats[i] if i in floats else next(texts) for i in range(width)]
    others = {}

    def load_ids(block: int) -> list[Column]:
        table = load(block)
        others[block] = table.drop_columns([names[i] for i in ids])
        return [table[i].fill_null("") if table[i].null_count else table[i] for i in ids]

    values, codes = factorize_batches(load_ids, range(len(blocks)))
    encoded = {
        i: pa.DictionaryArray.from_arrays(own, values, safe=False) for i, own in zip(ids, codes, strict=True)
    }
    rest = pa.concat_tables(others[block] for block in sorted(others))
    return [encoded[i] if i in encoded else rest[name] for i, name in enumerate(names)]


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ").replace(b"\r", b"\n").strip(b" ")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b" \n", b"\n").replace(b"\n ", b"\n")


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = None
    for column in table.itercolumns():
        empty = pc.fill_null(pc.utf8_is_space(column), True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if first(blank) is None:
            return table
    return table.filter(pc.invert(blank))


def _parse_carefully(text: Text, layout: Layout, notes: list[str]) -> list[Column]:
    width = len(layout.names)
    least = max((i + 1 for i, name in enumerate(layout.names) if name), default=width)
    chunks: list[list[Column]] = [[] for _ in range(width)]
    rows = text.rows(layout.body[0].line)
    while batch := list(islice(rows, max(1000, BATCH_CELLS // width))):
        for line, cells in batch:
            if len(cells) < least or any(cells[width:]):
                raise InputError(
                    f"{text.path}, line {line}: found {counted(len(cells), 'cell')} where "
                    f"{'the header' if layout.has_header else 'the first row'} has {width}: "
                    f"{quoted(text.separator.join(cells))}. Mend or delete the row. "
                    "A cell that holds the separator must be in quotes."
                )
            if len(cells) < width:
                cells += [""] * (width - len(cells))
        for chunk, column in zip(chunks, zip(*(row.cells for row in batch), strict=False), strict=False):
            chunk.append(pa.array([cell or None for cell in column], TEXT))
    columns = [pa.chunked_array(chunk, TEXT) for chunk in chunks]
    for name, column in zip(layout.names, columns, strict=True):
        if (row := first(pc.match_substring_regex(column, "[\r\n]"))) is not None:
            notes.append(
                f"{text.path.name}: quoted cells in column {quoted(name)} span several lines, "
                f"such as {quoted(column[row])}."
            )
    return columns
