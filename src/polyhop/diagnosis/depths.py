"""The table by depth: held-out scores beside the signal and noise that explain them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from polyhop.diagnosis.problem import Problem
from polyhop.diagnosis.separation import Interval, Separation, separation
from polyhop.diagnosis.verdict import Comparison, Scorer, compare, enough_labels, past_peak
from polyhop.models.auto import learner
from polyhop.models.auto.evidence import UNLIMITED, Evidence
from polyhop.models.blas import serial_blas
from polyhop.models.linear.candidates import Task
from polyhop.models.linear.solvers import fit_ridge
from polyhop.models.scores import enough_patches
from polyhop.models.targets import Target
from polyhop.progress import track
from polyhop.propagation import Engine
from polyhop.types import Array

PROBES = 16
"""Columns of white noise that are propagated to learn how much of the features' own noise survives."""
LARGEST_POWER = 100


@dataclass(frozen=True)
class Depth:
    """One row of the table. NaN means undefined.

    Attributes
    ----------
    depth : int
    score : Interval
        The held-out score of the automatic model, with its sources cut off at `depth` hops.
    gain : Interval
        That score less the best without the graph. These intervals hold for all depths at once.
    alone : Interval
        The held-out score of a linear model on ``S^depth X`` alone. The rest describes those features.
    signal, noise, snr : Interval
        The distance between the two closest class centres, the spread within classes, and their ratio.
    typical_snr : float
        The median ratio over pairs of classes.
    feature_borne : float
        The share of the squared noise that is the features' own noise, carried along the edges of this graph.
        The rest is structure noise: nodes of one class have different neighbourhoods.
    log10_scale : int
        `signal` and `noise` are in units of ``10 ** log10_scale``. It is 0 until raw powers pass 1e100.
    pairs : array, classes x classes
        The ratio for each pair of classes.
    """

    depth: int
    score: Interval
    gain: Interval
    alone: Interval
    signal: Interval
    noise: Interval
    snr: Interval
    typical_snr: float
    feature_borne: float
    log10_scale: int
    pairs: Array = field(repr=False)


def hold_out(problem: Problem, depths: Iterable[int]) -> Comparison | None:
    """Run the automatic model without the graph, cut off at each of `depths`, and whole."""
    if not enough_labels(target := problem.target):
        return None
    if (patches := problem.patches) is not None and not enough_patches(patches):
        return None
    scorer, found = Scorer(target), fit_depths(problem, (0, *depths, UNLIMITED), patches)
    return compare(scorer, scorer.chance(found[0][0]), [scorer(*each) for each in found])


def fit_depths(
    problem: Problem, depths: Sequence[int], patches: Array | None
) -> list[tuple[Target, Array, Array | None]]:
    """For each depth: the labels that score the automatic model, its predictions of them, their `patches`."""
    evidence = Evidence(
        problem.inputs, problem.blocks, bool(problem.clock and problem.clock.in_days), Engine()
    )
    evidence.patches, found = patches, {}
    for depth in track(sorted(set(map(evidence.limit, depths))), "Trying each depth"):
        held = learner.fit(evidence, problem.target, None, depth, problem.seed).held
        own = None if held.patches is None else held.patches[held.scored]
        found[depth] = held.target.take(held.scored), held.replayed()[held.scored], own
    return [found[evidence.limit(depth)] for depth in depths]


def measure(problem: Problem, max_depth: int) -> tuple[Comparison | None, tuple[Depth, ...], int | None]:
    """The held-out evidence, if labels allow; a row for each depth; and where smoothing starts to cost."""
    held, nothing, scorer = hold_out(problem, range(1, max_depth + 1)), Interval(), Scorer(problem.target)
    no_pairs = np.full((len(problem.target.classes),) * 2, np.nan)
    found, alone = [(Separation(nothing, nothing, nothing, no_pairs), 0)] * (max_depth + 1), []
    with serial_blas():
        for depth, hop in enumerate(
            () if problem.features is None else problem.hops(problem.features, max_depth)
        ):
            if problem.has_snr:
                found[depth] = separation(problem.scatter(hop.rows)), hop.exponent
            if held:
                task = Task(problem.target, seed=problem.seed, patches=problem.patches)
                predictions = fit_ridge(hop.rows, task, None).predictions
                alone.append(scorer(task.held.target, predictions, task.held.patches))
    shares = _feature_borne(problem, found) if problem.has_snr else [np.nan] * (max_depth + 1)

    rows = []
    for k, (apart, exponent) in enumerate(found):
        power = exponent * math.log10(2)
        scale = round(power) if abs(power) > LARGEST_POWER else 0
        size = apart.signal * 10 ** (power - scale), apart.noise * 10 ** (power - scale)
        scores = (held.scores[k], held.gains[k]) if held else (nothing, nothing)
        single = scorer.interval(alone[k]) if alone else nothing
        rows.append(Depth(k, *scores, single, *size, apart.snr, apart.typical, shares[k], scale, apart.pairs))
    return held, tuple(rows), past_peak(alone) if alone else None


def _feature_borne(problem: Problem, found: list[tuple[Separation, int]]) -> list[float]:
    """Noise that is independent from node to node shrinks from hop to hop just as white noise does."""
    white = np.random.default_rng(problem.seed).standard_normal((problem.graph.n_nodes, PROBES), np.float32)
    hops = problem.hops(white, len(found) - 1)
    carried = [(_spread(hop.rows, problem.codes), hop.exponent) for hop in hops]
    shares = []
    for (probe, power), (apart, exponent) in zip(carried, found, strict=True):
        ratio = probe / (carried[0][0] or np.nan) * found[0][0].noise.value / apart.noise.value
        shares.append(float(np.minimum(ratio * 2.0 ** min(power - exponent, 256), 1) ** 2))
    return shares


def _spread(rows: Array, codes: Array) -> float:
    """The size of the deviations from the class means."""
    means = np.transpose([np.bincount(codes, column) for column in rows.T]) / np.bincount(codes)[:, None]
    return float(np.linalg.norm(rows - means[codes]))
