"""The softmax that combines evidence: a weight for each set of class scores, and a matrix for the rest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polyhop.models.auto.descent import minimize
from polyhop.models.auto.folds import GROUPS
from polyhop.models.storage import storable
from polyhop.types import Array

PENALTIES = ((10, 1000), (2, 300), (1, 30), (0.3, 3), (0.1, 0.3))
"""Precisions of normal priors, strongest first: on the weights of standardised scores, and on the matrix."""
BIAS_SHARE = 0.1
"""A bias bears this share of the penalty on the matrix."""
LOGIT_PENALTY = 4.0
TOLERANCE = 2e-4
"""The share of the loss that is not worth another step."""


@storable
@dataclass(frozen=True)
class Mix:
    """New logits ``keep * logits + sum_b weights[b] * scores[b] + table @ coef + bias``.

    Each array has a row for each group's fit.
    """

    keep: Array
    weights: Array
    coef: Array
    bias: Array

    def __call__(self, logits: Array, scores: list[Array], table: Array, group: int = -1) -> Array:
        """The logits of one group's fit or, for group -1, of the mean of the fits."""
        keep, weights, coef, bias = (a.mean(axis=0) if group < 0 else a[group] for a in vars(self).values())
        result: Array = table @ coef + bias
        for weight, block in zip([keep, *weights], [logits, *scores], strict=True):
            result += weight * block
        return result


def fit_mixes(
    logits: Array, scores: list[Array], table: Array, codes: Array, used: Array, expected: float = 0
) -> Iterator[Mix]:
    """Fit the mix under each of `PENALTIES` in turn, for all the groups at once.

    Parameters
    ----------
    logits : array, (groups, rows, classes)
        What each group's fit believes so far. The penalty pulls the mix towards these.
    scores : list of arrays, (rows, classes)
    table : array, (rows, columns)
    codes : array, (rows,)
    used : boolean array, (groups, rows)
        The rows from which each group's fit learns.
    expected : float
        The weight of the `scores` towards which the penalty pulls.
    """
    problem = _Likelihood(logits, scores, table, codes, used)
    start = theta = problem.start(expected)
    for penalties in PENALTIES:
        theta = problem.solve(theta, start, *penalties)
        yield problem.mix(theta)


