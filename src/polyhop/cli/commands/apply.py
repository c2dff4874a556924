"""`polyhop apply`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polyhop.cli import predictions
from polyhop.cli.predictions import DEFAULT_OUTPUT, Output, tell
from polyhop.cli.reading import Inputs, reads_inputs
from polyhop.cli.resources import Device, Memory, Scheduler, read_within, resources
from polyhop.cli.terminal import showing_progress
from polyhop.errors import InputError
from polyhop.files import check_outputs

if TYPE_CHECKING:
    from polyhop.models.base import NodeModel


@reads_inputs
def apply(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from predict --save.")],
    inputs: Inputs,
    out: Output = DEFAULT_OUTPUT,
    memory: Memory = None,
    scheduler: Scheduler = None,
    device: Device = None,
) -> None:
    """Predict with a saved model, on new nodes or another graph.

    The files are read as predict read its own, known labels included, unless an option says otherwise.
    """
    import pandas as pd

    from polyhop.io import check_table_name
    from polyhop.models.storage import load

    check_table_name(out)
    check_outputs([out], [model, *inputs.paths])
    estimator = load(model)
    plan = estimator.reading_
    columns = None if "columns" in plan.get("nodes", ()) else _columns(estimator)

    with showing_progress(), resources(memory, scheduler, device) as options:
        data = read_within(inputs, options, plan=plan, columns=columns, **_target(estimator, inputs))
        known = data.labels_in("train", "validation")
        predict = getattr(estimator.set_params(**options), "predict_proba", estimator.predict)
        found = predict(data.features, data.graph, known)
        table = pd.DataFrame(estimator._columns(found), copy=False)
        if hasattr(estimator, "unreached"):
            table["unreached"] = estimator.unreached(data.features, data.graph, known)
        notes = predictions.write_predictions(data, estimator, table, out)

    predictions.tell_inputs(data)
    tell("Model", estimator.description_)
    predictions.tell_test_score(data, estimator, found)
    tell("Wrote", str(out), *notes)


def _target(estimator: Any, inputs: Inputs) -> dict[str, Any]:
    """Labels are read as the kind that the model predicts."""
    if inputs.task not in (None, estimator.task_):
        raise InputError(
            f"The model was fitted with --task {estimator.task_}. Leave --task out, or fit again."
        )
    return {"task": estimator.task_, "classes": getattr(estimator, "classes_", None)}


def _columns(estimator: NodeModel) -> dict[str, str] | None:
    """The columns of a model whose plan lacks them, with their types; None if it was fitted on an array."""
    if estimator.encoder_ is None:
        return {}
    columns = estimator.encoder_.columns
    if columns.numeric is None:
        return None
    kinds = {"number": columns.numeric, "category": columns.levels, "text": columns.texts}
    return {name: kind for kind, names in kinds.items() for name in names}
