"""What the commands show: text that stays text, tables, and progress."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from polyhop.progress import on_progress

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def console(stderr: bool = False) -> Console:
    """A console that reads no markup in what it prints."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def plain(text: object) -> str:
    """Spell out control characters, so that names from the data cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(text: str = "", style: str | None = None, stderr: bool = False) -> None:
    """Print a line."""
    console(stderr).print(plain(text), style=style, soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """Print a table; the columns named in `right` are aligned right."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(plain(name), justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console().print(table)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draw the library's progress on standard error, if that is a terminal, and leave nothing behind."""
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    screen = console(stderr=True)
    if not screen.is_terminal:
        yield
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=screen, transient=True)
    running: dict[str, TaskID] = {}

    def draw(stage: str, done: int, total: int) -> None:
        if done < total:
            if stage not in running:
                running[stage] = bars.add_task(plain(stage), total=total if total > 1 else None)
            bars.update(running[stage], completed=done)
        elif stage in running:
            bars.remove_task(running.pop(stage))

    from polyhop.kernels.jit import on_compile

    with bars, on_progress(draw), on_compile(lambda busy: draw("Compiling, on first use only", not busy, 1)):
        yield
