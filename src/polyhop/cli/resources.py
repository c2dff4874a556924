"""The options that say where a command runs and in how much memory, and reading within that memory."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from polyhop.cli.reading import Inputs
    from polyhop.dataset import Dataset
    from polyhop.scale import Source

Memory = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="The most memory to hold, such as 4GB. Default: 80% of what is free."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Propagate on the Dask cluster of this scheduler.")
]
Device = Annotated[str | None, typer.Option(metavar="cpu|cuda", help="Propagate on a GPU. Default: cpu.")]

READER = 40_000_000
"""What reading takes, however small the files."""
GROWTH = 4.0
"""The memory that reading takes at its peak, for each byte of data."""
COMPRESSION = 4.0
NODE_BYTES = 100
"""What reading takes for the id and the label of a node."""


@contextmanager
def resources(memory: str | None, scheduler: str | None, device: str | None) -> Iterator[dict[str, Any]]:
    """Yield ``memory``, ``client`` and ``device`` for the library, checked before anything is read."""
    from polyhop.propagation import Engine
    from polyhop.scale.workers import connected

    Engine(memory, scheduler, device)
    with connected(scheduler) as client:
        yield {"memory": memory, "client": client, "device": device}


def read_within(inputs: Inputs, options: dict[str, Any], **settings: Any) -> Dataset:
    """`Inputs.read`, refused first if it would pass the limit. Large features stay in their file."""
    import numpy as np

    import polyhop.io  # noqa: F401  (so that the memory of its libraries is counted)
    from polyhop.scale import Budget
    from polyhop.scale.sources import LARGE
    from polyhop.scale.workers import warm_up

    budget, path, source = Budget.of(options["memory"]), inputs.features or inputs.nodes, None
    if budget.limit is not None:
        warm_up(np.dtype(np.float32))
    if path is not None and path.exists():
        size = _reading_bytes(path)
        large = size > LARGE or options["client"] is not None or not budget.fits(READER + 2 * size)
        source, others = _streamed(inputs, path, large)
    if budget.limit is not None:
        size = sum(_reading_bytes(file) for file in inputs.paths if source is None or file != path)
        size += 0 if source is None else NODE_BYTES * len(source)
        advice = "" if source else ". Numeric features take the least in .npy, Zarr or Parquet"
        budget.require(READER + size, "Reading the input", advice)
    if source is None:
        return inputs.read(**settings)
    if not inputs.features:
        settings["nodes"] = _columns(path, others) if others else None
    # The reader needs only the shape of the features, and this takes no memory.
    return replace(inputs.read(**settings, features=np.broadcast_to(0.0, source.shape)), features=source)


def _streamed(inputs: Inputs, path: Path, large: bool) -> tuple[Source | None, list[str]]:
    """The features as a source, if they can and should be one, and the other columns of their file."""
    from polyhop.scale.streaming import as_source, is_zarr

    suffix = path.suffix.lower()
    if is_zarr(path) or (suffix == ".npy" and large):
        return as_source(path), []
    if suffix != ".parquet" or not large or inputs.types or inputs.features or inputs.labels:
        return None, []
    import pyarrow.parquet as pq

    from polyhop.io.names import is_id_name, is_row_number
    from polyhop.scale.parquet import Parquet

    # Whatever needs a guess or an encoding is left to the reader of whole tables.
    with suppress(OSError, ValueError):
        schema = pq.read_schema(path)
        keys = [inputs.id] if inputs.id else [n for n in schema.names if is_id_name(n) or is_row_number(n)]
        others = [*keys, *filter(None, [inputs.label, inputs.split]), *(inputs.ignore or ())]
        if set(others) < set(schema.names) and len(keys) == 1:
            return Parquet(path, others), [name for name in others if name not in (inputs.ignore or ())]
    return None, []


def _columns(path: Path | None, names: list[str]) -> Any:
    import pyarrow.parquet as pq

    return pq.read_table(path, columns=names)


def _reading_bytes(path: Path) -> int:
    """An estimate of the peak memory that reading a file takes."""
    suffix, size = path.suffix.lower(), path.stat().st_size if path.exists() else 0
    with suppress(OSError, ValueError, zipfile.BadZipFile):  # The reader has a better message for these.
        if suffix in (".npz", ".xlsx"):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        elif suffix == ".parquet":
            import pyarrow.parquet as pq

            meta = pq.read_metadata(path)
            groups = map(meta.row_group, range(meta.num_row_groups))
            columns = (group.column(k) for group in groups for k in range(group.num_columns))
            widths = {"BOOLEAN": 1, "FLOAT": 4, "BYTE_ARRAY": 16}
            size = sum(
                max(c.num_values * widths.get(c.physical_type, 8), c.total_uncompressed_size) for c in columns
            )
    packed = suffix in (".gz", ".bz2", ".xz", ".zst", ".zip")
    return int(size * GROWTH * (COMPRESSION if packed else 1))
