"""The two faces of an estimator: a classifier, for classes and tags, and a regressor."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from polyhop.errors import InputError
from polyhop.graph import Graph, GraphLike
from polyhop.models.answers import Answers
from polyhop.models.fitted import Fitted
from polyhop.models.intervals import Intervals
from polyhop.models.labels import node_weights, read_classes, read_numbers
from polyhop.models.scores import Estimate, decide, estimate, measure
from polyhop.models.tags import holds_tags, read_tags
from polyhop.models.targets import TAGS, Target
from polyhop.types import Array


class NodeClassifier(Answers):
    """An estimator of one class for each node, or of several tags.

    Attributes
    ----------
    classes_ : array
        The classes, or the tags.
    label_distributions_ : array, (nodes, classes)
        The probabilities behind `transduction_`. Each tag has its own, and `transduction_` is then 0 or 1 for
        each node and tag.
    class_weight_ : array
        The predicted class is the one whose probability times this is highest.
    """

    _saved: ClassVar[tuple[str, ...]] = ("classes_", "class_weight_")
    unlabeled: Any
    classes_: Array
    class_weight_: Array

    def predict_proba(self, X: Any = None, graph: GraphLike | None = None, y: Any = None) -> Array:
        """The probability of each of `classes_`, for every node of `graph`.

        Parameters
        ----------
        X : array, sparse matrix, data frame or None
            The features of the nodes. The columns of a frame are matched by name.
        graph : Graph or anything that it takes, optional
            By default the fitted graph, which a loaded model does not have.
        y : optional
            The known labels of `graph`. By default, those of ``fit`` on the fitted graph and none on another.
        """
        self._check_fitted("estimate_")
        if X is None and graph is None and y is None and self._fitted_on:
            return self.label_distributions_.copy()
        return self._predict(X, graph, y)[1]

    def predict(self, X: Any = None, graph: GraphLike | None = None, y: Any = None) -> Array:
        """The class, or the tags, of every node of `graph`. The parameters are those of `predict_proba`."""
        return self._named(self.predict_proba(X, graph, y))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, graph: GraphLike | None = None) -> float:
        """The accuracy or, for tags, the mean average precision, on the nodes that `y` labels."""
        prepared, found = self._scored(X, y, graph, sample_weight)
        truth = _weighted(self._read_target(y, prepared, len(self.classes_)), prepared, sample_weight)
        if self.task_ == TAGS:
            return measure("average_precision", truth.y, found[truth.rows], truth.weights).value
        return float(np.average(self._decide(found[truth.rows]) == truth.y, weights=truth.weights))

    def _learn_target(self, y: Any, graph: Graph) -> Target:
        target = read_tags(y, graph) if holds_tags(y) else read_classes(y, graph, self.unlabeled)
        self.classes_, self.class_weight_ = target.classes, np.ones(target.width)
        return target

    def _read_target(self, y: Any, graph: Graph, unknown: int | None = None) -> Target:
        if self.task_ == TAGS:
            return read_tags(y, graph, self.classes_)
        return read_classes(y, graph, self.unlabeled, self.classes_, unknown)

    def _record(self, fitted: Fitted) -> None:
        self.label_distributions_, self.transduction_ = fitted.predictions, self._named(fitted.predictions)

    def _labels(self, target: Target) -> Array:
        return self._joined(target.y == 1) if self.task_ == TAGS else self.classes_[target.y].astype(object)

    def _estimate(self, predictions: Array, y: Any, graph: Graph) -> Estimate | None:
        if not len(truth := self._read_target(y, graph, len(self.classes_))):
            return None
        held = predictions[truth.rows]
        decided = self._decide(held)
        if self.task_ != TAGS and truth.y.max() == len(
            self.classes_
        ):  # A new class was given no probability.
            held = np.pad(held, ((0, 0), (0, 1)))
        return estimate(self.estimate_.metric, truth.y, held, predicted=decided)

    def _columns(self, predictions: Array) -> dict[str, Array]:
        decided, names = self._decide(predictions), [f"p_{name}" for name in self.classes_]
        if self.task_ == TAGS:
            found = {"prediction": self._joined(decided == 1)}
        else:
            found = {
                "prediction": self.classes_[decided],
                "confidence": predictions[np.arange(len(decided)), decided],
            }
        return found | dict(zip(names, predictions.T, strict=True))

    def _joined(self, flags: Array) -> Array:
        distinct, which = np.unique(flags, axis=0, return_inverse=True)
        return np.array(["|".join(map(str, self.classes_[row])) for row in distinct], object)[which]

    def _decide(self, probabilities: Array) -> Array:
        """A class code for each row, or 0 or 1 for each tag."""
        if self.task_ == TAGS:
            return np.asarray(probabilities * (1 + self.class_weight_) > 1, np.int8)
        return decide(probabilities, None if (self.class_weight_ == 1).all() else self.class_weight_)

    def _named(self, probabilities: Array) -> Array:
        decided = self._decide(probabilities)
        return decided if self.task_ == TAGS else np.asarray(self.classes_[decided])

    def _check_state(self) -> None:
        super()._check_state()
        if self.classes_.ndim != 1 or self.class_weight_.shape != self.classes_.shape:
            raise ValueError("its classes are malformed")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        return replace(
            super().__sklearn_tags__(), estimator_type="classifier", classifier_tags=ClassifierTags()
        )


class NodeRegressor(Answers):
    """An estimator of a number for each node. It learns the standard scores ``(y - center_) / spread_``.

    Attributes
    ----------
    interval_ : array, (nodes, 2)
        For each of `transduction_`, a range that holds the truth nine times in ten.
    """

    _saved: ClassVar[tuple[str, ...]] = ("center_", "spread_", "intervals_")
    center_: float
    spread_: float
    intervals_: Intervals

    def predict(self, X: Any = None, graph: GraphLike | None = None, y: Any = None) -> Array:
        """A number for every node of `graph`. The parameters are those of `AutoPolyGNN.predict_proba`."""
        self._check_fitted("estimate_")
        if X is None and graph is None and y is None and self._fitted_on:
            return self.transduction_.copy()
        return self._in_units(self._predict(X, graph, y)[1])

    def predict_interval(self, X: Any = None, graph: GraphLike | None = None, y: Any = None) -> Array:
        """The two ends of a 90% interval around each value of `predict`, where labels are as dense."""
        predicted = self.predict(X, graph, y)
        return self.intervals_(predicted)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, graph: GraphLike | None = None) -> float:
        """R² on the nodes that `y` labels."""
        prepared, found = self._scored(X, y, graph, sample_weight)
        truth = _weighted(self._read_target(y, prepared), prepared, sample_weight)
        return measure("r2", truth.y, found[truth.rows], truth.weights).value

    def _learn_target(self, y: Any, graph: Graph) -> Target:
        target = read_numbers(y, graph)
        (self.center_, self.spread_), self.numbers_ = target.location(), target.of_nodes()[:, 0]
        return self._standard(target)

    def _read_target(self, y: Any, graph: Graph) -> Target:
        return self._standard(read_numbers(y, graph))

    def _estimate(self, predicted: Array, y: Any, graph: Graph) -> Estimate | None:
        truth = read_numbers(y, graph)
        return estimate("r2", truth.y, predicted[truth.rows, None]) if len(truth) else None

    def _columns(self, predicted: Array) -> dict[str, Array]:
        low, high = self.intervals_(predicted).T
        return {"prediction": predicted, "low": low, "high": high}

    def _standard(self, target: Target) -> Target:
        return replace(target, y=(target.y - self.center_) / self.spread_)

    def _in_units(self, scores: Array) -> Array:
        return np.asarray(scores[:, 0].astype(np.float64) * self.spread_ + self.center_)

    def _labels(self, target: Target) -> Array:
        return np.asarray(self.numbers_[target.rows])

    def _record(self, fitted: Fitted) -> None:
        self.transduction_ = self._in_units(fitted.predictions)
        self.intervals_ = Intervals.fit(*map(self._in_units, (fitted.held.replayed(), fitted.held.target.y)))
        self.interval_ = self.intervals_(self.transduction_)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        return replace(super().__sklearn_tags__(), estimator_type="regressor", regressor_tags=RegressorTags())


def _weighted(truth: Target, graph: Graph, sample_weight: Any) -> Target:
    if not len(truth):
        raise InputError("No node has a label, so there is nothing to score.")
    return (
        truth
        if sample_weight is None
        else replace(truth, weights=node_weights(sample_weight, graph, truth.rows))
    )
