"""The operator on a GPU, and torch tensors in and out. torch is imported only where one is asked for."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from polyhop.errors import InputError, require
from polyhop.graph import NotFiniteError, Operator
from polyhop.graph.convert import is_a
from polyhop.graph.schedule import community_order, waits_on_memory
from polyhop.kernels import segments
from polyhop.scale.budget import FREE_SHARE, OverBudgetError, show_size
from polyhop.scale.tiles import TiledOperator, operator_bytes
from polyhop.types import Array, Matrix

EXTRA = "'.[gpu]' (in polyhop's source folder)"

_uploaded: WeakKeyDictionary[Operator, dict[Any, Any]] = WeakKeyDictionary()
"""The `DeviceMatrix` of each operator, by device."""


@dataclass(frozen=True, eq=False)
class DeviceOperator:
    """Stands in for an `Operator` during one call, on tensors. Hops are queued; `check` waits for them."""

    matrix: Any
    finite: Any
    """One number on the device, which a hop clears if any of its sums is not finite."""
    rows: Array | None = None

    def take(self, rows: Array) -> DeviceOperator:
        """A whole hop takes less time than scheduling some of its rows, so they are picked afterwards."""
        return replace(self, rows=rows)

    def apply(self, X: Matrix, weight: float = 0, addend: Matrix = None, out: Matrix = None) -> Matrix:
        out = X.new_empty((self.matrix.n_rows, X.shape[1])) if out is None else out
        if self.rows is None:
            self.matrix.multiply(X, out, self.finite, weight, addend)
            return out
        self.matrix.multiply(X, out, self.finite.clone())  # The other rows may overflow.
        out = out[self.rows]
        if out.numel():
            out = out.add_(addend, alpha=weight) if weight else out
            self.finite.mul_(out.amin().isfinite() & out.amax().isfinite())
        return out

    def check(self, dtype: np.dtype) -> None:
        if not self.finite.item():
            raise NotFiniteError(
                f"The propagated values overflow {dtype}. Use a normalised operator or fewer hops."
            )


def check_device(device: object) -> str | None:
    """The name of a GPU, or None for the CPU."""
    name = "cpu" if device is None else str(device)
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (name == kind or index.isdecimal())):
        raise InputError(f"device must be cpu, cuda, or one GPU such as cuda:1; got {device!r}.")
    return None if name == "cpu" else name


def find_gpu(name: str) -> Any:
    """The torch device of that name, or a refusal. Nothing falls back to the CPU."""
    torch = require("torch", EXTRA)
    device, count = torch.device(name), torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (device.index or 0) >= count:
        found = f"only {count}" if count else "no GPU"
        build = "" if torch.version.cuda else f", and torch {torch.__version__} is built without CUDA"
        raise InputError(
            f"The device {name} was asked for, but torch finds {found}{build}. "
            "Check the driver with nvidia-smi, or leave the device out to use the CPU."
        )
    require("triton", EXTRA)
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


def gpu_room(name: str) -> int:
    """The bytes that may be allocated on a GPU, counting those that torch holds unused, within its limit."""
    import torch

    device = find_gpu(name)
    (free, total), used = torch.cuda.mem_get_info(device), torch.cuda.memory_allocated(device)
    allowed = torch.cuda.get_per_process_memory_fraction(device) * total
    return int(FREE_SHARE * max(0, min(free + torch.cuda.memory_reserved(device), allowed) - used))


def footprint(S: Operator, cells: int, rows: Array | None, name: str | None) -> tuple[int, int]:
    """The bytes that a job of `cells` numbers a column adds to a GPU: once, and for each of its columns.

    `name` is the GPU if it is this process's, which may hold `S` already.
    """
    if name and (matrix := _uploaded.get(S, {}).get(find_gpu(name))):
        once, scratch = 0, sum(level.n_partial for level in matrix.levels)
    else:
        count, scratch = segments.count(S.matrix.indptr)
        once = operator_bytes(S) - S.matrix.indptr.nbytes + segments.SEGMENT_BYTES * count
    if rows is not None:
        once, scratch = once + 8 * len(rows), scratch + S.shape[0]
    return once, max(1, (cells + scratch) * S.dtype.itemsize)


def or_refuse(job: Callable[[], Matrix], size: Callable[[], int], name: str) -> Matrix:
    """``job()`` on a tensor, refused if its `size` does not fit. Trying is quicker than asking for room."""
    import torch

    with suppress(torch.OutOfMemoryError):
        return job()
    raise OverBudgetError(
        f"Propagating this tensor needs {show_size(size())} more on {name}, which has "
        f"{show_size(gpu_room(name) / FREE_SHARE)} free. Free some, or pass X.cpu() with device={name!r}, "
        "which goes in blocks of columns."
    )


def upload(S: Operator | TiledOperator, X: Matrix, name: str) -> tuple[DeviceOperator, Any]:
    """`S` and `X` on a GPU. The operator stays there while it lives. A tensor there is not copied."""
    device = find_gpu(name)  # First, since it says how to install what is imported next.
    import torch

    from polyhop.kernels import gpu, transfers

    S = S.tile(0, S.cuts[-1]) if isinstance(S, TiledOperator) else S
    copies = _uploaded.setdefault(S, {})
    if device not in copies:
        spread = S.shape[0] == S.shape[1] and waits_on_memory(S.matrix, gpu.ROW_BYTES)
        order = community_order(S.matrix) if spread else None
        copies[device] = gpu.DeviceMatrix.upload(S.matrix, order, S.dtype, device)
    if is_tensor(X):
        X = X.to(device, getattr(torch, S.dtype.name)).contiguous()
    else:
        X = transfers.to_device(X, S.dtype, device)
    return DeviceOperator(copies[device], X.new_ones(1, dtype=torch.int32)), X


def is_tensor(X: object) -> bool:
    return is_a(X, "torch", "Tensor")


def on_gpu(X: Any) -> bool:
    return is_tensor(X) and X.is_cuda


def check_tensor(X: Any) -> Any:
    """A tensor as float32, if that holds it, or float64."""
    import torch

    if X.layout != torch.strided or X.is_complex() or X.ndim not in (1, 2):
        raise InputError(
            f"A tensor of features must be a dense, real matrix; got {X.layout} {X.dtype} {X.shape}."
        )
    if X.requires_grad and torch.is_grad_enabled():
        raise InputError("No gradient flows through polyhop's propagation. Pass X.detach().")
    return X.detach().to(torch.float32 if X.is_floating_point() and X.itemsize <= 4 else torch.float64)


def like(result: Matrix, X: Matrix) -> Matrix:
    """`result` as a tensor on the device of `X` if that is a tensor, and as an array otherwise."""
    import torch

    from polyhop.kernels.transfers import to_host

    if is_tensor(result) and not on_gpu(X):
        result = to_host(result)
    return torch.as_tensor(result, device=X.device) if is_tensor(X) else result


def stack(tensors: list[Any]) -> Any:
    import torch

    return torch.cat(tensors)
