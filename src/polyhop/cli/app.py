"""The `polyhop` command."""

import gc
import io
import signal
import sys
from typing import Annotated

import typer

from polyhop.cli.commands import apply, demo, diagnose, predict, propagate, simulate, theory, verify
from polyhop.cli.terminal import say
from polyhop.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    demo.demo,
    predict.predict,
    apply.apply,
    diagnose.diagnose,
    propagate.propagate,
    simulate.simulate,
    theory.theory,
    verify.verify,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from polyhop import __version__

        say(f"polyhop {__version__}")
        raise typer.Exit


@app.callback()
def polyhop(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Label the nodes of a graph from a few known labels, and learn what the graph was worth."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn each failure that the user can mend into one message."""
    try:
        app(arguments, prog_name="polyhop")
    except (InputError, OSError, MemoryError) as error:
        say(f"Error: {_explain(error)}", style="red", stderr=True)
        sys.exit(1)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}. Free some, or set a limit with --memory."
    return str(error)


def run() -> None:
    """`main` as a whole process."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack the characters of a name in the data.
        sys.stdout.reconfigure(errors="backslashreplace")
    for stop in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(stop) == signal.SIG_DFL:  # Unwind, so that scratch files are removed.
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    gc.set_threshold(200_000)  # Collecting garbage among the imports, and at exit, only costs time.
    try:
        main()
    finally:
        gc.freeze()
