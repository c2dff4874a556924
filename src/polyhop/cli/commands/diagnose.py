"""`polyhop diagnose`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyhop.cli.leaks import KeepLeaks, check_neighbors, unwarned
from polyhop.cli.predictions import Time, time_setting
from polyhop.cli.reading import Inputs, reads_inputs
from polyhop.files import check_outputs

if TYPE_CHECKING:
    from polyhop.diagnosis import Diagnosis
    from polyhop.diagnosis.what_if import Scenario


@reads_inputs
def diagnose(
    inputs: Inputs,
    report: Annotated[Path | None, typer.Option(metavar="HTML", help="Write a report with figures.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
    what_if: Annotated[
        bool | None,
        typer.Option(
            "--what-if/--no-what-if",
            help="Run again with edges missing or rewired, and with fewer labels. Default: with --report.",
            show_default=False,
        ),
    ] = None,
    max_depth: Annotated[int, typer.Option(metavar="K", help="The most hops to try.")] = 4,
    operator: Annotated[str, typer.Option(metavar="gcn|sym|rw|raw", help="The matrix of one hop.")] = "gcn",
    time: Time = None,
    keep_leaks: KeepLeaks = False,
    direction: Annotated[str, typer.Option(metavar="out|in", help="Directed: whose SNR is shown.")] = "out",
    seed: Annotated[int, typer.Option(metavar="N", help="For the folds and samples.")] = 0,
) -> None:
    """Say whether the graph helps to predict the labels, how many hops to use, and why."""
    from json import dumps

    from polyhop.cli.terminal import say, showing_progress
    from polyhop.diagnosis import diagnose_dataset
    from polyhop.report import write_report

    check_outputs([report], inputs.paths)
    with showing_progress(), unwarned():
        data = inputs.read()
        settings = time_setting(time) | {"keep_leaks": keep_leaks}
        result = diagnose_dataset(
            data, max_depth=max_depth, operator=operator, direction=direction, seed=seed, **settings
        )
        check_neighbors(data, result.audit.leaks)
        scenarios = result.what_if() if (report is not None if what_if is None else what_if) else []
        _ = result.model, result.worth  # Fitted here, while progress is shown.
        if report:
            write_report(report, result, scenarios, title=title(inputs), notes=data.notes)
    for note in (*data.notes, *result.notes):
        say(f"Note: {note}", stderr=True)
    if json:
        typer.echo(dumps(result.to_dict(scenarios), allow_nan=False))
    else:
        _show(result, scenarios)
    if report:
        say(f"Wrote {report}", stderr=True)


def title(inputs: Inputs) -> str:
    """What a report on these inputs is about."""
    files = ", ".join(path.name for path in inputs.edges or ())
    graph = f"the graph in {files}" if files else "the graph of nearest neighbours"
    return f"Does {graph} help to predict {', '.join(inputs.label or ['the labels'])}?"


def _show(result: Diagnosis, scenarios: Sequence[Scenario]) -> None:
    from polyhop.cli.terminal import say, show_table
    from polyhop.diagnosis import wording

    def table(grid: wording.Grid) -> None:
        if grid.rows and len(grid.header) > 1:
            say()
            show_table(*grid)

    say(wording.headline(result), style="bold")
    for line in wording.summary(result):
        say(line)
    for line in wording.warnings(result):
        say(f"Check: {line}", style="yellow")
    table(wording.worth_table(result))
    table(wording.depth_table(result))
    say()
    for line in wording.explanation(result):
        say(line)
    if result.has_snr:
        table(wording.noise_table(result))
    if result.has_snr and len(result.classes) > 2:
        table(wording.pair_table(result))
    table(wording.audit_table(result.audit))
    if result.model:
        say()
        say(wording.model_summary(result.model))
        table(wording.model_table(result.model))
    if scenarios:
        table(wording.what_if_table(result, scenarios))
