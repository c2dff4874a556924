"""How long work tells its caller where it is. The library never prints."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Callback = Callable[[str, int, int], None]

_callback: ContextVar[Callback | None] = ContextVar("progress", default=None)


@contextmanager
def on_progress(callback: Callback) -> Iterator[None]:
    """Within the block, call ``callback(stage, done, total)`` as long work advances."""
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)


def report(stage: str, done: int, total: int) -> None:
    """Tell the listener, if there is one, that `done` of `total` steps of `stage` are finished."""
    if callback := _callback.get():
        callback(stage, done, total)


def track(steps: Sequence[T], stage: str) -> Iterator[T]:
    """Yield `steps`, reporting each."""
    for done, step in enumerate(steps):
        report(stage, done, len(steps))
        yield step
    report(stage, len(steps), len(steps))


@contextmanager
def working(stage: str) -> Iterator[None]:
    """Report a block as a stage of one step."""
    report(stage, 0, 1)
    try:
        yield
    finally:
        report(stage, 1, 1)
