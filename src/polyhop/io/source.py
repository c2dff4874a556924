"""From a path to bytes: the file's format, its compression and its encoding."""

import bz2
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa

from polyhop.errors import InputError
from polyhop.io.limits import MAX_LINE_BYTES
from polyhop.io.wording import listed, quoted

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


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
    opened: Any
    match path.suffix.lower():
        case ".gz" | ".zst" as suffix:
            opened = pa.input_stream(path, compression="gzip" if suffix == ".gz" else "zstd")
        case ".bz2":
            opened = bz2.BZ2File(path)
        case ".xz":
            opened = lzma.LZMAFile(path)
        case ".zip":
            with zipfile.ZipFile(path) as archive:
                members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
                if len(members) != 1:
                    raise InputError(f"{path} holds {listed(members)}. Unpack it, and name one file.")
                opened = archive.open(members[0])
        case _:
            opened = path.open("rb")
    return cast(IO[bytes], opened)


def read_utf8(path: Path, encoding: str | None, notes: list[str], lines: bool = True) -> bytes:
    """The text of a file as UTF-8, without a byte-order mark. With `lines`, overlong lines are refused."""
    blocks = []
    with reading(path, "text"), open_bytes(path) as stream:
        while block := stream.read(MAX_LINE_BYTES):
            if lines and len(block) == MAX_LINE_BYTES and b"\n" not in block and b"\r" not in block:
                raise long_line(path)
            blocks.append(block)
    data = b"".join(blocks)
    del blocks
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read in the encoding {quoted(encoding)}: {error}.") from error
    if data.isascii() and b"\0" not in data[:2]:
        return data
    import charset_normalizer

    best = charset_normalizer.from_bytes(
        data, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    ).best()
    if best is None:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with `encoding=`, "
            "or give it the extension of its format."
        )
    if best.encoding != "utf_8":
        notes.append(f"{path.name}: read in the encoding {best.encoding}; `encoding=` changes that.")
    return str(best).removeprefix("\ufeff").encode()


def long_line(path: Path) -> InputError:
    """The refusal of a line past the limit."""
    return InputError(
        f"{path} has a line of more than {MAX_LINE_BYTES >> 20} MiB, which is the limit. "
        "Check that it is a table with one row on each line."
    )
