"""The one way in which polyhop compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def jit(function: F) -> F:
    """Compile `function` on first use: serial, free of the GIL, and cached on disk.

    Numba's own ``parallel=True`` can abort a process that uses threads or forks, so kernels take a range of
    rows and `polyhop.kernels.threads` runs them. The cache notices edits to the function's own file only.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No writable cache folder: compile in each process instead.
        compiled.enable_caching()
    return cast(F, compiled)
