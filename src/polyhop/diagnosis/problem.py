"""The data under diagnosis, and its hops at the labeled nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from polyhop.diagnosis.separation import ROUNDING, Scatter, scatter
from polyhop.features import Block, Encoder
from polyhop.graph import Graph
from polyhop.graph.convert import is_frame
from polyhop.models.clock import Clock
from polyhop.models.linear.search import MAX_DENSE_CELLS, MAX_EIGENVALUES, SKETCH_WIDTH, sketch
from polyhop.models.problem import Problem as Inputs
from polyhop.models.targets import CLASS, Target
from polyhop.propagation import Engine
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
    inputs : Problem of the models
        As the estimators see them. The features are in `blocks`, and `clock` dates the nodes.
    features : matrix or None
        The same, centred if they are dense; or a sketch, if they are too many to propagate.
    units : array or None
        What turns each column back into the caller's units, where the encoding only rescaled it.
    """

    inputs: Inputs
    operator: str
    direction: str
    seed: int
    clock: Clock | None = None
    blocks: Sequence[Block] = ()
    features: Matrix | None = None
    units: Array | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, graph: Graph, X: Any, target: Target, time: str | None, *settings: Any) -> "Problem":
        """Encode `X`, which is None or has a row for each node."""
        clock = Clock.find(X, graph, target, time)
        X, *times = clock.read(X, graph, target) if clock else [X]
        encoder, encoded = (None, None) if X is None else Encoder.fit_transform(X)
        notes = (encoder.notes if encoder else ()) + (clock.notes if clock else ())
        inputs = Inputs.of(graph, encoded if encoder and encoder.n_inputs else None, target, *times)
        bare = replace(cls(inputs, *settings), clock=clock, notes=notes)
        if encoder is None or (features := inputs.features) is None:
            return bare
        (n, width), sparse, bare = features.shape, sp.issparse(features), replace(bare, blocks=encoder.blocks)
        mean = np.asarray(features.mean(axis=0, dtype=np.float64))
        too_wide = (sparse and n * width > MAX_DENSE_CELLS) or min(len(target), width) > MAX_EIGENVALUES
        if too_wide and width > SKETCH_WIDTH:
            note = (
                f"Single hops and SNRs use the {SKETCH_WIDTH} leading directions of the {width:,} features."
            )
            return replace(bare, features=sketch(features, mean), notes=(*notes, note))
        if not sparse and abs(mean).max() > CENTRED:  # Hops multiply an offset by the degree, which is noise.
            features = features - mean.astype(features.dtype)
        scaling, units = encoder.standardizer, None
        if scaling and not (is_frame(X) or sparse or len(encoder.gaps) or scaling.pivot.any()):
            units = np.divide(1, scaling.factor, out=np.zeros(width), where=scaling.factor > 0)
        return replace(bare, features=features, units=units)

    def on(self, given: Graph) -> "Problem":
        """The same nodes, with other links."""

        def rows(X: Matrix | None) -> Inputs:
            times = self.inputs.dates, self.inputs.cutoffs
            return Inputs.of(given, None if X is None else X[: given.n_nodes], self.target, *times)

        return replace(self, inputs=rows(self.inputs.features), features=rows(self.features).features)

    @cached_property
    def patches(self) -> Array | None:
        return self.inputs.patches(Engine())

    @property
    def graph(self) -> Graph:
        return self.inputs.graph

    @property
    def target(self) -> Target:
        return self.inputs.target

    @property
    def codes(self) -> Array:
        """The classes of the labeled nodes. For numbers and tags, they are all of one."""
        return self.target.y if self.target.kind == CLASS else np.zeros(len(self.target), np.int64)

    @property
    def has_snr(self) -> bool:
        return self.features is not None and self.target.kind == CLASS

    def scatter(self, rows: Matrix) -> Scatter:
        """The class statistics of a hop of the features, in the caller's units."""
        return scatter(rows, self.codes, self.units)

    def hops(self, X: Matrix, depth: int) -> Iterator[Hop]:
        """Yield the hops of `X` from 0 to `depth`."""
        rows, exponent = self.target.rows, 0
        found = X[rows]
        yield Hop(found)
        for hop in range(1, depth + 1):
            S = self.graph.operator(self.operator, None, self.direction, X.dtype)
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
