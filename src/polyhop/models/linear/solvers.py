"""Fit a linear head: ridge in closed form, or ridge and logistic regression by descent."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from polyhop.models.blas import product, serial_blas
from polyhop.models.descent import Design, descend
from polyhop.models.linear.candidates import PATIENCE, Candidate, Task
from polyhop.models.linear.ridge import Linear, RidgePath
from polyhop.models.targets import CLASS, NUMBER
from polyhop.progress import track, working
from polyhop.types import Array, Matrix

PLENTY = 100
"""Labels per feature from which generalised cross-validation is as good as leave-one-out, and far cheaper."""
MAX_ITERATIONS = 1000
TRIAL_ITERATIONS = 40
"""Each fold starts from its fit at the strength before, and need only be close."""
RELATIVE_ALPHAS = np.logspace(2, -4, 7)
"""Strengths for descent to try, strongest first, as multiples of the features' scale."""


@dataclass(frozen=True)
class Features:
    """The features H of a task's `rows`, as the two products ``H @ W`` and ``H.T @ R``."""

    times: Callable[[Array], Array]
    transposed_times: Callable[[Array], Array]
    width: int

    @classmethod
    def of(cls, H: Matrix) -> Features:
        return cls(lambda W: product(H, W), lambda R: H.T @ R.astype(H.dtype), H.shape[1])


def fit_ridge(H: Matrix, task: Task, alpha: float | None) -> Candidate:
    """Ridge regression on the features `H` of the task's `rows`, judged by leave-one-out, or by its folds."""
    target, n, weights = task.target, len(task.target), task.fit_weights
    y = target.y if target.kind == CLASS else target.filled
    path = RidgePath(H[:n], y, target.width, None if (weights == 1).all() else weights)
    if alpha is not None:
        alphas = [alpha]
    elif n >= PLENTY * H.shape[1] and not task.validation:
        alphas = [min(path.alphas, key=path.generalized_error)]
    else:
        alphas = list(path.alphas[::-2])

    @cache
    def without(fold: int) -> RidgePath:
        shown = np.flatnonzero(task.folds.shown[:, fold])
        return RidgePath(H[shown], y[shown], target.width, weights[shown])

    def judge(strength: float) -> Candidate:
        linear = path.solve(strength)
        if task.patches is None:
            scores = path.leave_one_out(strength, task.picked)
        else:
            scores, folds = np.empty((len(task.picked), target.width)), task.folds.fold[task.picked]
            for fold in np.unique(folds).tolist():
                scores[folds == fold] = without(fold).solve(strength)(H[task.picked[folds == fold]])
        return task.candidate(
            linear, strength, np.vstack([scores, linear(H[n:])]) if task.validation else scores
        )

    with serial_blas():
        return task.choose(map(judge, alphas))[1]


def fit_iteratively(features: Features, task: Task, logistic: bool, alpha: float | None) -> Candidate:
    """Logistic or ridge regression by descent, judged by cross-validation."""
    problem, held, shown = _Regression(features, task, logistic), task.held, task.folds.shown
    at = np.r_[task.picked, len(task.target) : len(task.rows)]
    start = np.zeros((features.width + 1, task.target.width))
    fits = dict.fromkeys(np.unique(held.fold).tolist(), start)

    def along_path() -> Iterator[Candidate]:
        for strength in track(list(RELATIVE_ALPHAS * problem.scale) if alpha is None else [alpha], "Fitting"):
            scores = np.empty((len(at), task.target.width))
            for fold, before in fits.items():
                fits[fold] = fit = problem.solve(strength, shown[:, fold], before)
                scores[held.fold == fold] = problem.scores(fit[:-1])[at[held.fold == fold]]
            yield task.candidate(Linear(fit[:-1], fit[-1]), strength, scores)

    with serial_blas():
        best = task.choose(along_path(), PATIENCE)[1]
        with working("Fitting"):
            start = np.vstack([best.linear.coef, best.linear.intercept])
            coef = problem.solve(best.alpha, shown[:, -1], start, final=True)[:-1]
    return replace(best, linear=Linear(coef, -problem.mean @ coef))


class _Regression:
    """``sum_i w_i loss(y_i, (h_i - mean) W + b) + alpha |W|^2 / 2``: log loss, or half the squared error."""

    def __init__(self, features: Features, task: Task, logistic: bool) -> None:
        self.features, self.task, target = features, task, task.target
        self.target = target if logistic else replace(target, kind=NUMBER, y=target.filled)
        shares = task.fit_weights / task.fit_weights.sum()
        self.mean = self._back(shares[:, None])[:, 0].astype(np.float64)
        # The total variance of the features, from their products with a few random directions.
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (features.width, 16))
        spread = shares @ np.square(self.scores(probes)[: len(target)]).mean(axis=1)
        self.scale = float(spread * task.fit_weights.sum() / min(len(target), features.width)) or 1.0

    def scores(self, coef: Array) -> Array:
        """The prediction for each of the task's rows, without the intercept."""
        return np.asarray(self.features.times(coef) - self.mean @ coef)

    def _back(self, residuals: Array) -> Array:
        return self.features.transposed_times(
            np.pad(residuals, ((0, len(self.task.rows) - len(residuals)), (0, 0)))
        )

    def solve(self, alpha: float, shown: Array, start: Array, final: bool = False) -> Array:
        """Minimise over the labels that are `shown`. The last row is the intercept, for centred features."""
        weights, width = self.task.fit_weights * shown, self.features.width
        alpha *= weights.sum() / self.task.fit_weights.sum()  # so that a fold is shrunk as much as the whole
        curvature = np.r_[np.full(width, self.scale + alpha), weights.sum()][:, None] + 1e-300

        def transposed_times(slopes: Array) -> Array:
            totals = slopes.sum(axis=0)
            return np.vstack([self._back(slopes) - np.outer(self.mean, totals), totals])

        design = Design(
            lambda x: self.scores(x[:-1])[: len(weights)] + x[-1], transposed_times, lambda g: g / curvature
        )
        limits = (MAX_ITERATIONS, 1e-9) if final else (TRIAL_ITERATIONS, 1e-4)
        x, converged = descend(
            design, self.target, weights, np.r_[[alpha] * width, 0][:, None], start, *limits
        )
        if final and not converged:
            message = f"The fit did not converge in {MAX_ITERATIONS} iterations. A larger alpha would."
            warnings.warn(message, stacklevel=2)
        return x
