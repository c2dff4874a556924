"""Load a table from a file of any format, or from a data frame."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from polyhop.errors import InputError
from polyhop.io.delimited import read_delimited
from polyhop.io.layout import Hints
from polyhop.io.limits import check_columns
from polyhop.io.options import Options
from polyhop.io.records import read_json
from polyhop.io.sheets import read_sheet
from polyhop.io.source import check_exists, format_of, open_bytes, reading
from polyhop.io.table import Column, Table, from_values

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def as_path(source: object) -> Path | None:
    """The path of an existing file, if `source` is a path at all."""
    if not isinstance(source, str | PathLike):
        return None
    path = Path(source).expanduser()
    check_exists(path)
    return path


def is_frame(source: object) -> bool:
    """Whether `source` is a pandas or Polars frame, or an Arrow table."""
    return hasattr(source, "columns") and hasattr(source, "__arrow_c_stream__")


def load_table(source: Any, hints: Hints, options: Options) -> Table:
    """Load a path or a frame."""
    path = as_path(source)
    if path is None:
        if not is_frame(source):
            raise InputError(f"The {hints.role} must be a path or a data frame; got {type(source).__name__}.")
        name = f"The {hints.role[:-1]} table"
        table = _from_pandas(name, source) if hasattr(source, "iloc") else _from_arrow(name, pa.table(source))
    elif (form := format_of(path)) in (".parquet", ".pq", ".parq"):
        table = _read_parquet(path)
    elif form in WORKBOOKS:
        table = read_sheet(path, hints, options.sheets[hints.role])
    elif form in (".jsonl", ".ndjson", ".json"):
        table = read_json(path, options.encoding)
    elif form in (".pkl", ".pickle", ".gpickle", ".pt"):
        raise InputError(f"{path} is a pickle, which can run code when opened. Save it as Parquet or CSV.")
    else:
        table = read_delimited(path, hints, options.separator, options.encoding)
    # A separator at the end of each row makes a column with neither name nor values.
    kept = [
        i
        for i, column in enumerate(table.columns)
        if (table.names[i] and table.has_header) or column.null_count < len(column)
    ]
    columns = [_decoded(table.columns[i]) if table.typed else table.columns[i] for i in kept]
    return replace(table, names=[table.names[i] for i in kept], columns=columns)


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    with reading(path, "Parquet"):
        if path.is_dir():
            return _from_arrow(path.name, pq.read_table(path))
        with open_bytes(path) as stream:
            compressed = format_of(path) != path.suffix.lower()
            file = pq.ParquetFile(pa.py_buffer(stream.read()) if compressed else path)
        with file:
            check_columns(file.metadata.num_columns, path)
            return _from_arrow(path.name, file.read())


def _from_arrow(name: str, table: pa.Table) -> Table:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    check_columns(table.num_columns, name)
    return Table(name, [column.strip() for column in table.column_names], table.columns)


def _from_pandas(name: str, frame: Any) -> Table:
    """The columns of a frame, after its index unless that only counts the rows."""
    import pandas as pd

    check_columns(frame.shape[1], name)
    columns = [(str(column).strip(), values) for column, values in frame.items()]
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        levels = enumerate(frame.index.names)
        own = {column for column, _ in columns}
        columns[:0] = [(str(n or ""), frame.index.get_level_values(i)) for i, n in levels if n not in own]

    def convert(values: Any) -> Column:
        if isinstance(values.dtype, pd.SparseDtype):
            values = values.array.to_dense()
        elif (
            isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.categories.dtype.kind not in "biu"
        ):
            values = values.array.rename_categories(str)
        return from_values(values)

    return Table(name, [column for column, _ in columns], [convert(values) for _, values in columns])


def _decoded(column: Column) -> Column:
    """A column in the one Arrow type that stands for its kind. Categories of numbers stay categories."""
    kind = column.type
    if pa.types.is_dictionary(kind) and not pa.types.is_integer(kind.value_type):
        value = pa.string() if kind.value_type == pa.string_view() else kind.value_type
        return _decoded(column.cast(pa.dictionary(kind.index_type, value)).cast(value))
    if kind in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    if kind == pa.uuid():
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    return column.cast(pa.float32()) if kind == pa.float16() else column
