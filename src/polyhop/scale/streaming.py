"""Passes over a source on the threads of this process."""

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import scipy.sparse as sp

from polyhop.errors import InputError
from polyhop.graph.convert import is_a
from polyhop.kernels import dense
from polyhop.kernels.threads import run_tasks, thread_count, use_threads
from polyhop.scale.arrays import Npy, Zarr
from polyhop.scale.sources import CHUNK, Held, Source, chunk_rows, cut, overlap, span
from polyhop.types import Array

T = TypeVar("T")

CHUNKS_PER_PART = 4
MAX_READERS = 8


class Sink(Protocol):
    """A matrix that takes whole rows. Two writers must meet at a multiple of `write_stride` rows."""

    @property
    def write_stride(self) -> int: ...

    def write(self, start: int, chunk: Array) -> None: ...


def is_stored(X: object) -> bool:
    """Whether `X` stands for features outside memory."""
    return isinstance(X, str | PathLike | Source) or is_a(X, "zarr", "Array")


def as_source(X: Any) -> Source:
    """The source for a path, a Zarr array, or a matrix or frame in memory."""
    if not isinstance(X, str | PathLike):
        return X if isinstance(X, Source) else Zarr(X) if is_a(X, "zarr", "Array") else Held(X)
    path = Path(X).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name of the features.")
    if path.suffix.lower() == ".npy":
        return Npy(path)
    if path.suffix.lower() in (".parquet", ".pq") and path.is_file():
        from polyhop.scale.parquet import Parquet

        return Parquet(path)
    if is_zarr(path):
        return Zarr.open(path)
    raise InputError(
        f"Cannot stream features from {path}. Give a .npy file, a Parquet file or a Zarr array, "
        "or read a table with polyhop.read."
    )


def is_zarr(path: Path) -> bool:
    return (path / "zarr.json").exists() or (path / ".zarray").exists()


def reader_count(overhead: int, room: int) -> int:
    """The threads that may read at once, if each holds `overhead` bytes: a sixth of the `room` in all."""
    return max(1, min(MAX_READERS, room // 6 // overhead))


def parts(source: Source, rows: range, align: int = 1) -> list[range]:
    """`rows` in ranges that are worth a task each, and that meet at multiples of `align`."""
    size = CHUNKS_PER_PART * chunk_rows(source.shape[1] * source.dtype.itemsize)
    size = -(-size // source.stride) * source.stride
    return cut(rows, -(-size // align) * align)


def visit(
    source: Source, step: Callable[[int, Any], T], rows: range, columns: range, readers: int, align: int = 1
) -> list[T]:
    """``step(first row, chunk)`` for each chunk, in the order of the rows."""

    def run(part: range) -> list[T]:
        results, at = [], part.start
        with use_threads(max(1, threads // readers)):
            for chunk in source.chunks(part, columns):
                results.append(step(at, chunk))
                at += chunk.shape[0]
        return results

    threads = thread_count()
    readers = min(readers, threads)
    with use_threads(readers):
        return [result for results in run_tasks(run, parts(source, rows, align)) for result in results]


def load(source: Source, blocks: Sequence[range], readers: int, finite: bool = False) -> list[Array]:
    """Adjacent blocks of columns in memory, from one pass. With `finite`, NaN and infinity are refused."""
    loaded = [dense.empty(len(source), len(columns), source.dtype) for columns in blocks]

    def store(band: range, at: int, chunk: Any) -> None:
        chunk = as_dense(chunk)
        for own, block in zip(blocks, loaded, strict=True):
            inside, of_band = overlap(own, band)
            target = block[at : at + len(chunk), inside]
            target[:] = chunk[:, of_band]
            if finite and not np.isfinite(target).all():
                row, column = np.argwhere(~np.isfinite(target))[0]
                raise InputError(
                    f"X holds {target[row, column]} in row {at + row}, column {own[inside][column]}. "
                    "Fill the gaps first; the estimators and HopFeatures do so themselves."
                )

    for band in cut(range(blocks[0].start, blocks[-1].stop), max(source.band, 1)):
        visit(source, partial(store, band), range(len(source)), band, readers)
    return loaded


def as_dense(chunk: Any) -> Array:
    return np.asarray(chunk.toarray() if sp.issparse(chunk) else chunk)


def scan(X: Any, function: Callable[[Any], T], rows: range | None = None, readers: int = 1) -> list[T]:
    """``function(chunk)`` for each chunk of rows of an array, frame or source, in order.

    Examples
    --------
    >>> sum(scan(np.ones((1_000_000, 4)), len))
    1000000
    """
    source = as_source(X)
    rows = range(len(source)) if rows is None else rows
    if isinstance(source, Held) and source.is_sparse:
        return list(map(function, source.sparse_chunks(rows)))
    return visit(source, lambda _, chunk: function(chunk), rows, range(source.shape[1]), readers)


def take(X: Any, rows: Array) -> Any:
    """The given rows of an array, frame or source, in memory."""
    source = as_source(X)
    if isinstance(source, Held) and not source.cache_bytes:
        return getattr(X, "iloc", X)[rows]
    order = np.argsort(rows := np.asarray(rows), kind="stable")
    wanted, taken = rows[order], np.empty((len(rows), source.shape[1]), source.dtype)

    def pick(band: range, at: int, chunk: Any) -> None:
        low, high = np.searchsorted(wanted, [at, at + chunk.shape[0]])
        taken[order[low:high], span(band)] = as_dense(chunk[wanted[low:high] - at])

    if len(rows):
        for band in cut(range(source.shape[1]), max(source.band, 1)):
            readers = reader_count(source.overhead(len(band)), 40 * CHUNK)
            visit(source, partial(pick, band), range(wanted[0], wanted[-1] + 1), band, readers)
    return taken
