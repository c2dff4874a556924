"""`polyhop verify`."""

from pathlib import Path
from typing import Annotated

import typer

from polyhop.cli.block_model import ModelOptions, with_model_options
from polyhop.cli.terminal import say, showing_progress
from polyhop.errors import InputError
from polyhop.files import atomic, check_outputs


@with_model_options
def verify(
    options: ModelOptions,
    depth: Annotated[int, typer.Option(help="The largest depth, up to 4.")] = 4,
    graphs: Annotated[int, typer.Option(help="Samples at the largest degree.")] = 20,
    max_nu: Annotated[
        float, typer.Option(help="The largest degree scale. Time grows with its square.")
    ] = 1280,
    seed: Annotated[int, typer.Option(help="For the samples.")] = 0,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page with the figures.")] = None,
    figures: Annotated[Path | None, typer.Option(help="Write the figures as SVG in this folder.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the checks as a table.")
    ] = None,
) -> None:
    """Check the theorems by simulation, on a default block model or on yours.

    Exits with status 1 if a check fails.
    """
    import polyhop.theory
    from polyhop.io.writing import check_table_name, write_table
    from polyhop.report import theory_figures

    if figures and not figures.is_dir():
        raise InputError(f"The folder {figures} does not exist. Create it, or write elsewhere.")
    files = {name: figures / f"theory-{name}.svg" for name in theory_figures.PLOTS} if figures else {}
    check_outputs([report, output, *files.values()], [options.model])
    if output:
        check_table_name(output)
    with showing_progress():
        csbm = options.build() if options.given else None
        result = polyhop.theory.verify(csbm, depth, graphs=graphs, max_nu=max_nu, seed=seed)

    say(f"Model: {result.csbm}, nu {result.csbm.nu:.4g}")
    for note in result.notes:
        say(note)
    line = "  {:>5}  {:>12}  {:>10}  {}".format
    for name, claim, rows in theory_figures.check_rows(result):
        say(f"\n{name}. {claim}", style="bold")
        say(line(*theory_figures.CHECK_HEADER), style="dim")
        for row in rows:
            say(line(*row), style="red" if row[-1] == "fail" else None)
    say(f"\n{result.summary}", style="bold")

    drawn = theory_figures.figures(result) if report or figures else {}
    for name, path in files.items():
        with atomic(path) as scratch:
            scratch.write_text(drawn[name], encoding="utf-8")
    if report:
        theory_figures.page(result, drawn).write(report)
    if output:
        write_table(result.checks, output)
    if written := [str(path) for path in (report, output, figures) if path]:
        say(f"Wrote {', '.join(written)}")
    else:
        say("To see the figures, add --report verify.html")
    if not result.passed:
        raise typer.Exit(1)
