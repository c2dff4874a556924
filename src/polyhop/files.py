"""Safe output: a file appears whole or not at all, and never replaces an input."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from polyhop.errors import InputError

NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work starts, outputs that cannot be written or would replace another file in use."""
    sources = [path for path in inputs if path and path.exists()]
    taken: set[Path] = set()
    for output in filter(None, outputs):
        target = output.resolve()
        if output.exists() and any(output.samefile(source) for source in sources):
            raise InputError(f"{output} is an input, and would be overwritten. Choose another name.")
        if any(target.is_relative_to(source.resolve()) for source in sources):
            raise InputError(f"{output} would lie among the parts of an input. Write it elsewhere.")
        if target in taken:
            raise InputError(f"{output} is named for two outputs. Give each its own name.")
        if output.exists() and not output.is_file():
            raise InputError(f"{output} is not an ordinary file. Give the name of a file to write.")
        if not target.parent.is_dir():
            raise InputError(f"The folder {output.parent} does not exist. Create it, or write elsewhere.")
        if output.exists() and not os.access(output, os.W_OK):
            raise InputError(f"{output} is read-only. Make it writable, or choose another name.")
        try:
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            raise InputError(f"{output} cannot be written: {error.strerror}. Write elsewhere.") from error
        taken.add(target)


@contextmanager
def making_folders(outputs: Iterable[Path | None]) -> Iterator[None]:
    """Make the missing folders of `outputs`. If the block fails, those that are still empty go again."""
    made = []
    try:
        for folder in (folder for output in filter(None, outputs) for folder in reversed(output.parents)):
            if not folder.is_dir():
                folder.mkdir()
                made.append(folder)
        yield
    except BaseException:
        for folder in reversed(made):
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same name as `path`, and move it there if the block succeeds."""
    check_outputs([path := Path(path)])
    target = path.resolve()
    with (
        tempfile.TemporaryDirectory(prefix=".polyhop-", dir=target.parent) as name,
        writing(path, Path(name)),
    ):
        scratch = Path(name, path.name)
        yield scratch
        keep_access(target, scratch)
        scratch.replace(target)


@contextmanager
def writing(path: Path, scratch: Path) -> Iterator[None]:
    """Name `path` in a failure to write it. The system names no file, or one in the folder `scratch`."""
    try:
        yield
    except OSError as error:
        own = str(error.filename).startswith(str(scratch)) if error.filename else error.errno in NO_ROOM
        if not own or error.errno is None:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error


def keep_access(old: Path, new: Path) -> None:
    """Give `new` the permissions and, if that is allowed, the group of the file that it is to replace."""
    if old.exists():
        with suppress(OSError, AttributeError):  # Windows has no groups.
            os.chown(new, -1, old.stat().st_gid)
        with suppress(OSError):  # Some file systems have no permissions.
            shutil.copymode(old, new)
