"""A sweep of the block model as one figure: lines, or a map."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from polyhop.csbm import CSBM
from polyhop.errors import InputError, check_choice
from polyhop.report.figure import COLORS, COLUMN, DASHES, MARKERS, MUTED, figure_on, log_scale
from polyhop.theory.sweeps import DEPTHS, listed, sweep
from polyhop.types import Array, StrPath

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SETTINGS = {
    "degree": ("degrees", "mean degree"),
    "homophily": ("homophilies", "homophily"),
    "sigma": ("sigmas", "feature noise"),
    "degree_exponent": ("degree_exponents", "degree exponent"),
    "depth": ("depths", "depth"),
    "operator": ("operator", "operator"),
}
"""Each column that a sweep can vary, with its argument and its name on an axis."""
VALUES = {
    "error": ("predicted error (%)", 100),
    "gain": ("gain over features (points)", 100),
    "snr": ("SNR", 1),
    "signal": ("signal", 1),
    "noise": ("noise", 1),
    "degree_share": ("noise due to degrees (%)", 100),
}
"""Each column that can be shown, with its name on an axis and the factor to that unit."""
KINDS = ("auto", "lines", "map")
ABOVE: dict[str, Any] = {
    "loc": "lower center",
    "bbox_to_anchor": (0.5, 1),
    "borderaxespad": 0,
    "columnspacing": 0.8,
    "handletextpad": 0.3,
}
"""A legend that hides no line."""


class SweepPlot(NamedTuple):
    """What `plot_sweep` returns."""

    table: pd.DataFrame
    figure: Figure


class Layout(NamedTuple):
    """The setting along the figure, that of its lines or up its map, and if only the best depth shows."""

    x: str
    other: str | None
    is_map: bool
    best_depth: bool


def plot_sweep(
    source: CSBM | pd.DataFrame,
    value: str | None = None,
    *,
    kind: str = "auto",
    ax: Axes | None = None,
    path: StrPath | None = None,
    **settings: Any,
) -> SweepPlot:
    """Sweep a block model over one or two settings, and return the table with its figure.

    If the depth varies beside two other settings, the figure shows the best depth from 1 up: that of least
    error, or in a table without errors that of highest SNR.

    Parameters
    ----------
    source : CSBM, or a table that `polyhop.theory.sweep` made
    value : {"error", "gain", "snr", "signal", "noise", "degree_share"}, optional
        By default the predicted error for lines, and for a map the gain over the features alone; or the SNR,
        where errors would be slow. A map hatches where the gain is a loss. Bars are two standard errors.
    kind : {"auto", "lines", "map"}
        ``"auto"`` draws a map for two settings other than the depth with over four values each, and for any
        two with over seven.
    ax : matplotlib Axes, optional
        Where to draw, in your own style. By default, a new figure one column wide.
    path : path, optional
        Save the figure as ``.pdf``, ``.svg`` or ``.png``. A missing folder is made.
    **settings
        The arguments of `polyhop.theory.sweep`, such as ``degrees=[5, 10, 20]``.

    Examples
    --------
    >>> table, figure = plot_sweep(CSBM.from_degree(10**6, 10, 0.8), depths=[1, 2], degrees=[5, 10, 20])
    >>> len(table), figure.axes[0].get_xlabel()
    (6, 'mean degree')
    """
    if isinstance(source, CSBM):
        for name, _ in SETTINGS.values():
            if settings.get(name) is not None:
                settings[name] = listed(name, settings[name])
        layout = plan(settings, value, kind)
        settings.setdefault("error", value and value in ("error", "gain"))
    elif settings or not set(SETTINGS) <= set(getattr(source, "columns", ())):
        raise InputError("Give a CSBM with the settings to sweep, or a table from theory.sweep without any.")
    else:
        found = {name: list(source[column].dropna()) for column, (name, _) in SETTINGS.items()}
        layout = plan(found, value, kind)

    with figure_on(None if ax is None else [ax], (COLUMN, 2.7), 1, path) as (figure, (axes,)):
        table = sweep(source, **settings) if isinstance(source, CSBM) else source
        value = value or ("snr" if "error" not in table else "gain" if layout.is_map else "error")
        if value not in table:
            raise InputError(f"The table has no {value}. Sweep with error=True, or --error.")
        shown = _best_depths(table) if layout.best_depth else table
        shown = shown.drop_duplicates([layout.x, layout.other or layout.x])
        if layout.is_map:
            _map(axes, shown, layout, value)
        else:
            _lines(axes, shown, layout, value, own_figure=ax is None)
        if layout.best_depth:
            low, high = table.loc[table["depth"] > 0, "depth"].agg(["min", "max"])
            note = f"best depth from {low} to {high}" if low < high else f"depth {low}"
            axes.set_xlabel(f"{axes.get_xlabel()}\n({note})")
    return SweepPlot(table, figure)


def plan(settings: Mapping[str, Any], value: str | None, kind: str) -> Layout:
    """How to draw a sweep with these arguments, given as lists. What cannot be drawn is refused."""
    check_choice("kind", kind, KINDS)
    if value is not None:
        check_choice("value", value, VALUES)
    if settings.get("depths") is None and settings.get("coefficients") is None:
        settings = {**settings, "depths": DEPTHS}
    counts = {column: len(set(settings.get(name) or ())) for column, (name, _) in SETTINGS.items()}
    varying = [column for column, count in counts.items() if count > 1]
    if best_depth := len(varying) == 3 and "depth" in varying:
        varying.remove("depth")
    if not 1 + (kind == "map") <= len(varying) <= 2:
        wanted = "A map needs two settings" if kind == "map" else "A figure shows one or two settings"
        raise InputError(f"{wanted} with several values; this sweep has {', '.join(varying) or 'none'}.")
    if len(varying) == 1:
        return Layout(varying[0], None, False, False)
    fewest, smooth = min(counts[column] for column in varying), not {"depth", "operator"} & set(varying)
    is_map = kind == "map" or (kind == "auto" and fewest > (4 if smooth else len(COLORS)))
    if not is_map and "operator" not in varying:
        varying.sort(key=lambda column: -counts[column])
    return Layout(varying[0], varying[1], is_map, best_depth)


def _best_depths(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that use the graph, the best first."""
    rows = table[table["depth"] > 0]
    return rows.sort_values("error") if "error" in rows else rows.sort_values("snr", ascending=False)


