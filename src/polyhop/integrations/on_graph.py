"""Cross-validation that hides labels, and leaves the graph whole."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from polyhop.errors import InputError
from polyhop.graph import GraphLike, as_graph
from polyhop.graph.ids import as_ids, locate, show
from polyhop.models.base import NodeModel, row_count
from polyhop.models.scores import METRICS, measure
from polyhop.models.settings import Settings
from polyhop.models.targets import CLASS, NUMBER
from polyhop.types import Array


class OnGraph(Settings):
    """A scikit-learn estimator whose samples are node ids, for ``cross_val_score`` and ``GridSearchCV``.

    Splitting the rows of the features would cut the edges between the folds. Here every fit sees the whole
    graph and all the features, and only the labels of its own fold.

    Parameters
    ----------
    model : estimator
        Search its settings as ``model__depth`` and so on.
    graph : Graph, or anything that it takes
    features : array, sparse matrix, data frame or None
        The features of all the nodes.

    Examples
    --------
    >>> from polyhop import Graph, PolyGNN
    >>> graph = Graph.from_edges(["a", "b", "x", "y"], ["b", "c", "y", "z"])
    >>> OnGraph(PolyGNN(), graph).fit(["a", "x"], ["left", "right"]).predict(["z", "c"]).tolist()
    ['right', 'left']
    """

    def __init__(self, model: NodeModel, graph: GraphLike, features: Any = None) -> None:
        self.model = model
        self.graph = graph
        self.features = features

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a copy of the model. `X` holds the ids of labeled nodes, and `y` their labels."""
        self.graph_ = as_graph(self.graph, row_count(self.features))
        ids = self.graph_.nodes[self._rows(X)]
        locate(ids, name="X")
        extra = (
            {} if sample_weight is None else {"sample_weight": _by_id(ids, sample_weight, "sample_weight")}
        )
        model: Any = self.model.__sklearn_clone__()
        if np.ndim(y) == 2 and np.shape(y)[1] > 1 and len(y) == len(ids):  # Tags.
            labels: Any = np.full((self.graph_.n_nodes, np.shape(y)[1]), np.nan)
            labels[self._rows(X)] = y
            labels = pd.DataFrame(labels, pd.Index(self.graph_.nodes, name="id"), getattr(y, "columns", None))
        else:
            labels = _by_id(ids, y, "y")
        self.model_ = model.fit(self.features, labels, graph=self.graph_, **extra)
        return self

    @property
    def classes_(self) -> Array:
        return np.asarray(self.model_.classes_)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for the nodes whose ids are in `X`."""
        self._check_fitted("model_")
        return np.asarray(self.model_.label_distributions_[self._rows(X)])

    def predict(self, X: Any) -> Array:
        """The prediction for each node whose id is in `X`."""
        self._check_fitted("model_")
        return np.asarray(self.model_.transduction_[self._rows(X)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, R² or mean average precision on the nodes whose ids are in `X`."""
        predicted, task = self.predict(X), self.model_.task_
        if task == CLASS:
            return float(np.average(predicted == np.ravel(y), weights=sample_weight))
        found = predicted[:, None] if task == NUMBER else self.predict_proba(X)
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        return measure(METRICS[task][0], np.asarray(y, float).reshape(found.shape), found, weights).value

    def _rows(self, X: Any) -> Array:
        ids = as_ids(np.ravel(X) if getattr(X, "shape", ())[1:] == (1,) else X, "X")
        (rows,) = locate(self.graph_.nodes, ids)
        if rows.min(initial=0) < 0:
            raise InputError(f"X must hold node ids, and {show(ids[rows.argmin()])} is not in the graph.")
        return rows

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags

        tags = self.model.__sklearn_tags__()
        tags.input_tags = InputTags(one_d_array=True, string=True)
        return tags


def _by_id(ids: Array, values: Any, name: str) -> dict[Any, Any]:
    listed = np.asarray(values, object).ravel().tolist()
    if len(listed) != len(ids):
        raise InputError(f"There are {len(ids):,} node ids in X, but {len(listed):,} values in {name}.")
    return dict(zip(ids.tolist(), listed, strict=True))
