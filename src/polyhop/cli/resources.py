"""The options that say where a command runs and in how much memory, and reading within that memory."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from polyhop.cli.reading import Inputs
    from polyhop.dataset import Dataset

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
PER_TEXT_BYTE, PER_TEXT_CELL = 2.5, 24
PER_BINARY_BYTE, PER_NPY_BYTE, PER_COMPRESSED_BYTE = 3.5, 5.5, 25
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

    from polyhop.io.source import parts_of, start_of
    from polyhop.scale import Budget
    from polyhop.scale.parquet import Parquet
    from polyhop.scale.sources import LARGE
    from polyhop.scale.streaming import as_source, is_zarr
    from polyhop.scale.workers import warm_up

    budget, path = Budget.of(options["memory"]), inputs.features or inputs.nodes
    sizes = {file: sum(map(_reading_bytes, parts_of(file))) for file in inputs.paths if not is_zarr(file)}
    if budget.limit is not None:
        warm_up(np.dtype(np.float32))

    def require(size: int, later: int = 0) -> None:
        if budget.limit is not None:
            advice = "" if later else ". Numeric features take the least in .npy, Zarr or Parquet"
            budget.require(READER + size, "This job", advice, LATER + later)

    whole = sizes.pop(path, 0) if path else 0
    large = (
        not budget.fits(READER + sum(sizes.values()) + 2 * whole)
        or whole > 4 * LARGE
        or options["client"] is not None
    )
    if path and (is_zarr(path) or (large and path.suffix.lower() == ".npy")):
        source = as_source(path)
        settings |= {"features": source, "nodes": inputs.nodes if inputs.features else None}
    elif path and large and not inputs.features and start_of(path).startswith(b"PAR1"):
        source = Parquet(path)
        settings["stream"] = lambda: require(whole)
    else:
        require(sum(sizes.values()) + whole)
        return inputs.read(**settings)
    own = PER_NODE * len(source) + PARQUET_READER * ("stream" in settings)
    require(sum(sizes.values()) + own, source.overhead(source.shape[1]))
    return inputs.read(**settings)


def _reading_bytes(path: Path) -> int:
    """An estimate of the peak memory that reading a file takes."""
    from polyhop.io.source import OPENERS, start_of

    with suppress(OSError, ValueError, zipfile.BadZipFile):  # The reader has a better message for these.
        start, suffix, size = start_of(path), path.suffix.lower(), path.stat().st_size
        if start.startswith(b"PAR1"):
            return int(_parquet_bytes(path) * PER_BINARY_BYTE)
        if suffix in (".npz", ".xlsx"):
            with zipfile.ZipFile(path) as archive:
                return int(sum(member.file_size for member in archive.infolist()) * PER_BINARY_BYTE)
        if suffix in (*OPENERS, ".npy"):
            return int(size * (PER_NPY_BYTE if suffix == ".npy" else PER_COMPRESSED_BYTE))
        cells = len(re.findall(rb"[,;\t\n]| +", start)) / max(len(start), 1)
        return int(size * (PER_TEXT_BYTE + PER_TEXT_CELL * cells))
    return 0


def _parquet_bytes(path: Path) -> int:
    """The size of a Parquet file's contents, unpacked."""
    import pyarrow.parquet as pq

    widths, meta = {"BOOLEAN": 1, "FLOAT": 4, "BYTE_ARRAY": 16}, pq.read_metadata(path)
    columns = (
        meta.row_group(g).column(i) for g in range(meta.num_row_groups) for i in range(meta.num_columns)
    )
    return sum(
        max(own.num_values * widths.get(own.physical_type, 8), own.total_uncompressed_size) for own in columns
    )
