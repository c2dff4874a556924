"""Tables in workbooks."""

import re
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from polyhop.errors import InputError
from polyhop.io.layout import Hints, Row, find_layout
from polyhop.io.limits import MAX_CELLS, check_limit
from polyhop.io.names import key
from polyhop.io.source import reading
from polyhop.io.table import Column, Table
from polyhop.io.wording import counted, listed, quoted

SHEET_NAMES = {"edges": "edge|link|relation|connection", "nodes": "node|vertices|element", "labels": "label"}


def read_sheet(path: Path, hints: Hints, sheet: str | None) -> Table:
    """Read the sheet of this name, or else the one named for its role, or else the first with a table."""
    notes: list[str] = []
    name, values = _load(path, hints.role, sheet, notes)
    spelled = (Row(line, list(map(_spell, cells))) for line, cells in values.items())
    rows = [row for row in spelled if any(row.cells) and row.line >= (hints.header or 0)]
    comments = next((i for i, row in enumerate(rows) if not _is_comment(row)), 0)
    if comments and not hints.header:
        notes.append(f"{name}: skipped {counted(comments, 'comment row')} at the top.")
        rows = rows[comments:]

    def recurs(cell: str) -> bool:
        return sum(row.cells.count(cell) for row in rows) > 1

    layout = find_layout(name, rows[:100], None, hints, recurs)
    body = [row for row in rows if layout.start and row.line >= layout.start]
    lines = [row.line for row in body]

    def column(i: int) -> Column:
        cells = [values[row.line][i] if row.cells[i] else None for row in body]
        if {type(cell) for cell in cells} - {type(None), int} == {float}:
            return pa.array(cells, pa.float64())
        return pa.array([row.cells[i] or None for row in body], pa.string())

    return Table(
        name,
        layout.names,
        list(map(column, range(len(layout.names)))),
        lambda row: f"row {lines[row]}",
        typed=False,
        has_header=layout.has_header,
        local_numbers=True,
        notes=notes + layout.notes,
    )


def _load(path: Path, role: str, sheet: str | None, notes: list[str]) -> tuple[str, dict[int, list[Any]]]:
    """What messages call the sheet, and its cells by row number."""
    from python_calamine import CalamineWorkbook

    with reading(path, "a workbook"), CalamineWorkbook.from_path(path) as book:
        _check_declared_size(path)
        names = book.sheet_names
        if sheet is None:
            choices = [name for name in names if re.search(SHEET_NAMES[role], key(name))][:1] or names
        elif not (choices := [name for name in names if key(name) == key(sheet)]):
            raise InputError(f"{path} has no sheet {quoted(sheet)}. Its sheets are {listed(names)}.")
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in choices)
        found = next(sheets)
        if min(found.width, found.height) < 2:
            found = next((other for other in sheets if min(other.width, other.height) > 1), found)
        values = dict(enumerate(found.to_python(), found.start[0] + 1 if found.start else 1))
    if len(names) == 1:
        return path.name, values
    if sheet is None:
        notes.append(
            f"{path.name}: read the {role} from sheet {quoted(found.name)} of {listed(names)}; "
            f"`{role}_sheet=` changes that."
        )
    return f"{path.name}, sheet {quoted(found.name)}", values


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith(("#", "%")) and not any(row.cells[1:])


def _spell(value: object) -> str:
    """A cell as text. A number too long for a spreadsheet to keep shows an exponent, as it does there."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < 2**53 else f"{value:.16E}"
    return str(value).strip()


def _check_declared_size(path: Path) -> None:
    """The library allocates a sheet's whole rectangle, which one stray cell can make enormous."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                declared = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', member.read(4096))
            if declared:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(declared[1])))
                advice = "Delete stray cells far from the table, or save it as CSV."
                check_limit(width * int(declared[2]), MAX_CELLS, f"A sheet of {path}", "cells", advice)
