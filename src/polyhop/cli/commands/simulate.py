"""`polyhop simulate`."""

import json
import secrets
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyhop.cli.block_model import ModelOptions, with_model_options
from polyhop.cli.terminal import say, showing_progress
from polyhop.errors import InputError, check_choice
from polyhop.files import atomic, check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from polyhop.dataset import Dataset

FORMATS = ("csv", "parquet")
TABLES = ("edges", "nodes", "truth")
RECORD = "model.json"


@with_model_options
def simulate(
    options: ModelOptions,
    folder: Annotated[Path, typer.Argument(help="Where to write; made if it is missing.")] = Path("csbm"),
    labeled: Annotated[float, typer.Option(help="Share of each class whose label is given.")] = 0.1,
    seed: Annotated[int | None, typer.Option(help="By default a fresh one, which is recorded.")] = None,
    table_format: Annotated[str, typer.Option("--format", help="csv or parquet.")] = "csv",
) -> None:
    """Sample a block model, and write tables that `predict` reads.

    Writes edges, nodes (features and the given labels), truth (every label, and any degree weights) and
    model.json (parameters and seed).
    """
    from importlib.metadata import version

    from polyhop.csbm.checks import between
    from polyhop.csbm.sampler import check_size
    from polyhop.io import write_table

    check_choice("--format", table_format, FORMATS)
    between("--labeled", labeled, 0, 1)
    csbm = options.build()
    check_size(csbm, bytes_per_node=24 * csbm.n_features + 48, bytes_per_edge=16)
    paths = {name: folder / f"{name}.{table_format}" for name in TABLES}
    _check_folder(folder, list(paths.values()))
    if folder.is_dir():
        check_outputs([*paths.values(), folder / RECORD], [options.model])
    seed = secrets.randbits(32) if seed is None else seed

    with showing_progress(), ExitStack() as outputs:
        data = csbm.sample(seed)
        folder.mkdir(parents=True, exist_ok=True)
        tables = _tables(data, labeled, seed)
        if not csbm.weights.equal:
            tables[-1]["degree_weight"] = csbm.weights.per_node()
        for path, table in zip(paths.values(), tables, strict=True):
            write_table(table, outputs.enter_context(atomic(path)))
        record = {"polyhop": version("polyhop"), "seed": seed, "labeled": labeled, "model": csbm.to_dict()}
        outputs.enter_context(atomic(folder / RECORD)).write_text(json.dumps(record) + "\n")

    say(f"Model: {csbm}")
    say(f"Drew {data.graph.n_edges:,} edges with seed {seed}.")
    say(f"Wrote {', '.join(path.name for path in paths.values())} and {RECORD} in {folder}")
    edges, nodes = (shlex.quote(str(paths[name])) for name in ("edges", "nodes"))
    say(f"Next: polyhop predict {edges} --nodes {nodes} --label label")


def _check_folder(folder: Path, paths: list[Path]) -> None:
    """Replace an earlier sample in the same format, but never files from elsewhere."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder to write the tables in.")
    outputs = [*paths, folder / RECORD]
    present = [path for path in outputs if path.exists()]
    if present and not (present == outputs and outputs[-1].read_bytes().startswith(b'{"polyhop"')):
        raise InputError(
            f"{present[0]} exists, and is not part of a sample like this one. Name another folder."
        )


def _tables(data: "Dataset", labeled: float, seed: int) -> list["pd.DataFrame"]:
    import numpy as np
    import pandas as pd

    adjacency, labels = data.graph.adjacency, np.asarray(data.labels)
    ids = np.arange(len(labels), dtype=np.int32)
    sources = np.repeat(ids, np.diff(adjacency.indptr))
    upper = sources < adjacency.indices
    edges = pd.DataFrame({"source": sources[upper], "target": adjacency.indices[upper]}, copy=False)

    rng, sizes = np.random.default_rng(seed), np.bincount(labels)
    counts = np.round(labeled * sizes).clip(min=float(labeled > 0))
    hidden = np.concatenate(
        [rng.permutation(size) >= count for size, count in zip(sizes, counts, strict=True)]
    )
    nodes = pd.DataFrame(data.features, copy=False).add_prefix("x")
    nodes.insert(0, "label", pd.Series(labels, dtype="Int64").mask(hidden))
    nodes.insert(0, "id", ids)
    return [edges, nodes, pd.DataFrame({"id": ids, "label": labels})]
