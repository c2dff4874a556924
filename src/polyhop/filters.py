"""Named polynomials, as coefficients with the lowest power first.

Pass one to `propagate` or `PolyGNN` as ``coefficients=``.

>>> appnp(depth=2, alpha=0.5)
array([0.5 , 0.25, 0.25])
"""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np

from polyhop.errors import InputError
from polyhop.types import Array

MAX_DEPTH = 10_000


def sgc(depth: int = 2) -> Array:
    """``S^depth``: simple graph convolution (Wu et al. 2019)."""
    check_depth(depth)
    coefficients = np.zeros(depth + 1)
    coefficients[-1] = 1
    return coefficients


def s2gc(depth: int = 16, alpha: float = 0.05) -> Array:
    """``alpha I + (1 - alpha) mean(S, ..., S^depth)``: simple spectral convolution (Zhu and Koniusz 2021)."""
    check_depth(depth, least=1)
    _check_share(alpha)
    return np.array([alpha] + [(1 - alpha) / depth] * depth)


def appnp(depth: int = 10, alpha: float = 0.1) -> Array:
    """Personalised PageRank that restarts with probability `alpha` (Gasteiger et al. 2019)."""
    check_depth(depth)
    _check_share(alpha)
    coefficients = (1.0 - alpha) ** np.arange(depth + 1)
    coefficients[:-1] *= alpha
    return coefficients


def heat(time: float = 3.0, depth: int | None = None) -> Array:
    """``exp(time (S - I))``, cut after `depth` hops; by default, where the rest weighs less than 1e-8."""
    if not 0 < time <= MAX_DEPTH / 2:
        raise InputError(f"time must be above 0 and at most {MAX_DEPTH // 2}; got {time!r}.")
    last = int(time + 7 * math.sqrt(time) + 12) if depth is None else check_depth(depth)
    terms = np.exp([k * math.log(time) - time - math.lgamma(k + 1) for k in range(last + 1)])
    return terms if depth is not None else terms[np.cumsum(terms[::-1])[::-1] >= 1e-8]


def choose_coefficients(depth: int | None, coefficients: Sequence[float] | Array | None) -> Array:
    """The polynomial that `depth` or `coefficients` names."""
    if coefficients is None:
        return sgc(2 if depth is None else depth)
    if depth is not None:
        raise InputError("Give depth or coefficients, not both.")
    return check_coefficients(coefficients)


def check_depth(depth: object, least: int = 0) -> int:
    """Refuse anything but a whole number of hops."""
    if isinstance(depth, bool) or not isinstance(depth, Integral) or not least <= int(depth) <= MAX_DEPTH:
        raise InputError(f"depth must be a whole number from {least} to {MAX_DEPTH:,}; got {depth!r}.")
    return int(depth)


def check_coefficients(coefficients: Sequence[float] | Array) -> Array:
    """The coefficients of a polynomial as a float64 vector, or a refusal."""
    array = np.asarray(coefficients)
    if array.dtype.kind not in "biuf" or array.ndim != 1 or not len(array) or not np.isfinite(array).all():
        raise InputError(f"coefficients must be finite numbers, lowest power first; got {coefficients!r}.")
    check_depth(len(array) - 1)
    return array.astype(np.float64)


def _check_share(alpha: float) -> None:
    if not 0 <= alpha <= 1:
        raise InputError(f"alpha must be from 0 to 1; got {alpha!r}.")
