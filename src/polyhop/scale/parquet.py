"""Features in Parquet files: a column for each, or lists of equal length."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polyhop.errors import InputError
from polyhop.progress import track
from polyhop.scale.arrays import Blocks, Npy
from polyhop.scale.outputs import scratch_folder
from polyhop.scale.sources import BAND, CHUNK, Source, chunk_rows, cut, overlap
from polyhop.tables.table import as_array, is_numeric
from polyhop.types import Array

COLUMN_BYTES = 4 << 20
"""What the reader holds for each column: its dictionary, and a page both as stored and decoded."""
MAX_OPEN = 64 * COLUMN_BYTES


def can_stream(kind: pa.DataType) -> bool:
    """Whether a column of this type is numbers, or lists of them."""
    return is_numeric(getattr(kind, "value_type", kind) if pa.types.is_nested(kind) else kind)


class Parquet(Source):
    """The `columns` of a Parquet file, by position; without them, all that are numbers. A gap is NaN."""

    path: Path

    def __init__(self, path: Path, columns: Sequence[int] | None = None) -> None:
        self.path, self.chosen = path.absolute(), columns is not None
        with self._open() as file:
            schema, meta = file.schema_arrow, file.metadata
            if len(set(schema.names)) < len(schema):
                raise InputError(f"{path} has two columns of one name. Rename one.")
            fields = (
                [own for own in schema if can_stream(own.type)]
                if columns is None
                else [schema[i] for i in columns if i < len(schema)]
            )
            for field in (field for field in fields if not can_stream(field.type)):
                raise InputError(
                    f"The column {field.name!r} of {path} holds {field.type}; only numbers are streamed. "
                    "Read the table with polyhop.read, and encode it."
                )
            kinds = [getattr(field.type, "value_type", field.type) for field in fields]
            widths = [self._length(file, field) if pa.types.is_nested(field.type) else 1 for field in fields]
        self._fields = {
            field.name: range(end - width, end)
            for field, width, end in zip(fields, widths, accumulate(widths), strict=True)
        }
        sizes = [meta.row_group(group).num_rows for group in range(meta.num_row_groups)]
        self._groups = [range(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]
        narrow = all(kind in (pa.float16(), pa.float32(), pa.bool_()) for kind in kinds)
        self.shape, self.dtype = (meta.num_rows, sum(widths)), np.dtype(np.float32 if narrow else np.float64)
        self.band, self.stride = max([BAND, *widths]), max([1, *sizes])
        self.names = [
            f"{field.name}[{k}]" if pa.types.is_nested(field.type) else field.name
            for field, width in zip(fields, widths, strict=True)
            for k in range(width)
        ]

    def chunks(self, rows: range, columns: range) -> Iterator[Array]:
        if self._open_bytes(len(self._fields_in(columns))) <= MAX_OPEN:
            yield from self._decoded(rows, columns)
            return
        # Too many columns to have open at once: pass each row group through files, a few columns at a time.
        bands = cut(columns, self.band)
        for group in self._groups:
            if part := group[overlap(group, rows)[0]]:
                with scratch_folder() as folder:
                    files = [
                        Npy.create(folder / str(b.start), (len(part), len(b)), self.dtype) for b in bands
                    ]
                    for band, file in zip(bands, files, strict=True):
                        at = 0
                        for chunk in self._decoded(part, band):
                            file.write(at, chunk)
                            at += len(chunk)
                    yield from Blocks(files).chunks(range(len(part)), range(len(columns)))

    def _fields_in(self, columns: range) -> dict[str, range]:
        return {name: own for name, own in self._fields.items() if own[overlap(own, columns)[0]]}

    def _decoded(self, rows: range, columns: range) -> Iterator[Array]:
        fields = self._fields_in(columns)
        groups = [at for at, own in enumerate(self._groups) if own[overlap(own, rows)[0]]]
        if not fields or not groups:
            return
        first, width = next(iter(fields.values())).start, sum(map(len, fields.values()))
        at, step = self._groups[groups[0]].start, chunk_rows(width * self.dtype.itemsize)
        with self._open() as file:
            for batch in file.iter_batches(step, groups, list(fields), use_threads=False):
                wanted = batch[max(rows.start - at, 0) : rows.stop - at]
                if len(wanted):
                    chunk = np.empty((len(wanted), width), self.dtype, "F" if len(fields) == width else "C")
                    for name, own in fields.items():
                        chunk[:, own.start - first : own.stop - first] = self._numbers(wanted, name)
                    yield chunk[:, columns.start - first : columns.stop - first]
                if (at := at + len(batch)) >= rows.stop:
                    break
        pa.default_memory_pool().release_unused()

    def overhead(self, width: int) -> int:
        count = min(width, len(self._fields))
        return 7 * CHUNK + self._open_bytes(count if self._open_bytes(count) <= MAX_OPEN else 2 * BAND)

    def _open_bytes(self, columns: int) -> int:
        return columns * min(COLUMN_BYTES, 4 * self.stride * self.dtype.itemsize + (1 << 17))

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False) as file:
                yield file
        except pa.ArrowInvalid as error:
            raise InputError(f"{self.path} is not a whole Parquet file: {error}") from error

    def _length(self, file: Any, field: Any) -> int:
        batches = file.iter_batches(200, columns=[field.name])
        return next(filter(None, (pc.max(pc.list_value_length(batch[0])).as_py() for batch in batches)), 0)

    def _numbers(self, batch: Any, name: str) -> Array:
        column, width, kind = batch[name], len(self._fields[name]), pa.from_numpy_dtype(self.dtype)
        if not pa.types.is_nested(column.type):
            return as_array(column.cast(kind, safe=False))[:, None]
        lengths = as_array(pc.list_value_length(column), 0)
        if (lengths[lengths > 0] != width).any():
            raise InputError(f"The lists in column {name!r} of {self.path} must all have one length.")
        numbers = np.full((len(batch), width), np.nan, self.dtype)
        numbers[lengths > 0] = as_array(column.flatten().cast(kind, safe=False)).reshape(-1, max(width, 1))
        return numbers


def write_parquet(
    source: Source, path: Path, names: Sequence[str] | None, ids: tuple[str, Array] | None, room: int
) -> None:
    """Write `source` after its ids. Each row group costs memory to the end, so they fill the `room`."""
    n, width = source.shape
    names = [f"x{k}" for k in range(width)] if names is None else list(names)
    fields = [(name, pa.from_numpy_dtype(source.dtype)) for name in names]
    if ids is not None:
        if ids[0] in names:
            raise InputError(f"A feature is called {ids[0]!r}, like the column of ids. Rename it.")
        fields.insert(
            0, (ids[0], pa.string() if ids[1].dtype == object else pa.from_numpy_dtype(ids[1].dtype))
        )
    step = int(
        np.clip(min(room // 3, 1 << 29) // max(width * source.dtype.itemsize, 1), 1, min(n, 1 << 20) or 1)
    )
    group = np.empty((width, step), source.dtype)
    schema = pa.schema(fields)
    with pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False) as writer:
        for rows in track(cut(range(n), step), "Writing"):
            at = 0
            for chunk in source.chunks(rows, range(width)):
                group[:, at : at + len(chunk)] = chunk.T
                at += len(chunk)
            columns: list[Any] = list(group[:, :at])
            if ids is not None:
                own = ids[1][rows.start : rows.stop]
                columns.insert(0, list(map(str, own)) if own.dtype == object else own)
            writer.write_table(pa.table(columns, schema=schema))
