"""Tables in text files.

Arrow parses a regular file. Python's `csv` module, which is slower but counts lines and is strict about
quotes, reads the first rows, any file that Arrow cannot be trusted with, and the way to a faulty row.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polyhop.errors import InputError
from polyhop.io.layout import Hints, Layout, Row, find_layout
from polyhop.io.limits import MAX_LINE_BYTES, check_columns
from polyhop.io.source import format_of, long_line, read_utf8
from polyhop.io.table import Column, Table, first
from polyhop.io.wording import counted, quoted

SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}
"""In order of preference among those that split the rows equally well."""
SAMPLE_ROWS = 100
SAMPLE_CHARACTERS = 1 << 18
BATCH_CELLS = 1 << 19


@dataclass(frozen=True)
class Text:
    """UTF-8 text, and how it splits into cells. A space as separator stands for any run of blanks."""

    path: Path
    data: bytes
    separator: str = ","
    quotes: bool = True

    def lines(self, start: int = 1) -> Iterator[str]:
        """The lines from number `start` on."""
        lines = io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8", newline="")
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
        quoting = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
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
        ends = pa.array([offset, len(self.data)], pa.int64()).buffers()[1]
        text = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(self.data)])
        return bool(pc.match_substring_regex(text, rf"^{cell}(?:[{between}]{cell})*$")[0].as_py())


def read_delimited(path: Path, hints: Hints, separator: str | None, encoding: str | None) -> Table:
    """Read a text table, with every column as text."""
    notes: list[str] = []
    text = Text(path, read_utf8(path, encoding, notes))
    if text.data.count(b"\0", 0, 1000) > 10 or text.data.startswith((b"PK\x03\x04", b"PAR1")):
        raise InputError(f"{path} is not a text file. Give it the extension of its format, such as .xlsx.")
    top, comments, declared = _skip_comments(text, hints.header)
    if separator is not None:
        separator = {name: mark for mark, name in SEPARATORS.items()}.get(separator, separator)
        separator = separator.replace("\\t", "\t")
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
            raise InputError(f"The separator must be one character, tab or space; got {quoted(separator)}.")
    sample = _sample(text.lines(top))
    text = replace(text, separator=separator or declared or _guess_separator(text, sample, hints))
    if text.separator == "\t" and not text.has_plain_quotes(multiline=True):
        text = replace(text, quotes=False)  # Many writers of tab-separated text give quotes no meaning.
    if separator is None and text.separator != {".tsv": "\t", ".csv": ","}.get(format_of(path)):
        mark = SEPARATORS.get(text.separator, quoted(text.separator))
        notes.append(f"{path.name}: split at each {mark}; `separator=` changes that.")
    if comments:
        notes.append(f"{path.name}: skipped {counted(len(comments), 'comment line')} at the top.")
    last = [row for line, words in comments[-1:] for row in text.split([words], line, strict=False)]
    rows = list(islice(text.rows(top), len(sample)))
    layout = find_layout(path.name, rows, last[0] if last else None, hints, text.recurs)
    notes += layout.notes
    start = layout.start
    if start is None:
        columns = [pa.array([], pa.string()) for _ in layout.names]
    else:
        columns = _parse_quickly(text, start, len(layout.names)) or _parse_carefully(text, layout, notes)

    def locate(row: int) -> str:
        return f"line {next(islice(text.rows(start or 1), row, None)).line}"

    return Table(path.name, layout.names, columns, locate, False, layout.has_header, text.separator, notes)


def _skip_comments(text: Text, header: int | None) -> tuple[int, list[tuple[int, str]], str | None]:
    """The first line to read, the comments above it, and the separator that a ``sep=`` line declares."""
    if header:
        return int(header), [], None
    comments, declared, number = [], None, 1
    for number, line in enumerate(map(str.strip, text.lines()), 1):
        if line.startswith(("#", "%")):
            comments.append((number, line.lstrip("#% ") if line[1:2] not in tuple(",;") else line))
        elif match := re.fullmatch(r'"?sep=([ -~]?)"?', line):
            declared = match[1] or "\t"
        elif line.startswith("```"):
            raise InputError(f"{text.path}, line {number}: a code fence is no part of a table. Delete it.")
        elif line:
            return number, comments, declared
    return number + 1, comments, declared


def _sample(lines: Iterator[str]) -> list[str]:
    sample: list[str] = []
    size = 0
    for line in filter(str.strip, lines):
        sample.append(line)
        size += len(line)
        if len(sample) == SAMPLE_ROWS or (size > SAMPLE_CHARACTERS and len(sample) > 5):
            break
    return sample


def _guess_separator(text: Text, sample: list[str], hints: Hints) -> str:
    """The separator that reveals the expected names, or else gives most rows the same width."""

    def score(separator: str) -> tuple[bool, bool, float]:
        if not any(separator in line for line in sample):
            return False, False, 0.0
        rows = [row.cells for row in replace(text, separator=separator).split(sample, 1, strict=False)]
        if not rows:
            return False, False, 0.0
        check_columns(0 if separator == " " else max(map(len, rows)), text.path)
        width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
        named = any(len(cells) > 1 and hints.fit(cells) for cells in rows[:5] if len(cells) == width)
        if separator == " " and (hints.role != "edges" or format_of(text.path) in (".csv", ".tsv")):
            # Spaces are common inside cells, so they must split every row, the header too.
            return named and count == len(rows), width > 1 and len(rows[0]) == width, count / len(rows) - 0.5
        return named, width > 1, count / len(rows)

    scores = {separator: score(separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if any(scores[best][:2]):
        return best
    return next((mark for mark in "\t;," if sample and mark in sample[0]), ",")


def _parse_quickly(text: Text, start: int, width: int) -> list[Column] | None:
    """The columns from line `start` on, or None if the rows are irregular."""
    offset = sum(len(line.encode()) for line in islice(text.lines(), start - 1))
    if text.quotes and not text.has_plain_quotes(offset):
        return None
    if text.separator == " " and b"\t" in text.data:
        return None
    names = [str(i) for i in range(width)]
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.data)[offset:],
            pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_LINE_BYTES),
            pyarrow.csv.ParseOptions(delimiter=text.separator, quote_char=text.quotes and '"'),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        columns: list[Column] = _without_blank_rows(table).columns
        if text.separator != " " or not any(column.null_count for column in columns):
            return columns
    return None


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
    rows = text.rows(layout.start or 1)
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
        for chunk, cells in zip(chunks, zip(*(row.cells for row in batch), strict=False), strict=False):
            chunk.append(pa.array([cell or None for cell in cells], pa.string()))
    columns = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    for name, column in zip(layout.names, columns, strict=True):
        if (row := first(pc.match_substring_regex(column, "[\r\n]"))) is not None:
            notes.append(
                f"{text.path.name}: quoted cells in column {quoted(name)} span several lines, "
                f"such as {quoted(column[row])}."
            )
    return columns
