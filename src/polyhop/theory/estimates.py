"""From the averages of a simulation to moments with standard errors."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polyhop.csbm import CSBM
from polyhop.theory import separation
from polyhop.theory.result import Moments, Propagation
from polyhop.types import Array

ROUNDING = 1e-12
"""A spread below this share of the rows' size is what rounding leaves of constant rows."""


@dataclass(frozen=True, eq=False)
class Folds:
    """The moments of one polynomial's rows, averaged over the graphs of each fold.

    Attributes
    ----------
    csbm : CSBM
    basis : (r, d) array
        As in `Moments`. Rows without feature noise are held as mixes of it.
    origin : (L, r) array
        A point near each class's center. Rows are measured from it, so that their squares do not cancel.
    means, squares, noise_weights : (folds, L, r), (folds, L, r, r) and (folds, L, L) arrays
        Without detail, `squares` has one entry for all the classes. So has the last axis of `noise_weights`,
        if they share their noise.
    steady : (r, r) array, optional
        With degree weights: the mean square of each node's average row over all the graphs.
    leak : float
        The share of a row's variance that this average keeps.
    """

    csbm: CSBM
    basis: Array
    origin: Array
    means: Array
    squares: Array
    noise_weights: Array
    steady: Array | None = None
    leak: float = 0.0

    @classmethod
    def empty(cls, csbm: CSBM, basis: Array, origin: Array, count: int, noises: int, detail: bool) -> "Folds":
        classes, rank = origin.shape
        means, squares = np.zeros((count, classes, rank)), np.zeros((count, classes**detail, rank, rank))
        return cls(csbm, basis, origin, means, squares, np.zeros((count, classes, noises)))

    def add(self, fold: int, part: float, clean: Array, lengths: Array) -> None:
        """Add a `part` of one graph's rows without noise, and of the `lengths` that weigh the noise."""
        self.means[fold] += part * class_means(self.csbm, clean)
        self.noise_weights[fold] += part * class_means(self.csbm, lengths)
        for label, block in enumerate(
            np.split(clean, np.cumsum(self.csbm.sizes)[: self.squares.shape[1] - 1])
        ):
            self.squares[fold, label] += block.T @ block * (part / len(block))

    def class_weights(self) -> tuple[Array, Array]:
        """`Moments.class_weights` of every class. This needs the detail."""
        mean = self.means.mean(axis=0)
        shifts = (self.means - mean).swapaxes(0, 1)
        doubt = shifts.mT @ shifts / (len(self.means) * (len(self.means) - 1))
        spreads = self.squares.mean(axis=0) - mean[:, :, None] * mean[:, None, :] + doubt
        return spreads, self._by_class(self.noise_weights.mean(axis=0))

    def moments(
        self, propagation: Propagation, graphs: int, by_class: Callable[[], tuple[Array, Array]]
    ) -> Moments:
        """The estimate from all the folds, with the jackknife's standard errors."""
        csbm, count, shares = self.csbm, len(self.means), self.csbm.shares
        shifts, centers = self.means - self.means.mean(axis=0), self.origin + self.means.mean(axis=0)
        squares = np.tensordot(shares if self.squares.shape[1] > 1 else np.ones(1), self.squares, (0, 1))
        within, moved = squares - (self.means.mT * shares) @ self.means, (shifts.mT * shares) @ shifts
        noise_weights = self._by_class(shares @ self.noise_weights)
        metric = separation.compact(self.basis)

        def trace(matrices: Array) -> Array:
            return np.asarray(np.sum(matrices @ metric * metric, axis=(-2, -1)))

        borne = noise_weights @ csbm.variances.sum(axis=1)
        signals, noise_sq, errors = _jackknife(
            centers @ metric, shifts @ metric, trace(within) + borne, trace(moved)
        )
        structure = clean = max(noise_sq - float(borne.mean()), 0.0)
        if self.steady is not None:
            structure = float(np.clip(trace(squares.mean(axis=0) - self.steady) / (1 - self.leak), 0, clean))
        spread = within.mean(axis=0) + moved.sum(axis=0) / (count - 1)
        variances = np.tensordot(shifts, self.basis, 1).var(axis=0, ddof=1) / count
        return Moments(
            csbm=csbm,
            depth=propagation.depth,
            propagation=propagation,
            method="simulation",
            signal=separation.closest(signals),
            noise_sq=noise_sq,
            structure_sq=structure,
            degree_sq=clean - structure,
            interaction_sq=math.nan,
            feature_noise_sq=math.nan,
            centers=centers @ self.basis,
            signals=signals,
            centers_se=np.sqrt(variances),
            basis=self.basis,
            pooled_weights=(spread, noise_weights.mean(axis=0)),
            _by_class=by_class,
            graphs=graphs,
            signal_se=errors[0],
            noise_sq_se=errors[1],
            snr_se=errors[2],
        )

    def _by_class(self, noise_weights: Array) -> Array:
        """A noise that the classes share is booked to the first."""
        return np.pad(noise_weights, ((0, 0), (0, self.csbm.n_classes - noise_weights.shape[1])))


def class_means(csbm: CSBM, rows: Array) -> Array:
    """The mean of each class's `rows`."""
    return np.asarray(np.add.reduceat(rows, np.cumsum(csbm.sizes) - csbm.sizes) / csbm.sizes[:, None])


def _jackknife(
    centers: Array, shifts: Array, within: Array, moved: Array
) -> tuple[Array, float, list[float]]:
    """The signals and squared noise, and the standard errors of the least signal, that noise and the SNR.

    Each fold has its class means at ``centers + shifts``, a mean squared distance `moved` from `centers`, and
    its rows at a mean squared distance `within` from its class means.
    """
    count, floor = len(shifts), ROUNDING**2 * np.square(centers).sum(axis=1).max()
    scatter = np.array([separation.distances(shift) ** 2 for shift in shifts])

    def estimate(count: int, mean: Array, scatter: Array, within: float, moved: float) -> tuple[Array, float]:
        # The sampling error of the mean centers would pass for signal, so its variance is taken out.
        signals_sq = separation.distances(mean) ** 2 - scatter / (count * (count - 1))
        noise_sq = float(within / count + max(moved, 0) / (count - 1))
        return np.sqrt(np.where(signals_sq > floor, signals_sq, 0)), noise_sq if noise_sq > floor else 0.0

    all_scatter, leverage, left_out = scatter.sum(axis=0), count / (count - 1), []
    for fold in range(count):
        signals, noise_sq = estimate(
            count - 1,
            centers - shifts[fold] / (count - 1),
            all_scatter - leverage * scatter[fold],
            within.sum() - within[fold],
            moved.sum() - leverage * moved[fold],
        )
        signal = separation.closest(signals)
        left_out.append((signal, noise_sq, separation.signal_to_noise(signal, math.sqrt(noise_sq))))
    overall = estimate(count, centers, all_scatter, within.sum(), moved.sum())
    with np.errstate(invalid="ignore"):  # An infinite SNR has no standard error.
        return *overall, (math.sqrt(count - 1) * np.std(left_out, axis=0)).tolist()
