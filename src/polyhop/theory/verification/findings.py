"""From the experiments to a measurement for each claim, with its margin of error.

Some models near their limit so slowly that no graph that can be sampled decides a claim about it. The exact
moments tell when that is so. The measurement is then *carried on*: moved by as much as the exact moments
move between the simulated degree and one in the millions. A wrong propagation or a wrong limit still shows.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from polyhop.theory.conditions import assumptions
from polyhop.theory.interface import moments
from polyhop.theory.result import Moments
from polyhop.theory.separation import distances
from polyhop.theory.verification.claims import LIMIT_TOLERANCE, SLOPE_TOLERANCE, Finding
from polyhop.theory.verification.experiments import Powers, Trial
from polyhop.theory.verification.readings import Reading, exact_reading
from polyhop.types import Array

FALSE_ALARM = 1e-5
"""The chance that one comparison with an exact value fails by luck, if its samples are normal."""
ERRORS = 3
"""Standard errors in any other margin."""
RESAMPLES = 100
FAR_NUS = (10**6, 4 * 10**6)
SETTLED = 0.01
"""The exact moments have reached their limit if they move by less than this share between `FAR_NUS`."""
NOISE_ORDERS = (2, 4, 6, 8)
_SLOPES = ("Theorem 2", "Theorem 3", "Theorem 4")
_NEEDS = {
    "Theorem 1": ["Theorem 1"],
    "Theorem 4": ["Theorem 1", "Lemma 9"],
    "Limit constant": ["Theorem 1", "Lemma 9"],
}
"""The limits, of the signal and of the noise, on which a claim rests. The others rest on the noise's."""


def of_exact(trial: Trial) -> Iterator[Finding]:
    """For the exact moments of the model itself."""
    from scipy.special import stdtrit

    reading, size = trial.reading, float(np.abs(trial.exact.centers).max())
    errors = -stdtrit(len(reading.rest) - 1, FALSE_ALARM / 2)
    for name, samples, scale in [
        ("Exact signal", reading.signal, size),
        ("Exact noise", reading.rest + reading.shift.mean(), size**2),
        ("Noise split", trial.clean_sq, size**2),
    ]:
        margin = errors * samples.std(ddof=1) / math.sqrt(len(samples)) + 1e-12 * scale
        yield Finding(name, trial, samples.mean(), margin, trial.nu)


def of_growth(ladder: Sequence[Trial]) -> Iterator[Finding]:
    """For the claims about large degree, from trials of one depth at rising degrees."""
    top, readings = ladder[-1], [trial.reading for trial in ladder]
    depth, limit, rng = top.exact.depth, top.limit, np.random.default_rng(0)
    resampled = [_statistics([one.resampled(rng) for one in readings], depth) for _ in range(RESAMPLES)]
    expected = _statistics([exact_reading(trial.exact) for trial in ladder], depth)
    far = list(map(exact_reading, _far(top)))
    nearly, final = _statistics(far[::-1], depth), _statistics(far, depth)
    limits = {"Theorem 1": limit.gap, "Lemma 9": limit.noise_sq}

    for name, value in _statistics(readings, depth).items():
        margin, nu = ERRORS * float(np.std([one[name] for one in resampled])), top.nu
        tolerance = SLOPE_TOLERANCE if name in _SLOPES else LIMIT_TOLERANCE * final[name]
        if abs(final[name] - expected[name]) + margin > tolerance and expected[name]:
            factor = 1 if name in _SLOPES else final[name] / expected[name]
            value, margin, nu = final[name] + (value - expected[name]) * factor, margin * factor, far[-1].nu
        needs = _NEEDS.get(name, ["Lemma 9"])
        if not all(math.isclose(nearly[need], final[need], rel_tol=SETTLED) for need in needs):
            margin = math.inf
        applies = all(limits[need] for need in needs)
        yield Finding(name, top, value, margin, nu, _bounded(name, top, value + margin), applies)


def _bounded(name: str, top: Trial, highest: float) -> bool:
    """Whether the inequalities that come with a claim hold, if its measurement is at most `highest`."""
    exact, reading = top.exact, top.reading
    if name == "Theorem 1":
        low, high = assumptions(exact.csbm, exact.depth).signal_bounds
        return bool(not highest < low / top.nu**exact.depth and distances(top.centers).max() <= high)
    if name == "Theorem 3":  # Paley and Zygmund's inequality.
        return bool(np.mean(reading.draws >= exact.noise_sq / 2) >= reading.steadiness / 4)
    if name == "Lemma 10":  # Its limit is at least 1/3. Wild samples must not hide behind their own margin.
        return reading.steadiness >= (1 - 2 * LIMIT_TOLERANCE) / 3
    return True


