"""The table by depth: held-out scores beside the signal and noise that explain them."""

import math
from dataclasses import dataclass, field

import numpy as np

from polyhop.diagnosis.heldout import HeldOut, hold_out
from polyhop.diagnosis.problem import Hop, Problem
from polyhop.diagnosis.separation import Interval, Separation, separation
from polyhop.diagnosis.verdict import enough_labels
from polyhop.models.blas import serial_blas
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
        The held-out score of a model that uses everything within `depth` hops.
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


def measure(problem: Problem, max_depth: int, split: bool = True) -> tuple[HeldOut | None, tuple[Depth, ...]]:
    """The held-out evidence (None if the labels are too few), and a row for each depth."""
    held, nothing, no_pairs = None, Interval(), np.full((len(problem.labels.classes),) * 2, np.nan)
    found = [(Separation(nothing, nothing, nothing, no_pairs), 0)] * (max_depth + 1)

    def watch(depth: int, hop: Hop) -> None:
        found[depth] = separation(problem.scatter(hop.rows)), hop.exponent

    with serial_blas():
        if enough_labels(problem.labels.counts):
            held = hold_out(problem, max_depth, watch)
        elif problem.features is not None:
            for depth, hop in enumerate(problem.hops(problem.features, max_depth)):
                watch(depth, hop)
    split = split and problem.features is not None
    shares = _feature_borne(problem, found) if split else [np.nan] * (max_depth + 1)

    rows = []
    for k, (apart, exponent) in enumerate(found):
        power = exponent * math.log10(2)
        scale = round(power) if abs(power) > LARGEST_POWER else 0
        size = apart.signal * 10 ** (power - scale), apart.noise * 10 ** (power - scale)
        scores = (
            (held.comparison.scores[k], held.comparison.gains[k], held.alone[k]) if held else (nothing,) * 3
        )
        rows.append(Depth(k, *scores, *size, apart.snr, apart.typical, shares[k], scale, apart.pairs))
    return held, tuple(rows)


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
