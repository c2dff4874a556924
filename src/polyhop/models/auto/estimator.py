"""The automatic Poly-GNN, for classes, tags and numbers."""

from __future__ import annotations

from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from polyhop.errors import InputError, check_choice
from polyhop.features import Encoder
from polyhop.graph import Graph, GraphLike
from polyhop.models.answers import Answers
from polyhop.models.auto import learner, reasons
from polyhop.models.auto.evidence import UNLIMITED, USE_LINEAR, Evidence, Layout
from polyhop.models.auto.model import Model, Run
from polyhop.models.blas import serial_blas
from polyhop.models.clock import AUTO
from polyhop.models.effects import Effects
from polyhop.models.outputs import NodeClassifier, NodeRegressor
from polyhop.models.problem import Problem
from polyhop.models.scores import METRICS
from polyhop.models.selection import HeldOut
from polyhop.models.targets import CLASS, NUMBER, Target
from polyhop.scale.sources import size_of
from polyhop.scale.streaming import is_stored
from polyhop.types import Array, Matrix, StrPath

NAMED = 3
"""Sources that the description names."""
SPARSER = 0.5
"""With less than this share of the fitted density of labels, the blind model has a say."""


class _Automatic(Answers):
    """The learner on all its sources. `blind_` is a second fit that reads no labels, made on first use."""

    _saved: ClassVar[tuple[str, ...]] = (
        "layout_",
        "model_",
        "blind_",
        "density_",
        "contributions_",
        "losses_",
    )
    seed: int
    layout_: Layout
    model_: Model
    blind_: Model | None
    density_: float
    contributions_: dict[str, float]
    losses_: dict[str, float]

    @serial_blas()
    def fit(self, X: Any, y: Any, graph: GraphLike | None = None, validation: Any = None) -> Self:
        """Learn from the labeled nodes, and predict for all.

        Parameters
        ----------
        X : array, sparse matrix, data frame or None
            One row per node. A frame that carries ids is matched by id.
        y : sequence, series or mapping
            The known labels. Tags are a table of 0, 1 and NaN, or a list of names for each node.
        graph : Graph, or anything that it takes
            Without one, the model uses the features alone.
        validation : mask, optional
            The labels under the mask help to choose among candidates, and give `estimate_`. They fit
            nothing, and no node sees them.
        """
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"seed must be a whole number from 0 up; got {self.seed!r}.")
        problem, aside = self._begin(X, y, graph, validation)
        target = problem.target
        metric, class_weights = self._metric(target)
        evidence = self._evidence(problem)
        self.layout_ = evidence.layout
        fit = learner.fit(evidence, target, aside, UNLIMITED, int(self.seed))
        self.model_, self.blind_, self.density_ = fit.model, None, len(target) / target.n_nodes
        self.contributions_, self.losses_ = fit.contributions, fit.losses
        self.description_, self.estimate_ = self._describe(), fit.held.estimate(metric, class_weights)
        self.unreached_ = self._unreached(problem)
        self._finish(problem, aside, fit.held, in_precision_of(problem, fit.finish()))
        return self

    def unreached(self, X: Any = None, graph: GraphLike | None = None, y: Any = None) -> Array:
        """`unreached_` for any graph. The parameters are those of `predict`."""
        _, problem, order = self._problem(X, graph, y)
        return self._unreached(problem)[slice(None) if order is None else np.argsort(order)]

    def save(self, path: StrPath) -> None:
        """Write the fitted model, with its feature encoding, to one file that `polyhop.load` reads."""
        self._check_fitted("estimate_")
        self._blind()
        super().save(path)

    def _in_chunks(self, X: Any) -> bool:
        """Refuse features that cannot be held in memory, before any is read."""
        size = X.shape[0] * X.shape[1] * X.dtype.itemsize if is_stored(X) else size_of(X)
        self._engine.budget.require(size, "The automatic model", USE_LINEAR)
        return super()._in_chunks(X)

    def _evidence(self, problem: Problem) -> Evidence:
        blocks, in_days = (
            self.encoder_.blocks if self.encoder_ else [],
            bool(self.clock_ and self.clock_.in_days),
        )
        return Evidence(problem, blocks, in_days, self._engine, getattr(self, "layout_", None))

    @property
    def _reads_labels(self) -> bool:
        return self.model_.reads_labels

    def _blind(self) -> Model | None:
        if self.blind_ is None and "fitted_" in vars(self) and self.model_.reads_labels:
            self.blind_ = self._refit(UNLIMITED, blind=True).model
        return self.blind_

    def _refit(self, depth: int, blind: bool = False) -> learner.Fit:
        fitted = self._fitted
        return learner.fit(
            self._evidence_, fitted.problem.target, fitted.validation, depth, int(self.seed), blind
        )

    def _held_without_graph(self) -> HeldOut:
        return self._refit(0).held

    @cached_property
    def _run_(self) -> Run:
        return self.model_.replay(self._evidence_, self._fitted.problem.target, traced=True)

    def _effects(self, nodes: Array, contrast: Array) -> Effects:
        return reasons.effects(self._run_, nodes, contrast)

    def _predictions(self, problem: Problem) -> Array:
        evidence, target = self._evidence(problem), problem.target
        if len(target) >= SPARSER * self.density_ * target.n_nodes or not (blind := self._blind()):
            return in_precision_of(problem, self.model_.predict(evidence, target))
        found = blind.predict(evidence, target.take(slice(0)))
        if len(target):  # Weigh the two by the likelihood of the few labels that there are.
            other = self.model_.predict(evidence, target)
            first, second = (target.losses(each[target.rows]).sum() + 1e-9 for each in (found, other))
            lead = len(target) / 2 * np.log(first / second) if target.kind == NUMBER else first - second
            found += (other - found) * np.float32(0.5 + np.tanh(lead / 2) / 2)
        return in_precision_of(problem, found)

    def _unreached(self, problem: Problem) -> Array:
        reached = np.zeros(problem.graph.n_nodes, bool)
        if self.encoder_:
            reached = _has_values(self.encoder_, problem.features)
        if reached[: problem.given.n_nodes].all():
            return ~reached[: problem.given.n_nodes]
        evidence = self._evidence(problem)
        for _ in range(self.layout_.hops if reached.any() else 0):
            reached |= evidence.links.smoothing @ reached.astype(np.float32) > 0
        return ~(reached | _connected(evidence.links.undirected, problem.target.rows))[
            : problem.given.n_nodes
        ]

    def _describe(self) -> str:
        used = {name.split(", ")[0] for name in (*self.model_.carried.terms, *self.model_.tied.sources)}
        names = [name for name in self.contributions_ if name.split(", ")[0] in used]
        more = f" and {len(names) - NAMED} more" * (len(names) > NAMED)
        rounds = len(self.model_.heads) - 1
        parts = [f"kernel regression on {', '.join(names[:NAMED])}{more}"] if names else []
        parts += [f"{rounds} round{'s' * (rounds > 1)} of label passing"] * (rounds > 0)
        parts += ["boosted trees"] * bool(self.model_.trees)
        return "; then ".join(parts) or "a constant guess"

    def _check_state(self) -> None:
        super()._check_state()
        if len(self.layout_.center) != (len(self.encoder_.names) if self.encoder_ else 0):
            raise ValueError("its sources do not match its features")
        for model in filter(None, (self.model_, self.blind_)):
            model.check(self._width)


