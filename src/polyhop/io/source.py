"""From a path to bytes: the file's format, its compression and its encoding."""

import bz2
import codecs
import io
import lzma
import mmap
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeAlias, cast

import numpy as np
import pyarrow as pa

from polyhop.errors import InputError
from polyhop.kernels.threads import over_range
from polyhop.tables.limits import MAX_LINE_BYTES
from polyhop.tables.plan import TablePlan
from polyhop.tables.table import TEXT, Column
from polyhop.tables.wording import listed, quoted

Bytes: TypeAlias = bytes | mmap.mmap

ENCODINGS = ["utf_16", "cp1252"]
PARQUET = (".parquet", ".pq", ".parq")


def as_path(source: object) -> Path | None:
    """The path of something to read, if `source` is a path at all."""
    if not isinstance(source, str | PathLike):
        return None
    if not (path := Path(source).expanduser()).exists():
        raise InputError(f"{path} does not exist. Check its name and folder.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Export it again.")
    return path


def format_of(path: Path) -> str:
    """The extension that names a file's format.

    >>> format_of(Path("Edges.CSV.gz"))
    '.csv'
    """
    name = Path(path.name.lower())
    return (name.with_suffix("") if name.suffix in OPENERS else name).suffix


def start_of(path: Path) -> bytes:
    """The first bytes of an ordinary file. A pipe cannot be read twice, and gives none."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(1 << 16)


def parts_of(path: Path) -> list[Path]:
    """A file, or the files in a folder with ``part.2`` before ``part.10``. Hidden ones are left out."""
    files = (own for own in path.rglob("*") if own.is_file() and own.stat().st_size)
    shown = (own for own in files if not any(name[0] in "._" for name in own.relative_to(path).parts))
    return (
        sorted(shown, key=lambda own: re.sub(r"\d+", lambda n: n[0].zfill(20), str(own)))
        if path.is_dir()
        else [path]
    )


@contextmanager
def reading(path: Path, form: str) -> Iterator[None]:
    """Turn whatever a library raises on a malformed file into a message that names the file."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:  # The libraries share no base class, and raise KeyError and the like too.
        cause = str(error).partition("\n")[0][:300] or type(error).__name__
        cause = f"nothing is known of {cause}" if isinstance(error, KeyError) else cause.rstrip(".")
        raise InputError(f"{path} cannot be read as {form}: {cause}. Export it again.") from error


def open_bytes(path: Path, mode: str = "rb") -> IO[bytes]:
    """Open a file, through the compression that its name says."""
    return cast(IO[bytes], OPENERS.get(path.suffix.lower(), Path.open)(path, mode))


def _open_with_arrow(path: Path, mode: str) -> Any:
    opener = pa.input_stream if mode == "rb" else pa.output_stream
    return opener(path, compression="gzip" if path.suffix.lower().startswith(".gz") else "zstd")


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(members) != 1:
            raise InputError(f"{path} holds {listed(members) or 'nothing'}. Unpack it, and name one file.")
        return archive.open(members[0])


OPENERS: dict[str, Callable[[Path, Any], Any]] = {
    **dict.fromkeys((".gz", ".gzip", ".zst", ".zstd"), _open_with_arrow),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
    ".zip": _open_zip,
}


def read_utf8(path: Path, plan: TablePlan, saved: TablePlan, notes: list[str], lines: bool = True) -> Bytes:
    """The text of a file as UTF-8, without a byte-order mark. With `lines`, overlong lines are refused."""
    data = _read_bytes(path, lines)
    if plan.encoding is None and _is_utf8(data) and not (saved.encoding and b"\0" in data[:1000]):
        return data[3:] if data[:3] == codecs.BOM_UTF8 else data
    if encoding := plan.encoding or saved.encoding:
        try:
            return str(data, encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read in the encoding {quoted(encoding)}: {error}.") from error
    import charset_normalizer

    best = charset_normalizer.from_bytes(data[:], cp_isolation=ENCODINGS, threshold=float("inf")).best()
    if best is None:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with `encoding=`, "
            "or give it the extension of its format."
        )
    notes.append(f"{path.name}: read in the encoding {best.encoding}; `encoding=` changes that.")
    return str(best).removeprefix("\ufeff").encode()


def _read_bytes(path: Path, lines: bool) -> Bytes:
    def check(data: Bytes, start: int) -> None:
        stop = start + MAX_LINE_BYTES
        if lines and stop <= len(data) and all(data.find(end, start, stop) < 0 for end in (b"\n", b"\r")):
            raise long_line(path)

    with reading(path, "text"), open_bytes(path) as stream:
        if path.suffix.lower() not in OPENERS and path.stat().st_size > MAX_LINE_BYTES:
            mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
            for start in range(0, len(mapped), MAX_LINE_BYTES):
                check(mapped, start)
            return mapped
        gathered = io.BytesIO()
        while block := stream.read(MAX_LINE_BYTES):
            check(block, 0)
            gathered.write(block)
        return gathered.getvalue()


def as_cell(data: Bytes, start: int = 0) -> Column:
    """The bytes from `start` on as an array of one cell, without a copy."""
    ends = pa.array([start, len(data)], pa.int64()).buffers()[1]
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(data)])


def _is_utf8(data: Bytes) -> bool:
    codes = np.frombuffer(data, np.uint8)
    highest = over_range(lambda start, stop: codes[start:stop].max(initial=0), len(codes))
    try:
        return bool(max(highest) < 128 or as_cell(data).cast(TEXT))
    except pa.ArrowInvalid:
        return False


def long_line(path: Path) -> InputError:
    """The refusal of a line past the limit."""
    return InputError(
        f"{path} has a line of more than {MAX_LINE_BYTES >> 20} MiB, which is the limit. "
        "Check that it is a table with one row on each line."
    )
