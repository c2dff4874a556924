"""`polyhop verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyhop.cli.block_model import ModelOptions, with_model_options
from polyhop.cli.terminal import say, showing_progress
from polyhop.errors import check_choice
from polyhop.files import atomic, check_outputs, making_folders

if TYPE_CHECKING:
    from polyhop.theory import Verification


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
    figures: Annotated[Path | None, typer.Option(help="Write the figures in this folder.")] = None,
    figure_format: Annotated[str, typer.Option(help="svg, pdf or png.")] = "svg",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the checks as a table.")
    ] = None,
) -> None:
    """Check the theorems by simulation, on a default block model or on yours.

    Exits with status 1 if a check fails or is inconclusive. Missing folders are made.
    """
    import polyhop.theory
    from polyhop.io.writing import check_table_name, write_table
    from polyhop.report import theory_figures
    from polyhop.report.figure import FORMATS

    check_choice("--figure-format", figure_format, FORMATS)
    files = (
        {name: figures / f"theory-{name}.{figure_format}" for name in theory_figures.PLOTS} if figures else {}
    )
    if output:
        check_table_name(output)
    with making_folders(outputs := [report, output, *files.values()]):
        check_outputs(outputs, [options.model])
        with showing_progress():
            csbm = options.build() if options.given else None
            result = polyhop.theory.verify(csbm, depth, graphs=graphs, max_nu=max_nu, seed=seed)
        _show(result)
        drawn = theory_figures.figures(result) if report or (figures and figure_format == "svg") else {}
        for name, path in files.items():
            if figure_format == "svg":  # As on the page, with a title for screen readers.
                with atomic(path) as scratch:
                    scratch.write_text(drawn[name], encoding="utf-8")
            else:
                theory_figures.plot_verification(result, name, path=path)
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


def _show(result: "Verification") -> None:
    from polyhop.report.theory_figures import CHECK_HEADER, check_rows

    say(f"Model: {result.csbm}, nu {result.csbm.nu:.4g}")
    for note in result.notes:
        say(note)
    line = "  {:>5}  {:>12}  {:>10}  {:>9}  {:>9}  {}".format
    for name, claim, rows in check_rows(result):
        say(f"\n{name}. {claim}", style="bold")
        say(line(*CHECK_HEADER), style="dim")
        for row in rows:
            say(line(*row), style={"fail": "red", "inconclusive": "yellow"}.get(row[-1]))
    say(f"\n{result.summary}", style="bold")
