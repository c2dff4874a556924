"""Each claim, and how measurements are judged against it.

A claim about large degree can miss its limit because the propagation is wrong, or because the model gets
there slowly. The exact moments tell the two apart: a miss that they predict is inconclusive, and any other
fails.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from polyhop.theory.conditions import assumptions
from polyhop.theory.separation import distances
from polyhop.theory.verification.experiments import Powers, Trial
from polyhop.types import Array

PASS, FAIL, INCONCLUSIVE, NOT_APPLICABLE = "pass", "fail", "inconclusive", "not applicable"
FALSE_ALARM = 1e-5
"""The chance that one comparison with an exact value fails by luck, if its samples are normal."""
SLOPE_TOLERANCE = 0.05
LIMIT_TOLERANCE = 0.1
MAX_KOLMOGOROV = 0.03
NOISE_ORDERS = (2, 4, 6, 8)

CLAIMS = {
    "Exact signal": "The distance between the two closest class means is the computed one.",
    "Exact noise": "The mean squared distance of a node from its center is the computed one.",
    "Noise split": "Features without noise leave the computed structure part.",
    "Theorem 1": "Signal grows like nu^k: signal / nu^k nears its limit, within the theorem's bounds.",
    "Theorem 2": "Noise grows no faster than nu^(k-1/2): the slope of its log L4 norm on log nu.",
    "Theorem 3": "Noise is often large: the chance that its square reaches half its mean.",
    "Theorem 4": "The SNR grows like sqrt(nu) at every depth: the slope of log SNR on log nu.",
    "Limit constant": "sqrt(nu) / SNR nears a constant that does depend on the depth.",
    "Lemma 5": "Leaving out self-loops matters little: |(EA)^k - P^k| over k nu^k / n.",
    "Lemma 6": "A^k stays near (EA)^k: their distance over nu^(k-1/2) does not grow with nu.",
    "Lemma 7": "The noise is sub-Gaussian: its largest L^r norm over sigma sqrt(r), for r up to 8.",
    "Lemma 9": "Noise grows no slower than nu^(k-1/2): its square over nu^(2k-1) nears a positive limit.",
    "Lemma 10": "Noise is not rare and huge: (E noise^2)^2 / E noise^4 stays away from 0.",
    "Feature noise": "Averaging shrinks feature noise: the longest row of E A^k over nu^(k-1/2).",
    "CLT": "Deviations in one graph follow a Gaussian mixture: the Kolmogorov distance to it.",
}


class Check(NamedTuple):
    """One claim at one depth. `relation` says how the measurement should stand to the prediction."""

    name: str
    depth: int | None
    relation: str
    prediction: float
    measurement: float
    outcome: str


def check_exact(trial: Trial) -> Iterator[Check]:
    """The exact moments of the model itself."""
    exact = trial.exact
    for name, samples, value, scale in [
        ("Exact signal", trial.signal, exact.signal, _size(trial)),
        ("Exact noise", trial.noise_sq, exact.noise_sq, _size(trial) ** 2),
        ("Noise split", trial.structure_sq, exact.structure_sq, _size(trial) ** 2),
    ]:
        yield Check(name, exact.depth, "=", value, samples.mean(), _outcome(_agrees(samples, value, scale)))


def check_growth(ladder: Sequence[Trial]) -> Iterator[Check]:
    """The claims about large degree, from trials of one depth at rising degrees."""
    top, nus = ladder[-1], [trial.nu for trial in ladder]
    depth, nu, limit = top.exact.depth, top.nu, top.limit
    signal, noise_sq = top.signal.mean(), top.noise_sq.mean()
    expected = all(map(_as_computed, ladder))

    def check(
        name: str, relation: str, prediction: float, value: float, holds: bool, applies: float
    ) -> Check:
        outcome = _outcome(holds, excused=expected) if applies else NOT_APPLICABLE
        return Check(name, depth, relation, prediction, value, outcome)

    low, high = assumptions(top.exact.csbm, depth).signal_bounds
    holds = _near(signal / nu**depth, limit.gap) and low <= signal and distances(top.centers).max() <= high
    yield check("Theorem 1", "=", limit.gap, signal / nu**depth, holds, limit.gap)

    rate = slope(nus, [np.mean(trial.noise_sq**2) ** 0.25 for trial in ladder])
    yield check("Theorem 2", "<=", depth - 0.5, rate, rate <= depth - 0.5 + SLOPE_TOLERANCE, limit.noise_sq)

    scaled = noise_sq / nu ** (2 * depth - 1)
    yield check("Lemma 9", "=", limit.noise_sq, scaled, _near(scaled, limit.noise_sq), limit.noise_sq)

    # The limit is a constant plus squares of Gaussians, for which this ratio is at least 1/3.
    steadiness = noise_sq**2 / float(np.mean(top.noise_sq**2)) if noise_sq else math.nan
    yield check("Lemma 10", ">=", 1 / 3, steadiness, steadiness >= 1 / 3, limit.noise_sq)

    chance = float(np.mean(top.noise_sq >= top.exact.noise_sq / 2))
    yield check("Theorem 3", ">=", steadiness / 4, chance, chance >= steadiness / 4, limit.noise_sq)

    applies = limit.gap * limit.noise_sq
    rate = slope(nus, [measured_snr(trial) for trial in ladder])
    yield check("Theorem 4", "=", 0.5, rate, abs(rate - 0.5) <= SLOPE_TOLERANCE, applies)

    constant = math.sqrt(nu) / measured_snr(top)
    yield check("Limit constant", "=", limit.constant, constant, _near(constant, limit.constant), applies)


def check_mixture(trial: Trial) -> Check:
    """The central limit theorem, in one graph."""
    mixture, exact = trial.limit.mixture(trial.direction), trial.exact
    below = mixture.cdf(np.sort(trial.deviations))
    steps = np.linspace(0, 1, len(below) + 1)
    distance = max((steps[1:] - below).max(), (below - steps[:-1]).max())
    # Slow convergence shows as few neighbours, or as a variance that has not reached its limit.
    along = trial.direction
    variance = along @ exact.pooled_covariance @ along / trial.nu ** (2 * exact.depth - 1)
    limiting = exact.csbm.shares @ (trial.limit.covariances @ along @ along)
    early = (
        exact.csbm.degrees.min() < 100
        or abs(variance - limiting) > 0.05 * mixture.weights @ mixture.variances
    )
    outcome = _outcome(distance <= MAX_KOLMOGOROV, excused=early and _as_computed(trial))
    smooth = mixture.variances.min() > 1e-20 * _size(trial) ** 2 / trial.nu ** (2 * exact.depth)
    return Check("CLT", exact.depth, "<=", MAX_KOLMOGOROV, distance, outcome if smooth else NOT_APPLICABLE)


def check_powers(ladder: Sequence[Powers]) -> Iterator[Check]:
    """The claims about the matrix ``A^k``, from measurements of one depth at rising degrees."""
    depth = ladder[0].depth
    nus = np.array([powers.csbm.nu for powers in ladder])
    scales = nus ** (depth - 0.5)

    bounds = depth * nus**depth / ladder[0].csbm.n_nodes
    ratio = max([powers.diagonal_effect for powers in ladder] / bounds)
    yield Check("Lemma 5", depth, "<=", 1.0, ratio, _outcome(ratio <= 1 + 1e-9))

    *earlier, last = [powers.deviation for powers in ladder] / scales
    yield Check("Lemma 6", depth, "<=", max(earlier), last, _outcome(last <= 1.25 * max(earlier)))

    norm = ladder[-1].row_norm / scales[-1]
    yield Check("Feature noise", depth, "<=", 4.0, norm, _outcome(norm <= 4))


def check_noise(norms: Array) -> Check:
    """Lemma 7, with the constant 1 that serves for every law that the sampler has."""
    ratio = (norms / np.sqrt(NOISE_ORDERS)).max()
    return Check("Lemma 7", None, "<=", 1.0, ratio, _outcome(ratio <= 1))


def measured_snr(trial: Trial) -> float:
    """Mean signal over root mean squared noise; NaN unless both are positive."""
    signal, noise_sq = trial.signal.mean(), trial.noise_sq.mean()
    return float(signal / math.sqrt(noise_sq)) if signal > 0 and noise_sq > 0 else math.nan


def slope(x: Sequence[float], y: Sequence[float]) -> float:
    """The least-squares slope of ``log y`` on ``log x``; NaN unless every `y` is positive."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0]) if all(value > 0 for value in y) else math.nan


def _outcome(holds: bool, excused: bool = False) -> str:
    return PASS if holds else INCONCLUSIVE if excused else FAIL


def _near(value: float, limit: float) -> bool:
    return abs(value - limit) <= LIMIT_TOLERANCE * limit


def _size(trial: Trial) -> float:
    return float(np.abs(trial.exact.centers).max())


def _agrees(samples: Array, value: float, scale: float) -> bool:
    """Whether the mean of `samples` is `value`, within sampling error and rounding at `scale`."""
    from scipy.special import stdtrit

    allowed = -stdtrit(len(samples) - 1, FALSE_ALARM / 2) * samples.std(ddof=1) / math.sqrt(len(samples))
    return bool(abs(samples.mean() - value) <= allowed + 1e-12 * scale)


def _as_computed(trial: Trial) -> bool:
    exact, size = trial.exact, _size(trial)
    # At large degree the squared noise varies little. Wild samples must not hide behind their own error bar.
    steady = trial.noise_sq.std() <= 3 * exact.noise_sq + 1e-12 * size**2
    signal = _agrees(trial.signal, exact.signal, size)
    return bool(steady and signal and _agrees(trial.noise_sq, exact.noise_sq, size**2))
