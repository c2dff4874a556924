"""Tables in text files: their comments, their separator and their header."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from polyhop.errors import InputError
from polyhop.io.layout import MAX_TITLE_ROWS, Hints, find_layout
from polyhop.io.limits import check_columns
from polyhop.io.names import endpoint_pair
from polyhop.io.parsing import Text, parse
from polyhop.io.source import format_of, read_utf8
from polyhop.io.table import Table
from polyhop.io.wording import counted, quoted

SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}
"""In order of preference among those that split the rows equally well."""
SAMPLE_ROWS = 100
SAMPLE_CHARACTERS = 1 << 15


def read_delimited(path: Path, hints: Hints, separator: str | None, encoding: str | None) -> Table:
    """Read a text table, with every column as text."""
    notes: list[str] = []
    text = Text(path, read_utf8(path, encoding, notes))
    head = text.data[:1000]
    if head.count(0) > len(head) / 10 or head.startswith((b"PK\x03\x04", b"PAR1")):
        raise InputError(
            f"{path} is not a text file. Give it the extension of its format, such as .xlsx. "
            "If it is UTF-16 without a byte-order mark, use `encoding='utf-16-le'`."
        )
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
    ends = (endpoint_pair(layout.names) or (0, 1)) if hints.role == "edges" and len(layout.names) > 1 else ()
    columns = parse(text, layout, ends, notes)
    kept = replace(text, data=b"") if path.is_file() else text  # A pipe cannot be read twice.

    def locate(row: int) -> str:
        again = replace(kept, data=kept.data or read_utf8(path, encoding, []))
        return f"line {next(islice(again.rows(start or 1), row, None)).line}"

    return Table(
        path.name, layout.names, columns, locate, False, layout.has_header, text.separator == ";", notes
    )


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
        if len(sample) == SAMPLE_ROWS or (size > SAMPLE_CHARACTERS and len(sample) > MAX_TITLE_ROWS):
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
            return named and count == len(rows), width > 1 and len(rows[0]) == width, count / len(rows) - 0.4
        return named, width > 1, count / len(rows)

    scores = {separator: score(separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if any(scores[best][:2]):
        return best
    return next((mark for mark in "\t;," if sample and mark in sample[0]), ",")
