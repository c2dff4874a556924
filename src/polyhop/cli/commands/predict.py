"""`polyhop predict`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polyhop.cli import leaks, predictions
from polyhop.cli.commands.diagnose import title
from polyhop.cli.leaks import KeepLeaks
from polyhop.cli.predictions import DEFAULT_OUTPUT, Output, Time, tell
from polyhop.cli.reading import Inputs, reads_inputs
from polyhop.cli.resources import Device, Memory, Scheduler, read_within, resources
from polyhop.cli.terminal import showing_progress
from polyhop.errors import InputError, check_choice
from polyhop.files import check_outputs

if TYPE_CHECKING:
    from polyhop.dataset import Dataset

METRICS = "accuracy, balanced_accuracy, roc_auc, average_precision or log_loss"
SOURCES = 4
"""How many of the largest contributions the summary names."""


@reads_inputs
def predict(
    inputs: Inputs,
    out: Output = DEFAULT_OUTPUT,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the model, for apply.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report as HTML.")] = None,
    reasons: Annotated[
        int, typer.Option(metavar="N", min=0, max=50, help="Give each node its N main reasons.")
    ] = 0,
    suggest: Annotated[
        int, typer.Option(metavar="N", min=0, max=5000, help="Pick N nodes to label next.")
    ] = 0,
    model: Annotated[
        str, typer.Option(metavar="auto|linear", help="The most accurate, or the plain one.")
    ] = "auto",
    metric: Annotated[str | None, typer.Option(metavar="NAME", help=f"Auto model: {METRICS}.")] = None,
    time: Time = None,
    keep_leaks: KeepLeaks = False,
    depth: Annotated[
        int | None, typer.Option(metavar="K", help="Linear model: hops. Default: the best.")
    ] = None,
    operator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Linear model: gcn, sym, rw or raw.")
    ] = None,
    head: Annotated[str | None, typer.Option(metavar="NAME", help="Linear model: ridge or logistic.")] = None,
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Linear model: weigh classes equally.")
    ] = False,
    memory: Memory = None,
    scheduler: Scheduler = None,
    device: Device = None,
) -> None:
    """Predict a class, a number or tags for every node."""
    from polyhop.io import check_table_name
    from polyhop.models.wording import expectations
    from polyhop.tables.plan import ignoring
    from polyhop.tables.wording import counted, listed

    check_table_name(out)
    check_outputs([out, save, report], inputs.paths)
    linear = {
        "depth": depth,
        "operator": operator,
        "head": head,
        "class_weight": "balanced" if balanced else None,
    }
    settings = _settings(model, {"auto": {"metric": metric, "time": time}, "linear": linear})
    settings |= predictions.time_setting(time) | {"keep_leaks": keep_leaks}

    with showing_progress(), leaks.unwarned(), resources(memory, scheduler, device) as options:
        data = read_within(inputs, options)
        estimator = _fit(model, settings | options, data)
        leaks.check_neighbors(data, estimator.leaks_.found)
        found = estimator.transduction_ if data.task == "number" else estimator.label_distributions_
        table, expected = estimator.to_frame(reasons), expectations(estimator)
        if suggest:
            allowed = None if data.listed is None else dict.fromkeys(data.listed.tolist(), True)
            picked = estimator.suggest(suggest, among=allowed).tolist()
            ranks = table.index.map(dict(zip(picked, range(1, suggest + 1), strict=False))).astype("Int64")
            table = table.assign(novelty=estimator.novelty_, suggested=ranks)
        notes = predictions.write_predictions(data, estimator, table, out)
        if save:
            estimator.reading_ = ignoring(data.plan, estimator.leaks_.dropped)
            estimator.save(save)
        if report:
            from polyhop.report import write_prediction_report

            write_prediction_report(report, data, estimator, title(inputs))

    predictions.tell_inputs(data)
    leaks.tell_leaks(estimator.leaks_.found)
    tell("Model", estimator.description_, *(estimator.encoder_.notes if estimator.encoder_ else ()))
    tell("Time", *(estimator.clock_.notes if estimator.clock_ else ()))
    if shares := list(getattr(estimator, "contributions_", {}).items())[:SOURCES]:
        tell("Uses", ", ".join(f"{name} {share:.0%}" for name, share in shares))
    tell("Expect", *expected)
    predictions.tell_test_score(data, estimator, found)
    if doubted := estimator.contradicted_.tolist():
        tell(
            "Check",
            f"The model strongly contradicts {counted(len(doubted), 'known label')}: {listed(doubted, 5)}.",
        )
    if suggest and picked:
        tell("Label", f"Most worth labeling next, as the column 'suggested' ranks them: {listed(picked)}.")
    tell("Wrote", ", ".join(str(path) for path in (out, save, report) if path), *notes)


def _settings(model: str, settings: dict[str, dict[str, Any]]) -> dict[str, Any]:
    check_choice("--model", model, settings)
    given = {
        kind: {key: value for key, value in own.items() if value is not None}
        for kind, own in settings.items()
    }
    for kind, own in given.items():
        if own and kind != model:
            flag = next(iter(own)).replace("class_weight", "balanced")
            raise InputError(
                f"--{flag} is a setting of the {kind} model. Add --model {kind}, or leave it out."
            )
    return given[model]


def _fit(model: str, settings: dict[str, Any], data: Dataset) -> Any:
    """Fit on every label or, given a split, on its training rows, with its validation rows as judges."""
    import polyhop as ph

    if data.labels is None:
        raise InputError(
            "No labels were named. Give their column as --label COLUMN, or a file as --labels FILE."
        )
    validation = None if data.split is None or "validation" not in data.split else data.split == "validation"
    name = ("AutoPolyGNN" if model == "auto" else "PolyGNN") + "Regressor" * (data.task == "number")
    for key in settings.keys() - getattr(ph, name)().get_params():
        flag = key.replace("class_weight", "balanced")
        raise InputError(
            f"The labels are numbers, and --{flag} is for classes. Leave it out, or add --task class."
        )
    estimator = getattr(ph, name)(**settings)
    return estimator.fit(
        data.features, data.labels_in("train", "validation"), data.graph, validation=validation
    )
