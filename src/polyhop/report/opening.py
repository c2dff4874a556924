"""The top of the report: the score, what it compares with, and how it relates to the verdict.

A model's estimate and a diagnosis are two measurements. Wherever they can differ, these sentences say why.
"""

from collections.abc import Iterator

import numpy as np

from polyhop.diagnosis import Diagnosis, wording
from polyhop.diagnosis.verdict import HELPS, TOO_FEW
from polyhop.models.answers import Answers
from polyhop.models.auto.estimator import AutoPolyGNN, AutoPolyGNNRegressor
from polyhop.models.scores import metric_name
from polyhop.models.wording import expectations
from polyhop.report.page import Bar, Section, Table

MEANINGS = {
    "accuracy": "Accuracy is the share of the nodes that get the right class.",
    "balanced accuracy": "Balanced accuracy is the share that get the right class, averaged over classes.",
    "average precision": "Average precision judges a ranked list: it is the share of hits down to each hit, "
    "on average. It is 1 if all the hits come first.",
    "ROC AUC": "ROC AUC is the chance that a node of a class ranks above a node outside it. With a rare "
    "class, it can be near 1 while most flags are false.",
    "R²": "R² is the share of the variance that the predictions explain: 1 if they are exact, "
    "and 0 for the mean.",
    "log loss": "Log loss is the surprise at the true label, on average. Lower is better.",
}


def comparison(result: Diagnosis) -> Iterator[Section]:
    """The score of a diagnosis beside its baselines."""
    if result.metric:
        own = {"features alone": result.depths[0].score.value} if result.has_features else {}
        scores = {"with the graph": result.score.value, **own, "guessing": result.chance}
        yield Section(
            "With the graph and without", [MEANINGS[result.metric]], table=_bars(result.metric, scores)
        )


def expectation(model: Answers) -> Iterator[Section]:
    """The estimate of a model beside its baselines, and how it was measured."""
    found, fitted, described = model.estimate_, model._fitted, f"Model: {model.description_}."
    if not found.speaks:
        yield Section("The model", [described])
        return
    metric, labels = metric_name(found.metric), wording.counted(found.count, "label")
    source = f"The estimate comes from {labels}, each hidden from the fit that predicted it."
    if fitted.validation:
        source = f"The estimate comes from {labels} of the validation set."
    elif fitted.held.timed:
        source = f"The estimate is a backtest on {labels} of the latest periods, predicted from older ones."
    scores = {"this model": found.value, **dict(reversed(model.baselines_.items()))}
    yield Section("What to expect", [f"{MEANINGS[metric]} {source}", described], table=_bars(metric, scores))


def summary(result: Diagnosis, model: Answers) -> list[str]:
    """The estimate, and then the test behind the verdict."""
    first, *others = expectations(model)
    lines = [" ".join([f"Expect {first.removesuffix('.')}.", *others])]
    if not model.estimate_.speaks:
        return lines
    if result.verdict == TOO_FEW:
        return lines + wording.summary(result)
    if ways := _differences(result, model):
        test = f"The verdict rests on a separate test, which {' and '.join(ways)}. There, the graph changes"
    else:
        test = "On the same labels, the graph changes"
    verdict = [f"{test} {result.metric} by {wording.change(result)}.", *wording.doubt(result)]
    if result.verdict == HELPS and _lead(model) <= 0:
        verdict.append("This model's own estimate does not show that gain.")
    elif result.verdict != HELPS and _lead(model) > 0:
        verdict.append("So the test does not confirm this model's lead, which may be luck.")
    return [*lines, " ".join(verdict)]


def bridge(result: Diagnosis, model: Answers) -> str:
    """How the score of the diagnosis relates to the estimate. With too few labels, it has none."""
    if result.metric is None:
        return ""
    score = f"{result.metric} of {result.score.value:{wording.score_form(result)}}"
    if ways := _differences(result, model):
        return (
            f"These scores come from the test behind the verdict, which {' and '.join(ways)}. So its {score} "
            "is not the estimate at the top, which is the one to plan with."
            + f" {MEANINGS[result.metric]}"
            * (result.metric != metric_name(model.estimate_.metric))
        )
    return f"The last row, with its {score}, is the estimate at the top. The others limit the same model."


def warnings(result: Diagnosis, model: Answers) -> list[str]:
    """What could make the estimate too high."""
    lines = [str(leak) for leak in model.leaks_.found if not leak.dropped]
    if _ignores_time(result, model) and model.estimate_.speaks:
        lines.append(
            "The nodes are ordered in time, and this model ignores that, so its estimate may be too high for "
            "newer nodes. The default model learns from older labels only."
        )
    return lines


def _differences(result: Diagnosis, model: Answers) -> list[str]:
    """The ways in which the diagnosis measures something else than the estimate does."""
    found = model.estimate_
    ways = {
        "runs the default model in place of this one": not isinstance(
            model, AutoPolyGNN | AutoPolyGNNRegressor
        ),
        "holds out training and validation labels alike": bool(model._fitted.validation),
        "is a backtest": _ignores_time(result, model),
        f"measures {result.metric} in place of {metric_name(found.metric)}": result.metric
        != metric_name(found.metric),
    }
    if named := [way for way, holds in ways.items() if holds]:
        return named
    if not np.isclose(found.value, result.score.value, rtol=0, atol=1e-4):
        return ["fits and scores the model anew"]
    return [] if abs(_lead(model) - result.gain.value) < 1e-4 else ["measures the baseline anew"]


def _ignores_time(result: Diagnosis, model: Answers) -> bool:
    return bool(wording.time_notes(result)) and model._fitted.problem.cutoffs is None


def _lead(model: Answers) -> float:
    """How much better the estimate is than the best of its baselines."""
    sign = -1 if model.estimate_.metric == "log_loss" else 1
    return min(sign * (model.estimate_.value - value) for value in model.baselines_.values())


def _bars(metric: str, scores: dict[str, float]) -> Table:
    """The first of the `scores` stands out."""
    form, full = ".1%" if metric.endswith("accuracy") else "z.3f", max(1, *scores.values())
    rows = [
        [name, wording.number(value, form), Bar(max(0, value) / full, muted=place > 0)]
        for place, (name, value) in enumerate(scores.items())
    ]
    return Table(["", metric, ""], rows, [metric])
