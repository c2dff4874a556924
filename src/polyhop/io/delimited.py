"""Tables in text files: their comments, their separator and their header."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.guess import layout as guess
from polyhop.guess.layout import MAX_TITLE_ROWS, SEPARATORS, Hints
from polyhop.guess.names import named_pairs
from polyhop.io.parsing import Text, parse
from polyhop.io.source import as_cell, format_of, read_utf8
from polyhop.tables.table import Table
from polyhop.tables.wording import counted, quoted

SAMPLE_ROWS = 100
SAMPLE_CHARACTERS = 1 << 15


def read_delimited(path: Path, hints: Hints) -> Table:
    """Read a text table. Its columns are text, but for the plain numbers of a wide one."""
    plan, notes = hints.plan, hints.notes
    text = Text(path, read_utf8(path, plan, hints.saved, notes))
    if (head := text.data[:1000]).count(0) > len(head) / 10 or head.startswith(b"PK\x03\x04"):
        raise InputError(
            f"{path} is not a text file. Give it the extension of its format, such as .xlsx. "
            "If it is UTF-16 without a byte-order mark, use `encoding='utf-16-le'`."
        )
    top, comments, declared = _skip_comments(text, plan.header)
    sample, size = [], 0
    for line in islice(filter(str.strip, text.lines(top)), SAMPLE_ROWS):
        sample.append(line)
        if (size := size + len(line)) > SAMPLE_CHARACTERS and len(sample) > MAX_TITLE_ROWS:
            break
    text = replace(text, separator=_separator(text, sample, declared, hints))
    if text.separator == "\t" and not text.has_plain_quotes(multiline=True):
        text = replace(text, quotes=False)  # Many writers of tab-separated text give quotes no meaning.
    if comments:
        notes.append(f"{path.name}: skipped {counted(len(comments), 'comment line')} at the top.")
    # A pipe cannot be read twice. Any other file is read again if a message needs the line of a row.
    kept = replace(text, data=b"") if path.is_file() else text
    if len(sample) > 1 and guess.writes_gaps_bare(sample, text.separator) and text.data.find(b"NA") >= 0:
        emptied = pc.replace_substring_regex(as_cell(text.data), r'"([^"]*)"|\bNA\b', r'"\1"')[0].as_py()
        if emptied != text.data[:]:
            text = kept = replace(text, data=emptied)
            notes.append(f"{path.name}: its text is in quotes, so NA without them is an empty cell.")
    last = [row for line, words in comments[-1:] for row in text.split([words], line, strict=False)]
    rows, quotes = list(islice(text.rows(top), len(sample))), all(line[0] == '"' for line in sample)
    layout = guess.layout(path.name, rows, last[0] if last else None, hints, text.recurs, quotes)
    edges = hints.role == "edges" and len(layout.names) > 1
    ends = next(iter(named_pairs(layout.names)), (0, 1)) if edges else ()
    columns = parse(
        text, layout, ends, guess.plain_numbers(layout, hints) if hints.role == "nodes" else [], notes
    )
    start = layout.body[0].line if layout.body else 1

    def locate(row: int) -> str:
        again = replace(kept, data=kept.data or read_utf8(path, plan, hints.saved, []))
        return f"line {next(islice(again.rows(start), row, None)).line}"

    return Table(path.name, layout.names, columns, locate, False, layout.has_header, text.separator == ";")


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


def _separator(text: Text, sample: list[str], declared: str | None, hints: Hints) -> str:
    def split(mark: str) -> list[list[str]]:
        lines = sample if any(mark in line for line in sample) else []
        return [row.cells for row in replace(text, separator=mark).split(lines, 1, strict=False)]

    usual = {".tsv": "\t", ".csv": ","}.get(format_of(text.path))
    if (mark := hints.plan.separator) is None:
        mark = declared or guess.separator(str(text.path), split, hints, hints.role == "edges" and not usual)
        if mark != usual:
            name = SEPARATORS.get(mark, quoted(mark))
            hints.notes.append(f"{text.path.name}: split at each {name}; `separator=` changes that.")
    mark = {name: own for own, name in SEPARATORS.items()}.get(mark, mark).replace("\\t", "\t")
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise InputError(f"The separator must be one character, tab or space; got {quoted(mark)}.")
    hints.plan.separator = mark
    return mark
