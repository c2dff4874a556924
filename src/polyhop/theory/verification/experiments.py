"""The simulations behind the checks. They measure, and judge nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.recipes import partners
from polyhop.csbm.sampler import draws
from polyhop.graph import Graph
from polyhop.theory.asymptotic import Limit, limit
from polyhop.theory.estimates import class_means
from polyhop.theory.interface import moments
from polyhop.theory.result import Moments
from polyhop.theory.simulation import check_squares
from polyhop.theory.verification.readings import Reading, shift_draws, shift_sq
from polyhop.types import Array

Step = Callable[[Graph, Array], Array]
POWER_STEPS = 8


@dataclass(frozen=True, eq=False)
class Case:
    """One model and depth, with its `exact` moments and their `limit`."""

    exact: Moments

    @cached_property
    def limit(self) -> Limit:
        return limit(self.exact.csbm, self.exact.depth)

    @property
    def nu(self) -> float:
        return self.exact.csbm.nu


@dataclass(frozen=True, eq=False)
class Trial(Case):
    """Samples of ``A^k X``.

    Attributes
    ----------
    direction : (d,) array
        A unit vector along the line through the two closest centers.
    reading : Reading
        In each graph, the distance between those two classes' means along `direction`, and the mean squared
        distance of a row from its exact center, both without the shared shift.
    clean_sq : (graphs,) array
        That mean squared distance for features without noise. Empty unless asked for.
    centers : (L, d) array
        The class means, averaged over the graphs.
    deviations : (n,) array
        In the first graph, each row minus its class's mean, along `direction`, over ``nu^(k - 1/2)``.
    drawn : (L, d) array
        The class means of that graph's features.
    """

    direction: Array
    reading: Reading
    clean_sq: Array
    centers: Array
    deviations: Array
    drawn: Array


@dataclass(frozen=True, eq=False)
class Powers(Case):
    """Measurements of the matrix ``A^k`` itself, for a small model. Norms are operator norms.

    Attributes
    ----------
    diagonal_effect : float
        ``|(E A)^k - P^k|``, where ``P`` is ``E A`` with its diagonal filled in.
    rows : (graphs, L + 1) array
        The row of ``A^k`` that should be the longest, averaged over exchangeable nodes. Its entries in each
        class are merged into one of the same length, and that on the diagonal comes last.
    """

    diagonal_effect: float
    rows: Array


def run_trials(
    csbm: CSBM, depth: int, step: Step, graphs: int, seed: Sequence[int], split: bool = False
) -> list[Trial]:
    """A trial for each depth from 1 to `depth`, all on the same samples."""
    samples = draws(csbm, graphs, seed)
    theory = [moments(csbm, k, "exact") for k in range(1, depth + 1)]
    means, drawn = np.empty((depth, graphs, *csbm.centers.shape)), np.empty((graphs, *csbm.centers.shape))
    squares, clean = np.empty((depth, graphs)), np.empty((depth, graphs * split))
    first: list[Array] = []
    for graph, data in enumerate(samples):
        hops, drawn[graph] = (
            list(_hops(step, data.graph, data.features, depth)),
            class_means(csbm, data.features),
        )
        means[:, graph] = [class_means(csbm, hop) for hop in hops]
        squares[:, graph], first = list(map(_spread, theory, hops)), first or hops
        if split:
            clean[:, graph] = list(
                map(_spread, theory, _hops(step, data.graph, csbm.centers[data.labels], depth))
            )

    trials = []
    for index, exact in enumerate(theory):
        counts = np.asarray(exact.walk_counts)
        apart = exact.signals + np.diag(np.full(csbm.n_classes, np.inf))
        one, other = np.unravel_index(apart.argmin(), apart.shape)
        line = exact.centers[one] - exact.centers[other] if exact.signal else np.eye(csbm.n_features)[0]
        direction = line / np.linalg.norm(line)
        unshifted = means[index] - counts @ (drawn - csbm.centers)
        signal = (unshifted[:, one] - unshifted[:, other]) @ direction
        rest = squares[index] - shift_sq(csbm, counts, drawn - csbm.centers)
        reading = Reading(csbm.nu, signal, rest, shift_draws(csbm, counts))
        residuals = first[index] - np.repeat(means[index, 0], csbm.sizes, axis=0)
        deviations = residuals @ direction / csbm.nu ** (exact.depth - 0.5)
        centers = means[index].mean(axis=0)
        trials.append(Trial(exact, direction, reading, clean[index], centers, deviations, drawn[0]))
    return trials


def measure_powers(csbm: CSBM, depth: int, step: Step, graphs: int, seed: Sequence[int]) -> list[Powers]:
    """Form ``A^k`` for each depth from 1 to `depth`, by propagating the identity matrix."""
    members = np.repeat(np.eye(csbm.n_classes), csbm.sizes, axis=0)
    filled = members @ csbm.connectivity @ members.T
    mean = filled - np.diag(filled.diagonal())
    theory = [moments(csbm, k, "exact") for k in range(1, depth + 1)]
    longest = [np.asarray(exact.feature_weights).sum(axis=1).argmax() for exact in theory]
    rows = np.empty((depth, graphs, csbm.n_classes + 1))
    for graph, data in enumerate(draws(csbm, graphs, seed)):
        for index, power in enumerate(_hops(step, data.graph, np.eye(csbm.n_nodes), depth)):
            label = longest[index]
            own = data.labels == label
            closed, counts = power.diagonal()[own].mean(), power[own].mean(axis=0) @ members
            counts[label] -= closed
            rows[index, graph] = *counts / np.sqrt(partners(csbm.sizes)[label]), closed
    gaps = [np.linalg.matrix_power(mean, k) - np.linalg.matrix_power(filled, k) for k in range(1, depth + 1)]
    effects = [np.abs(np.linalg.eigvalsh(gap)).max() for gap in gaps]
    return list(map(Powers, theory, effects, rows))


def power_distances(csbm: CSBM, depth: int, step: Step, graphs: int, seed: Sequence[int]) -> Array:
    """``|A^k - (E A)^k|`` by depth and graph, by the power method. Column ``k - 1`` serves depth `k`."""
    labels, norms = np.repeat(np.arange(csbm.n_classes), csbm.sizes), np.empty((depth, graphs))

    def mean_step(_: Graph, X: Array) -> Array:
        totals = (csbm.connectivity * csbm.sizes) @ class_means(csbm, X)
        return np.asarray(totals[labels] - csbm.connectivity.diagonal()[labels, None] * X)

    for graph, data in enumerate(draws(csbm, graphs, seed)):
        # Past depth 1, the largest direction is partly that of the mean graph, which is positive.
        X = np.random.default_rng([*seed, graph]).normal(1, 1, (csbm.n_nodes, depth))
        for _ in range(POWER_STEPS):
            both = zip(*(_hops(hop, data.graph, X, depth) for hop in (step, mean_step)), strict=True)
            X = np.column_stack([own[:, k] - mean[:, k] for k, (own, mean) in enumerate(both)])
            norms[:, graph] = np.linalg.norm(X, axis=0)
            X /= norms[:, graph].clip(1e-300)
    return norms


def noise_moments(csbm: CSBM, orders: Sequence[int], seed: Sequence[int]) -> Array:
    """``(E|Z|^r)^(1/r)`` of the sampled noise for each order `r`, over its largest standard deviation."""
    (data,) = draws(csbm, 1, seed)
    noise = np.abs(data.features - csbm.centers[data.labels]) / (np.sqrt(csbm.variances.max()) or 1)
    return np.array([np.mean(noise**order, axis=0).max() ** (1 / order) for order in orders])


def _hops(step: Step, graph: Graph, rows: Array, depth: int) -> Iterator[Array]:
    for _ in range(depth):
        rows = np.asarray(step(graph, rows), float)
        check_squares(rows)
        yield rows


def _spread(exact: Moments, rows: Array) -> float:
    return float(np.square(rows - np.repeat(exact.centers, exact.csbm.sizes, axis=0)).sum() / len(rows))
