"""The frame of every report: one HTML file with no script and nothing to fetch."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from polyhop.files import atomic
from polyhop.types import StrPath

if TYPE_CHECKING:
    from jinja2 import Template

UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
"""Control characters, those that turn the text after them around, and halves of characters."""


def printable(text: str) -> str:
    r"""`text` with each `UNPRINTABLE` character spelled out.

    >>> print(printable("a\tb"))
    a\tb
    """
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def short(name: object, length: int = 60) -> str:
    """A name on one line, without its middle if it is longer than `length`.

    >>> short("abcdefghij", 6)
    'abc…ij'
    """
    text = printable(str(name))
    return text if len(text) <= length else f"{text[: length // 2]}…{text[length // 2 + 1 - length :]}"


@dataclass(frozen=True)
class Bar:
    """A cell that shows a `share` of its width, from 0 to 1."""

    share: float
    muted: bool = False


@dataclass(frozen=True)
class Table:
    """Rows of cells, each a `Bar` or shown as text. The columns named in `right` are aligned right."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    right: Sequence[str] = ()


@dataclass(frozen=True)
class Card:
    """One node: its `figure`, which is not escaped, beside its `reasons`, each a (size, name)."""

    title: str
    subtitle: str
    figure: str
    reasons: Sequence[tuple[str, str]]
    note: str


@dataclass(frozen=True)
class Section:
    """A part of a page, shown in the order of these attributes.

    Attributes
    ----------
    title : str
    text : sequence of str
        Paragraphs.
    figure : str
        ``<svg>`` elements from `polyhop.report.figure`, side by side where they fit. It is not escaped.
    caption : str
        How to read the figure.
    table : Table or None
    cards : sequence of Card
    """

    title: str
    text: Sequence[str] = ()
    figure: str = ""
    caption: str = ""
    table: Table | None = None
    cards: Sequence[Card] = ()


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
            scratch.write_text(self.html(), encoding="utf-8")


@cache
def _template() -> Template:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("polyhop.report", "templates"),
        autoescape=True,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["bar"] = lambda cell: isinstance(cell, Bar)
    return environment.get_template("page.html")
