"""Kernel regression on a weighted sum of sources, for every fold at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import cho_solve, lapack

from polyhop.kernels.csr import CSR
from polyhop.kernels.threads import run_tasks
from polyhop.models.auto.kernels import Kernel, Source
from polyhop.models.auto.tuning import CONSTANT, cholesky, weigh
from polyhop.models.blas import inner, over_blocks, product
from polyhop.models.folds import FOLDS, Folds, Split, stratified_sample, stream
from polyhop.types import Array

EXACT = 1000
"""Up to this many labels, every pair is compared. Beyond, a sample of `SAMPLE` weighs the sources, and a
radial kernel compares nodes with `LANDMARKS` of the labeled ones."""
SAMPLE, LANDMARKS = 900, 512
IDLE, MANY = (0.003, 0.01, 0.04), 20_000
"""The share of the signal below which a source is dropped: a linear one, a radial one, which costs more, and
a radial one among `MANY` labels."""
SCALE_ROWS = 1000
"""Rows from which the centre and scale of a wide source are found. Others take ten times as many."""
STEPS, TOLERANCE = 40, 1e-3


@dataclass(frozen=True)
class Variances:
    """The weight of each source's kernel, and of the noise: one for each fold."""

    sources: dict[str, Array]
    noise: Array


@dataclass(frozen=True)
class Term:
    """A row of `coef` for each column of a source, or each landmark; a column for each fold and output."""

    kernel: Kernel
    coef: Array


@dataclass(frozen=True)
class Solution:
    """A term for each source, and an intercept."""

    terms: dict[str, Term]
    intercept: Array

    def scores(self, sources: Mapping[str, Source]) -> Iterator[tuple[str, Array]]:
        """What each source adds to the score of every node."""
        return ((name, term.kernel.scores(sources[name], term.coef)) for name, term in self.terms.items())


