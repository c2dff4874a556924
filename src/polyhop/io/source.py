"""From a path to bytes: the file's format, its compression and its encoding."""

import bz2
import codecs
import io
import lzma
import mmap
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias, cast

import pyarrow as pa

from polyhop.errors import InputError
from polyhop.io.limits import MAX_LINE_BYTES
from polyhop.io.wording import listed, quoted

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
Bytes: TypeAlias = bytes | mmap.mmap

ENCODINGS = ["utf_16", "cp1252"]


def format_of(path: Path) -> str:
    """The extension that names a file's format.

    >>> format_of(Path("Edges.CSV.gz"))
    '.csv'
    """
    name = Path(path.name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix


def check_exists(path: Path) -> None:
    """Refuse a path that holds nothing to read."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check its name and folder.")
    if path.is_dir() and format_of(path) != ".parquet":
        raise InputError(f"{path} is a folder. Name a file in it.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Export it again.")


@contextmanager
def reading(path: Path, form: str) -> Iterator[None]:
    """Turn whatever a library raises on a malformed file into a message that names the file."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:  # The libraries share no base class, and raise KeyError and the like too.
        cause = str(error).partition("\n")[0][:300] or type(error).__name__
        if isinstance(error, KeyError):
            cause = f"nothing is known of {cause}"
        raise InputError(f"{path} cannot be read as {form}: {cause.rstrip('.')}. Export it again.") from error


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file, decompressing it if its name says so."""
    return cast(IO[bytes], _OPENERS.get(path.suffix.lower(), Path.open)(path, "rb"))


def create(path: Path) -> IO[bytes]:
    """Open a new file, compressing it if its name says so."""
    return cast(IO[bytes], _OPENERS.get(path.suffix.lower(), Path.open)(path, "wb"))


def _open_with_arrow(path: Path, mode: str) -> Any:
    opener = pa.input_stream if mode == "rb" else pa.output_stream
    return opener(path, compression="gzip" if path.suffix.lower() == ".gz" else "zstd")


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(members) != 1:
            raise InputError(f"{path} holds {listed(members) or 'nothing'}. Unpack it, and name one file.")
        return archive.open(members[0])


_OPENERS: dict[str, Callable[[Path, Any], Any]] = {
    ".gz": _open_with_arrow,
    ".zst": _open_with_arrow,
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
    ".zip": _open_zip,
}


def read_utf8(path: Path, encoding: str | None, notes: list[str], lines: bool = True) -> Bytes:
    """The text of a file as UTF-8, without a byte-order mark. With `lines`, overlong lines are refused."""
    data = _read_bytes(path, lines)
    if encoding is not None:
        try:
            return str(data, encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read in the encoding {quoted(encoding)}: {error}.") from error
    if _is_utf8(data):
        return data[3:] if data[:3] == codecs.BOM_UTF8 else data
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
        if path.suffix.lower() not in COMPRESSIONS and path.stat().st_size > MAX_LINE_BYTES:
            mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
            for start in range(0, len(mapped), MAX_LINE_BYTES):
                check(mapped, start)
            return mapped
        gathered = io.BytesIO()
        while block := stream.read(MAX_LINE_BYTES):
            check(block, 0)
            gathered.write(block)
        return gathered.getvalue()


def as_cell(data: Bytes, start: int = 0) -> pa.Array:
    """The bytes from `start` on as an array of one cell, without a copy."""
    ends = pa.array([start, len(data)], pa.int64()).buffers()[1]
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(data)])


def _is_utf8(data: Bytes) -> bool:
    try:
        as_cell(data).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def long_line(path: Path) -> InputError:
    """The refusal of a line past the limit."""
    return InputError(
        f"{path} has a line of more than {MAX_LINE_BYTES >> 20} MiB, which is the limit. "
        "Check that it is a table with one row on each line."
    )
