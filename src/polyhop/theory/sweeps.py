"""Tables of signal and noise over depth, degree and homophily."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

from polyhop.csbm import CSBM
from polyhop.csbm.checks import whole
from polyhop.errors import InputError
from polyhop.progress import track
from polyhop.theory.asymptotic import limit
from polyhop.theory.classification import predicted_error
from polyhop.theory.exact import moments
from polyhop.theory.walks import MAX_DEPTH, choose_method

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
_SHARED = ("signal", "noise", "snr", "rho", "noise_sq")


def sweep(
    csbm: CSBM,
    depths: Iterable[int] | int = range(5),
    degrees: Iterable[float] | float | None = None,
    homophilies: Iterable[float] | float | None = None,
    *,
    operator: str = "raw",
    method: str = "auto",
    error: bool = False,
    graphs: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Signal and noise for every combination of depth, mean degree and homophily, a row each.

    Parameters
    ----------
    csbm : CSBM
    depths : sequence of int
    degrees, homophilies : sequence of float, optional
        Passed to `CSBM.rewired`. By default the model's own.
    operator : {"raw", "rw", "sym", "gcn"}
        ``"raw"`` is computed by `moments`, with `method`. The others are simulated.
    error : bool
        Add the `predicted_error` of LDA to computed rows.
    graphs, seed : int
        The graphs to simulate per model, 20 by default. Giving `graphs` simulates ``"raw"`` too.

    Returns
    -------
    pandas.DataFrame
        ``degree``, ``homophily``, ``nu``, ``depth``, ``operator``, ``method``, ``exact``, ``signal``,
        ``noise``, ``snr``, ``rho`` and ``noise_sq``. Computed rows add the three parts of the noise and
        ``limit_snr``; simulated rows add ``signal_se``, ``noise_sq_se`` and ``snr_se``.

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

    wanted = [whole("depth", depth, 0, MAX_DEPTH) for depth in _listed("depths", depths)]
    simulated = operator != "raw" or graphs is not None
    if simulated and (error or method != "auto"):
        raise InputError(
            "method and the predicted error belong to the computed moments, not to a simulation."
        )
    grid = list(product(_listed("degrees", degrees), _listed("homophilies", homophilies)))
    models = [csbm if setting == (None, None) else csbm.rewired(*setting) for setting in grid]
    rows = []
    for model, (degree, homophily) in zip(track(models, "Sweeping"), grid, strict=True):
        setting = {
            "degree": float(model.mean_degree if degree is None else degree),
            "homophily": float(model.homophily if homophily is None else homophily),
            "nu": model.nu,
        }
        if simulated:
            results = _simulated(model, wanted, operator, 20 if graphs is None else graphs, seed)
        else:
            results = _computed(model, wanted, method, error)
        for depth, result in zip(wanted, results, strict=True):
            rows.append({**setting, "depth": depth, "operator": operator, **result})
    return pd.DataFrame(rows)


def _listed(name: str, values: Any) -> list[Any]:
    listed = list(values) if isinstance(values, Iterable) else [values]
    if not listed:
        raise InputError(f"{name} is empty. Give at least one value.")
    return listed


def _computed(csbm: CSBM, depths: list[int], method: str, error: bool) -> Iterator[Row]:
    choose_method(csbm, max(depths), method)  # Any refusal comes before the work on smaller depths.
    for depth in track(depths, "Counting walks"):
        result = moments(csbm, depth, method)
        names = "method", "exact", *_SHARED, "structure_sq", "interaction_sq", "feature_noise_sq"
        row = {name: getattr(result, name) for name in names}
        row["limit_snr"] = limit(csbm, depth).snr if depth and csbm.nu else math.nan
        yield row | ({"error": predicted_error(result)} if error else {})


def _simulated(csbm: CSBM, depths: list[int], operator: str, graphs: int, seed: int) -> Iterator[Row]:
    from polyhop.propagation import hops
    from polyhop.theory.simulation import estimates

    top = max(depths)
    results = estimates(
        csbm, lambda data: hops(data.graph, data.features, top, operator), top + 1, graphs, seed
    )
    for depth in depths:
        row = {
            name: getattr(results[depth], name) for name in (*_SHARED, "signal_se", "noise_sq_se", "snr_se")
        }
        yield {"method": "simulation", "exact": False, **row}
