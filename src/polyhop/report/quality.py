"""The sections on a model's predictions, and on how it erred on the labels behind its estimate.

Held-out labels may be a sample in which each counts for several, so every share here is weighted.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from polyhop.models.answers import Answers
from polyhop.models.scores import measure, wilson
from polyhop.models.targets import NUMBER, TAGS, Target
from polyhop.report import quality_figures as figures
from polyhop.report.page import Section, Table, short
from polyhop.types import Array

LISTED = 15
"""Classes or tags in a table, at most."""
THRESHOLDS = (0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)
EDGES = (0.02, 0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.97)
"""The probabilities that part the groups of the calibration figure."""
MIN_GROUP = 10


def known(model: Answers) -> Target:
    """Every label that the model was given."""
    fitted = model._fitted
    return fitted.problem.target.join(fitted.validation) if fitted.validation else fitted.problem.target


def who(model: Answers, nodes: Array) -> str:
    """What to call `nodes`, which are all unlabeled or all labeled."""
    return "nodes" if nodes[0] in known(model).rows else "unlabeled nodes"


def amount(value: float) -> str:
    """A number in the user's units.

    >>> amount(1234567.8), amount(0.012345)
    ('1,234,568', '0.01235')
    """
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z.4g}"


def sections(model: Any, nodes: Array) -> Iterator[Section]:
    """On the predictions for `nodes`. If the estimate does not speak, nothing says how good they are."""
    rare, speaks = model._fitted.problem.target.rare, model.estimate_.speaks
    if model.task_ == NUMBER:
        yield _numbers(model, nodes)
    elif rare is not None and speaks and 0 < model.held_out()[0].mean[rare] < 1:
        yield _thresholds(model, nodes, rare)
    else:
        yield _by_name(model, nodes)
    if speaks:
        yield from _calibration_of_numbers(model) if model.task_ == NUMBER else _calibration(model, rare)


def precision_recall(target: Target, scores: Array, code: int) -> tuple[Array, Array, Array]:
    """Each distinct score, from the highest, with the precision and the recall of flagging from there up."""
    lowered, rank = np.unique(-scores, return_inverse=True)
    found, flagged = (np.cumsum(np.bincount(rank, target.weights * hit)) for hit in (target.y == code, 1))
    return -lowered, found / flagged, found / found[-1]


def _thresholds(model: Any, nodes: Array, rare: int) -> Section:
    (target, held), name = model.held_out(), short(repr(model.classes_.tolist()[rare]))
    scores, precision, recall = precision_recall(target, held[:, rare], rare)
    # Of thresholds that flag the same held-out nodes, the highest stands for all.
    cuts = {int(np.sum(scores >= cut)) - 1: cut for cut in reversed(THRESHOLDS) if cut <= scores[0]}
    cuts = dict(sorted(cuts.items()))
    header = ["threshold", "flags", "precision", "recall", "labels"]
    rows = [
        [
            f"{cut:g}",
            f"{np.sum(model.label_distributions_[nodes, rare] >= cut):,}",
            f"{precision[at]:.0%}",
            f"{recall[at]:.0%}",
            f"{np.sum(held[:, rare] >= cut):,}",
        ]
        for at, cut in cuts.items()
    ]
    text = [
        f"Flag the nodes whose probability of {name} reaches a threshold. The table counts such flags among "
        f"the {len(nodes):,} {who(model, nodes)}.",
        f"Precision is the share of flags that are right, and recall the share of all {name} that are "
        f"flagged. Both come from the held-out labels, with {target.counts[rare]:,} of {name}. The last "
        "column counts the labels that reach the threshold: with few, the row is rough.",
    ]
    return Section(
        "Where to draw the line",
        text,
        figures.precision_recall(precision, recall, cuts, target.mean[rare]),
        "A lower threshold finds more and is wrong more often. The dots are the rows of the table.",
        Table(header, rows, header) if rows else None,
    )


def _by_name(model: Any, nodes: Array) -> Section:
    names, tags = model.classes_.tolist(), model.task_ == TAGS
    decided = model._decide(model.label_distributions_[nodes])
    counts = decided.sum(axis=0) if tags else np.bincount(decided, minlength=len(names))
    listed = np.argsort(-counts, kind="stable")[:LISTED]
    header = ["tag" if tags else "class", "predicted for"]
    rows = [[short(names[code]), f"{counts[code]:,}"] for code in listed]
    text = f"The predictions for the {len(nodes):,} {who(model, nodes)}."
    if len(names) > LISTED:
        text += f" These are the {LISTED} most often predicted of {len(names):,}."
    if model.estimate_.speaks:
        target, held = model.held_out()
        if tags:
            header += ["average precision", "by guessing"]
            more = [_tag_scores(target, held, code) for code in listed]
            text += " The scores come from the held-out labels."
            text += " The estimate is their mean over all tags." * (
                model.estimate_.metric == "average_precision"
            )
        else:
            header += ["precision", "recall"]
            guessed = model._decide(held)
            right = guessed == target.y
            more = [
                [_share(right, target.weights * (each == code)) for each in (guessed, target.y)]
                for code in listed
            ]
            text += (
                " On held-out labels, precision is how often that prediction was right, and recall how much "
                "of the class was found."
            )
        rows = [row + cells for row, cells in zip(rows, more, strict=True)]
    return Section(f"By {header[0]}", [text], table=Table(header, rows, header[1:]))


def _share(flags: Array, weights: Array) -> str:
    return f"{np.average(flags, weights=weights):.0%}" if weights.any() else ""


def _tag_scores(target: Target, held: Array, code: int) -> list[str]:
    score = measure("average_precision", target.y[:, [code]], held[:, [code]], target.weights).value
    return ["", ""] if np.isnan(score) else [f"{score:.3f}", f"{target.mean[code]:.3f}"]


def _held_numbers(model: Any) -> tuple[Array, Array, Array]:
    """The held-out predictions, the true values and their weights."""
    target, held = model.held_out()
    return model._in_units(held), model._in_units(target.y), target.weights


def _numbers(model: Any, nodes: Array) -> Section:
    ordered, speaks = nodes[np.argsort(model.transduction_[nodes])], model.estimate_.speaks
    places = {"lowest": 0, "10th percentile": 0.1, "median": 0.5, "90th percentile": 0.9, "highest": 1}
    header = [who(model, nodes), "prediction", *["90% interval from", "to"] * speaks]
    picked = {name: ordered[round(place * (len(nodes) - 1))] for name, place in places.items()}
    rows = [
        [name, *map(amount, (model.transduction_[node], *model.interval_[node]))][: len(header)]
        for name, node in picked.items()
    ]
    table = Table(header, rows, header[1:])
    if not speaks:
        return Section("The predictions", table=table)
    predicted, truth, weights = _held_numbers(model)
    error, plain = (
        amount(np.average(abs(truth - each), weights=weights)) for each in (predicted, model.center_)
    )
    return Section(
        "Predicted against true",
        [f"Held-out predictions miss by {error} on average. Guessing the mean misses by {plain}."],
        figures.scatter(predicted, truth),
        "Each dot is a held-out label. On the line, the prediction is exact.",
        table,
    )


def calibration(chances: Array, outcomes: Array, weights: Array) -> Array:
    """For each group of similar `chances`: their mean, the share that came true, and its 95% interval."""
    groups, rows = np.searchsorted(EDGES, chances), []
    for group in range(len(EDGES), 0, -1):  # A small group joins the next lower one.
        groups[groups == group] -= np.sum(groups == group) < MIN_GROUP
    for group in np.flatnonzero(np.bincount(groups) >= MIN_GROUP).tolist():
        own = weights * (groups == group)
        share = float(np.average(outcomes, weights=own))
        rows.append([np.average(chances, weights=own), share, *wilson(share, own.sum() ** 2 / (own @ own))])
    return np.reshape(rows, (-1, 4))


def _calibration(model: Any, rare: int | None) -> Iterator[Section]:
    target, held = model.held_out()
    if target.kind == TAGS:
        at, codes = np.nonzero(~np.isnan(target.y))
        subject = "a tag"
    else:
        at, codes = (
            np.arange(len(target)),
            model._decide(held) if rare is None else np.full(len(target), rare),
        )
        subject = "the predicted class" if rare is None else short(repr(model.classes_.tolist()[rare]))
    if not len(groups := calibration(held[at, codes], target.matrix[at, codes], target.weights[at])):
        return
    said, share, low, high = groups.T
    text = "These labels show no clear gap."
    if (gaps := abs(said - share) * ((said < low - 0.01) | (said > high + 0.01))).any():
        worst = gaps.argmax()
        text = f"Not everywhere: of the cases given about {said[worst]:.0%}, {share[worst]:.0%} were true."
    yield Section(
        "Calibration",
        [f"Can the probabilities of {subject} be taken at face value? {text}"],
        figures.calibration(groups, "probability given", "share that was true", shares=True),
        "Held-out labels, grouped by probability, with 95% intervals. Below the line, it was too high.",
    )


def _calibration_of_numbers(model: Any) -> Iterator[Section]:
    predicted, truth, weights = _held_numbers(model)
    if (count := min(len(truth) // (2 * MIN_GROUP), 10)) < 2:
        return
    rows = []
    for group in np.array_split(np.argsort(predicted, kind="stable"), count):
        own = weights[group] / weights[group].sum()
        mean = own @ truth[group]
        reach = 2 * model.spread_ * np.linalg.norm(own * (truth[group] - mean) / model.spread_)
        rows.append([own @ predicted[group], mean, mean - reach, mean + reach])
    yield Section(
        "Calibration",
        ["Are low and high predictions right on average? They are where a bar meets the line."],
        figures.calibration(np.array(rows), "mean prediction", "mean true value", shares=False),
        "Held-out labels, grouped by prediction, with 95% intervals. Below the line, they are too high.",
    )