def _lines(axes: Axes, table: pd.DataFrame, layout: Layout, value: str, own_figure: bool) -> None:
    name, factor = VALUES[value]
    errors = "error_se" if value == "gain" else f"{value}_se"
    steps, places = _steps(table, layout.x)
    series = _steps(table, layout.other)[0] if layout.other else [None]
    for index, key in enumerate(series):
        rows = table[table[layout.other] == key] if layout.other else table
        rows = rows.set_index(layout.x).reindex(steps)
        heights, color = factor * rows[value].to_numpy(), COLORS[index % len(COLORS)]
        dashes = "" if layout.x == "operator" else DASHES[index % len(DASHES)]
        style, every = MARKERS[index % len(MARKERS)] + dashes, math.ceil(len(steps) / 12)
        axes.plot(places, heights, style, color=color, label=_text(key), markevery=every, markersize=4)
        if errors in rows and (bars := 2 * factor * rows[errors].to_numpy()).any():
            axes.errorbar(places, heights, bars, fmt="none", ecolor=color, linewidth=1)

    is_log = _label(axes, "x", layout.x, steps, places)
    low, high = table[value].agg(["min", "max"])
    axes.set_ylabel(name)
    if value == "gain":
        axes.axhline(0, color=MUTED, linewidth=0.8)
    elif factor == 1 and low > 0 and (is_log or high > 100 * low):
        log_scale(axes, "y")
    else:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    if layout.x == "operator":
        axes.set_xlim(-0.5, len(steps) - 0.5)
    if layout.other:
        place = ABOVE | {"ncols": len(series) if len(series) <= 5 else 4} if own_figure else {}
        axes.legend(title=SETTINGS[layout.other][1], **place)


def _map(axes: Axes, table: pd.DataFrame, layout: Layout, value: str) -> None:
    from matplotlib.colors import CenteredNorm
    from matplotlib.ticker import MaxNLocator

    (name, factor), other = VALUES[value], str(layout.other)
    (across, x), (up, y) = _steps(table, layout.x), _steps(table, other)
    grid = table.pivot(index=other, columns=layout.x, values=value).reindex(index=up, columns=across)
    heights = np.ma.masked_invalid(factor * grid.to_numpy(float))
    if not heights.count():
        raise InputError(f"The {value} is undefined in every row, so there is no map to draw.")
    is_gain = value == "gain"
    colors: dict[str, Any] = {"cmap": "RdBu", "norm": CenteredNorm()} if is_gain else {"cmap": "viridis"}
    if {"depth", "operator"} & {layout.x, other}:  # There is nothing between their values to draw.
        image: Any = axes.pcolormesh(x, y, heights, shading="nearest", **colors)
        if is_gain:
            losses = np.ma.masked_greater_equal(heights, 0)
            axes.pcolor(x, y, losses, shading="nearest", hatch="////", **colors)
    else:
        levels = MaxNLocator(8).tick_values(heights.min(), heights.max())
        hatches = ["////" if is_gain and top <= 0 else None for top in levels[1:]]
        image = axes.contourf(x, y, heights, levels, hatches=hatches, **colors)
        if is_gain and heights.min() < 0 < heights.max():
            axes.contour(x, y, heights, [0], colors="black", linewidths=1.2)
    axes.grid(False)
    axes.figure.colorbar(image, ax=axes, label=name)
    _label(axes, "x", layout.x, across, x)
    _label(axes, "y", other, up, y)


def _steps(table: pd.DataFrame, column: str) -> tuple[list[Any], Array]:
    """The values of a setting in order, and their places on an axis."""
    if column == "operator":
        names = list(table.sort_index()[column].unique())
        return names, np.arange(len(names))
    if column == "degree_exponent":  # From equal degrees, at 0, to larger and larger hubs.
        exponents = np.unique(table[column].dropna())[::-1]
        return exponents.tolist(), 1 / (exponents - 1)
    values = np.unique(table[column].dropna())
    return values.tolist(), values


def _label(axes: Axes, which: str, column: str, steps: list[Any], places: Array) -> bool:
    """Name and mark one axis, and say whether it is logarithmic: so it is where the steps grow like that."""
    from matplotlib.ticker import MaxNLocator

    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_label_text(SETTINGS[column][1])
    if column in ("operator", "degree_exponent"):
        gap, kept = np.ptp(places) / 9, [0]
        for index in range(1, len(places)):
            kept += [index] * bool(places[index] - places[kept[-1]] >= gap)
        axis.set_ticks(places[kept], [_text(steps[index]) for index in kept])
    elif column == "depth":
        axis.set_major_locator(MaxNLocator(integer=True))
    elif column != "homophily" and 0 < 4 * places[0] <= places[-1] and np.diff(places, 2).sum() > 1e-9:
        log_scale(axes, which)
        return True
    return False


def _text(step: Any) -> str:
    return f"{step:.3g}".replace("inf", "∞") if isinstance(step, float) else str(step)
