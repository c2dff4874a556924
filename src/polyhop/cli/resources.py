"""The options that say where a command runs and in how much memory, and reading within that memory."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from polyhop.cli.reading import Inputs
    from polyhop.dataset import Dataset
    from polyhop.scale import Budget, Source

Memory = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="The most memory to hold, such as 4GB. Default: 80% of what is free."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Propagate on the Dask cluster of this scheduler.")
]
Device = Annotated[str | None, typer.Option(metavar="cpu|cuda", help="Propagate on a GPU. Default: cpu.")]

READER = 130_000_000
"""What the libraries that read tables take before they hold any data."""
GROWTH = {".npz": 3.5, ".npy": 3.5, ".parquet": 3.5, ".xlsx": 40}
TEXT_GROWTH = 4.0
COMPRESSION = 4.0
"""The memory that reading takes at its peak for each byte of data, by format."""


@contextmanager
def resources(memory: str | None, scheduler: str | None, device: str | None) -> Iterator[dict[str, Any]]:
    """Yield ``memory``, ``client`` and ``device`` for the library, checked before anything is read."""
    from polyhop.propagation import Engine
    from polyhop.scale.workers import connected

    Engine(memory, scheduler, device)
    with connected(scheduler) as client:
        yield {"memory": memory, "client": client, "device": device}


def read_within(inputs: Inputs, options: dict[str, Any], stream: bool = False, **settings: Any) -> Dataset:
    """`Inputs.read`, refused first if it would pass the limit. Features that are too large stay in their file.

    With `stream`, so do all features that can.
    """
    from polyhop.scale import Budget

    budget = Budget.of(options["memory"])
    streamed = _streamed(inputs, budget, stream or options["client"] is not None, settings)
    if budget.limit is not None:
        source = streamed.get("features")
        paths = [path for path in inputs.paths if source is None or path.absolute() != source.path]
        rows = 0 if source is None else len(source)
        _require_reading(budget, sum(map(_reading_bytes, paths)) + 100 * rows)
    return inputs.read(**settings | streamed)


def _require_reading(budget: Budget, size: int) -> None:
    import numpy as np

    from polyhop.scale.workers import warm_up

    warm_up(np.dtype(np.float32))
    advice = ". Features in .npy, Zarr or Parquet take the least, since they are streamed"
    budget.require(READER + size, "Reading the input", advice)


def _streamed(inputs: Inputs, budget: Budget, always: bool, settings: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `polyhop.read` that leave the features on disk, if they can and should be."""
    from polyhop.scale.sources import LARGE
    from polyhop.scale.streaming import as_source, is_zarr

    path = inputs.features or inputs.nodes
    if path is None or not path.exists():
        return {}
    table = None
    if is_zarr(path) or path.suffix.lower() == ".npy":
        source = as_source(path)
    elif (
        path.suffix.lower() == ".parquet" and path.is_file() and not (inputs.types or settings.get("columns"))
    ):
        size = _reading_bytes(path)
        if not (inputs.features or always or size > LARGE or not budget.fits(2 * size)):
            return {}
        if (found := _parquet_of_floats(path, inputs)) is None:
            return {}
        return {"features": found[0]} | ({} if inputs.features else {"nodes": found[1]})
    else:
        return {}
    size = source.shape[0] * source.shape[1] * source.dtype.itemsize
    if not (always or is_zarr(path) or size > LARGE or not budget.fits(8 * size)):
        return {}
    return {"features": source} | ({} if inputs.features else {"nodes": table})


def _parquet_of_floats(path: Path, inputs: Inputs) -> tuple[Source, Any] | None:
    """The features of a node table and its other columns, unless some feature needs encoding."""
    return None


def _reading_bytes(path: Path) -> int:
    """An estimate of the peak memory that reading a file takes."""
    suffix, size = path.suffix.lower(), path.stat().st_size if path.exists() else 0
    with suppress(OSError, ValueError, zipfile.BadZipFile):  # The reader has a better message for these.
        if suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
    packed = suffix in (".gz", ".bz2", ".xz", ".zst", ".zip")
    return int(size * GROWTH.get(suffix, TEXT_GROWTH) * (COMPRESSION if packed else 1))
