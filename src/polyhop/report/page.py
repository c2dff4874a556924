"""The frame of every report: one HTML file with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from polyhop.files import atomic
from polyhop.types import StrPath

if TYPE_CHECKING:
    from jinja2 import Template


@dataclass(frozen=True)
class Table:
    """Rows of cells, each shown as text. The columns named in `right` are aligned right."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    right: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """A part of a page, shown in the order of these attributes.

    Attributes
    ----------
    title : str
    text : sequence of str
        Paragraphs.
    figure : str
        An ``<svg>`` element from `polyhop.report.figure`: the one field that is not escaped.
    caption : str
        How to read the figure.
    table : Table or None
    """

    title: str
    text: Sequence[str] = ()
    figure: str = ""
    caption: str = ""
    table: Table | None = None


@dataclass(frozen=True)
class Page:
    """A report that opens with its conclusion.

    Attributes
    ----------
    title : str
        What the report is about.
    headline : str
        The conclusion, in a sentence.
    summary : sequence of str
        Paragraphs under the headline.
    sections : sequence of Section
    tone : {"good", "neutral", "bad"}
        The colour of the headline's box.
    facts : sequence of (str, str)
        Key figures under the box, as (name, value).
    warnings : sequence of str
        What the reader must know before trusting the rest.

    Examples
    --------
    >>> "1 &lt; 2" in Page("Arithmetic", "1 < 2").html()
    True
    """

    title: str
    headline: str
    summary: Sequence[str] = ()
    sections: Sequence[Section] = ()
    tone: str = field(default="neutral", kw_only=True)
    facts: Sequence[tuple[str, str]] = field(default=(), kw_only=True)
    warnings: Sequence[str] = field(default=(), kw_only=True)

    def html(self) -> str:
        """The whole document."""
        return _template().render(page=self)

    def write(self, path: StrPath) -> None:
        """Write the document to `path`, whole or not at all."""
        with atomic(path) as scratch:
            scratch.write_text(self.html(), encoding="utf-8", errors="backslashreplace")


@cache
def _template() -> Template:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("polyhop.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")