class AutoPolyGNN(_Automatic, NodeClassifier):
    """The most accurate model of classes or tags, with nothing to tune.

    One kernel regression weighs every source of evidence: features near and far, whom a node links to, and
    where it lies in the graph. Rounds of label passing and boosted trees then correct it, where held-out
    nodes gain from them. The prediction for a labeled node is a guess that was made without its label.

    Parameters
    ----------
    metric : {"accuracy", "balanced_accuracy", "roc_auc", "average_precision", "log_loss"}, optional
        What `estimate_` reports: by default accuracy or, for tags and a rare class, average precision. With
        ``"balanced_accuracy"``, `predict` treats the classes as equally important; the probabilities stay
        those of the data.
    time : str or None, default "auto"
        The column of `X` that dates the nodes. A node then learns only from older labels, and from the links
        of its own first period, and `estimate_` is a backtest. ``"auto"`` takes a column of dates if it parts
        the labeled nodes from the others.
    seed : int, default 0
        Deals the labeled nodes into folds, and seeds the trees.
    unlabeled, keep_leaks, memory, client, device
        As in `PolyGNN`.

    Attributes
    ----------
    contributions_ : dict
        How far each source moves the scores, as shares that add up to 1, largest first.
    losses_ : dict
        The held-out loss after each stage that was kept.
    unreached_ : boolean array
        The nodes of the fitted graph that have neither features nor a label within reach.

    `NodeClassifier` lists the rest: `classes_`, `transduction_`, `label_distributions_` and `estimate_`.

    Examples
    --------
    >>> graph = Graph.from_edges([0, 0, 1, 2, 3, 4, 4, 5, 6], [1, 2, 2, 3, 4, 5, 6, 6, 7])
    >>> y = ["up", "up", None, None, None, "down", "down", None]
    >>> AutoPolyGNN().fit(None, y, graph=graph).transduction_[[2, 7]].tolist()
    ['up', 'down']
    """

    def __init__(
        self,
        metric: str | None = None,
        *,
        time: str | None = AUTO,
        seed: int = 0,
        unlabeled: Any = "auto",
        keep_leaks: bool = False,
        memory: float | str | None = None,
        client: Any = None,
        device: Any = None,
    ) -> None:
        self.metric = metric
        self.time = time
        self.seed = seed
        self.unlabeled = unlabeled
        self.keep_leaks = keep_leaks
        self.memory = memory
        self.client = client
        self.device = device

    def _metric(self, target: Target) -> tuple[str, Array | None]:
        metric = super()._metric(target)[0] if self.metric is None else self.metric
        check_choice("metric" if target.kind == CLASS else "For tags, metric", metric, METRICS[target.kind])
        if metric == "balanced_accuracy":
            self.class_weight_ = target.balance
        return metric, self.class_weight_


