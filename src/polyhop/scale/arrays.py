"""Matrices in ``.npy`` files and Zarr stores, which several processes can read and write at once."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from polyhop.errors import InputError, require
from polyhop.scale.sources import BAND, CHUNK, MAPPED, Source, chunk_rows, cut, overlap, span
from polyhop.types import Array

PAGE = 4096
"""Writers of one file never share a page, since a network file system may write back whole pages."""


class Npy(Source):
    """A ``.npy`` file. Each chunk is a map of its own, so its pages leave the process with it."""

    path: Path
    write_stride = PAGE // 4

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        try:
            array = np.lib.format.open_memmap(path, "r")
        except ValueError as error:
            raise InputError(
                f"{path} is not a whole .npy file of numbers: {error}. Save it again."
            ) from error
        self._describe(path, array.shape, array.dtype)
        self._stored, self._offset, self._by_column = array.dtype, array.offset, bool(np.isfortran(array))
        self.band, self.cache_bytes = BAND if self._by_column else self.shape[1], array.nbytes

    @classmethod
    def create(cls, path: Path, shape: tuple[int, int], dtype: np.dtype) -> Npy:
        """A new file of zeros, whose header fills one page."""
        magic = np.lib.format.magic(1, 0) + (PAGE - 10).to_bytes(2, "little")
        header = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
        with path.open("wb") as file:
            file.write((magic + repr(header).encode()).ljust(PAGE - 1) + b"\n")
            file.truncate(PAGE + math.prod(shape) * dtype.itemsize)
        return cls(path)

    def read(self, rows: range, columns: range) -> Array:
        """A view of the given part."""
        with self.path.open("rb") as file:
            whole = np.memmap(
                file, self._stored, "r", self._offset, self.shape, "F" if self._by_column else "C"
            )
        return np.asarray(whole)[span(rows), span(columns)]

    def chunks(self, rows: range, columns: range) -> Iterator[Array]:
        touched = len(columns) if self._by_column else self.shape[1]
        for part in cut(rows, chunk_rows(touched * self.dtype.itemsize)):
            if self._by_column and len(columns) > BAND:  # A map of many columns would touch too much.
                yield np.hstack([self.read(part, band).astype(self.dtype) for band in cut(columns, BAND)])
            else:
                yield self.read(part, columns).astype(self.dtype, copy=False)

    def overhead(self, width: int) -> int:
        around = MAPPED * min(width, BAND) if self._by_column else MAPPED
        return super().overhead(width) + min(around, int(self.cache_bytes))

    def write(self, start: int, chunk: Array) -> None:
        """Store whole rows. Not through a map, which would turn a full disk into a crash."""
        with self.path.open("r+b") as file:
            file.seek(self._offset + start * self.shape[1] * self.dtype.itemsize)
            file.write(np.ascontiguousarray(chunk, self.dtype).data)


class Blocks(Source):
    """Blocks of columns side by side, each in a file of its own."""

    write_stride = Npy.write_stride

    def __init__(self, files: Sequence[Npy]) -> None:
        ends = list(accumulate(file.shape[1] for file in files))
        self._blocks = [
            (range(end - file.shape[1], end), file) for end, file in zip(ends, files, strict=True)
        ]
        self.shape, self.dtype, self.band = (len(files[0]), ends[-1]), files[0].dtype, ends[0]

    def chunks(self, rows: range, columns: range) -> Iterator[Array]:
        for part in cut(rows, chunk_rows(len(columns) * self.dtype.itemsize)):
            chunk = np.empty((len(part), len(columns)), self.dtype)
            for own, file in self._blocks:
                inside, wanted = overlap(own, columns)
                if own[inside]:
                    chunk[:, wanted] = file.read(part, range(len(own))[inside])
            yield chunk

    def overhead(self, width: int) -> int:
        return super().overhead(width) + MAPPED

    def write(self, start: int, chunk: Array) -> None:
        for own, file in self._blocks:
            file.write(start, chunk[:, span(own)])


def zarr_library() -> Any:
    """Zarr's library from version 3 on, which also reads what version 2 wrote."""
    if (zarr := require("zarr", "zarr")).__version__.startswith("2."):
        raise InputError(f"This needs zarr 3, and found {zarr.__version__}. Upgrade it: pip install -U zarr")
    return zarr


class Zarr(Source):
    """A Zarr array."""

    def __init__(self, array: Any) -> None:
        zarr, self._array = zarr_library(), array
        self._describe(f"The Zarr array at {array.store_path}", array.shape, array.dtype)
        self.stride, width = (*array.chunks, 1)[:2]
        self.band, self.write_stride = width * math.ceil(BAND / width), self.stride
        self.shared = type(array.store).__name__ != "MemoryStore"
        if type(array.store).__name__ == "LocalStore":
            self.path = (array.store.root / array.path).absolute()
            # Workers may start in other folders.
            self._array = zarr.open_array(self.path, mode="r" if array.read_only else "r+")

    @classmethod
    def open(cls, path: Path) -> Zarr:
        zarr = zarr_library()
        try:
            return cls(zarr.open_array(path.absolute(), mode="r"))
        except (ValueError, FileNotFoundError) as error:
            raise InputError(f"{path} is not a Zarr array: {error} Name the array, not a group.") from error

    @classmethod
    def create(cls, path: Path, shape: tuple[int, int], dtype: np.dtype) -> Zarr:
        """A new array in chunks of whole rows, uncompressed, as propagated features hardly compress."""
        chunks = min(chunk_rows(shape[1] * dtype.itemsize), max(shape[0], 1)), max(shape[1], 1)
        zarr = zarr_library()
        return cls(zarr.create_array(path, shape=shape, dtype=dtype, chunks=chunks, compressors=None))

    def chunks(self, rows: range, columns: range) -> Iterator[Array]:
        step = chunk_rows(len(columns) * self.dtype.itemsize)
        for part in cut(rows, self.stride * max(1, step // self.stride)):
            stored = self._array[(span(part), span(columns))[: self._array.ndim]].reshape(len(part), -1)
            for piece in cut(range(len(part)), step):
                yield stored[span(piece)].astype(self.dtype, copy=False)

    def overhead(self, width: int) -> int:
        # The stored bytes, the decoded ones, the result and the result before, in threads that keep them.
        return int(5 * max(CHUNK, self.stride * max(width, self.band) * self._array.dtype.itemsize))

    def write(self, start: int, chunk: Array) -> None:
        self._array[start : start + len(chunk)] = chunk
