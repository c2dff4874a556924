"""The figures of a diagnosis, each as an SVG element."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from polyhop.diagnosis import wording
from polyhop.report.figure import COLORS, MUTED, log_scale, render

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from polyhop.diagnosis import Diagnosis
    from polyhop.diagnosis.block_model import ModelFit
    from polyhop.diagnosis.separation import Interval
    from polyhop.diagnosis.what_if import Scenario

BLUE, ORANGE, GREEN = COLORS[:3]
WIDTH = 8.6
NAMED_CLASSES = 25
"""With more classes than this, a matrix has no room for their names."""
NAME_LENGTH = 22


def scores(result: Diagnosis) -> str:
    def draw(left: Axes, right: Axes) -> None:
        _band(left, [row.score for row in result.depths], BLUE, "cut at k hops")
        if result.has_features:
            _band(left, [row.alone for row in result.depths], ORANGE, "hop k alone", "s--")
        left.axhline(result.score.value, color=GREEN, linewidth=1, label="default model")
        left.axhline(result.chance, color=MUTED, linestyle=":", label="guessing")
        _by_depth(left, f"Held-out {result.metric}", legend=True)

        percent = wording.in_points(result)
        if percent:
            left.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")
        for depth, found in enumerate([*(row.gain for row in result.depths[1:]), result.gain], 1):
            gain, color = found * (100 if percent else 1), GREEN if found.low > 0 else MUTED
            right.plot([depth] * 2, [gain.low, gain.high], color=color)
            right.plot(depth, gain.value, "D" if depth == len(result.depths) else "o", color=color)
        right.axhline(0, color="black", linewidth=0.8)
        right.set_xlim(0.5, len(result.depths) + 0.5)
        if result.best_depth:
            right.axvspan(
                result.best_depth - 0.3, result.best_depth + 0.3, color=GREEN, alpha=0.12, linewidth=0
            )
        _by_depth(right, "Gain from the graph" + ", in points" * percent)
        ticks = range(1, len(result.depths), -(-len(result.depths) // 8))
        right.set_xticks([*ticks, len(result.depths)], [*map(str, ticks), "all"])

    return render(draw, "Held-out score and gain by depth", (WIDTH, 3.1), 2)


def signal_and_noise(result: Diagnosis) -> str:
    def draw(left: Axes, right: Axes) -> None:
        many = len(result.classes) > 2
        _band(left, [row.snr for row in result.depths], BLUE, "closest pair of classes")
        if many:
            left.plot([row.typical_snr for row in result.depths], "s--", color=ORANGE, label="median pair")
        _from_zero(left)
        _by_depth(left, "Signal-to-noise ratio", legend=many)

        shares = np.array([row.feature_borne for row in result.depths])
        depths = np.flatnonzero(np.isfinite(shares))
        right.bar(depths, 100 * shares[depths], 0.6, color=COLORS[5], label="feature-borne")
        right.bar(
            depths,
            100 - 100 * shares[depths],
            0.6,
            bottom=100 * shares[depths],
            color=MUTED,
            label="structure",
        )
        right.set_ylim(0, 100)
        _by_depth(right, "Share of the squared noise, %", legend=True)

    return render(draw, "Signal-to-noise ratio and the split of the noise by depth", (WIDTH, 3.1), 2)


def degrees_and_mixing(result: Diagnosis) -> str:
    audit, count = result.audit, len(result.classes)

    def draw(left: Axes, right: Axes | None = None) -> None:
        degrees = np.flatnonzero(audit.degree_counts[1:]) + 1
        at_least = np.cumsum(audit.degree_counts[::-1])[::-1]
        left.plot(degrees, at_least[degrees], ".-" if len(degrees) < 40 else "-", drawstyle="steps-pre")
        log_scale(left)
        left.set(title="Nodes with at least this degree", xlabel="degree")
        if right is None:
            return

        image = right.imshow(audit.connectivity, cmap="Blues", vmin=0, interpolation="nearest")
        image.set_cmap(image.get_cmap().with_extremes(bad="#d1d5db"))
        image.set_clim(0, np.nanmax(audit.connectivity) or 1)
        right.figure.colorbar(image, ax=right, shrink=0.8, format="{x:.3g}")
        right.grid(False)
        right.set_title("Share of labeled pairs joined")
        if count <= NAMED_CLASSES:
            names = [_short(name) for name in result.classes.tolist()]
            size = 9 if count <= 12 else 7
            right.set_xticks(range(count), names, rotation=40, ha="right", rotation_mode="anchor", size=size)
            right.set_yticks(range(count), names, size=size)
        else:
            right.set(xticks=[], yticks=[], xlabel=f"{count:,} classes, in sorted order")

    if result.task != "class":
        return render(draw, "Degrees", (5.4, 2.9))
    return render(draw, "Degrees and class connectivity", (WIDTH, 3.2 if count <= 4 else 3.9), 2)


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

    def draw(*axes: Axes) -> None:
        for panel, place in zip(panels, axes, strict=True):
            panel(place)

    first = fit.depths[0]
    panels = [closest] * math.isfinite(first.model)
    panels += [median] * (fit.csbm.n_classes > 2 and math.isfinite(first.model_typical))
    size = WIDTH if len(panels) == 2 else 5.4, 2.9
    return render(draw, "Measured and modelled signal-to-noise ratio", size, len(panels)) if panels else ""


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
        axes.set_title(f"Gain in {result.metric} from the graph" + ", in points" * (unit == 100))

    return render(draw, "The gain from the graph after each change", (7, 0.8 + 0.27 * len(measured)))


def _band(axes: Axes, values: Sequence[Interval], color: str, label: str, style: str = "o-") -> None:
    middle, low, high = np.transpose([(value.value, value.low, value.high) for value in values])
    if np.isfinite(middle).any():
        axes.fill_between(range(len(values)), low, high, color=color, alpha=0.14, linewidth=0)
        axes.plot(middle, style, color=color, label=label)


def _from_zero(axes: Axes) -> None:
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])


def _by_depth(axes: Axes, title: str, legend: bool = False) -> None:
    axes.set(title=title, xlabel="depth k")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    if legend and axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, columnspacing=1.2, fontsize=8.5)


def _short(name: Any) -> str:
    """A class name on one short line. Tables show it whole."""
    text = "".join(" " if unicodedata.category(letter)[0] == "C" else letter for letter in str(name))
    return text if len(text) <= NAME_LENGTH else f"{text[:12]}…{text[13 - NAME_LENGTH :]}"
