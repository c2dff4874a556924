"""`polyhop demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from polyhop.cli.commands.predict import predict
from polyhop.cli.reading import Inputs
from polyhop.cli.terminal import say, showing_progress


def demo(
    folder: Annotated[Path, typer.Argument(help="Where the example tables go.")] = Path("polyhop-demo"),
) -> None:
    """Generate example tables, and run predict on them."""
    from polyhop.cli.example import example_tables
    from polyhop.io import write_table

    folder.mkdir(parents=True, exist_ok=True)
    with showing_progress():
        for name, table in example_tables().items():
            if not (path := folder / f"{name}.csv").exists():  # Tables that are there may have been edited.
                write_table(table, path)

    links = [folder / "calls.csv", folder / "addresses.csv"]
    accounts, out = folder / "accounts.csv", folder / "predictions.csv"
    shared = shlex.join([*map(str, links), "--nodes", str(accounts), "--label", "segment"])
    say(f"$ polyhop predict {shared} -o {shlex.quote(str(out))}", style="bold")
    predict(**vars(Inputs(links, accounts, ["segment"])), out=out)
    say("\nRun that command on your own tables. To see what the graph was worth:")
    say(f"$ polyhop diagnose {shared} --report report.html", style="bold")
