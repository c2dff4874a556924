"""Tables from sources that have types: pandas, Polars, Arrow and Parquet."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from polyhop.errors import InputError
from polyhop.tables.limits import check_columns
from polyhop.tables.table import HEAD_ROWS, TEXT, Column, Fetched, Table


def from_values(values: Any) -> Column:
    """A column from Python values; text, if they share no type."""
    if isinstance(kind := getattr(values, "dtype", None), pd.SparseDtype):
        values = values.array.to_dense()
    elif isinstance(kind, pd.CategoricalDtype) and kind.categories.dtype.kind not in "biu":
        values = values.array.rename_categories(str)
    try:
        return decoded(pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        spelled = (None if pd.isna(value) is True else str(value) for value in values)
        return pa.array([text and text.encode(errors="backslashreplace") for text in spelled], TEXT)


def from_frame(name: str, frame: Any, index: bool = True) -> Table:
    """The columns of a frame, after its `index` unless that only counts the rows."""
    if not isinstance(frame, pd.DataFrame):
        return from_arrow(name, pa.table(frame))
    check_columns(frame.shape[1], name)
    columns: list[tuple[Any, Any]] = list(frame.items())
    if index and (frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame)))):
        levels = enumerate(frame.index.names)
        columns[:0] = [
            (n or "", frame.index.get_level_values(i)) for i, n in levels if n not in frame.columns
        ]
    converted = Fetched(len(columns), cache(lambda i: from_values(columns[i][1])))
    return Table(name, [str(column).strip() for column, _ in columns], converted)


def from_arrow(name: str, table: pa.Table) -> Table:
    """The columns of an Arrow table. A field inside another is called ``outer.inner``."""
    check_columns(table.num_columns, name)

    def flat(name: str, column: Column) -> list[tuple[str, Column]]:
        if not pa.types.is_struct(column.type) or is_vector(column.type.names):
            return [(name.strip(), decoded(column))]
        fields = zip(column.type.names, column.flatten(), strict=True)
        return [pair for inner, values in fields for pair in flat(f"{name}.{inner}", values)]

    pairs = [pair for own in zip(table.column_names, table.columns, strict=True) for pair in flat(*own)]
    pairs += _range_index(table.schema, len(table))
    return Table(name, [name for name, _ in pairs], [column for _, column in pairs])


def from_parquet(name: str, source: Any, lazily: bool = False) -> Table:
    """A Parquet file. Read `lazily`, a column is in memory only while it is used."""
    import pyarrow.parquet as pq

    file = pq.ParquetFile(source, buffer_size=1 << 16 if lazily else 0, pre_buffer=False)
    schema, rows = file.schema_arrow, file.metadata.num_rows
    check_columns(len(names := schema.names), name)
    if not lazily or not rows or len(set(names)) < len(names) or any(map(pa.types.is_struct, schema.types)):
        with file:
            return from_arrow(name, file.read())
    index = _range_index(schema, rows)

    def fetch(i: int, head: bool = False) -> Column:
        if i >= len(names):
            return index[0][1][: HEAD_ROWS if head else None]
        try:
            part = next(file.iter_batches(HEAD_ROWS, columns=[names[i]])) if head else file.read([names[i]])
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{name} cannot be read as Parquet: {error}. Export it again.") from error
        return decoded(part[names[i]])

    every = [name.strip() for name in names] + [name for name, _ in index]
    return Table(name, every, Fetched(len(every), lru_cache(2)(fetch)), peek=cache(lambda i: fetch(i, True)))


def index_columns(path: Any) -> list[str]:
    """What `from_parquet` calls the columns that were the index of a pandas frame."""
    import pyarrow.parquet as pq

    saved = (pq.read_schema(path).pandas_metadata or {}).get("index_columns", ())
    return [str(own["name"] or "") if isinstance(own, dict) else own for own in saved]


def plain_frame(frame: Any) -> pd.DataFrame:
    """A frame as pandas', with NumPy's types for sparse and Arrow ones, and its vectors spread out."""
    if not isinstance(frame, pd.DataFrame):
        table = from_arrow("X", pa.table(frame))
        frame = pa.table(list(table.columns), names=table.names).to_pandas(types_mapper=pd.ArrowDtype)
    if not any(isinstance(kind, pd.ArrowDtype | pd.SparseDtype) for kind in frame.dtypes):
        return frame  # type: ignore[no-any-return]
    columns: list[Any] = []
    for name, values in frame.items():
        if not isinstance(values.dtype, pd.ArrowDtype | pd.SparseDtype):
            columns.append(values)
        elif not pa.types.is_nested((column := from_values(values)).type):
            columns.append(column.to_pandas(date_as_object=False).set_axis(frame.index).rename(name))
        elif len(set(map(len, lists := column.to_pandas().dropna()))) == 1 and len(lists) == len(frame):
            columns.append(pd.DataFrame(np.stack(lists), frame.index).rename(columns=f"{name}[{{}}]".format))
        else:
            raise InputError(
                f"The column {name!r} holds lists of several lengths. Read the table with polyhop.read."
            )
    return pd.DataFrame(pd.concat(columns, axis=1))


def is_vector(fields: Iterable[str]) -> bool:
    """Whether a record of these fields is one of Spark's vectors."""
    return {"values"} < set(fields) <= {"type", "size", "indices", "values"} and bool(
        {"type", "size"} & set(fields)
    )


def _range_index(schema: pa.Schema, rows: int) -> list[tuple[str, Column]]:
    """An index of evenly spaced ids, of which pandas saves only the bounds."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in schema.names:
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == rows and (index["name"] is not None or ids != range(rows)):
                return [(str(index["name"] or ""), pa.array(np.arange(ids.start, ids.stop, ids.step)))]
    return []


def decoded(column: Column) -> Column:
    """A column in the one Arrow type that stands for its kind. Categories of numbers stay categories."""
    kind = column.type
    if pa.types.is_dictionary(kind) and not pa.types.is_integer(kind.value_type):
        value = TEXT if kind.value_type in (pa.string(), pa.string_view()) else kind.value_type
        return decoded(column.cast(pa.dictionary(kind.index_type, value)).cast(value))
    if kind in (pa.string(), pa.string_view(), pa.null()):
        return column.cast(TEXT)
    if kind == pa.uuid():
        return pa.array([value and str(value) for value in column.to_pylist()], TEXT)
    if isinstance(kind, pa.FixedShapeTensorType):
        return column.cast(kind.storage_type)
    return column.cast(pa.float32()) if kind == pa.float16() else column
