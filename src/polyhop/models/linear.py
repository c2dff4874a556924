"""The linear Poly-GNN."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np

from polyhop import filters
from polyhop.errors import InputError, check_choice
from polyhop.graph import Graph, GraphLike
from polyhop.models.base import NodeClassifier, Problem
from polyhop.models.calibration import Calibration, softmax
from polyhop.models.labels import Labels, node_mask, node_weights
from polyhop.models.ridge import Linear
from polyhop.models.search import fit_features, scores_of
from polyhop.models.selection import Examples, Task
from polyhop.models.smoothing import Smoothing
from polyhop.models.spreading import fit_labels, label_shares
from polyhop.types import Array, Matrix


class PolyGNN(NodeClassifier):
    """A linear classifier on ``p(S) X``: a graph neural network without its non-linearities.

    With ``operator="raw"`` it is ``A^k X W``. The weights minimise, over the labeled nodes,
    ``sum_i w_i loss(y_i, h_i W + b) + alpha |W|^2 / 2``, where ``h_i`` is a row of ``p(S) X`` and the loss is
    half the squared error on class indicators, or the log loss. Held-out scores choose the depth and `alpha`,
    and calibrate the probabilities. Without features, the model spreads the known labels through ``p(S)``.

    Parameters
    ----------
    depth : int or "auto", default "auto"
        The power of S. ``"auto"`` tries 0, 1, 2, 3, 4, 6, 8, ... until two in a row gain nothing.
    operator : {"gcn", "sym", "rw", "raw"}
    coefficients : sequence of float, optional
        A polynomial in place of `depth`, lowest power first. `polyhop.filters` has the usual ones.
    head : {"ridge", "logistic"}
    alpha : float or "auto", default "auto"
        The strength of the penalty.
    class_weight : "balanced" or dict, optional
        Weights of the classes in the fit and in `predict`. The probabilities stay those of the data.
    max_depth : int, default 16
        The deepest that ``depth="auto"`` goes.
    self_loops, direction, memory, client, device
        As in `polyhop.propagate`.
    unlabeled : default "auto"
        None, NaN and empty text mean no label, and so does -1 in an array of integers. Set this to another
        value that does, or to None if -1 is a class.

    Attributes
    ----------
    depth_ : int
    alpha_ : float
    coef_, intercept_ : array
        W transposed, (classes, encoded features), and b. ``encoder_.names`` names the features.
    calibration_ : Calibration
        The map from scores to probabilities.

    `NodeClassifier` lists the rest: `classes_`, `transduction_`, `label_distributions_` and `estimate_`.

    Examples
    --------
    >>> graph = Graph.from_edges([0, 1, 2, 4, 5, 6], [1, 2, 3, 5, 6, 7])
    >>> X = [[2.0], [1.0], [-0.2], [1.0], [-2.0], [-1.0], [0.2], [-1.0]]
    >>> y = ["up", "up", None, None, "down", "down", None, None]
    >>> PolyGNN(depth=2).fit(X, y, graph=graph).transduction_.tolist()
    ['up', 'up', 'up', 'up', 'down', 'down', 'down', 'down']
    """

    _streams = True
    _saved = (
        *NodeClassifier._saved,
        *("smoothing_", "alpha_", "coef_", "shift_", "intercept_", "calibration_", "class_weight_"),
    )

    def __init__(
        self,
        depth: int | str = "auto",
        operator: str = "gcn",
        *,
        coefficients: Sequence[float] | Array | None = None,
        head: str = "ridge",
        alpha: float | str = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        max_depth: int = 16,
        self_loops: bool | None = None,
        direction: str = "out",
        unlabeled: Any = "auto",
        memory: float | str | None = None,
        client: Any = None,
        device: Any = None,
    ) -> None:
        self.depth = depth
        self.operator = operator
        self.coefficients = coefficients
        self.head = head
        self.alpha = alpha
        self.class_weight = class_weight
        self.max_depth = max_depth
        self.self_loops = self_loops
        self.direction = direction
        self.unlabeled = unlabeled
        self.memory = memory
        self.client = client
        self.device = device

    def fit(
        self,
        X: Any,
        y: Any,
        graph: GraphLike | None = None,
        sample_weight: Any = None,
        validation: Any = None,
    ) -> Self:
        """Learn from the labeled nodes, and predict for all.

        Parameters
        ----------
        X : array, sparse matrix, data frame, path or None
            One row per node. A frame that carries ids is matched by id.
        y : sequence, series or mapping
            The known labels.
        graph : Graph, or anything that it takes
            Without one, the model uses the features alone.
        sample_weight : sequence, series or mapping, optional
            A weight for each node. A node of weight zero counts as unlabeled.
        validation : mask, optional
            The labels under the mask choose the depth and `alpha`, and give `estimate_`. They fit nothing.
        """
        check_choice("head", self.head, ("ridge", "logistic"))
        alpha, (coefficients, search) = self._strength(), self._polynomial()
        prepared, features, labels = self._begin(
            X, y, graph, sample_weight=sample_weight, validation=validation
        )
        if graph is None:
            coefficients, search = filters.sgc(0), False
        task = self._task(prepared, labels, sample_weight, validation)
        training = np.zeros(prepared.n_nodes, bool)
        training[task.train.rows] = True
        labels = labels.only(training)
        self._fitted_on = None if graph is None else prepared, labels

        engine = self._engine
        self._require_room(prepared, features)
        smoothing = Smoothing(self.operator, self.self_loops, self.direction, coefficients).rescaled(prepared)
        if features is None:
            fit = fit_labels(engine, prepared, task, smoothing, search)
        else:
            fit = fit_features(
                engine, prepared, features, task, smoothing, search, self.head == "logistic", alpha
            )
        self.smoothing_, self.alpha_, self.shift_ = fit.smoothing, fit.head.alpha, fit.shift
        self.coef_, self.intercept_ = fit.head.linear.coef.T, fit.head.linear.intercept
        self.calibration_, self.class_weight_ = fit.head.trial.calibration, task.class_weights
        self.description_ = self._describe()
        balanced = isinstance(self.class_weight, str)
        self.estimate_ = fit.head.trial.estimate(
            "balanced_accuracy" if balanced else "accuracy", fit.head.rivals
        )
        problem = Problem(prepared, features, labels)
        self._finish(self._probabilities(problem) if fit.scores is None else self._calibrated(fit.scores))
        return self

    @property
    def depth_(self) -> int:
        return self.smoothing_.depth

    def _polynomial(self) -> tuple[Array, bool]:
        """The coefficients, and whether they only mark the deepest power to try."""
        automatic = isinstance(self.depth, str) and self.depth == "auto"
        if self.coefficients is None:
            return filters.sgc(filters.check_depth(self.max_depth if automatic else self.depth)), automatic
        if not automatic:
            raise InputError("Give depth or coefficients, not both.")
        if not (coefficients := filters.check_coefficients(self.coefficients)).any():
            raise InputError("The coefficients are all zero, which leaves nothing to learn from.")
        return np.trim_zeros(coefficients, "b"), False

    def _strength(self) -> float | None:
        if isinstance(self.alpha, str) and self.alpha == "auto":
            return None
        if not isinstance(self.alpha, Real) or not 0 < float(self.alpha) < np.inf:
            raise InputError(f'alpha must be a positive number or "auto"; got {self.alpha!r}.')
        return float(self.alpha)

    def _task(self, graph: Graph, labels: Labels, sample_weight: Any, validation: Any) -> Task:
        rows = labels.rows
        weights = np.ones(len(rows)) if sample_weight is None else node_weights(sample_weight, graph, rows)
        aside = (
            np.zeros(len(rows), bool)
            if validation is None
            else node_mask(validation, graph, "validation")[rows]
        )
        train, held = (
            Examples(rows[mask], labels.codes[rows[mask]], weights[mask])
            for mask in (~aside & (weights > 0), aside & (weights > 0))
        )
        totals = np.bincount(train.codes, train.weights, len(labels.classes))
        if np.count_nonzero(totals) < 2:
            raise InputError(
                "Only one class or none is left to train on, outside the validation mask and with a weight "
                "above zero. Keep labels of at least two classes for training."
            )
        if validation is not None and not len(held.rows):
            raise InputError("No labeled node lies under the validation mask. Label some, or leave it out.")
        return Task(train, held if len(held.rows) else None, self._class_weights(totals))

    def _class_weights(self, totals: Array) -> Array:
        if self.class_weight is None:
            return np.ones(len(totals))
        if not isinstance(self.class_weight, Mapping):
            check_choice("class_weight, if not a dict,", self.class_weight, ("balanced",))
            return np.where(totals > 0, totals.mean() / np.where(totals > 0, totals, 1), 1)
        classes = self.classes_.tolist()
        for label, weight in self.class_weight.items():
            if label not in classes:
                raise InputError(f"class_weight names {label!r}, which is no class; one is {classes[0]!r}.")
            if not isinstance(weight, Real) or not 0 < float(weight) < np.inf:
                raise InputError(f"class_weight must be a positive number for {label!r}; got {weight!r}.")
        return np.array([self.class_weight.get(label, 1) for label in classes], np.float64)

    def _describe(self) -> str:
        if self.encoder_ is None:
            return f"known labels spread by {self.smoothing_} (no features)"
        source = f"the features after {self.smoothing_}" if self.depth_ else "the features alone (no hops)"
        return f"{self.head} on {source}, alpha {self.alpha_:.3g}"

    def _probabilities(self, problem: Problem) -> Array:
        graph, X, coefficients = problem.graph, problem.features, self.smoothing_.coefficients
        engine = self._engine
        self._require_room(graph, X)
        S = self.smoothing_.matrix(graph, np.float32 if X is None else X.dtype, engine)
        if X is not None:
            return self._calibrated(scores_of(engine, S, X, Linear(self.coef_.T, self.shift_), coefficients))
        codes = problem.labels.codes if problem.labels else np.full(graph.n_nodes, -1)
        return self._calibrated(label_shares(engine, S, codes, len(self.classes_), coefficients))

    def _require_room(self, graph: Graph, X: Matrix | None) -> None:
        size = graph.n_nodes * len(self.classes_) * (4 if X is None else X.dtype.itemsize)
        self._engine.require(size, "A probability for each node and class")

    def _calibrated(self, scores: Array) -> Array:
        """Turn scores without their intercept into probabilities, in place."""
        scale = self.calibration_.scale
        return softmax(scores, self.intercept_ * scale + self.calibration_.bias, scale)

    def _decide(self, probabilities: Array) -> Array:
        equal = (self.class_weight_ == 1).all()
        return super()._decide(probabilities if equal else probabilities * self.class_weight_)

    def _check_state(self) -> None:
        super()._check_state()
        width = len(self.classes_)
        vectors = self.shift_, self.intercept_, self.class_weight_, *vars(self.calibration_).values()
        fitting = self.coef_.shape == (width, len(self.encoder_.names) if self.encoder_ else width)
        fitting &= isinstance(self.calibration_, Calibration) and all(v.shape == (width,) for v in vectors)
        if not fitting or not all(np.isfinite(part).all() for part in (self.coef_, *vectors)):
            raise ValueError("its weights do not match its features and classes")
        filters.check_coefficients(self.smoothing_.coefficients)
