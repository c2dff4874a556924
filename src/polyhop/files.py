"""Safe output: a file appears whole or not at all, and never replaces an input."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from polyhop.errors import InputError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work starts, outputs that cannot be written or would replace another file in use."""
    sources = [path for path in inputs if path and path.exists()]
    taken: set[Path] = set()
    for output in filter(None, outputs):
        if output.exists() and any(output.samefile(source) for source in sources):
            raise InputError(f"{output} is an input, and would be overwritten. Choose another name.")
        if output.resolve() in taken:
            raise InputError(f"{output} is named for two outputs. Give each its own name.")
        if output.exists() and not output.is_file():
            raise InputError(f"{output} is not an ordinary file. Give the name of a file to write.")
        if not output.parent.is_dir():
            raise InputError(f"The folder {output.parent} does not exist. Create it, or write elsewhere.")
        taken.add(output.resolve())


@contextmanager
def atomic(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same name as `path`, and move it there if the block succeeds."""
    check_outputs([Path(path)])
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".polyhop-", dir=target.parent) as folder:
        scratch = Path(folder, Path(path).name)
        yield scratch
        scratch.replace(target)
