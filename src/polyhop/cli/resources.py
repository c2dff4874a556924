"""The options that say where a command runs and in how much memory, and reading within that memory."""

from __future__ import annotations

import re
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

# The peak memory of reading, in bytes. Each is a little above what was measured.
READER = 25_000_000
PARQUET_READER = 40_000_000
PER_NODE = 100
PER_TEXT_BYTE, PER_TEXT_CELL = 2.5, 20
PER_BINARY_BYTE = {".parquet": 3.5, ".npz": 3.5, ".npy": 5.5, ".xlsx": 3.5}
PER_COMPRESSED_BYTE = 25
LATER = 150_000_000
"""What a refusal asks for beyond the reading, so that the steps after it fit as well."""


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
    sizes = {file: _reading_bytes(file) for file in inputs.paths}
    if budget.limit is not None:
        warm_up(np.dtype(np.float32))
    if path is not None and path.exists():
        tight = not budget.fits(READER + sum(sizes.values()) + sizes[path])
        source, others = _streamed(
            inputs, path, tight or sizes[path] > 4 * LARGE or options["client"] is not None
        )
        sizes[path] = (
            sizes[path] if source is None else PER_NODE * len(source) + PARQUET_READER * bool(others)
        )
    if budget.limit is not None:
        advice = "" if source else ". Numeric features take the least in .npy, Zarr or Parquet"
        later = LATER + (0 if source is None else source.overhead(source.shape[1]))
        budget.require(READER + sum(sizes.values()), "This job", advice, later)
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
    suffix = path.suffix.lower()
    with suppress(OSError, ValueError, zipfile.BadZipFile):  # The reader has a better message for these.
        if suffix in PER_BINARY_BYTE:
            return int(_data_bytes(path) * PER_BINARY_BYTE[suffix])
        if suffix in (".gz", ".bz2", ".xz", ".zst", ".zip"):
            return path.stat().st_size * PER_COMPRESSED_BYTE
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(1 << 18)
            cells = len(re.findall(rb"[,;\t\n]| +", start)) / max(len(start), 1)
            return int(path.stat().st_size * (PER_TEXT_BYTE + PER_TEXT_CELL * cells))
    return 0


def _data_bytes(path: Path) -> int:
    """The size of a binary file's contents, unpacked."""
    if path.suffix.lower() == ".npy":
        return path.stat().st_size
    if path.suffix.lower() != ".parquet":
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    import pyarrow.parquet as pq

    widths, size = {"BOOLEAN": 1, "FLOAT": 4, "BYTE_ARRAY": 16}, 0
    for meta in map(pq.read_metadata, pq.ParquetDataset(path).files):
        for group in map(meta.row_group, range(meta.num_row_groups)):
            for column in map(group.column, range(group.num_columns)):
                size += max(
                    column.num_values * widths.get(column.physical_type, 8), column.total_uncompressed_size
                )
    return size
