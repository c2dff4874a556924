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
from polyhop.files import check_outputs, making_folders

if TYPE_CHECKING:
    import pandas as pd

    from polyhop.theory import Assumptions


_SWEPT = {
    "degrees": "degree",
    "homophilies": "homophily",
    "sigmas": "sigma",
    "degree_exponents": "degree_exponent",
}


@with_model_options
def theory(
    options: ModelOptions,
    depth: Annotated[int | None, typer.Option(help="Show every depth from 0 to this. [default: 4]")] = None,
    depths: Annotated[str | None, typer.Option(help="Show only these depths, as 1,2,8.")] = None,
    coefficients: Annotated[
        str | None, typer.Option(help="A polynomial in place of depths, lowest power first.")
    ] = None,
    degrees: Annotated[str | None, typer.Option(help="Sweep the mean degree, as 5,10,20.")] = None,
    homophilies: Annotated[str | None, typer.Option(help="Sweep the homophily, as 0.1,0.5,0.9.")] = None,
    sigmas: Annotated[str | None, typer.Option(help="Sweep the feature noise, as 0.5,1,2.")] = None,
    degree_exponents: Annotated[
        str | None, typer.Option(help="Sweep the spread of degrees, as inf,3,2.5.")
    ] = None,
    operator: Annotated[
        str, typer.Option(help="raw is computed; rw, sym and gcn are simulated. Compare them as raw,gcn.")
    ] = "raw",
    self_loops: Annotated[bool | None, typer.Option(help="Add loops. [default: for gcn]")] = None,
    method: Annotated[
        str, typer.Option(help="auto, exact, shapes, contraction, tree or simulation.")
    ] = "auto",
    error: Annotated[
        bool | None, typer.Option(help="Predict LDA's error. [default: where it is quick]")
    ] = None,
    graphs: Annotated[int | None, typer.Option(help="Simulate, on this many graphs. [default: 20]")] = None,
    seed: Annotated[int, typer.Option(help="For a simulation.")] = 0,
    assumptions: Annotated[
        bool, typer.Option("--assumptions", help="Show the theorems' constants at the greatest depth.")
    ] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the full table.")] = None,
    figure: Annotated[Path | None, typer.Option(help="Draw the sweep, as .pdf, .svg or .png.")] = None,
    plot: Annotated[
        str | None,
        typer.Option(
            help="error, gain, snr, signal, noise or degree_share. [default: error; on a map, gain]"
        ),
    ] = None,
    kind: Annotated[str, typer.Option(help="Of the figure: auto, lines or map.")] = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Compute a block model's signal, noise, SNR and error by depth, and sweep or draw them.

    Missing folders of the outputs are made.
    """
    import polyhop.theory

    texts = dict(zip(_SWEPT, (degrees, homophilies, sigmas, degree_exponents), strict=True))
    swept = {name: numbers(f"--{name.replace('_', '-')}", text) for name, text in texts.items() if text}
    settings: dict[str, Any] = (
        swept | _polynomials(depth, depths, coefficients) | {"operator": operator.replace(",", " ").split()}
    )
    wanted = settings.get("depths") or [len(settings["coefficients"]) - 1]
    if assumptions and swept:
        raise InputError("--assumptions describes one model. Leave out the options that sweep it.")
    if not figure and (plot or kind != "auto"):
        raise InputError("--plot and --kind describe a figure. Name its file with --figure.")
    if output:
        from polyhop.io.writing import check_table_name, write_table

        check_table_name(output)
    if figure:
        from polyhop.report.figure import check_figure_name
        from polyhop.report.sweep_figure import plan, plot_sweep

        check_figure_name(figure)
        plan(settings, plot, kind)
    csbm = options.build()
    constants = polyhop.theory.assumptions(csbm, max(wanted)) if assumptions else None
    if plot in ("error", "gain"):
        if error is False:
            raise InputError(f"--plot {plot} needs the predicted error. Leave out --no-error.")
        error = True

    with making_folders([output, figure]):
        check_outputs([output, figure], [options.model])
        with showing_progress():
            settings |= {"self_loops": self_loops, "method": method, "graphs": graphs, "seed": seed}
            table = polyhop.theory.sweep(csbm, error=error, **settings)
        if figure:
            plot_sweep(table, plot, kind=kind, path=figure)
        if output:
            write_table(table, output)
    if as_json:
        record = {"model": csbm.to_dict(), "rows": table.to_dict("records")}
        say(json.dumps(_strict(record | ({"assumptions": asdict(constants)} if constants else {}))))
        return
    say(f"Model: {csbm}, nu {csbm.nu:.4g}\n")
    _show_rows(table, [_SWEPT[name] for name in swept])
    if constants:
        _show_assumptions(constants, max(wanted))
    if written := [str(path) for path in (output, figure) if path]:
        say(f"Wrote {', '.join(written)}")


def _polynomials(depth: int | None, depths: str | None, coefficients: str | None) -> dict[str, Any]:
    from polyhop.csbm.checks import whole
    from polyhop.filters import check_coefficients
    from polyhop.theory.methods import MAX_DEPTH
    from polyhop.theory.sweeps import DEPTHS, listed

    if sum(option is not None for option in (depth, depths, coefficients)) > 1:
        raise InputError("Give only one of --depth, --depths and --coefficients.")
    if coefficients is not None:
        return {"coefficients": check_coefficients(numbers("--coefficients", coefficients))}
    if depths is not None:
        return {
            "depths": [
                whole("--depths", k, 0, MAX_DEPTH) for k in listed("--depths", numbers("--depths", depths))
            ]
        }
    return {"depths": DEPTHS if depth is None else range(whole("--depth", depth, 0, MAX_DEPTH) + 1)}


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
    cells = {name.removeprefix("degree_"): table[name].map(_number) for name in swept}
    if table["operator"].nunique() > 1:
        cells["operator"] = table["operator"]
    cells |= {name: table[name].map(_number) for name in ("depth", "signal", "noise")}
    cells["SNR"] = table["snr"].map(_number)
    if "snr_se" in table:
        cells["std. error"] = table["snr_se"].map(lambda value: _number(value, ".2g"))
    elif table["limit_snr"].notna().any():
        cells["limit SNR"] = table["limit_snr"].map(_number)
    if table["degree_share"].any():
        cells["from degrees"] = table["degree_share"].map("{:.1%}".format)
    if "error" in table:
        cells["LDA error"] = table["error"].map("{:.2%}".format)
    if "error_se" in table:
        cells["+-"] = table["error_se"].map("{:.2%}".format)
    right = list(cells)
    cells["method"] = table["method"].mask(table["exact"], "exact")
    show_table(list(cells), zip(*cells.values(), strict=True), right)
    if (cells["method"] == "tree").any():
        say("\nRows marked tree are approximate: they take the graph to be large and sparse.")
    if "from degrees" in cells:
        say("\nFrom degrees is the share of the squared noise that unequal expected degrees cause.")
    if "error" in table:
        how = (
            "was counted on samples"
            if "error_se" in table
            else "is an estimate that takes classes to be Gaussian"
        )
        say(f"\nThe error {how}. Compare depths by it, not by SNR.")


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
