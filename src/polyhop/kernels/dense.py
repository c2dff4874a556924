"""Sparse times dense on the CPU.

The product waits on memory, so the loop does little but ask for rows early and add them up in registers.
Numba can neither prefetch nor keep a vector in a register, so the innermost loop is written as LLVM IR.
Every width sums a column in the same order with the same operations: the result does not depend on the
threads, on the order of the rows, or on how the columns are cut into blocks.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.lib.stride_tricks import as_strided

from polyhop.kernels.csr import CSR, frozen
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import over_rows
from polyhop.types import Array

LINE = 64
"""Bytes in a cache line."""
VECTOR = 32
"""Bytes in a register."""
TILE = 16
"""Registers of sums. Wider rows are summed a tile at a time."""
LINES_AHEAD = 64
"""How far prefetching runs ahead of the sums."""
LONG_ROW = 128
BLOCK = 32
"""A row of more than `LONG_ROW` entries is summed in blocks of this many, which add up in float64."""

_NO_ORDER = frozen(np.empty(0, np.int32))


def empty(rows: int, width: int, dtype: np.dtype) -> Array:
    """An uninitialised matrix that starts on a cache line, so that its rows span as few as they can."""
    buffer = np.empty(rows * width + LINE // dtype.itemsize, dtype)
    skip = -buffer.ctypes.data % LINE // dtype.itemsize
    return buffer[skip : skip + rows * width].reshape(rows, width)


def multiply(
    matrix: CSR, order: Array | None, X: Array, out: Array, weight: float = 0, addend: Array | None = None
) -> bool:
    """Set ``out[order] = matrix @ X``, add ``weight * addend``, and return whether all of it is finite.

    The dense matrices share the dtype of ``matrix.values``, and each of their rows is contiguous.
    """
    if not out.size:
        return True
    width = X.shape[1]
    arguments = (
        *(matrix.indptr, matrix.indices, matrix.stored_values(X.dtype)),
        _NO_ORDER if order is None else frozen(order),
        *_flat(frozen(X)),
        *_flat(out),
        *_flat(frozen(X if addend is None else addend)),
        X.dtype.type(0 if addend is None else weight),
        width,
    )
    return all(over_rows(lambda *part: _multiply_rows(*arguments, *part), matrix.indptr, 8 + width // 4))


def _flat(X: Array) -> tuple[Array, int]:
    """The memory under `X` and the step between its rows: one compiled signature for any column block."""
    if X.flags.c_contiguous:
        return X.reshape(-1), X.shape[1]
    step = X.strides[0] // X.itemsize
    return as_strided(X, ((len(X) - 1) * step + X.shape[1],), (X.itemsize,)), step


def _emit_tile(builder: Any, scalar: Any, size: int, lanes: int, count: int, arguments: list[Any]) -> Any:
    """Emit the loop of `_sum_tile` for `count` vectors of `lanes` numbers of `size` bytes."""
    indices, values, value_step, X, step, first, last, column, width, ahead, end, hint, out, at = arguments
    i32, i64 = ir.IntType(32), ir.IntType(64)
    vector, byte_pointer = ir.VectorType(scalar, lanes), ir.IntType(8).as_pointer()

    def declare(name: str, result: Any, *inputs: Any) -> Any:
        return cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, inputs), name)

    def row_of(entry: Any, offset: Any) -> Any:
        node = builder.zext(builder.load(builder.gep(indices, [entry])), i64)
        return builder.gep(X, [builder.add(builder.mul(node, step), offset)])

    def vector_at(base: Any, offset: Any) -> Any:
        return builder.bitcast(builder.gep(base, [offset]), vector.as_pointer())

    multiply_add = declare(f"llvm.fmuladd.v{lanes}f{8 * size}", vector, vector, vector, vector)
    prefetch = declare("llvm.prefetch.p0", ir.VoidType(), byte_pointer, i32, i32, i32)
    # The last vector ends with the tile, overlapping the one before it, so that no width needs a mask.
    places = [i64(k * lanes) for k in range(count - 1)] + [builder.sub(width, i64(lanes))]
    lines = [i64(k) for k in range(0, (count - 1) * lanes + 1, LINE // size)]
    lines += [builder.sub(width, i64(1))] * (lanes > 1)
    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in places]

    with cgutils.for_range(builder, last, start=first) as loop:
        later = builder.add(loop.index, ahead)
        wanted = row_of(builder.select(builder.icmp_signed("<", later, end), later, loop.index), hint)
        for line in lines:
            address = builder.bitcast(builder.gep(wanted, [line]), byte_pointer)
            builder.call(prefetch, [address, i32(0), i32(3), i32(1)])
        value = builder.load(builder.gep(values, [builder.mul(loop.index, value_step)]))
        spread = builder.insert_element(vector(None), value, i32(0))
        spread = builder.shuffle_vector(spread, spread, ir.VectorType(i32, lanes)(None))
        row = row_of(loop.index, column)
        for place, total in zip(places, sums, strict=True):
            part = builder.load(vector_at(row, place), align=size)
            builder.store(builder.call(multiply_add, [spread, part, builder.load(total)]), total)

    probe = vector(None)  # Zero times a sum stays zero unless the sum is infinite or NaN.
    for place, total in zip(places, sums, strict=True):
        builder.store(builder.load(total), vector_at(builder.gep(out, [at]), place), align=size)
        probe = builder.call(multiply_add, [builder.load(total), vector(None), probe])
    bits = ir.IntType(lanes)
    return builder.icmp_unsigned(
        "==", builder.bitcast(builder.fcmp_unordered("uno", probe, probe), bits), bits(0)
    )


@intrinsic  # type: ignore[untyped-decorator]
def _sum_tile(_: Any, source: Any, task: Any, out: Any, at: Any) -> Any:
    """Set ``out[at:at + width]`` to the sum over entries ``first:last`` of value times a tile of a row of X.

    ``source`` is ``(indices, values, value_step, X, step)`` and ``task`` is ``(first, last, column, width,
    ahead, end, hint)``. The tile starts at ``column``. Meanwhile the tile at column ``hint`` of the entry
    ``ahead`` places on is prefetched, up to entry ``end``. Returns whether the sums are finite.
    """
    size = out.dtype.bitwidth // 8
    full = VECTOR // size
    shapes = [(1, 1)] + [(lanes, 2) for lanes in (2, 4) if lanes < full]
    shapes += [(full, count) for count in range(1, TILE + 1)]

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        parts = [
            *cgutils.unpack_tuple(builder, given[0]),
            *cgutils.unpack_tuple(builder, given[1]),
            *given[2:],
        ]
        arguments = [
            context.make_array(kind)(context, builder, part).data if isinstance(kind, types.Array) else part
            for kind, part in zip([*source, *task, out, at], parts, strict=True)
        ]
        finite, done = cgutils.alloca_once(builder, ir.IntType(1)), builder.append_basic_block()
        switch, taken = builder.switch(arguments[8], done), set[int]()
        for lanes, count in reversed(shapes):
            builder.position_at_end(block := builder.append_basic_block())
            widths = set(
                range(max(lanes, (count - 1) * lanes + 1) if lanes == full else lanes, count * lanes + 1)
            )
            for width in sorted(widths - taken):
                switch.add_case(ir.IntType(64)(width), block)
            taken |= widths
            scalar = context.get_data_type(out.dtype)
            builder.store(_emit_tile(builder, scalar, size, lanes, count, arguments), finite)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(finite)

    return types.boolean(source, task, out, at), generate


@jit
def _multiply_rows(
    indptr: Array,
    indices: Array,
    values: Array,
    order: Array,
    X: Array,
    step: int,
    out: Array,
    out_step: int,
    addend: Array,
    addend_step: int,
    weight: float,
    width: int,
    start: int,
    stop: int,
) -> bool:
    part, total, one = np.empty(width, X.dtype), np.empty(width, np.float64), np.empty(1, X.dtype)
    one[0] = 1
    source = (indices, values if len(values) else one, min(len(values), 1), X, step)
    tiles = (width * X.itemsize - 1) // (TILE * VECTOR) + 1
    tile = (width - 1) // tiles + 1
    distance = max(8, min(32, LINES_AHEAD * LINE // (tile * X.itemsize)))
    finite = True
    for row in range(start, stop):
        target = np.int64(order[row]) if len(order) else row
        first, end = indptr[row], indptr[row + 1]
        long = end - first > LONG_ROW
        if long:
            for k in range(width):
                total[k] = 0
        while True:
            last = min(first + BLOCK, end) if long else end
            column = 0
            while column < width:
                size = min(tile, width - column)
                # Ask for the next tile of the same rows or, after the last tile, for the rows that follow.
                hint = column + size if column + size < width else 0
                ahead = distance if tiles == 1 else 0 if hint else last - first
                task = (first, last, column, size, ahead, len(indices), hint)
                finite &= _sum_tile(
                    source, task, part if long else out, column + (0 if long else target * out_step)
                )
                column += size
            if long:
                for k in range(width):
                    total[k] += part[k]
            first = last
            if first == end:
                break
        if long or weight != 0:
            at, added = np.uint64(target * out_step), np.uint64(target * addend_step)
            for j in range(np.uint64(width)):
                if long:
                    out[at + j] = total[j]
                if weight != 0:
                    out[at + j] += weight * addend[added + j]
                finite &= abs(out[at + j]) < np.inf
    return finite
