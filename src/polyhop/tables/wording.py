"""Phrases that notes and messages share."""

from collections.abc import Sequence


def quoted(value: object, width: int = 60) -> str:
    """A value from the data, in quotes and cut short."""
    text = str(value)
    return repr(text if len(text) <= width else text[:width] + "...")


def listed(values: Sequence[object], most: int = 12) -> str:
    """The first few values, and how many more there are."""
    shown = ", ".join(map(quoted, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row"), counted(2, "class")
    ('1 row', '1,200 rows', '2 classes')
    """
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
