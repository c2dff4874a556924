"""The options that describe a block model, shared by `simulate`, `theory` and `verify`."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polyhop.cli.groups import with_options
from polyhop.errors import InputError

if TYPE_CHECKING:
    from polyhop.csbm import CSBM

_ONLY_IN_FULL = {"sizes", "connectivity", "centers"}
_IN_FULL = _ONLY_IN_FULL | {"sigma", "noise", "degree_exponent"}
_BY_PHI = {"n_nodes", "degree", "features", "phi", "epsilon", "degree_exponent"}


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


@dataclass(frozen=True)
class ModelOptions:
    """What the user typed. None stands for an option that was left out."""

    n_nodes: Annotated[float | None, _option("Nodes, such as 5000 or 1e9. [default: 10000]", "N")] = None
    degree: Annotated[float | None, _option("Mean degree. [default: 10]")] = None
    homophily: Annotated[float | None, _option("Share of edges within classes. [default: 0.8]")] = None
    degree_exponent: Annotated[
        float | None, _option("Give the degrees a power law, such as 2.5. [default: no hubs]")
    ] = None
    classes: Annotated[int | None, _option("Classes, of equal size. [default: 2]")] = None
    features: Annotated[int | None, _option("Features. [default: one per class]")] = None
    separation: Annotated[float | None, _option("Distance between class centers. [default: 1]")] = None
    sigma: Annotated[float | None, _option("Standard deviation of the noise. [default: 1]")] = None
    noise: Annotated[str | None, _option("gaussian, rademacher or uniform. [default: gaussian]")] = None
    phi: Annotated[float | None, _option("Use GPR-GNN's model, with this phi from -1 to 1.")] = None
    epsilon: Annotated[float | None, _option("GPR-GNN's epsilon. [default: 3.25]")] = None
    sizes: Annotated[str | None, _option("Give the model in full: class sizes, as 500,500.")] = None
    connectivity: Annotated[str | None, _option("Edge probabilities, as '0.04,0.01;0.01,0.04'.")] = None
    centers: Annotated[str | None, _option("Class centers, a row each, as '1,0.5;-1,0.5'.")] = None
    model: Annotated[Path | None, _option("Read the model from JSON, such as simulate's.", "FILE")] = None

    @property
    def given(self) -> dict[str, Any]:
        """The options that were typed."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def build(self) -> CSBM:
        """The model that the options describe, in one of four ways that do not mix."""
        from polyhop.csbm import CSBM

        given = self.given
        if self.model:
            self._allow({"model"}, "model")
            return _read_model(self.model)
        if full := sorted(given.keys() & _ONLY_IN_FULL):
            self._allow(_IN_FULL, full[0])
            if len(full) < 3:
                raise InputError("--sizes, --connectivity and --centers go together. Give all three.")
            matrices: dict[str, Any] = {
                name: [numbers(f"--{name}", row) for row in given[name].strip("; ").split(";")]
                for name in ("connectivity", "centers")
            }
            matrices["sizes"] = numbers("--sizes", given["sizes"])
            return CSBM(**given | matrices)
        names = {"classes": "n_classes", "features": "n_features"}
        settings: dict[str, Any] = {"n_nodes": 10_000, "degree": 10.0}
        settings |= {names.get(name, name): value for name, value in given.items()}
        if self.phi is None:
            if self.epsilon is not None:
                raise InputError("--epsilon belongs to GPR-GNN's model. Give --phi with it.")
            settings.setdefault("homophily", 0.8)
            return CSBM.from_degree(**settings)
        self._allow(_BY_PHI, "phi")
        settings.setdefault("n_features", 2)
        exponent = settings.pop("degree_exponent", None)
        return replace(CSBM.from_phi(**settings), degree_exponent=exponent)

    def _allow(self, allowed: set[str], chosen: str) -> None:
        if others := sorted(self.given.keys() - allowed):
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in others)
            raise InputError(f"--{chosen} and {flags} describe the model in different ways. Use one of them.")


with_model_options = with_options(ModelOptions, "options")


def numbers(option: str, text: str) -> list[float]:
    """The numbers in `text`, which commas or spaces part."""
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between them; got {text!r}.") from None


def _read_model(path: Path) -> CSBM:
    from polyhop.csbm import CSBM

    try:
        record = json.loads(path.read_bytes())
        return CSBM.from_dict(record.get("model", record) if isinstance(record, dict) else record)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} does not hold a block model in JSON: {error}") from error
