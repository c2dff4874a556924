"""The one way in which polyhop compiles a function."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but a load does not import the whole compiler, and no fault in the cache is fatal.

    Numba has no public way to do either, so ``pyproject.toml`` admits only the releases that are tested.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # A damaged file can raise anything. Empty the index, so that it is written again.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # A full disk, or a damaged index that could not be replaced.
            super().save_overload(signature, compiled)


def jit(function: F) -> F:
    """Compile `function` on first use: serial, free of the GIL, and cached on disk.

    Numba's own ``parallel=True`` can abort a process that uses threads or forks, so kernels take a range of
    rows and `polyhop.kernels.threads` runs them. The cache notices edits to the function's own file only.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No writable cache folder: compile in each process instead.
        compiled._cache = _QuickCache(function)
    return cast(F, compiled)


def on_compile(callback: Callable[[bool], None]) -> AbstractContextManager[None]:
    """Within the block, call ``callback(True)`` when compiling starts, and with False when it ends."""

    class Listener(event.Listener):  # type: ignore[misc]
        depth = 0

        def on_start(self, _: object) -> None:
            self.depth += 1
            callback(True)

        def on_end(self, _: object) -> None:
            self.depth -= 1
            callback(self.depth > 0)

    return cast(AbstractContextManager[None], event.install_listener("numba:compile", Listener()))
