"""Tables in workbooks."""

import re
import zipfile
from pathlib import Path

import pyarrow as pa

from polyhop.errors import InputError
from polyhop.io.layout import Hints, Row, find_layout
from polyhop.io.limits import MAX_SHEET_CELLS, check_limit
from polyhop.io.names import key
from polyhop.io.source import reading
from polyhop.io.table import Table
from polyhop.io.wording import counted, listed, quoted

SHEET_NAMES = {"edges": "edge|link|relation|connection", "nodes": "node|vertices|element", "labels": "label"}


def read_sheet(path: Path, hints: Hints, sheet: str | None) -> Table:
    """Read the sheet of this name, or else the one named for its role, or else the first."""
    from python_calamine import CalamineWorkbook

    notes = []
    with reading(path, "a workbook"), CalamineWorkbook.from_path(path, load_merged_cells=False) as book:
        _check_declared_size(path)
        names = book.sheet_names
        if sheet is None:
            chosen = next((name for name in names if re.search(SHEET_NAMES[hints.role], key(name))), names[0])
            if len(names) > 1:
                notes.append(
                    f"{path.name}: read the {hints.role} from sheet {quoted(chosen)} of {listed(names)}; "
                    f"`{hints.role}_sheet=` changes that."
                )
        elif not (chosen := next((name for name in names if key(name) == key(sheet)), "")):
            raise InputError(f"{path} has no sheet {quoted(sheet)}. Its sheets are {listed(names)}.")
        found = book.get_sheet_by_name(chosen)
        top = found.start[0] + 1 if found.start else 1
        rows = [Row(line, list(map(_spell, cells))) for line, cells in enumerate(found.to_python(), top)]
    rows = [row for row in rows if any(row.cells) and row.line >= (hints.header or 0)]
    comments = next((i for i, row in enumerate(rows) if not _is_comment(row)), 0)
    if comments and not hints.header:
        notes.append(f"{path.name}: skipped {counted(comments, 'comment row')} at the top.")
        rows = rows[comments:]

    def recurs(cell: str) -> bool:
        return sum(row.cells.count(cell) for row in rows) > 1

    layout = find_layout(path.name, rows[:100], None, hints, recurs)
    body = [row for row in rows if layout.start and row.line >= layout.start]
    columns = [
        pa.array([row.cells[i] or None for row in body], pa.string()) for i in range(len(layout.names))
    ]
    lines = [row.line for row in body]
    notes += layout.notes
    return Table(
        path.name, layout.names, columns, lambda row: f"row {lines[row]}", False, layout.has_header, "", notes
    )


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
                check_limit(width * int(declared[2]), MAX_SHEET_CELLS, f"A sheet of {path}", "cells", advice)