class AutoPolyGNNRegressor(_Automatic, NodeRegressor):
    """The learner of `AutoPolyGNN`, for numbers. `y` is NaN where it is unknown.

    `transduction_` has a value for each node, `interval_` its 90% interval, and `estimate_` the R² to expect.

    Examples
    --------
    >>> path, y = Graph.from_edges(range(100), range(1, 101)), np.arange(101.0)
    >>> model = AutoPolyGNNRegressor().fit(None, np.where(y % 3, np.nan, y), graph=path)
    >>> bool(abs(model.transduction_[50] - 50) < 3)
    True
    """

    def __init__(
        self,
        *,
        time: str | None = AUTO,
        seed: int = 0,
        keep_leaks: bool = False,
        memory: float | str | None = None,
        client: Any = None,
        device: Any = None,
    ) -> None:
        self.time = time
        self.seed = seed
        self.keep_leaks = keep_leaks
        self.memory = memory
        self.client = client
        self.device = device


def _has_values(encoder: Encoder, X: Matrix) -> Array:
    """Whether each encoded row holds anything but zeros and the marks of gaps."""
    levels = [level != "" for levels in encoder.columns.levels.values() for level in levels]
    values = X.shape[1] - len(encoder.gaps) - len(levels)
    return np.asarray((X != 0) @ np.array([True] * values + [False] * len(encoder.gaps) + levels))


def _connected(undirected: Graph, nodes: Array) -> Array:
    """Whether a path leads from each node to one of `nodes`."""
    from scipy.sparse.csgraph import connected_components

    component = connected_components(undirected.to_scipy(), connection="strong")[1]
    return np.isin(component, component[nodes], kind="table")


def in_precision_of(problem: Problem, predictions: Array) -> Array:
    """`predictions` in float32 if the features are, and otherwise in float64."""
    if problem.features is not None and problem.features.dtype == np.float32:
        return predictions
    wide = predictions.astype(np.float64)
    if problem.target.kind == CLASS:
        wide /= wide.sum(axis=1, keepdims=True)
    return wide
