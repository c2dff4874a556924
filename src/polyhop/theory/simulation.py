"""Signal and noise by simulation, for the operators and polynomials that have no closed form."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.checks import check_memory, whole
from polyhop.csbm.sampler import check_size
from polyhop.dataset import Dataset
from polyhop.errors import InputError
from polyhop.progress import track
from polyhop.propagation import propagate
from polyhop.theory import separation
from polyhop.types import Array

MAX_GRAPHS = 100_000
ROUNDING = 1e-12
"""A spread below this share of the rows' size is what rounding leaves of constant rows."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """Signal and noise as in `Moments`, estimated from `graphs` draws.

    Each ``_se`` is a jackknife standard error. `signal` is the least over pairs of classes, so where many
    pairs are equally close it runs low, by up to about two standard errors.
    """

    graphs: int
    signal: float
    signal_se: float
    noise_sq: float
    noise_sq_se: float
    snr: float
    snr_se: float
    centers: Array = field(repr=False)
    centers_se: Array = field(repr=False)

    @property
    def noise(self) -> float:
        """The root of `noise_sq`."""
        return math.sqrt(self.noise_sq)

    @property
    def rho(self) -> float:
        """Noise over signal; NaN where no signal is detectable."""
        return separation.noise_to_signal(self.noise, self.signal)


def monte_carlo(
    csbm: CSBM,
    depth: int | None = None,
    operator: str = "raw",
    *,
    coefficients: Sequence[float] | Array | None = None,
    self_loops: bool | None = None,
    graphs: int = 20,
    seed: int = 0,
) -> Estimate:
    """Estimate the signal, noise and SNR of propagated features from `graphs` independent samples.

    `depth`, `operator`, `coefficients` and `self_loops` are those of `polyhop.propagate`, but the operator is
    ``"raw"`` by default, as in `moments`.

    Examples
    --------
    >>> csbm = CSBM([1000, 1000], [[0.03, 0.01], [0.01, 0.03]], [[1.0], [-1.0]])
    >>> estimate = monte_carlo(csbm, depth=1, operator="rw")
    >>> round(estimate.snr, 1), estimate.snr_se < 0.05
    (4.7, True)
    """

    def filtered(data: Dataset) -> Iterator[Array]:
        yield propagate(
            data.graph, data.features, depth, operator, coefficients=coefficients, self_loops=self_loops
        )

    return estimates(csbm, filtered, 1, graphs, seed)[0]


def estimates(
    csbm: CSBM, transform: Callable[[Dataset], Iterable[Array]], count: int, graphs: int, seed: int
) -> list[Estimate]:
    """An estimate for each of the `count` matrices that `transform` makes from a sample."""
    graphs = whole("graphs", graphs, 3, MAX_GRAPHS)
    kept = 8.0 * graphs * csbm.n_classes * (csbm.n_features * (count + 3) + csbm.n_classes)
    check_memory(kept, f"Keeping the class means of {graphs:,} graphs", "Use fewer graphs.")
    summaries = [
        [class_summary(csbm, rows) for rows in transform(data)] for data in draws(csbm, graphs, seed)
    ]
    return [_estimate(csbm, *map(np.array, zip(*one, strict=True))) for one in zip(*summaries, strict=True)]


def draws(csbm: CSBM, graphs: int, seed: int | Sequence[int]) -> Iterator[Dataset]:
    """Independent samples, given that there is room to propagate each."""
    check_size(csbm, bytes_per_node=48 * csbm.n_features + 64, bytes_per_edge=8)
    entropy = seed if isinstance(seed, Sequence) else whole("seed", seed)
    seeds = np.random.SeedSequence(entropy).generate_state(graphs, np.uint64).tolist()
    return map(csbm.sample, track(seeds, "Sampling graphs"))


def class_summary(csbm: CSBM, rows: Array) -> tuple[Array, float]:
    """The mean row of each class, and the mean squared distance of a row from its class's."""
    if not max(rows.max(), -rows.min()) < 1e70:
        raise InputError("The propagated features are too large to square. Use a smaller depth.")
    blocks = np.split(rows, np.cumsum(csbm.sizes)[:-1])
    means = np.array([block.mean(axis=0) for block in blocks])
    spread = sum(np.square(block - mean).sum() for block, mean in zip(blocks, means, strict=True))
    return means, float(spread) / len(rows)


def _estimate(csbm: CSBM, means: Array, within: Array) -> Estimate:
    graphs, centers = len(means), means.mean(axis=0)
    shifts = means - centers
    floor = ROUNDING**2 * np.square(means).sum(axis=2).max()

    def gaps(points: Array) -> Array:
        return separation.distances(separation.compact(points)) ** 2

    scatter = np.array([gaps(shift) for shift in shifts])
    moved = np.square(shifts).sum(axis=2) @ csbm.shares

    def statistics(count: int, mean: Array, scatter: Array, spread: float) -> tuple[float, float, float]:
        # The sampling error of the mean centers would pass for signal, so its variance is taken out.
        signal_sq = separation.closest(gaps(mean) - scatter / (count * (count - 1)))
        signal, noise_sq = 0.0 if signal_sq <= floor else math.sqrt(signal_sq), spread * (spread > floor)
        return signal, noise_sq, separation.signal_to_noise(signal, math.sqrt(noise_sq))

    all_scatter, all_moved, all_within = scatter.sum(axis=0), moved.sum(), within.sum()
    overall = statistics(graphs, centers, all_scatter, all_within / graphs + all_moved / (graphs - 1))
    rest, leverage = graphs - 1, graphs / (graphs - 1)
    left_out = [
        statistics(
            rest,
            centers - shifts[graph] / rest,
            all_scatter - leverage * scatter[graph],
            (all_within - within[graph]) / rest + max(all_moved - leverage * moved[graph], 0) / (rest - 1),
        )
        for graph in range(graphs)
    ]
    with np.errstate(invalid="ignore"):  # An infinite SNR has no standard error.
        errors = math.sqrt(rest) * np.std(left_out, axis=0)
    signal, signal_se, noise_sq, noise_sq_se, snr, snr_se = (
        np.column_stack([overall, errors]).ravel().tolist()
    )
    centers_se = shifts.std(axis=0) / math.sqrt(rest)
    return Estimate(graphs, signal, signal_se, noise_sq, noise_sq_se, snr, snr_se, centers, centers_se)
