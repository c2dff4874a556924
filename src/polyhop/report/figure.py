"""The one way in which polyhop draws a figure and turns it into SVG."""

from __future__ import annotations

import html
import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""The Okabe-Ito colours, which colour-blind readers can tell apart."""
MUTED = "#6b7280"
"""For reference lines and notes."""

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "svg.fonttype": "none",
    "text.parse_math": False,  # A class named "$5 to $10" is not a formula.
}


def render(
    draw: Callable[..., object], title: str, size: tuple[float, float] = (6.4, 3.4), panels: int = 1
) -> str:
    """Return the ``<svg>`` element of the figure that ``draw(*axes)`` makes.

    The element can go into a page as it is, or into a file. The same drawing gives the same bytes, and
    matplotlib's global settings are left as they were.

    Parameters
    ----------
    draw : callable
        Takes one matplotlib ``Axes`` per panel. No text is read as mathtext, so use `log_scale` for log axes.
    title : str
        What a screen reader says. It also keeps apart the ids of figures that share a page.
    size : (width, height)
        In inches.
    panels : int
        The number of axes, side by side.

    Examples
    --------
    >>> render(lambda axes: axes.plot([1, 2, 4]), "Growth")[:35]
    '<svg role="img" aria-label="Growth"'
    """
    import matplotlib.style
    from matplotlib.figure import Figure

    style = {**_STYLE, "svg.hashsalt": title, "axes.prop_cycle": f"cycler(color={list(COLORS)})"}
    text = io.StringIO()
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The reader's fonts draw the text.
        figure = Figure(figsize=size, layout="constrained")
        draw(*figure.subplots(1, panels, squeeze=False)[0])
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return f'<svg role="img" aria-label="{html.escape(title)}"' + text.getvalue().partition("<svg")[2]


def log_scale(axes: Axes, which: str = "xy") -> None:
    """Make the axes named in `which` logarithmic, with plain numbers at the ticks. Call it after plotting."""
    from matplotlib import ticker

    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = axes.xaxis if name == "x" else axes.yaxis
        low, high = sorted(axis.get_view_interval())
        axis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5)) if high < 300 * low else ticker.LogLocator(numticks=6)
        )
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        axis.set_minor_locator(ticker.NullLocator())
