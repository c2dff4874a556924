"""The operator on a GPU, and torch tensors in and out. torch is imported only where one is asked for."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from polyhop.errors import InputError, require
from polyhop.graph import NotFiniteError, Operator
from polyhop.graph.convert import is_a
from polyhop.scale.budget import FREE_SHARE
from polyhop.scale.tiles import TiledOperator, operator_bytes
from polyhop.types import Array, Matrix

EXTRA = "'.[gpu]' (in polyhop's source folder)"

_uploaded: WeakKeyDictionary[Operator, dict[str, DeviceOperator]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class DeviceOperator:
    """Stands in for an `Operator`, on tensors. The graph is uploaded once, and results stay there."""

    host: Operator
    device: Any

    @cached_property
    def _matrix(self) -> Any:
        from polyhop.kernels.gpu import DeviceMatrix

        return DeviceMatrix.upload(self.host.matrix, self.host.dtype, self.device)

    def take(self, rows: Array) -> DeviceOperator:
        return DeviceOperator(self.host.take(rows), self.device)

    def apply(self, X: Matrix, weight: float = 0, addend: Matrix = None, out: Matrix = None) -> Matrix:
        out = X.new_empty((self.host.shape[0], X.shape[1])) if out is None else out
        if not self._matrix.multiply(X, out, weight, addend):
            raise NotFiniteError(
                f"The propagated values overflow {self.host.dtype}. Use a normalised operator or fewer hops."
            )
        return out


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
    """The bytes that may be allocated on a GPU, counting those that torch holds unused."""
    import torch

    device = find_gpu(name)
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(FREE_SHARE * (torch.cuda.mem_get_info(device)[0] + unused))


def bytes_to_upload(S: Operator) -> int:
    """The device memory that `S` will take, with its schedule of rows."""
    return 0 if S in _uploaded else operator_bytes(S) + 16 * S.shape[0]


def upload(S: Operator | TiledOperator, X: Matrix, name: str) -> tuple[DeviceOperator, Any]:
    """`S` and `X` on a GPU. The operator stays there while it lives. A tensor there is not copied."""
    import torch

    device = find_gpu(name)
    S = S.tile(0, S.cuts[-1]) if isinstance(S, TiledOperator) else S
    copies = _uploaded.setdefault(S, {})
    if str(device) not in copies:
        # A twin, since a value that held its own key would never be dropped.
        copies[str(device)] = DeviceOperator(replace(S), device)
    dtype = getattr(torch, S.dtype.name)
    if is_tensor(X):
        return copies[str(device)], X.to(device, dtype).contiguous()
    with warnings.catch_warnings(action="ignore"):  # About a read-only array, which is only copied.
        return copies[str(device)], torch.from_numpy(np.ascontiguousarray(X)).to(device, dtype, copy=True)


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

    return torch.as_tensor(result, device=X.device) if is_tensor(X) else result.cpu().numpy()


def stack(tensors: list[Any]) -> Any:
    import torch

    return torch.cat(tensors)
