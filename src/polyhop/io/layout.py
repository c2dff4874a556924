"""Where a table starts among the first rows of a file, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from polyhop.errors import InputError
from polyhop.io.limits import check_columns
from polyhop.io.names import IDS, LABELS, endpoint_pair, is_id_name, key, keys
from polyhop.io.wording import counted, listed, quoted

MAX_TITLE_ROWS = 20
NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?")
GAP = re.compile(r"|na|n/a|nan|null|none|\?|-", re.IGNORECASE)
HEADER_WORDS = re.compile(
    r".*[a-z][ _.](1|a|x|from|source)\|.*[a-z][ _.](2|b|y|to|target)|u\|v|i\|j|row\|col(umn)?|head\|tail"
    r"|parent\|child|citing\|cited|follower\|follow(ee|ed|ing)",
    re.IGNORECASE,
)


class Row(NamedTuple):
    """The cells of a row, without spaces around them, and the line on which it starts."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Hints:
    """What is known about a table before it is read.

    Attributes
    ----------
    role : "edges", "nodes" or "labels"
    header : int or None
        The line of the header, or 0 for none, where the user said.
    names : collection of str
        Columns that the user named.
    is_node : callable or None
        Whether a text is in the node table, if there is one.
    """

    role: str
    header: int | None = None
    names: Collection[str] = ()
    is_node: Callable[[str], bool] | None = None

    def fit(self, cells: Sequence[str], loosely: bool = False) -> bool:
        """Whether `cells` hold a column name that is expected."""
        found = set().union(*map(keys, cells))
        if found & {key(name) for name in self.names if not name.isdecimal()}:
            return True
        if self.role == "edges":
            return endpoint_pair(cells) is not None
        return loosely and (bool(found & {*IDS, *LABELS, "name", "key"}) or is_id_name(cells[0]))


@dataclass(frozen=True)
class Layout:
    """The names of the columns, and the line of the first record (None if there is none)."""

    names: list[str]
    has_header: bool
    start: int | None
    notes: list[str]


def find_layout(
    name: str, rows: list[Row], comment: Row | None, hints: Hints, recurs: Callable[[str], bool]
) -> Layout:
    """Find the header and the first record.

    Parameters
    ----------
    rows
        The first rows that are not blank, from below any comments.
    comment
        The last comment above them, split as they are: it may hold the names.
    recurs
        Whether a cell occurs more than once in the whole file.
    """
    if not rows:
        raise InputError(f"{name} has no rows. Export it again.")
    check_columns(max(len(row.cells) for row in rows), name)
    option = f"`{hints.role}_header=`"
    notes = []
    stated = 0 if hints.header else None
    top = _guess_header(name, rows, hints, recurs) if hints.header is None else stated
    if top is not None:
        if top:
            notes.append(
                f"{name}: skipped {counted(top, 'title row')} above the header on line {rows[top].line}, "
                f"from {quoted(' '.join(rows[0].cells).strip())}; {option} changes that."
            )
        return Layout(rows[top].cells, True, rows[top + 1].line if top + 1 < len(rows) else None, notes)
    width = len(rows[0].cells)
    if comment and hints.header is None and len(comment.cells) == width and hints.fit(comment.cells, True):
        notes.append(f"{name}: took the column names from the comment on line {comment.line}.")
        return Layout(comment.cells, True, rows[0].line, notes)
    if hints.header is None:
        notes.append(f"{name}: found no header, so line {rows[0].line} is data; {option} changes that.")
    return Layout([f"column {i + 1}" for i in range(width)], False, rows[0].line, notes)


def _guess_header(name: str, rows: list[Row], hints: Hints, recurs: Callable[[str], bool]) -> int | None:
    """The position of the header among `rows`. Rows are skipped as titles only above a header."""
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    for top, (line, cells) in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        if len(cells) >= width and sum(map(bool, cells)) > 1 and hints.fit(cells):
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
    ragged_header = len(rows[0].cells) != width and hints.fit(rows[0].cells, True)
    return 0 if ragged_header else None


def _is_header(
    cells: list[str], body: list[list[str]], hints: Hints, recurs: Callable[[str], bool]
) -> bool | None:
    if hints.fit(cells, loosely=True) or (hints.role == "edges" and len(cells) == 1):
        return True
    if not cells[0] and body and all(row[0] for row in body):
        return True  # A frame saved with its index.
    if hints.is_node and all(map(hints.is_node, cells[:2])):
        return False
    columns = [
        [cell for cell in column if not GAP.fullmatch(cell)] for column in zip(*body[:30], strict=True)
    ]
    numeric = [i for i, column in enumerate(columns) if column and all(map(NUMBER.fullmatch, column))]
    words = [i for i in numeric if not NUMBER.fullmatch(cells[i]) and not GAP.fullmatch(cells[i])]
    if hints.role != "edges":
        if words or numeric or not body:
            return bool(words) or not body
        return not any(cell in column for cell, column in zip(cells, columns, strict=True))
    if words and (max(words) > 1 or len(words) == 2 or is_id_name(cells[words[0]])):
        return True
    if hints.is_node and any(map(hints.is_node, cells[:2])):
        return False
    if cells == ["0", "1"] and body and not numeric and not any(map(recurs, cells)):
        return True
    if any(map(recurs, cells[:2])) or any(map(NUMBER.fullmatch, cells)):
        return False
    if hints.is_node or all(map(is_id_name, cells[:2])) or HEADER_WORDS.fullmatch("|".join(cells[:2])):
        return True
    shapes = {_shape(cell) for column in columns[:2] for cell in column}
    if any(_shape(cell) in shapes and "0" in _shape(cell) for cell in cells[:2]):
        return False
    if shapes and all("0" in shape or "@" in shape for shape in shapes):
        return not any(re.search(r"\d\d|@", cell) for cell in cells[:2])
    return None


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)
