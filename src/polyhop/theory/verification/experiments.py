"""The simulations behind the checks. They measure, and judge nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from polyhop.csbm import CSBM
from polyhop.graph import Graph
from polyhop.theory.asymptotic import Limit, limit
from polyhop.theory.exact import Moments, moments
from polyhop.theory.simulation import class_summary, draws
from polyhop.types import Array

Step = Callable[[Graph, Array], Array]


@dataclass(frozen=True, eq=False)
class Trial:
    """Samples of ``A^k X`` for one model and depth, beside the theory.

    Attributes
    ----------
    exact : Moments
    limit : Limit
    direction : (d,) array
        A unit vector along the line through the two closest centers.
    signal, noise_sq : (graphs,) arrays
        In each graph, the distance between those two classes' means along `direction`, and the mean squared
        distance of a row from its exact center.
    structure_sq : (graphs,) array
        As `noise_sq`, for features without noise. Empty unless asked for.
    centers : (L, d) array
        The class means, averaged over the graphs.
    deviations : (n,) array
        In the first graph, each row minus its center and its class's shared shift, along `direction`, over
        ``nu^(k - 1/2)``.
    """

    exact: Moments
    limit: Limit
    direction: Array
    signal: Array
    noise_sq: Array
    structure_sq: Array
    centers: Array
    deviations: Array

    @property
    def nu(self) -> float:
        return self.exact.csbm.nu


@dataclass(frozen=True)
class Powers:
    """Measurements of the matrix ``A^k`` itself, for one small model and depth.

    Attributes
    ----------
    csbm : CSBM
    depth : int
    diagonal_effect : float
        ``|(E A)^k - P^k|``, where ``P`` is ``E A`` with its diagonal filled in. Norms are operator norms.
    deviation : float
        The mean over graphs of ``|A^k - (E A)^k|``.
    row_norm : float
        The longest row of the average of ``A^k`` over the graphs and over exchangeable nodes.
    """

    csbm: CSBM
    depth: int
    diagonal_effect: float
    deviation: float
    row_norm: float


def run_trials(
    csbm: CSBM, depth: int, step: Step, graphs: int, seed: Sequence[int], split: bool = False
) -> list[Trial]:
    """A trial for each depth from 1 to `depth`, all on the same samples."""
    theory = [moments(csbm, k, "exact") for k in range(1, depth + 1)]
    summaries, clean = [], []
    residuals: list[Array] = []
    for data in draws(csbm, graphs, seed):
        hops = list(_hops(step, data.graph, data.features, depth))
        summaries.append([class_summary(csbm, hop) for hop in hops])
        if split:
            clean_hops = _hops(step, data.graph, csbm.centers[data.labels], depth)
            clean.append([class_summary(csbm, hop) for hop in clean_hops])
        if not residuals:
            drawn = class_summary(csbm, data.features)[0]
            for hop, exact in zip(hops, theory, strict=True):
                residuals.append(hop - (exact.walk_counts @ drawn)[data.labels])

    trials = []
    for index, exact in enumerate(theory):
        apart = exact.signals + np.diag(np.full(csbm.n_classes, np.inf))
        first, second = np.unravel_index(apart.argmin(), apart.shape)
        line = exact.centers[first] - exact.centers[second] if exact.signal else np.eye(csbm.n_features)[0]
        direction = line / np.linalg.norm(line)
        means = np.array([summary[index][0] for summary in summaries])
        trial = Trial(
            exact,
            limit(csbm, exact.depth),
            direction,
            signal=(means[:, first] - means[:, second]) @ direction,
            noise_sq=np.array([_spread(exact, *summary[index]) for summary in summaries]),
            structure_sq=np.array([_spread(exact, *summary[index]) for summary in clean]),
            centers=means.mean(axis=0),
            deviations=residuals[index] @ direction / csbm.nu ** (exact.depth - 0.5),
        )
        trials.append(trial)
    return trials


def measure_powers(csbm: CSBM, depth: int, step: Step, graphs: int, seed: Sequence[int]) -> list[Powers]:
    """Form ``A^k`` for each depth from 1 to `depth`, by propagating the identity matrix."""
    members = np.repeat(np.eye(csbm.n_classes), csbm.sizes, axis=0)
    filled = members @ csbm.connectivity @ members.T
    mean = filled - np.diag(filled.diagonal())
    mean_powers = [np.linalg.matrix_power(mean, k) for k in range(1, depth + 1)]
    totals, deviations = np.zeros((depth, *mean.shape)), np.zeros(depth)
    for data in draws(csbm, graphs, seed):
        for index, power in enumerate(_hops(step, data.graph, np.eye(csbm.n_nodes), depth)):
            totals[index] += power / graphs
            deviations[index] += _norm(power - mean_powers[index]) / graphs

    results = []
    pairs = np.outer(csbm.sizes, csbm.sizes) - np.diag(csbm.sizes)
    for index, average in enumerate(totals):
        own = average.diagonal() @ members
        entries = (members.T @ average @ members - np.diag(own)) / pairs.clip(1)
        squares = (entries**2 * pairs).sum(axis=1) / csbm.sizes + (own / csbm.sizes) ** 2
        effect = _norm(mean_powers[index] - np.linalg.matrix_power(filled, index + 1))
        results.append(Powers(csbm, index + 1, effect, deviations[index], squares.max() ** 0.5))
    return results


def noise_moments(csbm: CSBM, orders: Sequence[int], seed: Sequence[int]) -> Array:
    """``(E|Z|^r)^(1/r)`` of the sampled noise for each order `r`, over its largest standard deviation."""
    (data,) = draws(csbm, 1, seed)
    noise = np.abs(data.features - csbm.centers[data.labels]) / (np.sqrt(csbm.variances.max()) or 1)
    return np.array([np.mean(noise**order, axis=0).max() ** (1 / order) for order in orders])


def _hops(step: Step, graph: Graph, rows: Array, depth: int) -> Iterator[Array]:
    for _ in range(depth):
        rows = np.asarray(step(graph, rows), float)
        yield rows


def _spread(exact: Moments, means: Array, within: float) -> float:
    return within + float(exact.csbm.shares @ np.square(means - exact.centers).sum(axis=1))


def _norm(matrix: Array) -> float:
    return float(np.linalg.eigvalsh(matrix.T @ matrix)[-1] ** 0.5)
