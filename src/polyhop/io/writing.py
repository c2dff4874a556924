"""Write a frame as CSV, TSV or Parquet."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.files import atomic
from polyhop.io.source import format_of, open_bytes
from polyhop.kernels.threads import run_tasks, thread_count
from polyhop.progress import track
from polyhop.tables.frames import from_values
from polyhop.tables.names import distinct
from polyhop.tables.table import TEXT, Column, as_text, first, matches, whole
from polyhop.tables.wording import counted, listed, quoted
from polyhop.types import StrPath

SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
BLOCK_CELLS = 1 << 20
FORMULA = r"^[\s\x{a0}\x00]*[=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}-]"
HARMLESS = r"[+-]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][+-]?\d+)?|[+-]+|[+-][\pL\pN_.]+|@[\pL\pM\pN_.@-]*"
"""A number, or a sign before one plain word: it can neither call a function nor reach outside the sheet."""


def check_table_name(path: StrPath) -> None:
    """Refuse, before any work starts, a name that `write_table` has no format for."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (*SEPARATORS, ".parquet") and not (
        suffix in COMPRESSIONS and format_of(path) in SEPARATORS
    ):
        raise InputError(
            f"Cannot tell how to write {path}. End its name in .csv, .tsv or .parquet; "
            "the first two may be followed by .gz, .bz2, .xz or .zst."
        )


def write_table(frame: pd.DataFrame, path: StrPath) -> tuple[str, ...]:
    """Write a frame, whole or not at all, in the format that its extension names.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a ``'`` in front.
    Parquet is always exact.

    Parameters
    ----------
    frame : pandas.DataFrame
        Its index is written, as the first column, only if it has a name.
    path : path
        ``.csv``, ``.tsv`` (either may be followed by ``.gz``, ``.bz2``, ``.xz`` or ``.zst``) or ``.parquet``.

    Returns
    -------
    tuple of str
        A sentence for each change that was made.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "out.csv")
    ...     notes = write_table(pd.DataFrame({"id": ["@ann", "=1+1"], "p": [0.5, 0.25]}), path)
    ...     print(path.read_text(), end="")
    id,p
    @ann,0.5
    '=1+1,0.25
    """
    path = Path(path)
    check_table_name(path)
    pairs: list[tuple[object, Any]] = (
        [(frame.index.name, frame.index)] if frame.index.name is not None else []
    )
    pairs += frame.items()
    given = [str(name) for name, _ in pairs]
    names = distinct(given)
    columns = [whole(from_values(values)) for _, values in pairs]
    notes = []
    if renamed := [new for new, old in zip(names, given, strict=True) if new != old]:
        notes.append(f"{path.name}: column names repeat, so the later ones are called {listed(renamed)}.")
    with atomic(path) as scratch:
        if format_of(path) == ".parquet":
            import pyarrow.parquet as pq

            text = [name for name, column in zip(names, columns, strict=True) if not _is_number(column)]
            pq.write_table(pa.table(columns, names=names), scratch, use_dictionary=text)
        else:
            notes += _write_text(names, columns, scratch)
    return tuple(notes)


def _is_number(column: Column) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _write_text(names: list[str], columns: list[Column], path: Path) -> list[str]:
    separator = SEPARATORS[format_of(path)]
    escaped: list[str] = []
    header = separator.join(_cells(pa.array(names, TEXT), escaped).to_pylist())
    columns = [column if _is_number(column) else _cells(as_text(column), escaped) for column in columns]
    rows = len(columns[0]) if columns else 0
    step = max(1000, BLOCK_CELLS // max(len(columns), 1))

    def format_block(start: int) -> Any:
        cells = [column[start : start + step].cast(TEXT) for column in columns]
        lines = _joined(*cells, between=separator)
        block = pa.LargeListArray.from_arrays([0, len(lines)], lines)
        return pc.binary_join(block, pa.scalar("\n", TEXT))[0].as_buffer()

    with open_bytes(path, "wb") as stream:
        stream.write(f"{header}\n".encode())
        stride = step * thread_count()
        for start in track(range(0, rows, stride), f"Writing {path.name}"):
            for block in run_tasks(format_block, range(start, min(start + stride, rows), step)):
                stream.write(block)
                stream.write(b"\n")
    if not escaped:
        return []
    return [
        f"{path.name}: escaped {counted(len(escaped), 'cell')} that a spreadsheet would run as a formula, "
        f"such as {quoted(escaped[0])}, with a ' in front. Write .parquet to keep them exact."
    ]


def _cells(text: Column, escaped: list[str]) -> Column:
    """Text as it stands in the file. Cells that had to be escaped are added to `escaped`."""
    formulas = pc.match_substring_regex(text, FORMULA)
    if first(formulas) is not None:
        formulas = pc.and_not(formulas, matches(text, HARMLESS))
        escaped += text.filter(formulas).to_pylist()
        text = pc.if_else(formulas, _joined("'", text), text)
    # Every common separator is quoted, as a spreadsheet may split at another than ours.
    special = pc.match_substring_regex(text, r'[",;\t\r\n]|^\s|\s$')
    if first(special) is None:
        return text
    doubled = pc.replace_substring(text, '"', '""')
    return pc.if_else(special, _joined('"', doubled, '"'), text)


def _joined(*pieces: Column | str, between: str = "") -> Column:
    typed = (pa.scalar(piece, TEXT) if isinstance(piece, str) else piece for piece in (*pieces, between))
    return pc.binary_join_element_wise(*typed, null_handling="replace")
