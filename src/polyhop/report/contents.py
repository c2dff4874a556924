"""What the report holds, in order: first what a decision needs, and then what explains it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polyhop.dataset import Dataset
from polyhop.diagnosis import Diagnosis, diagnose_dataset, wording
from polyhop.diagnosis.verdict import HELPS
from polyhop.diagnosis.what_if import Scenario
from polyhop.graph.ids import as_ids, locate
from polyhop.models.answers import Answers
from polyhop.report import diagnosis, opening, quality, reasons
from polyhop.report.page import Page, Section
from polyhop.types import Array, StrPath


def write_report(
    path: StrPath,
    result: Diagnosis,
    what_if: Sequence[Scenario] = (),
    *,
    title: str = "Does the graph help?",
    notes: Sequence[str] = (),
    model: Answers | None = None,
) -> None:
    """Write `result` as one HTML file that needs no network.

    Parameters
    ----------
    path : path
    result : Diagnosis
    what_if : sequence of Scenario, optional
        What ``result.what_if()`` returned.
    title : str
    notes : sequence of str
        Sentences on how the data were read, shown last.
    model : estimator, optional
        One that was fitted on the same data. The page then leads with its estimate, errors and reasons.
    """
    if model is None:
        _on_diagnosis(result, what_if, title, notes).write(path)
    else:
        _on_model(result, what_if, title, notes, model, None).write(path)


def write_prediction_report(path: StrPath, data: Dataset, model: Answers, title: str) -> None:
    """Diagnose `data`, and write the report on the `model` that was fitted on it."""
    settings = {name: getattr(model, name) for name in ("time", "seed", "keep_leaks") if hasattr(model, name)}
    _on_model(diagnose_dataset(data, **settings), (), title, data.notes, model, data.listed).write(path)


def _on_diagnosis(result: Diagnosis, what_if: Sequence[Scenario], title: str, notes: Sequence[str]) -> Page:
    sections = [
        *opening.comparison(result),
        *diagnosis.worth(result),
        *reasons.leaks(result.audit.leaks),
        *diagnosis.scores(result, what_if),
        *diagnosis.structure(result),
        *_notes([*notes, *result.notes]),
    ]
    return Page(
        title,
        wording.headline(result),
        wording.summary(result),
        sections,
        tone="good" if result.verdict == HELPS else "neutral",
        facts=_facts(result),
        warnings=[str(leak) for leak in result.audit.leaks if not leak.dropped],
    )


def _on_model(
    result: Diagnosis,
    what_if: Sequence[Scenario],
    title: str,
    notes: Sequence[str],
    model: Answers,
    listed: Any,
) -> Page:
    """Labels that cannot speak for the other nodes give no verdict either, and no score of any kind."""
    nodes, speaks = _to_predict(model, listed), model.estimate_.speaks
    untrue = () if model._fitted.held.timed and speaks else wording.time_notes(result)
    sections = [
        *opening.expectation(model),
        *quality.sections(model, nodes),
        reasons.top_nodes(model, nodes),
        *reasons.importance(model),
        *(diagnosis.worth(result) if speaks else ()),
        *reasons.leaks(model.leaks_.found),
        *reasons.contradictions(model),
        *(diagnosis.scores(result, what_if, [opening.bridge(result, model)]) if speaks else ()),
        *diagnosis.structure(result),
        *_notes([*notes, *(note for note in result.notes if note not in untrue)]),
    ]
    return Page(
        title,
        wording.verdict(result) if speaks else "These labels cannot tell how good the predictions are.",
        opening.summary(result, model),
        sections,
        tone="bad" if not speaks else "good" if result.verdict == HELPS else "neutral",
        facts=_facts(result),
        warnings=opening.warnings(result, model),
    )


def _to_predict(model: Answers, listed: Any) -> Array:
    """The positions of the `listed` nodes whose labels the model was not given, or of all if it had all."""
    graph = model._fitted.problem.given
    nodes = np.arange(graph.n_nodes) if listed is None else locate(graph.nodes, as_ids(listed, "nodes"))[0]
    unlabeled = np.setdiff1d(nodes, quality.known(model).rows)
    return unlabeled if len(unlabeled) else nodes


def _facts(result: Diagnosis) -> list[tuple[str, str]]:
    audit = result.audit
    counts = {"Nodes": audit.n_nodes, "Edges": audit.n_edges, "Labeled": audit.n_labeled}
    if len(result.classes):
        counts["Tags" if result.task == "tags" else "Classes"] = len(result.classes)
    return [(name, f"{count:,}") for name, count in counts.items()]


def _notes(notes: Sequence[str]) -> list[Section]:
    return [Section("Notes on the input", notes)] if notes else []
