"""`read`: the one way from files and frames to a `Dataset`."""

from collections.abc import Iterable, Mapping
from typing import Any

from polyhop.dataset import Dataset
from polyhop.errors import InputError
from polyhop.io.assembly import assemble
from polyhop.io.options import Options


def read(
    edges: Any,
    nodes: Any = None,
    label: str | None = None,
    weighted: bool | None = None,
    *,
    labels: Any = None,
    features: Any = None,
    id: str | None = None,
    split: str | int | None = None,
    unlabeled: Any = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    directed: bool | None = None,
    merge: str = "max",
    unknown: str = "error",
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

    Whatever is not given is guessed, and each guess is told in the result's ``notes``. A column is named as
    in its header, in any letter case, or by its number from 1.

    Parameters
    ----------
    edges : path, data frame, or anything that `Graph` takes
        A table (text, Parquet, JSON Lines or a workbook), or Matrix Market, GraphML, GML, GEXF or ``.npz``.
    nodes : path or data frame, optional
        A table with one row per node, which sets their order. An array stands for `features`.
    label : str, optional
        The column of labels. An empty cell is unlabeled.
    weighted : bool, optional
        False ignores weights; True insists on them.
    labels : path, data frame or array, optional
        Ids and labels in a table of their own, or one label for each node.
    features : path, array or sparse matrix, optional
        One row per node, in place of the node table's columns.
    id : str, optional
        The column of node ids. By default, the one that holds the ids in the edges.
    split : str or int, optional
        A column of train, validation and test; or the number of a split in a benchmark ``.npz``.
    unlabeled : value or list of values, optional
        Labels that mean unlabeled. ``""`` says that only empty cells do.
    source, target, weight : str, optional
        Columns of the edge table.
    directed : bool, optional
        By default a table is undirected, and a graph file or matrix is as it says.
    merge : {"max", "sum", "mean"}
        The weight of an undirected edge that is listed in both directions.
    unknown : {"error", "drop", "add"}
        What to do with an id that the node table lacks.
    types : mapping, optional
        "number", "category" or "ignore" for some columns. Dates and booleans count as numbers.
    columns : mapping, optional
        As `types`, but these columns are required and no others are used: what a saved model needs.
    classes : sequence, optional
        A saved model's classes. A label that spells one becomes that class.
    separator, encoding : str, optional
        Of the text files.
    decimal : {".", ","}, optional
    dates : {"day-first", "month-first"}, optional
    edges_header, nodes_header, labels_header : int, optional
        The line that holds the header, or 0 if there is none.
    edges_sheet, nodes_sheet, labels_sheet : str, optional
        The sheet of a workbook.

    Returns
    -------
    Dataset
        Features from a table are a pandas frame, indexed by id, of numbers, booleans and categories.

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
    headers = {"edges": edges_header, "nodes": nodes_header, "labels": labels_header}
    if any(line is not None and (not isinstance(line, int) or line < 0) for line in headers.values()):
        raise InputError("A header is given as the number of its line, or as 0 if there is none.")
    if unlabeled is not None:
        many = isinstance(unlabeled, Iterable) and not isinstance(unlabeled, str)
        unlabeled = [str(value) for value in (unlabeled if many else [unlabeled])]
    options = Options(
        label=_name(label),
        weighted=None if weighted is None else bool(weighted),
        id=_name(id),
        split=_name(split),
        unlabeled=unlabeled,
        source=_name(source),
        target=_name(target),
        weight=_name(weight),
        directed=directed,
        merge=merge,
        unknown=unknown,
        types={str(name): kind for name, kind in (types or {}).items()},
        columns=columns,
        classes=None if classes is None else list(classes),
        separator=separator,
        decimal=decimal,
        dates=dates,
        encoding=encoding,
        headers=headers,
        sheets={"edges": edges_sheet, "nodes": nodes_sheet, "labels": labels_sheet},
    )
    return assemble(edges, nodes, labels, features, options)


def _name(column: object) -> str | None:
    return None if column is None else str(column)
