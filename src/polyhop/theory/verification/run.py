"""Run every experiment, and judge every claim."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.checks import between, whole
from polyhop.graph import Graph
from polyhop.progress import track
from polyhop.propagation import propagate
from polyhop.theory.verification import claims, experiments, models
from polyhop.theory.verification.experiments import Step, Trial
from polyhop.types import Array

if TYPE_CHECKING:
    import pandas as pd

DENSITY = 0.02
"""The largest edge probability on the ladder. It is fixed as the classes grow, so the limit is too."""
LOWEST_NU = 10
LARGE_RUNGS = 4
"""The top rungs of the ladder, over which slopes are fitted."""
MATRIX_NODES, MATRIX_NUS, MATRIX_GRAPHS = 400, (10, 40, 160), 4


@dataclass(frozen=True, eq=False)
class Verification:
    """The outcome of `verify`.

    Attributes
    ----------
    csbm : CSBM
        The model that was sampled.
    checks : pandas.DataFrame
        A row per claim and depth: ``name``, ``claim``, ``depth``, ``relation``, ``prediction``,
        ``measurement`` and ``outcome``, which is "pass", "fail", "inconclusive" or "not applicable".
    notes : tuple of str
        How the model was cut down, if it was.
    own : list of Trial
        The samples of `csbm`, by depth.
    ladders : list of list of Trial
        By depth, the samples at rising degree.
    """

    csbm: CSBM
    checks: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...]
    own: list[Trial] = field(repr=False)
    ladders: list[list[Trial]] = field(repr=False)

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return not (self.checks["outcome"] == claims.FAIL).any()

    @property
    def summary(self) -> str:
        """The count of each outcome, in a sentence."""
        counts = self.checks["outcome"].value_counts()
        if counts.get(claims.PASS) == len(self.checks):
            return f"All {len(self.checks)} checks pass."
        listed = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        return f"Of {len(self.checks)} checks: {listed}."

    @property
    def growth(self) -> pd.DataFrame:
        """Measured and exact signal, noise and SNR at each depth and degree scale."""
        import pandas as pd

        return pd.DataFrame(
            {
                "depth": trial.exact.depth,
                "nu": trial.nu,
                "graphs": len(trial.signal),
                "signal": trial.signal.mean(),
                "noise": trial.noise_sq.mean() ** 0.5,
                "snr": claims.measured_snr(trial),
                "exact_signal": trial.exact.signal,
                "exact_noise": trial.exact.noise,
                "exact_snr": trial.exact.snr,
                "limit_snr": trial.limit.snr,
            }
            for ladder in self.ladders
            for trial in ladder
        )


def verify(
    csbm: CSBM | None = None,
    depth: int = 4,
    *,
    graphs: int = 20,
    max_nu: float = 1280,
    seed: int = 0,
    step: Step | None = None,
) -> Verification:
    """Check Vinas and Amini's theorems, and polyhop's exact moments, by simulation.

    The exact moments are checked on the model itself. The theorems speak of large degree, so they are checked
    on a ladder of models with its class shares, features and pattern of edges, in which ``nu`` doubles at
    each rung.

    Parameters
    ----------
    csbm : CSBM, optional
        By default, two equal classes with homophily 0.8.
    depth : int
        The largest depth, up to 4.
    graphs : int
        Samples at the top of the ladder. Smaller models get more.
    max_nu : float
        The top of the ladder, from 80 up. The time grows with its square.
    seed : int
    step : callable, optional
        The propagation to put to the test: ``step(graph, X)`` should return ``A @ X``. By default polyhop's.

    Examples
    --------
    >>> verify(depth=1, graphs=10, max_nu=160).summary
    'All 15 checks pass.'
    """
    import pandas as pd

    depth, graphs, seed = whole("depth", depth, 1, 4), whole("graphs", graphs, 10, 1000), whole("seed", seed)
    max_nu = between("max_nu", max_nu, LOWEST_NU * 2 ** (LARGE_RUNGS - 1), 100_000)
    model, notes = models.affordable(models.default_model() if csbm is None else csbm)
    step = step or _raw_step

    # The largest comes first, so that a refusal for want of memory comes before any work.
    nus = max_nu / 2.0 ** np.arange(int(np.log2(max_nu / LOWEST_NU)) + 1)
    rungs = [
        experiments.run_trials(
            models.resized(model, nu / DENSITY, nu), depth, step, graphs * min(2**rung, 8), (seed, 0, rung)
        )
        for rung, nu in enumerate(track(nus.tolist(), "Climbing the degrees"))
    ]
    ladders = [list(ladder) for ladder in zip(*reversed(rungs), strict=True)]
    repeats = int(np.clip(10**6 / (model.n_nodes * (1 + model.mean_degree)), 2, 20))
    own = experiments.run_trials(model, depth, step, graphs * repeats, (seed, 1), split=True)
    matrices = [
        experiments.measure_powers(
            models.resized(model, MATRIX_NODES, nu), depth, step, MATRIX_GRAPHS, (seed, 2, nu)
        )
        for nu in MATRIX_NUS
    ]
    norms = experiments.noise_moments(models.resized(model, 50_000, 1), claims.NOISE_ORDERS, (seed, 3))

    checks = [claims.check_noise(norms)]
    for trial, ladder, powers in zip(own, ladders, zip(*matrices, strict=True), strict=True):
        checks += [*claims.check_exact(trial), *claims.check_growth(ladder[-LARGE_RUNGS:])]
        checks += [claims.check_mixture(ladder[-1]), *claims.check_powers(powers)]
    table = pd.DataFrame(sorted(checks, key=lambda check: list(claims.CLAIMS).index(check.name)))
    table.insert(1, "claim", table["name"].map(claims.CLAIMS))
    return Verification(model, table.astype({"depth": "Int64"}), tuple(notes), own, ladders)


def _raw_step(graph: Graph, X: Array) -> Array:
    return np.asarray(propagate(graph, X, 1, "raw"))
