"""What a fit leaves in memory, for the questions that come after it."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from polyhop.errors import InputError
from polyhop.graph.identity import fingerprint
from polyhop.models.auto.evidence import Evidence
from polyhop.models.base import NodeModel
from polyhop.models.problem import Problem
from polyhop.models.selection import HeldOut
from polyhop.models.targets import Target
from polyhop.scale.streaming import is_stored
from polyhop.types import Array

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class Fitted:
    """What a fit leaves in memory: its inputs, the nodes that judged it, and its predictions."""

    problem: Problem
    validation: Target | None
    held: HeldOut
    predictions: Array


class Remembers(NodeModel):
    """An estimator that keeps its `Fitted`. A model from a file has none."""

    fitted_: Fitted

    @abstractmethod
    def _record(self, fitted: Fitted) -> None:
        """Set the attributes that hold the predictions."""

    def _finish(self, problem: Problem, validation: Target | None, held: HeldOut, predictions: Array) -> None:
        self.fingerprint_ = fingerprint(problem.graph) if self._reads_labels else ""
        held = replace(held, tried=[held.replayed()])
        self.fitted_ = Fitted(problem, validation, held, predictions[: problem.given.n_nodes])
        self._record(self.fitted_)

    @property
    def _fitted(self) -> Fitted:
        self._check_fitted("estimate_")
        if "fitted_" not in vars(self):
            raise InputError(
                "A saved model holds no graph, and this needs the fitted one. Fit the model again."
            )
        return self.fitted_

    @cached_property
    def _evidence_(self) -> Evidence:
        problem, blocks = self._fitted.problem, self.encoder_.blocks if self.encoder_ else []
        if is_stored(problem.features):
            every = self._engine.take(problem.features, np.arange(problem.graph.n_nodes))
            problem = Problem(problem.given, every, problem.target)
        in_days = bool(self.clock_ and self.clock_.in_days)
        return Evidence(problem, blocks, in_days, self._engine, getattr(self, "layout_", None))

    def __getstate__(self) -> dict[str, Any]:
        """Without what was computed on demand, such as `_evidence_`, so that joblib can send a model."""
        return {name: value for name, value in vars(self).items() if name[0] + name[-1] != "__"}
