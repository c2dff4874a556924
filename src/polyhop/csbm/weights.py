"""The degree weights of a block model: given node by node, following a power law, or all 1."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polyhop.csbm.checks import CERTAIN, between, check_memory, finite
from polyhop.errors import InputError
from polyhop.types import Array

MIN_EXPONENT = 1.5
STEPS = 1000
"""A power law gives each class at most this many distinct weights, so its cost is free of the nodes."""


@dataclass(frozen=True, eq=False)
class Weights:
    """The weight of every node, as runs of consecutive nodes that share a class and a weight.

    Attributes
    ----------
    labels, values, counts : (runs,) arrays
        The class of each run, in rising order; its weight; and its number of nodes.

    Examples
    --------
    >>> weights = Weights.of(np.array([3, 1]), np.array([2.0, 2.0, 5.0, 5.0]))
    >>> weights.counts.tolist(), weights.sums(weights.values).tolist()
    ([2, 1, 1], [9.0, 5.0])
    """

    labels: Array
    values: Array
    counts: Array

    @classmethod
    def ones(cls, sizes: Array) -> "Weights":
        return cls(np.arange(len(sizes)), np.ones(len(sizes)), sizes)

    @classmethod
    def of(cls, sizes: Array, values: Array) -> "Weights":
        """From a weight for each node, class by class."""
        check_memory(56.0 * len(values), f"Holding {len(values):,} degree weights", "Use fewer nodes.")
        firsts = np.cumsum(sizes) - sizes
        new = np.diff(values, prepend=0) != 0
        new[firsts] = True
        starts = np.flatnonzero(new)
        labels = np.searchsorted(firsts, starts, "right") - 1
        return cls(labels, values[starts], np.diff(starts, append=len(values)))

    @classmethod
    def power_law(cls, sizes: Array, exponent: float | None, connectivity: Array) -> "Weights":
        """In each class, falling weights of mean 1 with the density ``weight ** -exponent``; None gives ones.

        They stop where the largest entry of `connectivity` would give a probability above 1.
        """
        if exponent is None:
            return cls.ones(sizes)
        limit = connectivity.max() ** -0.5 if connectivity.any() else math.inf
        steps = {size: _power_law(size, exponent, limit) for size in set(sizes.tolist())}
        values, counts = zip(*(steps[size] for size in sizes.tolist()), strict=True)
        labels = np.repeat(np.arange(len(sizes)), list(map(len, values)))
        return cls(labels, np.concatenate(values), np.concatenate(counts))

    @cached_property
    def starts(self) -> Array:
        """The first run of each class."""
        return np.searchsorted(self.labels, np.arange(self.labels[-1] + 1))

    @property
    def equal(self) -> bool:
        """Whether the nodes of each class share one weight, which makes the model a plain one."""
        return len(self.values) == len(self.starts)

    def per_node(self) -> Array:
        return np.repeat(self.values, self.counts)

    def packed(self) -> Any:
        """The weights as JSON values: a list, or the runs if that is shorter. `unpacked` undoes it."""
        if 2 * len(self.values) >= self.counts.sum():
            return self.per_node().tolist()
        return {"values": self.values.tolist(), "counts": self.counts.tolist()}

    def sums(self, values: Array | float) -> Array:
        """The sum over each class's nodes of `values`, which are given by run."""
        return np.add.reduceat(self.counts * values, self.starts)

    @cached_property
    def largest(self) -> Array:
        """The weight of each class's heaviest node."""
        return np.maximum.reduceat(self.values, self.starts)

    @cached_property
    def heaviest(self) -> Array:
        """The run that holds that node."""
        runs = np.flatnonzero(self.values == self.largest[self.labels])
        return np.asarray(runs[np.searchsorted(runs, self.starts)])

    @cached_property
    def second(self) -> Array:
        """The weight of each class's next heaviest node; 0 in a class of one."""
        return np.maximum.reduceat(self.values * (self._lighter > 0), self.starts)

    @cached_property
    def classmates(self) -> Array:
        """For a node of each run, the total weight of the other nodes in its class."""
        # Summed without the heaviest node, beside which the others could be lost in rounding.
        rest = np.add.reduceat(self._lighter * self.values, self.starts)
        return np.asarray(rest[self.labels] + (self.largest[self.labels] - self.values))

    @cached_property
    def _lighter(self) -> Array:
        counts = self.counts.copy()
        counts[self.heaviest] -= 1
        return counts

    @property
    def partners(self) -> Array:
        """``[l, b]``: ``theta_i theta_j``, summed over the other nodes of class `b` and averaged over `l`."""
        sizes, totals = self.sums(1.0), self.sums(self.values)
        table = np.outer(totals / sizes, totals)
        np.fill_diagonal(table, self.sums(self.values * self.classmates) / sizes)
        return table

    @property
    def peaks(self) -> Array:
        """``[a, b]``: the largest ``theta_i theta_j`` of two distinct nodes in those classes."""
        table = np.outer(self.largest, self.largest)
        np.fill_diagonal(table, self.largest * self.second)
        return table

    def check_probabilities(self, connectivity: Array) -> None:
        """Refuse weights that give a pair of nodes a probability above 1."""
        peaks = self.peaks * connectivity
        if peaks.max() > CERTAIN:
            a, b = np.unravel_index(peaks.argmax(), peaks.shape)
            node, other = self.counts[: self.heaviest[a]].sum(), (self.second if a == b else self.largest)[b]
            raise InputError(
                f"The degree weights give an edge a probability of {peaks.max():.4g}: node {node} has weight "
                f"{self.largest[a]:g}, a node of class {b} has {other:g}, and connectivity[{a}, {b}] is "
                f"{connectivity[a, b]:g}. Lower the connectivity, or cap the weights at "
                f"{connectivity.max() ** -0.5 * (1 - 5e-4):.4g}."
            )

    def degrees(self, connectivity: Array) -> Array:
        """The expected degree of a node of each run."""
        within = connectivity.diagonal()
        abroad = (connectivity - np.diag(within)) @ self.sums(self.values)
        return np.asarray(self.values * (abroad[self.labels] + within[self.labels] * self.classmates))


