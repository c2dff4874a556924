"""Signal and noise by simulation, for the operators and depths that have no closed form.

Only the graph is drawn. The rows without feature noise come from propagating the class centers. The feature
noise adds its covariance, times the squared length of a row of the polynomial, which random signs measure.
So the cost does not grow with the number of features.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.checks import check_memory
from polyhop.csbm.sampler import check_size, draw_graph
from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.progress import track
from polyhop.propagation import hops
from polyhop.theory.estimates import Folds, class_means
from polyhop.theory.result import Moments, Propagation
from polyhop.types import Array

MAX_FOLDS = 20
"""The jackknife leaves out one graph at a time, or one of this many folds of them."""
PROBES = 8
"""Columns of random signs."""
SMALL = 1 << 23
"""Covariances by class are kept at once if they take fewer values than this, and otherwise on demand."""


@dataclass(frozen=True, eq=False)
class Simulation:
    """One set of graphs, and the `propagations` on each: a single one, or rising powers of one operator."""

    csbm: CSBM
    propagations: list[Propagation]
    graphs: int
    seed: int

    def moments(self) -> list[Moments]:
        """A result for each propagation."""
        results = self._detailed if self._values(detail=True) <= SMALL else self._run(detail=False)
        return [
            folds.moments(self.propagations[index], self.graphs, partial(self._class_weights, index))
            for index, folds in enumerate(results)
        ]

    def _class_weights(self, index: int) -> tuple[Array, Array]:
        return self._detailed[index].class_weights()

    @cached_property
    def _detailed(self) -> list[Folds]:
        return self._run(detail=True)

    @property
    def _noises(self) -> int:
        """The noise covariances to tell apart: one, if the classes share it."""
        csbm = self.csbm
        return csbm.n_classes if np.ndim(csbm.sigma) or np.ndim(csbm.covariance) == 3 else 1

    def _values(self, detail: bool) -> float:
        rank, classes = min(self.csbm.centers.shape), self.csbm.n_classes
        per_fold = classes * (rank + self._noises) + classes**detail * rank**2
        return float(per_fold * min(self.graphs, MAX_FOLDS) * len(self.propagations))

    def _run(self, detail: bool) -> list[Folds]:
        csbm, noises = self.csbm, self._noises
        rank, probes, count = min(csbm.centers.shape), math.ceil(PROBES / noises), min(self.graphs, MAX_FOLDS)
        tracked = 0 if csbm.weights.equal else len(self.propagations)
        check_size(csbm, 40 * (rank + noises * probes) + 8 * rank * tracked + 96, bytes_per_edge=8)
        check_memory(
            16 * self._values(detail), "Keeping the simulated moments", "Use fewer classes or depths."
        )

        labels = np.repeat(np.arange(csbm.n_classes), csbm.sizes)
        narrow = rank < csbm.n_classes
        mixes, basis = (csbm.centers, np.eye(rank)) if narrow else (np.eye(rank), csbm.centers)
        X = np.pad(mixes[labels], ((0, 0), (0, noises * probes)))
        own_probes = rank + (labels % noises)[:, None] * probes + np.arange(probes)
        fold_of = np.arange(self.graphs) % count
        parts = 1 / np.bincount(fold_of)[fold_of]

        results: list[Folds] = []
        node_means = np.zeros((tracked, csbm.n_nodes, rank))
        for number in track(range(self.graphs), "Sampling graphs"):
            seed = np.random.SeedSequence([self.seed, number])
            signs = 2.0 * np.random.default_rng(seed).integers(2, size=own_probes.shape, dtype=np.int8) - 1
            np.put_along_axis(X, own_probes, signs, axis=1)
            for index, rows in enumerate(self._filtered(draw_graph(csbm, seed), X)):
                check_squares(rows)
                if not number:
                    origin = class_means(csbm, rows[:, :rank])
                    results.append(Folds.empty(csbm, basis, origin, count, noises, detail))
                clean = rows[:, :rank] - results[index].origin[labels]
                signed = rows[:, rank:].reshape(-1, noises, probes)
                lengths = np.einsum("inp,inp->in", signed, signed) / probes
                results[index].add(fold_of[number], parts[number], clean, lengths)
                if tracked:
                    node_means[index] += clean * (parts[number] / count)
        for index, means in enumerate(node_means):
            steady = means.T @ means / csbm.n_nodes
            results[index] = replace(results[index], steady=steady, leak=float(parts @ parts) / count**2)
        return results

    def _filtered(self, graph: Graph, X: Array) -> Iterable[Array]:
        *others, last = self.propagations
        if not others:
            return [last.apply(graph, X)]
        depths = {propagation.depth for propagation in self.propagations}
        powers = hops(graph, X, last.depth, last.operator, self_loops=last.self_loops)
        return (rows for depth, rows in enumerate(powers) if depth in depths)


def check_squares(rows: Array) -> None:
    """Refuse rows whose fourth powers would overflow."""
    if not max(rows.max(), -rows.min()) < 1e70:
        raise InputError("The propagated features are too large to square. Use a smaller depth.")
