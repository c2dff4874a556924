"""Load a table from a file of any format, from a folder of parts, or from a data frame."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.guess.layout import Hints, NoRowsError
from polyhop.io.delimited import read_delimited
from polyhop.io.records import read_json
from polyhop.io.sheets import read_sheet
from polyhop.io.source import PARQUET, as_path, format_of, open_bytes, parts_of, reading, start_of
from polyhop.tables.frames import from_arrow, from_frame, from_parquet
from polyhop.tables.names import distinct
from polyhop.tables.table import TEXT, Column, Table, as_array, as_text, first, is_encoded
from polyhop.tables.wording import counted, listed

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def load_table(source: Any, hints: Hints, lazily: bool = False) -> Table:
    """Load a path or a frame. `lazily` leaves the columns of a Parquet file there until they are used."""
    plan, saved = hints.plan, hints.saved
    if (path := as_path(source)) is None:
        table = from_frame(f"The {hints.role[:-1]} table", source)
    else:
        plan.checksum = crc32(start_of(path)) or None
        if plan.checksum and plan.checksum == saved.checksum:
            for name in "sheet", "encoding", "separator", "header":
                setattr(plan, name, getattr(saved if getattr(plan, name) is None else plan, name))
        table = _read_folder(path, hints) if path.is_dir() else _read_file(path, hints, lazily)
    # A separator at the end of each row makes a column with neither name nor values.
    while len(table.names) > 1 and not (table.names[-1] and table.has_header) and not table.peek:
        if table.columns[-1].null_count < len(table):
            break
        table = replace(table, names=table.names[:-1], columns=list(table.columns)[:-1])
    return replace(table, plan=plan, saved=saved)


def _read_file(path: Path, hints: Hints, lazily: bool = False) -> Table:
    form, start = format_of(path), start_of(path)
    # Parquet compresses inside, and is often named for that: nodes.parquet.gzip.
    if (bare := start.startswith(b"PAR1")) or form in PARQUET:
        with reading(path, "Parquet"):
            if bare:
                return from_parquet(path.name, path, lazily)
            with open_bytes(path) as stream:
                return from_parquet(path.name, pa.py_buffer(stream.read()))
    if start.startswith(b"ARROW1"):
        with reading(path, "Arrow"), pa.ipc.open_file(path) as file:
            return from_arrow(path.name, file.read_all())
    if form in (".jsonl", ".ndjson", ".json"):
        return read_json(path, hints)
    if form in (".pkl", ".pickle", ".gpickle", ".pt"):
        raise InputError(f"{path} is a pickle, which can run code when opened. Save it as Parquet or CSV.")
    table = read_sheet(path, hints) if form in WORKBOOKS else read_delimited(path, hints)
    return _without_repeated_headers(table, hints.notes) if table.has_header else table


def _without_repeated_headers(table: Table, notes: list[str]) -> Table:
    """Files that were joined end to end have a header each."""
    repeats = None
    for name, column in reversed(list(zip(table.names, table.columns, strict=True))):
        words = column.dictionary if is_encoded(column) else column
        if words.type != TEXT or (name and first(pc.match_substring(words, name)) is None):
            return table
        equal = pc.equal(pc.utf8_trim(column.cast(TEXT), '\ufeff" ').fill_null(""), name)
        if first(repeats := equal if repeats is None else pc.and_(repeats, equal)) is None:
            return table
    if len(table.names) < 2 or repeats is None:
        return table
    notes.append(f"{table.name}: skipped {counted(int(as_array(repeats).sum()), 'repeat')} of the header.")
    return table.take(np.flatnonzero(~as_array(repeats)))


def _read_parts(path: Path, hints: Hints) -> Iterator[Table]:
    """The tables in a folder. A later one has the header of the first, or none."""
    lead, given = None, replace(hints.plan)
    for file in parts_of(path):
        own = hints
        if lead is not None:
            plan = replace(given, header=None if lead.has_header else 0)
            own = Hints(hints.role, plan, replace(hints.plan, header=None), [], lead.names, hints.are_nodes)
        try:
            part = _read_file(file, own)
        except NoRowsError:
            continue
        lead = part if lead is None else lead
        names = lead.names if not part.has_header and len(part.names) == len(lead.names) else part.names
        *folders, _ = (place := file.relative_to(path)).parts
        pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name)
        cells = {k: v.replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in pairs if k not in names}
        columns = [*part.columns, *(as_text(pa.repeat(cell, len(part))) for cell in cells.values())]
        yield replace(part, name=str(place), names=distinct([*names, *cells]), columns=columns)


def _read_folder(path: Path, hints: Hints) -> Table:
    """The parts in a folder as one table. A folder between them called ``name=value`` is a column."""
    if (path / "_delta_log").exists():
        raise InputError(f"{path} is a Delta table, whose files may hold deleted rows. Export it as Parquet.")
    if not (parts := list(filter(len, _read_parts(path, hints)))):
        raise InputError(f"{path} is a folder without a table. Name a file, or a folder of its parts.")
    names = list(dict.fromkeys(name for part in parts for name in part.names))
    for part in parts:  # Formats with types may gain columns, or leave out empty ones.
        if len(part.names) < len(names) and not (part.typed and len({*part.names} & {*parts[0].names}) > 1):
            raise InputError(
                f"{path} is a folder of different tables: {part.name} has only {listed(part.names)}, of "
                f"{listed(names)}. Name one file."
            )
    starts, places = [0, *accumulate(map(len, parts))], [replace(part, columns=[]) for part in parts]

    def locate(row: int) -> str:
        return places[at := bisect(starts, row) - 1].where(row - starts[at])

    hints.notes.append(f"{path.name}: joined {counted(len(parts), 'part')}.")
    tables = [dict(zip(part.names, part.columns, strict=True)) for part in parts]
    with reading(path, "one table"):
        columns = [
            _joined([own.get(name, pa.nulls(len(p))) for own, p in zip(tables, parts, strict=True)])
            for name in names
        ]
    return replace(parts[0], name=path.name, names=names, columns=columns, locate=locate)


def _joined(pieces: list[Column]) -> Column:
    """Columns end to end, in a type that holds them all."""
    pieces = [
        pa.nulls(len(own)) if own.null_count == len(own) else as_text(own) if is_encoded(own) else own
        for own in pieces
    ]
    try:
        joined = pa.concat_tables([pa.table({"": own}) for own in pieces], promote_options="permissive")[0]
    except pa.ArrowException:
        return pa.chunked_array(list(map(as_text, pieces)))
    return joined.cast(TEXT) if joined.type == pa.null() else joined
