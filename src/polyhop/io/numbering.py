"""Number the distinct ids in columns of many millions of rows.

A hash table of a million ids lies outside the cache, and a plain look-up waits for memory twice: for the
slot, then for the text. Here ids pass in batches through three loops, and each loop prefetches what the next
one reads.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from polyhop.io.table import Column, padded_bytes, whole
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import run_tasks, thread_count
from polyhop.types import Array

T = TypeVar("T")

MIN_ROWS = 1 << 18
"""Below this many rows Arrow's own table is as quick, and nothing needs compiling."""
PIECE_ROWS = 1 << 16
MAX_TABLES = 4
"""Each thread fills a table of its own, and the tables must then be merged."""
BATCH = 256
MIX = np.uint64(0x9E3779B97F4A7C15)
ONE = np.uint64(1)
HALF = np.uint64(32)
LOW = np.uint64(0xFFFFFFFF)


def factorize(columns: Sequence[Column]) -> tuple[Column, list[Array]]:
    """The distinct values in columns of one type and length, and each column as positions among them.

    No cell may be null.

    >>> values, codes = factorize([pa.array(["b", "a"]), pa.array(["a", "c"])])
    >>> values.to_pylist(), [side.tolist() for side in codes]
    (['b', 'a', 'c'], [[0, 1], [1, 2]])
    """
    rows = len(columns[0])
    joined = pa.chunked_array([chunk for column in columns for chunk in _chunks(column)], columns[0].type)
    if joined.type == pa.string() and rows >= MIN_ROWS:
        return factorize_batches(
            lambda at: [column[at : at + PIECE_ROWS] for column in columns], range(0, rows, PIECE_ROWS)
        )
    if joined.type == pa.int64() and rows >= MIN_ROWS and _is_compact(joined):
        values, codes = _number_directly(joined)
    else:
        encoded = whole(joined.dictionary_encode())
        values, codes = encoded.dictionary, encoded.indices.to_numpy()
    return values, np.split(codes, len(columns))


def factorize_batches(load: Callable[[T], list[Column]], batches: Sequence[T]) -> tuple[Column, list[Array]]:
    """As `factorize`, for columns of text that ``load(batch)`` makes in parts, which need not be kept."""
    count = min(thread_count(), MAX_TABLES, len(batches))

    def number_share(share: int) -> tuple[_Dictionary, Column, list[list[Array]]]:
        table = _Dictionary()
        own = batches[len(batches) * share // count : len(batches) * (share + 1) // count]
        parts = [list(map(table.number, load(batch))) for batch in own]
        return table, table.values() if share else None, parts

    (table, _, parts), *others = run_tasks(number_share, range(count))
    for _, values, more in others:
        run_tasks(partial(_replace, table.number(values)), [codes for part in more for codes in part])
        parts += more
    return table.values(), run_tasks(np.concatenate, list(zip(*parts, strict=True)))


def _replace(positions: Array, codes: Array) -> None:
    codes[:] = positions.take(codes)


def _chunks(column: Column) -> list[Column]:
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]


def renumber(codes: Array, positions: Array) -> Array:
    """``positions[codes]`` as 32-bit integers, on several threads."""
    result, positions = codes.astype(np.int32), positions.astype(np.int32, copy=False)
    pieces = [result[at : at + PIECE_ROWS] for at in range(0, len(result), PIECE_ROWS)]
    run_tasks(partial(_replace, positions), pieces)
    return result


def _is_compact(numbers: Column) -> bool:
    extremes = pc.min_max(numbers).as_py()
    return bool(extremes["min"] >= 0 and extremes["max"] < len(numbers))


def _number_directly(numbers: Column) -> tuple[Column, Array]:
    parts = [part.to_numpy() for part in numbers.chunks]
    present = np.zeros(max(part.max(initial=0) for part in parts) + 1, bool)
    for part in parts:
        present[part] = True
    positions = np.cumsum(present, dtype=np.int32) - 1
    return pa.array(np.flatnonzero(present)), np.concatenate(run_tasks(positions.take, parts))


