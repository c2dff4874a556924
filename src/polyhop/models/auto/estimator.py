"""The automatic Poly-GNN."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Self

import numpy as np

from polyhop.errors import InputError, check_choice
from polyhop.features import Encoder
from polyhop.graph import Graph, GraphLike
from polyhop.models.auto.evidence import Layout
from polyhop.models.auto.judge import decide
from polyhop.models.auto.search import search
from polyhop.models.auto.stack import USE_LINEAR, Stack
from polyhop.models.auto.views import Views
from polyhop.models.base import NodeClassifier, Problem
from polyhop.models.blas import serial_blas
from polyhop.models.labels import Labels, node_mask
from polyhop.models.scores import METRICS
from polyhop.scale.sources import size_of
from polyhop.scale.streaming import is_stored
from polyhop.types import Array, Matrix

MAX_NARROW = 32
"""Columns that are averaged over neighbours one by one."""
MAX_WIDE = 256
"""Columns that trees see."""
MAX_PRODUCTS = 64


class AutoPolyGNN(NodeClassifier):
    """The most accurate model, with nothing to tune.

    Ridge regressions on a few polynomial filters of the features give the first class scores. Stages then
    correct them: by each node's degree and surroundings, by rounds in which neighbours pass on their labels
    and beliefs, and by boosted trees. A stage is kept only if it lowers the log loss of held-out nodes. While
    a node is learned from or scored, its label is hidden from everything that is computed for it.

    Parameters
    ----------
    metric : {"accuracy", "balanced_accuracy", "roc_auc", "average_precision", "log_loss"}, optional
        What `estimate_` reports, and what no stage may make worse. With ``"balanced_accuracy"``, `predict`
        treats the classes as equally important; the probabilities stay those of the data. By default log
        loss alone chooses, which serves both accuracy and ranking, and accuracy is reported.
    seed : int, default 0
        Deals the labeled nodes into folds, and seeds the trees.
    unlabeled, memory, client, device
        As in `PolyGNN`.

    Attributes
    ----------
    contributions_ : dict
        How far each channel and hop moves the class scores, as shares that add up to 1, largest first.
    losses_ : dict
        The held-out log loss after each stage that was kept.
    unreached_ : boolean array
        The nodes of the fitted graph that have neither features nor a label within reach.

    `NodeClassifier` lists the rest: `classes_`, `transduction_`, `label_distributions_` and `estimate_`.

    Examples
    --------
    >>> graph = Graph.from_edges([0, 0, 1, 2, 3, 4, 4, 5, 6], [1, 2, 2, 3, 4, 5, 6, 6, 7])
    >>> y = ["up", "up", None, None, None, "down", "down", None]
    >>> AutoPolyGNN().fit(None, y, graph=graph).transduction_.tolist()
    ['up', 'up', 'up', 'up', 'down', 'down', 'down', 'down']
    """

    _saved = (*NodeClassifier._saved, "stack_", "contributions_", "losses_")
    stack_: Stack
    contributions_: dict[str, float]
    losses_: dict[str, float]

    def __init__(
        self,
        metric: str | None = None,
        *,
        seed: int = 0,
        unlabeled: Any = "auto",
        memory: float | str | None = None,
        client: Any = None,
        device: Any = None,
    ) -> None:
        self.metric = metric
        self.seed = seed
        self.unlabeled = unlabeled
        self.memory = memory
        self.client = client
        self.device = device

    def fit(self, X: Any, y: Any, graph: GraphLike | None = None, validation: Any = None) -> Self:
        """Learn from the labeled nodes, and predict for all.

        Parameters
        ----------
        X : array, sparse matrix, data frame or None
            One row per node. A frame that carries ids is matched by id.
        y : sequence, series or mapping
            The known labels.
        graph : Graph, or anything that it takes
            Without one, the model uses the features alone.
        validation : mask, optional
            The labels under the mask help to choose among candidates, and give `estimate_`. They fit
            nothing, and no node sees them.
        """
        if self.metric is not None:
            check_choice("metric", self.metric, METRICS)
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"seed must be a whole number from 0 up; got {self.seed!r}.")
        prepared, features, labels = self._begin(X, y, graph, validation=validation)
        labels, aside = _split(prepared, labels, validation)
        self._fitted_on = None if graph is None else prepared, labels

        views, single = Views(prepared, self._engine), _single_precision(features)
        layout = self._layout(views, single, labels)
        with serial_blas():
            outcome = search(layout, views, single, labels, aside, self.metric, int(self.seed))
        self.stack_, self.contributions_, self.losses_ = outcome.stack, outcome.contributions, outcome.losses
        self.description_, self.estimate_ = self._describe(), outcome.estimate
        self.unreached_ = self._unreached(Problem(prepared, features, labels), views)
        self._finish(_in_precision_of(features, outcome.probabilities))
        return self

    def unreached(self, X: Any = None, graph: GraphLike | None = None, y: Any = None) -> Array:
        """`unreached_` for any graph. The parameters are those of `predict_proba`."""
        self._check_fitted("estimate_")
        problem = self._problem(X, graph, y)
        return self._unreached(problem, Views(problem.graph, self._engine))

    def _in_chunks(self, X: Any) -> bool:
        """Refuse features that cannot be held in memory, before any is read."""
        size = X.shape[0] * X.shape[1] * X.dtype.itemsize if is_stored(X) else size_of(X)
        self._engine.budget.require(size, "The automatic model", USE_LINEAR)
        return super()._in_chunks(X)

    def _layout(self, views: Views, X: Matrix | None, labels: Labels) -> Layout:
        encoder, counts, known = self.encoder_, labels.counts + 0.5, len(labels.rows)
        words = len(encoder.words.columns) if encoder and encoder.words else 0
        columns = np.arange(words, 0 if X is None else X.shape[1])[:MAX_WIDE]
        cut = MAX_NARROW if encoder and encoder.columns.n_numeric - words <= MAX_NARROW else 0
        label_depth = depth = views.depth(known) if views.directions else 0
        if X is None:
            label_depth = views.label_depth(labels.codes >= 0, depth)
        return Layout(
            prior=(counts / counts.sum()).astype(np.float32),
            directions=views.directions,
            weighted=views.graph.weighted,
            words=words > 0,
            narrow=columns[:cut],
            wide=columns[cut:],
            products=0 < len(columns[:cut]) * (len(counts) - 1) <= MAX_PRODUCTS,
            depth=depth,
            label_depth=label_depth,
            density=known / len(labels.codes),
        )

    def _probabilities(self, problem: Problem) -> Array:
        views = Views(problem.graph, self._engine)
        with serial_blas():
            found = self.stack_.probabilities(
                views, _single_precision(problem.features), self._known(problem)
            )
        return _in_precision_of(problem.features, found)

    def _known(self, problem: Problem) -> Labels:
        return problem.labels or Labels(self.classes_, np.full(problem.graph.n_nodes, -1))

    def _decide(self, probabilities: Array) -> Array:
        return decide(probabilities, self.stack_.layout.prior, self.metric)

    def _unreached(self, problem: Problem, views: Views) -> Array:
        layout = self.stack_.layout
        reached = np.zeros(problem.graph.n_nodes, bool)
        if self.encoder_:
            reached = views.reach(_has_values(self.encoder_, problem.features), layout.depth)
        if not reached.all():
            reached |= views.reach(self._known(problem).codes >= 0, layout.label_depth)
        return ~reached

    def _describe(self) -> str:
        kept = list(self.losses_)
        names = [channel.filter.name for channel in self.stack_.channels]
        rounds = sum(name.startswith("round") for name in kept)
        parts = [f"ridge on {', '.join(names)}"] if names else []
        parts += ["node profiles"] * ("profiles" in kept)
        parts += [f"{rounds} round{'s' * (rounds > 1)} of label passing"] * (rounds > 0)
        parts += ["boosted trees"] * ("trees" in kept)
        return "; then ".join(parts) or "the class shares alone"

    def _check_state(self) -> None:
        super()._check_state()
        if not isinstance(self.stack_, Stack) or self.stack_.bias.shape != self.classes_.shape:
            raise ValueError("its stages do not match its classes")


def _split(graph: Graph, labels: Labels, validation: Any) -> tuple[Labels, Labels]:
    """The labels that fit, and those that only choose."""
    aside = (
        np.zeros(graph.n_nodes, bool) if validation is None else node_mask(validation, graph, "validation")
    )
    training, choosing = labels.only(~aside), labels.only(aside)
    if np.count_nonzero(training.counts) < 2:
        raise InputError(
            "Only one class or none is left to train on, outside the validation mask. "
            "Keep labels of at least two classes for training."
        )
    if validation is not None and not len(choosing.rows):
        raise InputError("No labeled node lies under the validation mask. Label some, or leave it out.")
    return training, choosing


def _has_values(encoder: Encoder, X: Matrix) -> Array:
    """Whether each encoded row holds anything but zeros and the marks of gaps."""
    levels = [level != "" for levels in encoder.columns.levels.values() for level in levels]
    telling = np.array([True] * encoder.columns.n_numeric + [False] * len(encoder.gaps) + levels)
    return np.asarray((X != 0) @ telling)


def _single_precision(X: Matrix | None) -> Matrix | None:
    return None if X is None else X.astype(np.float32, copy=False)


def _in_precision_of(X: Matrix | None, probabilities: Array) -> Array:
    if X is not None and X.dtype == np.float32:
        return probabilities
    wide = probabilities.astype(np.float64)
    wide /= wide.sum(axis=1, keepdims=True)
    return wide
