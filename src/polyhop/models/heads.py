"""The head that turns scores into calibrated predictions, and corrects them with further evidence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from polyhop.models.descent import Design, descend
from polyhop.models.folds import GROUPS
from polyhop.models.targets import CLASS, NUMBER, TAGS, Target, link
from polyhop.types import Array

SCALE_PENALTY = 1.0
"""The precision of a normal prior on the common scale of standardised logits."""
COLUMN_PENALTY = 20.0
"""The same for the scale of one class or tag."""
BIAS_PENALTY = {CLASS: 3.0, TAGS: 1.0, NUMBER: 10.0}
MIN_SCALE = 0.02
"""More evidence for a class never lowers its probability, however noisy the held-out scores were."""
STEPS = 60
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Head:
    """New logits ``logits * scale + sum_k weights[k] * signals[k] + table @ coef + bias``.

    A signal has a column for each class or tag, and one weight for all of them. Each array has a row for each
    group: the fit that did not learn from that group.
    """

    scale: Array
    weights: Array
    coef: Array
    bias: Array

    def __call__(self, logits: Array, signals: Sequence[Array], table: Array, group: int = -1) -> Array:
        """The logits of one group's fit or, for group -1, of the mean of the fits."""
        scale, weights, coef, bias = (a.mean(axis=0) if group < 0 else a[group] for a in vars(self).values())
        result: Array = logits * scale + bias
        if len(coef):
            result += table @ coef
        for weight, signal in zip(weights, signals, strict=True):
            result += weight * signal
        return result


def fit_heads(
    target: Target,
    used: Array,
    logits: Array,
    signals: Sequence[Array] = (),
    table: Array | None = None,
    penalties: Iterable[tuple[float, float]] = ((1, 1),),
) -> Iterator[Head]:
    """Fit a head under each pair of `penalties` in turn: one on the signals, and one on the table.

    Parameters
    ----------
    target : Target
        The labels of the rows.
    used : array, (groups, rows)
        The weight of each row in each group's fit.
    logits : array, (groups, rows, columns)
        What each group's fit believes so far. The penalty pulls the head towards these.
    signals : arrays of shape (rows, columns)
    table : array, (rows, any)
    """
    _, rows, width = logits.shape
    used = used.astype(np.float32)
    if target.kind == NUMBER:  # In units of the error, so that a penalty means the same for every kind.
        used /= 2 * np.mean(target.losses(logits)) + 1e-9
    share = (used.sum(axis=0) + 1e-9) / (used.sum() + 1e-9 * rows)
    own, own_mean = _centred(logits, share)
    own_unit = _inverse(own.std())
    own *= own_unit
    shared, means = _centred(np.array(signals, np.float32).reshape(-1, rows, width), share)
    if target.kind == CLASS:  # A softmax ignores what all the classes share.
        shared -= shared.mean(axis=2, keepdims=True)
    shared = shared.reshape(len(signals), rows * width)
    units = _inverse(np.sqrt(np.square(shared).mean(axis=1)))
    shared *= units[:, None]
    columns, centre = _centred(np.empty((rows, 0), np.float32) if table is None else table, share)
    column_units = _inverse(columns.std(axis=0))
    columns = np.column_stack([columns * column_units, np.ones(rows, np.float32)])

    # The parameters of a fit are: the common scale and the weights; each column's scale; then a matrix.
    first, second = 1 + len(signals), 1 + len(signals) + width

    def times(x: Array) -> Array:
        result = columns @ x[:, second:].reshape(GROUPS, -1, width) + logits
        result += own * (x[:, :1] + x[:, first:second])[:, None]
        return np.asarray(result + (x[:, 1:first] @ shared).reshape(logits.shape) if signals else result)

    def transposed_times(slopes: Array) -> Array:
        scales, matrix = np.einsum("grc,grc->gc", slopes, own), columns.T @ slopes
        parts = scales.sum(axis=1, keepdims=True), slopes.reshape(GROUPS, -1) @ shared.T, scales
        return np.hstack([*parts, matrix.reshape(GROUPS, -1)])

    x = np.zeros((GROUPS, second + columns.shape[1] * width), np.float32)
    for on_signals, on_table in penalties:
        on_shared = np.array([SCALE_PENALTY] + [on_signals] * len(signals), np.float32)
        on_columns = np.array([on_table] * (columns.shape[1] - 1) + [BIAS_PENALTY[target.kind]], np.float32)
        penalty = np.concatenate([on_shared, np.full(width, COLUMN_PENALTY, "f4"), on_columns.repeat(width)])
        # An approximate Hessian: a block for what is shared, a diagonal, and a block that serves each column.
        bend = (target.curvatures(link(target.kind, times(x).mean(axis=0))) + 1e-3) * used.mean(axis=0)[
            :, None
        ]
        inputs = np.vstack([own.mean(axis=0).ravel(), shared])
        blocks = (
            _invert(inputs * np.sqrt(bend.ravel()), on_shared),
            1 / ((bend * np.square(own[0])).sum(axis=0) + COLUMN_PENALTY),
            _invert(columns.T * np.sqrt(bend.mean(axis=1)), on_columns),
        )

        def precondition(gradient: Array, blocks: tuple[Array, ...] = blocks) -> Array:
            matrix = blocks[2] @ gradient[:, second:].reshape(GROUPS, -1, width)
            parts = gradient[:, :first] @ blocks[0], gradient[:, first:second] * blocks[1]
            return np.hstack([*parts, matrix.reshape(GROUPS, -1)])

        design = Design(times, transposed_times, precondition)
        x, _ = descend(design, target, used, penalty, x, STEPS, TOLERANCE)
        scale = np.maximum(1 + (x[:, :1] + x[:, first:second]) * own_unit, MIN_SCALE)
        weights, matrix = x[:, 1:first] * units, x[:, second:].reshape(GROUPS, -1, width)
        coef = matrix[:, :-1] * column_units[:, None]
        yield Head(
            scale, weights, coef, matrix[:, -1] - (scale - 1) * own_mean - weights @ means - centre @ coef
        )


def _centred(values: Array, share: Array) -> tuple[Array, Array]:
    """`values` less their weighted mean over the rows, and that mean."""
    mean = (share @ values).astype(np.float32)
    return (values - mean[..., None, :]).astype(np.float32, copy=False), mean


def _inverse(spread: Array | float) -> Array:
    """Zero for an input that varies by rounding alone, which could betray a hidden label."""
    return np.asarray(np.where(spread > 1e-4, 1 / np.maximum(spread, 1e-4), 0), np.float32)


def _invert(root: Array, precision: Array) -> Array:
    gram = (root @ root.T).astype(np.float64)
    return np.linalg.inv(gram + np.diag(precision + 1e-5 * gram.diagonal())).astype(np.float32)
