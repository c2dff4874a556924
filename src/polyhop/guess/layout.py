"""How a file splits into cells, where its table starts, and whether that has a header."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from polyhop.errors import InputError
from polyhop.guess.keys import AreNodes
from polyhop.guess.names import IDS, LABELS, is_id_name, named_pairs
from polyhop.tables.limits import check_columns
from polyhop.tables.names import key, keys
from polyhop.tables.plan import TablePlan
from polyhop.tables.table import TEXT
from polyhop.tables.wording import counted, listed, quoted

SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}
"""In order of preference among those that split the rows equally well."""
MAX_TITLE_ROWS = 20
NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?")
GAP = re.compile(r"|na|n/a|nan|null|none|\?|-", re.IGNORECASE)
PAIRED = re.compile(r"(?i).*[a-z][ _.](1|a|x)\|.*[a-z][ _.](2|b|y)|i\|j|row\|col(umn)?")
PLAIN_NUMBERS = re.compile(r"(?:(?:-?(?:0|[1-9]\d{0,8})(?:\.\d+(?:[eE][+-]?\d+)?)?)?\n)+")


class NoRowsError(InputError):
    """A file holds no table, which is no fault in a part of a folder."""


class Row(NamedTuple):
    """The cells of a row, without spaces around them, and the line on which it starts."""

    line: int
    cells: list[str]


class Layout(NamedTuple):
    """The names of the columns, whether the file gave them, and the first rows below."""

    names: list[str]
    has_header: bool
    body: list[Row]


@dataclass(frozen=True)
class Hints:
    """What is known about a table before it is read."""

    role: str
    """One of "edges", "nodes" and "labels"."""
    plan: TablePlan
    saved: TablePlan
    notes: list[str]
    names: Collection[str] = field(default_factory=list)
    """Columns that an option or the saved plan names."""
    are_nodes: AreNodes | None = None

    def fit(self, cells: Sequence[str], loosely: bool = False) -> bool:
        """Whether `cells` hold a column name that is expected."""
        found = {own for cell in cells if not NUMBER.fullmatch(cell) for own in keys(cell)}
        if found & {key(name) for name in self.names} or cells == self.names:
            return True
        if self.role == "edges":
            return any(named_pairs(cells).values()) or (loosely and bool(named_pairs(cells)))
        return loosely and (bool(found & {*IDS, *LABELS, "name", "key"}) or is_id_name(cells[0]))


def separator(name: str, split: Callable[[str], list[list[str]]], hints: Hints, spaced: bool) -> str:
    """The separator that reveals the expected names, or else gives most rows the same width.

    `split` gives the first rows at a separator, if it occurs. `spaced` says that spaces are a likely one.
    """

    def score(mark: str) -> tuple[bool, bool, float]:
        if not (rows := split(mark)):
            return False, False, 0.0
        check_columns(0 if mark == " " else max(map(len, rows)), name)
        width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
        named = any(len(cells) > 1 and hints.fit(cells) for cells in rows[:5] if 0 <= width - len(cells) < 2)
        if mark == " " != hints.saved.separator and not spaced:
            # Spaces are common inside cells, so they must split every row, the header too.
            regular = 0 <= width - len(rows[0]) < 2 and len(rows[0]) > 1
            return (
                named and regular and count >= len(rows) - (len(rows[0]) < width),
                regular,
                count / len(rows) - 0.4,
            )
        return named, width > 1, count / len(rows)

    scores = {mark: score(mark) for mark in dict.fromkeys([hints.saved.separator or "\t", *SEPARATORS])}
    best = max(scores, key=scores.__getitem__)
    if any(scores[best][:2]):
        return best
    return next((mark for mark in "\t;," if any(len(cells) > 1 for cells in split(mark)[:1])), ",")


def layout(
    name: str,
    rows: list[Row],
    comment: Row | None,
    hints: Hints,
    recurs: Callable[[str], bool],
    quotes: bool = False,
) -> Layout:
    """Find the header among the first `rows` that are not blank, from below any comments.

    The last `comment` may hold the names. `recurs` tells whether a cell occurs twice in the whole file, and
    `quotes` whether each line starts with one.
    """
    if not rows:
        raise NoRowsError(f"{name} has no rows. Export it again.")
    check_columns(max(len(row.cells) for row in rows), name)
    given, option, width = hints.plan.header, f"`{hints.role}_header=` changes that", len(rows[0].cells)
    top = (0 if given else None) if given is not None else _header(name, rows, hints, recurs, quotes)
    if top is not None:
        (line, names), body = rows[top], rows[top + 1 :]
        if top:
            hints.notes.append(
                f"{name}: skipped {counted(top, 'title row')} above the header on line {line}, "
                f"from {quoted(' '.join(rows[0].cells).strip())}; {option}."
            )
        if _has_row_names(rows[top:], hints, quotes):
            hints.notes.append(f"{name}: the header is one cell short, so each row starts with its name.")
            names = ["", *names]
        hints.plan.header = line
        return Layout(names, True, body)
    if comment and given is None and len(comment.cells) == width and hints.fit(comment.cells, True):
        hints.notes.append(f"{name}: took the column names from the comment on line {comment.line}.")
        return Layout(comment.cells, True, rows)
    if given is None:
        hints.notes.append(f"{name}: found no header, so line {rows[0].line} is data; {option}.")
    hints.plan.header = 0
    return Layout([f"column {i + 1}" for i in range(width)], False, rows)


def _has_row_names(rows: list[Row], hints: Hints, quotes: bool) -> bool:
    """Whether the first row is a header as R writes it, with no cell above the names of the rows."""
    header, *body = (row.cells for row in rows)
    names = [cells[0] for cells in body]
    if {len(cells) for cells in body} != {len(header) + 1} or len(set(names)) < len(names):
        return False
    counting = names == [str(i + 1) for i in range(len(names))]
    sure = quotes or names == header[: len(names)]
    plausible = (
        not any(map(NUMBER.fullmatch, header)) and len(body) > 1 and (counting or hints.role != "edges")
    )
    return any(cells[-1] for cells in body) and (sure or plausible)


def _header(
    name: str, rows: list[Row], hints: Hints, recurs: Callable[[str], bool], quotes: bool
) -> int | None:
    """The position of the header among `rows`. Rows are skipped as titles only above a header."""
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    if _has_row_names(rows, hints, quotes):
        return 0
    for top, (line, cells) in enumerate(rows):
        if line == hints.saved.header and len(cells) == width and hints.fit(cells):
            return top
    for top, (line, cells) in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        if len(cells) >= width and sum(map(bool, cells)) >= min(width, 2) and hints.fit(cells):
            # Directly below a likely header, it is a cell that happens to spell a column's name.
            above = rows[0].cells
            in_body = len(above) == width and all(above) and hints.fit(above, loosely=True)
            return 0 if in_body and line - rows[0].line == top else top
        if len(cells) == width > 1 and all(map(NUMBER.fullmatch, cells)):
            break
    for top, (line, cells) in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        filled = sum(map(bool, cells))
        if len(cells) != width or (filled == 1 < width and cells[0]) or (top and 2 * filled < width):
            continue
        body = [row.cells for row in rows[top + 1 :] if len(row.cells) == width]
        if top and any(NUMBER.fullmatch(row.cells[0]) for row in rows[:top]):
            break
        if (verdict := _is_header(cells, body, hints, recurs)) is None:
            raise InputError(
                f"{name}: line {line}, {listed(cells, 4)}, could be a header or an edge. "
                f"Say which: `edges_header={line}` for a header, `edges_header=0` for an edge."
            )
        if verdict:
            return top
        break
    return 0 if len(rows[0].cells) != width and hints.fit(rows[0].cells, True) else None


def _is_header(
    cells: list[str], body: list[list[str]], hints: Hints, recurs: Callable[[str], bool]
) -> bool | None:
    edges, headless = hints.role == "edges", hints.saved.header == 0
    if (hints.fit(cells, True) and not (edges and any(map(recurs, cells[:2])))) or (
        edges and len(cells) == 1
    ):
        return True
    if not cells[0] and body and all(row[0] for row in body):
        return True  # A frame saved with its index.
    columns = [
        [cell for cell in column if not GAP.fullmatch(cell)] for column in zip(*body[:30], strict=True)
    ]
    numeric = [i for i, column in enumerate(columns) if column and all(map(NUMBER.fullmatch, column))]
    words = [i for i in numeric if not NUMBER.fullmatch(cells[i]) and not GAP.fullmatch(cells[i])]
    if not edges:
        if words or numeric or not body or headless:
            return bool(words) or not body
        return not any(cell in column for cell, column in zip(cells, columns, strict=True))
    nodes = list(hints.are_nodes(pa.array(cells[:2], TEXT))) if hints.are_nodes else [False]
    if words and (max(words) > 1 or ((len(words) == 2 or is_id_name(cells[words[0]])) and not all(nodes))):
        return True
    if any(nodes) or (headless and not hints.are_nodes):
        return False
    if cells == ["0", "1"] and body and not numeric and not any(map(recurs, cells)):
        return True
    if any(map(recurs, cells[:2])) or any(map(NUMBER.fullmatch, cells)):
        return False
    if hints.are_nodes or all(map(is_id_name, cells[:2])) or PAIRED.fullmatch("|".join(cells[:2])):
        return not headless
    shapes = {re.sub(r"\d+", "0", cell) for column in columns[:2] for cell in column}
    if any(re.sub(r"\d+", "0", cell) in shapes and re.search(r"\d", cell) for cell in cells[:2]):
        return False
    if shapes and all("0" in shape or "@" in shape for shape in shapes):
        return not any(re.search(r"\d\d|@", cell) for cell in cells[:2])
    return None


def writes_gaps_bare(lines: list[str], mark: str) -> bool:
    """Whether all text is in quotes, as R writes it. Then ``NA`` without them is a gap."""
    header, *body = (re.sub(r'"[^"]*"', "", line) for line in lines)
    bare = re.sub(r"\b(NA|NaN|Inf|TRUE|FALSE)\b|\d[eE]", "", "".join(body))
    return not header.strip(mark + "\r\n") and not re.search(r"[^\W\d]", bare)


def plain_numbers(found: Layout, hints: Hints) -> list[int]:
    """The columns of a wide table that need no guess, and so can be parsed as numbers at once."""
    rows = [cells for _, cells in found.body if len(cells) == len(found.names)]
    marks = hints.plan.decimal, hints.saved.decimal, *hints.saved.spellings.values()
    if (
        len(found.names) < 30
        or hints.plan.separator == ";"
        or "," in (*marks, *{c for r in rows for c in "".join(r)})
    ):
        return []
    kinds = hints.plan.columns or hints.saved.columns or {}
    named = {
        *map(
            key,
            [
                *hints.names,
                *hints.plan.types,
                *(n for n, kind in kinds.items() if kind in ("category", "text")),
            ],
        )
    }
    return [
        i
        for i, (name, cells) in enumerate(zip(found.names, zip(*rows, strict=True), strict=False))
        if i and str(i + 1) not in named and named.isdisjoint(keys(name)) and not is_id_name(name)
        if any(cells) and PLAIN_NUMBERS.fullmatch("\n".join(cells) + "\n")
    ]
