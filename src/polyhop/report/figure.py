"""The one way in which polyhop draws a figure, and turns it into SVG for a page or into a file."""

from __future__ import annotations

import html
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polyhop.errors import InputError
from polyhop.files import atomic, check_outputs, making_folders
from polyhop.types import StrPath

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""The Okabe-Ito colours, which colour-blind readers can tell apart."""
MUTED = "#6b7280"
"""For reference lines and notes."""
MARKERS = "os^Dv<>"
DASHES = ("-", "--", "-.", ":")
"""With the markers, these tell lines apart in greyscale."""
COLUMN = 3.4
"""The width of a column in a paper, in inches."""
PANEL = 4.3, 3.1
"""The size of a figure of which two fit across a page, and one across a telephone."""
FORMATS = {
    "pdf": {"CreationDate": None},
    "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    "png": {},
}
"""Each with the metadata to leave out, so that the same drawing gives the same bytes."""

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
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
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
    text = io.StringIO()
    with _styled(title):
        figure, axes = _new(size, panels)
        draw(*axes)
        figure.savefig(text, format="svg", metadata=FORMATS["svg"])
    return f'<svg role="img" aria-label="{html.escape(title)}"' + text.getvalue().partition("<svg")[2]


@contextmanager
def figure_on(
    axes: Sequence[Axes] | None, size: tuple[float, float], panels: int, path: StrPath | None
) -> Iterator[tuple[Figure, Sequence[Axes]]]:
    """Yield a figure and its axes to draw on, and then save it to `path`, if one is given.

    The caller's own `axes` keep the caller's style. Without them, the figure is new and in polyhop's.
    """
    target = None if path is None else Path(path).expanduser()
    form = check_figure_name(target) if target else ""
    if axes is not None and (len(axes) != panels or not all(hasattr(one, "xaxis") for one in axes)):
        raise InputError(f"This figure is drawn on {panels} Matplotlib Axes; got {axes!r}.")
    with making_folders([target]), _styled("polyhop") if axes is None else nullcontext():
        check_outputs([target])
        figure, axes = _new(size, panels) if axes is None else (axes[0].figure.figure, axes)
        yield figure, axes
        if target:
            with atomic(target) as scratch:
                figure.savefig(scratch, format=form, dpi=300, metadata=FORMATS[form])


def check_figure_name(path: Path) -> str:
    """The format that `path` names. Any other name is refused."""
    if (form := path.suffix.lower()[1:]) not in FORMATS:
        raise InputError(f"Cannot tell how to write {path}. End its name in .pdf, .svg or .png.")
    return form


@contextmanager
def _styled(salt: str) -> Iterator[None]:
    import matplotlib.style

    style = {**_STYLE, "svg.hashsalt": salt, "axes.prop_cycle": f"cycler(color={list(COLORS)})"}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The reader's fonts draw the text.
        yield


def _new(size: tuple[float, float], panels: int) -> tuple[Figure, Sequence[Axes]]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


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
