"""The polynomial ``p(S)`` of a linear model, in a form that can be saved and applied to any graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polyhop.graph import Graph, Operator
from polyhop.kernels.csr import CSR
from polyhop.propagation import Engine
from polyhop.types import Array

MAX_GROWTH = 1e6
"""Powers of the raw adjacency matrix that grow or shrink by more than this are rescaled."""


@dataclass(frozen=True)
class Smoothing:
    """``p(S) = sum_k coefficients[k] (S / divisor)^k``, where S is the named operator of a graph."""

    operator: str
    self_loops: bool | None
    direction: str
    coefficients: Array
    divisor: float = 1.0

    @property
    def depth(self) -> int:
        return len(self.coefficients) - 1

    @property
    def is_power(self) -> bool:
        return bool(self.coefficients[-1] == 1 and not self.coefficients[:-1].any())

    def matrix(self, graph: Graph, dtype: Any, engine: Engine) -> Operator:
        """``S / divisor`` on `graph`."""
        S = engine.operator(graph, self.operator, self.self_loops, self.direction, dtype)
        if self.divisor == 1:
            return S
        engine.require(len(S.matrix.indices) * S.dtype.itemsize, "Rescaling the operator")
        A = S.matrix
        with np.errstate(over="ignore", invalid="ignore"):  # The first hop refuses what overflows.
            values = (np.ones(len(A.indices), dtype) if A.values is None else A.values) / self.divisor
        return Operator(CSR(A.indptr, A.indices, values), S.n_columns, S.dtype)

    def rescaled(self, graph: Graph) -> Smoothing:
        """A multiple of this polynomial that stays within floating point on `graph`, at any depth."""
        if self.operator != "raw":
            return self
        A = graph.operator(self.operator, self.self_loops, self.direction, np.float64)
        walks, logs = np.ones(graph.n_nodes), [0.0]
        while len(logs) <= self.depth and (largest := (walks := A @ walks).max()) > 0:
            walks /= largest
            logs.append(logs[-1] + np.log(largest))
        if abs(logs[-1]) <= np.log(MAX_GROWTH):
            return self
        rate = logs[-1] / (len(logs) - 1)
        with np.errstate(divide="ignore"):
            sizes = np.log(abs(self.coefficients)) + rate * np.arange(self.depth + 1)
        coefficients = np.sign(self.coefficients) * np.exp(sizes - sizes.max())
        return replace(self, coefficients=coefficients, divisor=float(np.exp(rate)))

    def __str__(self) -> str:
        if self.depth == 0:
            return "no hops"
        hops = f"{self.depth} {self.operator} hop{'s' * (self.depth > 1)}"
        return hops if self.is_power else f"a polynomial of up to {hops}"
