"""Weigh the kernels: Gauss-Newton on the held-out loss of the regression that their sum gives."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from polyhop.kernels.threads import run_tasks
from polyhop.models.folds import GROUPS, Folds
from polyhop.models.targets import CLASS, NUMBER, Target, link
from polyhop.types import Array

CONSTANT = 0.05
"""The weight of a constant kernel. It is small, so that a node unlike every label gets about their mean."""
NOISE = 0.35
"""The share of the variance that is noise before any label is seen. The kernels share the rest."""
MIN_NOISE = 1e-3
PRECISION = 0.5
"""Of a normal prior on the log of each weight."""
LINKED_VARIANCE = 6.0
"""Of a further term that all the sources which read the graph share: if one is useless, so may all be."""
SHARPNESS = 5.0
"""Logits for each unit of a class's score, before any label is seen."""
MAX_COLUMNS = 12
"""More classes or tags than this are pooled, since the weights serve all of them alike."""
STEPS, MAX_STEP, MIN_GAIN = 8, 2.0, 0.5


def weigh(grams: Array, priors: Array, linked: Array, folds: Folds, by_group: bool) -> tuple[Array, float]:
    """The share of each of `grams`, and last of the noise, for each fold; and the sharpness of the scores.

    `priors` are the weights before any label is seen, and `linked` marks the kernels that read the graph.
    With `by_group`, the folds of a group get weights from which the pull of its labels has been taken out.
    """
    folds = replace(folds, target=_pooled(folds.target))
    start = np.r_[(1 - NOISE) * priors / priors.sum(), NOISE]
    shared = np.r_[linked, 0, 0]
    precision = np.linalg.inv(np.eye(len(shared)) / PRECISION + LINKED_VARIANCE * np.outer(shared, shared))
    best = _Regression(grams, folds, start, precision, np.zeros(len(start) + 1))
    for _ in range(STEPS):
        step, before = best.newton(), best.loss
        trials = (
            _Regression(grams, folds, start, precision, best.logs + length * step) for length in (1, 0.3)
        )
        best = next((trial for trial in trials if trial.loss < before), best)
        if before - best.loss < MIN_GAIN:
            break
    logs = np.tile(best.logs, (len(folds), 1))
    for group in range(GROUPS if by_group else 0):
        others = np.flatnonzero(folds.group != group)
        if 1 < len(others) < len(folds.group):
            part, half = grams[:, others[:, None], others], best.logs / 2
            step = _Regression(part, folds.take(others), start, precision, half).newton()
            logs[np.unique(folds.fold[folds.group == group])] = half + step
    weights = start * np.exp(logs[:, :-1])
    weights /= weights.sum(axis=1, keepdims=True)
    weights[:, -1] += MIN_NOISE
    return weights.astype(np.float32), SHARPNESS * float(np.exp(best.logs[-1]))


def cholesky(matrix: Array) -> Array:
    """The lower factor of a kernel matrix, whose diagonal is raised if rounding has left it indefinite."""
    factor, failed = lapack.get_lapack_funcs("potrf", [matrix])(matrix.T, lower=True)
    if failed and np.isfinite(matrix).all():
        return cholesky(matrix + np.diag(1e-3 * matrix.diagonal() + 1e-6))
    return np.asarray(factor)


def _pooled(target: Target) -> Target:
    if target.width <= MAX_COLUMNS:
        return target
    pool = np.argsort(np.argsort(-target.counts, kind="stable")) % MAX_COLUMNS
    y = pool[target.y] if target.kind == CLASS else target.matrix @ np.eye(MAX_COLUMNS)[pool]
    return replace(
        target, kind=target.kind if target.kind == CLASS else NUMBER, classes=np.arange(MAX_COLUMNS), y=y
    )


