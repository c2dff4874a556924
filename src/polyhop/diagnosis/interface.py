"""`diagnose` and `snr`."""

from dataclasses import replace
from typing import Any

import numpy as np

from polyhop.csbm.checks import whole
from polyhop.dataset import Dataset
from polyhop.diagnosis.audit import audit
from polyhop.diagnosis.depths import measure
from polyhop.diagnosis.problem import Problem
from polyhop.diagnosis.result import Diagnosis
from polyhop.diagnosis.separation import Interval, scatter, separation
from polyhop.diagnosis.verdict import HELPS, NO_EVIDENCE, TOO_FEW
from polyhop.errors import InputError, check_choice
from polyhop.features.columns import as_table
from polyhop.graph import Graph, GraphLike, as_graph
from polyhop.graph.convert import is_a, is_frame
from polyhop.graph.operators import OPERATORS
from polyhop.models.base import edgeless, row_count
from polyhop.models.labels import holds_numbers, read_classes, read_numbers
from polyhop.models.leaks import find_leaks
from polyhop.models.tags import holds_tags, read_tags
from polyhop.models.targets import CLASS, NUMBER, TAGS, Target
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
    task: str | None = None,
    time: str | None = "auto",
    unlabeled: Any = "auto",
    keep_leaks: bool = False,
    seed: int = 0,
) -> Diagnosis:
    """Find out whether the graph helps to predict the labels, how many hops to use, and why.

    The automatic model runs without the graph, with its sources cut off at each depth, and whole. The graph
    *helps* if, on held-out labels, the whole model clearly beats both the first and a constant guess.

    Parameters
    ----------
    graph : Graph, or anything that `Graph` takes
    X : array, sparse matrix, data frame or None
        The features, encoded as the estimators do.
    y : sequence, pandas series or mapping
        The known labels: classes, numbers or tags, as the estimators take them.
    max_depth : int, default 4
        From 1 to 256.
    operator : {"gcn", "sym", "rw", "raw"}
        The ``S`` in ``S^k X``.
    direction : {"out", "in"}
        On a directed graph, the hops whose signal and noise are shown. The verdict uses both.
    task : {"class", "number", "tags"}, optional
        By default, labels with fractions and over 20 distinct values are numbers.
    time, unlabeled, keep_leaks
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
    target = _target(y, prepared, task, unlabeled)
    X = None if X is None else aligned(prepared, X)
    if isinstance(X, Source):
        raise InputError("A diagnosis needs the features in memory. Load them, and give the array or frame.")
    leaks = find_leaks(X, target, time, keep_leaks)
    problem = Problem.of(prepared, leaks.left_out_of(X), target, time, operator, direction, seed)
    held, depths, costs_from = measure(problem, max_depth)
    with working("Auditing the data"):
        facts = audit(problem, leaks.found)
    rest = depths, costs_from, target.classes, facts, problem
    if held is None:
        return Diagnosis(TOO_FEW, 0, None, Interval(), Interval(), np.nan, *rest)
    verdict = HELPS if held.depth else NO_EVIDENCE
    return Diagnosis(
        verdict, held.depth, held.metric, held.scores[-1], held.gains[-1], held.chance, *rest, held.whole
    )


def _target(y: Any, graph: Graph, task: str | None, unlabeled: Any) -> Target:
    if task is not None:
        check_choice("task", task, (CLASS, NUMBER, TAGS))
    if task != NUMBER and holds_tags(y):
        return read_tags(y, graph)
    if task == NUMBER or (task is None and holds_numbers(y, graph)):
        target = read_numbers(y, graph)
        center, spread = target.location()
        return replace(target, y=(target.y - center) / spread)
    return read_classes(y, graph, unlabeled)


def diagnose_dataset(data: Dataset, **settings: Any) -> Diagnosis:
    """`diagnose` what `polyhop.read` returned. With a split, only training and validation labels count."""
    if data.labels is None:
        raise InputError("A diagnosis needs labels. Name the column that holds them (--label).")
    return diagnose(
        data.graph, data.features, data.labels_in("train", "validation"), task=data.task, **settings
    )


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
    labels = read_classes(y, graph, unlabeled)
    check_finite(graph, matrix)
    return separation(scatter(matrix[labels.rows], labels.y)).snr.value