class _Dictionary:
    """An open-addressed hash table of text.

    A slot holds 32 bits of hash over a position in the pool, or 0. There, one word holds the text's length
    over its code, and the next words hold the text, padded with zeros.
    """

    def __init__(self) -> None:
        self.slots = np.zeros(4 * PIECE_ROWS, np.uint64)
        self.pool = np.zeros(1, np.uint64)
        self.count, self.used = 0, 1

    def values(self) -> Column:
        """The distinct values, in the order of their codes."""
        offsets, data = np.zeros(self.count + 1, np.int64), np.empty(8 * self.used, np.uint8)
        _unpack(self.pool, offsets, data)
        text = pa.LargeStringArray.from_buffers(
            self.count, pa.py_buffer(offsets), pa.py_buffer(data[: offsets[-1]])
        )
        return text.cast(pa.string())

    def number(self, text: Column) -> Array:
        """The code of each cell. A new value gets the next free code."""
        codes, done = np.empty(len(text), np.int32), 0
        for chunk in _chunks(text):
            for start in range(0, len(chunk), PIECE_ROWS):
                piece = chunk[start : start + PIECE_ROWS]
                self._number_piece(piece, codes[done : done + len(piece)])
                done += len(piece)
        return codes

    def _number_piece(self, piece: Column, codes: Array) -> None:
        padded, offsets = padded_bytes(piece)
        if self.count + len(piece) > 0.6 * len(self.slots):
            self.slots = _rehash(self.slots, np.zeros(max(2 * len(self.slots), 1 << 21), np.uint64))
        if (needed := self.used + 2 * len(piece) + len(padded) // 8) > len(self.pool):
            if needed > LOW:
                raise MemoryError("The distinct ids take more than 32 GiB.")
            pool = np.empty(2 * needed, np.uint64)
            pool[: self.used] = self.pool[: self.used]
            self.pool = pool
        self.count, self.used = _look_up(padded, offsets, self.slots, self.pool, self.count, self.used, codes)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, index), generate


@intrinsic  # type: ignore[untyped-decorator]
def _word(_: Any, data: Any, at: Any, end: Any) -> Any:
    """Eight bytes from `at`, as a little-endian number, with zeros from `end` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = ir.IntType(64)
        address = builder.bitcast(_address(context, builder, signature, arguments), integer.as_pointer())
        left = builder.sub(arguments[2], arguments[1])
        left = builder.select(builder.icmp_signed("<", left, integer(8)), left, integer(8))
        mask = builder.lshr(integer(-1), builder.sub(integer(64), builder.mul(left, integer(8))))
        return builder.and_(builder.load(address, align=1), mask)

    return types.uint64(data, types.int64, types.int64), generate


@jit
def _look_up(
    data: Array, offsets: Array, slots: Array, pool: Array, count: int, used: int, codes: Array
) -> tuple[int, int]:
    """Fill `codes`, storing each value not seen before. Return the new `count` and `used`."""
    mask = np.uint64(len(slots) - 1)
    tags, probes = np.empty(BATCH, np.uint64), np.empty(BATCH, np.uint64)
    for start in range(0, len(codes), BATCH):
        size = min(BATCH, len(codes) - start)
        bounds = offsets[start : start + size + 1]
        for k in range(size):
            begin, end = np.int64(bounds[k]), np.int64(bounds[k + 1])
            mixed = np.uint64(end - begin)
            while begin < end:
                mixed = (mixed ^ _word(data, begin, end)) * MIX
                mixed ^= mixed >> HALF
                begin += 8
            tags[k] = mixed * MIX >> HALF
            _prefetch(slots, tags[k] & mask)
        for k in range(size):
            slot = tags[k] & mask
            while slots[slot] and slots[slot] >> HALF != tags[k]:
                slot = (slot + ONE) & mask
            probes[k], place = slot, slots[slot] & LOW
            _prefetch(pool, place)
            _prefetch(pool, place + np.uint64((bounds[k + 1] - bounds[k] + 7) >> 3))
        for k in range(size):
            begin, end = np.int64(bounds[k]), np.int64(bounds[k + 1])
            slot, place, length = probes[k], np.uint64(0), np.uint64(end - begin)
            while slots[slot]:
                place = slots[slot] & LOW
                if slots[slot] >> HALF == tags[k] and pool[place] >> HALF == length:
                    at, stored = begin, place + ONE
                    while at < end and pool[stored] == _word(data, at, end):
                        at, stored = at + 8, stored + ONE
                    if at >= end:
                        break
                slot = (slot + ONE) & mask
            if not slots[slot]:
                place = np.uint64(used)
                slots[slot] = tags[k] << HALF | place
                pool[place] = length << HALF | np.uint64(count)
                count, used = count + 1, used + 1
                for byte in range(begin, end, 8):
                    pool[used] = _word(data, byte, end)
                    used += 1
            codes[start + k] = pool[place] & LOW
    return count, used


@jit
def _unpack(pool: Array, offsets: Array, data: Array) -> None:
    stored, place = pool.view(np.uint8), 1
    for code in range(len(offsets) - 1):
        length = np.int64(pool[place] >> HALF)
        for k in range(length):
            data[np.uint64(offsets[code] + k)] = stored[np.uint64(8 * place + 8 + k)]
        offsets[code + 1] = offsets[code] + length
        place += 1 + (int(length) + 7) // 8


@jit
def _rehash(old: Array, slots: Array) -> Array:
    mask = np.uint64(len(slots) - 1)
    for entry in old:
        if entry:
            slot = entry >> HALF & mask
            while slots[slot]:
                slot = (slot + ONE) & mask
            slots[slot] = entry
    return slots
