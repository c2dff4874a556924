"""Tables made of records: JSON Lines, and the attributes of a graph file."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from polyhop.errors import InputError
from polyhop.io.limits import MAX_NESTING, check_columns
from polyhop.io.source import format_of, read_utf8
from polyhop.io.table import Table, from_values
from polyhop.io.wording import quoted


def from_records(name: str, records: Iterable[Mapping[str, Any]]) -> Table:
    """A table with a column for each key. A key inside another is called ``outer.inner``."""
    columns: dict[str, list[Any]] = {}
    count = 0
    for count, record in enumerate(records, 1):
        for field, value in _flatten(name, record):
            column = columns.get(field)
            if column is None:
                column = columns[field] = []
                check_columns(len(columns), name)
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
        if isinstance(value, dict):
            yield from _flatten(name, value, f"{path}{field}.", depth + 1)
        else:
            yield f"{path}{field}", value


def read_json(path: Path, encoding: str | None) -> Table:
    """Read one object from each line, or a list of objects from a ``.json`` file."""
    notes: list[str] = []
    data = read_utf8(path, encoding, notes, lines=format_of(path) != ".json")[:]
    if format_of(path) == ".json" and data.lstrip().startswith(b"["):
        table = from_records(path.name, (_record(path, item, 1) for item in _parse(path, data, 1)))
        return replace(table, locate=lambda row: f"record {row + 1}", notes=notes)
    lines = [(number, line) for number, line in enumerate(data.splitlines(), 1) if line.strip()]
    table = from_records(path.name, (_record(path, _parse(path, line, n), n) for n, line in lines))
    numbers = [number for number, _ in lines]
    return replace(table, locate=lambda row: f"line {numbers[row]}", notes=notes)


def _parse(path: Path, data: bytes, line: int) -> Any:
    try:
        return json.loads(data.decode())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {line + error.lineno - 1}: not valid JSON ({error.msg}). "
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
