"""Copies between arrays and a GPU.

The driver moves ordinary memory through a buffer of its own on one thread, far below the speed of the bus.
Here several threads do so, each through a small pinned buffer. They also convert the type and the layout.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from polyhop.kernels.threads import run_tasks, thread_count
from polyhop.types import Array

CHUNK = 2 << 20
"""Bytes in the buffer of a thread."""
THREADS = 8


def to_device(array: Array, dtype: np.dtype, device: Any) -> Any:
    """A contiguous copy of `array` on `device`."""
    tensor = torch.empty(array.shape, dtype=getattr(torch, dtype.name), device=device)
    _copy(array, tensor, up=True)
    return tensor


def to_host(tensor: Any) -> Array:
    """`tensor` as an array, which shares its memory only if that is the host's."""
    if not tensor.is_cuda:
        return np.asarray(tensor)
    array = np.empty(tensor.shape, f"f{tensor.itemsize}")
    _copy(array, tensor, up=False)
    return array


def _copy(array: Array, tensor: Any, up: bool) -> None:
    if not array.size:
        return
    n, step = len(array), max(1, CHUNK // tensor[0].nbytes)
    threads = min(thread_count(), THREADS, math.ceil(n / step))
    stream = torch.cuda.current_stream(tensor.device) if tensor.is_cuda else None

    def copy_part(part: int) -> None:
        first, last = n * part // threads, n * (part + 1) // threads
        with torch.cuda.stream(stream):  # Each thread has a current stream of its own.
            buffer = torch.empty_like(tensor[:step], device="cpu", pin_memory=tensor.is_cuda)
            for start in range(first, last, step):
                rows = slice(start, min(start + step, last))
                staged = buffer[: rows.stop - start]
                if up:
                    staged.numpy()[:] = array[rows]
                    tensor[rows].copy_(staged)
                else:
                    array[rows] = staged.copy_(tensor[rows]).numpy()

    run_tasks(copy_part, range(threads))
