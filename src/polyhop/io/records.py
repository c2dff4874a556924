"""Tables made of records: JSON Lines, and the attributes of a graph file."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from polyhop.errors import InputError
from polyhop.guess.layout import Hints
from polyhop.io.source import format_of, read_utf8
from polyhop.tables.frames import from_values, is_vector
from polyhop.tables.limits import MAX_NESTING, check_columns
from polyhop.tables.table import Table
from polyhop.tables.wording import quoted

SAMPLE_LINES = 1000


def from_records(name: str, records: Iterable[Mapping[str, Any]]) -> Table:
    """A table with a column for each key. A key inside another is called ``outer.inner``."""
    columns: dict[str, list[Any]] = {}
    count = filled = 0
    for count, record in enumerate(records, 1):
        for field, value in _flatten(name, record):
            column = columns.get(field)
            if column is None:
                column = columns[field] = []
                check_columns(len(columns), name, count, filled)
            filled += 1
            if len(column) < count:
                column += [None] * (count - 1 - len(column))
                column.append(value)
    padded = (column + [None] * (count - len(column)) for column in columns.values())
    return Table(name, list(columns), list(map(from_values, padded)))


def _flatten(
    name: str, record: Mapping[str, Any], path: str = "", depth: int = 0
) -> Iterator[tuple[str, Any]]:
    if depth > MAX_NESTING:
        raise InputError(f"{name} nests records more than {MAX_NESTING} deep, which is the limit.")
    for field, value in record.items():
        if isinstance(value, dict) and not is_vector(value):
            yield from _flatten(name, value, f"{path}{field}.", depth + 1)
        else:
            yield f"{path}{field}", value


def read_json(path: Path, hints: Hints) -> Table:
    """Read one object from each line, or a list of objects."""
    data = read_utf8(path, hints.plan, hints.saved, hints.notes, lines=format_of(path) != ".json")
    if re.match(rb"\s*\[", data):
        table = from_records(path.name, (_record(path, item, 1) for item in _parse(path, data[:], 1)))
        return replace(table, locate=lambda row: f"record {row + 1}")

    def lines() -> Iterator[tuple[int, str]]:
        text = io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8")
        return ((number, line) for number, line in enumerate(text, 1) if line.strip())

    def records() -> Iterator[dict[str, Any]]:
        return (_record(path, _parse(path, line, number), number) for number, line in lines())

    # Arrow is much faster, but is only trusted with the fields and types of the first lines.
    table = from_records(path.name, islice(records(), SAMPLE_LINES))
    if len(table) == SAMPLE_LINES:
        schema = pa.schema(zip(table.names, (column.type for column in table.columns), strict=True))
        strictly = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        try:
            table = replace(
                table, columns=pyarrow.json.read_json(pa.BufferReader(data), None, strictly).columns
            )
        except pa.ArrowException:
            table = from_records(path.name, records())
    return replace(table, locate=lambda row: f"line {next(islice(lines(), row, None))[0]}")


def _parse(path: Path, data: str | bytes, line: int) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {line if isinstance(data, str) else error.lineno}: not valid JSON ({error.msg}). "
            "Each line must hold one whole object."
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}, line {line}: a value is too long or nested too deeply.") from error


def _record(path: Path, value: object, line: int) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(
            f'{path}, line {line}: found {quoted(value)} where an object such as {{"id": "a"}} should be.'
        )
    return value
