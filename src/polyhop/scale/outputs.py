"""Results in files: whole or absent, with the finished blocks kept beside them until then."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from polyhop.errors import InputError
from polyhop.files import check_outputs, keep_access, writing
from polyhop.scale.arrays import Npy, Zarr, zarr_library
from polyhop.scale.budget import show_size
from polyhop.types import Array

FORMATS = (".npy", ".zarr", ".parquet")
BLOCKS = "block-*.npy"


@dataclass(frozen=True)
class Output:
    """Where a matrix goes. Only Parquet holds the `names` of the columns, and the named column of `ids`."""

    path: Path
    names: Sequence[str] | None = None
    ids: tuple[str, Array] | None = None

    @property
    def format(self) -> str:
        return self.path.suffix.lower()

    def check(self, inputs: Iterable[Path | None]) -> None:
        """Refuse a name of no known format, or one whose writing would destroy something else."""
        if self.format not in FORMATS:
            raise InputError(f"Cannot tell how to write {self.path}. End its name in {', '.join(FORMATS)}.")
        own = self.path.resolve()
        sources = [path for path in inputs if path]
        for source in sources:
            if own.is_relative_to(source.resolve()) or source.resolve().is_relative_to(own):
                raise InputError(
                    f"Writing {self.path} would overwrite the input {source}. Choose another name."
                )
        if self.format == ".zarr":
            zarr_library()
        if self.format == ".zarr" and self.path.exists():
            try:
                Zarr.open(self.path)
            except InputError as error:
                raise InputError(f"{self.path} exists and is no Zarr array. Choose another name.") from error
        else:
            check_outputs([self.path], sources)

    def create(self, draft: Path, shape: tuple[int, int], dtype: np.dtype) -> Npy | Zarr:
        return (Zarr if self.format == ".zarr" else Npy).create(draft, shape, dtype)

    def publish(self, draft: Path) -> None:
        """Give the finished `draft` its name."""
        target = self.path.resolve()
        if draft.is_file():
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        keep_access(target, draft)
        if target.is_dir():
            target.replace(draft.with_name("replaced"))
        draft.replace(target)

    def open(self) -> Any:
        """The result, unread: a memory map, a Zarr array, or the path of a Parquet file."""
        if self.format == ".zarr":
            return zarr_library().open_array(self.path, mode="r")
        return np.load(self.path, "r") if self.format == ".npy" else self.path


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, in ``POLYHOP_SCRATCH`` if that is set."""
    parent = Path(os.environ.get("POLYHOP_SCRATCH") or tempfile.gettempdir())
    with tempfile.TemporaryDirectory(prefix="polyhop-", dir=parent) as name, writing(parent, Path(name)):
        yield Path(name).absolute()


@contextmanager
def workspace(output: Output | None) -> Iterator[tuple[Path, Path]]:
    """Yield a folder whose blocks outlive a failure if there is an `output`, and one that never does."""
    if output is None:
        with scratch_folder() as folder:
            yield folder, folder
        return
    from filelock import FileLock, Timeout

    target = output.path.resolve()
    folder = target.with_name(f".{target.name}.polyhop")
    folder.mkdir(exist_ok=True)
    try:
        lock = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout as error:
        raise InputError(
            f"Another job is writing {output.path}. Wait for it, or choose another name."
        ) from error
    finished = False
    try:
        with lock, writing(output.path, folder):
            for stale in folder.glob("run-*"):
                shutil.rmtree(stale, ignore_errors=True)
            # A name of its own, since the workers of a killed job may still be writing.
            with tempfile.TemporaryDirectory(prefix="run-", dir=folder, ignore_cleanup_errors=True) as name:
                yield folder, Path(name)
            finished = True
    finally:
        if finished or not any(folder.glob(BLOCKS)):
            shutil.rmtree(folder, ignore_errors=True)


def require_disk(folder: Path, size: int) -> None:
    """Refuse a job whose files cannot fit in `folder`."""
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The job needs {show_size(size)} of disk in {folder.parent}, which has {show_size(free)} free. "
            "Make room, or choose another place: for the output or, if there is none, with POLYHOP_SCRATCH."
        )
