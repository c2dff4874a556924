"""The inputs of a model, checked and encoded."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from polyhop.graph import Graph
from polyhop.models.patches import find_patches
from polyhop.models.targets import Target
from polyhop.propagation import Engine
from polyhop.types import Array, Matrix


@dataclass(frozen=True)
class Problem:
    """What a model works on. Its rows are the nodes of the `given` graph, and then the things that link them.

    Attributes
    ----------
    given : Graph
    features : matrix or None
    target : Target
        The labels that a model may use.
    dates : array or None
        Each node's own date, if it has one.
    cutoffs : array or None
        If nodes learn in order of time, the last date that each may know of.
    """

    given: Graph
    features: Matrix | None
    target: Target
    dates: Array | None = None
    cutoffs: Array | None = None

    @classmethod
    def of(cls, given: Graph, X: Matrix | None, target: Target, *times: Array | None) -> Problem:
        """From the rows of the given nodes. Things get features of 0."""
        things = given.whole.n_nodes - given.n_nodes
        if X is not None and things:
            zeros = sparse.csr_array((things, X.shape[1]), dtype=X.dtype)
            X = sparse.vstack([X, zeros], "csr") if sparse.issparse(X) else np.pad(X, ((0, things), (0, 0)))
        return cls(given, X, replace(target, n_nodes=given.whole.n_nodes), *times)

    def patches(self, engine: Engine) -> Array | None:
        """For each label, the patch that it is held out with; None if they are dealt singly, or by time."""
        if self.cutoffs is not None:
            return None
        return find_patches(self.graph, self.target.rows, self.given.n_nodes, engine)

    @property
    def graph(self) -> Graph:
        return self.given.whole
