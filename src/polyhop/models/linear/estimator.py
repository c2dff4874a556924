"""The linear Poly-GNN, for classes, tags and numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from polyhop import filters
from polyhop.errors import InputError, check_choice
from polyhop.graph import GraphLike
from polyhop.models.answers import Answers
from polyhop.models.effects import LABELS, WITHIN, Effects
from polyhop.models.folds import FOLDS
from polyhop.models.linear.candidates import Calibration, Task
from polyhop.models.linear.ridge import Linear
from polyhop.models.linear.search import fit_features, fit_labels, label_means, scores_of
from polyhop.models.linear.smoothing import Smoothing
from polyhop.models.outputs import NodeClassifier, NodeRegressor
from polyhop.models.problem import Problem
from polyhop.models.selection import HeldOut
from polyhop.models.targets import CLASS, Target, link
from polyhop.types import Array


class _Linear(Answers):
    """The scores ``p(S) (X weights_ + shift_) + offset_``, and their calibration."""

    _streams = True
    _saved: ClassVar[tuple[str, ...]] = (
        "smoothing_",
        "alpha_",
        "weights_",
        "shift_",
        "offset_",
        "calibration_",
    )
    head = "ridge"
    depth: int | str
    operator: str
    coefficients: Sequence[float] | Array | None
    alpha: float | str
    max_depth: int
    self_loops: bool | None
    direction: str
    smoothing_: Smoothing
    alpha_: float
    weights_: Array
    shift_: Array
    offset_: Array
    calibration_: Calibration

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
        problem, aside = self._begin(X, y, graph, validation, sample_weight)
        if graph is None:
            coefficients, search = filters.sgc(0), False
        prepared, features, engine = problem.graph, problem.features, self._engine
        metric, class_weights = self._metric(problem.target)
        self._require_room(problem)
        smoothing = Smoothing(self.operator, self.self_loops, self.direction, coefficients).rescaled(prepared)
        patches = None if aside else problem.patches(engine)
        if features is None:
            task = Task(problem.target, aside, class_weights, FOLDS, patches=patches)
            fit = fit_labels(engine, prepared, task, smoothing, search)
        else:
            task = Task(problem.target, aside, class_weights, patches=patches)
            fit = fit_features(
                engine, prepared, features, task, smoothing, search, self.head == "logistic", alpha
            )
        self.smoothing_, self.alpha_, self.shift_ = fit.smoothing, fit.head.alpha, fit.shift
        self.weights_, self.offset_ = fit.head.linear.coef, fit.head.linear.intercept
        self.calibration_, self.description_ = fit.head.calibration, self._describe()
        self.estimate_ = task.held.estimate(metric, class_weights)
        predictions = self._predictions(problem) if fit.scores is None else self._calibrated(fit.scores)
        self._finish(problem, aside, task.held, predictions)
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

    def _describe(self) -> str:
        if self.encoder_ is None:
            return f"known labels spread by {self.smoothing_} (no features)"
        source = f"the features after {self.smoothing_}" if self.depth_ else "the features alone (no hops)"
        return f"{self.head} on {source}, alpha {self.alpha_:.3g}"

    @property
    def _reads_labels(self) -> bool:
        return self.encoder_ is None

    def _predictions(self, problem: Problem) -> Array:
        X, coefficients, engine = problem.features, self.smoothing_.coefficients, self._engine
        self._require_room(problem)
        S = self.smoothing_.matrix(problem.graph, np.float32 if X is None else X.dtype, engine)
        if X is None:
            return self._calibrated(label_means(engine, S, problem.target, coefficients))
        return self._calibrated(scores_of(engine, S, X, Linear(self.weights_, self.shift_), coefficients))

    def _held_without_graph(self) -> HeldOut:
        fitted, engine = self._fitted, self._engine
        problem, plain = fitted.problem, replace(self.smoothing_, coefficients=filters.sgc(0))
        patches = None if fitted.validation else problem.patches(engine)
        task = Task(problem.target, fitted.validation, self._metric(problem.target)[1], patches=patches)
        fit_features(
            engine, problem.graph, problem.features, task, plain, False, self.head == "logistic", None
        )
        return task.held

    def _effects(self, nodes: Array, contrast: Array) -> Effects:
        problem, found, engine = self._fitted.problem, Effects(), self._engine
        if (X := problem.features) is None or self.encoder_ is None:
            return Effects({LABELS: np.ones(len(nodes))})
        S, n = self.smoothing_.matrix(problem.graph, X.dtype, engine), problem.given.n_nodes
        rows = engine.polynomial(S, X, self.smoothing_.coefficients, np.r_[nodes, 0 : n : 1 + n // 1000])
        rows = rows.toarray() if sparse.issparse(rows) else rows
        weights = (contrast * self.calibration_.scale) @ self.weights_.T
        names = [name for block in self.encoder_.blocks for name in block.origins]
        moved = (rows[: len(nodes)] - rows[len(nodes) :].mean(axis=0)) * weights
        found.add_columns(names, moved, WITHIN if self.depth_ else "{}")
        return found

    def _require_room(self, problem: Problem) -> None:
        item = 4 if problem.features is None else problem.features.dtype.itemsize
        self._engine.require(
            problem.graph.n_nodes * problem.target.width * item, "A prediction for each node"
        )

    def _calibrated(self, scores: Array) -> Array:
        """Turn scores without their offset into predictions, in place."""
        scale = self.calibration_.scale
        return link(self.task_, scores, scale, self.offset_ * scale + self.calibration_.bias)

    def _check_state(self) -> None:
        super()._check_state()
        vectors = self.shift_, self.offset_, self.calibration_.scale, self.calibration_.bias
        width = self._width
        fitting = self.weights_.shape == (len(self.encoder_.names) if self.encoder_ else width, width)
        fitting &= all(vector.shape == (width,) for vector in vectors)
        if not fitting or not all(np.isfinite(part).all() for part in (self.weights_, *vectors)):
            raise ValueError("its weights do not match its features and outputs")
        filters.check_coefficients(self.smoothing_.coefficients)


class PolyGNN(_Linear, NodeClassifier):
    """A linear classifier on ``p(S) X``: a graph neural network without its non-linearities.

    With ``operator="raw"`` it is ``A^k X W``. The weights minimise, over the labeled nodes,
    ``sum_i w_i loss(y_i, h_i W + b) + alpha |W|^2 / 2``, where ``h_i`` is a row of ``p(S) X`` and the loss is
    half the squared error on class indicators, or the log loss. Held-out scores choose the depth and `alpha`,
    and calibrate the probabilities. Without features, the model spreads the known labels through ``p(S)``.
    Like `AutoPolyGNN`, it also takes tags.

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
    keep_leaks : bool, default False
        Whether to use a column that is known only where the label is. `leaks_` names it either way.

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
    >>> from polyhop import Graph
    >>> graph = Graph.from_edges([0, 1, 2, 4, 5, 6], [1, 2, 3, 5, 6, 7])
    >>> X = [[2.0], [1.0], [-0.2], [1.0], [-2.0], [-1.0], [0.2], [-1.0]]
    >>> y = ["up", "up", None, None, "down", "down", None, None]
    >>> PolyGNN(depth=2).fit(X, y, graph=graph).transduction_.tolist()
    ['up', 'up', 'up', 'up', 'down', 'down', 'down', 'down']
    """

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
        keep_leaks: bool = False,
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
        self.keep_leaks = keep_leaks
        self.memory = memory
        self.client = client
        self.device = device

    @property
    def coef_(self) -> Array:
        return self.weights_.T

    @property
    def intercept_(self) -> Array:
        return self.offset_

    def _metric(self, target: Target) -> tuple[str, Array | None]:
        metric, classes = super()._metric(target)[0], self.classes_.tolist()
        if self.class_weight is None:
            return metric, None
        if not isinstance(self.class_weight, Mapping):
            check_choice("class_weight, if not a dict,", self.class_weight, ("balanced",))
            self.class_weight_ = target.balance
            return "balanced_accuracy" if target.kind == CLASS else metric, self.class_weight_
        for label, weight in self.class_weight.items():
            if label not in classes:
                raise InputError(f"class_weight names {label!r}, which is no class; one is {classes[0]!r}.")
            if not isinstance(weight, Real) or not 0 < float(weight) < np.inf:
                raise InputError(f"class_weight must be a positive number for {label!r}; got {weight!r}.")
        self.class_weight_ = np.array([self.class_weight.get(label, 1) for label in classes], np.float64)
        return metric, self.class_weight_


class PolyGNNRegressor(_Linear, NodeRegressor):
    """Ridge regression on ``p(S) X``. The parameters are those of `PolyGNN`, and `y` is NaN where unknown.

    `transduction_` has a value for each node, `interval_` its 90% interval, and `estimate_` the R² to expect.
    `coef_` has a weight for each encoded feature, and `intercept_` is added.

    Examples
    --------
    >>> from polyhop import Graph
    >>> path, x = Graph.from_edges(range(49), range(1, 50)), np.sin(np.arange(50.0))
    >>> y = 3 * path.operator("gcn", dtype=np.float64).apply(x[:, None])[:, 0]
    >>> model = PolyGNNRegressor(depth=1, alpha=1e-6).fit(x, np.where(x > 0.9, np.nan, y), graph=path)
    >>> bool(abs(model.transduction_ - y).max() < 0.01)
    True
    """

    def __init__(
        self,
        depth: int | str = "auto",
        operator: str = "gcn",
        *,
        coefficients: Sequence[float] | Array | None = None,
        alpha: float | str = "auto",
        max_depth: int = 16,
        self_loops: bool | None = None,
        direction: str = "out",
        keep_leaks: bool = False,
        memory: float | str | None = None,
        client: Any = None,
        device: Any = None,
    ) -> None:
        self.depth = depth
        self.operator = operator
        self.coefficients = coefficients
        self.alpha = alpha
        self.max_depth = max_depth
        self.self_loops = self_loops
        self.direction = direction
        self.keep_leaks = keep_leaks
        self.memory = memory
        self.client = client
        self.device = device

    @property
    def coef_(self) -> Array:
        return np.asarray(self.weights_[:, 0] * self.calibration_.scale * self.spread_)

    @property
    def intercept_(self) -> float:
        return float(self._in_units(self.calibration_(self.offset_[None]))[0])
