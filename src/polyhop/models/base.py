"""What every estimator shares: reading its inputs, finding the labels that it may use, and saving."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from polyhop.errors import InputError
from polyhop.features import Encoder
from polyhop.graph import Graph, GraphLike, as_graph
from polyhop.graph.identity import fingerprint, reordering
from polyhop.models import storage
from polyhop.models.clock import Clock
from polyhop.models.labels import node_mask, node_weights
from polyhop.models.leaks import Leaks, find_leaks
from polyhop.models.problem import Problem
from polyhop.models.scores import METRICS, Estimate
from polyhop.models.settings import Settings
from polyhop.models.targets import CLASS, NUMBER, Target
from polyhop.propagation import Engine, aligned
from polyhop.propagation.inputs import check_one_order
from polyhop.scale.sources import LARGE, memory_map, size_of
from polyhop.scale.streaming import as_source, is_stored
from polyhop.types import Array, Matrix, StrPath


class NodeModel(Settings, ABC):
    """The base of the estimators.

    A subclass stores its settings in ``__init__``. Its ``fit`` calls `_begin`, sets `description_`,
    `estimate_` and the attributes that it lists in `_saved`, and ends with `Remembers._finish`.

    Attributes
    ----------
    task_ : {"class", "number", "tags"}
    transduction_ : array
        The prediction for each node of the fitted graph, labeled nodes included.
    description_ : str
        The model that was chosen, in a line.
    estimate_ : Estimate
        The score to expect on unlabeled nodes, with its interval.
    encoder_ : Encoder or None
    clock_ : Clock or None
        The column that dates the nodes.
    leaks_ : Leaks
        The columns that give the label away: ``dropped`` names those left out, and ``notes`` say why.
    fingerprint_ : str
        For a model that reads the labels of other nodes, a hash by which it knows the fitted graph.
    reading_ : dict
        How the command line read the graph, so that it can read the next one alike. Empty after ``fit``.
    """

    _saved: ClassVar[tuple[str, ...]] = (
        "task_",
        "description_",
        "estimate_",
        "encoder_",
        "clock_",
        "leaks_",
        "fingerprint_",
    )
    """The attributes that go into a model file, besides those that the other base classes list."""

    _streams: ClassVar[bool] = False
    """Whether the subclass takes encoded features as a `polyhop.scale.Source`, through `_engine`."""

    memory: float | str | None = None
    client: Any = None
    device: Any = None
    keep_leaks: bool
    task_: str
    encoder_: Encoder | None
    clock_: Clock | None
    leaks_: Leaks
    description_: str
    estimate_: Estimate
    fingerprint_: str
    reading_: dict[str, Any]
    _fitted_on: tuple[Graph | None, Target] | None = None

    @abstractmethod
    def _learn_target(self, y: Any, graph: Graph) -> Target:
        """Read the labels of ``fit``."""

    @abstractmethod
    def _read_target(self, y: Any, graph: Graph) -> Target:
        """Read labels as the fitted ones were read."""

    @abstractmethod
    def _predictions(self, problem: Problem) -> Array:
        """A row for every node, from the saved attributes alone."""

    @property
    @abstractmethod
    def _reads_labels(self) -> bool:
        """Whether predictions depend on the labels of other nodes."""

    @property
    def _width(self) -> int:
        """The columns of a prediction."""
        return len(getattr(self, "classes_", [NUMBER]))

    def _metric(self, target: Target) -> tuple[str, Array | None]:
        """The metric to report, and the weights of the classes in a decision."""
        return "average_precision" if target.rare is not None else METRICS[target.kind][0], None

    def _begin(
        self, X: Any, y: Any, graph: GraphLike | None, validation: Any, sample_weight: Any = None
    ) -> tuple[Problem, Target | None]:
        """Check and encode the inputs of ``fit``, and set the validation labels aside."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        if X is None and graph is None:
            raise InputError("There is nothing to learn from. Give features X, a graph, or both.")
        prepared = edgeless(X) if graph is None else as_graph(graph, row_count(y if X is None else X))
        check_one_order(prepared, X, y=y, sample_weight=sample_weight, validation=validation)
        target, aside = _split(known := self._learn_target(y, prepared), prepared, validation, sample_weight)
        X = None if X is None else aligned(prepared, X)
        self.leaks_ = find_leaks(X, known, getattr(self, "time", None), self.keep_leaks)
        X = self.leaks_.left_out_of(X, needed=graph is None)
        self.encoder_, self.reading_, features = None, {}, None
        self.clock_ = Clock.find(X, prepared, target, getattr(self, "time", None))
        X, *times = self.clock_.read(X, prepared, target) if self.clock_ else [X]
        if X is not None:
            if self._in_chunks(X):
                encoded = self._encode(encoder := Encoder.fit(X, scan=self._engine.scan), X, prepared)
            else:
                encoder, encoded = Encoder.fit_transform(X)
            if encoded.shape[1]:
                self.encoder_, features = encoder, encoded
            elif graph is None:
                raise InputError(
                    f"X has 0 feature(s) (shape={encoded.shape}) while a minimum of 1 is required."
                )
        self.task_, self._fitted_on = target.kind, (None if graph is None else prepared, target)
        return Problem.of(prepared, features, target, *times), aside

    @property
    def _engine(self) -> Engine:
        return Engine(self.memory, self.client, self.device)

    def _in_chunks(self, X: Any) -> bool:
        """Whether the features lie outside memory, or are too large to copy."""
        if is_stored(X) or memory_map(X) is not None:
            return True
        return size_of(X) >= LARGE or not self._engine.fits(8 * size_of(X))

    def _encode(self, encoder: Encoder, X: Any, graph: Graph) -> Matrix:
        """The encoded features: a matrix, or a source that encodes them as they are read."""
        if not self._in_chunks(X):
            return encoder.transform(X)
        features = self._engine.map_rows(X, encoder.for_chunks(X))
        if is_stored(features) and (not self._streams or graph.whole is not graph):
            return self._engine.take(features, np.arange(len(features)))
        return features

    @property
    def n_features_in_(self) -> int:
        """The number of feature columns used, before encoding."""
        return self.encoder_.n_inputs if self.encoder_ else 0

    def save(self, path: StrPath) -> None:
        """Write the fitted model, with its feature encoding, to one file that `polyhop.load` reads."""
        self._check_fitted("estimate_")
        storage.save(path, self)

    def _predict(self, X: Any, graph: GraphLike | None, y: Any) -> tuple[Graph, Array]:
        """The graph, and a row for each of its nodes."""
        prepared, problem, order = self._problem(X, graph, y)
        found = self._predictions(problem)[: prepared.n_nodes]
        return prepared, found if order is None else found[np.argsort(order)]

    def _scored(self, X: Any, y: Any, graph: GraphLike | None, weights: Any) -> tuple[Graph, Array]:
        prepared, found = self._predict(X, graph, None)
        check_one_order(prepared, X, y=y, sample_weight=weights)
        return prepared, found

    def _problem(self, X: Any, graph: GraphLike | None, y: Any) -> tuple[Graph, Problem, Array | None]:
        """The caller's graph and its problem. That of the fitted graph is in its own `order` of the nodes."""
        self._check_fitted("estimate_")
        fitted = self._fitted_on[0] if self._fitted_on else None
        if graph is not None:
            prepared = as_graph(graph, row_count(y if X is None else X))
        elif not self._fitted_on:
            raise InputError("A saved model holds no graph. Give the graph of these nodes as graph=.")
        elif fitted is None:
            prepared = edgeless(X)
        elif X is not None and row_count(X) != fitted.n_nodes:
            raise InputError(
                f"X has {row_count(X)} rows, but the fitted graph has {fitted.n_nodes:,} nodes. "
                "Give the graph of these nodes as graph=."
            )
        else:
            prepared = fitted
        if (self.encoder_ or self.clock_) and X is None:
            raise InputError("The model was fitted with features. Give the features of these nodes too.")
        check_one_order(prepared, X, y=y)
        X = self.leaks_.without(aligned(prepared, X)) if self.encoder_ or self.clock_ else None
        used, target, order = prepared, self._read_target({} if y is None else y, prepared), None
        if y is None and (self.fingerprint_ or self.clock_):
            if self._fitted_on and fitted and (order := reordering(fitted, prepared)) is not None:
                target, order = self._fitted_on[1], None if (np.diff(order) > 0).all() else order
                if order is not None or not prepared.relations:
                    used, X = fitted, X if X is None or order is None else self._engine.take(X, order)
            elif not fitted and fingerprint(prepared.whole) == self.fingerprint_:
                raise InputError(
                    "This is the graph that the model was fitted on, and the model uses its known labels, "
                    "which a file does not hold. Give them as y= (on the command line, --label). "
                    "To predict without any, give y={} or an empty column."
                )
        X, *times = self.clock_.read(X, used, target) if self.clock_ else [X]
        features = self.encoder_ and self._encode(
            self.encoder_, self._check_width(X, self.n_features_in_), used
        )
        return prepared, Problem.of(used, features, target, *times), order

    def _check_state(self) -> None:
        """Raise a ValueError unless the parts of a loaded model fit together. Subclasses add checks."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimate_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(sparse=True, allow_nan=True)
        return Tags(estimator_type=None, target_tags=TargetTags(required=True), input_tags=inputs)


def _split(target: Target, graph: Graph, validation: Any, sample_weight: Any) -> tuple[Target, Target | None]:
    """The labels that fit, and those that only choose."""
    if sample_weight is not None:
        weights = node_weights(sample_weight, graph, target.rows)
        target = replace(target, weights=weights).take(weights > 0)
    aside = None
    if validation is not None:
        mask = node_mask(validation, graph, "validation")[target.rows]
        target, aside = target.take(~mask), target.take(mask)
    if (np.count_nonzero(target.counts) if target.kind == CLASS else len(target)) < 2:
        raise InputError(
            f"Only one {'class' if target.kind == CLASS else 'sample'} or none is left to train on, outside "
            "the validation mask and with a weight above zero. Keep at least two for training."
        )
    if aside is not None and not len(aside):
        raise InputError("No labeled node lies under the validation mask. Label some, or leave it out.")
    return target, aside


def edgeless(X: Any) -> Graph:
    """A graph without edges, with a node for each row of `X`."""
    if not (n := row_count(X)):
        raise InputError("X has no rows. Give one row of features per node.")
    return Graph(sparse.csr_array((n, n)))


def row_count(X: Any) -> int | None:
    """The rows of features or labels, if they have an order."""
    shape = getattr(as_source(X) if is_stored(X) else X, "shape", None)
    if shape is None and hasattr(X, "__array__"):
        shape = np.shape(np.asarray(X))
    return shape[0] if shape else len(X) if isinstance(X, list | tuple) else None
