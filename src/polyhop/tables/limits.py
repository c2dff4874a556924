"""The sizes past which a file is refused, each set well above real use."""

from polyhop.errors import InputError

MAX_CLASSES = 1000
MAX_COLUMNS = 100_000
MAX_LINE_BYTES = 1 << 23
MAX_SPARSE_COLUMNS = 20_000_000
MAX_NESTING = 32
MAX_EMPTY_CELLS = 100_000_000
MAX_EMPTY_SHEET_CELLS = 2_000_000
"""These two count the cells of a table beyond 100 for each that is filled."""
MAX_UNUSED_NODES = 10_000_000
"""Nodes that a matrix may declare beyond those that its entries could touch."""


def check_limit(count: int, limit: int, subject: object, things: str, advice: str) -> None:
    """Refuse `subject` if it has more than `limit` `things`."""
    if count > limit:
        raise InputError(f"{subject} has {count:,} {things}; the limit is {limit:,}. {advice}")


def check_columns(count: int, subject: object, rows: int = 0, filled: int = 0) -> None:
    """Refuse a table that is too wide, or far too empty to be held as one."""
    advice = "Save wide features as .npy or sparse .npz."
    check_limit(count, MAX_COLUMNS, subject, "columns", advice)
    check_limit(count * rows - 100 * filled, MAX_EMPTY_CELLS, subject, "empty cells", advice)
