"""The report on a diagnosis."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from polyhop.dataset import Dataset
from polyhop.diagnosis import Diagnosis, diagnose_dataset, wording
from polyhop.diagnosis.verdict import HELPS, TOO_FEW
from polyhop.diagnosis.what_if import Scenario
from polyhop.models.base import NodeModel
from polyhop.report import diagnosis_figures as figures
from polyhop.report.page import Page, Section, Table
from polyhop.types import StrPath

LISTED_CLASSES = 15


def write_report(
    path: StrPath,
    result: Diagnosis,
    what_if: Sequence[Scenario] = (),
    *,
    title: str = "Does the graph help?",
    notes: Sequence[str] = (),
    model: NodeModel | None = None,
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
    model : fitted estimator, optional
        Adds a summary of its predictions.
    """
    audit, notes = result.audit, [*notes, *result.notes]
    counts = {
        "Nodes": audit.n_nodes,
        "Edges": audit.n_edges,
        "Labeled": audit.n_labeled,
        "Tags" if result.task == "tags" else "Classes": len(result.classes),
    }
    facts = [(name, f"{count:,}") for name, count in counts.items() if count or name != "Classes"]
    facts.append(("Mean degree", f"{audit.mean_degree:,.1f}"))
    parts = list(_sections(result, what_if))
    if model is not None:
        parts.insert(result.verdict != TOO_FEW, _predictions(model))
    if notes:
        parts.append(Section("Notes on the input", notes))
    tone = "good" if result.verdict == HELPS else "neutral"
    opening = wording.headline(result), wording.summary(result)
    Page(title, *opening, parts, tone=tone, facts=facts, warnings=wording.warnings(result)).write(path)


def write_prediction_report(path: StrPath, data: Dataset, model: NodeModel, title: str) -> None:
    """Diagnose `data`, and write the report with a summary of the `model` that was fitted on it."""
    write_report(
        path,
        diagnose_dataset(data, time=getattr(model, "time", "auto"), keep_leaks=model.keep_leaks),
        title=title,
        notes=data.notes,
        model=model,
    )


def _predictions(model: Any) -> Section:
    text = [f"Model: {model.description_}.", f"Expect {model.estimate_} on unlabeled nodes."]
    if model.task_ == "number":
        header = ["percentile of the nodes", "prediction", "90% interval from", "to"]
        order = np.argsort(model.transduction_)
        nodes = {share: order[round(share / 100 * (len(order) - 1))] for share in (0, 10, 50, 90, 100)}
        rows = [
            [str(s), *(f"{v:,.4g}" for v in (model.transduction_[n], *model.interval_[n]))]
            for s, n in nodes.items()
        ]
        return Section("The predictions", text, table=Table(header, rows, header))
    names, probabilities = model.classes_, model.label_distributions_
    decided = model._decide(probabilities)
    rows_of, codes = np.nonzero(decided) if model.task_ == "tags" else (np.arange(len(decided)), decided)
    counts = np.bincount(codes, minlength=len(names))
    confidence = np.bincount(codes, probabilities[rows_of, codes], len(names)) / counts.clip(1)
    if len(names) > LISTED_CLASSES:
        text.append(f"These are the {LISTED_CLASSES} most often predicted of {len(names):,}.")
    header = ["predicted", "nodes", "share", "mean confidence"]
    rows = [
        [
            names[code],
            f"{counts[code]:,}",
            f"{counts[code] / len(decided):.1%}",
            f"{confidence[code]:.2f}" * bool(counts[code]),
        ]
        for code in np.argsort(-counts, kind="stable")[:LISTED_CLASSES]
    ]
    return Section("The predictions", text, table=Table(header, rows, header[1:]))


def _sections(result: Diagnosis, scenarios: Sequence[Scenario]) -> Iterator[Section]:
    if result.worth:
        text = (
            "The default model was fitted again without each part. Parts that overlap are each worth little."
        )
        yield Section("What each table was worth", [text], table=Table(*wording.worth_table(result)))
    if result.verdict != TOO_FEW:
        yield Section(
            "How deep to go",
            wording.explanation(result),
            figures.scores(result),
            "Left: scores on labels that were held out, with 95% bands. The blue line is the default model "
            "with its evidence cut off at k hops"
            + "; the dashed line uses only the features after k hops, as a plain GNN does"
            * result.has_features
            + ". Right: the graph helps where a bar lies wholly above zero.",
            Table(*wording.depth_table(result, full=True)),
        )
    if result.has_snr:
        yield _signal_and_noise(result)
    if len(result.classes) > 2 and result.hardest_pairs:
        text = "The pairs with the lowest SNR. At 0, the labels show no gap between the two centres."
        yield Section(
            "Classes that are hardest to tell apart", [text], table=Table(*wording.pair_table(result))
        )
    if scenarios:
        yield _what_if(result, scenarios)
    yield Section(
        "The data",
        figure=figures.degrees_and_mixing(result) if result.audit.max_degree else "",
        caption="A long tail to the right means hubs."
        + " A dark diagonal means that edges stay within classes, but any pattern can carry signal."
        * (result.task == "class"),
        table=Table(*wording.audit_table(result.audit)),
    )
    if fit := result.model:
        yield Section(
            "What a block model predicts",
            [
                "A contextual stochastic block model was fitted to the class sizes, degrees, connectivity "
                "and features. Its SNR is computed exactly, for raw hops on unweighted, undirected edges.",
                wording.model_summary(fit),
            ],
            figures.model(fit),
            "Where the lines agree, class mixing and degrees explain the SNR. Where they part, the "
            "graph has structure that the model lacks, such as tight groups, or noise that neighbours share.",
            Table(*wording.model_table(fit)),
        )


def _signal_and_noise(result: Diagnosis) -> Section:
    text = [
        f"These describe the features after k hops of the {result.operator} operator. Signal is the distance "
        "between the two closest class centres, corrected for sampling error; noise is the spread within "
        "classes. Their ratio, the SNR, explains the scores but does not rank depths, since a classifier can "
        "ignore noisy directions. It is undefined where features have collapsed or a class has one label."
    ]
    drawable = np.isfinite([row.noise.value for row in result.depths]).any()
    caption = (
        "Left: higher means classes that stand further apart; the band is a 95% interval. Right: "
        "feature-borne noise is the features' own noise carried along this graph's edges, which averaging "
        "shrinks. Structure noise comes from nodes of one class having different neighbourhoods."
    )
    figure = figures.signal_and_noise(result) if drawable else ""
    return Section("Signal and noise", text, figure, caption, Table(*wording.noise_table(result, full=True)))


def _what_if(result: Diagnosis, scenarios: Sequence[Scenario]) -> Section:
    text = "Each row changes the data at random and measures again. Rewiring keeps the degrees."
    if scenarios[-1].extrapolated:
        text += " Rows with more edges are not measured: they are extrapolated from the block model below."
    return Section(
        "What if the data were different",
        [text],
        figures.what_if(result, scenarios) if result.verdict != TOO_FEW else "",
        "Bars are 95% intervals. The further one moves left, the more that change costs.",
        Table(*wording.what_if_table(result, scenarios)),
    )
