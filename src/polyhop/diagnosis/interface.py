"""`diagnose` and `snr`."""

from typing import Any

import numpy as np

from polyhop.csbm.checks import whole
from polyhop.dataset import Dataset
from polyhop.diagnosis.audit import audit
from polyhop.diagnosis.copies import label_copies
from polyhop.diagnosis.depths import measure
from polyhop.diagnosis.problem import Problem
from polyhop.diagnosis.result import Diagnosis
from polyhop.diagnosis.separation import scatter, separation
from polyhop.diagnosis.verdict import TOO_FEW
from polyhop.errors import InputError, check_choice
from polyhop.features.columns import as_table
from polyhop.graph import GraphLike, as_graph
from polyhop.graph.convert import is_a, is_frame
from polyhop.graph.operators import OPERATORS
from polyhop.models.base import edgeless, row_count
from polyhop.models.labels import encode_labels
from polyhop.progress import working
from polyhop.propagation import aligned
from polyhop.propagation.inputs import as_numbers, check_finite, check_one_order
from polyhop.scale import Source

MAX_DEPTH = 256


def diagnose(
    graph: GraphLike,
    X: Any,
    y: Any,
    max_depth: int = 4,
    operator: str = "gcn",
    *,
    direction: str = "out",
    unlabeled: Any = "auto",
    seed: int = 0,
) -> Diagnosis:
    """Find out whether the graph helps to predict the labels, how many hops to use, and why.

    For each depth, linear models on the hops of the features, the neighbours' labels and the degrees are
    blended and scored on held-out labels. The graph *helps* if some depth beats both the features alone and a
    constant guess, by a margin that allows for every depth tried.

    Parameters
    ----------
    graph : Graph, or anything that `Graph` takes
    X : array, sparse matrix, data frame or None
        The features, encoded as the estimators do.
    y : sequence, pandas series or mapping
        The known labels.
    max_depth : int, default 4
        From 1 to 256.
    operator : {"gcn", "sym", "rw", "raw"}
        The ``S`` in ``S^k X``.
    direction : {"out", "in"}
        On a directed graph, the hops whose signal and noise are shown. The verdict uses both.
    unlabeled : default "auto"
        As in the estimators.
    seed : int, default 0
        For the folds and samples.

    Examples
    --------
    >>> from polyhop import CSBM
    >>> data = CSBM([300, 300], [[0.01, 0.05], [0.05, 0.01]], [[0.5], [-0.5]]).sample(seed=0)
    >>> diagnose(data.graph, data.features, data.labels).verdict
    'helps'
    """
    max_depth, seed = whole("max_depth", max_depth, 1, MAX_DEPTH), whole("seed", seed)
    check_choice("operator", operator, OPERATORS)
    check_choice("direction", direction, ("out", "in"))
    prepared = as_graph(graph, row_count(y if X is None else X))
    check_one_order(prepared, X, y=y)
    labels = encode_labels(y, prepared, unlabeled)
    X = None if X is None else aligned(prepared, X)
    if isinstance(X, Source):
        raise InputError("A diagnosis needs the features in memory. Load them, and give the array or frame.")
    problem = Problem.encode(prepared, X, labels, operator, direction, seed)
    held, depths = measure(problem, max_depth)
    with working("Auditing the data"):
        facts = audit(prepared, labels.rows, problem.codes, label_copies(X, labels.rows, problem.codes))
    if held is None:
        return Diagnosis(TOO_FEW, 0, None, np.nan, depths, None, labels.classes, facts, problem)
    found = held.comparison
    return Diagnosis(
        found.verdict,
        found.depth,
        found.metric,
        found.chance,
        depths,
        held.costs_from,
        labels.classes,
        facts,
        problem,
    )


def diagnose_dataset(data: Dataset, **settings: Any) -> Diagnosis:
    """`diagnose` what `polyhop.read` returned. With a split, only training and validation labels count."""
    if data.labels is None:
        raise InputError("A diagnosis needs labels. Name the column that holds them (--label).")
    labels = data.labels
    if data.split is not None:
        shown = np.isin(data.split, ["train", "validation"]) & (encode_labels(labels, data.graph).codes >= 0)
        labels = labels.astype(object)
        labels[~shown] = None
    return diagnose(data.graph, data.features, labels, **settings)


def snr(features: Any, y: Any, *, unlabeled: Any = "auto") -> float:
    """The signal-to-noise ratio of any features or embedding, as they are, on the labeled rows.

    Signal is the distance between the two closest class centres, less what sampling error adds to it. Noise
    is the root mean square distance of a row from the centre of its class.

    Returns
    -------
    float
        0 if no separation can be detected. NaN if a class has one label, or the rows do not vary within
        classes beyond rounding, as when smoothing has collapsed them.

    Examples
    --------
    >>> round(snr([0.0, 1.0, 2.0, 6.0, 7.0, 8.0], ["a", "a", "a", "b", "b", "b"]), 2)
    5.94
    >>> snr([3.0, 3.0, 3.0, 3.0], [0, 0, 1, 1])
    nan
    """
    if features is None:
        raise InputError("There are no features to measure. Give one row for each label.")
    table = as_table(features)
    if is_a(y, "pandas", "Series"):  # Matched by id where it can be, and otherwise by position.
        by_id = is_frame(table) and y.index.is_unique and y.index.isin(table.index).all()
        y = (y.reindex(table.index) if by_id else y).reset_index(drop=True)
    graph, matrix = edgeless(table), as_numbers(table)
    labels = encode_labels(y, graph, unlabeled)
    check_finite(graph, matrix)
    return separation(scatter(matrix[labels.rows], labels.codes[labels.rows])).snr.value
