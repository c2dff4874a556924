"""Where propagation runs: in memory if it fits, and otherwise in blocks; here, on a cluster or on a GPU."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from polyhop import filters
from polyhop.graph import Graph, Operator
from polyhop.propagation import device as devices
from polyhop.propagation.polynomial import terms
from polyhop.propagation.recipe import Recipe
from polyhop.propagation.sparse import run_sparse
from polyhop.scale import streaming
from polyhop.scale.blocks import SHARE, run_blocks
from polyhop.scale.budget import SMALL, Budget, OverBudgetError, show_size
from polyhop.scale.outputs import Output
from polyhop.scale.plan import Work, reading_bytes
from polyhop.scale.sources import LARGE, Mapped, Source, cut, memory_map, size_of
from polyhop.scale.streaming import as_source, is_stored
from polyhop.scale.tiles import operator_bytes
from polyhop.scale.workers import Workers, check_client, connected, warm_up
from polyhop.types import Array, Matrix

T = TypeVar("T")

NARROW = 64
"""Bytes in a row of a block, below which narrower blocks cost more time than they save memory."""


class Engine:
    """Propagation within a memory budget, on a cluster, or on a GPU. The estimators work through this.

    With the defaults, and input that fits, each method is the plain call in memory. Features are an array, a
    sparse matrix or a `polyhop.scale.Source`, already in the order of the graph.

    Parameters
    ----------
    memory, client, device
        As for `propagate`.

    Examples
    --------
    >>> engine = Engine(memory="64GB")
    >>> S = engine.operator(Graph.from_edges([0, 1], [1, 2]), "raw")
    >>> engine.polynomial(S, np.float32([[1], [2], [4]]), [0, 1], rows=np.array([1])).tolist()
    [[5.0]]
    """

    def __init__(self, memory: float | str | None = None, client: Any = None, device: Any = None) -> None:
        check_client(client)
        self.budget, self.client, self.device = Budget.of(memory), client, devices.check_device(device)
        self._is_here = client is None and self.device is None
        if self.device and client is None:
            devices.find_gpu(self.device)

    def fits(self, size: int) -> bool:
        """Whether `size` more bytes stay within the budget."""
        return self.budget.fits(size)

    def require(self, size: int, what: str) -> None:
        """Refuse `what`, naming the memory that it needs, if `size` more bytes do not fit."""
        self.budget.require(size, what)

    def operator(
        self,
        graph: Graph,
        name: str = "gcn",
        self_loops: bool | None = None,
        direction: str = "out",
        dtype: DTypeLike = np.float32,
        then: int = 0,
        advice: str = "",
    ) -> Operator:
        """`Graph.operator`, refused first unless it fits, and `then` more bytes beside it."""
        if self.budget.limit is not None:
            warm_up(np.dtype(dtype))
            kept, passing = graph.operator_bytes(name, self_loops, direction, dtype)
            self.budget.require(kept + max(passing, then), "Propagating", advice)
        return graph.operator(name, self_loops, direction, dtype)

    def polynomial(
        self, S: Operator, X: Matrix, coefficients: Sequence[float] | Array, rows: Array | None = None
    ) -> Matrix:
        """``sum_k coefficients[k] S^k X``; only the given `rows` of it, if any."""
        return self.run(S, X, Recipe(terms(coefficients)), rows)

    def powers(self, S: Operator, X: Matrix, depth: int, rows: Array) -> list[Matrix]:
        """The given `rows` of ``X, S X, ..., S^depth X``."""
        stacked = self.run(S, X, Recipe((0.0,) * depth + (1.0,), every_power=True), rows)
        return [stacked[k * len(rows) : (k + 1) * len(rows)] for k in range(depth + 1)]

    def walk(self, S: Operator, X: Matrix, depths: Sequence[int], rows: Array) -> Iterator[Matrix]:
        """Yield the given `rows` of ``S^k X`` for each of the rising `depths`, once it is asked for.

        If one hop fits, it is kept, in blocks that take turns with one spare. Otherwise each pass over the
        columns starts again from `X`, and so goes twice as deep as it must.
        """
        size = X.shape[1] * S.dtype.itemsize * len(rows)
        blocks = self._held(S, X, 3 * size + operator_bytes(S, rows))
        reached, found = 0, list[Matrix]()
        for depth in depths:
            if blocks:
                tuned = self.tuned(S, blocks[0], depth - reached)
                for at, _ in product(range(len(blocks)), range(depth - reached)):
                    blocks[at] = tuned.apply(blocks[at])
                reached, parts = depth, [block[rows] for block in blocks]
                yield np.hstack(parts) if len(parts) > 1 else parts[0]
                continue
            ahead = min(max(4, 2 * depth), depths[-1])
            if depth >= len(found) and (ahead + 1) * size < LARGE and self.fits(4 * (ahead + 1) * size):
                found = self.powers(S, X, ahead, rows)
            yield found[depth] if depth < len(found) else self.polynomial(S, X, filters.sgc(depth), rows)

    def _held(self, S: Operator, X: Matrix, beside: int) -> list[Array]:
        """`X` as blocks in memory, if it fits with a spare block and `beside` more bytes."""
        if not self._is_here or sp.issparse(X):
            return []
        (n, width), item = X.shape, S.dtype.itemsize
        if not _outside(X) and n * width * item < LARGE and self.fits(2 * n * width * item + beside):
            return [X.astype(S.dtype, copy=False)]
        source = _as_source(X, S.dtype)
        step = min(width, max(1, LARGE // (n * NARROW)) * NARROW // item)
        overhead, room = reading_bytes(source), self.budget.room() - n * width * item
        if room < max(overhead, n * step * item + beside):
            return []
        return streaming.load(source, cut(range(width), step), streaming.reader_count(overhead, room))

    def map_rows(self, X: Any, function: Callable[[Any], Matrix]) -> Matrix:
        """``function(X)``, for a function that treats each row by itself: at once, or else as it is read."""
        source = as_source(X)
        held = not _outside(X) and size_of(X) < LARGE
        if held and (not len(source) or (self.budget.limit is None and self.fits(4 * size_of(X)))):
            return function(X)
        first = next(source.chunks(range(min(len(source), 64)), range(source.shape[1])))
        example = function(first)
        size = size_of(example) * len(source) // first.shape[0]
        if held and self.fits(8 * max(size, size_of(X))):
            return function(X)
        if sp.issparse(example):
            self.require(2 * size, "Encoding the features")
            return sp.vstack(self.scan(X, function), "csr")
        return Mapped(source, function, example)

    def take(self, X: Any, rows: Array) -> Any:
        """The given rows of an array, frame or source, in memory."""
        source = as_source(X)
        if _outside(X):
            size = len(rows) * source.shape[1] * source.dtype.itemsize
            self.require(size + reading_bytes(source), "Reading the chosen rows")
        return streaming.take(X, rows)

    def scan(self, X: Any, function: Callable[[Any], T]) -> list[T]:
        """``function(chunk)`` for chunks of the rows of `X`, in order. The results should be small."""
        if not _outside(X) and size_of(X) < LARGE and self.fits(4 * size_of(X)):
            return [function(X)]
        source = as_source(X)
        if self.client is None or not source.shared:
            self.require(overhead := source.overhead(source.shape[1]), "Reading the features")
            readers = streaming.reader_count(overhead, self.budget.room())
            return streaming.scan(source, function, readers=readers)
        with connected(self.client) as client:
            workers = Workers.survey(self.budget, source.dtype, client)
            if source.path:
                workers.check_sees(source.path, SHARE)
            parts = streaming.parts(source, range(len(source)))
            found = workers.map(partial(streaming.scan, source, function), parts, "Reading the features")
        return [result for results in found for result in results]

    def run(
        self, S: Operator, X: Matrix, recipe: Recipe, rows: Array | None = None, out: Output | None = None
    ) -> Matrix:
        """Carry out `recipe`. The result is of the kind of `X`, or what `Output.open` gives."""
        small = isinstance(X, np.ndarray) and 32 * X.size <= SMALL
        if small and out is None and self._is_here and self.budget.limit is None:
            return recipe(S, X.astype(S.dtype, copy=False), rows, overwrite=False)
        if devices.is_tensor(X):
            return _run_tensor(S, X, recipe, rows, self.device or str(X.device))
        recipe = replace(recipe, device=self.device)
        if out is None and sp.issparse(X) and not self.device:
            return run_sparse(S, X, recipe, rows, self.budget)
        S = self.tuned(S, X, len(recipe.coefficients) - 1)
        if out is None and self.is_direct(S, X, recipe, rows):
            return recipe(S, X.astype(S.dtype, copy=False), rows, overwrite=False)
        source, n = _as_source(X, S.dtype), S.shape[0]
        column_bytes = max(1, recipe.cells(n, rows) * S.dtype.itemsize)
        widest = min(source.shape[1] or 1, self._gpu_width(S, recipe, rows))
        if rows is not None:  # The result is small, so wide blocks would set the peak for little gain.
            widest = min(widest, max(NARROW // S.dtype.itemsize, 2 * LARGE // column_bytes))
        key = repr((recipe.coefficients, recipe.every_power)).encode()
        work = Work(recipe, key, rows, recipe.height(n, rows), column_bytes, widest, tiles=not self.device)
        with connected(self.client) as client:
            result = run_blocks(S, source, work, self.budget, client, out)
        return sp.csr_array(result) if out is None and sp.issparse(X) else result

    def tuned(self, S: Operator, X: Matrix, depth: int) -> Operator:
        """`Operator.for_hops`, where it serves and its copy of the matrix leaves room for the hops."""
        row_bytes = X.shape[1] * S.dtype.itemsize
        if not self._is_here or devices.is_tensor(X) or not S.repays_tuning(depth, X):
            return S
        size, hops = operator_bytes(S), 3 * X.shape[0] * row_bytes
        return S.for_hops(depth, X) if size < LARGE and self.fits(2 * size + hops) else S

    def is_direct(self, S: Operator, X: Matrix, recipe: Recipe, rows: Array | None = None) -> bool:
        """Whether dense features can be taken all at once, as they lie in memory."""
        if not isinstance(X, np.ndarray) or (self.client is not None and X.size):
            return False
        if self.budget.limit is not None and memory_map(X) is not None:
            return False
        n, width = X.shape
        copied = X.dtype != S.dtype or X.strides[1] != X.itemsize
        size = (recipe.cells(n, rows, overwrite=False) + n * copied) * width * S.dtype.itemsize
        if rows is not None and size > 2 * LARGE:
            return False
        if self.device and width > self._gpu_width(S, recipe, rows):
            return False
        return self.fits(size + (0 if rows is None else operator_bytes(S, rows)))

    def _gpu_width(self, S: Operator, recipe: Recipe, rows: Array | None) -> int:
        """The columns that fit on the GPU at once."""
        if not self.device:
            return 1 << 62
        if self.client is None:
            room = devices.gpu_room(self.device)
        else:
            with connected(self.client) as client:
                room = min(client.run(devices.gpu_room, self.device).values())
        here = self.device if self.client is None else None
        needed, column_bytes = devices.footprint(S, recipe.cells(S.shape[0], rows), rows, here)
        if room < needed + column_bytes:
            raise OverBudgetError(
                f"The graph and one column need {show_size(needed + column_bytes)} on {self.device}, "
                f"which has {show_size(room)} to spare. Free some, or leave the device out to use the CPU."
            )
        return int((room - needed) // column_bytes)


def _run_tensor(S: Operator, X: Matrix, recipe: Recipe, rows: Array | None, name: str) -> Matrix:
    def size() -> int:
        copied = not X.is_contiguous() or X.itemsize != S.dtype.itemsize or X.device != devices.find_gpu(name)
        cells = recipe.cells(len(X), rows, overwrite=False) + len(X) * copied
        once, column_bytes = devices.footprint(S, cells, rows, name)
        return int(once + X.shape[1] * column_bytes)

    return devices.or_refuse(partial(replace(recipe, device=name), S, X, rows, False), size, name)


def _as_source(X: Matrix, dtype: np.dtype) -> Source:
    source = as_source(X)
    if source.dtype == dtype:
        return source
    return Mapped(source, partial(_cast, dtype), np.empty((0, source.shape[1]), dtype))


def _cast(dtype: np.dtype, chunk: Matrix) -> Array:
    return streaming.as_dense(chunk).astype(dtype)


def _outside(X: Any) -> bool:
    return is_stored(X) or memory_map(X) is not None