def check_exponent(value: Any) -> float | None:
    """The exponent of a power law. Infinity means equal weights, and gives None."""
    if isinstance(value, float) and value == math.inf:
        return None
    return between("degree_exponent", value, MIN_EXPONENT)


def unpacked(record: Any) -> Any:
    """The weights that `Weights.packed` wrote."""
    if not isinstance(record, Mapping):
        return record
    values, counts = (finite(f"degree_weights' {name}", record.get(name)) for name in ("values", "counts"))
    if values.ndim != 1 or values.shape != counts.shape or (counts < 0).any() or (counts % 1).any():
        raise InputError("degree_weights must be a list, or have values with a whole count for each.")
    check_memory(64.0 * counts.sum(), f"Holding {counts.sum():,.0f} degree weights", "Use fewer nodes.")
    return np.repeat(values, counts.astype(np.int64))


def _power_law(size: int, exponent: float, limit: float) -> tuple[Array, Array]:
    """Chung and Lu's ``(rank + shift) ** (-1 / (exponent - 1))``, shifted just enough to keep to `limit`."""
    from scipy.optimize import brentq

    ends = np.unique(np.geomspace(1, size, STEPS).round().astype(np.int64))
    counts = np.diff(ends, prepend=0)
    ranks = ends - (counts + 1) / 2

    def weights(log_shift: float) -> Array:
        falling = (1 + ranks * math.exp(-log_shift)) ** (-1 / (exponent - 1))
        return np.asarray(falling * (size / (falling @ counts)))

    flat = math.log(size) + 20
    if weights(flat)[0] >= limit:
        return np.ones(1), np.array([size])
    log_shift = 0 if weights(0)[0] <= limit else brentq(lambda x: weights(x)[0] - limit, 0, flat, xtol=1e-14)
    return weights(log_shift).clip(max=limit), counts
