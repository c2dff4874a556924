"""What each hop says about a node's class, without that node's own label.

A *witness* is an array with a row per scored node and a column per class: how far one source of evidence
moves the probability of the class from its share of the labels.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from polyhop.diagnosis.problem import Problem
from polyhop.diagnosis.sampling import ranks_within_class
from polyhop.models.calibration import softmax
from polyhop.models.heads import Design, fit_iteratively
from polyhop.models.labels import stratified_sample
from polyhop.models.ridge import RidgePath
from polyhop.models.selection import Examples, Task
from polyhop.types import Array, Matrix

FOLDS = 8
MAX_SCORED = 16_000
MAX_SCORED_CELLS = 1 << 21
TUNING_ROWS = 1500
"""Rows on which the strength of a ridge is chosen."""
FAINT = 1e-4
"""Votes this close to the class shares may be rounding, which depends on a node's position."""
BANDS = 8
NARROW = 256
"""The most columns for the fits that go beyond ridge regression on one hop."""


class Witnesses:
    """The sources of evidence on a sample of the labeled nodes, which is all of them unless they are many.

    Attributes
    ----------
    scored : array
        Positions among the labeled nodes.
    codes, weights, folds : array
        For each scored node: its class, how many labeled nodes it stands for, and its fold.
    targets : array, (scored, classes)
        Class indicators less the class shares: what a perfect witness would say.
    wide : list
        The witness of the whole features, cross-validated, if the hops use only a sketch of them.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._all_codes, counts = problem, problem.codes, problem.labels.counts
        if problem.wide is None:
            size = min(MAX_SCORED, MAX_SCORED_CELLS // len(counts))
            self.scored, self.wide = stratified_sample(self._all_codes, size, problem.seed)[0], []
        else:
            rows = problem.labels.rows
            task = Task(Examples(rows, self._all_codes, np.ones(len(rows))), None, np.ones(len(counts)))
            trial = fit_iteratively(Design.of(problem.wide[rows]), task, logistic=False, alpha=None).trial
            self.scored, self.wide = trial.picked, [trial.scores.astype(np.float32)]
        self.codes = self._all_codes[self.scored]
        self.weights = counts[self.codes] / np.bincount(self.codes)[self.codes]
        self._prior = counts / counts.sum()
        self.targets = (self.codes[:, None] == np.arange(len(counts))) - self._prior
        random = np.random.default_rng(problem.seed)
        self.folds = (ranks_within_class(self.codes, random) + np.cumsum(counts)[self.codes]) % FOLDS
        self._tuning = np.sort(random.permutation(len(self.codes))[:TUNING_ROWS])

    def ridge(self, rows: Matrix) -> Array:
        """Leave-one-out ridge regression on `rows`, which has a row for every labeled node."""
        return self._left_out(RidgePath(rows, self._all_codes, self.targets.shape[1]), self.scored)

    def of_features(self, rows: Matrix) -> list[Array]:
        """Ridge regression and, as it never picks a class that lies between others, discriminant analysis."""
        if self.targets.shape[1] == 2 or rows.shape[1] > NARROW:
            return [self.ridge(rows)]
        return [self.ridge(rows), self._discriminant(side_by_side([rows[self.scored]]).astype(np.float64))]

    def of_bands(self, rows: Matrix) -> list[Array]:
        """For a few features, a fit that need not rise or fall steadily with each."""
        if sp.issparse(rows) or rows.shape[1] * (BANDS - 1) > NARROW:
            return []
        return [self.ridge(np.hstack([_steps(column) for column in rows.T], dtype=np.float32))]

    def of_lengths(self, direction: str | None = None) -> list[Array]:
        """The number of distinct words, which the encoding hides: a node's own, or its neighbours' mean."""
        problem = self._problem
        X: Matrix = problem.features if problem.wide is None else problem.wide
        if not sp.issparse(X):
            return []
        lengths = np.diff(X.indptr).astype(np.float64)
        found = problem.neighbor_mean(lengths, direction) if direction else lengths[problem.labels.rows]
        return [self._of_sizes([found])]

    def of_degrees(self, direction: str) -> Array:
        """What a node's number of neighbours, and the weight of its edges, say."""
        graph, rows = self._problem.graph, self._problem.labels.rows
        A = graph.operator("raw", None, direction, np.float64).take(rows)
        weights = [A @ np.ones(graph.n_nodes)] if graph.weighted else []
        return self._of_sizes([np.diff(A.matrix.indptr), *weights])

    def _of_sizes(self, sizes: list[Array]) -> Array:
        columns = []
        for size in sizes:
            logs = np.log(size + (np.median(size) or 1)).round(9)
            columns += [(logs - logs[0]) / (logs.std() + 1e-3), _steps(logs)]
        return self.ridge(np.column_stack(columns))

    def of_labels(self, depth: int, direction: str) -> Iterator[tuple[Array, Array]]:
        """For each hop from 1, the labels found there: as plain votes, and with a learned meaning.

        The second reads a graph whose edges join different classes. The labels of a node's whole fold are
        hidden from it, so its own cannot come back along a walk.
        """
        graph, labels = self._problem.graph, self._problem.labels
        S, nodes = graph.operator("rw", None, direction), labels.rows[self.scored]
        votes = np.zeros((depth, *self.targets.shape), np.float32)
        masses = np.zeros((depth, len(nodes), 1), np.float32)
        passes = int(
            np.clip(np.ceil(FOLDS / self.weights.min()), 2, FOLDS)
        )  # Each hides about one label in FOLDS.
        for part in range(passes):
            hidden = self.folds % passes == part
            shown = np.setdiff1d(labels.rows, nodes[hidden], assume_unique=True)
            shares = np.bincount(labels.codes[shown], minlength=len(labels.classes)) / len(shown)
            spread = np.zeros((graph.n_nodes, len(shares)), np.float32)
            spread[shown, labels.codes[shown]] = 1
            for hop in range(depth):
                spread = (S.take(nodes[hidden]) if hop == depth - 1 else S) @ spread
                found = spread if hop == depth - 1 else spread[nodes[hidden]]
                masses[hop, hidden] = found.sum(axis=1, keepdims=True)
                votes[hop, hidden] = found - masses[hop, hidden] * shares
        for vote, mass in zip(votes, masses, strict=True):
            vote[abs(vote) < FAINT * mass] = 0
            vote /= mass + (np.median(mass[mass > 0]) if mass.any() else 1)  # A few votes say less than many.
            path = RidgePath(vote, self.codes, vote.shape[1], self.weights)
            yield vote, self._left_out(path, np.arange(len(vote)))

    def _discriminant(self, X: Array) -> Array:
        """Linear discriminant analysis, with each fold predicted from the others."""
        X, members = X - X.mean(axis=0), self.targets + self._prior
        counts, sums, squares = members.sum(axis=0).round(), members.T @ X, X.T @ X
        lifts = np.empty(self.targets.shape, np.float32)
        for held in (self.folds == fold for fold in range(FOLDS)):
            part, inside = X[held], members[held]
            sizes = counts - inside.sum(axis=0).round()
            means = (sums - inside.T @ part) / sizes.clip(1)[:, None]
            freedom = max(sizes.sum() - np.count_nonzero(sizes), 1)
            covariance = (squares - part.T @ part - (means.T * sizes) @ means) / freedom
            covariance += (max(covariance.trace(), 0) / freedom + 1e-6) * np.eye(len(covariance))
            slopes = np.linalg.solve(covariance, means.T)
            offsets = np.where(sizes > 0, np.log(self._prior) - (means.T * slopes).sum(axis=0) / 2, -np.inf)
            lifts[held] = softmax(part @ slopes, offsets) - self._prior
        return lifts

    def _left_out(self, path: RidgePath, rows: Array) -> Array:
        """The evidence for `rows`, at the strength whose evidence lines up best with the targets."""
        tuning = rows if len(rows) <= TUNING_ROWS else rows[self._tuning]
        targets = self.targets[self._tuning]

        def agreement(alpha: float) -> float:
            evidence = path.leave_one_out(alpha, tuning)
            return float(np.vdot(evidence, targets) / (np.linalg.norm(evidence) + 1e-300))

        evidence = path.leave_one_out(max(path.alphas, key=agreement), rows).astype(np.float32)
        # Leave-one-out cancels a row's own label only to rounding, and the blend would magnify what is left.
        return np.where(abs(evidence) < 1e-6, 0, evidence)


def _steps(values: Array) -> Array:
    """Whether each value lies above each of a few quantiles."""
    return np.asarray(values[:, None] > np.quantile(values, np.arange(1, BANDS) / BANDS))


def side_by_side(blocks: list[Matrix]) -> Array:
    """The blocks as one array, each scaled to a spread of 1."""
    arrays = [block.toarray() if sp.issparse(block) else block for block in blocks]
    return np.hstack([array / (np.sqrt(array.var(axis=0).mean()) or 1) for array in arrays])
