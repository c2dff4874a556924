"""The figures and the page that show the theorems beside their simulation."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from polyhop.errors import check_choice
from polyhop.report.figure import COLORS, MARKERS, MUTED, figure_on, log_scale, render
from polyhop.report.page import Page, Section, Table
from polyhop.theory import limit
from polyhop.theory.verification.claims import FAIL, INCONCLUSIVE
from polyhop.types import StrPath

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polyhop.theory import Verification
    from polyhop.theory.verification.experiments import Trial

DEEPEST_CONSTANT = 8
SIZE = 7.2, 3.1
CHECK_HEADER = ("depth", "predicted", "measured", "margin", "at nu", "outcome")


def plot_verification(
    result: Verification,
    name: str = "snr",
    *,
    axes: Sequence[Axes] | None = None,
    path: StrPath | None = None,
) -> Figure:
    """Draw one of the figures of `polyhop.theory.verify`. Each panel is at most one column wide.

    Parameters
    ----------
    result : Verification
    name : {"signal", "noise", "snr", "split", "clt"}
    axes : sequence of matplotlib Axes, optional
        Where to draw, in your own style: three for ``"clt"``, and otherwise two.
    path : path, optional
        Save the figure as ``.pdf``, ``.svg`` or ``.png``. A missing folder is made.
    """
    check_choice("name", name, PLOTS)
    with figure_on(
        None if axes is None else list(np.array(axes, object).flat), SIZE, PLOTS[name].panels, path
    ) as (
        figure,
        panels,
    ):
        PLOTS[name].draw(result, *panels)
    return figure


def figures(result: Verification) -> dict[str, str]:
    """Each figure as SVG, by name."""
    return {
        name: render(partial(plot.draw, result), plot.title, SIZE, plot.panels)
        for name, plot in PLOTS.items()
    }


def page(result: Verification, drawn: dict[str, str]) -> Page:
    """The report on `result`, with the `figures` that were `drawn` of it."""
    sections = [Section(plot.title, figure=drawn[name], caption=plot.caption) for name, plot in PLOTS.items()]
    checks = [
        Section(name, [claim], table=Table(CHECK_HEADER, rows, right=CHECK_HEADER[:-1]))
        for name, claim, rows in check_rows(result)
    ]
    failed = result.checks.loc[result.checks["outcome"].isin([FAIL, INCONCLUSIVE]), "name"].unique()
    summary = [
        f"Model: {result.csbm}. The claims about large degree are checked on models with the same class "
        "shares, features and pattern of edges, at rising degree scale nu (nodes times the largest edge "
        "probability).",
        "The theorems and lemmas are from Vinas and Amini, Sharp Bounds for Poly-GNNs and the Effect of "
        "Graph Noise (arXiv 2407.19567), and the CLT from A CLT for Polynomial GNNs on Community-Based "
        "Graphs (NeurIPS 2025). The exact values and the limits' constants are polyhop's own.",
        "Where no graph that can be sampled is near enough to the limit, the exact moments carry the "
        "measurement on to a nu in the millions. A check that its margin leaves undecided is inconclusive.",
    ]
    return Page(
        "The theorems, checked by simulation",
        result.summary + (f" Not shown to hold: {', '.join(failed)}." if len(failed) else ""),
        summary,
        [*sections, *checks],
        tone="good" if result.passed else "bad",
        warnings=result.notes,
    )


def check_rows(result: Verification) -> list[tuple[str, str, list[tuple[str, ...]]]]:
    """For each claim: its name, its wording, and its rows as text under `CHECK_HEADER`."""

    def number(value: float, form: str = ".4g") -> str:
        return "undefined" if math.isnan(value) else format(value, form)

    claims: dict[tuple[str, str], list[tuple[str, ...]]] = {}
    for row in result.checks.to_dict("records"):
        prediction = f"{row['relation']} {number(row['prediction'])}".removeprefix("= ")
        measured = number(row["measurement"]), number(row["margin"], ".2g")
        nu = "any" if math.isnan(row["nu"]) else f"{row['nu']:,.0f}"
        cells = str(row["depth"] or "any"), prediction, *measured, nu, row["outcome"]
        claims.setdefault((row["name"], row["claim"]), []).append(cells)
    return [(name, claim, rows) for (name, claim), rows in claims.items()]


def _by_depth(
    axes: Axes,
    result: Verification,
    x: Callable[[Trial], float],
    measured: Callable[[Trial], float],
    exact: Callable[[Trial], float],
    limiting: Callable[[Trial], float],
) -> None:
    """For each depth: dots for the simulation, a line for the exact value, and dashes for the limit."""
    drawn = False
    for depth, (ladder, color) in enumerate(zip(result.ladders, COLORS, strict=False), 1):
        styles = (measured, MARKERS[depth - 1], f"k = {depth}"), (exact, "-", None), (limiting, "--", None)
        for value, style, label in styles:
            y = np.array([value(trial) for trial in ladder])
            shown = np.isfinite(y) & (y > 0)
            axes.plot(
                np.array([x(t) for t in ladder])[shown], y[shown], style, color=color, lw=1, label=label
            )
            drawn |= bool(shown.any())
    if drawn:
        log_scale(axes)


def _growth(
    result: Verification,
    raw: Axes,
    scaled: Axes,
    name: str,
    rate: str,
    scale: Callable[[Trial], float],
    values: Sequence[Callable[[Trial], float]],
) -> None:
    _by_depth(raw, result, scale, *values)
    raw.set(xlabel=rate, ylabel=name, title=f"{name.capitalize()} against {rate}")
    raw.legend()
    ratios = [partial(lambda value, trial: value(trial) / scale(trial), value) for value in values]
    _by_depth(scaled, result, lambda trial: trial.nu, *ratios)
    scaled.set(xlabel="degree scale nu", ylabel=f"{name} / {rate}", title="Their ratio settles")


def _signal(result: Verification, raw: Axes, scaled: Axes) -> None:
    def scale(trial: Trial) -> float:
        return trial.nu**trial.exact.depth

    values: list[Callable[[Trial], float]]
    values = [lambda t: t.reading.signal.mean(), lambda t: t.exact.signal, lambda t: t.limit.gap * scale(t)]
    _growth(result, raw, scaled, "signal", "nu^k", scale, values)


def _noise(result: Verification, raw: Axes, scaled: Axes) -> None:
    def scale(trial: Trial) -> float:
        return math.pow(trial.nu, trial.exact.depth - 0.5)

    values: list[Callable[[Trial], float]]
    values = [
        lambda t: max(t.reading.noise_sq, 0) ** 0.5,
        lambda t: t.exact.noise,
        lambda t: t.limit.noise_sq**0.5 * scale(t),
    ]
    _growth(result, raw, scaled, "noise", "nu^(k-1/2)", scale, values)


def _snr(result: Verification, rate: Axes, constant: Axes) -> None:
    _by_depth(
        rate,
        result,
        lambda t: math.sqrt(t.nu),
        lambda t: t.reading.snr,
        lambda t: t.exact.snr,
        lambda t: t.limit.snr,
    )
    rate.set(xlabel="sqrt(nu)", ylabel="SNR", title="The rate is free of depth")
    rate.legend()

    tops = [ladder[-1] for ladder in result.ladders]
    model, depths = tops[0].exact.csbm, range(1, DEEPEST_CONSTANT + 1)
    centred = replace(model, centers=model.centers - model.shares @ model.centers)
    for csbm, style, label in (model, "-", "limit"), (centred, ":", "centred features, sparse graph"):
        limits = [limit(csbm, depth, sparse=csbm is centred).constant for depth in depths]
        constant.plot(depths, limits, style, color=MUTED, label=label)
    for depth, top, marker, color in zip(depths, tops, MARKERS, COLORS, strict=False):
        constant.plot(depth, math.sqrt(top.nu) / top.reading.snr, marker, color=color)
    constant.set(xlabel="depth k", ylabel="sqrt(nu) / SNR (lower is better)", xticks=depths)
    constant.set_title("The constant is not")
    constant.legend()
    if limit(model, 1).constant > 0:
        log_scale(constant, "y")


def _split(result: Verification, by_depth: Axes, by_degree: Axes) -> None:
    ladder = _shown_ladder(result)
    parts = {
        "degree_sq": ("degree", "white", "////"),
        "structure_sq": ("structure", COLORS[0], None),
        "interaction_sq": ("interaction", "#f0e442", None),
        "feature_noise_sq": ("feature", COLORS[4], "...."),
    }
    if result.csbm.weights.equal:
        del parts["degree_sq"]
    for axes, trials, names in (
        (by_depth, result.own, [str(trial.exact.depth) for trial in result.own]),
        (by_degree, ladder, [f"{trial.nu:.0f}" for trial in ladder]),
    ):
        bottom = np.zeros(len(trials))
        for part, (label, color, hatch) in parts.items():
            shares = [getattr(trial.exact, part) / (trial.exact.noise_sq or math.inf) for trial in trials]
            style: dict[str, Any] = {"color": color, "hatch": hatch, "edgecolor": "black", "linewidth": 0.4}
            axes.bar(names, shares, bottom=bottom, label=label if axes is by_depth else None, **style)
            bottom += shares
        axes.grid(False)
    measured = [trial.clean_sq.mean() / (trial.reading.noise_sq or math.inf) for trial in result.own]
    by_depth.plot(measured, "o", color="white", markeredgecolor="black", label="simulated")
    by_depth.set(xlabel="depth k", ylabel="share of the squared noise", title=f"At nu = {result.csbm.nu:.4g}")
    by_degree.set(xlabel="degree scale nu", title=f"At depth {ladder[0].exact.depth}")
    by_depth.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)


def _mixture(result: Verification, *panels: Axes) -> None:
    ladder = _shown_ladder(result)
    for axes, trial in zip(panels, [ladder[0], ladder[(len(ladder) - 1) // 2], ladder[-1]], strict=True):
        mixture = trial.limit.mixture(trial.direction)
        reach = 4.5 * math.sqrt(mixture.variances.max()) or 1.0
        counts, edges = np.histogram(trial.deviations, 36, (-reach, reach))
        axes.stairs(counts / len(trial.deviations) / np.diff(edges), edges, fill=True, color=COLORS[5])
        x = np.linspace(-reach, reach, 101)
        axes.plot(x, mixture.pdf(x), color="black")
        axes.set(title=f"k = {trial.exact.depth}, nu = {trial.nu:.0f}", xlabel="deviation / nu^(k-1/2)")
    panels[0].set_ylabel("density")
    highest = max(axes.get_ylim()[1] for axes in panels)
    for axes in panels:
        axes.set_ylim(0, highest)


def _shown_ladder(result: Verification) -> list[Trial]:
    """That of depth 2, the first with all three kinds of noise, if it was run."""
    return result.ladders[:2][-1]


class Plot(NamedTuple):
    """How to draw a figure, and how to read it."""

    draw: Callable[..., None]
    panels: int
    title: str
    caption: str


_KEY = "Markers are simulated, solid lines exact, and dashed lines the limit of large degree."
PLOTS = {
    "signal": Plot(_signal, 2, "Signal", f"The distance between the two closest class centers. {_KEY}"),
    "noise": Plot(_noise, 2, "Noise", f"The root mean squared distance of a node from its center. {_KEY}"),
    "snr": Plot(
        _snr,
        2,
        "Signal-to-noise ratio",
        f"Left: parallel lines mean one rate. {_KEY} Right: the constant that sets each line's height.",
    ),
    "split": Plot(
        _split,
        2,
        "Where the noise comes from",
        "Structure is the random graph acting on the class centers, feature is the mean graph acting on the "
        "feature noise, and interaction is the rest. Graph noise is structure plus interaction. Dots are the "
        "simulated share of the noise that is left when the features have none.",
    ),
    "clt": Plot(
        _mixture,
        3,
        "The central limit theorem",
        "Deviations from the class centers in one graph, along the line through the two closest, without the "
        "shift that a whole class shares. The curve is the limiting Gaussian mixture.",
    ),
}
