"""Run every experiment, and judge every claim."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.checks import between, whole
from polyhop.graph import Graph
from polyhop.progress import track
from polyhop.propagation import propagate
from polyhop.theory.verification import claims, experiments, findings, models
from polyhop.theory.verification.claims import Finding
from polyhop.theory.verification.experiments import Step, Trial
from polyhop.types import Array

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

DENSITY = 0.02
"""The largest edge probability on the ladder. It is fixed as the classes grow, so the limit is too."""
LOWEST_NU = 10
LARGE_RUNGS = 4
"""The top rungs of the ladder, over which slopes are fitted."""
MATRIX_NODES, MATRIX_NU, MATRIX_GRAPHS = 400, 160, 40
DISTANCE_GRAPHS = {3: 16, 1: 4}
"""The rungs on which Lemma 6 is measured, counted from the top, and the samples of each."""
MORE_GRAPHS = 8
"""The factor on the samples of a small model, if the first ones leave a claim undecided."""


@dataclass(frozen=True, eq=False)
class Verification:
    """The outcome of `verify`.

    Attributes
    ----------
    csbm : CSBM
        The model that was sampled.
    checks : pandas.DataFrame
        A row per claim and depth: ``name``, ``claim``, ``depth``, ``relation``, ``prediction``,
        ``measurement``, ``outcome``, ``margin`` (of error) and ``nu`` (at which it was judged). The outcome
        is "pass", "fail", "inconclusive" or "not applicable".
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
        """Whether every claim that applies was decided, and holds."""
        return bool(self.checks["outcome"].isin([claims.PASS, claims.NOT_APPLICABLE]).all())

    @property
    def summary(self) -> str:
        """The count of each outcome, in a sentence."""
        counts = self.checks["outcome"].value_counts()
        if counts.get(claims.PASS) == len(self.checks):
            return f"All {len(self.checks)} checks pass."
        listed = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        advice = " More graphs or a larger degree scale may decide the inconclusive ones."
        return f"Of {len(self.checks)} checks: {listed}.{advice * (claims.INCONCLUSIVE in counts)}"

    @property
    def growth(self) -> pd.DataFrame:
        """Measured and exact signal, noise and SNR at each depth and degree scale."""
        import pandas as pd

        return pd.DataFrame(
            {
                "depth": trial.exact.depth,
                "nu": trial.nu,
                "graphs": len(trial.reading.signal),
                "signal": trial.reading.signal.mean(),
                "noise": max(trial.reading.noise_sq, 0) ** 0.5,
                "snr": trial.reading.snr,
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
    each rung. Where the exact moments show that the ladder ends too soon to decide a claim, they carry its
    measurement on to a ``nu`` in the millions. The result has not `passed` while a claim is undecided.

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
    own, ladders, found = _measure(model, depth, graphs, max_nu, seed, step or _raw_step)
    found = sorted(found, key=lambda finding: list(claims.CLAIMS).index(finding.name))
    table = pd.DataFrame(map(claims.judge, found)).astype({"depth": "Int64"})
    return Verification(model, table, tuple(notes), own, ladders)


def _measure(
    model: CSBM, depth: int, graphs: int, max_nu: float, seed: int, step: Step
) -> tuple[list[Trial], list[list[Trial]], list[Finding]]:
    # The largest comes first, so that a refusal for want of memory comes before any work.
    nus = max_nu / 2.0 ** np.arange(int(np.log2(max_nu / LOWEST_NU)) + 1)
    rungs = [
        experiments.run_trials(
            models.plain(model, nu / DENSITY, nu), depth, step, graphs * min(2**rung, 8), (seed, 0, rung)
        )
        for rung, nu in enumerate(track(nus.tolist(), "Climbing the degrees"))
    ]
    ladders = [list(ladder) for ladder in zip(*reversed(rungs), strict=True)]
    repeats = int(np.clip(10**6 / (model.n_nodes * (1 + model.mean_degree)), 2, 20))
    own, found = _decide(
        lambda more: experiments.run_trials(
            model, depth, step, graphs * repeats * more, (seed, 1), split=True
        ),
        findings.of_exact,
    )
    small = models.plain(model, MATRIX_NODES, MATRIX_NU)
    found += _decide(
        lambda more: experiments.measure_powers(small, depth, step, MATRIX_GRAPHS * more, (seed, 2)),
        findings.of_powers,
    )[1]
    norms = experiments.noise_moments(models.plain(model, 50_000, 1), findings.NOISE_ORDERS, (seed, 3))
    found.append(findings.of_noise(own[0], norms))

    distances = [
        experiments.power_distances(rungs[rung][0].exact.csbm, depth, step, count, (seed, 4, rung))
        for rung, count in DISTANCE_GRAPHS.items()
    ]
    for ladder, *samples in zip(ladders, *distances, strict=True):
        found += findings.of_growth(ladder[-LARGE_RUNGS:])
        found.append(findings.of_distances([ladder[-1 - rung] for rung in DISTANCE_GRAPHS], samples))

    mixtures = list(map(findings.of_mixture, rungs[0]))
    if any(map(_undecided, mixtures)):
        again = experiments.run_trials(models.denser(rungs[0][0].exact.csbm), depth, step, 1, (seed, 5))
        mixtures = [
            findings.of_mixture(new) if _undecided(old) else old
            for old, new in zip(mixtures, again, strict=True)
        ]
    return own, ladders, found + mixtures


def _decide(
    experiment: Callable[[int], list[T]], read: Callable[[T], Iterable[Finding]]
) -> tuple[list[T], list[Finding]]:
    """An `experiment`'s result by depth, and its findings. It runs again, larger, if one is undecided."""
    for more in 1, MORE_GRAPHS:
        results = experiment(more)
        found = [finding for result in results for finding in read(result)]
        if not any(map(_undecided, found)):
            break
    return results, found


def _undecided(finding: Finding) -> bool:
    return claims.judge(finding)["outcome"] == claims.INCONCLUSIVE


def _raw_step(graph: Graph, X: Array) -> Array:
    return np.asarray(propagate(graph, X, 1, "raw"))
