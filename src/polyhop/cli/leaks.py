"""What the commands do about leaks."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polyhop.cli.predictions import tell
from polyhop.errors import InputError, LeakWarning

if TYPE_CHECKING:
    from polyhop.dataset import Dataset
    from polyhop.models.leaks import Leak

KeepLeaks = Annotated[
    bool, typer.Option("--keep-leaks", help="Use columns that are known only where the label is.")
]


def unwarned() -> Any:
    """A context without the library's warning, for a command whose summary says the same."""
    return warnings.catch_warnings(action="ignore", category=LeakWarning)


def check_neighbors(data: Dataset, leaks: Sequence[Leak]) -> None:
    """Refuse a graph of nearest neighbours that a leak has shaped."""
    from polyhop.tables.wording import quoted

    for leak in (leak for leak in leaks if leak.dropped and data.plan.get("knn")):
        name = quoted(leak.column)
        remedy = (
            f"Add --ignore {name}" if data.plan["nodes"].get("columns") else "Remove it from the features"
        )
        raise InputError(
            f"The column {name} {leak.reason}, and --knn would carry that into the graph. {remedy}, or add "
            "--keep-leaks."
        )


def tell_leaks(leaks: Sequence[Leak]) -> None:
    """Say what was left out or is suspect, and which option changes that."""
    advice = {True: "--keep-leaks keeps such columns.", False: "--ignore COLUMN leaves one out."}
    tell("Leaks", *map(str, leaks), *dict.fromkeys(advice[leak.dropped] for leak in leaks))
