"""The sections that come from a diagnosis."""

from collections.abc import Iterator, Sequence

import numpy as np

from polyhop.diagnosis import Diagnosis, wording
from polyhop.diagnosis.verdict import TOO_FEW
from polyhop.diagnosis.what_if import Scenario
from polyhop.report import diagnosis_figures as figures
from polyhop.report.page import Section, Table

ALONE = (
    '"Hop alone" is a simpler model: a linear one on the features after k hops, as in a plain GNN. So even '
    "at depth 0 it has a score of its own."
)


def worth(result: Diagnosis) -> Iterator[Section]:
    """What the default model loses without each table."""
    if result.worth:
        text = (
            "The default model was fitted again without each part. Parts that can stand in for each other "
            "are each worth little, however much the model uses them. The rows do not add up, and by chance "
            "one can exceed the gain of the whole graph."
            + " Gains are in points."
            * wording.in_points(result)
        )
        yield Section("What each table was worth", [text], table=Table(*wording.worth_table(result)))


def scores(
    result: Diagnosis, scenarios: Sequence[Scenario], preface: Sequence[str] = ()
) -> Iterator[Section]:
    """Held-out scores by depth, and after each change.

    A `preface` relates them to a model's estimate. Its interval is then the page's only one for a score.
    """
    if result.verdict != TOO_FEW:
        yield Section(
            "How deep to go",
            [*preface, *[ALONE] * result.has_features, *wording.smoothing(result)],
            figures.scores(result, bands=not preface),
            "First panel: scores on labels that were held out"
            + ", with 95% bands" * (not preface)
            + ". The blue line is the default model with its evidence cut off at k hops"
            + ". Second: the graph helps where a bar lies wholly above zero."
            + " The shaded depth is the least that comes close to the best." * bool(result.best_depth),
            Table(*wording.depth_table(result, full=not preface)),
        )
    if scenarios:
        yield _what_if(result, scenarios)


def structure(result: Diagnosis) -> Iterator[Section]:
    """What describes the data and needs no held-out score: the SNR, homophily and the block model."""
    if result.has_snr:
        yield _signal_and_noise(result)
    if len(result.classes) > 2 and result.hardest_pairs:
        text = "The pairs with the lowest SNR. At 0, the labels show no gap between the two centres."
        yield Section(
            "Classes that are hardest to tell apart", [text], table=Table(*wording.pair_table(result))
        )
    yield Section(
        "The data",
        wording.mixing(result),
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
        "ignore noisy directions. It is undefined where features have collapsed or a class has one label.",
        *wording.lone_classes(result),
    ]
    drawable = np.isfinite([row.noise.value for row in result.depths]).any()
    caption = (
        "First panel: higher means classes that stand further apart; the band is a 95% interval. Second: "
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
