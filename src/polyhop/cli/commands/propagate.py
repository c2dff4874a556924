"""`polyhop propagate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyhop.cli.predictions import tell, tell_inputs
from polyhop.cli.reading import Inputs, reads_inputs
from polyhop.cli.resources import Device, Memory, Scheduler, read_within, resources
from polyhop.cli.terminal import showing_progress
from polyhop.errors import InputError, check_choice
from polyhop.files import atomic, check_outputs

if TYPE_CHECKING:
    from polyhop.dataset import Dataset
    from polyhop.propagation import Engine
    from polyhop.types import Array, Matrix

FORMATS = ".npy, .zarr, .parquet, .csv, .tsv or sparse .npz"
TEXT_ROOM = 150_000_000
"""What writing a table as text takes, besides copies of the table."""


@reads_inputs
def propagate(
    inputs: Inputs,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help=f"The result: {FORMATS}.")],
    depth: Annotated[int | None, typer.Option(metavar="K", help="Hops. Default: 2.")] = None,
    coefficients: Annotated[
        str | None, typer.Option(metavar="C0,C1,...", help="A polynomial instead, lowest power first.")
    ] = None,
    operator: Annotated[str, typer.Option(metavar="gcn|sym|rw|raw", help="The matrix of one hop.")] = "gcn",
    self_loops: Annotated[
        bool | None, typer.Option("--self-loops/--no-self-loops", help="Default: only for gcn.")
    ] = None,
    direction: Annotated[
        str, typer.Option(metavar="out|in", help="The neighbours that count, on a directed graph.")
    ] = "out",
    memory: Memory = None,
    scheduler: Scheduler = None,
    device: Device = None,
) -> None:
    """Move the features of the nodes along the edges, and write the result.

    NODES is a table, or an array in .npy, Zarr or sparse .npz. Run an interrupted job again to resume it.
    """
    import polyhop as ph
    from polyhop.filters import choose_coefficients
    from polyhop.graph import OPERATORS
    from polyhop.propagation import Engine
    from polyhop.scale import outputs
    from polyhop.tables.wording import counted

    check_choice("--operator", operator, OPERATORS)
    check_choice("--direction", direction, ("out", "in"))
    polynomial = choose_coefficients(depth, None if coefficients is None else _numbers(coefficients))
    if streamed := out.suffix.lower() in outputs.FORMATS:
        outputs.Output(out).check(inputs.paths)
    else:
        _check_other_output(out, inputs)

    with showing_progress(), resources(memory, scheduler, device) as options:
        data, engine = read_within(inputs, options), Engine(**options)
        X, names, notes = _encoded(data, engine)
        id_column = data.id_column + "_id" * (data.id_column in (names or ()))
        target = outputs.Output(out, names, (id_column, data.graph.nodes)) if streamed else None
        options |= {"coefficients": polynomial, "self_loops": self_loops, "direction": direction}
        result = ph.propagate(data.graph, X, None, operator, out=target, **options)
        if not streamed:
            notes += _write_whole(result, names, id_column, data.graph.nodes, out, engine)

    tell_inputs(data)
    hops = counted(len(polynomial) - 1, f"{operator} hop")
    tell("Applied", hops if coefficients is None else f"a polynomial of up to {hops}")
    shape = f"{counted(X.shape[0], 'row')}, in the order of the nodes, by {counted(X.shape[1], 'column')}"
    tell("Wrote", f"{out}: {shape}", *notes)


def _numbers(text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError as error:
        raise InputError(f"--coefficients takes numbers such as 0.5,0.3,0.2; got {text!r}.") from error


def _check_other_output(out: Path, inputs: Inputs) -> None:
    from polyhop.io import check_table_name

    try:
        if out.suffix.lower() != ".npz":
            check_table_name(out)
    except InputError as error:
        raise InputError(f"Cannot tell how to write {out}. End its name in {FORMATS}.") from error
    check_outputs([out], inputs.paths)


def _encoded(data: Dataset, engine: Engine) -> tuple[Matrix, list[str] | None, list[str]]:
    """The features as numbers, their names, and notes. A table is encoded, but never scaled."""
    from polyhop.features import Encoder
    from polyhop.graph.convert import is_frame
    from polyhop.tables.wording import counted

    X = data.features
    if X is None:
        raise InputError("There are no features to propagate. Give a table or an array of them as --nodes.")
    if not (is_frame(X) or getattr(X, "names", None)):
        return X, None, []
    encoder = Encoder.fit(X, scale=False, scan=engine.scan)
    notes = list(encoder.notes)
    if len(encoder.gaps):
        gaps = counted(len(encoder.gaps), "column")
        notes.append(f"Filled the gaps of {gaps} with the mean, and marked them in <column>_missing.")
    if encoder.columns.levels:
        notes.append("Each category became a column of its own, called <column>=<category>.")
    if not encoder.names:
        raise InputError(f"No column is left to propagate. {' '.join(notes)}")
    if is_frame(X) or len(encoder.gaps):
        X = engine.map_rows(X, encoder.for_chunks(X))
    return X, encoder.names, notes


def _write_whole(
    result: Matrix, names: list[str] | None, id_column: str, ids: Array, out: Path, engine: Engine
) -> tuple[str, ...]:
    """Write one of the formats that are not streamed, and return notes."""
    import pandas as pd
    import scipy.sparse as sp

    from polyhop.io import write_table
    from polyhop.scale.sources import size_of
    from polyhop.scale.streaming import as_dense

    advice = ", or write .npy, .zarr or .parquet, which are streamed"
    if out.suffix.lower() == ".npz":
        engine.budget.require(size_of(result) * (1 if sp.issparse(result) else 8), f"Writing {out}", advice)
        with atomic(out) as scratch, scratch.open("wb") as file:
            sp.save_npz(file, sp.csr_array(result), compressed=False)
        return ()
    size = result.shape[0] * result.shape[1] * result.dtype.itemsize
    engine.budget.require((1 + sp.issparse(result)) * size + TEXT_ROOM, f"Writing {out}", advice)
    columns = names or [f"x{k}" for k in range(result.shape[1])]
    return write_table(
        pd.DataFrame(as_dense(result), pd.Index(ids, name=id_column), columns, copy=False), out
    )
