"""A diagnosis in sentences and tables of text, the same for the terminal, the notebook and the report."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from polyhop.diagnosis.verdict import HELPS, MIN_LABELS, MIN_MINORITY, TOO_FEW, enough_labels, minority

if TYPE_CHECKING:
    from polyhop.diagnosis.audit import Audit
    from polyhop.diagnosis.block_model import ModelFit
    from polyhop.diagnosis.result import Diagnosis
    from polyhop.diagnosis.separation import Interval
    from polyhop.diagnosis.what_if import Scenario

UNDEFINED = "undefined"
NAMED = 5
"""Names listed in a sentence, at most."""
SLIGHT = 0.1
"""Adjusted homophily within this of 0 is close to random mixing."""


class Grid(NamedTuple):
    """A table of text. The columns named in `right` hold numbers."""

    header: list[str]
    rows: list[list[str]]
    right: list[str]


def number(value: float, form: str = ".3g") -> str:
    return format(value, form) if math.isfinite(value) else UNDEFINED


def ranged(interval: Interval, form: str = ".2f") -> str:
    """An estimate followed by its interval."""
    if not math.isfinite(interval.value):
        return UNDEFINED
    return f"{interval.value:{form}} ({interval.low:{form}} to {interval.high:{form}})"


def span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count:,} {noun}{plural * (count != 1)}"


def listed(names: Sequence[object]) -> str:
    more = f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)
    return ", ".join(map(repr, names[:NAMED])) + more


def in_points(result: Diagnosis) -> bool:
    """Whether scores are percentages, and gains are points."""
    return (result.metric or "").endswith("accuracy")


def score_form(result: Diagnosis) -> str:
    return ".1%" if in_points(result) else ".3f"


def gain_text(result: Diagnosis, gain: Interval) -> str:
    """A gain with its interval."""
    return ranged(gain * 100, "+.1f") if in_points(result) else ranged(gain, "+.3f")


def change(result: Diagnosis) -> str:
    """The whole gain, as a sentence gives it."""
    return gain_text(result, result.gain).replace(" (", f"{' points' * in_points(result)} (95% interval ")


def verdict(result: Diagnosis) -> str:
    said = {HELPS: "The graph helps.", TOO_FEW: "Too few labels to tell whether the graph helps."}
    return said.get(result.verdict, "No evidence that the graph helps.")


def headline(result: Diagnosis) -> str:
    """The verdict, and the depth to use."""
    if result.verdict == HELPS:
        return f"{verdict(result)} Use {counted(result.best_depth, 'hop')}."
    advised = result.has_features and result.verdict != TOO_FEW
    return verdict(result) + " Use the features alone (depth 0)." * advised


def summary(result: Diagnosis) -> list[str]:
    """The evidence behind the headline."""
    if result.verdict == TOO_FEW and enough_labels(result._problem.target):
        return ["The labels lie in too few patches to speak for the other nodes. Label some at random."]
    if result.verdict == TOO_FEW:
        total, others = minority(result._problem.target)
        return [
            f"There are {total:,} usable labels, and {others:,} of them differ from the most common one. "
            f"A verdict needs {MIN_LABELS}, with {MIN_MINORITY} that differ."
            + " Classes with one label do not count."
            * (result.task == "class")
        ]
    form, own, deepest = score_form(result), result.depths[0].score.value, result.depths[-1]
    without = (
        f"{own:{form}} from the features alone"
        if own > result.chance and result.has_features
        else f"{max(own, result.chance):{form}} from guessing"
    )
    lines = [
        f"The default model's held-out {result.metric} is {result.score.value:{form}} with the graph, "
        f"against {without}: a change of {change(result)}."
    ]
    if result.best_depth == deepest.depth and result.score.low > deepest.score.value:
        lines.append(
            f"Evidence from beyond {counted(deepest.depth, 'hop')}, the deepest tried, is part of that."
        )
    return lines + doubt(result)


def doubt(result: Diagnosis) -> list[str]:
    room = result.verdict != HELPS and result.gain.high > 0.03
    return ["With this few labels, the interval still leaves room for a real gain."] * room


def time_notes(result: Diagnosis) -> tuple[str, ...]:
    """Those of the notes that say that the scores are a backtest."""
    return clock.notes if (clock := result._problem.clock) else ()


def warnings(result: Diagnosis) -> list[str]:
    """What to check before trusting the verdict."""
    return [*map(str, result.audit.leaks), *lone_classes(result)]


def lone_classes(result: Diagnosis) -> list[str]:
    lines = []
    if result.task == "class" and (lone := result.classes[result.audit.class_counts == 1].tolist()):
        subject = "The class {} has" if len(lone) == 1 else "The classes {} have"
        lines.append(
            f"{subject.format(listed(lone))} only one label, so the SNR of the closest pair is undefined."
        )
    return lines


def explanation(result: Diagnosis) -> list[str]:
    """Why the verdict came out as it did, and where smoothing starts to cost."""
    return mixing(result) + smoothing(result)


def mixing(result: Diagnosis) -> list[str]:
    """How alike the labels of neighbours are."""
    lines, homophily, edges = [], result.audit.adjusted_homophily, result.audit.labeled_edges
    if math.isfinite(homophily) and result.task != "class":
        source = f"from {counted(edges, 'edge')} between labeled nodes"
        lines.append(f"The labels of neighbours have a correlation of {homophily:z.2f}, {source}.")
    elif math.isfinite(homophily):
        often = (
            "slightly " * (abs(homophily) < SLIGHT) + ("more" if homophily > 0 else "less") + " often than"
        )
        if homophily**2 * edges * (len(result.classes) - 1) < 4:  # Within two standard errors of 0.
            often = "about as often as"
        lines.append(
            f"Neighbours share a class {often} by chance: adjusted homophily is {homophily:z.2f}, "
            f"from {counted(edges, 'edge')} between labeled nodes."
        )
    return lines


def smoothing(result: Diagnosis) -> list[str]:
    """What averaging the features over more hops does to the score."""
    lines: list[str] = []
    if not result.has_features:
        return [
            "Without features, the evidence is links, positions and neighbours' labels, and there is no SNR.",
        ]
    if result.verdict == TOO_FEW:
        return lines
    form, alone = score_form(result), [row.alone.value for row in result.depths]
    peak, costs = int(np.argmax(alone)), result.smoothing_costs_from
    if costs is None:
        lines.append(f"Smoothing the features has no clear cost up to depth {len(alone) - 1}.")
    else:
        lines.append(
            f"Smoothing starts to cost at depth {costs}: that hop alone scores {alone[costs]:{form}}, "
            f"against {alone[peak]:{form}} at depth {peak}."
        )
        if peak == 0:
            lines[-1] += " That is why a GNN that averages neighbours can lose to a model with no graph."
    if result.verdict == HELPS and result.score.low > max(alone):
        lines.append(
            "No single hop matches the default model, which keeps hops apart and reads neighbours' labels."
        )
    return lines


def depth_table(result: Diagnosis, full: bool = False) -> Grid:
    """A row per depth. The short form fits in 80 columns; `noise_table` has what it leaves out."""
    form = score_form(result)
    header = ["depth", result.metric or "score", "gain (95%)", "hop alone"]
    rows = [
        [
            str(row.depth),
            ranged(row.score, form) if full else number(row.score.value, form),
            gain_text(result, row.gain) if row.depth else "",
            ranged(row.alone, form) if full else number(row.alone.value, form),
            ranged(row.snr),
        ]
        for row in result.depths
    ]
    if judged := result.verdict != TOO_FEW:
        whole = ranged(result.score, form) if full else number(result.score.value, form)
        rows.append(["all", whole, gain_text(result, result.gain), "", ""])
    kept = [0] + [1, 2] * judged + [3] * (judged and result.has_features) + [4] * result.has_snr
    header = [[*header, "SNR (95%)"][column] for column in kept]
    return Grid(header, [[row[column] for column in kept] for row in rows], header)


def noise_table(result: Diagnosis, full: bool = False) -> Grid:
    """Signal, noise and the split of the noise, by depth."""

    def size(interval: Interval, scale: int) -> str:
        text = ranged(interval, ".3g") if full else number(interval.value)
        return f"{text} x 1e{scale}" if scale and text != UNDEFINED else text

    header = ["depth", "signal", "noise", "structure", "feature-borne", "SNR, median pair"]
    rows = [
        [
            str(row.depth),
            size(row.signal, row.log10_scale),
            size(row.noise, row.log10_scale),
            number(1 - row.feature_borne, ".0%"),
            number(row.feature_borne, ".0%"),
            number(row.typical_snr, ".2f"),
        ]
        for row in result.depths
    ]
    width = len(header) - (len(result.classes) == 2)
    return Grid(header[:width], [row[:width] for row in rows], header)


def pair_table(result: Diagnosis) -> Grid:
    header = ["class", "against", "SNR at depth 0", f"at depth {result.best_depth}"][
        : 3 + bool(result.best_depth)
    ]
    rows = [
        [str(pair.first), str(pair.second), number(pair.without, ".2f"), number(pair.snr, ".2f")][
            : len(header)
        ]
        for pair in result.hardest_pairs
    ]
    return Grid(header, rows, header[2:])


def audit_table(audit: Audit) -> Grid:
    sizes = audit.class_counts
    edges = f"from {counted(audit.labeled_edges, 'edge')} between labeled nodes"
    facts = {
        "nodes": f"{audit.n_nodes:,}, of which {audit.n_labeled:,} labeled and {audit.isolated:,} isolated",
        "edges": f"{audit.n_edges:,}",
        "classes": f"{len(sizes):,}, with {span(f'{sizes.min():,}', f'{sizes.max():,}')} labels each"
        if len(sizes)
        else "",
        "degree": f"mean {audit.mean_degree:,.1f}, median {audit.median_degree:,}, "
        f"largest {audit.max_degree:,}",
        "components": f"{audit.components:,}, of which {audit.unlabeled_components:,} have no label "
        f"({counted(audit.unreached_nodes, 'node')})",
        "edge homophily": f"{number(audit.edge_homophily, '.2f')}, {edges}",
        "adjusted homophily": number(audit.adjusted_homophily, "z.2f"),
        "copies of the label": listed(audit.label_copies) or "none found",
    }
    if not audit.connectivity.size:  # Numbers or tags.
        correlation, tags = f"{facts['adjusted homophily']}, {edges}", facts.pop("classes")
        facts = (
            dict(list(facts.items())[:4])
            | {"neighbours' correlation": correlation}
            | ({"tags": tags} if tags else {})
        )
    return Grid(["audit", ""], [list(fact) for fact in facts.items()], [])


def model_summary(fit: ModelFit) -> str:
    """How well the block model fits."""
    opening = "The graph has no marked excess of hubs or triangles over the block model."
    if fit.misfits:
        opening = (
            f"The block model is a rough guide: the graph has {' and '.join(fit.misfits)} that it lacks."
        )
    text = (
        f"{opening} Degrees have a standard deviation of {fit.degree_spread:,.1f} "
        f"(model: {fit.model_degree_spread:,.1f}); clustering is {number(fit.clustering, '.3f')} "
        f"(model: {fit.model_clustering:.3f})."
    )
    ratios = [row.measured_typical / row.model_typical for row in fit.depths[1:] if row.model_typical > 0]
    if ratios and np.isfinite(ratios).all():
        share = span(f"{min(ratios):.0%}", f"{max(ratios):.0%}")
        whose = " of the median pair of classes" * (fit.csbm.n_classes > 2)
        text += f" From depth 1 on, the measured SNR{whose} is {share} of the model's."
    return text


def model_table(fit: ModelFit) -> Grid:
    header = ["raw hops", "measured SNR (95%)", "model SNR", "median pair", "in the model"]
    rows = [
        [
            str(row.depth),
            ranged(row.measured),
            "about " * (not row.exact and math.isfinite(row.model)) + number(row.model, ".2f"),
            number(row.measured_typical, ".2f"),
            number(row.model_typical, ".2f"),
        ]
        for row in fit.depths
    ]
    width = 3 if fit.csbm.n_classes == 2 else 5
    return Grid(header[:width], [row[:width] for row in rows], header)


def worth_table(result: Diagnosis) -> Grid:
    forms = {
        "relation": "links {}",
        "table": "all of {}",
        "columns": "columns of {}",
        "features": "the nodes' features",
    }
    header = ["data", f"what it adds to {result.metric} (95%)"]
    rows = [[forms[part.kind].format(part.name), gain_text(result, part.gain)] for part in result.worth]
    return Grid(header, rows, header[1:])


def scenario_name(scenario: Scenario) -> str:
    if scenario.extrapolated:
        return f"{scenario.amount:g}x the edges (extrapolated)"
    return "as given" if scenario.change == "as given" else f"{scenario.amount:.0%} of {scenario.change}"


def what_if_table(result: Diagnosis, scenarios: Sequence[Scenario]) -> Grid:
    header = ["what if", result.metric or "score", "gain (95%)", f"median SNR, depth {scenarios[0].depth}"]
    rows = [
        [
            scenario_name(scenario),
            "" if scenario.extrapolated else number(scenario.score.value, score_form(result)),
            "" if scenario.extrapolated else gain_text(result, scenario.gain),
            number(scenario.typical_snr, ".2f"),
        ][: 3 + result.has_snr]
        for scenario in scenarios
    ]
    return Grid(header[: 3 + result.has_snr], rows, header[1:])
