"""Sparse times dense on the CPU.

The product waits on memory, so the loop does little but ask for rows early and add them up in registers.
Numba can neither prefetch nor keep a vector in a register, so the innermost loop is written as LLVM IR.
Every width sums a column in the same order with the same operations: the result does not depend on the
threads, on the order of the rows, or on how the columns are cut into blocks.
"""

from functools import partial
from itertools import groupby
from types import SimpleNamespace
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
BATCH = 256
"""Rows handed to the inner loop at a time."""
LONG_ROW = 128
BLOCK = 32
"""A row of more than `LONG_ROW` entries is summed in blocks of this many, which add up in float64."""

_NO_ORDER = frozen(np.zeros(1, np.int32))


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
        order is not None,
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


def _keep_rolled(module: Any, back_edge: Any) -> None:
    """Forbid unrolling a loop: rows are short, and each loop for a remainder costs a mispredicted branch."""
    setting = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = loop, setting
    back_edge.set_metadata("llvm.loop", loop)


def _emit_rows(builder: Any, scalar: Any, size: int, lanes: int, count: int, given: Any) -> Any:
    """Emit the loops of `_sum_rows` for `count` vectors of `lanes` numbers of `size` bytes."""
    i32, i64, bits = ir.IntType(32), ir.IntType(64), ir.IntType(lanes)
    vector, byte_pointer = ir.VectorType(scalar, lanes), ir.IntType(8).as_pointer()

    def declare(name: str, result: Any, *inputs: Any) -> Any:
        return cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, inputs), name)

    def load(array: Any, at: Any) -> Any:
        return builder.load(builder.gep(array, [at]))

    def row_of(base: Any, step: Any, row: Any) -> Any:
        return builder.gep(base, [builder.mul(builder.zext(row, i64), step)])

    def vector_at(base: Any, offset: Any) -> Any:
        return builder.bitcast(builder.gep(base, [offset]), vector.as_pointer())

    def fetch(base: Any) -> None:
        for line in lines:
            address = builder.bitcast(builder.gep(base, [line]), byte_pointer)
            builder.call(prefetch, [address, i32(0), i32(3), i32(1)])

    multiply_add = declare(f"llvm.fmuladd.v{lanes}f{8 * size}", vector, vector, vector, vector)
    prefetch = declare("llvm.prefetch.p0", ir.VoidType(), byte_pointer, i32, i32, i32)
    # The last vector ends with the tile, overlapping the one before it, so that no width needs a mask.
    places = [i64(k * lanes) for k in range(count - 1)]
    places.append(builder.sub(given.width, i64(lanes)) if count > 1 else i64(0))
    lines = [i64(k) for k in range(0, (count - 1) * lanes + 1, LINE // size)]
    lines += [builder.sub(given.width, i64(1))] * (lanes > 1)
    sums = [cgutils.alloca_once(builder, vector) for _ in places]
    probe = cgutils.alloca_once_value(builder, vector(None))
    source, hinted, out = (
        builder.gep(base, [at])
        for base, at in ((given.X, given.column), (given.X, given.hint), (given.out, given.column))
    )

    with cgutils.for_range(builder, given.stop, start=given.start) as row:
        first, last = load(given.indptr, row.index), load(given.indptr, builder.add(row.index, i64(1)))
        last = builder.select(builder.icmp_signed(">", builder.sub(last, first), i64(LONG_ROW)), first, last)
        within = builder.icmp_signed("<=", builder.add(last, given.ahead), given.end)
        later = builder.gep(given.indices, [builder.select(within, given.ahead, i64(0))])
        moved = builder.zext(load(given.order, builder.select(given.ordered, row.index, i64(0))), i64)
        target = row_of(out, given.out_step, builder.select(given.ordered, moved, row.index))
        if count > 1:
            fetch(target)
        for total in sums:
            builder.store(vector(None), total)
        with cgutils.for_range(builder, last, start=first) as entry:
            fetch(row_of(hinted, given.step, load(later, entry.index)))
            value = load(given.values, builder.mul(entry.index, given.value_step))
            spread = builder.insert_element(vector(None), value, i32(0))
            spread = builder.shuffle_vector(spread, spread, ir.VectorType(i32, lanes)(None))
            neighbour = row_of(source, given.step, load(given.indices, entry.index))
            for place, total in zip(places, sums, strict=True):
                part = builder.load(vector_at(neighbour, place), align=size)
                builder.store(builder.call(multiply_add, [spread, part, builder.load(total)]), total)
            body = builder.block
        _keep_rolled(builder.module, body.terminator)
        check = builder.load(probe)  # Zero times a sum is zero, unless the sum is infinite or NaN.
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.load(total), vector_at(target, place), align=size)
            check = builder.call(multiply_add, [builder.load(total), vector(None), check])
        builder.store(check, probe)

    failed = builder.fcmp_unordered("uno", builder.load(probe), builder.load(probe))
    return builder.icmp_unsigned("==", builder.bitcast(failed, bits), bits(0))


@intrinsic  # type: ignore[untyped-decorator]
def _sum_rows(_: Any, source: Any, rows: Any, tile: Any) -> Any:
    """Multiply one tile of columns for some rows, and return whether the sums are finite.

    Each of the rows ``start:stop`` goes to ``out[order[row] if ordered else row]``; a long row gives zeros.
    The tile has ``width`` columns,
    from ``column``. Meanwhile the tile at column ``hint`` is prefetched for the entry ``ahead`` places on,
    unless that is past ``end``.
    """
    names = (
        "indices values value_step X step end",
        "indptr start stop order ordered out out_step",
        "column width hint ahead",
    )
    dtype = source[1].dtype
    size = dtype.bitwidth // 8
    full = VECTOR // size

    def shape(width: int) -> tuple[int, int]:
        lanes = min(full, 1 << width.bit_length() - 1)
        return lanes, -(-width // lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given, i64 = SimpleNamespace(), ir.IntType(64)
        for group, kinds, values in zip(names, signature.args, arguments, strict=True):
            for name, kind, value in zip(
                group.split(), kinds, cgutils.unpack_tuple(builder, values), strict=True
            ):
                is_array = isinstance(kind, types.Array)
                setattr(
                    given, name, context.make_array(kind)(context, builder, value).data if is_array else value
                )
        finite, done = cgutils.alloca_once(builder, ir.IntType(1)), builder.append_basic_block()
        switch = builder.switch(given.width, done)
        for (lanes, count), widths in groupby(range(1, TILE * full + 1), shape):
            builder.position_at_end(block := builder.append_basic_block())
            for width in widths:
                switch.add_case(i64(width), block)
            emit = partial(_emit_rows, builder, context.get_data_type(dtype), size, lanes, count)
            if (
                count == 1
            ):  # Every instruction counts in rows this narrow, so the usual steps get a loop of their own.
                steps = {"step": i64(lanes), "value_step": i64(1)}
                usual = [
                    builder.icmp_signed("==", getattr(given, name), step) for name, step in steps.items()
                ]
                with builder.if_then(builder.and_(*usual)):
                    builder.store(emit(SimpleNamespace(**vars(given) | steps)), finite)
                    builder.branch(done)
            builder.store(emit(given), finite)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(finite)

    return types.boolean(source, rows, tile), generate


@jit
def _sum_tiles(source: Any, rows: Any, width: int, size: int) -> bool:
    tiles = (width * size - 1) // (TILE * VECTOR) + 1
    tile = (width - 1) // tiles + 1
    finite = True
    for column in range(0, width, tile):
        # Ask for the next tile of the same rows or, on the last tile, for the rows that follow.
        hint = column + tile if column + tile < width else 0
        if tiles == 1:
            ahead = max(8, min(32, LINES_AHEAD * LINE // (width * size)))
        else:
            ahead = 0 if hint else rows[0][rows[2]] - rows[0][rows[1]]
        finite &= _sum_rows(source, rows, (column, min(tile, width - column), hint, ahead))
    return finite


@jit
def _multiply_rows(
    indptr: Array,
    indices: Array,
    values: Array,
    order: Array,
    ordered: bool,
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
    one = np.empty(1, X.dtype)
    one[0] = 1
    source = (indices, values if len(values) else one, min(len(values), 1), X, step, len(indices))
    batch = BATCH if width * X.itemsize <= TILE * VECTOR else 1
    bounds, parts = np.empty(batch + 1, np.int64), np.empty(batch * width, X.dtype)
    total = np.empty(width, np.float64)
    fixed_bounds = bounds if start >= 0 else indptr  # Takes the read-only type of indptr: one signature less.
    finite = True
    for low in range(start, stop, batch):
        high = min(low + batch, stop)
        finite &= _sum_tiles(source, (indptr, low, high, order, ordered, out, out_step), width, X.itemsize)
        row = _next_long(indptr, low, high)
        while row < high:  # The blocks of a long row are summed as if each were a row.
            for k in range(width):
                total[k] = 0
            first, end = indptr[row], indptr[row + 1]
            while first < end:
                count = min(batch, (end - first - 1) // BLOCK + 1)
                for block in range(count + 1):
                    bounds[block] = min(first + block * BLOCK, end)
                blocks = (fixed_bounds, np.int64(0), count, order, np.bool_(False), parts, width)
                _sum_tiles(source, blocks, width, X.itemsize)
                for block in range(count):
                    for k in range(width):
                        total[k] += parts[np.uint64(block * width + k)]
                first = bounds[count]
            at = np.uint64((order[row] if ordered else row) * out_step)
            for j in range(np.uint64(width)):
                out[at + j] = total[j]
                finite &= abs(out[at + j]) < np.inf
            row = _next_long(indptr, row + 1, high)
        for row in range(low, high if weight != 0 else low):
            target = order[row] if ordered else row
            at, added = np.uint64(target * out_step), np.uint64(target * addend_step)
            for j in range(np.uint64(width)):
                out[at + j] += weight * addend[added + j]
                finite &= abs(out[at + j]) < np.inf
    return finite


@jit
def _next_long(indptr: Array, row: int, stop: int) -> int:
    while row < stop and indptr[np.uint64(row + 1)] - indptr[np.uint64(row)] <= LONG_ROW:
        row += 1
    return row
