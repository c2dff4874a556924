"""Tables in workbooks."""

import re
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from polyhop.errors import InputError
from polyhop.guess.layout import Hints, Row, layout
from polyhop.guess.names import SHEETS
from polyhop.io.source import reading
from polyhop.tables.limits import MAX_EMPTY_SHEET_CELLS, check_limit
from polyhop.tables.names import key
from polyhop.tables.table import TEXT, Column, Table
from polyhop.tables.wording import counted, listed, quoted


def read_sheet(path: Path, hints: Hints) -> Table:
    """Read the chosen sheet, or else the visible one named for its role, or else the first with a table."""
    name, values = _load(path, hints)
    spelled = (Row(line, list(map(_spell, cells))) for line, cells in values.items())
    rows = [row for row in spelled if any(row.cells) and row.line >= (hints.plan.header or 0)]
    comments = next(
        (i for i, (_, cells) in enumerate(rows) if cells[0][:1] not in ("#", "%") or any(cells[1:])), 0
    )
    if comments and not hints.plan.header:
        hints.notes.append(f"{name}: skipped {counted(comments, 'comment row')} at the top.")
        rows = rows[comments:]
    found = layout(name, rows[:100], None, hints, lambda cell: sum(row.cells.count(cell) for row in rows) > 1)
    body = found.body + rows[100:]
    lines = [row.line for row in body]

    def column(i: int) -> Column:
        cells = [values[row.line][i] if row.cells[i] else None for row in body]
        if {type(cell) for cell in cells} - {type(None), int} == {float}:
            return pa.array(cells, pa.float64())
        return pa.array([row.cells[i] or None for row in body], TEXT)

    columns = list(map(column, range(len(found.names))))
    return Table(name, found.names, columns, lambda row: f"row {lines[row]}", False, found.has_header, True)


def _load(path: Path, hints: Hints) -> tuple[str, dict[int, list[Any]]]:
    """What messages call the sheet, and its cells by row number."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with reading(path, "a workbook"), CalamineWorkbook.from_path(_checked(path)) as book:
        names, given = book.sheet_names, hints.plan.sheet
        shown = [own.name for own in book.sheets_metadata if own.visible == SheetVisibleEnum.Visible]
        wanted = hints.saved.sheet if given is None else given
        choices = [name for name in names if wanted is not None and key(name) == key(wanted)]
        if given is not None and not choices:
            raise InputError(f"{path} has no sheet {quoted(given)}. Its sheets are {listed(names)}.")
        choices = choices or [name for name in shown if re.search(SHEETS[hints.role], key(name))][:1] or shown
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in choices or names)
        if min((found := next(sheets)).width, found.height) < 2:
            found = next((other for other in sheets if min(other.width, other.height) > 1), found)
        rows = enumerate(found.iter_rows(), 1)
        values = {line: cells for line, cells in rows if cells.count("") < len(cells)} if found.start else {}
    if len(names) == 1:
        return path.name, values
    if given is None:
        hints.notes.append(
            f"{path.name}: read the {hints.role} from sheet {quoted(found.name)} of {listed(names)}; "
            f"`{hints.role}_sheet=` changes that."
        )
    hints.plan.sheet = found.name
    return f"{path.name}, sheet {quoted(found.name)}", values


def _spell(value: object) -> str:
    """A cell as text. A number too long for a spreadsheet to keep shows an exponent, as it does there."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < 2**53 else f"{value:.16E}"
    return str(value).strip()


def _checked(path: Path) -> Path:
    """The library allocates the rectangle around a sheet's values, which one stray cell can make enormous."""
    if not zipfile.is_zipfile(path):
        return path
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if re.search(r"(?i)worksheets/[^/]*\.xml$|^content\.xml$", name):
                area, filled = (_ods_extent if name == "content.xml" else _xlsx_extent)(archive.read(name))
                advice = "Delete stray cells far from the table, or save it as CSV."
                check_limit(
                    area - 100 * filled, MAX_EMPTY_SHEET_CELLS, f"A sheet of {path}", "empty cells", advice
                )
    return path


def _xlsx_extent(sheet: bytes) -> tuple[int, int]:
    """The cells up to the last value of a sheet, and the values."""
    cells = re.findall(rb'<(?:\w+:)?c [^>]*?\br=["\']([A-Z]+)(\d+)[^>]*(?<!/)><(?!/)', sheet)
    columns = (sum((code - 64) * 26**i for i, code in enumerate(own[::-1])) for own in {c for c, _ in cells})
    return max(columns, default=0) * max((int(row) for _, row in cells), default=0), len(cells)


def _ods_extent(book: bytes) -> tuple[int, int]:
    row = column = height = width = filled = 0
    for tag, attributes in re.findall(
        rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[ />])([^>]*)", book
    ):
        count = int(found[1]) if (found := re.search(rb'-repeated="(\d+)', attributes)) else 1
        if b"cell" not in tag:
            row, column = 0 if tag == b"table" else row + count, 0
        elif (column := column + count) and b"value-type" in attributes:
            height, width, filled = max(height, row), max(width, column), filled + 1
    return height * width, filled
