"""The data under diagnosis, and its hops at the labeled nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from polyhop.diagnosis.separation import ROUNDING, Scatter, scatter
from polyhop.features import Encoder
from polyhop.graph import Graph
from polyhop.graph.convert import is_frame
from polyhop.models.labels import Labels
from polyhop.models.search import MAX_DENSE_CELLS, MAX_EIGENVALUES, SKETCH_WIDTH, sketch
from polyhop.types import Array, Matrix

CENTRED = 0.01
"""Standard scores with a mean below this are not copied just to remove it."""
DENSE_FROM = 0.05
"""A sparse hop with more than this share of entries goes on as an array."""


@dataclass(frozen=True)
class Hop:
    """The labeled rows of ``S^k X``, divided by ``2 ** exponent`` so that raw powers do not overflow."""

    rows: Matrix
    exponent: int = 0


@dataclass(frozen=True)
class Problem:
    """What `diagnose` was given, checked and encoded.

    Attributes
    ----------
    features : matrix or None
        As the estimators see them, and centred if they are dense.
    wide : matrix or None
        The features, if they are too many to propagate. `features` is then a sketch of them.
    units : array or None
        What turns each column back into the caller's units, where the encoding only rescaled it.
    """

    graph: Graph
    features: Matrix | None
    wide: Matrix | None
    units: Array | None
    labels: Labels
    operator: str
    direction: str
    seed: int
    notes: tuple[str, ...] = ()

    @classmethod
    def encode(
        cls, graph: Graph, X: Any, labels: Labels, operator: str, direction: str, seed: int
    ) -> "Problem":
        """Encode `X`, which is None or has a row for each node."""
        bare = cls(graph, None, None, None, labels, operator, direction, seed)
        if X is None:
            return bare
        encoder, features = Encoder.fit_transform(X)
        (n, width), sparse = features.shape, sp.issparse(features)
        if not width:
            return replace(bare, notes=encoder.notes)
        mean = np.asarray(features.mean(axis=0, dtype=np.float64))
        too_wide = (sparse and n * width > MAX_DENSE_CELLS) or min(len(labels.rows), width) > MAX_EIGENVALUES
        if too_wide and width > SKETCH_WIDTH:
            note = f"Hops and SNRs use the {SKETCH_WIDTH} leading directions of the {width:,} features."
            return replace(bare, features=sketch(features, mean), wide=features, notes=(*encoder.notes, note))
        if not sparse and abs(mean).max() > CENTRED:  # Hops multiply an offset by the degree, which is noise.
            features = features - mean.astype(features.dtype)
        scaling, units = encoder.standardizer, None
        if scaling and not (is_frame(X) or sparse or len(encoder.gaps) or scaling.pivot.any()):
            units = np.divide(1, scaling.factor, out=np.zeros(width), where=scaling.factor > 0)
        return replace(bare, features=features, units=units, notes=encoder.notes)

    @cached_property
    def codes(self) -> Array:
        """The classes of the labeled nodes."""
        return np.asarray(self.labels.codes[self.labels.rows])

    @property
    def directions(self) -> list[str]:
        """Each way in which edges can be followed, the chosen one first."""
        return [self.direction, *({"out", "in"} - {self.direction} if self.graph.directed else ())]

    def scatter(self, rows: Matrix) -> Scatter:
        """The class statistics of a hop of the features, in the caller's units."""
        return scatter(rows, self.codes, self.units)

    def neighbor_mean(self, X: Matrix, direction: str) -> Matrix:
        """The mean of `X` over the neighbours of each labeled node."""
        return self.graph.operator("rw", None, direction, X.dtype).take(self.labels.rows) @ X

    def hops(self, X: Matrix, depth: int, direction: str | None = None) -> Iterator[Hop]:
        """Yield the hops of `X` from 0 to `depth`."""
        rows, exponent = self.labels.rows, 0
        found = X[rows]
        yield Hop(found)
        for hop in range(1, depth + 1):
            S = self.graph.operator(self.operator, None, direction or self.direction, X.dtype)
            X = (S.take(rows) if hop == depth else S) @ X
            if sp.issparse(X) and X.nnz > DENSE_FROM * X.shape[0] * X.shape[1]:
                X = X.toarray()
            if self.operator == "raw":
                values = X.data if sp.issparse(X) else X
                shift = int(np.frexp(max(values.max(initial=0), -values.min(initial=0)))[1])
                np.ldexp(values, -shift, out=values)
                exponent += shift
            before, found = found, X if hop == depth else X[rows]
            flat = self.operator != "raw" and _collapsed(found, before)
            yield Hop(np.zeros_like(found) if flat else found, exponent)


def _collapsed(rows: Matrix, before: Matrix) -> bool:
    """Whether `rows` differ only by the rounding of a hop from `before`, however near 0 they have come."""
    if sp.issparse(rows):
        return False
    return bool(np.ptp(rows, axis=0).max() <= ROUNDING * np.finfo(rows.dtype).eps * abs(before).max())
