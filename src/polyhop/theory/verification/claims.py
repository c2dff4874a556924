"""Each claim, what it predicts, and how a measurement is judged against that.

A check passes only if it is *decided*: the measurement is within the tolerance, and so is its margin of
error. The tolerances are such that a claim which is off by a factor of 1.5, or by 0.25 in its exponent, then
fails.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polyhop.theory.verification.experiments import Case
from polyhop.theory.verification.readings import limit_reading

PASS, FAIL, INCONCLUSIVE, NOT_APPLICABLE = "pass", "fail", "inconclusive", "not applicable"
SLOPE_TOLERANCE = 0.05
LIMIT_TOLERANCE = 0.1
"""As a share of the value."""
MAX_MARGIN = 0.15
"""A comparison with an exact value decides nothing if its margin is a larger share of the value than this."""


class Finding(NamedTuple):
    """What was measured for one claim at one depth, with no regard to what the claim predicts.

    Attributes
    ----------
    name : str
    case : Case
        The model and depth for which the claim is asked.
    value, margin : float
        The margin of error is infinite where no size within reach decides the claim.
    nu : float
        The degree scale to which `value` belongs.
    bounded : bool
        False if the samples break an inequality that comes with the claim.
    applies : bool
        False if the claim is about a signal or noise that the model lacks.
    """

    name: str
    case: Case
    value: float
    margin: float
    nu: float
    bounded: bool = True
    applies: bool = True


def _exactly(value: float, prediction: float, margin: float) -> str:
    if not abs(value - prediction) <= margin:
        return FAIL
    return PASS if margin <= MAX_MARGIN * abs(prediction) or not prediction else INCONCLUSIVE


def _within(miss: float, margin: float, tolerance: float) -> str:
    if miss <= tolerance and margin <= tolerance:
        return PASS
    return FAIL if miss > tolerance + margin else INCONCLUSIVE


def _near(value: float, prediction: float, margin: float) -> str:
    return _within(abs(value - prediction), margin, LIMIT_TOLERANCE * prediction)


def _same_slope(value: float, prediction: float, margin: float) -> str:
    return _within(abs(value - prediction), margin, SLOPE_TOLERANCE)


def _no_steeper(value: float, prediction: float, margin: float) -> str:
    outcome = _at_most(value, prediction + SLOPE_TOLERANCE, margin)
    return INCONCLUSIVE if outcome == PASS and value + margin > prediction + 3 * SLOPE_TOLERANCE else outcome


def _at_most(value: float, prediction: float, margin: float) -> str:
    if value <= prediction * (1 + 1e-9) and margin < math.inf:
        return PASS
    return FAIL if value > prediction + margin else INCONCLUSIVE


class Claim(NamedTuple):
    """A claim in words, its prediction for a case, and the rule that gives a measurement its outcome."""

    text: str
    predict: Callable[[Case], float]
    rule: Callable[[float, float, float], str]

    @property
    def relation(self) -> str:
        return "<=" if self.rule in (_at_most, _no_steeper) else "="


def _longest_row(case: Case) -> float:
    squares = np.asarray(case.exact.feature_weights).sum(axis=1)
    return math.sqrt(squares.max()) / math.pow(case.nu, case.exact.depth - 0.5)


CLAIMS = {
    "Exact signal": Claim(
        "The distance between the two closest class means is the computed one.",
        lambda case: case.exact.signal,
        _exactly,
    ),
    "Exact noise": Claim(
        "The mean squared distance of a node from its center is the computed one.",
        lambda case: case.exact.noise_sq,
        _exactly,
    ),
    "Noise split": Claim(
        "Features without noise leave the computed structure and degree parts.",
        lambda case: case.exact.structure_sq + case.exact.degree_sq,
        _exactly,
    ),
    "Theorem 1": Claim(
        "Signal grows like nu^k: signal / nu^k nears its limit, within the theorem's bounds.",
        lambda case: case.limit.gap,
        _near,
    ),
    "Theorem 2": Claim(
        "Even rare noise grows only like nu^(k-1/2): the slope of its log L4 norm on log nu.",
        lambda case: case.exact.depth - 0.5,
        _same_slope,
    ),
    "Theorem 3": Claim(
        "Most of the time noise does grow like nu^(k-1/2): the slope of its log lower quartile on log nu.",
        lambda case: case.exact.depth - 0.5,
        _same_slope,
    ),
    "Theorem 4": Claim(
        "The SNR grows like sqrt(nu) at every depth: the slope of log SNR on log nu.",
        lambda _: 0.5,
        _same_slope,
    ),
    "Limit constant": Claim(
        "sqrt(nu) / SNR nears a constant that does depend on the depth.",
        lambda case: case.limit.constant,
        _near,
    ),
    "Lemma 5": Claim(
        "Leaving out self-loops matters little: |(EA)^k - P^k| over k nu^k / n.", lambda _: 1.0, _at_most
    ),
    "Lemma 6": Claim(
        "A^k stays within order nu^(k-1/2) of (EA)^k: the slope of their log distance on log nu.",
        lambda case: case.exact.depth - 0.5,
        _no_steeper,
    ),
    "Lemma 7": Claim(
        "The noise is sub-Gaussian: its largest L^r norm over sigma sqrt(r), for r up to 8.",
        lambda _: 1.0,
        _at_most,
    ),
    "Lemma 9": Claim(
        "Noise grows no slower than nu^(k-1/2): its square over nu^(2k-1) nears a positive limit.",
        lambda case: case.limit.noise_sq,
        _near,
    ),
    "Lemma 10": Claim(
        "Noise is not rare and huge: (E noise^2)^2 / E noise^4 nears a limit of at least 1/3.",
        lambda case: limit_reading(case.limit).steadiness,
        _near,
    ),
    "Feature noise": Claim(
        "Averaging shrinks feature noise: the longest row of E A^k over nu^(k-1/2) is as computed, below 4.",
        _longest_row,
        _near,
    ),
    "CLT": Claim(
        "Deviations in one graph follow a Gaussian mixture: the Kolmogorov distance to it.",
        lambda _: 0.03,
        _at_most,
    ),
}


def judge(finding: Finding) -> dict[str, object]:
    """A row of the table of checks."""
    claim = CLAIMS[finding.name]
    prediction = claim.predict(finding.case)
    outcome = claim.rule(finding.value, prediction, finding.margin) if finding.bounded else FAIL
    return {
        "name": finding.name,
        "claim": claim.text,
        "depth": None if finding.name == "Lemma 7" else finding.case.exact.depth,
        "relation": claim.relation,
        "prediction": prediction,
        "measurement": finding.value,
        "outcome": outcome if finding.applies else NOT_APPLICABLE,
        "margin": finding.margin,
        "nu": finding.nu,
    }