class Regression:
    """The `sources` of one graph, as its labels see them."""

    def __init__(self, sources: Mapping[str, Source], folds: Folds, seed: int) -> None:
        self.sources, self.folds, self.seed, rows = sources, folds, seed, folds.target.rows
        self.exact = len(rows) <= EXACT
        self.anchors = rows if self.exact else np.sort(stream(seed, 3).choice(rows, LANDMARKS, False))
        self._kernel, self._gram = cache(self._find_kernel), cache(self._find_gram)

    def _find_kernel(self, name: str) -> Kernel | None:
        source, rows = self.sources[name], self.folds.target.rows
        step = 1 + len(rows) // (SCALE_ROWS if source.wide else 10 * SCALE_ROWS)
        return Kernel.of(source, self.anchors if source.radial else rows[::step])

    def _kernels(self, names: Mapping[str, object]) -> dict[str, Kernel]:
        return {name: kernel for name in names if (kernel := self._kernel(name))}

    def _find_gram(self, name: str) -> Array:
        kernel, source = self._kernels({name: 0})[name], self.sources[name]
        return kernel.among_landmarks() if source.radial else kernel.gram(source, self.anchors)

    def weigh(self, adjacency: CSR) -> tuple[Variances, float]:
        """The weights that give the best held-out scores, without idle sources; and the scores' sharpness."""
        kernels, folds = self._kernels(self.sources), self.folds
        if not kernels:
            return Variances({}, np.ones(len(folds), np.float32)), 1
        priors = np.array([self.sources[name].prior for name in kernels])
        linked = np.array([self.sources[name].linked for name in kernels])
        if self.exact:
            weights, sharpness = weigh(
                np.stack(run_tasks(self._gram, list(kernels))), priors, linked, folds, by_group=True
            )
        else:
            sample = folds.target.take(picked := self._sample(adjacency))

            def gram(name: str) -> Array:
                source, kernel = self.sources[name], kernels[name]
                if not source.radial:
                    return kernel.gram(source, sample.rows)
                columns = kernel.columns(source, sample.rows) @ _whitening(self._gram(name))
                return np.asarray(columns @ columns.T)

            uneven = folds.timed or folds.patches is not None
            dealt = folds.take(picked) if uneven else Split(FOLDS, FOLDS, self.seed).deal(sample)
            weights, sharpness = weigh(
                np.stack(run_tasks(gram, list(kernels))), priors, linked, dealt, by_group=False
            )
            weights = np.tile(weights[-1], (len(folds), 1))
        shares, kept = (weights[:, :-1] / weights[:, :-1].sum(axis=1, keepdims=True)), {}
        for name, weight, share in zip(kernels, weights.T, shares.T, strict=False):
            # A sample cannot speak for a wide source, whose columns may each be too rare to show in it.
            if share[-1] > IDLE[self.sources[name].radial * (1 + (len(folds.target) > MANY))] or (
                self.sources[name].wide and not self.exact
            ):
                kept[name] = weight
        return Variances(kept, weights[:, -1]), sharpness

    def _sample(self, adjacency: CSR) -> Array:
        """Positions among the labels: half at random, and half met by short walks from those.

        In a large graph, random labels lie so far apart that they say nothing about links.
        """
        target, random = self.folds.target, stream(self.seed, 4)
        position = np.full(target.n_nodes, -1)
        position[target.rows] = np.arange(len(target))
        position[self.anchors] = -1  # A radial kernel fits its landmarks better than other nodes.
        found = [stratified_sample(target, SAMPLE // 2, self.seed)[0]]
        at = np.tile(target.rows[found[0]], 4)
        for _ in range(12 if len(adjacency.indices) else 0):
            first, degree = adjacency.indptr[at], adjacency.indptr[at + 1] - adjacency.indptr[at]
            at = adjacency.indices[(first + random.integers(degree.clip(1)))[degree > 0]]
            found.append(random.permutation(position[at]))
        every = np.concatenate([*found, random.permutation(len(target))[: 2 * SAMPLE]])
        every = every[every >= 0]
        return np.sort(every[np.sort(np.unique(every, return_index=True)[1])][:SAMPLE])

    def solve(self, variances: Variances, residuals: Array) -> Solution:
        """Fit `residuals`, (labels, folds, outputs), which are zero where a fold hides the label."""
        kernels = self._kernels(variances.sources)
        if self.exact:
            duals, terms = self._solve_exactly(kernels, variances, residuals), dict[str, Array]()
        else:
            duals, terms = self._solve_iteratively(kernels, variances, residuals)
        flat, rows = duals.reshape(len(duals), -1), self.folds.target.rows
        for name, kernel in kernels.items():
            source, weights = self.sources[name], variances.sources[name].repeat(duals.shape[2])
            if name in terms:
                continue
            if source.wide:
                terms[name] = source.restricted(rows)[1](flat * weights * kernel.scale)
            else:
                terms[name] = (flat if source.radial else kernel.columns(source, rows).T @ flat) * weights
        intercept = terms.get("", CONSTANT * flat.sum(axis=0)).ravel()
        return Solution({name: Term(kernels[name], terms[name]) for name in kernels}, intercept)

    def _solve_exactly(self, kernels: dict[str, Kernel], variances: Variances, residuals: Array) -> Array:
        size, duals = len(residuals), np.zeros_like(residuals)
        weights = np.array([*(variances.sources[name] for name in kernels), variances.noise]).T
        grams = np.reshape(run_tasks(self._gram, list(kernels)), (len(kernels), size * size)).astype(
            np.float32, copy=False
        )
        distinct, which = np.unique(weights, axis=0, return_inverse=True)
        for index, (*shares, noise) in enumerate(distinct):
            K = (np.array(shares, np.float32) @ grams).reshape(size, size) + np.float32(CONSTANT)
            K.flat[:: size + 1] += noise
            for fold in np.flatnonzero(which == index):
                if len(shown := np.flatnonzero(self.folds.shown[:, fold])):
                    factor = cholesky(K[shown][:, shown])
                    duals[shown, fold] = cho_solve((factor, True), residuals[shown, fold], check_finite=False)
        return duals

    def _solve_iteratively(
        self, kernels: dict[str, Kernel], variances: Variances, residuals: Array
    ) -> tuple[Array, dict[str, Array]]:
        """Conjugate gradients over the wide sources, preconditioned by an exact solve of all the others."""
        rows, shown, shape = self.folds.target.rows, self.folds.shown[:, :, None], residuals.shape
        weight = {name: variances.sources[name][-1] for name in kernels}
        radial = [name for name in kernels if self.sources[name].radial]
        wide = [name for name in kernels if self.sources[name].wide]
        linear = [name for name in kernels if name not in radial + wide]
        whitening = (
            _whitening(np.sum([weight[n] * self._gram(n) for n in radial], axis=0))
            if radial
            else np.empty((0, 0), "f4")
        )
        ends = np.cumsum([1, len(whitening), *(len(kernels[name].center) for name in linear)])
        F = np.full((len(rows), ends[-1]), CONSTANT**0.5, np.float32)

        def fill(part: slice) -> None:
            def columns(name: str, power: float) -> Array:
                return np.asarray(
                    kernels[name].columns(self.sources[name], rows[part]) * weight[name] ** power
                )

            if radial:
                F[part, 1 : ends[1]] = sum(columns(name, 1) for name in radial) @ whitening
            for name, start, stop in zip(linear, ends[1:], ends[2:], strict=False):
                F[part, start:stop] = columns(name, 0.5)

        over_blocks(fill, len(rows), 256)
        missed = sum(weight[name] for name in radial) - np.square(F[:2000, 1 : ends[1]]).sum(axis=1).mean()
        others = np.float32(sum(weight[name] for name in wide))
        diagonal = np.float32(variances.noise[-1] + max(missed, 0) + others)
        by_fold = run_tasks(lambda k: (part := F[self.folds.fold == k]).T @ part, range(shape[1] - 1))
        total = np.sum(by_fold, axis=0) + np.diag(np.full(F.shape[1], diagonal))

        def factor(fold: int) -> Array:
            hidden = np.unique(self.folds.fold[~self.folds.shown[:, fold]])
            if len(hidden) < 2:
                return cholesky(total - by_fold[hidden[0]] if len(hidden) else total)
            visible = np.unique(self.folds.fold[self.folds.shown[:, fold]])
            return cholesky(sum((by_fold[k] for k in visible), np.diag(np.full(F.shape[1], diagonal))))

        factors = run_tasks(factor, range(shape[1]))
        products = [(weight[n] * kernels[n].scale[0] ** 2, *self.sources[n].restricted(rows)) for n in wide]

        def precondition(R: Array) -> tuple[Array, Array]:
            """``(F F' + diagonal)^-1 R``, and F' times that."""
            right = inner(F, R.reshape(len(R), -1)).reshape(-1, *shape[1:]).astype(np.float32)
            solved = [cho_solve((L, True), right[:, k], check_finite=False) for k, L in enumerate(factors)]
            coef = np.stack(solved, axis=1, dtype=np.float32)
            return (R - product(F, coef.reshape(len(coef), -1)).reshape(shape)) * shown / diagonal, coef

        left, duals = residuals.copy(), np.zeros_like(residuals)
        step, coef_step = precondition(left)
        image, coef, size = (
            left.copy(),
            np.zeros_like(coef_step),
            np.einsum("ifc,ifc->fc", left, step) + 1e-30,
        )
        goal = TOLERANCE * size.sum(axis=1) + 1e-20
        for _ in range(STEPS if wide else 0):
            flat = step.reshape(len(step), -1)
            moved = np.reshape(sum(scale * forth(back(flat)) for scale, forth, back in products), shape)
            moved = moved * shown + image - others * step
            # A fold stops by itself, so that no label that it hides has a say.
            length = (
                (size.sum(axis=1) > goal)[:, None] * size / (np.einsum("ifc,ifc->fc", step, moved) + 1e-30)
            )
            duals, coef, left = duals + length * step, coef + length * coef_step, left - length * moved
            fresh, fresh_coef = precondition(left)
            size, before = np.einsum("ifc,ifc->fc", left, fresh) + 1e-30, size
            if (size.sum(axis=1) <= goal).all():
                break
            turn = size / before
            step, coef_step, image = fresh + turn * step, fresh_coef + turn * coef_step, left + turn * image
        intercept, curved, *straight, _ = np.split((coef if wide else coef_step).reshape(len(coef), -1), ends)
        terms = {name: weight[name] ** 0.5 * part for name, part in zip(linear, straight, strict=True)}
        return duals, terms | {name: weight[name] * whitening @ curved for name in radial} | {
            "": intercept * CONSTANT**0.5
        }


def _whitening(gram: Array) -> Array:
    """Turns likenesses to the landmarks into columns whose inner products stand in for the kernel."""
    factor = cholesky(gram + np.diag(1e-3 * gram.diagonal()))
    return np.asarray(lapack.strtri(factor, lower=True)[0].T)
