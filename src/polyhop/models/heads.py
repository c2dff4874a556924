"""Fit the weights of a linear model and choose their strength: in closed form, or by L-BFGS."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from polyhop.models.blas import product, serial_blas
from polyhop.models.calibration import softmax
from polyhop.models.ridge import Linear, RidgePath
from polyhop.models.selection import Marks, Task, Trial, simplest
from polyhop.progress import track, working
from polyhop.types import Array, Matrix

PLENTY = 100
"""Labels per feature from which generalised cross-validation is as good as leave-one-out, and far cheaper."""
PATIENCE = 2
MAX_ITERATIONS = 1000
TRIAL_ITERATIONS = 40
"""Each fold starts from its fit at the strength before, and need only be close."""
RELATIVE_ALPHAS = np.logspace(2, -4, 7)
"""Strengths for L-BFGS to try, strongest first, as multiples of the features' scale."""


@dataclass(frozen=True)
class Head:
    """Weights fitted on all the training nodes, their strength, and their held-out scores."""

    linear: Linear
    alpha: float
    trial: Trial
    rivals: tuple[Marks, ...] = ()
    """The marks of every candidate that it was chosen from, its own included."""

    @property
    def loss(self) -> float:
        return self.trial.marks.loss


def choose(candidates: Iterable[Head], patience: float = np.inf) -> tuple[int, Head]:
    """The first candidate that is about as good as the best, with its position.

    It asks for no more once one is good enough, or `patience` in a row have brought no clear gain.
    """
    heads, position = [], 0
    for head in candidates:
        heads.append(head)
        if not (task := head.trial.task).can_judge:
            position = len(heads) // 2
            continue
        position = simplest([head.trial.marks for head in heads], task)
        if len(heads) - position > patience or head.loss < task.good_enough:
            break
    tried = (head.rivals or [head.trial.marks] for head in heads if task.can_judge)
    return position, replace(heads[position], rivals=tuple(chain.from_iterable(tried)))


@dataclass(frozen=True)
class Design:
    """The features H of a task's `scored_rows`, as the two products ``H @ W`` and ``H.T @ R``."""

    times: Callable[[Array], Array]
    transposed_times: Callable[[Array], Array]
    width: int

    @classmethod
    def of(cls, H: Matrix) -> Design:
        return cls(lambda W: product(H, W), lambda R: H.T @ R.astype(H.dtype), H.shape[1])


def fit_ridge(H: Matrix, task: Task, alpha: float | None) -> Head:
    """Ridge regression on the features `H` of the task's `scored_rows`, judged by leave-one-out."""
    n, (picked, weights) = len(task.train.rows), task.sample
    uniform = (task.fit_weights == 1).all()
    path = RidgePath(H[:n], task.train.codes, task.n_classes, None if uniform else task.fit_weights)
    if alpha is not None:
        alphas = [alpha]
    elif n >= PLENTY * H.shape[1] and not task.validation:
        alphas = [min(path.alphas, key=path.generalized_error)]
    else:
        alphas = list(path.alphas[::-2])

    def judge(strength: float) -> Head:
        linear = path.solve(strength)
        unseen = linear(H[n:]) if task.validation else None
        return Head(
            linear,
            float(strength),
            Trial(task, picked, weights, path.leave_one_out(strength, picked), unseen),
        )

    return judge(alphas[0]) if len(alphas) == 1 else choose(map(judge, alphas))[1]


