"""The sections on why a model predicts what it does, and on what in the data looks wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from polyhop.csbm.fit import skeleton
from polyhop.diagnosis.wording import counted
from polyhop.graph import Graph
from polyhop.graph.ids import as_ids, locate
from polyhop.models.answers import Answers
from polyhop.models.leaks import Leak
from polyhop.models.targets import CLASS, NUMBER, TAGS
from polyhop.report import neighbourhood
from polyhop.report.neighbourhood import MARKED, OTHER, THING, UNLABELED
from polyhop.report.page import Bar, Card, Section, Table, short
from polyhop.report.quality import amount, known, who
from polyhop.types import Array

CARDS = 6
REASONS = 3
ROWS = 10
REASON_LENGTH = 90


def top_nodes(model: Any, nodes: Array) -> Section:
    """Those of `nodes` with the strongest predictions, each with its reasons and its neighbourhood."""
    problem, whom = model._fitted.problem, who(model, nodes)
    graph, rare = skeleton(problem.graph), problem.target.rare
    if model.task_ == NUMBER:
        ordered = nodes[np.argsort(-model.transduction_[nodes], kind="stable")].tolist()
        picked = dict.fromkeys(ordered[: CARDS // 2] + ordered[-CARDS // 2 :], 0)
        chosen, unit = f"The {whom} with the highest and the lowest predictions.", "prediction"
        key = "Orange diamonds have a label above the mean, blue dots a lower one"
    else:
        noun = "tag" if model.task_ == TAGS else "class"
        picked, unit = _surest(model, nodes, rare), "log odds"
        chosen = f"The {whom} that are likeliest to have each {noun}, the most common first."
        if rare is not None:
            chosen = f"The {whom} that are likeliest to be {short(repr(model.classes_.tolist()[rare]))}."
        key = f"Orange diamonds are labeled with that {noun}, blue dots otherwise"
    text = [
        f"{chosen} Each reason shows what it adds to the {unit} of a typical node. The labels of "
        "neighbours can count from many hops away.",
        f"A picture has the node in black, and a sample of what lies within two hops. {key}, and white dots "
        "have no label."
        + " Grey squares are things that nodes share."
        * (graph.n_nodes > problem.given.n_nodes),
    ]
    return Section(
        "The top nodes, and why", text, cards=[_card(model, graph, *pair) for pair in picked.items()]
    )


def _surest(model: Any, nodes: Array, rare: int | None) -> dict[int, int]:
    """Nodes, each with the class or tag that it stands for. Those take turns."""
    P = model.label_distributions_[nodes]
    decided = model._decide(P)
    eligible = P > 0 if model.task_ == TAGS or rare is not None else decided[:, None] == np.arange(P.shape[1])
    codes = np.argsort(-P.sum(axis=0), kind="stable")[:CARDS].tolist() if rare is None else [rare]
    ranked = {code: np.argsort(-P[:, code] * eligible[:, code], kind="stable")[:CARDS] for code in codes}
    picked: dict[int, int] = {}
    for code in codes * CARDS:
        free = [int(nodes[at]) for at in ranked[code] if eligible[at, code] and nodes[at] not in picked]
        if free and len(picked) < CARDS:
            picked[free[0]] = code
    return picked


def _card(model: Any, graph: Graph, node: int, code: int) -> Card:
    ids, numbers = model._fitted.problem.given.nodes, model.task_ == NUMBER
    output = None if numbers else model.classes_.tolist()[code]
    found = model.explain(ids[node], output)
    if numbers:
        subtitle = f"Predicted {amount(model.transduction_[node])}"
        if model.estimate_.speaks:
            subtitle += " ({} to {})".format(*map(amount, model.interval_[node]))
    else:
        subtitle = (
            f"{short(repr(output))}, with probability {_chance(model.label_distributions_[node, code])}"
        )
    reasons = [
        (
            "+" * (size > 0) + amount(float(f"{size:.3g}")) if numbers else f"{size:+.2f}",
            short(name, REASON_LENGTH),
        )
        for name, size in list(found.parts.items())[:REASONS]
    ]
    kinds = _kinds(model, graph, code)
    near = np.bincount(kinds[neighbourhood.neighbours(graph, node)], minlength=THING + 1).tolist()
    note = counted(sum(near[:THING]), "neighbour")
    if labeled := near[MARKED] + near[OTHER]:
        marked = "above the mean" if numbers else f"as {short(repr(output))}"
        note += f", {labeled:,} labeled, {near[MARKED]:,} of them {marked}"
    note += f"; {counted(near[THING], 'shared thing')}." if near[THING] else "."
    wanted = list(found.labeled)[:REASONS]
    if wanted:
        note += f" Labeled nodes that count most: {', '.join(short(each, 24) for each in wanted)}."
    rows = locate(ids, as_ids(wanted, "nodes"))[0].tolist() if wanted else []
    figure = neighbourhood.picture(
        neighbourhood.tree(graph, node, kinds, rows), kinds, f"Around row {node + 1}"
    )
    return Card(short(ids[node]), subtitle, figure, reasons, note)


def _chance(probability: float) -> str:
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def _kinds(model: Answers, graph: Graph, code: int) -> Array:
    """How each node is drawn, when the class or tag `code` is explained. Numbers are standard scores."""
    target = known(model)
    kinds = np.where(np.arange(graph.n_nodes) < model._fitted.problem.given.n_nodes, UNLABELED, THING)
    values = 1.0 * (target.y == code) if target.kind == CLASS else target.y[:, code]
    kinds[target.rows] = np.select([values > 0, values <= 0], [MARKED, OTHER], UNLABELED)
    return kinds


def importance(model: Answers) -> Iterator[Section]:
    """The reasons that move the scores most, over all nodes."""
    if not (shares := [(short(name, REASON_LENGTH), share) for name, share in model.importance_.items()]):
        return
    shown, rest = shares[:ROWS], sum(share for _, share in shares[ROWS:])
    rows = [[name, f"{share:.0%}", Bar(share / shown[0][1])] for name, share in shown]
    if rest:
        rows.append([counted(len(shares) - ROWS, "other"), f"{rest:.0%}", ""])
    text = "How far each column and relation moves the scores, over all nodes, for better or for worse."
    yield Section("What the model uses", [text], table=Table(["reason", "share", ""], rows, ["share"]))


def leaks(found: Sequence[Leak]) -> Iterator[Section]:
    """The columns that were left out. Those that were kept cast doubt on the score, and stand beside it."""
    if dropped := [str(leak) for leak in found if leak.dropped]:
        yield Section("Columns that give the label away", dropped)


def contradictions(model: Answers) -> Iterator[Section]:
    """The known labels that look wrong."""
    if not len(ids := model.contradicted_):
        return
    table = model.to_frame().iloc[locate(model._fitted.problem.given.nodes, ids[:ROWS])[0]]
    cell = amount if model.task_ == NUMBER else lambda value: short(value) or "none"
    rows = [
        [short(node), cell(label), cell(guess)]
        for node, label, guess in zip(table.index, table["known_label"], table["prediction"], strict=True)
    ]
    text = (
        f"The model strongly contradicts {counted(len(ids), 'known label')}. Such a label may be a mistake, "
        "or a case that the data do not explain." + f" These are the {ROWS} clearest." * (len(ids) > ROWS)
    )
    header = ["node", "label", "prediction"]
    yield Section("Labels to check", [text], table=Table(header, rows, header[1:] * (model.task_ == NUMBER)))
