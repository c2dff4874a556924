"""Held-out scores with the graph and without it, at every depth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import call

import numpy as np

from polyhop.diagnosis.problem import Hop, Problem
from polyhop.diagnosis.separation import Interval
from polyhop.diagnosis.verdict import Comparison, Scorer, compare, past_peak
from polyhop.diagnosis.witnesses import FOLDS, NARROW, Witnesses, side_by_side
from polyhop.kernels.threads import run_tasks
from polyhop.models.blas import serial_blas
from polyhop.progress import report, working
from polyhop.types import Array, Matrix

LABEL_DEPTH = 6
"""Neighbours' labels are read up to this many hops away."""
BATCH, BATCH_CELLS = 24, 1 << 26
"""Fits wait in batches, to run on several threads. These bound the hops that are held meanwhile."""
THREAD_CELLS = 1 << 16

Watcher = Callable[[int, Hop], None]


@dataclass(frozen=True)
class HeldOut:
    """The comparison by depth; the score of each hop of the features `alone`; and the depth from which
    that score is clearly past its peak, if there is one."""

    comparison: Comparison
    alone: list[Interval]
    costs_from: int | None


def hold_out(problem: Problem, depth: int, watch: Watcher) -> HeldOut:
    """Score a blend of everything within ``k`` hops, for each ``k`` up to `depth`.

    `watch` is shown each depth and hop of the features, on any thread, so that they are computed once.
    """
    with serial_blas():
        sources = Witnesses(problem)
        own, others = _feature_witnesses(problem, sources, depth, watch)
        with working("Reading neighbours' labels"):
            for direction in problem.directions:
                others[1] += [sources.of_degrees(direction), *sources.of_lengths(direction)]
                for hop, pair in enumerate(sources.of_labels(min(depth, LABEL_DEPTH), direction), 1):
                    others[hop].extend(pair)
        levels = [first + rest for first, rest in zip(own, others, strict=True)]
        blend = Blend([witness for level in levels for witness in level], sources)
        scorer = Scorer(sources.codes, problem.labels.counts)
        ends = np.cumsum([len(level) for level in levels])
        comparison = compare(scorer, [scorer.credits(blend.of(slice(end))) for end in ends])
        if problem.features is None:
            return HeldOut(comparison, [Interval()] * (depth + 1), None)
        starts = [0, *ends[:-1]]
        alone = [scorer.credits(blend.of(slice(at, at + len(own[k])))) for k, at in enumerate(starts)]
        return HeldOut(comparison, list(map(scorer.interval, alone)), past_peak(scorer, alone))


def _feature_witnesses(
    problem: Problem, sources: Witnesses, depth: int, watch: Watcher
) -> tuple[list[list[Array]], list[list[Array]]]:
    """By depth: the linear witnesses of the hop under the chosen operator and direction, and the others."""
    own: list[list[Array]] = [[] for _ in range(depth + 1)]
    others: list[list[Array]] = [[] for _ in range(depth + 1)]
    if (X := problem.features) is None:
        return own, others
    cells = len(problem.labels.rows) * X.shape[1]
    fits = _fits(problem, sources, depth, watch)
    while batch := list(islice(fits, min(max(BATCH_CELLS // cells, 1), BATCH))):
        tasks = [fit for _, _, fit in batch]
        results = run_tasks(call, tasks) if cells >= THREAD_CELLS else map(call, tasks)
        for (k, is_own, _), witnesses in zip(batch, results, strict=True):
            (own if is_own else others)[k] += witnesses or []
        report("Scoring each depth", batch[-1][0], depth + 1)
    report("Scoring each depth", depth + 1, depth + 1)
    others[0] += sources.wide + sources.of_lengths()
    return own, others


def _fits(
    problem: Problem, sources: Witnesses, depth: int, watch: Watcher
) -> Iterator[tuple[int, bool, Callable[[], list[Array] | None]]]:
    """Propagate, and yield the work on each hop: its depth, whether it is that hop's own, and a task."""
    X: Matrix = problem.features
    joint: list[Matrix] = []
    ways = problem.directions[: 2 if X.shape[1] <= NARROW else 1]  # Wide features go one hop the other way.
    walks = zip(*(problem.hops(X, depth, direction) for direction in ways), strict=True)
    for k, hops in enumerate(walks):
        blocks, means = [hop.rows for hop in (hops if k else hops[:1])], []
        if k == 1:  # Neighbours without the node's own features, which may cancel theirs.
            wanted = problem.directions[len(ways) if problem.operator == "rw" else 0 :]
            means = [problem.neighbor_mean(X, direction) for direction in wanted]
        yield k, True, partial(sources.of_features, blocks[0])
        yield k, False, partial(watch, k, hops[0])
        for block in blocks[1:] + means:
            yield k, False, partial(sources.of_features, block)
        if k == 0:  # A strong model without the graph keeps the graph from taking undue credit.
            yield k, False, partial(sources.of_bands, blocks[0])
        if (len(joint) + len(blocks)) * X.shape[1] <= NARROW and k <= LABEL_DEPTH:
            joint += means or blocks
            if k:
                yield k, False, partial(sources.of_features, side_by_side(joint))


class Blend:
    """Non-negative least squares over witnesses. Each fold is blended with weights from the other folds.

    A negative weight could only exploit the slight anti-correlation of leave-one-out scores with the label.
    """

    def __init__(self, witnesses: list[Array], sources: Witnesses) -> None:
        self._shape = sources.targets.shape
        self._members = [np.flatnonzero(sources.folds == fold) for fold in range(FOLDS)]
        self._stacks = [np.array([witness[rows] for witness in witnesses]) for rows in self._members]
        grams = np.zeros((FOLDS, len(witnesses) + 1, len(witnesses) + 1))
        for gram, rows, stack in zip(grams, self._members, self._stacks, strict=True):
            flat = np.vstack([stack.reshape(len(stack), -1), sources.targets[rows].ravel()])
            flat *= np.repeat(np.sqrt(sources.weights[rows]), self._shape[1])
            gram[:] = flat @ flat.T
        # Summed afresh: the total less one fold can cancel to a matrix that is not positive.
        self._grams = [np.delete(grams, fold, axis=0).sum(axis=0) for fold in range(FOLDS)]

    def of(self, part: slice) -> Array:
        """The held-out blend of a range of the witnesses."""
        from scipy.optimize import nnls

        lifts = np.zeros(self._shape)
        for gram, rows, stack in zip(self._grams, self._members, self._stacks, strict=True):
            square, right = gram[:-1, :-1][part, part], gram[:-1, -1][part]
            if not len(right):
                break
            norms = np.sqrt(square.diagonal().clip(1e-30))
            root = np.linalg.cholesky(square / np.outer(norms, norms) + 1e-3 * np.eye(len(right)))
            weights = nnls(root.T, np.linalg.solve(root, right / norms), maxiter=30 * len(right))[0] / norms
            lifts[rows] = np.tensordot(weights.astype(stack.dtype), stack[part], 1)
        return lifts
