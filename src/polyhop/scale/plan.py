"""How a job is cut so that it fits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from polyhop.graph import Operator
from polyhop.scale.budget import SLACK, Budget, OverBudgetError, show_size
from polyhop.scale.sources import BAND, CHUNK, MAPPED, Source, cut
from polyhop.scale.streaming import reader_count
from polyhop.scale.tiles import operator_bytes
from polyhop.scale.workers import Workers
from polyhop.types import Array

MAX_PASSES = 3
"""A source that is read more often than this is first rewritten as blocks of columns."""
WRITER = 3 * CHUNK + MAPPED
"""The bytes that one thread holds as it joins or splits blocks."""


@dataclass(frozen=True)
class Work:
    """A computation that treats each column by itself."""

    function: Callable[[Any, Array, Array | None], Array]
    """From the operator, a block that it may overwrite, and `rows`, to that block of the result."""
    key: bytes
    """Differs between any two functions that differ."""
    rows: Array | None
    height: int
    """The rows of the result."""
    column_bytes: int
    """The memory that `function` holds for each column, its input and result included."""
    max_width: int
    tiles: bool = True
    """Whether `function` can take the operator a tile at a time."""


@dataclass(frozen=True)
class Plan:
    width: int
    """Columns in a block."""
    widest: int
    tiles: int
    """Tiles of the operator's rows."""
    readers: int
    split: bool
    """Whether to rewrite the source as blocks first, rather than read it again for each."""

    def blocks(self, source: Source) -> list[range]:
        return cut(range(source.shape[1]), self.width)


def plan_job(S: Operator, source: Source, work: Work, workers: Workers, budget: Budget, kept: int) -> Plan:
    """The widest blocks that fit, or a refusal. The caller keeps `kept` bytes of result."""
    overhead = reading_bytes(source)
    taken = 0 if work.rows is None else operator_bytes(S, work.rows)
    if workers.client is None:
        room, tiles, fixed = workers.room - kept, 1, taken
        budget.require(kept + fixed + overhead + work.column_bytes, "Propagating", advice_for(kept))
    else:
        budget.require(
            kept + (WRITER if source.shared else source.overhead(source.shape[1])),
            "Collecting the result",
            advice_for(kept),
        )
        room, size = workers.room, operator_bytes(S)
        # A tile costs next to nothing, so the columns get most of the memory.
        tiles = math.ceil(size / max(room // 8, CHUNK)) if work.tiles else 1
        fixed = size // tiles + 3 * MAPPED + min(taken, 2 * size // tiles)
        if work.rows is not None:
            fixed += 24 * len(work.rows)
        if (short := fixed + overhead + work.column_bytes - room) > 0:
            raise OverBudgetError(
                f"Each worker needs {show_size(2 * short + SLACK)} more memory to hold one column of "
                f"{len(source):,} rows. Raise their --memory-limit, and memory= (--memory) if it is set."
            )
    spare = room - fixed - work.column_bytes
    readers = min(workers.threads, reader_count(overhead, spare))
    widest = min(work.max_width, max(1, (room - fixed - readers * overhead) // work.column_bytes))
    width = _even_width(source.shape[1], widest, workers.count)
    rereads = (
        min(source.band, source.shape[1]) > MAX_PASSES * width and source.cache_bytes > workers.cache / 2
    )
    split = rereads and readers * source.overhead(source.shape[1]) <= room
    return Plan(width, widest, tiles, readers, split or (workers.client is not None and not source.shared))


def reading_bytes(source: Source) -> int:
    """The least memory in which `source` can be streamed."""
    return max(WRITER, source.overhead(min(source.band, source.shape[1])))


def advice_for(kept: int) -> str:
    """What else a user can do whose job does not fit with `kept` bytes of result."""
    return f", or send the {show_size(kept)} of result to a file with out=" if kept > SLACK else ""


def _even_width(columns: int, widest: int, workers: int) -> int:
    """As few blocks as fit, the same number for each worker, and in whole cache lines if that costs none."""
    if BAND < widest < columns:
        widest -= widest % BAND
    count = workers * math.ceil(columns / widest / workers)
    width = max(1, math.ceil(columns / count))
    lined = BAND * math.ceil(width / BAND)
    return lined if lined <= widest and math.ceil(columns / lined) == count else width
