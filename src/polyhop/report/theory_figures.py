"""The figures and the page that show the theorems beside their simulation."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from polyhop.report.figure import COLORS, MUTED, log_scale, render
from polyhop.report.page import Page, Section, Table
from polyhop.theory import limit
from polyhop.theory.verification.claims import FAIL, measured_snr

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from polyhop.theory import Verification
    from polyhop.theory.verification.experiments import Trial

DEEPEST_CONSTANT = 8
CHECK_HEADER = ("depth", "predicted", "measured", "outcome")


def figures(result: Verification) -> dict[str, str]:
    """Each figure as SVG, by name."""
    return {
        name: render(partial(plot.draw, result), plot.title, (7.2, 3.1), plot.panels)
        for name, plot in PLOTS.items()
    }


def page(result: Verification, drawn: dict[str, str]) -> Page:
    """The report on `result`, with the `figures` that were `drawn` of it."""
    sections = [Section(plot.title, figure=drawn[name], caption=plot.caption) for name, plot in PLOTS.items()]
    checks = [
        Section(name, [claim], table=Table(CHECK_HEADER, rows, right=CHECK_HEADER[:3]))
        for name, claim, rows in check_rows(result)
    ]
    failed = result.checks.loc[result.checks["outcome"] == FAIL, "name"].unique()
    summary = [
        f"Model: {result.csbm}. The claims about large degree are checked on models with the same class "
        "shares, features and pattern of edges, at rising degree scale nu (nodes times the largest edge "
        "probability).",
        "The theorems and lemmas are from Vinas and Amini, Sharp Bounds for Poly-GNNs and the Effect of "
        "Graph Noise (arXiv 2407.19567), and the CLT from A CLT for Polynomial GNNs on Community-Based "
        "Graphs (NeurIPS 2025). The exact values and the limits' constants are polyhop's own.",
        "A check is inconclusive where the model is as far from the limit as its exact moments predict.",
    ]
    return Page(
        "The theorems, checked by simulation",
        result.summary + (f" Failed: {', '.join(failed)}." if len(failed) else ""),
        summary,
        [*sections, *checks],
        tone="good" if result.passed else "bad",
        warnings=result.notes,
    )


def check_rows(result: Verification) -> list[tuple[str, str, list[tuple[str, ...]]]]:
    """For each claim: its name, its wording, and its rows as text under `CHECK_HEADER`."""

    def number(value: float) -> str:
        return "undefined" if math.isnan(value) else f"{value:.4g}"

    claims: dict[tuple[str, str], list[tuple[str, ...]]] = {}
    for row in result.checks.to_dict("records"):
        prediction = f"{row['relation']} {number(row['prediction'])}".removeprefix("= ")
        cells = str(row["depth"] or "any"), prediction, number(row["measurement"]), row["outcome"]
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
        styles = (measured, "o", f"k = {depth}"), (exact, "-", None), (limiting, "--", None)
        for value, style, label in styles:
            y = np.array([value(trial) for trial in ladder])
            shown = np.isfinite(y) & (y > 0)
            axes.plot(
                np.array([x(t) for t in ladder])[shown], y[shown], style, color=color, lw=1, label=label
            )
            drawn |= shown.any()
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
    values = [lambda t: t.signal.mean(), lambda t: t.exact.signal, lambda t: t.limit.gap * scale(t)]
    _growth(result, raw, scaled, "signal", "nu^k", scale, values)


def _noise(result: Verification, raw: Axes, scaled: Axes) -> None:
    def scale(trial: Trial) -> float:
        return math.pow(trial.nu, trial.exact.depth - 0.5)

    values: list[Callable[[Trial], float]]
    values = [
        lambda t: t.noise_sq.mean() ** 0.5,
        lambda t: t.exact.noise,
        lambda t: t.limit.noise_sq**0.5 * scale(t),
    ]
    _growth(result, raw, scaled, "noise", "nu^(k-1/2)", scale, values)


def _snr(result: Verification, rate: Axes, constant: Axes) -> None:
    _by_depth(
        rate, result, lambda t: math.sqrt(t.nu), measured_snr, lambda t: t.exact.snr, lambda t: t.limit.snr
    )
    rate.set(xlabel="sqrt(nu)", ylabel="SNR", title="The rate is free of depth")
    rate.legend()

    tops = [ladder[-1] for ladder in result.ladders]
    model, depths = tops[0].exact.csbm, range(1, DEEPEST_CONSTANT + 1)
    centred = replace(model, centers=model.centers - model.shares @ model.centers)
    for csbm, style, label in (model, "-", "limit"), (centred, ":", "centred features, sparse graph"):
        limits = [limit(csbm, depth, sparse=csbm is centred).constant for depth in depths]
        constant.plot(depths, limits, style, color=MUTED, label=label)
    measured = [math.sqrt(top.nu) / measured_snr(top) for top in tops]
    constant.scatter(depths[: len(tops)], measured, c=COLORS[: len(tops)], zorder=3)
    constant.set(xlabel="depth k", ylabel="sqrt(nu) / SNR (lower is better)", xticks=depths)
    constant.set_title("The constant is not")
    constant.legend()
    if limit(model, 1).constant > 0:
        log_scale(constant, "y")


def _split(result: Verification, by_depth: Axes, by_degree: Axes) -> None:
    ladder = _shown_ladder(result)
    parts = {"structure_sq": "structure", "interaction_sq": "interaction", "feature_noise_sq": "feature"}
    for axes, trials, names in (
        (by_depth, result.own, [str(trial.exact.depth) for trial in result.own]),
        (by_degree, ladder, [f"{trial.nu:.0f}" for trial in ladder]),
    ):
        bottom = np.zeros(len(trials))
        for part, label in parts.items():
            shares = [getattr(trial.exact, part) / (trial.exact.noise_sq or math.inf) for trial in trials]
            axes.bar(names, shares, bottom=bottom, label=label if axes is by_depth else None)
            bottom += shares
        axes.grid(False)
    measured = [trial.structure_sq.mean() / (trial.noise_sq.mean() or math.inf) for trial in result.own]
    by_depth.plot(measured, "o", color="white", markeredgecolor="black", label="structure, simulated")
    by_depth.set(xlabel="depth k", ylabel="share of the squared noise", title=f"At nu = {result.csbm.nu:.4g}")
    by_degree.set(xlabel="degree scale nu", title=f"At depth {ladder[0].exact.depth}")
    by_depth.figure.legend(loc="outside lower center", ncols=4)


def _mixture(result: Verification, *panels: Axes) -> None:
    ladder = _shown_ladder(result)
    for axes, trial in zip(panels, [ladder[0], ladder[(len(ladder) - 1) // 2], ladder[-1]], strict=True):
        mixture = trial.limit.mixture(trial.direction)
        reach = 4.5 * math.sqrt(mixture.variances.max()) or 1.0
        counts, edges = np.histogram(trial.deviations, 36, (-reach, reach))
        axes.stairs(counts / len(trial.deviations) / np.diff(edges), edges, fill=True, color=COLORS[5])
        x = np.linspace(-reach, reach, 101)
        axes.plot(x, mixture.pdf(x), color=COLORS[1])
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


_KEY = "Dots are simulated, solid lines exact, and dashed lines the limit of large degree."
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
        "feature noise, and interaction is the rest. Graph noise is structure plus interaction.",
    ),
    "clt": Plot(
        _mixture,
        3,
        "The central limit theorem",
        "Deviations from the class centers in one graph, along the line through the two closest, without the "
        "shift that a whole class shares. The curve is the limiting Gaussian mixture.",
    ),
}
