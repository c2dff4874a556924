"""Number the distinct ids in many millions of cells. ``benchmarks/reading.py`` measures this against Arrow.

A hash table of a million ids lies outside the cache, and a plain look-up waits for memory twice: for the
slot, then for the text. Here ids pass in batches through three loops, and each loop prefetches what the next
one reads.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from polyhop.kernels.jit import jit
from polyhop.kernels.sparse import prefetch
from polyhop.kernels.threads import run_tasks, thread_count
from polyhop.tables.table import TEXT, Column, eight_bytes, whole
from polyhop.types import Array

MIN_ROWS = 1 << 18
"""Below this many rows Arrow's own table is as quick, and nothing needs compiling."""
PIECE_ROWS = 1 << 16
MAX_TABLES = 4
"""Each thread fills a table of its own, and the tables must then be merged."""
BATCH = 256
MIX, ONE, HALF, LOW, ALL = np.array([0x9E3779B97F4A7C15, 1, 32, 2**32 - 1, 2**64 - 1], np.uint64)


def factorize(columns: Sequence[Column]) -> tuple[Column, list[Array]]:
    """The distinct words in columns of text of one length, and each column as positions among them."""
    if (rows := len(columns[0])) >= MIN_ROWS:
        return factorize_batches(
            lambda at: [c[at : at + PIECE_ROWS] for c in columns], range(0, rows, PIECE_ROWS)
        )
    encoded = pa.concat_arrays(list(map(whole, columns))).dictionary_encode()
    return encoded.dictionary, np.split(encoded.indices.to_numpy(), len(columns))


def factorize_batches(
    load: Callable[[Any], list[Column]], batches: Sequence[Any]
) -> tuple[Column, list[Array]]:
    """As `factorize`, for columns that ``load(batch)`` makes in parts, which need not be kept."""
    count = min(thread_count(), MAX_TABLES, len(batches))

    def number_share(share: int) -> tuple[Any, list[list[Array]]]:
        table = _Dictionary()
        own = batches[len(batches) * share // count : len(batches) * (share + 1) // count]
        parts = [list(map(table.number, load(batch))) for batch in own]
        return table.words() if share else table, parts

    (table, parts), *others = run_tasks(number_share, range(count))
    for words, more in others:
        run_tasks(partial(_replace, table.number(words)), [codes for part in more for codes in part])
        parts += more
    words, table = table.words(), None
    return words, run_tasks(np.concatenate, list(zip(*parts, strict=True)))


def _replace(positions: Array, codes: Array) -> None:
    codes[:] = positions.take(codes)


def renumber(codes: Array, positions: Array) -> Array:
    """``positions[codes]`` as 32-bit integers, on several threads."""
    result, table = np.empty(len(codes), np.int32), positions.astype(np.int32, copy=False)
    pieces = [slice(at, at + PIECE_ROWS) for at in range(0, len(codes), PIECE_ROWS)]
    run_tasks(lambda piece: table.take(codes[piece], out=result[piece], mode="wrap"), pieces)
    return result


class _Dictionary:
    """An open-addressed hash table of text.

    A slot holds 32 bits of hash over a position in the pool, or 0. There, one number holds the text's length
    over its code, and the next ones hold the text, padded with zeros.
    """

    def __init__(self, size: int = 1 << 21) -> None:
        self.slots, self.pool = np.zeros(size, np.uint64), np.zeros(1, np.uint64)
        self.count, self.used, self.parts = 0, 1, [pa.array([], TEXT)]

    def words(self) -> Column:
        """The distinct words, in the order of their codes."""
        return pa.concat_arrays(self.parts)

    def number(self, text: Column) -> Array:
        """The code of each cell, none of which may be null. A new word gets the next free code."""
        codes, fresh = np.empty(len(text), np.int32), np.empty(PIECE_ROWS, np.int32)
        for start in range(0, len(text), PIECE_ROWS):
            if self.count + PIECE_ROWS > 0.6 * len(self.slots):
                (larger := _Dictionary(2 * len(self.slots))).number(self.words())
                vars(self).update(vars(larger))
            data, offsets = eight_bytes(piece := whole(text[start : start + PIECE_ROWS]))
            if (needed := self.used + 2 * len(piece) + len(data) // 8 + 1) > len(self.pool):
                if needed > LOW:
                    raise MemoryError("The distinct ids take more than 32 GiB.")
                self.pool, old = np.empty(max(2 * needed, 2 * len(self.slots)), np.uint64), self.pool
                self.pool[: self.used] = old[: self.used]
            new, self.used = _look_up(
                data, offsets, self.slots, self.pool, self.count, self.used, codes[start:], fresh
            )
            self.parts.append(piece.take(fresh[:new]))
            self.count += new
        return codes


@jit
def _eight(data: Array, at: int, end: int) -> Any:
    """Eight bytes from `at`, with zeros from `end` on."""
    return data[np.uint64(at)] & ALL >> np.uint64(64 - 8 * min(end - at, 8))


@jit
def _look_up(
    data: Array, offsets: Array, slots: Array, pool: Array, count: int, used: int, codes: Array, fresh: Array
) -> tuple[int, int]:
    """Fill `codes`, and `fresh` with the rows of new words. Return their number, and the pool's new size."""
    mask, new = np.uint64(len(slots) - 1), 0
    tags, probes = np.empty(BATCH, np.uint64), np.empty(BATCH, np.uint64)
    for start in range(0, len(offsets) - 1, BATCH):
        bounds = offsets[start : start + BATCH + 1]
        for k in range(len(bounds) - 1):
            mixed = np.uint64(bounds[k + 1] - bounds[k])
            for at in range(bounds[k], bounds[k + 1], 8):
                mixed = (mixed ^ _eight(data, at, bounds[k + 1])) * MIX
                mixed ^= mixed >> HALF
            tags[k] = mixed * MIX >> HALF
            prefetch(slots, tags[k] & mask)
        for k in range(len(bounds) - 1):
            slot = tags[k] & mask
            while slots[slot] and slots[slot] >> HALF != tags[k]:
                slot = (slot + ONE) & mask
            probes[k], place = slot, slots[slot] & LOW
            prefetch(pool, place)
            prefetch(pool, place + np.uint64((bounds[k + 1] - bounds[k] + 7) >> 3))
        for k in range(len(bounds) - 1):
            begin, end, slot, place = bounds[k], bounds[k + 1], probes[k], np.uint64(0)
            while slots[slot]:
                place = slots[slot] & LOW
                if slots[slot] >> HALF == tags[k] and pool[place] >> HALF == np.uint64(end - begin):
                    at, stored = begin, place + ONE
                    while at < end and pool[stored] == _eight(data, at, end):
                        at, stored = at + 8, stored + ONE
                    if at >= end:
                        break
                slot = (slot + ONE) & mask
            if not slots[slot]:
                place, fresh[new] = np.uint64(used), start + k
                slots[slot], pool[place] = (
                    tags[k] << HALF | place,
                    np.uint64((end - begin) << 32 | count + new),
                )
                new, used = new + 1, used + 1
                for at in range(begin, end, 8):
                    pool[used], used = _eight(data, at, end), used + 1
            codes[start + k] = pool[place] & LOW
    return new, used
