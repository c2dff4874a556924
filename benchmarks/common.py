"""Workloads and timing, shared by the benchmarks."""

import time
from functools import cache

import numpy as np
import scipy.sparse as sp

# nodes, edges, features, classes, share labeled, share of edges drawn within a class
WORKLOADS = {
    "citation": (170_000, 1_200_000, 128, 40, 0.54, 0.65),
    "products": (1_000_000, 12_500_000, 100, 47, 0.08, 0.80),
}


def draw_edges(rng, classes, count, within):
    """Both ends in proportion to a Pareto weight; for a share `within`, the second from the first's class."""
    order = np.argsort(classes, kind="stable").astype(np.int32)
    mass = np.cumsum(1 + rng.pareto(2, len(classes)))
    bounds = np.r_[0, mass[np.cumsum(np.bincount(classes)) - 1]]

    def pick(points):
        ranks = np.argsort(points)  # Sorted points are found many times faster.
        found = np.empty(len(points), np.int32)
        found[ranks] = order[np.searchsorted(mass, points[ranks]).clip(max=len(order) - 1)]
        return found

    sources = pick(rng.uniform(0, mass[-1], count))
    inside, own = rng.random(count) < within, classes[sources]
    return sources, pick(rng.uniform(bounds[own] * inside, np.where(inside, bounds[own + 1], mass[-1])))


@cache
def workload(name, seed=0):
    """A symmetric float32 CSR matrix without loops, features, true classes, and the mask of known labels."""
    n, edges, width, n_classes, labeled, within = WORKLOADS[name]
    rng = np.random.default_rng(seed)
    classes = rng.integers(n_classes, size=n)
    sources, targets = draw_edges(rng, classes, edges, within)
    keep = sources != targets
    half = sp.csr_array((np.ones(keep.sum(), np.float32), (sources[keep], targets[keep])), shape=(n, n))
    A = half + half.T
    A.data[:] = 1
    X = rng.standard_normal((n, width), np.float32)
    X += (0.06 * rng.standard_normal((n_classes, width), np.float32))[classes]
    return A, X, classes, rng.random(n) < labeled


def best_time(function, repeats=3):
    """The shortest of `repeats` runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)
