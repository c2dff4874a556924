"""The `polyhop` command."""

import importlib
import pkgutil
import sys

import typer

from polyhop.cli import commands
from polyhop.errors import InputError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for module in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name))


@app.callback()
def polyhop() -> None:
    """Label the nodes of a graph from a few known labels, and learn what the graph was worth."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn each failure that the user can mend into one message."""
    try:
        app(arguments, prog_name="polyhop")
    except (InputError, OSError, MemoryError) as error:
        from polyhop.cli.terminal import say

        say(f"Error: {error}", style="red", stderr=True)
        sys.exit(1)
