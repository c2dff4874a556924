"""`read`: the one way from files and frames to a `Dataset`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from polyhop.dataset import Dataset
from polyhop.errors import InputError, check_choice
from polyhop.io.assembly import Reading
from polyhop.tables.plan import ROLES, TYPES, Plan, TablePlan


def read(
    edges: Any = None,
    nodes: Any = None,
    label: str | Sequence[str] | None = None,
    weighted: bool | None = None,
    *,
    labels: Any = None,
    features: Any = None,
    plan: Mapping[str, Any] | None = None,
    task: str | None = None,
    id: str | None = None,
    split: str | int | None = None,
    unlabeled: Any = None,
    source: str | Sequence[str] | None = None,
    target: str | Sequence[str] | None = None,
    weight: str | Sequence[str] | None = None,
    relation: str | Sequence[str] | None = None,
    things: str | Sequence[str] | None = None,
    directed: bool | None = None,
    bipartite: bool | None = None,
    knn: int | None = None,
    merge: str | None = None,
    unknown: str | None = None,
    types: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    classes: Iterable[Any] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    edges_header: int | None = None,
    nodes_header: int | None = None,
    labels_header: int | None = None,
    edges_sheet: str | None = None,
    nodes_sheet: str | None = None,
    labels_sheet: str | None = None,
) -> Dataset:
    """Read a graph, with the features and labels of its nodes.

    Whatever is not given is guessed. The result's ``notes`` tell each choice, and its ``plan`` records them.
    A column is named as in its header, in any letter case, or by its number from 1.

    Parameters
    ----------
    edges : path, data frame, anything that `Graph` takes, or a list or dict of those
        A table (a file, or a folder of parts), or Matrix Market, GraphML, GML, GEXF or ``.npz``. Each of
        several is a relation, named by its key or its file.
    nodes : path or data frame, optional
        A table with one row per node, which sets their order. An array stands for `features`.
    label : str or list of str, optional
        The column of labels, or a yes-or-no column for each tag. ``""`` is none, whatever `plan` says.
    weighted : bool, optional
        False ignores weights; True insists on them.
    labels, features : path, data frame or array, optional
        Labels in a table of their own; features in place of the node table's. An array has a row per node.
    plan : dict, optional
        The ``plan`` of an earlier read, to be repeated wherever no other argument is given.
    task : {"class", "number", "tags"}, optional
    id : str, optional
        The column of node ids.
    source, target, weight, relation, things : str or list of str, optional
        Columns of the link tables; each name holds for every table that has it. `relation` holds the types
        of the links (``""``: none does), and `things` is an end that only links nodes, such as a device.
    split : str or int, optional
        A column of train, validation and test; the number of a set of masks; or ``""`` for none.
    unlabeled : value or list of values, optional
        Labels that mean unlabeled. ``""`` says that only empty cells do.
    directed : bool, optional
        By default a table is undirected, and a graph file or matrix is as it says.
    bipartite : bool, optional
        Whether the two ends are different kinds of thing, even where their ids are equal. Among several
        tables, it holds only for those that leave a doubt.
    knn : int, optional
        Join each node to this many nearest ones by its features, as `Graph.from_features` does. That is the
        graph or, beside `edges`, the relation ``"neighbors"``. 0 is none, whatever `plan` says.
    merge : {"max", "sum", "mean"}, default "max"
        The weight of an undirected edge that is listed in both directions.
    unknown : {"error", "drop", "add"}, default "error"
        What to do with an id that the node table lacks.
    types, columns : mapping, optional
        "number", "category", "text", "date" or "ignore" for some columns of nodes or links. `columns` are
        the node table's, are required, and no others are used.
    classes : sequence, optional
        A saved model's classes. A label that spells one becomes that class.
    separator, encoding, decimal, dates : str, optional
        How text is written. `dates` is "day-first", "month-first" or "year-first".
    edges_header, nodes_header, labels_header : int, optional
        The line that holds the header, or 0 if there is none.
    edges_sheet, nodes_sheet, labels_sheet : str, optional
        The sheet of a workbook.

    Raises
    ------
    InputError
        If the input is faulty or ambiguous. The message names the place and the remedy.

    Examples
    --------
    >>> import pandas as pd
    >>> edges = pd.DataFrame({"from": ["007", "7"], "to": ["7", "NA"]})
    >>> nodes = pd.DataFrame({"id": ["7", "007", "NA"], "age": [31, 45, None], "team": ["a", None, "b"]})
    >>> data = read(edges, nodes, label="team")
    >>> data.graph, data.labels.tolist(), data.features["age"].tolist()
    (Graph(3 nodes, 2 edges, undirected), ['a', None, 'b'], [31.0, 45.0, nan])
    """
    return Reading(plan_of(locals()), Plan.from_dict(plan)).dataset(edges, nodes, labels, features)


def plan_of(options: Mapping[str, Any]) -> Plan:
    """The plan in which only the choices of these arguments of `read` are made."""

    def texts(name: str) -> list[str] | None:
        many = isinstance(value := options.get(name), Iterable) and not isinstance(value, str)
        return None if value is None else [str(own) for own in (value if many else [value])]

    def text(name: str) -> str | None:
        return None if options.get(name) is None else str(options[name])

    def table(role: str, **own: Any) -> TablePlan:
        if not isinstance(header := options.get(f"{role}_header") or 0, int) or header < 0:
            raise InputError("A header is given as the number of its line, or as 0 if there is none.")
        own |= {name: options.get(f"{role}_{name}") for name in ("header", "sheet")}
        own |= {name: text(name) for name in ("separator", "encoding", "decimal", "dates")}
        return TablePlan(**own)

    types, columns = (
        {str(k): v for k, v in (options.get(name) or {}).items()} for name in ("types", "columns")
    )
    for name, kind in (types | columns).items():
        check_choice(f"The type of {name!r}", kind, TYPES)
    flags = {
        name: bool(options[name])
        for name in ("weighted", "directed", "bipartite")
        if options.get(name) is not None
    }
    link = table("edges", **flags, merge=text("merge"))
    roles = {role: names for role in ROLES if (names := texts(role))}
    nodes = table(
        "nodes", id=text("id"), types=types, columns=None if options.get("columns") is None else columns
    )
    given = options.get("classes")
    classes = None if given is None else [own.item() if isinstance(own, np.generic) else own for own in given]
    label = [name for name in names if name] if (names := texts("label")) else None
    target = label, text("task"), texts("unlabeled"), classes, text("split")
    return Plan([link], nodes, table("labels"), text("unknown"), *target, options.get("knn"), roles=roles)
