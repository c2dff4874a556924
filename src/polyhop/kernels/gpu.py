"""Sparse times dense on a GPU, as one Triton kernel.

Degrees are heavy-tailed, so a program for each row would leave most of the device waiting for the hubs.
Instead, rows are cut into segments of at most `SEGMENT` entries, and sorted by length: a program sums a few
segments of nearly one length, side by side. The segments of a long row go to a scratch matrix, which the same
kernel then sums in turn. No atomic operation is used, so the result is the same in every run, and a hub is
summed as a tree, which keeps it accurate.
"""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from polyhop.kernels.csr import CSR
from polyhop.kernels.segments import Level, schedule
from polyhop.kernels.transfers import to_device
from polyhop.types import Array

UNROLL = 4
"""Entries of each segment that are loaded before any is added."""
ROW_BYTES = 256
"""The widest strip of columns for one program. Strips run in turn, so the cache holds more rows of each."""
PROGRAM_BYTES = 2048
"""Sums in one program: 16 bytes, one load, for each thread of its four warps."""


@triton.jit(do_not_specialize=["n_segments"])  # type: ignore[untyped-decorator]
def _sum_segments(  # type: ignore[no-untyped-def]
    starts,
    lengths,
    targets,
    n_segments,
    indices,
    values,
    X,
    out,
    partial,
    addend,
    weight,
    finite,
    width,
    GATHER: tl.constexpr,
    VALUED: tl.constexpr,
    ADD: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    UNROLL: tl.constexpr,
    ALIGN: tl.constexpr,
):
    """Sum `ROWS` segments over a strip of columns. A negative target ``t`` is row ``~t`` of `partial`."""
    width = width // ALIGN * ALIGN  # No change, but the compiler learns that it may load whole vectors.
    groups = tl.cdiv(n_segments, ROWS)
    segment = (tl.program_id(0) % groups).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    column = tl.program_id(0) // groups * COLUMNS + tl.arange(0, COLUMNS)
    real, inside = segment < n_segments, (column < width)[None, :]
    start = tl.load(starts + segment, mask=real, other=0)
    length = tl.load(lengths + segment, mask=real, other=0)

    total = tl.zeros((ROWS, COLUMNS), X.dtype.element_ty)
    for first in range(0, tl.max(length, 0), UNROLL):
        for k in tl.static_range(UNROLL):
            live, entry = first + k < length, start + first + k
            node = tl.load(indices + entry, mask=live, other=0).to(tl.int64) if GATHER else entry
            rows = tl.load(
                X + node[:, None] * width + column[None, :], mask=live[:, None] & inside, other=0.0
            )
            if VALUED:
                rows *= tl.load(values + entry, mask=live, other=0.0)[:, None]
            total += rows

    target = tl.load(targets + segment, mask=real, other=0).to(tl.int64)
    whole = target >= 0
    place = tl.where(whole, target, -1 - target)[:, None] * width + column[None, :]
    final = (real & whole)[:, None] & inside
    if ADD:
        total += tl.load(weight) * tl.load(addend + place, mask=final, other=0.0)
    tl.store(out + place, total, mask=final)
    tl.store(partial + place, total, mask=(real & ~whole)[:, None] & inside)
    tl.store(finite, 0, mask=tl.min(tl.where(tl.abs(total) < float("inf"), 1, 0)) == 0)


def tiling(width: int, itemsize: int) -> dict[str, int]:
    """The shape of a program's sums, and the numbers in the widest load that every row is aligned for."""
    columns = min(triton.next_power_of_2(width), ROW_BYTES // itemsize)
    rows = min(PROGRAM_BYTES // itemsize // columns, 128)
    return {"ROWS": rows, "COLUMNS": columns, "UNROLL": UNROLL, "ALIGN": min(width & -width, 16 // itemsize)}


@dataclass(frozen=True)
class DeviceMatrix:
    """A sparse matrix on a device, with its schedule."""

    n_rows: int
    indices: Any
    values: Any
    levels: list[Level]

    @classmethod
    def upload(cls, matrix: CSR, order: Array | None, dtype: np.dtype, device: Any) -> DeviceMatrix:
        """`matrix`, with its rows to be computed in `order`."""

        def put(array: Array) -> Any:
            return to_device(array, array.dtype, device)

        values = None if matrix.values is None else to_device(matrix.values, dtype, device)
        levels = [
            Level(put(level.starts), put(level.lengths), put(level.targets), level.n_partial)
            for level in schedule(matrix.indptr, order)
        ]
        return cls(matrix.n_rows, put(matrix.indices), values, levels)

    def multiply(self, X: Any, out: Any, finite: Any, weight: float = 0, addend: Any = None) -> None:
        """Queue ``out = self @ X + weight * addend``, all contiguous. Clear `finite` unless the result is."""
        if not out.numel():
            return
        width, shape = X.shape[1], tiling(X.shape[1], X.itemsize)
        # In a tensor, since Triton would pass a Python number as float32. X stands in for what is not read.
        scale, addend = (X.new_full((1,), weight), addend) if weight else (X, X)
        with torch.cuda.device(X.device) if X.is_cuda else nullcontext():
            for depth, level in enumerate(self.levels):
                partial, count = X.new_empty((max(level.n_partial, 1), width)), len(level.starts)
                programs = triton.cdiv(count, shape["ROWS"]) * triton.cdiv(width, shape["COLUMNS"])
                _sum_segments[(programs,)](
                    *(level.starts, level.lengths, level.targets, count),
                    *(self.indices, X if self.values is None else self.values),
                    *(X, out, partial, addend, scale, finite, width),
                    GATHER=depth == 0,
                    VALUED=depth == 0 and self.values is not None,
                    ADD=bool(weight),
                    **shape,
                )
                X = partial
