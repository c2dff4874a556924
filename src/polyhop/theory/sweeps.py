"""Tables of signal, noise and error over depth, degree, homophily, feature noise and degree spread."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from polyhop import filters
from polyhop.csbm import CSBM
from polyhop.csbm.checks import between, whole
from polyhop.errors import InputError
from polyhop.progress import track
from polyhop.theory.asymptotic import limit
from polyhop.theory.classification import SAMPLES, error_with_se
from polyhop.theory.interface import moments, several_moments
from polyhop.theory.methods import MAX_DEPTH, quick_per_class
from polyhop.theory.result import Moments
from polyhop.types import Array

if TYPE_CHECKING:
    import pandas as pd

Values = Iterable[float] | float | None
DEPTHS = range(5)
MAX_ROWS = 100_000
QUICK_WORK = 5 * 10**7
"""Errors are counted in seconds up to this many nodes and matrix entries, times classes."""
_MEASURES = (
    *("method", "exact", "signal", "noise", "snr", "rho", "noise_sq"),
    *("structure_sq", "interaction_sq", "feature_noise_sq", "degree_sq", "degree_share"),
)
_ERRORS = ("signal_se", "noise_sq_se", "snr_se")


def sweep(
    csbm: CSBM,
    depths: Iterable[int] | int | None = None,
    degrees: Values = None,
    homophilies: Values = None,
    *,
    sigmas: Values = None,
    degree_exponents: Values = None,
    operator: Iterable[str] | str = "raw",
    coefficients: Sequence[float] | Array | None = None,
    self_loops: bool | None = None,
    method: str = "auto",
    error: bool | None = False,
    graphs: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """`moments` for every combination of the settings, a row each. `polyhop.plot_sweep` draws it too.

    Parameters
    ----------
    csbm : CSBM
    depths : sequence of int, default 0 to 4
    degrees, homophilies, degree_exponents : sequence of float, optional
        Passed to `CSBM.rewired`. By default the model's own. The exponents set the spread of the degrees,
        and ``math.inf`` means none.
    sigmas : sequence of float, optional
        The model's feature noise is scaled to each of these root mean square standard deviations.
    operator : {"raw", "rw", "sym", "gcn"}, or several of them
    coefficients : sequence of float, optional
        One polynomial in place of `depths`.
    error : bool or None
        Add the `predicted_error` of LDA, and the ``gain``: the error of the features alone, less this one.
        If any row's error has to be counted on samples, all are, so that they can be compared; the table
        then has ``error_se``. None adds the error where it is quick.
    self_loops, method, graphs, seed
        As in `moments`.

    Returns
    -------
    pandas.DataFrame
        The settings: ``degree``, ``homophily``, ``sigma``, ``degree_exponent``, ``nu``, ``depth`` and
        ``operator``. Then ``method``, ``exact``, ``signal``, ``noise``, ``snr``, ``rho``, ``noise_sq``, the
        four parts of the noise, ``degree_share`` and ``limit_snr``. If any row is simulated, ``signal_se``,
        ``noise_sq_se`` and ``snr_se`` follow. NaN marks what does not apply.

    Examples
    --------
    >>> table = sweep(CSBM.from_degree(10**6, 10, 0.8), depths=[1, 2], degrees=[10, 40])
    >>> table[["degree", "depth", "snr"]].round(2)
       degree  depth   snr
    0    10.0      1  1.26
    1    10.0      2  1.95
    2    40.0      1  2.53
    3    40.0      2  5.41
    """
    import pandas as pd

    if coefficients is None:
        given = listed("depths", DEPTHS if depths is None else depths)
        wanted = [whole("depth", depth, 0, filters.MAX_DEPTH) for depth in given]
        polynomials = {depth: filters.sgc(depth) for depth in sorted(wanted)}
    elif depths is None:
        terms = filters.check_coefficients(coefficients)
        wanted, polynomials = [len(terms) - 1], {len(terms) - 1: terms}
    else:
        raise InputError("Give depths or coefficients, not both.")
    operators = listed("operator", operator)
    named = {
        "degrees": degrees,
        "homophilies": homophilies,
        "sigmas": sigmas,
        "degree_exponents": degree_exponents,
    }
    axes = [listed(name, values) for name, values in named.items()]
    if (count := math.prod(map(len, [*axes, wanted, operators]))) > MAX_ROWS:
        raise InputError(
            f"A sweep can have up to {MAX_ROWS:,} rows; this one has {count:,}. Use fewer values."
        )
    grid = list(product(*axes))
    # A model that cannot exist is refused before any work.
    plain, work = zip(*(_size(_changed(csbm, *setting)) for setting in grid), strict=True)
    counted = not all(plain) or set(operators) != {"raw"} or graphs is not None or method == "simulation"
    if error is None and counted:
        error = max(work) <= QUICK_WORK
    elif error is None:
        error = all(quick_per_class(csbm, depth, method) for depth in reversed(polynomials))

    rows, rising = [], list(polynomials.values())
    for setting in track(grid, "Sweeping"):
        model = _changed(csbm, *setting)
        described = _described(csbm, *setting) | {"nu": model.nu}
        errors = partial(error_with_se, rule="lda", samples=SAMPLES, seed=seed, counted=counted)
        alone = errors(moments(model, 0)) if error else (math.nan, math.nan)
        for name in operators:
            results = several_moments(model, rising, method, name, self_loops, graphs, seed)
            found = dict(zip(polynomials, results, strict=True))
            for depth in wanted:
                row = {**described, "depth": depth, "operator": name, **_measures(found[depth])}
                if error:
                    row["error"], row["error_se"] = errors(found[depth]) if depth else alone
                    row["gain"] = alone[0] - row["error"]
                rows.append(row)
    table = pd.DataFrame(rows)
    unused = [] if "simulation" in set(table["method"]) else list(_ERRORS)
    return table.drop(columns=unused + ["error_se"] * (error and not counted))


def listed(name: str, values: Any) -> list[Any]:
    """One value or several, as a list."""
    found = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not found:
        raise InputError(f"{name} is empty. Give at least one value.")
    return found


def _changed(csbm: CSBM, degree: Any, homophily: Any, sigma: Any, exponent: Any) -> CSBM:
    if any(value is not None for value in (degree, homophily, exponent)):
        csbm = csbm.rewired(degree, homophily, exponent)
    if sigma is None:
        return csbm
    sigma, present = between("sigma", sigma, 0), _sigma(csbm)
    if not present or (csbm.covariance is None and not np.ndim(csbm.sigma)):
        return replace(csbm, sigma=sigma, covariance=None)
    if csbm.covariance is None:
        return replace(csbm, sigma=csbm.sigma * (sigma / present))
    return replace(csbm, covariance=csbm.covariance * (sigma / present) ** 2)


def _sigma(csbm: CSBM) -> float:
    return math.sqrt(csbm.shares @ csbm.variances.mean(axis=1))


def _described(csbm: CSBM, degree: Any, homophily: Any, sigma: Any, exponent: Any) -> dict[str, float]:
    """The settings as they were asked for, free of rounding, so that rows can be grouped by them."""
    own_exponent = csbm.degree_exponent or (math.inf if csbm.weights.equal else math.nan)
    return {
        "degree": float(csbm.mean_degree if degree is None else degree),
        "homophily": float(csbm.homophily if homophily is None else homophily),
        "sigma": float(_sigma(csbm) if sigma is None else sigma),
        "degree_exponent": float(own_exponent if exponent is None else exponent),
    }


def _size(csbm: CSBM) -> tuple[bool, float]:
    """Whether the model is a plain one, and the work of one hop on a sample of it."""
    return csbm.weights.equal, csbm.n_nodes * (1 + csbm.mean_degree) * csbm.n_classes


def _measures(result: Moments) -> dict[str, Any]:
    csbm, (coefficients, operator, self_loops) = result.csbm, result.propagation
    is_power = operator == "raw" and not self_loops and np.count_nonzero(coefficients) == 1
    has_limit = is_power and 0 < result.depth <= MAX_DEPTH and csbm.nu and csbm.weights.equal
    row = {name: getattr(result, name) for name in (*_MEASURES, *_ERRORS)}
    return row | {"limit_snr": limit(csbm, result.depth).snr if has_limit else math.nan}