class _Likelihood:
    """The log loss in standardised inputs. A row of parameters is: keep, weights, then a matrix with biases.

    Classes come before rows in every array, because NumPy reduces quickly across long rows.
    """

    def __init__(self, logits: Array, scores: list[Array], table: Array, codes: Array, used: Array) -> None:
        _, rows, self.classes = logits.shape
        self.logits, self.logit_offsets = _centered(logits)
        blocks, self.offsets = _centered(np.array(scores, np.float32).reshape(-1, rows, self.classes))
        blocks = blocks.reshape(len(scores), self.classes * rows)
        self.units = _inverse(np.sqrt(np.square(blocks).mean(axis=1)))
        self.scores = blocks * self.units[:, None]
        self.center = table.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.unit = _inverse(table.std(axis=0, dtype=np.float64))
        self.table = np.vstack([((table - self.center) * self.unit).T, np.ones(rows, np.float32)])
        self.table = np.ascontiguousarray(self.table)
        self.cut = 1 + len(scores)
        self.own, self.used = codes * rows + np.arange(rows), used.astype(np.float32)

    def start(self, expected: float) -> Array:
        """The parameters that leave the logits as they are, but for the `expected` weight of the scores."""
        theta = np.zeros((GROUPS, self.cut + self.classes * len(self.table)), np.float32)
        theta[:, 0], theta[:, 1 : self.cut] = 1, expected * _inverse(self.units)
        theta[:, self.cut + len(self.table) - 1 :: len(self.table)] = (
            self.logit_offsets + expected * self.offsets.sum(axis=0)
        )
        return theta

    def mix(self, theta: Array) -> Mix:
        """The parameters in the units of the inputs."""
        keep, weights = theta[:, 0], theta[:, 1 : self.cut] * self.units
        matrix = theta[:, self.cut :].reshape(GROUPS, self.classes, -1).transpose(0, 2, 1)
        coef = matrix[:, :-1] * self.unit[:, None]
        shift = self.center @ coef + weights @ self.offsets + keep[:, None] * self.logit_offsets
        return Mix(keep, weights, coef, matrix[:, -1] - shift)

    def solve(self, theta: Array, start: Array, score_penalty: float, penalty: float) -> Array:
        """Descend from `theta` to the optimum under a normal prior around `start`."""
        T, cut = self.table, self.cut
        on_scores = np.array([LOGIT_PENALTY] + [score_penalty] * (cut - 1), np.float32)
        on_table = np.array([penalty] * (len(T) - 1) + [penalty * BIAS_SHARE], np.float32)
        precision = np.concatenate([on_scores, np.tile(on_table, self.classes)])

        def objective(theta: Array) -> tuple[float, Array]:
            loss, gradient = self._loss(theta)
            pull = precision * (theta - start)
            return loss + float(np.vdot(pull, theta - start)) / 2, gradient + pull

        # An approximate Hessian: one block for the shared weights, and one that serves every class.
        P = self._probabilities(theta)[0].mean(axis=0)
        curvature = P * (1 - P) * self.used.mean(axis=0)
        E = np.vstack([self.logits.mean(axis=0).ravel(), self.scores])
        for_scores = _invert(E * np.sqrt(curvature.ravel()), on_scores)
        for_table = _invert(T * np.sqrt(curvature.mean(axis=0)), on_table)

        def precondition(gradient: Array) -> Array:
            matrix = gradient[:, cut:].reshape(-1, len(T)) @ for_table
            return np.hstack([gradient[:, :cut] @ for_scores, matrix.reshape(GROUPS, -1)])

        return minimize(objective, precondition, theta, TOLERANCE)

    def _probabilities(self, theta: Array) -> tuple[Array, float]:
        Z = (theta[:, self.cut :].reshape(-1, len(self.table)) @ self.table).reshape(self.logits.shape)
        Z += theta[:, :1, None] * self.logits
        if len(self.scores):
            Z += np.dot(theta[:, 1 : self.cut], self.scores).reshape(Z.shape)
        Z -= Z.max(axis=1, keepdims=True)
        own = Z.reshape(GROUPS, -1)[:, self.own]
        # Subnormal probabilities would slow the products that follow many times over.
        total = np.exp(np.maximum(Z, -30, out=Z), out=Z).sum(axis=1)
        Z /= total[:, None]
        return Z, float(((np.log(total) - own) * self.used).sum(dtype=np.float64))

    def _loss(self, theta: Array) -> tuple[float, Array]:
        errors, loss = self._probabilities(theta)
        flat = errors.reshape(GROUPS, -1)
        flat[:, self.own] -= 1
        errors *= self.used[:, None]
        keep = np.vecdot(flat, self.logits.reshape(flat.shape))
        matrix = errors.reshape(-1, errors.shape[2]) @ self.table.T
        return loss, np.column_stack([keep, flat @ self.scores.T, matrix.reshape(GROUPS, -1)])


def _centered(scores: Array) -> tuple[Array, Array]:
    """Sets of scores as (sets, classes, rows) with no mean along either, and the class means taken out."""
    offsets = scores.mean(axis=1, dtype=np.float64).astype(np.float32)
    centered = np.subtract(scores.transpose(0, 2, 1), offsets[:, :, None], order="C")
    centered -= centered.mean(axis=1, keepdims=True)
    return centered, offsets


def _inverse(spread: Array) -> Array:
    return np.divide(1, spread, out=np.zeros(spread.shape, np.float32), where=spread > 1e-5)


def _invert(root: Array, precision: Array) -> Array:
    gram = (root @ root.T).astype(np.float64)
    return np.linalg.inv(gram + np.diag(precision + 1e-5 * gram.diagonal())).astype(np.float32)
