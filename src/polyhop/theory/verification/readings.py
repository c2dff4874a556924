"""The law of signal and noise over graphs, in one form for a simulation, the exact moments and the limit.

The class averages of the feature noise shift whole classes. That *shared shift* is a single draw per graph,
so it can swamp all else in a few graphs. But it is the square of a known Gaussian. A reading takes the drawn
one out of each graph's noise, and holds thousands of draws of it apart.
"""

import math
from typing import NamedTuple

import numpy as np

from polyhop.csbm import CSBM
from polyhop.theory.asymptotic import Limit, mixing_matrix
from polyhop.theory.result import Moments
from polyhop.types import Array

SHIFTS = 2000


class Reading(NamedTuple):
    """At one `nu`: each graph's `signal` and the `rest` of its squared noise, and draws of the `shift`."""

    nu: float
    signal: Array
    rest: Array
    shift: Array

    @property
    def noise_sq(self) -> float:
        return float(self.rest.mean() + self.shift.mean())

    @property
    def noise_fourth(self) -> float:
        return float(self.noise_sq**2 + self.rest.var() + self.shift.var())

    @property
    def steadiness(self) -> float:
        """``(E noise^2)^2 / E noise^4``."""
        return self.noise_sq**2 / self.noise_fourth if self.noise_sq > 0 else math.nan

    @property
    def snr(self) -> float:
        """Mean signal over root mean squared noise; NaN unless both are positive."""
        signal = float(self.signal.mean())
        return signal / math.sqrt(self.noise_sq) if signal > 0 and self.noise_sq > 0 else math.nan

    @property
    def draws(self) -> Array:
        """Of the squared noise."""
        return np.asarray(np.resize(self.rest, len(self.shift)) + self.shift)

    @property
    def lower_quartile(self) -> float:
        """Of the squared noise."""
        return float(np.partition(self.draws, SHIFTS // 4)[SHIFTS // 4])

    def resampled(self, rng: np.random.Generator) -> "Reading":
        """A bootstrap sample of the graphs."""
        graphs = rng.integers(len(self.rest), size=len(self.rest))
        return self._replace(signal=self.signal[graphs], rest=self.rest[graphs])


def exact_reading(exact: Moments) -> Reading:
    """What the exact moments expect of a reading."""
    shift = shift_draws(exact.csbm, np.asarray(exact.walk_counts))
    return Reading(exact.csbm.nu, np.array([exact.signal]), np.array([exact.noise_sq - shift.mean()]), shift)


def limit_reading(limit: Limit) -> Reading:
    """What readings tend to, scaled to ``nu = 1``."""
    reach = np.linalg.matrix_power(mixing_matrix(limit.csbm), limit.depth)
    shift = shift_draws(limit.csbm, reach) * limit.csbm.nu
    return Reading(1.0, np.array([limit.gap]), np.array([limit.noise_sq - limit.shared_sq]), shift)


def shift_sq(csbm: CSBM, counts: Array, noise_means: Array) -> Array:
    """The mean square of the shift that these class averages of the noise give, through walk `counts`."""
    return np.asarray(np.square(counts @ noise_means).sum(axis=-1) @ csbm.shares)


def shift_draws(csbm: CSBM, counts: Array) -> Array:
    """Draws of `shift_sq`, scaled to its exact mean. Every model takes the same normal numbers."""
    values, vectors = np.linalg.eigh([csbm.mixed_noise(one) for one in np.eye(csbm.n_classes)])
    roots = (vectors * np.sqrt(values.clip(0) / csbm.sizes[:, None])[:, None]).mT
    normal = np.random.default_rng(0).standard_normal((csbm.n_classes, SHIFTS, csbm.n_features))
    draws = shift_sq(csbm, counts, (normal @ roots).swapaxes(0, 1))
    mean = csbm.shares @ counts**2 @ (csbm.variances.sum(axis=1) / csbm.sizes)
    return np.asarray(draws * mean / (draws.mean() or 1))