class _Regression:
    """Kernel regression with the weights ``start * exp(logs)``. The last of `logs` is for the sharpness."""

    def __init__(self, grams: Array, folds: Folds, start: Array, prior: Array, logs: Array) -> None:
        self.grams, self.folds, self.prior, self.logs, target = grams, folds, prior, logs, folds.target
        self.weights = weights = (start * np.exp(logs[:-1])).astype(np.float32)
        total, size = weights.sum(), len(target)
        K = (weights[:-1] @ grams.reshape(len(grams), -1)).reshape(size, size)
        K += CONSTANT * total  # A constant kernel, for the intercept.
        K.flat[:: size + 1] += weights[-1] + MIN_NOISE * total
        lower = lapack.spotri(cholesky(K), lower=True, overwrite_c=True)[0]
        inverse = lower + lower.T
        inverse.flat[:: size + 1] /= 2

        # Hiding rows changes the solution by their block of the inverse, so one inverse serves every fold.
        Y = target.matrix - target.mean.astype(np.float32)
        whole, errors = inverse @ Y, np.zeros_like(Y)
        self.duals = np.zeros((size, len(folds) - 1, target.width), np.float32)
        self.blocks = []
        for fold in np.unique(folds.fold[folds.fair]):
            hidden = np.flatnonzero(~folds.shown[:, fold])
            rows, scored = inverse[hidden], folds.fold[hidden] == fold
            back = np.linalg.inv(rows[:, hidden])
            self.duals[:, fold] = whole - rows.T @ (missed := back @ whole[hidden])
            errors[hidden[scored]] = missed[scored]
            self.blocks.append((fold, hidden[scored], back[scored], rows))

        self.fair = folds.fair.astype(np.float32)[:, None]
        if target.kind == CLASS:
            self.sharpness = np.float32(SHARPNESS * np.exp(logs[-1]))
            self.lifts = self.sharpness * (Y - errors)
            offset = target.guess(target.mean)
            self.probabilities = link(CLASS, self.lifts + offset.astype(np.float32))
            loss = target.losses(self.probabilities) @ self.fair[:, 0]
        else:  # A normal likelihood. Tags are far from independent, so they count as two columns at most.
            self.errors = errors * (self.fair if target.known is None else self.fair * target.known)
            squares = np.square(self.errors).sum(dtype=np.float64) + 1e-9
            self.precision = size * min(target.width, 2) / squares
            loss = self.precision * squares * np.log(squares) / 2
        self.loss = float(loss + logs @ prior @ logs / 2)

    def newton(self) -> Array:
        """A damped step for `logs`."""
        target, flat = self.folds.target, self.duals.reshape(len(self.duals), -1)
        moved = np.stack([*run_tasks(lambda gram: gram @ flat, list(self.grams)), flat], axis=1)
        moved = moved.reshape(len(flat), len(self.weights), -1, target.width)
        slopes = np.zeros((len(flat), len(self.logs), target.width), np.float32)
        for fold, scored, back, rows in self.blocks:
            found = back @ (rows @ moved[:, :, fold].reshape(len(flat), -1))
            slopes[scored, :-1] = found.reshape(len(scored), -1, target.width) * self.weights[:, None]
        slopes *= self.fair[:, None]
        if target.kind == CLASS:
            slopes *= self.sharpness
            slopes[:, -1] = self.lifts * self.fair
            gradient = np.einsum("isc,ic->s", slopes, target.slopes(self.probabilities))
            slopes -= np.einsum("isc,ic->is", slopes, self.probabilities)[..., None]
            slopes *= np.sqrt(self.probabilities)[:, None]
        else:
            gradient = -self.precision * np.einsum("isc,ic->s", slopes, self.errors)
            slopes *= np.float32(self.precision**0.5)
        root = slopes.transpose(1, 0, 2).reshape(len(self.logs), -1).astype(np.float64)
        hessian = root @ root.T + self.prior + np.diag(0.3 * abs(gradient))
        return np.asarray(
            -np.linalg.solve(hessian, gradient + self.prior @ self.logs).clip(-MAX_STEP, MAX_STEP)
        )