def fit_iteratively(design: Design, task: Task, logistic: bool, alpha: float | None) -> Head:
    """Logistic or ridge regression by L-BFGS, judged by cross-validation."""
    n = len(task.train.rows)
    problem = _Regression(design, task, logistic)
    masks = task.folds()

    def along_path(alphas: Sequence[float]) -> Iterator[Head]:
        fits = [Linear(np.zeros((design.width, task.n_classes)), np.zeros(task.n_classes))] * len(masks)
        for strength in track(alphas, "Fitting"):
            fits = [problem.solve(strength, ~mask, start) for mask, start in zip(masks, fits, strict=True)]
            outputs = [problem.scores(fit.coef) for fit in fits]
            held = [scores[:n][mask] for scores, mask in zip(outputs, masks, strict=True)]
            unseen = np.mean([scores[n:] for scores in outputs], axis=0) if task.validation else None
            yield Head(fits[0], float(strength), Trial.of_folds(task, masks, held, unseen))

    heads = along_path(list(RELATIVE_ALPHAS * problem.scale) if alpha is None else [alpha])
    _, best = choose(heads, PATIENCE)
    with working("Fitting"):
        final = problem.solve(best.alpha, np.ones(n, bool), best.linear, final=True)
    return replace(best, linear=Linear(final.coef, -problem.mean @ final.coef))


class _Regression:
    """``sum_i w_i loss(y_i, (h_i - mean) W + b) + alpha |W|^2 / 2``: log loss, or half the squared error."""

    def __init__(self, design: Design, task: Task, logistic: bool) -> None:
        self.design, self.task, self.logistic = design, task, logistic
        self.n, self.n_scored = len(task.train.rows), len(task.scored_rows)
        shares = task.fit_weights / task.fit_weights.sum()
        self.mean = self._back(shares[:, None])[:, 0].astype(np.float64)
        # The total variance of the features, from their products with a few random directions.
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (design.width, 16))
        spread = shares @ np.square(self.scores(probes)[: self.n]).mean(axis=1)
        self.scale = float(spread * task.fit_weights.sum() / min(self.n, design.width)) or 1.0

    def scores(self, coef: Array) -> Array:
        """The evidence for each scored node: its prediction without the intercept."""
        return np.asarray(self.design.times(coef) - self.mean @ coef)

    def _back(self, residuals: Array) -> Array:
        return self.design.transposed_times(np.pad(residuals, ((0, self.n_scored - self.n), (0, 0))))

    def solve(self, alpha: float, mask: Array, start: Linear, final: bool = False) -> Linear:
        """Minimise over the training nodes under `mask`. The intercept applies to centred features."""
        from scipy.optimize import minimize

        weights, own = self.task.fit_weights * mask, (np.arange(self.n), self.task.train.codes)
        alpha *= weights.sum() / self.task.fit_weights.sum()  # so that a fold is shrunk as much as the whole
        shape = self.design.width + 1, self.task.n_classes
        # In these units the curvature is near 1, whatever the units of the features and weights.
        units = np.r_[np.full(shape[0] - 1, self.scale + alpha), weights.sum()][:, None] ** -0.5

        def objective(flat: Array) -> tuple[float, Array]:
            parameters = flat.reshape(shape) * units
            coef = parameters[:-1]
            scores = self.scores(coef)[: self.n] + parameters[-1]
            if self.logistic:
                loss = -weights @ np.log(np.maximum(softmax(scores)[own], 1e-300))
            scores[own] -= 1
            if not self.logistic:
                loss = weights @ np.square(scores).sum(axis=1) / 2
            scores *= weights[:, None]
            totals = scores.sum(axis=0)
            gradient = np.vstack([self._back(scores) - np.outer(self.mean, totals) + alpha * coef, totals])
            return loss + alpha * np.square(coef).sum() / 2, (gradient * units).ravel()

        first = np.vstack([start.coef, start.intercept]) / units
        limit, tolerance = (MAX_ITERATIONS, 1e-8) if final else (TRIAL_ITERATIONS, 1e-4)
        options = {"maxiter": limit, "ftol": tolerance, "gtol": 1e-5, "maxcor": 5}
        with serial_blas():
            result = minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=options)
        if final and result.status == 1:
            message = f"The fit did not converge in {MAX_ITERATIONS} iterations. A larger alpha would."
            warnings.warn(message, stacklevel=2)
        parameters = result.x.reshape(shape) * units
        return Linear(parameters[:-1], parameters[-1])
