"""The figures of a diagnosis, each as SVG elements of one panel, so that a narrow page can stack them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from polyhop.diagnosis import wording
from polyhop.report.figure import COLORS, MUTED, PANEL, log_scale, render
from polyhop.report.page import short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from polyhop.diagnosis import Diagnosis
    from polyhop.diagnosis.block_model import ModelFit
    from polyhop.diagnosis.separation import Interval
    from polyhop.diagnosis.what_if import Scenario

BLUE, ORANGE, GREEN = COLORS[:3]
NAMED_CLASSES = 25
"""With more classes than this, a matrix has no room for their names."""
NAME_LENGTH = 22


def scores(result: Diagnosis, bands: bool) -> str:
    percent = wording.in_points(result)

    def draw_scores(axes: Axes) -> None:
        _band(axes, [row.score for row in result.depths], BLUE, "cut at k hops", "o-", bands)
        if result.has_features:
            _band(axes, [row.alone for row in result.depths], ORANGE, "hop k alone", "s--", bands)
        axes.axhline(result.score.value, color=GREEN, linewidth=1, label="default model")
        axes.axhline(result.chance, color=MUTED, linestyle=":", label="guessing")
        _by_depth(axes, f"Held-out {result.metric}", legend=True)
        if percent:
            axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")

    def draw_gains(axes: Axes) -> None:
        for depth, found in enumerate([*(row.gain for row in result.depths[1:]), result.gain], 1):
            gain, color = found * (100 if percent else 1), GREEN if found.low > 0 else MUTED
            axes.plot([depth] * 2, [gain.low, gain.high], color=color)
            axes.plot(depth, gain.value, "D" if depth == len(result.depths) else "o", color=color)
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set_xlim(0.5, len(result.depths) + 0.5)
        if result.best_depth:
            axes.axvspan(
                result.best_depth - 0.3, result.best_depth + 0.3, color=GREEN, alpha=0.12, linewidth=0
            )
        _by_depth(axes, "Gain from the graph" + ", in points" * percent)
        ticks = range(1, len(result.depths), -(-len(result.depths) // 8))
        axes.set_xticks([*ticks, len(result.depths)], [*map(str, ticks), "all"])

    return render(draw_scores, "Held-out score by depth", PANEL) + render(
        draw_gains, "Gain by depth", (PANEL[0], 2.7)
    )


def signal_and_noise(result: Diagnosis) -> str:
    def draw_ratio(axes: Axes) -> None:
        many = len(result.classes) > 2
        _band(axes, [row.snr for row in result.depths], BLUE, "closest pair of classes")
        if many:
            axes.plot([row.typical_snr for row in result.depths], "s--", color=ORANGE, label="median pair")
        _from_zero(axes)
        _by_depth(axes, "Signal-to-noise ratio", legend=many)

    def draw_split(axes: Axes) -> None:
        shares = np.array([row.feature_borne for row in result.depths])
        depths = np.flatnonzero(np.isfinite(shares))
        axes.bar(depths, 100 * shares[depths], 0.6, color=COLORS[5], label="feature-borne")
        axes.bar(
            depths,
            100 - 100 * shares[depths],
            0.6,
            bottom=100 * shares[depths],
            color=MUTED,
            label="structure",
        )
        axes.set_ylim(0, 100)
        _by_depth(axes, "Share of the squared noise, %", legend=True)

    return render(draw_ratio, "Signal-to-noise ratio by depth", PANEL) + render(
        draw_split, "The split of the noise by depth", PANEL
    )


def degrees_and_mixing(result: Diagnosis) -> str:
    audit, count = result.audit, len(result.classes)

    def draw_degrees(axes: Axes) -> None:
        degrees = np.flatnonzero(audit.degree_counts[1:]) + 1
        at_least = np.cumsum(audit.degree_counts[::-1])[::-1]
        axes.plot(degrees, at_least[degrees], ".-" if len(degrees) < 40 else "-", drawstyle="steps-pre")
        log_scale(axes)
        axes.set(title="Nodes with at least this degree", xlabel="degree")

    def draw_mixing(axes: Axes) -> None:
        image = axes.imshow(audit.connectivity, cmap="Blues", vmin=0, interpolation="nearest")
        image.set_cmap(image.get_cmap().with_extremes(bad="#d1d5db"))
        image.set_clim(0, np.nanmax(audit.connectivity) or 1)
        axes.figure.colorbar(image, ax=axes, shrink=0.8, format="{x:.3g}")
        axes.grid(False)
        axes.set_title("Share of labeled pairs joined")
        if count <= NAMED_CLASSES:
            names = [short(name, NAME_LENGTH) for name in result.classes.tolist()]
            size = 9 if count <= 12 else 7
            axes.set_xticks(range(count), names, rotation=40, ha="right", rotation_mode="anchor", size=size)
            axes.set_yticks(range(count), names, size=size)
        else:
            axes.set(xticks=[], yticks=[], xlabel=f"{count:,} classes, in sorted order")

    size = PANEL if count <= 4 else (PANEL[0], 3.9)
    mixing = render(draw_mixing, "Class connectivity", size) if result.task == "class" else ""
    return render(draw_degrees, "Degrees", PANEL) + mixing


def model(fit: ModelFit) -> str:
    def closest(axes: Axes) -> None:
        _band(axes, [row.measured for row in fit.depths], BLUE, "measured")
        finish(axes, [row.model for row in fit.depths], ", closest pair" * (fit.csbm.n_classes > 2))

    def median(axes: Axes) -> None:
        axes.plot([row.measured_typical for row in fit.depths], "o-", color=BLUE, label="measured")
        finish(axes, [row.model_typical for row in fit.depths], ", median pair")

    def finish(axes: Axes, predicted: list[float], which: str) -> None:
        axes.plot(predicted, "s--", color=ORANGE, label="block model")
        _from_zero(axes)
        _by_depth(axes, f"SNR of raw hops{which}", legend=True)

    first = fit.depths[0]
    panels = [closest] * math.isfinite(first.model)
    panels += [median] * (fit.csbm.n_classes > 2 and math.isfinite(first.model_typical))
    return "".join(render(draw, f"Measured and modelled SNR, {draw.__name__} pair", PANEL) for draw in panels)


def what_if(result: Diagnosis, scenarios: Sequence[Scenario]) -> str:
    measured = [scenario for scenario in scenarios if not scenario.extrapolated]
    unit = 100 if wording.in_points(result) else 1

    def draw(axes: Axes) -> None:
        for place, scenario in enumerate(measured):
            gain, color = scenario.gain * unit, GREEN if scenario.gain.low > 0 else MUTED
            axes.plot([gain.low, gain.high], [place] * 2, color=color)
            axes.plot(gain.value, place, "o", color=color)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(range(len(measured)), [wording.scenario_name(scenario) for scenario in measured])
        axes.set_ylim(len(measured) - 0.5, -0.5)
        axes.set_xlabel(f"gain in {result.metric}" + ", in points" * (unit == 100))

    return render(draw, "The gain from the graph after each change", (5, 0.8 + 0.27 * len(measured)))


def _band(
    axes: Axes, values: Sequence[Interval], color: str, label: str, style: str = "o-", shaded: bool = True
) -> None:
    middle, low, high = np.transpose([(value.value, value.low, value.high) for value in values])
    if np.isfinite(middle).any():
        if shaded:
            axes.fill_between(range(len(values)), low, high, color=color, alpha=0.14, linewidth=0)
        axes.plot(middle, style, color=color, label=label)


def _from_zero(axes: Axes) -> None:
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])


def _by_depth(axes: Axes, title: str, legend: bool = False) -> None:
    axes.set(title=title, xlabel="depth k")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    if legend and axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, columnspacing=1.2, fontsize=8.5)
