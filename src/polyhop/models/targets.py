"""What is known about the nodes, and the link and loss that go with each kind of target."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polyhop.errors import InputError
from polyhop.kernels.jit import jit
from polyhop.models.blas import over_blocks
from polyhop.types import Array

CLASS, NUMBER, TAGS = "class", "number", "tags"
RARE = 0.1
"""A class is rare below this share of the labels."""
MAX_LOGIT = 30
"""Probabilities further from the top would be subnormal, which slows every product that they enter."""


@dataclass(frozen=True, eq=False)
class Target:
    """The labels of some nodes: a class, a number or several tags for each.

    Attributes
    ----------
    kind : {"class", "number", "tags"}
    classes : array
        The names of the classes or tags. Empty for numbers.
    n_nodes : int
    rows : array
        The positions of the labeled nodes.
    y : array
        A position in `classes` for each of `rows` or, for the other kinds, a row of values. A tag is 0, 1, or
        NaN where it is unknown.
    weights : array
        How many nodes each of `rows` counts for.
    """

    kind: str
    classes: Array
    n_nodes: int
    rows: Array
    y: Array
    weights: Array

    @classmethod
    def of(cls, kind: str, classes: Array, y: Array) -> Target:
        """From a `y` for every node, which is -1 or all NaN where the node has no label."""
        rows = np.flatnonzero(y >= 0 if kind == CLASS else ~np.isnan(y).all(axis=1))
        return cls(kind, classes, len(y), rows, y[rows], np.ones(len(rows)))

    def __len__(self) -> int:
        return len(self.rows)

    def of_nodes(self) -> Array:
        """The `y` of every node, as `of` takes it."""
        every = np.full((self.n_nodes, *self.y.shape[1:]), -1 if self.kind == CLASS else np.nan)
        every[self.rows] = self.y
        return every

    def take(self, which: Array | slice) -> Target:
        """Some of the labels: a mask over `rows`, or positions in them."""
        return replace(self, rows=self.rows[which], y=self.y[which], weights=self.weights[which])

    def join(self, other: Target) -> Target:
        """These labels, followed by the `other` ones."""
        rows, y = np.concatenate([self.rows, other.rows]), np.concatenate([self.y, other.y])
        return replace(self, rows=rows, y=y, weights=np.concatenate([self.weights, other.weights]))

    @property
    def width(self) -> int:
        """The columns of a prediction."""
        return len(self.classes) if self.kind == CLASS else int(self.y.shape[1])

    @cached_property
    def counts(self) -> Array:
        """The labels of each class, or the nodes that have each tag."""
        if self.kind == CLASS:
            return np.bincount(self.y, minlength=self.width)
        return np.asarray((self.y == 1).sum(axis=0))

    @cached_property
    def known(self) -> Array | None:
        """Which cells of `matrix` are known, if some are not."""
        return ~np.isnan(self.y) if self.kind == TAGS and np.isnan(self.y).any() else None

    @cached_property
    def matrix(self) -> Array:
        """The labels with a column for each class or tag, or one of numbers. An unknown tag is 0."""
        if self.kind == CLASS:
            return np.asarray(self.y[:, None] == np.arange(self.width), np.float32)
        return np.nan_to_num(self.y).astype(np.float32)

    @property
    def filled(self) -> Array:
        """`matrix` in float64, with the mean for an unknown tag: what least squares fits."""
        return 1.0 * self.matrix if self.kind == CLASS else np.where(np.isnan(self.y), self.mean, self.y)

    def means(self, weights: Array) -> Array:
        """The mean label under each row of `weights`, (rows of weights, width). It is 0 without weight."""
        if self.kind == CLASS:
            sums = np.array([np.bincount(self.y, row, self.width) for row in weights])
        else:
            sums = weights @ np.nan_to_num(self.y)
        totals = weights.sum(axis=1, keepdims=True) if self.known is None else weights @ (1.0 * self.known)
        return np.asarray(sums / np.where(totals > 0, totals, 1))

    @cached_property
    def mean(self) -> Array:
        return np.asarray(self.means(self.weights[None])[0])

    def location(self) -> tuple[float, float]:
        """The mean of numbers, and their standard deviation; a little above 0 if they are all equal."""
        if not len(self):
            raise InputError("No node has a label. Give a number for at least two, and NaN for the others.")
        unit = float(abs(self.y).max()) or 1.0  # Keeps the squares finite.
        return float((self.y / unit).mean()) * unit, max(float((self.y / unit).std()), 1e-12) * unit

    @property
    def rare(self) -> int | None:
        """Of two classes, the position of one that is `RARE`."""
        return (
            int(self.mean.argmin())
            if self.kind == CLASS and self.width == 2 and self.mean.min() < RARE
            else None
        )

    @property
    def balance(self) -> Array:
        """Weights under which each class counts alike or, for a tag, having it counts as lacking it."""
        shares = np.where(self.mean > 0, self.mean, 1)
        return np.asarray(1 / (shares * self.width) if self.kind == CLASS else (1 - self.mean) / shares)

    def guess(self, means: Array) -> Array:
        """The logits of a constant guess, with half a label of doubt about a class or tag that none shows."""
        if self.kind == NUMBER:
            return means
        doubt = 0.5 / max(len(self), 1)
        return np.asarray(np.log((means + doubt) / (1 - means + doubt if self.kind == TAGS else 1)))

    def losses(self, predictions: Array) -> Array:
        """The loss of each label: log loss, or half the squared error. Leading axes are kept."""
        if self.kind == CLASS:
            return np.asarray(-np.log(predictions[..., np.arange(len(self)), self.y] + 1e-15))
        if self.kind == NUMBER:
            return np.asarray(np.square(predictions - self.y).sum(axis=-1) / 2)
        cells = -np.log(abs(1 - self.matrix - predictions) + np.float32(1e-7))
        return np.asarray((cells if self.known is None else cells * self.known).sum(axis=-1))

    def slopes(self, predictions: Array) -> Array:
        """The derivative of `losses` by the logits."""
        errors = predictions - (self.y if self.kind == NUMBER else self.matrix)
        return np.asarray(errors if self.known is None else errors * self.known, predictions.dtype)

    def curvatures(self, predictions: Array) -> Array:
        """The diagonal of the second derivative."""
        return np.ones_like(predictions) if self.kind == NUMBER else predictions * (1 - predictions)


def link(kind: str, logits: Array, scale: Array | None = None, bias: Array | None = None) -> Array:
    """Replace ``logits * scale + bias`` with predictions, in place: a softmax, sigmoids, or as they are."""
    if kind == NUMBER and scale is None:
        return logits
    width = logits.shape[-1]
    flat = logits if logits.ndim == 2 else np.reshape(logits, (-1, width), copy=False)

    def convert(rows: slice) -> None:
        block = np.ascontiguousarray(flat[rows])
        if scale is not None and bias is not None:
            block *= scale.astype(block.dtype)
            block += bias.astype(block.dtype)
        if kind == NUMBER:
            flat[rows] = block
        elif kind == TAGS:
            np.exp(np.clip(-block, -MAX_LOGIT, MAX_LOGIT, out=block), out=block)
            np.divide(1, block + 1, out=flat[rows])
        else:
            _shift_below_zero(block)
            np.exp(block, out=block)  # NumPy's is vectorised, and Numba's is not.
            np.divide(block, (block @ np.ones(width, block.dtype))[:, None], out=flat[rows])

    over_blocks(convert, len(flat), max(256, (1 << 17) // width))
    return logits


@jit
def _shift_below_zero(logits: Array) -> None:
    for i in range(len(logits)):
        row, top = logits[i], logits[i, 0]
        for j in range(len(row)):
            top = max(top, row[j])
        for j in range(len(row)):
            row[j] = max(row[j] - top, -MAX_LOGIT)
