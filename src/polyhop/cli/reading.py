"""The options that say how to read the input, declared once for every command that reads a graph."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from polyhop.cli.groups import with_options
from polyhop.dataset import Dataset
from polyhop.errors import InputError


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


@dataclass(frozen=True)
class Inputs:
    """The files to read, and how. Most fields are the arguments of `polyhop.read` of the same name."""

    edges: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[EDGES]...",
            show_default=False,
            help="Tables of links, or Matrix Market, GraphML, GML, GEXF or .npz graphs.",
        ),
    ] = None
    nodes: Annotated[Path | None, _option("FILE", "A table with one row per node.")] = None
    label: Annotated[list[str] | None, _option("COLUMN", "The labels; repeat it for tags.", "--label")] = None
    id: Annotated[
        str | None, _option("COLUMN", "The node ids. Default: those that the edges use.", "--id")
    ] = None
    labels: Annotated[Path | None, _option("FILE", "Ids and labels in a file of their own.")] = None
    features: Annotated[Path | None, _option("FILE", "Features alone, a row per node.")] = None
    task: Annotated[str | None, _option("class|number|tags", "Default: what the labels show.")] = None
    split: Annotated[str | None, _option("COLUMN", "Train, validation or test for each node.")] = None
    unlabeled: Annotated[list[str] | None, _option("VALUE", "Means unlabeled. Repeatable.")] = None
    source: Annotated[list[str] | None, _option("COLUMN", "Where each edge starts. Repeatable.")] = None
    target: Annotated[list[str] | None, _option("COLUMN", "Where each edge ends. Repeatable.")] = None
    weight: Annotated[list[str] | None, _option("COLUMN", "The weight of each edge. Repeatable.")] = None
    relation: Annotated[list[str] | None, _option("COLUMN", "The type of each edge. Repeatable.")] = None
    things: Annotated[list[str] | None, _option("COLUMN", "An end that only links nodes. Repeatable.")] = None
    weighted: Annotated[
        bool | None, _option("", "Insist on weights, or ignore them.", "--weighted/--unweighted")
    ] = None
    directed: Annotated[
        bool | None,
        _option("", "Default: a table is undirected; a graph file says.", "--directed/--undirected"),
    ] = None
    bipartite: Annotated[
        bool | None, _option("", "Whether the ends are two kinds of thing.", "--bipartite/--no-bipartite")
    ] = None
    knn: Annotated[int | None, _option("K", "Join each node to its K nearest by their features.")] = None
    merge: Annotated[str | None, _option("max|sum|mean", "For an edge listed both ways. Default: max.")] = (
        None
    )
    unknown: Annotated[str | None, _option("error|drop|add", "Ids that NODES lacks. Default: error.")] = None
    types: Annotated[
        list[str] | None,
        _option("COLUMN=TYPE", "Read a column as number, category, text or date. Repeatable.", "--type"),
    ] = None
    ignore: Annotated[list[str] | None, _option("COLUMN", "Leave a column out. Repeatable.")] = None
    separator: Annotated[str | None, _option("CHARACTER", "Between cells; also tab or space.")] = None
    decimal: Annotated[str | None, _option(".|,", "The decimal mark.")] = None
    dates: Annotated[str | None, _option("ORDER", "day-first, month-first or year-first.")] = None
    encoding: Annotated[str | None, _option("NAME", "The encoding of text files.")] = None
    edges_header: Annotated[int | None, _option("LINE", "The line of the edges' header; 0 for none.")] = None
    nodes_header: Annotated[int | None, _option("LINE", "The same for the nodes.")] = None
    labels_header: Annotated[int | None, _option("LINE", "The same for the labels.")] = None
    edges_sheet: Annotated[str | None, _option("NAME", "The workbook's sheet of edges.")] = None
    nodes_sheet: Annotated[str | None, _option("NAME", "The same for the nodes.")] = None
    labels_sheet: Annotated[str | None, _option("NAME", "The same for the labels.")] = None

    @property
    def paths(self) -> list[Path]:
        """The files that are read, which no output may replace."""
        return [path for path in (*(self.edges or ()), self.nodes, self.labels, self.features) if path]

    def read(self, stream: Callable[[], None] | None = None, **settings: Any) -> Dataset:
        """As `polyhop.read`, with further `settings`. Notes and errors name options as they are typed."""
        from polyhop.io.assembly import Reading
        from polyhop.io.reader import plan_of
        from polyhop.tables.plan import Plan

        given = asdict(self)
        given["unlabeled"] = self.unlabeled or None
        given["types"] = dict.fromkeys(given.pop("ignore") or (), "ignore")
        for entry in self.types or ():
            name, equals, kind = entry.rpartition("=")
            if not equals:
                raise InputError(
                    f"--type takes COLUMN=number, COLUMN=category or COLUMN=text; got {entry!r}."
                )
            given["types"][name] = kind
        given |= settings
        try:
            reading = Reading(plan_of(given), Plan.from_dict(given.get("plan")), stream)
            data = reading.dataset(*(given[role] for role in ("edges", "nodes", "labels", "features")))
        except InputError as error:
            raise InputError(_as_flags(str(error))) from error
        return replace(data, notes=tuple(map(_as_flags, data.notes)))


reads_inputs = with_options(Inputs, "inputs", first=4)


def _as_flags(message: str) -> str:
    """Respell the arguments that a message names.

    >>> _as_flags("Use `edges_header=0`, `unknown='drop'` or `weighted=False`.")
    'Use --edges-header 0, --unknown drop or --unweighted.'
    """

    def respell(found: re.Match[str]) -> str:
        name, value = found.groups()
        if name == "types" and (ignored := re.fullmatch(r"\{(.*): 'ignore'\}", value)):
            return f"--ignore {ignored[1]}"
        if name == "types":
            return "--type COLUMN=number|category|text"
        plain = re.fullmatch(r"'[-\w.,/]+'", value)  # Any other value needs its quotes in a shell too.
        flag = {"False": f"--un{name}".replace("unbi", "no-bi"), "True": f"--{name}"}.get(value)
        return flag or f"--{name.replace('_', '-')} {value.strip(chr(39)) if plain else value}".rstrip()

    names = "|".join(field.name for field in fields(Inputs))
    return re.sub(rf"`({names})=([^`]{{0,80}})`", respell, message)
