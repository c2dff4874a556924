"""The figures of a model's held-out predictions, each as an SVG element."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from polyhop.report.figure import COLORS, MUTED, PANEL, render
from polyhop.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE = COLORS[:2]
DOTS = 600
"""In a scatter plot, at most."""
APART = 0.07
"""The distance below which the names of two dots would touch."""


def precision_recall(precision: Array, recall: Array, cuts: dict[int, float], share: float) -> str:
    """`cuts` are thresholds by their place on the curve, and `share` is the precision of guessing."""

    def draw(axes: Axes) -> None:
        axes.plot(
            [0, *recall], [precision[0], *precision], drawstyle="steps-pre", color=BLUE, label="this model"
        )
        axes.axhline(share, color=MUTED, linestyle=":", label="guessing")
        named = -1 + 0j
        for at, cut in cuts.items():
            axes.plot(*(dot := (recall[at], precision[at])), "o", color=ORANGE)
            if abs(complex(*dot) - named) > APART:
                axes.annotate(f"{cut:g}", dot, (4, 4), textcoords="offset points", color=ORANGE, size=8)
                named = complex(*dot)
        _shares(axes)
        axes.set(xlabel="recall", ylabel="precision")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)

    return render(draw, "Precision against recall", (PANEL[0], 3.4))


def scatter(predicted: Array, truth: Array) -> str:
    def draw(axes: Axes) -> None:
        some = np.random.default_rng(0).permutation(len(truth))[:DOTS]
        axes.plot(predicted[some], truth[some], "o", color=BLUE, alpha=0.4, markersize=3.5, markeredgewidth=0)
        _diagonal(axes, predicted[some])
        axes.set(xlabel="predicted", ylabel="true")

    return render(draw, "Predicted against true values", PANEL)


def calibration(groups: Array, across: str, up: str, shares: bool) -> str:
    """Each row of `groups` has what was predicted, what was found, and the two ends of its interval."""

    def draw(axes: Axes) -> None:
        said, found, low, high = groups.T
        axes.vlines(said, low, high, color=BLUE)
        axes.plot(said, found, "o", color=BLUE)
        _diagonal(axes, np.arange(2) if shares else said)
        if shares:
            _shares(axes)
        axes.set(xlabel=across, ylabel=up)

    return render(draw, "Calibration", PANEL)


def _diagonal(axes: Axes, values: Array) -> None:
    ends = values.min(), values.max()
    axes.plot(ends, ends, color=MUTED, linewidth=1)
    axes.locator_params(nbins=5)


def _shares(axes: Axes) -> None:
    axes.set(xlim=(-0.02, 1.04), ylim=(-0.02, 1.08))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:.0%}")
