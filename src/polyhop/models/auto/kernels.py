"""A source of evidence, and the kernel that compares nodes by it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from polyhop.models.blas import as_operator, over_blocks, product
from polyhop.models.effects import LABELS
from polyhop.types import Array, Matrix

NARROW = 256
"""A dense source with more columns than this is treated as a sparse one is: only through its products."""
BLOCK_CELLS = 1 << 17
COMMON = 24
"""A sparse column that one row in this many uses goes through BLAS, and a rarer one entry by entry."""


@dataclass(frozen=True, eq=False)
class Source:
    """One kind of evidence: a matrix with a row for each node, built when it is first used.

    Attributes
    ----------
    build : function
        Returns matrices whose product is the source.
    radial : bool
        Whether nodes are alike by ``exp(-distance)``, and not by the inner product.
    tied : bool
        Whether the columns mean something on this graph alone, so that their weights do not carry over.
    mixed_units : bool
        Whether each column is scaled by itself.
    prior : float
        Its weight before any label is seen.
    linked : bool
        Whether it reads the graph.
    reason, names, rotated
        What it is called in an explanation, with ``{}`` for the name of a column; those names; and whether
        they are the names of the features before their projection.
    """

    build: Callable[[], tuple[Matrix, ...]]
    radial: bool = False
    tied: bool = False
    mixed_units: bool = False
    prior: float = 1.0
    linked: bool = True
    reason: str = LABELS
    names: Callable[[], Sequence[str]] | None = None
    rotated: bool = False

    @cached_property
    def factors(self) -> tuple[Matrix, ...]:
        return self.build()

    @property
    def wide(self) -> bool:
        first, *others = self.factors
        return not self.radial and (bool(others) or sparse.issparse(first) or first.shape[1] > NARROW)

    def rows(self, nodes: Array | slice) -> Matrix:
        """The rows of `nodes`, multiplied out."""
        return reduce(lambda left, right: as_operator(left) @ right, self.factors[1:], self.factors[0][nodes])

    def times(self, W: Array) -> Array:
        """The source times `W`, without forming it."""
        return reduce(lambda right, left: product(left, right), reversed(self.factors), W)

    def restricted(self, nodes: Array) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
        """Products with the rows of `nodes`, and with their transpose."""
        factors = [self.factors[0][nodes], *self.factors[1:]]
        forth = [as_operator(F) if sparse.issparse(F) else F for F in reversed(factors)]
        back = [as_operator(F.T) if sparse.issparse(F) else F.T for F in factors]
        return lambda W: reduce(_left_times, forth, W), lambda R: reduce(_left_times, back, R)


@dataclass(frozen=True, eq=False)
class Kernel:
    """A source on the scale ``(row - center) * scale``, which gives it a variance of about 1.

    A radial kernel compares rows with its `landmarks`, which are on that scale. A wide one is not centred.
    """

    center: Array
    scale: Array
    landmarks: Array

    @classmethod
    def of(cls, source: Source, nodes: Array) -> Kernel | None:
        """The kernel as `nodes` see it; None if they differ by no more than rounding."""
        rows, nothing = source.rows(nodes), np.empty(0, np.float32)
        center = np.asarray(rows.mean(axis=0, dtype=np.float64))
        if source.wide:
            values = rows.data if sparse.issparse(rows) else rows
            size = np.square(values, dtype=np.float64).sum() / len(nodes)
            varies = size - center @ center > 1e-3 * size + 1e-12
            return cls(nothing, np.array([size**-0.5], np.float32), nothing) if varies else None
        rows = rows - center.astype(np.float32)
        variances = np.square(rows, dtype=np.float64).mean(axis=0)
        if not (varies := variances > 1e-7 * center**2 + 1e-10).any():
            return None
        total = variances * varies.sum() if source.mixed_units else variances[varies].sum()
        scale = (varies / np.sqrt(np.where(varies, total, 1))).astype(np.float32)
        if source.radial:  # The distance between two typical nodes becomes 1.
            scale *= 0.5**0.5
        return cls(center.astype(np.float32), scale, rows * scale if source.radial else nothing)

    def columns(self, source: Source, nodes: Array | slice) -> Array:
        """For a source that is not wide: the rows of `nodes`, or their likeness to each landmark."""
        rows = (source.rows(nodes) - self.center) * self.scale
        return self._likeness(rows) if source.radial else rows

    def among_landmarks(self) -> Array:
        return self._likeness(self.landmarks)

    def slopes(self, rows: Array, weights: Array) -> Array:
        """The gradient of the likeness of scaled `rows` to the landmarks, under `weights` for each row."""
        likeness = self._likeness(rows)
        pull = weights * likeness / -np.log(likeness.clip(None, 0.97))
        return np.asarray(pull @ self.landmarks - rows * pull.sum(axis=1, keepdims=True))

    def _likeness(self, rows: Array) -> Array:
        squares = np.einsum("ij,ij->i", rows, rows)[:, None]
        found: Array = np.hstack([rows, squares, np.ones_like(squares)]) @ self._against
        np.sqrt(np.abs(found, out=found), out=found)
        return np.asarray(np.exp(np.negative(found, out=found).clip(-30, None, out=found), out=found))

    @cached_property
    def _against(self) -> Array:
        """Gives squared distances, plus a little: the root would magnify the rounding of a zero."""
        squares = np.einsum("ij,ij->i", self.landmarks, self.landmarks) + np.float32(1e-3)
        return np.vstack([-2 * self.landmarks.T, np.ones_like(squares), squares])

    def gram(self, source: Source, nodes: Array) -> Array:
        """The kernel of a linear source between all the pairs of `nodes`."""
        if not source.wide:
            rows = self.columns(source, nodes)
            return np.asarray(rows @ rows.T)
        rows = source.rows(nodes) * self.scale[0]
        if not sparse.issparse(rows):
            return np.asarray(rows @ rows.T)
        _, columns, counts = np.unique(rows.indices, return_inverse=True, return_counts=True)
        by_column = sparse.csr_array((rows.data, columns, rows.indptr), (len(nodes), len(counts))).T.tocsr()
        common, rare = (
            by_column[COMMON * counts > len(nodes)].toarray(),
            by_column[COMMON * counts <= len(nodes)],
        )
        return np.asarray(common.T @ common + (rare.T @ rare).toarray())

    def scores(self, source: Source, coef: Array) -> Array:
        """The scores of every node, from a weight for each column of the source or each landmark."""
        if source.wide:
            return source.times(coef * self.scale)
        if not source.radial:
            found = source.times(coef := coef * self.scale[:, None])
            found -= self.center @ coef
            return found
        found = np.empty((len(source.factors[0]), coef.shape[1]), np.float32)
        step = max(64, BLOCK_CELLS // len(coef))
        over_blocks(
            lambda rows: np.matmul(self.columns(source, rows), coef, out=found[rows]), len(found), step
        )
        return found


def _left_times(right: Array, left: Matrix) -> Array:
    return np.asarray(left @ np.ascontiguousarray(right))
