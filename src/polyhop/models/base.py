"""What every estimator shares: reading its inputs, predicting, scoring and saving."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from polyhop.errors import InputError
from polyhop.features import Encoder
from polyhop.graph import Graph, GraphLike, as_graph
from polyhop.kernels.threads import over_range
from polyhop.models import storage
from polyhop.models.labels import Labels, encode_labels, node_weights
from polyhop.models.scores import Estimate
from polyhop.models.settings import Settings
from polyhop.propagation import Engine, aligned
from polyhop.propagation.inputs import check_one_order
from polyhop.scale.sources import LARGE, memory_map, size_of
from polyhop.scale.streaming import as_source, is_stored
from polyhop.types import Array, Matrix, StrPath

MACHINE = ("memory", "client", "device")
"""Settings that say where a model runs. They are not saved."""


@dataclass(frozen=True)
class Problem:
    """A graph with encoded features (None if there are none) and known labels (None if none were given)."""

    graph: Graph
    features: Matrix | None
    labels: Labels | None


class NodeClassifier(Settings, ABC):
    """The base of the estimators.

    A subclass stores its settings in ``__init__``, `unlabeled` among them. Its ``fit`` calls `_begin`, sets
    `description_`, `estimate_` and the attributes that it lists in `_saved`, and ends with `_finish`.

    Attributes
    ----------
    classes_ : array
    transduction_ : array
        The predicted class of each node of the fitted graph, labeled nodes included.
    label_distributions_ : array, (nodes, classes)
        The probabilities behind `transduction_`.
    description_ : str
        The model that was chosen, in a line.
    estimate_ : Estimate
        The score to expect on unlabeled nodes, with its interval.
    encoder_ : Encoder or None
    reading_ : dict
        How the command line read the graph, so that it can read the next one alike. Empty after ``fit``.
    """

    _saved: ClassVar[tuple[str, ...]] = ("classes_", "encoder_", "description_", "estimate_", "reading_")
    """The attributes that go into a model file. They hold nothing about single nodes."""

    _streams: ClassVar[bool] = False
    """Whether the subclass takes encoded features as a `polyhop.scale.Source`, through `_engine`."""

    memory: float | str | None = None
    client: Any = None
    device: Any = None
    unlabeled: Any
    classes_: Array
    encoder_: Encoder | None
    description_: str
    estimate_: Estimate
    reading_: dict[str, Any]
    _fitted_on: tuple[Graph | None, Labels] | None = None

    @abstractmethod
    def _probabilities(self, problem: Problem) -> Array:
        """Class probabilities for every node, from the saved attributes alone."""

    def _decide(self, probabilities: Array) -> Array:
        """The class code to predict from each row of probabilities."""
        n, width = probabilities.shape
        return np.concatenate(
            over_range(lambda start, stop: probabilities[start:stop].argmax(axis=1), n, width)
        )

    def _begin(
        self, X: Any, y: Any, graph: GraphLike | None, **per_node: Any
    ) -> tuple[Graph, Matrix | None, Labels]:
        """Check and encode the inputs of ``fit``. Without a graph, the nodes have no edges."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        if X is None and graph is None:
            raise InputError("There is nothing to learn from. Give features X, a graph, or both.")
        prepared = edgeless(X) if graph is None else as_graph(graph, row_count(y if X is None else X))
        check_one_order(prepared, X, y=y, **per_node)
        labels = encode_labels(y, prepared, self.unlabeled)
        self.encoder_, self.reading_, features = None, {}, None
        if X is not None:
            if self._in_chunks(X := aligned(prepared, X)):
                encoded = self._encode(encoder := Encoder.fit(X, scan=self._engine.scan), X)
            else:
                encoder, encoded = Encoder.fit_transform(X)
            if encoded.shape[1]:
                self.encoder_, features = encoder, encoded
            elif graph is None:
                raise InputError(
                    f"X has 0 feature(s) (shape={encoded.shape}) while a minimum of 1 is required."
                )
        self.classes_, self._fitted_on = labels.classes, (None if graph is None else prepared, labels)
        return prepared, features, labels

    @property
    def _engine(self) -> Engine:
        return Engine(self.memory, self.client, self.device)

    def _in_chunks(self, X: Any) -> bool:
        """Whether the features lie outside memory, or are too large to copy."""
        if is_stored(X) or memory_map(X) is not None:
            return True
        return size_of(X) >= LARGE or not self._engine.fits(8 * size_of(X))

    def _encode(self, encoder: Encoder, X: Any) -> Matrix:
        """The encoded features: a matrix, or a source that encodes them as they are read."""
        if not self._in_chunks(X):
            return encoder.transform(X)
        features = self._engine.map_rows(X, encoder.for_chunks(X))
        if is_stored(features) and not self._streams:
            return self._engine.take(features, np.arange(len(features)))
        return features

    def _finish(self, probabilities: Array) -> None:
        """Record the predictions for the fitted graph."""
        self.label_distributions_ = probabilities
        self.transduction_ = self.classes_[self._decide(probabilities)]

    @property
    def n_features_in_(self) -> int:
        """The number of feature columns used, before encoding."""
        return self.encoder_.n_inputs if self.encoder_ else 0

    def predict_proba(self, X: Any = None, graph: GraphLike | None = None, y: Any = None) -> Array:
        """The probability of each of `classes_`, for every node of `graph`.

        Parameters
        ----------
        X : array, sparse matrix, data frame or None
            The features of the nodes. The columns of a frame are matched by name.
        graph : Graph or anything that it takes, optional
            By default the fitted graph, which a loaded model does not have.
        y : optional
            The known labels of `graph`, for a model that learned from the labels of neighbours.
        """
        self._check_fitted("estimate_")
        if X is None and graph is None and y is None and self._fitted_on:
            return self.label_distributions_.copy()
        return self._probabilities(self._problem(X, graph, y))

    def predict(self, X: Any = None, graph: GraphLike | None = None, y: Any = None) -> Array:
        """The class of every node of `graph`. The parameters are those of `predict_proba`."""
        codes = self._decide(self.predict_proba(X, graph, y))
        return np.asarray(self.classes_[codes])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, graph: GraphLike | None = None) -> float:
        """The accuracy on the nodes that `y` labels. It is held out only where ``fit`` had no label."""
        self._check_fitted("estimate_")
        problem = self._problem(X, graph, None)
        check_one_order(problem.graph, X, y=y, sample_weight=sample_weight)
        predicted = self._decide(self._probabilities(problem))
        truth = encode_labels(y, problem.graph, self.unlabeled, self.classes_, unknown=len(self.classes_))
        if not len(rows := truth.rows):
            raise InputError("No node has a label, so there is nothing to score.")
        weights = None if sample_weight is None else node_weights(sample_weight, problem.graph, rows)
        return float(np.average(predicted[rows] == truth.codes[rows], weights=weights))

    def save(self, path: StrPath) -> None:
        """Write the fitted model, with its feature encoding, to one file that `polyhop.load` reads."""
        self._check_fitted("estimate_")
        state = {name: getattr(self, name) for name in self._saved}
        settings = {name: value for name, value in self.get_params(deep=False).items() if name not in MACHINE}
        storage.save(path, type(self).__name__, settings, state)

    def _problem(self, X: Any, graph: GraphLike | None, y: Any) -> Problem:
        labels = None
        if graph is not None:
            prepared = as_graph(graph, row_count(y if X is None else X))
        elif not self._fitted_on:
            raise InputError("A saved model holds no graph. Give the graph of these nodes as graph=.")
        elif (fitted := self._fitted_on[0]) is None:
            prepared = edgeless(X)
        elif X is not None and row_count(X) != fitted.n_nodes:
            raise InputError(
                f"X has {row_count(X)} rows, but the fitted graph has {fitted.n_nodes:,} nodes. "
                "Give the graph of these nodes as graph=."
            )
        else:
            prepared, labels = fitted, self._fitted_on[1]
        if self.encoder_ and X is None:
            raise InputError("The model was fitted with features. Give the features of these nodes too.")
        check_one_order(prepared, X, y=y)
        if y is not None:
            labels = encode_labels(y, prepared, self.unlabeled, self.classes_)
        return Problem(
            prepared,
            self._encode(self.encoder_, self._check_width(aligned(prepared, X), self.n_features_in_))
            if self.encoder_
            else None,
            labels,
        )

    def _check_state(self) -> None:
        """Raise a ValueError unless the parts of a loaded model fit together. Subclasses add checks."""
        if self.classes_.ndim != 1 or not isinstance(self.estimate_, Estimate):
            raise ValueError("its classes or its estimate are malformed")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimate_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(sparse=True, allow_nan=True),
        )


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