def _far(trial: Trial) -> list[Moments]:
    """The exact moments at the same edge probabilities, with the classes grown to about `FAR_NUS`."""
    csbm = trial.exact.csbm
    return [
        moments(replace(csbm, sizes=csbm.sizes * (nu // trial.nu)), trial.exact.depth, "exact")
        for nu in FAR_NUS
    ]


def _statistics(readings: Sequence[Reading], depth: int) -> dict[str, float]:
    top, nus = readings[-1], [reading.nu for reading in readings]
    return {
        "Theorem 1": top.signal.mean() / top.nu**depth,
        "Theorem 2": slope(nus, [reading.noise_fourth for reading in readings]) / 4,
        "Theorem 3": slope(nus, [reading.lower_quartile for reading in readings]) / 2,
        "Theorem 4": slope(nus, [reading.snr for reading in readings]),
        "Limit constant": math.sqrt(top.nu) / top.snr,
        "Lemma 9": top.noise_sq / top.nu ** (2 * depth - 1),
        "Lemma 10": top.steadiness,
    }


def of_mixture(trial: Trial) -> Finding:
    """For the central limit theorem, in one graph. The variance can be carried on, but not the shape."""
    along, exact, far = trial.direction, trial.exact, _far(trial)
    mixture = trial.limit.mixture(along)
    expected = _own_variance(exact, trial.drawn, along)
    before, after = (_own_variance(result, result.csbm.centers, along) for result in far)
    settled = min(expected, after) > 0 and math.isclose(before, after, rel_tol=SETTLED)
    distant = abs(math.log(after / expected)) if settled else math.inf
    carried = LIMIT_TOLERANCE / 2 < distant < math.inf
    deviations = np.sort(trial.deviations) * (math.sqrt(after / expected) if carried else 1)

    below, steps = mixture.cdf(deviations), np.linspace(0, 1, len(deviations) + 1)
    distance = max((steps[1:] - below).max(), (below - steps[:-1]).max())
    # The distance can also come from few nodes, a skewed sum over few neighbours, or a limit still far off.
    margin = len(deviations) ** -0.5 + max(exact.csbm.degrees.min(), 1e-9) ** -0.5 / 4 + distant / 10
    squares = deviations**2
    slack = 2 * LIMIT_TOLERANCE + _relative_margin(squares) + distant / 4
    bounded = slack >= 1 or math.isclose(squares.mean(), mixture.weights @ mixture.variances, rel_tol=slack)
    smooth = mixture.variances.min() > 1e-20 * np.abs(exact.centers).max() ** 2 / trial.nu ** (
        2 * exact.depth
    )
    return Finding(
        "CLT", trial, distance, margin, far[-1].csbm.nu if carried else trial.nu, bounded, bool(smooth)
    )


def _own_variance(exact: Moments, drawn: Array, along: Array) -> float:
    """Of the rows along a direction, over ``nu^(2k - 1)``, given that the features have these class means."""
    csbm, (spread, noise_weights) = exact.csbm, exact.pooled_weights
    noise = np.array([along @ csbm.mixed_noise(one) @ along for one in np.eye(csbm.n_classes)])
    # Given its mean, a class's noise lacks the part that the squared walk counts would have passed on.
    lacking = (spread.diagonal() + csbm.shares @ np.asarray(exact.walk_counts) ** 2) / csbm.sizes
    variance = (drawn @ along) @ spread @ (drawn @ along) + (noise_weights - lacking) @ noise
    return float(variance / csbm.nu ** (2 * exact.depth - 1))


def of_powers(powers: Powers) -> Iterator[Finding]:
    """For the claims that need the whole matrix ``A^k``."""
    depth, nu = powers.exact.depth, powers.nu
    yield Finding(
        "Lemma 5", powers, powers.diagonal_effect * powers.exact.csbm.n_nodes / (depth * nu**depth), 0, nu
    )
    row = powers.rows.mean(axis=0)
    norm = float(np.linalg.norm(row)) / nu ** (depth - 0.5)
    yield Finding("Feature noise", powers, norm, norm * _relative_margin(powers.rows @ row), nu, norm <= 4)


def of_distances(trials: Sequence[Trial], norms: Sequence[Array]) -> Finding:
    """For Lemma 6, from the `norms` of ``A^k - (E A)^k`` in samples of two trials' models."""
    low, high = trials
    rate = slope([low.nu, high.nu], [samples.mean() for samples in norms])
    margin = math.hypot(*map(_relative_margin, norms)) / math.log(high.nu / low.nu)
    return Finding("Lemma 6", high, rate, margin, high.nu)


def of_noise(trial: Trial, norms: Array) -> Finding:
    """For Lemma 7, whose constant 1 serves for every law that the sampler has."""
    return Finding("Lemma 7", trial, (norms / np.sqrt(NOISE_ORDERS)).max(), 0, math.nan)


def slope(x: Sequence[float], y: Sequence[float]) -> float:
    """The least-squares slope of ``log y`` on ``log x``; NaN unless every `y` is positive."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0]) if all(value > 0 for value in y) else math.nan


def _relative_margin(samples: Array) -> float:
    return float(ERRORS * samples.std(ddof=1) / math.sqrt(len(samples)) / (samples.mean() or 1))
