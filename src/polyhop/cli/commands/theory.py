"""`polyhop theory`."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polyhop.cli.block_model import ModelOptions, numbers, with_model_options
from polyhop.cli.terminal import say, show_table, showing_progress
from polyhop.errors import InputError
from polyhop.files import check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from polyhop.theory import Assumptions


@with_model_options
def theory(
    options: ModelOptions,
    depth: Annotated[int, typer.Option(help="Show every depth from 0 to this.")] = 4,
    degrees: Annotated[str | None, typer.Option(help="Sweep the mean degree, as 5,10,20.")] = None,
    homophilies: Annotated[str | None, typer.Option(help="Sweep the homophily, as 0.1,0.5,0.9.")] = None,
    operator: Annotated[str, typer.Option(help="raw is computed; rw, sym and gcn are simulated.")] = "raw",
    method: Annotated[str, typer.Option(help="auto, exact, shapes, contraction or tree.")] = "auto",
    error: Annotated[
        bool | None, typer.Option(help="Predict LDA's error. [default: where it is quick]")
    ] = None,
    graphs: Annotated[int | None, typer.Option(help="Simulate, on this many graphs. [default: 20]")] = None,
    seed: Annotated[int, typer.Option(help="For a simulation.")] = 0,
    assumptions: Annotated[
        bool, typer.Option("--assumptions", help="Show the theorems' constants at --depth.")
    ] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the full table.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Compute a block model's signal, noise and SNR by depth, at any number of nodes."""
    import polyhop.theory
    from polyhop.csbm.checks import whole
    from polyhop.theory.walks import MAX_DEPTH, quick_per_class

    check_outputs([output], [options.model])
    if output:
        from polyhop.io.writing import check_table_name, write_table

        check_table_name(output)
    csbm = options.build()
    depths = range(whole("--depth", depth, 0, MAX_DEPTH) + 1)
    if assumptions and (degrees or homophilies):
        raise InputError("--assumptions describes one model. Leave out --degrees and --homophilies.")
    constants = polyhop.theory.assumptions(csbm, depth) if assumptions else None
    if error is None:
        computed = operator == "raw" and graphs is None
        error = computed and all(quick_per_class(csbm, k, method) for k in reversed(depths))
    with showing_progress():
        table = polyhop.theory.sweep(
            csbm,
            depths,
            numbers("--degrees", degrees) if degrees else None,
            numbers("--homophilies", homophilies) if homophilies else None,
            operator=operator,
            method=method,
            error=error,
            graphs=graphs,
            seed=seed,
        )
    if output:
        write_table(table, output)
    if as_json:
        record = {"model": csbm.to_dict(), "rows": table.to_dict("records")}
        say(json.dumps(_strict(record | ({"assumptions": asdict(constants)} if constants else {}))))
        return
    say(f"Model: {csbm}, nu {csbm.nu:.4g}\n")
    _show_rows(table, [name for name, swept in (("degree", degrees), ("homophily", homophilies)) if swept])
    if constants:
        _show_assumptions(constants, depth)
    if output:
        say(f"Wrote {output}")


def _strict(value: Any) -> Any:
    """`value` as JSON allows it: null for what is undefined, and text for infinity."""
    if isinstance(value, dict) or hasattr(value, "_asdict"):
        return {
            key: _strict(item)
            for key, item in (value if isinstance(value, dict) else value._asdict()).items()
        }
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def _number(value: float, form: str = ".4g", missing: str = "-") -> str:
    return missing if math.isnan(value) else format(value, form)


def _show_rows(table: "pd.DataFrame", swept: list[str]) -> None:
    cells = {name: table[name].map(_number) for name in (*swept, "depth", "signal", "noise")}
    cells["SNR"] = table["snr"].map(_number)
    if "snr_se" in table:
        cells["std. error"] = table["snr_se"].map(lambda value: _number(value, ".2g"))
    else:
        cells["limit SNR"] = table["limit_snr"].map(_number)
    if "error" in table:
        cells["LDA error"] = table["error"].map("{:.2%}".format)
    right = list(cells)
    cells["method"] = table["method"].mask(table["exact"], "exact")
    show_table(list(cells), zip(*cells.values(), strict=True), right)
    if (cells["method"] == "tree").any():
        say("\nRows marked tree are approximate: they take the graph to be large and sparse.")
    if "error" in table:
        say("\nThe error is an estimate that takes classes to be Gaussian. Compare depths by it, not by SNR.")


def _show_assumptions(constants: "Assumptions", depth: int) -> None:
    say(f"\nThe best constants at depth {depth}")
    groups = ["c_B", "weak_ratio"], ["c_nu"], ["c_pi", "C_pi"], ["C_mu"], ["c_xi"]
    for index, names in enumerate(groups, 1):
        values = (f"{name} = {_number(getattr(constants, name), missing='undefined')}" for name in names)
        say(f"(A{index}) {', '.join(values).replace('weak_ratio', 'nu^delta/C_B')}")
    for name, condition in constants.conditions.items():
        say(f"({name}) {condition.state}: {condition.reason}")
    low, high = (_number(bound, missing="undefined") for bound in constants.signal_bounds)
    say(f"Theorem 1, under (C1): {low} <= signal <= {high}")
